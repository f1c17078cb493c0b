#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ingot {

// A value in the catalog. Text is valid UTF-8 without NUL, which every SQL database can hold.
using Cell = std::variant<std::monostate, int64_t, double, std::string>;

template <typename T>
Cell Nullable(const std::optional<T>& value) {
  return value ? Cell(*value) : Cell();
}

struct Row {
  std::vector<Cell> cells;

  bool IsNull(size_t column) const { return std::holds_alternative<std::monostate>(cells.at(column)); }
  int64_t Int(size_t column) const { return std::get<int64_t>(cells.at(column)); }
  const std::string& Text(size_t column) const { return std::get<std::string>(cells.at(column)); }
  std::optional<int64_t> OptionalInt(size_t column) const {
    return IsNull(column) ? std::nullopt : std::optional(Int(column));
  }
};

enum class Access {
  kRead,   // Sees one consistent state.
  kWrite,  // Runs alone among writers, and is durable on return.
  kNote,   // As kWrite, but a power cut may undo it until the next kWrite: for records that promise nothing.
};

// Held until destroyed or until its process dies.
class AdvisoryLock {
 public:
  virtual ~AdvisoryLock() = default;
};

// The SQL database under the catalog. All that differs between kinds of database is behind this class: the catalog's
// statements are portable SQL with `$1`-style parameters. Thread-safe.
class Database {
 public:
  virtual ~Database() = default;

  // Runs one statement, inside the calling thread's transaction if it has one.
  virtual std::vector<Row> Query(std::string_view sql, const std::vector<Cell>& parameters) = 0;

  // Commits when `body` returns and rolls back when it throws. After kUnavailable it may or may not have committed.
  virtual void Transaction(Access access, const std::function<void()>& body) = 0;

  virtual bool HasTable(std::string_view name) = 0;

  // The column definition of a primary key that numbers its rows upwards and never reuses a number.
  virtual std::string_view serial_key() const = 0;

  // The one clock that all users of the lake agree on.
  virtual int64_t NowMs() = 0;

  // Null while another holds the lock.
  virtual std::unique_ptr<AdvisoryLock> TryLock(const std::string& name) = 0;

  // Tells all users of the lake that a number below 2^62 is in use, which any may do at once. It writes nothing. Null
  // where nobody could be told, as in a lake that is read-only.
  virtual std::unique_ptr<AdvisoryLock> Hold(const std::string& kind, int64_t number) = 0;
  // The lowest that is held from `first` to `last`.
  virtual std::optional<int64_t> LowestHeld(const std::string& kind, int64_t first, int64_t last) = 0;

  // What the database's own check of its files finds wrong.
  virtual std::vector<std::string> CheckIntegrity() = 0;
  // Writes the present state as a new SQLite file. Another kind of database copies only rows, and needs
  // `make_tables` to prepare the file.
  virtual void CopyTo(const std::string& file, void (*make_tables)(Database&)) = 0;

  // Writes the named tables anew, so that its files keep nothing of their deleted rows. False if others are in the way.
  virtual bool Compact(const std::vector<std::string>& tables) = 0;

  // Whether other machines may use it.
  virtual bool is_shared() const { return false; }
};

// The kind of hold whose numbers are versions of the lake. It is placed before the transaction that reads its snapshot.
constexpr auto kSnapshotHolds = "snapshots";

}  // namespace ingot
