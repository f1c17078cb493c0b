#include "front/pgwire/jobs.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "engine/dml/load.h"
#include "engine/query/parameter_inference.h"
#include "engine/sql/names.h"
#include "front/lake/lake.h"
#include "front/lake/transaction.h"
#include "front/lake/writes.h"
#include "front/pgwire/catalog_rows.h"
#include "front/pgwire/copy.h"
#include "front/pgwire/parameter_values.h"
#include "front/pgwire/port_script.h"
#include "front/pgwire/translation.h"
#include "refine/task/task_runner.h"
#include "storage/auth/audit.h"

namespace ingot::pgwire {
namespace {

Type TypeOf(const ResultColumn& column) {
  if (!column.type.empty()) return Type::For(column.type);
  return Type::For(column.kind == CellKind::kBoolean ? "BOOLEAN" : column.kind == CellKind::kJson ? "JSON" : "VARCHAR");
}

std::vector<Field> FieldsOf(std::span<const ResultColumn> columns) {
  std::vector<Field> fields;
  for (const ResultColumn& column : columns) fields.push_back({column.name, TypeOf(column)});
  return fields;
}

// The values of parameters can give a column another type than the samples did.
bool CanBeSentAs(const Field& actual, const Field& promised) {
  const Kind from = actual.type.scalar->kind;
  const Kind to = promised.type.scalar->kind;
  if (actual.type == promised.type) return true;
  if (to == Kind::kText && !promised.type.is_array) return from != Kind::kBytes;
  return actual.type.IsNumber() && promised.type.IsNumber() && (to != Kind::kInteger || from == Kind::kInteger);
}

// Takes a script's results and warnings.
class Replies final : public ResultSink, public Reporter {
 public:
  Replies(const Script& script, const Settings& settings, const MessageWriter& write)
      : script_(script), settings_(settings), write_(write) {}

  Form form() const override { return Form::kTextAndBytes; }

  void Begin(std::span<const ResultColumn> columns) override {
    CompleteSilentStatements();
    fields_ = FieldsOf(columns);
    if (script_.promised) {
      // Drivers know these words, and prepare the statement again.
      if (!std::ranges::equal(fields_, *script_.promised, CanBeSentAs))
        Refuse(state::kNotSupported, "cached plan must not change result type");
      fields_ = *script_.promised;
    }
    for (const auto& [field, format] : std::views::zip(fields_, FormatsFor(script_.formats, fields_.size(), "column")))
      field.format = format;
    PutRowDescription(fields_, message_);
    Send();
    rows_ = 0;
  }

  void Row(ResultRow row) override {
    PutDataRow(fields_, row, message_);
    Send();
    ++rows_;
  }

  void End() override { Complete(std::format(" {}", rows_)); }

  void Wrote(int64_t rows) override {
    CompleteSilentStatements();
    Complete(std::format(" {}", rows));
  }

  void Note(std::string_view message) override {
    Problem notice = Problem::Warning(message, state::kSuccess);
    notice.severity = "NOTICE";
    if (settings_.shows_stats()) Tell(notice);
  }

  void Warn(std::string_view message) override {
    if (settings_.shows_warnings()) Tell(Problem::Warning(message));
  }

  void Failure(std::string_view message) override { failures_.emplace_back(message); }

  void WarnOfFailures() {
    for (const std::string& failure : std::exchange(failures_, {}))
      Warn("the transaction was committed, but " + failure);
  }

  void Finish() {
    while (done_ < script_.requests.size()) Complete("");
    if (!failures_.empty()) Refuse(state::kTaskFailed, "the statements were applied, but {}", Join(failures_, "; "));
  }

 private:
  void Send() {
    write_(message_);
    message_.clear();
  }

  void Tell(const Problem& notice) {
    std::string message;
    PutProblem(notice, message);
    write_(message);
  }

  void Complete(const std::string& count) {
    PutCommandComplete(script_.requests.at(done_++).tag + count, message_);
    Send();
  }

  // The sink hears nothing of these, but they have run if a later statement has.
  void CompleteSilentStatements() {
    using enum Request::Kind;
    while (script_.requests.at(done_).kind == kDefinition || script_.requests.at(done_).kind == kExecute) Complete("");
  }

