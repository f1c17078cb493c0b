#include "refine/lineage/derivation.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "engine/sql/past_names.h"
#include "refine/task/task_run.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/erasures.h"
#include "storage/catalog/losses.h"

namespace ingot {
namespace {

std::vector<Origin> OriginsOf(std::span<const StoredRow> rows) {
  std::set<Origin> origins;
  for (const StoredRow& row : rows) origins.insert(row.origin);
  return {origins.begin(), origins.end()};
}

}  // namespace

bool Deriver::IsOfStatement(const Error& error) {
  constexpr std::array kKinds = {ErrorKind::kData, ErrorKind::kInvalid, ErrorKind::kNotFound, ErrorKind::kDenied};
  return std::ranges::contains(kKinds, error.kind());
}

// The work on one commit's rows.
class Deriver::Commit {
 public:
  Commit(Deriver& deriver, std::span<const StoredRow> rows)
      : deriver_(deriver), runs_(deriver.runs_), rows_(rows), derived_(rows.size()) {}

  std::vector<Derivation> Derive() {
    const RunRecord* write = runs_.FindWrite(rows_.front().last_tid, rows_.front().version);
    if (const RunRecord* writer = runs_.Find(rows_.front().last_tid);
        writer != nullptr && writer->kind() == RunKind::kErase) {
      GiveUp("the row has been erased, and only its amounts are left");
      return std::move(derived_);
    }
    if (write == nullptr || !write->has_recorded_inputs()) {
      GiveUp("its record is too old to say what it read");
    } else if (write->kind() == RunKind::kUpload && !write->Variable("load").empty()) {
      OfLoad(*write);
    } else if (write->kind() == RunKind::kUpload) {
      OfUpload(*write);
    } else if (!write->Variable("engine").empty()) {
      GiveUp("it ran on " + write->Variable("engine"));
    } else if (const std::optional<std::string> lost = deriver_.LostInput(*write, false)) {
      GiveUp(*lost);
    } else {
      OfSql(*write);
    }
    FallBackOnOrigins();
    return std::move(derived_);
  }

 private:
  void GiveUp(const std::string& reason) {
    for (Derivation& derivation : derived_) derivation.gaps.insert(reason);
  }

  // The rows with the origins of ours, among what a run read of some tables.
  std::multimap<Origin, StoredRow> RowsOfSameOrigin(const std::set<TableInput>& inputs,
                                                    const std::set<int64_t>* tables) {
    std::map<Generation, VersionRange> ranges;
    for (const TableInput& input : inputs) {
      if (tables != nullptr && !tables->contains(input.table_id)) continue;
      VersionRange& range =
          ranges
              .try_emplace(
                  deriver_.generations_.Holding(input).value_or(deriver_.snapshot_.GenerationOf(input.table_id)),
                  input.versions)
              .first->second;
      range = {std::min(range.after, input.versions.after),
               std::min(std::max(range.up_to, input.versions.up_to), rows_.front().version - 1)};
    }
    std::multimap<Origin, StoredRow> found;
    for (const auto& [generation, range] : ranges) {
      for (StoredRow& row : deriver_.Read(generation, {.versions = range, .origins = OriginsOf(rows_)}))
        found.emplace(row.origin, row);
    }
    return found;
  }

