#include "engine/dml/unmatched.h"

#include "base/core/text.h"
#include "engine/dml/window_flow.h"
#include "engine/sql/planner.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

// Which side a condition is about is learnt by binding it to each, as only DuckDB knows all the names.
class ProbeBuilder {
 public:
  ProbeBuilder(Session& trial, const StatementContext& context, const LookupJoin& found)
      : trial_(trial),
        context_(context),
        found_(found),
        join_(*found.join),
        window_(found.is_window_left ? *join_.left : *join_.right),
        other_(found.is_window_left ? *join_.right : *join_.left) {}

  QueryPtr Build() {
    std::vector<const duckdb::ParsedExpression*> terms = FiltersOf(*found_.select);
    FindAliases(terms);
    ExpressionPtr filter;
    if (found_.filtered_alias) {
      auto parent = duckdb::make_uniq<duckdb::ParameterExpression>();
      parent->identifier = kParentVersion;
      ExpressionPtr version =
          found_.filtered_alias->empty() ? ColumnRef("ingest_ms") : ColumnRef(*found_.filtered_alias, "ingest_ms");
      filter = Compare(std::move(version), duckdb::ExpressionType::COMPARE_GREATERTHAN, std::move(parent));
    }
    std::erase_if(terms, [&](const duckdb::ParsedExpression* term) {
      const bool is_of_window = Binds(Select(window_.Copy(), term->Copy()));
      if (is_of_window) filter = And(std::move(filter), term->Copy());
      return is_of_window;
    });
    const bool is_cross =
        !join_.condition && join_.using_columns.empty() && join_.ref_type != duckdb::JoinRefType::NATURAL;
    ExpressionPtr condition = is_cross ? ConditionAmong(terms) : join_.condition ? join_.condition->Copy() : nullptr;

    auto anti = JoinOf(window_.Copy(), duckdb::JoinType::ANTI, other_.Copy(), condition ? condition->Copy() : nullptr);
    if (!is_cross) anti->ref_type = join_.ref_type;
    if (!is_cross && !condition) anti->condition = nullptr;
    anti->using_columns = join_.using_columns;
    if (!join_.using_columns.empty() || Binds(Bare(other_.Copy(), nullptr)))
      return Select(std::move(anti), std::move(filter));
    // The other side is lateral.
    auto exists = duckdb::make_uniq<duckdb::SubqueryExpression>();
    exists->subquery_type = duckdb::SubqueryType::EXISTS;
    auto partners = SelectAllFrom(other_.Copy());
    partners->where_clause = std::move(condition);
    exists->subquery = AsStatement(std::move(partners));
    return Select(window_.Copy(),
                  And(std::move(filter), Operator(duckdb::ExpressionType::OPERATOR_NOT, std::move(exists))));
  }

