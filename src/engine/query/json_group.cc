#include "engine/query/json_group.h"

#include <bit>
#include <cstring>

namespace ingot {
namespace {

using duckdb::string_t;

[[gnu::always_inline]] inline const string_t* DocumentAt(const duckdb::UnifiedVectorFormat& documents, size_t row) {
  const size_t index = documents.sel->get_index(row);
  return documents.validity.RowIsValid(index) ? &duckdb::UnifiedVectorFormat::GetDataUnsafe<string_t>(documents)[index]
                                              : nullptr;
}

// A short one is all in the struct.
bool SameAddress(const string_t& left, const string_t& right) {
  return std::bit_cast<__int128>(left) == std::bit_cast<__int128>(right);
}

}  // namespace

void JsonMemo::Load(const duckdb::UnifiedVectorFormat& documents, size_t rows, const HeldText* held) {
  parsed_of_row_.resize(rows);
  if (!Match(documents, rows)) Parse(documents, rows, held);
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

void JsonMemo::Parse(const duckdb::UnifiedVectorFormat& documents, size_t rows, const HeldText* held) {
  parsed_.clear();
  held_owner_ = held != nullptr ? held->owner : nullptr;
  const auto needs_copy = [&](const string_t& document) {
    return !document.IsInlined() && (held == nullptr || !held->Holds(document));
  };
  size_t bytes = 0;
  for (size_t row = 0; row < rows; ++row) {
    const string_t* document = DocumentAt(documents, row);
    if (document != nullptr && needs_copy(*document)) bytes += document->GetSize();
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
    if (needs_copy(*document))
      copy = std::exchange(next_copy, std::copy_n(document->GetData(), document->GetSize(), next_copy));
    const auto spans = std::span(spans_).subspan(parsed_.size() * path_count_, path_count_);
    parsed_of_row_[row] = parsed_.size();
    const JsonKind kind = extractor_.Extract({document->GetData(), document->GetSize()}, spans);
    parsed_.push_back({*document, copy, kind, extractor_.found_escape()});
  }
}

std::optional<JsonKind> JsonKindNamed(std::string_view word) {
  if (word == "OBJECT") return JsonKind::kObject;
  if (word == "ARRAY") return JsonKind::kArray;
  return word == "SCALAR" ? std::optional(JsonKind::kScalar) : std::nullopt;
}

size_t JsonGroup::Add(const JsonPath& path) {
  const size_t index = std::ranges::find(paths_, path) - paths_.begin();
  if (index == paths_.size()) paths_.push_back(path);
  return index;
}

JsonMemo& JsonGroup::memo() {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<JsonMemo>& memo = memos_[std::this_thread::get_id()];
  if (!memo || memo->path_count() != paths_.size()) memo = std::make_unique<JsonMemo>(paths_);
  return *memo;
}

}  // namespace ingot
