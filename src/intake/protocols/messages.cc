#include "intake/protocols/messages.h"

#include "intake/protocols/otlp_rows.h"

namespace ingot {
namespace {

enum BronzeColumn { kSource, kLine, kEntry, kRaw, kSourceVersion, kEol };
enum BatchField : uint32_t { kBatchText = 1, kBatchTable, kBatchNote, kBatchEol, kBatchId };

// Keeps a row in the table that it has been routed to, whatever its resource names.
class SameTable final : public RowReceiver {
 public:
  SameTable(RowReceiver& receiver, BatchBuilder& rows) : receiver_(receiver), rows_(rows) {}

  BatchBuilder& RowsFor(std::string_view /*named_table*/) override { return rows_; }
  void EndRow() override { receiver_.EndRow(); }

 private:
  RowReceiver& receiver_;
  BatchBuilder& rows_;
};

}  // namespace

void SetLine(BatchBuilder& rows, const std::string& source, const Record& record, std::string_view raw) {
  rows.SetBytes(kSource, source);
  rows.SetNumber(kLine, record.line);
  rows.SetBytes(kEntry, record.text);
  if (raw.size() != record.text.size() || (raw.data() != record.text.data() && raw != record.text))
    rows.SetBytes(kRaw, raw);
  rows.SetNumber(kSourceVersion, 1);
  rows.SetBytes(kEol, record.eol);
}

void MessageBatch::Add(std::string_view table, std::string_view note, std::string_view text, std::string_view eol) {
  Check(!table.empty());
  if (table != table_) out_.Bytes(kBatchTable, table_ = table);
  if (note != note_) out_.Bytes(kBatchNote, note_ = note);
  if (eol != eol_) out_.Bytes(kBatchEol, eol_ = eol);
  out_.Bytes(kBatchText, text);
}

std::string MessageBatch::Finish(std::string_view id) && {
  out_.BytesIfAny(kBatchId, id);
  return out_.Take();
}

CheckedRequest CheckMessages(std::string_view batch) {
  CheckedRequest checked = {.facts = {.is_distinctive = false}};
  RequestFacts& facts = checked.facts;
  int64_t note_bytes = 0;
  WireField field;
  for (WireReader reader(batch); reader.Next(field);) {
    if (field.number == kBatchTable) checked.tables.emplace(field.bytes);
    if (field.number == kBatchNote) note_bytes = std::ssize(field.bytes);
    facts.is_distinctive |= field.number == kBatchId;
    if (field.number != kBatchText) continue;
    ++facts.records;
    facts.row_bytes += std::ssize(field.bytes) + note_bytes + kBytesBesideLine;
  }
  return checked;
}

void MakeMessageRows(const StoredRequest& request, RowReceiver& receiver) {
  TextDecoder decoder{std::string(kUtf8)};
  std::string source = request.source;
  std::string_view table;
  std::string_view note;
  BatchBuilder* rows = nullptr;
  Record record = {.line = 0};
  WireField field;
  for (WireReader reader(request.body); reader.Next(field);) {
    if (field.number == kBatchTable) rows = &receiver.RowsFor(table = field.bytes);
    if (field.number == kBatchNote) source.erase(request.source.size()).append(" ").append(note = field.bytes);
    if (field.number == kBatchEol) record.eol = field.bytes;
    if (field.number != kBatchText) continue;
    Check(rows != nullptr);
    ++record.line;
    if (!receiver.WantsRow()) continue;
    if (receiver.TakesLines()) {
      record.text = decoder.Decode(field.bytes).utf8;
      SetLine(*rows, source, record, field.bytes);
      receiver.EndRow();
    } else {
      SameTable same_table(receiver, *rows);
      MakeRows(Signal::kLog, RequestOfLine(field.bytes, table, note), request.received_ms, same_table);
    }
  }
}

}  // namespace ingot
