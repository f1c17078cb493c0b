#include "storage/shredded/path_reader.h"

#include <numeric>

#include "base/json/strings.h"
#include "storage/shredded/line_builder.h"

namespace ingot {

PathPlaces::PathPlaces(const Outline& outline, const JsonPath& path) {
  const auto for_each_column = [&](uint32_t key, const auto& visit) {
    for (size_t column = 0; column < outline.columns.size(); ++column) {
      if (outline.columns[column].key == key) visit(column, outline.columns[column]);
    }
  };
  uint32_t key = 0;
  for (size_t steps = 0; steps < path.size(); ++steps) {
    const auto* name = std::get_if<std::string>(&path[steps]);
    const auto child = std::find_if(outline.keys.begin() + 1, outline.keys.end(), [&](const Outline::Key& other) {
      return other.parent == key && name != nullptr && other.name == *name;
    });
    const bool is_rare = name != nullptr && child == outline.keys.end();
    for_each_column(key, [&](size_t column, const Outline::Column& described) {
      if (described.kind == Piece::kLine && described.has_nested) lines = column;
      if (described.kind == Piece::kOther && described.has_nested) values.push_back({column, steps});
      if (described.kind == Piece::kMembers && is_rare) members.push_back({column, steps});
    });
    if (child == outline.keys.end()) return;
    key = child - outline.keys.begin();
  }
  for_each_column(key, [&](size_t column, const Outline::Column& described) {
    if (described.kind == Piece::kLine) lines = column;
    if (described.kind == Piece::kString || described.kind == Piece::kOther) columns.push_back(column);
  });
  if (std::ranges::contains(std::span(outline.keys).subspan(1), key, &Outline::Key::parent)) object = key;
}

size_t PathPlaces::StoredBytes(const Outline& outline) const {
  size_t bytes = lines ? outline.columns[*lines].part.size : 0;
  for (const size_t column : columns) bytes += outline.columns[column].part.size;
  for (const auto* some : {&values, &members}) {
    for (const Within& within : *some) bytes += outline.columns[within.column].part.size;
  }
  if (!object) return bytes;
  for (const Outline::Column& column : outline.columns) {
    if (outline.IsWithin(column.key, *object)) bytes += column.part.size;
  }
  return bytes + outline.tokens_part.size;
}

// Makes one column of values that come from several.
class PathReader::Gatherer {
 public:
  Gatherer(size_t rows, bool as_text) : as_text_(as_text) {
    chunk_.items = rows;
    chunk_.indices.assign(rows, kAbsent);
  }

  void AddColumn(const DecodedChunk& column, Piece kind) {
    Add(column, [&](size_t index) {
      const std::string_view value = column.texts[index];
      if (kind != Piece::kString) return value == "null" ? kAbsent : Keep(value);
      if (as_text_) return Keep(UnescapeJson(value, scratch_));
      return Keep(scratch_.assign("\"").append(value).append("\""));
    });
  }

  void AddFound(const Parsed& parsed, size_t path) {
    const size_t place = std::ranges::find(parsed.paths, path) - parsed.paths.begin();
    Add(parsed.documents, [&](size_t index) {
      const std::string_view json = parsed.spans[index * parsed.paths.size() + place].In(parsed.documents.texts[index]);
      if (json.empty()) return kAbsent;
      return Keep(as_text_ && json.front() == '"' ? UnescapeJson(json.substr(1, json.size() - 2), scratch_) : json);
    });
  }

  DecodedChunk Finish() && {
    for (size_t start = 0; const size_t end : ends_) {
      chunk_.texts.emplace_back(chunk_.bytes.data() + start, end - start);
      start = end;
    }
    std::ranges::replace(chunk_.indices, kAbsent, static_cast<uint32_t>(ends_.size()));
    return std::move(chunk_);
  }

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  uint32_t Keep(std::string_view text) {
    chunk_.bytes.Append(text);
    ends_.push_back(chunk_.bytes.size());
    return ends_.size() - 1;
  }

  template <typename KeepText>
  void Add(const DecodedChunk& source, const KeepText& keep) {
    std::vector<uint32_t> kept(source.texts.size() + 1, kAbsent);
    for (size_t index = 0; index < source.texts.size(); ++index) kept[index] = keep(index);
    for (size_t row = 0; row < chunk_.items; ++row)
      chunk_.indices[row] = std::min(chunk_.indices[row], kept[source.indices[row]]);
  }

