#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// Field ids number a table's columns from 1 and are never reused. These are for the columns that Ingot fills.
constexpr int32_t kIngestMsField = 10'001;
constexpr int32_t kTidField = 10'002;
constexpr int32_t kOriginRowField = 10'003;
constexpr int32_t kLastTidField = 10'004;
constexpr int32_t kDeletedField = 10'005;

constexpr std::array<std::string_view, 4> kSystemColumnNames = {"ingest_ms", "tid", "origin_row", "last_tid"};

// Columns that Ingot adds to a query for its own use begin with this.
constexpr std::string_view kReservedPrefix = "__ingot";

// The key of a derived table. The index covers the first alone, which the rows that are looked up together share.
constexpr auto kBucketColumn = "__ingot_bucket";
constexpr auto kIdColumn = "__ingot_id";

struct Column {
  int32_t id = 0;
  std::string name;
  std::string type;  // As DuckDB spells it.
  bool not_null = false;
  int64_t added_revision = 0;  // From Definitions::next_id, if ALTER TABLE added it.

  bool operator==(const Column&) const = default;

  bool IsTimestamp() const { return type == "TIMESTAMP" || type == "TIMESTAMP WITH TIME ZONE"; }
  bool IsHidden() const { return name.starts_with(kReservedPrefix); }
  bool IsText() const { return type == "VARCHAR" || type == "JSON"; }
  bool IsNumber() const;
  // As far as its type and name tell: it says how much, and not of what.
  bool IsAmount() const { return IsNumber() && name != "id" && !name.ends_with("_id"); }
};

enum class TableKind { kPlain, kKeyed, kBronze, kTelemetry, kView, kState };

// What a kind of table can do. Code asks a Table for these, and names a kind only to make a table.
struct TableAbilities {
  std::string_view kind_name;
  bool has_key;          // A write updates or deletes by appending a version of a key.
  bool holds_lines;      // Raw, in the columns of BronzeTable.
  bool holds_telemetry;  // In the columns of TelemetryTable.
  bool is_derived;       // Only the refreshes of a materialized view write it.
};

// In the order of TableKind.
constexpr auto kTableAbilities = std::to_array<TableAbilities>({
    {"plain", false, false, false, false},
    {"keyed", true, false, false, false},
    {"bronze", false, true, false, false},
    {"telemetry", false, false, true, false},
    {"materialized view", true, false, false, true},
    {"state", true, false, false, true},
});

inline const TableAbilities& AbilitiesOf(TableKind kind) { return kTableAbilities.at(static_cast<size_t>(kind)); }
inline std::string_view KindName(TableKind kind) { return AbilitiesOf(kind).kind_name; }

// What ALTER TABLE has taken from a table. SQL that ran before still needs it, when it is run again.
struct PastName {
  int64_t until_revision = 0;  // From Definitions::next_id.
  Column column;               // As it was. Its id is zero for the name of the table itself.

  bool operator==(const PastName&) const = default;
};

struct Table {
  int64_t id = 0;
  std::string name;
  TableKind kind = TableKind::kPlain;
  std::vector<Column> columns;  // The user's.
  std::vector<std::string> key;
  std::vector<std::string> checks;  // SQL expressions.
  std::string time_column = "ingest_ms";
  bool is_time_named = false;  // Else it is only the first timestamp column.
  bool is_append_only =
      false;  // A materialized view that changes no row, but for that of a line which was half written.
  std::vector<PastName> past_names;  // Oldest first.
  std::vector<Table> states;         // What a materialized view keeps between its refreshes.

  // Of a bronze table.
  bool is_shredded = true;
  std::string time_path;           // As it was written. Empty if its lines go by their arrival.
  int64_t time_path_revision = 0;  // From Definitions::next_id.

  bool operator==(const Table&) const = default;

  bool has_key() const { return AbilitiesOf(kind).has_key; }
  bool holds_lines() const { return AbilitiesOf(kind).holds_lines; }
  bool holds_telemetry() const { return AbilitiesOf(kind).holds_telemetry; }

  bool is_derived() const { return AbilitiesOf(kind).is_derived; }

  // Its rows are events: they stay as they came, until they expire. Any other table loses only old versions.
  bool only_grows() const { return !has_key() || is_append_only; }

  // The columns of its key by which rows are looked up.
  std::span<const std::string> IndexedKey() const { return std::span(key).first(is_derived() ? 1 : key.size()); }

  // Its rows arrive as they are, from files or streams: SQL neither writes it nor changes its columns.
  bool IsLanding() const { return holds_lines() || holds_telemetry(); }

  // Its timestamp columns, if it has several and nobody has said which is its time.
  std::vector<std::string> RivalTimeColumns() const;

  // Whether the token index covers it.
  bool IsIndexed(const Column& column) const {
    if (holds_lines()) return column.name == "entry";
    return id >= 0 && kind != TableKind::kState && column.id < kIngestMsField && column.IsText();
  }

  // Ignores case. Null if there is none.
  const Column* FindColumn(std::string_view column_name) const;

  // Among `columns`, which must have it.
  size_t PlaceOf(std::string_view column_name) const { return FindColumn(column_name) - columns.data(); }

  // What a scan gives: the user's columns, `deleted` if the table is keyed, then the system columns.
  std::vector<Column> StoredColumns() const;
};

// A state is named after its view, in a way that no statement can name a table.
std::string NameOfState(const std::string& view, int number);
// That of the view if the name is a state's, and else the same.
std::string NameOfOwner(const std::string& table);

constexpr int32_t kEntryField = 3;
constexpr int32_t kEolField = 6;
Table BronzeTable(std::string name);
Table TelemetryTable(std::string name);

// The tables that hold the older rows of system.service_tracker and system.commits. They have no definition.
constexpr int64_t kArchivedRuns = -1;
constexpr int64_t kArchivedCommits = -2;

inline bool IsArchive(int64_t table_id) { return table_id < 0; }

// Takes the rows of a stream that no other table takes.
constexpr auto kDefaultTelemetryTable = "telemetry";

}  // namespace ingot
