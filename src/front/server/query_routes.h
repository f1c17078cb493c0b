#pragma once

#include <atomic>
#include <functional>

#include <map>
#include <mutex>

#include "front/lake/lake.h"
#include "front/server/gate.h"
#include "front/server/server_query_log.h"
#include "front/server/streamed_work.h"
#include "intake/protocols/request_body.h"

namespace ingot {

constexpr auto kShuttingDown = "the server is shutting down";
// How long a server that stops waits for clients to take their replies.
constexpr int64_t kLastRepliesMs = 2000;

// The routes of the query role. Thread-safe.
class QueryFront {
 public:
  QueryFront(Lake& lake, Gate& gate, const ServerOptions& options, const Clock& clock);

  HttpResponse PostQuery(const HttpRequest& request);
  HttpResponse PostCancel(const HttpRequest& request);
  HttpResponse PostCommand(const HttpRequest& request, std::string_view verb);
  HttpResponse PostRows(const std::string& table, const HttpRequest& request);
  HttpResponse PostRun(const HttpRequest& request);
  HttpResponse GetOrPatchRun(const std::string& tid, const HttpRequest& request);

  // Who asks for a query. As it comes, it is another node, whose work is not logged.
  struct Asker {
    std::string token_id;
    Rights rights;
    LoggedQuery entry;  // As audit::Record takes it.
  };

  // Does the work as one query, within their limit and that of its token, and logs it.
  void Run(const Asker& asker, const std::function<void(StreamedWork&)>& work, StreamedWork& stream,
           std::atomic<bool>* is_logged = nullptr);
  QueryLog& log() { return log_; }
  bool is_draining() const { return is_draining_; }
  bool is_cancelling() const { return is_cancelling_; }

  int running() const { return running_; }

  // Refuses new queries, gives those under way some time, and cancels the rest.
  void Drain();

  struct Reply {
    std::string content_type;
    bool has_time_limit = true;
    bool tells_errors_in_text = false;
    bool tells_errors_as_events = false;
    std::shared_ptr<const std::atomic<bool>> is_cancelled;  // May be null.
  };

  HttpResponse Stream(const HttpRequest& request, const Reply& reply, const std::function<void(StreamedWork&)>& work,
                      Asker asker);

 private:
  std::shared_ptr<const std::atomic<bool>> MakeCancellable(const AccessToken& token, const std::string& id);

  Asker AskerOf(const AccessToken& token, const HttpRequest& request, std::string verb);

  // For a short answer in JSON.
  HttpResponse Answer(const HttpRequest& request, Asker asker, const std::function<std::string(Lake&)>& answer);

  Lake& lake_;
  Gate& gate_;
  const ServerOptions& options_;
  const Clock& clock_;
  QueryLog log_;
  MemoryBudget bodies_;
  std::mutex places_mutex_;  // Guards the next two, and changes to `running_`.
  std::map<std::string, int> running_by_token_;
  std::map<std::pair<std::string, std::string>, std::weak_ptr<std::atomic<bool>>> cancellable_;  // By token and id.
  std::atomic<int> running_ = 0;
  std::atomic<bool> is_draining_ = false;
  std::atomic<bool> is_cancelling_ = false;
};

}  // namespace ingot
