#include "front/lake/lake.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/core/hash.h"
#include "base/core/text.h"
#include "engine/dml/rate_update.h"
#include "engine/query/query.h"
#include "engine/scan/scan_stats.h"
#include "engine/sql/location.h"
#include "engine/sql/names.h"
#include "front/lake/writes.h"
#include "refine/ddl/definer.h"
#include "refine/ddl/show.h"
#include "refine/janitor/table_settings.h"
#include "refine/lineage/jobs.h"
#include "refine/task/rebuild.h"
#include "refine/task/task_request.h"
#include "refine/task/task_runner.h"
#include "storage/catalog/jobs.h"

namespace ingot {
namespace {

class DiscardingSink final : public ResultSink {};

class ScriptRunner {
 public:
  ScriptRunner(Lake& lake, std::string_view script, const ScriptOptions& options, ResultSink& sink)
      : lake_(lake),
        engine_(lake.EngineForCaller()),
        script_(script),
        options_(options),
        sink_(sink),
        tasks_(lake.Tasks(), lake.reporter(), lake.rights()) {}

  void Run() {
    Located(std::nullopt, [&] { statements_ = ParseScript(script_); });
    if (statements_.empty() && !options_.dry_run) lake_.reporter().Note("there is no statement to run");
    for (const Statement& statement : statements_) CheckAllowed(statement);
    if (options_.job) lake_.rights().RequireWriting("work for a run");
    if (options_.job) OriginsOfJob(lake_.database(), *options_.job);
    stage_ends_ = {statements_.size()};
    if (statements_.size() > 1 || options_.dry_run) Rehearse();
    if (options_.dry_run) {
      would_change_.WriteTo(sink_);
      return;
    }
    // What was committed before an error has fired its tasks all the same.
    try {
      for (size_t begin = 0; const size_t end : stage_ends_) RunStage(std::exchange(begin, end), end);
    } catch (const Error&) {
      Finish();
      throw;
    }
    Finish();
  }

 private:
  template <typename Call>
  void Located(std::optional<size_t> index, const Call& call) {
    try {
      call();
    } catch (const Error& error) {
      if (!options_.locates_errors) throw;
      std::string origin = options_.origin.empty() ? "the SQL" : options_.origin;
      if (index && statements_.size() > 1) origin += std::format(", in statement {}", *index + 1);
      // A lone statement needs no pointing out.
      const bool points = index && statements_.size() > 1;
      throw Locate(error, script_, origin, points ? std::optional(statements_[*index].sql.offset) : std::nullopt);
    }
  }

  // The Planner sees to the tables and files that a statement reads.
  void CheckAllowed(const Statement& statement) const {
    const Rights& rights = lake_.rights();
    const bool executes = std::holds_alternative<Execute>(statement.body);
    const bool writes = std::holds_alternative<Write>(statement.body);
    const std::string action = "run " + std::string(Tokenize(statement.sql).front().text);
    if (writes || executes || std::holds_alternative<Definition>(statement.body)) rights.RequireWriting(action);
    if (!writes && !std::holds_alternative<Select>(statement.body)) rights.RequireWholeLake(action);
    if (writes && rights.tables) rights.RequireTable(TargetNameOf(statement.sql));
    if (writes && rights.tables && TargetNameOf(statement.sql) == kRatesTable)
      rights.RequireWholeLake("change the rates");
    if (executes && options_.idempotency_key) Fail(ErrorKind::kInvalid, "EXECUTE cannot have an idempotency key");
  }

