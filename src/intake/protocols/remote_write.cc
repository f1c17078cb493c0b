// Prometheus's remote write, 1.0 and 2.0. It is stored as OTLP: a target is a resource, and a sample a data point.
#include <algorithm>
#include <bit>
#include <cmath>

#include "intake/protocols/labels.h"
#include "intake/protocols/otlp_check.h"
#include "intake/protocols/otlp_rows.h"

namespace ingot {
namespace {

constexpr size_t kSeriesLabelsMax = 10'000;
constexpr size_t kSymbolsMax = 4'000'000;
// Of one side of a histogram, with the gaps. All doubles have fewer at Prometheus's finest resolution.
constexpr int64_t kNativeBucketsMax = 1 << 20;

// The NaN by which Prometheus says that a series has ended.
constexpr uint64_t kStaleMarker = 0x7FF0000000000002;
constexpr int64_t kCustomBucketsSchema = -53;

enum class FamilyType : uint8_t { kUnknown, kCounter, kGauge, kHistogram, kGaugeHistogram, kSummary, kInfo, kStateSet };
constexpr std::array<std::string_view, 8> kFamilyTypeNames = {"unknown",        "counter", "gauge", "histogram",
                                                              "gaugehistogram", "summary", "info",  "stateset"};

FamilyType FamilyTypeOf(uint64_t number) {
  if (number >= kFamilyTypeNames.size()) Fail(ErrorKind::kInvalid, "{} is not a type of metric", number);
  return static_cast<FamilyType>(number);
}

// Remote write 1.0 sends samples without their type, which leaves the conventions for names.
bool IsCounter(std::string_view name, FamilyType type) {
  const bool is_part = name.ends_with("_count") || name.ends_with("_sum") || name.ends_with("_bucket");
  if (type == FamilyType::kUnknown) return is_part || name.ends_with("_total");
  if (type == FamilyType::kCounter) return !name.ends_with("_created");
  return is_part && (type == FamilyType::kHistogram || type == FamilyType::kSummary);
}

uint64_t NanosOfMs(uint64_t wire) {
  constexpr uint64_t kNanosInMs = 1'000'000;
  if (wire > INT64_MAX / kNanosInMs)
    Fail(ErrorKind::kInvalid, "the time {} is not milliseconds between 1970 and 2262", static_cast<int64_t>(wire));
  return wire * kNanosInMs;
}

void ForEachNumberIn(const WireField& field, WireType type, const auto& visit) {
  if (field.type != WireType::kBytes) return visit(field.Checked(type).integer);
  for (WireReader packed(field.bytes); !packed.AtEnd();) visit(packed.TakeNumber(type));
}

void ForEachFieldOf(std::string_view message, const auto& visit) {
  WireField field;
  for (WireReader reader(message); reader.Next(field);) visit(field);
}

// What every kind of data point has.
struct PointHead {
  uint64_t time_ms = 0;
  uint64_t start_ms = 0;
  bool has_value = true;
  std::string foreign;  // What OTLP has no place for.
};

// A native histogram, with the gaps between its spans of buckets filled.
class NativeHistogram {
 public:
  struct Side {
    std::vector<std::pair<int64_t, int64_t>> spans;  // The gap before each, and its length.
    std::vector<uint64_t> counts;
    int64_t first_index = 0;
  };

  explicit NativeHistogram(std::string_view message) {
    ForEachFieldOf(message, [&](const WireField& field) { Read(field); });
    if (schema != kCustomBucketsSchema && (schema < -10 || schema > 20))
      Fail(ErrorKind::kInvalid, "a histogram has the unknown schema {}", schema);
    FillGaps(positive);
    FillGaps(negative);
    if (schema == kCustomBucketsSchema) SpreadOverBounds();
    if (!is_whole) head.foreign = message;
    // A gauge histogram is no running total, and no delta either.
    head.has_value = is_whole && sum != kStaleMarker && reset_hint != "gauge";
  }

  PointHead head;
  uint64_t count = 0;
  uint64_t zero_count = 0;
  uint64_t sum = 0;  // The doubles are their bits.
  uint64_t zero_threshold = 0;
  std::vector<uint64_t> bounds;
  int64_t schema = 0;
  std::string_view reset_hint;
  Side positive;
  Side negative;
  bool is_whole = true;  // Its counts are.

