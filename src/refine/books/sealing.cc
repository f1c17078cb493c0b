#include "refine/books/sealing.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/formats/formats.h"
#include "engine/query/query.h"
#include "engine/sql/fixed_condition.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "refine/books/table_sources.h"
#include "refine/janitor/check.h"
#include "storage/catalog/kept_generations.h"
#include "storage/catalog/sha256.h"

namespace ingot {
namespace {

void RequireFreeName(Database& database, const std::string& name) {
  constexpr size_t kSealNameBytesMax = 100;
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || std::string_view("-_.:").contains(c); };
  if (name.empty() || name.size() > kSealNameBytesMax || !std::ranges::all_of(name, is_allowed)) {
    Fail(ErrorKind::kUsage,
         "a seal's name has up to {} ASCII letters, digits and any of - _ . :, as in invoices-2026-03",
         kSealNameBytesMax);
  }
  if (const std::optional<Seal> taken = FindSeal(database, name))
    Fail(ErrorKind::kAlreadyExists, "there is a seal named {} already, and a seal cannot be replaced", taken->name);
}

const Table& SealableTable(const Definitions& definitions, const std::string& name) {
  if (definitions.views.contains(name)) {
    Fail(ErrorKind::kInvalid,
         "{} is a plain view, which holds no rows; make it a materialized view, or seal a table that it reads", name);
  }
  return definitions.GetTable(name);
}

// A rebuild gives a row new ones, so DIFF would find it gone.
void RequireLastingColumns(const Table& table, const std::string& condition) {
  for (const Token& token : Tokenize({condition})) {
    const std::string name = token.IsName() ? Lower(token.Unquoted()) : "";
    if (!table.IsLanding() && (name == "ingest_ms" || name == "last_tid"))
      Fail(ErrorKind::kInvalid,
           "a seal of {} cannot go by {}, which a correction or a rebuild changes; use a column of its own", table.name,
           name);
  }
}

// With some tables alone, and the tasks that write them.
Snapshot PartOf(const Snapshot& whole, const std::set<int64_t>& table_ids) {
  auto definitions = std::make_shared<Definitions>(*whole.definitions);
  const auto is_held = [&](int64_t table_id) { return table_id == 0 || definitions->FindTable(table_id) != nullptr; };
  std::erase_if(definitions->tables, [&](const auto& table) { return !table_ids.contains(table.second.id); });
  std::erase_if(definitions->tasks, [&](const auto& task) { return !is_held(task.second.target_id); });
  std::erase_if(definitions->triggers,
                [&](const auto& trigger) { return definitions->FindTask(trigger.second.task_id) == nullptr; });
  Snapshot part = whole;
  part.definitions = definitions;
  // A view's rows are explained without its states.
  std::erase_if(part.tables, [&](const auto& table) {
    return !table_ids.contains(table.first) || !is_held(table.first) ||
           definitions->GetTable(table.first).kind == TableKind::kState;
  });
  std::erase_if(part.windows,
                [&](const auto& window) { return definitions->FindTask(window.first.task_id) == nullptr; });
  return part;
}

std::vector<int64_t> SegmentsToHold(Database& database, const Snapshot& lake) {
  std::vector<int64_t> ids;
  for (const int64_t table_id : std::views::keys(lake.tables)) {
    for (const Segment& segment : LiveSegments(database, lake.GenerationOf(table_id), lake.version))
      ids.push_back(segment.id);
  }
  for (const KeptGeneration& kept : KeptGenerations(database)) {
    if (!lake.tables.contains(kept.generation.table_id) || kept.replaced_version > lake.version) continue;
    for (const Segment& segment : KeptSegments(database, kept)) ids.push_back(segment.id);
  }
  return ids;
}

}  // namespace

