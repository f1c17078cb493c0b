#include "storage/auth/audit.h"

#include <algorithm>
#include <ranges>

#include "base/core/clock.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "storage/auth/audit_account.h"

namespace ingot::audit {
namespace {

constexpr size_t kTextBytesMax = 16 << 10;
constexpr size_t kTablesMax = 100;
constexpr size_t kTableNameBytesMax = 300;

class Request;
thread_local Request* current = nullptr;

// The entries of one request.
class Request {
 public:
  Request(Recorder& recorder, LoggedQuery entry) : recorder_(recorder), entry_(std::move(entry)) { current = this; }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() { current = nullptr; }

  Recorder& recorder() { return recorder_; }
  LoggedQuery& entry() { return entry_; }
  const std::shared_ptr<Meter::Account>& account() const { return account_; }

  void Expect(const std::vector<std::string_view>& statements, const std::string& arguments) {
    // Checking has named the tables of them all.
    entry_.tables.clear();
    if (entry_.verb.empty()) std::tie(entry_.verb, entry_.arguments) = std::pair("sql", arguments);
    if (entry_.verb != "sql" || !unended_.empty()) return;
    for (const std::string_view sql : statements) unended_.emplace(unended_.size(), Clipped(sql));
  }

  void EndStatement(size_t index) {
    // The last one ends with the request, and so has the cost and the failures of the tasks that were fired.
    if (unended_.size() <= 1 || !unended_.contains(index)) return;
    LoggedQuery next = {entry_.caller, entry_.client, entry_.protocol, entry_.verb, "", entry_.arguments};
    entry_.sql = std::move(unended_.extract(index).mapped());
    CloseAccounts();
    next.started_ms = entry_.started_ms + entry_.elapsed_micros / 1000;
    recorder_.Add(std::exchange(entry_, std::move(next)));
  }

  bool End() {
    if (entry_.verb.empty()) return false;
    if (!unended_.empty()) entry_.sql = Clipped(Join(std::views::values(unended_), ";\n"));
    CloseAccounts();
    recorder_.Add(std::move(entry_));
    return true;
  }

 private:
  void CloseAccounts() {
    const int64_t now_micros = SteadyMicros();
    entry_.elapsed_micros = now_micros - std::exchange(started_micros_, now_micros);
    const Usage before = std::exchange(counted_, meter_.Read());
    entry_.usage += {counted_.cpu_micros - before.cpu_micros, counted_.object_reads - before.object_reads,
                     counted_.object_writes - before.object_writes};
  }

  Recorder& recorder_;
  LoggedQuery entry_;
  std::map<size_t, std::string> unended_;  // By their places in the script.
  Meter meter_;
  std::shared_ptr<Meter::Account> account_ = Meter::OfThisThread();
  Usage counted_;
  int64_t started_micros_ = SteadyMicros();
};

}  // namespace

void Record(Recorder& recorder, LoggedQuery entry, const std::function<void()>& work, std::atomic<bool>* is_recorded) {
  Request request(recorder, std::move(entry));
  const auto end = [&] {
    const bool has_entry = request.End();
    if (is_recorded != nullptr) *is_recorded = has_entry;
  };
  try {
    work();
  } catch (const std::exception& error) {
    MarkFailed(request.entry(), error);
    end();
    throw;
  }
  end();
}

void MarkFailed(LoggedQuery& entry, const std::exception& error) {
  const ErrorKind kind = KindOf(error);
  const bool is_refused = kind == ErrorKind::kDenied || kind == ErrorKind::kUnknownCaller || kind == ErrorKind::kBusy;
  entry.status = is_refused ? "refused" : kind == ErrorKind::kCancelled ? "cancelled" : "failed";
  // The lines after the first repeat pieces of the SQL, in which an erasure could not find a value that is cut short.
  const std::string_view message = error.what();
  entry.error = Clipped(message.substr(0, message.find('\n')));
  if (entry.verb == "erase" && !is_refused) entry.error = "the reason is not kept, as it may quote the condition";
}

std::string Clipped(std::string_view text) {
  std::string_view kept = text.substr(0, kTextBytesMax);
  // Never within a string or a word, as neither an erasure nor the search for secrets would find half of one.
  if (kept.size() < text.size()) {
    const bool is_in_string = std::ranges::count(kept, '\'') % 2 == 1;
    kept = kept.substr(0, kept.find_last_of(is_in_string ? "'" : " \t\n,()'\"") + 1);
  }
  std::string clipped = ToValidUtf8(kept);
  std::ranges::replace(clipped, '\0', ' ');
  return kept.size() < text.size() ? clipped + "…" : clipped;
}

std::string ArgumentsOf(const std::map<std::string, std::string>& parameters) {
  std::string lines;
  for (const auto& [name, value] : parameters) {
    if (lines.size() > kTextBytesMax) break;
    lines += std::format("{}{}{}={}", lines.empty() ? "" : "\n", !name.empty() && IsDigit(name.front()) ? '$' : ':',
                         name, Clipped(value));
  }
  return Clipped(lines);
}

void ExpectStatements(const std::vector<std::string_view>& statements, const std::string& arguments) {
  if (current != nullptr) current->Expect(statements, arguments);
}

void EndStatement(size_t index) {
  if (current != nullptr) current->EndStatement(index);
}

void NoteTable(std::string_view name) {
  if (current != nullptr && current->entry().tables.size() < kTablesMax)
    current->entry().tables.insert(Printable(Utf8Prefix(name, kTableNameBytesMax), false));
}

void ForgetTables() {
  if (current != nullptr) current->entry().tables.clear();
}

void NoteTable(const Rights& rights, std::string_view name) {
  if (!rights.caller.empty()) NoteTable(name);
}

void NoteRows(const Rights& rights, int64_t rows) {
  if (current != nullptr && !rights.caller.empty()) current->entry().rows += rows;
}

void NoteBytesRead(int64_t bytes) {
  if (current != nullptr) current->entry().bytes_read += bytes;
}

void NoteFailure(const std::exception& error) {
  if (current != nullptr) MarkFailed(current->entry(), error);
}

LoggedQuery* Entry() { return current != nullptr ? &current->entry() : nullptr; }

bool IsAccountOfRequest(const std::shared_ptr<Meter::Account>& account) {
  return current != nullptr && current->account() == account;
}

void FlushLog() {
  if (current != nullptr) current->recorder().Flush();
}

}  // namespace ingot::audit
