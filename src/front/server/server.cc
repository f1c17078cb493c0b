#include "front/server/server.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <ranges>

#include "base/core/allocation_watch.h"
#include "base/core/machine.h"
#include "base/core/meter.h"
#include "base/core/text.h"
#include "front/server/background.h"
#include "front/server/caller_route.h"
#include "front/server/grpc_server.h"
#include "front/server/iceberg_routes.h"
#include "front/server/ingest_routes.h"
#include "front/server/peer_routes.h"
#include "front/server/postgres_server.h"
#include "front/server/query_routes.h"
#include "front/server/readiness.h"
#include "front/server/status_metrics.h"
#include "front/server/syslog_server.h"
#include "front/server/web_routes.h"

namespace ingot {
namespace {

constexpr Metric kBufferedBytes = {"ingot_ingest_buffered_bytes", "Memory taken by requests that are not yet stored"};
constexpr Metric kObjectRequests = {"ingot_object_requests", "Requests to the object store since the start"};
constexpr Metric kRunningQueries = {"ingot_queries_running", "Queries and commands under way"};

constexpr std::string_view kApiPath = "/api/v1/";
constexpr auto kTextType = "text/plain; charset=utf-8";

std::string NoSuchRoute() {
  std::string message = "there is no such route; there are ";
  for (const Protocol* protocol : Protocols()) {
    const std::string_view route = protocol->traits.route;
    if (!route.empty()) message += std::format("{}{}, ", route, route.ends_with('/') ? "TABLE" : "");
  }
  return message + "/api/v1/query, /api/v1/rows/TABLE, /api/v1/runs, /iceberg/v1, /metrics, /healthz and /readyz";
}

class Router {
 public:
  Router(Lake& lake, Gate& gate, const ServerOptions& options, IngestFront* ingest, QueryFront* queries,
         PeerFront* peers, Readiness& readiness)
      : lake_(lake),
        gate_(gate),
        options_(options),
        ingest_(ingest),
        queries_(queries),
        peers_(peers),
        readiness_(readiness) {}

  HttpResponse Handle(const HttpRequest& request) {
    const bool speaks_protobuf = request.Header("content-type").value_or("").starts_with(kProtobufType);
    try {
      const auto [method, role, handler] = RouteOf(request);
      if (!handler)
        return Refusal{404, 12, role.empty() ? NoSuchRoute() : std::format("this server lacks the {} role", role)}
            .ToHttp(speaks_protobuf);
      if (request.method == method || (request.method == "HEAD" && method == "GET")) return handler();
      HttpResponse response = Refusal{405, 12, std::format("this route takes {}", method)}.ToHttp(speaks_protobuf);
      response.headers.emplace_back("Allow", method);
      return response;
    } catch (const std::exception& error) {
      return Refusal::Of(error).ToHttp();
    }
  }

 private:
  struct Route {
    std::string_view method;
    std::string_view missing_role;
    std::function<HttpResponse()> handler;
  };

  Route RouteOf(const HttpRequest& request) {
    const std::string& path = request.path;
    for (const Protocol* protocol : Protocols()) {
      const bool takes_records = protocol->TakesPath(path);
      const std::optional<HttpResponse> answer = takes_records ? std::nullopt : protocol->AnswerProbe(request);
      if (!takes_records && !answer) continue;
      if (ingest_ == nullptr) return {.missing_role = "ingest"};
      if (answer)
        return {request.method, "", [&, protocol, answer] { return ingest_->Probe(*protocol, request, *answer); }};
      const bool is_put = protocol->traits.takes_put && request.method == "PUT";
      return {is_put ? "PUT" : "POST", "", [&, protocol] { return ingest_->Post(*protocol, request); }};
    }
    if (Route route = QueryRouteOf(request); route.handler)
      return queries_ != nullptr ? route : Route{.missing_role = "query"};
    if (peers_ != nullptr && path.starts_with(kPeerRoutes))
      return {"POST", "", [&] { return peers_->Handle(request); }};
    if (path == "/healthz") return {"GET", "", [] { return HttpResponse{200, kTextType, "ok\n"}; }};
    // The second is where Loki's clients ask.
    if (path == "/readyz" || path == "/ready") return {"GET", "", [&] { return readiness_.Answer(request); }};
    if (path == "/metrics") return {"GET", "", [&] { return AllMetrics(request); }};
    if (std::optional<HttpResponse> asset = queries_ != nullptr ? WebAsset(request) : std::nullopt) {
      return {"GET", "", [asset = std::move(*asset)] { return asset; }};
    }
    return {};
  }

