#include "front/server/query_routes.h"

#include <algorithm>
#include <memory>
#include <ranges>

#include "base/core/hash.h"
#include "base/core/text.h"
#include "base/core/time.h"
#include "base/json/extent.h"
#include "engine/formats/formats.h"
#include "engine/formats/json_text.h"
#include "engine/sql/names.h"
#include "engine/sql/statement.h"
#include "front/lake/writes.h"
#include "front/server/ingest_routes.h"
#include "front/server/json_body.h"
#include "front/server/query_replies.h"
#include "front/server/requests.h"
#include "front/server/served_verb.h"
#include "front/verbs/remote.h"
#include "intake/protocols/refusal.h"
#include "refine/lineage/jobs.h"
#include "storage/catalog/runs.h"
#include "storage/catalog/suggestions.h"

namespace ingot {
namespace {

constexpr Metric kQueries = {"ingot_queries_total", "Queries and commands that have ended"};
constexpr Metric kQuerySeconds = {"ingot_query_seconds", "Time from a query's start to its last row"};

constexpr int64_t kDrainMs = 5000;
constexpr size_t kWarningsMax = 8;

// Warnings go to the client. The failure of a task that a write fired fails the request, unless it `spares_writer`: a
// job is not to blame for what comes after it.
class QueryReporter final : public Reporter {
 public:
  QueryReporter(StreamedWork& work, bool spares_writer, bool sends_events = false)
      : work_(work), spares_writer_(spares_writer), sends_events_(sends_events) {}

  void Note(std::string_view message) override {
    if (sends_events_) Send("note", message);
  }
  void Warn(std::string_view message) override { sends_events_ ? Send("warning", message) : work_.Warn(message); }
  void Failure(std::string_view message) override {
    spares_writer_ ? Warn(message) : void(failures_.emplace_back(message));
  }

  void FailIfAnyFailed() const {
    if (!failures_.empty()) Fail(ErrorKind::kInvalid, "the statements were applied, but {}", Join(failures_, "; "));
  }

 private:
  void Send(std::string_view kind, std::string_view message) {
    work_.Write(TextEvent(kind, message));
    work_.Flush();
  }

  StreamedWork& work_;
  bool spares_writer_;
  bool sends_events_;
  std::vector<std::string> failures_;
};

std::string ContentTypeOf(const std::string& format) {
  if (format == "json") return kJsonType;
  if (format == "ndjson" || format == "events") return "application/x-ndjson";
  if (format == "csv") return "text/csv; charset=utf-8";
  if (format == "arrow") return "application/vnd.apache.arrow.stream";
  Fail(ErrorKind::kInvalid, "format is json, ndjson, csv, arrow or events, and not {}", format);
}

std::unique_ptr<ResultSink> SinkFor(const std::string& format, Output output) {
  if (format == "csv") return CsvFormat(std::move(output), /*exact=*/false);
  if (format == "arrow") return ArrowStreamFormat(std::move(output));
  return JsonFormat(std::move(output), format == "ndjson");
}

bool Writes(std::string_view script) {
  const auto writes = [](const Statement& statement) {
    return std::holds_alternative<Write>(statement.body) || std::holds_alternative<Definition>(statement.body) ||
           std::holds_alternative<Execute>(statement.body);
  };
  return std::ranges::any_of(ParseScript(script), writes);
}

Refusal RefusalOf(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    Refusal refusal = Refusal::Of(thrown);
    if (KindOf(thrown) == ErrorKind::kCancelled && refusal.message.starts_with(kShuttingDown))
      return Refusal::Of(Error(ErrorKind::kUnavailable, kShuttingDown));
    // 413 would speak of the request's size.
    if (KindOf(thrown) == ErrorKind::kLimit) refusal.http_status = 400;
    return refusal;
  }
}

// Its values would take many times their text in memory, once parsed.
RequestBody JsonBodyOf(const HttpRequest& request, MemoryBudget& budget) {
  constexpr size_t kValuesMax = 100'000;
  RequestBody body = BodyOf(request, budget);
  const JsonExtent extent = MeasureJson(body.bytes());
  if (extent.IsTooDeep()) Fail(ErrorKind::kInvalid, "the body {}", TooDeepText());
  if (extent.values > kValuesMax)
    Fail(ErrorKind::kLimit, "the body has more than {} JSON values, which is the limit", kValuesMax);
  return body;
}

// For work that keeps what the body said.
std::shared_ptr<Reservation> KeepReservation(RequestBody& body) {
  std::string().swap(body.bytes());
  return std::make_shared<Reservation>(std::move(body.memory()));
}

constexpr auto kStarterVariable = "token";

// A confined token sees other jobs' tids in its tables, and must not speak for them.
void RequireOwnJob(Lake& lake, const AccessToken& token, const std::optional<std::string>& tid) {
  if (!tid || !token.Confinement()) return;
  if (InstanceOfRun(lake.database(), *tid)[kStarterVariable] != token.id) {
    Fail(ErrorKind::kDenied, "this token can work only for the runs that it started");
  }
}

constexpr auto kCsvParameters = std::to_array<std::string_view>({"date_order", "decimal", "encoding", "every_row"});

// Nothing unless the body is CSV or TSV.
std::optional<SheetOptions> CsvOptionsOf(const HttpRequest& request, const std::string& content_type) {
  if (!content_type.starts_with("text/csv") && !content_type.starts_with("text/tab-separated-values"))
    return std::nullopt;
  SheetOptions options = {.place = SheetOptions::Place::kUrl};
  constexpr std::string_view kCharset = "charset=";
  if (const size_t at = content_type.find(kCharset); at != std::string::npos) {
    std::string charset = content_type.substr(at + kCharset.size(), content_type.find(';', at) - at - kCharset.size());
    std::erase(charset, '"');
    options.Set("encoding", charset);
  }
  for (const auto& [name, value] : request.query) {
    if (name == "every_row") {
      options.takes_every_row = value == "true";
    } else if (std::ranges::contains(kCsvParameters, name)) {
      options.Set(name, value);
    }
  }
  return options;
}

std::string AsHeaderValue(std::string_view text) {
  std::string value = Printable(Abbreviate(text, 400), false);
  std::ranges::replace_if(value, [](unsigned char c) { return c >= 0x7F; }, '?');
  return value;
}

}  // namespace

