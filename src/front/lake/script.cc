#include "front/lake/lake.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/core/hash.h"
#include "base/core/text.h"
#include "engine/dml/rate_update.h"
#include "engine/query/query.h"
#include "engine/scan/scan_stats.h"
#include "engine/sql/names.h"
#include "front/lake/checked_script.h"
#include "front/lake/transaction.h"
#include "front/lake/writes.h"
#include "refine/ddl/definer.h"
#include "refine/ddl/show.h"
#include "refine/janitor/table_settings.h"
#include "refine/lineage/jobs.h"
#include "refine/task/pipeline.h"
#include "refine/task/rebuild.h"
#include "refine/task/task_request.h"
#include "refine/task/task_runner.h"
#include "storage/auth/audit.h"
#include "storage/catalog/jobs.h"

namespace ingot {
namespace {

class ScriptRunner {
 public:
  ScriptRunner(Lake& lake, std::string_view script, const ScriptOptions& options, Transaction& transaction,
               ResultSink& sink)
      : lake_(lake),
        engine_(lake.EngineForCaller()),
        options_(options),
        transaction_(transaction),
        script_(lake, script, options, transaction),
        sink_(sink),
        tasks_(lake.Tasks(), lake.reporter(), lake.rights()) {}

  void Run() {
    if (options_.dry_run) return script_.would_change().WriteTo(sink_);
    if (statements_.empty()) lake_.reporter().Note("there is no statement to run");
    if (statements_.size() > 1) {
      const auto text = [](const Statement& statement) { return statement.sql.text; };
      audit::ExpectStatements(statements_ | std::views::transform(text) | std::ranges::to<std::vector>());
    }
    // What was committed before an error has fired its tasks all the same.
    try {
      for (size_t begin = 0; const size_t end : script_.stage_ends()) RunStage(std::exchange(begin, end), end);
    } catch (const Error&) {
      if (options_.transaction == nullptr && transaction_.is_open())
        Perform({}, TransactionControl{TransactionControl::Verb::kRollback});
      Finish();
      throw;
    }
    Finish();
  }

 private:
  Snapshot Pin() const { return transaction_.Pin(lake_.catalog()); }

  void RunStage(size_t begin, size_t end) {
    if (begin < end && !std::holds_alternative<TransactionControl>(statements_[begin].body))
      transaction_.RequireUsable();
    transaction_.is_open() ? StoreDefinitions(begin, end) : RetryConflicts([&] { StoreDefinitions(begin, end); });
    AuditDefinitions();
    for (size_t index = begin; index < end; ++index) {
      script_.Located(index, [&] {
        std::visit([&](const auto& body) { Perform(statements_[index].sql, body); }, statements_[index].body);
      });
      if (options_.tasks == TaskTiming::kEach) RunFiredTasks();
      audit::EndStatement(index);
    }
  }

  // They have taken effect, whatever becomes of the statements before them.
  void AuditDefinitions() {
    for (const auto& [index, tables] : std::exchange(defined_tables_, {})) {
      if (std::holds_alternative<CreateTableAs>(std::get<Definition>(statements_[index].body))) continue;
      audit::ForgetTables();
      for (const std::string& table : tables) audit::NoteTable(table);
      audit::EndStatement(index);
    }
  }

  std::optional<Definer> Define(size_t begin, size_t end) {
    std::optional<Definer> definer;
    for (size_t index = begin; index < end; ++index) {
      const auto* definition = std::get_if<Definition>(&statements_[index].body);
      if (definition == nullptr) continue;
      if (!definer) definer.emplace(engine_, Pin());
      const size_t known_changes = definer->changes().size();
      script_.Located(index, [&] { definer->Apply(*definition); });
      std::set<std::string>& tables = defined_tables_[index];
      for (const Definer::Change& change : definer->changes() | std::views::drop(known_changes)) {
        if (change.kind != ObjectKind::kTask && change.kind != ObjectKind::kTrigger &&
            change.kind != ObjectKind::kAlert)
          tables.insert(change.name);
      }
    }
    return definer;
  }