 private:
  void Read(const WireField& field) {
    constexpr std::array<std::string_view, 4> kHints = {"", "yes", "no", "gauge"};
    switch (field.number) {
      case 1:
      case 2:
        count = field.number == 1 ? field.AsVarint() : Whole(field.AsFixed64());
        return;
      case 3:
        sum = field.AsFixed64();
        return;
      case 4:
        schema = FromZigzag(field.AsVarint());
        return;
      case 5:
        zero_threshold = field.AsFixed64();
        return;
      case 6:
      case 7:
        zero_count = field.number == 6 ? field.AsVarint() : Whole(field.AsFixed64());
        return;
      case 8:
      case 11:
        return ReadSpan(field.AsBytes(), field.number == 8 ? negative : positive);
      case 9:
      case 12:
        return ReadDeltas(field, field.number == 9 ? negative : positive);
      case 10:
      case 13:
        return ForEachNumberIn(field, WireType::kFixed64, [&](uint64_t bits) {
          Add(Whole(bits), (field.number == 10 ? negative : positive).counts);
        });
      case 14:
        if (field.AsVarint() >= kHints.size()) break;
        reset_hint = kHints.at(field.integer);
        return;
      case 15:
        head.time_ms = field.AsVarint();
        return;
      case 16:
        return ForEachNumberIn(field, WireType::kFixed64, [&](uint64_t bits) { Add(bits, bounds); });
      case 17:
        head.start_ms = field.AsVarint();
        return;
      default:
        break;
    }
    head.foreign += field.whole;
  }

  static void RequireFew(int64_t buckets) {
    if (buckets > kNativeBucketsMax)
      Fail(ErrorKind::kLimit, "a histogram spans more than {} buckets, which is the limit", kNativeBucketsMax);
  }

  static void Add(const auto& item, auto& items) {
    RequireFew(std::ssize(items) + 1);
    items.push_back(item);
  }

  uint64_t Whole(uint64_t bits) {
    const auto real = std::bit_cast<double>(bits);
    const bool fits = real >= 0 && real < 0x1p63 && real == std::trunc(real);
    is_whole &= fits;
    return fits ? static_cast<uint64_t>(real) : 0;
  }

  static void ReadSpan(std::string_view message, Side& side) {
    std::pair<int64_t, int64_t> span;
    ForEachFieldOf(message, [&](const WireField& field) {
      if (field.number == 1) span.first = FromZigzag(static_cast<uint32_t>(field.AsVarint()));
      if (field.number == 2) span.second = static_cast<uint32_t>(field.AsVarint());
    });
    Add(span, side.spans);
  }

  static void ReadDeltas(const WireField& field, Side& side) {
    ForEachNumberIn(field, WireType::kVarint, [&](uint64_t delta) {
      const uint64_t next = (side.counts.empty() ? 0 : side.counts.back()) + static_cast<uint64_t>(FromZigzag(delta));
      if (next > INT64_MAX) Fail(ErrorKind::kInvalid, "a histogram's bucket has a negative count");
      Add(next, side.counts);
    });
  }

  static void FillGaps(Side& side) {
    std::vector<uint64_t> filled;
    std::span<const uint64_t> left = side.counts;
    for (bool is_first = true; auto [gap, length] : side.spans) {
      if (std::exchange(is_first, false)) side.first_index = std::exchange(gap, 0);
      if (gap < 0 || length > std::ssize(left)) Fail(ErrorKind::kInvalid, "a histogram's spans do not fit its buckets");
      RequireFew(std::ssize(filled) + gap + length);
      filled.insert(filled.end(), gap, 0);
      filled.insert(filled.end(), left.begin(), left.begin() + length);
      left = left.subspan(length);
    }
    if (!left.empty() || side.first_index == INT32_MIN)
      Fail(ErrorKind::kInvalid, "a histogram's spans do not fit its buckets");
    side.counts = std::move(filled);
  }

