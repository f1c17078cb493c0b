#include "segment/batch_builder.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>
#include <arrow/array/util.h>

#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "segment/arrow_errors.h"

namespace ingot {
namespace {

constexpr int64_t kBatchRows = 8192;
constexpr size_t kBatchBytes = 2 << 20;
constexpr int64_t kBytesOfAnyArray = 500;

std::shared_ptr<arrow::DataType> TypeNamed(const std::string& name) {
  static const std::map<std::string, std::shared_ptr<arrow::DataType>> kTypes = {
      {"VARCHAR", arrow::utf8()},
      {"JSON", arrow::utf8()},
      {"BLOB", arrow::binary()},
      {"BOOLEAN", arrow::boolean()},
      {"INTEGER", arrow::int32()},
      {"BIGINT", arrow::int64()},
      {"TIMESTAMP", arrow::timestamp(arrow::TimeUnit::MICRO)},
      {"DOUBLE", arrow::float64()},
      {"BIGINT[]", arrow::list(arrow::int64())},
      {"DOUBLE[]", arrow::list(arrow::float64())}};
  return kTypes.at(name);
}

// Zeros serve as the validity, the offsets and the values of any column of NULLs.
std::shared_ptr<arrow::ArrayData> Nulls(const std::shared_ptr<arrow::DataType>& type, int64_t rows) {
  static const std::vector<int64_t> kZeros(kBatchRows + 1);
  arrow::BufferVector buffers(arrow::is_binary_like(type->id()) ? 3 : 2, arrow::Buffer::Wrap(kZeros.data(), rows + 1));
  auto nulls = arrow::ArrayData::Make(type, rows, std::move(buffers), rows);
  if (type->id() == arrow::Type::LIST) nulls->child_data.push_back(Nulls(type->field(0)->type(), 0));
  return nulls;
}

void AppendNumber(arrow::ArrayBuilder& builder, arrow::Type::type type, int64_t number) {
  switch (type) {
    case arrow::Type::BOOL:
      return OrFail(static_cast<arrow::BooleanBuilder&>(builder).Append(number != 0));
    case arrow::Type::INT32:
      return OrFail(static_cast<arrow::Int32Builder&>(builder).Append(static_cast<int32_t>(number)));
    case arrow::Type::DOUBLE:
      return OrFail(static_cast<arrow::DoubleBuilder&>(builder).Append(std::bit_cast<double>(number)));
    case arrow::Type::TIMESTAMP:
      return OrFail(static_cast<arrow::TimestampBuilder&>(builder).Append(number));
    default:
      Check(type == arrow::Type::INT64);
      return OrFail(static_cast<arrow::Int64Builder&>(builder).Append(number));
  }
}

}  // namespace

struct BatchBuilder::Column {
  std::shared_ptr<arrow::DataType> type;
  std::unique_ptr<arrow::ArrayBuilder> values;  // Null until a row of this batch has one.
  int64_t rows = 0;
};

BatchBuilder::BatchBuilder(std::span<const std::string> types) {
  for (const std::string& type : types) columns_.push_back({TypeNamed(type)});
}

BatchBuilder::~BatchBuilder() = default;

void BatchBuilder::SetBytes(size_t column, std::string_view bytes) {
  const Column& target = AtThisRow(column);
  bytes_ += bytes.size();
  if (target.type->id() != arrow::Type::LIST)
    return OrFail(static_cast<arrow::BinaryBuilder&>(*target.values).Append(bytes));
  auto& list = static_cast<arrow::ListBuilder&>(*target.values);
  OrFail(list.Append());
  for (int64_t item = 0; !bytes.empty(); bytes.remove_prefix(sizeof(item))) {
    std::memcpy(&item, bytes.data(), sizeof(item));
    AppendNumber(*list.value_builder(), target.type->field(0)->type()->id(), item);
  }
}

void BatchBuilder::SetNumber(size_t column, int64_t number) {
  const Column& target = AtThisRow(column);
  AppendNumber(*target.values, target.type->id(), number);
}

void BatchBuilder::EndRow() {
  if (++rows_ == kBatchRows || bytes_ >= kBatchBytes) EndBatch();
}

size_t BatchBuilder::column_count() const { return columns_.size(); }

std::vector<Batch> BatchBuilder::Take() {
  if (rows_ > 0) EndBatch();
  return std::exchange(batches_, {});
}

BatchBuilder::Column& BatchBuilder::AtThisRow(size_t column) {
  Column& target = columns_[column];
  if (!target.values) target.values = OrFail(arrow::MakeBuilder(target.type));
  if (target.rows != rows_) {
    Check(target.rows < rows_);
    OrFail(target.values->AppendNulls(rows_ - target.rows));
  }
  target.rows = rows_ + 1;
  return target;
}

void BatchBuilder::EndBatch() {
  arrow::ArrayVector arrays;
  for (Column& column : columns_) {
    if (column.values) OrFail(column.values->AppendNulls(rows_ - column.rows));
    arrays.push_back(column.values ? OrFail(column.values->Finish()) : arrow::MakeArray(Nulls(column.type, rows_)));
    column.values.reset();
    column.rows = 0;
  }
  batches_.push_back(BatchOf(std::move(arrays)));
  earlier_bytes_ += BatchBytes(*batches_.back()) + std::ssize(columns_) * kBytesOfAnyArray;
  rows_ = 0;
  bytes_ = 0;
}

}  // namespace ingot