  // FROM NOW comes after all that was acknowledged, and after what a task that it takes over from has yet to do.
  void SettleBefore(const Definer& definer) {
    const std::shared_ptr<const Definitions> before = Pin().definitions;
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
    if (script_.stage_ends().size() == 1 || transaction_.is_open()) definer->CheckDependents();
    std::vector<TableChange> changes;
    if (transaction_.is_open()) {
      if (definer->needs_rebuild())
        Fail(ErrorKind::kInvalid,
             "this would derive a materialized view again, which cannot be done inside a transaction");
      if (!definer->changes().empty()) transaction_.Define(lake_.services(), definer->before(), definer->snapshot());
    } else if (definer->needs_rebuild()) {
      // What the statements before have written belongs to both sides of the report.
      if (options_.tasks != TaskTiming::kNone) RunFiredTasks();
      changes = Rebuild(lake_.services(), lake_.engine(), lake_.reporter(), definer->RequestToRebuild({}).value());
      definer->StoreAlertsAfterRebuild();
    } else {
      definer->Store();
    }
    fired_.insert(definer->tables_to_fire().begin(), definer->tables_to_fire().end());
    ReportChanges(definer->changes());
    for (const std::string& warning : definer->AlertWarnings()) lake_.reporter().Warn(warning);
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
      if (transaction_.is_open()) throw;
      // Or it would pass for the query's result. If something reads it by now, that fails and says so.
      Attempt(lake_.reporter(), "dropping the empty " + table->name.text,
              [&] { DeleteTable(lake_.services(), engine_, table->name.text, /*immediate=*/true); });
      throw;
    }
  }

  // Tasks and refreshes see a transaction's writes only once it has committed.
  void RequireNoneBehind(const Snapshot& snapshot, const std::function<std::vector<int64_t>()>& tables_read) {
    if (!snapshot.uncommitted || snapshot.definitions->triggers.empty()) return;
    const auto pipeline = lake_.Tasks().pipelines.Of(lake_.engine(), lake_.catalog().Pin());
    const std::set<int64_t> written = transaction_.written_tables();
    for (const int64_t table_id : tables_read()) {
      for (const int64_t above : pipeline->TablesAbove({table_id})) {
        if (above == table_id || !written.contains(above)) continue;
        Fail(ErrorKind::kInvalid, "{} would lack what this transaction has written to {}, so COMMIT before reading it",
             snapshot.definitions->GetTable(table_id).name, snapshot.definitions->GetTable(above).name);
      }
    }
  }

  void Perform(SqlText /*sql*/, const TransactionControl& control) {
    using enum TransactionControl::Verb;
    const bool had_changes = transaction_.has_changes();
    fired_.merge(transaction_.Control(control));
    if (!had_changes || control.verb == kSavepoint || control.verb == kRelease) return;
    lake_.reporter().Note(control.verb == kCommit     ? "committed the transaction"
                          : control.verb == kRollback ? "rolled the transaction back"
                                                      : "rolled back to " + control.savepoint);
  }

