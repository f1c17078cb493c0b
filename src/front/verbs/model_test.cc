// Random lives of a lake, compared after every step with a model. INGOT_MODEL_SEEDS asks for more of them.
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <ranges>

#include "base/core/text.h"
#include "refine/books/sealing.h"
#include "refine/janitor/check.h"
#include "refine/janitor/table_settings.h"
#include "storage/catalog/losses.h"
#include "testing/support/lake_model.h"
#include "testing/support/test_lake.h"

namespace ingot {
namespace {

using Rows = std::vector<std::string>;

constexpr int64_t kHourMs = 3'600'000;
constexpr int64_t kRetentionMs = 240 * kHourMs;
constexpr int kSteps = 60;

constexpr auto kLoad = R"(
    CREATE OR REPLACE TASK load AS INSERT INTO silver
    SELECT CAST(entry AS BIGINT), CAST(entry AS BIGINT) * {} FROM raw WHERE ingest_ms > :parent_version)";
constexpr auto kModelPipeline = R"(
    CREATE TRIGGER on_raw ON raw EXECUTE load;
    CREATE TABLE totals (digit BIGINT PRIMARY KEY, total BIGINT);
    CREATE TASK add_up AS
        MERGE INTO totals
        USING (SELECT n % 10 AS d, sum(value) AS more FROM silver WHERE ingest_ms > :parent_version GROUP BY d) AS fresh
           ON digit = d
         WHEN MATCHED THEN UPDATE SET total = total + more
         WHEN NOT MATCHED THEN INSERT VALUES (d, more);
    CREATE TRIGGER on_silver ON silver EXECUTE add_up)";

// Not an std::exception, so that nothing cleans up after it.
struct Crash {};

class Life {
 public:
  explicit Life(uint64_t seed) : random_(seed), process_(folder_, clock_, seed, {.uses_spare_threads = false}) {
    Sql("CREATE BRONZE TABLE raw; CREATE TABLE silver (n BIGINT, value BIGINT);" + std::format(kLoad, 1) + ";" +
        kModelPipeline);
    SetTableRetention(lake().engine(), "raw", kRetentionMs, std::nullopt, false);
    CreateNotes();
  }

  void Step() {
    constexpr std::array kActions = {
        &Life::Land,     &Life::Land,     &Life::Land,      &Life::RunTask,   &Life::RunTask,
        &Life::Maintain, &Life::Maintain, &Life::Rebuild,   &Life::Retract,   &Life::ChangeTask,
        &Life::AddNotes, &Life::AddNotes, &Life::JumpClock, &Life::JumpClock, &Life::DeleteOrResurrect,
        &Life::MakeSeal, &Life::Erase,    &Life::Erase};
    (this->*kActions.at(Below(kActions.size())))();
    clock_.Advance(Below(3));
    versions_.push_back(LakeVersion(lake().database()));
    for (const int64_t version : {versions_.back(), versions_[Below(std::ssize(versions_))]}) Compare(version);
    for (const auto& [name, tables] : seals_) {
      for (const auto& [table, rows] : tables)
        EXPECT_EQ(ReadSealed(table, "VERSION AS OF '" + name + "'"), rows) << table << " in " << name;
    }
    EXPECT_EQ(process_.failures(), Rows());
  }

  void End() {
    MaintainAndFollow(false);
    for (const Seal& seal : AllSeals(lake().database())) {
      EXPECT_EQ(VerifySeal(lake().engine(), seal).faults, std::vector<std::string>());
      RemoveSeal(lake().services(), seal);
    }
    ingot::Maintain(lake(), 0);
    EXPECT_EQ(CheckLake(lake().catalog(), lake().store(), lake().reporter()).faults, 0);
    EXPECT_EQ(process_.WarningsAbout("unknown to the catalog"), 0);
    EXPECT_EQ(lake().database().Query("SELECT 1 FROM segments WHERE state <> 'live'", {}).size(), 0);
    EXPECT_EQ(Sql("SELECT tid FROM system.service_tracker WHERE status = 'running'"), Rows());
  }

 private:
  struct Note {
    int64_t version;
    std::optional<int64_t> time_ms;
  };

  Lake& lake() { return process_.lake(); }
  Rows Sql(const std::string& sql) { return process_.Sql(sql, TaskTiming::kNone); }
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  TableState StateOf(const std::string& table) {
    const Snapshot snapshot = lake().catalog().Pin();
    return snapshot.StateOf(snapshot.definitions->GetTable(table).id);
  }

