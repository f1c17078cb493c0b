#include "front/verbs/command.h"

namespace ingot {
namespace {

struct CancelVerb final : Verb {
  std::string tid;

  void Declare(OptionList& options) override {
    options.Positional("TID", tid, "The run, as ingot status shows it").Sent("tid");
  }

  void Run(const Command& command) override {
    const Lake lake = command.Open(IfMissing::kFail);
    RunLog runs = lake.Runs();
    const RunRecord& run = runs.Get(tid);
    if (!run.is_task())
      Fail(ErrorKind::kInvalid, "{} is a run of {}, and only a task's can be cancelled", tid, run.service());
    if (!CancelRun(lake.database(), tid))
      Fail(ErrorKind::kInvalid, "that run of task {} has already ended", run.service());
    command.Conclude(std::format("the run of task {} is cancelled, and its window stays. A server tries it again in 5 "
                                 "minutes, unless you change the task or suspend its trigger",
                                 run.service()),
                     {{{"task"}, {"tid"}}, {{run.service(), tid}}});
  }
};

}  // namespace

void AddCancelVerb(VerbList& verbs) {
  verbs.Add<CancelVerb>({.name = "cancel",
                         .help = "End a task's run, in whichever process it is",
                         .scope = TokenScope::kWrite,
                         .has_route = true});
}

}  // namespace ingot
