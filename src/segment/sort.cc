#include "segment/sort.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <limits>

#include "segment/arrow_errors.h"

namespace ingot {
namespace {

struct Place {
  int64_t key;
  int32_t batch;
  int32_t row;
};

// Rows that are neighbours both before and after sorting. Logs come nearly in order, so these are long and few.
struct Stretch {
  int32_t batch;
  int32_t first_row;
  int32_t rows;
};

std::vector<Place> PlacesOf(int column, std::span<const Batch> batches) {
  std::vector<Place> places;
  for (int32_t batch = 0; batch < std::ssize(batches); ++batch) {
    const arrow::ArraySpan keys(*batches[batch]->column_data(column));
    const bool is_date = keys.type->byte_width() == sizeof(int32_t);
    for (int32_t row = 0; row < keys.length; ++row) {
      const int64_t key = is_date ? keys.GetValues<int32_t>(1)[row] : keys.GetValues<int64_t>(1)[row];
      places.push_back({keys.IsNull(row) ? std::numeric_limits<int64_t>::max() : key, batch, row});
    }
  }
  return places;
}

std::shared_ptr<arrow::Array> Gather(int column, std::span<const Batch> batches, std::span<const Stretch> stretches,
                                     int64_t rows) {
  std::vector<arrow::ArraySpan> parts;
  parts.reserve(batches.size());
  for (const Batch& batch : batches) parts.emplace_back(*batch->column_data(column));
  const auto& type = batches.front()->column_data(column)->type;
  if (std::ranges::all_of(parts, [](const arrow::ArraySpan& part) { return part.GetNullCount() == part.length; })) {
    return OrFail(arrow::MakeArrayOfNull(type, rows));
  }
  const auto builder = OrFail(arrow::MakeBuilder(type));
  OrFail(builder->Reserve(rows));
  if (arrow::is_binary_like(builder->type()->id())) {
    int64_t bytes = 0;
    for (const arrow::ArraySpan& part : parts) bytes += part.buffers[2].size;
    OrFail(static_cast<arrow::BinaryBuilder&>(*builder).ReserveData(bytes));
  }
  for (const Stretch& stretch : stretches)
    OrFail(builder->AppendArraySlice(parts[stretch.batch], stretch.first_row, stretch.rows));
  return OrFail(builder->Finish());
}

}  // namespace

std::vector<Batch> SortedBy(int column, std::span<const Batch> batches) {
  std::vector<Place> places = PlacesOf(column, batches);
  if (std::ranges::is_sorted(places, {}, &Place::key)) return {batches.begin(), batches.end()};
  std::ranges::stable_sort(places, {}, &Place::key);
  std::vector<Stretch> stretches;
  for (const Place& place : places) {
    const Stretch* last = stretches.empty() ? nullptr : &stretches.back();
    if (last == nullptr || last->batch != place.batch || last->first_row + last->rows != place.row) {
      stretches.push_back({place.batch, place.row, 0});
    }
    ++stretches.back().rows;
  }
  std::vector<std::shared_ptr<arrow::Array>> columns(batches.front()->num_columns());
  for (int index = 0; auto& values : columns) values = Gather(index++, batches, stretches, std::ssize(places));
  return {BatchOf(std::move(columns))};
}

std::vector<std::vector<Batch>> SplitBy(int column, std::span<const Batch> batches, TimeSplit split) {
  constexpr int64_t kNull = std::numeric_limits<int64_t>::max();
  std::vector<std::vector<Batch>> pieces;
  if (batches.empty()) return pieces;
  const std::vector<Batch> sorted = SortedBy(column, batches);
  int64_t piece_start = 0;
  for (const Batch& batch : sorted) {
    int32_t taken = 0;
    const auto take = [&](int32_t end) {
      if (end > taken) pieces.back().push_back(batch->Slice(taken, end - taken));
      taken = end;
    };
    for (const Place& place : PlacesOf(column, {&batch, 1})) {
      const bool is_too_late = piece_start < split.cutoff
                                   ? place.key >= split.cutoff
                                   : static_cast<uint64_t>(place.key) - piece_start > static_cast<uint64_t>(split.span);
      const bool is_first_null = place.key == kNull && piece_start != kNull;
      if (!pieces.empty() && !is_first_null && (!is_too_late || pieces.size() >= kMergePiecesMax - 1)) continue;
      take(place.row);
      pieces.emplace_back();
      piece_start = place.key;
    }
    take(static_cast<int32_t>(batch->num_rows()));
  }
  return pieces;
}

}  // namespace ingot
