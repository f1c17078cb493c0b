#pragma once

#include <optional>

#include "front/lake/lake.h"
#include "front/server/gate.h"
#include "front/server/stream_callers.h"
#include "intake/protocols/refusal.h"
#include "intake/stream/ingest.h"

namespace ingot {

// What the routes and the gRPC service of the ingest role share. Thread-safe.
class IngestFront {
 public:
  IngestFront(Lake& lake, Gate& gate, const Clock& clock, const ServerOptions& options);

  Ingest& ingest() { return ingest_; }
  Gate& gate() { return gate_; }
  StreamCallers& callers() { return callers_; }

  HttpResponse Post(const Protocol& protocol, const HttpRequest& request);
  // Gives the answer to those who may send.
  HttpResponse Probe(const Protocol& protocol, const HttpRequest& request, const HttpResponse& answer);
  // For a listener that has no callers to tell apart. Returns whether the request is stored.
  bool Store(const Protocol& protocol, const std::string& table, std::string_view bytes);

  // Fails with kDenied. Its `route` makes the tables that are missing, where the token may.
  Submission SubmissionOf(const AccessToken& token, TableKind kind, std::optional<std::string> idempotency_key);

  // Counts a request, notes who sent it, and logs some of those that are refused.
  void Tally(const char* transport, const Protocol& protocol, const std::string& caller,
             const std::optional<Refusal>& refusal);

 private:
  void WarnNowAndThen(const std::string& message, const Log::Fields& fields);
  Sender RouteTo(const std::set<std::string>& tables, const AccessToken& token, TableKind kind);
  void MakeIfMissing(const std::string& table, const AccessToken& token, TableKind kind);

  Lake& lake_;
  Gate& gate_;
  Log log_;
  StreamCallers callers_;
  Ingest ingest_;
  std::atomic<int64_t> silent_until_ms_ = 0;
};

// From the parameter, or else the header.
std::optional<std::string> IdempotencyKeyOf(const HttpRequest& request);

// Reads and decompresses it.
RequestBody BodyOf(const HttpRequest& request, MemoryBudget& budget);

}  // namespace ingot
