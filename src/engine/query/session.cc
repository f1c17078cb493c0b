#include "engine/query/session.h"

#include <duckdb/catalog/catalog_entry/scalar_macro_catalog_entry.hpp>
#include <duckdb/function/scalar_macro_function.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/planner/binder.hpp>

#include <list>

#include "engine/query/cell_values.h"
#include "engine/query/extensions.h"
#include "engine/query/history.h"
#include "engine/query/query_watch.h"
#include "engine/sql/tree.h"
#include "storage/auth/audit.h"
#include "storage/auth/audit_account.h"
#include "storage/auth/callers.h"
#include "storage/catalog/links.h"
#include "storage/catalog/system_tables.h"
#include "storage/writer/table_writer.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::Value;

constexpr auto kStateKey = "ingot";

struct SessionState final : duckdb::ClientContextState {
  explicit SessionState(Session& session) : session(session) {}

  Session& session;
};

// Charges a request for DuckDB's threads. Scans does that for a run, which also reads past the caches.
struct RequestCharging final : duckdb::ClientContextState {
  static constexpr auto kKey = "ingot_request";

  void OnTaskStart(duckdb::ClientContext& /*context*/) override { meters.emplace_back(account); }
  void OnTaskStop(duckdb::ClientContext& /*context*/) override { meters.pop_back(); }

  static inline thread_local std::list<Meter> meters;
  std::shared_ptr<Meter::Account> account;  // May be null.
};

template <typename Call>
auto Translating(const Call& call) {
  try {
    return call();
  } catch (const duckdb::Exception& error) {
    throw FromDuckDb(error);
  }
}

}  // namespace

std::optional<RowsInMemory> FindFreshRows(Engine& engine, const Snapshot& snapshot, const Table& table,
                                          VersionRange versions) {
  std::shared_ptr<const FreshSegment> fresh = engine.fresh().Get();
  if (!fresh || !table.holds_lines()) return std::nullopt;
  const auto only = OnlyLiveSegment(engine.catalog().database(), snapshot.GenerationOf(table.id), versions);
  if (!only || only->id != fresh->id) return std::nullopt;
  const Retractions& retractions = *snapshot.StateOf(table.id).retractions;
  const auto is_touched = [&](const auto& place) {
    return place.first > versions.after && place.second <= versions.up_to;
  };
  if (retractions.Hides(only->version) || retractions.CountRowsOf(only->version) > 0 ||
      std::ranges::any_of(retractions.places, is_touched))
    return std::nullopt;
  return RowsInMemory{fresh->batches, only->version, only->bytes};
}

Session::Session(Engine& engine, Snapshot snapshot, TailReader read_tail)
    : engine_(engine),
      snapshot_(std::move(snapshot)),
      read_tail_(std::move(read_tail)),
      connection_(engine.duckdb()),
      scans_(duckdb::make_shared_ptr<Scans>(database(), engine.store(), engine.scan_cache(),
                                            !engine.options().scans_everything)) {
  scans_->uncommitted = snapshot_.uncommitted;
  context().registered_state->Insert(Scans::kKey, scans_);
  context().registered_state->Insert(kStateKey, duckdb::make_shared_ptr<SessionState>(*this));
  context().registered_state->Insert(RequestCharging::kKey, duckdb::make_shared_ptr<RequestCharging>());
  context().config.enable_optimizer = engine.options().optimizes;
  if (Cancellation* cancellation = engine.cancellation()) {
    cancellation->FailIfCancelled();
    interruption_.emplace(*cancellation, [this] { context().Interrupt(); });
  }
}

Session::~Session() {
  for (const auto& finish : at_end_) finish();
  scans_->UpdateStats([](const ScanStats& stats) { audit::NoteBytesRead(stats.bytes_read); });
}

void Session::AtEnd(std::function<void()> finish) {
  const std::scoped_lock lock(mutex_);
  at_end_.push_back(std::move(finish));
}

Session& Session::Of(duckdb::ClientContext& context) {
  return context.registered_state->Get<SessionState>(kStateKey)->session;
}

