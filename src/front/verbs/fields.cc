#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>

#include "base/core/decimal.h"
#include "base/core/text.h"
#include "base/core/time.h"
#include "base/json/extractor.h"
#include "base/json/strings.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/field_survey.h"

namespace ingot {
namespace {

bool HasTimes(const JsonField& field) {
  return field.types.contains("timestamp") || (field.has_only_numbers && ParseEpochTime(field.example));
}

// A time that most lines have, and by its name that of the event. Null if there is none.
const JsonField* LikelyTimeOf(const FieldSurvey& survey) {
  constexpr auto kUsualNames = std::to_array<std::string_view>({"timestamp", "@timestamp", "time", "ts"});
  const auto rank = [&](const JsonField& field) {
    const std::string name = Lower(field.keys.back());
    const bool is_usual = std::ranges::contains(kUsualNames, name);
    // Any large number could be an epoch time.
    const bool is_time = HasTimes(field) && (!field.has_only_numbers || is_usual || name.contains("time"));
    return std::tuple(is_time && 2 * field.rows > survey.rows, is_usual, -std::ssize(field.keys), field.rows);
  };
  const auto best = std::ranges::max_element(survey.fields, {}, rank);
  return best != survey.fields.end() && std::get<0>(rank(*best)) ? &*best : nullptr;
}

void AdviseOnTime(const FieldSurvey& survey, Console& terminal) {
  const Table& table = survey.table;
  if (!table.holds_lines() || survey.rows == 0) return;
  if (!table.time_path.empty()) {
    // The survey does not go into arrays.
    const JsonPath path = ParseJsonPath(table.time_path);
    const auto has_it = [&](const JsonField& field) {
      const bool leads_there =
          field.keys.size() <= path.size() &&
          std::ranges::equal(JsonPath(field.keys.begin(), field.keys.end()), std::span(path).first(field.keys.size()));
      return leads_there && (field.keys.size() == path.size() ? HasTimes(field) : field.types.contains("array"));
    };
    if (std::ranges::any_of(survey.fields, has_it)) return;
    terminal.Note(std::format("none of these lines has a time at {}, so they go by their arrival", table.time_path));
  }
  if (const JsonField* time = LikelyTimeOf(survey)) {
    terminal.Note(std::format("to search and explore its lines by their own time: ALTER TABLE {} SET (time = {})",
                              NameInSql(table.name), QuoteString(time->Path())));
  }
}

struct FieldsVerb final : Verb {
  std::string table;
  bool as_sql = false;
  int64_t sample = 100'000;

  void Declare(OptionList& options) override {
    options.Table(table);
    options.Flag("--sql", as_sql, "Print a materialized view that makes columns of them").Sent("as_sql");
    options.Count("--sample", sample, "Look at this many of the newest rows (default 100000)").Sent("sample");
  }

  void Run(const Command& command) override {
    Lake lake = command.Open(IfMissing::kFail);
    const FieldSurvey survey = SurveyFields(lake, ParseName(table), sample);
    if (as_sql && !command.invocation.is_route) return command.terminal.Write(StarterSql(survey));
    TextResult list = {.columns = {{"column"},
                                   {"path"},
                                   {"types"},
                                   {"rows", CellKind::kNumber},
                                   {"frequency", CellKind::kNumber},
                                   {"example"}}};
    for (const JsonField& field : survey.fields) {
      list.rows.push_back({field.column, field.Path(), Join(field.types, ", "), std::to_string(field.rows),
                           std::format("{:.3g}", static_cast<double>(field.rows) / static_cast<double>(survey.rows)),
                           field.example});
    }
    list.WriteTo(*command.Results());
    command.terminal.Note(std::format("{} in the newest {}{}", Count(std::ssize(survey.fields), "field"),
                                      Count(survey.rows, "row"),
                                      survey.fields.empty() ? "" : "; --sql drafts a materialized view for them"));
    AdviseOnTime(survey, command.terminal);
  }
};

// Past these, keys are data, such as ids, and not fields.
constexpr size_t kFieldsMax = 2000;
constexpr size_t kDepthMax = 8;
constexpr size_t kExampleBytes = 60;

std::string TypeOf(std::string_view json, std::string_view text) {
  if (json.front() == '{' || json.front() == '[') return json.front() == '{' ? "object" : "array";
  if (json.front() == '"') return ParseTimestamp(text) ? "timestamp" : "string";
  if (json == "true" || json == "false" || json == "null") return json == "null" ? "null" : "boolean";
  if (json.find_first_of(".eE") != std::string_view::npos) return "number";
  int64_t integer = 0;
  return std::from_chars(json.data(), json.data() + json.size(), integer).ec == std::errc() ? "integer"
                                                                                            : "huge integer";
}

void NoteNumber(std::string_view text, JsonField& field) {
  const std::optional<WrittenNumber> number = WrittenNumber::Parse(text);
  double value = 0;
  field.has_only_numbers &= number && std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
  if (!field.has_only_numbers) return;
  field.whole_digits = std::max(field.whole_digits, number->whole_digits());
  field.places = std::max(field.places, number->places());
  field.least = std::min(field.least, value);
  field.greatest = std::max(field.greatest, value);
}

class Surveyor final : public ResultSink {
 public:
  explicit Surveyor(FieldSurvey& survey) : survey_(survey), extractors_(kDepthMax) {}