  const Script& script_;
  const Settings& settings_;
  const MessageWriter& write_;
  std::vector<Field> fields_;
  std::string message_;
  size_t done_ = 0;
  int64_t rows_ = 0;
  std::vector<std::string> failures_;
};

class ColumnsSink final : public ResultSink {
 public:
  void Begin(std::span<const ResultColumn> given) override { columns.assign(given.begin(), given.end()); }

  std::vector<ResultColumn> columns;
};

// Calls `use` with the script as Ingot's SQL, and moves the position of an error to the client's text.
template <typename Use>
void WithIngotSql(const Script& script, const Caller& caller, Lake& lake, const Use& use) {
  const size_t offset = script.requests.front().sql.offset;
  const SqlText last = script.requests.back().sql;
  const std::string sql = WithoutPublicSchema(
      std::string_view(*script.sql).substr(offset, last.offset + last.text.size() - offset), *caller.definitions);
  const ColumnsOfView columns_of = [&](const std::string& query) {
    return lake.Describe(query, {}, caller.transaction.get());
  };
  const std::optional<std::string> translated =
      script.requests.front().needs_translation
          ? Translate(sql, CatalogRows(*caller.definitions, caller.rights, caller.settings, columns_of))
          : std::nullopt;
  std::optional<PortScript> for_ingot;
  try {
    use(for_ingot.emplace(translated ? *translated : sql, script.parameters).text());
  } catch (const StateError&) {
    throw;
  } catch (const Error& error) {
    if (!error.position() || translated) throw Error(error.kind(), error.what());
    const size_t position = for_ingot ? for_ingot->OriginalPosition(*error.position()) : *error.position();
    throw Error(error.kind(), error.what(), offset + position);
  }
}

// As in PostgreSQL, a parameter that nothing gives a type to is text.
void CompleteTypes(Lake& lake, const Caller& caller, const std::string& sql, std::vector<std::optional<Type>>& types) {
  std::vector<std::string> untyped;
  Arguments samples;
  for (const auto& [index, type] : std::views::enumerate(types)) {
    if (!type) untyped.push_back(std::to_string(index + 1));
    if (type) samples[std::to_string(index + 1)] = SampleOf(type);
  }
  if (untyped.empty()) return;
  Engine engine = lake.EngineForCaller();
  const Snapshot snapshot = caller.transaction ? caller.transaction->Pin(lake.catalog()) : lake.catalog().Pin();
  const auto found = TypesOfParameters(engine, snapshot, {sql}, untyped, samples);
  for (const auto& [index, type] : std::views::enumerate(types)) {
    const auto name = found.find(std::to_string(index + 1));
    if (!type) type = name != found.end() ? Type::Named(name->second) : std::nullopt;
    if (!type) type = Type::Named("text");
  }
}

// A sample can be wrong where a value is read while binding, and NULL where it makes a type vague.
std::vector<ResultColumn> ColumnsOfQuery(Lake& lake, const Caller& caller, const std::string& sql,
                                         std::span<const std::optional<Type>> types) {
  Arguments samples;
  Arguments nulls;
  for (const auto& [index, type] : std::views::enumerate(types)) {
    samples[std::to_string(index + 1)] = SampleOf(type);
    nulls[std::to_string(index + 1)] = ConstantFor(type, Format::kText, std::nullopt);
  }
  try {
    return lake.Describe(sql, samples, caller.transaction.get());
  } catch (const Error&) {
    if (types.empty()) throw;
    return lake.Describe(sql, nulls, caller.transaction.get());
  }
}

Table TableOfCopy(const Lake& lake, const Caller& caller, const CopyFrom& copy) {
  const Snapshot snapshot = caller.transaction ? caller.transaction->Pin(lake.catalog()) : lake.catalog().Pin();
  const Definitions& definitions = *snapshot.definitions;
  const std::string name(StripBlanks(WithoutPublicSchema(NameInSql(copy.table), definitions)));
  caller.rights.RequireWriting("write rows");
  caller.rights.RequireTable(ParseName(name));
  return TableToLoad(definitions, ParseName(name), {});
}

}  // namespace

Job OpeningOfCopy(Script script, Caller caller) {
  return [script = std::move(script), caller = std::move(caller)](const Lake& lake, Cancellation& /*cancellation*/,
                                                                  const MessageWriter& write) {
    const CopyFrom& copy = *script.requests.front().copy;
    std::string message;
    PutCopyIn(ColumnsToCopy(copy, TableOfCopy(lake, caller, copy)).size(), message);
    write(message);
  };
}

Job CopyingOf(Script script, Caller caller, std::string data) {
  const auto upload = std::make_shared<Upload>(Upload{.body = std::move(data)});
  return [script = std::move(script), caller = std::move(caller), upload](const Lake& whole, Cancellation& cancellation,
                                                                          const MessageWriter& write) {
    audit::ExpectStatements({script.requests.front().sql.text});
    Replies replies(script, caller.settings, write);
    Lake lake = whole.For(replies, caller.rights, &cancellation);
    const CopyFrom& copy = *script.requests.front().copy;
    upload->table = TableOfCopy(lake, caller, copy).name;
    upload->read_sheet = std::bind_front(ReadCopyData, copy);
    replies.Wrote(UploadRows(lake, *upload, {.transaction = caller.transaction.get()}));
    replies.Finish();
  };
}

Job RunningOf(Script script, Caller caller) {
  return [script = std::move(script), caller = std::move(caller)](const Lake& whole, Cancellation& cancellation,
                                                                  const MessageWriter& write) {
    const auto text = [](const Request& request) { return request.sql.text; };
    audit::ExpectStatements(script.requests | std::views::transform(text) | std::ranges::to<std::vector>(),
                            audit::ArgumentsOf(script.parameters));
    Replies replies(script, caller.settings, write);
    Lake lake = whole.For(replies, caller.rights, &cancellation);
    ScriptOptions options = {.stats = caller.settings.shows_stats(), .parameters = script.parameters};
    options.locates_errors = false;
    options.transaction = caller.transaction.get();
    WithIngotSql(script, caller, lake, [&](const std::string& sql) { lake.Sql(sql, options, replies); });
    replies.Finish();
  };
}

Job CommittingOf(Caller caller) {
  return [caller = std::move(caller)](const Lake& whole, Cancellation& cancellation, const MessageWriter& write) {
    audit::ExpectStatements({"COMMIT"});
    const Script script = {.requests = {{.kind = Request::Kind::kCommand, .tag = "COMMIT"}}};
    Replies replies(script, caller.settings, write);
    Lake lake = whole.For(replies, caller.rights, &cancellation);
    const std::set<int64_t> written = caller.transaction->Control({TransactionControl::Verb::kCommit});
    // To a client, an error would mean that nothing was committed.
    try {
      TaskRunner tasks(lake.Tasks(), replies, lake.rights());
      if (!written.empty()) tasks.RunDue(written);
      tasks.ReportTotals();
    } catch (const Error& error) {
      replies.Failure(error.what());
    }
    replies.WarnOfFailures();
    replies.Finish();
  };
}

Job DescribingOf(Script script, Caller caller, std::vector<std::optional<Type>>& parameter_types,
                 std::vector<Field>& fields) {
  return [script = std::move(script), caller = std::move(caller), &types = parameter_types, &fields](
             const Lake& whole, Cancellation& cancellation, const MessageWriter& /*write*/) {
    const MessageWriter nowhere = [](std::string_view /*messages*/) {};
    Replies silence(script, caller.settings, nowhere);
    Lake lake = whole.For(silence, caller.rights, &cancellation);
    ColumnsSink sink;
    WithIngotSql(script, caller, lake, [&](const std::string& sql) {
      const Request::Kind kind = script.requests.front().kind;
      if (kind != Request::Kind::kExecute) CompleteTypes(lake, caller, sql, types);
      if (kind == Request::Kind::kQuery) {
        sink.columns = ColumnsOfQuery(lake, caller, sql, types);
      } else if (script.requests.front().ReturnsRows()) {
        ScriptOptions options;
        options.locates_errors = false;
        options.transaction = caller.transaction.get();
        // Every EXPLAIN has the same columns, and EXPLAIN ANALYZE would run its query.
        lake.Sql(kind == Request::Kind::kExplain ? "EXPLAIN SELECT 1" : sql, options, sink);
      }
    });
    fields = FieldsOf(sink.columns);
  };
}

}  // namespace ingot::pgwire
