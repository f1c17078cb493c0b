#include "cli/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "cli/settings_file.h"

namespace ingot {
namespace {

template <typename Choice>
void AddChoice(CLI::App& verb, const std::string& name, Choice& target, const std::vector<std::string>& words,
               const std::string& help) {
  const auto choose = [&target, words](const std::string& word) {
    target = static_cast<Choice>(std::ranges::find(words, word) - words.begin());
  };
  verb.add_option_function<std::string>(name, choose, help)
      ->check(CLI::IsMember(words).description(""))
      ->type_name(Join(words, "|"));
}

void AddTasks(CLI::App& verb, Options& options) {
  AddChoice(verb, "--tasks", options.tasks, {"end", "each", "none"},
            "When to run the tasks that this fires: at the end (default), after each commit, or not now");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "ingot " INGOT_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("Options may stand before or after the verb; `ingot VERB --help` lists them.");
    AddLand();
    AddSql();
    AddOthers();
  }

  std::optional<Options> Parse(std::vector<std::string> arguments) {
    if (!arguments.empty() && arguments.front() == "help") {
      arguments.erase(arguments.begin());
      arguments.emplace_back("--help");
    }
    MoveVerbFirst(arguments);
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
      const auto verb = std::ranges::find_if(verbs_, [](const auto& entry) { return entry.second->parsed(); });
      Check(verb != verbs_.end());
      options_.verb = verb->first;
      FillFromSettings(*verb->second);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return std::nullopt;
    } catch (const CLI::Error& error) {
      Fail(ErrorKind::kUsage, "{}; --help lists the arguments", error.what());
    }
    return options_;
  }

 private:
  CLI::App& AddVerb(CLI::App& parent, const std::string& name, const std::string& help) {
    CLI::App& verb = *parent.add_subcommand(name, help);
    verbs_[&parent == &app_ ? name : parent.get_name() + " " + name] = &verb;
    const auto common = [](CLI::Option* option) { return option->group("COMMON OPTIONS"); };
    common(verb.add_option("--lake", options_.lake, "The lake's folder (default ./lake)")->type_name("DIR"));
    std::vector<std::string> formats = {"table", "csv", "json", "ndjson"};
    if (name == "sql") formats.emplace_back("parquet");
    AddChoice(verb, "--format", options_.format, formats, "How results are written (default table)");
    common(verb.get_option("--format"));
    common(verb.add_flag("--exact-csv", options_.exact_csv, "Do not put ' before text that a spreadsheet would run"));
    common(verb.add_flag("-q,--quiet", options_.quiet, "Write only warnings and errors to stderr"));
    common(verb.add_option("--memory-limit", options_.engine.memory_limit_bytes,
                           "Memory for queries and tasks, beyond which they use the disk (default half of all)")
               ->transform(CLI::AsSizeValue(true).description(""))
               ->check(CLI::PositiveNumber.description(""))
               ->type_name("SIZE"));
    common(verb.add_option("--threads", options_.engine.threads, "Threads for queries and tasks (default one a core)")
               ->check(CLI::Range(1, 1024).description(""))
               ->type_name("N"));
    common(verb.add_option("--config", settings_file_, "A TOML file with a key for any option")->type_name("FILE"));
    verb.footer("Each option can also be set by a variable: --lake by INGOT_LAKE, and so on.");
    return verb;
  }

  void AddLand() {
    CLI::App& land = AddVerb(app_, "land", "Land files in a bronze table, and run the tasks that this fires");
    land.add_option("TABLE", options_.table, "Made if it is missing")->required()->type_name("");
    land.add_option("PATH", options_.paths, "Files, folders, globs, or - for standard input")
        ->required()
        ->type_name("");
    AddTasks(land, options_);
    land.add_option("--include", options_.include, "Only files that match; may be repeated")
        ->allow_extra_args(false)
        ->type_name("GLOB");
    land.add_option("--exclude", options_.exclude, "No files that match; may be repeated")
        ->allow_extra_args(false)
        ->type_name("GLOB");
    land.add_option("--source-name", options_.pipe_name, "The source that piped lines belong to (default -)")
        ->type_name("NAME");
    land.add_flag("--append", options_.append, "Land an edited file again, whole, beside the rows already there");
    land.add_flag("--dry-run", options_.dry_run, "Say what would be landed");

    CLI::App& restore = AddVerb(app_, "restore", "Write out a landed file, byte for byte");
    restore.add_option("TABLE", options_.table, "A bronze table")->required()->type_name("");
    restore.add_option("SOURCE", options_.source, "The path that the file was landed from")->type_name("");
    restore.add_option("--source-version", options_.source_version, "An earlier version of a rotated file")
        ->type_name("N");
    restore.add_flag("--all", options_.all, "Every source, with --to");
    restore.add_option("--to", options_.to, "Write below this folder, not to standard output")->type_name("DIR");
  }

  void AddSql() {
    CLI::App& sql = AddVerb(app_, "sql", "Run SQL, and then the tasks that it fires");
    sql.add_option("STATEMENTS", options_.statements, "Without these or -f: standard input, or a prompt")
        ->type_name("");
    sql.add_option("-f,--file", options_.file, "Read the statements from a file")->type_name("FILE");
    AddTasks(sql, options_);
    sql.add_flag("--stats", options_.stats, "Say what was pruned and read");
    sql.add_flag("--dry-run", options_.dry_run, "Check the statements, and list what they would change");
  }

