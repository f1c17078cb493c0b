#pragma once

#include <absl/strings/escaping.h>

#include <string>
#include <string_view>

#include "base/net/http.h"
#include "intake/protocols/proto_writer.h"

// What Loki's and Prometheus's labels have in common.
namespace ingot {

// A label's name cannot have the dot of OTLP's attribute.
constexpr std::string_view kTableLabel = "ingot_table";

// Adds the request's tenant, if it names one, to an OTLP resource, by the name that Promtail has for it.
inline void WriteTenant(std::string_view tenant, ProtoWriter& resource) {
  if (!tenant.empty()) resource.Attribute(1, "__tenant_id__", tenant);
}
inline std::string TenantOf(const HttpRequest& request) { return request.Header("x-scope-orgid").value_or(""); }

// Finds the ids of a trace and a span among labels.
struct TraceLabels {
  void Notice(std::string_view name, std::string_view value) {
    const auto take = [&](size_t digits, std::string& id) {
      if (value.size() == digits && !absl::HexStringToBytes(value, &id)) id.clear();
    };
    if (name == "trace_id" || name == "traceID" || name == "traceId") take(32, trace_id);
    if (name == "span_id" || name == "spanID" || name == "spanId") take(16, span_id);
  }

  std::string trace_id;
  std::string span_id;
};

}  // namespace ingot
