#include "ingest/ingest.h"

#include <algorithm>

#include "base/text.h"
#include "otlp/check.h"
#include "otlp/from_json.h"

namespace ingot {
namespace {

constexpr Metric kRecordsMetric = {"ingot_ingest_records_total", "Records stored and acknowledged"};

constexpr int64_t kBytesBesideLine = 150;
// A waiting request also holds its connection's buffers and stack.
constexpr int64_t kBytesBesideRequest = 32 << 10;

}  // namespace

int64_t Ingest::AcceptProtobuf(Signal signal, RequestBody body, Sender sender, const Acknowledge& acknowledge) {
  const RequestSize size = CheckRequest(signal, body.bytes());
  const int64_t row_bytes = std::max<int64_t>(size.row_bytes, std::ssize(body.bytes()));
  return Accept({.signal = signal, .sender = std::move(sender), .records = size.records}, row_bytes, std::move(body),
                acknowledge);
}

int64_t Ingest::AcceptJson(Signal signal, RequestBody body, Sender sender, const Acknowledge& acknowledge) {
  // For the parser's index and strings, and for the result. A byte that is not UTF-8 goes through it as an escape of
  // six.
  const std::string_view json = body.bytes();
  const size_t stray_bytes =
      IsValidUtf8(json) ? 0 : std::ranges::count_if(json, [](unsigned char c) { return c > 0x7F; });
  body.memory().Grow((3 * json.size()) + (6 * stray_bytes));
  body.bytes() = RequestFromJson(signal, body.bytes());
  return AcceptProtobuf(signal, std::move(body), std::move(sender), acknowledge);
}

int64_t Ingest::AcceptLines(std::string table, RequestBody body, Sender sender, const Acknowledge& acknowledge) {
  const std::string_view text = body.bytes();
  int64_t lines = 0;
  for (size_t at = 0; at < text.size(); at = std::min(text.find('\n', at), text.size()) + 1) ++lines;
  const int64_t row_bytes = std::ssize(text) + lines * (kBytesBesideLine + std::ssize(table));
  return Accept({.table = std::move(table), .sender = std::move(sender), .records = lines}, row_bytes, std::move(body),
                acknowledge);
}

int64_t Ingest::Accept(StreamEntry entry, int64_t row_bytes, RequestBody body, const Acknowledge& acknowledge) {
  if (entry.records == 0) {
    acknowledge(std::nullopt);
    return 0;
  }
  if (row_bytes > row_bytes_max_) {
    Fail(ErrorKind::kLimit, "the request's {} would take {} as rows, and {}", Count(entry.records, "record"),
         ByteSize(row_bytes), RowLimitText(row_bytes_max_));
  }
  entry.received_ms = clock_.NowMs();
  body.memory().Grow(body.bytes().size() + kBytesBesideRequest);
  std::string encoded = EncodeEntry(entry, std::exchange(body.bytes(), {}));
  body.memory().Resize(std::ssize(encoded) + kBytesBesideRequest);
  writer_.Append(
      std::move(encoded), row_bytes, std::move(body.memory()),
      [this, signal = entry.signal, records = entry.records, acknowledge](const std::optional<Error>& error) {
        if (!error) metrics_.Count(kRecordsMetric, {{"signal", RecordNoun(signal)}}, static_cast<double>(records));
        acknowledge(error);
      });
  return entry.records;
}

std::string RecordNoun(std::optional<Signal> signal) {
  return std::string(signal ? kSignalNames.at(std::to_underlying(*signal)) : "line");
}

}  // namespace ingot
