#include "engine/view/derived_rows.h"

#include "base/core/text.h"
#include "engine/dml/keys.h"
#include "engine/query/chunk_batch.h"
#include "engine/scan/key_set.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_resolver.h"
#include "engine/sql/tree.h"
#include "engine/view/pairing.h"
#include "engine/view/view_plan.h"
#include "storage/catalog/links.h"

namespace ingot {
namespace {

using duckdb::DataChunk;
using duckdb::FlatVector;
using duckdb::LogicalType;
using duckdb::Vector;

bool HasNull(const RowSet& rows, size_t column) {
  for (DataChunk& chunk : rows.data->Chunks({column})) {
    if (duckdb::VectorOperations::HasNull(chunk.data.front(), chunk.size())) return true;
  }
  return false;
}

std::vector<KeyColumnMatch> MatchesWithoutNulls(const Table& table, const RowSet& rows,
                                                std::span<const size_t> columns) {
  std::vector<KeyColumnMatch> matches;
  for (const size_t column : columns) {
    if (!HasNull(rows, column)) matches.push_back({table.columns[column].name, column});
  }
  return matches;
}

// Calls `visit` with those rows of each chunk for which `is_chosen` holds, given their places in all the sets.
void ForEachChosen(std::span<const RowSet* const> sets, const std::function<bool(int64_t)>& is_chosen,
                   const std::function<void(DataChunk&, std::span<const int64_t>)>& visit) {
  int64_t place = 0;
  for (const RowSet* rows : sets) {
    if (rows == nullptr) continue;
    for (DataChunk& chunk : rows->data->Chunks()) {
      duckdb::SelectionVector chosen(chunk.size());
      std::vector<int64_t> places;
      for (size_t row = 0; row < chunk.size(); ++row, ++place) {
        if (!is_chosen(place)) continue;
        chosen.set_index(places.size(), row);
        places.push_back(place);
      }
      if (places.empty()) continue;
      DataChunk part;
      part.InitializeEmpty(chunk.GetTypes());
      part.Slice(chunk, chosen, places.size());
      visit(part, places);
    }
  }
}

// `rows` has the carried bucket last. Without one, a row goes by its origin, and without that by its values.
void FindBucketsOfView(DataChunk& rows, size_t width, std::span<int64_t> buckets) {
  Vector& origin_rows = rows.data[width + 1];
  Vector& carried = rows.data[width + 2];
  for (Vector* column : {&origin_rows, &carried}) column->Flatten(rows.size());
  std::vector<uint64_t> of_tids;
  std::vector<uint64_t> of_values;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (!FlatVector::IsNull(carried, row)) {
      buckets[row] = FlatVector::GetData<int64_t>(carried)[row];
    } else if (!FlatVector::IsNull(origin_rows, row)) {
      if (of_tids.empty()) of_tids = HashKeys(std::array{&rows.data[width]}, rows.size());
      // Not hashed, so that the buckets of one landing take little room.
      buckets[row] = static_cast<int64_t>(of_tids[row] >> 2) + FlatVector::GetData<int64_t>(origin_rows)[row];
    } else {
      if (of_values.empty()) {
        std::vector<Vector*> exact;
        for (Vector& column : std::span(rows.data).first(width)) {
          if (column.GetType() != LogicalType::DOUBLE) exact.push_back(&column);
        }
        of_values = HashKeys(exact, rows.size());
      }
      buckets[row] = static_cast<int64_t>(of_values[row]);
    }
  }
}

// Between flat vectors. A string stays in the one that it comes from.
template <typename T>
void CopyValue(const Vector& from, size_t from_row, Vector& to, size_t to_row) {
  FlatVector::GetData<T>(to)[to_row] = FlatVector::GetData<T>(from)[from_row];
  FlatVector::SetNull(to, to_row, FlatVector::IsNull(from, from_row));
}

}  // namespace

struct DerivedRows::Predecessors {
  Vector tids;
  Vector origin_rows;
  Vector ids;
  Vector serials;

  Predecessors(const HeldRows& stored, size_t width)
      : tids(LogicalType::VARCHAR, stored.size()),
        origin_rows(LogicalType::BIGINT, stored.size()),
        ids(LogicalType::BIGINT, stored.size()),
        serials(LogicalType::BIGINT, stored.size()) {
    size_t filled = 0;
    for (DataChunk& chunk : stored.set->data->Chunks({width + 1, width + 2, width + 3, width + 4})) {
      for (const auto& [from, to] : std::views::zip(chunk.data, std::array{&tids, &origin_rows, &ids, &serials}))
        duckdb::VectorOperations::Copy(from, *to, chunk.size(), 0, filled);
      filled += chunk.size();
    }
  }
};

