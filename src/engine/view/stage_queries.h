#pragma once
// What refreshing a view, proving it and tracing its rows have in common.

#include "engine/view/sources.h"

namespace ingot {

// Runs `pass` in a new session until it finds no bad row: first plainly, and after a data error with guards. It returns
// false to start over, and must do so as soon as the session has new failures.
void PassWithoutBadRows(Engine& engine, const Snapshot& snapshot, bool rejects_bad_rows,
                        const std::function<bool(Session&, bool guarded)>& pass);

// A query for a stage's state, given one for some of its rows. It is null if that is.
QueryPtr StateRowsOf(const Stage& stage, QueryPtr rows);

// SQL for what a state of partitions keeps of some rows, as DerivedRows::Collect takes it. A bad row stays beside the
// first good one, so that it is met again.
std::string FirstRowsSql(const Sources& sources, const Stage& stage, size_t place, const std::string& rows);

// Only a view that appends loses current rows to its own retention.
bool HasOwnRowsExpired(Session& session, const Task& view);

// The name of an input that a stage reads, and that has lost rows to expiry since the view was defined.
std::optional<std::string> ExpiredInputOf(Session& session, const Task& view, const Stage& stage);

// Whether an erasure has taken rows from a table since the view was last derived afresh.
bool HasErasedSince(Session& session, const Task& view, int64_t table_id);
// Likewise from an input that a stage reads.
bool HasErasedInput(Session& session, const Task& view, const Stage& stage);

// As if nothing had changed.
std::map<int64_t, InputChange> InputsAt(const InputVersions& versions);

}  // namespace ingot
