#include "refine/lineage/impact.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <ranges>
#include <unordered_map>

#include "base/core/text.h"
#include "refine/lineage/derivation.h"
#include "refine/task/schedule.h"
#include "storage/catalog/commit_log.h"

namespace ingot {
namespace {

constexpr size_t kWaitingInputsMax = 10;

TextResult SampleOf(RunLog& runs, const Table& table, const std::vector<StoredRow>& rows, int64_t count) {
  std::vector<int64_t> ids;
  for (const StoredRow& row : rows | std::views::take(count)) ids.push_back(row.id);
  TextResult sample;
  ForEachStoredRow(runs.engine(), runs.snapshot(), table, {.ids = ids}, true,
                   [&](const StoredRow& /*row*/, auto columns, auto values) {
                     sample.columns.clear();
                     TextResult::Cells& cells = sample.rows.emplace_back();
                     for (const auto& [column, value] : std::views::zip(columns, values)) {
                       if (column.name.starts_with(kReservedPrefix)) continue;
                       sample.columns.push_back(column);
                       cells.emplace_back(value);
                     }
                   });
  return sample;
}

std::set<std::string> RunsNamedBy(RunLog& runs, const std::string& tid_or_file) {
  if (const RunRecord* run = runs.Find(tid_or_file)) return {run->writer_tid()};
  Database& database = runs.engine().catalog().database();
  std::set<std::string> tids;
  for (const Table& table : std::views::values(runs.snapshot().definitions->tables)) {
    if (!table.holds_lines() || tid_or_file.empty() || !IsValidUtf8(tid_or_file)) continue;
    const auto find = [&](const std::string& name) { return FindSource(database, table.id, name); };
    const std::optional<Source> source = find(tid_or_file).or_else([&] {
      return find(std::filesystem::weakly_canonical(std::filesystem::absolute(tid_or_file)));
    });
    for (const SourcePart& part : source ? PartsOf(database, *source) : std::vector<SourcePart>())
      tids.insert(part.tid);
  }
  if (tids.empty())
    Fail(ErrorKind::kNotFound, "'{}' is neither the tid of a run nor a landed file", Abbreviate(tid_or_file, 200));
  return tids;
}

// Which tables some runs write, and from which others.
class TableFlow {
 public:
  // False, and it is unchanged, if a table would then be made of itself. The first run is always taken.
  bool Add(const RunInputs& inputs, const RunOutputs& outputs) {
    for (const int64_t output : std::views::keys(outputs)) {
      for (const TableInput& input : inputs.tables) {
        if (!sources_.empty() && std::ranges::contains(Upstream({input.table_id}), output)) return false;
      }
    }
    for (const int64_t output : std::views::keys(outputs)) {
      std::set<int64_t>& sources = sources_[output];
      for (const TableInput& input : inputs.tables) sources.insert(input.table_id);
    }
    return true;
  }

  // Each table after those that it is made of.
  std::vector<int64_t> InOrder() const { return Upstream(std::ranges::to<std::vector>(std::views::keys(sources_))); }

 private:
  std::vector<int64_t> Upstream(const std::vector<int64_t>& tables) const {
    std::vector<int64_t> order;
    std::set<int64_t> seen;
    const std::function<void(int64_t)> visit = [&](int64_t table) {
      if (!seen.insert(table).second) return;
      if (sources_.contains(table)) std::ranges::for_each(sources_.at(table), visit);
      order.push_back(table);
    };
    std::ranges::for_each(tables, visit);
    return order;
  }

  std::map<int64_t, std::set<int64_t>> sources_;
};

// Follows rows forwards through the later writes, a table at a time.
class Spread {
 public:
  Spread(RunLog& runs, std::set<std::string> seeds)
      : runs_(runs), deriver_(runs), seeds_(std::move(seeds)), followed_(seeds_) {}

