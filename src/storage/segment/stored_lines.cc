#include "storage/segment/stored_lines.h"

#include "storage/columnar/lone_value.h"

namespace ingot {
namespace {

const ChunkInfo& LoneChunkOf(const Footer& footer, size_t group, int32_t field) {
  const std::span<const Leaf> leaves = footer.LeavesOf(field);
  RequireIntact(leaves.size() == 1, "it lacks a column");
  return footer.ChunkOf(group, leaves.front());
}

}  // namespace

Outline ReadOutline(const ObjectReader& file, const CheckedFooter& checked, size_t group) {
  Outline outline =
      Outline::Decode(ReadLoneValue(CheckedChunks(file, checked), LoneChunkOf(checked.footer, group, kOutlineField)));
  RequireIntact(std::cmp_equal(outline.rows, checked.footer.groups[group].rows),
                "an outline has other rows than its group");
  return outline;
}

ShreddedGroup OpenShredded(const ObjectReader& file, const Footer& footer, size_t group, const Outline& outline) {
  const ChunkInfo& parts = LoneChunkOf(footer, group, kPartsField);
  RequireIntact(std::cmp_less(outline.parts_bytes(), parts.stored_bytes), "a column lies outside of its chunk");
  return {outline, file, parts.offset + parts.stored_bytes - static_cast<int64_t>(outline.parts_bytes())};
}

}  // namespace ingot
