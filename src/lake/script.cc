#include "lake/script.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.h"
#include "lake/definer.h"
#include "lake/show.h"
#include "query/query.h"
#include "sql/location.h"
#include "task/task_runner.h"

namespace ingot {
namespace {

class DiscardingSink final : public ResultSink {};

class ScriptRunner {
 public:
  ScriptRunner(LakeParts& lake, std::string_view script, const ScriptOptions& options, ResultSink& sink)
      : lake_(lake),
        script_(script),
        options_(options),
        sink_(sink),
        tasks_(lake.services(), lake.engine, lake.reporter) {}

  void Run() {
    Located(std::nullopt, [&] { statements_ = ParseScript(script_); });
    if (statements_.empty() && !options_.dry_run) lake_.reporter.Note("there is no statement to run");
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
      std::string origin = options_.origin.empty() ? "the SQL" : options_.origin;
      if (index && statements_.size() > 1) origin += std::format(", in statement {}", *index + 1);
      // A lone statement needs no pointing out.
      const bool points = index && statements_.size() > 1;
      throw Locate(error, script_, origin, points ? std::optional(statements_[*index].sql.offset) : std::nullopt);
    }
  }

  // Checks every statement against the definitions as they will be, and cuts the script into stages. A stage's
  // definitions are stored together before its other statements run, so a script is one stage unless it drops or
  // changes something after it has read or written rows.
  void Rehearse() {
    Definer definer(lake_.engine, lake_.catalog.Pin());
    stage_ends_.clear();
    bool touched_rows = false;
    for (size_t index = 0; index < statements_.size(); ++index) {
      const auto* definition = std::get_if<Definition>(&statements_[index].body);
      const size_t known_changes = definer.changes().size();
      bool order_matters = false;
      Located(index, [&] {
        if (definition != nullptr) {
          order_matters = definer.Apply(*definition);
        } else {
          std::visit([&](const auto& body) { Check(definer, statements_[index].sql, body); }, statements_[index].body);
        }
      });
      for (const Definer::Change& change : definer.changes() | std::views::drop(known_changes)) {
        would_change_.rows.push_back({change.action, std::string(NounFor(change.kind)), change.name});
      }
      if (order_matters && touched_rows) stage_ends_.push_back(index);
      touched_rows = definition == nullptr || (touched_rows && !order_matters);
    }
    stage_ends_.push_back(statements_.size());
    definer.CheckDependents();
  }

