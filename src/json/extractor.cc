#include "json/extractor.h"

#include <simdjson.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/limits.h"
#include "base/text.h"
#include "json/strings.h"

namespace ingot {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(JsonExtractor::kPaddingBytes >= simdjson::SIMDJSON_PADDING);

// The wanted paths as a tree, so that each key of a document is looked up once.
struct PathNode {
  JsonStep step;
  std::vector<PathNode> children;
  std::vector<size_t> ending_here;   // Indexes of paths.
  std::vector<size_t> going_deeper;  // Likewise.
  bool has_index_child = false;

  void Add(std::span<const JsonStep> rest, size_t path) {
    if (rest.empty()) {
      ending_here.push_back(path);
      return;
    }
    going_deeper.push_back(path);
    has_index_child |= std::holds_alternative<int64_t>(rest.front());
    auto child = std::ranges::find(children, rest.front(), &PathNode::step);
    if (child == children.end()) {
      child = children.emplace(child);
      child->step = rest.front();
    }
    child->Add(rest.subspan(1), path);
  }

  const PathNode* Find(std::string_view key) const {
    for (const PathNode& child : children) {
      const auto* name = std::get_if<std::string>(&child.step);
      if (name != nullptr && *name == key) return &child;
    }
    return nullptr;
  }
};

constexpr std::string_view kWhitespace = " \t\n\r";

std::string_view TrimEnd(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ' && kWhitespace.contains(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

bool IsBareScalar(std::string_view token) {
  return token == "true" || token == "false" || token == "null" || IsJsonNumber(token);
}

}  // namespace

// simdjson checks UTF-8, quoting and structure. Numbers and escapes are checked here, because it refuses valid ones:
// integers beyond 64 bits, exponents beyond a double's, and half a surrogate pair.
class JsonExtractor::Walker {
 public:
  explicit Walker(std::span<const JsonPath> paths) {
    for (size_t index = 0; index < paths.size(); ++index) root_.Add(paths[index], index);
  }

  std::string_view Pad(std::string_view document) {
    padded_.assign(document).append(kPaddingBytes, ' ');
    return {padded_.data(), document.size()};
  }

  JsonKind Walk(std::string_view text, std::span<JsonSpan> spans, const MemberVisitor* visit) {
    base_ = text.data();
    spans_ = spans;
    visit_ = visit;
    std::ranges::fill(spans, JsonSpan{});
    const bool plausible = !text.starts_with(kByteOrderMark) && HasValidEscapes(text);
    const JsonKind kind = plausible ? WalkDocument(text, root_) : JsonKind::kInvalid;
    // Elements are read again by themselves, once their array's length is known.
    while (kind != JsonKind::kInvalid && !elements_.empty()) {
      const auto [element, node] = elements_.back();
      elements_.pop_back();
      WalkDocument(element, *node);
    }
    elements_.clear();
    if (kind == JsonKind::kInvalid) std::ranges::fill(spans, JsonSpan{});
    return kind;
  }

 private:
  struct Element {
    std::string_view text;
    const PathNode* node;
  };

  JsonKind WalkDocument(std::string_view text, const PathNode& node) {
    text = TrimEnd(text.substr(std::min(text.find_first_not_of(kWhitespace), text.size())));
    end_ = text.data() + text.size();
    if (parser_.iterate(text, text.size() + kPaddingBytes).get(document_) != 0) return JsonKind::kInvalid;
    if (text.front() != '{' && text.front() != '[') {
      std::string_view token;
      const bool is_one_token = document_.raw_json_token().get(token) == 0 && token.size() == text.size();
      if (!is_one_token || (text.front() != '"' && !IsBareScalar(text))) return JsonKind::kInvalid;
      Record(node, text);
      return JsonKind::kScalar;
    }
    ondemand::value value;
    if (document_.get_value().get(value) != 0 || WalkValue(value, &node, 1).empty() || !document_.at_end()) {
      return JsonKind::kInvalid;
    }
    return text.front() == '{' ? JsonKind::kObject : JsonKind::kArray;
  }

