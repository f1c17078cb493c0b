#include "refine/janitor/repair.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <format>
#include <list>
#include <optional>
#include <ranges>
#include <utility>

#include "base/core/error.h"
#include "base/core/reporter.h"
#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "intake/stream/stream_object.h"
#include "intake/stream/stream_upkeep.h"
#include "intake/stream/streams.h"
#include "refine/janitor/check.h"
#include "refine/janitor/merging.h"
#include "refine/janitor/restored_catalog.h"
#include "storage/catalog/damage.h"
#include "storage/catalog/losses.h"
#include "storage/catalog/staging.h"
#include "storage/catalog/streams.h"
#include "storage/store/folder_store.h"

namespace ingot {
namespace {

std::optional<StreamObject> IntactStreamObject(const ObjectStore& store, const std::string& tid, int64_t offset) {
  try {
    return offset < 0 ? std::nullopt : ReadStreamObject(store, tid, offset);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt) throw;
    return std::nullopt;
  }
}

std::string RowsOf(const Segment& segment) {
  const std::string versions = segment.first_version == segment.version
                                   ? std::format("{} ({})", segment.version, FormatTime(segment.version))
                                   : std::format("from {} to {} ({} to {})", segment.first_version, segment.version,
                                                 FormatTime(segment.first_version), FormatTime(segment.version));
  return std::format("{} with ingest_ms {}", Count(segment.rows, "row"), versions);
}

class Repairer {
 public:
  Repairer(const RunServices& services, Engine& engine, Reporter& reporter, const Streams& streams,
           const RepairOptions& options)
      : services_(services), engine_(engine), reporter_(reporter), streams_(streams), options_(options) {
    for (const std::string& folder : options.backups) {
      const std::filesystem::path path = folder;
      // A slip here must not make rows look lost.
      if (std::ranges::none_of(std::to_array({"catalog.sqlite", "tables", kStreamsFolder}),
                               [&](const char* name) { return std::filesystem::exists(path / name); }))
        Fail(ErrorKind::kNotFound, "there is no backup in {}", folder);
      backups_.emplace_back(path);
    }
  }

  std::vector<Repair> RepairAll() && {
    if (const std::vector<std::string> faults = database_.CheckIntegrity(); !faults.empty()) {
      Fail(ErrorKind::kCorrupt, "the catalog is damaged: {}; that cannot be repaired, so go back to a backup",
           faults.front());
    }
    Attempt(reporter_, "the repair of the catalog", [&] {
      if (CatchUpWithObjects(services_.catalog, store_, options_.dry_run))
        repairs_.push_back({"", "catalog", std::string(kCatalogIsBehind), RepairAction::kCaughtUp});
    });
    const std::vector<StoredTable> tables = StoredTables(database_);
    int64_t bytes_total = 0;
    for (const StoredTable& table : tables) {
      for (const Segment& segment : table.segments) bytes_total += segment.bytes;
    }
    for (int64_t bytes_done = 0; const StoredTable& table : tables) {
      for (const Segment& segment : table.segments) {
        reporter_.Progress(table.name, std::exchange(bytes_done, bytes_done + segment.bytes), bytes_total);
        Attempt(reporter_, "the repair of " + segment.object_key, [&] {
          if (RepairSegment(table.name, segment)) RepairIndex(table.name, segment);
        });
      }
    }
    for (const std::string& tid : store_.List(kStreamsFolder))
      Attempt(reporter_, "the repair of the stream " + tid, [&] { RepairStream(tid); });
    for (const Table* table : snapshot_.definitions->AllTables()) {
      if (!std::ranges::contains(lacking_indexes_, table->id)) continue;
      Attempt(reporter_, "indexing " + table->name, [&] { MergeTable(services_, engine_, *table, true); });
    }
    return std::move(repairs_);
  }

 private:
  void PutBack(const std::string& key, const std::string& bytes) {
    if (options_.dry_run) return;
    store_.Delete(key);
    store_.PutIfAbsent(key, bytes);
  }

  bool Restore(const std::string& key, int64_t bytes, const std::string& checksum) {
    const auto good = std::ranges::find_if(
        backups_, [&](const FolderStore& backup) { return !DamageOf(backup, key, bytes, checksum); });
    if (good != backups_.end()) PutBack(key, VerifyObject(*good, key, bytes, checksum));
    return good != backups_.end();
  }

  // The janitor deletes the object itself, and someone may yet get rows out of this copy.
  void SetAside(const std::string& key) {
    const std::unique_ptr<ObjectReader> damaged = store_.origin().OpenIfPresent(key);
    if (damaged && !store_.OpenIfPresent("damaged/" + key)) store_.PutIfAbsent("damaged/" + key, damaged->ReadAll());
  }