Seal MakeSeal(const RunServices& services, Engine& engine, const SealRequest& request) {
  Database& database = services.catalog.database();
  if (!request.condition.empty()) RequireFixedCondition(request.condition);
  RetryConflicts([&] {
    RequireFreeName(database, request.name);
    auto seal = std::make_shared<Seal>(Seal{
        .name = request.name, .condition = request.condition, .filter = request.condition, .caller = services.caller});
    RunLog runs(engine);
    const Table& table = SealableTable(*runs.snapshot().definitions, request.table);
    RequireLastingColumns(table, request.condition);
    seal->table_id = table.id;
    seal->lake = runs.snapshot();
    WithoutPosition([&] { CheckQuery(engine, seal->lake, {SealedRowsSql(*seal)}); });
    const std::set<int64_t> table_ids = TableSources(runs).Above({table.id});
    seal->open_items = request.settle(table, table_ids);

    const Snapshot snapshot = services.catalog.Pin();
    if (snapshot.definitions->revision != runs.snapshot().definitions->revision)
      Fail(ErrorKind::kConflict, "another process changed the definitions");
    seal->lake = PartOf(snapshot, table_ids);
    Run::Execute(services, {.kind = RunKind::kSeal, .instance = {{"table", table.name}, {"seal", request.name}}},
                 [&](Run& run) {
                   auto [rows, digest] = WithoutPosition([&] { return DigestOfRows(engine, *seal); });
                   if (rows == 0) Fail(ErrorKind::kNotFound, "no row of {} matches, so nothing was sealed", table.name);
                   seal->rows = rows;
                   seal->digest = std::move(digest);
                   RunTotals& totals = run.commit().totals;
                   totals.rows_in = rows;
                   totals.inputs.pinned_version = snapshot.version;
                   // So that the commit is refused after a rebuild or an erasure. They have no range, as it follows no
                   // run.
                   for (const auto& [table_id, state] : seal->lake.tables)
                     totals.inputs.tables.insert({table_id, state.generation});
                   run.commit().edits.emplace_back(CreateSeal{seal, SegmentsToHold(database, seal->lake)});
                 });
  });
  return GetSeal(database, request.name);
}

void RemoveSeal(const RunServices& services, const Seal& seal) {
  const RunStart start = {
      .kind = RunKind::kSeal,
      .instance = {{"table", seal.table().name}, {"dropped_seal", seal.name}, {"digest", seal.digest}}};
  Run::Execute(services, start, [&](Run& run) { run.commit().edits.emplace_back(DropSeal{seal.id}); });
}

std::string SealedRowsSql(const Seal& seal, const std::string& condition) {
  std::vector<std::string> columns;
  for (const Column& column : seal.table().columns) {
    if (!column.IsHidden()) columns.push_back(QuoteName(column.name));
  }
  return std::format("SELECT {} FROM {} WHERE (\n{}\n) AND (\n{}\n) ORDER BY ALL", Join(columns, ", "),
                     NameInSql(seal.table().name), seal.filter.empty() ? "true" : seal.filter,
                     condition.empty() ? "true" : condition);
}

RowsDigest DigestOfRows(Engine& engine, const Seal& seal) {
  Sha256 digest;
  int64_t rows = 0;
  const auto add = [&](std::string_view lines) {
    digest.Add(lines);
    rows += std::ranges::count(lines, '\n');
  };
  RunQuery(engine, seal.lake, {SealedRowsSql(seal)}, *JsonFormat(add, /*one_per_line=*/true));
  return {rows, digest.Finish()};
}

Verification VerifySeal(Engine& engine, const Seal& seal) {
  Database& database = engine.catalog().database();
  Verification totals;
  const auto fault = [&](std::string what) { totals.faults.push_back(std::move(what)); };
  if (EvidenceDigestOf(database, seal.id) != seal.evidence_digest)
    fault("the catalog lists other evidence than was sealed");
  std::vector<StoredTable> tables;
  for (auto& [generation, segments] : SegmentsOfSeal(database, seal))
    tables.push_back({seal.lake.definitions->GetTable(generation.table_id).name, 0, std::move(segments)});
  std::vector<SegmentObject> objects = ObjectsOfTables(tables);
  std::erase_if(objects, [](const SegmentObject& object) { return object.is_index; });
  const ObjectStore& store = engine.store().origin();
  const auto read = [&](const SegmentObject& object) -> std::optional<Error> {
    return DamageOf(store, object.key(), object.bytes(), object.segment->checksum)
        .transform([](const std::string& damage) { return Error(ErrorKind::kCorrupt, damage); });
  };
  WorkThrough(objects, store.requests_at_once(), read,
              [&](const SegmentObject& object, const std::optional<Error>& error) {
                ++totals.segments;
                totals.bytes += object.bytes();
                if (error)
                  fault(std::format("in the evidence of {}, {}; ingot repair can take it from a backup", object.table,
                                    error->what()));
              });
  if (!totals.faults.empty()) return totals;
  if (seal.present_digest.empty())
    Fail(ErrorKind::kBusy, "an erasure has yet to finish with it; ingot maintain does that");
  if (const std::string digest = DigestOfRows(engine, seal).digest; digest != seal.present_digest)
    fault(std::format("its rows have the digest {}, and should have {}", digest, seal.present_digest));
  return totals;
}

}  // namespace ingot
