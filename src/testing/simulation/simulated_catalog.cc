#include "testing/simulation/simulated_catalog.h"

#include <algorithm>
#include <utility>

#include "base/core/error.h"
#include "storage/catalog/staging.h"
#include "storage/db/sqlite_database.h"

namespace ingot::simulation {
namespace {

constexpr int64_t kLockNumber = -1;
constexpr int64_t kLockWaitTurnsMax = 3000;
constexpr int64_t kCatalogSyncOdds = 200;

class Release final : public AdvisoryLock {
 public:
  explicit Release(std::function<void()> release) : release_(std::move(release)) {}
  Release(const Release&) = delete;
  Release& operator=(const Release&) = delete;
  ~Release() override { release_(); }

 private:
  std::function<void()> release_;
};

}  // namespace

class SimulatedCatalog::Connection final : public Database {
 public:
  Connection(SimulatedCatalog& catalog, Life& life)
      : catalog_(catalog), world_(catalog.world_), real_(*catalog.database_), life_(life) {}

  std::vector<Row> Query(std::string_view sql, const std::vector<Cell>& parameters) override {
    Begin(World::Call::kRead, sql);
    return real_.Query(sql, parameters);
  }

  void Transaction(Access access, const std::function<void()>& body) override {
    constexpr std::array kNames = {"read", "commit", "note"};
    Begin(access == Access::kRead ? World::Call::kRead : World::Call::kWrite, kNames.at(std::to_underlying(access)));
    if (access != Access::kRead) RequireLease();
    real_.Query("SAVEPOINT work", {});
    world_.set_atomic(true);
    try {
      body();
    } catch (...) {
      real_.Query("ROLLBACK TO work", {});
      End();
      throw;
    }
    End();
    if (access == Access::kWrite) catalog_.Sync();
    if (access != Access::kRead) world_.Reply(life_);
  }

  // Its caller waits in real time, so only its first attempt is refused, and the next waits here.
  std::unique_ptr<AdvisoryLock> TryLock(const std::string& name) override {
    world_.RequireAlive(life_);
    const bool times_out = world_.weather().locks_time_out && name != kRebuildLock;
    const auto is_taken = [&] { return !times_out && Lowest(name, kLockNumber, kLockNumber); };
    if (is_taken() && std::exchange(refused_, name) != name) return nullptr;
    for (int64_t turns = 0; is_taken() && (turns < kLockWaitTurnsMax || name == kRebuildLock); turns += 10)
      Begin(World::Call::kRead, "wait for " + name, 10);
    std::unique_ptr<AdvisoryLock> lock = catalog_.Stake({&life_, name, kLockNumber});
    Begin(World::Call::kRead, "lock " + name);
    return lock;
  }

  std::unique_ptr<AdvisoryLock> Hold(const std::string& kind, int64_t number) override {
    Begin(World::Call::kRead, "hold " + kind);
    return catalog_.Stake({&life_, kind, number});
  }

  std::optional<int64_t> LowestHeld(const std::string& kind, int64_t first, int64_t last) override {
    Begin(World::Call::kRead, "look for held " + kind);
    return Lowest(kind, first, last);
  }

  bool HasTable(std::string_view name) override { return real_.HasTable(name); }
  std::string_view serial_key() const override { return real_.serial_key(); }
  int64_t NowMs() override { return real_.NowMs(); }
  std::vector<std::string> CheckIntegrity() override { return real_.CheckIntegrity(); }
  bool Compact(const std::vector<std::string>& tables) override { return real_.Compact(tables); }
  void CopyTo(const std::string& file, void (*make_tables)(Database&)) override { real_.CopyTo(file, make_tables); }

 private:
  void Begin(World::Call call, std::string_view what, int64_t wait_turns = 0) {
    refused_.clear();
    if (wait_turns > 0) world_.Pause(life_, wait_turns);
    world_.Begin(life_, call, what);
  }

  // As PostgreSQL's catalog does for every lease. Here the other locks go unchecked, as the commit must do without
  // them.
  void RequireLease() {
    const auto is_lost = [&](const Claim& claim) { return claim.loser == &life_ && claim.name == kRebuildLock; };
    if (std::ranges::none_of(catalog_.claims_, is_lost)) return;
    ++life_.misfortunes;
    Fail(ErrorKind::kConflict, "the lease was lost");
  }

  void End() {
    world_.set_atomic(false);
    real_.Query("RELEASE work", {});
  }

  std::optional<int64_t> Lowest(const std::string& name, int64_t first, int64_t last) const {
    std::optional<int64_t> lowest;
    for (const Claim& claim : catalog_.claims_) {
      if (claim.owner != nullptr && claim.name == name && first <= claim.number && claim.number <= last)
        lowest = std::min(claim.number, lowest.value_or(last));
    }
    return lowest;
  }

  SimulatedCatalog& catalog_;
  World& world_;
  Database& real_;
  Life& life_;
  std::string refused_;  // The lock that the last call asked for in vain.
};

SimulatedCatalog::SimulatedCatalog(World& world) : world_(world), database_(OpenSqliteInMemory(world)) {
  database_->Query("BEGIN", {});
  world.Expose(*this);
}

std::unique_ptr<Database> SimulatedCatalog::Connect(Life& life) { return std::make_unique<Connection>(*this, life); }

void SimulatedCatalog::Tick() {
  if (world_.dice().OneIn(kCatalogSyncOdds)) Sync();
}

void SimulatedCatalog::LosePower() {
  database_->Query("ROLLBACK", {});
  database_->Query("BEGIN", {});
}

void SimulatedCatalog::LoseLocks(const Life& life, bool keeps_snapshots) {
  for (Claim& claim : claims_) {
    if (claim.owner == &life && !(keeps_snapshots && claim.name == kSnapshotHolds))
      claim.loser = std::exchange(claim.owner, nullptr);
  }
}

void SimulatedCatalog::Sync() {
  database_->Query("COMMIT", {});
  database_->Query("BEGIN", {});
}

std::unique_ptr<AdvisoryLock> SimulatedCatalog::Stake(const Claim& claim) {
  return std::make_unique<Release>([this, place = claims_.insert(claims_.end(), claim)] { claims_.erase(place); });
}

}  // namespace ingot::simulation