  void SpreadOverBounds() {
    const int64_t end = positive.first_index + std::ssize(positive.counts);
    if (positive.first_index < 0 || end > std::ssize(bounds) + 1 || !negative.counts.empty() || zero_count > 0)
      Fail(ErrorKind::kInvalid, "a histogram has buckets that its custom bounds do not give");
    positive.counts.insert(positive.counts.begin(), positive.first_index, 0);
    positive.counts.resize(bounds.size() + 1);
  }
};

class SeriesAsOtlp {
 public:
  SeriesAsOtlp(bool is_v2, std::string tenant, Reservation& memory)
      : is_v2_(is_v2), tenant_(std::move(tenant)), memory_(memory), out_(&memory) {}

  std::string Read(std::string_view request) {
    enum : uint32_t { kV1Series = 1, kV1Metadata = 3, kV2Symbol, kV2Series };
    ForEachFieldOf(is_v2_ ? request : "", [&](const WireField& field) {
      if (field.number == kV2Symbol) AddSymbol(field.AsBytes());
    });
    std::string foreign;
    ForEachFieldOf(request, [&](const WireField& field) {
      if (field.number == (is_v2_ ? kV2Series : kV1Series)) return ReadSeries(field.AsBytes());
      if (!is_v2_ && field.number == kV1Metadata) return ReadFamily(field.AsBytes());
      if (!is_v2_ || field.number != kV2Symbol) foreign += field.whole;
    });
    if (!target_ && !foreign.empty())
      Fail(ErrorKind::kInvalid, "it has unknown fields, and no sample; does the Content-Type name its version?");
    CloseTarget();
    out_.BytesIfAny(ProtoWriter::kForeignField, foreign);
    return out_.Take();
  }

  HttpResponse Reply() const {
    return {.status = 204,
            .headers = {{"X-Prometheus-Remote-Write-Samples-Written", std::to_string(samples_)},
                        {"X-Prometheus-Remote-Write-Histograms-Written", std::to_string(histograms_)},
                        {"X-Prometheus-Remote-Write-Exemplars-Written", std::to_string(exemplars_)}}};
  }

 private:
  using Label = std::pair<std::string_view, std::string_view>;
  // The labels that go to the resource. Series that share them are scraped together, which metric_steps relies on.
  static constexpr std::array<std::string_view, 3> kTargetLabels = {"job", "instance", kTableLabel};
  using Target = std::array<std::optional<std::string_view>, kTargetLabels.size()>;

  // Where one kind of OTLP's data points has its fields.
  struct PointForm {
    uint32_t data, attributes, flags, exemplars;
  };
  static constexpr PointForm kGaugeForm = {5, 7, 8, 5};
  static constexpr PointForm kSumForm = {7, 7, 8, 5};
  static constexpr PointForm kExplicitForm = {9, 9, 10, 8};
  static constexpr PointForm kExponentialForm = {10, 1, 10, 11};

  struct MetricHead {
    uint32_t data;
    FamilyType type;
    std::string_view name, help, unit, reset_hint;

    bool operator==(const MetricHead&) const = default;
  };

  struct Series {
    std::string_view message;
    std::string_view name;
    Target target;
    FamilyType type = FamilyType::kUnknown;
    std::string_view help;
    std::string_view unit;
    uint64_t start_ms = 0;
    std::string foreign;
    int64_t samples = 0;
    int64_t histograms = 0;
    int64_t exemplars = 0;
    int64_t points_left = 0;
  };

  static constexpr uint32_t kSampleField = 2;
  uint32_t ExemplarField() const { return is_v2_ ? 4 : 3; }
  uint32_t HistogramField() const { return is_v2_ ? 3 : 4; }

  void AddSymbol(std::string_view symbol) {
    constexpr size_t kStep = 1024;
    if (symbols_.size() == kSymbolsMax)
      Fail(ErrorKind::kLimit, "the request has more than {} symbols, which is the limit", kSymbolsMax);
    if (symbols_.size() % kStep == 0) memory_.Grow(2 * kStep * sizeof(std::string_view));
    symbols_.push_back(symbol);
  }

