#include "landing/bronze_rows.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "base/text.h"
#include "segment/arrow_errors.h"

namespace ingot {
namespace {

// A batch is also what a task takes at a time from memory, and this much stays in the processor's cache meanwhile.
constexpr int64_t kBatchBytes = 384 << 10;
constexpr int64_t kBatchRows = 8192;

}  // namespace

struct BronzeRows::Builders {
  arrow::Int64Builder line;
  arrow::StringBuilder entry;
  arrow::BinaryBuilder raw;
  arrow::StringBuilder eol;
};

BronzeRows::BronzeRows(std::string source, int64_t source_version)
    : source_(std::move(source)), source_version_(source_version), builders_(std::make_unique<Builders>()) {}

BronzeRows::~BronzeRows() = default;

bool BronzeRows::Add(int64_t line_number, const Line& line) {
  // Room for a full batch and its last line, so that growing seldom copies.
  if (builders_->line.length() == 0) OrFail(builders_->entry.ReserveData(kBatchBytes + kBatchBytes / 16));
  const std::string_view text = line.text();
  const bool is_utf8 = IsValidUtf8(text);
  OrFail(builders_->line.Append(line_number));
  OrFail(is_utf8 ? builders_->entry.Append(text) : builders_->entry.Append(ToValidUtf8(text)));
  const bool entry_is_exact = is_utf8 && text.size() == line.content.size();
  OrFail(entry_is_exact ? builders_->raw.AppendNull() : builders_->raw.Append(line.content));
  OrFail(builders_->eol.Append(line.ending));
  return is_utf8;
}

bool BronzeRows::IsFull() const {
  return builders_->line.length() >= kBatchRows || builders_->entry.value_data_length() >= kBatchBytes;
}

Batch BronzeRows::Take() {
  const int64_t rows = builders_->line.length();
  return BatchOf({OrFail(arrow::MakeArrayFromScalar(arrow::StringScalar(source_), rows)),
                  OrFail(builders_->line.Finish()), OrFail(builders_->entry.Finish()), OrFail(builders_->raw.Finish()),
                  OrFail(arrow::MakeArrayFromScalar(arrow::Int64Scalar(source_version_), rows)),
                  OrFail(builders_->eol.Finish())});
}

}  // namespace ingot
