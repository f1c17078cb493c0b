#include "front/pgwire/settings.h"

#include <algorithm>
#include <array>

#include "base/core/time.h"
#include "front/pgwire/limits.h"
#include "front/pgwire/numbers.h"

namespace ingot::pgwire {
namespace {

using Words = std::initializer_list<std::string_view>;

// Each takes a value as it was given, and returns it as it is shown.
using Normalizer = std::string (*)(const std::string& value);

bool IsAnyOf(std::string_view value, Words words) { return std::ranges::contains(words, Lower(value)); }

bool AllAmong(std::string list, Words words) {
  std::erase_if(list, [](char c) { return c == ' ' || c == '"'; });
  return std::ranges::all_of(Split(list, ','), [&](const std::string& item) { return IsAnyOf(item, words); });
}

std::string AnyText(const std::string& value) { return value; }

std::string OnOrOff(const std::string& value) {
  if (IsAnyOf(value, {"on", "true", "yes", "1"})) return "on";
  if (!IsAnyOf(value, {"off", "false", "no", "0"})) Refuse(state::kBadSettingValue, "it is on or off");
  return "off";
}

std::string Encoding(const std::string& value) {
  // SQL_ASCII asks for no conversion.
  if (IsAnyOf(value, {"sql_ascii"})) return "SQL_ASCII";
  if (!IsAnyOf(value, {"utf8", "utf-8", "'utf-8'", "unicode"})) Refuse(state::kNotSupported, "text is always UTF8");
  return "UTF8";
}

std::string DateStyle(const std::string& value) {
  if (!AllAmong(value, {"iso", "mdy", "ymd", "dmy"})) Refuse(state::kNotSupported, "dates are always ISO");
  return "ISO, MDY";
}

std::string TimeZone(const std::string& value) {
  if (!IsAnyOf(value, {"utc", "etc/utc", "gmt", "etc/gmt", "z", "zulu", "0", "+00", "+00:00"}))
    Refuse(state::kNotSupported, "the time zone is always UTC; AT TIME ZONE converts a value");
  return "UTC";
}

std::string SearchPath(const std::string& value) {
  if (!AllAmong(value, {"$user", "public", "pg_catalog", ""}))
    Refuse(state::kNotSupported, "a table is always named in full, as in ops.hits");
  return value;
}

std::string Isolation(const std::string& value) {
  if (!IsAnyOf(value, {"read committed", "read uncommitted"})) {
    Refuse(state::kNotSupported,
           "each statement reads the lake as it then is, which is READ COMMITTED; VERSION AS OF reads one version");
  }
  return Lower(value);
}

std::string FloatDigits(const std::string& value) {
  if (!IsAnyOf(value, {"0", "1", "2", "3"})) Refuse(state::kNotSupported, "floats always have all their digits");
  return value;
}

std::string MessageLevel(const std::string& value) {
  if (!IsAnyOf(value, {"debug", "debug1", "log", "info", "notice", "warning", "error"}))
    Refuse(state::kBadSettingValue, "it is debug, log, notice, warning or error");
  return Lower(value);
}

std::string Duration(const std::string& value) {
  std::string text = value;
  std::erase(text, ' ');
  if (text.ends_with("min")) text.resize(text.size() - 2);
  if (!text.empty() && IsDigit(text.back())) text += "ms";
  const std::optional<int64_t> ms = ParseDuration(text);
  if (!ms || *ms > INT32_MAX) Refuse(state::kBadSettingValue, "it is milliseconds, or a time such as 30s or 5min");
  if (*ms == 0) return "0";
  return *ms % 1000 == 0 ? std::format("{}s", *ms / 1000) : std::format("{}ms", *ms);
}

struct Rule {
  std::string_view name;
  std::string_view initial;
  Normalizer normalize;  // Null if it cannot change.
  bool is_reported = false;
};

// Clients choose their queries and their parsing by the version, so it is the one whose behaviour is followed.
constexpr auto kRules = std::to_array<Rule>({
    {"application_name", "", AnyText, true},
    {"bytea_output", "hex", nullptr},
    {"client_encoding", "UTF8", Encoding, true},
    {"client_min_messages", "notice", MessageLevel},
    {"DateStyle", "ISO, MDY", DateStyle, true},
    {"default_table_access_method", "parquet", nullptr},
    {"default_transaction_isolation", "read committed", Isolation},
    {"default_transaction_read_only", "off", OnOrOff, true},
    {"extra_float_digits", "1", FloatDigits},
    {"idle_in_transaction_session_timeout", "0", Duration},
    {"in_hot_standby", "off", nullptr, true},
    {"ingot.stats", "off", OnOrOff},
    {"integer_datetimes", "on", nullptr, true},
    {"IntervalStyle", "postgres", nullptr, true},
    {"is_superuser", "off", nullptr, true},
    {"jit", "off", nullptr},
    {"lc_collate", "C", nullptr},
    {"lc_ctype", "C", nullptr},
    {"lock_timeout", "0", nullptr},
    {"max_index_keys", "32", nullptr},
    {"search_path", R"("$user", public)", SearchPath},
    {"server_encoding", "UTF8", nullptr, true},
    {"server_version", "16.0 (Ingot " INGOT_VERSION ")", nullptr, true},
    {"server_version_num", "160000", nullptr},
    {"session_authorization", "", nullptr, true},
    {"standard_conforming_strings", "on", nullptr, true},
    {"statement_timeout", "0", Duration},
    {"TimeZone", "UTC", TimeZone, true},
    {"transaction_isolation", "read committed", Isolation},
    {"transaction_read_only", "", OnOrOff},
});

const Rule* FindRule(std::string_view name) {
  const auto* rule = std::ranges::find_if(kRules, [&](const Rule& one) { return EqualsIgnoringCase(one.name, name); });
  return rule != kRules.end() ? rule : nullptr;
}

const Rule& GetRule(std::string_view name) {
  const Rule* rule = FindRule(name);
  if (rule == nullptr) Refuse(state::kUnknownObject, "there is no setting named {}; SHOW ALL lists them", name);
  return *rule;
}

}  // namespace

Settings::Settings(const std::string& user, std::string database) : database_(std::move(database)) {
  for (const Rule& rule : kRules) values_[rule.name] = rule.initial;
  values_["session_authorization"] = user;
  KeepAsDefaults();
}

bool Settings::Has(std::string_view name) { return FindRule(name) != nullptr; }

void Settings::Set(std::string_view name, const std::optional<std::string>& value) {
  const Rule& rule = GetRule(name);
  std::string& stored = values_.at(rule.name);
  if (!value) {
    stored = defaults_.at(rule.name);
  } else if (value->size() > kSettingBytesMax) {
    Refuse(state::kLimit, "a setting has at most {} bytes", kSettingBytesMax);
  } else if (rule.normalize == nullptr) {
    if (!EqualsIgnoringCase(*value, stored)) Refuse(state::kFixedSetting, "{} is always {}", rule.name, stored);
  } else {
    try {
      stored = rule.normalize(*value);
    } catch (const StateError& error) {
      Refuse(error.state(), "{} cannot be '{}': {}", rule.name, *value, error.what());
    }
  }
}

Settings::Entry Settings::Get(std::string_view name) const {
  const Rule& rule = GetRule(name);
  const bool follows_default = rule.name == "transaction_read_only" && values_.at(rule.name).empty();
  return {rule.name, values_.at(follows_default ? "default_transaction_read_only" : rule.name), rule.is_reported};
}

std::vector<Settings::Entry> Settings::All() const {
  std::vector<Entry> entries;
  entries.reserve(kRules.size());
  for (const Rule& rule : kRules) entries.push_back(Get(rule.name));
  return entries;
}

int64_t Settings::idle_timeout_ms() const {
  return ParseDuration(values_.at("idle_in_transaction_session_timeout")).value_or(0);
}

int64_t Settings::statement_timeout_ms() const { return ParseDuration(values_.at("statement_timeout")).value_or(0); }

}  // namespace ingot::pgwire
