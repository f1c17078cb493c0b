#include "storage/db/sqlite_database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <format>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "base/core/error.h"
#include "base/core/file.h"
#include "base/core/limits.h"

namespace ingot {
namespace {

// An open catalog file, in WAL mode. Even to read one, SQLite makes files beside it. Where it cannot, as on a disk that
// is full or read-only, this is a copy in memory, which is only to be read.
class SqliteConnection {
 public:
  explicit SqliteConnection(std::filesystem::path file);

  sqlite3* get() const { return handle_.get(); }

  bool is_writable() const { return !refusal_; }
  // Fails with the reason.
  void RequireWritable() const;
  // Whether a new connection would be writable.
  bool CanBeWrittenAgain() const;

  // Whether it is a copy, outside a transaction, of a file that has changed since.
  bool IsOutdated() const;

  [[noreturn]] void FailWith(int code) const;

 private:
  using Handle = std::unique_ptr<sqlite3, decltype(&sqlite3_close)>;

  int OpenInPlace(Handle& handle) const;
  void CopyToMemory();

  std::filesystem::path file_;
  std::list<ReservedFile> reserved_;
  Handle handle_{nullptr, &sqlite3_close};
  std::optional<std::string> refusal_;
  std::optional<std::string> copied_stamp_;
};

namespace fs = std::filesystem;

// Commits take about a millisecond, so short, even waits are fairer than SQLite's growing ones.
int WaitWhileBusy(void* /*unused*/, int attempts) {
  if (attempts >= kCatalogBusyMsMax) return 0;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return 1;
}

// Changes when the file does. Empty for one that is empty or missing.
std::string StampOf(const std::string& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || status.st_size == 0) return "";
  return std::format("{} {} {}.{};", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string LogStampOf(const fs::path& file) { return StampOf(file.native() + "-wal"); }

std::string StampWithLogOf(const fs::path& file) { return StampOf(file) + LogStampOf(file); }

std::string UriOf(const fs::path& file) {
  std::string uri = "file://";
  for (const char c : file.native())
    uri += c == '%' || c == '?' || c == '#' ? std::format("%{:02x}", static_cast<int>(c)) : std::string(1, c);
  return uri;
}

// Why a call on `file` has just failed with `code`. SQLite's own words for a full or read-only disk are vague.
std::string CauseOf(sqlite3* connection, int code, const fs::path& file) {
  int cause = code == SQLITE_FULL ? ENOSPC : 0;
  if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) cause = sqlite3_system_errno(connection);
  if (code == SQLITE_READONLY || code == SQLITE_CANTOPEN) {
    const std::string& name = file.native();
    for (const std::string& path : {name + "-shm", name + "-wal", name, file.parent_path().native()}) {
      if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) cause = errno;
    }
  }
  return cause == 0 ? sqlite3_errmsg(connection) : std::generic_category().message(cause);
}

[[noreturn]] void FailOn(sqlite3* connection, int code, const fs::path& file) {
  const bool is_damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
  Fail(is_damaged ? ErrorKind::kCorrupt : ErrorKind::kUnavailable, "cannot use the catalog {}: {}{}", file.native(),
       CauseOf(connection, code, file), is_damaged ? "; it is damaged, so go back to a backup" : "");
}

SqliteConnection::SqliteConnection(fs::path file) : file_(std::move(file)) {
  // Counting its memory takes a lock for each allocation.
  [[maybe_unused]] static const int kConfigured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  const int code = OpenInPlace(handle_);
  if (code == SQLITE_OK) {
    // The first read makes the two files beside it.
    sqlite3_exec(get(), "PRAGMA schema_version", nullptr, nullptr, nullptr);
    for (const char* suffix : {"", "-wal", "-shm"}) reserved_.emplace_back(file_.native() + suffix);
    if (sqlite3_db_readonly(get(), "main") == 1) refusal_ = CauseOf(get(), SQLITE_READONLY, file_);
    return;
  }
  const bool is_of_the_disk =
      code == SQLITE_READONLY || code == SQLITE_CANTOPEN || code == SQLITE_IOERR || code == SQLITE_FULL;
  if (!is_of_the_disk || StampOf(file_).empty()) FailWith(code);
  refusal_ = CauseOf(get(), code, file_);
  CopyToMemory();
}

void SqliteConnection::RequireWritable() const {
  if (refusal_) Fail(ErrorKind::kUnavailable, "cannot write to the catalog {}: {}", file_.native(), *refusal_);
}

bool SqliteConnection::CanBeWrittenAgain() const {
  Handle trial(nullptr, &sqlite3_close);
  return OpenInPlace(trial) == SQLITE_OK && sqlite3_db_readonly(trial.get(), "main") == 0;
}

bool SqliteConnection::IsOutdated() const {
  return copied_stamp_ && sqlite3_get_autocommit(get()) != 0 && *copied_stamp_ != StampWithLogOf(file_);
}

void SqliteConnection::FailWith(int code) const { FailOn(get(), code, file_); }

int SqliteConnection::OpenInPlace(Handle& handle) const {
  sqlite3* connection = nullptr;
  int code = sqlite3_open_v2(file_.c_str(), &connection,
                             SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle.reset(connection);
  if (code != SQLITE_OK) return code;
  sqlite3_busy_handler(connection, WaitWhileBusy, nullptr);
  // Each commit rewrites a dozen pages for a few short rows, so small pages halve its cost. Only a new file takes it.
  code = sqlite3_exec(connection, "PRAGMA page_size = 1024", nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) return code;
  // Changing the journal mode does not wait for other processes by itself.
  for (int attempts = 0;; ++attempts) {
    code = sqlite3_exec(connection, "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
    if (code != SQLITE_BUSY || WaitWhileBusy(nullptr, attempts) == 0) return code;
  }
}

// It takes no lock, so the copy counts only if the files were the same before and after.
void SqliteConnection::CopyToMemory() {
  constexpr int kAttempts = 5;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    sqlite3* opened = nullptr;
    sqlite3_open_v2(":memory:", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(opened);
    copied_stamp_ = StampWithLogOf(file_);
    // The commits of a writer that was killed are still in the log. In exclusive mode, its index is kept in memory.
    const std::string uri = UriOf(file_) + (LogStampOf(file_).empty() ? "?immutable=1" : "?vfs=unix-none");
    int code = sqlite3_open_v2(uri.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
    const Handle source(opened, &sqlite3_close);
    if (code != SQLITE_OK) FailOn(source.get(), code, file_);
    sqlite3_db_config(source.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    sqlite3_exec(source.get(), "PRAGMA locking_mode = EXCLUSIVE", nullptr, nullptr, nullptr);
    sqlite3_backup* backup = sqlite3_backup_init(get(), "main", source.get(), "main");
    if (backup == nullptr) FailWith(sqlite3_errcode(get()));
    sqlite3_backup_step(backup, -1);
    code = sqlite3_backup_finish(backup);
    if (copied_stamp_ != StampWithLogOf(file_)) continue;
    if (code != SQLITE_OK) FailWith(code);
    return;
  }
  Fail(ErrorKind::kUnavailable, "cannot read the catalog {} while it is being written: {}", file_.native(),
       refusal_.value_or(""));
}

constexpr auto kInMemory = ":memory:";

class FileLock final : public AdvisoryLock {
 public:
  explicit FileLock(File file) : file_(std::move(file)) {}

 private:
  File file_;
};

class SqliteDatabase final : public Database {
 public:
  SqliteDatabase(std::filesystem::path file, const Clock& clock)
      : file_(std::move(file)), clock_(clock), connection_(file_) {}

  std::vector<Row> Query(std::string_view sql, const std::vector<Cell>& parameters) override {
    const std::scoped_lock lock(mutex_);
    if (connection_.IsOutdated()) Reconnect();
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(Prepare(sql), &sqlite3_reset);
    if (sqlite3_stmt_readonly(statement.get()) == 0) connection_.RequireWritable();
    for (int index = 1; const Cell& parameter : parameters) Bind(statement.get(), index++, parameter);
    std::vector<Row> rows;
    while (true) {
      const int code = sqlite3_step(statement.get());
      if (code == SQLITE_DONE) return rows;
      if (code != SQLITE_ROW) FailWith(code);
      rows.push_back(ReadRow(statement.get()));
    }
  }

  void Transaction(Access access, const std::function<void()>& body) override {
    const std::scoped_lock lock(mutex_);
    if (access != Access::kRead && !connection_.is_writable()) {
      // The disk may have been mended since.
      if (connection_.CanBeWrittenAgain()) Reconnect();
      connection_.RequireWritable();
    }
    // This pragma acts when it is compiled, so it cannot be a kept statement.
    if (access != Access::kRead && access != last_writing_) {
      Execute(access == Access::kWrite ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
      last_writing_ = access;
    }
    Query(access == Access::kRead ? "BEGIN" : "BEGIN IMMEDIATE", {});
    try {
      body();
      Query("COMMIT", {});
    } catch (...) {
      sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

  bool HasTable(std::string_view name) override {
    return !Query("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = $1", {std::string(name)}).empty();
  }

  std::string_view serial_key() const override { return "INTEGER PRIMARY KEY AUTOINCREMENT"; }

  int64_t NowMs() override { return clock_.NowMs(); }

  std::unique_ptr<AdvisoryLock> TryLock(const std::string& name) override {
    File file = OpenLockFile(name);
    return file.TryLock() ? std::make_unique<FileLock>(std::move(file)) : nullptr;
  }

  std::unique_ptr<AdvisoryLock> Hold(const std::string& kind, int64_t number) override {
    if (file_ == kInMemory) return nullptr;
    try {
      File file = OpenLockFile(kind);
      file.Mark(number);
      return std::make_unique<FileLock>(std::move(file));
    } catch (const Error&) {
      const std::scoped_lock lock(mutex_);
      if (connection_.is_writable() && access(file_.parent_path().c_str(), W_OK) == 0) throw;
      return nullptr;
    }
  }

  std::optional<int64_t> LowestHeld(const std::string& kind, int64_t first, int64_t last) override {
    const File file = OpenLockFile(kind);
    std::optional<int64_t> lowest;
    for (; first <= last; last = *lowest - 1) {
      const std::optional<int64_t> found = file.FindMark(first, last);
      if (!found) break;
      lowest = found;
    }
    return lowest;
  }

  std::vector<std::string> CheckIntegrity() override {
    std::vector<std::string> faults;
    for (const Row& row : Query("PRAGMA integrity_check", {})) {
      if (row.Text(0) != "ok") faults.push_back(row.Text(0));
    }
    return faults;
  }

  bool Compact(const std::vector<std::string>& /*tables*/) override {
    const std::scoped_lock lock(mutex_);
    Execute("VACUUM");
    return Query("PRAGMA wal_checkpoint(TRUNCATE)", {}).at(0).Int(0) == 0;
  }

  void CopyTo(const std::string& file, void (* /*make_tables*/)(Database&)) override {
    const std::scoped_lock lock(mutex_);
    if (connection_.IsOutdated()) Reconnect();
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(Prepare("VACUUM INTO $1"), &sqlite3_reset);
    const Cell name = file;
    Bind(statement.get(), 1, name);
    if (const int code = sqlite3_step(statement.get()); code != SQLITE_DONE)
      Fail(ErrorKind::kUnavailable, "cannot copy the catalog to {}: {}", file, CauseOf(connection_.get(), code, file));
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  void Reconnect() {
    SqliteConnection fresh(file_);
    statements_.clear();
    last_writing_.reset();
    connection_ = std::move(fresh);
  }

  File OpenLockFile(const std::string& name) const {
    const std::filesystem::path path = file_.parent_path() / "locks" / name;
    try {
      return File::Open(path, O_RDONLY | O_CREAT);
    } catch (const Error&) {
      if (mkdir(path.parent_path().c_str(), 0777) != 0 && errno != EEXIST)
        FailWithErrno("create the folder", path.parent_path().native());
      return File::Open(path, O_RDONLY | O_CREAT);
    }
  }

  void Execute(const char* sql) {
    if (const int code = sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr)) FailWith(code);
  }

  sqlite3_stmt* Prepare(std::string_view sql) {
    if (const auto known = statements_.find(sql); known != statements_.end()) return known->second.get();
    // SQLite numbers `$n` by first appearance, and `?n` by n.
    std::string respelled(sql);
    std::ranges::replace(respelled, '$', '?');
    sqlite3_stmt* statement = nullptr;
    if (const int code = sqlite3_prepare_v2(connection_.get(), respelled.c_str(), -1, &statement, nullptr)) {
      FailWith(code);
    }
    statements_.emplace(sql, Statement(statement, &sqlite3_finalize));
    return statement;
  }

  void Bind(sqlite3_stmt* statement, int index, const Cell& cell) {
    int code = SQLITE_OK;
    if (const auto* integer = std::get_if<int64_t>(&cell)) {
      code = sqlite3_bind_int64(statement, index, *integer);
    } else if (const auto* real = std::get_if<double>(&cell)) {
      code = sqlite3_bind_double(statement, index, *real);
    } else if (const auto* text = std::get_if<std::string>(&cell)) {
      code = sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8);
    } else {
      code = sqlite3_bind_null(statement, index);
    }
    if (code != SQLITE_OK) FailWith(code);
  }

  static Row ReadRow(sqlite3_stmt* statement) {
    Row row;
    row.cells.resize(sqlite3_column_count(statement));
    for (int column = 0; Cell& cell : row.cells) {
      const int type = sqlite3_column_type(statement, column);
      if (type == SQLITE_INTEGER) {
        cell = int64_t{sqlite3_column_int64(statement, column)};
      } else if (type == SQLITE_FLOAT) {
        cell = sqlite3_column_double(statement, column);
      } else if (type != SQLITE_NULL) {
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
        cell = std::string(text, sqlite3_column_bytes(statement, column));
      }
      ++column;
    }
    return row;
  }

  [[noreturn]] void FailWith(int code) const { connection_.FailWith(code); }

  std::filesystem::path file_;
  const Clock& clock_;
  std::recursive_mutex mutex_;  // Guards the rest, and is held for a whole transaction.
  SqliteConnection connection_;
  std::optional<Access> last_writing_;
  std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace

std::unique_ptr<Database> OpenSqlite(const std::filesystem::path& file, const Clock& clock) {
  // SQLite would make it without leave for the group to write, whatever the umask. It reports any failure.
  ::mknod(file.c_str(), S_IFREG | 0666, 0);
  return std::make_unique<SqliteDatabase>(std::filesystem::absolute(file), clock);
}

std::unique_ptr<Database> OpenSqliteInMemory(const Clock& clock) {
  return std::make_unique<SqliteDatabase>(kInMemory, clock);
}

}  // namespace ingot
