#include "intake/landing/land_file.h"

#include "intake/landing/compare.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>

#include "intake/landing/bronze_rows.h"
#include "intake/landing/new_messages.h"
#include "intake/landing/new_records.h"
#include "storage/catalog/erasures.h"
#include "storage/files/record_reader.h"
#include "storage/writer/table_writer.h"

namespace ingot {
namespace {

bool GoesOn(FileState state) {
  return state == FileState::kUnchanged || state == FileState::kGrown || state == FileState::kRenamed;
}

// Where the file is to be taken up: at the end of what has been landed of it, or at its start.
SourceMove StartingPoint(const Recognition& recognition, int64_t table_id, const InputFile& file) {
  Source source = GoesOn(recognition.state) ? *recognition.known : Source();
  const int64_t relied_on_version =
      source.id == 0 && recognition.of_file ? recognition.of_file->version : source.version;
  if (recognition.state == FileState::kRenamed) source.continues_id = std::exchange(source.id, 0);
  if (source.id == 0) {
    source.table_id = table_id;
    source.name = file.name();
    source.source_version = recognition.latest ? recognition.latest->source_version + 1 : 1;
  }
  if (source.bytes == 0) source.layout = recognition.layout;
  return {source, {.first_line = source.lines + 1}, relied_on_version};
}

bool IsAsciiUpTo(const InputFile& file, int64_t bytes) {
  LineReader input = file.Lines();
  while (input.offset() < bytes && !input.AtEnd()) {
    const std::string_view taken = input.Take(std::min<size_t>(input.Peek(1).size(), bytes - input.offset()));
    if (std::ranges::any_of(taken, [](char c) { return static_cast<unsigned char>(c) >= 0x80; })) return false;
  }
  return true;
}

// The layout that the source which a file continues ought to have had, if it has another. A chosen encoding that would
// have given the same rows is taken up instead.
std::optional<Layout> ReconcileLayout(Recognition& recognition, const InputFile& file, const LayoutChoice& choice) {
  const FileState state = recognition.state;
  if (!GoesOn(state)) return std::nullopt;
  Source& source = *recognition.known;
  Layout wanted = recognition.layout;
  const bool is_news = state != FileState::kUnchanged;
  if (!choice.encoding && (!is_news || wanted.encoding == kUtf8)) wanted.encoding = source.layout.encoding;
  const bool keeps_splitting = choice.multiline
                                   ? source.layout.is_of_container()
                                   : !is_news || wanted.splitting == Splitting::kLines || source.layout.has_messages();
  if (!choice.splitting && keeps_splitting) wanted.splitting = source.layout.splitting;
  if (!choice.splitting && !choice.multiline) wanted.multiline = source.layout.multiline;
  if (wanted.encoding != source.layout.encoding && HasPlainLines({wanted.encoding}) &&
      HasPlainLines({source.layout.encoding}) && IsAsciiUpTo(file, source.bytes)) {
    source.layout.encoding = wanted.encoding;
  }
  return wanted == source.layout || source.bytes == 0 ? std::nullopt : std::optional(wanted);
}

class Landing {
 public:
  Landing(const RunServices& services, Engine& engine, const Table& table, InputFile& file, const LandOptions& options,
          const LandAttempt& attempt)
      : services_(services), engine_(engine), table_(table), file_(file), options_(options), attempt_(attempt) {}

  LandedFile Land() {
    // Its end cannot be told from damage until it is finished.
    if (attempt_.context.is_being_written && file_.is_compressed()) return {.state = FileState::kUnchanged};
    RecognizeFile();
    is_early_ = attempt_.await_turn && recognition_.state == FileState::kNew && !attempt_.is_only_if_known &&
                !(recognition_.layout.has_messages() && attempt_.context.predecessor);
    if (attempt_.await_turn && !is_early_) {
      attempt_.await_turn();
      RecognizeFile();
    }
    const bool lands = Decide();
    landed_.state = recognition_.state;
    landed_.known = recognition_.known;
    landed_.is_exact = recognition_.is_exact;
    if (!lands) {
      landed_.source_version = landed_.known ? landed_.known->source_version : 1;
      if (landed_.known) landed_.layout = landed_.known->layout;
      return landed_;
    }

    SourceMove move = StartingPoint(recognition_, table_.id, file_);
    if (move.source.layout.has_messages()) {
      // An edited file takes nothing from the one before. What was derived from that would outlast a replacement.
      open_rows_ = recognition_.state == FileState::kEdited
                       ? OpenRows()
                       : FindOpenRows(engine_, table_, move.source, file_, attempt_.context);
    }
    if (HoldsBack(move.source) && !HasWholeRows(move)) return {.state = FileState::kUnchanged};
    move.source.file = file_.marks();
    if (HoldsBack(move.source)) move.source.file.stamp.clear();
    const int64_t bytes_before = move.source.bytes;
    landed_.source_version = move.source.source_version;
    landed_.layout = move.source.layout;
    if (options_.dry_run) {
      WithNewRows(file_.Lines(), move, [&](auto& rows) {
        rows.Read([&](const Record& record, auto) { landed_.format_warnings.Notice(record); });
      });
    } else {
      const int64_t version = Run::Execute(services_,
                                           {.kind = RunKind::kLand,
                                            .instance = {{"table", table_.name}, {"source", move.source.name}},
                                            .target_id = table_.id,
                                            .previous = options_.previous},
                                           [&](Run& run) { Write(run, move); });
      move.part.version = version;
    }
    landed_.lines = move.part.lines - landed_.erased_lines;
    landed_.bytes = move.source.bytes - bytes_before;
    if (Replaces() && !options_.dry_run) landed_.pending_move = move;
    return landed_;
  }

