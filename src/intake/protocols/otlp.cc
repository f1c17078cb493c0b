// OpenTelemetry's three signals. A request in JSON is stored as protobuf.
#include <algorithm>

#include "base/core/hash.h"
#include "base/core/text.h"
#include "intake/protocols/otlp_check.h"
#include "intake/protocols/otlp_from_json.h"
#include "intake/protocols/otlp_rows.h"

namespace ingot {
namespace {

bool IsProtobuf(const HttpRequest& request) {
  return MediaTypeOf(request) == kProtobufType || MediaTypeOf(request) == "application/protobuf";
}

class Otlp final : public Protocol {
 public:
  Otlp(Signal signal, std::string_view route, std::string_view grpc_method)
      : Protocol({static_cast<uint32_t>(signal), kSignalNames.at(static_cast<size_t>(signal)), route,
                  TableKind::kTelemetry, grpc_method}),
        signal_(signal) {}

  std::optional<std::string> ObjectionTo(const HttpRequest& request) const override {
    if (IsProtobuf(request) || MediaTypeOf(request) == kJsonType) return std::nullopt;
    return std::format("the Content-Type must be {} or {}", kProtobufType, kJsonType);
  }

  CheckedRequest Check(const HttpRequest& request, RequestBody& body,
                       const TableCheck& /*check_table*/) const override {
    std::optional<std::string> json_hash;
    if (MediaTypeOf(request) == kJsonType) {
      // For the parser's index and strings, and for the result. A byte that is not UTF-8 goes through it as an escape
      // of six.
      const std::string_view json = body.bytes();
      const size_t stray_bytes =
          IsValidUtf8(json) ? 0 : std::ranges::count_if(json, [](unsigned char c) { return c > 0x7F; });
      body.memory().Grow((3 * json.size()) + (6 * stray_bytes));
      json_hash = HashOf(json);
      body.bytes() = RequestFromJson(signal_, body.bytes());
    }
    return {CheckRequest(signal_, body.bytes()), TablesNamedIn(body.bytes()), {}, json_hash};
  }

  void MakeRows(const StoredRequest& request, RowReceiver& receiver) const override {
    ingot::MakeRows(signal_, request.body, request.received_ms, receiver);
  }

  HttpResponse Reply(const HttpRequest& request, CheckedRequest /*checked*/,
                     const std::string& /*table*/) const override {
    return IsProtobuf(request) ? HttpResponse{200, kProtobufType} : HttpResponse{200, kJsonType, "{}"};
  }

  HttpResponse Refuse(const HttpRequest& request, const Refusal& refusal) const override {
    return refusal.ToHttp(IsProtobuf(request));
  }

 private:
  Signal signal_;
};

}  // namespace

const Protocol& OtlpLogs() {
  static const Otlp kProtocol(Signal::kLog, "/v1/logs", "/opentelemetry.proto.collector.logs.v1.LogsService/Export");
  return kProtocol;
}

const Protocol& OtlpTraces() {
  static const Otlp kProtocol(Signal::kSpan, "/v1/traces",
                              "/opentelemetry.proto.collector.trace.v1.TraceService/Export");
  return kProtocol;
}

const Protocol& OtlpMetrics() {
  static const Otlp kProtocol(Signal::kMetric, "/v1/metrics",
                              "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export");
  return kProtocol;
}

}  // namespace ingot
