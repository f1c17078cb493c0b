#include "refine/janitor/backup.h"

#include "base/core/text.h"
#include "intake/stream/stream_object.h"
#include "intake/stream/stream_upkeep.h"
#include "refine/janitor/check.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/kept_generations.h"

namespace ingot {

BackupTotals CompleteBackup(Database& copy, const ObjectStore& from, ObjectStore& to, Reporter& reporter) {
  BackupTotals totals;
  const auto put = [&](const std::string& key, const std::string& bytes) {
    try {
      to.PutIfAbsent(key, bytes);
    } catch (const Error& error) {
      // A migration that was interrupted is run again.
      if (error.kind() != ErrorKind::kAlreadyExists || to.Get(key) != bytes) throw;
    }
    ++totals.objects;
    totals.bytes += std::ssize(bytes);
  };
  const int64_t next_definition_id = ReadDefinitions(copy).next_id;
  for (const std::string& tid : from.List(kStreamsFolder)) {
    const StreamSurvey survey = SurveyStream(copy, from, tid);
    for (const StreamFault& fault : survey.faults) reporter.Failure(WithAdvice(fault.message));
    for (int64_t offset = survey.first_offset; offset < survey.end_offset; ++offset) {
      const std::string key = StreamObjectKey(tid, offset);
      const std::unique_ptr<ObjectReader> object = from.OpenIfPresent(key);
      if (!object) continue;
      const std::string bytes = object->ReadAll();
      // A damaged one is copied, or the copy could not tell that its stream has lost the last.
      const bool is_damaged = std::ranges::contains(survey.faults, offset, &StreamFault::first_offset);
      // From here on they came after the catalog was copied, and may be for tables that it lacks.
      if (!is_damaged && DecodeStreamObject(key, bytes).NextDefinitionId() > next_definition_id) break;
      put(key, bytes);
    }
  }

  const std::vector<StoredTable> tables = StoredTables(copy);
  int64_t bytes_total = totals.bytes;
  for (const StoredTable& table : tables) {
    for (const Segment& segment : table.segments) bytes_total += segment.bytes + segment.index_bytes;
  }
  for (const StoredTable& table : tables) {
    for (const Segment& segment : table.segments) {
      reporter.Progress(table.name, totals.bytes, bytes_total);
      try {
        put(segment.object_key, VerifyObject(from, segment.object_key, segment.bytes, segment.checksum));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kCorrupt) throw;
        reporter.Failure(std::format("{}: {}; its {} cannot be copied; ingot repair tells what can be done", table.name,
                                     error.what(), Count(segment.rows, "row")));
      }
      if (segment.index_bytes == 0) continue;
      std::string index;
      try {
        index = VerifyObject(from, IndexKeyOf(segment.object_key), segment.index_bytes, segment.index_checksum);
      } catch (const Error& error) {
        reporter.Warn(std::format("{}; it is only an index, and the backup does without", error.what()));
        ForgetIndex(copy, segment.id);
        continue;
      }
      put(IndexKeyOf(segment.object_key), index);
    }
  }

  std::set<std::string> copied;
  for (const StoredTable& table : tables) {
    for (const Segment& segment : table.segments) copied.insert(segment.object_key);
  }
  for (const KeptGeneration& kept : KeptGenerations(copy)) {
    for (const Segment& segment : KeptSegments(copy, kept)) {
      // It may share its objects with a later generation.
      if (!copied.insert(segment.object_key).second) continue;
      try {
        put(segment.object_key, VerifyObject(from, segment.object_key, segment.bytes, segment.checksum));
        ForgetIndex(copy, segment.id);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kCorrupt) throw;
        reporter.Warn(std::format("{}; only ingot why needs it, and the backup does without", error.what()));
        ReleaseKeptSegments(copy, {segment.id});
      }
    }
  }

  DetachCopy(copy);
  return totals;
}

}  // namespace ingot
