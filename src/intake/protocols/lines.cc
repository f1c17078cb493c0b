// Text that is posted to a table, a row for each line or JSON record.
#include <algorithm>

#include "base/json/extractor.h"
#include "base/json/strings.h"
#include "engine/sql/names.h"
#include "intake/protocols/messages.h"
#include "intake/protocols/otlp_rows.h"
#include "storage/files/detect_layout.h"
#include "storage/files/record_reader.h"

namespace ingot {
namespace {

// As a file's, except that any JSON array gives a record for each element. Fails with kInvalid for an archive.
Layout LayoutOfPosted(std::string_view body) {
  const size_t start = body.find_first_not_of(" \t\r\n");
  if (start != std::string_view::npos && body[start] == '[' && JsonExtractor().Extract(body) == JsonKind::kArray)
    return {.splitting = Splitting::kJson};
  return DetectLayout([&] { return LineReader(OpenBytes(body, Compression::kNone)); }, {});
}

// Visits each record that makes a row.
void ForEachPostedRecord(std::string_view body, const Layout& layout, const std::function<void(const Record&)>& visit) {
  if (layout != Layout()) {
    RecordReader records(LineReader(OpenBytes(body, Compression::kNone)), layout);
    while (const std::optional<Record> record = records.Next()) {
      if (record->content_bytes > 0 || layout.splitting != Splitting::kJson) visit(*record);
    }
    return;
  }
  // Nearly all requests are of this kind, whose lines need no copying.
  TextDecoder decoder(layout.encoding);
  for (int64_t number = 1; !body.empty(); ++number) {
    const Line line = Line::Split(body.substr(0, std::min(body.find('\n'), body.size()) + 1));
    body.remove_prefix(line.bytes().size());
    const auto [text, is_faithful] = decoder.Decode(line.content);
    visit({.line = number,
           .bytes = line.bytes(),
           .content_bytes = line.content.size(),
           .text = text,
           .eol = line.ending,
           .is_faithful = is_faithful});
  }
}

int64_t CountPostedRecords(std::string_view body, const Layout& layout) {
  int64_t records = 0;
  if (layout != Layout()) {
    ForEachPostedRecord(body, layout, [&](const Record& /*record*/) { ++records; });
  } else {
    for (size_t at = 0; at < body.size(); at = std::min(body.find('\n', at), body.size()) + 1) ++records;
  }
  return records;
}

class Lines final : public Protocol {
 public:
  Lines() : Protocol({3, "line", "/api/v1/lines/", TableKind::kBronze}) {}

  CheckedRequest Check(const HttpRequest& request, RequestBody& body,
                       const TableCheck& /*check_table*/) const override {
    const std::string table = ParseName(request.path.substr(traits.route.size()));
    // A compressed file sent as it is would otherwise become lines of nonsense.
    body.Decompress(CompressionIn(body.bytes()));
    const std::string_view text = body.bytes();
    const Layout layout = LayoutOfPosted(text);
    const int64_t lines = CountPostedRecords(text, layout);
    const RequestFacts facts = {.records = lines,
                                .row_bytes = std::ssize(text) + lines * (kBytesBesideLine + std::ssize(table)),
                                .is_distinctive = false};
    return {facts, {table}, {table, layout}};
  }

  void MakeRows(const StoredRequest& request, RowReceiver& receiver) const override {
    const auto& [table, layout] = request.head;
    BatchBuilder& rows = receiver.RowsFor(table);
    const bool takes_lines = receiver.TakesLines();
    const bool has_plain_lines = HasPlainLines(layout);
    ForEachPostedRecord(request.body, layout, [&](const Record& record) {
      if (!receiver.WantsRow()) return;
      if (takes_lines) {
        SetLine(rows, request.source, record, has_plain_lines ? record.content() : record.bytes);
        receiver.EndRow();
      } else {
        ingot::MakeRows(Signal::kLog, RequestOfLine(has_plain_lines ? record.content() : record.text, table),
                        request.received_ms, receiver);
      }
    });
  }

  HttpResponse Reply(const HttpRequest& /*request*/, CheckedRequest checked, const std::string& table) const override {
    std::string reply = R"({"table":)";
    AppendJsonString(table, reply);
    return {200, kJsonType, std::format("{},\"lines\":{}}}\n", reply, checked.facts.records)};
  }
};

}  // namespace

const Protocol& PostedLines() {
  static const Lines kProtocol;
  return kProtocol;
}

}  // namespace ingot