  // Checks every statement against the definitions as they will be, and cuts the script into stages. A stage's
  // definitions are stored together before its other statements run, so a script is one stage unless it drops or
  // changes something after it has read or written rows.
  void Rehearse() {
    Definer definer(engine_, lake_.catalog().Pin());
    stage_ends_.clear();
    bool touched_rows = false;
    for (size_t index = 0; index < statements_.size(); ++index) {
      const auto* definition = std::get_if<Definition>(&statements_[index].body);
      const size_t known_changes = definer.changes().size();
      bool order_matters = false;
      Located(index, [&] {
        if (definition != nullptr) {
          order_matters = definer.Apply(*definition);
          if (const auto* filled = std::get_if<CreateTableAs>(definition))
            definer.AssumeWritten(definer.snapshot().definitions->GetTable(filled->name.text));
        } else {
          std::visit([&](const auto& body) { Check(definer, statements_[index].sql, body); }, statements_[index].body);
        }
      });
      for (const Definer::Change& change : definer.changes() | std::views::drop(known_changes)) {
        would_change_.rows.push_back({change.action, std::string(NounFor(change.kind)), change.name});
      }
      if (order_matters && touched_rows) stage_ends_.push_back(index);
      touched_rows = definition == nullptr || std::holds_alternative<CreateTableAs>(*definition) ||
                     (touched_rows && !order_matters);
    }
    stage_ends_.push_back(statements_.size());
    definer.CheckDependents();
  }

  template <typename Body>
  void Check(Definer& definer, SqlText sql, const Body& body) {
    const Definitions& definitions = *definer.snapshot().definitions;
    if constexpr (std::is_same_v<Body, Select>) {
      CheckQuery(engine_, definer.snapshot(), sql, options_.parameters);
    } else if constexpr (std::is_same_v<Body, Write>) {
      if (TargetNameOf(sql) == kRatesTable) {
        UpdatedRates(engine_, definer.snapshot(), sql, options_.parameters);
        return would_change_.rows.push_back({"write", "table", kRatesTable});
      }
      CheckWrite(engine_, definer.snapshot(), {sql, {options_.parameters}});
      const Table& target = TargetOf(definitions, sql);
      definer.AssumeWritten(target);
      would_change_.rows.push_back({"write", "table", target.name});
    } else if constexpr (std::is_same_v<Body, Execute>) {
      At(body.task.offset, [&] { definitions.GetTask(body.task.text); });
      would_change_.rows.push_back({"execute", "task", body.task.text});
    } else if constexpr (!std::is_same_v<Body, Definition>) {
      DiscardingSink nowhere;
      Show(engine_, definer.snapshot(), body, nowhere);
    }
  }

  void RunStage(size_t begin, size_t end) {
    RetryConflicts([&] { StoreDefinitions(begin, end); });
    for (size_t index = begin; index < end; ++index) {
      Located(index, [&] {
        std::visit([&](const auto& body) { Perform(statements_[index].sql, body); }, statements_[index].body);
      });
      if (options_.tasks == TaskTiming::kEach) RunFiredTasks();
    }
  }

  std::optional<Definer> Define(size_t begin, size_t end) {
    std::optional<Definer> definer;
    for (size_t index = begin; index < end; ++index) {
      const auto* definition = std::get_if<Definition>(&statements_[index].body);
      if (definition == nullptr) continue;
      if (!definer) definer.emplace(engine_, lake_.catalog().Pin());
      Located(index, [&] { definer->Apply(*definition); });
    }
    return definer;
  }

  // FROM NOW comes after all that was acknowledged, and after what a task that it takes over from has yet to do.
  void SettleBefore(const Definer& definer) {
    const std::shared_ptr<const Definitions> before = lake_.catalog().Pin().definitions;
    for (const auto& [table_id, target_id] : definer.started_now()) {
      if (before->FindTable(table_id) == nullptr) continue;
      Settle([&] { return std::vector{table_id}; }, definer.snapshot().definitions->GetTable(target_id));
      if (before->FindTable(target_id) != nullptr) tasks_.RunDue({table_id});
    }
  }

