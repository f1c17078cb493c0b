#include "engine/scan/path_casts.h"

namespace ingot {
namespace {

// A value for each text, and one more that is NULL.
struct CastTexts {
  size_t width;
  std::vector<char> values;
  std::vector<uint8_t> is_valid;
};

CastTexts CastEach(std::span<const std::string_view> texts, const duckdb::LogicalType& type,
                   duckdb::ClientContext& context) {
  const size_t width = duckdb::GetTypeIdSize(type.InternalType());
  CastTexts cast = {width, std::vector<char>(width * (texts.size() + 1)), std::vector<uint8_t>(texts.size() + 1)};
  duckdb::Vector source(duckdb::LogicalType::VARCHAR);
  for (size_t first = 0; first < texts.size(); first += STANDARD_VECTOR_SIZE) {
    const size_t count = std::min<size_t>(STANDARD_VECTOR_SIZE, texts.size() - first);
    std::ranges::transform(texts.subspan(first, count), duckdb::FlatVector::GetData<duckdb::string_t>(source),
                           [](std::string_view text) { return duckdb::string_t(text.data(), text.size()); });
    duckdb::Vector result(type);
    std::string ignored;
    duckdb::VectorOperations::TryCast(context, source, result, count, &ignored);
    result.Flatten(count);
    std::memcpy(&cast.values[first * width], duckdb::FlatVector::GetData(result), count * width);
    for (size_t index = 0; index < count; ++index)
      cast.is_valid[first + index] = !duckdb::FlatVector::IsNull(result, index);
  }
  return cast;
}

std::shared_ptr<const GroupColumn> SpreadOverRows(const CastTexts& cast, std::span<const uint32_t> indices,
                                                  const duckdb::LogicalType& type) {
  DecodedChunk chunk = {.items = indices.size(), .validity = std::vector<uint64_t>((indices.size() + 63) / 64)};
  char* const values = chunk.bytes.Extend(indices.size() * cast.width);
  size_t valid = 0;
  for (size_t row = 0; row < indices.size(); ++row) {
    const char* const value = &cast.values[indices[row] * cast.width];
    cast.width == 8 ? std::memcpy(values + 8 * row, value, 8)
                    : std::memcpy(values + cast.width * row, value, cast.width);
    chunk.validity[row / 64] |= uint64_t{cast.is_valid[indices[row]]} << row % 64;
    valid += cast.is_valid[indices[row]];
  }
  if (valid == 0) return std::make_shared<GroupColumn>(duckdb::Value(type));
  if (valid == indices.size()) chunk.validity.clear();
  return std::make_shared<GroupColumn>(GroupColumn::OfNumbers(std::move(chunk), type));
}

std::shared_ptr<const GroupColumn> NoTexts() {
  return std::make_shared<GroupColumn>(duckdb::Value(duckdb::LogicalType::VARCHAR));
}

}  // namespace

CastColumns::CastColumns(DecodedChunk texts, const duckdb::LogicalType& type, duckdb::ClientContext& context) {
  const size_t count = texts.texts.size();
  const CastTexts cast = CastEach(texts.texts, type, context);
  cast_ = SpreadOverRows(cast, texts.indices, type);
  if (!std::ranges::contains(std::span(cast.is_valid).first(count), 0)) {
    uncast_ = NoTexts();
    return;
  }
  const auto or_extreme = [&](bool is_greatest) {
    CastTexts filled = cast;
    duckdb::Vector extreme(ExtremeOf(type, is_greatest));
    for (size_t index = 0; index < count; ++index) {
      if (std::exchange(filled.is_valid[index], 1) == 0)
        std::memcpy(&filled.values[index * cast.width], duckdb::ConstantVector::GetData(extreme), cast.width);
    }
    return SpreadOverRows(filled, texts.indices, type);
  };
  if (IsBoundedInScan(type)) {
    or_least_ = or_extreme(false);
    or_greatest_ = or_extreme(true);
  }
  std::ranges::replace_if(texts.indices, [&](uint32_t index) { return cast.is_valid[index] != 0; }, count);
  uncast_ = std::make_shared<GroupColumn>(GroupColumn::OfTexts(std::move(texts), duckdb::LogicalType::VARCHAR));
}

CastColumns::CastColumns(DecodedChunk numbers, const duckdb::LogicalType& type) : uncast_(NoTexts()) {
  if (type.InternalType() == duckdb::PhysicalType::INT32) {
    ByteWriter narrow;
    auto* const values = reinterpret_cast<int32_t*>(narrow.Extend(numbers.items * sizeof(int32_t)));
    std::copy_n(reinterpret_cast<const int64_t*>(numbers.bytes.data()), numbers.items, values);
    numbers.bytes = std::move(narrow);
  }
  cast_ = std::make_shared<GroupColumn>(GroupColumn::OfNumbers(std::move(numbers), type));
}

std::shared_ptr<const GroupColumn> CastColumns::In(PathColumn::Form form) const {
  if (form == PathColumn::Form::kUncast) return uncast_;
  if (form == PathColumn::Form::kCast || !or_least_) return cast_;
  return form == PathColumn::Form::kCastOrLeast ? or_least_ : or_greatest_;
}

int64_t CastColumns::memory_bytes() const {
  return cast_->memory_bytes() * (or_least_ ? 3 : 1) + uncast_->memory_bytes();
}

}  // namespace ingot
