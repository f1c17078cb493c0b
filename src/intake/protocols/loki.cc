// Loki's push, as JSON or as protobuf. It is stored as OTLP: a stream is a resource, and an entry a log record.
#include <algorithm>
#include <charconv>

#include "intake/protocols/json_cursor.h"
#include "intake/protocols/labels.h"
#include "intake/protocols/otlp_check.h"
#include "intake/protocols/otlp_rows.h"

namespace ingot {
namespace {

constexpr int64_t kNanosInSecond = 1'000'000'000;

// Loki looks for a service's name in the same order.
const ResourceKeys& StreamKeys() {
  static const ResourceKeys kKeys = {
      {"service_name", "service", "app", "application", "app_name", "name", "app_kubernetes_io_name", "container",
       "container_name", "k8s_container_name", "component", "workload", "job", "k8s_job_name"},
      {kTableLabel}};
  return kKeys;
}

// As OpenTelemetry numbers them. Zero for another word.
int SeverityOf(std::string_view level) {
  static constexpr auto kLevels = std::to_array<std::pair<std::string_view, int>>({{"info", 9},
                                                                                   {"debug", 5},
                                                                                   {"warn", 13},
                                                                                   {"warning", 13},
                                                                                   {"error", 17},
                                                                                   {"trace", 1},
                                                                                   {"information", 9},
                                                                                   {"informational", 9},
                                                                                   {"notice", 10},
                                                                                   {"err", 17},
                                                                                   {"crit", 21},
                                                                                   {"critical", 21},
                                                                                   {"fatal", 21},
                                                                                   {"alert", 22},
                                                                                   {"panic", 22},
                                                                                   {"emerg", 23},
                                                                                   {"emergency", 23}});
  for (const auto& [word, number] : kLevels) {
    if (word.size() == level.size() && EqualsIgnoringCase(word, level)) return number;
  }
  return 0;
}

// Is told of streams and entries in the order of its functions.
class StreamsAsOtlp {
 public:
  StreamsAsOtlp(std::string tenant, Reservation& memory) : tenant_(std::move(tenant)), out_(&memory) {}

  void BeginStream() {
    stream_ = out_.Open(1);
    inner_ = out_.Open(1);
    stream_level_.clear();
  }

  void Label(std::string_view name, std::string_view value) {
    out_.Attribute(1, name, value);
    NoticeLevel(name, value, stream_level_);
  }

  void BeginEntries() {
    WriteTenant(tenant_, out_);
    out_.Close(inner_);
    inner_ = out_.Open(2);
  }

  void BeginEntry() {
    entry_ = out_.Open(2);
    entry_level_.clear();
    ids_.trace_id.clear();
    ids_.span_id.clear();
  }

  void Time(int64_t nanos) {
    out_.Fixed64(kTimeField, nanos);
    has_fine_time_ |= nanos % kNanosInSecond != 0;
  }
  // One such entry must not cost a batch the others, since no client sends it again.
  void TimeOutOfRange(std::string_view nanos) { out_.Attribute(kAttributeField, "loki.timestamp", nanos); }

  void Line(std::string_view line) { out_.Text(kLineField, line); }

  void Metadata(std::string_view name, std::string_view value) {
    out_.Attribute(kAttributeField, name, value);
    NoticeLevel(name, value, entry_level_);
    ids_.Notice(name, value);
  }

  void EndEntry(std::string_view foreign) {
    const std::string& level = entry_level_.empty() ? stream_level_ : entry_level_;
    out_.BytesIfAny(kLevelField, level);
    if (const int severity = SeverityOf(level)) out_.Varint(kSeverityField, severity);
    out_.BytesIfAny(kTraceField, ids_.trace_id);
    out_.BytesIfAny(kSpanField, ids_.span_id);
    out_.BytesIfAny(ProtoWriter::kForeignField, foreign);
    out_.Close(entry_);
    ++entries_;
  }

  void EndStream(std::string_view foreign) {
    out_.Close(inner_);
    Keep(foreign);
    out_.Close(stream_);
  }

  std::string Finish(std::string_view foreign) {
    Keep(foreign);
    if (entries_ == 0 && has_foreign_) Fail(ErrorKind::kInvalid, "it has unknown fields, and no entry");
    return out_.Take();
  }