  bool as_text_;
  DecodedChunk chunk_;
  std::vector<size_t> ends_;
  std::string scratch_;
};

PathReader::PathReader(DecodedChunk documents, std::span<const JsonPath> paths) : paths_(paths) {
  if (documents.indices.empty()) {
    documents.indices.resize(documents.items);
    for (size_t row = 0; row < documents.items; ++row)
      documents.indices[row] = documents.IsNull(row) ? documents.texts.size() : row;
  }
  whole_ = Parse(std::move(documents), {}, 0);
}

DecodedChunk PathReader::Read(size_t path, bool as_text) {
  if (group_ == nullptr) {
    Gatherer gatherer(whole_->documents.items, as_text);
    gatherer.AddFound(*whole_, path);
    return std::move(gatherer).Finish();
  }
  const Outline& outline = group_->outline();
  const PathPlaces places(outline, paths_[path]);
  if (const std::optional<size_t> only = places.OnlyColumn()) {
    const Outline::Column& column = outline.columns[*only];
    if (column.kind == Piece::kString ? as_text && !column.has_escape : !column.has_null)
      return group_->ReadTexts(*only);
  }
  Gatherer gatherer(outline.rows, as_text);
  if (places.object) {
    DecodedChunk objects = LineBuilder::OfObjects(*group_, *places.object).BuildAll();
    if (places.columns.empty() && !places.lines && places.values.empty()) return objects;
    gatherer.AddColumn(objects, Piece::kOther);
  }
  for (const size_t column : places.columns)
    gatherer.AddColumn(group_->ReadTexts(column), outline.columns[column].kind);
  if (places.lines) gatherer.AddFound(WholeLines(*places.lines), path);
  const auto add_within = [&](PathPlaces::Within within, const auto& read) {
    if (!within_.contains(within.column)) within_[within.column] = Parse(read(), paths_[path], within.steps);
    gatherer.AddFound(within_.at(within.column), path);
  };
  for (const PathPlaces::Within within : places.values)
    add_within(within, [&] { return group_->ReadTexts(within.column); });
  if (!places.members.empty()) add_within(places.members.front(), [&] { return MembersAsObjects(places.members); });
  return std::move(gatherer).Finish();
}

std::vector<std::optional<JsonKind>> PathReader::Kinds() {
  std::optional<JsonKind> of_others;
  if (group_ != nullptr) {
    const std::vector<Outline::Column>& columns = group_->outline().columns;
    of_others = JsonKind::kObject;
    const auto lines = std::ranges::find(columns, Piece::kLine, &Outline::Column::kind);
    if (lines == columns.end()) return {group_->outline().rows, of_others};
    WholeLines(lines - columns.begin());
  }
  std::vector<std::optional<JsonKind>> kinds;
  kinds.reserve(whole_->documents.items);
  for (const uint32_t index : whole_->documents.indices)
    kinds.push_back(index < whole_->kinds.size() ? whole_->kinds[index] : of_others);
  return kinds;
}

PathReader::Parsed PathReader::Parse(DecodedChunk documents, const JsonPath& path, size_t steps) const {
  Parsed parsed = {std::move(documents)};
  std::vector<JsonPath> paths;
  for (size_t index = 0; index < paths_.size(); ++index) {
    const JsonPath& other = paths_[index];
    if (other.size() < steps || !std::ranges::equal(std::span(other).first(steps), std::span(path).first(steps)))
      continue;
    parsed.paths.push_back(index);
    paths.emplace_back(other.begin() + static_cast<ptrdiff_t>(steps), other.end());
  }
  JsonExtractor extractor(paths);
  parsed.spans.resize(parsed.documents.texts.size() * paths.size());
  for (JsonSpan* spans = parsed.spans.data(); const std::string_view text : parsed.documents.texts) {
    parsed.kinds.push_back(extractor.Extract(text, {spans, paths.size()}));
    spans += paths.size();
  }
  return parsed;
}

const PathReader::Parsed& PathReader::WholeLines(size_t column) {
  if (!whole_) whole_ = Parse(group_->ReadTexts(column), {}, 0);
  return *whole_;
}

// All of a row's in one, so that the last of a key that repeats still counts.
DecodedChunk PathReader::MembersAsObjects(std::span<const PathPlaces::Within> members) {
  std::vector<DecodedChunk> columns;
  for (const PathPlaces::Within& within : members) columns.push_back(group_->ReadTexts(within.column));
  DecodedChunk objects = {.items = group_->outline().rows};
  std::vector<size_t> ends;
  for (size_t row = 0; row < objects.items; ++row) {
    char before = '{';
    for (const DecodedChunk& column : columns) {
      if (column.indices[row] == column.texts.size()) continue;
      objects.bytes.push_back(std::exchange(before, ','));
      objects.bytes.Append(column.TextAt(row));
    }
    objects.indices.push_back(before == '{' ? UINT32_MAX : ends.size());
    if (before == '{') continue;
    objects.bytes.push_back('}');
    ends.push_back(objects.bytes.size());
    RequireIntact(ends.back() <= group_->outline().line_bytes, "its values are longer than its lines");
  }
  std::ranges::replace(objects.indices, UINT32_MAX, static_cast<uint32_t>(ends.size()));
  for (size_t start = 0; const size_t end : ends) {
    objects.texts.emplace_back(objects.bytes.data() + start, end - start);
    start = end;
  }
  return objects;
}

}  // namespace ingot
