#pragma once

#include <list>

#include "engine/dml/task_form.h"
#include "engine/dml/write_statement.h"
#include "engine/query/session.h"

namespace ingot {

// What a value is to the window that it was computed from.
enum class Part {
  kNone,     // No aggregate of it.
  kSum,      // Or a count: the parts of several windows add up.
  kBent,     // Made of a sum, so that the parts no longer add up.
  kExtreme,  // A minimum or a maximum.
  kOther,
};

// What is known of the rows of a query, or of an item of FROM.
struct Flow {
  bool is_of_window = false;  // They are the window's rows, or made of them.
  bool is_grouped = false;
  bool is_distinct = false;
  bool has_sums = false;
  std::set<int64_t> tables;  // All that it reads.
  std::set<int64_t> whole;   // Those of which every row, old or new, has a part in it.
  // By the names of its columns, in lower case: those that are parts, and the function of those that are one call.
  std::map<std::string, Part> parts;
  std::map<std::string, std::string> aggregates;

  Part PartNamed(const std::string& name) const;
};

// An inner join of the window's rows with another table's.
struct LookupJoin {
  const duckdb::SelectNode* select;
  duckdb::JoinRef* join;
  bool is_window_left;
  std::set<int64_t> tables;                                   // Of the other side.
  std::vector<const duckdb::CommonTableExpressionMap*> ctes;  // That the SELECT may name, innermost first.
  std::optional<std::string> filtered_alias;                  // If the SELECT has no window filter of its own.
};

// Where some expressions stand in a statement's text.
using Places = std::set<std::pair<duckdb::ExpressionClass, duckdb::idx_t>>;
Places::value_type PlaceOf(const duckdb::ParsedExpression& expression);

// Follows the rows of a window through a task's statement, with its views and CTEs. It binds nothing, and so goes by
// names: what it cannot tell makes it unsure.
class WindowFlows {
 public:
  WindowFlows(Session& session, SqlText sql);
  WindowFlows(const WindowFlows&) = delete;
  WindowFlows& operator=(const WindowFlows&) = delete;

  const WriteStatement& statement() const { return statement_; }
  const Table* target() const { return target_; }
  const Flow& rows() const { return rows_; }      // Of an INSERT's query, or a MERGE's source.
  const TaskForm& form() const { return form_; }  // As far as it does not depend on how they are written.
  const std::vector<LookupJoin>& lookup_joins() const { return lookup_joins_; }

  bool is_unsure() const { return is_unsure_; }
  bool names_commit() const { return names_commit_; }  // Its rows say which commit they are about.
  bool reads_keyed_table() const { return reads_keyed_table_; }
  bool hides_changes() const { return hides_changes_; }  // Its window is on a keyed table's current rows.
  // Whether it reads the window's table beyond the window.
  bool looks_back() const;
  // Whether it may compare the window's rows with earlier ones.
  bool has_memory() const { return form_.reads_target || looks_back() || excludes_rows_; }
  // How it drops repeats among the window's rows, as in "DISTINCT". Empty if it does not.
  const std::string& deduplication() const { return deduplication_; }
  bool aggregates_distinct_rows() const { return aggregates_distinct_rows_; }
  bool reads_rows() const { return reads_rows_; }  // Of a table, or of a function.

  // For a value in a clause of its MERGE.
  Part PartOfWritten(const duckdb::ParsedExpression& value) { return PartOf(value, nullptr, rows_); }
  const std::string& bend() const { return bend_; }  // What made the last kBent, as in "ceil(…) of a sum".
  // The window's sums that are added to one another, and its casts of sums.
  const Places& added_sums() const { return added_sums_; }
  const Places& cast_sums() const { return cast_sums_; }

 private:
  // The CTEs that a query may name.
  struct Names {
    const Names* outer = nullptr;
    duckdb::CommonTableExpressionMap* ctes = nullptr;
    size_t visible = SIZE_MAX;
  };
  struct Place {
    const Names* names = nullptr;
    bool is_filtered = false;   // A query around it keeps only the rows that are new by `ingest_ms`.
    bool only_selects = false;  // Its rows choose among others, or give one value.
    int depth = 0;
  };
  struct Item {
    std::string alias;
    const Table* table = nullptr;
    bool is_of_window = false;
    bool reads_tables = false;
  };
  // One SELECT, while it is followed.
  struct Select {
    duckdb::SelectNode& node;
    Place place;
    std::set<std::string> filtered;  // The aliases whose rows a window filter keeps.
    std::set<std::string> bypassed;
    std::set<std::string> clocked;
    std::optional<std::string> filtered_outside;
    std::vector<Item> items;
  };

  // window_flow.cc
  Flow OfMerge(Merge& merge, const Place& place);
  Flow OfQuery(duckdb::QueryNode& query, Place place);
  Flow OfSelect(duckdb::SelectNode& node, const Place& place);
  void FindFilters(Select& select);
  std::string AliasFiltered(const Select& select, const std::string& qualifier, bool prefers_table) const;
  Flow OfFrom(duckdb::TableRef& ref, Select& select);
  Flow OfJoin(duckdb::JoinRef& join, Select& select);
  LookupJoin JoinFound(duckdb::JoinRef& join, bool is_window_left, std::set<int64_t> others,
                       const Select& select) const;
  Flow OfName(duckdb::BaseTableRef& named, const Place& place, Select& select);
  Flow OfTable(const Table& table, duckdb::BaseTableRef& named, bool is_filtered, bool is_bypassed);
  void OfExpression(duckdb::ParsedExpression& expression, const Place& place, Flow& flow);
  const Table* TableNamedBy(const duckdb::TableRef& ref, const Names* names) const;

  // window_parts.cc
  void FindParts(const Select& select, Flow& flow);
  void FindWindowFunctions(const Select& select, Flow& flow);
  Part PartOf(const duckdb::ParsedExpression& value, const Select* select, const Flow& input);
  void NoteAddedSums(const duckdb::ParsedExpression& value, const Flow& input);
  Part PartOfAggregate(const duckdb::FunctionExpression& call, const Select& select, const Flow& input);
  static bool IsOfWindowAlone(const duckdb::ParsedExpression& value, const Select& select);
  void NotePerWindow(const Select& select, const std::string& reason);
  void NoteDeduplication(const Select& select, const char* how, Flow& flow);

  Session& session_;
  const Definitions& definitions_;
  WriteStatement statement_;
  const Table* target_;
  std::list<QueryPtr> made_;                              // Views, and the SELECT that stands for a MERGE's source.
  std::set<const duckdb::ParsedExpression*> understood_;  // Comparisons with the window's bounds.
  int queries_ = 0;
  TaskForm form_;
  Flow rows_;
  std::vector<LookupJoin> lookup_joins_;
  // Inner joins of whole tables, each by the id of one that it names. That may turn out to be the window's.
  std::multimap<int64_t, LookupJoin> whole_joins_;
  std::string deduplication_;
  std::string bend_;
  Places added_sums_;
  Places cast_sums_;
  bool reads_rows_ = false;
  bool is_unsure_ = false;
  bool names_commit_ = false;
  bool reads_keyed_table_ = false;
  bool hides_changes_ = false;
  bool excludes_rows_ = false;
  bool aggregates_distinct_rows_ = false;
};

// The conditions of a SELECT's WHERE and of its inner joins, each a term of their ANDs.
std::vector<const duckdb::ParsedExpression*> FiltersOf(const duckdb::SelectNode& select);

}  // namespace ingot
