#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "storage/columnar/bytes.h"
#include "storage/columnar/dictionary.h"

namespace ingot {

// Gathers a column's values while their lines are in the processor's cache: in a dictionary for as long as they repeat,
// and otherwise side by side. The values must outlive it.
class ValueColumn {
 public:
  void Add(std::string_view value) {
    ++count_;
    if (!has_dictionary_) return Copy(value);
    if (count_ == 1 || !AreSameBytes(value, last_)) last_index_ = dictionary_.IndexOf(last_ = value);
    indices_.push_back(last_index_);
    if (count_ % kTrialValues == 0) ReviewDictionary();
  }

  size_t count() const { return count_; }

  // After the last value. Returns the distinct ones if it has a dictionary, and otherwise all.
  std::vector<std::string_view> Finish();
  bool has_dictionary() const { return has_dictionary_; }
  const std::vector<uint32_t>& indices() const { return indices_; }

  // Once it is finished, the bytes that have been copied.
  ByteWriter TakeBytes() { return std::move(bytes_); }

 private:
  static constexpr size_t kTrialValues = 128;

  void Copy(std::string_view value) {
    bytes_.Append(value);
    ends_.push_back(bytes_.size());
  }

  void ReviewDictionary();
  void DropDictionary();

  size_t count_ = 0;
  bool has_dictionary_ = true;
  std::string_view last_;
  uint32_t last_index_ = 0;
  std::vector<uint32_t> indices_;
  Dictionary dictionary_;
  ByteWriter bytes_;
  std::vector<uint32_t> ends_;
};

}  // namespace ingot
