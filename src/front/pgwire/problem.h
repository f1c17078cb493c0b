#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/error.h"

namespace ingot::pgwire {

// The SQLSTATEs that Ingot sends.
namespace state {
constexpr auto kSuccess = "00000";
constexpr auto kWarning = "01000";
constexpr auto kProtocolViolation = "08P01";
constexpr auto kNotSupported = "0A000";
constexpr auto kDataException = "22000";
constexpr auto kTextTooLong = "22001";
constexpr auto kOutOfRange = "22003";
constexpr auto kDivisionByZero = "22012";
constexpr auto kBadEncoding = "22021";
constexpr auto kBadSettingValue = "22023";
constexpr auto kBadText = "22P02";
constexpr auto kBadBinary = "22P03";
constexpr auto kNotNullViolation = "23502";
constexpr auto kUniqueViolation = "23505";
constexpr auto kCheckViolation = "23514";
constexpr auto kActiveTransaction = "25001";
constexpr auto kReadOnlyTransaction = "25006";
constexpr auto kNoTransaction = "25P01";
constexpr auto kIdleInTransaction = "25P03";
constexpr auto kFailedTransaction = "25P02";
constexpr auto kUnknownStatement = "26000";
constexpr auto kNotAuthorized = "28000";
constexpr auto kBadPassword = "28P01";
constexpr auto kUnknownPortal = "34000";
constexpr auto kUnknownSavepoint = "3B001";
constexpr auto kSerializationFailure = "40001";
constexpr auto kBadStatement = "42000";
constexpr auto kDenied = "42501";
constexpr auto kSyntaxError = "42601";
constexpr auto kUnknownColumn = "42703";
constexpr auto kUnknownObject = "42704";
constexpr auto kUnknownFunction = "42883";
constexpr auto kUnknownTable = "42P01";
constexpr auto kUnknownParameter = "42P02";
constexpr auto kDuplicatePortal = "42P03";
constexpr auto kDuplicateStatement = "42P05";
constexpr auto kDuplicateTable = "42P07";
constexpr auto kNoRoom = "53000";
constexpr auto kTooManyConnections = "53300";
constexpr auto kLimit = "54000";
constexpr auto kWrongState = "55000";
constexpr auto kFixedSetting = "55P02";
constexpr auto kCancelled = "57014";
constexpr auto kShutdown = "57P01";
constexpr auto kIoError = "58030";
constexpr auto kTaskFailed = "P0001";
constexpr auto kCorrupt = "XX001";
}  // namespace state

// An error that knows its SQLSTATE.
class StateError final : public Error {
 public:
  StateError(const char* state, const std::string& message, std::optional<size_t> position = std::nullopt)
      : Error(ErrorKind::kInvalid, message, position), state_(state) {}

  const char* state() const { return state_; }

 private:
  const char* state_;
};

template <typename... Args>
[[noreturn]] void Refuse(const char* state, std::format_string<const Args&...> format, const Args&... args) {
  throw StateError(state, std::vformat(format.get(), std::make_format_args(args...)));
}

// The fields of an ErrorResponse or a NoticeResponse.
struct Problem {
  std::string_view severity = "ERROR";
  std::string_view state;
  std::string message;
  std::string detail;
  std::optional<size_t> character;  // Of the client's SQL, from 1.

  // `sql` is the text that the error's position is in, if it has one.
  static Problem Of(const std::exception& error, std::string_view sql = {});
  static Problem Warning(std::string_view message, const char* state = state::kWarning);
};

}  // namespace ingot::pgwire
