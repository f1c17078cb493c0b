#include "engine/dml/rewrite.h"

#include "base/core/hash.h"
#include "base/core/text.h"
#include "engine/dml/keys.h"
#include "engine/query/chunk_batch.h"
#include "engine/query/session.h"
#include "engine/sql/names.h"
#include "engine/sql/parse.h"
#include "storage/catalog/links.h"
#include "storage/writer/merge_plan.h"
#include "storage/writer/table_writer.h"

namespace ingot {
namespace {

// All rows of a keyed table, or those of the keys in `rows_sql`, with their links and whether they expire.
std::string VersionsSql(Session& session, const Table& table, const OldVersions& old,
                        const std::string& rows_sql = "") {
  const std::string key = Join(table.key | std::views::transform(QuoteName), ", ");
  const auto ids = old.segment_ids | std::views::transform([](int64_t id) { return std::to_string(id); });
  const std::string expires = std::format(
      R"({0} IN ({1}) AND (coalesce(lead(ingest_ms) OVER versions <= {2}, false)
                           OR ({3} AND ingest_ms <= {2} AND bool_and({0} IN ({1})) OVER versions)))",
      kSegmentColumn, Join(ids, ", "), old.replaced_by,
      table.is_append_only ? "lead(ingest_ms) OVER versions IS NULL" : "deleted");
  return std::format(
      R"((SELECT *, {0} AS __ingot_expires FROM (SELECT {1}, deleted, ingest_ms, {2}, {3}, {4} FROM {5}) {6}
                        WINDOW versions AS (PARTITION BY {1} ORDER BY ingest_ms)))",
      ids.empty() ? "false" : expires, key, kSegmentColumn, kSerialColumn, kReplacesColumn,
      session.AddScan(table, INT64_MAX), rows_sql.empty() ? "" : std::format("SEMI JOIN {} USING ({})", rows_sql, key));
}

// Those of `versions_sql` that stay, with the links that they must have.
std::string RelinkedSql(const Table& table, const std::string& versions_sql) {
  return std::format(
      R"((SELECT *, CASE WHEN NOT lag(deleted) OVER versions THEN lag({}) OVER versions END AS __ingot_link
            FROM {} WHERE NOT __ingot_expires WINDOW versions AS (PARTITION BY {} ORDER BY ingest_ms)))",
      kSerialColumn, versions_sql, Join(table.key | std::views::transform(QuoteName), ", "));
}

std::map<int64_t, int64_t> CountBySegment(Session& session, const std::string& rows_sql, const std::string& condition) {
  std::map<int64_t, int64_t> counts;
  const std::string sql =
      std::format("SELECT {}, count(*) FROM {} WHERE {} GROUP BY ALL", kSegmentColumn, rows_sql, condition);
  session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row)
      counts[chunk.GetValue(0, row).GetValue<int64_t>()] = chunk.GetValue(1, row).GetValue<int64_t>();
  });
  return counts;
}

// In the columns of a merged segment, and with their places if they are to be edited.
std::string RowsToKeep(Session& session, const RewriteRequest& request, const MergePlan& plan) {
  const Table& table = request.table;
  const std::string scan = session.AddScanOf(table, request.segments);
  session.scans().all.back().skipped_groups = plan.CopiedGroups();
  std::string rows = std::format(
      "SELECT *{}{} FROM {} WHERE {}", table.has_key() ? std::format(", {}, {}", kReplacesColumn, kSerialColumn) : "",
      request.edits != RowEdits() ? std::format(", {}", kSegmentRowColumn) : "", scan,
      request.up_to_version ? std::format("ingest_ms <= {}", *request.up_to_version) : "true");
  if (!request.relinks_without) return rows;
  return std::format(
      "SELECT stored.* REPLACE (__ingot_link AS {0}) FROM ({1}) AS stored JOIN {2} USING ({3}) ORDER BY {3}",
      kReplacesColumn, rows, RelinkedSql(table, VersionsSql(session, table, *request.relinks_without, scan)),
      kSerialColumn);
}

