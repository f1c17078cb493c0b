#include "engine/dml/keys.h"

#include "base/core/text.h"
#include "engine/dml/changes.h"
#include "engine/scan/key_set.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"
#include "storage/catalog/links.h"

namespace ingot {
namespace {

// The least and the greatest value of a column so far.
struct Extremes {
  duckdb::Value least;
  duckdb::Value greatest;

  void Add(duckdb::Vector& values, size_t rows) {
    for (size_t row = 0; row < rows && least.IsNull(); ++row) least = greatest = values.GetValue(row);
    if (least.IsNull()) return;
    Widen(least, values, rows, duckdb::VectorOperations::LessThan);
    Widen(greatest, values, rows, duckdb::VectorOperations::GreaterThan);
  }

 private:
  using Selection = duckdb::optional_ptr<duckdb::SelectionVector>;
  using Comparison = idx_t (*)(duckdb::Vector&, duckdb::Vector&, duckdb::optional_ptr<const duckdb::SelectionVector>,
                               idx_t, Selection, Selection, duckdb::optional_ptr<duckdb::ValidityMask>);

  // Each round keeps the rows beyond the middle one of those that were left, so few values are looked at singly.
  static void Widen(duckdb::Value& bound, duckdb::Vector& values, size_t rows, Comparison exceeds) {
    duckdb::Vector left(values);
    while (true) {
      duckdb::Vector constant(bound);
      duckdb::SelectionVector beyond(rows);
      rows = exceeds(left, constant, nullptr, rows, &beyond, nullptr, nullptr);
      if (rows == 0) return;
      left.Slice(beyond, rows);
      bound = left.GetValue(rows / 2);
    }
  }
};

// A MERGE mostly changes the keys that it has looked for, and that set knows by now where they are.
std::shared_ptr<const KeySet> KeySetFor(const Scans& scans, int64_t table_id, std::vector<uint64_t> hashes) {
  auto keys = std::make_shared<const KeySet>(std::move(hashes));
  const auto earlier = std::ranges::find_if(scans.all, [&](const TableScan& scan) {
    return scan.table_id == table_id && scan.keys && scan.keys->Includes(*keys);
  });
  return earlier != scans.all.end() ? earlier->keys : keys;
}

}  // namespace

KeyLookup::KeyLookup(Session& session, const Table& table, const RowSet& rows, std::span<const KeyColumnMatch> matches)
    : session_(session), table_id_(table.id) {
  std::vector<size_t> key_places;
  for (const std::string& name : table.IndexedKey()) {
    const auto match = std::ranges::find(matches, name, &KeyColumnMatch::key_column);
    if (match != matches.end()) key_places.push_back(match->place);
  }
  const bool uses_index = key_places.size() == table.IndexedKey().size() &&
                          IsWorthLookingUp(rows.data->Count(), session.snapshot().StateOf(table.id));
  std::vector<Extremes> extremes(matches.size());
  std::vector<uint64_t> hashes;
  for (duckdb::DataChunk& chunk : rows.data->Chunks()) {
    for (const auto& [match, of_column] : std::views::zip(matches, extremes)) {
      if (!chunk.data[match.place].GetType().IsNested()) of_column.Add(chunk.data[match.place], chunk.size());
    }
    if (!uses_index) continue;
    const auto columns = key_places | std::views::transform([&](size_t place) { return &chunk.data[place]; });
    std::ranges::copy(HashKeys(std::ranges::to<std::vector>(columns), chunk.size()), std::back_inserter(hashes));
  }
  if (uses_index) keys_ = KeySetFor(session.scans(), table.id, std::move(hashes));
  for (const auto& [match, of_column] : std::views::zip(matches, extremes)) {
    if (rows.data->Types()[match.place].IsNested()) continue;
    for (const auto& [comparison, bound] :
         {std::pair(duckdb::ExpressionType::COMPARE_GREATERTHANOREQUALTO, of_column.least),
          std::pair(duckdb::ExpressionType::COMPARE_LESSTHANOREQUALTO, of_column.greatest)})
      range_ = And(std::move(range_), Compare(ColumnRef(match.key_column), comparison, Constant(bound)));
  }
}

void KeyLookup::ConfineLastScan() const {
  TableScan& scan = session_.scans().all.back();
  Check(scan.table_id == table_id_);
  scan.keys = keys_;
}

QueryPtr WithKeyConflicts(Session& session, const Table& target, QueryPtr changes, bool goes_by_origin) {
  RowSet rows = session.Materialize(std::move(changes));
  std::vector<KeyColumnMatch> matches;
  std::vector<std::string> keys;
  std::vector<std::string> equalities;
  for (const std::string& column : target.key) {
    matches.push_back({column, target.PlaceOf(column)});
    keys.push_back("change." + QuoteName(column));
    equalities.push_back(std::format("change.{0} = existing.{0}", QuoteName(column)));
  }

  const KeyLookup lookup(session, target, rows, matches);
  const std::string rows_sql = session.AddRows(std::move(rows));
  session.rights().RequireTable(target.name);
  PlanFacts facts;
  auto existing = SelectAllFrom(TableResolver(session, {}, {}, facts).Resolve(target, {.with_serials = true}).first);
  existing->where_clause = lookup.Range();
  lookup.ConfineLastScan();

  QueryPtr query = ParseInternalQuery(std::format(
      R"(SELECT change.*, existing.{},
                CASE WHEN {} = {} AND existing.{} IS NOT NULL THEN {}
                     WHEN row_number() OVER (PARTITION BY {}, {} IS NULL ORDER BY {}__ingot_place) > 1
                     THEN {} ELSE {} END
           FROM (SELECT *, row_number() OVER () AS __ingot_place FROM {}) AS change
                LEFT JOIN existing ON {}
          ORDER BY __ingot_place)",
      kSerialColumn, kOperationColumn, std::to_underlying(Operation::kInsert), kSerialColumn,
      std::to_underlying(KeyConflict::kExists), Join(keys, ", "), kViolationColumn,
      goes_by_origin ? std::format("{}, {}, ", kCarriedTid, kCarriedOriginRow) : "",
      std::to_underlying(KeyConflict::kRepeated), std::to_underlying(KeyConflict::kNone), rows_sql,
      Join(equalities, " AND ")));
  auto cte = duckdb::make_uniq<duckdb::CommonTableExpressionInfo>();
  cte->query = AsStatement(std::move(existing));
  query->cte_map.map["existing"] = std::move(cte);
  return query;
}

duckdb::Vector KeyHashesOf(const Table& table, duckdb::DataChunk& rows) {
  std::vector<duckdb::Vector*> columns;
  columns.reserve(table.key.size());
  for (const std::string& name : table.IndexedKey()) columns.push_back(&rows.data[table.PlaceOf(name)]);
  duckdb::Vector hashes(duckdb::LogicalType::UBIGINT, rows.size());
  std::ranges::copy(HashKeys(columns, rows.size()), duckdb::FlatVector::GetData<uint64_t>(hashes));
  return hashes;
}

}  // namespace ingot
