#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/json/extractor.h"
#include "engine/scan/held_text.h"
#include "engine/sql/duck.h"

namespace ingot {

// One thread's parse of the last vector of documents it was given. A filter and then each column of a projection call
// it with the same documents, or fewer of them, and only the first call parses. It compares the bytes before it reuses
// anything, so it never changes an answer.
class JsonMemo {
 public:
  explicit JsonMemo(std::span<const JsonPath> paths) : extractor_(paths), path_count_(paths.size()) {}

  size_t path_count() const { return path_count_; }

  // Afterwards KindAt and SpanAt answer for each row that is not NULL. Documents in `held`, which may be null, are
  // neither copied nor compared.
  void Load(const duckdb::UnifiedVectorFormat& documents, size_t rows, const HeldText* held);

  JsonKind KindAt(size_t row) const { return parsed_[parsed_of_row_[row]].kind; }
  bool HasEscapeAt(size_t row) const { return parsed_[parsed_of_row_[row]].has_escape; }
  JsonSpan SpanAt(size_t row, size_t path) const { return spans_[parsed_of_row_[row] * path_count_ + path]; }

 private:
  struct Parsed {
    duckdb::string_t original;  // Only to be compared as an address: the bytes may be gone.
    const char* copy;           // Null if the original is held.
    JsonKind kind;
    bool has_escape;
  };

  bool Match(const duckdb::UnifiedVectorFormat& documents, size_t rows);
  void Parse(const duckdb::UnifiedVectorFormat& documents, size_t rows, const HeldText* held);

  JsonExtractor extractor_;
  size_t path_count_;
  std::shared_ptr<const void> held_owner_;
  std::unique_ptr<char[]> copies_;
  size_t copies_capacity_ = 0;
  std::vector<Parsed> parsed_;
  std::vector<JsonSpan> spans_;
  std::vector<size_t> parsed_of_row_;
};

// What an IS JSON asks for, by the word that follows it. Nothing for any kind.
std::optional<JsonKind> JsonKindNamed(std::string_view word);

// All the paths that a statement takes from one column.
class JsonGroup {
 public:
  // Returns the path's index. Not while a query runs.
  size_t Add(const JsonPath& path);

  const JsonPath& path(size_t index) const { return paths_.at(index); }

  // The calling thread's.
  JsonMemo& memo();

 private:
  std::vector<JsonPath> paths_;
  std::mutex mutex_;
  std::map<std::thread::id, std::unique_ptr<JsonMemo>> memos_;  // Guarded by mutex_.
};

}  // namespace ingot