 private:
  bool Replaces() const { return attempt_.is_replacement && recognition_.state == FileState::kEdited; }

  // Whether what may yet grow is left for later. The messages of a file that has been rotated must all be there when
  // the next file continues them.
  bool HoldsBack(const Source& source) const {
    const FileContext& context = attempt_.context;
    const bool is_rotated = context.has_departed || !context.originals.empty();
    return context.is_being_written && file_.size() > 0 && !(source.layout.has_messages() && is_rotated);
  }

  bool HasWholeRows(SourceMove& move) {
    if (!open_rows_) return file_.CutOffFragment(move.source);
    return NewMessages(file_.LinesNearEndOf(move.source), move.source, move.part, *open_rows_, /*holds_back=*/true)
        .HasAny();
  }

  // Calls `use` with the NewRecords or the NewMessages.
  void WithNewRows(LineReader input, SourceMove& move, const auto& use) {
    if (open_rows_) {
      NewMessages messages(std::move(input), move.source, move.part, *open_rows_, HoldsBack(move.source));
      return use(messages);
    }
    NewRecords records(std::move(input), move.source, move.part);
    use(records);
  }

  Recognition Recognized() const {
    return Recognize(engine_, table_, file_, options_.layout, attempt_.context,
                     options_.append_edited || options_.replace_edited);
  }

  void RecognizeFile() {
    Meter meter;
    recognition_ = Recognized();
    landed_.wanted_layout = ReconcileLayout(recognition_, file_, options_.layout);
    recognizing_ = meter.Read();
  }

  bool WasRetracted(const Source& source) const {
    return IsRetracted(source, *services_.catalog.Pin().StateOf(table_.id).retractions);
  }

  // Whether another process may have landed a later state of the file than the one that is open.
  bool IsOvertaken() const {
    const auto is_newer = [&](const std::optional<Source>& source) {
      return source && source->version > attempt_.lake_version;
    };
    return (is_newer(recognition_.latest) || is_newer(recognition_.of_file)) && file_.HasChanged();
  }

  // Settles the state by the options, and returns whether anything is to be landed.
  bool Decide() {
    FileState& state = recognition_.state;
    const std::optional<Source>& known = recognition_.known;
    if (!GoesOn(state) && IsOvertaken()) Fail(ErrorKind::kConflict, "another process landed it meanwhile");
    if (attempt_.is_only_if_known && !GoesOn(state) && state != FileState::kCopy && state != FileState::kCopying) {
      recognition_ = {.state = FileState::kUnchanged};
      return false;
    }
    if (state == FileState::kRotated && options_.replace_edited && MayBeEdited()) {
      landed_.refused = !file_.is_piped() &&
                        SharesOnlyBanner(file_, engine_, table_, recognition_.latest.value(), /*has_same_first=*/false);
      if (landed_.refused) return false;
      state = FileState::kEdited;
      recognition_.known = recognition_.latest;
    }
    if (landed_.wanted_layout && !options_.layout.empty() && options_.replace_edited && state != FileState::kRenamed) {
      recognition_.layout = *std::exchange(landed_.wanted_layout, std::nullopt);
      state = FileState::kEdited;
    } else if (state == FileState::kEdited && file_.is_piped() && !options_.replace_edited && !WasRetracted(*known)) {
      return true;
    }
    if (state == FileState::kUnchanged) RememberMarks();
    const bool is_taken_anew =
        state == FileState::kEdited || (state == FileState::kTwin && options_.copies == Copies::kLand);
    if (known && (is_taken_anew || recognition_.is_exact) && WasRetracted(*known)) {
      state = is_taken_anew ? WhenAnother() : FileState::kRetracted;
      return is_taken_anew;
    }
    if (state == FileState::kTwin && attempt_.context.is_being_written) state = FileState::kCopying;
    if (state == FileState::kTwin && options_.copies == Copies::kLand) state = WhenAnother();
    if (state == FileState::kTwin && options_.copies == Copies::kSkip)
      state = recognition_.is_exact ? FileState::kCopy : FileState::kRenamed;
    if (state == FileState::kCopy) RememberCopy();
    landed_.refused = state == FileState::kTwin || (state == FileState::kEdited && !options_.append_edited);
    return !landed_.refused && state != FileState::kUnchanged && state != FileState::kCopy &&
           state != FileState::kCopying;
  }