  // Then no other request has its bytes by chance.
  bool has_fine_time() const { return has_fine_time_; }

 private:
  enum RecordField : uint32_t {
    kTimeField = 1,
    kSeverityField,
    kLevelField,
    kLineField = 5,
    kAttributeField,
    kTraceField = 9,
    kSpanField
  };

  static void NoticeLevel(std::string_view name, std::string_view value, std::string& level) {
    if (name == "level" || (level.empty() && (name == "severity" || name == "detected_level"))) level = value;
  }

  void Keep(std::string_view foreign) {
    out_.BytesIfAny(ProtoWriter::kForeignField, foreign);
    has_foreign_ |= !foreign.empty();
  }

  std::string tenant_;
  ProtoWriter out_;
  // Where the open messages begin.
  size_t stream_ = 0;
  size_t inner_ = 0;
  size_t entry_ = 0;
  std::string stream_level_;
  std::string entry_level_;
  TraceLabels ids_;
  int64_t entries_ = 0;
  bool has_fine_time_ = false;
  bool has_foreign_ = false;
};

// Reads `{name="value", …}`, whose strings are Go's.
class LabelParser {
 public:
  explicit LabelParser(std::string_view text) : text_(text), rest_(text) {}

  void Read(StreamsAsOtlp& out) {
    if (StripBlanks(rest_).empty()) return;
    if (!Take('{')) Expected("'{'");
    while (!Take('}')) {
      const std::string name = IsAtQuote() ? Quoted() : Name();
      if (!Take('=')) Expected("'='");
      if (!IsAtQuote()) Expected("a value in quotes");
      out.Label(name, Quoted());
      if (!Take(',') && !rest_.starts_with('}')) Expected("',' or '}'");
    }
    if (!StripBlanks(rest_).empty()) Expected("the end");
  }

 private:
  [[noreturn]] void Expected(std::string_view what) const {
    Fail(ErrorKind::kInvalid, "expected {} at byte {} of the labels {}", what, text_.size() - rest_.size() + 1,
         Abbreviate(text_, 200));
  }

  bool Take(char mark) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool IsAtQuote() {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return rest_.starts_with('"') || rest_.starts_with('\'') || rest_.starts_with('`');
  }

  std::string Name() {
    const std::string_view name = rest_.substr(0, rest_.find_first_of("=!~{},\"'` \t\r\n"));
    if (name.empty()) Expected("a name");
    rest_.remove_prefix(name.size());
    return std::string(name);
  }

  char Next() {
    if (rest_.empty()) Expected("a closing quote");
    const char next = rest_.front();
    rest_.remove_prefix(1);
    return next;
  }

  std::string Quoted() {
    std::string text;
    const char quote = Next();
    for (char c = Next(); c != quote; c = Next()) {
      if (c == '\\' && quote != '`') {
        Unescape(text);
      } else {
        text += c;
      }
    }
    return text;
  }

  void Unescape(std::string& text) {
    constexpr std::string_view kLetters = "abfnrtv\\\"'";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\\"'";
    if (!rest_.empty() && IsDigit(rest_.front())) {
      text += static_cast<char>(Code(3, 8, 0xFF));
    } else if (const char letter = Next(); letter == 'x') {
      text += static_cast<char>(Code(2, 16, 0xFF));
    } else if (letter == 'u' || letter == 'U') {
      AppendUtf8(Code(letter == 'u' ? 4 : 8, 16, 0x10FFFF), text);
    } else if (kLetters.contains(letter)) {
      text += kMeanings[kLetters.find(letter)];
    } else {
      Expected("a valid escape");
    }
  }

  uint32_t Code(size_t digits, int base, uint32_t most) {
    uint32_t code = 0;
    const std::string_view text = rest_.substr(0, digits);
    const bool is_whole = std::from_chars(text.data(), text.data() + text.size(), code, base).ptr - text.data() ==
                          static_cast<ptrdiff_t>(digits);
    if (!is_whole || code > most || (code >= 0xD800 && code <= 0xDFFF)) Expected("a valid escape");
    rest_.remove_prefix(digits);
    return code;
  }

