#include "intake/landing/bronze_rows.h"

#include <algorithm>
#include <ranges>

namespace ingot {
namespace {

// A batch is also what a task takes at a time from memory, and this much stays in the processor's cache meanwhile.
constexpr size_t kBatchBytes = 384 << 10;
constexpr size_t kBatchRows = 8192;

}  // namespace

BronzeRows::BronzeRows(std::string_view source, int64_t source_version, int64_t expected_bytes, std::string tid)
    : tid_(std::move(tid)), source_(RepeatedText(source, 1)), source_version_(RepeatedBigint(source_version, 1)) {
  entry_.Reserve(0, std::min<size_t>(expected_bytes, kBatchBytes + kBatchBytes / 16));
}

void BronzeRows::Add(const Record& record, std::optional<std::string_view> raw, int64_t number) {
  origin_rows_.AppendNumber(number);
  line_.AppendNumber(record.line);
  entry_.AppendBytes(record.text);
  if (raw) {
    raw_.AppendNulls(line_.rows() - 1 - raw_.rows());
    raw_.AppendBytes(*raw);
  }
  eol_.AppendBytes(record.eol);
}

bool BronzeRows::IsFull() const {
  return line_.rows() >= kBatchRows || entry_.value_bytes() + raw_.value_bytes() >= kBatchBytes;
}

Batch BronzeRows::Take() {
  const size_t rows = line_.rows();
  const bool was_full = IsFull();
  if (raw_.rows() > 0) raw_.AppendNulls(rows - raw_.rows());
  Array eol = eol_.Finish();
  const bool ends_alike = rows > 0 && std::ranges::all_of(std::views::iota(size_t{1}, rows), [&](size_t row) {
                            return std::ranges::equal(eol.BytesAt(row), eol.BytesAt(0),
                                                      [](char left, char right) { return left == right; });
                          });
  Batch batch =
      BatchOf({Repeated(source_, rows), line_.Finish(), entry_.Finish(),
               raw_.rows() > 0 ? raw_.Finish() : NullArray(kBlobType, rows), Repeated(source_version_, rows),
               ends_alike ? RepeatedText(eol.BytesAt(0), rows) : eol, RepeatedText(tid_, rows), origin_rows_.Finish()});
  // Room for a full batch and its last line, so that growing seldom copies.
  if (was_full) entry_.Reserve(rows + rows / 8, kBatchBytes + kBatchBytes / 16);
  return batch;
}

}  // namespace ingot
