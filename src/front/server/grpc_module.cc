// Built apart from the program, whose functions it calls. See StartGrpcServer.
#include <absl/log/globals.h>
#include <fcntl.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/resource_quota.h>

#include <algorithm>
#include <chrono>

#include "base/core/file.h"
#include "base/core/limits.h"
#include "front/server/grpc_server.h"
#include "front/server/json_body.h"
#include "storage/auth/callers.h"

namespace ingot {
namespace {

// gRPC tells a message's size only once it has it all, so a call is first admitted as if it had this many bytes.
constexpr size_t kAssumedBytes = 1 << 20;
constexpr size_t kArrivingBytesMin = 4 * kRequestBytesMax;
constexpr int kIdleMsMax = 120'000;

// Takes the message as bytes, so that protobuf never parses it.
class ExportCall final : public grpc::ServerGenericBidiReactor {
 public:
  ExportCall(IngestFront& front, const Protocol& protocol, const grpc::GenericCallbackServerContext& context)
      : front_(front), protocol_(protocol), body_(front.ingest().budget()) {
    Guarded([&] {
      const auto header = [&](const char* name) -> std::optional<std::string> {
        const auto found = context.client_metadata().find(name);
        if (found == context.client_metadata().end()) return std::nullopt;
        return std::string(found->second.data(), found->second.size());
      };
      const AccessToken token = front_.gate().Identify(header("authorization"));
      caller_ = CallerOfToken(token);
      submission_ = front_.SubmissionOf(token, protocol.traits.table_kind,
                                        header("idempotency-key").transform(CheckedIdempotencyKey));
      body_.memory().Grow(kAssumedBytes);
      StartRead(&message_);
    });
  }

  void OnReadDone(bool has_message) override {
    Guarded([&] {
      std::vector<grpc::Slice> slices;
      if (!has_message || !message_.Dump(&slices).ok()) Fail(ErrorKind::kInvalid, "the call has no message");
      body_.memory().Resize(0);
      const size_t length = message_.Length();
      message_.Clear();
      body_.Expect(length);
      for (grpc::Slice& slice : slices) {
        body_.Append({reinterpret_cast<const char*>(slice.begin()), slice.size()});
        slice = {};
      }
      // gRPC does not tell of a compression that it does not know, but no protobuf message begins as these do.
      const std::string_view format = PackedFormatOf(std::string_view(body_.bytes()).substr(0, kMagicBytes));
      if (format == "gzip") {
        body_.Decompress(Compression::kGzip);
      } else if (!format.empty()) {
        return Reply(Refusal{415, grpc::UNIMPLEMENTED,
                             std::format("this port does not take {} compression; use gzip", format), "invalid"});
      }
      front_.ingest().Accept(protocol_, {}, std::move(body_), submission_,
                             [this](const std::optional<Error>& error) { Reply(error.transform(Refusal::Of)); });
    });
  }

  void OnDone() override { delete this; }

 private:
  template <typename Step>
  void Guarded(const Step& step) {
    try {
      step();
    } catch (const std::exception& error) {
      Reply(Refusal::Of(error));
    }
  }

  void Reply(const std::optional<Refusal>& refusal) {
    front_.Tally("grpc", protocol_, caller_, refusal);
    if (refusal) return Finish({static_cast<grpc::StatusCode>(refusal->rpc_code), refusal->message});
    const grpc::Slice nothing;
    message_ = grpc::ByteBuffer(&nothing, 1);
    StartWriteAndFinish(&message_, {}, grpc::Status::OK);
  }

  IngestFront& front_;
  const Protocol& protocol_;
  std::string caller_;
  Submission submission_;
  RequestBody body_;
  grpc::ByteBuffer message_;
};

class ExportServices final : public grpc::CallbackGenericService {
 public:
  explicit ExportServices(IngestFront& front) : front_(front) {}

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* context) override {
    for (const Protocol* protocol : Protocols()) {
      if (protocol->traits.grpc_method == context->method()) return new ExportCall(front_, *protocol, *context);
    }
    return CallbackGenericService::CreateReactor(context);
  }

 private:
  IngestFront& front_;
};

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const std::optional<TlsFiles>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back(
      {File::Open(tls->key, O_RDONLY).ReadToEnd(), File::Open(tls->certificate, O_RDONLY).ReadToEnd()});
  return grpc::SslServerCredentials(options);
}

class RunningServer final : public GrpcServer {
 public:
  RunningServer(IngestFront& front, const ServerOptions& options) : services_(front) {
    // gRPC's own lines would break the log's format.
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
    const std::string address = HostAndPort(options.listen, options.grpc_port);
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, CredentialsFor(options.tls), &port_);
    builder.RegisterCallbackGenericService(&services_);
    builder.SetMaxReceiveMessageSize(kRequestBytesMax);
    // gRPC holds a message until it has it all, and checks its size only then. Past this, it cancels calls.
    builder.SetResourceQuota(
        grpc::ResourceQuota().Resize(std::max<size_t>(2 * options.ingest_bytes, kArrivingBytesMin)));
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, static_cast<int>(kConnectionsMax));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleMsMax);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    // Decompressed here instead, within the limit and the budget.
    builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
    builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
    server_ = builder.BuildAndStart();
    if (!server_ || port_ == 0) {
      Fail(ErrorKind::kUnavailable, "cannot listen on {} for gRPC; if the port is taken, --grpc-port names another",
           address);
    }
  }

  RunningServer(const RunningServer&) = delete;
  RunningServer& operator=(const RunningServer&) = delete;
  ~RunningServer() override { server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1)); }

  int port() const override { return port_; }

 private:
  ExportServices services_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

GrpcServer* IngotNewGrpcServer(IngestFront& front, const ServerOptions& options) {
  return new RunningServer(front, options);
}

}  // namespace ingot