  std::string_view Symbol(uint64_t index) {
    if (index >= symbols_.size()) Fail(ErrorKind::kInvalid, "there is no symbol {}", index);
    // A few bytes can stand for a long text again and again.
    symbol_bytes_ += symbols_[index].size();
    if (symbol_bytes_ > ProtoWriter::kBytesMax)
      Fail(ErrorKind::kLimit, "the request's labels take more than {} MiB, which is the limit",
           ProtoWriter::kBytesMax >> 20);
    return symbols_[index];
  }

  // Of a series or an exemplar.
  void ForEachLabelOf(std::string_view message, const auto& visit) {
    std::optional<std::string_view> name;
    ForEachFieldOf(message, [&](const WireField& field) {
      if (field.number != 1) return;
      if (!is_v2_) {
        Label label;
        ForEachFieldOf(field.AsBytes(), [&](const WireField& part) {
          if (part.number <= 2) (part.number == 1 ? label.first : label.second) = part.AsBytes();
        });
        return visit(label.first, label.second);
      }
      ForEachNumberIn(field, WireType::kVarint, [&](uint64_t index) {
        if (name) visit(*name, Symbol(index));
        name = name ? std::nullopt : std::optional(Symbol(index));
      });
    });
    if (name) Fail(ErrorKind::kInvalid, "the label {} has no value", Abbreviate(*name, 100));
  }

  void TakeLabel(std::string_view name, std::string_view value) {
    const size_t place = std::ranges::find(kTargetLabels, name) - kTargetLabels.begin();
    if (name == "__name__" && series_.name.empty()) {
      series_.name = value;
    } else if (place < kTargetLabels.size() && !series_.target.at(place)) {
      series_.target.at(place) = value;
    } else if (labels_.size() == kSeriesLabelsMax) {
      Fail(ErrorKind::kLimit, "a series has more than {} labels, which is the limit", kSeriesLabelsMax);
    } else {
      labels_.emplace_back(name, value);
    }
  }

  void TakeSeriesField(const WireField& field) {
    enum : uint32_t { kV2Metadata = 5, kV2Created };
    series_.samples += field.number == kSampleField ? 1 : 0;
    series_.histograms += field.number == HistogramField() ? 1 : 0;
    series_.exemplars += field.number == ExemplarField() ? 1 : 0;
    if (is_v2_ && field.number == kV2Metadata) {
      ForEachFieldOf(field.AsBytes(), [&](const WireField& part) {
        if (part.number == 1) series_.type = FamilyTypeOf(part.AsVarint());
        if (part.number == 3) series_.help = Symbol(part.AsVarint());
        if (part.number == 4) series_.unit = Symbol(part.AsVarint());
      });
    } else if (is_v2_ && field.number == kV2Created) {
      series_.start_ms = field.AsVarint();
    } else if (field.number >= kV2Metadata) {
      series_.foreign += field.whole;
    }
  }

  void ReadSeries(std::string_view message) {
    series_ = {message};
    labels_.clear();
    ForEachLabelOf(message, [&](std::string_view name, std::string_view value) { TakeLabel(name, value); });
    ForEachFieldOf(message, [&](const WireField& field) { TakeSeriesField(field); });
    series_.points_left = series_.samples + series_.histograms;
    if (series_.points_left + series_.exemplars == 0) return;
    if (series_.name.empty()) Fail(ErrorKind::kInvalid, "a series has no __name__");
    OpenTarget();
    if (series_.samples > 0 || series_.histograms == 0) WriteNumbers();
    ForEachFieldOf(series_.histograms > 0 ? message : "", [&](const WireField& field) {
      if (field.number == HistogramField()) WriteHistogram(NativeHistogram(field.AsBytes()));
    });
    samples_ += series_.samples;
    histograms_ += series_.histograms;
    exemplars_ += series_.exemplars;
  }

