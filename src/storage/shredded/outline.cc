#include "storage/shredded/outline.h"

#include "base/core/hash.h"
#include "storage/shredded/planes.h"

namespace ingot {
namespace {

enum ColumnFlag : uint8_t { kHasDictionary = 1, kHasEscape = 2, kHasNull = 4, kHasNested = 8, kHasTextBounds = 16 };

constexpr size_t kOutlineBytesMax = 4 << 20;

void AppendPart(const Outline::Part& part, ByteWriter& out) {
  out.AppendVarint(part.size);
  out.AppendFixed(part.checksum);
}

Outline::Part TakePartAfter(const Outline::Part& before, ByteReader& in) {
  const size_t size = TakeAtMost(in, kChunkBytesMax);
  return {before.offset + before.size, size, in.TakeFixed<uint32_t>()};
}

void AppendColumn(const Outline::Column& column, ByteWriter& out) {
  out.AppendVarint(column.key);
  out.AppendFixed(column.kind);
  out.AppendVarint(column.values);
  out.AppendFixed(static_cast<uint8_t>((column.has_dictionary ? kHasDictionary : 0) |
                                       (column.has_escape ? kHasEscape : 0) | (column.has_null ? kHasNull : 0) |
                                       (column.has_nested ? kHasNested : 0) |
                                       (column.text_bounds ? kHasTextBounds : 0)));
  out.AppendFixed(column.meanings.kind);
  if (column.meanings.kind != Meaning::kNone) {
    out.AppendZigzag(column.meanings.min);
    out.AppendZigzag(column.meanings.max);
  }
  if (column.text_bounds) {
    AppendSized(column.text_bounds->first, out);
    AppendSized(column.text_bounds->second, out);
  }
  AppendPart(column.part, out);
}

Outline::Column TakeColumn(const Outline& outline, ByteReader& in) {
  Outline::Column column;
  column.key = TakeAtMost(in, outline.keys.size() - 1);
  column.kind = static_cast<Piece>(TakeAtMost(in, std::to_underlying(Piece::kMembers)));
  column.values = TakeAtMost(in, outline.rows);
  RequireIntact(column.values > 0, "a column has no values");
  const auto flags = in.TakeFixed<uint8_t>();
  column.has_dictionary = (flags & kHasDictionary) != 0;
  column.has_escape = (flags & kHasEscape) != 0;
  column.has_null = (flags & kHasNull) != 0;
  column.has_nested = (flags & kHasNested) != 0;
  column.meanings.kind = static_cast<Meaning>(TakeAtMost(in, std::to_underlying(Meaning::kMicros)));
  if (column.meanings.kind != Meaning::kNone) {
    column.meanings.min = in.TakeZigzag();
    column.meanings.max = in.TakeZigzag();
  }
  if ((flags & kHasTextBounds) != 0) {
    const std::string_view min = TakeSized(in);
    column.text_bounds.emplace(min, TakeSized(in));
  }
  column.part = TakePartAfter(outline.columns.empty() ? outline.templates_part : outline.columns.back().part, in);
  return column;
}

}  // namespace

bool Outline::IsWithin(uint32_t key, uint32_t outer) const {
  while (key > outer) key = keys[key].parent;
  return key == outer;
}

std::string Outline::Encode() const {
  ByteWriter plain;
  for (const size_t number : {rows, line_bytes, templates, keys.size() - 1, columns.size()}) plain.AppendVarint(number);
  for (const Key& key : std::span(keys).subspan(1)) {
    plain.AppendVarint(key.parent);
    AppendSized(key.name, plain);
  }
  AppendPart(tokens_part, plain);
  AppendPart(templates_part, plain);
  for (const Column& column : columns) AppendColumn(column, plain);
  Check(plain.size() <= kOutlineBytesMax);
  ByteWriter packed;
  AppendSizedPacked(plain.view(), Effort::kQuick, packed);
  return std::string(packed.view());
}

Outline Outline::Decode(std::string_view bytes) {
  ByteReader packed(bytes);
  ByteWriter room;
  ByteReader in(TakeSizedPacked(packed, kOutlineBytesMax, room));
  Outline outline;
  outline.rows = TakeAtMost(in, kShreddedRowsMax);
  outline.line_bytes = TakeAtMost(in, kChunkBytesMax);
  outline.templates = TakeAtMost(in, outline.rows);
  RequireIntact(outline.templates > 0, "it has no templates");
  outline.keys.resize(1 + TakeAtMost(in, kShreddedKeysMax));
  const size_t columns = TakeAtMost(in, kShreddedColumnsMax);
  for (size_t key = 1; key < outline.keys.size(); ++key) {
    outline.keys[key].parent = TakeAtMost(in, key - 1);
    outline.keys[key].name = TakeSized(in);
  }
  outline.tokens_part = TakePartAfter({}, in);
  outline.templates_part = TakePartAfter(outline.tokens_part, in);
  outline.columns.reserve(columns);
  while (outline.columns.size() < columns) outline.columns.push_back(TakeColumn(outline, in));
  return outline;
}

uint32_t ChecksumOfPart(std::string_view bytes) { return static_cast<uint32_t>(ShortHashOf(bytes)); }

}  // namespace ingot
