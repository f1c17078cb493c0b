#include "front/pgwire/server_messages.h"

#include "base/core/text.h"
#include "front/pgwire/bytes.h"
#include "front/pgwire/limits.h"
#include "front/pgwire/result_values.h"

namespace ingot::pgwire {
namespace {

template <typename AppendBody>
void PutMessage(Reply type, std::string& out, const AppendBody& append_body) {
  out += static_cast<char>(type);
  const size_t start = out.size();
  Put<int32_t>(0, out);
  append_body();
  Overwrite(start, out.size() - start, out);
}

// A NUL within would end the text early, and what follows it would be taken for further fields.
void PutText(std::string_view text, std::string& out) {
  for (const char c : text) out += c == '\0' ? '?' : c;
  out += '\0';
}

}  // namespace

void PutReply(Reply type, std::string& out) {
  PutMessage(type, out, [] {});
}

void PutPasswordRequest(std::string& out) {
  constexpr int32_t kCleartextPassword = 3;
  PutMessage(Reply::kAuthentication, out, [&] { Put(kCleartextPassword, out); });
}

void PutAuthenticationOk(std::string& out) {
  PutMessage(Reply::kAuthentication, out, [&] { Put<int32_t>(0, out); });
}

void PutNegotiateVersion(const std::vector<std::string>& unknown_extensions, std::string& out) {
  PutMessage(Reply::kNegotiateVersion, out, [&] {
    Put<int32_t>(3 << 16, out);
    Put(static_cast<int32_t>(unknown_extensions.size()), out);
    for (const std::string& name : unknown_extensions) PutText(name, out);
  });
}

void PutBackendKey(uint64_t cancel_key, std::string& out) {
  PutMessage(Reply::kBackendKey, out, [&] { Put(cancel_key, out); });
}

void PutParameterStatus(std::string_view name, std::string_view value, std::string& out) {
  PutMessage(Reply::kParameterStatus, out, [&] {
    PutText(name, out);
    PutText(value, out);
  });
}

void PutReady(char transaction_status, std::string& out) {
  PutMessage(Reply::kReady, out, [&] { out += transaction_status; });
}

void PutProblem(const Problem& problem, std::string& out) {
  const bool is_error = problem.severity == "ERROR" || problem.severity == "FATAL";
  PutMessage(is_error ? Reply::kError : Reply::kNotice, out, [&] {
    const auto field = [&](char code, std::string_view text) { PutText(text, out += code); };
    field('S', problem.severity);
    field('V', problem.severity);
    field('C', problem.state);
    field('M', problem.message);
    if (!problem.detail.empty()) field('D', problem.detail);
    if (problem.character) field('P', std::to_string(*problem.character));
    out += '\0';
  });
}

void PutParameterDescription(std::span<const uint32_t> oids, std::string& out) {
  PutMessage(Reply::kParameterDescription, out, [&] {
    Put(static_cast<uint16_t>(oids.size()), out);
    for (const uint32_t oid : oids) Put(oid, out);
  });
}

void PutRowDescription(std::span<const Field> fields, std::string& out) {
  if (fields.size() > kResultColumnsMax) Fail(ErrorKind::kLimit, "a result has at most {} columns", kResultColumnsMax);
  PutMessage(Reply::kRowDescription, out, [&] {
    Put(static_cast<uint16_t>(fields.size()), out);
    for (const Field& field : fields) {
      PutText(field.name, out);
      Put<uint32_t>(0, out);  // The table, and the column's place in it, are not told.
      Put<int16_t>(0, out);
      Put(field.type.oid(), out);
      Put(field.type.bytes(), out);
      Put<int32_t>(-1, out);  // No type modifier.
      Put(static_cast<int16_t>(field.format), out);
    }
  });
}

void PutDataRow(std::span<const Field> fields, ResultRow row, std::string& out) {
  const size_t start = out.size();
  PutMessage(Reply::kDataRow, out, [&] {
    Put(static_cast<uint16_t>(fields.size()), out);
    for (size_t at = 0; at < fields.size(); ++at) {
      if (row[at]) {
        PutWithLength(out, [&] { AppendValue(fields[at].type, fields[at].format, *row[at], out); });
      } else {
        Put<int32_t>(-1, out);
      }
      if (out.size() - start > kRowBytesMax) Fail(ErrorKind::kLimit, "a row has at most {}", ByteSize(kRowBytesMax));
    }
  });
}

void PutCopyIn(size_t columns, std::string& out) {
  PutMessage(Reply::kCopyIn, out, [&] {
    Put<int8_t>(0, out);
    Put(static_cast<int16_t>(columns), out);
    out.append(columns * sizeof(int16_t), '\0');
  });
}

void PutCommandComplete(std::string_view tag, std::string& out) {
  PutMessage(Reply::kCommandComplete, out, [&] { PutText(tag, out); });
}

}  // namespace ingot::pgwire
