#include "base/core/text.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/operations.h"
#include "refine/task/task_runner.h"

namespace ingot {
namespace {

int64_t IdOfTask(const Lake& lake, const std::string& name) {
  return lake.catalog().Pin().definitions->GetTask(name).id;
}

// A task's open rejects, or one of them.
struct RejectsVerb : Verb {
  std::string task_name;
  std::optional<int64_t> id;

  void Declare(OptionList& options) override {
    options.Positional("TASK", task_name, "The task's name").Sent("task");
    options.Add("--id", id, "N", "Only the reject with this id in system.rejects").Sent("id");
  }

  RejectIds ids() const { return id ? RejectIds{*id, *id} : RejectIds(); }

  void RequireFound(int64_t count) const {
    if (id && count == 0) Fail(ErrorKind::kNotFound, "{} has no open reject with the id {}", task_name, *id);
  }
};

struct RetryVerb final : RejectsVerb {
  TaskTiming timing = TaskTiming::kEnd;

  void Declare(OptionList& options) override {
    DeclareTasks(options, timing);
    RejectsVerb::Declare(options);
  }

  void Run(const Command& command) override {
    const std::string task = ParseName(task_name);
    Lake lake = command.Open(IfMissing::kFail);
    const int64_t retried = RetryRejects(lake, task, timing, ids());
    RequireFound(retried);
    const int64_t open = CountOpenRejects(lake.database(), IdOfTask(lake, task));
    command.Conclude(std::format("{}: {} retried, {} still open", task, Count(retried, "reject"), open),
                     {{{"task"}, {"retried", CellKind::kNumber}, {"open", CellKind::kNumber}},
                      {{task, std::to_string(retried), std::to_string(open)}}});
  }
};

struct DismissVerb final : RejectsVerb {
  void Run(const Command& command) override {
    const std::string task = ParseName(task_name);
    const Lake lake = command.Open(IfMissing::kFail);
    const int64_t dismissed = DismissRejects(lake.database(), IdOfTask(lake, task), ids());
    RequireFound(dismissed);
    command.Conclude(std::format("{}: {} dismissed", task, Count(dismissed, "reject")),
                     {{{"task"}, {"dismissed", CellKind::kNumber}}, {{task, std::to_string(dismissed)}}});
  }
};

}  // namespace

void AddRejectsVerbs(VerbList& verbs) {
  verbs.push_back({"rejects", "Retry or dismiss the rows that a task has set aside"});
  verbs.Add<RetryVerb>({.name = "rejects retry",
                        .help = "Run a task's open rejects through its present SQL",
                        .scope = TokenScope::kWrite,
                        .has_route = true});
  verbs.Add<DismissVerb>({.name = "rejects dismiss",
                          .help = "Close a task's open rejects",
                          .scope = TokenScope::kWrite,
                          .has_route = true});
}

int64_t RetryRejects(Lake& lake, const std::string& task, TaskTiming timing, RejectIds ids) {
  const int64_t target_id = lake.catalog().Pin().definitions->GetTask(task).target_id;
  TaskRunner tasks(lake.Tasks(), lake.reporter());
  const int64_t retried = tasks.RetryRejects(task, ids);
  if (timing != TaskTiming::kNone) tasks.RunDue({target_id});
  tasks.ReportTotals();
  return retried;
}

}  // namespace ingot
