#include "engine/dml/reject_copies.h"

#include <map>
#include <ranges>

#include "base/core/limits.h"
#include "base/core/text.h"
#include "base/json/extractor.h"
#include "base/json/strings.h"
#include "engine/query/row_choice.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_source.h"
#include "storage/catalog/sources.h"
#include "storage/writer/run.h"

namespace ingot {
namespace {

using duckdb::Value;

// Stored rows have positive ids, so replayed ones take the negative.
int64_t ReplayRowId(size_t index) { return -1 - static_cast<int64_t>(index); }

SourceLine LineNamedIn(std::string_view copy_of_bronze_row) {
  SourceLine named = {};
  std::string scratch;
  JsonExtractor().VisitMembers(copy_of_bronze_row, [&](std::string_view column, std::string_view json) {
    const std::string_view quoted = json.substr(1, json.size() - 2);
    if (column == "source") named.source = UnescapeJson(quoted, scratch);
    if (column == "line") named.line = std::stoll(std::string(quoted));
  });
  return named;
}

// The catalog cannot work out on which line a JSON record or a message began, so the row that it was landed as is
// asked.
std::vector<Reject> WithLinesOfRecords(Session& session, std::vector<Reject> rejects) {
  std::map<std::string, std::multimap<int64_t, Reject*>> by_origin;
  for (Reject& reject : rejects) {
    if (!reject.line) by_origin[reject.origin_tid].emplace(reject.origin_row, &reject);
  }
  for (const auto& [tid, rows] : by_origin) {
    const std::optional<RecordLanding> landing = FindRecordLanding(session.database(), tid);
    if (!landing) continue;
    for (const Table& bronze : std::views::values(session.snapshot().definitions->tables)) {
      if (bronze.id != landing->table_id) continue;
      const std::string sql = std::format(
          "SELECT origin_row, source, line FROM {} WHERE ingest_ms = {} AND origin_row BETWEEN {} AND {}",
          session.AddScan(bronze, landing->version), landing->version, rows.begin()->first, rows.rbegin()->first);
      session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
        for (size_t row = 0; row < chunk.size(); ++row) {
          for (auto [at, end] = rows.equal_range(chunk.GetValue(0, row).GetValue<int64_t>()); at != end; ++at)
            at->second->line = {chunk.GetValue(1, row).ToString(), chunk.GetValue(2, row).GetValue<int64_t>()};
        }
      });
    }
  }
  return rejects;
}

}  // namespace

Reject CopyOfRow(const duckdb::DataChunk& chunk, size_t row, std::span<const Column> columns) {
  Reject reject;
  for (size_t index = 0; const Column& column : columns) {
    const Value value = chunk.GetValue(index++, row);
    reject.input += reject.input.empty() ? '{' : ',';
    AppendJsonString(column.name, reject.input);
    reject.input += value.IsNull() ? ":null" : ":";
    if (!value.IsNull()) AppendJsonString(value.ToString(), reject.input);
    if (column.id == kTidField) reject.origin_tid = value.ToString();
    if (column.id == kIngestMsField) reject.input_version = value.GetValue<int64_t>();
    if (column.id == kOriginRowField) reject.origin_row = value.GetValue<int64_t>();
  }
  reject.input += '}';
  return reject;
}

std::vector<Reject> CopyStoredRows(Session& session, const Table& table, const std::map<int64_t, std::string>& errors) {
  std::vector<Reject> rejects;
  if (errors.empty()) return rejects;
  const std::vector<Column> columns = table.StoredColumns();
  const std::string sql =
      std::format("SELECT * EXCLUDE ({0}), {0} FROM ({1})", kRowId,
                  ChosenRowsSql(session, table, {.ids = std::ranges::to<std::vector>(std::views::keys(errors))}));
  size_t bytes = 0;
  session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row) {
      Reject& reject = rejects.emplace_back(CopyOfRow(chunk, row, columns));
      reject.table_id = table.id;
      if (table.holds_lines()) reject.line = LineNamedIn(reject.input);
      reject.error = StorableError(errors.at(chunk.GetValue(columns.size(), row).GetValue<int64_t>()));
      bytes += reject.input.size();
      if (bytes > kRejectBytesPerRunMax) {
        Fail(ErrorKind::kLimit,
             "more than {} MiB of rows would be rejected in one run, which is the limit; one error: {}",
             kRejectBytesPerRunMax >> 20, reject.error);
      }
    }
  });
  // A row that is left out of the result and not recorded here would be lost.
  Check(rejects.size() == errors.size());
  return WithLinesOfRecords(session, std::move(rejects));
}

std::vector<Reject> CopyRejects(Session& session, const Table& table, std::span<const Reject> replayed) {
  const std::map<int64_t, std::string>& errors = session.failures().set_aside();
  std::vector<Reject> rejects;
  for (size_t index = 0; index < replayed.size(); ++index) {
    if (!errors.contains(ReplayRowId(index))) continue;
    Reject& again = rejects.emplace_back(replayed[index]);
    if (table.holds_lines()) again.line = LineNamedIn(again.input);
    again.error = StorableError(errors.at(ReplayRowId(index)));
  }
  rejects = WithLinesOfRecords(session, std::move(rejects));
  std::ranges::move(CopyStoredRows(session, table, {errors.lower_bound(0), errors.end()}), std::back_inserter(rejects));
  return rejects;
}

std::string AddReplayRows(Session& session, const Table& table, std::span<const Reject> rejects) {
  ResultHeader header;
  std::vector<JsonPath> paths;
  for (const Column& column : table.StoredColumns()) {
    header.names.push_back(column.name);
    header.types.push_back(session.TypeNamed(column.type));
    paths.push_back({column.name});
  }
  header.names.emplace_back(kRowId);
  header.types.emplace_back(duckdb::LogicalType::BIGINT);

  JsonExtractor extractor(paths);
  std::vector<JsonSpan> spans(paths.size());
  std::string scratch;
  std::vector<std::vector<Value>> rows;
  for (const Reject& reject : rejects) {
    if (extractor.Extract(reject.input, spans) != JsonKind::kObject) {
      Fail(ErrorKind::kCorrupt, "the catalog's copy of reject {} is damaged", reject.id);
    }
    std::vector<Value>& row = rows.emplace_back();
    for (const JsonSpan span : spans) {
      if (span.size == 0) {
        row.emplace_back();
      } else {
        row.emplace_back(std::string(UnescapeJson(span.In(reject.input).substr(1, span.size - 2), scratch)));
      }
    }
    row.push_back(Value::BIGINT(ReplayRowId(rows.size() - 1)));
  }
  return session.AddRows(session.MakeRowSet(header, rows));
}

}  // namespace ingot
