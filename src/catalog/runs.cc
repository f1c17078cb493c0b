#include "catalog/runs.h"

#include <nlohmann/json.hpp>

#include "catalog/definition_rows.h"

namespace ingot {
namespace {

using nlohmann::json;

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
  return database.Query("SELECT commit_version FROM runs WHERE tid = $1", {tid}).at(0).OptionalInt(0);
}

std::map<std::string, std::string> InstanceOfRun(Database& database, const std::string& tid) {
  return json::parse(database.Query("SELECT instance FROM runs WHERE tid = $1", {tid}).at(0).Text(0));
}

std::vector<std::string> PreviousTids(Database& database, const std::string& inputs_json) {
  std::set<std::string> tids;
  const json inputs = json::parse(inputs_json);
  const json streams = inputs.value("streams", json::object());
  for (const auto& stream : streams.items()) tids.insert(stream.key());
  for (const json& input : inputs.at("tables")) {
    for (const Row& row :
         database.Query("SELECT tid FROM commits WHERE table_id = $1 AND version > $2 AND version <= $3",
                        {input.at("table_id").get<int64_t>(), input.at("after").get<int64_t>(),
                         input.at("up_to").get<int64_t>()})) {
      tids.insert(row.Text(0));
    }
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
