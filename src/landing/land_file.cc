#include "landing/land_file.h"

#include <algorithm>
#include <utility>

#include "landing/bronze_rows.h"
#include "landing/new_records.h"
#include "writer/table_writer.h"

namespace ingot {
namespace {

// Where the file is to be taken up: at the end of what has been landed of it, or at its start.
SourceMove StartingPoint(const Recognition& recognition, int64_t table_id, const InputFile& file) {
  Source source;
  const bool was_empty = recognition.state == FileState::kCopy && recognition.latest && recognition.latest->bytes == 0;
  if (recognition.state == FileState::kGrown || was_empty) source = *recognition.latest;
  if (recognition.state == FileState::kRenamed) {
    source = *recognition.original;
    source.continues_id = std::exchange(source.id, 0);
  }
  if (source.id == 0) source.source_version = recognition.latest ? recognition.latest->source_version + 1 : 1;
  source.table_id = table_id;
  source.name = file.name();
  source.file_stamp = file.stamp();
  if (source.bytes == 0) source.layout = recognition.layout;
  return {source, {.first_line = source.lines + 1}, source.version};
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
  if (state != FileState::kUnchanged && state != FileState::kGrown && state != FileState::kRenamed) return std::nullopt;
  Source& source = state == FileState::kRenamed ? *recognition.original : *recognition.latest;
  Layout wanted = recognition.layout;
  const bool is_news = state != FileState::kUnchanged;
  if (!choice.encoding && (!is_news || wanted.encoding == kUtf8)) wanted.encoding = source.layout.encoding;
  if (!choice.splitting && (!is_news || wanted.splitting == Splitting::kLines))
    wanted.splitting = source.layout.splitting;
  if (wanted.encoding != source.layout.encoding && HasPlainLines({wanted.encoding}) &&
      HasPlainLines({source.layout.encoding}) && IsAsciiUpTo(file, source.bytes)) {
    source.layout.encoding = wanted.encoding;
  }
  return wanted == source.layout || source.bytes == 0 ? std::nullopt : std::optional(wanted);
}

SupersededLine FragmentOf(Database& database, const Source& source, int64_t line) {
  for (const SourcePart& part : PartsOf(database, source)) {
    if (part.version == source.last_row_version) return {line, part.version, part.tid, part.lines};
  }
  Fail(ErrorKind::kCorrupt, "the catalog has no record of the last line of {}", source.name);
}

// One try at landing a file.
class Landing {
 public:
  Landing(const RunServices& services, const Table& table, const InputFile& file, const LandOptions& options)
      : services_(services), table_(table), file_(file), options_(options) {}

  LandedFile Land(const std::function<void(int64_t)>& progress) {
    RecognizeFile();
    is_early_ = options_.await_turn && recognition_.state == FileState::kNew;
    if (options_.await_turn && !is_early_) {
      options_.await_turn();
      RecognizeFile();
    }
    if (std::optional<LandedFile> skipped = Skipped()) return *skipped;

    SourceMove move = StartingPoint(recognition_, table_.id, file_);
    const int64_t bytes_before = move.source.bytes;
    landed_.state = recognition_.state;
    landed_.source_version = move.source.source_version;
    landed_.original = recognition_.original ? recognition_.original->name : "";
    landed_.layout = move.source.layout;
    if (options_.dry_run) {
      NewRecords(file_.Lines(), move.source, move.part).Read([&](const Record& record, auto) { Notice(record); });
    } else {
      Run::Execute(services_,
                   {.service = "land",
                    .instance = {{"table", table_.name}, {"source", file_.name()}},
                    .target_id = table_.id,
                    .previous = options_.previous},
                   [&](Run& run) { Write(run, move, progress); });
    }
    landed_.lines = move.part.lines;
    landed_.bytes = move.source.bytes - bytes_before;
    if (move.part.supersedes_version) {
      const Source& before = recognition_.original ? *recognition_.original : *recognition_.latest;
      landed_.superseded = FragmentOf(database_, before, first_line_);
    }
    return landed_;
  }

 private:
  void RecognizeFile() {
    Meter meter;
    recognition_ = Recognize(database_, table_.id, file_, options_.layout);
    landed_.wanted_layout = ReconcileLayout(recognition_, file_, options_.layout);
    recognizing_ = meter.Read();
  }

