#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include <set>

#include "intake/protocols/otlp_schema.h"
#include "intake/protocols/protocol.h"

namespace ingot {

// The attributes of a resource that name its service and its table. The first that it has counts.
struct ResourceKeys {
  std::vector<std::string_view> service = {"service.name"};
  std::vector<std::string_view> table = {"ingot.table", "bzrk.table"};

  static const ResourceKeys& OfOtlp();
};

// Makes a row of each record of a checked request, in order.
void MakeRows(Signal signal, std::string_view request, int64_t received_ms, RowReceiver& receiver,
              const ResourceKeys& keys = ResourceKeys::OfOtlp());

// The tables that a checked request's resources name, with an empty name for those that name none.
std::set<std::string> TablesNamedIn(std::string_view request, const ResourceKeys& keys = ResourceKeys::OfOtlp());

// A request with one log record, for a line that was meant for `named_table`. `note` tells how it was sent.
std::string RequestOfLine(std::string_view line, std::string_view named_table, std::string_view note = "");

}  // namespace ingot
