#include "refine/lineage/cost.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "refine/lineage/graph.h"

namespace ingot {
namespace {

constexpr CellKind kNumber = CellKind::kNumber;
constexpr auto kNoTable = "";

using Shares = std::map<std::string, double>;

std::string Exact(double number) { return std::format("{}", number); }

double SumOf(const Shares& shares) { return std::ranges::fold_left(std::views::values(shares), 0.0, std::plus()); }

Shares Normalised(Shares shares) {
  const double sum = SumOf(shares);
  for (double& share : std::views::values(shares))
    share = sum > 0 ? share / sum : 1.0 / static_cast<double>(shares.size());
  return shares;
}

// What each table cost by itself, and how it passes that on to those made of it.
class TableCosts {
 public:
  // Told of each part of a run's cost, and the table that bears it.
  using Charged = std::function<void(const std::string& table, int64_t started_ms, double usd)>;

  TableCosts(RunLog& runs, int64_t since_ms, int64_t until_ms, Charged charged = nullptr)
      : charged_(std::move(charged)) {
    runs.ForEach(since_ms, until_ms, [&](const RunRecord& run) {
      if (!run.is_job_step()) Add(runs, run);
    });
    // A stream, or a job that only prepares for another, works for the tables of the runs that follow it.
    for (const auto& [tid, run] : without_table_) {
      for (const auto& [table, share] :
           Normalised(followers_.contains(tid) ? followers_.at(tid) : Shares{{kNoTable, 1}}))
        Charge(table, run.started_ms, run.usd * share);
    }
    Connect();
  }

  const Shares& own() const { return own_; }
  bool IsPassedOn(const std::string& table) const { return readers_.contains(table); }

  // The fraction of each table's own cost that reaches one.
  const Shares& FractionsReaching(const std::string& table) {
    if (reaching_.contains(table)) return reaching_.at(table);
    Shares fractions = {{table, 1}};
    for (const auto& [input, readers] : readers_) {
      if (!readers.contains(table)) continue;
      for (const auto& [upstream, fraction] : FractionsReaching(input))
        fractions[upstream] += fraction * readers.at(table);
    }
    return reaching_[table] = std::move(fractions);
  }

  double TotalOf(const std::string& table) {
    double usd = 0;
    for (const auto& [upstream, fraction] : FractionsReaching(table)) usd += fraction * own_.at(upstream);
    return usd;
  }

 private:
  struct Spent {
    int64_t started_ms;
    double usd;
  };

  void Charge(const std::string& table, int64_t started_ms, double usd) {
    own_[table] += usd;
    if (charged_) charged_(table, started_ms, usd);
  }

  void Add(RunLog& runs, const RunRecord& run) {
    Shares written;
    for (const auto& [table_id, bytes] : run.outputs()) {
      if (!IsArchive(table_id)) written[NameOfOwner(runs.TableName(table_id))] += static_cast<double>(bytes);
    }
    if (const std::string named = run.Variable("table");
        written.empty() && !run.is_job() && !named.empty() && !named.starts_with("system."))
      written[NameOfOwner(named)] = 1;
    if (written.empty()) without_table_[run.tid()] = {run.started_ms(), run.cost_usd()};
    for (const auto& [table, share] : Normalised(std::move(written))) {
      Charge(table, run.started_ms(), share * run.cost_usd());
      const double rows = share * std::max(1.0, run.Number(RunColumn::kRowsIn));
      for (const TableInput& input : run.inputs().tables)
        rows_read_[{NameOfOwner(runs.TableName(input.table_id)), table}] += rows;
      for (const std::string& tid : std::views::keys(run.inputs().streams)) followers_[tid][table] += rows;
      for (const std::string& tid : run.inputs().previous) followers_[tid][table] += rows;
    }
  }

