#include "front/lake/transaction.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <ranges>
#include <thread>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/sql/tokenizer.h"

namespace ingot {
namespace {

// Long enough for a queue of short transactions. Two that wait for each other go ahead after it, and one fails.
constexpr std::chrono::milliseconds kTurnWait(2000);

// What a snapshot shows as the version of a transaction's first step.
int64_t FirstStepIn(const Snapshot& snapshot) { return std::max(snapshot.version + 1, snapshot.now_ms); }

[[noreturn]] void FailAsOvertaken(std::string_view what) {
  Fail(ErrorKind::kConflict, "another writer has changed {} meanwhile; run the transaction again", what);
}

// A keyed table is not listed among the inputs of its own write.
std::set<int64_t> TablesReadBy(const Commit& commit) {
  auto tables =
      commit.totals.inputs.tables | std::views::transform(&TableInput::table_id) | std::ranges::to<std::set>();
  if (commit.writes.front().read_version) tables.insert(commit.writes.front().table_id);
  return tables;
}

void RequireSameTasks(const Definitions& before, const Definitions& after) {
  const auto require = [](const auto& old, const auto& wanted, std::string_view noun) {
    const auto [one, other] = std::ranges::mismatch(old, wanted);
    if (one == old.end() && other == wanted.end()) return;
    Fail(ErrorKind::kInvalid,
         "this would change the {} {}, which cannot be done inside a transaction; COMMIT first, or turn a driver's "
         "autocommit on",
         noun, one != old.end() ? one->second.name : other->second.name);
  };
  require(before.tasks, after.tasks, "task or materialized view");
  require(before.triggers, after.triggers, "trigger");
}

// Its own text counts, and that of the views that it has read.
bool NamesVersions(const std::string& sql, const RunInputs& inputs, const Definitions& definitions) {
  const auto names_them = [](const std::string& text) {
    return std::ranges::any_of(Tokenize({text}),
                               [](const Token& token) { return Lower(token.Unquoted()) == "ingest_ms"; });
  };
  return names_them(sql) || std::ranges::any_of(std::views::keys(inputs.views), [&](const std::string& name) {
           return names_them(definitions.views.at(name));
         });
}

}  // namespace

std::shared_ptr<void> TransactionTurns::Await(int64_t table_id) {
  std::unique_lock lock(mutex_);
  if (!has_ended_.WaitFor(lock, kTurnWait, [&] { return taken_.insert(table_id).second; })) return nullptr;
  return {this, [table_id](TransactionTurns* turns) {
            const std::scoped_lock held(turns->mutex_);
            turns->taken_.erase(table_id);
            turns->has_ended_.NotifyAll();
          }};
}

bool Transaction::is_open() const {
  const std::scoped_lock lock(mutex_);
  return !marks_.empty();
}

bool Transaction::has_changes() const {
  const std::scoped_lock lock(mutex_);
  return !written_.empty() || definitions_;
}

std::shared_ptr<const Definitions> Transaction::definitions() const {
  const std::scoped_lock lock(mutex_);
  return definitions_ ? definitions_->after.definitions : nullptr;
}

std::set<int64_t> Transaction::written_tables() const {
  const std::scoped_lock lock(mutex_);
  std::set<int64_t> tables;
  for (const Written& written : written_) {
    if (written.write().rows > 0) tables.insert(written.write().table_id);
  }
  return tables;
}

std::set<int64_t> Transaction::Control(const TransactionControl& control) {
  using enum TransactionControl::Verb;
  const std::scoped_lock lock(mutex_);
  if ((control.verb == kBegin) == is_open())
    Fail(ErrorKind::kInvalid, "{}", is_open() ? "a transaction has begun already" : "no transaction has begun");
  if (control.verb == kCommit) return Commit();
  if (control.verb == kRollback) {
    RollBack();
  } else if (control.verb == kRollbackTo) {
    marks_.resize(FindSavepoint(control.savepoint) + 1);
    RollBackTo(marks_.back());
  } else {
    RequireUsable();
    control.verb == kRelease ? marks_.resize(FindSavepoint(control.savepoint))
                             : marks_.push_back({control.savepoint, written_.size(), definitions_});
  }
  return {};
}

void Transaction::NoteFailure() {
  const std::scoped_lock lock(mutex_);
  has_failed_ = is_open();
}

void Transaction::RequireUsable() const {
  const std::scoped_lock lock(mutex_);
  if (has_failed_) Fail(ErrorKind::kInvalid, "a statement of this transaction has failed, so it takes only ROLLBACK");
  if (has_changes() && SteadyMs() - began_ms_ > kTransactionMsMax)
    Fail(ErrorKind::kLimit, "a transaction must end within {} of its first write",
         FormatExactDuration(kTransactionMsMax));
}

Snapshot Transaction::Pin(Catalog& catalog) const { return Over(catalog.Pin()); }

Snapshot Transaction::WithStoredDefinitions(Snapshot snapshot) const {
  const std::scoped_lock lock(mutex_);
  if (definitions_) snapshot.definitions = definitions_->before.definitions;
  return snapshot;
}

void Transaction::Define(const RunServices& services, const Snapshot& before, const Snapshot& after) {
  const std::scoped_lock lock(mutex_);
  const Definitions& old = *before.definitions;
  auto wanted = std::make_shared<Definitions>(*after.definitions);
  RequireSameTasks(old, *wanted);
  // The definitions are stored first, and the writes must still mean the same.
  for (const Written& written : written_) {
    std::set<int64_t> tables = TablesReadBy(written.statement.commit);
    tables.insert(written.write().table_id);
    const auto refuse = [](const std::string& name) {
      Fail(ErrorKind::kInvalid, "a write of this transaction has used {}, so COMMIT before changing it", name);
    };
    for (const int64_t id : tables) {
      const Table* used = old.FindTable(id);
      if (used == nullptr) FailAsOvertaken("a table, by dropping it,");
      if (wanted->FindTable(id) == nullptr || wanted->GetTable(id) != *used) refuse(used->name);
    }
    for (const std::string& name : std::views::keys(written.statement.commit.totals.inputs.views)) {
      if (old.views.contains(name) && (!wanted->views.contains(name) || wanted->views.at(name) != old.views.at(name)))
        refuse(name);
    }
  }
  StartChanging(services);
  if (!definitions_) definitions_ = {{.definitions = before.definitions}, {}};
  wanted->revision = definitions_->before.definitions->revision + 1;
  definitions_->after.definitions = std::move(wanted);
}

void Transaction::Write(const RunServices& services, TransactionTurns& turns, const Table& target, RunStart start,
                        const std::function<void(const Snapshot&, Run&)>& work) {
  const std::scoped_lock lock(mutex_);
  if (written_.size() >= kTransactionWritesMax) {
    Fail(ErrorKind::kLimit, "a transaction has at most {}; COMMIT sooner, or put many rows in one INSERT",
         Count(kTransactionWritesMax, "write"));
  }
  StartChanging(services);
  if (target.has_key() && !turns_.contains(target.id)) turns_[target.id] = turns.Await(target.id);
  const Snapshot committed = services.catalog.Pin();
  const Snapshot seen = Over(committed);
  // For the janitor, which waits for the writes that may still link to a row.
  if (written_.empty()) holds_.push_back(committed.hold);
  start.instance[kTransactionVariable] = id_;
  // The record of a run that is never committed must name no table that was never stored.
  if (committed.definitions->FindTable(target.id) != nullptr) start.target_id = target.id;
  Add(committed, seen, start, Run::Prepare(services, start, [&](Run& run) {
        for (const Written& earlier : run.commit().job ? std::span(written_) : std::span<Written>())
          run.commit().job->origins += earlier.write().new_origins;
        absl::Cleanup forget_inputs = [&] {
          if (definitions_) run.commit().totals.inputs = {};
        };
        work(seen, run);
        const auto has_own_rows = [&](const TableInput& input) { return input.versions.up_to > committed.version; };
        const bool reads_own_rows = std::ranges::any_of(run.commit().totals.inputs.tables, has_own_rows) ||
                                    run.commit().writes.front().read_version > committed.version;
        if (reads_own_rows && NamesVersions(start.sql, run.commit().totals.inputs, *seen.definitions))
          Fail(ErrorKind::kInvalid,
               "rows get their ingest_ms at COMMIT, so a write cannot read it of this transaction's");
        std::move(forget_inputs).Cancel();
      }));
}

void Transaction::Add(const Snapshot& committed, const Snapshot& seen, const RunStart& start, PreparedRun run) {
  Check(run.commit.writes.size() == 1);
  Written written = {.segments = std::make_shared<const std::vector<Segment>>(std::move(run.segments)),
                     .target_id = start.target_id};
  const auto lasting = [first = FirstStepIn(seen)](int64_t version) {
    return version >= first ? VersionOfStep(version - first) : version;
  };
  RunInputs& inputs = run.commit.totals.inputs;
  TableWrite& write = run.commit.writes.front();
  std::map<int64_t, int64_t> versions;
  for (const int64_t id : TablesReadBy(run.commit)) {
    versions[id] = lasting(seen.StateOf(id).version);
    // Another's rows would come before the transaction's, and no version would be the table as this saw it.
    const bool has_own_rows = seen.StateOf(id).version > committed.version;
    if (has_own_rows) inputs.uncommitted_tables.insert(id);
    if (has_own_rows || (id == write.table_id && write.read_version))
      written.relied_on[id] = committed.StateOf(id).version;
  }
  if (!inputs.uncommitted_tables.empty()) inputs.lookups = std::move(versions);
  for (TableInput input : std::exchange(inputs.tables, {})) {
    input.versions = {lasting(input.versions.after), lasting(input.versions.up_to)};
    inputs.tables.insert(input);
  }
  write.read_version = write.read_version.transform(lasting);
  written.statement.step = StepFor(run.commit);
  written.statement.commit = std::move(run.commit);
  written_.push_back(std::move(written));
}

int64_t Transaction::StepFor(const ingot::Commit& commit) const {
  if (written_.empty()) return 0;
  const int64_t last = written_.back().statement.step;
  // A job's writes are told apart by their versions alone.
  if (commit.job) return last + 1;
  const std::set<int64_t> read = TablesReadBy(commit);
  for (const Written& earlier : written_ | std::views::reverse) {
    if (earlier.statement.step < last) break;
    const int64_t table_id = earlier.write().table_id;
    if (table_id == commit.writes.front().table_id || read.contains(table_id)) return last + 1;
  }
  return last;
}

Snapshot Transaction::Over(Snapshot committed) const {
  const std::scoped_lock lock(mutex_);
  if (definitions_) {
    if (committed.definitions->revision != definitions_->before.definitions->revision)
      FailAsOvertaken("the definitions");
    committed.definitions = definitions_->after.definitions;
  }
  for (const Written& written : written_) {
    const Table* target = committed.definitions->FindTable(written.write().table_id);
    if (target == nullptr || committed.StateOf(target->id).generation != written.write().generation)
      FailAsOvertaken("a table, by dropping or rebuilding it,");
    for (const auto& [id, version] : written.relied_on) {
      if (committed.StateOf(id).version != version) FailAsOvertaken(committed.definitions->GetTable(id).name);
    }
  }
  if (has_changes()) ShowWrites(committed);
  return committed;
}

void Transaction::ShowWrites(Snapshot& snapshot) const {
  auto uncommitted = std::make_shared<std::vector<UncommittedSegments>>();
  for (const Written& written : written_) {
    const TableWrite& write = written.write();
    if (write.rows == 0) continue;
    TableState& state = snapshot.tables[write.table_id];
    state.version = FirstStepIn(snapshot) + written.statement.step;
    state.rows += write.rows;
    if (write.replaced_rows > 0 && !state.first_replacement) state.first_replacement = state.version;
    uncommitted->push_back({write.table_id, state.version, written.segments});
  }
  snapshot.uncommitted = std::move(uncommitted);
}

std::set<int64_t> Transaction::Commit() {
  const absl::Cleanup end = [this] { RollBack(); };
  if (has_failed_) Fail(ErrorKind::kInvalid, "a statement of this transaction has failed, so it is rolled back");
  RequireUsable();
  if (!has_changes()) return {};
  TransactionCommit commit = {definitions_};
  std::map<int64_t, int64_t> relied_on;
  for (const Written& written : written_) relied_on.insert(written.relied_on.begin(), written.relied_on.end());
  for (const Written& written : written_) {
    TableWrite& write = commit.statements.emplace_back(written.statement).commit.writes.front();
    // The first write to a table finds it as the other writers have left it.
    if (const auto version = relied_on.extract(write.table_id)) write.read_version = version.mapped();
  }
  const RunServices& services = services_.value();
  Database& database = services.catalog.database();
  try {
    CommitPersistently(database, written_.empty() ? id_ : written_.front().statement.commit.tid,
                       [&](const std::function<void()>& last) { ApplyTransaction(database, commit, last); });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConflict) throw;
    // It can name the table.
    Pin(services.catalog);
    Fail(error.kind(), "{}; run the transaction again", error.what());
  }
  std::set<int64_t> tables = written_tables();
  written_.clear();
  turns_.clear();
  return tables;
}

