#include "engine/scan/open_group.h"

#include "base/core/time.h"
#include "engine/scan/path_bounds.h"
#include "storage/segment/stored_lines.h"

namespace ingot {
namespace {

std::string NameInCache(const PathColumn& column, const TableScan& scan) {
  return column.Name(std::to_string(scan.columns[column.document].id));
}

}  // namespace

OpenGroup::OpenGroup(OpenSegment& segment, int number, std::span<const duckdb::column_t> columns,
                     duckdb::ClientContext& context)
    : segment_(segment),
      number_(number),
      columns_(columns),
      context_(context),
      is_shredded_(scan_.lines_column && ingot::IsShredded(segment.footer())) {}

std::optional<ColumnBounds> OpenGroup::BoundsOf(duckdb::column_t column) {
  const PathColumn* path = scan_.PathAt(column);
  if (path == nullptr) return segment_.BoundsOf(number_, column);
  return segment_.prunes() && IsShredded(path->document) ? BoundsOfPath(*path, outline(), segment_.segment())
                                                         : std::nullopt;
}

int64_t OpenGroup::PlainBytesOf(duckdb::column_t column) {
  return IsShredded(column) ? static_cast<int64_t>(outline().line_bytes) : segment_.PlainBytesOf(number_, column);
}

std::shared_ptr<const GroupColumn> OpenGroup::Read(duckdb::column_t column) {
  if (IsShredded(column)) {
    CountRead({.document = column});
    return segment_.Cached(number_, "lines", [&] {
      DecodedChunk texts;
      WithShredded(
          [&](ShreddedGroup& group) { texts = lines_ ? lines_->BuildAll() : LineBuilder::OfLines(group).BuildAll(); });
      return std::make_shared<const GroupColumn>(GroupColumn::OfTexts(std::move(texts), scan_.types[column]));
    });
  }
  const PathColumn* path = scan_.PathAt(column);
  if (path == nullptr) return segment_.Read(number_, column);
  if (path->IsCast()) return CastsOf(*path)->In(path->form);
  CountRead(*path);
  return segment_.Cached(number_, NameInCache(*path, scan_), [&] {
    if (path->form == PathColumn::Form::kIsJson) return std::make_shared<const GroupColumn>(JsonTestOf(*path));
    if (path->form == PathColumn::Form::kLineTime) return std::make_shared<const GroupColumn>(LineTimesOf(*path));
    return std::make_shared<const GroupColumn>(GroupColumn::OfTexts(TextsOf(*path), path->Type()));
  });
}

const LineBuilder& OpenGroup::lines() {
  if (lines_) return *lines_;
  CountRead({.document = scan_.lines_column.value()});
  return *(lines_ = segment_.CachedIfRepeated(number_, "parts", [&] {
    std::shared_ptr<const LineBuilder> builder;
    WithShredded([&](ShreddedGroup& group) { builder = std::make_shared<LineBuilder>(LineBuilder::OfLines(group)); });
    return builder;
  }));
}

const Outline& OpenGroup::outline() {
  if (outline_) return *outline_;
  const Footer& footer = segment_.footer();
  segment_.CountRead(footer.ChunkOf(number_, footer.LeavesOf(kOutlineField).front()).stored_bytes);
  return *(outline_ = segment_.Cached(number_, "outline", [&] {
    std::shared_ptr<const Outline> read;
    segment_.Reading([&](const ObjectReader& file) {
      read = std::make_shared<Outline>(ReadOutline(file, segment_.checked(), number_));
    });
    return read;
  }));
}

void OpenGroup::WithShredded(const std::function<void(ShreddedGroup&)>& call) {
  const Outline& own = outline();
  segment_.Reading([&](const ObjectReader& file) {
    // In the same place, as a PathReader may refer to it.
    if (std::exchange(file_, &file) != &file) shredded_.emplace(OpenShredded(file, segment_.footer(), number_, own));
    call(*shredded_);
  });
}

void OpenGroup::WithReader(const PathColumn& column, const std::function<void(PathReader&, size_t)>& call) {
  const auto [known, is_new] = documents_.try_emplace(column.document);
  Document& document = known->second;
  for (const duckdb::column_t other : columns_.first(is_new ? columns_.size() : 0)) {
    const PathColumn* path = scan_.PathAt(other);
    if (path != nullptr && path->document == column.document && !std::ranges::contains(document.paths, path->path))
      document.paths.push_back(path->path);
  }
  const size_t path = std::ranges::find(document.paths, column.path) - document.paths.begin();
  if (IsShredded(column.document)) {
    return WithShredded([&](ShreddedGroup& group) {
      if (!document.reader) document.reader.emplace(group, document.paths);
      call(*document.reader, path);
    });
  }
  if (!document.reader) {
    // The paths take far less room in the cache than the documents would.
    document.texts = segment_.Read(number_, column.document, std::ranges::contains(columns_, column.document));
    document.reader.emplace(document.texts->Texts(rows()), document.paths);
  }
  call(*document.reader, path);
}

// Whether or not the cache has it, as for any column. An empty path stands for all the lines.
void OpenGroup::CountRead(const PathColumn& column) {
  if (!IsShredded(column.document) || column.form == PathColumn::Form::kIsJson) return;
  const size_t all = outline().parts_bytes();
  if (counted_bytes_ == all) return;
  const size_t own = column.path.empty() ? all : PathPlaces(outline(), column.path).StoredBytes(outline());
  const size_t added = std::min(own, all - counted_bytes_);
  counted_bytes_ += added;
  segment_.CountRead(static_cast<int64_t>(added));
}

DecodedChunk OpenGroup::TextsOf(const PathColumn& column) {
  DecodedChunk texts;
  WithReader(column, [&](PathReader& reader, size_t path) {
    texts = reader.Read(path, column.form != PathColumn::Form::kJson);
  });
  return texts;
}

std::optional<DecodedChunk> OpenGroup::NumbersOf(const PathColumn& column, const duckdb::LogicalType& type) {
  std::optional<DecodedChunk> numbers;
  if (const auto stored = IsShredded(column.document) ? ColumnOfNumbers(outline(), column.path, type) : std::nullopt)
    WithShredded([&](ShreddedGroup& group) { numbers = group.ReadMeanings(*stored); });
  return numbers;
}

std::shared_ptr<const CastColumns> OpenGroup::CastsOf(const PathColumn& column) {
  PathColumn of_all_forms = column;
  of_all_forms.form = PathColumn::Form::kCast;
  const auto [known, is_new] = casts_.try_emplace(NameInCache(of_all_forms, scan_));
  if (!is_new) return known->second;
  CountRead(column);
  return known->second = segment_.Cached(number_, known->first, [&] {
    std::optional<DecodedChunk> numbers = NumbersOf(column, column.cast_type);
    return numbers ? std::make_shared<const CastColumns>(std::move(*numbers), column.cast_type)
                   : std::make_shared<const CastColumns>(TextsOf(column), column.cast_type, context_);
  });
}

GroupColumn OpenGroup::JsonTestOf(const PathColumn& column) {
  const auto passes = [&](JsonKind kind) { return kind != JsonKind::kInvalid && kind == column.kind.value_or(kind); };
  if (IsShredded(column.document) && !std::ranges::contains(outline().columns, Piece::kLine, &Outline::Column::kind))
    return GroupColumn(duckdb::Value::BOOLEAN(passes(JsonKind::kObject)));
  std::vector<std::optional<JsonKind>> kinds;
  WithReader(column, [&](PathReader& reader, size_t /*path*/) { kinds = reader.Kinds(); });
  DecodedChunk answers = {.items = rows(), .validity = std::vector<uint64_t>((rows() + 63) / 64)};
  for (size_t row = 0; const std::optional<JsonKind> kind : kinds) {
    answers.bytes.AppendFixed(kind && passes(*kind));
    answers.validity[row / 64] |= uint64_t{kind.has_value()} << row % 64;
    ++row;
  }
  return GroupColumn::OfNumbers(std::move(answers), duckdb::LogicalType::BOOLEAN);
}

GroupColumn OpenGroup::LineTimesOf(const PathColumn& column) {
  std::optional<DecodedChunk> stored = NumbersOf(column, duckdb::LogicalType::TIMESTAMP);
  if (stored && stored->validity.empty()) return GroupColumn::OfNumbers(std::move(*stored), column.Type());
  const DecodedChunk texts = TextsOf(column);
  std::vector<std::optional<int64_t>> parsed(texts.texts.size() + 1);
  std::ranges::transform(texts.texts, parsed.begin(), ParseLineTime);
  const Segment& segment = segment_.segment();
  const auto versions =
      segment.first_version < segment.version ? segment_.Read(number_, scan_.PlaceOf(kIngestMsField)) : nullptr;
  DecodedChunk times = {.items = rows()};
  for (size_t row = 0; row < rows(); ++row)
    times.bytes.AppendFixed(
        parsed[texts.indices[row]].value_or(1000 * (versions ? versions->BigintAt(row) : segment.version)));
  return GroupColumn::OfNumbers(std::move(times), column.Type());
}

}  // namespace ingot
