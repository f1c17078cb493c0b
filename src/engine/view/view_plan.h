#pragma once
// A view's query, cut into stages. Each aggregate, DISTINCT and partitioned window is one, and keeps its state in a
// table. What is left between them only filters, projects and joins, so changes can be taken through it.

#include "engine/query/session.h"
#include "engine/view/materialized_view.h"

namespace ingot {

// The alias under which a query reads a state, and how the names of the two kinds begin.
constexpr auto kStateAlias = "__ingot_state";
constexpr std::string_view kGroupsPrefix = "__ingot_groups_";
constexpr std::string_view kPartitionsPrefix = "__ingot_partitions_";

// The last column of a state of groups: whether the group is known to have lost input to expiry.
constexpr auto kClosedColumn = "closed";

// Of a stage's rows and of its state, and of the measures that follow the keys in a state of groups.
inline std::string ColumnName(size_t place) { return std::format("c{}", place); }
inline std::string MeasureName(size_t place) { return std::format("m{}", place); }

// One aggregate that is kept for each group.
struct Measure {
  enum class Kind {
    kCount,
    kSum,
    kFloatSum,  // Taking a part away would leave its rounding behind.
    kAverage,
    kMin,
    kMax,
    kFirstVersion,  // No row of the group is older, so recomputing it can start there.
    kOther,         // It cannot be put together from parts.
  };

  ExpressionPtr call;  // Over the stage's rows.
  Kind kind = Kind::kOther;
  size_t count = 0;  // The places of those that a sum or an average needs.
  size_t sum = 0;
};

struct Stage {
  std::string name;  // By which later stages read its state. Empty for the last, which makes the view's own rows.
  std::string part;  // Of the query, for people.
  QueryPtr rows;
  size_t key_count = 0;                       // The first columns of its rows.
  std::vector<Measure> measures;              // If it groups its rows. The first counts them.
  ExpressionPtr ranking;                      // If it keeps only the row of each key for which this is 1.
  bool drops_repeats = false;                 // No order of the query's tells a key's rows apart.
  std::vector<std::string> labels;            // What the query calls the columns of a state of partitions.
  duckdb::vector<duckdb::LogicalType> types;  // Of its table's own columns, as queries see them.
  Table table;

  bool is_grouped() const { return !measures.empty(); }
};

struct ViewPlan {
  std::vector<Stage> stages;  // Each after those that it reads.
  std::vector<int64_t> inputs;
  int64_t revision = 0;
  PlanFacts facts;  // Of the query as it is written.
};

ViewPlan PlanQueryOfView(Engine& engine, const Snapshot& snapshot, SqlText query, int64_t revision);

// In a stage's rows, each input and state has an AtClause, which says which of its rows are meant. Null for any other
// item of FROM.
duckdb::BaseTableRef* SourceIn(duckdb::TableRef& ref);
void MarkAsSource(duckdb::BaseTableRef& table, const std::string& unit);

// Their names, once for each time that it reads them.
std::vector<std::string> SourcesOf(duckdb::QueryNode& query);

// A SELECT of a grouped stage's keys and measures from some of its rows.
duckdb::unique_ptr<duckdb::SelectNode> GroupsOf(const Stage& stage, QueryPtr rows);

// The view's query again, with each state replaced by what it is made of.
QueryPtr WithoutStates(const ViewPlan& plan);

// The table of a stage, as the catalog has it.
const Table& TableOf(const Snapshot& snapshot, const Task& view, size_t stage);

}  // namespace ingot
