#include "storage/catalog/runs.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/core/error.h"
#include "base/core/hash.h"
#include "base/core/limits.h"
#include "base/core/text.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/losses.h"

namespace ingot {
namespace {

constexpr auto kRunHolds = "runs";

int64_t HoldNumberOf(const std::string& tid) { return static_cast<int64_t>(ShortHashOf(tid) >> 2); }

void AddWriters(Database& database, const TableInput& input, const ArchiveReader& read_archive,
                std::set<std::string>& tids) {
  const auto [after, up_to] = input.versions;
  const std::vector<Row> commits = database.Query(
      R"(SELECT tid, parent_version FROM commits
          WHERE table_id = $1 AND generation = $2 AND version > $3 AND version <= $4 AND tid IS NOT NULL)",
      {input.table_id, input.generation, after, up_to});
  // Up to here they have been archived, or a rebuild has kept them from an earlier generation.
  int64_t elsewhere = up_to;
  for (const Row& commit : commits) {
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
    const Loss* replacement = ReplacementOf(losses, commit.generation, commit.version);
    if (commit.generation <= input.generation && (replacement == nullptr || replacement->generation > input.generation))
      tids.insert(commit.tid);
  }
}

using nlohmann::json;

json Parsed(const Cell& stored, const json& otherwise) {
  const auto* text = std::get_if<std::string>(&stored);
  return text != nullptr ? json::parse(*text) : otherwise;
}

std::string TextOf(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

// The members that are left out where they are empty.
template <typename Inputs, typename Visit>
void ForEachMember(Inputs& inputs, const Visit& visit) {
  visit("streams", inputs.streams);
  visit("views", inputs.views);
  visit("previous", inputs.previous);
  visit("pinned_version", inputs.pinned_version);
  visit("transaction_version", inputs.transaction_version);
  visit("uncommitted_tables", inputs.uncommitted_tables);
  visit("revision", inputs.revision);
  visit("received_ms", inputs.received_ms);
  visit("rejects", inputs.rejects);
  visit("retried_beside_version", inputs.retried_beside_version);
  visit("arrival", inputs.moment.arrival);
  visit("first_input", inputs.moment.first_input);
  visit("last_input", inputs.moment.last_input);
  visit("floor_ms", inputs.moment.floor_ms);
  visit("floors", inputs.moment.floors);
  visit("is_timed", inputs.moment.is_timed);
  visit("is_whole", inputs.moment.is_whole);
  visit("lookups", inputs.lookups);
  visit("now_ms", inputs.now_ms);
  visit("waits_for_partners", inputs.waits_for_partners);
  visit("nets_changes", inputs.nets_changes);
  visit("hindsight_version", inputs.hindsight.version);
  visit("hindsight_has_updates", inputs.hindsight.has_updates);
  visit("names_revision", inputs.names_revision);
  visit("refreshed_from", inputs.refreshed_from);
}

}  // namespace

std::optional<RunKind> KindOfOwnService(std::string_view service) {
  const auto kind = static_cast<RunKind>(std::ranges::find(kRunKindNames, service) - kRunKindNames.begin());
  return kind > RunKind::kJob && kind <= RunKind::kRepair ? std::optional(kind) : std::nullopt;
}

void StartRun(Database& database, const std::string& tid, const RunStart& start, const std::string& program_version) {
  constexpr std::string_view kInsert = R"(
      INSERT INTO runs (tid, service, code_version, task_id, instance, status, started_ms, inputs, outputs, job_tid, kind)
      VALUES ($1, $2, $3, $4, $5, 'running', $6, $7, $8, $9, $10))";
  const Cell inputs = start.previous.empty() ? Cell() : EncodeInputs({.previous = start.previous});
  const Cell outputs = start.target_id ? EncodeOutputs({{*start.target_id, 0}}) : Cell();
  const std::string code_version = start.sql.empty() ? program_version : StoreCode(database, start.sql);
  const std::string kind(kRunKindNames.at(static_cast<size_t>(start.kind)));
  database.Query(kInsert,
                 {tid, start.service.empty() ? kind : start.service, code_version, Nullable(start.task_id),
                  EncodeInstance(start.instance), database.NowMs(), inputs, outputs, Nullable(start.job), kind});
}

