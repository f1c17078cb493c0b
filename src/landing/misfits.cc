#include "landing/misfits.h"

#include <algorithm>
#include <format>

namespace ingot {

void Misfits::NoticeFirstLine(const Record& record) {
  const std::string_view text = record.text;
  if (std::ranges::count(text, '\0') * 4 > std::ssize(text))
    unmarked_encoding_ = text.starts_with('\0') ? "utf-16be" : "utf-16le";
  has_only_returns_ = !record.is_whole() && text.contains('\r');
  const size_t element = text.find_first_not_of(" \t", 1);
  begins_with_array_ = text.starts_with('[') && element != std::string_view::npos && text[element] == '{' &&
                       JsonExtractor().Extract(text) == JsonKind::kArray;
}

std::vector<std::string> Misfits::Warnings(const Layout& layout) const {
  std::vector<std::string> warnings;
  if (first_undecodable_) {
    warnings.push_back(
        std::format("is not valid {}, first at line {}: entry has U+FFFD there, and raw has the bytes. If it is in "
                    "another encoding, land it again with --encoding NAME --replace",
                    layout.encoding == kUtf8 ? "UTF-8" : layout.encoding, *first_undecodable_));
  }
  if (!unmarked_encoding_.empty()) {
    warnings.push_back(std::format(
        "has many NUL bytes at line 1, as UTF-16 has; if it is that, land it again with --encoding {} --replace",
        unmarked_encoding_));
  }
  if (first_bad_json_) {
    warnings.push_back(std::format("has a record that is not valid JSON, first at line {}: entry has it as written",
                                   *first_bad_json_));
  }
  if (layout.splitting != Splitting::kLines) return warnings;
  if (has_only_returns_) {
    warnings.emplace_back(
        "has carriage returns but no newline, so it is one row; if those end its lines, land it again with --split cr "
        "--replace");
  } else if (begins_with_array_ && records_ == 1) {
    warnings.emplace_back(
        "is a JSON array on one line, so it is one row; for a row for each element, land it again with --split json "
        "--replace");
  }
  return warnings;
}

}  // namespace ingot