  // A row is made of its line. A deletion has none, and a file that lacks a column leaves the old row's value there.
  void OfLoad(const RunRecord& write) {
    if (const std::optional<std::string> lost = deriver_.LostInput(write, false)) return GiveUp(*lost);
    const Table& table = deriver_.snapshot_.definitions->GetTable(rows_.front().table_id);
    const std::multimap<Origin, StoredRow> lines = RowsOfSameOrigin(write.inputs().tables, nullptr);
    const bool keeps_values = write.Variable("load") != "all columns";
    std::optional<ReplacedVersions> replaced;
    for (const auto& [row, derivation] : std::views::zip(rows_, derived_)) {
      const auto line = lines.find(row.origin);
      if (line != lines.end()) derivation.inputs.push_back(line->second);
      if (table.has_key() && (keeps_values || line == lines.end())) {
        if (!replaced) replaced = VersionsJustBefore(deriver_.engine_, deriver_.snapshot_, table, rows_);
        const auto old = replaced->find(row.id);
        if (old != replaced->end() && (keeps_values || old->second.origin == row.origin)) {
          derivation.inputs.push_back(old->second);
          if (old->second.origin == row.origin) continue;
        }
      }
      const std::optional<std::string> expired = deriver_.LostInput(write, true);
      if (line == lines.end() || (keeps_values && expired))
        derivation.gaps.insert(expired.value_or("the line that it was loaded from is no longer stored"));
    }
  }

  void OfUpload(const RunRecord& write) {
    if (write.Variable("on_conflict") == "update")
      return GiveUp("a program merged it in, which keeps only the first origin of a key");
    const std::multimap<Origin, StoredRow> read =
        RowsOfSameOrigin(runs_.Get(write.writer_tid()).inputs().tables, nullptr);
    for (const auto& [row, derivation] : std::views::zip(rows_, derived_)) {
      std::set<int64_t> tables;
      for (auto [at, end] = read.equal_range(row.origin); at != end; ++at) {
        const StoredRow& input = at->second;
        const bool has_key = deriver_.snapshot_.definitions->GetTable(input.table_id).has_key();
        const auto replaces_it = [&](const auto& other) {
          return other.second.table_id == input.table_id && other.second.version > input.version;
        };
        if (has_key && std::any_of(read.lower_bound(row.origin), end, replaces_it)) continue;
        derivation.inputs.push_back(input);
        if (!tables.insert(input.table_id).second)
          derivation.gaps.insert("a program made it of one of several rows with its origin");
      }
      if (tables.empty() && row.origin.first == row.last_tid)
        derivation.gaps.insert("a program made it, and gave it no origin");
      if (tables.empty() && row.origin.first != row.last_tid)
        derivation.gaps.insert("a program gave it an origin that is not among what it read");
    }
  }

  void OfSql(const RunRecord& write) {
    const TraceFacts& facts = deriver_.FactsOf(write);
    for (const std::string& construct : facts.gaps) GiveUp(GapOf(construct));
    std::vector<size_t> left;
    if (facts.combines_rows || !write.inputs().rejects.empty()) {
      std::ranges::copy(std::views::iota(size_t{0}, rows_.size()), std::back_inserter(left));
    } else {
      left = FindByOrigin(write, facts);
    }
    if (left.empty()) return;
    const std::optional<std::string> expired = deriver_.LostInput(write, true);
    std::string otherwise = expired.value_or("running it again does not give this row");
    try {
      if (facts.is_volatile) {
        otherwise = "its SQL has a volatile function, a sample, or a LIMIT without ORDER BY";
      } else {
        left = FindByRunningAgain(write, left, expired);
        if (const std::optional<std::string> input = left.empty() ? std::nullopt : ExpiredInputOfView(write)) {
          otherwise = expired.value_or(std::format("rows of {} had expired by then", *input));
          left = FindByRunningAgain(write, left, otherwise, /*by_group=*/true);
        } else if (const std::optional<std::string> erased =
                       left.empty() ? std::nullopt : deriver_.ErasedInput(write)) {
          otherwise = *erased;
          left = FindByRunningAgain(write, left, otherwise, /*by_group=*/true);
        }
      }
    } catch (const Error& error) {
      if (!IsOfStatement(error)) throw;
      otherwise = std::format("it cannot be run again: {}", error.what());
    }
    for (const size_t index : left) derived_[index].gaps.insert(otherwise);
  }