QueryFront::QueryFront(Lake& lake, Gate& gate, const ServerOptions& options, const Clock& clock)
    : lake_(lake),
      gate_(gate),
      options_(options),
      clock_(clock),
      log_(lake.database(), lake.metrics(), clock, !options.omits_query_log),
      bodies_(std::max<int64_t>(options.ingest_bytes, 2 * kRequestBytesMax)) {}

QueryFront::Asker QueryFront::AskerOf(const AccessToken& token, const HttpRequest& request, std::string verb) {
  const Rights rights = gate_.RightsOf(token);
  return {token.id, rights, log_.Begin(rights.caller, request.endpoints, "http", std::move(verb))};
}

HttpResponse QueryFront::PostQuery(const HttpRequest& request) {
  const AccessToken token = gate_.Admit(request);
  RequestBody body = JsonBodyOf(request, bodies_);
  const auto query = std::make_shared<QueryRequest>(ParseQueryRequest(body.bytes()));
  if (!query->options.idempotency_key) query->options.idempotency_key = IdempotencyKeyOf(request);
  Asker asker = AskerOf(token, request, "sql");
  asker.entry.sql = audit::Clipped(query->sql);
  asker.entry.arguments = audit::ArgumentsOf(query->options.parameters);
  if (query->options.dry_run)
    asker.entry.arguments.insert(0, asker.entry.arguments.empty() ? "dry_run=true" : "dry_run=true\n");
  log_.RecordRefusal(asker.entry, [&] {
    token.Require(TokenScope::kRead, "query");
    RequireOwnJob(lake_, token, query->options.job);
  });
  const bool sends_events = query->format == "events";
  const Reply reply = {.content_type = ContentTypeOf(query->format),
                       .tells_errors_in_text = query->format != "arrow",
                       .tells_errors_as_events = sends_events,
                       .is_cancelled = query->id ? MakeCancellable(token, *query->id) : nullptr};
  Rights rights = asker.rights;
  const bool is_held_back = rights.may_write && query->is_read_only;
  rights.may_write &= !query->is_read_only;
  const auto answer = [this, query, rights, sends_events, memory = KeepReservation(body)](StreamedWork& work) {
    QueryReporter reporter(work, query->options.job.has_value(), sends_events);
    bool has_output = false;
    const Output output = [&](std::string_view bytes) {
      has_output = true;
      work.Write(bytes);
    };
    const auto sink = sends_events ? std::make_unique<EventSink>(work) : SinkFor(query->format, output);
    ChosenResult chosen(*sink, query->result.value_or(0));
    lake_.For(reporter, rights, &work.cancellation()).Sql(query->sql, query->options, query->result ? chosen : *sink);
    reporter.FailIfAnyFailed();
    chosen.RequireFound();
    if (!has_output && query->format == "json") work.Write("[]\n");
  };
  HttpResponse response = Stream(request, reply, answer, std::move(asker));
  if (response.status == 403 && is_held_back && Writes(query->sql))
    response.headers.emplace_back("Ingot-Writes", "true");
  return response;
}