void Transaction::RollBack() noexcept {
  const std::scoped_lock lock(mutex_);
  RollBackTo({});
  marks_.clear();
  turns_.clear();
  holds_.clear();
  services_.reset();
}

void Transaction::RollBackTo(const Mark& mark) noexcept {
  has_failed_ = false;
  definitions_ = mark.definitions;
  const std::span<const Written> undone = std::span(written_).subspan(mark.writes);
  if (undone.empty()) return;
  try {
    Database& database = services_.value().catalog.database();
    std::vector<Segment> segments;
    database.Transaction(Access::kWrite, [&] {
      for (const Written& written : undone) {
        const RunTotals& spent = written.statement.commit.totals;
        RunTotals totals = {.rows_in = spent.rows_in,
                            .usage = spent.usage,
                            .bytes_read = spent.bytes_read,
                            .bytes_written = spent.bytes_written};
        if (written.target_id) totals.outputs[*written.target_id] = 0;
        // It does nothing to a run whose commit went through after all.
        FinishRun(database, written.statement.commit.tid, "abandoned", "it was rolled back", std::nullopt, totals);
        std::ranges::copy(*written.segments, std::back_inserter(segments));
      }
    });
    DiscardPending(*services_, segments);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // They will never be committed, and the janitor finds them once the transaction has ended.
  }
  written_.resize(mark.writes);
}

size_t Transaction::FindSavepoint(const std::string& name) const {
  for (size_t place = marks_.size() - 1; place > 0; --place) {
    if (marks_[place].name == name) return place;
  }
  Fail(ErrorKind::kNotFound, "there is no savepoint named {}", name);
}

void Transaction::StartChanging(const RunServices& services) {
  if (services_) return;
  id_ = services.ids.Next();
  holds_.push_back(HoldRun(services.catalog.database(), id_));
  began_ms_ = SteadyMs();
  services_.emplace(services);
}

}  // namespace ingot