  // A view keeps what it made of rows that expired, even before the run.
  std::optional<std::string> ExpiredInputOfView(const RunRecord& write) {
    if (deriver_.ViewOf(write) == nullptr) return std::nullopt;
    for (const TableInput& input : write.inputs().tables) {
      const Table& table = deriver_.snapshot_.definitions->GetTable(input.table_id);
      if (table.only_grows() && deriver_.ExpiredVersionOf(table.id) > 0) return table.name;
    }
    return std::nullopt;
  }

  // These two return the places of the rows that they could not settle.

  std::vector<size_t> FindByOrigin(const RunRecord& write, const TraceFacts& facts) {
    const std::multimap<Origin, StoredRow> read = RowsOfSameOrigin(deriver_.TablesBehind(write), &facts.tables);
    std::vector<size_t> left;
    for (size_t index = 0; const StoredRow& row : rows_) {
      const size_t count = read.count(row.origin);
      if (count == 1) derived_[index].inputs.push_back(read.find(row.origin)->second);
      if (count > 1 || (count == 0 && row.origin.first != row.last_tid)) left.push_back(index);
      ++index;
    }
    return left;
  }

  std::vector<size_t> FindByRunningAgain(const RunRecord& write, const std::vector<size_t>& places,
                                         const std::optional<std::string>& expired, bool by_group = false) {
    std::vector<StoredRow> wanted;
    wanted.reserve(places.size());
    for (const size_t index : places) wanted.push_back(rows_[index]);
    std::vector<Reject> retried;
    const Task* view = deriver_.ViewOf(write);
    PastWrite past = view != nullptr ? PastWrite{deriver_.SnapshotOf(write)} : deriver_.Recall(write, retried);
    if (!deriver_.generations_.empty())
      deriver_.generations_.Show(deriver_.generations_.OfRow(rows_.front().id), past.snapshot);
    const std::map<int64_t, std::vector<int64_t>> made_of =
        view != nullptr ? TraceViewRows(deriver_.engine_, past.snapshot, *view, deriver_.PlanOf(*view),
                                        write.inputs().lookups, wanted, by_group)
                        : TraceRows(deriver_.engine_, past, wanted, by_group);

    std::set<int64_t> ids;
    for (const std::vector<int64_t>& of_row : std::views::values(made_of))
      ids.insert(std::ranges::upper_bound(of_row, 0), of_row.end());
    std::map<int64_t, StoredRow> inputs = RowsOfRejects(write, retried);
    for (StoredRow& row : deriver_.ReadById(ids)) inputs[row.id] = row;

    std::vector<size_t> left;
    for (const size_t index : places) {
      const auto found = made_of.find(rows_[index].id);
      if (found == made_of.end()) {
        left.push_back(index);
        continue;
      }
      // A maximum may come out the same from fewer rows.
      if (expired) derived_[index].gaps.insert(*expired);
      for (const int64_t id : found->second) {
        inputs.contains(id) ? derived_[index].inputs.push_back(inputs.at(id))
                            : void(derived_[index].gaps.insert("a row that it retried is no longer stored"));
      }
    }
    return left;
  }

  // By the ids that they have when they are retried.
  std::map<int64_t, StoredRow> RowsOfRejects(const RunRecord& write, const std::vector<Reject>& retried) {
    std::map<int64_t, StoredRow> rows;
    if (retried.empty()) return rows;
    std::vector<Origin> origins;
    origins.reserve(retried.size());
    for (const Reject& reject : retried) origins.emplace_back(reject.origin_tid, reject.origin_row);
    std::multimap<Origin, StoredRow> stored;
    Generation generation = deriver_.snapshot_.GenerationOf(retried.front().table_id);
    for (const TableInput& input : write.inputs().tables) {
      if (input.table_id == generation.table_id) generation = deriver_.generations_.Holding(input).value_or(generation);
    }
    for (StoredRow& row : deriver_.Read(generation, {.origins = origins})) stored.emplace(row.origin, row);
    for (size_t index = 0; index < retried.size(); ++index) {
      for (auto [at, end] = stored.equal_range(origins[index]); at != end; ++at) {
        // A rebuild may have given it another version while it waited.
        if (stored.count(origins[index]) == 1 ||
            retried[index].input.contains(std::format(R"("ingest_ms":"{}")", at->second.version)))
          rows[-1 - static_cast<int64_t>(index)] = at->second;
      }
    }
    return rows;
  }

