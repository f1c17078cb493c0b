#include "storage/segment/group_encoder.h"

#include "storage/columnar/array_builder.h"
#include "storage/columnar/lone_value.h"
#include "storage/segment/key_index.h"
#include "storage/segment/stored_lines.h"
#include "storage/shredded/line_builder.h"
#include "storage/shredded/path_reader.h"
#include "storage/shredded/shredder.h"
#include "storage/store/object_readers.h"

namespace ingot {
namespace {

constexpr size_t kRowGroupRowsMax = 122'880;

// The parts stand in the place of the lines, and the outline comes last.
ParquetWriter WriterFor(const SegmentLayout& layout, const Batch& sample, bool shreds, Effort effort) {
  std::vector<FileColumn> columns;
  columns.reserve(layout.fields.size() + 1);
  for (const SegmentField& field : layout.fields) columns.push_back({field.id, field.name, field.ascends});
  if (!shreds) return {columns, sample, effort};
  std::vector<Array> types = *sample;
  columns.at(layout.lines_column.value()) = {kPartsField, kPartsColumn};
  columns.push_back({kOutlineField, kOutlineColumn});
  types.push_back(types[*layout.lines_column] = NullArray(kBlobType, 0));
  return {columns, BatchOf(std::move(types)), effort};
}

const Leaf* LeafLike(const Leaf& wanted, const Footer& footer) {
  const std::span<const Leaf> leaves = footer.LeavesOf(wanted.column_id.value());
  const auto found = std::ranges::find_if(leaves, [&](const Leaf& leaf) { return leaf.IsStoredLike(wanted); });
  return found != leaves.end() ? &*found : nullptr;
}

EncodedChunk CopyOfChunk(const StoredGroup& group, const Leaf& leaf) {
  EncodedChunk chunk = {.info = group.segment->footer().ChunkOf(group.number, leaf)};
  const auto size = static_cast<size_t>(chunk.info.stored_bytes);
  CheckedChunks(*group.segment->file, group.segment->checked)
      .ReadAt(chunk.info.offset, {chunk.pages.Extend(size), size});
  return chunk;
}

DecodedChunk DecodeStored(const StoredGroup& group, const Leaf& leaf) {
  return DecodeChunk(CheckedChunks(*group.segment->file, group.segment->checked), group.segment->footer(), group.number,
                     leaf);
}

// Returns whether the stored index had one.
bool CopyFilter(const StoredGroup& stored, int32_t field, FinishedGroup& group) {
  const auto filters = stored.segment->filters.find(field);
  if (filters == stored.segment->filters.end()) return false;
  group.filters[field] = filters->second.at(stored.number);
  return true;
}

void AddTimes(PathReader reader, FinishedGroup& group) { group.times.Add(reader.Read(0, /*as_text=*/true)); }

}  // namespace

GroupEncoder::GroupEncoder(const SegmentLayout& layout, const Batch& sample, bool shreds)
    : layout_(layout),
      shreds_(shreds),
      effort_(layout.is_for_long ? Effort::kThorough : Effort::kQuick),
      writer_(WriterFor(layout, sample, shreds, effort_)) {}

// Shredded, so many more bytes take as long to search.
int64_t GroupEncoder::group_bytes() const { return layout_.row_group_bytes * (shreds_ ? 4 : 1); }

size_t GroupEncoder::group_rows() const {
  if (shreds_) return kShreddedRowsMax;
  return layout_.has_keys ? kKeyedGroupRows : kRowGroupRowsMax;
}

FinishedGroup GroupEncoder::Encode(std::span<const Batch> batches, std::span<const RowPlace> rows,
                                   int64_t row_bytes) const {
  FinishedGroup group = {{std::ssize(rows), std::vector<EncodedChunk>(writer_.leaves().size())}, row_bytes};
  for (size_t leaf = 0; leaf < writer_.leaves().size() - (shreds_ ? 1 : 0); ++leaf) {
    const LeafValues values = writer_.ValuesOf(batches, rows, leaf);
    if (IsOfLines(leaf)) {
      AddLines(values, leaf, group);
      continue;
    }
    group.encoded.chunks[leaf] = writer_.Encode(values, leaf);
    if (FieldOf(leaf).is_indexed) group.filters[FieldOf(leaf).id] = FilterOf(WordsIn(values.bytes));
  }
  if (!layout_.has_keys) return group;
  group.key_hashes.reserve(rows.size());
  for (const auto [batch, row] : rows) group.key_hashes.push_back(batches[batch]->back().At<uint64_t>(row));
  return group;
}

void GroupEncoder::AddLines(const LeafValues& lines, size_t leaf, FinishedGroup& group) const {
  const SegmentField& field = FieldOf(leaf);
  const bool needs_filter = field.is_indexed && !group.filters.contains(field.id);
  if (!shreds_) {
    group.encoded.chunks[leaf] = writer_.Encode(lines, leaf);
    if (needs_filter) group.filters[field.id] = FilterOf(WordsIn(lines.bytes));
    if (layout_.time_path)
      AddTimes({DecodedChunk{.items = lines.size(), .texts = lines.bytes}, {&layout_.time_path->path, 1}}, group);
    return;
  }
  const ShreddedLines shredded = ShredLines(lines.bytes, effort_);
  group.encoded.chunks[leaf] = EncodeLoneValue(shredded.parts.view(), lines.size());
  group.encoded.chunks.back() = EncodeLoneValue(shredded.outline, lines.size());
  if (needs_filter) group.filters[field.id] = FilterOf(WordsIn(shredded.pieces));
  if (!layout_.time_path) return;
  const Outline outline = Outline::Decode(shredded.outline);
  const ObjectInMemory parts{std::string(shredded.parts.view())};
  ShreddedGroup written(outline, parts, 0);
  AddTimes({written, {&layout_.time_path->path, 1}}, group);
}

bool GroupEncoder::CanCopyFrom(const StoredSegment& segment) const {
  for (size_t leaf = 0; leaf < writer_.leaves().size(); ++leaf) {
    const Leaf& wanted = writer_.leaves()[leaf];
    const bool is_made =
        (wanted.id == layout_.version_field && segment.is_fresh) || (IsOfLines(leaf) && IsShredded(segment.footer()));
    if (!is_made && LeafLike(wanted, segment.footer()) == nullptr) return false;
  }
  return !layout_.has_keys;
}

FinishedGroup GroupEncoder::Copy(const StoredGroup& stored) const {
  const size_t rows = stored.rows();
  FinishedGroup group = {{stored.rows(), std::vector<EncodedChunk>(writer_.leaves().size())}, stored.row_bytes()};
  for (size_t leaf = 0; leaf < writer_.leaves().size(); ++leaf) {
    const Leaf& wanted = writer_.leaves()[leaf];
    if (IsOfLines(leaf)) {
      CopyLines(stored, leaf, group);
    } else if (const Leaf* own = LeafLike(wanted, stored.segment->footer())) {
      EncodedChunk& chunk = group.encoded.chunks[leaf] = CopyOfChunk(stored, *own);
      // Text that repeats this much is quickly compressed again, and may shrink severalfold. Other text gains a tenth.
      constexpr int64_t kRepackedRatioMin = 12;
      if (MayRepack(stored, wanted) && chunk.info.encoding == Encoding::kPlain &&
          chunk.info.plain_bytes > kRepackedRatioMin * chunk.info.stored_bytes)
        chunk = Repacked(chunk, effort_);
      if (wanted.id == kOutlineField || !FieldOf(leaf).is_indexed || CopyFilter(stored, FieldOf(leaf).id, group))
        continue;
      group.filters[FieldOf(leaf).id] = FilterOf(WordsIn(DecodeStored(stored, *own).texts));
    } else {
      const LeafValues versions = {.definitions = std::vector<uint32_t>(rows, wanted.definition_max),
                                   .numbers = std::vector<int64_t>(rows, stored.segment->version)};
      group.encoded.chunks[leaf] = writer_.Encode(versions, leaf);
    }
  }
  return group;
}

void GroupEncoder::CopyLines(const StoredGroup& stored, size_t leaf, FinishedGroup& group) const {
  const StoredSegment& segment = *stored.segment;
  const Leaf& wanted = writer_.leaves()[leaf];
  const Leaf* own = LeafLike(wanted, segment.footer());
  const SegmentField& field = FieldOf(leaf);
  const bool lacks_filter = field.is_indexed && !CopyFilter(stored, field.id, group);
  std::optional<Outline> outline;
  std::optional<ShreddedGroup> shredded;
  if (IsShredded(segment.footer())) {
    outline = ReadOutline(*segment.file, segment.checked, stored.number);
    shredded.emplace(OpenShredded(*segment.file, segment.footer(), stored.number, *outline));
  }
  const auto read_lines = [&] {
    return shredded ? LineBuilder::OfLines(*shredded).BuildAll() : DecodeStored(stored, *own);
  };
  if (shredded && !shreds_) {
    const DecodedChunk chunk = read_lines();
    LeafValues lines = {std::vector<uint32_t>(chunk.items, wanted.definition_max)};
    for (size_t row = 0; row < chunk.items; ++row) lines.bytes.push_back(chunk.TextAt(row));
    return AddLines(lines, leaf, group);
  }
  EncodedChunk& chunk = group.encoded.chunks[leaf] = CopyOfChunk(stored, *own);
  if (MayRepack(stored, wanted)) chunk = Repacked(chunk, effort_);
  if (lacks_filter) group.filters[field.id] = FilterOf(WordsIn(read_lines().texts));
  if (!layout_.time_path) return;
  const std::span path(&layout_.time_path->path, 1);
  AddTimes(shredded ? PathReader(*shredded, path) : PathReader(read_lines(), path), group);
}

EncodedSegment GroupEncoder::Finish(std::vector<FinishedGroup> groups) && {
  EncodedSegment segment;
  std::vector<EncodedGroup> encoded;
  WordFilters filters;
  std::vector<std::vector<uint64_t>> key_hashes;
  LineTimes times;
  for (FinishedGroup& group : groups) {
    segment.row_bytes += group.row_bytes;
    encoded.push_back(std::move(group.encoded));
    for (auto& [field, filter] : group.filters) filters[field].push_back(std::move(filter));
    key_hashes.push_back(std::move(group.key_hashes));
    times.Add(group.times);
  }
  // A small write is spared a second file.
  const bool indexes_keys = layout_.has_keys && groups.size() > 1;
  if (!filters.empty() || indexes_keys) segment.index = EncodeIndex(filters, groups.size());
  if (indexes_keys) AppendKeyIndex(key_hashes, segment.index);
  ParquetFile file = std::move(writer_).Finish(std::move(encoded));
  AddChecksums(file.footer, file.bytes);
  segment.bytes = std::move(file.bytes);
  segment.rows = file.footer.rows();
  segment.bounds = BoundsOf(file.footer);
  if (shreds_) segment.bounds[kOutlineField] = {};
  if (layout_.time_path) times.NoteIn(*layout_.time_path, segment.bounds);
  return segment;
}

bool GroupEncoder::MayRepack(const StoredGroup& stored, const Leaf& leaf) const {
  return layout_.is_for_long && stored.segment->is_fresh && leaf.is_text;
}

const SegmentField& GroupEncoder::FieldOf(size_t leaf) const { return layout_.fields.at(writer_.ColumnOf(leaf)); }

bool GroupEncoder::IsOfLines(size_t leaf) const {
  return static_cast<int>(writer_.ColumnOf(leaf)) == layout_.lines_column;
}

}  // namespace ingot