  void Follow(Impact& impact, int64_t sample_rows) {
    std::vector<RunRecord> later;
    runs_.ForEach(0, INT64_MAX, [&](RunRecord run) {
      const bool matters = !run.is_upkeep() || run.is_task();
      if (matters && run.finished_ms().value_or(INT64_MAX) >= impact.run->started_ms()) later.push_back(std::move(run));
    });
    std::ranges::sort(later, {}, [](const RunRecord& run) { return run.commit_version().value_or(run.started_ms()); });
    for (const RunRecord& run : later) {
      if (run.is_job() && Names(run.inputs().previous)) followed_.insert(run.tid());
      if (run.is_job()) job_inputs_[run.tid()] = &run.inputs();
    }
    for (std::span<const RunRecord> rest = later; !rest.empty();) {
      TableFlow flow;
      const auto end = std::ranges::find_if_not(
          rest, [&](const RunRecord& run) { return !run.commit_version() || flow.Add(InputsOf(run), run.outputs()); });
      for (const int64_t table_id : flow.InOrder()) TakeWrites(table_id, {rest.begin(), end});
      rest = {end, rest.end()};
    }
    for (const RunRecord& run : later) {
      if (Publishes(run) || Follows(run) || (Reads(run) && run.inputs().rejects.empty()))
        touched_runs_.try_emplace(run.writer_tid());
    }

    std::erase_if(touched_runs_, [&](const auto& run) { return seeds_.contains(run.first); });
    const auto tids = std::views::keys(touched_runs_);
    runs_.Load({tids.begin(), tids.end()});
    for (const auto& [tid, rows] : touched_runs_) impact.runs.push_back({&runs_.Get(tid), rows});
    std::vector<int64_t> table_ids = std::ranges::to<std::vector>(std::views::keys(touched_));
    std::ranges::stable_sort(table_ids, {}, [&](int64_t id) { return *touched_.at(id).versions.begin(); });
    for (const int64_t table_id : table_ids) {
      Touched& touched = touched_.at(table_id);
      std::ranges::stable_sort(touched.rows, {}, &StoredRow::version);
      const Table& table = runs_.snapshot().definitions->GetTable(table_id);
      if (!touched.rows.empty())
        impact.tables.push_back({table.name, std::ssize(touched.rows), touched.is_exact,
                                 SampleOf(runs_, table, touched.rows, sample_rows)});
    }
  }

 private:
  struct Touched {
    std::vector<StoredRow> rows;
    std::set<int64_t> versions;
    bool is_exact = true;
  };

  // The versions of some commits to one table.
  struct Writes {
    std::map<int64_t, const RunRecord*> own;  // Of the runs that are followed, or that publish their rows.
    std::set<int64_t> reading;                // Touched rows. Each is one of the next two.
    std::vector<int64_t> copying;
    std::vector<int64_t> combining;
    std::map<int64_t, const RunRecord*> updating;  // A keyed table, from other rows.
    int64_t rows = 0;
  };

  using Candidates = std::multimap<int64_t, std::pair<StoredRow, Derivation>>;  // By version.

  bool Names(const std::set<std::string>& tids) const {
    return std::ranges::any_of(tids, [&](const std::string& tid) { return followed_.contains(tid); });
  }

  const RunInputs& InputsOf(const RunRecord& run) const {
    const bool is_upload = run.kind() == RunKind::kUpload && job_inputs_.contains(run.writer_tid());
    return is_upload ? *job_inputs_.at(run.writer_tid()) : run.inputs();
  }

  bool Publishes(const RunRecord& run) const {
    return Names(std::ranges::to<std::set>(std::views::keys(run.inputs().streams)));
  }

  bool Follows(const RunRecord& run) const {
    return followed_.contains(run.writer_tid()) || Names(run.inputs().previous);
  }

  // Whether it had touched rows in its input.
  bool Reads(const RunRecord& run) const {
    const auto has_touched = [&](const TableInput& input) {
      const auto touched = touched_.find(input.table_id);
      if (touched == touched_.end()) return false;
      const auto version = touched->second.versions.upper_bound(input.versions.after);
      return version != touched->second.versions.end() && *version <= input.versions.up_to &&
             *version < run.commit_version().value_or(INT64_MAX);
    };
    return std::ranges::any_of(InputsOf(run).tables, has_touched) || (!run.inputs().rejects.empty() && !ids_.empty());
  }

