#include "front/pgwire/port_script.h"

#include <algorithm>
#include <format>

#include "base/core/text.h"
#include "engine/sql/dialect.h"
#include "engine/sql/postgres_text.h"
#include "engine/sql/statement.h"
#include "engine/sql/token_cursor.h"
#include "front/pgwire/limits.h"

namespace ingot::pgwire {
namespace {

using Edits = std::vector<PortScript::Edit>;

constexpr size_t kInlinedBytesMax = 2 * kMessageBytesMax;
constexpr auto kAdviceForIngotsMeaning = "end the statement with AS IN INGOT to give it Ingot's meaning";

void MarkAsPostgres(SqlText sql, Edits& edits) {
  if (!InPostgresDialect(sql)) edits.push_back({sql.offset + sql.text.size(), 0, std::format(" {}", kAsInPostgres)});
}

// So that a definition that means the same in both dialects is stored as it was written, and matches one from a file.
void MarkIfItDiffers(SqlText sql, bool is_expression, Edits& edits) {
  if (DiffersInPostgres(sql, is_expression)) MarkAsPostgres(sql, edits);
}

// FLOAT has eight bytes in PostgreSQL, and four in Ingot.
void WidenFloat(std::span<const Token> type, Edits& edits) {
  if (type.front().Is("FLOAT") && (type.size() == 1 || !type[1].Is("("))) edits.push_back({type.front().end(), 0, "8"});
}

void WidenFloatsOfCasts(std::span<const Token> tokens, Edits& edits) {
  for (size_t at = 1; at < tokens.size(); ++at) {
    const bool has_next = at + 1 < tokens.size();
    const bool ends_cast = tokens[at - 1].Is("AS") && has_next && (tokens[at + 1].Is(")") || tokens[at + 1].Is("["));
    if (tokens[at - 1].Is("::") || ends_cast || (has_next && tokens[at + 1].kind == TokenKind::kString))
      WidenFloat(tokens.subspan(at), edits);
  }
}

void EditColumnType(SqlText type, Edits& edits, bool is_altered = false) {
  const std::vector<Token> tokens = Tokenize(type);
  const bool varies = tokens.size() > 1 && tokens[1].Is("VARYING");
  if (!varies && (tokens[0].Is("CHAR") || tokens[0].Is("CHARACTER") || tokens[0].Is("NCHAR")))
    postgres::RefuseFeature("char(n)", "use varchar", type.offset);
  WidenFloat(tokens, edits);
  const bool has_length = (varies || tokens[0].Is("varchar")) && type.text.contains('(');
  if (has_length && type.text.contains('['))
    postgres::RefuseFeature("an array of varchar(n)", "use text[]", type.offset);
  // The words make a length count. A new type may also take one away.
  if (has_length || is_altered) MarkAsPostgres(type, edits);
}

template <typename Form>
void EditDefinition(const Form& definition, Edits& edits) {
  if constexpr (std::is_same_v<Form, CreateTable>) {
    for (const ColumnClause& column : definition.columns) EditColumnType(column.type, edits);
    for (const SqlText& check : definition.checks) MarkIfItDiffers(check, /*is_expression=*/true, edits);
  } else if constexpr (std::is_same_v<Form, AddColumn>) {
    EditColumnType(definition.column.type, edits);
  } else if constexpr (std::is_same_v<Form, WidenColumn>) {
    EditColumnType(definition.type, edits, /*is_altered=*/true);
  } else if constexpr (std::is_same_v<Form, CreateTask>) {
    if (DiffersInPostgres(definition.statement, /*is_expression=*/false)) {
      postgres::RefuseFeature("a task whose SQL may mean something else to Ingot", kAdviceForIngotsMeaning,
                              definition.statement.offset);
    }
  } else if constexpr (requires { definition.query; }) {
    MarkIfItDiffers(definition.query, /*is_expression=*/false, edits);
  }
}

// A parameter without a type is like a literal, whose meaning the dialect settles while it parses.
void InlineDoubtfulText(std::span<const Token> tokens, const Arguments& parameters, Edits& edits) {
  size_t bytes = 0;
  for (const Token& token : tokens) {
    const auto value = token.kind == TokenKind::kParameter ? parameters.find(token.Unquoted()) : parameters.end();
    if (value == parameters.end() || !value->second.starts_with('\'')) continue;
    if (!postgres::DependsOnDialect(Token{TokenKind::kString, value->second, 0}.Unquoted())) continue;
    // One parameter may stand in many places.
    bytes += value->second.size();
    if (bytes > kInlinedBytesMax)
      Fail(ErrorKind::kLimit, "with its parameters, the statement has more than {}", ByteSize(kInlinedBytesMax));
    edits.push_back({token.offset, token.text.size(), " " + value->second + " "});
  }
}

// Offsets are in `sql`, which is one statement.
void EditStatement(SqlText sql, const Arguments& parameters, Edits& edits) {
  const std::vector<Token> tokens = Tokenize(sql);
  if (const size_t kept = WithoutAsInIngot(tokens).size(); kept < tokens.size())
    return edits.push_back({tokens[kept].offset, tokens.back().end() - tokens[kept].offset, ""});
  const Statement statement = ParseScript(sql.text).at(0);
  const auto* definition = std::get_if<Definition>(&statement.body);
  const auto* task = definition != nullptr ? std::get_if<CreateTask>(definition) : nullptr;
  if (task != nullptr && !task->options.engine.empty()) return;
  WidenFloatsOfCasts(tokens, edits);
  if (definition != nullptr) {
    std::visit([&](const auto& form) { EditDefinition(form, edits); }, *definition);
  } else if (const auto* execute = std::get_if<Execute>(&statement.body)) {
    for (const Execute::Argument& argument : execute->arguments) {
      if (DiffersInPostgres(argument.value, /*is_expression=*/true)) {
        postgres::RefuseFeature("an argument that may mean something else to Ingot", kAdviceForIngotsMeaning,
                                argument.value.offset);
      }
    }
  } else if (std::holds_alternative<Select>(statement.body) || std::holds_alternative<Write>(statement.body)) {
    InlineDoubtfulText(tokens, parameters, edits);
    MarkAsPostgres(sql, edits);
  }
}

}  // namespace

PortScript::PortScript(std::string_view sql, const Arguments& parameters) {
  const std::vector<Token> tokens = Tokenize({sql});
  for (auto begin = tokens.begin(); begin != tokens.end();) {
    const auto end = std::find_if(begin, tokens.end(), [](const Token& token) { return token.Is(";"); });
    if (begin != end) {
      const SqlText statement = TextOf({begin, end});
      const size_t known = edits_.size();
      try {
        EditStatement({statement.text}, parameters, edits_);
      } catch (const Error& error) {
        throw Error(error.kind(), error.what(), statement.offset + error.position().value_or(0));
      }
      for (Edit& edit : std::span(edits_).subspan(known)) edit.offset += statement.offset;
    }
    begin = end == tokens.end() ? end : end + 1;
  }
  std::ranges::stable_sort(edits_, {}, &Edit::offset);
  size_t copied = 0;
  for (const Edit& edit : edits_) {
    text_.append(sql.substr(copied, edit.offset - copied)).append(edit.inserted);
    copied = edit.offset + edit.removed_bytes;
  }
  text_ += sql.substr(copied);
}

size_t PortScript::OriginalPosition(size_t position) const {
  for (const Edit& edit : edits_) {
    if (position < edit.offset) break;
    if (position < edit.offset + edit.inserted.size()) return edit.offset;
    position = position + edit.removed_bytes - edit.inserted.size();
  }
  return position;
}

std::span<const Token> WithoutAsInIngot(std::span<const Token> statement) {
  constexpr size_t kWords = 3;
  const bool has_words = statement.size() > kWords && TokenCursor(statement.last(kWords)).LooksAt("AS IN INGOT");
  return has_words ? statement.first(statement.size() - kWords) : statement;
}

}  // namespace ingot::pgwire