TableScan Session::ScanOf(const Table& table, int64_t up_to_version) {
  TableScan scan = {table.id, table.name, snapshot_.StateOf(table.id), up_to_version, table.StoredColumns()};
  for (const Column& column : scan.columns) scan.types.push_back(TypeNamed(column.type));
  audit::NoteTable(rights(), table.name);
  reads_hidden_rows_ |= !rights().MayUse(table.name);
  scan.time_column = table.time_column;
  if (table.holds_lines()) {
    scan.lines_column = scan.PlaceOf(kEntryField);
    scan.is_shredded = table.is_shredded;
    scan.time_path = TimePathOf(table);
  }
  scan.lake_version = scan.state.last_lake_version.value_or(snapshot_.version);
  scan.segments = only_segments_;
  for (const std::string& name : table.IndexedKey())
    scan.key_columns.push_back(scan.PlaceOf(table.FindColumn(name)->id));
  return scan;
}

std::optional<std::string> Session::AddCurrentScan(const Table& table, int64_t up_to_version) {
  TableScan scan = ScanOf(table, up_to_version);
  if (!scans_->prunes || UnlinkedSince(database(), snapshot_.GenerationOf(table.id), scan.lake_version))
    return std::nullopt;
  // The links to a row may be in any segment.
  Check(!scan.segments);
  scan.only_current = true;
  return scans_->Add(std::move(scan));
}

const Seal& Session::SealNamed(const std::string& name) {
  if (!seals_.contains(name)) seals_.emplace(name, GetSeal(database(), name));
  return seals_.at(name);
}

std::string Session::AddSealedScan(const Seal& seal, const Table& table) {
  TableScan scan = ScanOf(table, INT64_MAX);
  scan.state = seal.lake.StateOf(table.id);
  scan.lake_version = seal.lake.version;
  return scans_->Add(std::move(scan));
}

std::string Session::AddScanOf(const Table& table, std::vector<Segment> segments) {
  TableScan scan = ScanOf(table, INT64_MAX);
  scan.segments = std::move(segments);
  return scans_->Add(std::move(scan));
}

std::optional<std::string> Session::AddFreshScan(const Table& table, VersionRange versions) {
  std::optional<RowsInMemory> rows = FindFreshRows(engine_, snapshot_, table, versions);
  if (!rows) return std::nullopt;
  TableScan scan = ScanOf(table, versions.up_to);
  scan.in_memory = std::move(rows);
  return scans_->Add(std::move(scan));
}

const std::vector<Batch>& Session::TailOf(const Table& table) {
  if (read_tail_ && !tails_.contains(table.id)) {
    for (const Batch& batch : tails_[table.id] = read_tail_(table)) {
      scans_->UpdateStats([&](ScanStats& stats) { stats.unpublished_rows += static_cast<int64_t>(RowsIn(batch)); });
    }
  }
  return tails_[table.id];
}

std::optional<std::string> Session::AddTailScan(const Table& table) {
  if (TailOf(table).empty()) return std::nullopt;
  TableScan scan = ScanOf(table, 0);
  scan.in_memory = {tails_[table.id]};
  const std::string rows = scans_->Add(std::move(scan));
  const std::optional<int64_t> ms = engine_.unpublished_rows_ms();
  return ms ? std::format("(SELECT * REPLACE (CAST({} AS BIGINT) AS ingest_ms) FROM {})", *ms, rows) : rows;
}

void Session::MoveOn(Snapshot snapshot, RowsInMemory rows) {
  Check(snapshot.definitions == snapshot_.definitions && scans_->all.size() == 1);
  snapshot_ = std::move(snapshot);
  scans_->UpdateStats([&](ScanStats& stats) { stats.bytes_read += rows.stored_bytes; });
  scans_->all.front().in_memory = std::move(rows);
}

