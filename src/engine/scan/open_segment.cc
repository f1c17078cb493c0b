#include "engine/scan/open_segment.h"

#include "storage/catalog/damage.h"
#include "storage/catalog/links.h"
#include "storage/segment/bounds.h"
#include "storage/segment/stored_lines.h"

namespace ingot {

void OpenSegment::Reading(const std::function<void(const ObjectReader&)>& call) {
  const ObjectStore& store = scans_.store;
  for (bool of_origin = false;; of_origin = true) {
    try {
      return call(Object(of_origin));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw duckdb::InterruptException();
      const bool is_damaged = error.kind() == ErrorKind::kCorrupt;
      if (is_damaged && !of_origin && &store.origin() != &store) continue;
      const bool is_missing = error.kind() == ErrorKind::kNotFound;
      if (is_damaged || is_missing) NoteDamagedSegment(scans_.database, segment_.object_key);
      throw duckdb::IOException(std::format("cannot read {}, a segment of {}: {}{}", segment_.object_key,
                                            scan_.table_name, is_missing ? "it is missing" : error.what(),
                                            is_damaged || is_missing ? "; ingot repair tells what can be done" : ""));
    }
  }
}

OpenSegment::OpenSegment(Scans& scans, const TableScan& scan, const PickedSegment& picked,
                         std::span<const duckdb::column_t> columns, bool is_for_lookup)
    : scans_(scans), scan_(scan), segment_(*picked.segment), picked_(picked), is_for_lookup_(is_for_lookup) {
  const Segment& segment = segment_;
  checked_ = scans.cache.Get(segment.object_key, [&] {
    is_new_ = true;
    std::shared_ptr<const CheckedFooter> checked;
    Reading([&](const ObjectReader& file) {
      checked = std::make_shared<const CheckedFooter>(ReadCheckedFooter(file, segment.bytes, segment.checksum));
      RequireIntact(checked->footer.rows() == segment.rows, "it has other rows than the catalog says");
      const auto has_id = [](const Leaf& leaf) { return leaf.column_id.has_value(); };
      RequireIntact(std::ranges::all_of(checked->footer.leaves, has_id), "a column has no field id");
    });
    return checked;
  });
  leaves_.resize(scan.columns.size());
  for (duckdb::column_t column : columns) {
    if (const PathColumn* path = scan.PathAt(column)) {
      column = path->document;
      if (path->form == PathColumn::Form::kLineTime)
        leaves_[scan.PlaceOf(kIngestMsField)] = footer().LeavesOf(kIngestMsField);
    }
    wants_lines_ |= column == scan.lines_column;
    if (column < leaves_.size()) leaves_[column] = footer().LeavesOf(scan.columns[column].id);
  }
  if (!scan.key_columns.empty()) {
    serial_leaves_ = footer().LeavesOf(kSerialField);
    replaces_leaves_ = footer().LeavesOf(kReplacesField);
  }
  CountRead(footer().stored_bytes);
}

std::optional<ColumnBounds> OpenSegment::BoundsOf(int group, duckdb::column_t column) const {
  const RowGroup& rows = footer().groups[group];
  if (const std::optional<int64_t> first = CountsFrom(column))
    return ColumnBounds{*first + rows.first_row, *first + rows.first_row + rows.rows - 1};
  const std::span<const Leaf> leaves = LeavesOf(column);
  return leaves.empty() ? std::nullopt : ingot::BoundsOf(leaves.front(), footer().ChunkOf(group, leaves.front()));
}

int64_t OpenSegment::PlainBytesOf(int group, duckdb::column_t column) const {
  int64_t bytes = 0;
  for (const Leaf& leaf : LeavesOf(column)) bytes += footer().ChunkOf(group, leaf).plain_bytes;
  return bytes;
}

std::optional<int64_t> OpenSegment::CountsFrom(duckdb::column_t column) const {
  if (column == kSegmentRowColumnId) return 0;
  if (column == kSerialColumnId && serial_leaves_.empty()) return SerialsIn(segment_).first;
  return std::nullopt;
}

bool OpenSegment::MayHaveDeletions(int group) const {
  const std::optional<std::string>& max = footer().ChunkOf(group, LeavesOf(scan_.PlaceOf(kDeletedField)).front()).max;
  return max != std::string(1, '\0');
}

std::shared_ptr<const GroupColumn> OpenSegment::Read(int group, duckdb::column_t column, bool may_keep) {
  using duckdb::Value;
  if (column == kSegmentColumnId) return std::make_shared<GroupColumn>(Value::BIGINT(segment_.id));
  const std::span<const Leaf> leaves = LeavesOf(column);
  const bool is_own = column < scan_.columns.size();
  const duckdb::LogicalType type = is_own ? scan_.types[column] : duckdb::LogicalType::BIGINT;
  if (leaves.empty()) {
    const bool is_version = is_own && scan_.columns[column].id == kIngestMsField;
    return std::make_shared<GroupColumn>(is_version ? Value::BIGINT(segment_.version) : Value(type));
  }
  for (const Leaf& leaf : leaves) CountRead(footer().ChunkOf(group, leaf).stored_bytes);
  const auto decode = [&] {
    std::shared_ptr<const GroupColumn> decoded;
    Reading([&](const ObjectReader& file) {
      decoded = std::make_shared<const GroupColumn>(CheckedChunks(file, *checked_), footer(), group, leaves, type);
    });
    return decoded;
  };
  if (!may_keep) return decode();
  return Cached(group, std::format("{} {}", leaves.front().column_id.value(), std::to_underlying(type.InternalType())),
                decode);
}

std::span<const Leaf> OpenSegment::LeavesOf(duckdb::column_t column) const {
  if (column == kSerialColumnId) return serial_leaves_;
  if (column == kReplacesColumnId) return replaces_leaves_;
  return column < leaves_.size() ? leaves_[column] : std::span<const Leaf>();
}

void OpenSegment::Prefetch() {
  if ((is_new_ || scans_.account) && !WantedRanges().empty()) Reading([](const ObjectReader& /*file*/) {});
}

std::vector<ByteRange> OpenSegment::WantedRanges() const {
  std::vector<std::span<const Leaf>> wanted = leaves_;
  wanted.insert(wanted.end(), {serial_leaves_, replaces_leaves_});
  if (wants_lines_) wanted.insert(wanted.end(), {footer().LeavesOf(kOutlineField), footer().LeavesOf(kPartsField)});
  std::vector<ByteRange> ranges;
  for (size_t group = 0; group < footer().groups.size(); ++group) {
    if (!picked_.Has(group) || scan_.skipped_groups.contains({segment_.id, group})) continue;
    for (const Leaf& leaf : wanted | std::views::join) {
      const ChunkInfo& chunk = footer().ChunkOf(group, leaf);
      ranges.push_back({chunk.offset, chunk.offset + chunk.stored_bytes});
    }
  }
  return ranges;
}

const ObjectReader& OpenSegment::Object(bool of_origin) {
  const std::scoped_lock lock(mutex_);
  const ObjectStore& store = scans_.store;
  if (fetched_ && !of_origin) return *fetched_;
  std::unique_ptr<ObjectReader>& object = of_origin ? origin_ : object_;
  if (!object) object = (of_origin ? store.origin() : store).Open(segment_.object_key);
  // Opening may have brought it near.
  if (of_origin || !checked_ || !store.IsFar(segment_.object_key)) return *object;
  fetched_ = WithRangesFetched(*object, WantedRanges());
  return *fetched_;
}

std::optional<SegmentOpener::Opened> SegmentOpener::Next(ScanStats& stats) {
  using Step = ReadAhead<Opened>::Step;
  const auto plan = [&]() -> std::optional<Step> {
    std::optional<PickedSegment> picked = picker_.Next(stats);
    if (!picked) return std::nullopt;
    const bool is_far = scans_.store.IsFar(picked->segment->object_key);
    return Step{is_far, picked->segment->bytes, [this, is_far, next = Opened{std::move(*picked)}]() mutable {
                  if (is_far) (next.segment = Open(next))->Prefetch();
                  return std::move(next);
                }};
  };
  while (std::optional<Opened> next = ahead_.Next(plan)) {
    const Segment& segment = *next->picked.segment;
    if (next->segment && !picker_.MayHoldRows(segment)) continue;
    stats.segments[segment.id] = segment.rows;
    return next;
  }
  return std::nullopt;
}

std::shared_ptr<OpenSegment> SegmentOpener::Open(const Opened& next) const {
  return next.segment ? next.segment
                      : std::make_shared<OpenSegment>(scans_, scan_, next.picked, columns_, is_for_lookup_);
}

}  // namespace ingot
