#include "intake/landing/format_warnings.h"

#include <algorithm>
#include <format>
#include <utility>

namespace ingot {

void FormatWarnings::NoticeFirstLine(const Record& record) {
  first_line_has_nul_ = record.text.contains('\0');
  has_only_returns_ = !record.is_whole() && record.text.contains('\r');
}

std::vector<std::string> FormatWarnings::Warnings(const Layout& layout) const {
  std::vector<std::string> warnings;
  if (first_undecodable_) {
    warnings.push_back(
        std::format("is not valid {}, first at line {}: entry has U+FFFD there, and raw has the bytes. If it is in "
                    "another encoding, land it again with --encoding NAME --replace",
                    layout.encoding == kUtf8 ? "UTF-8" : layout.encoding, *first_undecodable_));
  }
  if (first_line_has_nul_) {
    warnings.emplace_back(
        "has a NUL in line 1; if it is UTF-16 without a byte order mark, land it again with --encoding utf-16le or "
        "utf-16be, and --replace");
  }
  if (first_bad_json_) {
    warnings.push_back(std::format("has a record that is not valid JSON, first at line {}: entry has it as written",
                                   *first_bad_json_));
  }
  if (first_foreign_) {
    warnings.push_back(
        std::format("has a line that is not in the format of --split {}, first at line {}: entry has it as written",
                    kSplittingNames.at(std::to_underlying(layout.splitting)), *first_foreign_));
  }
  if (first_without_start_) {
    warnings.push_back(std::format(
        "has a line that does not match --multiline and has no message to continue, first at line {}: it begins a row",
        *first_without_start_));
  }
  if (first_without_end_) {
    warnings.push_back(std::format(
        "has a partial line whose rest did not come, first in the message at line {}: entry has \"partial\":true",
        *first_without_end_));
  }
  if (layout.splitting == Splitting::kLines && has_only_returns_) {
    warnings.emplace_back(
        "has carriage returns but no newline, so it is one row; if those end its lines, land it again with --split cr "
        "--replace");
  }
  return warnings;
}

}  // namespace ingot
