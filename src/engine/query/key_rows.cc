#include "engine/query/key_rows.h"

#include "base/core/text.h"
#include "engine/query/row_choice.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_source.h"

namespace ingot {

std::vector<std::vector<int64_t>> RowsOfSameKeys(Engine& engine, const Snapshot& snapshot, const Table& table,
                                                 std::vector<int64_t> ids) {
  Session session(engine, snapshot);
  const std::string chosen = ChosenRowsSql(session, table, {.ids = std::move(ids)});
  const std::string sql =
      std::format("SELECT list({0} ORDER BY ingest_ms) FROM ({1}) SEMI JOIN ({2}) USING ({3}) GROUP BY {3}", kRowId,
                  ChosenRowsSql(session, table, {}), chosen, Join(table.key | std::views::transform(QuoteName), ", "));
  std::vector<std::vector<int64_t>> keys;
  session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row) {
      const duckdb::Value list = chunk.GetValue(0, row);
      std::vector<int64_t>& of_key = keys.emplace_back();
      for (const duckdb::Value& id : duckdb::ListValue::GetChildren(list)) of_key.push_back(id.GetValue<int64_t>());
    }
  });
  return keys;
}

}  // namespace ingot