  bool is_full() const { return count_ == kFieldsMax; }

  void Begin(std::span<const ResultColumn> columns) override {
    for (const ResultColumn& column : columns) roots_.push_back({{column.name}});
  }

  void Row(ResultRow row) override {
    ++survey_.rows;
    for (const auto& [root, cell] : std::views::zip(roots_, row)) {
      if (cell && extractors_.front().Extract(*cell) == JsonKind::kObject) Visit(root, *cell);
    }
  }

  void End() override {
    for (const Node& root : roots_) Collect(root);
  }

 private:
  struct Node {
    JsonField field;
    int64_t last_row = 0;
    std::map<std::string, size_t, std::less<>> places;
    std::vector<Node> members;
  };

  void Visit(Node& object, std::string_view json) {
    extractors_.at(object.field.keys.size()).VisitMembers(json, [&](std::string_view key, std::string_view value) {
      auto place = object.places.find(key);
      if (place == object.places.end()) {
        if (is_full()) return;
        ++count_;
        place = object.places.emplace(key, object.members.size()).first;
        object.members.push_back({{object.field.column, object.field.keys}});
        object.members.back().field.keys.emplace_back(key);
      }
      Note(object.members[place->second], value);
    });
  }

  void Note(Node& node, std::string_view json) {
    JsonField& field = node.field;
    std::string scratch;
    const std::string_view text = json.front() == '"' ? UnescapeJson(json.substr(1, json.size() - 2), scratch) : json;
    field.types.insert(TypeOf(json, text));
    if (json != "null") NoteNumber(text, field);
    if (std::exchange(node.last_row, survey_.rows) != survey_.rows) ++field.rows;
    if (field.example.empty() && json != "null") field.example = Abbreviate(text, kExampleBytes);
    if (json.front() == '{' && field.keys.size() < kDepthMax) Visit(node, json);
  }

  void Collect(const Node& node) {
    for (const Node& member : node.members) {
      survey_.fields.push_back(member.field);
      Collect(member);
    }
  }

  FieldSurvey& survey_;
  std::vector<Node> roots_;
  std::vector<JsonExtractor> extractors_;  // One for each depth, as each is in the middle of its object.
  size_t count_ = 0;
};

}  // namespace

void AddFieldsVerb(VerbList& verbs) {
  verbs.Add<FieldsVerb>({.name = "fields",
                         .help = "List the JSON paths in a table, with types, frequency and an example",
                         .scope = TokenScope::kRead,
                         .has_route = true,
                         .checks_tables = true});
}

std::string JsonField::Path() const {
  std::string path = "$";
  for (const std::string& key : keys) {
    const bool is_plain =
        !key.empty() && std::ranges::all_of(key, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    path += is_plain ? "." + key : ".\"";
    if (is_plain) continue;
    for (const char c : key) path.append(c == '"' || c == '\\' ? 1 : 0, '\\').append(1, c);
    path += '"';
  }
  return path;
}

FieldSurvey SurveyFields(Lake& lake, const std::string& table_name, int64_t rows_max) {
  lake.rights().RequireTable(table_name);
  Engine engine = lake.EngineForCaller();
  return RetryConflicts([&] {
    const Snapshot snapshot = lake.catalog().Pin();
    FieldSurvey survey = {snapshot.definitions->GetTable(table_name)};
    const Table& table = survey.table;
    std::vector<std::string> columns;
    for (const Column& column : table.columns) {
      if (table.IsIndexed(column)) columns.push_back(QuoteName(column.name));
    }
    if (columns.empty()) return survey;
    Surveyor surveyor(survey);
    const std::string sql =
        std::format("SELECT {} FROM {} ORDER BY {} DESC, origin_row DESC LIMIT {}", Join(columns, ", "),
                    NameInSql(table.name), QuoteName(table.time_column), rows_max);
    WithoutPosition([&] {
      RunQuery(engine, snapshot, {sql}, surveyor, {},
               [&](const Table& read) { return lake.streams().TailAbove(snapshot, read).RowsOf(read.id); });
    });
    if (surveyor.is_full())
      lake.reporter().Warn(std::format("these are the first {} fields, and there may be more", kFieldsMax));
    return survey;
  });
}

}  // namespace ingot
