#include "front/alerts/notice_bodies.h"

#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>

#include "base/core/text.h"
#include "base/core/time.h"

namespace ingot {
namespace {

using nlohmann::json;

// Long, so that a restart of Ingot does not pass for a recovery. A real one is announced.
constexpr int64_t kAlertmanagerExpiryMs = 15 * 60'000;

std::string Rfc3339(int64_t ms) {
  return std::format("{}.{:03}Z", absl::StrReplaceAll(FormatTime(ms), {{" ", "T"}}), ms % 1000);
}

std::string Dumped(const json& body) { return body.dump(-1, ' ', false, json::error_handler_t::replace); }

std::string LinkTo(const AlertInstance& instance, const std::string& pages_url) {
  std::string link = pages_url + "/#/alerts?alert=";
  for (const unsigned char c : instance.alert)
    link += absl::ascii_isalnum(c) || c == '_' || c == '.' ? std::string(1, static_cast<char>(c))
                                                           : std::format("%{:02X}", c);
  return link;
}

// Under names that Alertmanager takes, and that differ from each other and from `reserved`.
void AddFields(const AlertFields& fields, std::initializer_list<std::string_view> reserved, json& to) {
  const auto respelled = [](std::string name) {
    std::ranges::replace_if(name, [](unsigned char c) { return !absl::ascii_isalnum(c); }, '_');
    return name.empty() || IsDigit(name.front()) ? "_" + name : name;
  };
  for (const auto& [name, value] : fields) {
    std::string taken = respelled(name);
    while (std::ranges::contains(reserved, taken) || to.contains(taken) || (taken != name && fields.contains(taken)))
      taken += '_';
    to[taken] = value;
  }
}

}  // namespace

std::string WebhookBody(const Notice& notice, const std::string& pages_url) {
  const AlertInstance& instance = notice.instance;
  const std::string state = notice.resolves ? "resolved" : "firing";
  const bool has_ending = notice.resolves && !instance.ending.empty();
  std::string text = std::format("{} {}{}", notice.resolves ? "RESOLVED" : "FIRING", instance.Summary(),
                                 has_ending ? std::format(" (the alert was {})", instance.ending) : "");
  json body = {{"id", std::format("{}-{}", instance.public_id, state)},
               {"instance", instance.public_id},
               {"alert", instance.alert},
               {"state", state},
               {"reason", instance.reason},
               {"labels", instance.labels},
               {"details", instance.details},
               {"rows", instance.rows},
               {"fired", Rfc3339(instance.fired_ms.value())},
               // For Slack, which would otherwise style users' text, and fetch the addresses in it.
               {"mrkdwn", false},
               {"unfurl_links", false},
               {"unfurl_media", false}};
  if (notice.resolves) body["resolved"] = Rfc3339(instance.resolved_ms.value());
  if (has_ending) body["ending"] = instance.ending;
  if (!pages_url.empty()) {
    body["url"] = LinkTo(instance, pages_url);
    text += "\n" + LinkTo(instance, pages_url);
  }
  // Slack takes these three as the start of a mention or a link.
  body["text"] = absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
  return Dumped(body);
}

std::string AlertmanagerBody(std::span<const AlertInstance> instances, bool resolves, int64_t now_ms,
                             const std::string& pages_url) {
  json body = json::array();
  for (const AlertInstance& instance : instances) {
    const int64_t fired_ms = instance.fired_ms.value();
    json alert = {{"labels", {{"alertname", instance.alert}}},
                  {"annotations", {{"summary", instance.Summary()}, {"ingot_instance", instance.public_id}}},
                  {"startsAt", Rfc3339(fired_ms)},
                  {"endsAt", Rfc3339(resolves ? instance.resolved_ms.value()
                                              : std::max(now_ms, fired_ms) + kAlertmanagerExpiryMs)}};
    if (instance.reason != kRowReason) alert["labels"]["ingot_reason"] = instance.reason;
    AddFields(instance.labels, {"ingot_reason"}, alert["labels"]);
    AddFields(instance.details, {}, alert["annotations"]);
    if (!pages_url.empty()) alert["generatorURL"] = LinkTo(instance, pages_url);
    body.push_back(std::move(alert));
  }
  return Dumped(body);
}

}  // namespace ingot
