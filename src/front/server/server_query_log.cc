#include "front/server/server_query_log.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "front/verbs/command.h"

namespace ingot {
namespace {

constexpr Metric kLostEntries = {"ingot_query_log_lost_total", "Entries of the query log that found no room"};

constexpr size_t kWaitingBytesMax = 16 << 20;
// Bounds how long the catalog is kept from others.
constexpr size_t kEntriesPerTransactionMax = 512;

size_t BytesOfEntry(const LoggedQuery& entry) {
  constexpr size_t kNodeBytes = 64;
  size_t bytes = 2 * sizeof(entry) + entry.sql.size() + entry.arguments.size() + entry.error.size();
  for (const std::string& table : entry.tables) bytes += kNodeBytes + table.size();
  return bytes;
}

void HideTokensAndLogins(std::string& text) {
  constexpr std::string_view kTokenStart = "ingot_";
  constexpr size_t kTokenDigitsMin = 32;
  for (size_t at = 0; (at = text.find(kTokenStart, at)) != std::string::npos;) {
    at += kTokenStart.size();
    const size_t digits = std::min(text.find_first_not_of("0123456789abcdef", at), text.size()) - at;
    if (digits >= kTokenDigitsMin) text.replace(at, digits, "***");
  }
  for (size_t at = 0; (at = text.find("://", at)) != std::string::npos;) {
    at += 3;
    const std::string_view authority = std::string_view(text).substr(at, text.find_first_of("/ \n'\"", at) - at);
    if (const size_t end = authority.rfind('@'); end != std::string_view::npos) text.replace(at, end, "***");
  }
}

std::string WithoutStrings(std::string_view text) {
  std::string rest;
  for (bool is_string = false; const auto part : std::views::split(text, '\'')) {
    rest += is_string ? "'***'" : std::string_view(part);
    is_string = !is_string;
  }
  return rest;
}

void HideSecrets(LoggedQuery& entry) {
  // Ingot's SQL takes no credentials, but people try that of other databases, such as CREATE SECRET or ATTACH.
  const bool may_be_foreign = entry.status != "succeeded" || absl::StartsWithIgnoreCase(entry.sql, "SET");
  const bool has_credentials = may_be_foreign && (absl::StrContainsIgnoreCase(entry.sql, "password") ||
                                                  absl::StrContainsIgnoreCase(entry.sql, "secret"));
  for (std::string* text : {&entry.sql, &entry.arguments, &entry.error}) {
    if (has_credentials) *text = WithoutStrings(*text);
    HideTokensAndLogins(*text);
  }
}

// None if it is not set.
std::vector<std::string> ValuesOfOption(const Option& option) {
  return std::visit(
      [&]<typename Target>(const Target& target) -> std::vector<std::string> {
        if constexpr (std::is_same_v<Target, bool*>) {
          return {*target ? "true" : "false"};
        } else if constexpr (std::is_same_v<Target, std::string*>) {
          return {*target};
        } else if constexpr (std::is_same_v<Target, std::optional<std::string>*>) {
          return *target ? std::vector{**target} : std::vector<std::string>();
        } else if constexpr (std::is_pointer_v<Target>) {
          return *target;
        } else {
          const std::optional<int64_t> number = target.get();
          if (!number) return {};
          const auto choice = std::ranges::find(option.choices, *number, &std::pair<std::string, int64_t>::second);
          return {choice != option.choices.end() ? choice->first : std::to_string(*number)};
        }
      },
      option.target);
}

}  // namespace

QueryLog::QueryLog(Database& database, Metrics& metrics, const Clock& clock, bool is_on)
    : database_(database), metrics_(metrics), clock_(clock), is_on_(is_on) {
  metrics.Count(kLostEntries, {}, 0);
}

LoggedQuery QueryLog::Begin(std::string caller, const Endpoints& connection, std::string protocol,
                            std::string verb) const {
  return {.caller = std::move(caller),
          .client = connection.client.address,
          .protocol = std::move(protocol),
          .verb = std::move(verb),
          .started_ms = clock_.NowMs()};
}

void QueryLog::Record(LoggedQuery entry, const std::function<void()>& work, std::atomic<bool>* is_recorded) {
  is_on_ ? audit::Record(*this, std::move(entry), work, is_recorded) : work();
}

void QueryLog::RecordRefusal(const LoggedQuery& entry, const std::function<void()>& admit) {
  try {
    admit();
  } catch (const std::exception& error) {
    LoggedQuery refused = entry;
    audit::MarkFailed(refused, error);
    Add(std::move(refused));
    throw;
  }
}

void QueryLog::Add(LoggedQuery entry) {
  if (!is_on_) return;
  HideSecrets(entry);
  const size_t bytes = BytesOfEntry(entry);
  std::unique_lock lock(mutex_);
  if (bytes_ + bytes > kWaitingBytesMax) {
    if (lost_++ == 0) first_lost_ms_ = entry.started_ms;
    return metrics_.Count(kLostEntries);
  }
  waiting_.push_back(std::move(entry));
  bytes_ += bytes;
  // Whoever sends faster than the log is written must wait, or a flood would hide what comes after it.
  if (bytes_ < kWaitingBytesMax / 4 || is_failing_) return;
  lock.unlock();
  try {
    Flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The server's own next attempt reports it.
  }
}

void QueryLog::Flush() {
  const std::scoped_lock lock(storing_);
  try {
    StoreWaiting();
    is_failing_ = false;
  } catch (const Error& error) {
    is_failing_ = true;
    Fail(error.kind(), "the newest entries of {} are not stored yet: {}", kQueryLog, error.what());
  }
}

void QueryLog::StoreWaiting() {
  std::unique_lock lock(mutex_);
  std::ranges::move(waiting_, std::back_inserter(unstored_));
  waiting_.clear();
  lock.unlock();
  while (!unstored_.empty()) {
    const auto batch = std::span(unstored_).first(std::min(unstored_.size(), kEntriesPerTransactionMax));
    StoreQueries(database_, batch);
    const size_t bytes = std::ranges::fold_left(batch | std::views::transform(BytesOfEntry), size_t{0}, std::plus());
    unstored_.erase(unstored_.begin(), unstored_.begin() + std::ssize(batch));
    const std::scoped_lock counting(mutex_);
    bytes_ -= bytes;
  }
  lock.lock();
  if (lost_ == 0) return;
  const LoggedQuery gap = {.caller = "unknown",
                           .started_ms = first_lost_ms_,
                           .status = "lost",
                           .error = "so many entries were lost, as the catalog could not be written",
                           .rows = lost_};
  lock.unlock();
  StoreQueries(database_, {&gap, 1});
  lock.lock();
  lost_ -= gap.rows;
}

void DescribeInvocation(const Invocation& invocation, LoggedQuery& entry) {
  const Invocation unset(invocation.traits);
  std::vector<std::string> lines;
  for (const auto& [option, at_default] : std::views::zip(invocation.options, unset.options)) {
    // An erasure's condition holds the very values that are to go, and it could not find them in an encoded file.
    const bool is_private = (entry.verb == "erase" && option.key == "where") || option.key == "base64";
    if (option.key.empty() || option.is_common || is_private) continue;
    const std::vector<std::string> values = ValuesOfOption(option);
    if (values == ValuesOfOption(at_default)) continue;
    for (const std::string& value : values) {
      if (option.key == "table") entry.tables.insert(Printable(Lower(Abbreviate(value, 200)), false));
      if (option.key == "statements") {
        entry.sql = audit::Clipped(value);
      } else {
        lines.push_back(std::format("{}={}", option.key, audit::Clipped(value)));
      }
    }
  }
  entry.arguments = audit::Clipped(Join(lines, "\n"));
}

}  // namespace ingot