  // 1.0 describes families apart from their samples. Under a family's own name, such a row would pass for a sample.
  void ReadFamily(std::string_view message) {
    constexpr std::array<std::string_view, 6> kKeys = {"", "type", "name", "", "help", "unit"};
    series_ = {.name = "prometheus.metadata", .type = FamilyType::kInfo};
    labels_ = {{"name", ""}, {"type", kFamilyTypeNames.front()}, {"help", ""}, {"unit", ""}};
    ForEachFieldOf(message, [&](const WireField& field) {
      const auto label =
          std::ranges::find(labels_, field.number < kKeys.size() ? kKeys.at(field.number) : "", &Label::first);
      if (label == labels_.end()) {
        series_.foreign += field.whole;
      } else {
        label->second = field.number == 1 ? kFamilyTypeNames.at(std::to_underlying(FamilyTypeOf(field.AsVarint())))
                                          : field.AsBytes();
      }
    });
    OpenTarget();
    OpenMetric(kGaugeForm, "");
    WritePoint(kGaugeForm, {}, [&] { out_.Fixed64(4, std::bit_cast<uint64_t>(1.0)); });
  }

  void OpenTarget() {
    if (target_ == series_.target) return;
    CloseTarget();
    target_ = series_.target;
    resource_start_ = out_.Open(1);
    out_.Message(1, [&] {
      for (size_t place = 0; const std::optional<std::string_view>& value : series_.target) {
        if (value) out_.Attribute(1, kTargetLabels.at(place), *value);
        ++place;
      }
      WriteTenant(tenant_, out_);
    });
    scope_start_ = out_.Open(2);
  }

  void CloseTarget() {
    if (!target_) return;
    CloseMetric();
    out_.Close(scope_start_);
    out_.Close(resource_start_);
  }

  // For the points that follow. Neighbouring series mostly share one.
  void OpenMetric(const PointForm& form, std::string_view reset_hint) {
    enum : uint32_t { kName = 1, kDescription, kUnit, kMetadata = 12 };
    constexpr uint64_t kCumulative = 2;
    const MetricHead head = {form.data, series_.type, series_.name, series_.help, series_.unit, reset_hint};
    if (metric_ == head) return;
    CloseMetric();
    metric_ = head;
    metric_start_ = out_.Open(2);
    out_.Bytes(kName, head.name);
    out_.BytesIfAny(kDescription, head.help);
    out_.BytesIfAny(kUnit, head.unit);
    const bool is_number = form.data <= kSumForm.data;
    if (is_number || head.type != FamilyType::kUnknown)
      out_.Attribute(kMetadata, "prometheus.type", kFamilyTypeNames.at(std::to_underlying(head.type)));
    if (!reset_hint.empty()) out_.Attribute(kMetadata, "prometheus.reset_hint", reset_hint);
    data_start_ = out_.Open(form.data);
    if (form.data != kGaugeForm.data) out_.Varint(2, kCumulative);
    if (form.data == kSumForm.data) out_.Varint(3, 1);
  }

  void CloseMetric() {
    if (!std::exchange(metric_, std::nullopt)) return;
    out_.Close(data_start_);
    out_.Close(metric_start_);
  }

  void WritePoint(const PointForm& form, const PointHead& head, const auto& write_values) {
    enum : uint32_t { kStart = 2, kTime };
    constexpr uint64_t kNoRecordedValue = 1;
    out_.Message(1, [&] {
      for (const auto& [name, value] : labels_) out_.Attribute(form.attributes, name, value);
      if (const uint64_t start_ms = head.start_ms != 0 ? head.start_ms : series_.start_ms)
        out_.Fixed64(kStart, NanosOfMs(start_ms));
      out_.Fixed64(kTime, NanosOfMs(head.time_ms));
      if (!head.has_value) out_.Varint(form.flags, kNoRecordedValue);
      out_.BytesIfAny(ProtoWriter::kForeignField, series_.foreign);
      out_.BytesIfAny(ProtoWriter::kForeignField, head.foreign);
      write_values();
    });
  }

  // The series' last sample carries its exemplars.
  void WriteSample(const PointForm& form, const PointHead& head, const auto& write_values) {
    // OTLP would take it for the time of arrival.
    if (head.time_ms == 0) Fail(ErrorKind::kInvalid, "a sample of {} has no time", Abbreviate(series_.name, 100));
    WritePoint(form, head, [&] {
      write_values();
      if (--series_.points_left > 0 || series_.exemplars == 0) return;
      ForEachFieldOf(series_.message, [&](const WireField& field) {
        if (field.number == ExemplarField()) WriteExemplar(form, field.AsBytes());
      });
    });
  }