  // In batches that take no more input than one run may.
  void TakeWrites(int64_t table_id, std::span<const RunRecord> runs) {
    const Table* table = runs_.snapshot().definitions->FindTable(table_id);
    if (table == nullptr) return;
    Writes writes;
    const auto take = [&] {
      TakeOwnRows(table_id, writes.own);
      TakeMadeOfTouched(*table, std::exchange(writes, {}));
    };
    for (const RunRecord& run : runs) {
      if (!run.commit_version() || !run.outputs().contains(table_id)) continue;
      const int64_t version = *run.commit_version();
      if (Publishes(run) || Follows(run)) {
        writes.own.emplace(version, &run);
      } else if (Reads(run)) {
        writes.reading.insert(version);
        (!has_lost_rows_ && deriver_.KeepsOrigins(run) ? writes.copying : writes.combining).push_back(version);
      } else if (table->has_key()) {
        writes.updating.emplace(version, &run);
      } else {
        continue;
      }
      writes.rows += std::max(run.Integer(RunColumn::kRowsIn), run.Integer(RunColumn::kRowsOut));
      if (writes.rows >= kWindowRowsMax) take();
    }
    take();
  }

  std::vector<StoredRow> ReadCommits(int64_t table_id, std::vector<int64_t> commits,
                                     std::optional<std::vector<Origin>> origins = std::nullopt) {
    if (commits.empty() || (origins && origins->empty())) return {};
    const auto [first, last] = std::ranges::minmax(commits);
    if (first == last) commits.clear();
    return deriver_.ReadWithPast(
        table_id, {.versions = {first - 1, last}, .origins = std::move(origins), .commits = std::move(commits)});
  }

  void TakeOwnRows(int64_t table_id, const std::map<int64_t, const RunRecord*>& runs) {
    std::map<int64_t, int64_t> counts;
    for (StoredRow& row : ReadCommits(table_id, std::ranges::to<std::vector>(std::views::keys(runs)))) {
      ++counts[row.version];
      const RunRecord& run = *runs.at(row.version);
      if (seeds_.contains(row.origin.first) || Follows(run))
        Touch(std::move(row), seeds_.contains(run.writer_tid()) || Publishes(run));
    }
    for (const auto& [version, run] : runs) {
      if (counts[version] < run->Integer(RunColumn::kRowsOut) && run->outputs().size() == 1)
        NoteLoss(table_id, version);
    }
  }

  // A row that is updated keeps its origin, and so does one that is copied. So of such writes only the rows with a
  // touched origin matter, and each row that turns out to be touched may bring in more.
  void TakeMadeOfTouched(const Table& table, const Writes& writes) {
    if (writes.reading.empty() && !(table.has_key() && touched_.contains(table.id))) return;
    std::vector<int64_t> keeping_origins = writes.copying;
    std::ranges::copy(std::views::keys(writes.updating), std::back_inserter(keeping_origins));
    Candidates candidates;
    AddCandidates(ReadCommits(table.id, writes.combining), candidates);
    std::set<Origin> followed;
    for (bool is_first = true;; is_first = false) {
      const std::unordered_map<int64_t, bool> touched = TouchedAmong(candidates, writes.reading);
      std::vector<Origin> origins;
      if (is_first && !keeping_origins.empty()) origins.assign(origins_.begin(), origins_.end());
      for (const StoredRow& row : candidates | std::views::values | std::views::keys) {
        if (touched.contains(row.id) && !origins_.contains(row.origin) && followed.insert(row.origin).second)
          origins.push_back(row.origin);
      }
      std::vector<StoredRow> more = ReadCommits(table.id, keeping_origins, std::move(origins));
      if (!more.empty()) {
        if (!writes.updating.empty()) AddPlainUpdates(table, writes, touched, more, candidates);
        AddCandidates(std::move(more), candidates);
        continue;
      }
      for (const StoredRow& row : candidates | std::views::values | std::views::keys) {
        if (touched.contains(row.id)) Touch(row, touched.at(row.id));
      }
      return;
    }
  }

