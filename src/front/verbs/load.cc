#include <absl/strings/escaping.h>
#include <fcntl.h>

#include "base/core/text.h"
#include "engine/sql/names.h"
#include "front/lake/load_file.h"
#include "front/verbs/command.h"
#include "front/verbs/remote.h"

#include "storage/files/bucket_files.h"
#include "storage/files/find_files.h"
#include "storage/store/bucket.h"

namespace ingot {
namespace {

// In base 64, so much fits in a request.
constexpr int64_t kSentBytesMax = 47 << 20;

struct LoadVerb final : Verb {
  LoadRequest request;
  std::string path;
  std::optional<std::string> source_name;
  std::string sent_bytes;
  std::optional<std::string> date_order;
  std::optional<std::string> decimal;
  std::optional<std::string> encoding;

  void Declare(OptionList& options) override {
    options.Positional("TABLE", request.table, "A plain or keyed table, whose columns give the types").Sent("table");
    options.Positional("FILE", path, "CSV, TSV or JSON, or - for standard input");
    options.Add("", request.source, "", "").Sent("source");
    options.Add("", request.shown_name, "", "").Sent("shown_name");
    options.Add("", sent_bytes, "", "").Sent("base64");
    options.Flag("--sync", request.mode.syncs, "Also delete the keys that the file lacks").Sent("sync");
    options.Flag("--append", request.mode.appends, "Add to a table without a key that has rows which the file lacks")
        .Sent("append");
    options.Flag("--dry-run", request.dry_run, "Check the file, and show what would change").Sent("dry_run");
    options.Add("--date-order", date_order, "ORDER", "dmy, mdy or ymd, for dates such as 03/04/2026")
        .Sent("date_order");
    options.Add("--decimal", decimal, "MARK", "point or comma, for numbers such as 1,250").Sent("decimal");
    options.Add("--encoding", encoding, "NAME", "Of a file without a byte order mark (default utf-8)").Sent("encoding");
    options.Flag("--every-row", request.options.takes_every_row, "Load rows that look like headings or totals too")
        .Sent("every_row");
    options.Add("--source-name", source_name, "NAME", "The name under which the file is kept (default its path)");
    DeclareTasks(options, request.tasks);
  }

  std::unique_ptr<ByteStream> OpenObject() const {
    const std::vector<BucketFile> objects = FindBucketFiles(path, Credentials::kCallers);
    if (objects.size() != 1) Fail(ErrorKind::kInvalid, "{} must name one object, and names {}", path, objects.size());
    return objects.front().Open();
  }

  void ReadFile(int64_t bytes_max) {
    if (std::filesystem::is_regular_file(request.table) && path != "-" && !IsBucketUrl(path) &&
        !std::filesystem::exists(path))
      Fail(ErrorKind::kUsage, "{} is a file, and not a table; the table comes first: ingot load TABLE FILE",
           request.table);
    request.shown_name = source_name.value_or(path == "-" ? "standard input" : path);
    request.source = source_name                        ? *source_name
                     : path == "-" || IsBucketUrl(path) ? path
                                                        : CanonicalName(path).native();
    if (IsBucketUrl(path)) {
      request.bytes = ReadWhole(*OpenObject(), path, bytes_max);
      return;
    }
    const File file = path == "-" ? File::StandardInput() : File::Open(path, O_RDONLY);
    // It may be a pipe, and it may be compressed.
    std::string stored;
    std::vector<char> buffer(size_t{256} << 10);
    while (const size_t count = std::ssize(stored) <= bytes_max ? file.ReadSome(buffer) : 0)
      stored.append(buffer.data(), count);
    request.bytes = ReadWhole(*OpenBytes(stored, CompressionIn(stored)), request.shown_name, bytes_max);
  }

  void Run(const Command& command) override {
    if (request.mode.syncs && request.mode.appends) Fail(ErrorKind::kUsage, "give either --sync or --append");
    for (const auto& [name, value] :
         {std::pair("date_order", date_order), std::pair("decimal", decimal), std::pair("encoding", encoding)}) {
      if (value) request.options.Set(name, *value);
    }
    if (!command.open_served) {
      ReadFile(command.options.server ? kSentBytesMax : SheetBytesMax(command.options.engine));
    } else if (!absl::Base64Unescape(std::exchange(sent_bytes, {}), &request.bytes)) {
      Fail(ErrorKind::kInvalid, "the file was not sent in base 64");
    }
    if (request.source.empty() || request.source.contains('\0') || !IsValidUtf8(request.source))
      Fail(ErrorKind::kInvalid, "the file's name must be text in UTF-8; --source-name gives it another");
    if (command.options.server) {
      sent_bytes = absl::Base64Escape(request.bytes);
      return RunThroughServer(command.invocation, command.terminal);
    }
    request.table = ParseName(request.table);
    Lake lake = command.Open(IfMissing::kPretendEmpty);
    Report(command, LoadFile(lake, request));
  }

  void Report(const Command& command, const LoadOutcome& outcome) const {
    const RowCounts& counts = outcome.counts;
    const int64_t changed = counts.inserted + counts.updated + counts.deleted;
    std::string summary = std::format("{}: {}", request.table, changed > 0 ? counts.Describe() : "nothing differs");
    if (outcome.unchanged > 0) summary += std::format("; {} already there", Count(outcome.unchanged, "row"));
    if (request.dry_run) summary += "; this was a dry run, and nothing was changed";
    if (command.options.format == Format::kTable && !outcome.changes.rows.empty()) {
      outcome.changes.WriteTo(*command.Results());
      if (changed > std::ssize(outcome.changes.rows))
        command.terminal.Note(std::format("these are the first of {}", Count(changed, "change")));
    }
    TextResult details = {.columns = {{"table"}}, .rows = {{request.table}}};
    for (const auto& [name, count] :
         {std::pair("inserted", counts.inserted), std::pair("updated", counts.updated),
          std::pair("deleted", counts.deleted), std::pair("unchanged", outcome.unchanged)}) {
      details.columns.push_back({name, CellKind::kNumber});
      details.rows.front().emplace_back(std::to_string(count));
    }
    command.Conclude(summary, details);
  }
};

}  // namespace

void AddLoadVerb(VerbList& verbs) {
  verbs.Add<LoadVerb>({.name = "load",
                       .help = "Load a CSV, TSV or JSON file into a table, and keep the file",
                       .scope = TokenScope::kWrite,
                       .checks_tables = true,
                       .sends_itself = true});
}

}  // namespace ingot