  // Whatever else is lost, a row's origin is certain.
  void FallBackOnOrigins() {
    std::map<std::string, std::vector<StoredRow>> by_first_run;
    const auto needs_it = [](const StoredRow& row, const Derivation& derivation) {
      return !derivation.gaps.empty() && derivation.inputs.empty() && row.origin.first != row.last_tid;
    };
    for (const auto& [row, derivation] : std::views::zip(rows_, derived_)) {
      if (needs_it(row, derivation)) by_first_run[row.origin.first].push_back(row);
    }
    std::map<Origin, StoredRow> firsts;
    for (const auto& [tid, rows] : by_first_run) {
      const RunRecord* first_run = runs_.Find(tid);
      const bool is_stream = first_run != nullptr && first_run->kind() == RunKind::kIngest;
      for (const Table& table : std::views::values(deriver_.snapshot_.definitions->tables)) {
        if (is_stream ? !table.IsLanding() : first_run == nullptr || !first_run->outputs().contains(table.id)) continue;
        for (StoredRow& row :
             deriver_.Read(table.id, {.versions = {0, rows_.front().version - 1}, .origins = OriginsOf(rows)})) {
          if (is_stream || row.last_tid == tid) firsts.try_emplace(row.origin, row);
        }
      }
    }
    for (const auto& [row, derivation] : std::views::zip(rows_, derived_)) {
      if (!needs_it(row, derivation)) continue;
      if (firsts.contains(row.origin)) {
        derivation.inputs.push_back(firsts.at(row.origin));
      } else {
        derivation.expired_line =
            FindOrigin(deriver_.engine_.catalog().database(), row.origin.first, row.origin.second);
      }
    }
  }

