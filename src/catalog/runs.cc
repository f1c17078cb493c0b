#include "catalog/runs.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "catalog/definition_rows.h"
#include "catalog/losses.h"

namespace ingot {
namespace {

using nlohmann::json;

constexpr auto kRunHolds = "runs";

int64_t HoldNumberOf(const std::string& tid) { return static_cast<int64_t>(ShortHashOf(tid) >> 2); }

void AddWriters(Database& database, const TableInput& input, const ArchiveReader& read_archive,
                std::set<std::string>& tids) {
  const auto [after, up_to] = input.versions;
  const std::vector<Row> commits = database.Query(
      R"(SELECT tid, parent_version, version FROM commits
          WHERE table_id = $1 AND generation = $2 AND version > $3 AND (version <= $4 OR (tid IS NULL AND parent_version < $4))
          ORDER BY version)",
      {input.table_id, input.generation, after, up_to});
  // Up to here they have been archived, or a rebuild has kept them from an earlier generation.
  int64_t elsewhere = up_to;
  for (const Row& commit : commits) {
    if (commit.IsNull(0)) continue;
    tids.insert(commit.Text(0));
    elsewhere = std::min(elsewhere, commit.Int(1));
  }
  if (elsewhere <= after) return;
  std::vector<ArchivedCommit> older;
  std::ranges::copy_if(read_archive(input.table_id), std::back_inserter(older), [&](const ArchivedCommit& commit) {
    return commit.version > after && commit.version <= elsewhere;
  });
  for (const Row& row : database.Query(R"(SELECT generation, version, tid FROM commits
                                           WHERE table_id = $1 AND generation < $2 AND version > $3 AND version <= $4 AND tid IS NOT NULL)",
                                       {input.table_id, input.generation, after, elsewhere})) {
    older.push_back({row.Int(0), row.Int(1), row.Text(2)});
  }
  const std::vector<Loss> losses = LossesOf(database, input.table_id);
  for (const ArchivedCommit& commit : older) {
    const auto replaced_it = [&](const Loss& loss) {
      return loss.cause == kRebuild && loss.generation > commit.generation && loss.generation <= input.generation &&
             loss.intact_version < commit.version;
    };
    if (commit.generation <= input.generation && std::ranges::none_of(losses, replaced_it)) tids.insert(commit.tid);
  }
}

std::string EncodeInputs(const RunInputs& inputs) {
  json tables = json::array();
  for (const TableInput& input : inputs.tables) {
    tables.push_back({{"table_id", input.table_id},
                      {"generation", input.generation},
                      {"after", input.versions.after},
                      {"up_to", input.versions.up_to}});
  }
  json all = {{"tables", tables}, {"views", inputs.views}};
  if (!inputs.streams.empty()) all["streams"] = inputs.streams;
  return all.dump();
}

}  // namespace

void StartRun(Database& database, const std::string& tid, const RunStart& start, const std::string& program_version) {
  constexpr std::string_view kInsert = R"(
      INSERT INTO runs (tid, service, code_version, task_id, instance, status, started_ms)
      VALUES ($1, $2, $3, $4, $5, 'running', $6))";
  const std::string instance = json(start.instance).dump(-1, ' ', false, json::error_handler_t::replace);
  database.Transaction(Access::kNote, [&] {
    const std::string code_version = start.sql.empty() ? program_version : StoreCode(database, start.sql);
    database.Query(kInsert, {tid, start.service, code_version, Nullable(start.task_id), instance, database.NowMs()});
  });
}

void FinishRun(Database& database, const std::string& tid, const std::string& status,
               const std::optional<std::string>& error, std::optional<int64_t> commit_version,
               const RunTotals& totals) {
  constexpr std::string_view kUpdate = R"(
      UPDATE runs SET status = $2, error = $3, commit_version = $4, finished_ms = $5, inputs = $6, rows_in = $7,
                      rows_out = $8, rows_rejected = $9, rows_skipped = $10, cpu_seconds = $11, bytes_read = $12,
                      bytes_written = $13
       WHERE tid = $1 AND status = 'running')";
  database.Query(kUpdate, {tid, status, Nullable(error), Nullable(commit_version), database.NowMs(),
                           EncodeInputs(totals.inputs), totals.rows_in, totals.rows_out, totals.rows_rejected,
                           totals.rows_skipped, totals.cpu_seconds, totals.bytes_read, totals.bytes_written});
}

std::optional<int64_t> CommitOfRun(Database& database, const std::string& tid) {
  const std::vector<Row> rows = database.Query("SELECT commit_version FROM runs WHERE tid = $1", {tid});
  if (rows.empty()) Fail(ErrorKind::kInvalid, "the run {} has ended long ago; system.service_tracker tells how", tid);
  return rows.front().OptionalInt(0);
}

std::map<std::string, std::string> InstanceOfRun(Database& database, const std::string& tid) {
  return json::parse(database.Query("SELECT instance FROM runs WHERE tid = $1", {tid}).at(0).Text(0));
}

std::unique_ptr<AdvisoryLock> HoldRun(Database& database, const std::string& tid) {
  return database.Hold(kRunHolds, HoldNumberOf(tid));
}

int64_t MarkDeadRuns(Database& database) {
  int64_t dead = 0;
  for (const Row& run :
       database.Query("SELECT tid FROM runs WHERE status = 'running' AND tid NOT IN (SELECT tid FROM streams)", {})) {
    const int64_t number = HoldNumberOf(run.Text(0));
    if (database.LowestHeld(kRunHolds, number, number)) continue;
    database.Transaction(Access::kNote, [&] {
      dead += std::ssize(database.Query(
          "UPDATE runs SET status = 'died' WHERE tid = $1 AND status = 'running' RETURNING id", run.cells));
    });
  }
  return dead;
}

std::vector<std::string> PreviousTids(Database& database, const std::string& inputs_json,
                                      const ArchiveReader& read_archive) {
  std::set<std::string> tids;
  const json inputs = json::parse(inputs_json);
  const json streams = inputs.value("streams", json::object());
  for (const auto& stream : streams.items()) tids.insert(stream.key());
  for (const json& input : inputs.at("tables")) {
    AddWriters(database, {input.at("table_id"), input.at("generation"), {input.at("after"), input.at("up_to")}},
               read_archive, tids);
  }
  return {tids.begin(), tids.end()};
}

TaskFailures FailuresOf(Database& database, int64_t task_id) {
  constexpr std::string_view kSelect = R"(
      SELECT count(*) OVER (), error FROM runs
       WHERE task_id = $1 AND status = 'failed'
         AND id > coalesce((SELECT max(id) FROM runs WHERE task_id = $1 AND status = 'succeeded'), 0)
       ORDER BY id DESC LIMIT 1)";
  const std::vector<Row> rows = database.Query(kSelect, {task_id});
  return rows.empty() ? TaskFailures{} : TaskFailures{rows.front().Int(0), rows.front().Text(1)};
}

}  // namespace ingot
