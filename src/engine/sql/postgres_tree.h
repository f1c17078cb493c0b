#pragma once

#include "base/core/decimal.h"
#include "engine/sql/tokenizer.h"
#include "engine/sql/tree.h"

// Gives a syntax tree the meaning that its text has in PostgreSQL.
namespace ingot::postgres {

// postgres_call(name, arguments…) stands for an operation whose meaning depends on its arguments' types. It is replaced
// when it is bound, so that the scan sees plain filters; engine/query/postgres_calls.cc has the rules.
constexpr auto kCallFunction = "postgres_call";

// Operations that SQL has no name for. The last argument of the first three is there only for its type.
constexpr auto kLiteralLike = "literal like";  // Text in quotes, read as a value of that type.
constexpr auto kCastLike = "cast like";        // A value, made ready for Ingot's cast to that type.
constexpr auto kSliceBound = "slice bound";
constexpr auto kSubscript = "subscript";
constexpr auto kOutput = "output";     // A value as text, for concat.
constexpr auto kIfExact = "if exact";  // An integer or a decimal as it is, and else a DOUBLE that is NULL.
// A NULL: an INTEGER if the value has at most 32 bits, a DECIMAL if it is a real, and else a DOUBLE.
constexpr auto kIfNarrow = "if narrow";
constexpr auto kOutputs = "outputs";       // An array's items as text, less the NULLs.
constexpr auto kForJson = "for json";      // A value with text for those parts that JSON has no type for.
constexpr auto kAsNumeric = "as numeric";  // Made ready for a cast to numeric, whose places may follow.
constexpr auto kFlatArray = "flat array";  // An array, unless it has arrays.
constexpr auto kKeyed = "keyed";           // An arrow's value, unless a path is applied to a json.

// `walk` visits all parts of `statement`, whose locations are offsets in the text of `tokens`.
void RewriteStatement(duckdb::SQLStatement& statement, std::span<const Token> tokens,
                      const std::function<void(const DeepWalk&)>& walk);

// If `value` is a literal that a statement of this dialect writes to a column, tells it the column's type.
void TypeWrittenLiteral(duckdb::ParsedExpression& value, const duckdb::LogicalType& type);

// With just the digits that it needs. Nothing if those are too many.
std::optional<duckdb::Value> DecimalOf(const WrittenNumber& number);

// The `a` of `x = ANY(a)`, or null if it is another subquery.
ExpressionPtr* ArrayOfAny(duckdb::SubqueryExpression& any);

}  // namespace ingot::postgres
