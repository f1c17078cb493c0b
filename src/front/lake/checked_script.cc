#include "front/lake/checked_script.h"

#include <algorithm>
#include <ranges>

#include "engine/dml/rate_update.h"
#include "engine/dml/write.h"
#include "engine/query/query.h"
#include "engine/sql/location.h"
#include "front/lake/transaction.h"
#include "refine/ddl/definer.h"
#include "refine/ddl/show.h"
#include "storage/catalog/jobs.h"

namespace ingot {
namespace {

using Verb = TransactionControl::Verb;

class DiscardingSink final : public ResultSink {};

// The Planner sees to the tables and files that a statement reads.
void CheckAllowed(const Statement& statement, const Rights& rights, const ScriptOptions& options) {
  if (std::holds_alternative<TransactionControl>(statement.body)) return;
  const bool executes = std::holds_alternative<Execute>(statement.body);
  const bool writes = std::holds_alternative<Write>(statement.body);
  const std::string action = "run " + std::string(Tokenize(statement.sql).front().text);
  const bool changes = executes || std::holds_alternative<Definition>(statement.body);
  if (writes || changes) rights.RequireWriting(action);
  const auto* listing = std::get_if<ShowAll>(&statement.body);
  const bool queries =
      std::holds_alternative<Select>(statement.body) || std::holds_alternative<Describe>(statement.body) ||
      (listing != nullptr && (listing->kind == ObjectKind::kTable || listing->kind == ObjectKind::kView));
  if (!writes && !queries) rights.RequireWholeLake(changes ? action : "see definitions, which can name other tables");
  if (writes && rights.tables) rights.RequireTable(TargetNameOf(statement.sql));
  if (writes && rights.tables && TargetNameOf(statement.sql) == kRatesTable)
    rights.RequireWholeLake("change the rates");
  if (executes && options.idempotency_key) Fail(ErrorKind::kInvalid, "EXECUTE cannot have an idempotency key");
}

// What makes commits of its own, or depends on the moment at which it is stored. Null for anything else.
const char* NeedsOwnCommit(const Statement& statement) {
  if (std::holds_alternative<Execute>(statement.body)) return "EXECUTE cannot run";
  if (std::holds_alternative<Write>(statement.body) && TargetNameOf(statement.sql) == kRatesTable)
    return "the rates cannot be changed";
  const auto* definition = std::get_if<Definition>(&statement.body);
  if (definition == nullptr) return nullptr;
  const auto* drop = std::get_if<Drop>(definition);
  if (std::holds_alternative<CreateAlert>(*definition) || (drop != nullptr && drop->kind == ObjectKind::kAlert))
    return "an alert cannot be changed";
  const bool is_of_task = std::holds_alternative<CreateTask>(*definition) ||
                          std::holds_alternative<CreateTrigger>(*definition) ||
                          std::holds_alternative<AlterTrigger>(*definition) ||
                          std::holds_alternative<CreateMaterializedView>(*definition) ||
                          (drop != nullptr && drop->kind != ObjectKind::kTable && drop->kind != ObjectKind::kView);
  return is_of_task ? "a task, trigger or materialized view cannot be changed" : nullptr;
}

}  // namespace

// Checks every statement against the definitions as they will be, and cuts the script into stages.
class CheckedScript::Rehearsal {
 public:
  Rehearsal(CheckedScript& script, Engine engine, Snapshot snapshot) : script_(script), engine_(std::move(engine)) {
    definer_.emplace(engine_, std::move(snapshot));
  }

  void Run() {
    for (size_t index = 0; const Statement& statement : script_.statements_) {
      script_.Located(index, [&] { std::visit([&](const auto& body) { Take(index, body); }, statement.body); });
      ++index;
    }
    EndStage(script_.statements_.size());
    definer_->CheckDependents();
  }

 private:
  // The lake as it would be at a BEGIN or a savepoint.
  struct Mark {
    std::string name;
    Snapshot snapshot;
    size_t changes;
  };

  void EndStage(size_t end) {
    std::vector<size_t>& ends = script_.stage_ends_;
    if (end > (ends.empty() ? 0 : ends.back())) ends.push_back(end);
    touched_rows_ = false;
  }

  void Take(size_t index, const Definition& definition) {
    const size_t known_changes = definer_->changes().size();
    if (definer_->Apply(definition) && touched_rows_) EndStage(index);
    if (const auto* filled = std::get_if<CreateTableAs>(&definition)) {
      definer_->AssumeWritten(definer_->snapshot().definitions->GetTable(filled->name.text));
      touched_rows_ = true;
    }
    for (const Definer::Change& change : definer_->changes() | std::views::drop(known_changes))
      would_change_.rows.push_back({change.action, std::string(NounFor(change.kind)), change.name});
  }

