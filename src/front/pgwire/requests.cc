#include "front/pgwire/requests.h"

#include <algorithm>
#include <array>

#include "base/core/text.h"
#include "engine/sql/statement.h"
#include "engine/sql/token_cursor.h"
#include "front/pgwire/copy.h"
#include "front/pgwire/cursors.h"
#include "front/pgwire/port_script.h"
#include "front/pgwire/problem.h"
#include "front/pgwire/settings.h"
#include "front/pgwire/translation.h"

namespace ingot::pgwire {
namespace {

using Verb = Command::Verb;

constexpr auto kUnsupported = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"PREPARE", "drivers prepare statements with the extended protocol"},
    {"LISTEN", "ingot tail follows a table"},
    {"NOTIFY", "ingot tail follows a table"},
});

class CommandParser {
 public:
  explicit CommandParser(std::span<const Token> tokens) : cursor_(tokens) {}

  // False if the statement is not a command.
  bool Parse(Request& request) {
    if (!ParseTransactionControl() && !ParseSetting() && !ParseCleanUp()) return false;
    cursor_.ExpectEnd();
    request.kind = Request::Kind::kCommand;
    request.tag = tag_;
    request.command = std::move(command_);
    return true;
  }

 private:
  bool Begins(std::string_view words, Verb verb, std::string_view tag = {}) {
    if (!cursor_.Take(words)) return false;
    command_.verb = verb;
    tag_ = tag.empty() ? words : tag;
    return true;
  }

  std::string TakeName(std::string_view what) {
    const Token& name = cursor_.TakeName(what);
    return name.kind == TokenKind::kWord ? Lower(name.text) : name.Unquoted();
  }

  std::string TakeNameOrAll(std::string_view what) {
    if (!cursor_.Take("ALL")) return TakeName(what);
    tag_ += " ALL";
    return "";
  }

  std::string TakeSettingName() {
    if (cursor_.Take("TIME ZONE")) return "TimeZone";
    if (cursor_.Take("TRANSACTION ISOLATION LEVEL")) return "transaction_isolation";
    if (cursor_.Take("SESSION AUTHORIZATION")) return "session_authorization";
    if (cursor_.Take("NAMES")) return "client_encoding";
    std::string name = TakeName("a setting");
    while (cursor_.Take(".")) name += "." + TakeName("a setting");
    return name;
  }

  std::optional<std::string> TakeSettingValue() {
    if (cursor_.Take("DEFAULT") || cursor_.Take("LOCAL")) return std::nullopt;
    std::string value = cursor_.TakeAny("a value").Unquoted();
    while (!cursor_.AtEnd()) value += cursor_.Take(",") ? ", " : cursor_.TakeAny("").Unquoted();
    return value;
  }

  void TakeTransactionModes(const std::string& prefix) {
    while (!cursor_.AtEnd()) {
      if (cursor_.Take("ISOLATION LEVEL")) {
        std::string level = TakeName("an isolation level");
        if (level != "serializable") level += " " + TakeName("an isolation level");
        command_.assignments.push_back({prefix + "isolation", level});
      } else if (const bool only = cursor_.Take("READ ONLY"); only || cursor_.Take("READ WRITE")) {
        command_.assignments.push_back({prefix + "read_only", only ? "on" : "off"});
      } else if (!cursor_.Take(",") && !cursor_.Take("DEFERRABLE") && !cursor_.Take("NOT DEFERRABLE")) {
        cursor_.Expected("ISOLATION LEVEL, READ ONLY or READ WRITE");
      }
    }
  }

  bool ParseTransactionControl() {
    // In the order of TransactionControl's.
    constexpr auto kVerbs = std::to_array<std::pair<Verb, std::string_view>>({{Verb::kBegin, "BEGIN"},
                                                                              {Verb::kCommit, "COMMIT"},
                                                                              {Verb::kRollback, "ROLLBACK"},
                                                                              {Verb::kSavepoint, "SAVEPOINT"},
                                                                              {Verb::kRelease, "RELEASE"},
                                                                              {Verb::kRollbackTo, "ROLLBACK"}});
    const bool starts = cursor_.LooksAt("START");
    const std::optional<TransactionControl> control = TakeTransactionControl(cursor_);
    if (!control) return false;
    std::tie(command_.verb, tag_) = kVerbs.at(std::to_underlying(control->verb));
    if (starts) tag_ = "START TRANSACTION";
    command_.name = control->savepoint;
    if (command_.verb == Verb::kBegin) TakeTransactionModes("transaction_");
    return true;
  }

  bool ParseSetting() {
    if (Begins("RESET ALL", Verb::kResetAll, "RESET") || Begins("SHOW ALL", Verb::kShow, "SELECT")) return true;
    if (Begins("SHOW", Verb::kShow, "SELECT")) {
      command_.name = TakeSettingName();
      // SHOW TABLES and the like are Ingot's.
      return Settings::Has(command_.name) || command_.name.contains('_');
    }
    if (Begins("RESET", Verb::kSet)) {
      command_.assignments.push_back({TakeSettingName()});
    } else if (Begins("SET SESSION CHARACTERISTICS AS TRANSACTION", Verb::kSet, "SET")) {
      TakeTransactionModes("default_transaction_");
    } else if (Begins("SET TRANSACTION", Verb::kSetLocal, "SET")) {
      TakeTransactionModes("transaction_");
    } else if (Begins("SET LOCAL", Verb::kSetLocal, "SET") || Begins("SET", Verb::kSet)) {
      if (!cursor_.LooksAt("SESSION AUTHORIZATION")) cursor_.Take("SESSION");
      std::string name = TakeSettingName();
      if (name.starts_with("transaction_")) command_.verb = Verb::kSetLocal;
      if (!cursor_.Take("=")) cursor_.Take("TO");
      command_.assignments.push_back({std::move(name), TakeSettingValue()});
    } else {
      return false;
    }
    return true;
  }

