#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "engine/query/engine.h"
#include "engine/query/history.h"
#include "engine/query/result.h"
#include "storage/catalog/rates.h"
#include "storage/catalog/runs.h"
#include "storage/catalog/seals.h"

namespace ingot {

class RunRecord {
 public:
  RunRecord(Row stored, const Rates& rates);

  const std::string& tid() const { return row_.Text(RunColumn::kTid); }
  const std::string& service() const { return row_.Text(RunColumn::kService); }
  const std::string& version() const { return row_.Text(RunColumn::kVersion); }
  const std::string& status() const { return row_.Text(RunColumn::kStatus); }
  int64_t started_ms() const { return row_.Int(RunColumn::kStarted); }
  std::optional<int64_t> finished_ms() const { return row_.OptionalInt(RunColumn::kFinished); }
  std::optional<int64_t> commit_version() const { return row_.OptionalInt(RunColumn::kCommitVersion); }
  double cost_usd() const { return Number(RunColumn::kCostUsd); }

  // Empty and zero stand for NULL.
  const std::string& Text(RunColumn::Place column) const;
  double Number(RunColumn::Place column) const;
  int64_t Integer(RunColumn::Place column) const { return row_.OptionalInt(column).value_or(0); }

  const std::map<std::string, std::string>& instance() const { return instance_; }
  std::string Variable(const std::string& name) const { return instance_.contains(name) ? instance_.at(name) : ""; }
  const RunInputs& inputs() const { return inputs_; }
  const RunOutputs& outputs() const { return outputs_; }
  std::vector<RunMessage> Messages() const;
  std::vector<std::string> Previous() const;

  bool has_recorded_inputs() const { return !row_.IsNull(RunColumn::kInputs); }
  bool has_failed() const { return status() == "failed" || status() == "died"; }
  RunKind kind() const { return kind_; }
  bool is_job() const { return kind_ == RunKind::kJob; }
  bool is_job_step() const { return !row_.IsNull(RunColumn::kJobTid); }
  bool is_task() const { return kind_ == RunKind::kTask; }
  // Whether it is the janitor's or a rebuild's, and so no part of the way that new data takes.
  bool is_upkeep() const;
  // The tid that its rows carry.
  std::string writer_tid() const { return is_job_step() ? Text(RunColumn::kJobTid) : tid(); }

  // Its row of system.service_tracker.
  TextResult Shown() const;

 private:
  Row row_;
  RunKind kind_;
  std::map<std::string, std::string> instance_;
  RunInputs inputs_;
  RunOutputs outputs_;
};

// Reads runs, from the catalog or the archive. What it has found by tid lasts as long as it does.
class RunLog {
 public:
  explicit RunLog(Engine engine);

  // From now on its snapshot is the seal's.
  void GoBackTo(const Seal& seal);

  Engine& engine() { return engine_; }
  const Snapshot& snapshot() const { return snapshot_; }
  const Rates& rates() const { return rates_; }
  const std::string& TableName(int64_t table_id);

  // Finds many at once, which is quicker in the archive.
  void Load(const std::set<std::string>& tids);
  const RunRecord* Find(const std::string& tid);
  // Fails with kNotFound.
  const RunRecord& Get(const std::string& tid);

  // The run that committed rows with this `last_tid` and version: for a job, that step of it. May be null.
  const RunRecord* FindWrite(const std::string& last_tid, int64_t version);

  // Those that started in a time, with the steps of jobs, in no order. They may lack their previous tids.
  void ForEach(int64_t since_ms, int64_t until_ms, const std::function<void(RunRecord)>& visit);

 private:
  Engine engine_;
  Snapshot snapshot_;
  Rates rates_;
  std::map<int64_t, std::string> table_names_;
  std::map<std::string, std::optional<RunRecord>> by_tid_;
  std::map<std::string, std::map<int64_t, RunRecord>> steps_;  // By job and version.
};

// As SQL shows a TIMESTAMP.
std::string TimestampText(int64_t epoch_ms);

}  // namespace ingot
