// The one file that includes cpp-httplib, which is slow to compile.
#include "base/net/http.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 100'000
#include <httplib.h>

#include <chrono>
#include <format>
#include <future>

#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/core/text.h"

namespace ingot {
namespace {

using namespace std::chrono_literals;

// A client that is still sending would miss the refusal if the connection closed. Past this much, it does.
constexpr size_t kSkippedBytesMax = 4 * kRequestBytesMax;

// The library matches paths with std::regex, which takes stack for each character.
constexpr size_t kPathBytesMax = 1024;

// Connections beyond kConnectionsMax, which are only told that the server is full.
constexpr size_t kSurplusConnectionsMax = 64;
thread_local bool serves_surplus_connection = false;

class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> serve) override {
    const auto has_ended = [](const std::future<void>& thread) {
      return thread.wait_for(0s) == std::future_status::ready;
    };
    std::erase_if(threads_, has_ended);
    std::erase_if(surplus_, has_ended);
    const bool is_surplus = threads_.size() == kConnectionsMax;
    if (is_surplus && surplus_.size() == kSurplusConnectionsMax) return false;
    try {
      (is_surplus ? surplus_ : threads_)
          .push_back(std::async(std::launch::async, [is_surplus, serve = std::move(serve)] {
            serves_surplus_connection = is_surplus;
            serve();
          }));
    } catch (const std::system_error&) {
      return false;
    }
    return true;
  }

  void shutdown() override {
    threads_.clear();
    surplus_.clear();
  }

 private:
  std::list<std::future<void>> threads_;
  std::list<std::future<void>> surplus_;
};

// In the form of the API's other refusals. The code is gRPC's.
std::string RefusalText(int code, std::string_view message) {
  return std::format(R"({{"code":{},"message":"{}"}})", code, message) + "\n";
}

void TurnAway(httplib::Response& reply) {
  const std::string text = RefusalText(14, std::format("{} connections are open, which is the limit", kConnectionsMax));
  reply.status = 503;
  reply.set_header("Retry-After", "1");
  // Only a provider that fails makes the library close the connection.
  reply.set_content_provider(text.size(), "application/json", [text](size_t, size_t, httplib::DataSink& sink) {
    sink.write(text.data(), text.size());
    return false;
  });
}

// The library refuses such a request without a word.
httplib::Server::HandlerResponse ExplainBadHead(const httplib::Request& /*request*/, httplib::Response& reply) {
  const bool is_bad_head = reply.status == 400 || reply.status == 414;
  if (!is_bad_head || reply.has_header("Content-Type")) return httplib::Server::HandlerResponse::Unhandled;
  const std::string message =
      std::format("the request's head is malformed, or past a limit: {} bytes in the URL, {} headers, {} bytes in each",
                  CPPHTTPLIB_REQUEST_URI_MAX_LENGTH, CPPHTTPLIB_HEADER_MAX_COUNT, CPPHTTPLIB_HEADER_MAX_LENGTH);
  reply.set_content(RefusalText(3, message), "application/json");
  return httplib::Server::HandlerResponse::Handled;
}

void ReadBody(const httplib::ContentReader& reader, const ByteReceiver& receive) {
  std::exception_ptr refusal;
  size_t bytes = 0;
  const bool whole = reader([&](const char* data, size_t size) {
    try {
      if (!refusal) receive({data, size});
    } catch (...) {
      refusal = std::current_exception();
    }
    return (bytes += size) <= kSkippedBytesMax;
  });
  if (refusal) std::rethrow_exception(refusal);
  if (!whole) Fail(ErrorKind::kUnavailable, "the request's body did not arrive whole");
}

void Reply(HttpResponse response, httplib::Response& reply) {
  reply.status = response.status;
  for (const auto& [name, value] : response.headers) reply.set_header(name, value);
  if (response.status == httplib::NoContent_204) return;
  if (!response.stream) return reply.set_content(std::move(response.body), response.content_type);
  const std::string content_type = response.content_type;
  reply.set_chunked_content_provider(content_type, [response = std::move(response)](size_t, httplib::DataSink& sink) {
    const auto send = [&](std::string_view bytes) { return bytes.empty() || sink.write(bytes.data(), bytes.size()); };
    if (!send(response.body) || !response.stream(send)) return false;
    sink.done();
    return true;
  });
}

