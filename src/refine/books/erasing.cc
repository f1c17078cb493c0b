#include "refine/books/erasing.h"

#include <ranges>
#include <thread>

#include "base/core/clock.h"
#include "base/core/text.h"
#include "intake/stream/stream_upkeep.h"
#include "refine/books/sealing.h"
#include "scale/iceberg/metadata_lease.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/nodes.h"
#include "storage/catalog/staging.h"

namespace ingot {
namespace {

constexpr auto kErasureLock = "erasure";

// It may have been deleted, or be in a seal alone.
Table TableToEraseFrom(Catalog& catalog, const std::string& name) {
  const std::shared_ptr<const Definitions> definitions = catalog.Pin().definitions;
  if (definitions->views.contains(name) || name.starts_with("system."))
    Fail(ErrorKind::kInvalid, "{} holds no rows of its own; erase them in the table that they come from", name);
  if (definitions->tables.contains(name)) return definitions->GetTable(name);
  for (const DeletedTable& deleted : DeletedTables(catalog.database()) | std::views::reverse) {
    if (deleted.table.name == name) return deleted.table;
  }
  for (const Seal& seal : AllSeals(catalog.database()) | std::views::reverse) {
    if (const Table* table = seal.lake.definitions->FindTable(name)) return *table;
  }
  return definitions->GetTable(name);
}

class Eraser {
 public:
  Eraser(const RunServices& services, Engine& engine, Reporter& reporter)
      : services_(services), engine_(engine), reporter_(reporter) {}

  // One that is refused is forgotten, with its condition.
  ErasureReport TakeRowsOut(const Erasure& erasure, bool dry_run) {
    try {
      std::vector<std::unique_ptr<AdvisoryLock>> locks;
      if (!dry_run) {
        if (!locks.emplace_back(catalog_.AwaitLock(kRebuildLock, kTurnWaitMsMax)))
          Fail(ErrorKind::kBusy, "a rebuild is running; the janitor will carry the erasure out once it has ended");
        DiscardStaging(database_);
        locks.push_back(catalog_.AwaitLock("janitor", kTurnWaitMsMax));
      }
      return RetryConflicts([&] { return Attempt(erasure, dry_run); });
    } catch (const Error& error) {
      constexpr std::array kRefusals = {ErrorKind::kInvalid, ErrorKind::kData, ErrorKind::kNotFound, ErrorKind::kLimit};
      if (!dry_run && std::ranges::contains(kRefusals, error.kind())) ForgetErasure(database_, erasure.id);
      throw;
    }
  }

  // Returns what it has to wait for, if anything.
  std::optional<std::string> Finish(int64_t id) {
    while (const std::optional<Erasure> erasure = Find(id)) {
      if (!erasure->swept_version) {
        if (catalog_.OldestHeldVersion() < erasure->version.value()) return "queries that began before it";
        Sweep(*erasure);
        continue;
      }
      const auto is_behind = [&](const Node& node) { return node.swept_version < *erasure->swept_version; };
      if (std::ranges::any_of(LiveNodes(database_), is_behind)) return "servers to clear their caches";
      // They have written the last of their logs since.
      if (erasure->secret) {
        const Scrubber values(erasure->secret->values, ErasurePlan::MarkOf(id));
        ScrubPlainTexts(database_, [&](const std::string& text) { return values.Scrub(text); });
      }
      if (!FinishErasure(database_, id)) return "readers of the catalog";
    }
    return std::nullopt;
  }

 private:
  std::optional<Erasure> Find(int64_t id) {
    const std::vector<Erasure> all = UnfinishedErasures(database_);
    const auto found = std::ranges::find(all, id, &Erasure::id);
    return found == all.end() ? std::nullopt : std::optional(*found);
  }

  ErasureReport Attempt(const Erasure& erasure, bool dry_run) {
    std::optional<RunLog> runs(std::in_place, engine_);
    const std::string table = runs->TableName(erasure.table_id);
    const TableSources sources(*runs);
    const std::set<int64_t> related = sources.Below(sources.Above({erasure.table_id}));
    // The tasks wait, so that they make no more copies.
    std::vector<std::unique_ptr<AdvisoryLock>> turns;
    for (const int64_t table_id : dry_run ? std::set<int64_t>() : related) {
      const Table* written = runs->snapshot().definitions->FindTable(table_id);
      if (written != nullptr && !written->IsLanding()) turns.push_back(catalog_.AwaitTurn(table_id));
    }
    runs.emplace(engine_);
    const ErasurePlan plan(*runs, sources, erasure);
    // First, as only the rows can tell what to look for there.
    const ErasureReport report = {erasure.id, plan.Counts(),
                                  ScrubRecords(services_, engine_, erasure.id, plan.Clues(), dry_run),
                                  plan.ReplacedValues()};
    const std::vector<std::string> warnings = plan.Warnings();
    if (!dry_run) {
      const RunStart start = {.kind = RunKind::kErase,
                              .instance = {{"table", table}, {"erasure", std::to_string(erasure.id)}}};
      Run::Execute(services_, start, [&](Run& run) {
        run.commit().edits.emplace_back(EraseRows{std::make_shared<const ErasedRows>(plan.Write(related, run))});
      });
    }
    for (const std::string& warning : warnings) reporter_.Warn(warning);
    return report;
  }

