#include "intake/stream/ingest.h"

#include <algorithm>

#include "base/core/hash.h"
#include "base/core/text.h"

namespace ingot {
namespace {

constexpr Metric kRecordsMetric = {"ingot_ingest_records_total", "Records stored and acknowledged"};

// A waiting request also holds its connection's buffers and stack.
constexpr int64_t kBytesBesideRequest = 32 << 10;

// Other bytes under the same idempotency key are another request: to drop them would lose what was acknowledged.
std::string KeyOf(const StreamEntry& entry, std::string_view sent_hash, const std::string& idempotency_key) {
  const Sender& sender = entry.sender;
  return HashOf(std::format("{}\n{}\n{}\n{}\n{}\n{}", sent_hash, entry.protocol->traits.noun, entry.head.table,
                            sender.table, sender.allowed ? Join(*sender.allowed, " ") : "*", idempotency_key));
}

}  // namespace

CheckedRequest Ingest::Accept(const Protocol& protocol, const HttpRequest& request, RequestBody body,
                              const Submission& submission, const Acknowledge& acknowledge) {
  CheckedRequest checked = protocol.Check(request, body, [&](const std::string& table) { submission.route({table}); });
  const RequestFacts& facts = checked.facts;
  if (facts.row_bytes > kStreamedRowBytesMax) {
    Fail(ErrorKind::kLimit, "the request's {} would take {} as rows, and the limit is {} GiB; send fewer at a time",
         Count(facts.records, "record"), ByteSize(facts.row_bytes), kStreamedRowBytesMax >> 30);
  }
  if (facts.largest_row_bytes > largest_row_bytes_) {
    Fail(ErrorKind::kLimit,
         "a record would take {} as a row, and the limit is {} MiB; raise the server's --memory-limit",
         ByteSize(facts.largest_row_bytes), largest_row_bytes_ >> 20);
  }
  StreamEntry entry = {&protocol, checked.head, submission.route(checked.tables)};
  entry.records = facts.records;
  if (entry.records == 0) {
    acknowledge(std::nullopt);
    return checked;
  }
  if (facts.is_distinctive || submission.idempotency_key) {
    entry.key = KeyOf(entry, checked.sent_hash ? *checked.sent_hash : HashOf(body.bytes()),
                      facts.is_distinctive ? "" : *submission.idempotency_key);
    entry.key_lifetime_ms = submission.idempotency_key ? kIdempotencyKeyMs : kRepeatedRequestMs;
  }
  entry.row_bytes = std::max(facts.row_bytes, std::ssize(body.bytes()));
  entry.received_ms = clock_.NowMs();
  body.memory().Grow(body.bytes().size() + kBytesBesideRequest);
  EncodedEntry encoded = EncodeEntry(entry, body.bytes());
  bodies_.Offer(encoded.compressed(), std::exchange(body.bytes(), {}));
  body.memory().Resize(std::ssize(encoded.bytes) + kBytesBesideRequest);
  writer_.Append(std::move(encoded.bytes), entry.row_bytes, std::move(body.memory()),
                 [this, noun = std::string(protocol.traits.noun), records = entry.records,
                  acknowledge](const std::optional<Error>& error) {
                   if (!error) metrics_.Count(kRecordsMetric, {{"signal", noun}}, static_cast<double>(records));
                   acknowledge(error);
                 });
  return checked;
}

}  // namespace ingot