  Deriver& deriver_;
  RunLog& runs_;
  std::span<const StoredRow> rows_;
  std::vector<Derivation> derived_;
};

std::vector<Derivation> Deriver::Derive(std::span<const StoredRow> rows) {
  // A commit that a rebuild has kept is in two generations, with other ids in each. In a seal, an erasure may have
  // become the last writer of some of its rows.
  std::map<std::pair<Generation, std::string>, std::vector<size_t>> parts;
  for (const auto& [place, row] : std::views::enumerate(rows))
    parts[{generations_.empty() ? Generation() : generations_.OfRow(row.id), row.last_tid}].push_back(place);
  std::vector<Derivation> derived(rows.size());
  for (const std::vector<size_t>& places : std::views::values(parts)) {
    const auto part =
        places | std::views::transform([&](size_t place) { return rows[place]; }) | std::ranges::to<std::vector>();
    for (auto&& [place, derivation] : std::views::zip(places, Commit(*this, part).Derive()))
      derived[place] = std::move(derivation);
  }
  return derived;
}

std::vector<std::optional<Derivation>> Deriver::DeriveAtPresent(std::span<const StoredRow> rows) {
  std::vector<std::optional<Derivation>> derived(rows.size());
  const Definitions& definitions = *snapshot_.definitions;
  const RunRecord* write = rows.empty() ? nullptr : runs_.FindWrite(rows.front().last_tid, rows.front().version);
  const Task* view = write != nullptr ? ViewOf(*write) : nullptr;
  if (view == nullptr || std::ranges::any_of(rows, [&](const StoredRow& row) { return IsPast(row); })) return derived;
  const TraceFacts& facts = FactsOf(*write);
  if (!facts.combines_rows &&
      std::ranges::none_of(facts.tables, [&](int64_t id) { return definitions.GetTable(id).has_key(); }))
    return derived;

  const MadeOf made_of =
      TraceViewRows(engine_, snapshot_, *view, PlanOf(*view), VersionsReadBy(snapshot_, *view), rows);
  std::set<int64_t> ids;
  for (const std::vector<int64_t>& of_row : std::views::values(made_of)) ids.insert(of_row.begin(), of_row.end());
  std::unordered_map<int64_t, StoredRow> inputs;
  for (StoredRow& row : ReadById(ids)) inputs.emplace(row.id, std::move(row));
  for (const auto& [row, derivation] : std::views::zip(rows, derived)) {
    if (!made_of.contains(row.id)) continue;
    derivation.emplace();
    for (const std::string& construct : facts.gaps) derivation->gaps.insert(GapOf(construct));
    for (const int64_t id : made_of.at(row.id)) {
      const StoredRow& input = derivation->inputs.emplace_back(inputs.at(id));
      // A maximum may come out the same from fewer rows.
      const Table& table = definitions.GetTable(input.table_id);
      if (facts.combines_rows && table.only_grows() && input.version <= ExpiredVersionOf(table.id))
        derivation->gaps.insert(std::format("rows of {} have expired since", table.name));
    }
  }
  return derived;
}

const Task* Deriver::ViewOf(const RunRecord& write) const {
  const Table* table =
      write.outputs().empty() ? nullptr : snapshot_.definitions->FindTable(write.outputs().begin()->first);
  return table != nullptr && table->is_derived() ? &snapshot_.definitions->GetTask(table->name) : nullptr;
}

const ViewPlan& Deriver::PlanOf(const Task& view) {
  std::shared_ptr<const ViewPlan>& plan = plans_[view.id];
  if (!plan) plan = PlanView(engine_, snapshot_, view);
  return *plan;
}

std::set<TableInput> Deriver::TablesBehind(const RunRecord& write) const {
  if (ViewOf(write) == nullptr) return write.inputs().tables;
  std::set<TableInput> all;
  for (const TableInput& read : write.inputs().tables)
    all.insert({read.table_id, read.generation, {0, write.inputs().lookups.at(read.table_id)}});
  return all;
}

bool Deriver::KeepsOrigins(const RunRecord& write) {
  if (write.Text(RunColumn::kSql).empty() || !write.Variable("engine").empty() || LostInput(write, false)) return false;
  const TraceFacts& facts = FactsOf(write);
  return !facts.combines_rows && facts.gaps.empty();
}

std::vector<StoredRow> Deriver::Read(Generation generation, const RowChoice& choice) {
  std::vector<StoredRow> rows;
  const Table* table = snapshot_.definitions->FindTable(generation.table_id);
  if (table == nullptr) return rows;
  Snapshot snapshot = snapshot_;
  generations_.Show(generation, snapshot);
  const bool with_values = on_landed_row_ && table->IsLanding();
  ForEachStoredRow(engine_, snapshot, *table, choice, with_values, [&](StoredRow row, auto columns, auto values) {
    if (with_values) on_landed_row_(*table, row, columns, values);
    RequireTraceable(rows.size());
    rows.push_back(std::move(row));
  });
  return rows;
}

std::vector<StoredRow> Deriver::ReadWithPast(int64_t table_id, const RowChoice& choice) {
  std::vector<StoredRow> rows = Read(table_id, choice);
  for (const Generation generation : generations_.Of(table_id))
    std::ranges::move(Read(generation, choice), std::back_inserter(rows));
  return rows;
}

bool Deriver::IsPast(const StoredRow& row) {
  return !generations_.empty() && generations_.OfRow(row.id) != snapshot_.GenerationOf(row.table_id);
}

std::vector<StoredRow> Deriver::ReadById(const std::set<int64_t>& ids) {
  std::map<Generation, std::vector<int64_t>> by_generation;
  for (const int64_t id : ids) by_generation[generations_.OfRow(id)].push_back(id);
  std::vector<StoredRow> rows;
  for (const auto& [generation, of_generation] : by_generation)
    std::ranges::move(Read(generation, {.ids = of_generation}), std::back_inserter(rows));
  return rows;
}

std::optional<std::string> Deriver::LostInput(const RunRecord& write, bool by_expiry) {
  std::set<TableInput> inputs = TablesBehind(write);
  const int64_t version = write.commit_version().value_or(0);
  // Of its target, old versions of keys may have expired.
  for (const int64_t table_id : std::views::keys(write.outputs())) {
    const Table* target = snapshot_.definitions->FindTable(table_id);
    if (by_expiry && target != nullptr && target->has_key() && !target->is_derived())
      inputs.insert({table_id, 0, {0, version}});
  }
  for (const TableInput& input : inputs) {
    const std::string& name = runs_.TableName(input.table_id);
    if (snapshot_.definitions->FindTable(input.table_id) == nullptr) return name + " has been deleted";
    if (!by_expiry && !generations_.Holding(input)) return name + " has been rebuilt since";
    for (const Loss& loss : LossesOn(input.table_id)) {
      if (loss.intact_version >= input.versions.up_to) continue;
      if (by_expiry && loss.cause == kRetention && loss.version > version &&
          snapshot_.StateOf(input.table_id).expired_version > input.versions.after) {
        return std::format("rows of {} have expired since", name);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> Deriver::ErasedInput(const RunRecord& write) {
  // A view keeps what it made of rows that were erased, even before the run.
  const int64_t since_version = ViewOf(write) != nullptr ? 0 : write.commit_version().value_or(0);
  std::set<std::string> counts;
  for (const TableInput& input : TablesBehind(write)) {
    const int64_t rows = CountErasedRows(engine_.catalog().database(), {input.table_id, input.generation},
                                         input.versions, since_version);
    const Table& table = snapshot_.definitions->GetTable(input.table_id);
    if (rows > 0) counts.insert(std::format("{} of {}", Count(rows, table.IsLanding() ? "line" : "row"), table.name));
  }
  return counts.empty() ? std::nullopt
                        : std::optional("erasure has taken " + Join(counts, " and ") + " from what it read");
}

int64_t Deriver::ExpiredVersionOf(int64_t table_id) {
  const auto is_expiry = [&](const Loss& loss) { return loss.cause == kRetention || loss.cause == kRepair; };
  return std::ranges::any_of(LossesOn(table_id), is_expiry) ? snapshot_.StateOf(table_id).expired_version : 0;
}

std::optional<int64_t> Deriver::SwapVersionOf(const RunRecord& write) {
  for (const int64_t table_id : std::views::keys(write.outputs())) {
    for (const Loss& loss : LossesOn(table_id)) {
      if (loss.cause == kRebuild && std::to_string(loss.generation) == write.Variable(kGenerationVariable))
        return loss.version;
    }
  }
  return std::nullopt;
}

// With the generations and the retractions that a run read.
Snapshot Deriver::SnapshotOf(const RunRecord& write) {
  const RunInputs& inputs = write.inputs();
  Snapshot past = snapshot_;
  past.rewound_version = inputs.pinned_version != 0 && inputs.uncommitted_tables.empty()
                             ? inputs.pinned_version
                             : write.commit_version().value_or(1) - 1;
  for (const TableInput& input : inputs.tables) {
    if (const std::optional<Generation> holding = generations_.Holding(input)) generations_.Show(*holding, past);
    const TableState present = snapshot_.StateOf(input.table_id);
    if (present.retractions_version == 0) continue;
    const int64_t seen_version = SwapVersionOf(write).value_or(past.rewound_version);
    if (present.retractions_version <= seen_version) continue;
    past.tables[input.table_id].retractions = std::make_shared<const Retractions>(RetractionsAsOf(
        engine_.catalog().database(), input.table_id, *present.retractions, present.retractions_version, seen_version));
  }
  return past;
}

// It points into `write` and `retried`.
PastWrite Deriver::Recall(const RunRecord& write, std::vector<Reject>& retried) {
  Database& database = engine_.catalog().database();
  const RunInputs& inputs = write.inputs();
  PastWrite past = {.snapshot = SnapshotOf(write), .had_rejects = write.Integer(RunColumn::kRowsRejected) > 0};
  auto definitions = std::make_shared<Definitions>(*snapshot_.definitions);
  definitions->views.clear();
  for (const auto& [name, hash] : inputs.views) definitions->views[name] = FindCode(database, hash).value();
  RestoreNames(*definitions, inputs.names_revision, write.outputs().empty() ? 0 : write.outputs().begin()->first);
  past.snapshot.definitions = definitions;

  WriteRequest& request = past.request;
  request.sql = {write.Text(RunColumn::kSql)};
  request.rejects_bad_rows = past.had_rejects;
  request.waits_for_partners = past.had_rejects && inputs.waits_for_partners;
  request.context.lookups = inputs.lookups;
  if (inputs.now_ms != 0) request.context.now_ms = inputs.now_ms;
  request.context.reads_in_place = inputs.moment.arrival != 0;
  for (const auto& [name, value] : write.instance()) {
    if (name.starts_with(kArgumentMark)) request.context.parameters[name.substr(kArgumentMark.size())] = value;
  }
  if (inputs.revision != 0) request.context.task_revision = inputs.revision;
  for (const int64_t table_id : std::views::keys(write.outputs())) {
    for (const Column& column : definitions->GetTable(table_id).columns) {
      if (column.added_revision <= request.context.task_revision.value_or(INT64_MAX))
        request.default_columns.push_back(column.name);
    }
  }
  for (const int64_t id : inputs.rejects) {
    const std::optional<Reject> reject = FindReject(database, id);
    if (!reject) Fail(ErrorKind::kNotFound, "the rejects that it retried are gone");
    retried.push_back(*reject);
  }
  request.replayed = retried;
  request.replay_beside_version = inputs.retried_beside_version;

  const auto number = [&](const char* name) {
    return std::strtoll(write.Variable(std::string(kArgumentMark) + name).c_str(), nullptr, 10);
  };
  const VersionRange window = {number(kParentVersion), number(kCurrentVersion)};
  const auto read = std::ranges::find(inputs.tables, window, &TableInput::versions);
  if (write.is_task() && (!retried.empty() || read != inputs.tables.end())) {
    request.context.window = {retried.empty() ? read->table_id : retried.front().table_id, window, inputs.hindsight,
                              inputs.nets_changes};
  }
  return past;
}

const TraceFacts& Deriver::FactsOf(const RunRecord& write) {
  std::string key = std::format("{} {} {}", write.version(), write.inputs().revision, write.inputs().names_revision);
  for (const auto& [name, hash] : write.inputs().views) key += std::format(" {} {}", name, hash);
  for (const auto& [name, value] : write.instance()) {
    if (name.starts_with(kArgumentMark) && !name.ends_with("_version") &&
        Lower(write.Text(RunColumn::kSql)).contains(name.substr(kArgumentMark.size())))
      key += std::format(" {} {}", name, value);
  }
  const auto [facts, is_new] = facts_.try_emplace(key);
  if (!is_new) return facts->second;
  try {
    std::vector<Reject> retried;
    const Task* view = ViewOf(write);
    facts->second = view != nullptr ? PlanViewTrace(engine_, snapshot_, *view, PlanOf(*view))
                                    : PlanTrace(engine_, Recall(write, retried));
  } catch (const Error& error) {
    if (!IsOfStatement(error)) throw;
    // Running it again will say what is wrong.
    facts->second.combines_rows = true;
  }
  return facts->second;
}

void RequireTraceable(size_t rows) {
  if (rows >= kTracedRowsMax)
    Fail(ErrorKind::kLimit, "this would follow more than {}, which is the limit", Count(kTracedRowsMax, "row"));
}

}  // namespace ingot
