#include "refine/books/erased_records.h"

#include <ranges>

#include "engine/query/history.h"
#include "engine/sql/tokenizer.h"
#include "refine/books/holdings.h"
#include "refine/task/task_run.h"
#include "storage/catalog/erasures.h"

namespace ingot {
namespace {

constexpr std::array kChangingColumns = {RunColumn::kSql, RunColumn::kError, RunColumn::kInstance,
                                         RunColumn::kMessages};

std::string WithoutQuotations(const std::string& message) {
  const size_t first = message.find_first_of("'\"");
  const size_t last = message.find_last_of("'\"");
  return first == last ? message : std::format("{}(erased){}", message.substr(0, first), message.substr(last + 1));
}

std::string WithoutConstants(const std::string& sql, const std::set<std::string>& cells) {
  // A cell is as its column's type has written it.
  const auto is_cell = [&](const Token& token) {
    const std::string text = token.kind == TokenKind::kString ? token.Unquoted() : std::string(token.text);
    const auto alike = cells.lower_bound(text);
    return alike != cells.end() && !text.empty() &&
           (*alike == text ||
            (alike->starts_with(text) && alike->find_first_not_of("0.: ", text.size()) == std::string::npos));
  };
  std::string blanked = sql;
  for (const Token& token : Tokenize({sql}) | std::views::reverse) {
    if ((token.kind == TokenKind::kString || token.kind == TokenKind::kNumber) && is_cell(token))
      blanked.replace(token.offset, token.text.size(), "NULL /* erased */");
  }
  return blanked;
}

class RecordScrubber {
 public:
  RecordScrubber(const RunServices& services, Engine& engine, int64_t erasure_id, const RecordClues& clues,
                 bool dry_run)
      : services_(services), engine_(engine), erasure_id_(erasure_id), clues_(clues), dry_run_(dry_run) {}

  int64_t Scrub() && {
    for (Row& run : HistoryChoice::RunsStartedIn(INT64_MIN, INT64_MAX).Read(database_).rows) {
      if (ScrubRun(run) && !dry_run_) StoreScrubbedRun(database_, run);
    }
    ScrubArchive();
    if (!dry_run_) {
      ScrubCode(database_, [&](const std::string& hash, const std::string& sql) {
        return code_.contains(hash) ? code_.at(hash) : clues_.values.ScrubSql(sql);
      });
    }
    ScrubPlainTexts(database_, [&](const std::string& text) {
      const std::string scrubbed = clues_.values.Scrub(text);
      changes_ += scrubbed != text ? 1 : 0;
      return dry_run_ ? text : scrubbed;
    });
    return changes_;
  }

 private:
  bool MayQuoteRows(const Row& run) const {
    if (clues_.rejecting_tids.contains(run.Text(RunColumn::kTid))) return true;
    const auto is_touched = [&](int64_t table_id) { return clues_.table_ids.contains(table_id); };
    return !run.IsNull(RunColumn::kError) &&
           (std::ranges::any_of(std::views::keys(DecodeOutputs(run.cells[RunColumn::kOutputs])), is_touched) ||
            std::ranges::any_of(DecodeInputs(run.cells[RunColumn::kInputs]).tables, is_touched, &TableInput::table_id));
  }

