#include "intake/protocols/otlp_rows.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "base/core/text.h"
#include "intake/protocols/otlp_columns.h"
#include "intake/protocols/otlp_values.h"

namespace ingot {
namespace {

// In the order of AnyValueField.
constexpr std::array<std::string_view, 7> kBodyTypes = {"string", "bool", "int", "double", "array", "map", "bytes"};

// The columns that are not simply a field's.
struct Derived {
  size_t signal = TelemetryColumn("signal");
  size_t timestamp = TelemetryColumn("timestamp");
  size_t service_name = TelemetryColumn("service_name");
  size_t duration = TelemetryColumn("duration_ns");
  size_t value = TelemetryColumn("value");
  size_t value_int = TelemetryColumn("value_int");
  size_t body_type = TelemetryColumn("body_type");
  size_t time = TelemetryColumn("time_unix_nano");
  size_t observed_time = TelemetryColumn("observed_time_unix_nano");
  size_t start_time = TelemetryColumn("start_time_unix_nano");
  size_t end_time = TelemetryColumn("end_time_unix_nano");
  size_t received = TelemetryColumn("received");
  size_t first_of = TelemetryColumn("first_of");
  size_t raw = TelemetryColumn("raw");
};

// The text of the first of these attributes that a resource has, given the message that holds the resource.
std::string_view ResourceAttribute(std::string_view holder, std::span<const std::string_view> keys) {
  std::string_view text;
  WireField field;
  for (WireReader reader(BytesOfField(holder, 1)); reader.Next(field);) {
    if (field.number != 1) continue;
    const auto key = std::ranges::find(keys, BytesOfField(field.bytes, kKeyField));
    if (key == keys.end()) continue;
    const std::string_view value = BytesOfField(BytesOfField(field.bytes, kValueField), kStringValue);
    if (value.empty()) continue;
    text = value;
    keys = {keys.begin(), key + 1};
  }
  return text;
}

// Goes down from the request to each record. The cells that a message fills stay for all the rows below it.
class RowMaker {
 public:
  RowMaker(Signal signal, int64_t received_ms, RowReceiver& receiver, const ResourceKeys& keys)
      : signal_(signal), received_us_(received_ms * 1000), receiver_(receiver), keys_(keys) {}

  void Descend(const MessagePlan& plan, uint32_t number, std::string_view message) {
    if (plan.schema->is_record && !receiver_.WantsRow()) {
      first_of_ = "";
      return;
    }
    const size_t outer_cells = filled_.size();
    const bool outer_inexact = inexact_;
    path_.push_back({&plan, number, message});
    if (first_of_.empty()) first_of_ = plan.level;
    Fill(plan, message);
    if (plan.level == "resource") BeginResource(message);
    Complete(plan, outer_cells);
    if (plan.schema->is_record) EndRecord();
    WireField field;
    for (WireReader reader(plan.schema->is_record ? "" : message); reader.Next(field);) {
      if (HoldsRecords(plan, field)) Descend(*plan.fields[field.number].message, field.number, field.bytes);
    }
    if (first_of_ == plan.level) first_of_ = "";
    for (; filled_.size() > outer_cells; filled_.pop_back()) cells_[filled_.back()].form = Form::kNull;
    inexact_ = outer_inexact;
    path_.pop_back();
  }

 private:
  enum class Form { kNull, kNumber, kText, kBytes, kOpenJson };

  struct Cell {
    Form form = Form::kNull;
    int64_t number = 0;
    std::string bytes;
  };

  struct Step {
    const MessagePlan* plan;
    uint32_t number;
    std::string_view message;
    std::optional<std::string> own_fields;
  };

  static bool HoldsRecords(const MessagePlan& plan, const WireField& field) {
    return field.number < plan.fields.size() && plan.fields[field.number].conversion == Conversion::kRecords;
  }

  // The cell as it is, or empty if it was NULL.
  Cell& Extend(size_t column, Form form) {
    Cell& cell = cells_[column];
    if (std::exchange(cell.form, form) == Form::kNull) {
      filled_.push_back(column);
      cell.number = 0;
      cell.bytes.clear();
    }
    return cell;
  }

  std::string& Replace(size_t column, Form form) { return Extend(column, form).bytes.erase(); }

  void Fill(const MessagePlan& plan, std::string_view message) {
    uint64_t seen = 0;
    WireField field;
    for (WireReader reader(message); reader.Next(field);) {
      if (field.number >= plan.fields.size() || plan.fields[field.number].conversion == Conversion::kNone) {
        inexact_ = true;
        continue;
      }
      const FieldPlan& target = plan.fields[field.number];
      inexact_ |= (seen & target.schema->exclusive_bit) != 0;
      seen |= target.schema->exclusive_bit;
      Convert(target, field);
    }
  }