std::string Session::AddSystemTable(const std::string& name) {
  const bool is_own_part = name.starts_with(kOwnPart);
  const std::string whole = name.substr(is_own_part ? kOwnPart.size() : 0);
  if (whole == kQueryLog) {
    try {
      audit::FlushLog();
    } catch (const Error& error) {
      scans_->Warn(error.what());
    }
    return std::format("{}()", kQueryLogFunction);
  }
  SystemTable table = ReadSystemTable(whole, snapshot_, database());
  if (is_own_part) KeepOwnPart(rights(), *snapshot_.definitions, table);
  if (table.archive_id == kArchivedRuns) CompleteRuns(engine_, table.rows);
  ResultHeader header;
  for (const SystemTable::Field& column : table.columns) {
    header.names.push_back(column.name);
    header.types.push_back(TypeNamed(column.type));
  }
  std::vector<std::vector<Value>> rows;
  for (const Row& row : table.rows) {
    std::vector<Value>& values = rows.emplace_back();
    for (const Cell& cell : row.cells) values.push_back(ValueOfCell(cell, header.types[values.size()]));
  }
  const std::string recent_rows = AddRows(MakeRowSet(header, rows));
  const std::string all_rows = table.archive_id ? WithArchive(table, recent_rows) : recent_rows;
  return table.archive_id == kArchivedRuns ? ShownRunsSql(all_rows, name == kJobSteps, ReadRates(database()))
                                           : all_rows;
}

std::string Session::WithArchive(const SystemTable& table, const std::string& recent_rows) {
  const Table archive = ArchiveTable(*table.archive_id);
  std::vector<Segment> segments = LiveSegments(database(), snapshot_.GenerationOf(archive.id), table.lake_version);
  if (segments.empty()) return recent_rows;
  return std::format("({} UNION ALL FROM {})",
                     ArchivedRowsSql(archive.id, AddScanOf(archive, std::move(segments)), *snapshot_.definitions),
                     recent_rows);
}

int64_t Session::JsonGroupNamed(const std::string& name) {
  const auto [group, is_new] = json_group_indexes_.try_emplace(name, json_groups_.size());
  if (is_new) json_groups_.emplace_back();
  return group->second;
}

int64_t Session::AddJsonPath(int64_t group, const JsonPath& path) {
  return static_cast<int64_t>(json_group(group).Add(path));
}

bool Session::IsAggregate(const std::string& function) {
  if (function.starts_with(kReservedPrefix)) return false;
  duckdb::optional_ptr<duckdb::CatalogEntry> entry;
  context().RunFunctionInTransaction([&] {
    entry = duckdb::Catalog::GetSystemCatalog(context()).GetEntry(context(), duckdb::CatalogType::SCALAR_FUNCTION_ENTRY,
                                                                  DEFAULT_SCHEMA, function,
                                                                  duckdb::OnEntryNotFound::RETURN_NULL);
  });
  if (!entry || entry->type != duckdb::CatalogType::MACRO_ENTRY) {
    return entry && entry->type == duckdb::CatalogType::AGGREGATE_FUNCTION_ENTRY;
  }
  const auto& macro =
      entry->Cast<duckdb::ScalarMacroCatalogEntry>().macros.front()->Cast<duckdb::ScalarMacroFunction>();
  return Contains(*macro.expression, [&](const duckdb::ParsedExpression& part) {
    const auto* call = As<duckdb::FunctionExpression>(part);
    return call != nullptr && call->function_name != function && IsAggregate(call->function_name);
  });
}

std::optional<int64_t> Session::ParseTimeMs(const std::string& text) {
  Value time(text);
  if (!time.TryCastAs(context(), LogicalType::TIMESTAMP)) return std::nullopt;
  return time.GetValueUnsafe<int64_t>() / 1000;
}

ResultHeader Session::Describe(const duckdb::QueryNode& query) {
  ResultHeader header;
  Execute([&] {
    context().RunFunctionInTransaction([&] {
      const duckdb::unique_ptr<duckdb::SQLStatement> statement = AsStatement(query.Copy());
      const duckdb::BoundStatement bound = duckdb::Binder::CreateBinder(context())->Bind(*statement);
      header = {bound.names, bound.types};
    });
  });
  return header;
}

void Session::Stream(duckdb::unique_ptr<duckdb::SQLStatement> statement, const HeaderVisitor& begin,
                     const ChunkVisitor& visit) {
  const auto visit_now = [&](duckdb::DataChunk& chunk) {
    visit(chunk);
    return [] {};
  };
  Execute([&] {
    engine_.uses_all_threads()
        ? StreamFromThreads(context(), Starter(statement), begin, visit)
        : RunInOrderedSteps(context(), Starter(statement), begin, visit_now, /*may_run_at_once=*/false);
  });
}

