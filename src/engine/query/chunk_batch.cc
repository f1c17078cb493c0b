#include "engine/query/chunk_batch.h"

#include "storage/columnar/array_builder.h"
#include "storage/columnar/dictionary.h"

namespace ingot {
namespace {

using duckdb::LogicalTypeId;
using duckdb::Vector;

TypeKind TypeKindOf(const duckdb::LogicalType& type) {
  switch (type.id()) {
    case LogicalTypeId::BOOLEAN:
      return TypeKind::kBoolean;
    case LogicalTypeId::FLOAT:
    case LogicalTypeId::DOUBLE:
      return TypeKind::kFloat;
    case LogicalTypeId::DECIMAL:
      return TypeKind::kDecimal;
    case LogicalTypeId::DATE:
      return TypeKind::kDate;
    case LogicalTypeId::TIME:
      return TypeKind::kTime;
    case LogicalTypeId::TIMESTAMP:
      return TypeKind::kTimestamp;
    case LogicalTypeId::TIMESTAMP_TZ:
      return TypeKind::kTimestampUtc;
    case LogicalTypeId::VARCHAR:
      return TypeKind::kText;
    case LogicalTypeId::BLOB:
      return TypeKind::kBlob;
    case LogicalTypeId::LIST:
      return TypeKind::kList;
    case LogicalTypeId::MAP:
      return TypeKind::kMap;
    case LogicalTypeId::STRUCT:
      return TypeKind::kStruct;
    default:
      Check(type.IsIntegral());
      return type.IsUnsigned() ? TypeKind::kUnsigned : TypeKind::kSigned;
  }
}

ValueType ValueTypeOf(const duckdb::LogicalType& type) {
  ValueType own = {TypeKindOf(type)};
  if (!type.IsNested() && !own.IsBytes()) own.width = duckdb::GetTypeIdSize(type.InternalType());
  if (own.kind == TypeKind::kDecimal) type.GetDecimalProperties(own.precision, own.scale);
  return own;
}

Array ArrayOf(Vector& values, size_t rows);

// Calls `append` with the index of each row that is not NULL.
template <typename Append>
void ForEachValue(const duckdb::UnifiedVectorFormat& values, size_t rows, ArrayBuilder& builder, const Append& append) {
  for (size_t row = 0; row < rows; ++row) {
    const size_t index = values.sel->get_index(row);
    if (!values.validity.RowIsValid(index)) continue;
    if (builder.rows() < row) builder.AppendNulls(row - builder.rows());
    append(index);
  }
  builder.AppendNulls(rows - builder.rows());
}

Array NestedArrayOf(Vector& given, size_t rows) {
  Vector values(given);
  values.Flatten(rows);
  duckdb::UnifiedVectorFormat unified;
  values.ToUnifiedFormat(rows, unified);
  ArrayBuilder builder(ValueTypeOf(values.GetType()));
  std::vector<Array> children;
  if (builder.type().kind == TypeKind::kStruct) {
    ForEachValue(unified, rows, builder, [&](size_t) { builder.AppendItems(0); });
    for (const auto& field : duckdb::StructVector::GetEntries(values)) {
      children.push_back(ArrayOf(*field, rows));
      children.back().name = duckdb::StructType::GetChildName(values.GetType(), children.size() - 1);
    }
    return builder.Finish(std::move(children));
  }
  std::vector<duckdb::sel_t> chosen;
  ForEachValue(unified, rows, builder, [&](size_t index) {
    const duckdb::list_entry_t list = unified.GetData<duckdb::list_entry_t>()[index];
    builder.AppendItems(list.length);
    for (size_t item = list.offset; item < list.offset + list.length; ++item) chosen.push_back(item);
  });
  Vector& all_items = duckdb::ListVector::GetEntry(values);
  Vector items(all_items.GetType(), std::max<size_t>(1, chosen.size()));
  if (!chosen.empty())
    duckdb::VectorOperations::Copy(all_items, items, duckdb::SelectionVector(chosen.data()), chosen.size(), 0, 0);
  children.push_back(ArrayOf(items, chosen.size()));
  if (builder.type().kind == TypeKind::kMap) {
    children = std::vector(children.front().children);
    children.front().type.is_required = true;
  }
  return builder.Finish(std::move(children));
}

// Each text once, if they repeat much.
std::optional<Array> ArrayOfFewTexts(const duckdb::UnifiedVectorFormat& values, size_t rows, ValueType type) {
  constexpr size_t kTrialRows = 64;
  constexpr uint32_t kNull = UINT32_MAX;
  if (rows < kTrialRows) return std::nullopt;
  const auto* texts = values.GetData<duckdb::string_t>();
  Dictionary dictionary;
  std::vector<uint32_t> places(rows, kNull);
  // A scan's dictionary has each text once, which then need not be read again. By one more than its index.
  std::array<std::pair<uint32_t, uint32_t>, 512> recent = {};
  size_t seen = 0;
  for (size_t row = 0; row < rows; ++row) {
    const size_t index = values.sel->get_index(row);
    if (!values.validity.RowIsValid(index)) continue;
    auto& [known_index, place] = recent[index % recent.size()];
    if (std::exchange(known_index, index + 1) != index + 1)
      place = dictionary.IndexOf({texts[index].GetData(), texts[index].GetSize()});
    places[row] = place;
    ++seen;
    if (seen % kTrialRows == 0 && dictionary.values().size() * 8 > seen * 7) return std::nullopt;
  }
  ArrayBuilder distinct(type);
  distinct.Reserve(dictionary.values().size() + 1, dictionary.bytes());
  for (const std::string_view text : dictionary.values()) distinct.AppendBytes(text);
  if (seen < rows) {
    std::ranges::replace(places, kNull, static_cast<uint32_t>(distinct.rows()));
    distinct.AppendNulls(1);
  }
  return Chosen(distinct.Finish(), std::move(places));
}

Array ArrayOf(Vector& values, size_t rows) {
  if (values.GetType().IsNested()) return NestedArrayOf(values, rows);
  if (values.GetType().id() == LogicalTypeId::UUID) {
    Vector texts(duckdb::LogicalType::VARCHAR, std::max<size_t>(1, rows));
    duckdb::VectorOperations::DefaultCast(values, texts, rows);
    return ArrayOf(texts, rows);
  }
  if (rows > 1 && values.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR)
    return Repeated(ArrayOf(values, 1), rows);
  duckdb::UnifiedVectorFormat unified;
  values.ToUnifiedFormat(rows, unified);
  ArrayBuilder builder(ValueTypeOf(values.GetType()));
  if (!builder.type().IsBytes()) {
    builder.Reserve(rows, 0);
    ForEachValue(unified, rows, builder, [&](size_t index) {
      builder.AppendFixed(reinterpret_cast<const char*>(unified.data) + index * builder.type().width);
    });
    return builder.Finish();
  }
  if (std::optional<Array> few = ArrayOfFewTexts(unified, rows, builder.type())) return std::move(*few);
  const auto* texts = unified.GetData<duckdb::string_t>();
  size_t bytes = 0;
  for (size_t row = 0; row < rows; ++row) {
    const size_t index = unified.sel->get_index(row);
    if (unified.validity.RowIsValid(index)) bytes += texts[index].GetSize();
  }
  builder.Reserve(rows, bytes);
  ForEachValue(unified, rows, builder,
               [&](size_t index) { builder.AppendBytes({texts[index].GetData(), texts[index].GetSize()}); });
  return builder.Finish();
}

}  // namespace

Batch BatchOf(duckdb::DataChunk& chunk) {
  std::vector<Array> columns;
  columns.reserve(chunk.ColumnCount());
  for (Vector& values : chunk.data) columns.push_back(ArrayOf(values, chunk.size()));
  return BatchOf(std::move(columns));
}

}  // namespace ingot
