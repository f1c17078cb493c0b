#include "testing/simulation/audit.h"

#include <algorithm>
#include <format>

#include "base/core/text.h"
#include "refine/janitor/check.h"
#include "testing/simulation/process.h"
#include "testing/simulation/workload.h"

namespace ingot::simulation {
namespace {

int64_t Number(const std::optional<std::string>& cell) { return std::stoll(cell.value()); }

class Auditor {
 public:
  // Without bounds, index and cache, which must not change what the others have read with them.
  explicit Auditor(Site& site) : site_(site), process_(site, {.scans_everything = true, .scan_cache_bytes = 0}) {}

  void Run() {
    LandFiles(process_);
    process_.Attempt("finish the work", [&] { ingot::Maintain(process_.lake(), site_.grace_ms); });
    ReadLines(process_);
    process_.Attempt("audit", [&] {
      CheckRuns();
      CheckCommits();
      CheckPipeline();
      CheckLatest();
      CheckReport();
      CheckCounter();
      CheckFiles();
      CheckObjects();
    });
  }

 private:
  void Require(bool holds, std::string_view invariant, std::string_view otherwise) {
    if (!holds) site_.world.Violate(invariant, otherwise);
  }

  void CheckRuns() {
    for (const auto& run : process_.Sql("SELECT tid, service, status FROM system.service_tracker")) {
      Require(statuses_.emplace(*run[0], *run[2]).second, "every run is recorded", *run[0] + " is listed twice");
      Require(run[2] != "running", "every run is recorded", std::format("a run of {} is still running", *run[1]));
      if (run[2] == "abandoned") site_.world.Count(Event::kAbandonedRun);
    }
  }

  void CheckCommits() {
    std::map<std::string, int64_t> versions;  // By table and generation.
    for (const auto& commit : process_.Sql(
             "SELECT table_name, generation, parent_version, version, tid FROM system.commits ORDER BY version")) {
      const std::string what = std::format("the commit {} of {}", *commit[3], *commit[0]);
      const int64_t parent = std::exchange(versions[*commit[0] + *commit[1]], Number(commit[3]));
      Require(Number(commit[2]) == parent && parent < Number(commit[3]), "versions form a chain",
              what + " does not follow the one before");
      Require(statuses_[*commit[4]] == "succeeded", "every run is recorded", what + " has no run that succeeded");
    }
  }

  void CheckPipeline() {
    constexpr std::string_view kInvariant = "a task reads each row once";
    std::map<std::string, std::multiset<std::string>> tables;  // Each row with its origin.
    std::map<int64_t, int64_t> totals;
    for (const auto& row : process_.Sql(R"(
             SELECT 'raw', entry, tid, origin_row, ingest_ms FROM raw
             UNION ALL SELECT 'refined', CAST(n AS VARCHAR), tid, origin_row, ingest_ms FROM silver)")) {
      Require(row[4].has_value(), "acknowledged means stored", std::format("line {} is never published", *row[1]));
      Require(statuses_.contains(*row[2]), "every row names its origin", std::format("line {} does not", *row[1]));
      tables[*row[0]].insert(std::format("{} {} {}", *row[1], *row[2], *row[3]));
      if (row[0] == "refined") totals[Number(row[1]) % 10] += Number(row[1]);
    }
    for (const auto& row : process_.Sql("SELECT input ->> 'entry', tid, origin_row FROM system.rejects"))
      tables["refined"].insert(std::format("{} {} {}", *row[0], *row[1], *row[2]));
    std::vector<std::string> odd;
    std::ranges::set_symmetric_difference(tables["raw"], tables["refined"], std::back_inserter(odd));
    Require(odd.empty(), kInvariant, "raw differs from silver and the rejects by " + Join(odd, ", "));
    for (const auto& row : process_.Sql("SELECT digit, total FROM totals")) totals[Number(row[0])] -= Number(row[1]);
    Require(std::ranges::all_of(totals, [](const auto& total) { return total.second == 0; }), kInvariant,
            "the totals are not those of silver");
  }

  void CheckLatest() {
    const Process::Rows expected = process_.Sql(R"(
        SELECT n % 10, arg_max(n, (ingest_ms, n)) FROM (SELECT TRY_CAST(entry AS BIGINT) AS n, ingest_ms FROM raw)
         WHERE n IS NOT NULL GROUP BY 1 ORDER BY 1)");
    Require(process_.Sql("SELECT digit, n FROM latest ORDER BY 1") == expected, "timing changes no result",
            "latest is not that of the last commits");
  }

  void CheckReport() {
    Require(process_.Sql("SELECT digit, total, lines, n FROM report ORDER BY 1") ==
                process_.Sql("SELECT n % 10, sum(n), count(*), max(n) FROM silver GROUP BY 1 ORDER BY 1"),
            "a view equals its query", "the report is not that of silver");
  }

  void CheckCounter() {
    const Process::Rows rows = process_.Sql("SELECT n FROM counter");
    const int64_t count = Number(rows.at(0).at(0));
    const History& history = site_.history;
    Require(rows.size() == 1 && history.increments_acknowledged <= count && count <= history.increments_begun,
            "a write applies once",
            std::format("the counter is {} after {} increments, of which {} were acknowledged", count,
                        history.increments_begun, history.increments_acknowledged));
  }

  void CheckFiles() {
    for (const auto& [name, lines] : site_.history.files) {
      std::string restored;
      RestoreFile(process_.lake(), {"raw", site_.log_folder / name},
                  [&](std::string_view bytes) { restored += bytes; });
      Require(restored == Join(lines, "\n") + '\n', "a file is restored exactly", name + " is not");
    }
  }

  void CheckObjects() {
    // These can leave an object that the catalog does not know, which is reported and never swept.
    const World& world = site_.world;
    process_.set_expects_strays(
        world.CountOf(Event::kPowerCut) + world.CountOf(Event::kLateWrite) + world.CountOf(Event::kLostLocks) > 0);
    CheckLake(process_.lake().catalog(), process_.lake().store(), process_.lake().reporter());
    Require(
        site_.catalog.database().Query("SELECT 1 FROM segments WHERE state IN ('pending', 'condemned')", {}).empty(),
        "everything has a bound", "an unused segment is never deleted");
  }

  Site& site_;
  Process process_;
  std::map<std::string, std::string> statuses_;  // Of runs, by their tid.
};

}  // namespace

void Audit(Site& site) {
  site.world.Calm();
  site.store.LandLateWrites();
  Auditor(site).Run();
}

}  // namespace ingot::simulation