  void AddOthers() {
    CLI::App& status =
        AddVerb(app_, "status", "Show each table's freshness and each task's backlog, failures and rejects");
    status.add_flag("--check", options_.check, "Exit with 1 on a failure, an open reject or a backlog");
    const auto set_max_lag = [this](const std::string& text) {
      options_.max_lag_ms = ParseDuration(text);
      if (!options_.max_lag_ms)
        throw CLI::ValidationError("--max-lag", text + " is not a duration such as 90s, 10m or 30d");
    };
    status
        .add_option_function<std::string>(
            "--max-lag", set_max_lag, "For --check: the oldest that a backlog, or a bronze table's last commit, may be")
        ->type_name("DURATION");
    AddVerb(app_, "maintain", "Run every task that is due");

    CLI::App& rejects =
        *app_.add_subcommand("rejects", "Retry or dismiss the rows that a task has set aside")->require_subcommand(1);
    CLI::App& retry = AddVerb(rejects, "retry", "Run a task's open rejects through its present SQL");
    AddTasks(retry, options_);
    for (CLI::App* action : {&retry, &AddVerb(rejects, "dismiss", "Close a task's open rejects")}) {
      action->add_option("TASK", options_.task, "The task's name")->required()->type_name("");
    }

    CLI::App& table = *app_.add_subcommand("table", "List the tables, or show one")->require_subcommand(1);
    AddVerb(table, "list", "List the tables");
    AddVerb(table, "show", "Show a table's columns")
        .add_option("TABLE", options_.table, "The table's name")
        ->required()
        ->type_name("");
  }

  // Of any verb. Null if there is none.
  const CLI::Option* FindOption(const std::string& flag) const {
    for (const CLI::App* verb : std::views::values(verbs_)) {
      if (const CLI::Option* option = verb->get_option_no_throw(flag)) return option;
    }
    return nullptr;
  }

  // CLI11 takes a verb's options only after the verb.
  void MoveVerbFirst(std::vector<std::string>& arguments) const {
    const CLI::App* parent = &app_;
    auto front = arguments.begin();
    for (auto word = front; word < arguments.end() && !parent->get_subcommands({}).empty(); ++word) {
      if (word->starts_with('-')) {
        const CLI::Option* option = FindOption(*word);
        if (option != nullptr && option->get_items_expected_max() > 0 && word + 1 < arguments.end()) ++word;
        if (option == nullptr && !word->contains('=') && *word != "--help" && *word != "-h" && *word != "--version") {
          Fail(ErrorKind::kUsage, "there is no option {}; --help lists them", *word);
        }
        continue;
      }
      const CLI::App* verb = parent->get_subcommand_no_throw(*word);
      if (verb == nullptr) {
        const auto names = parent->get_subcommands({}) | std::views::transform(&CLI::App::get_name);
        Fail(ErrorKind::kUsage, "'{}' is not one of {}", *word, Join(names, ", "));
      }
      parent = verb;
      std::rotate(front++, word, word + 1);
    }
    const auto needs_no_verb = [](const std::string& word) {
      return word == "--help" || word == "-h" || word == "--version";
    };
    if (parent == &app_ && std::ranges::none_of(arguments, needs_no_verb)) {
      Fail(ErrorKind::kUsage, "a verb is missing\n\n{}", app_.help());
    }
  }

  void FillFromSettings(CLI::App& verb) {
    const auto fill = [](CLI::Option& option, const std::vector<std::string>& values, const std::string& origin) {
      if (option.count() > 0) return;
      try {
        option.add_result(values);
        option.run_callback();
      } catch (const CLI::Error& error) {
        Fail(ErrorKind::kUsage, "{} sets {}", origin, error.what());
      }
    };
    for (CLI::Option* option : verb.get_options()) {
      if (option->get_lnames().empty() || option == verb.get_help_ptr()) continue;
      std::string variable = "INGOT_" + option->get_lnames().front();
      std::ranges::transform(variable, variable.begin(), [](char c) { return c == '-' ? '_' : std::toupper(c); });
      const char* value = std::getenv(variable.c_str());
      if (value != nullptr && *value != '\0') fill(*option, {value}, variable);
    }
    if (!settings_file_) return;
    for (const auto& [name, values] : ReadSettingsFile(*settings_file_)) {
      if (FindOption("--" + name) == nullptr)
        Fail(ErrorKind::kUsage, "{}: there is no option {}", *settings_file_, name);
      if (CLI::Option* option = verb.get_option_no_throw("--" + name)) fill(*option, values, *settings_file_);
    }
  }

  CLI::App app_{"Ingot lands logs untouched, and refines them with SQL that runs on commit.", "ingot"};
  std::map<std::string, CLI::App*> verbs_;
  Options options_;
  std::optional<std::string> settings_file_;
};

}  // namespace

std::optional<Options> ParseOptions(std::vector<std::string> arguments) {
  return CommandLine().Parse(std::move(arguments));
}

}  // namespace ingot