void Serve(const std::function<HttpResponse(const HttpRequest&)>& handle, const httplib::Request& received,
           const httplib::ContentReader* reader, httplib::Response& reply) {
  HttpRequest request = {
      .method = received.method,
      .path = received.path,
      .has_left = received.is_connection_closed,
      .endpoints = {{received.remote_addr, received.remote_port}, {received.local_addr, received.local_port}}};
  for (const auto& [name, value] : received.headers) {
    const auto [header, is_new] = request.headers.try_emplace(Lower(name), value);
    if (!is_new) header->second += ", " + value;
  }
  request.query.insert(received.params.begin(), received.params.end());
  // With these, the library would decode the body or cut the reply itself. The object is not really constant.
  auto& own = const_cast<httplib::Request&>(received);
  own.headers.erase("Content-Encoding");
  own.headers.erase("Content-Type");
  own.ranges.clear();
  request.read_body = [&](const ByteReceiver& receive) {
    if (received.path.size() > kPathBytesMax)
      Fail(ErrorKind::kInvalid, "the path is longer than {} bytes, which is the limit", kPathBytesMax);
    if (reader != nullptr) ReadBody(*std::exchange(reader, nullptr), receive);
  };
  serves_surplus_connection ? TurnAway(reply) : Reply(handle(request), reply);
  if (size_t bytes = 0; reader != nullptr)
    (*reader)([&](const char*, size_t size) { return (bytes += size) <= kSkippedBytesMax; });
}

std::unique_ptr<httplib::Server> MakeServer(const std::optional<TlsFiles>& tls) {
  auto server = tls ? std::make_unique<httplib::SSLServer>(tls->certificate.c_str(), tls->key.c_str())
                    : std::make_unique<httplib::Server>();
  if (!server->is_valid()) {
    Fail(ErrorKind::kInvalid, "{} and {} are not a certificate and its key in PEM form", tls->certificate, tls->key);
  }
  server->new_task_queue = [] { return new ThreadPerConnection(); };
  // The library's own choice lets a second server share the port.
  server->set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  server->set_tcp_nodelay(true).set_payload_max_length(SIZE_MAX).set_read_timeout(30s).set_write_timeout(300s);
  // Longer than clients keep an idle connection, so that they do not send into one that is closing.
  server->set_keep_alive_timeout(120s).set_keep_alive_max_count(SIZE_MAX);
  server->set_error_handler(ExplainBadHead);
  server->set_default_headers({{"X-Content-Type-Options", "nosniff"}});
  return server;
}

}  // namespace

struct HttpServer::State {
  std::unique_ptr<httplib::Server> server;
  std::function<HttpResponse(const HttpRequest&)> handle;
  int port = 0;
  bool stopped = false;
  std::future<void> listening;
};

