#include "engine/query/engine.h"

#include <duckdb/main/extension_helper.hpp>
#include <duckdb/parallel/task_scheduler.hpp>

#include <filesystem>

#include "base/core/ids.h"
#include "engine/query/extensions.h"
#include "engine/query/file_functions.h"
#include "engine/query/gathering.h"
#include "engine/query/postgres_calls.h"
#include "engine/query/query_watch.h"
#include "engine/query/recursive_functions.h"
#include "engine/query/unrounded_decimals.h"
#include "engine/scan/scan_cache.h"
#include "engine/sql/tokenizer.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

std::unique_ptr<duckdb::DuckDB> StartDuckDb(const EngineOptions& options) {
  duckdb::DBConfig config;
  config.options.maximum_memory = options.MemoryLimitBytes();
  config.options.maximum_threads = 1;
  // Made only when a query spills, and removed at the end.
  config.options.use_temporary_directory = true;
  config.options.temporary_directory =
      std::filesystem::temp_directory_path() / std::format("ingot-spill-{:016x}", IdSource::RandomSeed());
  for (const char* off : {"autoinstall_known_extensions", "autoload_known_extensions", "enable_external_file_cache"}) {
    config.SetOptionByName(off, false);
  }
  // Its other plan, for few rows, can mix up columns.
  config.SetOptionByName("asof_loop_join_threshold", duckdb::Value::UBIGINT(0));
  config.options.load_extensions = false;
  config.options.disabled_optimizers = FaultyOptimizers();
  WatchQueries(config, options.MemoryLimitBytes());
  auto database = std::make_unique<duckdb::DuckDB>(nullptr, &config);

  duckdb::ExtensionLoader loader(*database->instance, "ingot");
  // Of two casts between the same types, the one registered first counts.
  RegisterTimestampCasts(loader);
  RegisterNumberCasts(loader);
  RegisterNestedJsonCasts(loader);
  for (const char* built_in : {"core_functions", "json", "icu"}) {
    duckdb::ExtensionHelper::LoadExtension(*database, built_in);
  }

  BoundRecursiveFunctions(loader);
  UseOwnCastsInFromJson(loader);
  RegisterSegmentScan(loader);
  RegisterOptimizerGuards(loader);
  RegisterPathPushdown(loader);
  RegisterFunctionGuards(loader);
  RegisterMemoryScan(loader);
  RegisterRowSetScan(loader);
  RegisterQueryLogScan(loader);
  RegisterGatherScan(loader);
  RegisterReadJsonl(loader);
  RegisterReadCsv(loader);
  RegisterJsonFunctions(loader);
  RegisterGuardFunctions(loader);
  RegisterSearchFunctions(loader);
  RegisterMetricFunctions(loader);
  RegisterDecimalFunctions(loader);
  RegisterUnroundedDecimals(loader);
  RegisterTimeFunctions(loader);
  postgres::RegisterCalls(loader);

  const auto result = duckdb::Connection(*database).Query(
      "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; "
      "SET enable_external_access = false; SET lock_configuration = true");
  for (duckdb::QueryResult* step = result.get(); step != nullptr; step = step->next.get()) {
    if (step->HasError()) throw FromDuckDb(step->GetErrorObject());
  }
  return database;
}

}  // namespace

struct Engine::Shared {
  Catalog& catalog;
  const ObjectStore& store;
  const FreshSegmentSlot& fresh;
  EngineOptions options;
  QueryNodes* query_nodes = nullptr;
  ScanCache scan_cache{options.scan_cache_bytes};
  std::atomic<bool> uses_all_threads = false;
  std::mutex mutex;  // Guards the rest.
  std::unique_ptr<duckdb::DuckDB> duckdb;
  std::map<std::string, std::unique_ptr<duckdb::LogicalType>> types;
};

Engine::Engine(Catalog& catalog, const ObjectStore& store, const FreshSegmentSlot& fresh, EngineOptions options)
    : shared_(std::make_shared<Shared>(catalog, store, fresh, std::move(options))) {}

Engine Engine::LimitedTo(Rights rights) const {
  Engine copy = *this;
  copy.rights_ = std::move(rights);
  return copy;
}

Engine Engine::CancelledBy(Cancellation& cancellation) const {
  Engine copy = *this;
  copy.cancellation_ = &cancellation;
  return copy;
}

Engine Engine::DatingUnpublishedRows(int64_t ms) const {
  Engine copy = *this;
  copy.unpublished_rows_ms_ = ms;
  return copy;
}

Catalog& Engine::catalog() { return shared_->catalog; }
const ObjectStore& Engine::store() const { return shared_->store; }
const EngineOptions& Engine::options() const { return shared_->options; }
const FreshSegmentSlot& Engine::fresh() const { return shared_->fresh; }
ScanCache& Engine::scan_cache() const { return shared_->scan_cache; }

QueryNodes* Engine::query_nodes() const { return shared_->query_nodes; }
void Engine::set_query_nodes(QueryNodes& nodes) { shared_->query_nodes = &nodes; }
bool Engine::uses_all_threads() const { return shared_->uses_all_threads; }

duckdb::DuckDB& Engine::duckdb() {
  const std::scoped_lock lock(shared_->mutex);
  if (!shared_->duckdb) shared_->duckdb = StartDuckDb(shared_->options);
  return *shared_->duckdb;
}

void Engine::UseAllThreads() {
  duckdb::DatabaseInstance& instance = *duckdb().instance;
  if (shared_->uses_all_threads.exchange(true)) return;
  const idx_t threads =
      shared_->options.threads.value_or(instance.config.GetSystemMaxThreads(*duckdb::FileSystem::CreateLocal()));
  instance.config.options.maximum_threads = threads;
  instance.GetScheduler().SetThreads(threads, /*external_threads=*/1);
  instance.GetScheduler().RelaunchThreads();
}

const duckdb::LogicalType& Engine::TypeNamed(const std::string& sql, duckdb::ClientContext& context) {
  const std::scoped_lock lock(shared_->mutex);
  if (const auto known = shared_->types.find(sql); known != shared_->types.end()) return *known->second;
  duckdb::LogicalType type;
  context.RunFunctionInTransaction([&] { type = duckdb::TransformStringToLogicalType(sql, context); });
  return *(shared_->types[sql] = std::make_unique<duckdb::LogicalType>(std::move(type)));
}

}  // namespace ingot
