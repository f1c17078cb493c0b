// __ingot_query_log: the entries of system.query_log that the caller may see. They come from the catalog a page at a
// time, as there may be millions.
#include <duckdb/planner/expression/bound_between_expression.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>

#include "base/core/text.h"
#include "engine/query/cell_values.h"
#include "engine/query/extensions.h"
#include "engine/query/session.h"
#include "storage/catalog/query_log.h"

namespace ingot {
namespace {

struct BoundQueryLog final : duckdb::TableFunctionData {
  duckdb::unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<BoundQueryLog>(*this); }

  int64_t since_ms = 0;
  size_t tables_column = 0;
};

struct QueryLogProgress final : duckdb::GlobalTableFunctionState {
  explicit QueryLogProgress(QueryLogCursor cursor) : cursor(std::move(cursor)) {}

  QueryLogCursor cursor;
};

duckdb::unique_ptr<duckdb::FunctionData> BindQueryLog(duckdb::ClientContext& /*context*/,
                                                      duckdb::TableFunctionBindInput& /*input*/,
                                                      duckdb::vector<duckdb::LogicalType>& types,
                                                      duckdb::vector<std::string>& names) {
  auto bound = duckdb::make_uniq<BoundQueryLog>();
  for (const auto& [name, type] : ParseColumns(kQueryLogColumns)) {
    if (name == "tables") bound->tables_column = names.size();
    names.push_back(name);
    types.push_back(type.ends_with("[]") ? duckdb::LogicalType::LIST(duckdb::LogicalType::VARCHAR)
                                         : duckdb::LogicalType(duckdb::TransformStringToLogicalTypeId(type)));
  }
  return bound;
}

// Skips what is too old for a filter on `started`, the only TIMESTAMP. The filters still apply.
void NoteEarliestStart(duckdb::ClientContext& context, duckdb::LogicalGet& /*get*/, duckdb::FunctionData* bound,
                       duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& filters) {
  using enum duckdb::ExpressionType;
  int64_t& since_ms = bound->Cast<BoundQueryLog>().since_ms;
  const auto note = [&](const duckdb::Expression& compared, const duckdb::Expression& least) {
    // As for a comparison with now(). The zone is UTC, so the number stays the same.
    const bool is_zoned = compared.type == OPERATOR_CAST && compared.return_type == duckdb::LogicalType::TIMESTAMP_TZ;
    const duckdb::Expression& column = is_zoned ? *compared.Cast<duckdb::BoundCastExpression>().child : compared;
    duckdb::Value time;
    if (column.type == BOUND_COLUMN_REF && column.return_type == duckdb::LogicalType::TIMESTAMP && least.IsFoldable() &&
        duckdb::ExpressionExecutor::TryEvaluateScalar(context, least, time) && !time.IsNull())
      since_ms = std::max(since_ms, time.GetValueUnsafe<int64_t>() / 1000);
  };
  for (const auto& filter : filters) {
    if (filter->type == COMPARE_BETWEEN) {
      const auto& between = filter->Cast<duckdb::BoundBetweenExpression>();
      note(*between.input, *between.lower);
    } else if (filter->type == COMPARE_GREATERTHAN || filter->type == COMPARE_GREATERTHANOREQUALTO) {
      const auto& comparison = filter->Cast<duckdb::BoundComparisonExpression>();
      note(*comparison.left, *comparison.right);
    }
  }
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> StartQueryLog(duckdb::ClientContext& context,
                                                                   duckdb::TableFunctionInitInput& input) {
  Session& session = Session::Of(context);
  const Rights& rights = session.rights();
  // Such work has all rights, whoever wrote its SQL.
  if (rights.caller.empty())
    Fail(ErrorKind::kInvalid, "{} shows each caller other rows, so no task, rebuild or seal can read it", kQueryLog);
  return duckdb::make_uniq<QueryLogProgress>(
      QueryLogCursor(session.database(), rights.is_admin ? std::nullopt : std::optional(rights.caller),
                     input.bind_data->Cast<BoundQueryLog>().since_ms));
}

void ScanQueryLog(duckdb::ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  QueryLogCursor& cursor = input.global_state->Cast<QueryLogProgress>().cursor;
  const Rights& rights = Session::Of(context).rights();
  std::vector<Row> rows;
  while (rows.empty() && !cursor.is_done()) {
    if (context.IsInterrupted()) throw duckdb::InterruptException();
    rows = cursor.Next();
  }
  for (size_t index = 0; Row& row : rows) {
    if (rights.tables) {
      // A view that it may use does not tell it what that reads.
      const size_t column = input.bind_data->Cast<BoundQueryLog>().tables_column;
      std::vector<std::string> tables = Split(row.Text(column), '\n');
      std::erase_if(tables, [&](const std::string& name) { return !rights.MayUse(name); });
      row.cells[column] = Join(tables, "\n");
    }
    for (size_t column = 0; column < row.cells.size(); ++column)
      output.SetValue(column, index, ValueOfCell(row.cells[column], output.data[column].GetType()));
    ++index;
  }
  output.SetCardinality(rows.size());
}

}  // namespace

void RegisterQueryLogScan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction function(kQueryLogFunction, {}, ScanQueryLog, BindQueryLog, StartQueryLog);
  function.pushdown_complex_filter = NoteEarliestStart;
  loader.RegisterFunction(std::move(function));
}

}  // namespace ingot