  std::string_view text_;
  std::string_view rest_;
};

// Gives `read` each field of a message, and returns those that it does not know.
std::string UnknownLokiFields(std::string_view message, const auto& read) {
  std::string unknown;
  WireField field;
  for (WireReader reader(message); reader.Next(field);) {
    if (!read(field)) unknown += field.whole;
  }
  return unknown;
}

void ReadTimestamp(std::string_view timestamp, StreamsAsOtlp& out) {
  int64_t seconds = 0;
  int32_t nanos = 0;
  WireField field;
  for (WireReader reader(timestamp); reader.Next(field);) {
    if (field.number == 1) seconds = static_cast<int64_t>(field.AsVarint());
    if (field.number == 2) nanos = static_cast<int32_t>(field.AsVarint());
  }
  if (nanos < 0 || nanos >= kNanosInSecond) Fail(ErrorKind::kInvalid, "a timestamp has {} nanoseconds", nanos);
  if (seconds >= 0 && seconds <= (INT64_MAX - nanos) / kNanosInSecond)
    return out.Time(seconds * kNanosInSecond + nanos);
  out.TimeOutOfRange(std::format("{} s + {} ns", seconds, nanos));
}

void ReadProtobufEntry(std::string_view entry, StreamsAsOtlp& out) {
  enum : uint32_t { kTimestamp = 1, kText, kStructuredMetadata, kParsedLabels };
  std::string_view timestamp;
  std::string_view line;
  out.BeginEntry();
  const std::string unknown = UnknownLokiFields(entry, [&](const WireField& field) {
    if (field.number == kTimestamp) timestamp = field.AsBytes();
    if (field.number == kText) line = field.AsBytes();
    if (field.number == kStructuredMetadata || field.number == kParsedLabels)
      out.Metadata(BytesOfField(field.AsBytes(), 1), BytesOfField(field.AsBytes(), 2));
    return field.number <= kParsedLabels;
  });
  ReadTimestamp(timestamp, out);
  out.Line(line);
  out.EndEntry(unknown);
}

std::string ReadProtobufPush(std::string_view push, StreamsAsOtlp& out) {
  enum : uint32_t { kLabels = 1, kEntries, kHashOfLabels };
  enum : uint32_t { kStreams = 1, kFormatName };
  return out.Finish(UnknownLokiFields(push, [&](const WireField& stream) {
    if (stream.number != kStreams) return stream.number == kFormatName;
    out.BeginStream();
    LabelParser(BytesOfField(stream.AsBytes(), kLabels)).Read(out);
    out.BeginEntries();
    out.EndStream(UnknownLokiFields(stream.bytes, [&](const WireField& field) {
      if (field.number == kLabels) field.AsBytes();
      if (field.number == kEntries) ReadProtobufEntry(field.AsBytes(), out);
      return field.number <= kHashOfLabels;
    }));
    return true;
  }));
}

class JsonPush {
 public:
  JsonPush(std::string_view json, StreamsAsOtlp& out) : json_(json), out_(out) {}

  std::string Read() {
    JsonCursor push(json_);
    std::string unknown;
    push.Members(R"({"streams": […]})", [&](std::string_view key) {
      if (key != "streams") return KeepMember(key, push, unknown);
      if (!TakeNull(push)) push.Items("an array of streams", [&] { ReadStream(push); });
    });
    push.ExpectEnd();
    return out_.Finish(unknown);
  }

 private:
  // Go writes that for an empty list or map.
  static bool TakeNull(JsonCursor& cursor) { return cursor.Peek() == 'n' && cursor.Value() == "null"; }

  static void KeepMember(std::string_view key, JsonCursor& cursor, std::string& unknown) {
    if (key == "entries") Fail(ErrorKind::kInvalid, R"("entries" is of Loki's old API; send "stream" and "values")");
    AppendJsonString(key, unknown);
    unknown.append(":").append(cursor.Value()).append(",");
  }

