// The functions of PostgreSQL's dialect for which it matters what text a pattern matches. PostgreSQL takes the longest
// match, and DuckDB has no way to ask its copy of RE2 for that.
#include <re2/re2.h>
#include <duckdb/execution/expression_executor_state.hpp>

#include "base/core/text.h"
#include "engine/query/postgres_calls.h"
#include "engine/sql/postgres_text.h"

namespace ingot::postgres {
namespace {

// It keeps the last pattern compiled.
class Matcher final : public duckdb::FunctionLocalState {
 public:
  void Use(std::string_view pattern, std::string_view flags) {
    if (regex_ && pattern == pattern_ && flags == flags_) return;
    if (flags.find_first_not_of("gic") != std::string_view::npos)
      RefuseFeature(std::format("the flag in '{}'", Abbreviate(flags, 20)), "only g, i and c are");
    const size_t case_flag = flags.find_last_of("ic");
    RE2::Options options(RE2::Quiet);
    options.set_dot_nl(true);
    options.set_case_sensitive(case_flag == std::string_view::npos || flags[case_flag] == 'c');
    options.set_longest_match(PrefersLongestMatch(pattern));
    auto regex = std::make_unique<RE2>(UnambiguousRegexIn(pattern), options);
    if (!regex->ok()) Fail(ErrorKind::kData, "invalid regular expression: {}", Abbreviate(regex->error(), 200));
    constexpr int kGroupsMax = 9;
    groups_.resize(1 + std::min(regex->NumberOfCapturingGroups(), kGroupsMax));
    regex_ = std::move(regex);
    pattern_ = pattern;
    flags_ = flags;
  }

  // Calls `visit` with the offsets of each match, until it returns false.
  template <typename Visit>
  void ForEachMatch(std::string_view text, const Visit& visit) {
    for (size_t at = 0; at <= text.size() && regex_->Match(text, at, text.size(), RE2::UNANCHORED, groups_.data(),
                                                           static_cast<int>(groups_.size()));) {
      const size_t begin = groups_[0].data() - text.data();
      at = begin + groups_[0].size();
      if (!visit(begin, at)) return;
      if (at > begin) continue;
      for (++at; at < text.size() && IsUtf8Continuation(text[at]);) ++at;
    }
  }

  // Of the last match, which is the first of them. One that took no part has no data.
  std::span<const std::string_view> groups() const { return groups_; }