  // Returns whether the segment is sound now.
  bool RepairSegment(const std::string& table_name, const Segment& segment) {
    const std::string& key = segment.object_key;
    const std::optional<std::string> damage = DamageOf(store_.origin(), key, segment.bytes, segment.checksum);
    if (!options_.dry_run) (damage ? NoteDamagedSegment : NoteSoundSegment)(database_, key);
    if (!damage) return true;
    Repair repair = {table_name, key, *damage, RepairAction::kRestored, segment.rows};
    if (!Restore(key, segment.bytes, segment.checksum)) {
      const int64_t table_id = GenerationOfSegment(database_, segment.id).table_id;
      repair.action = options_.gives_up_rows ? RepairAction::kGivenUp : RepairAction::kLeft;
      repair.loss = RowsOf(segment);
      if (const Table* table = snapshot_.definitions->FindTable(table_id))
        repair.advice = AdviceOnLoss(database_, *snapshot_.definitions, *table, segment);
      if (options_.gives_up_rows && !options_.dry_run) GiveUp(table_id, segment, repair);
    }
    if (!options_.dry_run && repair.action != RepairAction::kLeft) NoteSoundSegment(database_, key);
    repairs_.push_back(repair);
    return repair.action == RepairAction::kRestored;
  }

  void GiveUp(int64_t table_id, const Segment& segment, const Repair& repair) {
    // A rebuild may have taken the segment into its new generation.
    const auto no_rebuild = database_.TryLock(kRebuildLock);
    if (!no_rebuild) Fail(ErrorKind::kBusy, "a rebuild is running; repair once it has ended");
    SetAside(segment.object_key);
    const RunStart start = {
        .kind = RunKind::kRepair,
        .instance = {{"table", repair.table}, {"object", segment.object_key}, {"lost", repair.loss}},
        .target_id = table_id};
    Run::Execute(services_, start, [&](Run& run) {
      run.commit().totals.rows_in = segment.rows;
      run.commit().edits.emplace_back(GiveUpSegment{table_id, segment});
    });
  }

  void RepairIndex(const std::string& table_name, const Segment& segment) {
    if (segment.index_bytes == 0) return;
    const std::string key = IndexKeyOf(segment.object_key);
    const std::optional<std::string> damage =
        DamageOf(store_.origin(), key, segment.index_bytes, segment.index_checksum);
    if (!damage) return;
    const bool is_restored = Restore(key, segment.index_bytes, segment.index_checksum);
    if (!is_restored && !options_.dry_run) {
      store_.Delete(key);
      lacking_indexes_.push_back(GenerationOfSegment(database_, segment.id).table_id);
      // A deleted table is not merged.
      if (snapshot_.definitions->FindTable(lacking_indexes_.back()) == nullptr) ForgetIndex(database_, segment.id);
    }
    repairs_.push_back({table_name, key, *damage, is_restored ? RepairAction::kRestored : RepairAction::kReindexed});
  }

  bool RestoreStreamObject(const std::string& tid, int64_t offset) {
    return std::ranges::any_of(backups_, [&](const FolderStore& backup) {
      const std::optional<StreamObject> object = IntactStreamObject(backup, tid, offset);
      if (object) PutBack(StreamObjectKey(tid, offset), *object->bytes);
      return object.has_value();
    });
  }

  void RepairStream(const std::string& tid) {
    for (const StreamFault& fault : SurveyStream(database_, store_, tid).faults) {
      int64_t first_lost = fault.first_offset;
      for (int64_t offset = first_lost; offset <= fault.end_offset; ++offset) {
        const bool is_restored = offset < fault.end_offset && RestoreStreamObject(tid, offset);
        if (!is_restored && offset < fault.end_offset) continue;
        if (first_lost < offset) PassOver(tid, {first_lost, offset, fault.message});
        if (is_restored) repairs_.push_back({"", StreamObjectKey(tid, offset), fault.message, RepairAction::kRestored});
        first_lost = offset + 1;
      }
    }
  }

  // The objects on either side tell when they came.
  std::string RequestsOf(const std::string& tid, const StreamFault& lost) const {
    std::string text = lost.end_offset == lost.first_offset + 1
                           ? std::format("the requests at offset {}", lost.first_offset)
                           : std::format("the requests at offsets {} to {}", lost.first_offset, lost.end_offset - 1);
    if (const auto before = IntactStreamObject(store_, tid, lost.first_offset - 1); before && !before->entries.empty())
      text += ", received no earlier than " + FormatTime(before->entries.back().received_ms);
    if (const auto after = IntactStreamObject(store_, tid, lost.end_offset); after && !after->entries.empty())
      text += ", received no later than " + FormatTime(after->entries.front().received_ms + 999);
    return text;
  }

