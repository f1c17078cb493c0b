#pragma once

#include <algorithm>
#include <optional>

#include "intake/protocols/protocol.h"
#include "testing/support/fuzzing.h"

namespace ingot {

// Sends rows that name the table `lines` to a bronze table, and all others to a telemetry table.
class FuzzedRows final : public RowReceiver {
 public:
  BatchBuilder& RowsFor(std::string_view named_table) override {
    last_ = sends_lines_ && named_table == "lines" ? &lines_ : &telemetry_;
    return *last_;
  }
  bool TakesLines() override { return last_ == &lines_; }
  void EndRow() override {
    last_->EndRow();
    ++count_;
  }

  int64_t Count(const Protocol& protocol, const StoredRequest& request) {
    sends_lines_ = protocol.traits.table_kind == TableKind::kBronze;
    protocol.MakeRows(request, *this);
    lines_.Take();
    telemetry_.Take();
    return std::exchange(count_, 0);
  }

 private:
  static std::vector<std::string> TypesOf(const Table& table) {
    std::vector<std::string> types;
    std::ranges::transform(table.columns, std::back_inserter(types), &Column::type);
    return types;
  }

  BatchBuilder lines_{TypesOf(BronzeTable("lines"))};
  BatchBuilder telemetry_{TypesOf(TelemetryTable("t"))};
  BatchBuilder* last_ = nullptr;
  bool sends_lines_ = false;
  int64_t count_ = 0;
};

// Nothing if the protocol refuses it. A request that passes has been acknowledged by the time that its rows are made,
// so that must not fail. The table `denied` has no place.
inline std::optional<CheckedRequest> FuzzRequest(const Protocol& protocol, const HttpRequest& request,
                                                 std::string_view sent) {
  const auto check_table = [](const std::string& table) {
    if (table == "denied") Fail(ErrorKind::kDenied, "not for this table");
  };
  MemoryBudget budget(1 << 20);
  RequestBody body(budget);
  body.Append(sent);
  CheckedRequest checked;
  try {
    checked = protocol.Check(request, body, check_table);
  } catch (const Error& error) {
    // The OTLP that another protocol has made of a request is never at fault.
    Check(!protocol.traits.grpc_method.empty() ||
          !std::string_view(error.what()).starts_with("this is not a valid OTLP"));
    return std::nullopt;
  }
  static FuzzedRows rows;
  Check(rows.Count(protocol, {checked.head, body.bytes(), "source", 1}) == checked.facts.records);
  return checked;
}

}  // namespace ingot