  void ReadStream(JsonCursor& stream) {
    std::string foreign;
    std::optional<std::string_view> early_values;  // Before the labels, which their rows need.
    bool has_labels = false;
    bool has_values = false;
    out_.BeginStream();
    stream.Members("a stream", [&](std::string_view key) {
      if (key != "stream" && key != "values") return KeepMember(key, stream, foreign);
      if (std::exchange(key == "stream" ? has_labels : has_values, true)) stream.Expected("each key once");
      if (key == "stream") {
        ReadLabels(stream, foreign);
      } else if (has_labels) {
        ReadValues(stream);
      } else {
        early_values = stream.Value();
      }
    });
    if (!has_values && !foreign.empty()) stream.Expected(R"("values" in the stream that ends)");
    if (!has_labels) out_.BeginEntries();
    if (early_values) {
      JsonCursor values(*early_values, json_);
      ReadValues(values);
    }
    out_.EndStream(foreign);
  }

  void ReadLabels(JsonCursor& labels, std::string& foreign) {
    const char* start = labels.position();
    if (!TakeNull(labels))
      labels.Members("an object of labels", [&](std::string_view name) { out_.Label(name, labels.Text(scratch_)); });
    if (labels.TakeLoss()) foreign.append(start, labels.position());
    out_.BeginEntries();
  }

  void ReadValues(JsonCursor& values) {
    if (!TakeNull(values)) values.Items("an array of values", [&] { ReadEntry(values); });
  }

  void ReadEntry(JsonCursor& entry) {
    const char* start = entry.position();
    entry.Expect('[', R"(["NANOSECONDS", "LINE"])");
    out_.BeginEntry();
    ReadTime(entry);
    entry.Expect(',', "a line after the time");
    out_.Line(entry.String(scratch_, "a line, as a valid string,"));
    if (entry.Take(',') && !TakeNull(entry)) {
      entry.Members("an object of structured metadata",
                    [&](std::string_view name) { out_.Metadata(name, entry.Text(scratch_)); });
    }
    entry.Expect(']', "']'");
    out_.EndEntry(entry.TakeLoss() ? std::string_view(start, entry.position()) : "");
  }

  void ReadTime(JsonCursor& entry) {
    const std::string_view text = entry.Text(scratch_);
    int64_t nanos = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), nanos);
    if (error == std::errc::invalid_argument || end != text.data() + text.size())
      Fail(ErrorKind::kInvalid, "the time '{}' is not a whole number of nanoseconds", Abbreviate(text, 100));
    error == std::errc() && nanos >= 0 ? out_.Time(nanos) : out_.TimeOutOfRange(text);
  }

  std::string_view json_;
  StreamsAsOtlp& out_;
  std::string scratch_;
};

class Loki final : public Protocol {
 public:
  Loki()
      : Protocol({.tag = 4,
                  .noun = "log",
                  .route = "/loki/api/v1/push",
                  .table_kind = TableKind::kTelemetry,
                  .label = "loki",
                  .undoes_snappy = true}) {}

  std::optional<std::string> ObjectionTo(const HttpRequest& request) const override {
    const std::string type = MediaTypeOf(request);
    if (type.empty() || type == kProtobufType || type == kJsonType) return std::nullopt;
    return std::format("the Content-Type must be {} or {}", kProtobufType, kJsonType);
  }

  CheckedRequest Check(const HttpRequest& request, RequestBody& body,
                       const TableCheck& /*check_table*/) const override {
    const bool is_json = MediaTypeOf(request) == kJsonType;
    StreamsAsOtlp otlp(TenantOf(request), body.memory());
    try {
      if (!is_json) body.UndoSnappy();
      body.bytes() = is_json ? JsonPush(body.bytes(), otlp).Read() : ReadProtobufPush(body.bytes(), otlp);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid) throw;
      Fail(error.kind(), "this is not a valid Loki push in {}: {}", is_json ? "JSON" : "protobuf", error.what());
    }
    RequestFacts facts = CheckRequest(Signal::kLog, body.bytes());
    facts.is_distinctive = otlp.has_fine_time();
    return {.facts = facts, .tables = TablesNamedIn(body.bytes(), StreamKeys()), .reply = {204}};
  }

  void MakeRows(const StoredRequest& request, RowReceiver& receiver) const override {
    ingot::MakeRows(Signal::kLog, request.body, request.received_ms, receiver, StreamKeys());
  }
};

}  // namespace

const Protocol& LokiPush() {
  static const Loki kProtocol;
  return kProtocol;
}

}  // namespace ingot
