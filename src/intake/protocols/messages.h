#pragma once

#include <string>
#include <string_view>

#include "intake/protocols/proto_writer.h"
#include "intake/protocols/protocol.h"
#include "storage/files/record_reader.h"

// Rows for bronze tables, and the form in which a request is stored if its protocol, not a line ending, tells its
// messages apart.
namespace ingot {

constexpr int64_t kBytesBesideLine = 150;

// `raw` is what the row needs besides its text and `eol` to hold every byte.
void SetLine(BatchBuilder& rows, const std::string& source, const Record& record, std::string_view raw);

class MessageBatch {
 public:
  explicit MessageBatch(Reservation* memory) : out_(memory) {}

  // `note` is JSON that tells how it was sent. It follows the request's name in the row's `source`.
  void Add(std::string_view table, std::string_view note, std::string_view text, std::string_view eol);

  size_t size() const { return out_.size(); }

  // With an `id`, its bytes differ from those of any other batch of the same messages.
  std::string Finish(std::string_view id = "") &&;

 private:
  ProtoWriter out_;
  // Of the last message. They are written when they change.
  std::string table_;
  std::string note_;
  std::string eol_;
};

CheckedRequest CheckMessages(std::string_view batch);
void MakeMessageRows(const StoredRequest& request, RowReceiver& receiver);

}  // namespace ingot
