#include "testing/support/test_lake.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "intake/stream/stream_object.h"
#include "storage/db/sqlite_database.h"
#include "storage/store/folder_store.h"

namespace ingot {
namespace {

void RunOnce(std::function<void()>& hook) {
  if (const std::function<void()> taken = std::exchange(hook, nullptr)) taken();
}

class FaultyStore final : public ObjectStore {
 public:
  FaultyStore(const std::filesystem::path& root, Faults& faults) : store_(root), faults_(faults) {}

  void PutIfAbsent(const std::string& key, std::string_view body) override {
    if (faults_.before_put && faults_.puts_before_hook-- == 0) RunOnce(faults_.before_put);
    store_.PutIfAbsent(key, body);
  }
  std::unique_ptr<ObjectReader> Open(const std::string& key) const override { return store_.Open(key); }
  std::vector<std::string> List(const std::string& folder) const override { return store_.List(folder); }
  void Delete(const std::string& key) override { store_.Delete(key); }
  void DeleteLeftovers(const std::string& key, int64_t age_ms) override { store_.DeleteLeftovers(key, age_ms); }
  std::string UrlOf(const std::string& key) const override { return store_.UrlOf(key); }

 private:
  FolderStore store_;
  Faults& faults_;
};

class FaultyDatabase final : public Database {
 public:
  FaultyDatabase(std::unique_ptr<Database> database, Faults& faults)
      : database_(std::move(database)), faults_(faults) {}

  void Transaction(Access access, const std::function<void()>& body) override {
    const bool is_hooked = access == Access::kWrite && (faults_.before_commit || faults_.after_commit) &&
                           faults_.commits_before_hook-- <= 0;
    if (is_hooked) RunOnce(faults_.before_commit);
    database_->Transaction(access, body);
    if (is_hooked) RunOnce(faults_.after_commit);
  }
  std::vector<Row> Query(std::string_view sql, const std::vector<Cell>& parameters) override {
    return database_->Query(sql, parameters);
  }
  bool HasTable(std::string_view name) override { return database_->HasTable(name); }
  std::string_view serial_key() const override { return database_->serial_key(); }
  int64_t NowMs() override { return database_->NowMs(); }
  std::unique_ptr<AdvisoryLock> TryLock(const std::string& /*name*/) override {
    return std::make_unique<AdvisoryLock>();
  }
  std::unique_ptr<AdvisoryLock> Hold(const std::string& kind, int64_t number) override {
    return database_->Hold(kind, number);
  }
  std::optional<int64_t> LowestHeld(const std::string& kind, int64_t first, int64_t last) override {
    return database_->LowestHeld(kind, first, last);
  }
  std::vector<std::string> CheckIntegrity() override { return database_->CheckIntegrity(); }
  bool Compact(const std::vector<std::string>& tables) override { return database_->Compact(tables); }
  void CopyTo(const std::string& file, void (*make_tables)(Database&)) override {
    database_->CopyTo(file, make_tables);
  }

 private:
  std::unique_ptr<Database> database_;
  Faults& faults_;
};

struct LastResult final : ResultSink {
  void Begin(std::span<const ResultColumn> /*columns*/) override { rows.clear(); }
  void Row(ResultRow row) override {
    rows.push_back(Join(row | std::views::transform([](const auto& cell) { return cell.value_or("NULL"); }), " "));
  }

  std::vector<std::string> rows;
};

}  // namespace

TestProcess::TestProcess(const ScratchFolder& folder, const Clock& clock, uint64_t seed, const EngineOptions& engine)
    : folder_(folder),
      lake_(std::make_unique<FaultyStore>(folder.path(), faults_),
            std::make_unique<FaultyDatabase>(OpenSqlite(folder.path() / "catalog.sqlite", clock), faults_), clock, seed,
            engine, *this) {}

std::vector<std::string> TestProcess::Sql(const std::string& script, TaskTiming tasks) {
  LastResult result;
  lake_.Sql(script, {.tasks = tasks}, result);
  return result.rows;
}

void TestProcess::Land(const std::string& table, const std::string& file_name, std::string_view bytes,
                       TaskTiming tasks) {
  LandFiles(lake_, table, {}, {{folder_.Write("logs/" + file_name, bytes)}}, {}, tasks);
}

void TestProcess::Stream(const std::string& stream_tid, int64_t offset, const std::string& table,
                         const std::string& lines) {
  const Snapshot snapshot = lake_.catalog().Pin();
  const StreamEntry entry = {.head = {table},
                             .sender = {.next_definition_id = snapshot.definitions->next_id},
                             .received_ms = snapshot.now_ms,
                             .records = std::ranges::count(lines, '\n')};
  const std::vector<std::string> entries = {EncodeEntry(entry, lines).bytes};
  FolderStore(folder_.path()).PutIfAbsent(StreamObjectKey(stream_tid, offset), EncodeStreamObject(entries, false));
}

int TestProcess::WarningsAbout(std::string_view words) const {
  return static_cast<int>(
      std::ranges::count_if(warnings_, [&](const std::string& warning) { return warning.contains(words); }));
}

}  // namespace ingot