  // Returns whether it has changed.
  bool ScrubRun(Row& run) {
    const Row before = run;
    const auto inserted = clues_.inserted_cells.find(run.Text(RunColumn::kTid));
    const auto of_sql = [&](const std::string& sql) {
      return clues_.values.ScrubSql(inserted != clues_.inserted_cells.end() ? WithoutConstants(sql, inserted->second)
                                                                            : sql);
    };
    const auto of_message = [&, may_quote = MayQuoteRows(run)](const std::string& text) {
      return clues_.values.Scrub(may_quote ? WithoutQuotations(text) : text);
    };
    if (!run.IsNull(RunColumn::kError)) run.cells[RunColumn::kError] = of_message(run.Text(RunColumn::kError));
    if (!run.IsNull(RunColumn::kSql)) run.cells[RunColumn::kSql] = of_sql(run.Text(RunColumn::kSql));
    bool has_other_sql = run.cells[RunColumn::kSql] != before.cells[RunColumn::kSql];
    if (has_other_sql) code_[run.Text(RunColumn::kVersion)] = run.Text(RunColumn::kSql);

    std::map<std::string, std::string> instance = DecodeInstance(run.cells[RunColumn::kInstance]);
    bool has_other_instance = false;
    for (auto& [name, value] : instance) {
      const bool is_argument = name.starts_with(kArgumentMark) && !name.ends_with("_version");
      const bool is_own = !is_argument && name != "source" && KindOfRun(run) != RunKind::kJob;
      const std::string scrubbed = is_own ? value : is_argument ? of_sql(value) : clues_.values.Scrub(value);
      has_other_sql |= is_argument && scrubbed != value;
      has_other_instance |= std::exchange(value, scrubbed) != scrubbed;
    }
    if (has_other_sql) instance[kErasedVariable] = std::to_string(erasure_id_);
    if (has_other_sql || has_other_instance) run.cells[RunColumn::kInstance] = EncodeInstance(instance);

    std::vector<RunMessage> messages = DecodeMessages(run.cells[RunColumn::kMessages]);
    bool has_other_messages = false;
    for (RunMessage& message : messages) {
      const std::string scrubbed = of_message(message.text);
      has_other_messages |= std::exchange(message.text, scrubbed) != scrubbed;
    }
    if (has_other_messages) run.cells[RunColumn::kMessages] = EncodeMessages(std::move(messages), 0);
    changes_ += run.cells != before.cells ? 1 : 0;
    return run.cells != before.cells;
  }

  void ScrubArchive() {
    const Snapshot snapshot = services_.catalog.Pin();
    const Table archive = ArchiveTable(kArchivedRuns);
    std::map<int64_t, RowEdits> edits;  // By segment.
    ForEachStoredRow(engine_, snapshot, archive, {}, /*with_values=*/true,
                     [&](const StoredRow& row, auto /*columns*/, ResultRow cells) {
                       Row run;
                       for (const std::optional<std::string_view>& cell : cells)
                         run.cells.push_back(cell ? Cell(std::string(*cell)) : Cell());
                       if (!ScrubRun(run)) return;
                       for (const RunColumn::Place column : kChangingColumns) {
                         if (!run.IsNull(column))
                           edits[SegmentOfRow(row.id)].cells[PlaceOfRow(row.id)][archive.columns[column].name] =
                               run.Text(column);
                       }
                     });
    if (edits.empty() || dry_run_) return;
    Run::Execute(services_, {.kind = RunKind::kErase, .instance = {{"table", archive.name}}}, [&](Run& run) {
      auto rows = std::make_shared<ErasedRows>(erasure_id_);
      const Generation generation = snapshot.GenerationOf(archive.id);
      for (const Segment& segment : LiveSegments(database_, generation, snapshot.version)) {
        if (!edits.contains(segment.id)) continue;
        const RewriteRequest request = {.table = archive, .segments = {segment}, .edits = edits.at(segment.id)};
        rows->substitutions.push_back(
            {segment.id, Rewrite(engine_, snapshot, request, generation.number, run).added_ids});
      }
      run.commit().edits.emplace_back(EraseRows{rows});
    });
  }

  const RunServices& services_;
  Database& database_ = services_.catalog.database();
  Engine& engine_;
  int64_t erasure_id_;
  const RecordClues& clues_;
  bool dry_run_;
  std::map<std::string, std::string> code_;  // By hash, the SQL of the runs that have changed.
  int64_t changes_ = 0;
};

}  // namespace

void ForEachQuotedPiece(Database& database, const std::function<void(const std::string&)>& visit) {
  const auto read = [&](const std::string& text) {
    std::ranges::for_each(QuotedInSql(text), visit);
    return text;
  };
  ScrubCode(database, [&](const std::string& /*hash*/, const std::string& sql) { return read(sql); });
  ScrubPlainTexts(database, read);
}

int64_t ScrubRecords(const RunServices& services, Engine& engine, int64_t erasure_id, const RecordClues& clues,
                     bool dry_run) {
  return RecordScrubber(services, engine, erasure_id, clues, dry_run).Scrub();
}

}  // namespace ingot
