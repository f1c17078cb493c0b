#include "refine/task/commit_chain.h"

#include <algorithm>
#include <ranges>

#include "engine/query/history.h"
#include "storage/catalog/losses.h"

namespace ingot {

std::vector<ChainCommit> CommitChain::After(const Snapshot& snapshot, int64_t table_id, int64_t version,
                                            int64_t count_max) {
  const Generation generation = snapshot.GenerationOf(table_id);
  const int64_t last_version = snapshot.StateOf(table_id).version;
  if (newest_ && newest_->generation == generation && newest_->versions == VersionRange{version, last_version})
    return newest_->commits;
  std::vector<ChainCommit> commits = FirstCommits(database_, generation, {version, last_version}, count_max);
  if (commits.empty() || !commits.front().is_stretch) {
    commits.erase(std::ranges::find_if(commits, &ChainCommit::is_stretch), commits.end());
    if (commits.size() == 1 && commits.front().version == last_version)
      newest_ = {generation, {version, last_version}, commits};
    return commits;
  }
  const std::vector<ChainCommit>& all = CommitsOf(generation, commits.front());
  commits.clear();
  for (auto commit = std::ranges::upper_bound(all, version, {}, &ChainCommit::version);
       commit != all.end() && commit->version <= last_version && std::ssize(commits) < count_max; ++commit)
    commits.push_back(*commit);
  return commits;
}

std::optional<ChainCommit> CommitChain::FirstAfter(const Snapshot& snapshot, int64_t table_id, int64_t version) {
  const std::vector<ChainCommit> first = After(snapshot, table_id, version, 1);
  return first.empty() ? std::nullopt : std::optional(first.front());
}

std::optional<ChainCommit> CommitChain::FirstArrivingAfter(const Snapshot& snapshot, int64_t table_id,
                                                           int64_t arrival) {
  const int64_t last_version = snapshot.StateOf(table_id).version;
  // No commit arrives after its version.
  if (last_version <= arrival) return std::nullopt;
  std::optional<ChainCommit> first = FirstCommitArrivingAfter(database_, snapshot.GenerationOf(table_id), arrival);
  if (first && first->is_stretch)
    first = *std::ranges::upper_bound(CommitsOf(snapshot.GenerationOf(table_id), *first), arrival, {},
                                      &ChainCommit::arrival);
  return first && first->version <= last_version ? first : std::nullopt;
}

int64_t CommitChain::VersionAt(const Snapshot& snapshot, int64_t table_id, int64_t arrival) {
  const std::optional<ChainCommit> next = FirstArrivingAfter(snapshot, table_id, arrival);
  return next ? next->parent_version : snapshot.StateOf(table_id).version;
}

int64_t CommitChain::ArrivalOf(const Snapshot& snapshot, int64_t table_id, int64_t version) {
  const Generation generation = snapshot.GenerationOf(table_id);
  const std::vector<ChainCommit> next = FirstCommits(database_, generation, {version, INT64_MAX}, 1);
  if (!next.empty() && next.front().is_stretch) {
    const std::vector<ChainCommit>& all = CommitsOf(generation, next.front());
    const auto after = std::ranges::upper_bound(all, version, {}, &ChainCommit::version);
    if (after != all.begin()) return std::prev(after)->arrival;
  }
  return LastArrival(database_, generation, version);
}

const std::vector<ChainCommit>& CommitChain::CommitsOf(Generation generation, const ChainCommit& stretch) {
  const VersionRange versions = {stretch.parent_version, stretch.version};
  Stretch& known = stretches_[generation.table_id];
  if (known.generation == generation && known.versions == versions) return known.commits;

  // A generation begins with commits of those before it. The catalog is read first, as they move from it to the
  // archive.
  std::vector<std::pair<int64_t, ChainCommit>> told = ToldCommits(database_, generation.table_id, versions);
  const std::string condition = std::format("of_table_id = {} AND of_version > {} AND of_version <= {}",
                                            generation.table_id, versions.after, versions.up_to);
  ForEachArchivedRow(engine_, kArchivedCommits, LakeVersion(database_), condition, [&](const Row& row) {
    enum : uint8_t { kVersion = 1, kParent = 2, kRows = 5, kReplacedRows, kBytes, kGeneration, kArrival = 10 };
    told.emplace_back(row.Int(kGeneration), ChainCommit{row.Int(kVersion), row.Int(kParent),
                                                        row.OptionalInt(kArrival).value_or(row.Int(kVersion)),
                                                        row.Int(kRows), row.Int(kReplacedRows), row.Int(kBytes)});
  });
  const std::vector<Loss> losses = LossesOf(database_, generation.table_id);
  std::map<int64_t, ChainCommit> by_version;
  for (const auto& [number, commit] : told) {
    const Loss* replacement = ReplacementOf(losses, number, commit.version);
    if (number <= generation.number && (replacement == nullptr || replacement->generation > generation.number))
      by_version[commit.version] = commit;
  }
  // A stretch that a rebuild has cut ends after its last commit, and one whose archive was lost can only be taken
  // whole.
  if (by_version.empty() || std::prev(by_version.end())->second.arrival < stretch.arrival) {
    by_version[stretch.version] = stretch;
  } else {
    by_version.try_emplace(stretch.version, stretch.version, 0, stretch.arrival);
  }
  known = {generation, versions};
  for (int64_t parent = versions.after; ChainCommit commit : std::views::values(by_version)) {
    commit.parent_version = std::exchange(parent, commit.version);
    commit.is_stretch = false;
    known.commits.push_back(commit);
  }
  return known.commits;
}

}  // namespace ingot
