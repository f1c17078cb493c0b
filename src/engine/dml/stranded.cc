#include "engine/dml/stranded.h"

#include "engine/dml/running_totals.h"
#include "engine/sql/planner.h"

namespace ingot {

bool StrandsRows(Engine& engine, const Snapshot& snapshot, const WriteRequest& request) {
  Session session(engine, snapshot);
  const WriteStatement statement = ParseWrite(request.sql);
  const auto& merge = std::get<Merge>(statement.body);
  const std::map<std::string, std::string> matched =
      MatchedColumns(merge, snapshot.definitions->GetTable(statement.target));
  auto lost = duckdb::make_uniq<duckdb::SetOperationNode>();
  lost->setop_type = duckdb::SetOperationType::EXCEPT;
  bool is_found = false;
  try {
    for (const bool reads_replaced : {true, false}) {
      auto keys = SelectAllFrom(merge.source->Copy());
      keys->cte_map = statement.ctes.Copy();
      keys->select_list.clear();
      for (const std::string& column : std::views::values(matched)) keys->select_list.push_back(ColumnRef(column));
      Planner(session, request.context, {.reads_replaced = reads_replaced})
          .PlanQuery(lost->children.emplace_back(std::move(keys)));
    }
    session.Stream(std::move(lost), [&](duckdb::DataChunk& chunk) { is_found |= chunk.size() > 0; });
  } catch (const Error& error) {
    // A row whose key or condition fails is a reject, and so does not go unnoticed.
    if (error.kind() != ErrorKind::kData) throw;
  }
  return is_found;
}

}  // namespace ingot
