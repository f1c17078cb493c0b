#include "nursery/nursery.h"

#include <algorithm>
#include <ranges>

#include "nursery/routing.h"
#include "nursery/stream_faults.h"

namespace ingot {
namespace {

// A listing goes through all that awaits deletion, so gaps are looked for that way in the first round and then seldom.
constexpr size_t kRoundsBetweenListings = 64;
// A stream that was written this lately is busy, and would take the longest to list.
constexpr int64_t kBusyMs = 10'000;

[[noreturn]] void FailAsOutdated() { Fail(ErrorKind::kConflict, "a stream was published meanwhile"); }

bool IsRoutedWrongly(const StreamPart& part, const Definitions& definitions) {
  return std::ranges::any_of(std::views::keys(part.babies), [&](int64_t table_id) {
    return table_id == kMissingTable ? RouteFor(definitions, {}, "", false).table != nullptr
                                     : definitions.FindTable(table_id) == nullptr;
  });
}

}  // namespace

std::vector<Batch> Unpublished::RowsOf(int64_t table_id) const {
  std::vector<Batch> rows;
  for (const auto& part : parts) {
    const auto babies = part->babies.find(table_id);
    if (babies != part->babies.end()) rows.insert(rows.end(), babies->second.begin(), babies->second.end());
  }
  return rows;
}

Unpublished Nursery::Above(const Snapshot& snapshot, bool wants_otlp, const StreamChoice& is_wanted) {
  const std::scoped_lock lock(mutex_);
  if (wants_otlp && !std::exchange(wants_otlp_, true)) streams_.clear();
  const std::vector<std::string> tids = store_.List(kStreamsFolder);
  std::erase_if(streams_, [&](const auto& stream) { return !std::ranges::binary_search(tids, stream.first); });

  Unpublished result;
  for (const std::string& tid : tids) {
    DropPublished(snapshot, tid, streams_[tid]);
    for (const auto& part : streams_[tid].parts) result.bytes += part->bytes;
  }
  // Each is first in its turn, so that a busy one cannot take all the room for good.
  ++rounds_;
  for (size_t index = 0; index < tids.size(); ++index) {
    const std::string& tid = tids[(rounds_ + index) % tids.size()];
    if (!streams_[tid].is_closed && (!is_wanted || is_wanted(tid)))
      ReadOn(*snapshot.definitions, tid, streams_[tid], result);
  }
  for (const auto& [tid, stream] : streams_) {
    if (!is_wanted || is_wanted(tid)) result.parts.insert(result.parts.end(), stream.parts.begin(), stream.parts.end());
  }
  return result;
}

void Nursery::DropPublished(const Snapshot& snapshot, const std::string& tid, Stream& stream) {
  const StreamCursor cursor = CursorOf(database_, tid);
  if (cursor.version > snapshot.version) FailAsOutdated();
  stream.is_closed = cursor.is_closed;
  auto& parts = stream.parts;
  // Another process may have published half of a part, and then all go.
  while (!parts.empty() && parts.front()->move.from != cursor.published) parts.pop_front();
  if (std::ranges::any_of(parts, [&](const auto& part) { return IsRoutedWrongly(*part, *snapshot.definitions); }))
    parts.clear();
  if (parts.empty()) stream.end = cursor.published;
}

void Nursery::ReadOn(const Definitions& definitions, const std::string& tid, Stream& stream, Unpublished& result) {
  Meter meter;
  Splitter splitter(definitions, tid, stream.end, wants_otlp_);
  const bool is_thorough = rounds_ % kRoundsBetweenListings == 1;
  int64_t last_received_ms = 0;
  while (true) {
    std::optional<StreamObject> object;
    try {
      object = ReadStreamObject(store_, tid, splitter.next_offset());
      if (!object && (is_thorough || !store_.is_remote())) {
        const bool lists = is_thorough && database_.NowMs() - last_received_ms >= kBusyMs;
        if (const auto gap = GapAt(database_, store_, tid, splitter.next_offset(), lists))
          result.troubles.push_back(WithAdvice(gap->message));
      }
    } catch (const Error& error) {
      result.troubles.push_back(error.kind() == ErrorKind::kCorrupt ? WithAdvice(error.what()) : error.what());
    }
    if (!object) break;
    if (result.bytes + splitter.bytes() >= bytes_max_) {
      result.is_cut_short = true;
      break;
    }
    splitter.Add(*object);
    if (object->closes) break;
    if (!object->entries.empty()) last_received_ms = object->entries.back().received_ms;
  }
  if (splitter.next_offset() == stream.end.offset) return;
  StreamPart part = splitter.Finish();
  part.usage = meter.Read();
  stream.parts.push_back(std::make_shared<const StreamPart>(std::move(part)));
  stream.end = stream.parts.back()->move.to;
  result.bytes += stream.parts.back()->bytes;
}

}  // namespace ingot
