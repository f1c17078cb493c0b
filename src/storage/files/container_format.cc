#include "storage/files/container_format.h"

#include <array>
#include <format>
#include <iterator>

#include "base/core/text.h"
#include "base/core/time.h"
#include "base/json/strings.h"

namespace ingot {
namespace {

const std::array<JsonPath, 5>& MemberPaths() {
  static const std::array<JsonPath, 5> paths = {JsonPath{"time"}, JsonPath{"stream"}, JsonPath{"log"},
                                                JsonPath{"attrs"}, JsonPath{"partial"}};
  return paths;
}

std::string_view StreamOf(const ContainerOutput& output) { return output.is_stderr ? "stderr" : "stdout"; }

std::optional<ContainerOutput> OutputOf(std::string_view time, std::string_view stream) {
  if (stream != "stdout" && stream != "stderr") return std::nullopt;
  return ParseTimestamp(time).transform([&](int64_t time_us) {
    return ContainerOutput{.time = time, .time_us = time_us, .is_stderr = stream == "stderr"};
  });
}

std::optional<ContainerOutput> ParseCriLine(std::string_view rest) {
  const auto take_field = [&] {
    const std::string_view field = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
    return field;
  };
  const std::string_view time = take_field();
  std::optional<ContainerOutput> output = OutputOf(time, take_field());
  // More tags may follow the first, after colons.
  const std::string_view tags = take_field();
  const std::string_view tag = tags.substr(0, tags.find(':'));
  if (!output || (tag != "F" && tag != "P")) return std::nullopt;
  output->log = rest;
  output->is_partial = tag == "P";
  return output;
}

// As Go escapes it.
void AppendDockerText(std::string_view text, std::string& out) {
  constexpr std::string_view kShort = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t') {
      out += '\\';
      out += kLetters[kShort.find(c)];
    } else if (static_cast<unsigned char>(c) < ' ' || c == '<' || c == '>' || c == '&') {
      std::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<int>(c));
    } else if (c == '\xE2' && (text.substr(at, 3) == "\u2028" || text.substr(at, 3) == "\u2029")) {
      at += 2;
      out += text[at] == '\xA8' ? "\\u2028" : "\\u2029";
    } else {
      out += c;
    }
  }
}

}  // namespace

ContainerFormat::ContainerFormat(Splitting splitting)
    : is_docker_(splitting == Splitting::kDocker), extractor_(MemberPaths()) {}

std::optional<ContainerOutput> ContainerFormat::ParseLine(std::string_view content) {
  if (!is_docker_) return ParseCriLine(content);
  if (!IsValidUtf8(content)) content = valid_ = ToValidUtf8(content);
  // An entry has the same members.
  std::optional<ContainerOutput> output = ParseEntry(content);
  if (!output) return std::nullopt;
  output->is_partial = !output->log.ends_with('\n');
  if (!output->is_partial) output->log.remove_suffix(1);
  return output;
}

std::optional<ContainerOutput> ContainerFormat::ParseEntry(std::string_view entry) {
  std::array<JsonSpan, 5> spans;
  if (extractor_.Extract(entry, spans) != JsonKind::kObject) return std::nullopt;
  const auto& [time, stream, log, attrs, partial] = spans;
  const auto is_string = [&](JsonSpan span) { return span.In(entry).starts_with('"'); };
  const auto within_quotes = [&](JsonSpan span) { return span.In(entry).substr(1, span.size - 2); };
  if (!is_string(time) || !is_string(stream) || !is_string(log)) return std::nullopt;
  std::optional<ContainerOutput> output = OutputOf(within_quotes(time), within_quotes(stream));
  if (!output) return std::nullopt;
  output->log = UnescapeJson(within_quotes(log), unescaped_);
  output->is_partial = partial.In(entry) == "true";
  output->attrs = attrs.In(entry);
  return output;
}

void ContainerFormat::AppendLine(const ContainerOutput& output, std::string& out) const {
  if (!is_docker_) {
    out.append(output.time).append(" ").append(StreamOf(output));
    out.append(output.is_partial ? " P " : " F ").append(output.log);
    return;
  }
  out += R"({"log":")";
  AppendDockerText(output.log, out);
  out.append(output.is_partial ? "" : "\\n").append(R"(","stream":")").append(StreamOf(output)).append("\"");
  if (!output.attrs.empty()) out.append(R"(,"attrs":)").append(output.attrs);
  out.append(R"(,"time":")").append(output.time).append("\"}");
}

void ContainerFormat::AppendEntry(const ContainerOutput& output, std::string& out) {
  out.append(R"({"time":")").append(output.time).append(R"(","stream":")").append(StreamOf(output));
  out += R"(","log":)";
  AppendJsonString(output.log, out);
  if (!output.attrs.empty()) out.append(R"(,"attrs":)").append(output.attrs);
  out += output.is_partial ? R"(,"partial":true})" : "}";
}

}  // namespace ingot