HeldRows Hold(Session& session, RowSet rows) {
  std::string sql = session.AddRows(std::move(rows));
  return {std::move(sql), &session.last_row_set()};
}

ResultHeader DerivedRows::Header(bool is_stored) const {
  ResultHeader header;
  const auto add = [&](const std::string& name, const std::string& type) {
    header.names.push_back(name);
    header.types.push_back(session_.TypeNamed(type));
  };
  for (const Column& column : std::span(table_.columns).first(width_ + 1)) add(column.name, column.type);
  add("tid", "VARCHAR");
  add("origin_row", "BIGINT");
  if (is_stored) add(kIdColumn, "BIGINT");
  if (is_stored) add(kSerialColumn, "BIGINT");
  return header;
}

void DerivedRows::ForEachChunk(QueryPtr planned, const ChunkVisitor& visit) {
  const bool is_state = table_.kind == TableKind::kState;
  auto cast = SelectAllFrom(Subquery(std::move(planned), "planned"));
  cast->select_list.clear();
  for (size_t place = 0; place < width_ + (is_state ? 2 : 3); ++place) {
    ExpressionPtr column =
        ColumnRef(cast->from_table->column_name_alias.emplace_back(std::format("{}_{}", kReservedPrefix, place)));
    const std::string& type = place < width_ ? table_.columns[place].type : place == width_ ? "VARCHAR" : "BIGINT";
    cast->select_list.push_back(CastTo(session_.TypeNamed(type), std::move(column)));
  }
  session_.Stream(std::move(cast), [&](DataChunk& chunk) {
    if (chunk.size() == 0) return;
    Vector buckets(LogicalType::BIGINT, chunk.size());
    const std::span of_rows(FlatVector::GetData<int64_t>(buckets), chunk.size());
    if (is_state) {
      const auto keys =
          std::span(chunk.data).first(key_count_) | std::views::transform([](Vector& key) { return &key; });
      std::ranges::copy(HashKeys(std::ranges::to<std::vector>(keys), chunk.size()), of_rows.begin());
    } else {
      FindBucketsOfView(chunk, width_, of_rows);
    }
    DataChunk rows;
    for (size_t place = 0; place < width_ + 2; ++place) {
      if (place == width_) rows.data.emplace_back(buckets);
      rows.data.emplace_back(chunk.data[place]);
    }
    rows.SetCardinality(chunk.size());
    visit(rows);
  });
}

HeldRows DerivedRows::Collect(QueryPtr planned) {
  RowSet rows = session_.MakeRowSet(Header(false), {});
  if (planned) ForEachChunk(std::move(planned), [&](DataChunk& chunk) { rows.data->Append(chunk); });
  return Hold(session_, std::move(rows));
}

HeldRows DerivedRows::Collect(const std::string& sql) { return Collect(ParseInternalQuery(sql)); }

HeldRows DerivedRows::AllStored() { return ReadStored(nullptr); }

HeldRows DerivedRows::StoredLike(std::span<const HeldRows> others) {
  RowSet all = session_.MakeRowSet(Header(false), {});
  const HeldRows* only = nullptr;
  const auto sets = std::ranges::count_if(others, &HeldRows::size);
  for (const HeldRows& rows : others) {
    if (rows.size() == 0) continue;
    only = &rows;
    if (sets == 1) break;
    for (DataChunk& chunk : rows.set->data->Chunks()) all.data->Append(chunk);
  }
  return ReadStored(sets == 1 ? only->set : &all);
}