void FinishRun(Database& database, const std::string& tid, const std::string& status,
               const std::optional<std::string>& error, std::optional<int64_t> commit_version,
               const RunTotals& totals) {
  // One that was taken for dead may only have been paused.
  constexpr std::string_view kUpdate = R"(
      UPDATE runs SET status = $2, error = $3, commit_version = $4, finished_ms = $5, inputs = $6, rows_in = $7,
                      rows_out = $8, rows_rejected = $9, rows_skipped = $10, cpu_seconds = $11, bytes_read = $12,
                      bytes_written = $13, outputs = $14, messages = $15, object_reads = $16, object_writes = $17,
                      bytes_stored = $18, instance = coalesce($19, instance)
       WHERE tid = $1 AND status IN ('running', 'died'))";
  const int64_t now_ms = database.NowMs();
  database.Query(kUpdate, {tid, status, Nullable(error), Nullable(commit_version), now_ms, EncodeInputs(totals.inputs),
                           totals.rows_in, totals.rows_out, totals.rows_rejected, totals.rows_skipped,
                           static_cast<double>(totals.usage.cpu_micros) / 1e6, totals.bytes_read, totals.bytes_written,
                           EncodeOutputs(totals.outputs), EncodeMessages(totals.messages, now_ms),
                           totals.usage.object_reads, totals.usage.object_writes, totals.bytes_stored,
                           totals.instance.empty() ? Cell() : EncodeInstance(totals.instance)});
}

std::optional<int64_t> CommitOfRun(Database& database, const std::string& tid) {
  const std::vector<Row> rows = database.Query("SELECT commit_version FROM runs WHERE tid = $1", {tid});
  if (rows.empty()) Fail(ErrorKind::kInvalid, "the run {} has ended long ago; system.service_tracker tells how", tid);
  return rows.front().OptionalInt(0);
}

std::map<std::string, std::string> InstanceOfRun(Database& database, const std::string& tid) {
  const std::vector<Row> rows = database.Query("SELECT instance FROM runs WHERE tid = $1", {tid});
  return rows.empty() ? std::map<std::string, std::string>() : DecodeInstance(rows.front().cells[0]);
}

std::unique_ptr<AdvisoryLock> HoldRun(Database& database, const std::string& tid) {
  return database.Hold(kRunHolds, HoldNumberOf(tid));
}

std::vector<std::string> UnheldRuns(Database& database) {
  std::map<int64_t, bool> is_held;
  std::vector<std::string> tids;
  for (const Row& run : database.Query("SELECT tid, CASE WHEN kind = 'sql' THEN instance END FROM runs WHERE status = "
                                       "'running' AND coalesce(heard_ms + timeout_ms, 0) < $1",
                                       {database.NowMs()})) {
    const int64_t number =
        HoldNumberOf(DecodeInstance(run.cells[1]).try_emplace(kTransactionVariable, run.Text(0)).first->second);
    if (!is_held.contains(number)) is_held[number] = database.LowestHeld(kRunHolds, number, number).has_value();
    if (!is_held[number]) tids.push_back(run.Text(0));
  }
  return tids;
}

int64_t MarkDeadRuns(Database& database) {
  int64_t dead = 0;
  for (const std::string& tid : UnheldRuns(database)) {
    database.Transaction(Access::kNote, [&] {
      dead += std::ssize(
          database.Query("UPDATE runs SET status = 'died' WHERE tid = $1 AND status = 'running' RETURNING id", {tid}));
    });
  }
  return dead;
}

std::set<std::string> PreviousTids(Database& database, const RunInputs& inputs, const ArchiveReader& read_archive) {
  std::set<std::string> tids = inputs.previous;
  for (const std::string& stream : std::views::keys(inputs.streams)) tids.insert(stream);
  for (const TableInput& input : inputs.tables) AddWriters(database, input, read_archive, tids);
  return tids;
}

TaskFailures FailuresOf(Database& database, int64_t task_id) {
  constexpr std::string_view kSelect = R"(
      SELECT count(*) OVER (), error, tid FROM runs
       WHERE task_id = $1 AND status = 'failed'
         AND id > coalesce((SELECT max(id) FROM runs WHERE task_id = $1 AND status = 'succeeded'), 0)
       ORDER BY id DESC LIMIT 1)";
  const std::vector<Row> rows = database.Query(kSelect, {task_id});
  return rows.empty() ? TaskFailures{} : TaskFailures{rows.front().Int(0), rows.front().Text(1), rows.front().Text(2)};
}