  void Take(size_t index, const TransactionControl& control) {
    EndStage(index);
    EndStage(index + 1);
    if (control.verb == Verb::kBegin || control.verb == Verb::kCommit) definer_->CheckDependents();
    if (control.verb == Verb::kBegin || control.verb == Verb::kSavepoint) {
      marks_.push_back({control.savepoint, definer_->snapshot(), would_change_.rows.size()});
      marks_.back().snapshot.definitions = std::make_shared<const Definitions>(*definer_->snapshot().definitions);
      return;
    }
    const auto named = std::ranges::find_last(marks_, control.savepoint, &Mark::name);
    // An earlier script has made it, and only running will tell what it undoes.
    if (named.empty()) return;
    if (control.verb == Verb::kRollback || control.verb == Verb::kRollbackTo) {
      definer_.emplace(engine_, named.front().snapshot);
      would_change_.rows.resize(named.front().changes);
    }
    marks_.erase(named.begin() + (control.verb == Verb::kRollbackTo ? 1 : 0), marks_.end());
  }

  template <typename Body>
  void Take(size_t index, const Body& body) {
    touched_rows_ = true;
    const SqlText sql = script_.statements_[index].sql;
    Definer& definer = *definer_;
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
    } else {
      if constexpr (std::is_same_v<Body, ShowCreate>) {
        if (body.kind == ObjectKind::kAlert && definer.alerts().contains(body.name.text)) return;
      }
      DiscardingSink nowhere;
      Show(engine_, definer.snapshot(), body, nowhere);
    }
  }

  CheckedScript& script_;
  const ScriptOptions& options_ = script_.options_;
  TextResult& would_change_ = script_.would_change_;
  Engine engine_;
  std::optional<Definer> definer_;
  std::vector<Mark> marks_;
  bool touched_rows_ = false;  // In this stage.
};

CheckedScript::CheckedScript(Lake& lake, std::string_view text, const ScriptOptions& options,
                             const Transaction& transaction)
    : text_(text), options_(options) {
  Located(std::nullopt, [&] { statements_ = ParseScript(text); });
  for (const Statement& statement : statements_) CheckAllowed(statement, lake.rights(), options);
  if (options.job) lake.rights().RequireWriting("work for a run");
  if (options.job) OriginsOfJob(lake.database(), *options.job);
  CheckTransactions(transaction.is_open());
  if (statements_.size() > 1 || options.dry_run) {
    Rehearsal(*this, lake.EngineForCaller(), transaction.Pin(lake.catalog())).Run();
  } else {
    stage_ends_ = {statements_.size()};
  }
}

void CheckedScript::CheckTransactions(bool is_open) const {
  size_t begin = 0;
  std::vector<std::string> savepoints;
  bool knows_savepoints = !is_open;
  for (size_t index = 0; index < statements_.size(); ++index) {
    Located(index, [&] {
      const auto* control = std::get_if<TransactionControl>(&statements_[index].body);
      if (control == nullptr) {
        if (const char* refusal = is_open ? NeedsOwnCommit(statements_[index]) : nullptr)
          Fail(ErrorKind::kInvalid, "{} inside a transaction; COMMIT first, or turn a driver's autocommit on", refusal);
        return;
      }
      if ((control->verb == Verb::kBegin) == is_open)
        Fail(ErrorKind::kInvalid, "{}", is_open ? "a transaction has begun already" : "no transaction has begun");
      if (control->verb == Verb::kBegin)
        std::tie(begin, savepoints, knows_savepoints) = std::tuple(index, std::vector<std::string>(), true);
      if (control->verb == Verb::kSavepoint) savepoints.push_back(control->savepoint);
      if (knows_savepoints && !control->savepoint.empty() && !std::ranges::contains(savepoints, control->savepoint))
        Fail(ErrorKind::kNotFound, "there is no savepoint named {}", control->savepoint);
      is_open = control->verb != Verb::kCommit && control->verb != Verb::kRollback;
    });
  }
  if (is_open && options_.transaction == nullptr)
    Located(begin, [] { Fail(ErrorKind::kInvalid, "this BEGIN has no COMMIT or ROLLBACK in the same script"); });
}

void CheckedScript::Located(std::optional<size_t> index, const std::function<void()>& call) const {
  try {
    call();
  } catch (const Error& error) {
    if (!options_.locates_errors) throw;
    std::string origin = options_.origin.empty() ? "the SQL" : options_.origin;
    if (index && statements_.size() > 1) origin += std::format(", in statement {}", *index + 1);
    // A lone statement needs no pointing out.
    const bool points = index && statements_.size() > 1;
    throw Locate(error, text_, origin, points ? std::optional(statements_[*index].sql.offset) : std::nullopt);
  }
}

}  // namespace ingot
