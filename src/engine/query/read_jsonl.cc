// READ_JSONL: files of JSON objects as a table, one column for each key. It reads the files twice, first for the
// columns, so that a key on the last line is not missed and no value meets a type that cannot hold it.
#include <fcntl.h>

#include <charconv>

#include "base/core/decimal.h"
#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/json/extractor.h"
#include "base/json/strings.h"
#include "engine/query/extensions.h"
#include "engine/query/file_functions.h"
#include "engine/query/session.h"
#include "storage/files/detect_layout.h"
#include "storage/files/find_files.h"
#include "storage/files/record_reader.h"

namespace ingot {
namespace {

using duckdb::LogicalType;

// The objects in some files, one after another.
class ObjectLines {
 public:
  using Members = std::vector<std::pair<std::string, std::string_view>>;

  ObjectLines(std::span<const FileToRead> files, bool ignore_errors)
      : files_(files), ignore_errors_(ignore_errors), objects_(files.size(), [files](size_t number) {
          return files[number].object ? &*files[number].object : nullptr;
        }) {}

  // Null at the end. Good until the next call.
  const Members* Next() {
    for (; !files_.empty(); files_ = files_.subspan(1)) {
      try {
        if (NextInFile()) return &members_;
      } catch (const Error& error) {
        Fail(error.kind(), "cannot read {}: {}", files_.front().path.native(), error.what());
      }
      lines_.reset();
    }
    return nullptr;
  }

 private:
  bool NextInFile() {
    if (!lines_) {
      const FileToRead& input = files_.front();
      const std::shared_ptr<const BucketFile> object = objects_.Take(opened_++);
      if (!object) file_.emplace(File::Open(input.path, O_RDONLY));
      const auto open = [&] { return LineReader(object ? object->Open() : OpenContent(*file_, input.bytes)); };
      lines_.emplace(open(), DetectLayout(open, {}));
    }
    while (const std::optional<Record> line = lines_->Next()) {
      members_.clear();
      JsonKind kind = extractor_.VisitMembers(
          line->text, [&](std::string_view key, std::string_view value) { members_.emplace_back(key, value); });
      if (!line->is_faithful) kind = JsonKind::kInvalid;
      if (kind == JsonKind::kObject) return true;
      if (!ignore_errors_ && line->text.find_first_not_of(" \t") != std::string_view::npos) {
        Fail(ErrorKind::kInvalid, "line {} is not a JSON object; ignore_errors => true skips such lines", line->line);
      }
    }
    return false;
  }

  std::span<const FileToRead> files_;
  bool ignore_errors_;
  ObjectsAhead objects_;
  size_t opened_ = 0;
  std::optional<File> file_;
  std::optional<RecordReader> lines_;
  JsonExtractor extractor_;
  Members members_;
};

template <typename Number>
std::optional<Number> NumberIn(std::string_view json) {
  Number number{};
  const auto [end, error] = std::from_chars(json.data(), json.data() + json.size(), number);
  return error == std::errc() && end == json.data() + json.size() ? std::optional(number) : std::nullopt;
}

// The narrowest type that holds all the values of a key exactly.
struct TypeGuess {
  bool seen = false;
  bool all_boolean = true;
  bool all_bigint = true;
  bool all_numbers = true;
  bool all_double = true;
  bool all_nested = true;
  bool has_fractions = false;
  int64_t whole_digits = 0;
  int64_t places = 0;

  void Add(std::string_view json) {
    if (json == "null") return;
    seen = true;
    const std::optional<WrittenNumber> number = WrittenNumber::Parse(json);
    all_boolean &= json == "true" || json == "false";
    all_bigint &= NumberIn<int64_t>(json).has_value();
    all_numbers &= number.has_value();
    all_nested &= json.front() == '{' || json.front() == '[';
    if (!all_numbers) return;
    has_fractions |= json.find_first_of(".eE") != std::string_view::npos;
    whole_digits = std::max(whole_digits, number->whole_digits());
    // 12.50 keeps its zero, but a long run of them would leave no room for a sum.
    constexpr int64_t kPaddedPlacesMax = 12;
    const bool is_plain = json.contains('.') && json.find_first_of("eE") == std::string_view::npos;
    const int64_t written = is_plain ? std::ssize(json.substr(json.find('.') + 1)) : 0;
    places = std::max({places, number->places(), std::min(written, kPaddedPlacesMax)});
    all_double = all_double && SurvivesAsDouble(json, *number);
  }

  // Whether a DOUBLE prints as the same number.
  static bool SurvivesAsDouble(std::string_view json, const WrittenNumber& number) {
    const std::optional<double> real = NumberIn<double>(json);
    const std::string shortest = real ? std::format("{}", *real) : "";
    return WrittenNumber::Parse(shortest) == number;
  }