  // Now and then the process dies in the middle. Returns whether it did not.
  bool Attempt(const std::function<void()>& action, bool may_crash = true) {
    Faults& faults = process_.faults();
    if (may_crash && Below(4) == 0) {
      faults.puts_before_hook = static_cast<int>(Below(3));
      faults.commits_before_hook = static_cast<int>(Below(2) * Below(6));
      *std::array{&faults.before_put, &faults.before_commit, &faults.after_commit}.at(Below(3)) = [] { throw Crash(); };
    }
    bool survived = true;
    try {
      action();
    } catch (const Crash&) {
      survived = false;
    }
    faults = {};
    return survived;
  }

  void Land() {
    const std::string file = std::format("{}.log", next_number_);
    std::vector<int64_t> numbers(1 + Below(5));
    std::string text;
    for (int64_t& number : numbers) text += std::format("{}\n", number = next_number_++);
    const auto land = [&] { process_.Land("raw", file, text, TaskTiming::kNone); };
    if (!Attempt(land)) land();
    files_[file] = StateOf("raw").version;
    for (const int64_t number : numbers) model_.lines[number] = {files_[file], file};
  }

  // Whichever tasks `action` got through, the model runs too.
  bool FollowingTasks(const std::function<void()>& action, bool may_crash = true) {
    const int64_t silver = StateOf("silver").version;
    const int64_t totals = StateOf("totals").version;
    const bool survived = Attempt(action, may_crash);
    const Snapshot after = lake().catalog().Pin();
    model_.Load(after.WindowOf(after.definitions->triggers.at("on_raw")).version,
                StateOf("silver").version != silver ? StateOf("silver").version : after.version);
    if (StateOf("totals").version != totals) model_.AddUp(StateOf("totals").version);
    return survived;
  }

  void RunTask() {
    const char* sql = Below(2) == 0 ? "EXECUTE load" : "EXECUTE add_up";
    FollowingTasks([&] { Sql(sql); });
  }

  void ChangeTask() { Sql(std::format(kLoad, ++model_.factor)); }

  void Maintain() { MaintainAndFollow(true); }

  void MaintainAndFollow(bool may_crash) {
    const int64_t grace_ms = Below(2) * kHourMs;
    const bool finished = FollowingTasks([&] { ingot::Maintain(lake(), grace_ms); }, may_crash);
    EXPECT_TRUE(!finished || model_.HasCaughtUp());
    // Whole segments expire, so between the cutoff and a merge span before it a row may go or stay. Which lines
    // went is told by the segments, as retracted ones cannot be seen; Compare reads the rest.
    const std::vector<Segment> segments = RawSegments();
    std::erase_if(model_.lines, [&](const auto& line) {
      const int64_t version = line.second.version;
      const bool is_gone = std::ranges::none_of(
          segments, [&](const Segment& one) { return one.first_version <= version && version <= one.version; });
      const int64_t overdue_ms = clock_.NowMs() - kRetentionMs - version;
      EXPECT_TRUE(is_gone ? overdue_ms > 0 && model_.IsLoaded(line.second)
                          : !finished || overdue_ms <= kRetentionMs / 10)
          << line.first;
      return is_gone;
    });
    if (!deleted_ms_) {
      const Rows left = Sql("SELECT n FROM notes");
      std::erase_if(notes_, [&](const auto& note) {
        const bool is_gone = !std::ranges::contains(left, std::to_string(note.first));
        const int64_t overdue_ms = clock_.NowMs() - kRetentionMs - note.second.time_ms.value_or(note.second.version);
        EXPECT_TRUE(is_gone ? overdue_ms > 0 : !finished || !note.second.time_ms || overdue_ms <= kRetentionMs / 10)
            << note.first;
        return is_gone;
      });
    } else if (Sql("FROM system.deleted_tables").empty()) {
      EXPECT_GE(clock_.NowMs() - *deleted_ms_, kResurrectMs);
      CreateNotes();
    }
  }

  std::vector<Segment> RawSegments() {
    const Snapshot snapshot = lake().catalog().Pin();
    return LiveSegments(lake().database(), snapshot.GenerationOf(snapshot.definitions->GetTable("raw").id),
                        snapshot.version);
  }

