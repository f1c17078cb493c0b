#include "query/json_group.h"

#include <cstring>

namespace ingot {
namespace {

using duckdb::string_t;

const string_t* DocumentAt(const duckdb::UnifiedVectorFormat& documents, size_t row) {
  const size_t index = documents.sel->get_index(row);
  return documents.validity.RowIsValid(index) ? &documents.GetData<string_t>()[index] : nullptr;
}

bool SameAddress(const string_t& left, const string_t& right) {
  return left.GetSize() == right.GetSize() && (left.IsInlined() ? left == right : left.GetData() == right.GetData());
}

bool LiesPaddedIn(std::span<const std::string_view> memory, const string_t& document) {
  const auto address = reinterpret_cast<uintptr_t>(document.GetData());
  return std::ranges::any_of(memory, [&](std::string_view range) {
    const auto begin = reinterpret_cast<uintptr_t>(range.data());
    return address >= begin && address + document.GetSize() + JsonExtractor::kPaddingBytes <= begin + range.size();
  });
}

}  // namespace

void JsonMemo::Load(const duckdb::UnifiedVectorFormat& documents, size_t rows,
                    std::span<const std::string_view> constant_memory) {
  parsed_of_row_.resize(rows);
  if (!Match(documents, rows)) Parse(documents, rows, constant_memory);
}

bool JsonMemo::Match(const duckdb::UnifiedVectorFormat& documents, size_t rows) {
  size_t next = 0;
  for (size_t row = 0; row < rows; ++row) {
    const string_t* document = DocumentAt(documents, row);
    if (document == nullptr) continue;
    while (next < parsed_.size() && !SameAddress(parsed_[next].original, *document)) ++next;
    if (next == parsed_.size()) return false;
    const char* copy = parsed_[next].copy;
    if (copy != nullptr && std::memcmp(copy, document->GetData(), document->GetSize()) != 0) return false;
    parsed_of_row_[row] = next;
  }
  return true;
}

void JsonMemo::Parse(const duckdb::UnifiedVectorFormat& documents, size_t rows,
                     std::span<const std::string_view> constant_memory) {
  parsed_.clear();
  size_t bytes = JsonExtractor::kPaddingBytes;
  for (size_t row = 0; row < rows; ++row) {
    const string_t* document = DocumentAt(documents, row);
    if (document != nullptr && !LiesPaddedIn(constant_memory, *document)) bytes += document->GetSize();
  }
  if (bytes > copies_capacity_) {
    copies_ = std::make_unique_for_overwrite<char[]>(bytes + bytes / 8);
    copies_capacity_ = bytes + bytes / 8;
  }
  spans_.resize(rows * path_count_);
  char* next_copy = copies_.get();
  for (size_t row = 0; row < rows; ++row) {
    const string_t* document = DocumentAt(documents, row);
    if (document == nullptr) continue;
    const char* copy = nullptr;
    if (!LiesPaddedIn(constant_memory, *document)) {
      copy = std::exchange(next_copy, std::copy_n(document->GetData(), document->GetSize(), next_copy));
      std::memset(next_copy, ' ', JsonExtractor::kPaddingBytes);
    }
    const std::string_view padded(copy != nullptr ? copy : document->GetData(), document->GetSize());
    const auto spans = std::span(spans_).subspan(parsed_.size() * path_count_, path_count_);
    parsed_of_row_[row] = parsed_.size();
    parsed_.push_back({*document, copy, extractor_.ExtractPadded(padded, spans)});
  }
}

size_t JsonGroup::Add(const JsonPath& path) {
  const size_t index = std::ranges::find(paths_, path) - paths_.begin();
  if (index == paths_.size()) paths_.push_back(path);
  return index;
}

void JsonGroup::Forget() {
  const std::scoped_lock lock(mutex_);
  for (const auto& memo : std::views::values(memos_)) memo->Forget();
}

JsonMemo& JsonGroup::memo() {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<JsonMemo>& memo = memos_[std::this_thread::get_id()];
  if (!memo || memo->path_count() != paths_.size()) memo = std::make_unique<JsonMemo>(paths_);
  return *memo;
}

}  // namespace ingot
