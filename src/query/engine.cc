#include "query/engine.h"

#include <filesystem>

#include "base/ids.h"
#include "query/extensions.h"
#include "sql/tokenizer.h"
#include "sql/tree.h"

namespace ingot {
namespace {

std::unique_ptr<duckdb::DuckDB> Start(const EngineOptions& options, const ObjectStore& store) {
  duckdb::DBConfig config;
  config.options.maximum_memory =
      options.memory_limit_bytes.value_or(duckdb::FileSystem::GetAvailableMemory().GetIndex() / 2);
  if (options.threads) config.options.maximum_threads = *options.threads;
  // Made only when a query spills, and removed at the end.
  config.options.use_temporary_directory = true;
  config.options.temporary_directory =
      std::filesystem::temp_directory_path() / std::format("ingot-spill-{:016x}", IdSource::RandomSeed());
  for (const char* off : {"autoinstall_known_extensions", "autoload_known_extensions", "enable_external_file_cache"}) {
    config.SetOptionByName(off, false);
  }
  auto database = std::make_unique<duckdb::DuckDB>(nullptr, &config);

  duckdb::ExtensionLoader loader(*database->instance, "ingot");
  RegisterStoreFileSystem(loader, store);
  RegisterSegmentScan(loader);
  RegisterRowSetScan(loader);
  RegisterReadJsonl(loader);
  RegisterJsonFunctions(loader);
  RegisterGuardFunctions(loader);
  RegisterTimestampCasts(loader);

  const auto result = duckdb::Connection(*database).Query(
      std::format("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET allowed_directories = [{}]; "
                  "SET enable_external_access = false; SET lock_configuration = true",
                  QuoteString(kStoreScheme)));
  for (duckdb::QueryResult* step = result.get(); step != nullptr; step = step->next.get()) {
    if (step->HasError()) throw FromDuckDb(step->GetErrorObject());
  }
  return database;
}

}  // namespace

Engine::Engine(Catalog& catalog, const ObjectStore& store, EngineOptions options)
    : catalog_(catalog), store_(store), options_(options) {}

Engine::~Engine() = default;

duckdb::DuckDB& Engine::duckdb() {
  const std::scoped_lock lock(mutex_);
  if (!duckdb_) duckdb_ = Start(options_, store_);
  return *duckdb_;
}

const duckdb::LogicalType& Engine::TypeNamed(const std::string& sql, duckdb::ClientContext& context) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<duckdb::LogicalType>& type = types_[sql];
  if (!type) {
    context.RunFunctionInTransaction(
        [&] { type = std::make_unique<duckdb::LogicalType>(duckdb::TransformStringToLogicalType(sql, context)); });
  }
  return *type;
}

}  // namespace ingot
