#include "refine/books/holdings.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "refine/books/scrubber.h"
#include "refine/lineage/past_generations.h"
#include "storage/catalog/definition_rows.h"

namespace ingot {
namespace {

// A state has no name that a statement could use.
std::string NameInHolding(const Table& table) { return table.kind == TableKind::kState ? "state" : table.name; }

class HoldingList {
 public:
  HoldingList(Database& database, const Snapshot& snapshot) : database_(database), snapshot_(snapshot) {}

  // The tables of the lake or of a seal.
  void AddAllOf(const Snapshot& lake, const Seal* seal) {
    const PastGenerations past(database_, lake);
    for (const Table* table : lake.definitions->AllTables()) {
      if (!lake.tables.contains(table->id)) continue;
      Add(*table, lake.StateOf(table->id), seal, /*is_present=*/true);
      for (const Generation generation : past.Of(table->id)) {
        Snapshot then = lake;
        past.Show(generation, then);
        const TableState state = then.StateOf(table->id);
        Add(*table, state, seal, /*is_present=*/false);
        holdings_.back().segments.clear();
        for (const Segment& segment : KeptSegments(database_, {generation, state.last_lake_version.value() + 1}))
          holdings_.back().segments.emplace(segment.id, segment);
      }
    }
  }

  std::deque<Holding> Take() && { return std::move(holdings_); }

 private:
  void Add(Table table, TableState state, const Seal* seal, bool is_present) {
    for (const PastName& past : table.past_names | std::views::reverse) {
      if (past.column.id != 0 && !table.is_derived() &&
          !std::ranges::contains(table.columns, past.column.id, &Column::id))
        table.columns.push_back(
            {past.column.id, std::format("{} (dropped, {})", past.column.name, past.column.id), past.column.type});
    }
    // A condition may read other tables, which stay as they are now.
    auto definitions =
        std::make_shared<Definitions>(table.kind == TableKind::kState ? Definitions() : *snapshot_.definitions);
    std::erase_if(definitions->tables, [&](const auto& other) { return other.second.id == table.id; });
    const std::string name = NameInHolding(table);
    definitions->views.erase(name);
    (definitions->tables[name] = table).name = name;
    state.retractions = NoRetractions();
    state.retractions_version = 0;
    Holding& holding = holdings_.emplace_back(table, Generation(), snapshot_);
    holding.snapshot.definitions = definitions;
    holding.snapshot.tables[table.id] = state;
    holding.generation = holding.snapshot.GenerationOf(table.id);
    holding.seal = seal;
    holding.is_present = is_present;
    for (Segment& segment :
         LiveSegments(database_, holding.generation, state.last_lake_version.value_or(snapshot_.version)))
      holding.segments.emplace(segment.id, std::move(segment));
  }

  Database& database_;
  const Snapshot& snapshot_;
  std::deque<Holding> holdings_;
};

}  // namespace

std::vector<int64_t> Holding::Match(Engine& engine, const std::string& condition, size_t count_max) const {
  if (segments.empty()) return {};
  const std::string sql = std::format("SELECT 1 FROM {} {} WHERE (\n{}\n) LIMIT {}", NameInSql(NameInHolding(table)),
                                      table.has_key() ? "ALL VERSIONS" : "", condition, count_max);
  std::vector<int64_t> ids;
  for (const std::vector<int64_t>& of_row :
       WithoutPosition([&] { return RunTracedQuery(engine, snapshot, sql); }).row_ids) {
    if (of_row.size() != 1)
      Fail(ErrorKind::kInvalid, "the condition does not tell the rows of {} apart; write its values out", table.name);
    ids.push_back(of_row.front());
  }
  return ids;
}

std::optional<std::vector<int64_t>> Holding::MatchIfBinds(Engine& engine, const std::string& condition,
                                                          size_t count_max) const {
  try {
    return Match(engine, condition, count_max);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalid && error.kind() != ErrorKind::kData) throw;
    return std::nullopt;
  }
}

std::vector<int64_t> Holding::MatchValues(Engine& engine, std::span<const std::string> values, size_t count_max) const {
  constexpr size_t kValuesInQueryMax = 50;
  std::set<int64_t> ids;
  for (const Column& column : table.columns) {
    if (!HoldsText(table, column)) continue;
    for (const auto some : std::views::chunk(values, kValuesInQueryMax)) {
      const auto test = [&](const std::string& value) {
        if (!column.type.contains("BLOB"))
          return std::format("has_term({}, {})", QuoteName(column.name), QuoteString(value));
        return std::format("contains(lower(CAST({} AS VARCHAR)), lower(CAST(encode({}) AS VARCHAR)))",
                           QuoteName(column.name), QuoteString(value));
      };
      if (ids.size() < count_max)
        ids.merge(Match(engine, Join(some | std::views::transform(test), " OR "), count_max) |
                  std::ranges::to<std::set>());
    }
  }
  return {ids.begin(), ids.end()};
}

