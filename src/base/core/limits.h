#pragma once

#include <cstddef>
#include <cstdint>

// Every bound in one place. docs/limits.md explains them to users.
namespace ingot {

constexpr size_t kLineBytesMax = 64 << 20;
constexpr int kJsonDepthMax = 1000;
constexpr size_t kColumnsMax = 2000;
constexpr size_t kViewDepthMax = 32;
constexpr size_t kViewSourcesMax = 256;  // Readings of tables by one materialized view.

// Uncompressed sizes. A writer holds one segment in memory, and a reader one row group per thread.
constexpr int64_t kSegmentBytesMax = 64 << 20;
constexpr int64_t kRowGroupBytesMax = 8 << 20;
// A write to a keyed table decodes a row group for each key that it finds.
constexpr int64_t kKeyedGroupRows = 4096;

// A merge holds its rows in memory.
constexpr int64_t kMergedBytesMax = 128 << 20;
constexpr size_t kMergedSegmentsMax = 1000;
constexpr size_t kMergePiecesMax = 64;
constexpr int64_t kResurrectMs = int64_t{7} * 24 * 3'600'000;
// Of each kind of object, by one round of a janitor.
constexpr int64_t kDeletionsPerRoundMax = 5000;
// The catalog keeps this many runs and commits, and up to as many again before it moves those to segments.
constexpr int64_t kRecentHistoryRows = 1000;

// A landing up to this size is handed to its tasks in memory.
constexpr int64_t kFreshSegmentBytesMax = 16 << 20;

// A task's run takes whole commits up to these bounds, and always at least one.
constexpr int64_t kWindowCommitsMax = 1000;
constexpr int64_t kWindowRowsMax = 2'000'000;

// Of one run, unless its task says otherwise.
constexpr int64_t kTaskTimeoutMs = 3'600'000;
// How long runs may go on once their process has been asked to stop.
constexpr int64_t kTaskStopMs = 5000;
constexpr int kRunningTasksMax = 16;
// Of one table, by `retract --where`. Each read of their versions tests for them.
constexpr size_t kRetractedRowsMax = 100'000;

// Rejects live in the catalog. Past these, the task is wrong rather than the rows, and the run fails.
constexpr size_t kRejectsPerRunMax = 100'000;
constexpr size_t kRejectBytesPerRunMax = 256 << 20;

// How many of the newest sources with the same first line a file is compared with, to find that it was renamed.
constexpr int64_t kLookalikeSourcesMax = 1000;

// Of a request's body, before and after decompression.
constexpr size_t kRequestBytesMax = 64 << 20;
// Of the rows that a request to a stream makes, each of which repeats its resource and scope. They are made in pieces.
constexpr int64_t kStreamedRowBytesMax = int64_t{64} << 30;
constexpr size_t kTablesPerRequestMax = 1000;
// Of the rows that are in memory at once, for an upload.
constexpr int64_t kRequestRowBytesMax = int64_t{1} << 30;
constexpr int kOtlpDepthMax = 100;  // In messages, as protobuf's own parsers count.
constexpr int64_t kStreamObjectBytesMax = 16 << 20;
// Under the 10 s after which OTLP clients give up, so that they hear why.
constexpr int64_t kStoreWaitMsMax = 5000;
constexpr int64_t kIngestBytesMax = 512 << 20;
constexpr int64_t kNurseryBytesMax = 256 << 20;
constexpr int64_t kScanCacheBytesMax = int64_t{2} << 30;
// To a bucket, by one piece of work.
constexpr int kRequestsAtOnceMax = 32;
constexpr size_t kConnectionsMax = 2048;
constexpr int kQueriesMax = 64;
constexpr int64_t kTaskRetryMsMax = 300'000;
// How long an OTLP request that has no idempotency key is remembered.
constexpr int64_t kRepeatedRequestMs = 10 * 60'000;
constexpr int64_t kIdempotencyKeyMs = 24 * 3'600'000;

// A run keeps its last messages, within all three.
constexpr size_t kRunMessagesMax = 500;
constexpr size_t kRunMessageBytesMax = 8 << 10;
constexpr size_t kRunMessagesBytesMax = 256 << 10;
// How long a job may go unheard of before it counts as dead, unless it says otherwise.
constexpr int64_t kJobTimeoutMs = 24 * 3'600'000;
// How long `status` tells of a job whose last run failed.
constexpr int64_t kJobFailureMs = int64_t{7} * 24 * 3'600'000;
// The rows that one `why` or `impact` follows, which it holds in memory.
constexpr size_t kTracedRowsMax = 5'000'000;

// The rows that one erasure takes out or changes, with all their versions and copies. It holds them in memory.
constexpr size_t kErasedRowsMax = 1'000'000;

// A recorded time that is further ahead of the clock than this shows that one of them is wrong.
constexpr int64_t kClockSkewMsMax = 60'000;

// An open transaction keeps the janitor from deleting what was retired since its first write.
constexpr size_t kTransactionWritesMax = 10'000;
constexpr int64_t kTransactionMsMax = 3'600'000;
constexpr int64_t kTransactionIdleMsMax = 300'000;

constexpr int kConflictRetriesMax = 100;
constexpr int kCatalogBusyMsMax = 60'000;
constexpr int kTurnWaitMsMax = 30'000;

}  // namespace ingot
