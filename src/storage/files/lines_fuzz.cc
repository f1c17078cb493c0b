// A byte that chooses a layout, and a file, perhaps compressed. Its records or messages must add up to it, and a
// message that is closed must be the same in a longer file.
#include "base/core/text.h"
#include "storage/files/detect_layout.h"
#include "storage/files/message_joiner.h"
#include "storage/files/message_reader.h"
#include "testing/support/fuzzing.h"

namespace ingot {
namespace {

// Gives a few bytes at a time, so that every boundary is met in small inputs.
class Trickle final : public ByteStream {
 public:
  Trickle(std::string_view bytes, size_t piece_bytes) : rest_(bytes), piece_bytes_(piece_bytes) {}

  size_t Read(std::span<char> buffer) override {
    const size_t bytes = rest_.copy(buffer.data(), std::min(buffer.size(), piece_bytes_));
    rest_.remove_prefix(bytes);
    return bytes;
  }
  int64_t file_offset() const override { return 0; }

 private:
  std::string_view rest_;
  size_t piece_bytes_;
};

std::string Decompress(std::string_view file) {
  constexpr size_t kBytesMax = 64 << 10;
  const std::unique_ptr<ByteStream> stream = OpenBytes(file, CompressionIn(file));
  std::string content;
  std::array<char, 512> buffer = {};
  for (size_t bytes = 1; bytes > 0 && content.size() < kBytesMax; content.append(buffer.data(), bytes))
    bytes = stream->Read(buffer);
  return content;
}

std::vector<std::string> RecordsOf(std::string_view content, const Layout& layout, size_t piece_bytes) {
  RecordReader reader(LineReader(std::make_unique<Trickle>(content, piece_bytes)), layout);
  std::vector<std::string> records;
  int64_t line = 1;
  while (const std::optional<Record> record = reader.Next()) {
    content.remove_prefix(record->hole_bytes);
    Check(!record->bytes.empty() && content.starts_with(record->bytes));
    content.remove_prefix(record->bytes.size());
    Check(record->content_bytes <= record->bytes.size() && IsValidUtf8(record->text));
    Check(record->line >= std::exchange(line, record->line));
    records.push_back(std::format("{} {} {}", line, record->bytes.size(), record->text));
  }
  Check(content.empty());
  return records;
}

struct Messages {
  std::vector<std::string> closed;
  std::vector<OpenMessage> open;

  bool operator==(const Messages& other) const { return closed == other.closed && open.size() == other.open.size(); }
};

Messages MessagesOf(std::string_view content, const Layout& layout, size_t piece_bytes,
                    std::span<const OpenMessage> carried = {}) {
  MessageReader reader(LineReader(std::make_unique<Trickle>(content, piece_bytes)), layout);
  if (!content.empty()) reader.Carry(carried);
  std::string restored;
  MessageJoiner joiner(layout, [&](std::string_view bytes) { restored += bytes; });
  JsonExtractor validator;
  Messages messages;
  while (const std::optional<Message> message = reader.Next()) {
    const Record& record = message->record;
    Check(IsValidUtf8(record.text) && record.is_whole() == (message->closed_at != Message::kOpen));
    if (layout.is_of_container() && !message->needs_raw) Check(validator.Extract(record.text) == JsonKind::kObject);
    restored.append(record.hole_bytes, '\0');
    const std::string_view raw = message->needs_raw ? record.bytes : "";
    joiner.Add(record.line, message->needs_raw ? std::optional(raw) : std::nullopt, record.text, record.eol);
    if (record.is_whole()) {
      messages.closed.push_back(std::format("{} {} {} {}", record.line, message->closed_at, raw, record.text));
    } else {
      messages.open.push_back({std::string(record.text), std::string(raw)});
    }
  }
  joiner.End();
  Check(restored == content && reader.open_offset().has_value() == !messages.open.empty());
  std::ranges::sort(messages.closed);
  return messages;
}

void CheckMessages(std::string_view content, const Layout& layout, size_t cut) {
  const Messages all = MessagesOf(content, layout, SIZE_MAX);
  Check(all == MessagesOf(content, layout, 1 + content.size() % 7));
  const Messages early = MessagesOf(content.substr(0, cut), layout, SIZE_MAX);
  Check(std::ranges::includes(all.closed, early.closed));
  MessagesOf(content.substr(cut), layout, SIZE_MAX, early.open);
}

}  // namespace

void Fuzz(std::string_view input) {
  constexpr auto kEncodings = std::to_array<std::string_view>({"", "latin1", "utf-16le", "utf-32be", "shift_jis"});
  constexpr auto kFirstLines = std::to_array<std::string_view>({"", "^\\S", "^\\d+$"});
  constexpr size_t kSplittings = 1 + kSplittingNames.size();
  const size_t choices = TakeChoice(input, kSplittings * kFirstLines.size() * kEncodings.size());
  LayoutChoice choice;
  if (const size_t splitting = choices % kSplittings) choice.splitting = static_cast<Splitting>(splitting - 1);
  if (const size_t first_line = choices / kSplittings % kFirstLines.size())
    choice.multiline = kFirstLines.at(first_line);
  if (const size_t encoding = choices / kSplittings / kFirstLines.size())
    choice.encoding = EncodingNamed(kEncodings.at(encoding));
  std::string content;
  if (!Accepts([&] { content = Decompress(input); })) return;
  const auto open = [&] { return LineReader(OpenBytes(content, Compression::kNone)); };
  Layout layout;
  if (!Accepts([&] { layout = DetectLayout(open, choice); })) return;
  if (layout.has_messages()) {
    // The file is cut where its last byte says, and often at the start of a line.
    const size_t cut = content.empty() ? 0 : content.size() * static_cast<uint8_t>(content.back()) / 256;
    if (Accepts([&] { MessageReader(open(), layout); }))
      CheckMessages(content, layout, cut % 2 == 0 ? cut : content.rfind('\n', cut) + 1);
    return;
  }
  Check(RecordsOf(content, layout, SIZE_MAX) == RecordsOf(content, layout, 1 + content.size() % 7));
}

}  // namespace ingot
