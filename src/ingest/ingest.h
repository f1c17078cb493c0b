#pragma once

#include "base/request_rows.h"
#include "ingest/request_body.h"
#include "ingest/stream_object.h"
#include "ingest/stream_writer.h"

namespace ingot {

// Checks requests and puts them in a stream. It needs no catalog. Thread-safe.
class Ingest {
 public:
  // `memory_bytes` is an eighth of the server's.
  Ingest(ObjectStore& store, IdSource& ids, Pace& pace, const Clock& clock, Metrics& metrics, Reporter& reporter,
         int64_t memory_bytes, StreamHolder hold)
      : clock_(clock),
        metrics_(metrics),
        row_bytes_max_(RequestRowBytesMax(2 * memory_bytes)),
        budget_(memory_bytes),
        writer_(store, ids, pace, metrics, reporter, std::move(hold)) {}

  MemoryBudget& budget() { return budget_; }
  StreamWriter& writer() { return writer_; }

  // Each returns the number of records. It either fails, having stored nothing, or sees that `acknowledge` is called.
  int64_t AcceptProtobuf(Signal signal, RequestBody body, Sender sender, const Acknowledge& acknowledge);
  int64_t AcceptJson(Signal signal, RequestBody body, Sender sender, const Acknowledge& acknowledge);
  int64_t AcceptLines(std::string table, RequestBody body, Sender sender, const Acknowledge& acknowledge);

 private:
  int64_t Accept(StreamEntry entry, int64_t row_bytes, RequestBody body, const Acknowledge& acknowledge);

  const Clock& clock_;
  Metrics& metrics_;
  int64_t row_bytes_max_;
  MemoryBudget budget_;
  StreamWriter writer_;
};

// "log", "span", "metric" or "line".
std::string RecordNoun(std::optional<Signal> signal);

}  // namespace ingot
