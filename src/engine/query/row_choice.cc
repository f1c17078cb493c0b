#include "engine/query/row_choice.h"

#include <algorithm>

#include "base/core/text.h"
#include "engine/scan/key_set.h"
#include "engine/sql/table_source.h"
#include "engine/sql/tokenizer.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::Value;

// For the scan that the session has added last. It picks the rows, unless it is made to read everything.
std::string HasId(Session& session, const std::vector<int64_t>& ids) {
  if (!session.scans().prunes) {
    std::vector<std::vector<Value>> rows;
    rows.reserve(ids.size());
    for (const int64_t id : ids) rows.push_back({Value::BIGINT(id)});
    return std::format("{} IN (FROM {})", RowIdSql(),
                       session.AddRows(session.MakeRowSet({{"id"}, {LogicalType::BIGINT}}, rows)));
  }
  session.scans().all.back().keys = KeySet::OfRowIds(ids);
  const auto segments = ids | std::views::transform(SegmentOfRow) | std::ranges::to<std::set>();
  return std::format("{} IN ({})", kSegmentColumn,
                     Join(segments | std::views::transform([](int64_t id) { return std::to_string(id); }), ", "));
}

std::string HasOrigin(Session& session, const std::vector<Origin>& origins) {
  const auto [first_tid, last_tid] = std::ranges::minmax(std::views::keys(origins));
  const auto [first_row, last_row] = std::ranges::minmax(std::views::values(origins));
  std::string range = std::format("tid BETWEEN {} AND {} AND origin_row BETWEEN {} AND {}", QuoteString(first_tid),
                                  QuoteString(last_tid), first_row, last_row);
  if (origins.size() == 1) return range;
  std::vector<std::vector<Value>> rows;
  rows.reserve(origins.size());
  for (const auto& [tid, origin_row] : origins) rows.push_back({Value(tid), Value::BIGINT(origin_row)});
  return std::format(
      "{} AND EXISTS (FROM {} AS __ingot_chosen WHERE __ingot_chosen.t = tid AND __ingot_chosen.r = origin_row)", range,
      session.AddRows(session.MakeRowSet({{"t", "r"}, {LogicalType::VARCHAR, LogicalType::BIGINT}}, rows)));
}

}  // namespace

std::string ChosenRowsSql(Session& session, const Table& table, const RowChoice& choice) {
  const std::string scan = session.AddScan(table, choice.versions.up_to);
  std::vector<std::string> conditions = {
      std::format("ingest_ms > {} AND ingest_ms <= {}", choice.versions.after, choice.versions.up_to)};
  if (!choice.commits.empty()) {
    std::vector<std::vector<Value>> commits;
    commits.reserve(choice.commits.size());
    for (const int64_t version : choice.commits) commits.push_back({Value::BIGINT(version)});
    conditions.push_back(std::format(
        "ingest_ms IN (FROM {})", session.AddRows(session.MakeRowSet({{"version"}, {LogicalType::BIGINT}}, commits))));
  }
  if (choice.ids) conditions.push_back(choice.ids->empty() ? "false" : HasId(session, *choice.ids));
  if (choice.origins) conditions.push_back(choice.origins->empty() ? "false" : HasOrigin(session, *choice.origins));
  return std::format("SELECT {} AS {}, * FROM {} WHERE {}", RowIdSql(), kRowId, scan, Join(conditions, " AND "));
}

std::vector<int64_t> RowIdsIn(const Value& list) {
  std::vector<int64_t> ids;
  if (list.IsNull()) return ids;
  for (const Value& id : duckdb::ListValue::GetChildren(list)) ids.push_back(id.GetValue<int64_t>());
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

}  // namespace ingot