std::shared_ptr<const std::atomic<bool>> QueryFront::MakeCancellable(const AccessToken& token, const std::string& id) {
  auto is_cancelled = std::make_shared<std::atomic<bool>>(false);
  const std::scoped_lock lock(places_mutex_);
  std::erase_if(cancellable_, [](const auto& query) { return query.second.expired(); });
  cancellable_[{token.id, HashOf(id)}] = is_cancelled;
  return is_cancelled;
}

HttpResponse QueryFront::PostCancel(const HttpRequest& request) {
  const AccessToken token = gate_.Admit(request);
  token.Require(TokenScope::kRead, "cancel a query");
  const JsonBody body(JsonBodyOf(request, bodies_).bytes(), R"(the body must be a JSON object such as {"id": "q1"})");
  body.AllowOnly({"id"});
  const std::scoped_lock lock(places_mutex_);
  const auto query = cancellable_.find({token.id, HashOf(body.Text("id").value_or(""))});
  const auto is_cancelled = query != cancellable_.end() ? query->second.lock() : nullptr;
  if (!is_cancelled) return Refusal{404, 5, "this server is running no query of yours with that id"}.ToHttp();
  *is_cancelled = true;
  return {200, kJsonType, "{}\n"};
}

HttpResponse QueryFront::PostCommand(const HttpRequest& request, std::string_view verb) {
  const AccessToken token = gate_.Admit(request);
  RequestBody body = JsonBodyOf(request, bodies_);
  const std::shared_ptr<const Invocation> invocation = ReceiveInvocation(body.bytes(), verb, IdempotencyKeyOf(request));
  const VerbTraits& traits = invocation->traits;
  const std::string action = std::format("run {}", traits.name);
  Asker asker = AskerOf(token, request, std::string(traits.name));
  DescribeInvocation(*invocation, asker.entry);
  const Rights rights = asker.rights;
  log_.RecordRefusal(asker.entry, [&] {
    token.Require(traits.scope.value(), action);
    if (!traits.checks_tables) rights.RequireWholeLake(action);
    RequireOwnJob(lake_, token, invocation->verb->job());
  });
  // An array that never ends would be no JSON.
  const std::string json_type = ContentTypeOf(traits.is_endless ? "ndjson" : "json");
  const Reply reply = {verb.empty() ? "application/octet-stream" : json_type, !traits.is_endless, !verb.empty()};
  const auto serve = [this, invocation, rights, memory = KeepReservation(body)](StreamedWork& work) {
    const auto open = [&](Reporter& reporter) { return lake_.For(reporter, rights, &work.cancellation()); };
    // An erasure learns from the log, too, which values to look for.
    if (invocation->traits.name == "erase") log_.Flush();
    ServeVerb(*invocation, clock_, open, work);
  };
  return Stream(request, reply, serve, std::move(asker));
}