  // Returns the value's text, or nothing if it is invalid. `node` is null where no path leads.
  std::string_view WalkValue(ondemand::value& value, const PathNode* node, int depth) {
    if (node != nullptr && !node->going_deeper.empty()) Forget(*node);
    std::string_view text = value.raw_json_token();
    if (text.empty()) return {};
    if (text.front() == '"') {
      if (value.get_raw_json_string().error() != 0) return {};
      if (node == nullptr && visit_ == nullptr) return text;
      text = TrimEnd(text);
    } else if (text.front() == '{' || text.front() == '[') {
      if (depth > kJsonDepthMax) return {};
      if (!(text.front() == '{' ? WalkObject(value, node, depth) : WalkArray(value, node, depth))) return {};
      const char* next = end_;
      if (!document_.at_end() && document_.current_location().get(next) != 0) return {};
      text = TrimEnd({std::to_address(text.begin()), next});
    } else {
      text = TrimEnd(text);
      if (!IsBareScalar(text) || value.raw_json().error() != 0) return {};
    }
    if (node != nullptr) Record(*node, text);
    return text;
  }

  bool WalkObject(ondemand::value& value, const PathNode* node, int depth) {
    ondemand::object object;
    if (value.get_object().get(object) != 0) return false;
    const bool wanted = node != nullptr && !node->children.empty();
    for (auto result : object) {
      ondemand::field field;
      if (std::move(result).get(field) != 0) return false;
      const std::string_view key = wanted || visit_ != nullptr ? field.escaped_key() : "";
      const PathNode* child = wanted ? node->Find(UnescapeJson(key, key_)) : nullptr;
      const std::string_view text = WalkValue(field.value(), child, depth + 1);
      if (text.empty()) return false;
      if (visit_ != nullptr && depth == 1) (*visit_)(UnescapeJson(key, key_), text);
    }
    return true;
  }

  bool WalkArray(ondemand::value& value, const PathNode* node, int depth) {
    ondemand::array array;
    if (value.get_array().get(array) != 0) return false;
    const bool wanted = node != nullptr && node->has_index_child;
    std::vector<std::string_view> texts;
    for (auto result : array) {
      ondemand::value element;
      if (result.get(element) != 0) return false;
      const std::string_view text = WalkValue(element, nullptr, depth + 1);
      if (text.empty()) return false;
      if (wanted) texts.push_back(text);
    }
    if (!wanted) return true;
    const int64_t count = std::ssize(texts);
    for (const PathNode& child : node->children) {
      const auto* index = std::get_if<int64_t>(&child.step);
      if (index == nullptr || *index >= count || *index < -count) continue;
      elements_.push_back({texts[*index < 0 ? count + *index : *index], &child});
    }
    return true;
  }

  // A repeated key replaces all that was found under it before.
  void Forget(const PathNode& node) {
    for (const size_t path : node.going_deeper) spans_[path] = {};
    std::erase_if(elements_, [&](const Element& element) {
      const PathNode& below = *element.node;
      return std::ranges::contains(node.going_deeper,
                                   (below.ending_here.empty() ? below.going_deeper : below.ending_here).front());
    });
  }

  void Record(const PathNode& node, std::string_view text) {
    const JsonSpan span = {static_cast<uint32_t>(text.data() - base_), static_cast<uint32_t>(text.size())};
    for (const size_t path : node.ending_here) spans_[path] = text.front() == 'n' ? JsonSpan{} : span;
  }

  PathNode root_;
  ondemand::parser parser_;
  ondemand::document document_;
  std::string padded_;
  std::string key_;
  std::vector<Element> elements_;
  const char* base_ = nullptr;
  const char* end_ = nullptr;
  std::span<JsonSpan> spans_;
  const MemberVisitor* visit_ = nullptr;
};

JsonExtractor::JsonExtractor(std::span<const JsonPath> paths) : walker_(std::make_unique<Walker>(paths)) {}

JsonExtractor::~JsonExtractor() = default;

JsonKind JsonExtractor::Extract(std::string_view document, std::span<JsonSpan> spans) {
  return ExtractPadded(walker_->Pad(document), spans);
}

JsonKind JsonExtractor::ExtractPadded(std::string_view document, std::span<JsonSpan> spans) {
  return walker_->Walk(document, spans, nullptr);
}

JsonKind JsonExtractor::VisitMembers(std::string_view document, const MemberVisitor& visit) {
  return walker_->Walk(walker_->Pad(document), {}, &visit);
}

bool IsJsonNumber(std::string_view text) {
  const auto take = [&](std::string_view choices) {
    if (text.empty() || !choices.contains(text.front())) return false;
    text.remove_prefix(1);
    return true;
  };
  const auto take_digits = [&] {
    const size_t digits = std::ranges::find_if_not(text, IsDigit) - text.begin();
    text.remove_prefix(digits);
    return digits > 0;
  };
  take("-");
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (take("eE")) {
    take("+-");
    if (!take_digits()) return false;
  }
  return text.empty();
}

}  // namespace ingot
