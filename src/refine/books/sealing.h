#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/core/reporter.h"
#include "engine/query/engine.h"
#include "storage/catalog/seals.h"
#include "storage/writer/run.h"

namespace ingot {

struct SealRequest {
  std::string name;
  std::string table;
  std::string condition;  // May be empty.
  // Has all that was acknowledged reach the table, given those that it is made from. Returns what is open in spite of
  // that and is to be put on record, or fails.
  std::function<std::vector<std::string>(const Table& table, const std::set<int64_t>& table_ids)> settle;
};

Seal MakeSeal(const RunServices& services, Engine& engine, const SealRequest& request);

void RemoveSeal(const RunServices& services, const Seal& seal);

// A query for its rows in their own columns, to be run on its `lake`, which a hold must keep.
std::string SealedRowsSql(const Seal& seal, const std::string& condition = "");

struct RowsDigest {
  int64_t rows = 0;
  std::string digest;  // The SHA-256 of those rows in order, as --format ndjson writes them.
};

RowsDigest DigestOfRows(Engine& engine, const Seal& seal);

struct Verification {
  int64_t segments = 0;
  int64_t bytes = 0;
  std::vector<std::string> faults;
};

// Reads all that the seal holds.
Verification VerifySeal(Engine& engine, const Seal& seal);

}  // namespace ingot
