#include "scale/iceberg/plain_copy.h"

#include "storage/columnar/array_builder.h"
#include "storage/writer/merge_plan.h"
#include "storage/writer/table_writer.h"

namespace ingot {

std::string PlainCopyOf(const ObjectStore& store, const Table& table, const Segment& segment) {
  SegmentLayout layout = LayoutOf(table, segment.level > 0 ? SegmentUse::kMerged : SegmentUse::kFresh);
  layout.is_for_long = false;
  layout.time_path.reset();
  const std::vector<Column> columns = table.StoredColumns();
  std::vector<Array> types;
  for (SegmentField& field : layout.fields) {
    field.is_indexed = false;
    const std::string& type = std::ranges::find(columns, field.id, &Column::id)->type;
    types.push_back(NullArray(type == "BIGINT" ? kBigintType : type == "BLOB" ? kBlobType : kTextType, 0));
  }
  const StoredSegment stored = OpenStored(store, segment, /*with_index=*/false);
  std::vector<Stretch> groups;
  groups.reserve(stored.footer().groups.size());
  for (size_t group = 0; group < stored.footer().groups.size(); ++group) groups.push_back({.copied = {&stored, group}});
  return EncodeSegment(layout, /*shreds=*/false, {{BatchOf(std::move(types))}}, groups).bytes;
}

}  // namespace ingot
