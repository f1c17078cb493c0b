#include "landing/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "files/bucket_files.h"
#include "files/detect_layout.h"
#include "files/record_reader.h"

namespace ingot {

InputFile InputFile::Open(const std::filesystem::path& path) { return {File::Open(path, O_RDONLY), path, false}; }

InputFile InputFile::Spool(const File& pipe, std::string source_name) {
  File copy = File::Temporary();
  std::vector<char> buffer(size_t{256} << 10);
  while (const size_t count = pipe.ReadSome(buffer)) copy.Write({buffer.data(), count});
  return {std::move(copy), std::move(source_name), true};
}

InputFile::InputFile(File file, std::string name, bool is_piped)
    : file_(std::move(file)), name_(std::move(name)), is_piped_(is_piped) {
  if (!IsValidUtf8(name_)) Fail(ErrorKind::kInvalid, "its name is not valid UTF-8; rename it");
  const struct stat status = file_->Stat();
  size_ = opened_size_ = status.st_size;
  // File times are coarse: a file that changed just now could change again and keep them.
  constexpr int64_t kSettleSeconds = 3;
  if (!is_piped && status.st_ctim.tv_sec + kSettleSeconds <= SystemClock().NowMs() / 1000) {
    stamp_ = std::format("{} {} {}.{} {}.{}", status.st_ino, size_, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                         status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
}

InputFile::InputFile(std::shared_ptr<const BucketFile> object)
    : object_(std::move(object)), name_(object_->url), size_(object_->object.bytes) {
  if (!object_->object.etag.empty()) stamp_ = std::format("{} {}", ToValidUtf8(object_->object.etag), size_);
}

bool InputFile::HasChanged() const {
  struct stat now = {};
  if (!file_ || is_piped_ || stat(name_.c_str(), &now) != 0) return false;
  return now.st_ino != file_->Stat().st_ino || now.st_size != opened_size_;
}

LineReader InputFile::Lines() const { return LineReader(object_ ? object_->Open() : OpenContent(*file_, size_)); }

Layout InputFile::LayoutBy(const LayoutChoice& choice) const {
  return DetectLayout([&] { return Lines(); }, choice);
}

std::optional<std::string> InputFile::Head(const Layout& layout) const {
  RecordReader records(Lines(), layout);
  return records.Next().transform([](const Record& record) { return std::string(record.content()); });
}

void InputFile::CutOffFragment(const Layout& layout) {
  stamp_.clear();
  if (is_compressed()) size_ = 0;
  if (!HasPlainLines(layout)) {
    RecordReader records(Lines(), layout);
    size_ = 0;
    while (const std::optional<Record> record = records.Next()) {
      if (record->is_whole()) size_ = records.input().offset();
    }
    return;
  }
  std::string block;
  while (size_ > 0) {
    block.resize(std::min<int64_t>(size_, 64 << 10));
    size_ -= std::ssize(block);
    const size_t newline = std::string_view(block.data(), file_->ReadAt(size_, block)).rfind('\n');
    if (newline == std::string_view::npos) continue;
    size_ += static_cast<int64_t>(newline) + 1;
    return;
  }
}

}  // namespace ingot
