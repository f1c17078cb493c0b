#include "intake/landing/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <vector>

#include "base/core/clock.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "intake/landing/new_records.h"
#include "storage/files/bucket_files.h"
#include "storage/files/detect_layout.h"
#include "storage/files/record_reader.h"

namespace ingot {

namespace {

constexpr int64_t kBlockBytes = 4 << 10;

}  // namespace

InputFile InputFile::Open(const std::filesystem::path& path, std::string name) {
  return {File::Open(path, O_RDONLY), std::move(name), false};
}

InputFile InputFile::Spool(const File& pipe, std::string source_name) {
  File copy = File::Temporary();
  std::vector<char> buffer(size_t{256} << 10);
  while (const size_t count = pipe.ReadSome(buffer)) copy.Write({buffer.data(), count});
  return {std::move(copy), std::move(source_name), true};
}

InputFile::InputFile(File file, std::string name, bool is_piped)
    : file_(std::move(file)), name_(std::move(name)), is_piped_(is_piped) {
  if (!IsValidUtf8(name_)) Fail(ErrorKind::kInvalid, "its name is not valid UTF-8; rename it");
  status_ = file_->Status();
  size_ = status_.size;
  if (is_piped) return;
  marks_ = {.id = FileIdOf(status_), .modified_ns = status_.modified_ns};
  // File times are coarse: a file that changed just now could change again and keep them.
  constexpr int64_t kSettleSeconds = 3;
  constexpr int64_t kSecond = 1'000'000'000;
  if (status_.changed_ns / kSecond + kSettleSeconds <= SystemClock().NowMs() / 1000) {
    marks_.stamp =
        std::format("{} {} {}.{} {}.{}", status_.inode, size_, status_.modified_ns / kSecond,
                    status_.modified_ns % kSecond, status_.changed_ns / kSecond, status_.changed_ns % kSecond);
  }
}

InputFile::InputFile(const std::shared_ptr<const BucketFile>& object)
    : object_(object->KeepingFirstPiece(std::launch::deferred)), name_(object_->url), size_(object_->object.bytes) {
  if (!object_->object.etag.empty()) marks_.stamp = std::format("{} {}", ToValidUtf8(object_->object.etag), size_);
}

Usage InputFile::UsageAhead() const { return object_ ? object_->first_piece.get().usage : Usage(); }

bool InputFile::HasChanged() const {
  const std::optional<FileStatus> now = is_local() ? FileStatusAt(name_) : std::nullopt;
  return now && (!now->IsSameFileAs(status_) || now->size != status_.size);
}

std::string InputFile::HashOfEnd() const {
  std::string block(is_local() ? std::min(size_, kBlockBytes) : 0, '\0');
  if (!block.empty()) block.resize(file_->ReadAt(size_ - std::ssize(block), block));
  return HashOf(block);
}

LineReader InputFile::LinesNearEndOf(const Source& source) const {
  const std::optional<ResumePoint> point = ResumePoint::Decode(source.resume_point);
  if (!point || !file_ || size_ < source.bytes || is_compressed()) return Lines();
  return {OpenRange(*file_, point->hash.bytes, size_), point->hash};
}

LineReader InputFile::Lines() const { return LineReader(object_ ? object_->Open() : OpenContent(*file_, size_)); }

Layout InputFile::LayoutBy(const LayoutChoice& choice) const {
  return DetectLayout([&] { return Lines(); }, choice);
}

std::optional<std::string> InputFile::Head(const Layout& layout) const {
  RecordReader records(Lines(), layout);
  return records.Next().transform([](const Record& record) { return std::string(record.content()); });
}

bool InputFile::is_compressed() const { return file_ && IsCompressed(*file_); }

bool InputFile::CutOffFragment(const Source& landed) {
  int64_t end = 0;
  if (HasPlainLines(landed.layout)) {
    std::string block;
    for (int64_t at = size_; end == 0 && at > landed.bytes;) {
      block.resize(std::min(at, kBlockBytes));
      at -= std::ssize(block);
      const size_t newline = std::string_view(block.data(), file_->ReadAt(at, block)).rfind('\n');
      if (newline != std::string_view::npos) end = at + static_cast<int64_t>(newline) + 1;
    }
  } else {
    RecordReader records(LinesNearEndOf(landed), landed.layout);
    if (const auto point = ResumePoint::Decode(landed.resume_point)) records.SkipTo(point->position);
    while (const std::optional<Record> record = records.Next()) {
      if (record->is_whole()) end = records.input().offset();
    }
  }
  size_ = end;
  return end > landed.bytes;
}

std::string FileIdOf(const FileStatus& status) {
  return status.born_ns ? std::format("{} born {}", status.inode, *status.born_ns)
                        : std::format("{} on {}", status.inode, status.device);
}

uint64_t InodeIn(const std::string& file_id) { return file_id.empty() ? 0 : std::stoull(file_id); }

int64_t BirthIn(const std::string& unique_file_id) {
  return std::stoll(unique_file_id.substr(unique_file_id.rfind(' ')));
}

bool IsUniqueFileId(const std::string& file_id) { return file_id.contains("born"); }

}  // namespace ingot