  void PassOver(const std::string& tid, const StreamFault& lost) {
    const Repair repair = {.object_key = StreamObjectKey(tid, lost.first_offset),
                           .damage = lost.message,
                           .action = options_.gives_up_rows ? RepairAction::kGivenUp : RepairAction::kLeft,
                           .loss = RequestsOf(tid, lost),
                           .advice = {"only their senders can send them again"}};
    if (options_.gives_up_rows && !options_.dry_run) {
      Silence silence;  // Publishing complains of the very objects that are being repaired.
      streams_.ReportingTo(silence).PublishAll();
      const StreamPosition from = CursorOf(database_, tid).published;
      if (from.offset != lost.first_offset)
        Fail(ErrorKind::kConflict, "it is published up to offset {}, not {}; run again", from.offset,
             lost.first_offset);
      SetAside(repair.object_key);
      const RunStart start = {.kind = RunKind::kRepair,
                              .instance = {{"object", repair.object_key}, {"lost", repair.loss}}};
      Run::Execute(services_, start, [&](Run& run) {
        run.commit().streams.push_back({.stream_tid = tid,
                                        .from = from,
                                        .to = {lost.end_offset, from.rows},
                                        .first_received_ms = database_.NowMs()});
      });
    }
    repairs_.push_back(repair);
  }

  const RunServices& services_;
  Engine& engine_;
  Reporter& reporter_;
  const Streams& streams_;
  const RepairOptions& options_;
  Database& database_ = services_.catalog.database();
  ObjectStore& store_ = services_.store;
  const Snapshot snapshot_ = services_.catalog.Pin();  // Keeps what is listed after it from being deleted.
  std::list<FolderStore> backups_;
  std::vector<int64_t> lacking_indexes_;  // Table ids.
  std::vector<Repair> repairs_;
};

std::vector<std::string> AdviceOnFiles(Database& database, const Table& table, const Segment& segment) {
  std::vector<std::string> advice;
  for (const LandedLines& lines : LinesLandedIn(database, table.id, segment.first_version, segment.version)) {
    advice.push_back(std::format("among lines {} to {} of {}{}", lines.first, lines.last, lines.source,
                                 lines.source_version == 1 ? "" : std::format(", version {}", lines.source_version)));
  }
  if (!advice.empty()) {
    advice.push_back(std::format(
        "for each file that you still have: ingot retract {0} FILE --force, then ingot land {0} FILE", table.name));
  }
  return advice;
}

}  // namespace

std::vector<Repair> RepairLake(const RunServices& services, Engine& engine, Reporter& reporter, const Streams& streams,
                               const RepairOptions& options) {
  return Repairer(services, engine, reporter, streams, options).RepairAll();
}

std::vector<std::string> AdviceOnLoss(Database& database, const Definitions& definitions, const Table& table,
                                      const Segment& segment) {
  if (table.IsLanding()) {
    std::vector<std::string> advice = AdviceOnFiles(database, table, segment);
    if (advice.empty()) advice.emplace_back("they were sent to a server, so only their senders can send them again");
    return advice;
  }
  if (table.kind == TableKind::kState)
    return {"ingot rebuild derives its materialized view again, and so does that view's next refresh"};
  const bool is_derived = std::ranges::any_of(std::views::values(definitions.tasks),
                                              [&](const Task& task) { return task.target_id == table.id; });
  std::vector<std::string> advice;
  if (table.has_key())
    advice.emplace_back("without them, their keys go back to older versions, and deleted keys may return");
  advice.push_back(is_derived ? std::format("ingot rebuild {} derives them again", table.name)
                              : "no task writes them, so they have to be written again");
  return advice;
}

bool HasLostLines(Engine& engine, const Table& table, const Source& source) {
  Database& database = engine.catalog().database();
  const std::vector<Loss> losses = LossesOf(database, table.id);
  const auto loss = std::ranges::find(losses, kRepair, &Loss::cause);
  if (loss == losses.end()) return false;
  const Snapshot snapshot = engine.catalog().Pin();
  if (IsRetracted(source, *snapshot.StateOf(table.id).retractions)) return false;
  return std::ranges::any_of(PartsOf(database, source), [&](const SourcePart& part) {
    return loss->Affects(part.version) &&
           QueryInteger(engine, snapshot,
                        std::format("SELECT count(*) FROM {0} VERSION AS OF {1} WHERE ingest_ms = {1}",
                                    NameInSql(table.name), part.version)) < part.lines;
  });
}

}  // namespace ingot