  void StoreDefinitions(size_t begin, size_t end) {
    std::optional<Definer> first = Define(begin, end);
    if (!first) return;
    const bool starts_now = !first->started_now().empty();
    if (starts_now) SettleBefore(*first);
    std::optional<Definer> definer = starts_now ? Define(begin, end) : std::move(first);
    // Earlier stages may leave something broken that a later one mends; the rehearsal has checked the outcome.
    if (stage_ends_.size() == 1) definer->CheckDependents();
    std::vector<TableChange> changes;
    if (definer->needs_rebuild()) {
      // What the statements before have written belongs to both sides of the report.
      if (options_.tasks != TaskTiming::kNone) RunFiredTasks();
      changes = Rebuild(lake_.services(), lake_.engine(), lake_.reporter(), definer->RequestToRebuild({}).value());
    } else {
      definer->Store();
    }
    fired_.insert(definer->tables_to_fire().begin(), definer->tables_to_fire().end());
    ReportChanges(definer->changes());
    for (const auto of_table :
         changes | std::views::chunk_by([](const auto& one, const auto& next) { return one.table == next.table; })) {
      const auto describe = [](const TableChange& change) {
        return std::format("{} {} -> {}", change.measure, change.before.value_or("none"),
                           change.after.value_or("none"));
      };
      lake_.reporter().Note(
          std::format("{}: {}", of_table.front().table, Join(of_table | std::views::transform(describe), ", ")));
    }
    created_.clear();
    for (const Definer::Change& change : definer->changes()) {
      if (change.action == "create" && change.kind == ObjectKind::kTable) created_.insert(change.name);
    }
  }

  void ReportChanges(const std::vector<Definer::Change>& changes) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kPastTenses = {
        {{"create", "created"}, {"replace", "replaced"}, {"alter", "altered"}, {"drop", "dropped"}}};
    if (changes.empty()) lake_.reporter().Note("the definitions are already as given");
    for (const auto& [action, past] : kPastTenses) {
      std::map<ObjectKind, std::set<std::string>> names;
      for (const Definer::Change& change : changes) {
        if (change.action == action) names[change.kind].insert(change.name);
      }
      std::vector<std::string> parts;
      parts.reserve(names.size());
      for (const auto& [kind, of_kind] : names) {
        parts.push_back(of_kind.size() == 1 ? std::format("{} {}", NounFor(kind), *of_kind.begin())
                                            : Count(std::ssize(of_kind), NounFor(kind)));
      }
      if (!parts.empty()) lake_.reporter().Note(std::format("{} {}", past, Join(parts, ", ")));
    }
  }

  // It is stored already.
  void Perform(SqlText /*sql*/, const Definition& definition) {
    const auto* table = std::get_if<CreateTableAs>(&definition);
    if (table == nullptr || !created_.contains(table->name.text)) return;
    const std::string insert = std::format("INSERT INTO {}\n{}", NameInSql(table->name.text), table->query.text);
    try {
      WithoutPosition([&] { WriteRows({insert}); });
    } catch (const Error&) {
      // Or it would pass for the query's result. If something reads it by now, that fails and says so.
      Attempt(lake_.reporter(), "dropping the empty " + table->name.text,
              [&] { DeleteTable(lake_.services(), engine_, table->name.text, /*immediate=*/true); });
      throw;
    }
  }

  // A query sees what the statements before it have done to the materialized views that it reads.
  void AwaitViews(SqlText sql) {
    Snapshot snapshot = lake_.catalog().Pin();
    const auto is_awaited = [&](const Task& task) {
      return task.is_view && (!fired_.empty() || !snapshot.IsFilled(task));
    };
    if (std::ranges::none_of(std::views::values(snapshot.definitions->tasks), is_awaited)) return;
    const std::shared_ptr<const Definitions> definitions = snapshot.definitions;
    for (const int64_t table_id : TablesReadBy(engine_, snapshot, sql, options_.parameters)) {
      const Table& table = definitions->GetTable(table_id);
      if (!table.is_derived()) continue;
      if (options_.tasks != TaskTiming::kNone) RunFiredTasks();
      snapshot = lake_.catalog().Pin();
      if (!snapshot.IsFilled(snapshot.definitions->GetTask(table.name)))
        Fail(ErrorKind::kInvalid,
             "the materialized view {} has not been filled yet; ingot status tells why, and ingot maintain fills it",
             table.name);
    }
  }