std::map<int64_t, RunningTask> RunningTasks(Database& database) {
  const std::vector<Row> rows =
      database.Query("SELECT task_id, tid, started_ms FROM runs WHERE status = 'running' AND task_id IS NOT NULL", {});
  const std::vector<std::string> dead = rows.empty() ? std::vector<std::string>() : UnheldRuns(database);
  std::map<int64_t, RunningTask> running;
  for (const Row& row : rows) {
    if (!std::ranges::contains(dead, row.Text(1))) running[row.Int(0)] = {row.Text(1), row.Int(2)};
  }
  return running;
}

bool CancelRun(Database& database, const std::string& tid) {
  constexpr std::string_view kUpdate =
      "UPDATE runs SET is_cancelled = 1 WHERE tid = $1 AND status = 'running' AND kind = 'task' RETURNING id";
  bool is_found = false;
  database.Transaction(Access::kNote, [&] { is_found = !database.Query(kUpdate, {tid}).empty(); });
  return is_found && !std::ranges::contains(UnheldRuns(database), tid);
}

bool IsRunCancelled(Database& database, const std::string& tid) {
  return !database.Query("SELECT 1 FROM runs WHERE tid = $1 AND is_cancelled = 1", {tid}).empty();
}

bool HasRunBetween(Database& database, int64_t task_id, int64_t from_ms, int64_t to_ms) {
  constexpr std::string_view kSelect =
      "SELECT 1 FROM runs WHERE task_id = $1 AND started_ms >= $2 AND started_ms < $3 AND status = 'succeeded' LIMIT 1";
  return !database.Query(kSelect, {task_id, from_ms, to_ms}).empty();
}

std::string CheckedTid(std::string tid) {
  if (tid.size() != 32 || tid.find_first_not_of("0123456789abcdef") != std::string::npos)
    Fail(ErrorKind::kNotFound, "'{}' is not a tid, which has 32 hex digits", Abbreviate(tid, 100));
  return tid;
}

std::string EncodeInputs(const RunInputs& inputs) {
  json all = {{"tables", json::array()}};
  for (const auto& [table_id, generation, versions] : inputs.tables) {
    all["tables"].push_back(
        {{"table_id", table_id}, {"generation", generation}, {"after", versions.after}, {"up_to", versions.up_to}});
  }
  ForEachMember(inputs, [&]<typename Member>(const char* name, const Member& member) {
    if (member != Member()) all[name] = member;
  });
  return TextOf(all);
}

std::string EncodeOutputs(const RunOutputs& outputs) {
  json all = json::object();
  for (const auto& [table_id, bytes] : outputs) all[std::to_string(table_id)] = bytes;
  return TextOf(all);
}

Cell EncodeMessages(std::vector<RunMessage> messages, int64_t now_ms) {
  json kept = json::array();
  size_t bytes = 0;
  for (RunMessage& message : messages | std::views::reverse | std::views::take(kRunMessagesMax)) {
    message.text = Abbreviate(ToValidUtf8(message.text), kRunMessageBytesMax);
    bytes += message.text.size();
    if (bytes > kRunMessagesBytesMax) break;
    kept.push_back({message.time_ms != 0 ? message.time_ms : now_ms, message.level, message.text});
  }
  std::reverse(kept.begin(), kept.end());
  return kept.empty() ? Cell() : Cell(TextOf(kept));
}

std::string EncodeInstance(const std::map<std::string, std::string>& instance) { return TextOf(instance); }

RunInputs DecodeInputs(const Cell& stored) {
  const json all = Parsed(stored, {{"tables", json::array()}});
  RunInputs inputs;
  for (const json& input : all.at("tables")) {
    inputs.tables.insert({input.at("table_id"), input.at("generation"), {input.at("after"), input.at("up_to")}});
  }
  ForEachMember(inputs, [&](const char* name, auto& member) {
    if (all.contains(name)) all.at(name).get_to(member);
  });
  return inputs;
}

RunOutputs DecodeOutputs(const Cell& stored) {
  RunOutputs outputs;
  const json all = Parsed(stored, json::object());
  for (const auto& output : all.items()) outputs[std::stoll(output.key())] = output.value();
  return outputs;
}

std::vector<RunMessage> DecodeMessages(const Cell& stored) {
  std::vector<RunMessage> messages;
  for (const json& message : Parsed(stored, json::array()))
    messages.push_back({message.at(0), message.at(1), message.at(2)});
  return messages;
}

std::map<std::string, std::string> DecodeInstance(const Cell& stored) { return Parsed(stored, json::object()); }

}  // namespace ingot
