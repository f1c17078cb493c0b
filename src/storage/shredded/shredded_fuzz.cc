// Changes to make in a shredded group, and after a NUL its lines. Each change is a place in two bytes, and a byte to
// put there. The checksums are then mended, so that the readers meet the damage.
#include <ranges>

#include "storage/shredded/line_builder.h"
#include "storage/shredded/path_reader.h"
#include "storage/shredded/planes.h"
#include "storage/shredded/shredder.h"
#include "storage/store/object_readers.h"
#include "testing/support/fuzzing.h"

namespace ingot {
namespace {

void Touch(const DecodedChunk& column) {
  for (const uint32_t index : column.indices) Check(index <= column.texts.size());
  for (const std::string_view text : column.texts) ChecksumOfPart(text);
}

void ReadAll(const Outline& outline, const ObjectReader& parts) {
  ShreddedGroup group(outline, parts, 0);
  Accepts([&] { Touch(LineBuilder::OfLines(group).BuildAll()); });
  for (size_t column = 0; column < outline.columns.size(); ++column) Accepts([&] { group.ReadMeanings(column); });
  std::vector<JsonPath> paths = {{"absent"}};
  for (const Outline::Key& key : outline.keys | std::views::drop(1) | std::views::take(8)) {
    paths.push_back(key.parent == 0 ? JsonPath{key.name} : JsonPath{outline.keys[key.parent].name, key.name});
  }
  PathReader reader(group, paths);
  Accepts([&] { reader.Kinds(); });
  for (size_t path = 0; path < paths.size(); ++path) Accepts([&] { Touch(reader.Read(path, path % 2 == 0)); });
}

}  // namespace

void Fuzz(std::string_view input) {
  // A few bytes may rightly stand for many, which would leave no time for other inputs.
  constexpr size_t kSizeMax = 1 << 16;
  std::string_view changes = input.substr(0, input.find('\0'));
  std::vector<std::string_view> lines;
  for (const auto line : std::views::split(input.substr(changes.size()) | std::views::drop(1), '\n'))
    lines.emplace_back(line);
  if (lines.empty() || lines.size() > kShreddedRowsMax) return;
  const ShreddedLines shredded = ShredLines(lines, Effort::kQuick);
  ByteReader packed(shredded.outline);
  ByteWriter room;
  std::string bytes(TakeSizedPacked(packed, kChunkBytesMax, room));
  const size_t outline_bytes = bytes.size();
  bytes += shredded.parts.view();
  for (; changes.size() >= 3; changes.remove_prefix(3))
    bytes[(ByteReader(changes).TakeFixed<uint16_t>()) % bytes.size()] = static_cast<char>(changes[2] - 1);
  ByteWriter repacked;
  AppendSizedPacked(std::string_view(bytes).substr(0, outline_bytes), Effort::kQuick, repacked);
  const std::string parts = bytes.substr(outline_bytes);
  Outline outline;
  if (!Accepts([&] { outline = Outline::Decode(repacked.view()); }) || outline.line_bytes > kSizeMax ||
      outline.parts_bytes() > parts.size())
    return;
  const auto mend = [&](Outline::Part& part) {
    part.checksum = ChecksumOfPart(std::string_view(parts).substr(part.offset, part.size));
  };
  mend(outline.tokens_part);
  mend(outline.templates_part);
  for (Outline::Column& column : outline.columns) mend(column.part);
  ReadAll(outline, ObjectInMemory(parts));
}

}  // namespace ingot
