#pragma once

#include <set>

#include "base/core/limits.h"
#include "intake/stream/recent_bodies.h"
#include "intake/stream/stream_object.h"
#include "intake/stream/stream_writer.h"

namespace ingot {

// What comes with a request, besides its body.
struct Submission {
  // Given the tables that the request names, once it has been checked. It fails if the rows would have no place.
  std::function<Sender(const std::set<std::string>& tables)> route;
  std::optional<std::string> idempotency_key;
};

// Checks requests and puts them in a stream. It needs no catalog. Thread-safe.
class Ingest {
 public:
  // `memory_bytes` is an eighth of the server's.
  Ingest(ObjectStore& store, IdSource& ids, Backpressure& backpressure, RecentBodies& bodies, const Clock& clock,
         Metrics& metrics, Reporter& reporter, int64_t memory_bytes, StreamHolder hold)
      : bodies_(bodies),
        clock_(clock),
        metrics_(metrics),
        largest_row_bytes_(std::max<int64_t>(memory_bytes, kLineBytesMax)),
        budget_(memory_bytes),
        writer_(store, ids, backpressure, metrics, reporter, std::move(hold)) {}

  MemoryBudget& budget() { return budget_; }
  StreamWriter& writer() { return writer_; }

  // It either fails, having stored nothing, or sees that `acknowledge` is called.
  CheckedRequest Accept(const Protocol& protocol, const HttpRequest& request, RequestBody body,
                        const Submission& submission, const Acknowledge& acknowledge);

 private:
  RecentBodies& bodies_;
  const Clock& clock_;
  Metrics& metrics_;
  int64_t largest_row_bytes_;
  MemoryBudget budget_;
  StreamWriter writer_;
};

}  // namespace ingot
