#include "storage/shredded/line_cutter.h"

#include "base/json/scanner.h"

namespace ingot {
namespace {

// The column and the token of whole lines.
constexpr uint16_t kWhole = 0;

}  // namespace

LineCutter::LineCutter(std::span<const Outline::Key> keys) : keys_(keys), states_(keys.size()) {
  for (size_t key = 1; key < keys.size(); ++key) {
    children_[{keys[key].parent, keys[key].name}] = key;
    states_[keys[key].parent].has_children = true;
  }
  columns_.push_back({0, Piece::kLine});
  TokenOf("", TokenRole::kValue, kWhole);
}

std::span<const uint16_t> LineCutter::Cut(std::string_view line) {
  ++line_number_;
  template_.clear();
  values_.clear();
  if (keys_.size() == 1 || !CutObject(line)) {
    template_.assign(1, kWhole);
    values_.assign(1, {kWhole, line});
  }
  for (const auto& [column, value] : values_) columns_[column].values.Add(value);
  return template_;
}

bool LineCutter::CutObject(std::string_view line) {
  const char* const start = std::to_address(line.begin());
  end_ = start + line.size();
  PrefetchAfter(line);
  const char* at = AfterJsonBlanks(start, end_);
  if (at == end_ || *at != '{') return false;
  ++at;
  if (first_token_ == kNone || tokens_[first_token_].bytes != std::string_view(start, at))
    first_token_ = TokenOf({start, at}, TokenRole::kOpens, 0);
  if (first_token_ == kNone) return false;
  template_.push_back(first_token_);
  for (uint16_t last = first_token_; steps_[last].role != TokenRole::kCloses || steps_[last].key != 0;) {
    uint16_t token = steps_[last].next[0];
    if (!Fits(token, at)) {
      token = steps_[last].next[1];
      if (!Fits(token, at)) token = ParseToken(last, at);
      if (token == kNone) return false;
      if (steps_[token].kind == Piece::kMembers) {
        last = token;
        continue;
      }
      steps_[last].next = {token, steps_[last].next[0]};
    }
    const Step& step = steps_[token];
    at += step.size;
    // Of a key that repeats, a column could not tell which value counts.
    if (step.role != TokenRole::kCloses && std::exchange(states_[step.key].last_line, line_number_) == line_number_)
      return false;
    if (step.role == TokenRole::kValue) {
      Column& column = columns_[step.column];
      const bool is_string = step.kind == Piece::kString;
      const char* const after =
          is_string ? AfterJsonString(at, end_, column.has_escape) : AfterJsonValue(at, end_, kValueDepthMax);
      if (after == nullptr) return false;
      values_.emplace_back(step.column, std::string_view(at, after - at - (is_string ? 1 : 0)));
      at = after;
    }
    template_.push_back(last = token);
  }
  if (at == end_) return true;
  const uint16_t blanks = AfterJsonBlanks(at, end_) == end_ ? TokenOf({at, end_}, TokenRole::kBlanks, 0) : kNone;
  if (blanks != kNone) template_.push_back(blanks);
  return blanks != kNone;
}

[[gnu::always_inline]] inline bool LineCutter::Fits(uint16_t token, const char* at) const {
  if (token == kNone) return false;
  const Step& step = steps_[token];
  if (end_ - at < step.size || !AreSameBytes(at, step.bytes, step.size)) return false;
  if (step.kind != Piece::kOther) return true;
  // Its bytes also begin the tokens of the key's other kinds of values.
  at += step.size;
  return at < end_ && *at > ' ' && *at != '"' && (*at != '{' || !states_[step.key].has_children);
}

// It moves `at` only past a rare member, which it adds itself.
uint16_t LineCutter::ParseToken(uint16_t last, const char*& at) {
  const uint16_t object = steps_[last].object;
  const char* quote = AfterJsonBlanks(at, end_);
  if (quote == end_) return kNone;
  if (*quote == '}') return TokenOf({at, quote + 1}, TokenRole::kCloses, object);
  if (steps_[last].role != TokenRole::kOpens) {
    if (*quote != ',') return kNone;
    quote = AfterJsonBlanks(quote + 1, end_);
  }
  bool has_escape = false;
  const char* const after_key = quote < end_ && *quote == '"' ? AfterJsonString(quote + 1, end_, has_escape) : nullptr;
  if (after_key == nullptr) return kNone;
  const char* const colon = AfterJsonBlanks(after_key, end_);
  const char* const value = colon < end_ && *colon == ':' ? AfterJsonBlanks(colon + 1, end_) : end_;
  if (value == end_) return kNone;
  const std::string_view name(quote + 1, after_key - 1);
  const auto child = children_.find({object, has_escape ? UnescapeJson(name, scratch_) : name});
  if (child == children_.end()) return TakeRareMember(last, {at, quote}, value, at);
  const uint16_t key = child->second;
  KeyState& state = states_[key];
  if (*value == '{' && state.has_children) return TokenOf({at, value + 1}, TokenRole::kOpens, key);
  if (*value == '"')
    return TokenOf({at, value + 1}, TokenRole::kValue, ColumnOf(state.string_column, key, Piece::kString));
  return TokenOf({at, value}, TokenRole::kValue, ColumnOf(state.other_column, key, Piece::kOther));
}

uint16_t LineCutter::TakeRareMember(uint16_t last, std::string_view before, const char* value, const char*& at) {
  at = AfterJsonValue(value, end_, kValueDepthMax);
  if (at == nullptr) return kNone;
  if (steps_[last].kind == Piece::kMembers) {
    std::string_view& members = values_.back().second;
    members = {std::to_address(members.begin()), at};
    return last;
  }
  const uint16_t object = steps_[last].object;
  KeyState& state = states_[object];
  if (std::exchange(state.last_members_line, line_number_) != line_number_) state.members_taken = 0;
  if (state.members_taken == state.members_columns.size()) state.members_columns.push_back(kNone);
  const uint16_t column = ColumnOf(state.members_columns[state.members_taken++], object, Piece::kMembers);
  const uint16_t token = TokenOf(before, TokenRole::kValue, column);
  if (token == kNone) return kNone;
  values_.emplace_back(column, std::string_view(before.data() + before.size(), at));
  template_.push_back(token);
  return token;
}

uint16_t LineCutter::ColumnOf(uint16_t& known, uint32_t key, Piece kind) {
  if (known == kNone && columns_.size() < kShreddedColumnsMax) {
    known = columns_.size();
    columns_.push_back({key, kind});
  }
  return known;
}

uint16_t LineCutter::TokenOf(std::string_view bytes, TokenRole role, uint16_t target) {
  if (target == kNone) return kNone;
  const std::pair identity(uint32_t{target} << 2 | std::to_underlying(role), bytes);
  if (const auto known = token_numbers_.find(identity); known != token_numbers_.end()) return known->second;
  if (tokens_.size() == kShreddedTokensMax) return kNone;
  Step step = {.bytes = bytes.data(), .size = static_cast<uint32_t>(bytes.size()), .role = role, .key = target};
  if (role == TokenRole::kValue) {
    step.column = target;
    step.kind = columns_[target].kind;
    step.key = columns_[target].key;
  }
  step.object = role == TokenRole::kOpens || step.kind == Piece::kMembers ? step.key : keys_[step.key].parent;
  steps_.push_back(step);
  tokens_.push_back({bytes, role, target});
  return token_numbers_[identity] = tokens_.size() - 1;
}

}  // namespace ingot