  void Perform(SqlText sql, const Select& /*select*/) {
    AwaitViews(sql);
    if (options_.job) return QueryPublished(sql, *options_.job);
    ReportStats(RetryConflicts([&] {
      const Snapshot snapshot = lake_.catalog().Pin();
      return RunQuery(engine_, snapshot, sql, sink_, options_.parameters, lake_.streams().TailReaderOf(snapshot));
    }));
  }

  // A run's input is a range of versions, which unpublished rows do not have.
  void QueryPublished(SqlText sql, const std::string& job) {
    PublishIfRead([&] { return TablesReadBy(engine_, lake_.catalog().Pin(), sql, options_.parameters); });
    const ScanStats stats = QueryForJob(lake_.database(), job, !options_.runs_inside_job, [&] {
      return RunQuery(engine_, lake_.catalog().Pin(), sql, sink_, options_.parameters);
    });
    ReportStats(stats);
  }

  RunStart StartOf(SqlText sql) const {
    RunStart start = {.kind = RunKind::kSql, .sql = std::string(sql.text), .job = options_.job};
    for (const auto& [name, value] : options_.parameters) start.instance[":" + name] = value;
    return start;
  }

  void Perform(SqlText sql, const Write& /*write*/) {
    if (TargetNameOf(sql) == kRatesTable) return UpdateRates(sql);
    sink_.Wrote(WriteRows(sql));
  }

  // Returns how many.
  int64_t WriteRows(SqlText sql) {
    const auto target_in = [&](const Definitions& definitions) { return TargetOf(definitions, sql); };
    const Table target = target_in(*lake_.catalog().Pin().definitions);
    Settle([&] { return CheckWrite(engine_, lake_.catalog().Pin(), {sql, {options_.parameters}}).tables; }, target);
    const std::optional<WriteResult> written =
        ApplyWrite(lake_, {target_in, StartOf(sql), KeyOf(sql), [&](const Snapshot& snapshot, ingot::Run& run) {
                             if (options_.job && options_.runs_inside_job) run.LeaveCpuToJob();
                             return ExecuteWrite(engine_, snapshot, {sql, {options_.parameters}}, run);
                           }});
    fired_.insert(target.id);
    lake_.reporter().Note(std::format(
        "{}: {}", target.name, written ? written->counts.Describe() : "written before with this idempotency key"));
    const WriteResult result = written.value_or(WriteResult{});
    ReportStats(result.stats);
    return result.counts.inserted + result.counts.updated + result.counts.deleted;
  }

  void UpdateRates(SqlText sql) {
    std::map<std::string, double> rates;
    const std::optional<IdempotencyKey> key = KeyOf(sql);
    if (key && IsUsed(lake_.database(), *key)) return sink_.Wrote(0);
    ingot::Run::Execute(lake_.services(), StartOf(sql), [&](ingot::Run& run) {
      rates = UpdatedRates(engine_, lake_.catalog().Pin(), sql, options_.parameters);
      run.commit().idempotency_key = key;
      run.commit().edits.emplace_back(SetRates{rates});
    });
    lake_.reporter().Note(std::format("{}: {}", kRatesTable, RowCounts{.updated = std::ssize(rates)}.Describe()));
    sink_.Wrote(std::ssize(rates));
  }

  void Settle(const std::function<std::vector<int64_t>()>& tables_read, const Table& target, int64_t own_task_id = 0) {
    const bool has_streams = !lake_.store().List(kStreamsFolder).empty();
    fired_.merge(tasks_.Settle(tables_read, target, own_task_id, has_streams));
  }