  template <typename Body>
  void Check(Definer& definer, SqlText sql, const Body& body) {
    const Definitions& definitions = *definer.snapshot().definitions;
    if constexpr (std::is_same_v<Body, Select>) {
      CheckQuery(lake_.engine, definer.snapshot(), sql);
    } else if constexpr (std::is_same_v<Body, Write>) {
      CheckWrite(lake_.engine, definer.snapshot(), {.sql = sql});
      const Table& target = TargetOf(definitions, sql);
      definer.AssumeWritten(target);
      would_change_.rows.push_back({"write", "table", target.name});
    } else if constexpr (std::is_same_v<Body, Execute>) {
      At(body.task.offset, [&] { definitions.GetTask(body.task.text); });
      would_change_.rows.push_back({"execute", "task", body.task.text});
    } else if constexpr (!std::is_same_v<Body, Definition>) {
      DiscardingSink nowhere;
      Show(lake_.engine, definer.snapshot(), body, nowhere);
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

  void StoreDefinitions(size_t begin, size_t end) {
    std::optional<Definer> definer;
    for (size_t index = begin; index < end; ++index) {
      const auto* definition = std::get_if<Definition>(&statements_[index].body);
      if (definition == nullptr) continue;
      if (!definer) definer.emplace(lake_.engine, lake_.catalog.Pin());
      Located(index, [&] { definer->Apply(*definition); });
    }
    if (!definer) return;
    // Earlier stages may leave something broken that a later one mends; the rehearsal has checked the outcome.
    if (stage_ends_.size() == 1) definer->CheckDependents();
    definer->Store();
    fired_.insert(definer->tables_to_fire().begin(), definer->tables_to_fire().end());
    ReportChanges(definer->changes());
    for (const std::string& warning : definer->warnings()) lake_.reporter.Warn(warning);
  }

  void ReportChanges(const std::vector<Definer::Change>& changes) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kPastTenses = {
        {{"create", "created"}, {"replace", "replaced"}, {"alter", "altered"}, {"drop", "dropped"}}};
    if (changes.empty()) lake_.reporter.Note("the definitions are already as given");
    for (const auto& [action, past] : kPastTenses) {
      std::map<ObjectKind, std::vector<std::string>> names;
      for (const Definer::Change& change : changes) {
        if (change.action == action) names[change.kind].push_back(change.name);
      }
      std::vector<std::string> parts;
      parts.reserve(names.size());
      for (const auto& [kind, of_kind] : names) {
        parts.push_back(of_kind.size() == 1 ? std::format("{} {}", NounFor(kind), of_kind.front())
                                            : Count(std::ssize(of_kind), NounFor(kind)));
      }
      if (!parts.empty()) lake_.reporter.Note(std::format("{} {}", past, Join(parts, ", ")));
    }
  }

  void Perform(SqlText /*sql*/, const Definition& /*stored_already*/) {}

  void Perform(SqlText sql, const Select& /*select*/) {
    ReportStats(RunQuery(lake_.engine, lake_.catalog.Pin(), sql, sink_));
  }

  void Perform(SqlText sql, const Write& /*write*/) {
    const WriteResult result = RetryConflicts([&] {
      const Table target = TargetOf(*lake_.catalog.Pin().definitions, sql);
      const auto turn = target.kind == TableKind::kKeyed ? lake_.catalog.AwaitTurn(target.id) : nullptr;
      WriteResult written;
      ingot::Run::Execute(lake_.services(), {.service = "sql", .sql = std::string(sql.text)}, [&](ingot::Run& run) {
        written = ExecuteWrite(lake_.engine, lake_.catalog.Pin(), {.sql = sql}, run);
      });
      fired_.insert(target.id);
      lake_.reporter.Note(std::format("{}: {}", target.name, written.counts.Describe()));
      return written;
    });
    ReportStats(result.stats);
  }

  void Perform(SqlText /*sql*/, const Execute& execute) {
    Arguments arguments;
    for (const Execute::Argument& argument : execute.arguments) {
      if (!arguments.emplace(argument.name, argument.value.text).second) {
        FailAt(argument.value.offset, ":{} is given twice", argument.name);
      }
    }
    fired_.insert(lake_.catalog.Pin().definitions->GetTask(execute.task.text).target_id);
    tasks_.Execute(execute.task.text, arguments);
  }

  template <typename Listing>
  void Perform(SqlText /*sql*/, const Listing& listing) {
    Show(lake_.engine, lake_.catalog.Pin(), listing, sink_);
  }

  void ReportStats(const ScanStats& stats) {
    if (!options_.stats) return;
    int64_t segments = 0;
    for (const int64_t table_id : stats.tables) segments += CountLiveSegments(lake_.catalog.database(), table_id);
    lake_.reporter.Note(std::format("read {} of {} ({} pruned), holding {}; {} from storage", stats.segments.size(),
                                    Count(segments, "segment"), segments - std::ssize(stats.segments),
                                    Count(stats.rows_in_segments_read, "row"), ByteSize(stats.bytes_read)));
  }

  void RunFiredTasks() {
    if (!fired_.empty()) tasks_.RunDue(std::exchange(fired_, {}));
  }

  void Finish() {
    if (options_.tasks != TaskTiming::kNone) RunFiredTasks();
    tasks_.ReportTotals();
  }

  LakeParts& lake_;
  std::string_view script_;
  const ScriptOptions& options_;
  ResultSink& sink_;
  TaskRunner tasks_;
  std::vector<Statement> statements_;
  std::vector<size_t> stage_ends_;
  std::set<int64_t> fired_;
  TextResult would_change_ = {.columns = {{"action"}, {"kind"}, {"name"}}};
};

}  // namespace

void RunScript(LakeParts& lake, std::string_view script, const ScriptOptions& options, ResultSink& sink) {
  ScriptRunner(lake, script, options, sink).Run();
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