HeldRows DerivedRows::ReadStored(const RowSet* like) {
  const ResultHeader header = Header(true);
  RowSet stored = session_.MakeRowSet(header, {});
  if (session_.snapshot().StateOf(table_.id).rows == 0 || (like != nullptr && like->data->Count() == 0))
    return Hold(session_, std::move(stored));
  PlanFacts facts;
  auto select = SelectAllFrom(TableResolver(session_, {}, {}, facts).Resolve(table_, {.with_serials = true}).first);
  select->select_list.clear();
  for (const std::string& name : header.names) select->select_list.push_back(ColumnRef(name));
  // Nothing asks where a state's group began, and reading that would cost as much as its measures.
  if (table_.kind == TableKind::kState && OwnColumnsOf(table_).back().name == kClosedColumn) {
    for (const size_t place : {width_ + 1, width_ + 2})
      select->select_list[place] = Constant(duckdb::Value(header.types[place]));
  }
  std::vector<int64_t> buckets;
  if (like != nullptr) {
    std::vector<size_t> columns = std::views::iota(size_t{0}, key_count_) | std::ranges::to<std::vector>();
    columns.push_back(width_);
    const KeyLookup lookup(session_, table_, *like, MatchesWithoutNulls(table_, *like, columns));
    lookup.ConfineLastScan();
    select->where_clause = lookup.Range();
    for (DataChunk& chunk : like->data->Chunks({width_}))
      std::copy_n(FlatVector::GetData<int64_t>(chunk.data.front()), chunk.size(), std::back_inserter(buckets));
    std::ranges::sort(buckets);
  }
  session_.Stream(std::move(select), [&](DataChunk& chunk) {
    chunk.data[width_].Flatten(chunk.size());
    duckdb::SelectionVector chosen(chunk.size());
    size_t count = 0;
    for (size_t row = 0; row < chunk.size(); ++row) {
      if (like == nullptr || std::ranges::binary_search(buckets, FlatVector::GetData<int64_t>(chunk.data[width_])[row]))
        chosen.set_index(count++, row);
    }
    if (count < chunk.size()) chunk.Slice(chosen, count);
    stored.data->Append(chunk);
  });
  return Hold(session_, std::move(stored));
}

std::vector<int64_t> DerivedRows::Partners(const HeldRows& rows, const HeldRows& others, bool by_bucket) {
  Pairing pairing(rows.size(), others.size());
  const bool has_floats = std::ranges::contains(table_.columns, "DOUBLE", &Column::type);
  for (const bool rounds : {false, true}) {
    if (rounds && (!has_floats || !std::ranges::contains(pairing.of_left(), Pairing::kNone))) break;
    const std::vector<RowMark> left = MarksOf(std::array{rows.set}, width_, rounds);
    const std::vector<RowMark> right = MarksOf(std::array{others.set}, width_, rounds);
    for (const bool by_origin : {true, false}) pairing.Pair(left, right, {true, by_bucket, by_origin});
  }
  return pairing.of_left();
}

DerivedRows::Difference DerivedRows::Without(const HeldRows& rows, const HeldRows& taken) {
  if (taken.size() == 0) return {rows};
  std::vector<bool> is_taken(rows.size());
  int64_t unmatched = 0;
  for (const int64_t partner : Partners(taken, rows, true)) {
    if (partner == Pairing::kNone) {
      ++unmatched;
    } else {
      is_taken[partner] = true;
    }
  }
  RowSet rest = session_.MakeRowSet({rows.set->names, rows.set->data->Types()}, {});
  ForEachChosen(
      std::array{rows.set}, [&](int64_t place) { return !is_taken[place]; },
      [&](DataChunk& chunk, std::span<const int64_t> /*places*/) { rest.data->Append(chunk); });
  return {Hold(session_, std::move(rest)), unmatched};
}

std::string DerivedRows::Both(const HeldRows& first, const HeldRows& second) const {
  const std::string columns = Join(Header(false).names | std::views::transform(QuoteName), ", ");
  return std::format("(SELECT {0} FROM {1} UNION ALL SELECT {0} FROM {2})", columns, first.sql, second.sql);
}

