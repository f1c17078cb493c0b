#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "storage/columnar/batch.h"
#include "storage/columnar/thrift.h"

namespace ingot {

// The fields inside a nested column are numbered upwards from its own id times this, each before those inside it.
constexpr int32_t kNestedIdFactor = 100'000;

// With Parquet's numbers.
enum class StoredType { kBoolean = 0, kInt32 = 1, kInt64 = 2, kFloat = 4, kDouble = 5, kBytes = 6, kFixedBytes = 7 };
enum class Repetition { kRequired, kOptional, kRepeated };

// A file's schema is a tree of these, each before its children.
struct SchemaNode {
  std::string name;
  Repetition repetition = Repetition::kOptional;
  std::optional<int32_t> id;
  int children = 0;
  std::optional<StoredType> stored;  // Unless it has children.
  int fixed_bytes = 0;
  std::optional<ValueType> type;  // Of one that has been read, only whether it is text or unsigned.
};

// A field without children, which has a chunk in each row group.
struct Leaf {
  std::vector<std::string> path;
  std::optional<int32_t> id;
  std::optional<int32_t> column_id;  // The same, unless it is nested.
  StoredType stored = StoredType::kBytes;
  size_t width = 0;  // Of a stored value in bytes, unless they differ.
  bool is_text = false;
  bool is_unsigned = false;
  uint32_t repetition_max = 0;
  uint32_t definition_max = 0;
  uint32_t item_definition = 0;  // From this level on, the innermost list has an item, be it NULL.

  // Whether a chunk of one is a valid chunk of the other.
  bool IsStoredLike(const Leaf& other) const {
    const auto form = [](const Leaf& leaf) {
      return std::tie(leaf.id, leaf.stored, leaf.width, leaf.is_text, leaf.is_unsigned, leaf.repetition_max,
                      leaf.definition_max, leaf.item_definition);
    };
    return form(*this) == form(other);
  }
};

// Appends the nodes of a column. Unsigned types of 32 and 64 bits become wider signed ones, as Iceberg's readers take
// large values of them for negative.
void DescribeColumn(const std::string& name, int32_t id, const Array& values, std::vector<SchemaNode>& nodes);

// `nodes` begin with the root. Fails with kCorrupt if they are no tree.
std::vector<Leaf> LeavesOf(std::span<const SchemaNode> nodes);

void WriteSchemaNode(const SchemaNode& node, ThriftWriter& out);
SchemaNode ReadSchemaNode(ThriftReader& in);

}  // namespace ingot
