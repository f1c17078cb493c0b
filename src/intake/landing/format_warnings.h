#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/files/record_reader.h"

namespace ingot {

// Signs that a file is not in the layout in which it is read.
class FormatWarnings {
 public:
  void Notice(const Record& record) {
    if (!record.is_faithful && !first_undecodable_) first_undecodable_ = record.line;
    if (record.is_bad_json && !first_bad_json_) first_bad_json_ = record.line;
    if (record.is_foreign && !first_foreign_) first_foreign_ = record.line;
    if (record.lacks_start && !first_without_start_) first_without_start_ = record.line;
    if (record.lacks_end && !first_without_end_) first_without_end_ = record.line;
    if (record.line == 1) NoticeFirstLine(record);
  }

  // Each goes after the file's name, and names the option that would help.
  std::vector<std::string> Warnings(const Layout& layout) const;

 private:
  void NoticeFirstLine(const Record& record);

  std::optional<int64_t> first_undecodable_;
  std::optional<int64_t> first_bad_json_;
  std::optional<int64_t> first_foreign_;
  std::optional<int64_t> first_without_start_;
  std::optional<int64_t> first_without_end_;
  bool first_line_has_nul_ = false;
  bool has_only_returns_ = false;
};

}  // namespace ingot
