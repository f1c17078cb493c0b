#include "server/query_request.h"

#include "base/text.h"
#include "json/extractor.h"
#include "json/strings.h"
#include "sql/tokenizer.h"

namespace ingot {
namespace {

constexpr size_t kKeyBytesMax = 200;

std::string Text(std::string_view name, std::string_view json) {
  if (!json.starts_with('"')) Fail(ErrorKind::kInvalid, "{} must be a string", name);
  std::string scratch;
  return std::string(UnescapeJson(json.substr(1, json.size() - 2), scratch));
}

// JSON's numbers, booleans and null are SQL as they stand.
std::string ConstantFor(std::string_view name, std::string_view json) {
  if (json.starts_with('{') || json.starts_with('[')) {
    Fail(ErrorKind::kInvalid, "the parameter {} must be a string, a number, true, false or null", name);
  }
  if (!json.starts_with('"')) return std::string(json);
  const std::string text = Text(name, json);
  if (!text.contains('\0')) return QuoteString(text);
  std::string hex;
  AppendHex(text, hex);
  return std::format("decode(unhex('{}'))", hex);
}

std::map<std::string, std::string> MembersOf(std::string_view json, std::string_view what) {
  std::map<std::string, std::string> members;
  const JsonKind kind = JsonExtractor().VisitMembers(
      json, [&](std::string_view key, std::string_view value) { members[std::string(key)] = value; });
  if (kind != JsonKind::kObject) Fail(ErrorKind::kInvalid, "{}", what);
  return members;
}

}  // namespace

QueryRequest ParseQueryRequest(std::string_view json) {
  constexpr auto kExpected = R"(the body must be a JSON object such as {"sql": "SELECT 1"})";
  const std::map<std::string, std::string> members = MembersOf(json, kExpected);
  if (!members.contains("sql")) Fail(ErrorKind::kInvalid, "{}", kExpected);
  QueryRequest request;
  for (const auto& [name, value] : members) {
    if (value == "null" && name != "sql") continue;
    if (name == "sql") {
      request.sql = Text(name, value);
    } else if (name == "format") {
      request.format = Text(name, value);
    } else if (name == "idempotency_key") {
      const std::string& key = request.options.idempotency_key.emplace(Text(name, value));
      if (key.empty() || key.size() > kKeyBytesMax || key.contains('\0')) {
        Fail(ErrorKind::kInvalid, "idempotency_key must be text of 1 to {} bytes", kKeyBytesMax);
      }
    } else if (name == "params") {
      for (const auto& [parameter, given] :
           MembersOf(value, "params must be an object, with a member for each :name")) {
        request.options.parameters[Lower(parameter)] = ConstantFor(parameter, given);
      }
    } else {
      Fail(ErrorKind::kInvalid, "there is no field named {}; there are sql, format, params and idempotency_key", name);
    }
  }
  return request;
}

}  // namespace ingot
