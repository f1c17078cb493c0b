#include "base/core/patience.h"
#include "base/core/reporter.h"
#include "base/core/text.h"
#include "front/verbs/command.h"
#include "front/verbs/operations.h"
#include "refine/janitor/janitor.h"
#include "refine/task/task_pool.h"
#include "scale/iceberg/metadata_lease.h"

namespace ingot {
namespace {

struct MaintainVerb final : Verb {
  int64_t grace_ms = kGraceMs;

  void Declare(OptionList& options) override { DeclareGrace(options, grace_ms); }

  void Run(const Command& command) override {
    const Patience patience = Patience::Until({command.cancellation});
    Lake lake = command.Open(IfMissing::kFail);
    Maintain(lake, grace_ms);
  }
};

}  // namespace

void AddMaintainVerb(VerbList& verbs) {
  verbs.Add<MaintainVerb>(
      {.name = "maintain",
       .help = "Do once what a server does in the background: publish, run tasks, merge, expire, delete",
       .scope = TokenScope::kWrite,
       .is_endless = true});
}

void Maintain(Lake& lake, int64_t grace_ms) {
  const int64_t start_ms = lake.database().NowMs();
  Reporter& reporter = lake.reporter();
  // Or a schedule's tick would pass without rows that were acknowledged before it.
  const bool is_published = Attempt(reporter, "publishing", [&] { lake.streams().PublishAll(); });
  Attempt(reporter, "running the tasks", [&] {
    if (!is_published) return;
    const TaskRunner::Goal goal = {TaskRunner::Present(lake.catalog().Pin()).arrival, start_ms, /*is_published=*/true};
    if (!lake.engine().options().uses_spare_threads) {
      TaskRunner tasks(lake.Tasks(), reporter);
      tasks.RunAllDue(goal);
      return tasks.ReportTotals();
    }
    TaskPool pool(lake.Tasks(), reporter, nullptr, goal);
    pool.StartDue();
    pool.Finish();
  });
  Attempt(reporter, "finishing erasures", [&] { FinishErasures(lake.services(), lake.engine(), reporter); });
  Attempt(reporter, "expiring Iceberg metadata", [&] { ExpireIcebergMetadata(lake.catalog(), lake.store()); });
  Attempt(reporter, "the upkeep", [&] { Janitor(lake.services(), lake.engine(), reporter, grace_ms).RunToTheEnd(); });
  int64_t deleted = 0;
  for (int64_t more = kDeletionsPerRoundMax; more == kDeletionsPerRoundMax; deleted += more)
    more = lake.streams().DeleteObjects(grace_ms);
  if (deleted > 0) lake.reporter().Note("deleted " + Count(deleted, "published stream object"));
}

}  // namespace ingot