duckdb::Value Scrubbed(const duckdb::Value& value, const RewriteRequest& request) {
  using duckdb::LogicalTypeId;
  using duckdb::Value;
  const duckdb::LogicalType& type = value.type();
  const auto each = [&](duckdb::vector<Value> parts) {
    for (Value& part : parts) part = Scrubbed(part, request);
    return parts;
  };
  switch (value.IsNull() ? LogicalTypeId::SQLNULL : type.id()) {
    case LogicalTypeId::VARCHAR:
      return request.scrub(duckdb::StringValue::Get(value), type.IsJSONType());
    case LogicalTypeId::BLOB:
      return Value::BLOB(request.scrub(value.ToString(), false));
    case LogicalTypeId::UUID: {
      const std::string text = request.scrub(value.ToString(), false);
      return text == value.ToString() ? value : Value::UUID(HashOf(text));
    }
    case LogicalTypeId::STRUCT:
      return Value::STRUCT(type, each(duckdb::StructValue::GetChildren(value)));
    case LogicalTypeId::LIST:
      return Value::LIST(duckdb::ListType::GetChildType(type), each(duckdb::ListValue::GetChildren(value)));
    case LogicalTypeId::MAP:
      return Value::MAP(duckdb::ListType::GetChildType(type), each(duckdb::MapValue::GetChildren(value)));
    default:
      return value;
  }
}

// The last column of `chunk` has its rows' places, which `edited` lacks.
void ApplyEdits(const RewriteRequest& request, duckdb::DataChunk& chunk, duckdb::DataChunk& edited) {
  const RowEdits& edits = request.edits;
  const std::vector<Column> columns = request.table.StoredColumns();
  edited.Initialize(duckdb::Allocator::DefaultAllocator(), chunk.GetTypes(), chunk.size());
  chunk.Copy(edited);
  const auto places =
      std::ranges::to<std::vector>(std::span(duckdb::FlatVector::GetData<int64_t>(edited.data.back()), chunk.size()));
  edited.data.pop_back();
  duckdb::SelectionVector kept(chunk.size());
  size_t count = 0;
  for (size_t row = 0; row < places.size(); ++row) {
    if (edits.removed.contains(places[row])) continue;
    kept.set_index(count++, row);
    for (size_t column = 0; edits.scrubbed.contains(places[row]) && column < request.table.columns.size(); ++column)
      edited.SetValue(column, row, Scrubbed(edited.GetValue(column, row), request));
    if (!edits.cells.contains(places[row])) continue;
    for (const auto& [name, text] : edits.cells.at(places[row])) {
      edited.SetValue(std::ranges::find(columns, name, &Column::name) - columns.begin(), row,
                      text ? duckdb::Value(*text) : duckdb::Value());
    }
  }
  for (duckdb::Vector& column : edited.data) column.Slice(kept, count);
  edited.SetCardinality(count);
}

Batch BatchToEncode(const Table& table, duckdb::DataChunk& chunk) {
  if (!table.has_key()) return BatchOf(chunk);
  duckdb::DataChunk with_hashes;
  for (duckdb::Vector& column : chunk.data) with_hashes.data.emplace_back(column);
  with_hashes.data.push_back(KeyHashesOf(table, chunk));
  with_hashes.SetCardinality(chunk.size());
  return BatchOf(with_hashes);
}

// Without rows.
Batch SampleOf(Session& session, const Table& table) {
  duckdb::vector<duckdb::LogicalType> types;
  for (const Column& column : table.StoredColumns()) types.push_back(session.TypeNamed(column.type));
  duckdb::DataChunk chunk;
  chunk.Initialize(duckdb::Allocator::DefaultAllocator(), types, 1);
  return BatchOf(chunk);
}

// Leaves serials that count up row by row out of the file, so that scans need not read them.
EncodedSegment EncodeKeyed(SegmentLayout layout, std::span<const Batch> batches, std::span<const Stretch> stretches) {
  Check(stretches.size() == 1);
  const std::span<const RowPlace> rows = stretches.front().rows;
  const auto serial_of = [&, column = layout.fields.size() - 1](RowPlace place) {
    return (*batches[place.batch])[column].At<int64_t>(place.row);
  };
  const auto is_jump = [](int64_t serial, int64_t next) { return next != serial + 1; };
  const bool counts_up = std::ranges::adjacent_find(rows, is_jump, serial_of) == rows.end();
  if (counts_up) layout.fields.pop_back();
  EncodedSegment encoded = EncodeSegment(layout, /*shreds=*/false, batches, stretches);
  if (counts_up) encoded.bounds[kSerialField] = {serial_of(rows.front()), serial_of(rows.back())};
  return encoded;
}

}  // namespace