HttpResponse QueryFront::PostRows(const std::string& table, const HttpRequest& request) {
  const AccessToken token = gate_.Admit(request);
  Asker asker = AskerOf(token, request, "upload");
  asker.entry.arguments = audit::Clipped("table=" + table);
  log_.RecordRefusal(asker.entry, [&] { token.Require(TokenScope::kWrite, "write rows"); });
  const std::string content_type = Lower(request.Header("content-type").value_or(""));
  const std::optional<SheetOptions> csv = CsvOptionsOf(request, content_type);
  for (const std::string& name : std::views::keys(request.query)) {
    if (name == "tid" || name == "idempotency_key" || name == "on_conflict" ||
        (csv && std::ranges::contains(kCsvParameters, name)))
      continue;
    Fail(ErrorKind::kInvalid,
         "there is no parameter named {}; there are tid, idempotency_key and on_conflict, and for text/csv {}", name,
         Join(kCsvParameters, ", "));
  }
  const auto given = [&](const std::string& parameter, const std::string& header) {
    return request.query.contains(parameter) ? request.query.at(parameter) : request.Header(header);
  };
  const UploadOptions options = {given("tid", "ingot-tid").transform(CheckedTid), IdempotencyKeyOf(request)};
  RequireOwnJob(lake_, token, options.job);
  constexpr auto kChoices = std::to_array<std::string_view>({"fail", "skip", "update"});
  const auto* choice = std::ranges::find(kChoices, given("on_conflict", "").value_or("fail"));
  if (choice == kChoices.end()) Fail(ErrorKind::kInvalid, "on_conflict is fail, skip or update");

  RequestBody body = BodyOf(request, bodies_);
  // An Arrow stream begins with these, and no text does.
  const bool is_arrow = content_type.contains("arrow") || body.bytes().starts_with("\xFF\xFF\xFF\xFF");
  const auto upload = std::make_shared<Upload>(ParseName(table), std::move(body.bytes()), is_arrow,
                                               static_cast<Upload::OnConflict>(choice - kChoices.begin()));
  if (csv) upload->read_sheet = std::bind_front(ReadPostedCsv, *csv);
  return Answer(request, std::move(asker), [upload, options](Lake& lake) {
    return JsonObject().Text("table", upload->table).Integer("rows", UploadRows(lake, *upload, options)).json();
  });
}

HttpResponse QueryFront::PostRun(const HttpRequest& request) {
  const AccessToken token = gate_.Admit(request);
  Asker asker = AskerOf(token, request, "run");
  log_.RecordRefusal(asker.entry, [&] { token.Require(TokenScope::kWrite, "start a run"); });
  JobStart start = ParseJobStart(JsonBodyOf(request, bodies_).bytes());
  if (token.Confinement()) start.instance[kStarterVariable] = token.id;
  asker.entry.arguments = audit::Clipped("service=" + start.service);
  return Answer(request, std::move(asker), [start](Lake& lake) {
    const std::string tid = BeginJob(lake.engine(), lake.services(), start).tid;
    if (LoggedQuery* entry = audit::Entry()) entry->tid = tid;
    return JsonObject().Text("tid", tid).json();
  });
}

HttpResponse QueryFront::GetOrPatchRun(const std::string& tid, const HttpRequest& request) {
  const AccessToken token = gate_.Admit(request);
  const bool reports = request.method == "PATCH";
  token.Require(reports ? TokenScope::kWrite : TokenScope::kRead, reports ? "report on a run" : "read a run");
  // Not as queries, whose limit must not keep a job from being heard.
  try {
    CheckedTid(tid);
    if (reports) RequireOwnJob(lake_, token, tid);
    if (reports) ReportJob(lake_.database(), tid, ParseJobReport(JsonBodyOf(request, bodies_).bytes()));
    if (reports) return {200, kJsonType, JsonObject().Text("tid", tid).json() + "\n"};
    gate_.RightsOf(token).RequireWholeLake("read a run");
    return {200, kJsonType, JsonOfRow(lake_.Runs().Get(tid).Shown()) + "\n"};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return Refusal{404, 5, ToValidUtf8(error.what())}.ToHttp();
  }
}

HttpResponse QueryFront::Answer(const HttpRequest& request, Asker asker,
                                const std::function<std::string(Lake&)>& answer) {
  const auto write_answer = [this, answer, rights = asker.rights](StreamedWork& work) {
    QueryReporter reporter(work, /*spares_writer=*/true);
    Lake lake = lake_.For(reporter, rights, &work.cancellation());
    work.Write(answer(lake) + "\n");
  };
  return Stream(request, {.content_type = kJsonType}, write_answer, std::move(asker));
}

