#include "refine/task/rebuild_plan.h"

#include <algorithm>
#include <ranges>

#include "base/core/time.h"
#include "refine/task/task_request.h"
#include "storage/catalog/erasures.h"
#include "storage/catalog/kept_generations.h"

namespace ingot {
namespace {

// One by one, as the catalog's sum of archived commits still counts those that a rebuild has cut off.
int64_t CountCommittedRows(CommitChain& chain, const Snapshot& snapshot, int64_t table_id) {
  int64_t rows = 0;
  for (int64_t version = 0;;) {
    const std::vector<ChainCommit> commits = chain.After(snapshot, table_id, version, kWindowCommitsMax);
    if (commits.empty()) return rows;
    for (const ChainCommit& commit : commits) rows += commit.rows;
    version = commits.back().version;
  }
}

}  // namespace

RebuildPlan::RebuildPlan(Engine& engine, const Snapshot& start, const RebuildRequest& request)
    : engine_(engine),
      request_(request),
      start_(start),
      since_version_(std::clamp<int64_t>(request.options.since_version, 0, start.version)),
      pipeline_(engine, start),
      journal_(engine, since_version_),
      chain_(engine) {
  start_.hold = nullptr;
  journal_.ReadOn(start);
  FindTables(start);
  for (const int64_t table_id : tables_) kept_versions_[table_id] = keeps_code() ? start.version : since_version_;
  // A table loses all from its first run that read something which has changed, and that in turn is a change.
  for (const JournalEntry& entry : journal_.entries()) {
    if (!Replaces(entry.table_id) || !journal_.IsCurrent(entry)) continue;
    int64_t& kept_version = kept_versions_.at(entry.table_id);
    if (entry.version <= kept_version && IsAffected(entry)) kept_version = entry.version - 1;
    const Moment& moment = entry.moment();
    if (entry.version > kept_version)
      settled_arrival_ =
          std::min(settled_arrival_, (moment.first_input != 0 ? moment.first_input : moment.last_input) - 1);
  }
  for (const int64_t table_id : tables_) {
    for (const TaskNode* node : TasksOf(table_id)) {
      for (const Trigger& trigger : node->triggers) FindStart(start, *node, trigger);
    }
  }
}

void RebuildPlan::FindTables(const Snapshot& start) {
  const int64_t root_id = start.definitions->GetTable(request_.root).id;
  std::set<int64_t> kept;
  for (const std::string& name : request_.options.kept_tables) {
    if (start.definitions->GetTable(name).is_derived())
      Fail(ErrorKind::kUsage,
           "{} is a materialized view, which always equals its query, so --keep cannot leave it as it is", name);
    kept.insert(start.definitions->GetTable(name).id);
  }
  if (kept.contains(root_id)) Fail(ErrorKind::kUsage, "--keep is for a table below {}", request_.root);
  std::set<int64_t> changed = {root_id};
  for (const int64_t task_id : request_.fresh_task_ids) changed.insert(definitions_.GetTask(task_id).target_id);
  for (const TaskNode& node : pipeline_.nodes()) {
    // Tasks may read each other's targets, but triggers have no cycles, and so have the last word.
    const auto is_changed = [&](int64_t table_id) {
      return changed.contains(table_id) && !node.fed_back.contains(table_id);
    };
    const int64_t target_id = node.task.target_id;
    // A new definition does not reach what a task once made of a lookup, at a tick or by hand.
    std::set<int64_t> inputs = node.Inputs();
    if (request_.redefinition) {
      std::erase_if(inputs, [&](int64_t table_id) {
        return std::ranges::none_of(node.triggers, [&](const Trigger& trigger) {
          return trigger.table_id == table_id && !trigger.IsScheduled();
        });
      });
    }
    if (kept.contains(target_id) || (!changed.contains(target_id) && std::ranges::none_of(inputs, is_changed)))
      continue;
    changed.insert(target_id);
    if (!std::ranges::contains(tables_, target_id)) tables_.push_back(target_id);
  }
}

bool RebuildPlan::IsAffected(const JournalEntry& entry) const {
  const auto is_changed = [&](int64_t table_id) {
    return table_id == request_.changed_table_id || (table_id != entry.table_id && Replaces(table_id));
  };
  const auto has_read_it = [&](const TableInput& input) {
    return is_changed(input.table_id) &&
           input.versions.up_to > (Replaces(input.table_id) ? KeptVersionOf(input.table_id) : since_version_);
  };
  // Rows that come back take their old place, where the run would have met them.
  const auto may_have_missed = [&](int64_t table_id) {
    return is_changed(table_id) && entry.Read(table_id) && entry.moment().SeenMs(table_id) > since_version_;
  };
  // Its rows are as they were to be at a later time.
  const auto task = definitions_.tasks.find(entry.task);
  const TaskNode* node = task != definitions_.tasks.end() ? pipeline_.Find(task->second.id) : nullptr;
  if (node != nullptr && node->window_table_id() != 0 && is_changed(node->window_table_id()) &&
      start_.WindowOf(node->triggers.front()).hindsight_ms > since_version_)
    return true;
  return entry.moment().arrival > since_version_ || std::ranges::any_of(entry.inputs.tables, has_read_it) ||
         std::ranges::any_of(tables_, may_have_missed) || may_have_missed(request_.changed_table_id.value_or(0));
}

void RebuildPlan::FindStart(const Snapshot& start, const TaskNode& node, const Trigger& trigger) {
  const int64_t table_id = trigger.table_id;
  if (table_id == 0 && !trigger.IsFilling()) return;
  const Window window = start.WindowOf(trigger);
  Start& found = starts_[{node.task.id, table_id}] = {window.version};
  bool takes_over = false;
  for (const JournalEntry& entry : journal_.entries()) {
    if (!Drops(entry) || HeirOf(entry) != &node || entry.is_retry) continue;
    if (node.task.is_view) {
      if (entry.inputs.refreshed_from.contains(table_id)) found.version = entry.inputs.refreshed_from.at(table_id);
      break;
    }
    takes_over = entry.task != node.task.name;
    const auto read = std::ranges::find(entry.inputs.tables, table_id, &TableInput::table_id);
    const bool has_versions = entry.window && read != entry.inputs.tables.end() &&
                              journal_.ReplacementOf(table_id, read->generation, entry.window->after) == nullptr;
    const int64_t first_input =
        entry.moment().first_input != 0 ? entry.moment().first_input : entry.moment().last_input;
    found.version = std::min(
        found.version, has_versions ? entry.window->after
                                    : chain_.VersionAt(start, table_id, std::min(first_input - 1, since_version_)));
    break;
  }
  if (KeptVersionOf(node.task.target_id) == 0) found.version = 0;
  if (Replaces(table_id)) found.version = std::min(found.version, KeptVersionOf(table_id));
  // FROM NOW holds, unless it was said to take over from a task that is gone.
  if (window.start_version > 0 && !takes_over) found.arrival = chain_.ArrivalOf(start, table_id, window.start_version);
}

bool RebuildPlan::Drops(const JournalEntry& entry) {
  return Replaces(entry.table_id) && entry.version > KeptVersionOf(entry.table_id) && journal_.IsCurrent(entry);
}

std::vector<const TaskNode*> RebuildPlan::TasksOf(int64_t table_id) const {
  std::vector<const TaskNode*> nodes = pipeline_.WritersOf(table_id);
  std::erase_if(nodes, [](const TaskNode* node) { return node->form.uses_window && node->triggers.empty(); });
  return nodes;
}

const TaskNode* RebuildPlan::HeirOf(const JournalEntry& entry) const {
  if (entry.task.empty() || entry.sql == nullptr) return nullptr;
  const std::vector<const TaskNode*> nodes = TasksOf(entry.table_id);
  for (const TaskNode* node : nodes) {
    if (node->task.name != entry.task && !node->task.is_view) continue;
    const auto is_given = [&](const std::string& name) {
      return name == kScheduledTime || entry.arguments.contains(name) || entry.is_retry;
    };
    return keeps_code() || std::ranges::all_of(node->own_parameters, is_given) ? node : nullptr;
  }
  for (const TaskNode* node :
       definitions_.tasks.contains(entry.task) || entry.moment().is_timed ? std::vector<const TaskNode*>() : nodes) {
    if (node->window_table_id() != 0 && start_.WindowOf(node->triggers.front()).start_version > 0) return node;
  }
  return nullptr;
}

bool RebuildPlan::IsCorrection(const JournalEntry& entry) {
  if (!entry.task.empty() || entry.sql == nullptr) return false;
  // Today's tasks may write by themselves what had to be added by hand, and only a key would show that.
  if (!keeps_code() && !definitions_.GetTable(entry.table_id).has_key()) return false;
  const auto [known, is_new] = repeatable_.try_emplace(entry.sql);
  if (!is_new) return known->second;
  Snapshot then = start_;
  then.definitions = DefinitionsFor(database_, definitions_, entry);
  return known->second = FormOf(engine_, then, *entry.sql).is_repeatable;
}

std::optional<std::string> RebuildPlan::WhyNotReplayed(const JournalEntry& entry) {
  if (IsCorrection(entry)) return std::nullopt;
  if (entry.task.empty() || entry.sql == nullptr) {
    const bool is_unsure = entry.sql != nullptr && (keeps_code() || definitions_.GetTable(entry.table_id).has_key());
    return is_unsure ? "were written by hand, by a statement that need not give the same again"
                     : "were written by hand";
  }
  const TaskNode* heir = HeirOf(entry);
  if (heir != nullptr && heir->task.is_view) return std::nullopt;
  if (!definitions_.tasks.contains(entry.task) && (heir == nullptr || !SameSql(heir->task.sql, *entry.sql))) {
    return "were written by a task that has been dropped" +
           (heir != nullptr ? std::format(", unless task {} writes them in its place", heir->task.name) : "");
  }
  if (heir == nullptr)
    return std::format("were written by task {}, which now needs other arguments, has no trigger, or writes elsewhere",
                       entry.task);
  const auto is_gone = [&](int64_t id) { return !FindReject(database_, id); };
  if (KeptVersionOf(entry.table_id) > 0 && std::ranges::any_of(entry.inputs.rejects, is_gone))
    return std::format("came from retried rejects of task {}, whose copies have expired", entry.task);
  return std::nullopt;
}

std::set<std::string> RebuildPlan::RowsAtRisk(const Snapshot& snapshot) {
  std::map<std::pair<int64_t, std::string>, int64_t> last_versions;
  std::map<int64_t, int64_t> recorded_rows;
  for (const JournalEntry& entry : journal_.entries()) {
    if (entry.rows == 0 || !Drops(entry)) continue;
    recorded_rows[entry.table_id] += entry.rows;
    if (const std::optional<std::string> why = WhyNotReplayed(entry))
      last_versions[{entry.table_id, *why}] = entry.moment().arrival;
  }
  std::set<std::string> risks;
  for (const auto& [cause, version] : last_versions)
    risks.insert(std::format("{} would lose rows that {}, the last at {}", definitions_.GetTable(cause.first).name,
                             cause.second, FormatTime(version)));
  for (const int64_t table_id : tables_) {
    const Table& table = definitions_.GetTable(table_id);
    if (KeptVersionOf(table_id) == 0 && CountCommittedRows(chain_, snapshot, table_id) > recorded_rows[table_id])
      risks.insert(
          std::format("{} may lose rows, as there is no record of the runs that wrote some of them", table.name));
    for (const Loss& loss : LossesOf(database_, table_id)) {
      if (table.only_grows() || loss.cause != kRetention || !loss.Affects(KeptVersionOf(table_id))) continue;
      risks.insert(
          std::format("{} would lose rows, as the versions that it had at that time may have expired", table.name));
    }
    for (const TaskNode* node : TasksOf(table_id)) AddRisksOfExpiry(snapshot, *node, risks);
  }
  return risks;
}

// A view needs no old version of a key, as it can start from the later ones.
bool RebuildPlan::HasReadExpiredRows(const TaskNode& view, const Table& input, int64_t expired_version) {
  int64_t lost_at = 0;
  for (const Loss& loss : LossesOf(database_, input.id)) {
    if (loss.cause == kRetention || loss.cause == kRepair) lost_at = std::max(lost_at, loss.version);
  }
  const auto had_some = [&](const TableInput& read) {
    return read.table_id == input.id && read.versions.after < std::min(expired_version, read.versions.up_to);
  };
  return input.only_grows() && std::ranges::any_of(journal_.entries(), [&](const JournalEntry& entry) {
           return entry.table_id == view.task.target_id && entry.version < lost_at && Drops(entry) &&
                  std::ranges::any_of(entry.inputs.tables, had_some);
         });
}

// Rows that were copied one for one have been erased too, and so lack nothing when they are made again.
bool RebuildPlan::HasMadeTotalsOf(const TaskNode& node, int64_t input_id, int64_t erased_version, int64_t erased_at) {
  const auto only_copies = [&](const TaskNode* one) {
    return one->task.is_view ? definitions_.GetTable(one->task.target_id).is_append_only : one->form.is_row_for_row;
  };
  const auto has_copies = [&](int64_t table_id) { return std::ranges::all_of(TasksOf(table_id), only_copies); };
  if (!node.form.lookups.contains(input_id) && std::ranges::all_of(tables_, has_copies)) return false;
  const auto had_some = [&](const TableInput& read) {
    return read.table_id == input_id && read.versions.after < erased_version;
  };
  return std::ranges::any_of(journal_.entries(), [&](const JournalEntry& entry) {
    return entry.table_id == node.task.target_id && entry.version < erased_at && Drops(entry) &&
           std::ranges::any_of(entry.inputs.tables, had_some);
  });
}

void RebuildPlan::AddRisksOfExpiry(const Snapshot& snapshot, const TaskNode& node, std::set<std::string>& risks) {
  const auto first = std::ranges::find_if(
      journal_.entries(), [&](const JournalEntry& entry) { return Drops(entry) && HeirOf(entry) == &node; });
  if (first == journal_.entries().end()) return;
  const std::string& target = definitions_.GetTable(node.task.target_id).name;
  for (const int64_t input_id : node.Inputs()) {
    const Table& input = definitions_.GetTable(input_id);
    const int64_t expired =
        std::min(snapshot.StateOf(input_id).expired_version, Replaces(input_id) ? KeptVersionOf(input_id) : INT64_MAX);
    const bool is_window = input_id == node.window_table_id() && !node.form.lookups.contains(input_id);
    const std::vector<Loss> losses = LossesOf(database_, input_id);
    const auto erasure = std::ranges::find(losses, kErasure, &Loss::cause);
    if (const int64_t marked_at = ErasedVersionOf(database_, input_id);
        erasure == losses.end() && !Replaces(input_id) && snapshot.StateOf(input_id).generation < marked_at &&
        HasMadeTotalsOf(node, input_id, marked_at, marked_at))
      risks.insert(
          std::format("{} may change, as an erasure has put marks in the place of values of {}", target, input.name));
    if (expired == 0) continue;
    if (erasure != losses.end() && HasMadeTotalsOf(node, input_id, expired, erasure->version))
      risks.insert(
          std::format("{} or the totals below it would change, as rows of {} have been erased", target, input.name));
    const auto is_expiry = [](const Loss& loss) { return loss.cause == kRetention || loss.cause == kRepair; };
    if (std::ranges::none_of(losses, is_expiry) || (node.task.is_view && !HasReadExpiredRows(node, input, expired)))
      continue;
    if (!input.only_grows()) {
      const auto is_missed = [&](const Loss& loss) {
        return loss.cause == kRetention && loss.version > first->moment().SeenMs(input_id);
      };
      if (!is_window && !request_.options.uses_present_lookups && first->Read(input_id) &&
          std::ranges::any_of(LossesOf(database_, input_id), is_missed))
        risks.insert(std::format(
            "{} may change, as the versions of {} that task {} read have expired; --lookups now takes today's", target,
            input.name, node.task.name));
      const bool is_placed = !node.form.lookups.empty() || node.form.reads_clock || pipeline_.OrderCounts(input_id);
      if (is_window && is_placed && expired > starts_.at({node.task.id, input_id}).version)
        risks.insert(std::format("{} may change, as the versions of {} that told when its rows came have expired",
                                 target, input.name));
      continue;
    }
    const Start start = is_window ? starts_.at({node.task.id, input_id}) : Start();
    if (expired <= std::max(start.version, start.arrival > 0 ? chain_.VersionAt(snapshot, input_id, start.arrival) : 0))
      continue;
    risks.insert(std::format("{} would lose rows, as rows of {} that arrived up to {} have expired or been lost",
                             target, input.name, FormatTime(expired)));
  }
}

std::map<int64_t, std::set<int64_t>> RebuildPlan::Readers() {
  std::map<int64_t, std::set<int64_t>> readers;
  const std::vector<KeptGeneration> kept = KeptGenerations(database_);
  // Backwards, so that a table's readers are known by the time its own runs are met.
  for (const JournalEntry& entry : journal_.entries() | std::views::reverse) {
    if (entry.rows == 0 || definitions_.FindTable(entry.table_id) == nullptr) continue;
    const Loss* replacement = journal_.ReplacementOf(entry.table_id, entry.generation, entry.version);
    std::set<int64_t> holders;
    if (replacement == nullptr) holders = Drops(entry) ? readers[entry.table_id] : std::set{entry.table_id};
    for (const KeptGeneration& old : kept) {
      const bool has_its_rows = old.generation.table_id == entry.table_id &&
                                entry.generation <= old.generation.number &&
                                (replacement == nullptr || old.replaced_version <= replacement->version);
      if (has_its_rows) holders.insert(old.reader_ids.begin(), old.reader_ids.end());
    }
    for (const auto& [table_id, generation, versions] : entry.inputs.tables) {
      if (Replaces(table_id) && versions.up_to > KeptVersionOf(table_id) &&
          journal_.ReplacementOf(table_id, generation, versions.up_to) == nullptr)
        readers[table_id].insert(holders.begin(), holders.end());
    }
  }
  return readers;
}

}  // namespace ingot
