#include "refine/lineage/run_log.h"

#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/formats/json_text.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/query_log.h"
#include "storage/catalog/runs.h"

namespace ingot {

RunRecord::RunRecord(Row stored, const Rates& rates)
    : row_(std::move(stored)),
      kind_(KindOfRun(row_)),
      instance_(DecodeInstance(row_.cells[RunColumn::kInstance])),
      inputs_(DecodeInputs(row_.cells[RunColumn::kInputs])),
      outputs_(DecodeOutputs(row_.cells[RunColumn::kOutputs])) {
  if (!row_.IsNull(RunColumn::kCostUsd)) return;
  static const std::vector<SystemTable::Field> kColumns = HistoryColumns(kArchivedRuns);
  double usd = 0;
  for (const auto& [resource, rate] : std::views::zip(kResources, rates)) {
    const auto place = std::ranges::find(kColumns, resource.column, &SystemTable::Field::name) - kColumns.begin();
    usd += Number(static_cast<RunColumn::Place>(place)) * (rate / resource.per_unit);
  }
  row_.cells[RunColumn::kCostUsd] = usd;
}

const std::string& RunRecord::Text(RunColumn::Place column) const {
  static const std::string kNothing;
  return row_.IsNull(column) ? kNothing : row_.Text(column);
}

double RunRecord::Number(RunColumn::Place column) const {
  const auto* real = std::get_if<double>(&row_.cells[column]);
  return real != nullptr ? *real : static_cast<double>(Integer(column));
}

std::vector<RunMessage> RunRecord::Messages() const { return DecodeMessages(row_.cells[RunColumn::kMessages]); }

std::vector<std::string> RunRecord::Previous() const { return Split(Text(RunColumn::kPrevTids), '\n'); }

bool RunRecord::is_upkeep() const {
  return kind_ >= RunKind::kArchive || (!is_job() && instance_.contains("generation"));
}

TextResult RunRecord::Shown() const {
  TextResult shown;
  TextResult::Cells& cells = shown.rows.emplace_back();
  const std::vector<SystemTable::Field> columns = HistoryColumns(kArchivedRuns);
  for (size_t place = 0; place < RunColumn::kJobTid; ++place) {
    const auto& [name, type] = columns[place];
    const bool is_number = type == "BIGINT" || type == "DOUBLE";
    const CellKind other_kind = type == "JSON" || type.ends_with("[]") ? CellKind::kJson : CellKind::kText;
    shown.columns.push_back({name, is_number ? CellKind::kNumber : other_kind});
    std::optional<std::string>& cell = cells.emplace_back();
    if (row_.IsNull(place)) continue;
    if (type == "TIMESTAMP") {
      cell = TimestampText(row_.Int(place));
    } else if (is_number) {
      cell =
          type == "BIGINT" ? std::to_string(row_.Int(place)) : std::format("{}", std::get<double>(row_.cells[place]));
    } else {
      cell = type.ends_with("[]") ? JsonOfTexts(Split(row_.Text(place), '\n')) : row_.Text(place);
    }
  }
  shown.columns.push_back({"caller"});
  cells.push_back(instance_.contains(kCallerVariable) ? std::optional(Variable(kCallerVariable)) : std::nullopt);
  return shown;
}

RunLog::RunLog(Engine engine)
    : engine_(std::move(engine)), snapshot_(engine_.catalog().Pin()), rates_(ReadRates(engine_.catalog().database())) {}

void RunLog::GoBackTo(const Seal& seal) {
  const std::shared_ptr<AdvisoryLock> hold = snapshot_.hold;
  snapshot_ = seal.lake;
  snapshot_.hold = hold;
}

const std::string& RunLog::TableName(int64_t table_id) {
  if (!table_names_.contains(table_id)) table_names_.merge(AllTableNames(engine_.catalog().database()));
  return table_names_.at(table_id);
}

void RunLog::Load(const std::set<std::string>& tids) {
  std::set<std::string> wanted;
  for (const std::string& tid : tids) {
    if (by_tid_.try_emplace(tid).second && IsValidUtf8(tid) && !tid.contains('\0') && !tid.contains('\n'))
      wanted.insert(tid);
  }
  if (wanted.empty()) return;
  // For many, one reading of the catalog's recent runs is quicker than one for each.
  constexpr size_t kLookedUpSinglyMax = 100;
  std::vector<HistoryChoice> choices = {HistoryChoice::RunsStartedIn(INT64_MIN, INT64_MAX)};
  if (wanted.size() <= kLookedUpSinglyMax)
    choices = std::ranges::to<std::vector>(wanted | std::views::transform(HistoryChoice::Run));
  std::vector<Row> recent;
  int64_t lake_version = 0;
  for (const HistoryChoice& choice : choices) {
    SystemTable found = choice.Read(engine_.catalog().database());
    lake_version = found.lake_version;
    for (Row& row : found.rows) {
      if (wanted.erase(row.Text(RunColumn::kTid)) > 0) recent.push_back(std::move(row));
    }
  }
  const auto keep = [&](Row row) {
    RunRecord run(std::move(row), rates_);
    std::optional<RunRecord>& place = by_tid_[run.tid()];
    place = std::move(run);
  };
  CompleteRuns(engine_, recent, /*with_previous_tids=*/true);
  for (Row& row : recent) keep(std::move(row));
  if (wanted.empty()) return;
  // One text is parsed much sooner than thousands.
  const std::string condition =
      std::format("of_tid BETWEEN {} AND {} AND of_tid IN (SELECT unnest(string_split({}, chr(10))))",
                  QuoteString(*wanted.begin()), QuoteString(*wanted.rbegin()), QuoteString(Join(wanted, "\n")));
  ForEachArchivedRow(engine_, kArchivedRuns, lake_version, condition, keep);
}

const RunRecord* RunLog::Find(const std::string& tid) {
  if (!by_tid_.contains(tid)) Load({tid});
  const std::optional<RunRecord>& run = by_tid_.at(tid);
  return run ? &*run : nullptr;
}

const RunRecord& RunLog::Get(const std::string& tid) {
  const RunRecord* run = Find(tid);
  if (run == nullptr)
    Fail(ErrorKind::kNotFound, "there is no run with the tid '{}'; system.service_tracker lists them",
         Abbreviate(tid, 200));
  return *run;
}

const RunRecord* RunLog::FindWrite(const std::string& last_tid, int64_t version) {
  const RunRecord* run = Find(last_tid);
  if (run == nullptr || !run->is_job()) return run;
  const auto [steps, is_new] = steps_.try_emplace(last_tid);
  if (is_new) {
    const auto add = [&](Row row) {
      const RunRecord step(std::move(row), rates_);
      if (step.commit_version()) steps->second.emplace(*step.commit_version(), step);
    };
    SystemTable recent = ReadHistory(engine_, HistoryChoice::StepsOf(last_tid), false);
    std::ranges::for_each(recent.rows, add);
    ForEachArchivedRow(engine_, kArchivedRuns, recent.lake_version, "of_job_tid = " + QuoteString(last_tid), add);
  }
  const auto step = steps->second.find(version);
  return step != steps->second.end() ? &step->second : nullptr;
}

void RunLog::ForEach(int64_t since_ms, int64_t until_ms, const std::function<void(RunRecord)>& visit) {
  SystemTable recent = ReadHistory(engine_, HistoryChoice::RunsStartedIn(since_ms, until_ms), false);
  std::string condition = "of_started >= " + TimestampInSql(std::max<int64_t>(0, since_ms));
  if (until_ms != INT64_MAX) condition += " AND of_started < " + TimestampInSql(std::max<int64_t>(0, until_ms));
  ForEachArchivedRow(engine_, kArchivedRuns, recent.lake_version, condition,
                     [&](Row row) { visit({std::move(row), rates_}); });
  for (Row& row : recent.rows) visit({std::move(row), rates_});
}

std::string TimestampText(int64_t epoch_ms) {
  std::string fraction = std::format(".{:03}", epoch_ms % 1000);
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  return FormatTime(epoch_ms) + fraction;
}

}  // namespace ingot
