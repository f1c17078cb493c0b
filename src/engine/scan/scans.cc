#include "engine/scan/scans.h"

#include <list>

namespace ingot {
namespace {

thread_local std::list<Meter> task_meters;

}  // namespace

std::string Scans::Add(TableScan scan) {
  if (scan.in_memory) UpdateStats([&](ScanStats& stats) { stats.bytes_read += scan.in_memory->stored_bytes; });
  all.push_back(std::move(scan));
  return std::format("{}({})", all.back().in_memory ? kMemoryScanFunction : kScanFunction, all.size() - 1);
}

const std::vector<Segment>& Scans::SegmentsOf(Generation generation, int64_t lake_version, VersionRange versions) {
  const std::tuple key(generation, lake_version, versions);
  std::unique_lock lock(mutex_);
  if (listed_.contains(key)) return listed_.at(key);
  lock.unlock();
  std::vector<Segment> segments = LiveSegments(database, generation, lake_version, versions);
  for (const auto& [table_id, version, written] :
       uncommitted ? std::span(*uncommitted) : std::span<const UncommittedSegments>()) {
    if (table_id != generation.table_id || generation.seal_id != 0 || version <= versions.after ||
        version > versions.up_to)
      continue;
    for (Segment segment : *written) {
      segment.version = segment.first_version = version;
      segments.push_back(std::move(segment));
    }
  }
  lock.lock();
  return listed_.try_emplace(key, std::move(segments)).first->second;
}

ScanStats Scans::stats() {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void Scans::Warn(std::string message) {
  UpdateStats([&](ScanStats& stats) { stats.warnings.insert(std::move(message)); });
}

void Scans::UpdateStats(const std::function<void(ScanStats&)>& update) {
  const std::scoped_lock lock(mutex_);
  update(stats_);
}

void Scans::OnTaskStart(duckdb::ClientContext& /*context*/) { task_meters.emplace_back(account); }
void Scans::OnTaskStop(duckdb::ClientContext& /*context*/) { task_meters.pop_back(); }

}  // namespace ingot
