#include "engine/sql/unattended_query.h"

#include "base/core/text.h"
#include "engine/sql/allowed_functions.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"
#include "storage/catalog/query_log.h"

namespace ingot {

bool CheckUnattendedQuery(const Definitions& definitions, SqlText query) {
  bool is_steady = true;
  std::vector<QueryPtr> unvisited;
  std::set<std::string> views;
  const auto on_table = [&](duckdb::TableRef& ref) {
    const std::optional<size_t> position = PositionOf(ref.query_location);
    if (ref.type == duckdb::TableReferenceType::TABLE_FUNCTION) {
      if (const std::string_view function = FileFunctionOf(ref.Cast<duckdb::TableFunctionRef>()); !function.empty())
        FailAt(position, "an alert cannot read files, as {} does; land or load them in a table", function);
      // It may stand for a query of its own.
      is_steady = false;
    }
    if (ref.type != duckdb::TableReferenceType::BASE_TABLE) return;
    const auto& named = ref.Cast<duckdb::BaseTableRef>();
    const std::string name = DottedName(named);
    if (name == kQueryLog) FailAt(position, "{} shows each caller other rows, so no alert can read it", name);
    is_steady &= !name.starts_with("system.") && !named.at_clause;
    if (definitions.views.contains(name) && views.insert(name).second)
      unvisited.push_back(ParseStoredQuery(definitions.views.at(name), ref.query_location));
  };
  const auto on_expression = [&](ExpressionPtr& expression) { is_steady &= !IsVolatile(*expression); };
  for (unvisited.push_back(ParseQuery(query)); !unvisited.empty();) {
    const QueryPtr next = std::move(unvisited.back());
    unvisited.pop_back();
    DeepWalk{on_expression, on_table}(*next);
    // A sample may be a part of any query or table in the tree.
    is_steady &= !Lower(next->ToString()).contains("sample");
  }
  return is_steady;
}

}  // namespace ingot
