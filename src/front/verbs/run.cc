#include <unistd.h>
#include <nlohmann/json.hpp>

#include <cstdlib>
#include <deque>
#include <filesystem>

#include "base/core/machine.h"
#include "engine/formats/json_text.h"
#include "front/verbs/child_process.h"
#include "front/verbs/command.h"
#include "front/verbs/remote.h"
#include "refine/lineage/jobs.h"

namespace ingot {
namespace {

constexpr int64_t kMessagesMs = 2000;
constexpr int64_t kHeartbeatMs = 15'000;
constexpr int64_t kTimeoutMs = 4 * kHeartbeatMs;

// Keeps a job's record, in the lake or through a server.
class JobRecord {
 public:
  JobRecord(const Command& command, const JobStart& start) : options_(command.options) {
    if (!options_.server) {
      lake_.emplace(command.Open(IfMissing::kCreate));
      job_ = BeginJob(lake_->engine(), lake_->services(), start);
      return;
    }
    JsonObject instance;
    for (const auto& [name, value] : start.instance) instance.Text(name, value);
    job_.tid = Send("POST", "",
                    JsonObject()
                        .Text("service", start.service)
                        .Text("version", start.version)
                        .Raw("prev_tids", JsonOfTexts(start.previous))
                        .Raw("instance", instance.json())
                        .Integer("timeout_seconds", kTimeoutMs / 1000));
  }

  const std::string& tid() const { return job_.tid; }

  void Report(const JobReport& report) {
    if (lake_) return ReportJob(lake_->database(), tid(), report);
    const std::string messages = JsonOfEach(report.messages, [](const RunMessage& message) {
      return JsonObject()
          .Text("level", message.level)
          .Text("message", message.text)
          .Integer("time_ms", message.time_ms)
          .json();
    });
    Send("PATCH", "/" + tid(),
         JsonObject()
             .Text("status", report.status)
             .Text("error", report.error)
             .Number("cpu_seconds", report.cpu_seconds)
             .Raw("messages", messages));
  }

 private:
  std::string Send(const std::string& method, const std::string& path, const JsonObject& body) const {
    const std::string& server = options_.server.value();
    HttpCall call = {method,
                     server.substr(0, server.find_last_not_of('/') + 1) + "/api/v1/runs" + path,
                     {{"Content-Type", "application/json"}},
                     body.json(),
                     options_.tls_ca};
    call.silence_ms = kHeartbeatMs;
    if (options_.token) call.headers.emplace_back("Authorization", "Bearer " + *options_.token);
    const HttpResponse response = Fetch(call);
    const auto answer = nlohmann::json::parse(response.body, nullptr, /*allow_exceptions=*/false);
    if (response.status != 200 || !answer.contains("tid")) FailAsRefused(options_, response);
    return answer.at("tid");
  }

  const CommonOptions& options_;
  std::optional<Lake> lake_;
  StartedJob job_;
};

// So that what it runs finds the same lake, and its telemetry the run.
std::map<std::string, std::string> VariablesFor(const CommonOptions& options, const std::string& tid) {
  const char* attributes = std::getenv("OTEL_RESOURCE_ATTRIBUTES");
  std::map<std::string, std::string> variables = {
      {"INGOT_TID", tid},
      {"OTEL_RESOURCE_ATTRIBUTES",
       (attributes != nullptr && *attributes != '\0' ? std::string(attributes) + "," : "") + "ingot.tid=" + tid}};
  const std::string& lake = options.lake.objects;
  if (!options.server)
    variables["INGOT_LAKE"] = lake.contains("://") ? lake : std::filesystem::absolute(lake).lexically_normal().native();
  for (const auto& [name, value] :
       {std::pair("INGOT_CATALOG", options.lake.catalog), std::pair("INGOT_SERVER", options.server),
        std::pair("INGOT_TOKEN", options.token), std::pair("INGOT_TLS_CA", options.tls_ca)}) {
    if (value) variables[name] = *value;
  }
  return variables;
}

struct RunVerb final : Verb {
  std::string service;
  std::string job_version;
  std::vector<std::string> previous;
  std::vector<std::string> instance;
  std::vector<std::string> program;

  void Declare(OptionList& options) override {
    options.Add("--service", service, "NAME", "Its name in the graph");
    options.Add("--version", job_version, "V", "The version of its code");
    options.Add("--prev", previous, "TID", "A run that it follows; may be repeated");
    options.Add("--instance", instance, "NAME=VALUE", "A variable to record; may be repeated");
    options.Positional("COMMAND", program, "The program and its arguments, after --").takes_rest = true;
  }

  JobStart Start() const {
    if (service.empty()) Fail(ErrorKind::kUsage, "--service is missing: ingot run --service NAME -- COMMAND");
    // It is held while this process lives, and so needs no time to be heard in.
    JobStart start = {service,
                      job_version,
                      {previous.begin(), previous.end()},
                      {{"host", HostName()}, {"pid", std::to_string(getpid())}},
                      0};
    if (const char* outer = std::getenv("INGOT_TID"); outer != nullptr && *outer != '\0') start.previous.insert(outer);
    for (const std::string& variable : instance) {
      const size_t equals = variable.find('=');
      if (equals == std::string::npos) Fail(ErrorKind::kUsage, "--instance is '{}', and not NAME=VALUE", variable);
      start.instance[variable.substr(0, equals)] = variable.substr(equals + 1);
    }
    return start;
  }

  void Run(const Command& command) override {
    JobRecord record(command, Start());
    command.terminal.Note(std::format("{} runs as {}", service, record.tid()));
    std::deque<RunMessage> unsent;
    const auto keep = [&](std::string_view line) {
      if (unsent.size() == kRunMessagesMax) unsent.pop_front();
      unsent.emplace_back(command.clock.NowMs(), "stderr", ToValidUtf8(line));
    };
    int64_t reported_ms = SteadyMs();
    const auto report_if_due = [&] {
      if (SteadyMs() - reported_ms < (unsent.empty() ? kHeartbeatMs : kMessagesMs)) return;
      try {
        record.Report({.messages = {unsent.begin(), unsent.end()}});
        unsent.clear();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // The program goes on, and the last report says what is wrong if it still is.
      }
      reported_ms = SteadyMs();
    };
    const ChildOutcome outcome = RunChild(program, VariablesFor(command.options, record.tid()), keep, report_if_due);

    command.terminal.set_exit_status(outcome.exit_status);
    const bool failed = outcome.exit_status != 0;
    if (failed) command.terminal.Warn(outcome.error);
    record.Report({failed ? "failed" : "succeeded",
                   failed ? std::optional(StorableError(outcome.error)) : std::nullopt,
                   std::nullopt,
                   outcome.cpu_seconds,
                   {unsent.begin(), unsent.end()}});
  }
};

}  // namespace

void AddRunVerb(VerbList& verbs) {
  verbs.Add<RunVerb>(
      {.name = "run", .help = "Run any program as a tracked run, with INGOT_TID set", .sends_itself = true});
}

}  // namespace ingot
