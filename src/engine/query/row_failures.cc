#include "engine/query/row_failures.h"

#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/core/text.h"

namespace ingot {

void RowFailures::Note(int64_t row_id, const std::string& error) {
  constexpr size_t kErrorBytesMax = 500;
  if (set_aside_.contains(row_id)) return;
  const std::scoped_lock lock(mutex_);
  if (set_aside_.size() + new_.size() >= kRejectsPerRunMax && !new_.contains(row_id)) {
    Fail(ErrorKind::kLimit, "more than {} would be rejected in one run, which is the limit; one of the errors: {}",
         Count(kRejectsPerRunMax, "row"), Abbreviate(error, kErrorBytesMax));
  }
  new_.try_emplace(row_id, Abbreviate(error, kErrorBytesMax));
}

bool RowFailures::Note(const duckdb::Value& row_ids, const std::string& error) {
  if (row_ids.IsNull()) return false;
  const auto& ids = duckdb::ListValue::GetChildren(row_ids);
  for (const duckdb::Value& row_id : ids) Note(row_id.GetValue<int64_t>(), error);
  return !ids.empty();
}

bool RowFailures::HasNew() const {
  const std::scoped_lock lock(mutex_);
  return !new_.empty();
}

bool RowFailures::IsFull() const {
  const std::scoped_lock lock(mutex_);
  return set_aside_.size() + new_.size() >= kRejectsPerRunMax;
}

void RowFailures::SetAside() {
  const std::scoped_lock lock(mutex_);
  set_aside_.merge(new_);
}

}  // namespace ingot
