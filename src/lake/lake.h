#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lake/land.h"
#include "lake/parts.h"
#include "lake/script.h"
#include "lake/status.h"

namespace ingot {

enum class IfMissing {
  kCreate,
  kFail,
  kPretendEmpty,  // For what only reads: nothing is made on disk.
};

struct RestoreRequest {
  std::string table;
  std::optional<std::string> source;  // Nothing for every version of every source.
  std::optional<int64_t> source_version;
};

// The one front door: everything that a command can do with a lake. Names are as ParseName gives them. What fails as a
// whole throws; what fails in part goes to the reporter as a failure.
class Lake {
 public:
  explicit Lake(std::unique_ptr<LakeParts> parts) : parts_(std::move(parts)) {}

  static bool Exists(const std::string& location);

  // The lake in a folder. `clock` and `reporter` must outlive it.
  static Lake Open(const std::string& location, IfMissing if_missing, const EngineOptions& engine_options,
                   const Clock& clock, Reporter& reporter);

  bool HasTable(const std::string& name) { return parts_->catalog.Pin().definitions->tables.contains(name); }

  void Sql(std::string_view script, const ScriptOptions& options, ResultSink& sink);

  std::vector<LandOutcome> Land(const std::string& table, const std::vector<LandInput>& inputs,
                                const LandOptions& options, TaskTiming timing);

  // `request` names a source.
  void Restore(const RestoreRequest& request, const std::function<void(std::string_view)>& write);

  struct RestoredFile {
    Source source;
    std::filesystem::path path;
  };
  std::vector<RestoredFile> RestoreTo(const RestoreRequest& request, const std::filesystem::path& folder);

  LakeStatus Status() { return ReadStatus(*parts_); }

  // Runs every task that is due, to the end of its chain.
  void Maintain();

  struct RetryOutcome {
    int64_t retried = 0;
    int64_t still_open = 0;
  };
  RetryOutcome RetryRejects(const std::string& task, TaskTiming timing);
  int64_t DismissRejects(const std::string& task);

 private:
  Table BronzeTableNamed(const std::string& name);

  std::unique_ptr<LakeParts> parts_;
};

}  // namespace ingot
