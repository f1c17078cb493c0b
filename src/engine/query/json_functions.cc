// The functions behind ->, ->> and IS JSON. sql/plan_host.h describes their arguments. And those that
// make JSON of a log's line.
#include "base/json/strings.h"
#include "engine/query/extensions.h"
#include "engine/query/session.h"
#include "storage/files/logfmt.h"
#include "storage/files/syslog_line.h"

namespace ingot {
namespace {

using duckdb::DataChunk;
using duckdb::LogicalType;
using duckdb::string_t;
using duckdb::Vector;
using BoundArguments = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;

std::string_view View(const string_t& text) { return {text.GetData(), text.GetSize()}; }

template <typename T>
T ConstantAt(const DataChunk& arguments, size_t column) {
  return arguments.data[column].GetValue(0).GetValue<T>();
}

Vector& Flat(Vector& result) {
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  return result;
}

// Writes extracted values into a result. One without escapes is not copied: it points into its document.
class ValueWriter {
 public:
  ValueWriter(Vector& documents, bool as_text, Vector& result) : as_text_(as_text), result_(Flat(result)) {
    duckdb::StringVector::AddHeapReference(result, documents);
  }

  void SetNull(size_t row) { validity_.SetInvalid(row); }

  [[gnu::always_inline]] void Set(size_t row, std::string_view document, JsonSpan span, bool may_have_escape) {
    if (span.size == 0) return SetNull(row);
    std::string_view value(document.data() + span.offset, span.size);
    if (as_text_ && value.front() == '"') {
      value = {value.data() + 1, value.size() - 2};
      if (may_have_escape) value = UnescapeJson(value, scratch_);
    }
    texts_[row] = string_t(value.data(), static_cast<uint32_t>(value.size()));
    if (value.data() == scratch_.data()) texts_[row] = duckdb::StringVector::AddStringOrBlob(result_, texts_[row]);
  }

