#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/query/result.h"
#include "front/pgwire/client_messages.h"
#include "front/pgwire/problem.h"
#include "front/pgwire/types.h"

// Encodes what the server sends. Each function appends one whole message.
namespace ingot::pgwire {

enum class Reply : char {
  kAuthentication = 'R',
  kBackendKey = 'K',
  kBindComplete = '2',
  kCloseComplete = '3',
  kCommandComplete = 'C',
  kCopyIn = 'G',
  kDataRow = 'D',
  kEmptyQuery = 'I',
  kError = 'E',
  kNegotiateVersion = 'v',
  kNoData = 'n',
  kNotice = 'N',
  kParameterDescription = 't',
  kParameterStatus = 'S',
  kParseComplete = '1',
  kPortalSuspended = 's',
  kReady = 'Z',
  kRowDescription = 'T',
};

// A column of a result.
struct Field {
  std::string name;
  Type type;
  Format format = Format::kText;
};

// A message without a body.
void PutReply(Reply type, std::string& out);

void PutPasswordRequest(std::string& out);
void PutAuthenticationOk(std::string& out);
// Offers version 3.0, without the extensions that the client named.
void PutNegotiateVersion(const std::vector<std::string>& unknown_extensions, std::string& out);
void PutBackendKey(uint64_t cancel_key, std::string& out);
void PutParameterStatus(std::string_view name, std::string_view value, std::string& out);
void PutReady(char transaction_status, std::string& out);

// An ErrorResponse or a NoticeResponse, by its severity.
void PutProblem(const Problem& problem, std::string& out);

void PutParameterDescription(std::span<const uint32_t> oids, std::string& out);
void PutRowDescription(std::span<const Field> fields, std::string& out);
// The cells are in the form ResultSink::Form::kTextAndBytes.
void PutDataRow(std::span<const Field> fields, ResultRow row, std::string& out);
// Asks for rows as text.
void PutCopyIn(size_t columns, std::string& out);
void PutCommandComplete(std::string_view tag, std::string& out);

}  // namespace ingot::pgwire
