#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/core/cancellation.h"
#include "base/core/machine.h"
#include "storage/auth/rights.h"
#include "storage/catalog/catalog.h"
#include "storage/catalog/table.h"
#include "storage/segment/encoder.h"
#include "storage/store/object_store.h"

namespace duckdb {
class ClientContext;
class DuckDB;
struct LogicalType;
}  // namespace duckdb

namespace ingot {

// Gives the rows of a table that lie above a query's snapshot: its own columns, then `tid` and `origin_row`. It is
// called while the query is planned, and fails with kConflict if the snapshot is too old.
using TailReader = std::function<std::vector<Batch>(const Table& table)>;

class QueryNodes;
class ScanCache;

struct EngineOptions {
  std::optional<int64_t> memory_limit_bytes;  // Default: half of the machine's.
  std::optional<int> threads;                 // Default: one for each core.
  bool scans_everything = false;              // Without bounds and index, which must change no answer.
  bool optimizes = true;                      // With DuckDB's optimiser, which must change none either.
  bool uses_spare_threads = true;             // For tasks to run side by side, and to watch their runs.
  int64_t scan_cache_bytes = 16 << 20;
  std::string trino_url;
  std::string trino_catalog = "ingot";
  std::string trino_user = "ingot";

  int64_t MemoryLimitBytes() const { return memory_limit_bytes ? *memory_limit_bytes : MemoryBytes() / 2; }
};

// The process's DuckDB, with Ingot's functions, and shut off from all files. It starts at its
// first use. Copies share it, and may each work for another caller. Thread-safe.
class Engine {
 public:
  Engine(Catalog& catalog, const ObjectStore& store, const FreshSegmentSlot& fresh, EngineOptions options);

  Engine LimitedTo(Rights rights) const;
  // `cancellation` must outlive the copy.
  Engine CancelledBy(Cancellation& cancellation) const;
  // In its queries, unpublished rows have this `ingest_ms` in place of NULL.
  Engine DatingUnpublishedRows(int64_t ms) const;

  const Rights& rights() const { return rights_; }
  // May be null.
  Cancellation* cancellation() const { return cancellation_; }
  std::optional<int64_t> unpublished_rows_ms() const { return unpublished_rows_ms_; }

  Catalog& catalog();
  const ObjectStore& store() const;
  const EngineOptions& options() const;
  const FreshSegmentSlot& fresh() const;
  ScanCache& scan_cache() const;

  // Null unless the lake is a cluster's. It is set before any query, and outlives the engine.
  QueryNodes* query_nodes() const;
  void set_query_nodes(QueryNodes& nodes);
  duckdb::DuckDB& duckdb();

  // Until this is called, queries run on their caller's thread alone: handing a small one to another thread costs more
  // than it gains. No query may be running at the first call.
  void UseAllThreads();
  bool uses_all_threads() const;

  // The type that `sql` spells. `context` must not be running a query.
  const duckdb::LogicalType& TypeNamed(const std::string& sql, duckdb::ClientContext& context);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  Rights rights_;
  Cancellation* cancellation_ = nullptr;
  std::optional<int64_t> unpublished_rows_ms_;
};

}  // namespace ingot