  void Convert(const FieldPlan& plan, const WireField& field) {
    switch (plan.conversion) {
      case Conversion::kFlatten:
        return Fill(*plan.message, field.bytes);
      case Conversion::kText:
        if (!field.bytes.empty()) Replace(plan.column, Form::kText) = field.bytes;
        return;
      case Conversion::kHex:
        if (!field.bytes.empty()) Replace(plan.column, Form::kBytes) += Hex(field.bytes);
        return;
      case Conversion::kWord:
        return SetWord(plan, static_cast<int32_t>(field.integer));
      case Conversion::kNumber:
      case Conversion::kTime:
        return SetNumber(plan, field.integer);
      case Conversion::kNumbers:
        if (!plan.schema->IsPacked(field)) return AddItem(plan, field.integer);
        for (WireReader items(field.bytes); !items.AtEnd();) AddItem(plan, items.TakeNumber(plan.schema->wire_type));
        return;
      case Conversion::kMembers:
        return NextInJson(plan.column, '{').Member(field.bytes);
      case Conversion::kObjects:
        return NextInJson(plan.column, '[').Object(*plan.schema->message, field.bytes);
      case Conversion::kBody:
        return SetBody(plan.column, field.bytes);
      default:
        return;
    }
  }

  void SetWord(const FieldPlan& plan, int32_t number) {
    const auto word = plan.schema->enum_words.find(number);
    Replace(plan.column, Form::kBytes) = word != plan.schema->enum_words.end() ? word->second : std::to_string(number);
  }

  bool IsTooLarge(const FieldPlan& plan, uint64_t wire) {
    const bool too_large = plan.schema->type == FieldType::kUint64 && wire > INT64_MAX;
    inexact_ |= too_large;
    return too_large;
  }

  void SetNumber(const FieldPlan& plan, uint64_t wire) {
    if (wire == 0 && plan.conversion == Conversion::kTime) return;
    if (IsTooLarge(plan, wire)) return unknown_.push_back(plan.column);
    Extend(plan.column, Form::kNumber).number = plan.schema->Decode(wire);
  }

  void AddItem(const FieldPlan& plan, uint64_t wire) {
    if (IsTooLarge(plan, wire) && !std::ranges::contains(unknown_, plan.column)) unknown_.push_back(plan.column);
    Extend(plan.column, Form::kBytes).bytes.append(reinterpret_cast<const char*>(&wire), sizeof(wire));
  }

  JsonValueWriter NextInJson(size_t column, char bracket) {
    std::string& json = Extend(column, Form::kOpenJson).bytes;
    json += json.empty() ? bracket : ',';
    return {json, inexact_};
  }

  void SetBody(size_t column, std::string_view any_value) {
    const WireField choice = JsonValueWriter(scratch_, inexact_).ChoiceOf(any_value);
    if (choice.number == 0) return;
    Replace(derived_.body_type, Form::kBytes) = kBodyTypes.at(choice.number - 1);
    std::string& text = Replace(column, Form::kText);
    if (choice.number == kStringValue) {
      text = choice.bytes;
    } else if (choice.number == kBytesValue) {
      text = Base64(choice.bytes);
    } else {
      JsonValueWriter(text, inexact_).Value(any_value);
    }
  }

  void BeginResource(std::string_view holder) {
    const std::string_view service = ResourceAttribute(holder, keys_.service);
    if (!service.empty()) Replace(derived_.service_name, Form::kText) = service;
    rows_ = &receiver_.RowsFor(ResourceAttribute(holder, keys_.table));
  }

  // Finishes the cells from `first` on, and adds the defaults.
  void Complete(const MessagePlan& plan, size_t first) {
    for (const size_t column : std::span(filled_).subspan(first)) {
      Cell& cell = cells_[column];
      if (cell.form == Form::kOpenJson) cell.bytes += cell.bytes.front() == '{' ? '}' : ']';
      if ((cell.form == Form::kText || cell.form == Form::kOpenJson) && !IsValidUtf8(cell.bytes)) {
        cell.bytes = ToValidUtf8(cell.bytes);
        inexact_ = true;
      }
    }
    for (const auto& [column, text] : plan.defaults) {
      if (cells_[column].form == Form::kNull) Extend(column, text.empty() ? Form::kNumber : Form::kBytes).bytes = text;
    }
    for (; !unknown_.empty(); unknown_.pop_back()) {
      cells_[unknown_.back()].form = Form::kNull;
      std::erase(filled_, unknown_.back());
    }
  }

