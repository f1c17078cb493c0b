#include "front/lake/lake.h"

#include "engine/query/query.h"
#include "engine/scan/scan_cache.h"
#include "front/lake/transaction.h"
#include "refine/task/pipeline.h"
#include "scale/cluster/remote_tails.h"
#include "storage/auth/callers.h"

namespace ingot {

struct Lake::Shared {
  Shared(std::unique_ptr<ObjectStore> objects, std::unique_ptr<Database> database, const Clock& clock, uint64_t seed,
         const EngineOptions& options)
      : catalog(std::move(database)),
        cluster(catalog.database().is_shared() ? std::make_unique<Cluster>(catalog.database(), metrics) : nullptr),
        store(cluster ? cluster->Place(std::move(objects), metrics) : std::move(objects)),
        ids(clock, seed),
        engine(catalog, *store, fresh, options),
        streams{{catalog.database(), *store, std::min(kNurseryBytesMax, options.MemoryLimitBytes() / 8)}} {
    if (!cluster) return;
    engine.set_query_nodes(cluster->fragments);
    streams.is_own = [this](const std::string& tid) { return cluster->peers.OwnerOf("nursery", tid, true).empty(); };
    streams.gather = [this](const Snapshot& snapshot, const Table& table, Reporter& reporter) {
      return GatherTails(cluster->peers, streams.nursery, *store, snapshot, table, reporter);
    };
  }

  Metrics metrics;
  Catalog catalog;
  std::unique_ptr<Cluster> cluster;
  std::unique_ptr<ObjectStore> store;
  IdSource ids;
  FreshSegmentSlot fresh;
  Engine engine;
  StreamState streams;
  PipelineCache pipelines;
  TransactionTurns turns;
};

Lake::Lake(std::unique_ptr<ObjectStore> store, std::unique_ptr<Database> database, const Clock& clock, uint64_t seed,
           const EngineOptions& engine_options, Reporter& reporter)
    : Lake(std::make_shared<Shared>(std::move(store), std::move(database), clock, seed, engine_options), reporter) {}

Lake::Lake(std::shared_ptr<Shared> shared, Reporter& reporter)
    : shared_(std::move(shared)),
      services_{shared_->catalog, *shared_->store, shared_->ids, shared_->fresh, shared_->metrics, LocalCaller()},
      reporter_(reporter),
      rights_{.caller = LocalCaller()},
      engine_(shared_->engine) {}

Lake Lake::For(Reporter& reporter, Rights rights, Cancellation* cancellation) const {
  Lake lake(shared_, reporter);
  if (rights.caller.empty()) rights.caller = LocalCaller();
  lake.services_.caller = rights.caller;
  lake.rights_ = std::move(rights);
  if (cancellation != nullptr) lake.engine_ = lake.engine_.CancelledBy(*cancellation);
  return lake;
}

StreamState& Lake::stream_state() const { return shared_->streams; }
TransactionTurns& Lake::transaction_turns() const { return shared_->turns; }
Cluster* Lake::cluster() const { return shared_->cluster.get(); }

TaskServices Lake::Tasks() {
  return {services_, engine_, shared_->pipelines, [this] { streams().PublishForReading(); }};
}

void Lake::ClearCaches() const {
  engine_.scan_cache().Clear();
  shared_->fresh.Put(nullptr);
  if (cluster() == nullptr) return;
  std::vector<std::string> keys;
  for (const std::string& key : KnownObjects(database())) keys.insert(keys.end(), {key, IndexKeyOf(key)});
  cluster()->store->CacheOnly(keys);
}

RunLog Lake::Runs() const {
  rights_.RequireWholeLake("follow runs");
  return RunLog(EngineForCaller());
}

std::vector<ResultColumn> Lake::Describe(std::string_view select, const Arguments& parameters,
                                         const Transaction* transaction) const {
  Engine engine = EngineForCaller();
  return CheckQuery(engine, transaction != nullptr ? transaction->Pin(catalog()) : catalog().Pin(), {select},
                    parameters);
}

}  // namespace ingot
