#include "refine/janitor/check.h"

#include <algorithm>
#include <expected>
#include <set>

#include "base/core/error.h"
#include "base/core/hash.h"
#include "base/core/text.h"
#include "intake/stream/stream_object.h"
#include "intake/stream/stream_upkeep.h"
#include "storage/catalog/damage.h"
#include "storage/catalog/pairing.h"
#include "storage/store/bucket_store.h"

namespace ingot {
namespace {

class Checker {
 public:
  Checker(Database& database, const ObjectStore& store, Reporter& reporter)
      : database_(database), store_(store), reporter_(reporter) {}

  CheckTotals Run() {
    for (const std::string& fault : database_.CheckIntegrity()) Fault("the catalog is damaged: " + fault);
    const std::vector<StoredTable> tables = StoredTables(database_);
    const std::vector<SegmentObject> objects = ObjectsOfTables(tables);
    CheckObjects(objects);
    for (const StoredTable& table : tables) CheckRowCount(table);
    CheckStreams();
    ReportUnknownObjects();
    ReportVersioning(objects);
    return totals_;
  }

 private:
  void Fault(const std::string& message) {
    ++totals_.faults;
    reporter_.Failure(message);
  }

  void CheckObjects(std::span<const SegmentObject> objects) {
    int64_t bytes_total = 0;
    for (const SegmentObject& object : objects) bytes_total += object.bytes();
    const auto read = [&](const SegmentObject& object) -> std::optional<Error> {
      try {
        object.Read(store_);
        return std::nullopt;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kCancelled) throw;
        return error;
      }
    };
    WorkThrough(
        objects, store_.requests_at_once(), read, [&](const SegmentObject& object, const std::optional<Error>& error) {
          reporter_.Progress(object.table, totals_.bytes += object.bytes(), bytes_total);
          if (!object.is_index && !error) NoteSoundSegment(database_, object.key());
          if (!error) return;
          if (!object.is_index && error->kind() != ErrorKind::kUnavailable) NoteDamagedSegment(database_, object.key());
          const std::string harm =
              object.is_index
                  ? "it is an index, so searches are only slower; ingot repair makes another"
                  : std::format("it held {}; ingot repair tells what can be done", Count(object.segment->rows, "row"));
          Fault(std::format("{}: {}; {}", object.table, error->what(), harm));
        });
  }

  void CheckRowCount(const StoredTable& table) {
    totals_.segments += std::ssize(table.segments);
    int64_t rows = 0;
    for (const Segment& segment : table.segments) rows += segment.rows;
    if (rows != table.rows)
      Fault(std::format("{}: the catalog counts {} rows, but its segments have {}", table.name, table.rows, rows));
  }

  void CheckStreams() {
    // Each of them reads several objects at once.
    constexpr int kStreamsAtOnceMax = 4;
    const std::vector<std::string> tids = store_.List(kStreamsFolder);
    std::vector<std::expected<StreamSurvey, std::string>> surveys(tids.size());
    InParallel(tids.size(), std::min(store_.requests_at_once(), kStreamsAtOnceMax), [&](size_t number) {
      try {
        surveys[number] = SurveyStream(database_, store_, tids[number]);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kCancelled) throw;
        surveys[number] = std::unexpected(error.what());
      }
    });
    for (const auto& survey : surveys) {
      if (!survey) {
        Fault(survey.error());
        continue;
      }
      totals_.stream_objects += survey->end_offset - survey->first_offset;
      for (const StreamFault& fault : survey->faults) Fault(WithAdvice(fault.message));
    }
  }

  // Listed first, as a segment is in the catalog from before it is written until after it is deleted.
  void ReportUnknownObjects() {
    const std::vector<std::string> folders = store_.List("tables");
    std::vector<std::vector<std::string>> names(folders.size());
    store_.AtOnce(folders.size(), [&](size_t number) { names[number] = store_.List("tables/" + folders[number]); });
    std::set<std::string> unknown;
    for (size_t number = 0; number < folders.size(); ++number) {
      for (const std::string& name : names[number]) unknown.insert(std::format("tables/{}/{}", folders[number], name));
    }
    for (const std::string& key : KnownObjects(database_)) {
      unknown.erase(key);
      unknown.erase(IndexKeyOf(key));
    }
    std::vector<std::string> keys(unknown.begin(), unknown.end());
    store_.AtOnce(keys.size(), [&](size_t number) {
      if (!store_.OpenIfPresent(keys[number])) keys[number].clear();
    });
    for (const std::string& key : keys) {
      if (!key.empty()) reporter_.Warn(std::format("{} is unknown to the catalog, and is left alone", key));
    }
  }