TableRewrite Rewrite(Engine& engine, const Snapshot& snapshot, const RewriteRequest& request, int64_t generation,
                     Run& run) {
  Session session(engine, snapshot);
  const SegmentLayout layout = LayoutOf(request.table, SegmentUse::kMerged);
  const Batch sample = SampleOf(session, request.table);
  std::set<int64_t> changed = request.edits.removed;
  changed.insert(request.edits.scrubbed.begin(), request.edits.scrubbed.end());
  for (const int64_t place : std::views::keys(request.edits.cells)) changed.insert(place);
  const MergePlan plan(engine.store(), layout, sample,
                       request.up_to_version ? std::span<const Segment>() : request.segments, request.split, changed,
                       request.edits.removed);
  std::vector<Batch> batches;
  session.Stream(ParseInternalQuery(RowsToKeep(session, request, plan)), [&](duckdb::DataChunk& chunk) {
    duckdb::DataChunk edited;
    if (!changed.empty() && chunk.size() > 0) ApplyEdits(request, chunk, edited);
    duckdb::DataChunk& rows = changed.empty() ? chunk : edited;
    if (rows.size() > 0) batches.push_back(BatchToEncode(request.table, rows));
  });
  if (batches.empty()) batches.push_back(sample);
  RunTotals& totals = run.commit().totals;
  totals.bytes_read += session.scans().stats().bytes_read + plan.CopiedBytes();
  int64_t level = 1;
  for (const Segment& segment : request.segments) {
    level = std::max(level, segment.level + 1);
    totals.rows_in += segment.rows;
  }

  const std::vector<RowPlace> sorted = SortedBy(layout.sort_column, batches);
  const std::vector<Stretch> stretches = plan.Among(sorted);
  const bool shreds = plan.shreds() || (plan.CopiedGroups().empty() && WouldShred(layout, batches));
  std::vector<std::vector<Stretch>> pieces;
  if (request.split) {
    pieces = SplitBy(layout, batches, stretches, *request.split);
  } else if (!stretches.empty()) {
    pieces.push_back(stretches);
  }
  TableWrite write = {.table_id = request.table.id, .generation = generation};
  for (const std::vector<Stretch>& piece : pieces) {
    run.WriteSegment(
        layout.has_keys ? EncodeKeyed(layout, batches, piece) : EncodeSegment(layout, shreds, batches, piece), write,
        level);
  }
  totals.rows_out += write.rows;
  return {.generation = {request.table.id, generation}, .added_ids = write.segment_ids, .added_rows = write.rows};
}

std::map<int64_t, int64_t> CountOldVersions(Engine& engine, const Snapshot& snapshot, const Table& table,
                                            const OldVersions& old) {
  Session session(engine, snapshot);
  return CountBySegment(session, VersionsSql(session, table, old), "__ingot_expires");
}

std::map<int64_t, int64_t> CountMissingLinks(Engine& engine, const Snapshot& snapshot, const Table& table,
                                             const OldVersions& old) {
  Session session(engine, snapshot);
  return CountBySegment(session, RelinkedSql(table, VersionsSql(session, table, old)),
                        std::format("__ingot_link IS NOT NULL AND __ingot_link IS DISTINCT FROM {}", kReplacesColumn));
}

int64_t CountRowsBefore(Engine& engine, const Snapshot& snapshot, const Table& table, std::vector<Segment> segments,
                        int64_t time_ms) {
  Session session(engine, snapshot);
  int64_t rows = 0;
  const std::string sql = std::format("SELECT count(*) FROM {} WHERE {}", session.AddScanOf(table, std::move(segments)),
                                      TimeCondition(table, "<", time_ms));
  session.Stream(ParseInternalQuery(sql),
                 [&](duckdb::DataChunk& chunk) { rows = chunk.GetValue(0, 0).GetValue<int64_t>(); });
  return rows;
}

}  // namespace ingot
