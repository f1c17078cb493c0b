#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ingot {

// What the pipeline raw -> silver -> totals should hold, worked out the plain way. A line is a number, silver has it
// times a factor, and totals sums that by the number's last digit.
class PipelineModel {
 public:
  using Rows = std::vector<std::string>;

  struct Line {
    int64_t version;
    std::string file;
  };

  int64_t factor = 1;
  std::map<int64_t, Line> lines;  // That have not expired, by their number.
  std::set<std::string> retracted;

  // Each is one commit, of that version. The first reads the lines up to a version of theirs.
  void Load(int64_t up_to_version, int64_t version);
  void AddUp(int64_t version);
  void Rebuild(int64_t since_version, int64_t version);
  // After a change of `retracted`. Of the rows of expired lines, only those that are `kept` stay.
  void Retract(int64_t kept_version, const std::set<int64_t>& kept, int64_t version);
  // Before either of those: totals is derived again after this version.
  void KeepTotals(int64_t kept_version);
  // Its total keeps its amount. `gap` has the versions at which silver lacks erased rows, if it does.
  void Erase(int64_t number, std::pair<int64_t, int64_t> gap);

  bool IsLoaded(const Line& line) const { return line.version <= loaded_version_ || retracted.contains(line.file); }
  bool HasCaughtUp() const;
  // Whether no rebuild has replaced what silver and totals had then.
  bool IsIntact(int64_t version) const;

  Rows Raw(int64_t as_of) const;
  Rows Silver(int64_t as_of) const;
  Rows Totals(int64_t as_of) const;

 private:
  struct SilverRow {
    int64_t value;
    int64_t version;
    int64_t added_version = 0;  // Of the total that first had it.
  };
  struct Loading {
    int64_t factor;
    int64_t version;
    int64_t arrival;
    bool is_replayed = false;
  };

  Rows Sums() const;
  void Replay(int64_t kept_version, int64_t version);

  std::map<int64_t, SilverRow> silver_;
  std::map<int64_t, SilverRow> erased_;
  std::pair<int64_t, int64_t> erased_gap_;
  std::map<std::string, Loading> loadings_;            // By file, retracted or not.
  std::map<int64_t, Rows> totals_;                     // After each version.
  std::vector<std::pair<int64_t, int64_t>> rebuilds_;  // The version that each kept, and its own.
  int64_t loaded_version_ = 0;
};

}  // namespace ingot
