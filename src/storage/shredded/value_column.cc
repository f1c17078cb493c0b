#include "storage/shredded/value_column.h"

#include "storage/shredded/notations.h"

namespace ingot {

std::vector<std::string_view> ValueColumn::Finish() {
  if (has_dictionary_ && dictionary_.values().size() * 4 <= count_ * 3) return dictionary_.values();
  if (has_dictionary_) DropDictionary();
  std::vector<std::string_view> values;
  values.reserve(count_);
  for (uint32_t start = 0; const uint32_t end : ends_) {
    values.emplace_back(bytes_.data() + start, end - start);
    start = end;
  }
  return values;
}

void ValueColumn::ReviewDictionary() {
  // Numbers must repeat much more than text does, as they cost little more than their indices.
  const bool are_all_new = count_ == kTrialValues && dictionary_.values().size() * 16 > kTrialValues * 15;
  if (dictionary_.IsHopeless(count_) || (are_all_new && SeemToBeNumbers(dictionary_.values()))) DropDictionary();
}

void ValueColumn::DropDictionary() {
  has_dictionary_ = false;
  for (const uint32_t index : indices_) Copy(dictionary_.values()[index]);
}

}  // namespace ingot