 private:
  bool as_text_;
  Vector& result_;
  string_t* texts_ = duckdb::FlatVector::GetData<string_t>(result_);
  duckdb::ValidityMask& validity_ = duckdb::FlatVector::Validity(result_);
  std::string scratch_;
};

// Calls `visit` with each row that is not NULL, its document and the memo that has parsed it.
template <typename Visit>
void ForEachDocument(DataChunk& arguments, duckdb::ExpressionState& state, Vector& result, const Visit& visit) {
  const bool constant = arguments.data[0].GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR;
  const size_t rows = constant ? 1 : arguments.size();
  duckdb::UnifiedVectorFormat documents;
  arguments.data[0].ToUnifiedFormat(rows, documents);
  Session& session = Session::Of(state.GetContext());
  JsonMemo& memo = session.json_group(ConstantAt<int64_t>(arguments, 1)).memo();
  memo.Load(documents, rows, HeldText::Of(arguments.data[0]));
  const auto* texts = documents.GetData<string_t>();
  for (size_t row = 0; row < rows; ++row) {
    const size_t index = documents.sel->get_index(row);
    if (documents.validity.RowIsValid(index)) {
      visit(row, View(texts[index]), memo);
    } else {
      duckdb::FlatVector::SetNull(result, row, true);
    }
  }
  if (constant) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

void ExtractPath(DataChunk& arguments, duckdb::ExpressionState& state, Vector& result) {
  const auto path = ConstantAt<int64_t>(arguments, 2);
  ValueWriter writer(arguments.data[0], ConstantAt<bool>(arguments, 3), result);
  ForEachDocument(arguments, state, result, [&](size_t row, std::string_view document, const JsonMemo& memo) {
    writer.Set(row, document, memo.SpanAt(row, path), memo.HasEscapeAt(row));
  });
}

void IsJson(DataChunk& arguments, duckdb::ExpressionState& state, Vector& result) {
  const std::optional<JsonKind> wanted = JsonKindNamed(ConstantAt<std::string>(arguments, 2));
  auto* answers = duckdb::FlatVector::GetData<bool>(Flat(result));
  ForEachDocument(arguments, state, result, [&](size_t row, std::string_view /*document*/, const JsonMemo& memo) {
    const JsonKind kind = memo.KindAt(row);
    answers[row] = kind != JsonKind::kInvalid && kind == wanted.value_or(kind);
  });
}

JsonPath PathOf(const duckdb::Value& key) {
  if (key.type().id() == duckdb::LogicalTypeId::BIGINT) return {key.GetValue<int64_t>()};
  try {
    return ParseJsonPath(duckdb::StringValue::Get(key));
  } catch (const Error& error) {
    throw duckdb::InvalidInputException(std::string(error.what()));
  }
}

void ExtractKeyOfRow(DataChunk& arguments, duckdb::ExpressionState& /*state*/, Vector& result) {
  duckdb::UnifiedVectorFormat documents;
  arguments.data[0].ToUnifiedFormat(arguments.size(), documents);
  ValueWriter writer(arguments.data[0], ConstantAt<bool>(arguments, 2), result);
  JsonPath path;
  std::optional<JsonExtractor> extractor;
  for (size_t row = 0; row < arguments.size(); ++row) {
    const size_t index = documents.sel->get_index(row);
    const duckdb::Value key = arguments.data[1].GetValue(row);
    if (!documents.validity.RowIsValid(index) || key.IsNull()) {
      writer.SetNull(row);
      continue;
    }
    if (JsonPath next = PathOf(key); next != path) {
      path = std::move(next);
      extractor.emplace(std::span(&path, 1));
    }
    const std::string_view document = View(documents.GetData<string_t>()[index]);
    JsonSpan span;
    extractor->Extract(document, {&span, 1});
    writer.Set(row, document, span, extractor->found_escape());
  }
  if (arguments.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

duckdb::unique_ptr<duckdb::FunctionData> BindDocument(duckdb::ClientContext& /*context*/,
                                                      duckdb::ScalarFunction& function, BoundArguments& arguments) {
  // Text is taken as it is; a struct or a list as its JSON.
  const LogicalType& type = arguments[0]->return_type;
  function.arguments[0] = type.IsNested() || type.IsJSONType() ? LogicalType::JSON() : LogicalType::VARCHAR;
  return nullptr;
}

duckdb::unique_ptr<duckdb::FunctionData> BindArrow(duckdb::ClientContext& context, duckdb::ScalarFunction& function,
                                                   BoundArguments& arguments) {
  function.arguments[1] = arguments[1]->return_type.IsIntegral() ? LogicalType::BIGINT : LogicalType::VARCHAR;
  const bool as_text = ConstantArgument(context, *arguments.back()).GetValue<bool>();
  function.SetReturnType(as_text ? LogicalType::VARCHAR : LogicalType::JSON());
  return BindDocument(context, function, arguments);
}

template <bool (*ToJson)(std::string_view, std::string&)>
void ParseLines(DataChunk& arguments, duckdb::ExpressionState& /*state*/, Vector& result) {
  std::string json;
  duckdb::UnaryExecutor::ExecuteWithNulls<string_t, string_t>(
      arguments.data[0], result, arguments.size(),
      [&](string_t line, duckdb::ValidityMask& validity, duckdb::idx_t row) {
        if (ToJson(View(line), json)) return duckdb::StringVector::AddString(result, json);
        validity.SetInvalid(row);
        return string_t("");
      });
}

}  // namespace

void RegisterJsonFunctions(duckdb::ExtensionLoader& loader) {
  const auto add = [&](duckdb::ScalarFunction function) {
    // Otherwise the type of a NULL document's result would be lost, and DuckDB would take NULL to need NULL.
    function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    loader.RegisterFunction(std::move(function));
  };
  add({kJsonFunction,
       {LogicalType::ANY, LogicalType::BIGINT, LogicalType::BIGINT, LogicalType::BOOLEAN},
       LogicalType::VARCHAR,
       ExtractPath,
       BindArrow});
  duckdb::ScalarFunction at(kJsonAtFunction, {LogicalType::ANY, LogicalType::ANY, LogicalType::BOOLEAN},
                            LogicalType::VARCHAR, ExtractKeyOfRow, BindArrow);
  at.SetFallible();
  add(std::move(at));
  add({kIsJsonFunction,
       {LogicalType::ANY, LogicalType::BIGINT, LogicalType::VARCHAR},
       LogicalType::BOOLEAN,
       IsJson,
       BindDocument});
  add({"parse_logfmt", {LogicalType::VARCHAR}, LogicalType::JSON(), ParseLines<LogfmtToJson>});
  add({"parse_syslog", {LogicalType::VARCHAR}, LogicalType::JSON(), ParseLines<SyslogToJson>});
}

}  // namespace ingot
