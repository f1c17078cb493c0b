#include "storage/catalog/commit_log.h"

#include <algorithm>
#include <format>

#include "base/core/limits.h"

namespace ingot {
namespace {

constexpr std::string_view kSelectChain = R"(
    SELECT version, parent_version, arrival, row_count, replaced_rows, bytes, is_stretch, generation
      FROM commits WHERE table_id = $1)";

ChainCommit ChainCommitIn(const Row& row) {
  return {row.Int(0), row.Int(1), row.Int(2), row.Int(3), row.Int(4), row.Int(5), row.Int(6) != 0};
}

}  // namespace

CommitTotals SumCommits(Database& database, Generation generation, VersionRange versions) {
  constexpr std::string_view kSelect = R"(
      SELECT count(*), CAST(sum(row_count) AS BIGINT), CAST(sum(replaced_rows) AS BIGINT), min(version), max(version),
             CAST(sum(bytes) AS BIGINT)
        FROM commits WHERE table_id = $1 AND generation = $2 AND version > $3 AND version <= $4)";
  const Row row =
      database.Query(kSelect, {generation.table_id, generation.number, versions.after, versions.up_to}).at(0);
  return row.Int(0) == 0 ? CommitTotals{}
                         : CommitTotals{row.Int(0), row.Int(1), row.Int(2), row.Int(3), row.Int(4), row.Int(5)};
}

std::vector<ChainCommit> FirstCommits(Database& database, Generation generation, VersionRange versions,
                                      int64_t count_max) {
  static const std::string kSelect =
      std::format("{} AND generation = $2 AND version > $3 ORDER BY version LIMIT $4", kSelectChain);
  std::vector<ChainCommit> commits;
  if (versions.up_to <= versions.after) return commits;
  for (const Row& row : database.Query(kSelect, {generation.table_id, generation.number, versions.after, count_max})) {
    const ChainCommit commit = ChainCommitIn(row);
    if (commit.is_stretch ? commit.parent_version < versions.up_to : commit.version <= versions.up_to)
      commits.push_back(commit);
  }
  return commits;
}

std::optional<ChainCommit> FirstCommitArrivingAfter(Database& database, Generation generation, int64_t arrival) {
  // Only those that came after their arrival are indexed by it, which spares landings. Any other has its version for
  // that.
  static const std::string kSelect = std::format(R"({} AND generation = $2
       AND version > coalesce((SELECT CASE WHEN version > $3 THEN version ELSE $3 END FROM commits
                                WHERE table_id = $1 AND generation = $2 AND arrival < version AND arrival <= $3
                                ORDER BY arrival DESC, version DESC LIMIT 1), $3)
     ORDER BY version LIMIT 1)",
                                                 kSelectChain);
  const std::vector<Row> rows = database.Query(kSelect, {generation.table_id, generation.number, arrival});
  return rows.empty() ? std::nullopt : std::optional(ChainCommitIn(rows.front()));
}

int64_t LastArrival(Database& database, Generation generation, int64_t version) {
  const std::vector<Row> last = database.Query(
      "SELECT arrival FROM commits WHERE table_id = $1 AND generation = $2 AND version <= $3 ORDER BY version DESC "
      "LIMIT 1",
      {generation.table_id, generation.number, version});
  return last.empty() ? 0 : last.front().Int(0);
}

int64_t LastReplacement(Database& database, Generation generation, VersionRange versions) {
  constexpr std::string_view kSelect = R"(
      SELECT max(version) FROM commits
       WHERE table_id = $1 AND generation = $2 AND version > $3 AND parent_version < $4 AND replaced_rows > 0)";
  const Row last =
      database.Query(kSelect, {generation.table_id, generation.number, versions.after, versions.up_to}).at(0);
  return std::min(last.OptionalInt(0).value_or(0), versions.up_to);
}

std::vector<std::pair<int64_t, ChainCommit>> ToldCommits(Database& database, int64_t table_id, VersionRange versions) {
  static const std::string kSelect =
      std::format("{} AND version > $2 AND version <= $3 AND tid IS NOT NULL", kSelectChain);
  std::vector<std::pair<int64_t, ChainCommit>> commits;
  for (const Row& row : database.Query(kSelect, {table_id, versions.after, versions.up_to}))
    commits.emplace_back(row.Int(7), ChainCommitIn(row));
  return commits;
}

int64_t PublishedBy(Database& database, Generation generation, int64_t time_ms) {
  constexpr std::string_view kSelect =
      "SELECT max(version) FROM commits WHERE table_id = $1 AND generation = $2 AND version > $3 AND received_ms <= $3";
  return database.Query(kSelect, {generation.table_id, generation.number, time_ms})
      .at(0)
      .OptionalInt(0)
      .value_or(time_ms);
}

int64_t PreviousVersion(Database& database, Generation generation, int64_t version) {
  const std::vector<Row> rows = database.Query(
      "SELECT parent_version FROM commits WHERE table_id = $1 AND generation = $2 AND version <= $3 ORDER BY version "
      "DESC LIMIT 1",
      {generation.table_id, generation.number, version});
  return rows.empty() ? 0 : rows.front().Int(0);
}

int64_t ArchivableVersion(Database& database, Generation generation) {
  constexpr std::string_view kSelect = R"(
      SELECT generation, version, (SELECT min(windows.version) FROM windows JOIN triggers USING (task_id, table_id) WHERE table_id = $1),
             (SELECT generation FROM staged_tables WHERE id = $1)
        FROM tables WHERE id = $1)";
  const Row table = database.Query(kSelect, {generation.table_id}).at(0);
  if (table.OptionalInt(3) == generation.number) return 0;
  return table.Int(0) != generation.number ? INT64_MAX
                                           : std::min(table.Int(1) - 1, table.OptionalInt(2).value_or(INT64_MAX));
}

void SumUpCommits(Database& database, Generation generation, int64_t up_to_version) {
  const std::vector<Cell> range = {generation.table_id, generation.number, up_to_version};
  std::vector<Row> stretches;
  for (Row& commit :
       database.Query(R"(SELECT parent_version, version, row_count, replaced_rows, bytes, arrival FROM commits
                                        WHERE table_id = $1 AND generation = $2 AND version <= $3 ORDER BY version)",
                      range)) {
    if (stretches.empty() || stretches.back().Int(2) + commit.Int(2) > kWindowRowsMax) {
      stretches.push_back(std::move(commit));
      continue;
    }
    const Row& last = stretches.back();
    stretches.back() = {{last.Int(0), commit.Int(1), last.Int(2) + commit.Int(2), last.Int(3) + commit.Int(3),
                         last.Int(4) + commit.Int(4), commit.Int(5)}};
  }
  database.Query("DELETE FROM commits WHERE table_id = $1 AND generation = $2 AND version <= $3", range);
  for (const Row& stretch : stretches) {
    database.Query("INSERT INTO commits VALUES ($1, $2, $3, $4, NULL, $5, $6, $7, $8, 1, NULL)",
                   {generation.table_id, generation.number, stretch.Int(1), stretch.Int(0), stretch.Int(2),
                    stretch.Int(3), stretch.Int(4), stretch.Int(5)});
  }
}

}  // namespace ingot