  // Returns whether it took effect.
  bool FollowingRebuild(const std::function<void()>& action, bool is_dry) {
    FollowingTasks([&] { Sql("EXECUTE load; EXECUTE add_up"); }, /*may_crash=*/false);
    const int64_t generation = StateOf("silver").generation;
    const bool survived = Attempt(action);
    const bool swapped = StateOf("silver").generation != generation;
    EXPECT_TRUE(is_dry ? !swapped : swapped || !survived);
    if (swapped) model_.KeepTotals(LastLoss("totals", kRebuild).intact_version);
    return swapped;
  }

  void Rebuild() {
    const int64_t since = Below(2) == 0 || versions_.empty() ? 0 : versions_[Below(std::ssize(versions_))];
    const RebuildOptions options = {
        .since_version = since, .dry_run = Below(5) == 0, .force = StateOf("raw").expired_version > 0};
    if (FollowingRebuild([&] { RebuildTable(lake(), "silver", options); }, options.dry_run))
      model_.Rebuild(since, StateOf("silver").version);
  }

  void Retract() {
    if (files_.empty()) return;
    const auto& [file, version] = *std::next(files_.begin(), Below(std::ssize(files_)));
    const bool undo = model_.retracted.contains(file);
    const NamedSource source = {"raw", folder_.path() / "logs" / file};
    const RebuildOptions options = {.force = StateOf("raw").expired_version > 0};
    if (!FollowingRebuild([&] { RetractFile(lake(), source, undo, options); }, false)) return;
    undo ? void(model_.retracted.erase(file)) : void(model_.retracted.insert(file));
    // Where the runs that are made again begin depends on how commits were joined.
    const int64_t kept_version = LastLoss("silver", kRebuild).intact_version;
    EXPECT_GE(kept_version, version - 1);
    std::set<int64_t> kept;
    for (const std::string& number : Sql(std::format("SELECT n FROM silver WHERE ingest_ms <= {}", kept_version)))
      kept.insert(std::stoll(number));
    model_.Retract(kept_version, kept, StateOf("silver").version);
  }

  Loss LastLoss(const std::string& table, const char* cause) {
    const std::vector<Loss> losses =
        LossesOf(lake().database(), lake().catalog().Pin().definitions->GetTable(table).id);
    const auto last = std::ranges::find_last(losses, cause, &Loss::cause);
    return last.empty() ? Loss() : last.front();
  }

  Rows ReadSealed(const std::string& table, const std::string& as_of) {
    const char* columns = table == "raw" ? "entry, 0" : table == "totals" ? "digit, total" : "n, ingest_ms";
    return Sql(std::format("SELECT {} FROM {} {} ORDER BY 1", columns, table, as_of));
  }

  // Compare has shown the tables to be as the model says.
  void MakeSeal() {
    FollowingTasks([&] { Sql("EXECUTE load; EXECUTE add_up"); }, /*may_crash=*/false);
    const bool is_of_notes = !deleted_ms_ && Below(2) == 0;
    const Rows tables = is_of_notes ? Rows{"notes"} : Rows{"totals", "silver", "raw"};
    if (ReadSealed(tables.front(), "").empty() || seals_.size() == 3) return;
    const std::string name = std::format("seal-{}", next_number_++);
    const bool survived = Attempt([&] { SealTable(lake(), name, tables.front(), "", /*force=*/false); });
    const bool exists = FindSeal(lake().database(), name).has_value();
    EXPECT_TRUE(exists || !survived);
    for (const std::string& table : exists ? tables : Rows()) seals_[name][table] = ReadSealed(table, "");
  }

  void Erase() {
    if (model_.lines.empty()) return;
    FollowingTasks([&] { Sql("EXECUTE load; EXECUTE add_up"); }, /*may_crash=*/false);
    const int64_t number = std::next(model_.lines.begin(), Below(std::ssize(model_.lines)))->first;
    const Rows before = Sql("SELECT count(*) FROM system.erasures");
    const bool survived = Attempt([&] { EraseRowsOf(lake(), {"raw", std::format("entry = '{}'", number)}); });
    if (!survived) FinishErasures(lake().services(), lake().engine(), lake().reporter());
    EXPECT_EQ(Sql("FROM system.erasures WHERE finished IS NULL"), Rows());
    if (!survived && Sql("SELECT count(*) FROM system.erasures") == before) return;
    const Loss loss = LastLoss("silver", kErasure);
    model_.Erase(number, {loss.intact_version, loss.version});
    for (auto& [table, rows] : seals_ | std::views::values | std::views::join) {
      if (table != "totals")
        std::erase_if(rows, [&](const std::string& row) { return row.starts_with(std::format("{} ", number)); });
    }
  }

