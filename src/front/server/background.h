#pragma once

#include <functional>
#include <list>
#include <thread>

#include "base/core/cancellation.h"
#include "front/lake/lake.h"
#include "front/server/options.h"
#include "storage/catalog/nodes.h"

namespace ingot {

// The roles that no request sets off, each on a thread of its own, and the server's heartbeat.
class Background {
 public:
  // `store_records` stores what the server has gathered for the catalog.
  Background(Lake& lake, const ServerOptions& options, Node node, std::function<void()> store_records);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { StopThreads(); }

  // Stops the threads, then publishes what is left and runs the tasks that this fires.
  void Finish();

 private:
  // Returns whether it has more to do at once.
  using Step = std::function<bool()>;

  void Start(std::string_view role, int64_t pause_ms, const std::function<Step(Lake&)>& make_step);
  void StartAlerting();
  void StopThreads();

  Lake& lake_;
  const ServerOptions& options_;
  Node node_;
  std::function<void()> store_records_;
  Cancellation stop_;
  std::list<std::thread> threads_;
};

}  // namespace ingot
