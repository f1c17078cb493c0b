#pragma once

#include <functional>
#include <optional>
#include <string>

#include "engine/dml/upload.h"
#include "front/lake/lake.h"
#include "storage/catalog/idempotency.h"

// The writes that callers ask for, as opposed to tasks.
namespace ingot {

// For Attempt.
constexpr auto kAfterCommitting = "the write was committed, but running the tasks that it fired";

struct CallersWrite {
  std::function<Table(const Definitions&)> target;
  RunStart start;
  std::optional<IdempotencyKey> key;
  std::function<WriteResult(const Snapshot&, Run&)> write;
};

// Makes one run of it, again after a conflict. Gives nothing if its key has been used.
std::optional<WriteResult> ApplyWrite(Lake& lake, const CallersWrite& write);
// The same, but it is committed with the transaction.
std::optional<WriteResult> ApplyWrite(Lake& lake, const CallersWrite& write, Transaction& transaction);

struct UploadOptions {
  std::optional<std::string> job;
  std::optional<std::string> idempotency_key;
  Transaction* transaction = nullptr;  // If it is set, its COMMIT runs the tasks.
};

// Writes the rows, and runs the tasks that they fire. Returns how many were written.
int64_t UploadRows(Lake& lake, const Upload& upload, const UploadOptions& options);

}  // namespace ingot
