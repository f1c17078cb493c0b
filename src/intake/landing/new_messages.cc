#include "intake/landing/new_messages.h"

#include <algorithm>
#include <format>

#include "base/core/error.h"
#include "base/core/hash.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "storage/catalog/sources.h"

namespace ingot {
namespace {

class OpenRowFinder {
 public:
  OpenRowFinder(Engine& engine, const Table& table, const Source& source)
      : engine_(engine), table_(table), source_(source) {}

  OpenRows Find(const InputFile& file, const FileContext& context) {
    OpenRows open = {.offset = source_.bytes};
    // Otherwise the next file has taken them, and they grow no more here.
    if (source_.fragment_bytes > 0 && !IsSuperseded(source_.last_row_version)) {
      open.offset -= source_.fragment_bytes;
      open.count = std::ssize(FragmentsOf(database_, table_.id, source_.last_row_version));
      open.version = source_.last_row_version;
    }
    if (open.offset > 0 || !file.is_local()) return open;
    if (source_.bytes > 0) {
      if (const std::optional<int64_t> taken = TakenEarlier()) open.carried = FragmentsIn(*taken);
      return open;
    }
    const std::optional<Source> before = Predecessor(context);
    if (!before || before->fragment_bytes == 0 || before->layout != source_.layout) return open;
    if (IsSuperseded(before->last_row_version)) return open;
    open.carried = FragmentsIn(before->last_row_version);
    open.version = before->last_row_version;
    return open;
  }

 private:
  bool IsSuperseded(int64_t version) const {
    return std::ranges::contains(SupersessionsInForce(database_, table_.id, *state_.retractions), version,
                                 &Supersession::fragment_version);
  }

  // The commit of another file that the source's first rows have superseded.
  std::optional<int64_t> TakenEarlier() const {
    const Source stored = GetSource(database_, source_.id != 0 ? source_.id : source_.continues_id.value());
    for (const SourcePart& part : PartsOf(database_, stored)) {
      if (part.lines > 0) return part.supersedes_version;
    }
    return std::nullopt;
  }

  // Of the rotation before it and the file that had its name, the one that was landed last.
  std::optional<Source> Predecessor(const FileContext& context) const {
    std::optional<Source> found;
    const auto consider = [&](const std::string& name, std::optional<int64_t> version) {
      while (const std::optional<Source> named = FindSource(database_, table_.id, name, version)) {
        version = named->source_version - 1;
        const Source source = LastContinuationOf(database_, *named);
        if (IsRetracted(source, *state_.retractions)) continue;
        if (!found || found->last_row_version < source.last_row_version) found = source;
        return;
      }
    };
    if (context.predecessor) consider(*context.predecessor, std::nullopt);
    consider(source_.name, source_.source_version - 1);
    return found;
  }

  std::vector<OpenMessage> FragmentsIn(int64_t version) const {
    std::vector<OpenMessage> messages;
    if (version <= state_.expired_version) return messages;
    const std::string sql = std::format(
        "SELECT entry, raw FROM {0} VERSION AS OF {1} WHERE ingest_ms = {1} AND eol = '' ORDER BY origin_row",
        NameInSql(table_.name), version);
    ForEachRow(engine_, snapshot_, sql,
               [&](ResultRow row) { messages.push_back({std::string(*row[0]), std::string(row[1].value_or(""))}); });
    return messages;
  }

  Engine& engine_;
  Database& database_ = engine_.catalog().database();
  const Table& table_;
  const Source& source_;
  Snapshot snapshot_ = engine_.catalog().Pin();
  TableState state_ = snapshot_.StateOf(table_.id);
};

}  // namespace

OpenRows FindOpenRows(Engine& engine, const Table& table, const Source& source, const InputFile& file,
                      const FileContext& context) {
  return OpenRowFinder(engine, table, source).Find(file, context);
}

NewMessages::NewMessages(LineReader input, Source& source, SourcePart& part, const OpenRows& open, bool holds_back)
    : messages_(std::move(input), source.layout), source_(source), part_(part), open_(open) {
  messages_.input().Expect(source.bytes, source.hash);
  messages_.SkipTo(open.offset, ResumePoint::Decode(source.resume_point).value_or(ResumePoint()).position);
  if (!messages_.input().AtEnd()) messages_.Carry(open.carried);
  if (holds_back) messages_.HoldBack();
}

bool NewMessages::HasAny() {
  while (messages_.Next()) {
    if (messages_.input().offset() > source_.bytes) return true;
  }
  return false;
}

void NewMessages::Read(const NewRecords::Visitor& visit) {
  LineReader& input = messages_.input();
  ResumePoints resume(source_, {messages_.position(), input.checkpoint()});
  while (const std::optional<Message> message = messages_.Next()) {
    if (!message->is_carried && message->begin >= source_.bytes) {
      SettleFragments(/*has_new_rows=*/true, visit);
      Add(*message, visit);
    } else if (message->closed_at > source_.bytes) {
      kept_.push_back({*message, std::string(message->record.bytes), std::string(message->record.text)});
    }
    if (resume.IsDueAt(input.offset())) resume.Add({messages_.position(), input.checkpoint()});
  }
  SettleFragments(/*has_new_rows=*/false, visit);
  if (const std::optional<std::string>& head = messages_.head()) {
    source_.head_bytes = std::ssize(*head);
    source_.head_hash = HashOf(*head);
  }
  source_.fragment_bytes = input.offset() - messages_.open_offset().value_or(input.offset());
  resume.MoveCursor(input);
}

void NewMessages::SettleFragments(bool has_new_rows, const NewRecords::Visitor& visit) {
  if (kept_.empty()) return;
  const auto stands = [&](const Kept& kept) {
    return kept.message.end <= source_.bytes && (kept.message.closed_at != Message::kOpen || !has_new_rows);
  };
  if (!std::ranges::all_of(kept_, stands)) {
    part_.supersedes_version = open_.version;
    part_.superseding_rows = std::ssize(kept_);
    source_.lines -= open_.count;
    part_.first_line = source_.lines + 1;
    for (auto& [message, bytes, text] : kept_) {
      message.record.bytes = bytes;
      message.record.text = text;
      Add(message, visit);
    }
  }
  kept_.clear();
}

void NewMessages::Add(const Message& message, const NewRecords::Visitor& visit) {
  const Record& record = message.record;
  ++source_.lines;
  ++part_.lines;
  if (record.hole_bytes > 0) part_.holes[part_.lines] = record.hole_bytes;
  if (!record.is_whole()) part_.fragment_rows.push_back(part_.lines);
  visit(record, message.needs_raw ? std::optional(record.bytes) : std::nullopt);
}

}  // namespace ingot