  // A query sees what the statements before it have done to the materialized views that it reads.
  void AwaitViews(SqlText sql) {
    Snapshot snapshot = Pin();
    RequireNoneBehind(snapshot, [&] {
      std::vector<int64_t> views = TablesReadBy(engine_, snapshot, sql, options_.parameters);
      std::erase_if(views, [&](int64_t id) { return !snapshot.definitions->GetTable(id).is_derived(); });
      return views;
    });
    const auto is_awaited = [&](const Task& task) {
      return task.is_view && (!fired_.empty() || !snapshot.IsFilled(task));
    };
    if (std::ranges::none_of(std::views::values(snapshot.definitions->tasks), is_awaited)) return;
    const std::shared_ptr<const Definitions> definitions = snapshot.definitions;
    for (const int64_t table_id : TablesReadBy(engine_, snapshot, sql, options_.parameters)) {
      const Table& table = definitions->GetTable(table_id);
      if (!table.is_derived()) continue;
      if (options_.tasks != TaskTiming::kNone) RunFiredTasks();
      snapshot = Pin();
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
      const Snapshot snapshot = Pin();
      const Snapshot of_tail = transaction_.WithStoredDefinitions(snapshot);
      return RunQuery(engine_, snapshot, sql, sink_, options_.parameters, lake_.streams().TailReaderOf(of_tail));
    }));
  }

  // A run's input is a range of versions, which unpublished rows do not have.
  void QueryPublished(SqlText sql, const std::string& job) {
    PublishIfRead([&] { return TablesReadBy(engine_, Pin(), sql, options_.parameters); });
    const ScanStats stats = QueryForJob(lake_.database(), job, !options_.runs_inside_job,
                                        [&] { return RunQuery(engine_, Pin(), sql, sink_, options_.parameters); });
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
    const Table target = target_in(*Pin().definitions);
    const auto tables_read = [&] { return CheckWrite(engine_, Pin(), {sql, {options_.parameters}}).tables; };
    if (transaction_.is_open()) RequireNoneBehind(Pin(), tables_read);
    Settle(tables_read, target);
    const CallersWrite write = {target_in, StartOf(sql), KeyOf(sql), [&](const Snapshot& snapshot, ingot::Run& run) {
                                  if (options_.job && options_.runs_inside_job) run.LeaveCpuToJob();
                                  return ExecuteWrite(engine_, snapshot, {sql, {options_.parameters}}, run);
                                }};
    const std::optional<WriteResult> written =
        transaction_.is_open() ? ApplyWrite(lake_, write, transaction_) : ApplyWrite(lake_, write);
    if (!transaction_.is_open()) fired_.insert(target.id);
    lake_.reporter().Note(std::format(
        "{}: {}", target.name, written ? written->counts.Describe() : "written before with this idempotency key"));
    const WriteResult result = written.value_or(WriteResult{});
    ReportStats(result.stats);
    return result.counts.inserted + result.counts.updated + result.counts.deleted;
  }

  void UpdateRates(SqlText sql) {
    audit::NoteTable(kRatesTable);
    std::map<std::string, double> rates;
    const std::optional<IdempotencyKey> key = KeyOf(sql);
    if (key && IsUsed(lake_.database(), *key)) return sink_.Wrote(0);
    ingot::Run::Execute(lake_.services(), StartOf(sql), [&](ingot::Run& run) {
      rates = UpdatedRates(engine_, Pin(), sql, options_.parameters);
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
    const std::shared_ptr<const Definitions> definitions = Pin().definitions;
    const auto is_landing = [&](int64_t id) {
      const Table* table = definitions->FindTable(id);
      return table != nullptr && table->IsLanding();
    };
    if (std::ranges::any_of(tables_read(), is_landing)) lake_.streams().PublishForReading();
  }

  std::optional<IdempotencyKey> KeyOf(SqlText statement) const {
    if (!options_.idempotency_key) return std::nullopt;
    std::string request = QuoteString(script_.text());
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
    const Task task = Pin().definitions->GetTask(execute.task.text);
    const auto tables_read = [&] { return CheckTask(lake_.engine(), Pin(), task).tables; };
    Settle(tables_read, Pin().definitions->GetTable(task.target_id), task.id);
    fired_.insert(task.target_id);
    audit::NoteTable(Pin().definitions->GetTable(task.target_id).name);
    if (arguments.empty()) return tasks_.Execute(execute.task.text, arguments);
    // Arguments are SQL of the caller's, so the task loses the rights of whoever made it.
    const TaskServices of_lake = lake_.Tasks();
    TaskRunner with_callers_rights({of_lake.runs, engine_, of_lake.pipelines, of_lake.publish}, lake_.reporter());
    with_callers_rights.Execute(execute.task.text, arguments);
    with_callers_rights.ReportTotals();
  }

  template <typename Listing>
  void Perform(SqlText /*sql*/, const Listing& listing) {
    Show(engine_, Pin(), listing, sink_);
  }

  void ReportStats(const ScanStats& stats) { ReportScans(lake_.database(), lake_.reporter(), stats, options_.stats); }

  void RunFiredTasks() {
    if (!fired_.empty()) tasks_.RunDue(std::exchange(fired_, {}));
  }

  void Finish() {
    // An error of the catalog's would pass for that of a write, which the caller would then repeat.
    if (options_.tasks != TaskTiming::kNone) Attempt(lake_.reporter(), kAfterCommitting, [&] { RunFiredTasks(); });
    tasks_.ReportTotals();
  }

  Lake& lake_;
  Engine engine_;
  const ScriptOptions& options_;
  Transaction& transaction_;
  CheckedScript script_;
  const std::vector<Statement>& statements_ = script_.statements();
  ResultSink& sink_;
  TaskRunner tasks_;
  std::set<int64_t> fired_;
  std::set<std::string> created_;                           // The tables that this stage has.
  std::map<size_t, std::set<std::string>> defined_tables_;  // In this stage, by the statement's place.
};

}  // namespace

void Lake::Sql(std::string_view script, const ScriptOptions& options, ResultSink& sink) {
  Transaction own;
  ScriptRunner(*this, script, options, options.transaction != nullptr ? *options.transaction : own, sink).Run();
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
