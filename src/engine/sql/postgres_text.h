#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// PostgreSQL's ways of writing values and patterns, as Ingot's. Bad text fails with kData, and what Ingot has no
// equal of with kInvalid.
namespace ingot::postgres {

// fits_varchar(text, n) is the CHECK of a column that was declared as varchar(n).
constexpr auto kFitsVarchar = "fits_varchar";

// Fails with kInvalid, as in "char(n) is not supported in PostgreSQL's dialect; use varchar".
[[noreturn]] void RefuseFeature(std::string_view feature, std::string_view advice,
                                std::optional<size_t> position = std::nullopt);

// Whether text in quotes may become another value in PostgreSQL than in Ingot, by the type that it is read as.
bool DependsOnDialect(std::string_view literal);

// From "\x00ff", or "a\000\\".
std::string BytesIn(std::string_view text);

// From "{1,NULL,"a b"}". It has one dimension.
std::vector<std::optional<std::string>> ArrayItemsIn(std::string_view text);

// These five give text for Ingot's casts. A type without a zone ignores one that the text has.
std::string DateIn(std::string_view text);
std::string TimestampIn(std::string_view text);
std::string ZonedTimestampIn(std::string_view text);
std::string TimeIn(std::string_view text);
std::string IntervalIn(std::string_view text);

// Fails unless the name means the same zone to Ingot, which an offset or an abbreviation need not.
std::string ZoneIn(std::string_view name);

// From a float as DuckDB writes it.
std::string FloatText(std::string_view text, bool is_single);

// These give patterns for RE2.
std::string RegexIn(std::string_view pattern);
std::string SimilarPatternIn(std::string_view pattern);
// For when it matters what a group has matched. PostgreSQL gives it the longest alternative, and RE2 the first.
std::string UnambiguousRegexIn(std::string_view pattern);

// In PostgreSQL a pattern's first quantifier decides that for the whole. If it is lazy, RE2's first match is the right
// one, or this fails.
bool PrefersLongestMatch(std::string_view pattern);

}  // namespace ingot::postgres