void DerivedRows::Replace(const HeldRows& stored, std::span<const HeldRows> wanted) {
  const std::vector<const RowSet*> sets =
      wanted | std::views::transform(&HeldRows::set) | std::ranges::to<std::vector>();
  if (stored.size() == 0) {
    return ForEachChosen(
        sets, [](int64_t) { return true; }, [&](DataChunk& chunk, std::span<const int64_t>) { Insert(chunk); });
  }
  const std::vector<RowMark> old_marks = MarksOf(std::array{stored.set}, width_, false);
  const std::vector<RowMark> new_marks = MarksOf(sets, width_, false);
  Pairing pairing(old_marks.size(), new_marks.size());
  for (const bool by_origin : {true, false}) pairing.Pair(old_marks, new_marks, {true, true, by_origin});
  const Pairing unchanged = pairing;
  for (const bool by_origin : {true, false}) pairing.Pair(old_marks, new_marks, {false, true, by_origin});

  const Predecessors old(stored, width_);
  ForEachChosen(
      std::array{stored.set}, [&](int64_t place) { return pairing.of_left()[place] == Pairing::kNone; },
      [&](DataChunk& chunk, std::span<const int64_t> places) { Write(chunk, &old, places, /*deletes=*/true); });
  ForEachChosen(
      sets, [&](int64_t place) { return unchanged.of_right()[place] == Pairing::kNone; },
      [&](DataChunk& chunk, std::span<const int64_t> places) {
        const auto partners = places | std::views::transform([&](int64_t place) { return pairing.of_right()[place]; });
        Write(chunk, &old, std::ranges::to<std::vector>(partners), /*deletes=*/false);
      });
}

void DerivedRows::Insert(DataChunk& rows) {
  Write(rows, nullptr, std::vector(rows.size(), Pairing::kNone), /*deletes=*/false);
}

void DerivedRows::Write(DataChunk& rows, const Predecessors* old, std::span<const int64_t> places, bool deletes) {
  if (!writer_) {
    const Snapshot& snapshot = session_.snapshot();
    const Generation generation = snapshot.GenerationOf(table_.id);
    const std::vector<Segment>& segments =
        session_.scans().SegmentsOf(generation, snapshot.version, {0, snapshot.StateOf(table_.id).version});
    writer_.emplace(*run_, table_, generation.number).NumberFrom(NextSerial(segments));
    for (const Segment& segment : segments)
      next_id_ = std::max(next_id_, SerialRangeOf(segment.bounds.at(table_.columns.back().id)).last + 1);
  }
  const size_t count = rows.size();
  Vector ids(LogicalType::BIGINT, count);
  Vector serials(LogicalType::BIGINT, count);
  Vector tids(LogicalType::VARCHAR, count);
  Vector origin_rows(LogicalType::BIGINT, count);
  duckdb::VectorOperations::Copy(rows.data[width_ + 1], tids, count, 0, 0);
  duckdb::VectorOperations::Copy(rows.data[width_ + 2], origin_rows, count, 0, 0);
  for (size_t row = 0; row < count; ++row) {
    const int64_t place = places[row];
    if (place == Pairing::kNone) {
      ++counts_.inserted;
      FlatVector::GetData<int64_t>(ids)[row] = next_id_++;
      FlatVector::GetData<int64_t>(serials)[row] = 0;
      FlatVector::SetNull(serials, row, true);
      continue;
    }
    ++(deletes ? counts_.deleted : counts_.updated);
    CopyValue<int64_t>(old->ids, place, ids, row);
    CopyValue<int64_t>(old->serials, place, serials, row);
    // A total stems from no single row, and keeps the origin that it got when it began.
    if (!FlatVector::IsNull(tids, row)) continue;
    CopyValue<duckdb::string_t>(old->tids, place, tids, row);
    CopyValue<int64_t>(old->origin_rows, place, origin_rows, row);
  }
  Vector deleted(duckdb::Value::BOOLEAN(deletes));
  DataChunk stored;
  for (Vector& column : std::span(rows.data).first(width_ + 1)) stored.data.emplace_back(column);
  for (Vector* column : {&ids, &deleted, &tids, &origin_rows}) stored.data.emplace_back(*column);
  stored.SetCardinality(count);
  DataChunk of_keys;
  of_keys.data.emplace_back(serials);
  of_keys.data.push_back(KeyHashesOf(table_, stored));
  of_keys.SetCardinality(count);
  writer_->Append(BatchOf(stored), *BatchOf(of_keys));
}

TableWrite DerivedRows::Finish() {
  const TableState state = session_.snapshot().StateOf(table_.id);
  TableWrite write = writer_ ? writer_->Finish() : TableWrite{table_.id, state.generation};
  write.replaced_rows = counts_.updated + counts_.deleted;
  write.read_version = state.version;
  return write;
}

ExpressionPtr RangeOf(Session& session, const Table& table, const RowSet& rows, std::span<const size_t> columns) {
  return KeyLookup(session, table, rows, MatchesWithoutNulls(table, rows, columns)).Range();
}

}  // namespace ingot
