#include "engine/view/pairing.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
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
    return std::array{likeness.values ? mark.values.first : 0, likeness.values ? mark.values.second : 0,
                      likeness.bucket ? mark.bucket : 0, likeness.origin ? mark.origin : 0};
  };
  if (!std::ranges::contains(of_left_, kNone) || !std::ranges::contains(of_right_, kNone)) return;
  // A hash table with a slot for each key, whose rows on the right are chained in their order.
  struct Slot {
    int64_t like = kNone;  // A row with its key.
    int64_t first_unpaired = kNone;
  };
  std::vector<Slot> slots(std::bit_ceil(2 * right.size()));
  const auto slot_of = [&](const RowMark& mark) -> Slot& {
    const std::array key = key_of(mark);
    for (uint64_t hash = XXH3_64bits(key.data(), sizeof(key));; ++hash) {
      Slot& slot = slots[hash & (slots.size() - 1)];
      if (slot.like == kNone || key_of(right[slot.like]) == key) return slot;
    }
  };
  std::vector<int64_t> next(right.size());
  for (int64_t place = std::ssize(right) - 1; place >= 0; --place) {
    if (of_right_[place] != kNone) continue;
    Slot& slot = slot_of(right[place]);
    next[place] = slot.first_unpaired;
    slot = {place, place};
  }
  for (int64_t place = 0; place < std::ssize(left); ++place) {
    if (of_left_[place] != kNone) continue;
    int64_t& partner = slot_of(left[place]).first_unpaired;
    if (partner == kNone) continue;
    of_left_[place] = partner;
    of_right_[partner] = place;
    partner = next[partner];
  }
}

}  // namespace ingot