  // What pools send before they reuse a connection.
  bool ParseCleanUp() {
    if (Begins("DEALLOCATE PREPARE", Verb::kDeallocate, "DEALLOCATE") || Begins("DEALLOCATE", Verb::kDeallocate) ||
        Begins("CLOSE", Verb::kClose, "CLOSE CURSOR")) {
      command_.name = TakeNameOrAll("a name or ALL");
      return true;
    }
    return Begins("DISCARD ALL", Verb::kDiscardAll) || Begins("UNLISTEN *", Verb::kNothing, "UNLISTEN");
  }

  TokenCursor cursor_;
  Command command_;
  std::string tag_;
};

// The first of `words` that stands outside brackets.
std::string FirstOf(std::span<const Token> tokens, std::initializer_list<std::string_view> words) {
  for (int depth = 0; const Token& token : tokens) {
    depth += DepthChange(token);
    const auto* word = std::ranges::find_if(words, [&](std::string_view one) { return token.Is(one); });
    if (depth == 0 && word != words.end()) return std::string(*word);
  }
  return "";
}

Statement ParseAt(SqlText sql) {
  try {
    return ParseScript(sql.text).at(0);
  } catch (const Error& error) {
    throw Error(error.kind(), error.what(), sql.offset + error.position().value_or(0));
  }
}

Request ParseRequest(std::span<const Token> tokens) {
  // Grafana shows rows only under this tag, so SHOW and EXPLAIN have it too.
  Request request = {.sql = TextOf(tokens), .tag = "SELECT"};
  if (CommandParser(tokens).Parse(request) || ParseCursorRequest(tokens, request)) return request;
  if (tokens.front().Is("COPY"))
    return {.kind = Request::Kind::kCopy,
            .sql = request.sql,
            .tag = "COPY",
            .copy = std::make_shared<CopyFrom>(ParseCopy(tokens))};
  for (const auto& [word, advice] : kUnsupported) {
    if (tokens.front().Is(word)) Refuse(state::kNotSupported, "Ingot has no {}; {}", word, advice);
  }
  if (request.sql.text.starts_with(kByteOrderMark)) FailAt(request.sql.offset, "the SQL has a byte order mark");
  const Statement statement = ParseAt(TextOf(WithoutAsInIngot(tokens)));
  if (std::holds_alternative<Select>(statement.body)) {
    request.kind = tokens.front().Is("EXPLAIN") ? Request::Kind::kExplain : Request::Kind::kQuery;
    request.needs_translation = request.kind == Request::Kind::kQuery && MayNeedTranslation(tokens);
  } else if (std::holds_alternative<Definition>(statement.body)) {
    request.kind = Request::Kind::kDefinition;
    request.tag = FirstOf(tokens, {"CREATE", "ALTER", "DROP"}) + " " +
                  FirstOf(tokens, {"TABLE", "MATERIALIZED", "VIEW", "TASK", "TRIGGER", "ALERT"});
    if (request.tag.ends_with("MATERIALIZED")) request.tag += " VIEW";
  } else if (std::holds_alternative<Execute>(statement.body)) {
    request.kind = Request::Kind::kExecute;
    request.tag = "EXECUTE";
  } else if (const std::string verb = FirstOf(tokens, {"INSERT", "MERGE", "UPDATE", "DELETE"});
             std::holds_alternative<Write>(statement.body) || tokens.front().Is(verb)) {
    request.kind = Request::Kind::kWrite;
    request.tag = verb == "INSERT" ? "INSERT 0" : verb;
  } else {
    request.kind = Request::Kind::kListing;
  }
  return request;
}

}  // namespace

bool Request::ReturnsRows() const {
  if (UsesCursor()) return kind == Kind::kFetch;
  return kind == Kind::kCommand ? command.verb == Verb::kShow : !ChangesLake();
}

std::vector<Request> ParseRequests(std::string_view sql) {
  std::vector<Request> requests;
  try {
    const size_t start = sql.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    const std::vector<Token> tokens = Tokenize({sql.substr(start), start});
    for (auto begin = tokens.begin(); begin != tokens.end();) {
      const auto end = std::find_if(begin, tokens.end(), [](const Token& token) { return token.Is(";"); });
      if (begin != end) requests.push_back(ParseRequest({begin, end}));
      begin = end == tokens.end() ? end : end + 1;
    }
  } catch (const StateError&) {
    throw;
  } catch (const Error& error) {
    throw StateError(IsValidUtf8(sql) ? state::kSyntaxError : state::kBadEncoding, error.what(), error.position());
  }
  return requests;
}

}  // namespace ingot::pgwire
