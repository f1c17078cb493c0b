#include "front/alerts/receiver.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/net/http.h"
#include "storage/catalog/alerts.h"

namespace ingot {
namespace {

constexpr std::string_view kAlertmanagerRoute = "/api/v2/alerts";
constexpr int64_t kReceiverSilenceMs = 10'000;
constexpr int64_t kRetryAfterSecondsMax = 300;

std::string WithoutPercents(std::string_view text) {
  std::string plain;
  for (std::string byte; !text.empty(); text.remove_prefix(1)) {
    const bool is_escape =
        text.starts_with('%') && text.size() >= 3 && absl::HexStringToBytes(text.substr(1, 2), &byte);
    plain += is_escape ? byte.front() : text.front();
    if (is_escape) text.remove_prefix(2);
  }
  return plain;
}

bool IsHostAndPort(std::string_view text) {
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    int port = 0;
    if (!absl::SimpleAtoi(text.substr(colon + 1), &port) || port < 1 || port > UINT16_MAX) return false;
    text = text.substr(0, colon);
  }
  return !text.empty() && (!text.contains(':') || (text.starts_with('[') && text.ends_with(']')));
}

}  // namespace

std::vector<Receiver> Receiver::ParseAll(const std::vector<std::string>& options) {
  std::vector<Receiver> receivers;
  for (const std::string& option : options) {
    for (const std::string_view one : absl::StrSplit(option, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
      Receiver receiver(one);
      if (std::ranges::contains(receivers, receiver.name(), &Receiver::name))
        Fail(ErrorKind::kUsage, "the receiver {} is named twice", receiver.name());
      receivers.push_back(std::move(receiver));
    }
  }
  return receivers;
}

Receiver::Receiver(std::string_view option) : name_(Lower(option.substr(0, option.find('=')))) {
  if (!option.contains('=') || !IsReceiverName(name_))
    Fail(ErrorKind::kUsage, "a receiver is NAME=URL or NAME=alertmanager+URL, with a NAME of letters, digits, _ and -");
  std::string_view url = option.substr(name_.size() + 1);
  is_alertmanager_ = absl::ConsumePrefix(&url, "alertmanager+");
  const std::string_view scheme = url.starts_with("https://") ? "https://" : "http://";
  if (!absl::ConsumePrefix(&url, scheme))
    Fail(ErrorKind::kUsage, "the URL of the receiver {} must begin with http:// or https://", name_);
  url = url.substr(0, url.find('#'));
  if (const size_t at = url.substr(0, url.find_first_of("/?")).rfind('@'); at != std::string_view::npos) {
    const std::string_view login = url.substr(0, at);
    authorization_ = "Basic " + absl::Base64Escape(WithoutPercents(login) + (login.contains(':') ? "" : ":"));
    url.remove_prefix(at + 1);
  }
  if (!IsHostAndPort(url.substr(0, url.find_first_of("/?"))))
    Fail(ErrorKind::kUsage, "the URL of the receiver {} has no valid host and port", name_);
  std::string_view path = url.substr(0, url.find('?'));
  const std::string_view query = url.substr(path.size());
  if (is_alertmanager_) path = absl::StripSuffix(absl::StripSuffix(path, "/"), kAlertmanagerRoute);
  url_ = std::format("{}{}{}{}", scheme, path, is_alertmanager_ ? kAlertmanagerRoute : "", query);
}

std::optional<Receiver::Failure> Receiver::Post(std::string json, Cancellation& stop) const {
  HttpCall call = {.method = "POST",
                   .url = url_,
                   .headers = {{"Content-Type", "application/json"}},
                   .body = std::move(json),
                   .connect_ms = kReceiverSilenceMs / 2,
                   .silence_ms = kReceiverSilenceMs,
                   .cancellation = &stop};
  if (!authorization_.empty()) call.headers.emplace_back("Authorization", authorization_);
  HttpResponse response;
  try {
    response = Fetch(call);
  } catch (const std::exception& error) {
    stop.FailIfCancelled();
    // Only the end of the message, which is the library's own name for the fault, is without the address.
    constexpr std::string_view kBeforeCause = " failed: ";
    const std::string_view message = error.what();
    const size_t cause = message.rfind(kBeforeCause);
    return Failure{cause == std::string_view::npos ? "its URL is not valid"
                                                   : std::format("the connection{}", message.substr(cause))};
  }
  if (response.status / 100 == 2) return std::nullopt;
  constexpr std::array kStatusesOfOutage = {408, 429, 502, 503, 504};
  Failure failure = {std::format("it answered with status {}", response.status),
                     !std::ranges::contains(kStatusesOfOutage, response.status)};
  for (int64_t seconds = 0; const auto& [header, value] : response.headers) {
    if (header == "retry-after" && absl::SimpleAtoi(value, &seconds))
      failure.retry_after_ms = 1000 * std::clamp<int64_t>(seconds, 0, kRetryAfterSecondsMax);
  }
  return failure;
}

}  // namespace ingot
