#include "refine/janitor/merging.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/core/limits.h"
#include "base/core/text.h"
#include "engine/dml/rewrite.h"
#include "refine/janitor/check.h"
#include "refine/janitor/table_times.h"
#include "storage/catalog/damage.h"
#include "storage/catalog/links.h"
#include "storage/catalog/staging.h"
#include "storage/segment/stored_lines.h"
#include "storage/writer/table_writer.h"

namespace ingot {
namespace {

constexpr size_t kNewSegmentsWorthMerging = 10;
constexpr int64_t kNewSegmentWaitMs = 300'000;
constexpr int64_t kMergedBytesPerRoundMax = 8 * kMergedBytesMax;
// What it costs to open and retire one, as bytes to merge.
constexpr int64_t kBytesOfAnySegment = 1 << 20;

// Large and indexed as it was written, so that a merge would gain little.
bool IsDone(const Table& table, const Segment& fresh, const TableTimes& times) {
  // A keyed table's new segment has an index of its keys alone. Lines that are not shredded are yet to be packed.
  const bool lacks_nothing =
      fresh.index_bytes > 0 && !table.has_key() && (!table.holds_lines() || IsShredded(fresh.bounds));
  return lacks_nothing && fresh.row_bytes > kMergedBytesMax / 4 &&
         !times.IsTooWide(times.RangeOf(fresh).value_or(TimeRange{}));
}

void PlanFirstMerges(std::span<const Segment> fresh, int64_t now_ms, bool eager, std::vector<MergeGroup>& groups) {
  while (!fresh.empty()) {
    size_t count = 1;
    for (int64_t bytes = fresh.front().row_bytes; count < std::min(fresh.size(), kMergedSegmentsMax); ++count) {
      bytes += fresh[count].row_bytes;
      if (bytes > kMergedBytesMax) break;
    }
    const bool is_due = eager || count < fresh.size() || count >= kNewSegmentsWorthMerging ||
                        std::abs(now_ms - fresh.front().version) >= kNewSegmentWaitMs;
    if (is_due) groups.emplace_back(fresh.begin(), fresh.begin() + std::ssize(fresh.first(count)));
    fresh = fresh.subspan(count);
  }
}

// The most of the first segments that are worth merging; zero if no start of them is.
size_t WorthMerging(std::span<const Segment> segments, const TableTimes& times) {
  size_t worth = 0;
  int64_t bytes = 0;
  int64_t largest = 0;
  const std::optional<TimeRange> first = times.RangeOf(segments.front());
  TimeRange range = first.value_or(TimeRange{});
  for (size_t count = 1; const Segment& segment : segments.first(std::min(segments.size(), kMergedSegmentsMax))) {
    const std::optional<TimeRange> own = times.RangeOf(segment);
    if (own) range = {std::min(range.first, own->first), std::max(range.last, own->last)};
    bytes += segment.row_bytes;
    largest = std::max(largest, segment.row_bytes);
    // A split would part rows without a time from the others again.
    if (bytes > kMergedBytesMax || times.IsTooWide(range) || own.has_value() != first.has_value()) break;
    if (count > 1 && (bytes >= 3 * largest || (2 * bytes >= kMergedBytesMax && 2 * bytes >= 3 * largest)))
      worth = count;
    ++count;
  }
  return worth;
}

// The merges that a table's segments call for now. No segment is in two. Unless it is `eager`, new segments wait for
// more to come.
//
// A row is rewritten once, to be sorted, indexed and packed as far as it is not. After that, only into a segment at
// least three times the size of its own, or one that is nearly full.
std::vector<MergeGroup> PlanMerges(const Table& table, std::vector<Segment> segments, const TableTimes& times,
                                   int64_t now_ms, bool eager) {
  std::vector<MergeGroup> groups;
  std::vector<Segment> fresh;
  std::vector<Segment> merged;
  for (Segment& segment : segments) {
    if (times.IsPinned(segment) && (segment.level > 0 || !eager)) {
      groups.push_back({std::move(segment)});
    } else if (segment.level > 0 || !IsDone(table, segment, times)) {
      (segment.level == 0 ? fresh : merged).push_back(std::move(segment));
    }
  }
  PlanFirstMerges(fresh, now_ms, eager, groups);

  // Neighbours in time, so that bounds keep pruning.
  std::ranges::stable_sort(merged, {}, [&](const Segment& segment) {
    return times.RangeOf(segment).transform([](TimeRange range) { return range.first; });
  });
  for (std::span<const Segment> rest = merged; !rest.empty();) {
    const std::span<const Segment> group = rest.first(WorthMerging(rest, times));
    if (!group.empty()) groups.emplace_back(group.begin(), group.end());
    rest = rest.subspan(std::max<size_t>(1, group.size()));
  }
  return groups;
}

// Whether it lacks what the table's settings, or this version of Ingot, would give it.
bool IsOutdated(const Table& table, const Segment& segment) {
  if (table.has_key() && segment.level > 0 && segment.rows > kKeyedGroupRows && segment.index_bytes == 0) return true;
  if (segment.index_bytes == 0) return false;
  const std::optional<TimePath> time = TimePathOf(table);
  return segment.index_rules != kIndexRules || (IsShredded(segment.bounds) && !table.is_shredded) ||
         (time && !segment.bounds.contains(time->times_field()));
}

constexpr Metric kMerges = {"ingot_merges_total", "Merges committed"};
constexpr Metric kMergedSegments = {"ingot_merged_segments_total", "Segments replaced by merges"};
constexpr Metric kMergedRows = {"ingot_merged_rows_total", "Rows rewritten by merges"};
constexpr Metric kMergedBytes = {"ingot_merged_bytes_total", "Bytes written by merges"};

// Returns whether it had any.
bool LeaveOutDamaged(const RunServices& services, MergeGroup& group, std::vector<std::string>& damages) {
  const ObjectStore& store = services.store;
  std::vector<std::optional<std::string>> found(group.size());
  store.AtOnce(group.size(), [&](size_t number) {
    found[number] = DamageOf(store, group[number].object_key, group[number].bytes, group[number].checksum);
  });
  MergeGroup whole;
  for (size_t number = 0; std::optional<std::string>& damage : found) {
    if (damage) NoteDamagedSegment(services.catalog.database(), group[number].object_key);
    damage ? damages.push_back(std::move(*damage)) : whole.push_back(std::move(group[number]));
    ++number;
  }
  group = std::move(whole);
  return group.size() < found.size();
}

// Returns the number of new segments.
int64_t Merge(const RunServices& services, Engine& engine, const Snapshot& snapshot, const RewriteRequest& request) {
  TableRewrite rewrite;
  RunTotals totals;
  const RunStart start = {
      .kind = RunKind::kMerge,
      .instance = {{"table", request.table.name}, {"segments", std::to_string(request.segments.size())}},
      .target_id = request.table.id};
  Run::Execute(services, start, [&](Run& run) {
    rewrite = Rewrite(engine, snapshot, request, snapshot.StateOf(request.table.id).generation, run);
    for (const Segment& segment : request.segments) {
      rewrite.retired_ids.push_back(segment.id);
      rewrite.added_rows -= segment.rows;
    }
    if (rewrite.added_rows != 0)
      Fail(ErrorKind::kCorrupt, "segments of {} hold other rows than the catalog says; run ingot check",
           request.table.name);
    Check(!rewrite.added_ids.empty());
    run.commit().rewrites.push_back(rewrite);
    totals = run.commit().totals;
  });
  services.metrics.Count(kMerges);
  services.metrics.Count(kMergedSegments, {}, static_cast<double>(request.segments.size()));
  services.metrics.Count(kMergedRows, {}, static_cast<double>(totals.rows_out));
  services.metrics.Count(kMergedBytes, {}, static_cast<double>(totals.bytes_written));
  return std::ssize(rewrite.added_ids);
}

}  // namespace

std::vector<MergeGroup> PlanMergesOf(const RunServices& services, const Snapshot& snapshot, const Table& table,
                                     bool eager) {
  // Each is a rewrite, so a server takes a few at a time, between its other work.
  constexpr size_t kOutdatedPerRoundMax = 4;
  std::vector<Segment> segments =
      LiveSegments(services.catalog.database(), snapshot.GenerationOf(table.id), snapshot.version);
  std::vector<MergeGroup> groups;
  std::vector<char> lacks_index(segments.size());
  services.store.AtOnce(eager ? segments.size() : 0, [&](size_t number) {
    const Segment& segment = segments[number];
    lacks_index[number] = static_cast<char>(segment.index_bytes > 0 && !IsOutdated(table, segment) &&
                                            !services.store.OpenIfPresent(IndexKeyOf(segment.object_key)));
  });
  std::erase_if(segments, [&](const Segment& segment) {
    const bool is_wanted = IsOutdated(table, segment) ? eager || groups.size() < kOutdatedPerRoundMax
                                                      : lacks_index[&segment - segments.data()] != 0;
    if (is_wanted) groups.push_back({segment});
    return is_wanted;
  });
  const TableTimes times(table, snapshot.StateOf(table.id), snapshot.now_ms);
  std::ranges::move(PlanMerges(table, std::move(segments), times, snapshot.now_ms, eager), std::back_inserter(groups));
  return groups;
}

MergeTotals MergeTable(const RunServices& services, Engine& engine, const Table& table, bool eager) {
  const Snapshot snapshot = services.catalog.Pin();
  // A column added since would be lost.
  const Table* present = IsArchive(table.id) ? &table : snapshot.definitions->FindTable(table.id);
  MergeTotals totals;
  if (present == nullptr) return totals;
  const TableTimes times(*present, snapshot.StateOf(table.id), snapshot.now_ms);
  std::vector<MergeGroup> groups = PlanMergesOf(services, snapshot, *present, eager);

  // One that was in two groups would only fail the second merge, but in every round.
  std::set<int64_t> planned;
  for (const Segment& segment : groups | std::views::join) Check(planned.insert(segment.id).second);
  std::vector<std::string> damages;
  int64_t merged_bytes = 0;
  for (MergeGroup& group : groups) {
    // So that a table with a long way to go holds up neither the others nor the deleting.
    if (!eager && merged_bytes >= kMergedBytesPerRoundMax) break;
    for (const Segment& segment : group) merged_bytes += std::max(segment.row_bytes, kBytesOfAnySegment);
    // What is left is merged without them, unless it would only be rewritten in every round.
    if (LeaveOutDamaged(services, group, damages) && (group.empty() || (group.size() == 1 && group.front().level > 0)))
      continue;
    const int64_t count = std::ssize(group);
    try {
      totals.segments_out += Merge(services, engine, snapshot, {*present, std::move(group), times.Split()});
      totals.segments_in += count;
    } catch (const Error& error) {
      // Another run has taken one of its segments, and the next round plans anew.
      if (error.kind() != ErrorKind::kConflict) throw;
    }
  }
  if (!damages.empty()) Fail(ErrorKind::kCorrupt, "{}; ingot repair tells what can be done", Join(damages, "; "));
  return totals;
}

void Relink(const RunServices& services, Engine& engine, int64_t table_id) {
  Database& database = services.catalog.database();
  const int64_t oldest_pinned = services.catalog.OldestPinnedVersion();
  const Snapshot snapshot = services.catalog.Pin();
  const Table* table = snapshot.definitions->FindTable(table_id);
  const Generation generation = snapshot.GenerationOf(table_id);
  const std::optional<int64_t> since = UnlinkedSince(database, generation, snapshot.version);
  // A write that began before a segment was given up may yet link to a row of that.
  if (table == nullptr || !since || oldest_pinned < *since) return;
  const std::map<int64_t, int64_t> missing = CountMissingLinks(engine, snapshot, *table, {});
  try {
    for (const Segment& segment : LiveSegments(database, generation, snapshot.version)) {
      if (missing.contains(segment.id))
        Merge(services, engine, snapshot, {.table = *table, .segments = {segment}, .relinks_without = OldVersions()});
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConflict) throw;
    return;
  }
  // A rebuild may be about to share the segments as they were.
  if (const auto no_rebuild = database.TryLock(kRebuildLock)) NoteRelinked(database, generation, *since);
}

void StartMergeMetrics(Metrics& metrics) {
  for (const Metric& metric : {kMerges, kMergedSegments, kMergedRows, kMergedBytes}) metrics.Count(metric, {}, 0);
}

}  // namespace ingot