  void WriteNumbers() {
    const PointForm& form = IsCounter(series_.name, series_.type) ? kSumForm : kGaugeForm;
    OpenMetric(form, "");
    ForEachFieldOf(series_.message, [&](const WireField& field) {
      if (field.number == kSampleField) WriteNumber(form, field.AsBytes());
      if (field.number == ExemplarField() && series_.samples == 0) WriteLoneExemplar(form, field.AsBytes());
    });
  }

  void WriteNumber(const PointForm& form, std::string_view sample) {
    PointHead head;
    uint64_t bits = 0;
    ForEachFieldOf(sample, [&](const WireField& field) {
      if (field.number == 1) bits = field.AsFixed64();
      if (field.number == 2) head.time_ms = field.AsVarint();
      if (field.number == 3 && is_v2_) head.start_ms = field.AsVarint();
      if (field.number > (is_v2_ ? 3 : 2)) head.foreign += field.whole;
    });
    head.has_value = bits != kStaleMarker;
    WriteSample(form, head, [&] {
      if (head.has_value) out_.Fixed64(4, bits);
    });
  }

  // Prometheus sends each in a series of its own.
  void WriteLoneExemplar(const PointForm& form, std::string_view exemplar) {
    PointHead head = {.has_value = false};
    ForEachFieldOf(exemplar, [&](const WireField& field) {
      if (field.number == 3) head.time_ms = field.AsVarint();
    });
    WritePoint(form, head, [&] { WriteExemplar(form, exemplar); });
  }

  void WriteExemplar(const PointForm& form, std::string_view exemplar) {
    enum : uint32_t { kTime = 2, kValue, kSpanId, kTraceId, kAttributes = 7 };
    out_.Message(form.exemplars, [&] {
      TraceLabels ids;
      ForEachLabelOf(exemplar, [&](std::string_view name, std::string_view value) {
        out_.Attribute(kAttributes, name, value);
        ids.Notice(name, value);
      });
      uint64_t bits = 0;
      ForEachFieldOf(exemplar, [&](const WireField& field) {
        if (field.number == 2) bits = field.AsFixed64();
        if (field.number == 3) out_.Fixed64(kTime, NanosOfMs(field.AsVarint()));
        if (field.number > 3) out_.Bytes(ProtoWriter::kForeignField, field.whole);
      });
      out_.Fixed64(kValue, bits);
      out_.BytesIfAny(kSpanId, ids.span_id);
      out_.BytesIfAny(kTraceId, ids.trace_id);
    });
  }

  void WriteHistogram(const NativeHistogram& histogram) {
    enum : uint32_t { kCount = 4, kSum, kCounts, kBounds };
    enum : uint32_t { kScale = 6, kZeroCount, kPositive, kNegative, kZeroThreshold = 14 };
    const bool is_explicit = histogram.schema == kCustomBucketsSchema;
    const PointForm& form = is_explicit ? kExplicitForm : kExponentialForm;
    const auto write_values = [&] {
      if (histogram.sum != kStaleMarker) out_.Fixed64(kSum, histogram.sum);
      if (!histogram.is_whole) return;
      out_.Fixed64(kCount, histogram.count);
      if (is_explicit) {
        out_.Bytes(kCounts, Packed(histogram.positive.counts));
        return out_.BytesIfAny(kBounds, Packed(histogram.bounds));
      }
      out_.Varint(kScale, ToZigzag(histogram.schema));
      out_.Fixed64(kZeroCount, histogram.zero_count);
      out_.Fixed64(kZeroThreshold, histogram.zero_threshold);
      WriteSide(kPositive, histogram.positive);
      WriteSide(kNegative, histogram.negative);
    };
    // A few bytes can stand for a wide gap again and again.
    buckets_ += histogram.positive.counts.size() + histogram.negative.counts.size();
    if (buckets_ > ProtoWriter::kBytesMax / 8)
      Fail(ErrorKind::kLimit, "the request's histograms span more than {} buckets, which is the limit",
           ProtoWriter::kBytesMax / 8);
    OpenMetric(form, histogram.reset_hint);
    WriteSample(form, histogram.head, write_values);
  }

