#include "front/server/ingest_routes.h"

#include <charconv>
#include <future>

#include "base/core/text.h"
#include "engine/sql/names.h"
#include "front/server/json_body.h"
#include "intake/stream/routing.h"
#include "storage/auth/callers.h"

namespace ingot {
namespace {

constexpr Metric kRequests = {"ingot_ingest_requests_total", "Requests to store records"};

std::optional<Compression> CompressionOf(const HttpRequest& request, bool leaves_snappy = false) {
  const std::string name = Lower(request.Header("content-encoding").value_or(""));
  if (name == "gzip" || name == "x-gzip") return Compression::kGzip;
  if (name == "zstd") return Compression::kZstd;
  if (name == "snappy" && leaves_snappy) return Compression::kNone;
  return name.empty() || name == "identity" ? std::optional(Compression::kNone) : std::nullopt;
}

constexpr auto kOtherEncoding = "the Content-Encoding must be gzip or zstd, if there is one";

Refusal Unsupported(const std::string& message) {
  Refusal refusal = Refusal::Of(Error(ErrorKind::kInvalid, message));
  refusal.http_status = 415;
  return refusal;
}

std::shared_ptr<void> HoldStream(Database& database, const std::string& tid) {
  try {
    return std::shared_ptr(HoldRun(database, tid));
  } catch (const Error&) {
    // It will be taken for dead, which loses nothing.
    return nullptr;
  }
}

// Calls `accept`, and waits for its acknowledgement.
CheckedRequest Stored(const std::function<CheckedRequest(const Acknowledge&)>& accept) {
  const auto outcome = std::make_shared<std::promise<std::optional<Error>>>();
  CheckedRequest checked = accept([outcome](const std::optional<Error>& error) { outcome->set_value(error); });
  if (const std::optional<Error> error = outcome->get_future().get()) throw Error(*error);
  return checked;
}

RequestBody ReadBody(const HttpRequest& request, Compression compression, MemoryBudget& budget) {
  RequestBody body(budget);
  size_t announced = 0;
  const std::string length = request.Header("content-length").value_or("");
  std::from_chars(length.data(), length.data() + length.size(), announced);
  body.Expect(announced);
  request.read_body([&](std::string_view bytes) { body.Append(bytes); });
  body.Decompress(compression);
  return body;
}

}  // namespace

IngestFront::IngestFront(Lake& lake, Gate& gate, const Clock& clock, const ServerOptions& options)
    : lake_(lake),
      gate_(gate),
      log_(options.LogOf("ingest")),
      callers_(lake.database()),
      ingest_(lake.store(), lake.services().ids, lake.stream_state().backpressure, lake.stream_state().nursery.bodies(),
              clock, lake.metrics(), log_, options.ingest_bytes, [this](const std::string& tid) {
                callers_.BeginStream(tid);
                return HoldStream(lake_.database(), tid);
              }) {}

HttpResponse IngestFront::Post(const Protocol& protocol, const HttpRequest& request) {
  const TableKind kind = protocol.traits.table_kind;
  std::optional<Refusal> refusal;
  CheckedRequest checked;
  std::string routed_table;
  std::string caller;
  try {
    const AccessToken token = gate_.Identify(request);
    caller = CallerOfToken(token);
    Submission submission = SubmissionOf(token, kind, IdempotencyKeyOf(request));
    submission.route = [&, route = submission.route](const std::set<std::string>& tables) {
      Sender sender = route(tables);
      if (!protocol.traits.route.ends_with('/')) return sender;
      const std::shared_ptr<const Definitions> definitions = gate_.catalog().definitions();
      const Route routed = RouteFor(*definitions, sender, *tables.begin(), kind);
      routed_table = routed.table != nullptr ? routed.table->name : routed.missing;
      return sender;
    };
    const std::optional<Compression> compression = CompressionOf(request, protocol.traits.undoes_snappy);
    if (const std::optional<std::string> objection = protocol.ObjectionTo(request)) {
      refusal = Unsupported(*objection);
    } else if (!compression) {
      refusal = Unsupported(protocol.traits.undoes_snappy ? "the Content-Encoding must be snappy, gzip or zstd"
                                                          : kOtherEncoding);
    } else {
      checked = Stored([&](const Acknowledge& acknowledge) {
        return ingest_.Accept(protocol, request, ReadBody(request, *compression, ingest_.budget()), submission,
                              acknowledge);
      });
    }
  } catch (const std::exception& error) {
    refusal = Refusal::Of(error);
  }
  Tally(protocol.traits.label, protocol, caller, refusal);
  if (!checked.warning.empty()) WarnNowAndThen(checked.warning, {{"protocol", protocol.traits.label}});
  return refusal ? protocol.Refuse(request, *refusal) : protocol.Reply(request, std::move(checked), routed_table);
}

HttpResponse IngestFront::Probe(const Protocol& protocol, const HttpRequest& request, const HttpResponse& answer) {
  try {
    gate_.Identify(request).Require(TokenScope::kIngest, "send telemetry");
    return answer;
  } catch (const std::exception& error) {
    return protocol.Refuse(request, Refusal::Of(error));
  }
}

bool IngestFront::Store(const Protocol& protocol, const std::string& table, std::string_view bytes) {
  std::optional<Refusal> refusal;
  try {
    const Submission submission = SubmissionOf({.table = table}, protocol.traits.table_kind, std::nullopt);
    Stored([&](const Acknowledge& acknowledge) {
      RequestBody body(ingest_.budget());
      body.Append(bytes);
      return ingest_.Accept(protocol, {}, std::move(body), submission, acknowledge);
    });
  } catch (const std::exception& error) {
    refusal = Refusal::Of(error);
  }
  Tally(protocol.traits.label, protocol, protocol.traits.label, refusal);
  return !refusal;
}

Submission IngestFront::SubmissionOf(const AccessToken& token, TableKind kind,
                                     std::optional<std::string> idempotency_key) {
  token.Require(TokenScope::kIngest, "send telemetry");
  return {[this, token, kind](const std::set<std::string>& tables) { return RouteTo(tables, token, kind); },
          std::move(idempotency_key)};
}

Sender IngestFront::RouteTo(const std::set<std::string>& tables, const AccessToken& token, TableKind kind) {
  if (tables.size() > kTablesPerRequestMax)
    Fail(ErrorKind::kLimit, "the request names more than {} tables, which is the limit", kTablesPerRequestMax);
  Sender sender = {token.table, token.Confinement()};
  std::shared_ptr<const Definitions> definitions = gate_.catalog().definitions();
  const auto has_place = [&](const std::string& name) {
    if (name.empty() || !MayWrite(sender, name)) return false;
    if (!definitions->tables.contains(name)) {
      MakeIfMissing(name, token, kind);
      definitions = gate_.catalog().definitions();
    }
    const Table* table = definitions->FindTable(name);
    return table != nullptr && (table->kind == kind || table->holds_telemetry());
  };
  for (const std::string& name : tables) {
    if (has_place(name) || has_place(token.table) || MayWrite(sender, kDefaultTelemetryTable)) continue;
    const std::string asked = Abbreviate(name.empty() ? token.table : name, 200);
    Fail(ErrorKind::kDenied, "this token is for {} only, and {}", Join(*sender.allowed, ", "),
         asked.empty() ? "the request names no table in the resource attribute ingot.table or the label ingot_table"
         : MayWrite(sender, asked) ? std::format("there is no {} table named {}", KindName(kind), asked)
                                   : "not for " + asked);
  }
  sender.next_definition_id = definitions->next_id;
  return sender;
}

void IngestFront::MakeIfMissing(const std::string& table, const AccessToken& token, TableKind kind) {
  if (table == kDefaultTelemetryTable || (table != token.table && token.scope < TokenScope::kWrite)) return;
  // An attribute with blanks or quotes is likelier a mistake than the wish for such a table.
  if (kind == TableKind::kTelemetry && table != token.table && table.find_first_of(" \t\r\n\"';") != std::string::npos)
    return;
  try {
    if (ParseName(table) == table) EnsureLandingTable(lake_.catalog(), lake_.reporter(), table, kind);
  } catch (const Error& error) {
    // No table can have that name. One such resource must not cost a batch the others' records, so it is rerouted.
    const bool is_of_name = error.kind() == ErrorKind::kUsage || error.kind() == ErrorKind::kInvalid;
    if (!is_of_name || kind == TableKind::kBronze) throw;
  }
}

void IngestFront::Tally(const char* transport, const Protocol& protocol, const std::string& caller,
                        const std::optional<Refusal>& refusal) {
  if (!refusal) callers_.Note(caller);
  const Labels labels = {{"protocol", transport},
                         {"signal", std::string(protocol.traits.noun)},
                         {"outcome", refusal ? refusal->outcome : "ok"}};
  lake_.metrics().Count(kRequests, labels);
  if (refusal) WarnNowAndThen("refused a request: " + refusal->message, labels);
}

// Clients retry, so one a second tells the story.
void IngestFront::WarnNowAndThen(const std::string& message, const Log::Fields& fields) {
  if (SteadyMs() < silent_until_ms_) return;
  silent_until_ms_ = SteadyMs() + 1000;
  log_.Write("warning", message, fields);
}

std::optional<std::string> IdempotencyKeyOf(const HttpRequest& request) {
  const auto parameter = request.query.find("idempotency_key");
  return (parameter != request.query.end() ? parameter->second : request.Header("idempotency-key"))
      .transform(CheckedIdempotencyKey);
}

RequestBody BodyOf(const HttpRequest& request, MemoryBudget& budget) {
  const std::optional<Compression> compression = CompressionOf(request);
  if (!compression) Fail(ErrorKind::kInvalid, kOtherEncoding);
  return ReadBody(request, *compression, budget);
}

}  // namespace ingot
