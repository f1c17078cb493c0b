#include "intake/stream/stream_upkeep.h"

#include <algorithm>
#include <format>

#include "base/core/error.h"
#include "base/core/text.h"
#include "intake/stream/stream_object.h"
#include "storage/catalog/streams.h"

namespace ingot {
namespace {

// Streams have no gaps, so a few look-ups do. A listing would go through all that awaits deletion.
int64_t EndOffset(const ObjectStore& store, const std::string& tid, int64_t present) {
  const int64_t probes = std::min(store.requests_at_once(), 7);
  // Moves on by up to `probes` steps, and returns whether it took them all.
  const auto advance = [&](int64_t step) {
    std::vector<char> exists(probes);
    store.AtOnce(probes, [&](size_t probe) {
      const int64_t offset = present + step * static_cast<int64_t>(probe + 1);
      exists[probe] = static_cast<char>(store.OpenIfPresent(StreamObjectKey(tid, offset)) != nullptr);
    });
    const int64_t steps = std::ranges::find(exists, 0) - exists.begin();
    present += steps * step;
    return steps == probes;
  };
  int64_t step = 1;
  while (advance(step)) step *= probes + 1;
  for (step /= probes + 1; step > 0; step /= probes + 1) advance(step);
  return present + 1;
}

constexpr size_t kOffsetDigits = 12;

// In order. A listing may lack what is written while it is made.
std::vector<int64_t> ListOffsets(const ObjectStore& store, const std::string& tid) {
  std::vector<int64_t> offsets;
  for (const std::string& name : store.List(std::format("{}/{}", kStreamsFolder, tid))) {
    if (name.size() == kOffsetDigits && std::ranges::all_of(name, IsDigit)) offsets.push_back(std::stoll(name));
  }
  return offsets;
}

StreamFault Gap(const std::string& tid, int64_t first, int64_t end) {
  const std::string key = StreamObjectKey(tid, first);
  return {first, end,
          end == first + 1 ? std::format("{} is missing, so its stream cannot be read past it", key)
                           : std::format("{} and the next {} are missing, so their stream cannot be read past them",
                                         key, Count(end - first - 1, "object"))};
}

// Nothing if it has no unpublished objects.
std::optional<StreamBacklog> BacklogOf(Database& database, const ObjectStore& store, const std::string& tid,
                                       bool counts_objects) {
  const StreamCursor cursor = CursorOf(database, tid);
  if (cursor.is_closed) return std::nullopt;
  const int64_t first = cursor.published.offset;
  StreamBacklog backlog = {.stream_tid = tid, .end_offset = first + 1, .oldest_ms = database.NowMs()};
  try {
    if (const std::optional<StreamObject> object = ReadStreamObject(store, tid, first)) {
      if (!object->entries.empty()) backlog.oldest_ms = object->entries.front().received_ms;
      if (counts_objects) backlog.end_offset = EndOffset(store, tid, first);
    } else if (const std::optional<StreamFault> gap = GapAt(database, store, tid, first, /*lists=*/true)) {
      backlog.trouble = WithAdvice(gap->message);
      if (counts_objects) backlog.end_offset = EndOffset(store, tid, gap->end_offset);
    } else {
      return std::nullopt;
    }
  } catch (const Error& error) {
    backlog.trouble = error.kind() == ErrorKind::kCorrupt ? WithAdvice(error.what()) : error.what();
  }
  backlog.objects = backlog.end_offset - first;
  return backlog;
}

std::vector<StreamBacklog> BacklogsOf(Database& database, const ObjectStore& store, bool counts_objects) {
  const std::vector<std::string> tids = store.List(kStreamsFolder);
  std::vector<std::optional<StreamBacklog>> found(tids.size());
  store.AtOnce(tids.size(),
               [&](size_t number) { found[number] = BacklogOf(database, store, tids[number], counts_objects); });
  std::vector<StreamBacklog> backlogs;
  for (std::optional<StreamBacklog>& backlog : found) {
    if (backlog) backlogs.push_back(std::move(*backlog));
  }
  return backlogs;
}

}  // namespace

std::vector<StreamBacklog> StreamBacklogs(Database& database, const ObjectStore& store) {
  return BacklogsOf(database, store, /*counts_objects=*/true);
}

int64_t DeletePublishedObjects(Catalog& catalog, ObjectStore& store, int64_t grace_ms) {
  Database& database = catalog.database();
  std::vector<PublishedObjects> due =
      ObjectsPublishedBy(database, catalog.OldestHeldVersion(), GraceCutoffMs(database, grace_ms));
  std::vector<std::string> keys;
  size_t taken = 0;
  for (; taken < due.size() && std::ssize(keys) < kDeletionsPerRoundMax; ++taken) {
    PublishedObjects& objects = due[taken];
    objects.end_offset = std::min(objects.end_offset, objects.first_offset + kDeletionsPerRoundMax - std::ssize(keys));
    for (int64_t offset = objects.first_offset; offset < objects.end_offset; ++offset)
      keys.push_back(StreamObjectKey(objects.stream_tid, offset));
  }
  if (!keys.empty()) {
    store.DeleteAll(keys);
    ForgetObjects(database, std::span(due).first(taken));
  }
  // A write to a bucket leaves nothing behind, and a listing there costs money.
  if (!store.is_remote()) {
    for (const std::string& tid : store.List(kStreamsFolder))
      store.DeleteLeftovers(StreamObjectKey(tid, CursorOf(database, tid).published.offset), grace_ms);
  }
  // A request that is not yet published may repeat one that has expired since it came.
  int64_t received_ms = database.NowMs();
  if (HasRequestsExpiredBy(database, received_ms - 2 * kClockSkewMsMax)) {
    for (const StreamBacklog& stream : BacklogsOf(database, store, /*counts_objects=*/false))
      received_ms = std::min(received_ms, stream.trouble.empty() ? stream.oldest_ms : 0);
    ForgetRequestsExpiredBy(database, received_ms - kClockSkewMsMax);
  }
  return std::ssize(keys);
}

std::string WithAdvice(const std::string& fault) { return fault + "; ingot repair gets the stream going again"; }

std::optional<StreamFault> GapAt(Database& database, const ObjectStore& store, const std::string& stream_tid,
                                 int64_t offset, bool lists) {
  int64_t later = offset + 1;
  if (lists) {
    const std::vector<int64_t> offsets = ListOffsets(store, stream_tid);
    if (offsets.empty() || offsets.back() <= offset) return std::nullopt;
    later = *std::ranges::upper_bound(offsets, offset);
  } else if (!store.OpenIfPresent(StreamObjectKey(stream_tid, later))) {
    return std::nullopt;
  }
  // It may have been written since the caller looked, or published and deleted.
  if (store.OpenIfPresent(StreamObjectKey(stream_tid, offset))) return std::nullopt;
  if (CursorOf(database, stream_tid).published.offset > offset) return std::nullopt;
  return Gap(stream_tid, offset, later);
}

StreamSurvey SurveyStream(Database& database, const ObjectStore& store, const std::string& stream_tid) {
  const int64_t first = CursorOf(database, stream_tid).published.offset;
  const std::vector<int64_t> offsets = ListOffsets(store, stream_tid);
  StreamSurvey survey = {first, offsets.empty() ? first : std::max(first, offsets.back() + 1)};
  std::vector<char> is_missing(survey.end_offset - first);
  std::vector<std::string> damages(is_missing.size());
  store.AtOnce(is_missing.size(), [&](size_t number) {
    try {
      is_missing[number] =
          static_cast<char>(!ReadStreamObject(store, stream_tid, first + static_cast<int64_t>(number)));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCorrupt) throw;
      damages[number] = error.what();
    }
  });
  for (int64_t offset = first, next = first + 1; offset < survey.end_offset; offset = next++) {
    if (is_missing[offset - first] != 0) {
      while (next < survey.end_offset && is_missing[next - first] != 0) ++next;
      survey.faults.push_back(Gap(stream_tid, offset, next));
    } else if (!damages[offset - first].empty()) {
      survey.faults.push_back({offset, next, damages[offset - first]});
    }
  }
  return survey;
}

}  // namespace ingot
