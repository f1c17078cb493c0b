#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

#include "base/core/error.h"

namespace ingot::postgres {

// Of a quotient, a product or a root of numerics, as a rule.
constexpr int kNumericPlaces = 20;

// The function kCallFunction of postgres_tree.h, and those that it is replaced by.
void RegisterCalls(duckdb::ExtensionLoader& loader);

// Its parts, in postgres_numbers.cc and postgres_regex.cc.
void RegisterArithmetic(duckdb::ExtensionLoader& loader);
void RegisterRegexFunctions(duckdb::ExtensionLoader& loader);

// Ingot's errors as DuckDB's, which keep their kind on the way out.
template <typename Work>
auto InsideDuckDb(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kData) throw duckdb::InvalidInputException(std::string(error.what()));
    throw duckdb::BinderException(std::string(error.what()));
  }
}

}  // namespace ingot::postgres
