#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/sql/tokenizer.h"
#include "storage/catalog/definitions.h"
#include "storage/catalog/table.h"

// Statements as Ingot parses them: the queries and expressions inside stay text, for DuckDB's parser. Every SqlText
// points into the script that was parsed.
namespace ingot {

class TokenCursor;

enum class IfExists { kMustMatch, kKeep, kReplace };

// A name in lower case, its parts joined by dots.
struct Name {
  std::string text;
  size_t offset = 0;
};

struct Select {};

// INSERT, MERGE, UPDATE or DELETE.
struct Write {};

struct ColumnClause {
  std::string name;
  size_t offset = 0;
  SqlText type;
  bool not_null = false;
};

// Those that are given.
struct BronzeOptions {
  std::optional<bool> is_shredded;
  std::optional<std::string> time_path;  // Empty for none.
};

struct CreateTable {
  Name name;
  IfExists if_exists = IfExists::kMustMatch;
  std::optional<TableKind> fixed_kind;  // Bronze or telemetry, whose columns are given.
  std::vector<ColumnClause> columns;
  std::vector<Token> key;
  std::vector<SqlText> checks;
  std::optional<Token> time_column;
  BronzeOptions bronze;
};

struct SetBronzeOptions {
  Name table;
  BronzeOptions options;
};

// The definition alone. An INSERT of its query follows it.
struct CreateTableAs {
  Name name;
  IfExists if_exists = IfExists::kMustMatch;
  SqlText query;
};

struct RenameTable {
  Name table;
  Name name;
};

struct RenameColumn {
  Name table;
  Token column;
  Token name;
};

struct DropColumn {
  Name table;
  Token column;
  bool if_exists = false;
};

struct WidenColumn {
  Name table;
  Token column;
  SqlText type;
};

struct AddColumn {
  Name table;
  IfExists if_exists = IfExists::kMustMatch;
  ColumnClause column;
};

struct CreateView {
  Name name;
  IfExists if_exists = IfExists::kMustMatch;
  SqlText query;
};

struct CreateMaterializedView {
  Name name;
  IfExists if_exists = IfExists::kMustMatch;
  std::optional<Token> time_column;
  int64_t minimum_interval_ms = 0;
  bool rejects_bad_rows = true;
  SqlText query;
};

struct CreateTask {
  Name name;
  IfExists if_exists = IfExists::kMustMatch;
  TaskOptions options;
  SqlText statement;
};

enum class TriggerStart { kUnsaid, kBeginning, kNow };

struct CreateTrigger {
  Name name;
  IfExists if_exists = IfExists::kMustMatch;
  std::optional<Name> table;
  std::string schedule;
  Name task;
  TriggerStart start = TriggerStart::kUnsaid;
};

struct AlterTrigger {
  Name name;
  std::optional<Name> table;
  std::optional<bool> suspended;
  std::optional<int64_t> minimum_interval_ms;
};

struct CreateAlert {
  Name name;
  IfExists if_exists = IfExists::kMustMatch;
  int64_t every_ms = 0;
  int64_t for_ms = 0;
  std::string receiver;  // Empty for all.
  SqlText query;
};

enum class ObjectKind { kTable, kView, kTask, kTrigger, kMaterializedView, kAlert };

struct Drop {
  ObjectKind kind = ObjectKind::kTable;
  Name name;
  std::optional<Name> table;  // Of a trigger.
  bool if_exists = false;
};

using Definition = std::variant<CreateTable, CreateTableAs, SetBronzeOptions, RenameTable, AddColumn, RenameColumn,
                                DropColumn, WidenColumn, CreateView, CreateMaterializedView, CreateTask, CreateTrigger,
                                AlterTrigger, CreateAlert, Drop>;

struct Execute {
  struct Argument {
    std::string name;
    SqlText value;
  };

  Name task;
  std::vector<Argument> arguments;
};

struct ShowAll {
  ObjectKind kind = ObjectKind::kTable;
};

struct ShowCreate {
  ObjectKind kind = ObjectKind::kTable;
  Name name;
};

struct Describe {
  Name name;
};

struct ExplainView {
  Name name;
};

struct TransactionControl {
  enum class Verb { kBegin, kCommit, kRollback, kSavepoint, kRelease, kRollbackTo };

  Verb verb = Verb::kBegin;
  std::string savepoint;
};

// Takes one, if it is next. It leaves the modes that may follow BEGIN.
std::optional<TransactionControl> TakeTransactionControl(TokenCursor& cursor);

struct Statement {
  SqlText sql;
  std::variant<Select, Write, Definition, Execute, ShowAll, ShowCreate, Describe, ExplainView, TransactionControl> body;
};

// Splits a script at its semicolons and parses each statement.
std::vector<Statement> ParseScript(std::string_view script);

}  // namespace ingot