  static std::string_view Packed(const std::vector<uint64_t>& numbers) {
    return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(uint64_t)};
  }

  void WriteSide(uint32_t field, const NativeHistogram::Side& side) {
    if (side.counts.empty()) return;
    std::string counts;
    for (const uint64_t count : side.counts) AppendVarint(count, counts);
    out_.Message(field, [&] {
      // Prometheus numbers a bucket by its upper bound, and OTLP by its lower.
      out_.Varint(1, ToZigzag(side.first_index - 1));
      out_.Bytes(2, counts);
    });
  }

  bool is_v2_;
  std::string tenant_;
  Reservation& memory_;
  ProtoWriter out_;
  std::vector<std::string_view> symbols_;
  size_t symbol_bytes_ = 0;
  size_t buckets_ = 0;
  std::optional<Target> target_;  // Whose resource is open.
  size_t resource_start_ = 0;
  size_t scope_start_ = 0;
  std::optional<MetricHead> metric_;  // That is open.
  size_t metric_start_ = 0;
  size_t data_start_ = 0;
  Series series_;
  std::vector<Label> labels_;  // Its others.
  int64_t samples_ = 0;
  int64_t histograms_ = 0;
  int64_t exemplars_ = 0;
};

const ResourceKeys& TargetKeys() {
  static const ResourceKeys kKeys = {{"job"}, {kTableLabel}};
  return kKeys;
}

// The major version that the Content-Type names. Zero if it names none.
int RemoteWriteVersionOf(const HttpRequest& request) {
  std::string type = Lower(request.Header("content-type").value_or(kProtobufType));
  std::erase_if(type, [](char c) { return c == ' ' || c == '"'; });
  const std::vector<std::string> parts = Split(type, ';');
  if (parts.empty() || parts.front() != kProtobufType) return 0;
  const auto named = std::ranges::find_if(parts, [](const std::string& part) { return part.starts_with("proto="); });
  if (named == parts.end() || *named == "proto=prometheus.writerequest") return 1;
  return *named == "proto=io.prometheus.write.v2.request" ? 2 : 0;
}

class Prometheus final : public Protocol {
 public:
  Prometheus()
      : Protocol({.tag = 6,
                  .noun = "metric",
                  .route = "/api/v1/write",
                  .table_kind = TableKind::kTelemetry,
                  .label = "prometheus",
                  .undoes_snappy = true}) {}

  std::optional<std::string> ObjectionTo(const HttpRequest& request) const override {
    if (RemoteWriteVersionOf(request) != 0) return std::nullopt;
    return std::format(
        "the Content-Type must be {}, with no proto but prometheus.WriteRequest or io.prometheus.write.v2.Request",
        kProtobufType);
  }

  CheckedRequest Check(const HttpRequest& request, RequestBody& body,
                       const TableCheck& /*check_table*/) const override {
    SeriesAsOtlp otlp(RemoteWriteVersionOf(request) == 2, TenantOf(request), body.memory());
    try {
      // Some senders use zstd in its place.
      if (Lower(request.Header("content-encoding").value_or("snappy")) == "snappy") body.UndoSnappy();
      body.bytes() = otlp.Read(body.bytes());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid) throw;
      Fail(error.kind(), "this is not a valid remote write request: {}", error.what());
    }
    RequestFacts facts = CheckRequest(Signal::kMetric, body.bytes());
    // A series has one sample at a time, so the same bytes are never news.
    facts.is_distinctive = true;
    return {.facts = facts, .tables = TablesNamedIn(body.bytes(), TargetKeys()), .reply = otlp.Reply()};
  }

  void MakeRows(const StoredRequest& request, RowReceiver& receiver) const override {
    ingot::MakeRows(Signal::kMetric, request.body, request.received_ms, receiver, TargetKeys());
  }

  HttpResponse Refuse(const HttpRequest& /*request*/, const Refusal& refusal) const override {
    HttpResponse response = refusal.ToHttp();
    // After 429, Prometheus drops its samples unless it is told otherwise.
    if (response.status == 429) response.status = 503;
    return response;
  }
};

}  // namespace

const Protocol& RemoteWrite() {
  static const Prometheus kProtocol;
  return kProtocol;
}

}  // namespace ingot
