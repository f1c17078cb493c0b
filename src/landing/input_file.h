#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/file.h"
#include "files/layout.h"
#include "files/line_reader.h"

namespace ingot {

struct BucketFile;

// A file to land, held open so that it can be read more than once, up to the size it had when it was opened.
class InputFile {
 public:
  static InputFile Open(const std::filesystem::path& path);

  // Copies a pipe to a temporary file.
  static InputFile Spool(const File& pipe, std::string source_name);

  // Nothing is downloaded until its lines are read.
  explicit InputFile(std::shared_ptr<const BucketFile> object);

  const std::string& name() const { return name_; }
  bool is_piped() const { return is_piped_; }
  bool is_compressed() const { return IsCompressed(*file_); }  // Not for an object.
  int64_t size() const { return size_; }

  // See Source::file_stamp.
  const std::string& stamp() const { return stamp_; }

  // Whether its name now leads to another file, or to another size. Never for a pipe or an object.
  bool HasChanged() const;

  // Ends the file after its last whole record, or at once if it is compressed. Not for an object, which is always
  // whole.
  void CutOffFragment(const Layout& layout);

  // From the start.
  LineReader Lines() const;

  Layout LayoutBy(const LayoutChoice& choice) const;

  // The content of its first record.
  std::optional<std::string> Head(const Layout& layout) const;

 private:
  InputFile(File file, std::string name, bool is_piped);

  std::optional<File> file_;
  std::shared_ptr<const BucketFile> object_;  // If there is no file.
  std::string name_;
  bool is_piped_ = false;
  int64_t size_ = 0;
  int64_t opened_size_ = 0;
  std::string stamp_;
};

}  // namespace ingot