  Route QueryRouteOf(const HttpRequest& request) {
    const std::string& path = request.path;
    if (path.starts_with("/iceberg/"))
      return {request.method, "", [&] { return ServeIceberg(lake_, gate_, queries_->log(), options_, request); }};
    if (!path.starts_with(kApiPath)) return {};
    const std::string rest = path.substr(kApiPath.size());
    const std::string name = rest.substr(rest.find('/') + 1);
    if (rest == "query") return {"POST", "", [&] { return queries_->PostQuery(request); }};
    if (rest == "query/cancel") return {"POST", "", [&] { return queries_->PostCancel(request); }};
    if (rest == "caller") return {"GET", "", [&] { return DescribeCaller(gate_, options_, request); }};
    if (rest == "command") return {"POST", "", [&] { return queries_->PostCommand(request, ""); }};
    std::string words = rest;
    std::ranges::replace(words, '/', ' ');
    if (std::ranges::any_of(Verbs(), [&](const VerbTraits& verb) { return verb.has_route && verb.name == words; }))
      return {"POST", "", [&, words] { return queries_->PostCommand(request, words); }};
    if (rest == "runs") return {"POST", "", [&] { return queries_->PostRun(request); }};
    if (rest.starts_with("runs/"))
      return {request.method == "GET" ? "GET" : "PATCH", "",
              [&, name] { return queries_->GetOrPatchRun(name, request); }};
    if (rest.starts_with("rows/")) return {"POST", "", [&, name] { return queries_->PostRows(name, request); }};
    return {};
  }

  HttpResponse AllMetrics(const HttpRequest& request) {
    const AccessToken token = gate_.Admit(request);
    token.Require(TokenScope::kRead, "read metrics");
    gate_.RightsOf(token).RequireWholeLake("read metrics");
    Metrics& metrics = lake_.metrics();
    if (ingest_ != nullptr) metrics.Set(kBufferedBytes, {}, static_cast<double>(ingest_->ingest().budget().used()));
    if (queries_ != nullptr) metrics.Set(kRunningQueries, {}, queries_->running());
    const Usage requests = Meter::OfProcess();
    metrics.Set(kObjectRequests, {{"kind", "read"}}, static_cast<double>(requests.object_reads));
    metrics.Set(kObjectRequests, {{"kind", "write"}}, static_cast<double>(requests.object_writes));
    std::string text = metrics.Text();
    try {
      text += StatusAsMetrics(ReadStatus(lake_, /*counts_non_json=*/false));
    } catch (const Error& error) {
      // The process's own numbers matter most when the lake cannot be read.
      text += std::format("# The lake's status is missing: {}\n", Printable(error.what(), false));
    }
    return {200, "text/plain; version=0.0.4; charset=utf-8", std::move(text)};
  }

