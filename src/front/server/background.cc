#include "front/server/background.h"

#include <algorithm>
#include <exception>
#include <functional>
#include <initializer_list>
#include <ranges>

#include "base/core/patience.h"
#include "front/alerts/alert_scheduler.h"
#include "front/alerts/notifier.h"
#include "intake/stream/publication.h"
#include "refine/books/erasing.h"
#include "refine/janitor/janitor.h"
#include "refine/task/task_pool.h"
#include "scale/iceberg/metadata_lease.h"

namespace ingot {
namespace {

constexpr Metric kFailures = {"ingot_role_failures_total", "Rounds of a background role that ended in an error"};

constexpr int64_t kNurseryPauseMs = 100;
constexpr int64_t kTasksPauseMs = 100;
constexpr int64_t kRecordsPauseMs = 1000;
constexpr int64_t kNotifierPauseMs = 200;
constexpr int64_t kJanitorPauseMs = 2000;
constexpr int64_t kPauseAfterFailureMs = 1000;
// Each publication that fails leaves a run in the catalog, which on a full disk has little room.
constexpr int64_t kNurseryPauseAfterFailuresMsMax = 8000;
constexpr int64_t kRepeatFailureMs = 60'000;

// Takes every step, and then fails as the first that failed.
void TakeAll(std::initializer_list<std::function<void()>> steps) {
  std::exception_ptr failure;
  for (const auto& step : steps) {
    try {
      step();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// A server works on a disk that is full or read-only, unlisted. The nodes of a cluster must know of each other.
void JoinListOfNodes(Database& database, const Node& node) {
  try {
    RecordHeartbeat(database, node);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable || database.is_shared()) throw;
  }
}

class TaskRounds {
 public:
  TaskRounds(Lake& lake, const Cancellation& stop)
      : database_(lake.database()), pool_(lake.Tasks(), lake.reporter(), &stop, std::nullopt) {}

  void Run() {
    // Without a commit, only time can make a task due, and no schedule is finer than a second.
    const std::pair moment = {LakeVersion(database_), database_.NowMs() / 1000};
    if (std::exchange(last_moment_, moment) != moment) pool_.StartDue();
  }

 private:
  Database& database_;
  TaskPool pool_;
  std::pair<int64_t, int64_t> last_moment_;
};

}  // namespace

Background::Background(Lake& lake, const ServerOptions& options, Node node, std::function<void()> store_records)
    : lake_(lake), options_(options), node_(std::move(node)), store_records_(std::move(store_records)) {
  Database& database = lake.database();
  JoinListOfNodes(database, node_);
  Start("server", HeartbeatMs(database), [this](Lake& own) {
    return [&] {
      const auto follow_erasures = [&] {
        const int64_t swept = LastSweptVersion(own.database());
        if (swept <= node_.swept_version) return;
        // The erasure searches the query log once more when all servers have done this.
        store_records_();
        own.ClearCaches();
        node_.swept_version = swept;
      };
      TakeAll({follow_erasures, [&] { RecordHeartbeat(own.database(), node_); }});
      return false;
    };
  });
  Start("server", kRecordsPauseMs, [this](Lake& /*own*/) {
    return [this] {
      store_records_();
      return false;
    };
  });
  if (options.roles.contains(Role::kNursery)) {
    StartPublicationMetrics(lake.metrics());
    // Each look costs requests there, and a query makes it look anyway.
    Start("nursery",
          lake.store().is_remote() ? std::clamp(options.publish_interval_ms, kNurseryPauseMs, 10 * kNurseryPauseMs)
                                   : kNurseryPauseMs,
          [this](Lake& own) { return [&] { return own.streams().PublishIfDue(options_.publish_interval_ms); }; });
  }
  if (options.roles.contains(Role::kTasks)) {
    Start("tasks", kTasksPauseMs, [this](Lake& own) {
      return [rounds = std::make_shared<TaskRounds>(own, stop_)] {
        rounds->Run();
        return false;
      };
    });
  }
  if (options.roles.contains(Role::kJanitor)) {
    Start("janitor", kJanitorPauseMs, [this](Lake& own) {
      return [&, janitor = std::make_shared<Janitor>(own.services(), own.engine(), own.reporter(), options_.grace_ms)] {
        TakeAll({[&] { own.streams().DeleteObjects(options_.grace_ms); },
                 [&] { ExpireIcebergMetadata(own.catalog(), own.store()); }, [&] { janitor->RunWhatIsDue(); },
                 [&] { FinishErasures(own.services(), own.engine(), own.reporter()); }});
        return false;
      };
    });
  }
  StartAlerting();
}

void Background::StartAlerting() {
  if (options_.roles.contains(Role::kTasks)) {
    Start("alerts", 0, [this](Lake& own) {
      return
          [scheduler = std::make_shared<AlertScheduler>(own, options_.query_timeout_ms, options_.publish_interval_ms)] {
            scheduler->Step();
            return false;
          };
    });
  }
  const std::string pages_url = options_.roles.contains(Role::kQuery) ? node_.address : "";
  for (const Receiver& receiver : options_.receivers) {
    Start("alerts", kNotifierPauseMs, [this, receiver, pages_url](Lake& own) {
      return [notifier = std::make_shared<Notifier>(own.database(), receiver, pages_url, own.reporter(), stop_)] {
        return notifier->SendWhatIsDue();
      };
    });
  }
}

void Background::Finish() {
  const int64_t stopped_ms = SteadyMs();
  StopThreads();
  try {
    store_records_();
  } catch (const Error& error) {
    lake_.reporter().Warn(error.what());
  }
  if (options_.roles.contains(Role::kNursery)) lake_.streams().PublishAll();
  if (options_.roles.contains(Role::kTasks) && SteadyMs() - stopped_ms < kTaskStopMs) {
    TaskPool last_round(lake_.Tasks(), lake_.reporter(), &stop_, std::nullopt);
    last_round.StartDue();
    last_round.Finish();
  }
  try {
    RemoveNode(lake_.database(), node_.id);
  } catch (const Error& error) {
    // Its silence takes it off the list.
    if (error.kind() != ErrorKind::kUnavailable) throw;
  }
}

void Background::Start(std::string_view role, int64_t pause_ms, const std::function<Step(Lake&)>& make_step) {
  threads_.emplace_back([this, role = std::string(role), pause_ms, make_step] {
    Log log = options_.LogOf(role);
    lake_.metrics().Count(kFailures, {{"role", role}}, 0);
    // A merge is given up at once when the server stops, whereas the other roles finish their step.
    Lake own = lake_.For(log, {}, role == "janitor" ? &stop_ : nullptr);
    const Patience patience = Patience::Until({&stop_});
    const Step step = make_step(own);
    std::string last_failure;
    int64_t last_failure_ms = 0;
    const bool backs_off = role == "nursery" && !own.database().is_shared();
    for (int64_t wait_ms = 0; stop_.Pause(wait_ms);) {
      try {
        wait_ms = step() ? 0 : pause_ms;
      } catch (const std::exception& error) {
        if (KindOf(error) == ErrorKind::kCancelled) return;
        wait_ms = backs_off && KindOf(error) == ErrorKind::kUnavailable
                      ? std::clamp(2 * wait_ms, kPauseAfterFailureMs, kNurseryPauseAfterFailuresMsMax)
                      : kPauseAfterFailureMs;
        own.metrics().Count(kFailures, {{"role", role}});
        if (error.what() == last_failure && SteadyMs() - last_failure_ms < kRepeatFailureMs) continue;
        log.Failure(last_failure = error.what());
        last_failure_ms = SteadyMs();
      }
    }
  });
}

void Background::StopThreads() {
  stop_.Cancel("the server is shutting down");
  for (; !threads_.empty(); threads_.pop_front()) threads_.front().join();
}

}  // namespace ingot
