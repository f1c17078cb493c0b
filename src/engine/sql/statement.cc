#include "engine/sql/statement.h"

#include <algorithm>
#include <array>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/time.h"
#include "base/json/path.h"
#include "engine/sql/dialect.h"
#include "engine/sql/names.h"
#include "engine/sql/token_cursor.h"
#include "storage/catalog/alerts.h"
#include "storage/catalog/cron.h"

namespace ingot {
namespace {

// As in ObjectKind.
constexpr std::array<std::string_view, 6> kObjectWords = {"TABLE", "VIEW", "TASK", "TRIGGER", "MATERIALIZED VIEW",
                                                          "ALERT"};

bool IsAnyOf(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.Is(word); });
}

bool BeginsQuery(const Token& token) {
  return IsAnyOf(token, {"SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "SUMMARIZE", "("});
}

bool IsWrite(std::span<const Token> tokens) {
  const auto is_verb = [](const Token& token) { return IsAnyOf(token, {"INSERT", "MERGE", "UPDATE", "DELETE"}); };
  if (!tokens.front().Is("WITH")) return is_verb(tokens.front());
  int depth = 0;
  for (size_t at = 1; at < tokens.size(); ++at) {
    depth += DepthChange(tokens[at]);
    if (depth > 0 || !tokens[at - 1].Is(")")) continue;
    if (is_verb(tokens[at])) return true;
    if (BeginsQuery(tokens[at])) return false;
  }
  return false;
}

class StatementParser {
 public:
  explicit StatementParser(std::span<const Token> tokens) : tokens_(tokens), cursor_(tokens) {}

  Statement Parse() {
    Statement statement = {.sql = TextOf(tokens_)};
    const bool describes_query = cursor_.LooksAt("DESCRIBE") && tokens_.size() > 2 && BeginsQuery(tokens_[1]);
    if (IsWrite(tokens_)) return {statement.sql, Write{}};
    if (BeginsQuery(tokens_.front()) || describes_query ||
        (cursor_.LooksAt("EXPLAIN") && !cursor_.LooksAt("EXPLAIN MATERIALIZED VIEW")))
      return {statement.sql, Select{}};
    if (const std::optional<TransactionControl> control = TakeTransactionControl(cursor_)) {
      statement.body = *control;
    } else if (cursor_.Take("CREATE")) {
      statement.body = ParseCreate();
    } else if (cursor_.Take("ALTER TABLE") || cursor_.Take("ALTER MATERIALIZED VIEW")) {
      statement.body = ParseAlterTable();
    } else if (cursor_.Take("EXPLAIN MATERIALIZED VIEW")) {
      statement.body = ExplainView{TakeName("a name")};
    } else if (cursor_.LooksAt("REFRESH MATERIALIZED VIEW")) {
      FailAt(cursor_.offset(),
             "a materialized view refreshes itself as its input changes; ingot maintain runs what is due, and ingot "
             "rebuild derives it afresh");
    } else if (cursor_.Take("ALTER TRIGGER")) {
      statement.body = ParseAlterTrigger();
    } else if (cursor_.Take("DROP")) {
      statement.body = ParseDrop();
    } else if (cursor_.Take("EXECUTE")) {
      statement.body = ParseExecute();
    } else if (cursor_.Take("DESCRIBE") || cursor_.Take("DESC") || cursor_.Take("SHOW COLUMNS FROM")) {
      statement.body = Describe{TakeName("a table")};
    } else if (cursor_.Take("SHOW CREATE")) {
      const ObjectKind kind = TakeObjectKind("");
      statement.body = ShowCreate{kind, TakeName("a name")};
    } else if (cursor_.Take("SHOW")) {
      statement.body = ShowAll{TakeObjectKind("S")};
    } else {
      cursor_.Expected(
          "SELECT, INSERT, MERGE, UPDATE, DELETE, CREATE, ALTER TABLE, ALTER TRIGGER, DROP, EXECUTE, BEGIN, SHOW, "
          "DESCRIBE or "
          "EXPLAIN");
    }
    cursor_.ExpectEnd();
    return statement;
  }

 private:
  Name TakeName(std::string_view what) {
    const size_t offset = cursor_.offset();
    std::vector<std::string> parts = {cursor_.TakeName(what).Unquoted()};
    while (cursor_.Take(".")) parts.push_back(cursor_.TakeName(what).Unquoted());
    return At(offset, [&] { return Name{JoinName(parts), offset}; });
  }

  ObjectKind TakeObjectKind(std::string_view suffix) {
    for (size_t index = 0; index < kObjectWords.size(); ++index) {
      if (cursor_.Take(std::string(kObjectWords.at(index)).append(suffix))) return static_cast<ObjectKind>(index);
    }
    cursor_.Expected(std::format("TABLE{0}, VIEW{0}, MATERIALIZED VIEW{0}, TASK{0}, TRIGGER{0} or ALERT{0}", suffix));
  }

  // Calls `option` with the name and the value of each `name = value` in `WITH (…)`.
  template <typename Option>
  void TakeOptions(const Option& option, std::string_view opening = "WITH (") {
    if (!cursor_.Take(opening)) return;
    for (bool more = true; more; more = cursor_.Take(",")) {
      const Token& name = cursor_.TakeName("an option");
      cursor_.Expect("=");
      option(name, cursor_.TakeAny("a value"));
    }
    cursor_.Expect(")");
  }

  Definition ParseCreate() {
    const size_t replace_offset = cursor_.offset();
    IfExists if_exists = cursor_.Take("OR REPLACE") ? IfExists::kReplace : IfExists::kMustMatch;
    std::optional<TableKind> fixed_kind;
    if (cursor_.LooksAt("BRONZE TABLE") || cursor_.LooksAt("TELEMETRY TABLE")) {
      fixed_kind = cursor_.TakeAny("").Is("BRONZE") ? TableKind::kBronze : TableKind::kTelemetry;
    }
    const ObjectKind kind = TakeObjectKind("");
    if (kind == ObjectKind::kTable && if_exists == IfExists::kReplace) {
      FailAt(replace_offset, "a table cannot be replaced, as its rows would be lost; DROP it first");
    }
    if (if_exists == IfExists::kMustMatch && cursor_.Take("IF NOT EXISTS")) if_exists = IfExists::kKeep;
    const Name name = TakeName("a name");
    if (kind == ObjectKind::kTask) return ParseTask({name, if_exists});
    if (kind == ObjectKind::kTrigger) return ParseTrigger({name, if_exists});
    if (kind == ObjectKind::kAlert) return ParseAlert({name, if_exists});
    if (kind == ObjectKind::kMaterializedView) return ParseMaterializedView({name, if_exists});
    if (kind == ObjectKind::kTable && !fixed_kind && cursor_.Take("AS"))
      return CreateTableAs{name, if_exists, cursor_.TakeUntil({}, "a query")};
    if (kind == ObjectKind::kTable && fixed_kind == TableKind::kBronze)
      return CreateTable{
          .name = name, .if_exists = if_exists, .fixed_kind = fixed_kind, .bronze = TakeBronzeOptions("WITH (")};
    if (kind == ObjectKind::kTable)
      return fixed_kind ? CreateTable{name, if_exists, fixed_kind} : ParseTable({name, if_exists});
    cursor_.Expect("AS");
    return CreateView{name, if_exists, cursor_.TakeUntil({}, "a query")};
  }

  BronzeOptions TakeBronzeOptions(std::string_view opening) {
    BronzeOptions options;
    const auto take = [&](const Token& option, const Token& value) {
      if (option.Is("layout")) {
        options.is_shredded = IsFirstOf(option, value, "shredded", "plain");
      } else if (!option.Is("time")) {
        FailAt(option.offset, "a bronze table's options are layout and time");
      } else if (value.Is("NULL") || value.Is("ingest_ms")) {
        options.time_path = "";
      } else if (value.kind != TokenKind::kString || value.Unquoted().empty()) {
        FailAt(value.offset, "time is a JSON path in quotes, such as '$.timestamp', or NULL for the time of arrival");
      } else {
        options.time_path = value.Unquoted();
        const std::string& text = *options.time_path;
        if (At(value.offset, [&] { return ParseJsonPath(text); }) == JsonPath{text} &&
            text.find_first_of("./[$") != std::string::npos) {
          FailAt(value.offset, "'{0}' would be one key; a path is written as '$.a.b', and that key as '$.\"{0}\"'",
                 text);
        }
      }
    };
    TakeOptions(take, opening);
    return options;
  }

  CreateTable ParseTable(CreateTable table) {
    if (!cursor_.Take("(")) cursor_.Expected("the table's columns in parentheses, or AS and a query");
    for (bool more = true; more; more = cursor_.Take(",") && !cursor_.LooksAt(")")) {
      if (cursor_.Take("CONSTRAINT")) cursor_.TakeName("the constraint's name");
      if (cursor_.LooksAt("PRIMARY KEY")) {
        BeginKey(table);
        cursor_.Expect("(");
        for (bool next = true; next; next = cursor_.Take(",")) table.key.push_back(cursor_.TakeName("a column"));
        cursor_.Expect(")");
      } else if (!TakeCheck(table)) {
        ParseColumn(table);
      }
    }
    if (!cursor_.Take(")")) cursor_.Expected("NOT NULL, CHECK, PRIMARY KEY, a comma or )");
    TakeOptions([&](const Token& option, const Token& value) {
      if (!option.Is("time_column")) FailAt(option.offset, "a table's only option is time_column");
      table.time_column = value;
    });
    return table;
  }

  void BeginKey(const CreateTable& table) {
    if (!table.key.empty()) FailAt(cursor_.offset(), "a table has one PRIMARY KEY; list all its columns in it");
    cursor_.Expect("PRIMARY KEY");
  }

  bool TakeCheck(CreateTable& table) {
    if (!cursor_.Take("CHECK (")) return false;
    table.checks.push_back(cursor_.TakeUntil({}, "a condition"));
    cursor_.Expect(")");
    return true;
  }

  ColumnClause TakeColumn(const Token& name) {
    SqlText type = cursor_.TakeUntil(
        {",", "NOT", "NULL", "CHECK", "PRIMARY", "CONSTRAINT", "DEFAULT", "UNIQUE", "REFERENCES", "COLLATE", "AS"},
        "the column's type");
    if (cursor_.Take("AS IN")) {
      if (!cursor_.LooksAt("POSTGRESQL")) cursor_.Expected("POSTGRESQL");
      type = TextOf(std::vector{Tokenize(type).front(), cursor_.TakeAny("POSTGRESQL")});
    }
    return {name.Unquoted(), name.offset, type};
  }

  void ParseColumn(CreateTable& table) {
    if (cursor_.LooksAt("UNIQUE (") || cursor_.LooksAt("FOREIGN KEY"))
      cursor_.Expected("a column, PRIMARY KEY or CHECK");
    const Token& name = cursor_.TakeName("a column");
    ColumnClause column = TakeColumn(name);
    while (true) {
      if (cursor_.Take("CONSTRAINT")) cursor_.TakeName("the constraint's name");
      if (cursor_.Take("NOT NULL")) {
        column.not_null = true;
      } else if (cursor_.LooksAt("PRIMARY KEY")) {
        BeginKey(table);
        table.key.push_back(name);
      } else if (!cursor_.Take("NULL") && !TakeCheck(table)) {
        break;
      }
    }
    table.columns.push_back(std::move(column));
  }

  static bool IsFirstOf(const Token& option, const Token& value, std::string_view first, std::string_view second) {
    const std::string choice = Lower(value.Unquoted());
    if (choice != first && choice != second)
      FailAt(value.offset, "{} is '{}' or '{}'", Lower(option.text), first, second);
    return choice == first;
  }

  CreateMaterializedView ParseMaterializedView(CreateMaterializedView view) {
    TakeOptions([&](const Token& option, const Token& value) {
      if (option.Is("time_column")) {
        view.time_column = value;
      } else if (option.Is("on_error")) {
        view.rejects_bad_rows = IsFirstOf(option, value, "reject", "fail");
      } else if (option.Is("min_interval")) {
        const std::optional<int64_t> ms = ParseDuration(Lower(value.Unquoted()));
        if (!ms) FailAt(value.offset, "min_interval is a duration, such as '10s' or '1h'");
        view.minimum_interval_ms = *ms;
      } else {
        FailAt(option.offset, "a materialized view's options are time_column, min_interval and on_error");
      }
    });
    cursor_.Expect("AS");
    view.query = cursor_.TakeUntil({}, "a query");
    return view;
  }

  CreateTask ParseTask(CreateTask task) {
    TaskOptions& options = task.options;
    std::optional<size_t> reject_offset;
    TakeOptions([&](const Token& option, const Token& value) {
      const std::string choice = Lower(value.Unquoted());
      const auto is_first_of = [&](std::string_view first, std::string_view second) {
        return IsFirstOf(option, value, first, second);
      };
      if (option.Is("engine")) {
        options.engine = is_first_of("ingot", "trino") ? "" : choice;
      } else if (option.Is("on_error")) {
        options.rejects_bad_rows = is_first_of("reject", "fail");
        if (options.rejects_bad_rows) reject_offset = value.offset;
      } else if (option.Is("unmatched")) {
        options.waits_for_partners = is_first_of("wait", "drop");
      } else if (option.Is("per_commit")) {
        options.is_per_commit = is_first_of("true", "false");
      } else if (option.Is("timeout")) {
        options.timeout_ms = ParseDuration(choice);
        if (options.timeout_ms.value_or(0) <= 0) FailAt(value.offset, "timeout is a duration, such as '90s' or '2h'");
      } else {
        FailAt(option.offset, "a task's options are on_error, unmatched, per_commit, timeout and engine");
      }
    });
    if (!options.engine.empty()) {
      if (reject_offset) FailAt(reject_offset, "a task on Trino cannot reject rows; use TRY in its query");
      options.rejects_bad_rows = false;
    }
    cursor_.Expect("AS");
    task.statement = cursor_.TakeUntil({}, "INSERT, MERGE, UPDATE or DELETE");
    // What a task may do with its windows is judged by Ingot's own functions and operators.
    if (InPostgresDialect(task.statement)) FailAt(task.statement.offset, "a task cannot be {}", kAsInPostgres);
    return task;
  }

  CreateTrigger ParseTrigger(CreateTrigger trigger) {
    cursor_.Expect("ON");
    if (cursor_.LooksAt("SCHEDULE") && !cursor_.LooksAt("SCHEDULE EXECUTE") && !cursor_.LooksAt("SCHEDULE .")) {
      cursor_.Expect("SCHEDULE");
      const Token& cron = cursor_.TakeAny("a schedule in quotes");
      if (cron.kind != TokenKind::kString) FailAt(cron.offset, "expected a schedule in quotes, as in '30 2 * * *'");
      trigger.schedule = cron.Unquoted();
      At(cron.offset, [&] { return Cron(trigger.schedule); });
    }
    if (trigger.schedule.empty() || cursor_.Take("OVER")) trigger.table = TakeName("a table");
    cursor_.Expect("EXECUTE");
    trigger.task = TakeName("a task");
    if (cursor_.Take("FROM")) {
      if (!cursor_.LooksAt("NOW") && !cursor_.LooksAt("BEGINNING")) cursor_.Expected("BEGINNING or NOW");
      trigger.start = cursor_.TakeAny("").Is("NOW") ? TriggerStart::kNow : TriggerStart::kBeginning;
    }
    return trigger;
  }

  int64_t TakeAlertDuration(std::string_view keyword, int64_t least_ms) {
    constexpr int64_t kLongestMs = 30 * 86'400'000LL;
    const Token& value = cursor_.TakeAny("a duration in quotes");
    const int64_t ms = value.kind == TokenKind::kString ? ParseDuration(Lower(value.Unquoted())).value_or(-1) : -1;
    if (ms < least_ms || ms > kLongestMs)
      FailAt(value.offset, "{} takes a duration in quotes, from '{}s' to '30d', such as '5m'", keyword,
             least_ms / 1000);
    return ms;
  }

  CreateAlert ParseAlert(CreateAlert alert) {
    cursor_.Expect("EVERY");
    alert.every_ms = TakeAlertDuration("EVERY", 1000);
    if (cursor_.Take("FOR")) alert.for_ms = TakeAlertDuration("FOR", 0);
    if (cursor_.Take("NOTIFY")) {
      const Token& receiver = cursor_.TakeAny("a receiver's name");
      alert.receiver = Lower(receiver.Unquoted());
      if ((!receiver.IsName() && receiver.kind != TokenKind::kString) || receiver.Is("AS") ||
          !IsReceiverName(alert.receiver))
        FailAt(receiver.offset,
               "NOTIFY takes the name of a receiver, which ingot serve --notify NAME=URL gives its address");
    }
    cursor_.Expect("AS");
    alert.query = cursor_.TakeUntil({}, "a query");
    return alert;
  }

  Definition ParseAlterTable() {
    const Name table = TakeName("a table");
    if (cursor_.Take("ADD")) return ParseAddColumn({table});
    if (cursor_.LooksAt("SET (")) return SetBronzeOptions{table, TakeBronzeOptions("SET (")};
    if (cursor_.Take("RENAME TO")) return RenameTable{table, TakeName("a name")};
    if (!cursor_.LooksAt("RENAME") && !cursor_.LooksAt("DROP") && !cursor_.LooksAt("ALTER"))
      cursor_.Expected("ADD COLUMN, DROP COLUMN, ALTER COLUMN, RENAME COLUMN, RENAME TO or SET (…)");
    const Token& action = cursor_.TakeAny("");
    cursor_.Take("COLUMN");
    const bool if_exists = action.Is("DROP") && cursor_.Take("IF EXISTS");
    const Token& column = cursor_.TakeName("a column");
    if (action.Is("DROP")) return DropColumn{table, column, if_exists};
    if (action.Is("RENAME")) {
      cursor_.Expect("TO");
      return RenameColumn{table, column, cursor_.TakeName("a name")};
    }
    cursor_.Take("SET DATA");
    cursor_.Expect("TYPE");
    return WidenColumn{table, column, cursor_.TakeUntil({"USING"}, "a type")};
  }

  AddColumn ParseAddColumn(AddColumn add) {
    cursor_.Take("COLUMN");
    if (cursor_.Take("IF NOT EXISTS")) add.if_exists = IfExists::kKeep;
    add.column = TakeColumn(cursor_.TakeName("a column"));
    cursor_.Take("NULL");
    if (!cursor_.AtEnd()) {
      FailAt(cursor_.offset(), "an added column has a name and a type only, as the rows already there read it as NULL");
    }
    return add;
  }

  Definition ParseAlterTrigger() {
    AlterTrigger alter = {.name = TakeName("a trigger")};
    if (cursor_.Take("ON")) alter.table = TakeName("a table");
    if (cursor_.Take("SUSPEND")) {
      alter.suspended = true;
    } else if (cursor_.Take("RESUME")) {
      alter.suspended = false;
    } else if (cursor_.Take("SET MINIMUM INTERVAL TO")) {
      const Token& seconds = cursor_.TakeAny("a number of seconds");
      alter.minimum_interval_ms = ParseDuration(std::string(seconds.text) + "s");
      if (seconds.kind != TokenKind::kNumber || !alter.minimum_interval_ms) {
        FailAt(seconds.offset, "expected a whole number of seconds");
      }
      if (!cursor_.Take("SECOND")) cursor_.Expect("SECONDS");
    } else {
      cursor_.Expected("SUSPEND, RESUME or SET MINIMUM INTERVAL TO");
    }
    return alter;
  }

  Definition ParseDrop() {
    Drop drop = {.kind = TakeObjectKind("")};
    drop.if_exists = cursor_.Take("IF EXISTS");
    drop.name = TakeName("a name");
    if (drop.kind == ObjectKind::kTrigger && cursor_.Take("ON")) drop.table = TakeName("a table");
    return drop;
  }

  Execute ParseExecute() {
    Execute execute = {.task = TakeName("a task")};
    for (bool more = cursor_.Take("USING"); more; more = cursor_.Take(",")) {
      const SqlText value = cursor_.TakeUntil({"AS"}, "a value");
      cursor_.Expect("AS");
      execute.arguments.push_back({Lower(cursor_.TakeAny("the parameter's name").Unquoted()), value});
    }
    return execute;
  }

  std::span<const Token> tokens_;
  TokenCursor cursor_;
};

}  // namespace

std::optional<TransactionControl> TakeTransactionControl(TokenCursor& cursor) {
  using enum TransactionControl::Verb;
  const auto named = [&](TransactionControl::Verb verb) {
    if (verb != kSavepoint) cursor.Take("SAVEPOINT");
    const Token& name = cursor.TakeName("a savepoint");
    return TransactionControl{verb, name.kind == TokenKind::kWord ? Lower(name.text) : name.Unquoted()};
  };
  if (cursor.Take("SAVEPOINT")) return named(kSavepoint);
  if (cursor.Take("RELEASE")) return named(kRelease);
  if (cursor.Take("START TRANSACTION")) return TransactionControl{kBegin};
  for (const auto& [word, verb] : {std::pair("BEGIN", kBegin),
                                   {"COMMIT", kCommit},
                                   {"END", kCommit},
                                   {"ROLLBACK", kRollback},
                                   {"ABORT", kRollback}}) {
    if (!cursor.Take(word)) continue;
    if (!cursor.Take("WORK")) cursor.Take("TRANSACTION");
    return verb == kRollback && cursor.Take("TO") ? named(kRollbackTo) : TransactionControl{verb};
  }
  return std::nullopt;
}

std::vector<Statement> ParseScript(std::string_view script) {
  const size_t start = script.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  const std::vector<Token> tokens = Tokenize({script.substr(start), start});
  std::vector<Statement> statements;
  for (auto begin = tokens.begin(); begin != tokens.end();) {
    const auto end = std::find_if(begin, tokens.end(), [](const Token& token) { return token.Is(";"); });
    if (begin != end) statements.push_back(StatementParser({begin, end}).Parse());
    begin = end == tokens.end() ? end : end + 1;
  }
  return statements;
}

}  // namespace ingot
