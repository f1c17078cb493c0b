// The contract of Database, and migrations on it. Another kind of database adds a factory to the list at the end.
#include <gtest/gtest.h>

#include "catalog/schema.h"
#include "catalog/sqlite_database.h"
#include "testing/errors.h"
#include "testing/scratch_folder.h"

namespace ingot {
namespace {

// Each call with one folder connects to the same database.
using DatabaseFactory = std::function<std::unique_ptr<Database>(const ScratchFolder&, const Clock&)>;

class DatabaseContract : public testing::TestWithParam<DatabaseFactory> {
 protected:
  DatabaseContract() { Migrate(*one_); }

  static int64_t Integer(Database& database, std::string_view sql) { return database.Query(sql, {}).at(0).Int(0); }

  static std::vector<Migration> MigrationsThen(Migration next) {
    std::vector<Migration> migrations(Migrations().begin(), Migrations().end());
    migrations.push_back(std::move(next));
    return migrations;
  }

  ScratchFolder folder_;
  SystemClock clock_;
  std::unique_ptr<Database> one_ = GetParam()(folder_, clock_);
  std::unique_ptr<Database> other_ = GetParam()(folder_, clock_);
};

TEST_P(DatabaseContract, BindsParametersByNumber) {
  const Row row = one_->Query("SELECT $3, $1, $2, $1", {int64_t{1} << 62, Cell(), "it's ☕"}).at(0);
  EXPECT_EQ(row.cells, (std::vector<Cell>{"it's ☕", int64_t{1} << 62, Cell(), int64_t{1} << 62}));
}

TEST_P(DatabaseContract, RollsBackWhenTheBodyThrows) {
  const auto fail_midway = [&] {
    one_->Query("UPDATE lake SET version = 5", {});
    Fail(ErrorKind::kConflict, "no");
  };
  EXPECT_EQ(ErrorFrom([&] { one_->Transaction(Access::kWrite, fail_midway); }).kind(), ErrorKind::kConflict);
  EXPECT_EQ(Integer(*one_, "SELECT version FROM lake"), 0);
}

TEST_P(DatabaseContract, ReadsOneStateThroughout) {
  one_->Transaction(Access::kRead, [&] {
    EXPECT_EQ(Integer(*one_, "SELECT version FROM lake"), 0);
    other_->Transaction(Access::kWrite, [&] { other_->Query("UPDATE lake SET version = 5", {}); });
    EXPECT_EQ(Integer(*one_, "SELECT version FROM lake"), 0);
  });
  EXPECT_EQ(Integer(*one_, "SELECT version FROM lake"), 5);
}

TEST_P(DatabaseContract, GivesALockToOneAtATime) {
  auto held = one_->TryLock("name");
  EXPECT_NE(held, nullptr);
  EXPECT_EQ(other_->TryLock("name"), nullptr);
  held.reset();
  EXPECT_NE(other_->TryLock("name"), nullptr);
}

TEST_P(DatabaseContract, MigratesOnceAndKeepsTheData) {
  one_->Query("UPDATE lake SET version = 5", {});
  const auto migrations = MigrationsThen({"CREATE TABLE added (id {serial})", "UPDATE lake SET version = version + 1"});
  Migrate(*one_, migrations);
  Migrate(*other_, migrations);
  EXPECT_TRUE(other_->HasTable("added"));
  EXPECT_EQ(Integer(*other_, "SELECT version FROM lake"), 6);
}

TEST_P(DatabaseContract, FailedMigrationChangesNothing) {
  const auto migrations = MigrationsThen({"CREATE TABLE added (n BIGINT)", "UPDATE missing SET n = 1"});
  EXPECT_EQ(ErrorFrom([&] { Migrate(*one_, migrations); }).kind(), ErrorKind::kUnavailable);
  EXPECT_FALSE(one_->HasTable("added"));
  EXPECT_EQ(Integer(*one_, "SELECT format_version FROM lake"), std::ssize(Migrations()));
}

TEST_P(DatabaseContract, RefusesANewerFormat) {
  Migrate(*one_, MigrationsThen({}));
  EXPECT_TRUE(std::string(ErrorFrom([&] { Migrate(*other_); }).what()).ends_with("upgrade Ingot"));
}

INSTANTIATE_TEST_SUITE_P(Sqlite, DatabaseContract, testing::Values([](const ScratchFolder& folder, const Clock& clock) {
                           return OpenSqlite(folder.path() / "catalog.sqlite", clock);
                         }));

}  // namespace
}  // namespace ingot
