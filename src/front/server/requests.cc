#include "front/server/requests.h"

#include <cmath>

#include "base/core/error.h"
#include "base/core/text.h"
#include "engine/sql/tokenizer.h"
#include "front/server/json_body.h"
#include "storage/writer/run.h"

namespace ingot {
namespace {

// JSON's numbers, booleans and null are SQL as they stand.
std::string ConstantFor(std::string_view name, std::string_view json) {
  if (json.starts_with('{') || json.starts_with('[')) {
    Fail(ErrorKind::kInvalid, "the parameter {} must be a string, a number, true, false or null", name);
  }
  if (!json.starts_with('"')) return std::string(json);
  const std::string text = TextIn(name, json);
  if (!text.contains('\0')) return QuoteString(text);
  return std::format("decode(unhex('{}'))", Hex(text));
}

}  // namespace

QueryRequest ParseQueryRequest(std::string_view json) {
  constexpr auto kExpected = R"(the body must be a JSON object such as {"sql": "SELECT 1"})";
  const JsonBody body(json, kExpected);
  if (!body.members().contains("sql")) Fail(ErrorKind::kInvalid, "{}", kExpected);
  body.AllowOnly({"sql", "format", "params", "idempotency_key", "tid", "read_only", "id", "result"});
  QueryRequest request = {TextIn("sql", body.members().at("sql")), body.Text("format").value_or("json"),
                          body.Flag("read_only")};
  request.options.idempotency_key = body.Text("idempotency_key").transform(CheckedIdempotencyKey);
  request.options.job = body.Text("tid").transform(CheckedTid);
  request.id = body.Text("id");
  if (const std::optional<double> result = body.Amount("result")) {
    if (*result < 1 || *result > INT32_MAX || *result != std::floor(*result))
      Fail(ErrorKind::kInvalid, "result is a whole number from 1");
    request.result = static_cast<int64_t>(*result);
  }
  const JsonBody parameters(body.Json("params").value_or("{}"),
                            "params must be an object, with a member for each :name");
  for (const auto& [name, given] : parameters.members())
    request.options.parameters[Lower(name)] = ConstantFor(name, given);
  return request;
}

JobStart ParseJobStart(std::string_view json) {
  const JsonBody body(json, R"(the body must be a JSON object such as {"service": "nightly", "version": "1.4"})");
  body.AllowOnly({"service", "version", "prev_tids", "instance", "timeout_seconds"});
  JobStart start = {body.Text("service").value_or(""), body.Text("version").value_or("")};
  for (const std::string& tid : body.Items("prev_tids")) start.previous.insert(TextIn("each of prev_tids", tid));
  const JsonBody instance(body.Json("instance").value_or("{}"), "instance must be an object");
  for (const auto& [name, value] : instance.members())
    start.instance[name] = value.starts_with('"') ? TextIn(name, value) : value;
  if (const std::optional<double> seconds = body.Amount("timeout_seconds"))
    start.timeout_ms = static_cast<int64_t>(*seconds * 1000);
  return start;
}

JobReport ParseJobReport(std::string_view json) {
  const JsonBody body(json, R"(the body must be a JSON object such as {"status": "succeeded"})");
  body.AllowOnly({"status", "error", "cost_usd", "cpu_seconds", "messages"});
  JobReport report = {body.Text("status").value_or("running"), body.Text("error").transform(StorableError),
                      body.Amount("cost_usd"), body.Amount("cpu_seconds")};
  if (report.status != "running" && report.status != "succeeded" && report.status != "failed") {
    Fail(ErrorKind::kInvalid, "status is running, succeeded or failed, and not {}", Abbreviate(report.status, 100));
  }
  for (const std::string& item : body.Items("messages")) {
    constexpr double kLatestMs = 2.5e14;  // Within the year 9999.
    const JsonBody message(item, R"(each of messages must be an object such as {"level": "info", "message": "began"})");
    message.AllowOnly({"level", "message", "time_ms"});
    if (!message.Json("message")) Fail(ErrorKind::kInvalid, "each of messages needs a message");
    report.messages.push_back({static_cast<int64_t>(std::min(message.Amount("time_ms").value_or(0), kLatestMs)),
                               Lower(Abbreviate(message.Text("level").value_or("info"), 20)),
                               message.Text("message").value_or("")});
  }
  return report;
}

}  // namespace ingot