  // An update that keeps something of a touched row is touched whatever else it read, so it need not be run again. This
  // takes those out of `rows`.
  void AddPlainUpdates(const Table& table, const Writes& writes, std::unordered_map<int64_t, bool> touched,
                       std::vector<StoredRow>& rows, Candidates& candidates) {
    const ReplacedVersions replaced = VersionsReplacedBy(runs_.engine(), runs_.snapshot(), table, rows);
    std::ranges::stable_sort(rows, {}, &StoredRow::version);
    for (StoredRow& row : std::exchange(rows, {})) {
      const auto old = replaced.find(row.id);
      const auto run = writes.updating.find(row.version);
      if (old != replaced.end() && run != writes.updating.end() && IsCertain(old->second.id, touched) &&
          KeepsOldRowsOf(table, *run->second)) {
        touched[row.id] = true;
        candidates.emplace(row.version, std::pair(row, Derivation{{old->second}}));
      } else {
        rows.push_back(std::move(row));
      }
    }
  }

  bool KeepsOldRowsOf(const Table& table, const RunRecord& run) {
    if (table.is_derived() || run.kind() == RunKind::kUpload || run.Text(RunColumn::kSql).empty() ||
        !run.Variable("engine").empty())
      return false;
    const auto [keeps, is_new] = keeps_old_rows_.try_emplace(run.version());
    if (is_new) keeps->second = KeepsOldRows({run.Text(RunColumn::kSql)}, table);
    return keeps->second;
  }

  bool IsCertain(int64_t id, const std::unordered_map<int64_t, bool>& more) const {
    return ids_.contains(id) ? ids_.at(id) : more.contains(id) && more.at(id);
  }

  void AddCandidates(std::vector<StoredRow> rows, Candidates& candidates) {
    std::map<int64_t, std::vector<StoredRow>> left;
    for (auto&& [row, derivation] : std::views::zip(rows, deriver_.DeriveJointly(rows))) {
      if (derivation) {
        candidates.emplace(row.version, std::pair(row, std::move(*derivation)));
      } else {
        left[row.version].push_back(row);
      }
    }
    for (const auto& [version, of_commit] : left) {
      for (auto&& [row, derivation] : std::views::zip(of_commit, deriver_.Derive(of_commit)))
        candidates.emplace(version, std::pair(row, std::move(derivation)));
    }
  }

  // By id, whether each is certain.
  std::unordered_map<int64_t, bool> TouchedAmong(const Candidates& candidates, const std::set<int64_t>& reading) {
    std::unordered_map<int64_t, bool> touched;
    const auto is_touched = [&](const StoredRow& input) {
      return ids_.contains(input.id) || touched.contains(input.id);
    };
    const auto surely_is = [&](const StoredRow& input) { return IsCertain(input.id, touched); };
    for (const auto& [row, derivation] : std::views::values(candidates)) {
      const bool is_certain = std::ranges::any_of(derivation.inputs, surely_is) ||
                              (derivation.expired_line && seeds_.contains(row.origin.first));
      const bool is_of_other_line =
          derivation.expired_line && deriver_.KeepsOrigins(*runs_.FindWrite(row.last_tid, row.version));
      if (is_certain || std::ranges::any_of(derivation.inputs, is_touched) ||
          (!derivation.gaps.empty() && reading.contains(row.version) && !is_of_other_line))
        touched[row.id] = is_certain;
    }
    return touched;
  }

  void Touch(StoredRow row, bool is_certain) {
    RequireTraceable(ids_.size());
    Touched& touched = touched_[row.table_id];
    touched.versions.insert(row.version);
    ids_[row.id] = is_certain;
    origins_.insert(row.origin);
    // It counts only for what was made of it.
    if (deriver_.IsPast(row)) return;
    touched.is_exact &= is_certain;
    ++touched_runs_[row.last_tid];
    touched.rows.push_back(std::move(row));
  }

