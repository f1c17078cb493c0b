#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/query/result.h"
#include "intake/stream/nursery.h"

namespace ingot {

// SQL for what a user gave as --where. Fails unless it can be nothing but a condition.
std::string ConditionIn(const std::string& where);

// What tail and search share.

// SQL for the time that they go by. It is NULL for an unpublished row that has none of its own.
std::string TimeOfRows(const Table& table);

struct RowFilter {
  std::optional<std::string> where;
  std::optional<int64_t> since_ms;
  std::optional<int64_t> until_ms;

  // SQL, all of which a row must meet.
  std::vector<std::string> Conditions(const Table& table, const Unpublished& tail) const;
};

// Makes one result of several with the same columns, and leaves its End to the caller.
class Continuation final : public ResultSink {
 public:
  explicit Continuation(ResultSink& sink) : sink_(sink) {}

  int64_t rows() const { return rows_; }

  void Begin(std::span<const ResultColumn> columns) override {
    if (!std::exchange(has_begun_, true)) sink_.Begin(columns);
  }
  void Row(ResultRow row) override {
    ++rows_;
    sink_.Row(row);
  }

 private:
  ResultSink& sink_;
  bool has_begun_ = false;
  int64_t rows_ = 0;
};

}  // namespace ingot
