#include "cli/command.h"

#include <unistd.h>

#include <map>

#include "base/text.h"
#include "cli/formats.h"
#include "sql/names.h"

namespace ingot {
namespace {

void RunRetry(const Command& command) {
  const std::string task = ParseName(command.options.task);
  const Lake::RetryOutcome outcome = command.Open(IfMissing::kFail).RetryRejects(task, command.options.tasks);
  command.Conclude(
      std::format("{}: {} retried, {} still open", task, Count(outcome.retried, "reject"), outcome.still_open),
      {{{"task"}, {"retried", CellKind::kNumber}, {"open", CellKind::kNumber}},
       {{task, std::to_string(outcome.retried), std::to_string(outcome.still_open)}}});
}

void RunDismiss(const Command& command) {
  const std::string task = ParseName(command.options.task);
  const int64_t dismissed = command.Open(IfMissing::kFail).DismissRejects(task);
  command.Conclude(std::format("{}: {} dismissed", task, Count(dismissed, "reject")),
                   {{{"task"}, {"dismissed", CellKind::kNumber}}, {{task, std::to_string(dismissed)}}});
}

void RunMaintain(const Command& command) { command.Open(IfMissing::kFail).Maintain(); }

void RunTableList(const Command& command) { command.Open(IfMissing::kFail).Sql("SHOW TABLES", {}, *command.Results()); }

void RunTableShow(const Command& command) {
  const std::string table = ParseName(command.options.table);
  Lake lake = command.Open(IfMissing::kFail);
  lake.Sql("DESCRIBE " + NameInSql(table), {}, *command.Results());
}

}  // namespace

Lake Command::Open(IfMissing if_missing) const {
  return Lake::Open(options.lake, if_missing, options.engine, clock, terminal);
}

std::unique_ptr<ResultSink> Command::Results() const {
  const Output output = [&terminal = terminal](std::string_view bytes) { terminal.Write(bytes); };
  switch (options.format) {
    case Format::kCsv:
      return CsvFormat(output, options.exact_csv);
    case Format::kJson:
    case Format::kNdjson:
      return JsonFormat(output, options.format == Format::kNdjson);
    case Format::kParquet:
      if (isatty(STDOUT_FILENO) != 0) Fail(ErrorKind::kUsage, "Parquet is not for a terminal; add > FILE.parquet");
      return ParquetFormat(output);
    case Format::kTable:
      break;
  }
  return TableFormat(output);
}

void Command::Conclude(const std::string& sentence, const TextResult& details) const {
  if (options.format == Format::kTable) {
    terminal.Write(Printable(sentence, false) + "\n");
  } else {
    details.WriteTo(*Results());
  }
}

void RunCommand(const Command& command) {
  const std::map<std::string_view, void (*)(const Command&)> verbs = {
      {"land", RunLand},           {"maintain", RunMaintain},    {"rejects dismiss", RunDismiss},
      {"rejects retry", RunRetry}, {"restore", RunRestore},      {"sql", RunSql},
      {"status", RunStatus},       {"table list", RunTableList}, {"table show", RunTableShow},
  };
  verbs.at(command.options.verb)(command);
}

}  // namespace ingot
