#include <fcntl.h>
#include <unistd.h>

#include "base/core/file.h"
#include "base/core/text.h"
#include "front/cli/command_line.h"
#include "front/server/server.h"
#include "front/verbs/stop_signal.h"
#include "storage/store/bucket.h"

namespace ingot {
namespace {

// Empty if there is none. An IPv6 address has two colons or more.
std::string ObjectionToListenAddress(const std::string& address) {
  if (std::ranges::count(address, ':') != 1 && address.find_first_of("[/") == std::string::npos) return "";
  return address +
         " is not a host alone, such as 127.0.0.1 or ::1; give ports with --http-port, --grpc-port and --pg-port";
}

// Checked as it is parsed, or the complaint about a stray argument could quote a URL.
std::string ObjectionToReceiver(const std::string& option) {
  try {
    Receiver::ParseAll({option});
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

struct ServingVerb final : Verb {
  ServerOptions serving;
  std::vector<std::string> roles;
  std::optional<std::string> tls_certificate;
  std::optional<std::string> tls_key;
  std::vector<std::string> readable_folders;
  std::optional<std::string> cache_folder;
  std::optional<LogFormat> log_format;
  std::vector<std::string> receivers;

  void Declare(OptionList& options) override {
    options.Named("--memory-limit").help = "Memory for the whole server (default half of all)";
    options.Add("--roles", roles, "ROLES", "Some of " + Join(kRoleNames, ",") + " (default all)")
        .Among(kRoleNames)
        .splits_at_commas = true;
    options.Add("--listen", serving.listen, "HOST", "The address to listen on (default 127.0.0.1)").objection =
        ObjectionToListenAddress;
    options.Add("--http-port", serving.http_port, "PORT", "Default 4318; 0 takes a free one").Within(0, 65535);
    options.Add("--grpc-port", serving.grpc_port, "PORT", "Default 4317; 0 takes a free one").Within(0, 65535);
    options.Add("--pg-port", serving.pg_port, "PORT", "For the PostgreSQL protocol. Default 5433; 0 takes a free one")
        .Within(0, 65535);
    options.Add("--syslog-port", serving.syslog_port, "PORT", "Take syslog by TCP and UDP, from anyone (default: off)")
        .Within(0, 65535);
    options.Add("--syslog-table", serving.syslog_table, "TABLE", "The bronze table for it (default syslog)");
    options.Choice("--auth", serving.needs_token, {"none", "token"}, "Default: none on loopback, token elsewhere");
    options.Add("--tls-cert", tls_certificate, "FILE", "A certificate chain in PEM form, for every port");
    options.Add("--tls-key", tls_key, "FILE", "Its private key");
    options.Add("--allow-read", readable_folders, "DIR",
                "Let clients use READ_JSONL and READ_CSV below it; may be repeated");
    options.Add("--allow-host", serving.host_names, "NAME",
                "A name that clients without a token may use; may be repeated");
    options.Duration("--publish-interval", serving.publish_interval_ms,
                     "How long rows wait for their commit and tasks (default 10s)");
    DeclareGrace(options, serving.grace_ms);
    options.Duration("--query-timeout", serving.query_timeout_ms, "When a query is cancelled (default 5m)");
    options.Duration("--iceberg-keep", serving.iceberg_keep_ms,
                     "How long files stay after an Iceberg client has loaded their table (default 1h)");
    options.Add("--advertise", serving.advertised_host, "HOST",
                "The host name by which other nodes, and the links in alerts, reach this one");
    options.Add("--cache-dir", cache_folder, "DIR",
                "In a cluster: where a query node keeps its segments (default: a temporary folder)");
    options.Add("--cache-size", serving.cache_bytes, "SIZE", "How much it keeps there (default 10GB)")
        .Written(Option::Form::kSize);
    options.Add("--notify", receivers, "NAME=URL", "A receiver of alerts, or NAME=alertmanager+URL; may be repeated")
        .objection = ObjectionToReceiver;
    options.Flag("--no-query-log", serving.omits_query_log, "Record no statements in system.query_log");
    options.Choice("--log-format", log_format, {"json", "text"}, "Default: text on a terminal, else json");
  }

  void Complete(const CommonOptions& options) {
    if (!roles.empty()) serving.roles.clear();
    for (const std::string& name : roles)
      serving.roles.insert(static_cast<Role>(std::ranges::find(kRoleNames, name) - kRoleNames.begin()));
    serving.cache_folder = cache_folder;
    serving.readable_folders.assign(readable_folders.begin(), readable_folders.end());
    serving.receivers = Receiver::ParseAll(receivers);
    serving.quiet = options.quiet;
    serving.log_format = log_format.value_or(isatty(STDERR_FILENO) != 0 ? LogFormat::kText : LogFormat::kJson);
    serving.ingest_bytes = std::min(kIngestBytesMax, options.engine.MemoryLimitBytes() / 8);
    if (tls_certificate.has_value() != tls_key.has_value())
      Fail(ErrorKind::kUsage, "give both --tls-cert and --tls-key");
    if (tls_key) {
      serving.tls = {*tls_certificate, *tls_key};
      // For an error that says why one cannot be read.
      for (const std::string& path : {serving.tls->certificate, serving.tls->key}) File::Open(path, O_RDONLY);
    }
    for (std::filesystem::path& folder : serving.readable_folders) {
      if (IsBucketUrl(folder.native())) {
        const BucketUrl url = BucketUrl::Parse(folder.native());
        folder = url.Of(url.path);
        continue;
      }
      if (!std::filesystem::is_directory(folder))
        Fail(ErrorKind::kUsage, "--allow-read is {}, which is not a folder", folder.native());
      folder = std::filesystem::absolute(folder).lexically_normal();
    }
  }

  void Run(const Command& command) override {
    const CommonOptions& options = command.options;
    Complete(options);
    serving.lake = options.lake;
    const StopSignal stop;
    Log log = serving.LogOf("server");
    EngineOptions engine = options.engine;
    engine.memory_limit_bytes = options.engine.MemoryLimitBytes() / 2;
    engine.scan_cache_bytes = std::min(kScanCacheBytesMax, options.engine.MemoryLimitBytes() / 8);
    Lake lake = Lake::Open(options.lake, IfMissing::kCreate, engine, command.clock, log);
    if (lake.cluster() != nullptr && (options.tls_ca || serving.tls))
      lake.cluster()->peers.Trust(options.tls_ca ? *options.tls_ca : serving.tls->certificate);
    Serve(lake, Lake::ConnectToCatalog(options.lake, command.clock), command.clock, serving, stop.cancellation());
  }
};

}  // namespace

void AddServeVerb(VerbList& verbs) {
  verbs.Add<ServingVerb>({.name = "serve", .help = "Take OTLP and lines, answer queries, and run tasks"});
}

}  // namespace ingot