  void CreateNotes() {
    Sql("CREATE TABLE notes (n BIGINT, noted TIMESTAMP)");
    SetTableRetention(lake().engine(), "notes", kRetentionMs, std::nullopt, false);
    notes_.clear();
    deleted_ms_.reset();
  }

  void AddNotes() {
    if (deleted_ms_) return;
    std::map<int64_t, std::optional<int64_t>> added;
    Rows values;
    for (int64_t count = 1 + Below(4); count > 0; --count) {
      std::optional<int64_t> time_ms = clock_.NowMs() + (Below(8) == 0 ? 900'000 : -Below(300)) * kHourMs;
      if (Below(8) == 0) time_ms.reset();
      values.push_back(
          std::format("({}, epoch_ms(CAST({} AS BIGINT)))", next_number_, time_ms ? std::to_string(*time_ms) : "NULL"));
      added[next_number_++] = time_ms;
    }
    Sql("INSERT INTO notes VALUES " + Join(values, ", "));
    for (const auto& [number, time_ms] : added) notes_[number] = {StateOf("notes").version, time_ms};
  }

  void JumpClock() { clock_.Advance((Below(150) - 20) * kHourMs); }

  void DeleteOrResurrect() {
    if (!deleted_ms_) {
      const bool immediate = Below(4) == 0;
      DeleteTable(lake().services(), lake().engine(), "notes", immediate);
      deleted_ms_ = clock_.NowMs();
      if (!immediate) return;
      EXPECT_THROW(ResurrectTable(lake().engine(), "notes"), Error);
      CreateNotes();
    } else if (clock_.NowMs() - *deleted_ms_ < kResurrectMs) {
      ResurrectTable(lake().engine(), "notes");
      deleted_ms_.reset();
    } else {
      EXPECT_THROW(ResurrectTable(lake().engine(), "notes"), Error);
    }
  }

  void Compare(int64_t version) {
    const auto read = [&](const char* columns, const char* table) {
      return Sql(std::format("SELECT {} FROM {} {} ORDER BY 1", columns, table,
                             version == versions_.back() ? "" : std::format("VERSION AS OF {}", version)));
    };
    EXPECT_EQ(read("CAST(entry AS BIGINT), ingest_ms", "raw"), model_.Raw(version));
    const int warnings = process_.WarningsAbout("incomplete");
    const Rows silver = read("n, value", "silver");
    EXPECT_EQ(process_.WarningsAbout("incomplete") == warnings, model_.IsIntact(version));
    if (model_.IsIntact(version)) {
      EXPECT_EQ(silver, model_.Silver(version));
      EXPECT_EQ(read("digit, total", "totals"), model_.Totals(version));
    }
    EXPECT_EQ(lake().catalog().Pin().definitions->tables.contains("notes"), !deleted_ms_);
    Rows notes;
    for (const auto& [number, note] : notes_) {
      if (note.version <= version) notes.push_back(std::to_string(number));
    }
    if (deleted_ms_) return;
    EXPECT_EQ(read("n", "notes"), notes);
  }

  std::mt19937_64 random_;
  ScratchFolder folder_;
  ManualClock clock_;
  TestProcess process_;
  PipelineModel model_;
  std::map<std::string, int64_t> files_;  // With the version that landed each.
  std::map<int64_t, Note> notes_;
  std::map<std::string, std::map<std::string, Rows>> seals_;  // The rows of each one's tables.
  std::optional<int64_t> deleted_ms_;
  std::vector<int64_t> versions_;  // The lake's after each step.
  int64_t next_number_ = 1;
};

TEST(Model, AgreesAfterEveryStep) {
  const char* asked = std::getenv("INGOT_MODEL_SEEDS");
  for (int seed = 1; seed <= (asked != nullptr ? std::stoi(asked) : 8); ++seed) {
    Life life(seed);
    for (int step = 1; step <= kSteps; ++step) {
      SCOPED_TRACE(std::format("seed {}, step {}", seed, step));
      life.Step();
      if (step == kSteps) life.End();
      if (HasFailure()) return;
    }
  }
}

}  // namespace
}  // namespace ingot
