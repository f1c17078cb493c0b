#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "storage/auth/rights.h"
#include "storage/catalog/query_log.h"

// Each part tells here what it does for the request that its thread works on, and so fills that request's entries of
// system.query_log. On any other thread, these functions do nothing.
namespace ingot::audit {

// Where entries go. Thread-safe.
class Recorder {
 public:
  virtual ~Recorder() = default;

  virtual void Add(LoggedQuery entry) = 0;
  // Stores all that were added.
  virtual void Flush() = 0;
};

// Does a request's work, and records it however it ends. An entry without a verb is recorded only if ExpectStatements
// is called. Sets `is_recorded`, if that is given, before it returns or throws.
void Record(Recorder& recorder, LoggedQuery entry, const std::function<void()>& work,
            std::atomic<bool>* is_recorded = nullptr);

// Sets the status and the error.
void MarkFailed(LoggedQuery& entry, const std::exception& error);

// As much of a statement or of its arguments as an entry holds.
std::string Clipped(std::string_view text);
// The arguments of an entry, from the values of a statement's parameters.
std::string ArgumentsOf(const std::map<std::string, std::string>& parameters);

// Gives each statement of a script an entry of its own, once they have been checked. The first texts that are given
// count. Those that do not end, as the script has failed, share one entry.
void ExpectStatements(const std::vector<std::string_view>& statements, const std::string& arguments = "");
void EndStatement(size_t index);

void NoteTable(std::string_view name);
void ForgetTables();
// Not for Ingot's own queries and those of tasks, whose rights name no caller.
void NoteTable(const Rights& rights, std::string_view name);
void NoteRows(const Rights& rights, int64_t rows);
void NoteBytesRead(int64_t bytes);
// For an error that the work does not pass on.
void NoteFailure(const std::exception& error);

// Null, or the entry that is being filled.
LoggedQuery* Entry();

// So that a query of the log finds all that this server has answered.
void FlushLog();

}  // namespace ingot::audit