void QueryFront::Drain() {
  is_draining_ = true;
  const Cancellation never;
  for (const int64_t deadline_ms = SteadyMs() + kDrainMs; running_ > 0 && SteadyMs() < deadline_ms;) never.Pause(10);
  is_cancelling_ = true;
}

HttpResponse QueryFront::Stream(const HttpRequest& request, const Reply& reply,
                                const std::function<void(StreamedWork&)>& work, Asker asker) {
  if (is_draining_) Fail(ErrorKind::kUnavailable, kShuttingDown);
  const auto reason_to_stop = [this, has_left = request.has_left, authorization = request.Header("authorization"),
                               has_time_limit = reply.has_time_limit, is_cancelled = reply.is_cancelled,
                               start_ms = SteadyMs()]() -> std::optional<std::string> {
    if (has_left()) return "the client has left";
    if (is_cancelled && *is_cancelled) return "its sender asked for that";
    if (has_time_limit ? is_cancelling_ : is_draining_) return kShuttingDown;
    if (has_time_limit && SteadyMs() - start_ms > options_.query_timeout_ms) {
      return std::format("the query took longer than {}, which is the server's --query-timeout",
                         FormatExactDuration(options_.query_timeout_ms));
    }
    try {
      if (!has_time_limit) gate_.Identify(authorization);
    } catch (const Error& error) {
      return error.what();
    }
    return std::nullopt;
  };
  const auto stream = std::make_shared<StreamedWork>(
      [this, work, asker = std::move(asker)](StreamedWork& own) { Run(asker, work, own); }, reason_to_stop);
  StreamedWork::Output first = stream->Next();
  if (first.error && (!reply.tells_errors_as_events || first.bytes.empty())) return RefusalOf(first.error).ToHttp();
  if (first.error) first.bytes += TextEvent("error", RefusalOf(first.error).message);
  HttpResponse response = {200, reply.content_type, std::move(first.bytes)};
  first.warnings.resize(std::min(first.warnings.size(), kWarningsMax));
  for (const std::string& warning : first.warnings)
    response.headers.emplace_back("Ingot-Warning", AsHeaderValue(warning));
  if (first.is_last) return response;
  response.stream = [stream, reply](const std::function<bool(std::string_view)>& send) {
    while (true) {
      const StreamedWork::Output next = stream->Next();
      if (!send(next.bytes)) return false;
      // A browser drops what it has not yet read of a reply that breaks off, so this one ends whole.
      if (next.error && reply.tells_errors_as_events) return send(TextEvent("error", RefusalOf(next.error).message));
      if (next.error && reply.tells_errors_in_text)
        send(std::format("\nerror: {}\n", Printable(RefusalOf(next.error).message, false)));
      if (next.is_last) return !next.error;
    }
  };
  return response;
}

void QueryFront::Run(const Asker& asker, const std::function<void(StreamedWork&)>& work, StreamedWork& stream,
                     std::atomic<bool>* is_logged) {
  const std::string& token_id = asker.token_id;
  const LimitedSuggestions suggestions([&](std::string_view name) { return asker.rights.MayUse(name); });
  const int64_t start_us = SteadyMicros();
  const auto finish = [&](const char* outcome) {
    Metrics& metrics = lake_.metrics();
    metrics.Count(kQueries, {{"outcome", stream.cancellation().IsCancelled() ? "cancelled" : outcome}});
    metrics.ObserveSeconds(kQuerySeconds, SecondsSince(start_us));
    const std::scoped_lock counting(places_mutex_);
    if (--running_by_token_[token_id] == 0) running_by_token_.erase(token_id);
    --running_;
  };
  std::unique_lock lock(places_mutex_);
  const int own = ++running_by_token_[token_id];
  const int free = kQueriesMax - ++running_;
  lock.unlock();
  const auto work_if_room = [&] {
    if (free < 0) Fail(ErrorKind::kBusy, "{} queries are running, which is the limit", kQueriesMax);
    // So one token gets half of the places, the next half of the rest, and so on.
    if (!token_id.empty() && own > std::max(free, 1))
      Fail(ErrorKind::kBusy, "this token has {} running, which is its share of the places", Count(own - 1, "request"));
    work(stream);
  };
  try {
    log_.Record(asker.entry, work_if_room, is_logged);
  } catch (...) {
    finish("failed");
    throw;
  }
  finish("ok");
}

}  // namespace ingot
