#include "storage/segment/line_times.h"

#include "base/core/time.h"

namespace ingot {

void LineTimes::Add(const DecodedChunk& values) {
  std::vector<bool> is_time(values.texts.size() + 1);
  for (size_t index = 0; index < values.texts.size(); ++index) {
    std::optional<int64_t> micros = ParseTimestamp(values.texts[index]);
    are_all_casts_ &= micros.has_value();
    if (!micros) micros = ParseEpochTime(values.texts[index]);
    is_time[index] = micros.has_value();
    min_ = std::min(min_, micros.value_or(min_));
    max_ = std::max(max_, micros.value_or(max_));
  }
  untimed_ += std::ranges::count_if(values.indices, [&](uint32_t index) { return !is_time[index]; });
}

void LineTimes::Add(const LineTimes& other) {
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  untimed_ += other.untimed_;
  are_all_casts_ &= other.are_all_casts_;
}

void LineTimes::NoteIn(const TimePath& time, SegmentBounds& bounds) const {
  ColumnBounds own = {.nulls = untimed_};
  if (min_ <= max_) own = {min_, max_, untimed_};
  bounds[time.times_field()] = own;
  if (are_all_casts_) bounds[time.casts_field()] = own;
}

}  // namespace ingot