std::vector<std::string> Holding::TextsAmong(Engine& engine, const Column& column,
                                             const std::unordered_set<std::string>& texts) const {
  std::vector<std::string> found;
  const std::string sql =
      std::format("SELECT DISTINCT {0} FROM {1} {2} WHERE {0} IS NOT NULL ORDER BY 1", QuoteName(column.name),
                  NameInSql(NameInHolding(table)), table.has_key() ? "ALL VERSIONS" : "");
  ForEachRow(engine, snapshot, sql, [&](ResultRow row) {
    if (std::string text(row[0].value()); texts.contains(text)) found.push_back(std::move(text));
  });
  return found;
}

FoundRows Holding::Read(Engine& engine, const RowChoice& choice) const {
  FoundRows rows;
  if (segments.empty() || (choice.ids && choice.ids->empty()) || (choice.origins && choice.origins->empty()))
    return rows;
  ForEachStoredRow(engine, snapshot, table, choice, /*with_values=*/true,
                   [&](const StoredRow& row, auto /*columns*/, ResultRow cells) {
                     RequireErasable(rows.size());
                     const ResultRow own = cells.first(table.columns.size());
                     rows[row.id] = {row, {own.begin(), own.end()}, table.has_key() && cells[own.size()] == "true"};
                   });
  return rows;
}

TextResult::Cells Holding::IdentityOf(const FoundRow& row) const {
  if (!table.has_key()) return {std::to_string(row.id)};
  return table.key | std::views::transform([&](const std::string& name) { return row.cells[table.PlaceOf(name)]; }) |
         std::ranges::to<std::vector>();
}

std::string Holding::Title() const {
  std::string title = NameOfOwner(table.name);
  if (table.kind == TableKind::kState) title += " (its state)";
  if (!is_present) title += " (before a rebuild)";
  return seal != nullptr ? std::format("{} in the seal {}", title, seal->name) : title;
}

std::deque<Holding> AllHoldings(Database& database, const Snapshot& snapshot, const std::vector<Seal>& seals) {
  Snapshot with_deleted = snapshot;
  auto definitions = std::make_shared<Definitions>(*snapshot.definitions);
  for (DeletedTable& deleted : DeletedTables(database)) {
    const int64_t id = deleted.table.id;
    with_deleted.tables[id] = {.generation = GenerationAt(LossesOf(database, id), INT64_MAX),
                               .version = snapshot.version};
    deleted.table.states.clear();
    // Its name may have been taken since.
    definitions->tables[std::format("deleted {}", id)] = std::move(deleted.table);
  }
  with_deleted.definitions = definitions;
  HoldingList list(database, snapshot);
  list.AddAllOf(with_deleted, nullptr);
  for (const Seal& seal : seals) list.AddAllOf(seal.lake, &seal);
  return std::move(list).Take();
}

bool HoldsText(const Table& table, const Column& column) {
  if (table.holds_lines()) return column.id == kEntryField;
  return std::ranges::any_of(std::array{"VARCHAR", "JSON", "UUID", "BLOB"},
                             [&](const char* type) { return column.type.contains(type); });
}

bool KeepsLoadedFiles(const Table& table) { return table.holds_lines() && table.name.starts_with("loads."); }

std::function<bool(const FoundRow&)> HasOneOf(const std::vector<std::string>& values) {
  return [scrubber = Scrubber(values, "")](const FoundRow& row) {
    return std::ranges::any_of(row.cells,
                               [&](const std::optional<std::string>& cell) { return cell && scrubber.IsIn(*cell); });
  };
}

std::string HasOriginSql(const std::set<Origin>& origins) {
  std::string list = "''";
  for (const auto& [tid, row] : origins) list += ", " + QuoteString(std::format("{}:{}", tid, row));
  return std::format("concat(tid, ':', origin_row) IN ({})", list);
}

int64_t PlaceOfRow(int64_t row_id) { return static_cast<uint32_t>(row_id); }

void RequireErasable(size_t rows) {
  if (rows <= kErasedRowsMax) return;
  Fail(ErrorKind::kLimit, "this would erase or change more than {}, which is the limit; erase them in parts",
       Count(kErasedRowsMax, "row"));
}

}  // namespace ingot