  bool Binds(QueryPtr query) {
    try {
      Planner(trial_, context_).PlanQuery(query);
      trial_.Describe(*query);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid && error.kind() != ErrorKind::kData) throw;
      return false;
    }
  }

 private:
  // WHERE may name the items of its SELECT.
  void FindAliases(std::span<const duckdb::ParsedExpression* const> terms) {
    for (const ExpressionPtr& item : found_.select->select_list) {
      const auto names_it = [&](const duckdb::ParsedExpression& part) {
        const auto* column = As<duckdb::ColumnRefExpression>(part);
        return column != nullptr && !column->IsQualified() &&
               EqualsIgnoringCase(column->GetColumnName(), item->GetAlias());
      };
      if (std::ranges::none_of(terms, [&](const auto* term) { return Contains(*term, names_it); })) continue;
      aliases_.push_back(item->Copy());
      if (!Binds(Select(window_.Copy(), nullptr))) aliases_.pop_back();
    }
  }

  // For tables that are listed with commas: the terms that relate the two, or else those that choose from the other.
  ExpressionPtr ConditionAmong(std::span<const duckdb::ParsedExpression* const> terms) {
    ExpressionPtr of_both;
    ExpressionPtr of_other;
    for (const duckdb::ParsedExpression* term : terms) {
      if (Binds(Bare(other_.Copy(), term->Copy()))) {
        of_other = And(std::move(of_other), term->Copy());
      } else if (Binds(Bare(join_.Copy(), term->Copy()))) {
        of_both = And(std::move(of_both), term->Copy());
      }
    }
    return of_both ? std::move(of_both) : std::move(of_other);
  }

  QueryPtr Bare(TableRefPtr from, ExpressionPtr filter) const {
    return WithCtes(std::move(from), std::move(filter), {});
  }
  QueryPtr Select(TableRefPtr from, ExpressionPtr filter) const {
    return WithCtes(std::move(from), std::move(filter), aliases_);
  }

  QueryPtr WithCtes(TableRefPtr from, ExpressionPtr filter, const Expressions& items) const {
    auto select = SelectAllFrom(std::move(from));
    select->select_list = ListOf(Named("found", Constant(duckdb::Value::BOOLEAN(true))));
    for (const ExpressionPtr& item : items) select->select_list.push_back(item->Copy());
    select->where_clause = std::move(filter);
    for (const duckdb::CommonTableExpressionMap* ctes : found_.ctes) {
      if (ctes->map.empty()) continue;
      select = SelectAllFrom(Subquery(std::move(select), "unmatched"));
      select->cte_map = ctes->Copy();
    }
    return select;
  }

  Session& trial_;
  const StatementContext& context_;
  const LookupJoin& found_;
  duckdb::JoinRef& join_;
  duckdb::TableRef& window_;
  duckdb::TableRef& other_;
  Expressions aliases_;
};

}  // namespace

UnmatchedRows::UnmatchedRows(Session& session, const WriteRequest& request)
    : session_(session), context_(request.context) {
  // Its scans are never run, and must not count as read.
  Session trial(session.engine(), session.snapshot());
  const WindowFlows flows(trial, request.sql);
  for (const LookupJoin& found : flows.lookup_joins()) {
    const auto name_of = [&](int64_t table_id) { return session.snapshot().definitions->GetTable(table_id).name; };
    const std::string names = Join(found.tables | std::views::transform(name_of), " and ");
    ProbeBuilder builder(trial, context_, found);
    QueryPtr query = builder.Build();
    if (!builder.Binds(query->Copy())) {
      FailAt(PositionOf(found.join->query_location),
             "the rows that find no partner in {} cannot be told in this join, and so could not wait for one; write it "
             "as JOIN … ON, or let them go with WITH (unmatched = 'drop')",
             names);
    }
    probes_.push_back({std::move(query), std::format("it has no partner in {}, and waits for one", names)});
  }
}

bool UnmatchedRows::MayExist(const InputHandling& input) {
  bool is_found = false;
  try {
    for (const Probe& probe : probes_) {
      QueryPtr query = probe.query->Copy();
      auto one = duckdb::make_uniq<duckdb::LimitModifier>();
      one->limit = Constant(duckdb::Value::BIGINT(1));
      query->modifiers.push_back(std::move(one));
      Planner(session_, context_, input).PlanQuery(query);
      session_.Stream(std::move(query), [&](duckdb::DataChunk& chunk) { is_found |= chunk.size() > 0; });
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kData) throw;
    return true;
  }
  return is_found;
}

void UnmatchedRows::Note(const InputHandling& input) {
  for (const Probe& probe : probes_) {
    QueryPtr query = probe.query->Copy();
    Planner(session_, context_, input).PlanRows(query, SystemColumns::kNone);
    session_.Stream(std::move(query), [&](duckdb::DataChunk& chunk) {
      for (size_t row = 0; row < chunk.size(); ++row) {
        if (!session_.failures().Note(chunk.GetValue(chunk.ColumnCount() - 1, row), probe.error) &&
            !session_.failures().HasNew())
          Fail(ErrorKind::kData, "a row cannot wait, as it cannot be traced to an input row: {}", probe.error);
      }
    });
  }
}

bool UnmatchedRows::IsOwn(const std::string& error) const {
  return std::ranges::contains(probes_, error, &Probe::error);
}

}  // namespace ingot
