#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/core/text.h"
#include "base/net/http.h"
#include "intake/protocols/refusal.h"
#include "intake/protocols/request_body.h"
#include "storage/catalog/table.h"
#include "storage/files/layout.h"
#include "storage/segment/batch_builder.h"

namespace ingot {

struct RequestFacts {
  int64_t records = 0;
  int64_t row_bytes = 0;  // About what they take as rows, each with its resource and scope.
  int64_t largest_row_bytes = 0;
  // Each record has a span id or a time finer than a second, so no other request has these bytes by chance.
  bool is_distinctive = true;
};

// What the stream keeps of a request beside its body, for the protocol to read it by.
struct RequestHead {
  std::string table;  // That all its rows were sent to, if the route names one.
  Layout layout;      // Of its text.
};

struct CheckedRequest {
  RequestFacts facts;
  std::set<std::string> tables;  // That its rows name. An empty name stands for the rows that name none.
  RequestHead head;
  std::optional<std::string> sent_hash;  // Of the body as it was sent, if the check has put it in another form.
  HttpResponse reply;                    // For once it is stored, if only the check can tell it.
  std::string warning;                   // For the log, if some of its records are refused.
};

// Fails, with the cause, if the sender has no place for rows that name this table.
using TableCheck = std::function<void(const std::string& table)>;

// In lower case, and without parameters.
inline std::string MediaTypeOf(const HttpRequest& request) {
  const std::string header = Lower(request.Header("content-type").value_or(""));
  return header.substr(0, header.find_first_of("; "));
}

struct StoredRequest {
  const RequestHead& head;
  std::string_view body;
  std::string source;  // Its place in the stream.
  int64_t received_ms;
};

// Where the rows of a request go.
class RowReceiver {
 public:
  virtual ~RowReceiver() = default;

  // For rows that name this table, or none. Its first columns are a telemetry table's, unless it TakesLines.
  virtual BatchBuilder& RowsFor(std::string_view named_table) = 0;
  // Whether the rows of a request of lines go to a table that holds them as they are.
  virtual bool TakesLines() { return false; }

  // Asked before each record.
  virtual bool WantsRow() { return true; }

  // Fills the other columns, and ends the row.
  virtual void EndRow() = 0;
};

// A way to send records. A request is checked, stored as it is, and acknowledged; its rows are made later, by any
// process. Access, limits, compression, resends and routing are the same for all protocols, and none of their business.
class Protocol {
 public:
  struct Traits {
    uint32_t tag;            // Stored with each request, so it is never changed or reused.
    std::string_view noun;   // For its records, in metrics.
    std::string_view route;  // Takes POST. If it ends in a slash, the name of a table follows. Empty without HTTP.
    TableKind table_kind;    // That is made for its rows. Those for a bronze table may also go to a telemetry table.
    std::string_view grpc_method;
    const char* label = "http";  // In metrics, for requests that do not come by gRPC.
    bool takes_put = false;
    bool undoes_snappy = false;  // Which its clients may or may not name as their Content-Encoding.
  };

  explicit Protocol(const Traits& traits) : traits(traits) {}
  virtual ~Protocol() = default;

  virtual bool TakesPath(std::string_view path) const {
    return traits.route.ends_with('/') ? path.starts_with(traits.route) : !path.empty() && path == traits.route;
  }

  // For another path, if it is one where clients ask about the server before they send.
  virtual std::optional<HttpResponse> AnswerProbe(const HttpRequest& /*request*/) const { return std::nullopt; }

  // Asked before the body is read. Anything but nothing is answered with 415.
  virtual std::optional<std::string> ObjectionTo(const HttpRequest& /*request*/) const { return std::nullopt; }

  // Fails with kInvalid unless MakeRows will not. It may put the body in another form. Only a protocol that refuses
  // single records needs `check_table`.
  virtual CheckedRequest Check(const HttpRequest& request, RequestBody& body, const TableCheck& check_table) const = 0;

  // Makes as many rows as the check counted, the same ones in every process.
  virtual void MakeRows(const StoredRequest& request, RowReceiver& receiver) const = 0;

  // Once it is stored. `table` is where the rows go, if the route names a table.
  virtual HttpResponse Reply(const HttpRequest& /*request*/, CheckedRequest checked,
                             const std::string& /*table*/) const {
    return std::move(checked.reply);
  }
  virtual HttpResponse Refuse(const HttpRequest& /*request*/, const Refusal& refusal) const { return refusal.ToHttp(); }

  const Traits traits;
};

#define INGOT_PROTOCOL(Name) const Protocol& Name();
#include "intake/protocols/protocols.inc"
#undef INGOT_PROTOCOL

inline std::span<const Protocol* const> Protocols() {
  static const std::array kAll = {
#define INGOT_PROTOCOL(Name) &Name(),
#include "intake/protocols/protocols.inc"
#undef INGOT_PROTOCOL
  };
  return kAll;
}

}  // namespace ingot
