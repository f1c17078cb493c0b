#pragma once

#include "engine/query/session.h"
#include "storage/catalog/rejects.h"

// A reject keeps a copy of its input row, so that it can be tried again whatever has become of the table.
namespace ingot {

// The rows that the session has set aside, from `table` or from among `replayed`.
std::vector<Reject> CopyRejects(Session& session, const Table& table, std::span<const Reject> replayed);

// The same for some stored rows of a table, given the error of each by its id.
std::vector<Reject> CopyStoredRows(Session& session, const Table& table, const std::map<int64_t, std::string>& errors);

// `columns` are the first of the chunk.
Reject CopyOfRow(const duckdb::DataChunk& chunk, size_t row, std::span<const Column> columns);

// The copies as rows again, for InputHandling::replay_rows.
std::string AddReplayRows(Session& session, const Table& table, std::span<const Reject> rejects);

}  // namespace ingot