  void ReportVersioning(std::span<const SegmentObject> objects) {
    const auto* bucket = dynamic_cast<const BucketStore*>(&store_.origin());
    const auto newest =
        std::ranges::max_element(objects, {}, [](const SegmentObject& object) { return object.segment->id; });
    if (bucket == nullptr || !bucket->KeepsDeletedObjects(objects.empty() ? kLakeIdKey : newest->key())) return;
    reporter_.Warn(
        std::format("the bucket of {} is versioned, and no lifecycle rule can be seen that expires its noncurrent "
                    "versions. Without one, retention and merges free no storage, and deleted rows stay readable there",
                    store_.UrlOf("")));
  }

  Database& database_;
  const ObjectStore& store_;
  Reporter& reporter_;
  CheckTotals totals_;
};

}  // namespace

CheckTotals CheckLake(Catalog& catalog, const ObjectStore& store, Reporter& reporter) {
  const Snapshot keeps_objects = catalog.Pin();
  return Checker(catalog.database(), store, reporter).Run();
}

std::string SegmentObject::Read(const ObjectStore& store) const {
  return VerifyObject(store, key(), bytes(), is_index ? segment->index_checksum : segment->checksum);
}

std::vector<SegmentObject> ObjectsOfTables(const std::vector<StoredTable>& tables) {
  std::vector<SegmentObject> objects;
  for (const StoredTable& table : tables) {
    for (const Segment& segment : table.segments) {
      objects.push_back({table.name, &segment});
      if (segment.index_bytes > 0) objects.push_back({table.name, &segment, true});
    }
  }
  return objects;
}

void WorkThrough(std::span<const SegmentObject> objects, int threads,
                 const std::function<std::optional<Error>(const SegmentObject&)>& work,
                 const std::function<void(const SegmentObject&, const std::optional<Error>&)>& conclude) {
  constexpr int64_t kBatchBytesMax = 256 << 20;
  // Enough that threads seldom wait for the slowest.
  const size_t batch_max = threads == 1 ? 1 : size_t{8} * threads;
  while (!objects.empty()) {
    size_t count = 1;
    for (int64_t bytes = objects.front().bytes(); count < std::min(objects.size(), batch_max); ++count) {
      bytes += objects[count].bytes();
      if (bytes > kBatchBytesMax) break;
    }
    std::vector<std::optional<Error>> errors(count);
    InParallel(count, threads, [&](size_t number) { errors[number] = work(objects[number]); });
    for (size_t number = 0; number < count; ++number) conclude(objects[number], errors[number]);
    objects = objects.subspan(count);
  }
}

std::string VerifyObject(const ObjectStore& store, const std::string& key, int64_t bytes, const std::string& checksum) {
  std::string content;
  try {
    content = store.Get(key);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    Fail(ErrorKind::kCorrupt, "{} is missing", key);
  }
  if (std::ssize(content) != bytes)
    Fail(ErrorKind::kCorrupt, "{} is damaged: it has {} bytes, and should have {}", key, content.size(), bytes);
  if (HashOf(content) != checksum) Fail(ErrorKind::kCorrupt, "{} is damaged: its checksum is wrong", key);
  return content;
}

std::optional<std::string> DamageOf(const ObjectStore& store, const std::string& key, int64_t bytes,
                                    const std::string& checksum) {
  for (const ObjectStore* place = &store;; place = &place->origin()) {
    try {
      VerifyObject(*place, key, bytes, checksum);
      return std::nullopt;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCorrupt) throw;
      if (place == &place->origin()) return error.what();
    }
  }
}

}  // namespace ingot
