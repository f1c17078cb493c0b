#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/json/extractor.h"
#include "storage/shredded/shredded_group.h"

namespace ingot {

// Where a shredded group has the values of a path. No row has one in two of these places.
struct PathPlaces {
  PathPlaces(const Outline& outline, const JsonPath& path);

  // A column whose values hold the rest of the path, after so many of its steps.
  struct Within {
    size_t column;
    size_t steps;
  };

  std::vector<size_t> columns;     // Their values are the path's.
  std::optional<uint32_t> object;  // The key whose objects are.
  std::optional<size_t> lines;     // The column of whole lines, if one of them may have the path.
  std::vector<Within> values;
  std::vector<Within> members;  // Of one object.

  bool IsNowhere() const { return columns.empty() && IsOnlyInColumns(); }
  bool IsOnlyInColumns() const { return !object && !lines && values.empty() && members.empty(); }
  std::optional<size_t> OnlyColumn() const {
    return columns.size() == 1 && IsOnlyInColumns() ? std::optional(columns.front()) : std::nullopt;
  }

  // Of the parts that are read for it.
  size_t StoredBytes(const Outline& outline) const;
};

// Finds paths in the JSON of one row group, shredded or not, with the same results. What is not shredded is parsed
// once for all of them. It refers to its arguments. Not thread-safe.
//
// Results are as ShreddedGroup::ReadTexts gives a column.
class PathReader {
 public:
  PathReader(ShreddedGroup& group, std::span<const JsonPath> paths) : group_(&group), paths_(paths) {}
  PathReader(DecodedChunk documents, std::span<const JsonPath> paths);

  // What ->> gives for one of the paths, or else ->.
  DecodedChunk Read(size_t path, bool as_text);

  // Of each row. Nothing for NULL.
  std::vector<std::optional<JsonKind>> Kinds();

 private:
  struct Parsed {
    DecodedChunk documents;
    std::vector<JsonKind> kinds;
    std::vector<size_t> paths;    // Those that lead into them.
    std::vector<JsonSpan> spans;  // For each document and each of those.
  };

  class Gatherer;

  // For the paths that begin as `path` does, for so many steps.
  Parsed Parse(DecodedChunk documents, const JsonPath& path, size_t steps) const;
  const Parsed& WholeLines(size_t column);
  DecodedChunk MembersAsObjects(std::span<const PathPlaces::Within> members);

  ShreddedGroup* group_ = nullptr;
  std::span<const JsonPath> paths_;
  std::optional<Parsed> whole_;
  std::map<size_t, Parsed> within_;  // By the column, or the first of an object's members.
};

}  // namespace ingot