duckdb::unique_ptr<duckdb::PreparedStatement> Session::Prepare(QueryPtr query) {
  duckdb::unique_ptr<duckdb::PreparedStatement> prepared;
  Execute([&] {
    prepared = context().Prepare(AsStatement(std::move(query)));
    if (prepared->HasError()) throw FromDuckDb(prepared->GetErrorObject());
  });
  return prepared;
}

void Session::RunInSteps(duckdb::PreparedStatement& prepared, const ChunkPreparer& prepare) {
  duckdb::vector<Value> no_parameters;
  Execute([&] {
    RunInOrderedSteps(
        context(), [&](bool streams) { return prepared.PendingQuery(no_parameters, streams); },
        [](const ResultHeader&) {}, prepare);
  });
}

void Session::RunInSteps(QueryPtr query, const ChunkPreparer& prepare) {
  duckdb::unique_ptr<duckdb::SQLStatement> statement = AsStatement(std::move(query));
  Execute([&] { RunInOrderedSteps(context(), Starter(statement), [](const ResultHeader&) {}, prepare); });
}

StartQuery Session::Starter(duckdb::unique_ptr<duckdb::SQLStatement>& statement) {
  // DuckDB would quote this text in its errors, and look for the planned-away parameters.
  statement->query.clear();
  const bool explains = statement->type == duckdb::StatementType::EXPLAIN_STATEMENT;
  if (explains && reads_hidden_rows_) rights().RequireWholeLake("explain a view that reads other tables");
  if (scans_->purpose != ScanPurpose::kSurvey) scans_->purpose = explains ? ScanPurpose::kExplain : ScanPurpose::kRows;
  statement->named_param_map.clear();
  return [this, &statement](bool streams) { return context().PendingQuery(std::move(statement), streams); };
}

void Session::Execute(const std::function<void()>& execute) {
  const std::shared_ptr<Meter::Account> account = Meter::OfThisThread();
  const bool is_of_request = audit::IsAccountOfRequest(account);
  scans_->account = is_of_request ? nullptr : account;
  context().registered_state->Get<RequestCharging>(RequestCharging::kKey)->account = is_of_request ? account : nullptr;
  try {
    Watched(context(), engine_.cancellation(), [&] { Translating(execute); });
  } catch (const Error& error) {
    // DuckDB quotes the value at fault, and may try a caller's expression on rows that a view goes on to leave out.
    if (!reads_hidden_rows_ || error.kind() != ErrorKind::kData) throw;
    throw Error(
        error.kind(),
        "a value could not be cast or computed; it is not shown, as a view reads it from a table that this token "
        "may not",
        error.position());
  }
}

void Session::Stream(QueryPtr query, const ChunkVisitor& visit) {
  Stream(AsStatement(std::move(query)), [](const ResultHeader&) {}, visit);
}

RowSet Session::Materialize(QueryPtr query) {
  RowSet rows;
  Stream(
      AsStatement(std::move(query)), [&](const ResultHeader& header) { rows = MakeRowSet(header, {}); },
      [&](duckdb::DataChunk& chunk) { rows.data->Append(chunk); });
  return rows;
}

RowSet Session::MakeRowSet(const ResultHeader& header, const std::vector<std::vector<Value>>& rows) {
  auto& buffers = duckdb::BufferManager::GetBufferManager(context());
  RowSet set = {header.names, std::make_unique<duckdb::ColumnDataCollection>(buffers, header.types)};
  for (const auto part : std::views::chunk(rows, STANDARD_VECTOR_SIZE)) {
    duckdb::DataChunk chunk;
    chunk.Initialize(context(), header.types);
    for (const std::vector<Value>& row : part) {
      for (size_t column = 0; column < row.size(); ++column) chunk.SetValue(column, chunk.size(), row[column]);
      chunk.SetCardinality(chunk.size() + 1);
    }
    set.data->Append(chunk);
  }
  return set;
}

std::string Session::AddRows(RowSet rows) {
  row_sets_.push_back(std::move(rows));
  return std::format("{}({})", kRowsFunction, row_sets_.size() - 1);
}

const LogicalType& Session::TypeNamed(const std::string& sql) {
  return *Translating([&] { return &engine_.TypeNamed(sql, context()); });
}

}  // namespace ingot