HttpServer::HttpServer(const std::string& host, int port, const std::optional<TlsFiles>& tls,
                       std::function<HttpResponse(const HttpRequest&)> handle)
    : state_(std::make_unique<State>(MakeServer(tls), std::move(handle), port)) {
  httplib::Server& server = *state_->server;
  const auto without_body = [this](const httplib::Request& request, httplib::Response& reply) {
    Serve(state_->handle, request, nullptr, reply);
  };
  const auto with_body = [this](const httplib::Request& request, httplib::Response& reply,
                                const httplib::ContentReader& reader) {
    Serve(state_->handle, request, &reader, reply);
  };
  // The library would hold the body of any other method in memory before asking.
  server.set_pre_routing_handler([=](const httplib::Request& request, httplib::Response& reply) {
    const bool has_body = request.method == "POST" || request.method == "PUT" || request.method == "PATCH";
    if (has_body && request.path.size() <= kPathBytesMax) return httplib::Server::HandlerResponse::Unhandled;
    without_body(request, reply);
    return httplib::Server::HandlerResponse::Handled;
  });
  server.Post(R"([\s\S]*)", with_body);
  server.Put(R"([\s\S]*)", with_body);
  server.Patch(R"([\s\S]*)", with_body);

  errno = 0;
  if (port == 0) state_->port = server.bind_to_any_port(host);
  if (port == 0 ? state_->port < 0 : !server.bind_to_port(host, port)) {
    Fail(ErrorKind::kUnavailable, "cannot listen on {}: {}", HostAndPort(host, port),
         errno != 0 ? std::generic_category().message(errno) : "no such address");
  }
  state_->listening = std::async(std::launch::async, [&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

HttpServer::~HttpServer() { Stop(0); }

int HttpServer::port() const { return state_->port; }

bool HttpServer::Stop(int64_t wait_ms) {
  if (!std::exchange(state_->stopped, true)) state_->server->stop();
  return state_->listening.wait_for(std::chrono::milliseconds(wait_ms)) == std::future_status::ready;
}

HttpResponse Post(const HttpPost& post, const ByteReceiver& receive) {
  if (!post.server.starts_with("http://") && !post.server.starts_with("https://")) {
    Fail(ErrorKind::kUsage, "--server is '{}', and not a URL such as http://127.0.0.1:4318", post.server);
  }
  const size_t path_start = std::min(post.server.find('/', post.server.find("//") + 2), post.server.size());
  httplib::Client client(post.server.substr(0, path_start));
  if (!client.is_valid()) Fail(ErrorKind::kUsage, "--server is '{}', which is not a valid URL", post.server);
  client.set_connection_timeout(10s);
  client.set_read_timeout(24h * 24);
  if (post.ca_file) client.set_ca_cert_path(*post.ca_file);

  httplib::Request request;
  request.method = "POST";
  request.path =
      post.server.substr(path_start, std::max(post.server.find_last_not_of('/') + 1, path_start) - path_start) +
      post.path;
  request.body = post.json;
  request.set_header("Content-Type", "application/json");
  if (post.token) request.set_header("Authorization", "Bearer " + *post.token);
  if (post.token && !request.has_header("Authorization"))
    Fail(ErrorKind::kUsage, "the token has characters that no token has");
  HttpResponse response;
  request.response_handler = [&](const httplib::Response& head) {
    response.status = head.status;
    response.content_type = head.get_header_value("Content-Type");
    return true;
  };
  request.content_receiver = [&](const char* data, size_t size, size_t, size_t) {
    if (response.status == 200) receive({data, size});
    if (response.status != 200 && response.body.size() < (64 << 10)) response.body.append(data, size);
    return true;
  };
  const httplib::Result result = client.send(request);
  if (result) return response;
  const char* hint = "";
  if (result.error() == httplib::Error::SSLServerVerification) hint = "; --tls-ca names the certificate to trust";
  if (result.error() == httplib::Error::Read && response.content_type.empty() && post.server.starts_with("http:"))
    hint = "; does it expect https?";
  Fail(ErrorKind::kUnavailable, "the connection to {} failed: {}{}", post.server, httplib::to_string(result.error()),
       hint);
}

HttpResponse Fetch(const HttpCall& call) {
  const bool is_http = call.url.starts_with("http://") || call.url.starts_with("https://");
  if (!is_http) Fail(ErrorKind::kUsage, "'{}' is not an http:// or https:// URL", call.url);
  const size_t path_start = std::min(call.url.find_first_of("/?", call.url.find("//") + 2), call.url.size());
  const std::string server = call.url.substr(0, path_start);
  httplib::Client client(server);
  if (!client.is_valid()) Fail(ErrorKind::kUsage, "'{}' is not a valid URL", call.url);
  client.set_connection_timeout(std::chrono::milliseconds(call.connect_ms));
  client.set_read_timeout(std::chrono::milliseconds(call.silence_ms));
  client.set_write_timeout(std::chrono::milliseconds(call.silence_ms));
  client.set_payload_max_length(SIZE_MAX);
  client.set_path_encode(false);
  client.set_tcp_nodelay(true);
  if (call.ca_file) client.set_ca_cert_path(*call.ca_file);

  httplib::Request request;
  request.method = call.method;
  request.path = (call.url.substr(path_start).starts_with('/') ? "" : "/") + call.url.substr(path_start);
  request.body = call.body;
  for (const auto& [name, value] : call.headers) {
    request.set_header(name, value);
    if (!request.has_header(name)) Fail(ErrorKind::kUsage, "the header {} cannot hold its value", name);
  }
  std::optional<Cancellation::Hook> interruption;
  if (call.cancellation != nullptr) {
    interruption.emplace(*call.cancellation, [&] { client.stop(); });
    call.cancellation->FailIfCancelled();
  }
  httplib::Result result = client.send(request);
  if (call.cancellation != nullptr) call.cancellation->FailIfCancelled();
  if (!result)
    Fail(ErrorKind::kUnavailable, "the connection to {} failed: {}", server, httplib::to_string(result.error()));
  HttpResponse response = {result->status, result->get_header_value("Content-Type"), std::move(result->body)};
  for (const auto& [name, value] : result->headers) response.headers.emplace_back(Lower(name), value);
  return response;
}

}  // namespace ingot