  // Nobody reads the old objects any more, so their grace does not apply.
  void Sweep(const Erasure& erasure) {
    const ErasureSecret& secret = erasure.secret.value();
    MarkDeadRuns(database_);
    const Scrubber values(secret.values, ErasurePlan::MarkOf(erasure.id));
    {
      const auto no_archiving = catalog_.AwaitLock("janitor", kTurnWaitMsMax);
      RetryConflicts([&] { ScrubRecords(services_, engine_, erasure.id, {values}, /*dry_run=*/false); });
    }
    if (Find(erasure.id).value().version != erasure.version) return;
    for (const Seal& seal : AllSeals(database_)) {
      const Snapshot keeps_objects = catalog_.Pin();
      if (seal.present_digest.empty()) SetPresentDigest(database_, seal.id, DigestOfRows(engine_, seal).digest);
    }
    CondemnOlderObjects(database_, secret.table_ids, erasure.version.value());
    ExpireIcebergMetadata(catalog_, store_);
    while (DeleteUnusedSegments(services_, INT64_MAX) == kDeletionsPerRoundMax) {
    }
    while (DeletePublishedObjects(catalog_, store_, 0) == kDeletionsPerRoundMax) {
    }
    // What is damaged cannot be searched.
    for (const int64_t table_id : secret.table_ids) DeleteFolder(std::format("damaged/tables/{}", table_id));
    for (const std::string& tid : store_.List("damaged/streams")) DeleteFolder("damaged/streams/" + tid);
    NoteSwept(database_, erasure.id);
  }

  void DeleteFolder(const std::string& folder) {
    for (const std::string& name : store_.List(folder)) store_.Delete(std::format("{}/{}", folder, name));
  }

  const RunServices& services_;
  Catalog& catalog_ = services_.catalog;
  Database& database_ = catalog_.database();
  ObjectStore& store_ = services_.store;
  Engine& engine_;
  Reporter& reporter_;
};

}  // namespace

ErasureReport Erase(const RunServices& services, Engine& engine, Reporter& reporter, const ErasureRequest& request) {
  Catalog& catalog = services.catalog;
  const Table table = TableToEraseFrom(catalog, request.table);
  Eraser eraser(services, engine, reporter);
  const ErasureSecret secret = {request.condition, request.force};
  if (request.dry_run) {
    const Erasure trial = {.table_id = table.id, .asked_version = LakeVersion(catalog.database()), .secret = secret};
    return eraser.TakeRowsOut(trial, /*dry_run=*/true);
  }
  const std::unique_ptr<AdvisoryLock> lock = catalog.AwaitLock(kErasureLock, kTurnWaitMsMax);
  if (!lock) Fail(ErrorKind::kBusy, "another erasure is running; there is one at a time");
  ErasureReport report =
      eraser.TakeRowsOut(RecordErasure(catalog.database(), table, secret, services.caller), /*dry_run=*/false);
  const int64_t end_ms = SteadyMs() + request.wait_ms;
  while ((report.obstacle = eraser.Finish(report.id)) && SteadyMs() < end_ms)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return report;
}

void FinishErasures(const RunServices& services, Engine& engine, Reporter& reporter) {
  Database& database = services.catalog.database();
  const std::unique_ptr<AdvisoryLock> lock =
      UnfinishedErasures(database).empty() ? nullptr : database.TryLock(kErasureLock);
  if (!lock) return;
  Silence silence;  // Its warnings quote values.
  Eraser eraser(services, engine, silence);
  for (const Erasure& erasure : UnfinishedErasures(database)) {
    Attempt(reporter, std::format("erasure {}", erasure.id), [&] {
      if (!erasure.version) eraser.TakeRowsOut(erasure, /*dry_run=*/false);
      if (!eraser.Finish(erasure.id)) reporter.Note(std::format("finished erasure {}", erasure.id));
    });
  }
}

}  // namespace ingot