  int64_t NumberIn(size_t column) const { return cells_[column].form == Form::kNull ? 0 : cells_[column].number; }

  void EndRecord() {
    if (cells_[derived_.value_int].form != Form::kNull) {
      Extend(derived_.value, Form::kNumber).number =
          std::bit_cast<int64_t>(static_cast<double>(NumberIn(derived_.value_int)));
    }
    for (const size_t column : filled_) {
      const Cell& cell = cells_[column];
      cell.form == Form::kNumber ? rows_->SetNumber(column, cell.number) : rows_->SetBytes(column, cell.bytes);
    }
    const int64_t start_ns = NumberIn(derived_.start_time);
    const int64_t end_ns = NumberIn(derived_.end_time);
    if (start_ns != 0 && end_ns != 0) rows_->SetNumber(derived_.duration, end_ns - start_ns);
    int64_t time_ns = signal_ == Signal::kSpan ? start_ns : NumberIn(derived_.time);
    if (time_ns == 0) time_ns = NumberIn(derived_.observed_time);
    rows_->SetNumber(derived_.timestamp, time_ns != 0 ? time_ns / 1000 : received_us_);
    rows_->SetNumber(derived_.received, received_us_);
    rows_->SetBytes(derived_.signal, kSignalNames.at(std::to_underlying(signal_)));
    if (!first_of_.empty()) rows_->SetBytes(derived_.first_of, std::exchange(first_of_, ""));
    if (inexact_) rows_->SetBytes(derived_.raw, RequestOfThisRecord());
    receiver_.EndRow();
  }

  std::string RequestOfThisRecord() {
    std::string inner(path_.back().message);
    for (size_t depth = path_.size() - 1; depth-- > 0;) {
      std::string outer = OwnFieldsOf(path_[depth]);
      AppendBytesField(path_[depth + 1].number, inner, outer);
      inner = std::move(outer);
    }
    return inner;
  }

  // Kept, as finding them for each record would take time in the square of their number.
  static const std::string& OwnFieldsOf(Step& step) {
    if (step.own_fields) return *step.own_fields;
    step.own_fields.emplace();
    WireField field;
    for (WireReader reader(step.message); reader.Next(field);) {
      if (!HoldsRecords(*step.plan, field)) *step.own_fields += field.whole;
    }
    return *step.own_fields;
  }

  static const Derived& DerivedColumns() {
    static const Derived kDerived;
    return kDerived;
  }

  const Derived& derived_ = DerivedColumns();
  Signal signal_;
  int64_t received_us_;
  RowReceiver& receiver_;
  const ResourceKeys& keys_;
  BatchBuilder* rows_ = nullptr;
  std::vector<Cell> cells_ = std::vector<Cell>(derived_.raw);
  std::vector<size_t> filled_;   // The columns that are not NULL, outermost first.
  std::vector<size_t> unknown_;  // The columns of this message that cannot hold their number.
  std::vector<Step> path_;
  std::string_view first_of_;
  bool inexact_ = false;
  std::string scratch_;
};

std::string Wrapped(uint32_t number, std::string_view bytes) {
  std::string message;
  AppendBytesField(number, bytes, message);
  return message;
}

}  // namespace

const ResourceKeys& ResourceKeys::OfOtlp() {
  static const ResourceKeys kKeys;
  return kKeys;
}

void MakeRows(Signal signal, std::string_view request, int64_t received_ms, RowReceiver& receiver,
              const ResourceKeys& keys) {
  RowMaker(signal, received_ms, receiver, keys).Descend(RequestPlan(signal), 0, request);
}

std::set<std::string> TablesNamedIn(std::string_view request, const ResourceKeys& keys) {
  std::set<std::string> tables;
  WireField field;
  for (WireReader reader(request); reader.Next(field);) {
    if (field.number == 1) tables.insert(Lower(ResourceAttribute(field.bytes, keys.table)));
  }
  return tables;
}

std::string RequestOfLine(std::string_view line, std::string_view named_table, std::string_view note) {
  constexpr uint32_t kBodyField = 5;
  constexpr uint32_t kAttributesField = 6;
  const auto attribute = [](std::string_view key, std::string_view value) {
    return Wrapped(kAttributesField, Wrapped(kKeyField, key) + Wrapped(kValueField, Wrapped(kStringValue, value)));
  };
  std::string record = Wrapped(kBodyField, Wrapped(kStringValue, line)) + attribute("ingot.table", named_table);
  if (!note.empty()) record += attribute("ingot.source", note);
  return Wrapped(1, Wrapped(2, Wrapped(2, record)));
}

}  // namespace ingot
