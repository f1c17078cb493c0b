#include "storage/shredded/shredder.h"

#include <deque>

#include "base/json/scanner.h"
#include "storage/shredded/common_keys.h"
#include "storage/shredded/line_cutter.h"
#include "storage/shredded/planes.h"

namespace ingot {
namespace {

using Values = std::span<const std::string_view>;

char FirstMarkOf(std::string_view text) {
  const char* const end = text.data() + text.size();
  const char* const first = AfterJsonBlanks(std::to_address(text.begin()), end);
  return first < end ? *first : ' ';
}

class GroupShredder {
 public:
  GroupShredder(Values lines, Effort effort)
      : effort_(effort), outline_{.rows = lines.size(), .keys = CommonKeysOf(lines)}, cutter_(outline_.keys) {
    row_templates_.reserve(lines.size());
    for (const std::string_view line : lines) {
      outline_.line_bytes += line.size();
      row_templates_.push_back(NumberOf(cutter_.Cut(line)));
    }
    outline_.templates = templates_.size();
  }

  ShreddedLines Encode() && {
    NumberWhatIsUsed();
    WriteTokens();
    outline_.tokens_part = EndPart();
    AppendPlanes<uint32_t>(row_templates_, shredded_.parts);
    outline_.templates_part = EndPart();
    for (size_t column = 0; column < cutter_.columns().size(); ++column) {
      if (cutter_.columns()[column].values.count() > 0) WriteColumn(cutter_.columns()[column], templates_with_[column]);
    }
    shredded_.outline = outline_.Encode();
    return std::move(shredded_);
  }

 private:
  uint32_t NumberOf(std::span<const uint16_t> tokens) {
    const auto bytes_of = [](std::span<const uint16_t> own) {
      return std::string_view(reinterpret_cast<const char*>(own.data()), own.size_bytes());
    };
    if (const auto known = template_numbers_.find(bytes_of(tokens)); known != template_numbers_.end())
      return known->second;
    templates_.emplace_back(tokens.begin(), tokens.end());
    return template_numbers_[bytes_of(templates_.back())] = templates_.size() - 1;
  }

  // A line that went on to stay whole may have left tokens and columns behind.
  void NumberWhatIsUsed() {
    token_places_.resize(cutter_.tokens().size());
    templates_with_.resize(cutter_.columns().size());
    for (uint32_t number = 0; const std::vector<uint16_t>& tokens : templates_) {
      for (const uint16_t token : tokens) {
        if (token_places_[token] == 0) {
          used_tokens_.push_back(token);
          token_places_[token] = used_tokens_.size();
        }
        if (cutter_.tokens()[token].role == TokenRole::kValue)
          templates_with_[cutter_.tokens()[token].target].push_back(number);
      }
      ++number;
    }
    for (uint32_t place = 0; const LineCutter::Column& column : cutter_.columns())
      column_places_.push_back(column.values.count() == 0 ? 0 : place++);
  }

  // Each token of a template is given as its rank among those that have followed the one before. So a
  // template that only lacks a key costs little more than the fact.
  void WriteTokens() {
    ByteWriter plain;
    plain.AppendVarint(used_tokens_.size());
    for (const uint16_t used : used_tokens_) {
      const LineCutter::Token& token = cutter_.tokens()[used];
      plain.AppendFixed(token.role);
      plain.AppendVarint(token.role == TokenRole::kValue ? column_places_[token.target] : token.target);
      AppendSized(token.bytes, plain);
      shredded_.pieces.push_back(token.bytes);
    }
    AppendSizedPacked(plain.view(), Effort::kQuick, shredded_.parts);
    plain.Truncate(0);
    // By the place of a token, or zero for a template's start and end.
    std::vector<std::vector<uint16_t>> successors(used_tokens_.size() + 1);
    const auto append = [&](uint16_t last, uint16_t next) {
      std::vector<uint16_t>& known = successors[last];
      const size_t rank = std::ranges::find(known, next) - known.begin();
      plain.AppendVarint(rank < known.size() ? rank : known.size() + next);
      if (rank == known.size() && rank < kSuccessorsMax) known.push_back(next);
    };
    for (const std::vector<uint16_t>& tokens : templates_) {
      uint16_t last = 0;
      for (const uint16_t token : tokens) append(std::exchange(last, token_places_[token]), token_places_[token]);
      append(last, 0);
    }
    AppendSizedPacked(plain.view(), Effort::kEntropy, shredded_.parts);
  }

  void WriteColumn(LineCutter::Column& cut, std::span<const uint32_t> templates) {
    ByteWriter& out = shredded_.parts;
    Outline::Column column = {.key = cut.key,
                              .kind = cut.kind,
                              .values = static_cast<uint32_t>(cut.values.count()),
                              .has_escape = cut.has_escape};
    if (column.values < outline_.rows) {
      std::vector<uint32_t> has_value(templates_.size());
      for (const uint32_t number : templates) has_value[number] = 1;
      AppendPlanes<uint32_t>(has_value, out);
    }
    const std::vector<std::string_view> stored = cut.values.Finish();
    column.has_dictionary = cut.values.has_dictionary();
    if (column.has_dictionary) {
      out.AppendVarint(stored.size());
      AppendPlanes<uint32_t>(cut.values.indices(), out);
    }
    Describe(stored, AppendTexts(stored, effort_, out), column);
    column.part = EndPart();
    outline_.columns.push_back(std::move(column));
    shredded_.pieces.insert(shredded_.pieces.end(), stored.begin(), stored.end());
    shredded_.copies.push_back(cut.values.TakeBytes());
  }

  static void Describe(Values values, const Written& written, Outline::Column& column) {
    column.meanings = written.meanings;
    if (column.kind == Piece::kString) {
      constexpr size_t kBoundBytesMax = 40;
      if (!written.is_ordered_text || column.has_escape || values.front().size() > kBoundBytesMax) return;
      const auto [min, max] = std::ranges::minmax(values);
      if (std::max(min.size(), max.size()) <= kBoundBytesMax) column.text_bounds.emplace(min, max);
      return;
    }
    for (const std::string_view value : values) {
      const char first = FirstMarkOf(value);
      column.has_null |= first == 'n';
      column.has_nested |= first == '{' || first == '[';
    }
  }

  Outline::Part EndPart() {
    const std::string_view bytes = shredded_.parts.view().substr(part_offset_);
    return {std::exchange(part_offset_, shredded_.parts.size()), bytes.size(), ChecksumOfPart(bytes)};
  }

  Effort effort_;
  Outline outline_;
  LineCutter cutter_;
  std::deque<std::vector<uint16_t>> templates_;
  absl::flat_hash_map<std::string_view, uint32_t> template_numbers_;
  std::vector<uint32_t> row_templates_;

  std::vector<uint16_t> used_tokens_;
  std::vector<uint16_t> token_places_;  // One more than each token's place among those.
  std::vector<uint32_t> column_places_;
  std::vector<std::vector<uint32_t>> templates_with_;  // For each column.

  size_t part_offset_ = 0;
  ShreddedLines shredded_;
};

}  // namespace

bool AreWorthShredding(Values lines) {
  size_t bytes = 0;
  size_t object_bytes = 0;
  for (const std::string_view line : lines) {
    bytes += line.size();
    if (FirstMarkOf(line) == '{') object_bytes += line.size();
  }
  return 4 * object_bytes > bytes;
}

ShreddedLines ShredLines(Values lines, Effort effort) {
  Check(!lines.empty() && lines.size() <= kShreddedRowsMax);
  return GroupShredder(lines, effort).Encode();
}

}  // namespace ingot