  // In a cycle, cost would go round for ever, so its lightest edge is left out.
  void Connect() {
    std::vector<std::pair<std::pair<std::string, std::string>, double>> edges(rows_read_.begin(), rows_read_.end());
    std::ranges::stable_sort(edges, std::greater(), [](const auto& edge) { return edge.second; });
    for (const auto& [tables, rows] : edges) {
      own_.try_emplace(tables.first);
      if (std::set<std::string> seen; rows > 0 && !Leads(tables.second, tables.first, seen))
        readers_[tables.first][tables.second] = rows;
    }
    for (Shares& readers : std::views::values(readers_)) readers = Normalised(readers);
  }

  bool Leads(const std::string& from, const std::string& to, std::set<std::string>& seen) const {
    if (from == to) return true;
    return seen.insert(from).second && readers_.contains(from) &&
           std::ranges::any_of(std::views::keys(readers_.at(from)),
                               [&](const std::string& next) { return Leads(next, to, seen); });
  }

  Charged charged_;
  Shares own_;
  std::map<std::string, Spent> without_table_;  // By tid.
  std::map<std::string, Shares> followers_;
  std::map<std::pair<std::string, std::string>, double> rows_read_;  // From a table, for another.
  std::map<std::string, Shares> readers_;
  std::map<std::string, Shares> reaching_;
};

double StorageUsdPerMonth(RunLog& runs, const std::string& name) {
  const Table* table = runs.snapshot().definitions->FindTable(name);
  if (table == nullptr) return 0;
  int64_t bytes = 0;
  const auto add = [&](const Table& part) {
    for (const Segment& segment : LiveSegments(runs.engine().catalog().database(),
                                               runs.snapshot().GenerationOf(part.id), runs.snapshot().version))
      bytes += segment.bytes + segment.index_bytes;
  };
  add(*table);
  std::ranges::for_each(table->states, add);
  return static_cast<double>(bytes) / kResources.back().per_unit * runs.rates().back();
}

TextResult CostByTable(RunLog& runs, int64_t since_ms, int64_t until_ms) {
  TableCosts costs(runs, since_ms, until_ms);
  TextResult result = {.columns = {{"table"},
                                   {"own_usd", kNumber},
                                   {"upstream_usd", kNumber},
                                   {"total_usd", kNumber},
                                   {"final_usd", kNumber},
                                   {"share", kNumber},
                                   {"storage_usd_per_month", kNumber}}};
  for (const auto& [table, share] : Normalised(costs.own())) {
    const double own = costs.own().at(table);
    const double total = costs.TotalOf(table);
    result.rows.push_back({table.empty() ? std::nullopt : std::optional(table), Exact(own),
                           Exact(std::max(0.0, total - own)), Exact(total), Exact(costs.IsPassedOn(table) ? 0 : total),
                           Exact(share), Exact(StorageUsdPerMonth(runs, table))});
  }
  return result;
}

struct Spending {
  int64_t runs = 0;
  double cpu_seconds = 0;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  int64_t object_requests = 0;
  double usd = 0;
};

bool Counts(const RunRecord& run, CostKey key) {
  return !run.is_job_step() && (key != CostKey::kTask || run.is_task());
}

std::vector<ResultColumn> KeyColumns(CostKey key) {
  if (key == CostKey::kVersion) return {{"service"}, {"version"}};
  if (key == CostKey::kRun) return {{"tid"}, {"service"}};
  return {{std::string(kCostKeyNames.at(std::to_underlying(key)))}};
}

TextResult::Cells KeyOf(RunLog& runs, const RunRecord& run, CostKey key) {
  if (key == CostKey::kStep) return {StepNameOf(runs, run)};
  if (key == CostKey::kVersion) return {run.service(), run.version()};
  if (key == CostKey::kDay) return {FormatTime(run.started_ms()).substr(0, 10)};
  if (key == CostKey::kRun) return {run.tid(), run.service()};
  return {run.service()};
}

}  // namespace

TextResult CostBy(RunLog& runs, CostKey key, int64_t since_ms, int64_t until_ms) {
  if (key == CostKey::kTable) return CostByTable(runs, since_ms, until_ms);
  TextResult result = {.columns = KeyColumns(key)};
  for (const char* name : {"runs", "cpu_seconds", "bytes_read", "bytes_written", "object_requests", "usd", "share"})
    result.columns.push_back({name, kNumber});

  std::map<TextResult::Cells, Spending> groups;
  double total = 0;
  runs.ForEach(since_ms, until_ms, [&](const RunRecord& run) {
    if (!Counts(run, key)) return;
    Spending& spent = groups[KeyOf(runs, run, key)];
    ++spent.runs;
    spent.cpu_seconds += run.Number(RunColumn::kCpuSeconds);
    spent.bytes_read += run.Integer(RunColumn::kBytesRead);
    spent.bytes_written += run.Integer(RunColumn::kBytesWritten);
    spent.object_requests += run.Integer(RunColumn::kObjectReads) + run.Integer(RunColumn::kObjectWrites);
    spent.usd += run.cost_usd();
    total += run.cost_usd();
  });
  std::vector<std::pair<TextResult::Cells, Spending>> ordered(groups.begin(), groups.end());
  if (key != CostKey::kDay)
    std::ranges::stable_sort(ordered, std::greater(), [](const auto& group) { return group.second.usd; });
  for (auto& [cells, spent] : ordered) {
    cells.insert(cells.end(),
                 {std::to_string(spent.runs), std::format("{:.6f}", spent.cpu_seconds),
                  std::to_string(spent.bytes_read), std::to_string(spent.bytes_written),
                  std::to_string(spent.object_requests), Exact(spent.usd), Exact(total > 0 ? spent.usd / total : 0)});
    result.rows.push_back(std::move(cells));
  }
  return result;
}

TextResult CostOverTime(RunLog& runs, CostKey key, int64_t since_ms, int64_t until_ms, int64_t interval_ms) {
  std::map<std::pair<int64_t, TextResult::Cells>, double> groups;
  const auto charge = [&](TextResult::Cells cells, int64_t started_ms, double usd) {
    groups[{started_ms / interval_ms * interval_ms, std::move(cells)}] += usd;
  };
  if (key == CostKey::kTable) {
    const TableCosts costs(runs, since_ms, until_ms, [&](const std::string& table, int64_t started_ms, double usd) {
      charge({table.empty() ? std::nullopt : std::optional(table)}, started_ms, usd);
    });
  } else {
    runs.ForEach(since_ms, until_ms, [&](const RunRecord& run) {
      if (Counts(run, key)) charge(KeyOf(runs, run, key), run.started_ms(), run.cost_usd());
    });
  }
  TextResult result = {.columns = KeyColumns(key)};
  result.columns.insert(result.columns.begin(), {"time"});
  result.columns.push_back({"usd", kNumber});
  for (const auto& [group, usd] : groups) {
    TextResult::Cells& cells = result.rows.emplace_back(group.second);
    cells.insert(cells.begin(), TimestampText(group.first));
    cells.emplace_back(Exact(usd));
  }
  return result;
}

TextResult CostUpstreamOf(RunLog& runs, const std::string& table, int64_t since_ms, int64_t until_ms) {
  TableCosts costs(runs, since_ms, until_ms);
  TextResult result = {.columns = {{"table"}, {"own_usd", kNumber}, {"fraction", kNumber}, {"usd", kNumber}}};
  if (!costs.own().contains(table)) {
    runs.snapshot().definitions->GetTable(table);
    return result;
  }
  for (const auto& [upstream, fraction] : costs.FractionsReaching(table)) {
    const double own = costs.own().at(upstream);
    result.rows.insert(upstream == table ? result.rows.begin() : result.rows.end(),
                       {upstream, Exact(own), Exact(fraction), Exact(own * fraction)});
  }
  return result;
}

}  // namespace ingot
