#include "front/pgwire/problem.h"

#include <algorithm>
#include <array>

#include "base/core/text.h"

namespace ingot::pgwire {
namespace {

struct Refinement {
  ErrorKind kind;
  std::string_view words;
  const char* state;
};

// SQLSTATE is finer than ErrorKind, and only the wording tells these apart. The first that fits counts, so those whose
// words come before any of the user's values are first.
constexpr auto kRefinements = std::to_array<Refinement>({
    {ErrorKind::kInvalid, "syntax error", state::kSyntaxError},
    {ErrorKind::kInvalid, " inside a transaction", state::kActiveTransaction},
    {ErrorKind::kInvalid, ", so COMMIT before ", state::kActiveTransaction},
    {ErrorKind::kInvalid, " at COMMIT, so ", state::kActiveTransaction},
    {ErrorKind::kInvalid, "Referenced column", state::kUnknownColumn},
    {ErrorKind::kInvalid, "does not have a column", state::kUnknownColumn},
    {ErrorKind::kInvalid, "has no column", state::kUnknownColumn},
    {ErrorKind::kInvalid, "Function with name", state::kUnknownFunction},
    {ErrorKind::kInvalid, "No function matches", state::kUnknownFunction},
    {ErrorKind::kInvalid, "is not available in Ingot", state::kUnknownFunction},
    {ErrorKind::kInvalid, "no table function", state::kUnknownFunction},
    {ErrorKind::kInvalid, "has no value; parameters", state::kUnknownParameter},
    {ErrorKind::kInvalid, "in PostgreSQL's dialect", state::kNotSupported},
    {ErrorKind::kData, "Could not convert", state::kBadText},
    {ErrorKind::kData, "division by zero", state::kDivisionByZero},
    {ErrorKind::kData, "is divided by zero", state::kDivisionByZero},
    {ErrorKind::kData, "but is NOT NULL in", state::kNotNullViolation},
    {ErrorKind::kData, "CHECK (fits_varchar(", state::kTextTooLong},
    {ErrorKind::kData, "CHECK (", state::kCheckViolation},
    {ErrorKind::kData, "the key (", state::kUniqueViolation},
    {ErrorKind::kData, "in PostgreSQL's dialect", state::kNotSupported},
    {ErrorKind::kData, "Overflow", state::kOutOfRange},
    {ErrorKind::kData, "out of range", state::kOutOfRange},
});

const char* StateOf(const std::exception& error) {
  if (const auto* known = dynamic_cast<const StateError*>(&error)) return known->state();
  const ErrorKind kind = KindOf(error);
  const std::string_view message = error.what();
  if (kind == ErrorKind::kInvalid && message.starts_with("COPY ")) return state::kBadText;
  for (const Refinement& refinement : kRefinements) {
    if (refinement.kind == kind && message.contains(refinement.words)) return refinement.state;
  }
  switch (kind) {
    case ErrorKind::kData:
      return state::kDataException;
    case ErrorKind::kNotFound:
      return message.contains("no table") || message.contains("no view") ? state::kUnknownTable : state::kUnknownObject;
    case ErrorKind::kAlreadyExists:
      return state::kDuplicateTable;
    case ErrorKind::kConflict:
      return state::kSerializationFailure;
    case ErrorKind::kLimit:
      return state::kLimit;
    case ErrorKind::kUnavailable:
      return state::kIoError;
    case ErrorKind::kCorrupt:
      return state::kCorrupt;
    case ErrorKind::kUnknownCaller:
      return state::kBadPassword;
    case ErrorKind::kDenied:
      return state::kDenied;
    case ErrorKind::kBusy:
      return state::kNoRoom;
    case ErrorKind::kCancelled:
      return state::kCancelled;
    default:
      return state::kBadStatement;
  }
}

// Clients print messages as they come, and these may quote a log line.
std::string ForTerminal(std::string_view message) { return Printable(Abbreviate(ToValidUtf8(message), 4000), true); }

}  // namespace

Problem Problem::Of(const std::exception& error, std::string_view sql) {
  Problem problem = {.state = StateOf(error), .message = ForTerminal(error.what())};
  const auto* known = dynamic_cast<const Error*>(&error);
  if (known != nullptr && known->position() && !sql.empty() && *known->position() <= sql.size()) {
    const std::string_view before = sql.substr(0, *known->position());
    problem.character = before.size() - std::ranges::count_if(before, IsUtf8Continuation) + 1;
  }
  return problem;
}

Problem Problem::Warning(std::string_view message, const char* state) {
  return {.severity = "WARNING", .state = state, .message = ForTerminal(message)};
}

}  // namespace ingot::pgwire