  // What was made of rows that are gone is still touched.
  void NoteLoss(int64_t table_id, int64_t version) {
    touched_[table_id].versions.insert(version);
    has_lost_rows_ = true;
  }

  RunLog& runs_;
  Deriver deriver_;
  std::set<std::string> seeds_;
  std::set<std::string> followed_;  // They, and the jobs that were said to follow them.
  std::map<std::string, const RunInputs*> job_inputs_;
  std::map<int64_t, Touched> touched_;
  std::map<std::string, int64_t> touched_runs_;
  std::unordered_map<int64_t, bool> ids_;  // Whether each is certain.
  std::set<Origin> origins_;
  std::map<std::string, bool> keeps_old_rows_;  // By the hash of the SQL.
  bool has_lost_rows_ = false;
};

void FindWaitingInputs(RunLog& runs, Impact& impact, int64_t sample_rows) {
  std::vector<std::string> writers = impact.run->Previous();
  std::ranges::reverse(writers);
  Deriver deriver(runs);
  for (const std::string& tid : writers | std::views::take(kWaitingInputsMax)) {
    const RunRecord& writer = runs.Get(tid);
    for (const TableInput& input : impact.run->inputs().tables) {
      if (!writer.outputs().contains(input.table_id)) continue;
      const int64_t version = writer.commit_version().value_or(0);
      std::vector<StoredRow> rows = deriver.Read(
          input.table_id,
          {version != 0 ? VersionRange{version - 1, version}
                        : VersionRange{std::max(input.versions.after, writer.started_ms() - 1), input.versions.up_to}});
      std::erase_if(rows, [&](const StoredRow& row) { return row.last_tid != tid; });
      if (rows.empty()) continue;
      const Table& table = runs.snapshot().definitions->GetTable(input.table_id);
      impact.waiting_inputs.push_back(
          {&writer, table.name, std::ssize(rows), SampleOf(runs, table, rows, sample_rows)});
    }
  }
}

void FindWaitingTasks(RunLog& runs, Impact& impact) {
  const Snapshot& snapshot = runs.snapshot();
  const Definitions& definitions = *snapshot.definitions;
  std::set<int64_t> targets;
  // A job may have failed before it named its target, which its earlier runs tell.
  const auto add_targets = [&](const RunRecord& run) {
    if (run.service() != impact.run->service()) return;
    for (const int64_t table_id : std::views::keys(run.outputs())) targets.insert(table_id);
  };
  impact.run->is_job()
      ? runs.ForEach(impact.run->started_ms() - kJobFailureMs, impact.run->started_ms() + 1, add_targets)
      : add_targets(*impact.run);

  std::vector<const Trigger*> triggers = definitions.TriggersBelow(targets);
  if (impact.run->is_task() && definitions.tasks.contains(impact.run->service())) {
    const std::vector<const Trigger*> own = definitions.TriggersOf(definitions.GetTask(impact.run->service()));
    triggers.insert(triggers.begin(), own.begin(), own.end());
  }
  for (const Trigger* trigger : triggers) {
    const Task& task = definitions.GetTask(trigger->task_id);
    auto waiting = std::ranges::find(impact.waiting_tasks, task.name, &WaitingTask::name);
    if (waiting == impact.waiting_tasks.end())
      waiting = impact.waiting_tasks.insert(waiting, {task.name, definitions.GetTable(task.target_id).name});
    waiting->backlog_rows += SumCommits(runs.engine().catalog().database(), snapshot.GenerationOf(trigger->table_id),
                                        Backlog(snapshot, *trigger))
                                 .rows;
  }
}

}  // namespace

Impact ImpactOf(RunLog& runs, const std::string& tid_or_file, int64_t sample_rows) {
  const std::set<std::string> seeds = RunsNamedBy(runs, tid_or_file);
  Impact impact = {&runs.Get(*seeds.begin())};
  Spread(runs, seeds).Follow(impact, sample_rows);
  if (impact.run->has_failed()) {
    FindWaitingInputs(runs, impact, sample_rows);
    FindWaitingTasks(runs, impact);
  }
  return impact;
}

}  // namespace ingot