  LogicalType Type() const {
    if (seen && all_boolean) return LogicalType::BOOLEAN;
    if (seen && all_bigint) return LogicalType::BIGINT;
    if (seen && all_numbers && has_fractions && whole_digits + places <= kDecimalDigitsMax)
      return LogicalType::DECIMAL(kDecimalDigitsMax, places);
    if (seen && all_numbers && has_fractions && all_double) return LogicalType::DOUBLE;
    return seen && all_nested ? LogicalType::JSON() : LogicalType::VARCHAR;
  }
};

struct BoundFiles final : duckdb::TableFunctionData {
  std::vector<FileToRead> files;
  bool ignore_errors = false;
  std::unordered_map<std::string, size_t> column_of_key;
};

struct FileProgress final : duckdb::GlobalTableFunctionState {
  explicit FileProgress(const BoundFiles& bound) : lines(bound.files, bound.ignore_errors) {}

  ObjectLines lines;
};

duckdb::unique_ptr<duckdb::FunctionData> BindFiles(duckdb::ClientContext& context,
                                                   duckdb::TableFunctionBindInput& input,
                                                   duckdb::vector<LogicalType>& types,
                                                   duckdb::vector<std::string>& names) {
  if (input.inputs[0].IsNull()) Fail(ErrorKind::kInvalid, "READ_JSONL needs a path, not NULL");
  const std::string& pattern = duckdb::StringValue::Get(input.inputs[0]);
  auto bound = duckdb::make_uniq<BoundFiles>();
  bound->files = FindFilesToRead(context, pattern);
  const auto option = input.named_parameters.find("ignore_errors");
  bound->ignore_errors =
      option != input.named_parameters.end() && !option->second.IsNull() && option->second.GetValue<bool>();

  std::vector<TypeGuess> guesses;
  ObjectLines lines(bound->files, bound->ignore_errors);
  while (const ObjectLines::Members* members = lines.Next()) {
    for (const auto& [key, json] : *members) {
      const auto [column, is_new] = bound->column_of_key.try_emplace(key, names.size());
      if (is_new) names.push_back(key.empty() ? "_" : key);
      if (names.size() > kColumnsMax) Fail(ErrorKind::kLimit, "{} has more than {} keys", pattern, kColumnsMax);
      guesses.resize(names.size());
      guesses[column->second].Add(json);
    }
  }
  if (names.empty()) Fail(ErrorKind::kInvalid, "{} holds no JSON object with a key, so there are no columns", pattern);
  for (const TypeGuess& guess : guesses) types.push_back(guess.Type());
  duckdb::QueryResult::DeduplicateColumns(names);
  return bound;
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> StartFiles(duckdb::ClientContext& /*context*/,
                                                                duckdb::TableFunctionInitInput& input) {
  return duckdb::make_uniq<FileProgress>(input.bind_data->Cast<BoundFiles>());
}

void ScanFiles(duckdb::ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  const auto& bound = input.bind_data->Cast<BoundFiles>();
  std::string scratch;
  size_t row = 0;
  for (int64_t bytes = 0; row < STANDARD_VECTOR_SIZE && bytes < kRowGroupBytesMax; ++row) {
    const ObjectLines::Members* members = input.global_state->Cast<FileProgress>().lines.Next();
    if (members == nullptr) break;
    for (duckdb::Vector& column : output.data) duckdb::FlatVector::SetNull(column, row, true);
    for (const auto& [key, json] : *members) {
      const auto column = bound.column_of_key.find(key);
      if (column == bound.column_of_key.end()) Fail(ErrorKind::kInvalid, "a file changed while READ_JSONL read it");
      const std::string_view text = json.front() == '"' ? UnescapeJson(json.substr(1, json.size() - 2), scratch) : json;
      duckdb::Vector& values = output.data[column->second];
      duckdb::FlatVector::SetNull(values, row, json == "null");
      if (json == "null") continue;
      if (values.GetType().id() == duckdb::LogicalTypeId::VARCHAR) {
        duckdb::FlatVector::GetData<duckdb::string_t>(values)[row] =
            duckdb::StringVector::AddString(values, text.data(), text.size());
      } else {
        values.SetValue(row, duckdb::Value(std::string(text)).CastAs(context, values.GetType()));
      }
      bytes += std::ssize(json);
    }
  }
  output.SetCardinality(row);
}

}  // namespace

std::vector<FileToRead> FindFilesToRead(duckdb::ClientContext& context, const std::string& pattern) {
  std::vector<FileToRead> files;
  if (IsBucketUrl(pattern)) {
    // The SQL may be a client's, and the process's credentials open the lake itself.
    for (const BucketFile& file : FindBucketFiles(pattern, Credentials::kNone))
      files.push_back({file.url, file.object.bytes, file});
  } else {
    for (const auto& path : FindFiles(pattern, {.avoid = Session::Of(context).engine().store().UrlOf("")}))
      files.push_back({path, File::Open(path, O_RDONLY).Status().size});
  }
  return files;
}

void RegisterReadJsonl(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction function("read_jsonl", {LogicalType::VARCHAR}, ScanFiles, BindFiles, StartFiles);
  function.named_parameters["ignore_errors"] = LogicalType::BOOLEAN;
  loader.RegisterFunction(std::move(function));
}

}  // namespace ingot