  // For one with another first line: whether that is all that speaks for a rotation.
  bool MayBeEdited() {
    const Source& latest = recognition_.latest.value();
    return !latest.continued && !attempt_.context.is_watched && !WasRetracted(latest) &&
           SkippedCopiesOf(engine_.catalog().database(), latest).empty();
  }

  // For a file that turns out not to be the source that it looks like.
  FileState WhenAnother() {
    const std::optional<Source>& latest = recognition_.latest;
    if (!latest) return FileState::kNew;
    if (latest->bytes > 0 || latest->continued) return FileState::kRotated;
    recognition_.known = latest;
    return FileState::kGrown;
  }

  void RememberMarks() {
    if (!options_.dry_run && recognition_.known->file != file_.marks())
      SetFileMarks(database_, *recognition_.known, file_.marks());
  }

  void RememberCopy() {
    const SkippedCopy copy = {file_.name(), recognition_.hash, file_.marks().stamp, recognition_.known->id};
    if (!options_.dry_run && FindSkippedCopy(database_, table_.id, copy.name) != copy)
      RecordSkippedCopy(database_, table_.id, copy);
  }

  void Write(Run& run, SourceMove& move) {
    run.Charge(recognizing_);
    run.Charge(file_.UsageAhead());
    const Snapshot snapshot = services_.catalog.Pin();
    TableWriter writer(run, snapshot.definitions->GetTable(table_.id), snapshot.StateOf(table_.id).generation);
    const int64_t bytes_before = move.source.bytes;
    BronzeRows rows(move.source.name, move.source.source_version, std::max<int64_t>(0, file_.size() - bytes_before),
                    run.tid());
    const Tombstones erased(database_, table_.id);
    int64_t erased_lines = 0;
    const std::string end_before = file_.HashOfEnd();
    int64_t first_offset = 0;
    WithNewRows(attempt_.context.is_watched ? file_.LinesNearEndOf(move.source) : file_.Lines(), move,
                [&](auto& records) {
                  first_offset = records.file_offset();
                  records.Read([&](const Record& record, std::optional<std::string_view> raw) {
                    if (!erased.empty() && erased.Has(Tombstones::OfLine(record.text))) return void(++erased_lines);
                    rows.Add(record, raw, move.part.lines);
                    landed_.format_warnings.Notice(record);
                    if (!rows.IsFull()) return;
                    writer.Append(rows.Take());
                    attempt_.progress(records.file_offset());
                  });
                });
    if (file_.HashOfEnd() != end_before) Fail(ErrorKind::kConflict, "the file was truncated while it was being read");
    writer.Append(rows.Take());
    Commit& commit = run.commit();
    commit.writes.push_back(writer.Finish());
    if (is_early_) {
      attempt_.await_turn();
      if (Recognized().state != FileState::kNew)
        Fail(ErrorKind::kConflict, "it begins like a file that was landed meanwhile");
    }
    if (Replaces()) {
      move.part.tid = run.tid();
      commit.edits.emplace_back(HideLanding{table_.id});
    } else {
      commit.source = move;
    }
    if (erased_lines > 0) commit.edits.emplace_back(LeaveOutErased{table_.id, erased_lines});
    landed_.erased_lines = erased_lines;
    commit.totals.rows_in = move.part.lines;
    commit.totals.bytes_read = file_.size() - (attempt_.context.is_watched ? first_offset : 0);
    for (const std::string& warning : landed_.format_warnings.Warnings(landed_.layout))
      commit.totals.messages.push_back({0, "warning", "it " + warning});
  }

  const RunServices& services_;
  Database& database_ = services_.catalog.database();
  Engine& engine_;
  const Table& table_;
  InputFile& file_;
  const LandOptions& options_;
  const LandAttempt& attempt_;
  Recognition recognition_;
  Usage recognizing_;
  std::optional<OpenRows> open_rows_;  // If the source has messages.
  bool is_early_ = false;              // It is read before its turn.
  LandedFile landed_;
};

}  // namespace

LandedFile LandFile(const RunServices& services, Engine& engine, const Table& table, InputFile& file,
                    const LandOptions& options, const LandAttempt& attempt) {
  return Landing(services, engine, table, file, options, attempt).Land();
}

}  // namespace ingot