  bool WasRetracted(const Source& source) const {
    return IsRetracted(source, services_.catalog.Pin().StateOf(table_.id).retracted);
  }

  // The outcome, if nothing of the file is to be landed.
  std::optional<LandedFile> Skipped() {
    FileState& state = recognition_.state;
    const std::optional<Source>& latest = recognition_.latest;
    const std::optional<Source>& original = recognition_.original;
    const bool continues = state == FileState::kUnchanged || state == FileState::kGrown;
    if (!continues && latest && options_.known_version && latest->version != options_.known_version &&
        file_.HasChanged()) {
      return LandedFile{.state = state, .overtaken_by = latest->version};
    }
    const bool is_chosen = options_.layout.encoding || options_.layout.splitting;
    if (landed_.wanted_layout && is_chosen && options_.replace_edited && !original) {
      recognition_.layout = *std::exchange(landed_.wanted_layout, std::nullopt);
      state = FileState::kEdited;
    } else if (state == FileState::kEdited && file_.is_piped() && !WasRetracted(*latest)) {
      return std::nullopt;
    }
    if (original && WasRetracted(*original) && HoldsExactly(file_, *original)) {
      return LandedFile{
          .state = FileState::kRetracted, .source_version = original->source_version, .original = original->name};
    }
    if (state == FileState::kEdited && WasRetracted(*latest)) state = FileState::kRotated;
    if (state == FileState::kEdited && !options_.append_edited) return LandedFile{.state = state, .refused = true};
    if (state != FileState::kUnchanged) return std::nullopt;
    if (!options_.dry_run && !file_.stamp().empty() && latest->file_stamp != file_.stamp()) {
      SetFileStamp(database_, *latest, file_.stamp());
    }
    if (WasRetracted(*latest)) {
      return LandedFile{
          .state = FileState::kRetracted, .source_version = latest->source_version, .original = latest->name};
    }
    return LandedFile{.state = state,
                      .source_version = latest->source_version,
                      .layout = latest->layout,
                      .wanted_layout = landed_.wanted_layout};
  }

  void Notice(const Record& record) {
    landed_.misfits.Notice(record);
    if (first_line_ == 0) first_line_ = record.line;
  }

  void Write(Run& run, SourceMove& move, const std::function<void(int64_t)>& progress) {
    run.Charge(recognizing_);
    const Snapshot snapshot = services_.catalog.Pin();
    TableWriter writer(run, snapshot.definitions->GetTable(table_.id), snapshot.StateOf(table_.id).generation);
    BronzeRows rows(file_.name(), move.source.source_version, file_.size());
    NewRecords records(file_.Lines(), move.source, move.part);
    records.Read([&](const Record& record, std::optional<std::string_view> raw) {
      rows.Add(record, raw);
      Notice(record);
      if (!rows.IsFull()) return;
      writer.Append(rows.Take());
      progress(records.file_offset());
    });
    writer.Append(rows.Take());
    Commit& commit = run.commit();
    commit.writes.push_back(writer.Finish());
    if (is_early_) {
      options_.await_turn();
      if (Recognize(database_, table_.id, file_, options_.layout).state != FileState::kNew)
        Fail(ErrorKind::kConflict, "it begins like a file that was landed meanwhile");
    }
    commit.source = move;
    commit.totals.rows_in = move.part.lines;
    commit.totals.bytes_read = file_.size();
    if (landed_.state == FileState::kCopy)
      commit.totals.messages.push_back({0, "warning", "it is a copy of " + landed_.original});
    for (const std::string& warning : landed_.misfits.Warnings(landed_.layout))
      commit.totals.messages.push_back({0, "warning", "it " + warning});
  }

  const RunServices& services_;
  Database& database_ = services_.catalog.database();
  const Table& table_;
  const InputFile& file_;
  const LandOptions& options_;
  Recognition recognition_;
  Usage recognizing_;
  bool is_early_ = false;  // It is read before its turn.
  int64_t first_line_ = 0;
  LandedFile landed_;
};

}  // namespace

LandedFile LandFile(const RunServices& services, const Table& table, const InputFile& file, const LandOptions& options,
                    const std::function<void(int64_t)>& progress) {
  return RetryConflicts([&] { return Landing(services, table, file, options).Land(progress); });
}

}  // namespace ingot
