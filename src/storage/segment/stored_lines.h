#pragma once

#include <cstdint>
#include <optional>

#include "storage/segment/bounds.h"
#include "storage/segment/checksums.h"
#include "storage/shredded/shredded_group.h"

// A shredded segment lacks the column of its lines. In its place it has two, each with a lone value in every row group.
namespace ingot {

constexpr int32_t kOutlineField = 10'008;
constexpr int32_t kPartsField = 10'009;
constexpr auto kOutlineColumn = "__ingot_outline";
constexpr auto kPartsColumn = "__ingot_parts";

inline bool IsShredded(const Footer& footer) { return !footer.LeavesOf(kOutlineField).empty(); }

// The catalog knows it by an entry without bounds.
inline bool IsShredded(const SegmentBounds& bounds) { return bounds.contains(kOutlineField); }

// These two fail with kCorrupt.
Outline ReadOutline(const ObjectReader& file, const CheckedFooter& checked, size_t group);
// It refers to `file` and `outline`.
ShreddedGroup OpenShredded(const ObjectReader& file, const Footer& footer, size_t group, const Outline& outline);

}  // namespace ingot
