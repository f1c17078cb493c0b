#include "intake/landing/compare.h"

#include <algorithm>
#include <unordered_set>

#include "base/core/error.h"
#include "intake/landing/restore.h"
#include "storage/files/record_reader.h"

namespace ingot {
namespace {

constexpr int64_t kSampleBytes = 4 << 20;

bool TryReadLanded(Engine& engine, const Table& table, const Source& source, int64_t bytes,
                   const std::function<void(std::string_view)>& write) {
  if (CountErasedLines(engine.catalog().database(), source) > 0) return false;
  try {
    ReadLanded(engine, table, source, bytes, write);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return false;
  }
}

std::unordered_set<std::string> RecordsNearStart(LineReader input, const Layout& layout, bool skips_first) {
  RecordReader records(std::move(input), layout);
  std::unordered_set<std::string> texts;
  if (skips_first) records.Next();
  while (const auto record = records.input().offset() < kSampleBytes ? records.Next() : std::nullopt) {
    if (!record->text.empty() && !(texts.empty() && record->text.starts_with('#'))) texts.emplace(record->text);
  }
  return texts;
}

}  // namespace

bool BeginsWith(LineReader& lines, const Source& source) {
  return lines.SkipTo(source.bytes) && lines.Hash() == source.hash;
}

bool HoldsExactly(const InputFile& file, const Source& source) {
  LineReader lines = file.Lines();
  return BeginsWith(lines, source) && lines.AtEnd();
}

Digest DigestOf(const InputFile& file) {
  LineReader lines = file.Lines();
  lines.SkipTo(INT64_MAX);
  return {lines.offset(), lines.Hash()};
}

bool IsStartOf(const InputFile& file, const InputFile& other) {
  LineReader ours = file.Lines();
  LineReader theirs = other.Lines();
  while (true) {
    try {
      if (ours.AtEnd()) return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid) throw;
      return true;
    }
    const size_t bytes = std::min(ours.Peek(1).size(), theirs.Peek(1).size());
    if (bytes == 0 || ours.Take(bytes) != theirs.Take(bytes)) return false;
  }
}

bool IsStartOf(const Digest& file, Engine& engine, const Table& table, const Source& source) {
  Hasher hasher;
  return file.bytes <= source.bytes &&
         TryReadLanded(engine, table, source, file.bytes, [&](std::string_view piece) { hasher.Add(piece); }) &&
         hasher.Digest() == file.hash;
}

bool SharesOnlyBanner(const InputFile& file, Engine& engine, const Table& table, const Source& source,
                      bool has_same_first) {
  std::string start;
  if (!TryReadLanded(engine, table, source, kSampleBytes, [&](std::string_view piece) { start += piece; }))
    return false;
  const auto landed = RecordsNearStart(LineReader(OpenBytes(start, Compression::kNone)), source.layout, has_same_first);
  return std::ranges::none_of(RecordsNearStart(file.Lines(), source.layout, has_same_first),
                              [&](const std::string& text) { return landed.contains(text); });
}

}  // namespace ingot