  // A run reads only published rows, and must miss none that were acknowledged.
  void PublishIfRead(const std::function<std::vector<int64_t>()>& tables_read) {
    if (lake_.store().List(kStreamsFolder).empty()) return;
    const std::shared_ptr<const Definitions> definitions = lake_.catalog().Pin().definitions;
    const auto is_landing = [&](int64_t id) {
      const Table* table = definitions->FindTable(id);
      return table != nullptr && table->IsLanding();
    };
    if (std::ranges::any_of(tables_read(), is_landing)) lake_.streams().PublishForReading();
  }

  std::optional<IdempotencyKey> KeyOf(SqlText statement) const {
    if (!options_.idempotency_key) return std::nullopt;
    std::string request = QuoteString(script_);
    for (const auto& [name, value] : options_.parameters)
      request += std::format(" {} {}", QuoteName(name), QuoteString(value));
    return IdempotencyKey{*options_.idempotency_key, HashOf(request), static_cast<int64_t>(statement.offset)};
  }

  void Perform(SqlText /*sql*/, const Execute& execute) {
    Arguments arguments;
    for (const Execute::Argument& argument : execute.arguments) {
      const auto given = argument.value.text.starts_with(':') || argument.value.text.starts_with('$')
                             ? options_.parameters.find(Lower(argument.value.text.substr(1)))
                             : options_.parameters.end();
      if (!arguments.emplace(argument.name, given != options_.parameters.end() ? given->second : argument.value.text)
               .second) {
        FailAt(argument.value.offset, ":{} is given twice", argument.name);
      }
    }
    const Task task = lake_.catalog().Pin().definitions->GetTask(execute.task.text);
    const auto tables_read = [&] { return CheckTask(lake_.engine(), lake_.catalog().Pin(), task).tables; };
    Settle(tables_read, lake_.catalog().Pin().definitions->GetTable(task.target_id), task.id);
    fired_.insert(task.target_id);
    if (arguments.empty()) return tasks_.Execute(execute.task.text, arguments);
    // Arguments are SQL of the caller's, so the task loses the rights of whoever made it.
    const TaskServices of_lake = lake_.Tasks();
    TaskRunner with_callers_rights({of_lake.runs, engine_, of_lake.pipelines, of_lake.publish}, lake_.reporter());
    with_callers_rights.Execute(execute.task.text, arguments);
    with_callers_rights.ReportTotals();
  }

  template <typename Listing>
  void Perform(SqlText /*sql*/, const Listing& listing) {
    Show(engine_, lake_.catalog().Pin(), listing, sink_);
  }

  void ReportStats(const ScanStats& stats) { ReportScans(lake_.database(), lake_.reporter(), stats, options_.stats); }

  void RunFiredTasks() {
    if (!fired_.empty()) tasks_.RunDue(std::exchange(fired_, {}));
  }

  void Finish() {
    if (options_.tasks != TaskTiming::kNone) RunFiredTasks();
    tasks_.ReportTotals();
  }

  Lake& lake_;
  Engine engine_;
  std::string_view script_;
  const ScriptOptions& options_;
  ResultSink& sink_;
  TaskRunner tasks_;
  std::vector<Statement> statements_;
  std::vector<size_t> stage_ends_;
  std::set<int64_t> fired_;
  std::set<std::string> created_;  // The tables that this stage has.
  TextResult would_change_ = {.columns = {{"action"}, {"kind"}, {"name"}}};
};

}  // namespace

void Lake::Sql(std::string_view script, const ScriptOptions& options, ResultSink& sink) {
  ScriptRunner(*this, script, options, sink).Run();
}

bool CreatesSomething(std::string_view script) {
  try {
    return std::ranges::any_of(ParseScript(script),
                               [](const Statement& statement) { return Tokenize(statement.sql).front().Is("CREATE"); });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace ingot