 private:
  std::unique_ptr<RE2> regex_;
  std::string pattern_;
  std::string flags_;
  std::vector<std::string_view> groups_;
};

// A row's text, pattern and flags, and for some a fourth.
using RegexArguments = std::array<std::string_view, 4>;

void SetText(duckdb::Vector& texts, size_t row, std::string_view text) {
  duckdb::FlatVector::GetData<duckdb::string_t>(texts)[row] =
      duckdb::StringVector::AddString(texts, text.data(), text.size());
}

void AppendReplacement(std::string_view replacement, std::span<const std::string_view> groups, std::string& out) {
  for (size_t at = 0; at < replacement.size(); ++at) {
    const char escaped = replacement[at] == '\\' && at + 1 < replacement.size() ? replacement[at + 1] : ' ';
    if (escaped == '&' || (escaped >= '1' && escaped <= '9')) {
      const size_t group = escaped == '&' ? 0 : escaped - '0';
      if (group < groups.size()) out += groups[group];
      ++at;
    } else {
      out += replacement[escaped == '\\' ? ++at : at];
    }
  }
}

void ReplaceMatches(Matcher& matcher, const RegexArguments& arguments, duckdb::Vector& result, size_t row) {
  const auto& [text, pattern, flags, replacement] = arguments;
  std::string replaced;
  size_t copied = 0;
  matcher.ForEachMatch(text, [&](size_t begin, size_t end) {
    AppendReplacement(replacement, matcher.groups(), replaced.append(text.substr(copied, begin - copied)));
    copied = end;
    return flags.contains('g');
  });
  SetText(result, row, replaced.append(text.substr(copied)));
}

// The first group, if the pattern has one.
void TakeMatch(Matcher& matcher, const RegexArguments& arguments, duckdb::Vector& result, size_t row) {
  std::string_view taken;
  matcher.ForEachMatch(arguments[0], [&](size_t /*begin*/, size_t /*end*/) {
    taken = matcher.groups()[matcher.groups().size() > 1 ? 1 : 0];
    return false;
  });
  taken.data() != nullptr ? SetText(result, row, taken) : duckdb::FlatVector::SetNull(result, row, true);
}

void SplitAtMatches(Matcher& matcher, const RegexArguments& arguments, duckdb::Vector& result, size_t row) {
  const std::string_view text = arguments[0];
  const size_t first = duckdb::ListVector::GetListSize(result);
  size_t next = first;
  const auto add = [&](std::string_view part) {
    duckdb::ListVector::Reserve(result, next + 1);
    SetText(duckdb::ListVector::GetEntry(result), next, part);
    duckdb::ListVector::SetListSize(result, ++next);
  };
  size_t copied = 0;
  matcher.ForEachMatch(text, [&](size_t begin, size_t end) {
    // An empty match does not count at either end, or just after another.
    if (begin == text.size() || end == copied) return true;
    add(text.substr(copied, begin - copied));
    copied = end;
    return true;
  });
  add(text.substr(copied));
  duckdb::FlatVector::GetData<duckdb::list_entry_t>(result)[row] = {first, next - first};
}

template <void (*Compute)(Matcher&, const RegexArguments&, duckdb::Vector&, size_t)>
void MatchEachRow(duckdb::DataChunk& arguments, duckdb::ExpressionState& state, duckdb::Vector& result) {
  auto& matcher = duckdb::ExecuteFunctionState::GetFunctionState(state)->Cast<Matcher>();
  const auto given = arguments.ToUnifiedFormat();
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (size_t row = 0; row < arguments.size(); ++row) {
    RegexArguments texts;
    bool has_null = false;
    for (size_t place = 0; place < arguments.ColumnCount() && !has_null; ++place) {
      const size_t index = given[place].sel->get_index(row);
      has_null = !given[place].validity.RowIsValid(index);
      const duckdb::string_t& text = given[place].GetData<duckdb::string_t>()[index];
      if (!has_null) texts[place] = {text.GetData(), text.GetSize()};
    }
    duckdb::FlatVector::SetNull(result, row, has_null);
    if (has_null) continue;
    InsideDuckDb([&] { matcher.Use(texts[1], texts[2]); });
    Compute(matcher, texts, result, row);
  }
  if (arguments.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

duckdb::unique_ptr<duckdb::FunctionLocalState> MakeMatcher(duckdb::ExpressionState& /*state*/,
                                                           const duckdb::BoundFunctionExpression& /*call*/,
                                                           duckdb::FunctionData* /*data*/) {
  return duckdb::make_uniq<Matcher>();
}

}  // namespace

void RegisterRegexFunctions(duckdb::ExtensionLoader& loader) {
  using duckdb::LogicalType;
  const auto add = [&](const char* name, size_t arguments, const LogicalType& type,
                       const duckdb::scalar_function_t& compute) {
    duckdb::ScalarFunction function(name, duckdb::vector<LogicalType>(arguments, LogicalType::VARCHAR), type, compute);
    function.SetInitStateCallback(MakeMatcher);
    function.SetFallible();
    loader.RegisterFunction(std::move(function));
  };
  add("__ingot_regex_replace", 4, LogicalType::VARCHAR, MatchEachRow<ReplaceMatches>);
  add("__ingot_regex_take", 3, LogicalType::VARCHAR, MatchEachRow<TakeMatch>);
  add("__ingot_regex_split", 3, LogicalType::LIST(LogicalType::VARCHAR), MatchEachRow<SplitAtMatches>);
}

}  // namespace ingot::postgres
