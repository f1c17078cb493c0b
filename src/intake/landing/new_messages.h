#pragma once

#include <optional>
#include <vector>

#include "engine/query/engine.h"
#include "intake/landing/new_records.h"
#include "intake/landing/recognize.h"
#include "storage/files/message_reader.h"

namespace ingot {

// The messages that were open when a log was last landed. Their rows are the fragments of one commit.
struct OpenRows {
  int64_t offset = 0;              // In the file, of their group.
  int64_t count = 0;               // Among the source's own rows.
  std::optional<int64_t> version;  // Their commit.
  // What the file before has left open, if this one's first lines are to be read.
  std::vector<OpenMessage> carried;
};

// For a source as it stands before `file` is landed.
OpenRows FindOpenRows(Engine& engine, const Table& table, const Source& source, const InputFile& file,
                      const FileContext& context);

// NewRecords for a layout that has messages.
//
// An open message is landed as a fragment. The fragments of a commit are superseded together, and a commit can
// supersede only one other. So they stand if all turn out to be whole, and else all are landed again.
class NewMessages {
 public:
  // With `holds_back`, an open message and all after it are left for later.
  NewMessages(LineReader input, Source& source, SourcePart& part, const OpenRows& open, bool holds_back);

  // In place of Read: whether that would move the cursor.
  bool HasAny();

  // As NewRecords::Read.
  void Read(const NewRecords::Visitor& visit);

  int64_t file_offset() { return messages_.input().file_offset(); }

 private:
  // A message that has a fragment, kept until it is known whether that stands.
  struct Kept {
    Message message;
    std::string bytes;
    std::string text;
  };

  void SettleFragments(bool has_new_rows, const NewRecords::Visitor& visit);
  void Add(const Message& message, const NewRecords::Visitor& visit);

  MessageReader messages_;
  Source& source_;
  SourcePart& part_;
  const OpenRows& open_;
  std::vector<Kept> kept_;
};

}  // namespace ingot
