#include "engine/view/pairing.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cmath>
#include <duckdb/function/create_sort_key.hpp>

#include "engine/scan/key_set.h"

namespace ingot {
namespace {

// Sums that cancel out leave a rest which has no digit in common with another order's.
void RoundToFloat(duckdb::Vector& numbers, size_t rows) {
  constexpr double kSteps = 1e9;
  duckdb::Vector rounded(duckdb::LogicalType::DOUBLE, rows);
  duckdb::UnaryExecutor::Execute<double, double>(numbers, rounded, rows, [](double number) -> double {
    return static_cast<float>(std::abs(number) < 1 ? std::round(number * kSteps) / kSteps : number);
  });
  numbers.Reference(rounded);
}

void AddMarks(duckdb::DataChunk& chunk, size_t width, bool rounds, std::vector<RowMark>& marks) {
  duckdb::DataChunk values;
  for (size_t column = 0; column < width; ++column) {
    duckdb::Vector& of_column = values.data.emplace_back(chunk.data[column]);
    if (rounds && of_column.GetType() == duckdb::LogicalType::DOUBLE) RoundToFloat(of_column, chunk.size());
  }
  values.SetCardinality(chunk.size());
  const duckdb::OrderModifiers order(duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST);
  duckdb::Vector bytes(duckdb::LogicalType::BLOB, chunk.size());
  duckdb::CreateSortKeyHelpers::CreateSortKey(values, duckdb::vector<duckdb::OrderModifiers>(width, order), bytes);
  bytes.Flatten(chunk.size());
  chunk.data[width].Flatten(chunk.size());
  const std::vector<uint64_t> origins =
      HashKeys(std::array{&chunk.data[width + 1], &chunk.data[width + 2]}, chunk.size());
  for (size_t row = 0; row < chunk.size(); ++row) {
    const duckdb::string_t& of_row = duckdb::FlatVector::GetData<duckdb::string_t>(bytes)[row];
    const XXH128_hash_t hash = XXH3_128bits(of_row.GetData(), of_row.GetSize());
    const int64_t bucket = duckdb::FlatVector::GetData<int64_t>(chunk.data[width])[row];
    marks.push_back({{hash.low64, hash.high64}, static_cast<uint64_t>(bucket), origins[row]});
  }
}

}  // namespace

std::vector<RowMark> MarksOf(std::span<const RowSet* const> sets, size_t width, bool rounds) {
  std::vector<RowMark> marks;
  for (const RowSet* rows : sets) {
    if (rows == nullptr || rows->data->Count() == 0) continue;
    for (duckdb::DataChunk& chunk : rows->data->Chunks()) AddMarks(chunk, width, rounds, marks);
  }
  return marks;
}

void Pairing::Pair(std::span<const RowMark> left, std::span<const RowMark> right, Likeness likeness) {
  const auto key_of = [&](const RowMark& mark) {
    return std::tuple(likeness.values ? mark.values : decltype(mark.values)(), likeness.bucket ? mark.bucket : 0,
                      likeness.origin ? mark.origin : 0);
  };
  const auto unpaired = [&](std::span<const RowMark> marks, const std::vector<int64_t>& partners) {
    std::vector<int64_t> places;
    for (int64_t place = 0; place < std::ssize(marks); ++place) {
      if (partners[place] == kNone) places.push_back(place);
    }
    std::ranges::sort(places, {}, [&](int64_t place) { return std::pair(key_of(marks[place]), place); });
    return places;
  };
  if (!std::ranges::contains(of_left_, kNone) || !std::ranges::contains(of_right_, kNone)) return;
  const std::vector<int64_t> lefts = unpaired(left, of_left_);
  const std::vector<int64_t> rights = unpaired(right, of_right_);
  for (auto one = lefts.begin(), other = rights.begin(); one != lefts.end() && other != rights.end();) {
    const auto order = key_of(left[*one]) <=> key_of(right[*other]);
    if (order == 0) {
      of_left_[*one] = *other;
      of_right_[*other] = *one;
    }
    if (order <= 0) ++one;
    if (order >= 0) ++other;
  }
}

}  // namespace ingot
