#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "catalog/catalog.h"
#include "segment/fresh_segment.h"
#include "store/object_store.h"

namespace duckdb {
class ClientContext;
class DuckDB;
struct LogicalType;
}  // namespace duckdb

namespace ingot {

struct EngineOptions {
  std::optional<int64_t> memory_limit_bytes;  // Default: half of the machine's.
  std::optional<int> threads;                 // Default: one for each core.
};

// The process's DuckDB, with Ingot's functions, and shut off from all files but the lake's segments. It starts at its
// first use. Thread-safe.
class Engine {
 public:
  Engine(Catalog& catalog, const ObjectStore& store, const FreshSegmentSlot& fresh, EngineOptions options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  Catalog& catalog() { return catalog_; }
  const FreshSegmentSlot& fresh() const { return fresh_; }
  duckdb::DuckDB& duckdb();

  // Until this is called, queries run on their caller's thread alone: handing a small one to another thread costs more
  // than it gains.
  void UseAllThreads();
  bool uses_all_threads() const { return uses_all_threads_; }

  // The type that `sql` spells. `context` must not be running a query.
  const duckdb::LogicalType& TypeNamed(const std::string& sql, duckdb::ClientContext& context);

 private:
  Catalog& catalog_;
  const ObjectStore& store_;
  const FreshSegmentSlot& fresh_;
  EngineOptions options_;
  std::atomic<bool> uses_all_threads_ = false;
  std::mutex mutex_;  // Guards the rest.
  std::unique_ptr<duckdb::DuckDB> duckdb_;
  std::map<std::string, std::unique_ptr<duckdb::LogicalType>> types_;
};

}  // namespace ingot