  Lake& lake_;
  Gate& gate_;
  const ServerOptions& options_;
  IngestFront* ingest_;
  QueryFront* queries_;
  PeerFront* peers_;
  Readiness& readiness_;
};

void PrepareProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  // The usual soft limit on open files is below kConnectionsMax.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Threads otherwise get what `ulimit -s` says, and only 2 MiB if that is unlimited.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

Node NodeOf(Lake& lake, const ServerOptions& options, int port) {
  const bool listens_everywhere = options.listen == "0.0.0.0" || options.listen == "::";
  const std::string address =
      HostAndPort(options.advertised_host.value_or(listens_everywhere ? HostName() : options.listen), port);
  const auto name = [](Role role) { return kRoleNames.at(std::to_underlying(role)); };
  return {.id = lake.services().ids.Next(),
          .host = HostName(),
          .pid = getpid(),
          .roles = Join(options.roles | std::views::transform(name), "\n"),
          .address = (options.tls ? "https://" : "http://") + address,
          .version = INGOT_VERSION,
          .started_ms = lake.database().NowMs()};
}

}  // namespace

void Serve(Lake& lake, std::unique_ptr<Database> catalog, const Clock& clock, const ServerOptions& options,
           const Cancellation& stop) {
  PrepareProcess();
  Log log = options.LogOf("server");
  EnsureLandingTable(lake.catalog(), lake.reporter(), kDefaultTelemetryTable, TableKind::kTelemetry);
  if (std::ranges::any_of(options.roles, [](Role role) { return role != Role::kIngest && role != Role::kNursery; }))
    lake.engine().UseAllThreads();
  Gate gate(std::move(catalog), options);
  std::optional<IngestFront> ingest;
  std::optional<QueryFront> queries;
  if (options.roles.contains(Role::kIngest)) ingest.emplace(lake, gate, clock, options);
  if (options.roles.contains(Role::kQuery)) queries.emplace(lake, gate, options, clock);
  std::optional<PeerFront> peers;
  if (lake.cluster()) peers.emplace(lake, options, queries ? &*queries : nullptr);
  Readiness readiness(lake, options, ingest ? &ingest->ingest().writer() : nullptr);
  Router router(lake, gate, options, ingest ? &*ingest : nullptr, queries ? &*queries : nullptr,
                peers ? &*peers : nullptr, readiness);
  HttpServer http(options.listen, options.http_port, options.tls,
                  [&](const HttpRequest& request) { return router.Handle(request); });
  std::unique_ptr<GrpcServer> grpc = ingest ? StartGrpcServer(*ingest, options) : nullptr;
  std::unique_ptr<PostgresServer> postgres = queries ? StartPostgresServer(lake, gate, *queries, options) : nullptr;
  std::unique_ptr<SyslogServer> syslog = StartSyslogServer(lake, ingest ? &*ingest : nullptr, options);
  Log::Fields fields = {{"http", HostAndPort(options.listen, http.port())},
                        {"auth", gate.needs_token() ? "token" : "none"},
                        {"tls", options.tls ? "on" : "off"}};
  if (grpc) fields["grpc"] = HostAndPort(options.listen, grpc->port());
  if (postgres) fields["pg"] = HostAndPort(options.listen, postgres->port());
  if (syslog) fields["syslog"] = HostAndPort(options.listen, syslog->port());
  const Node node = NodeOf(lake, options, http.port());
  if (peers) lake.cluster()->peers.Join(node);
  Background background(lake, options, node, [&] {
    if (queries) queries->log().Flush();
    if (ingest) ingest->callers().Flush();
  });
  log.Info("listening", fields);
  if (queries && !postgres) log.Warn("port 5433 is taken, so the PostgreSQL protocol is off; --pg-port names another");
  if (!IsLoopback(options.listen) && !gate.needs_token())
    log.Warn("with --auth none, whoever can reach the ports may do anything");
  if (!IsLoopback(options.listen) && gate.needs_token() && !options.tls)
    log.Warn("without --tls-cert, tokens cross the network in the clear");

  while (stop.Pause(60'000)) {
  }
  log.Note("draining");
  readiness.BeginDraining();
  syslog.reset();
  if (ingest) ingest->ingest().writer().Close();
  grpc.reset();
  if (queries) queries->Drain();
  postgres.reset();
  const bool has_closed = http.Stop(kLastRepliesMs);
  background.Finish();
  log.Note("stopped");
  // A client that neither sends nor reads would keep its thread for minutes, and so may an abandoned query or probe.
  if (!has_closed || (queries && queries->running() > 0) || readiness.is_probing()) std::_Exit(0);
}

}  // namespace ingot
