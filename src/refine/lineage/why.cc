#include "refine/lineage/why.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "engine/formats/json_text.h"
#include "engine/sql/names.h"
#include "refine/lineage/derivation.h"

namespace ingot {
namespace {

SourceRow SourceOf(const Table& table, const StoredRow& row, std::span<const ResultColumn> columns, ResultRow values) {
  SourceRow source = {.table = table.name, .tid = row.origin.first, .origin_row = row.origin.second};
  if (table.holds_lines()) {
    source.source = values[0].value();
    source.line = std::stoll(std::string(values[1].value()));
    source.entry = values[2];
    return source;
  }
  source.source = "stream " + source.tid;
  source.line = source.origin_row;
  std::vector<ResultColumn> names;
  std::vector<std::optional<std::string_view>> present;
  for (const auto& [column, value] : std::views::zip(columns.first(table.columns.size()), values)) {
    if (!value) continue;
    names.push_back(column);
    present.push_back(value);
  }
  source.entry = JsonOfRow(names, present);
  return source;
}

// All the rows that some rows are made of, at any depth.
class Ancestry {
 public:
  explicit Ancestry(RunLog& runs)
      : runs_(runs), deriver_(runs, [this](const Table& table, const StoredRow& row, auto columns, auto values) {
          if (!landed_.contains(row.id)) landed_[row.id] = SourceOf(table, row, columns, values);
        }) {}

  Deriver& deriver() { return deriver_; }

  // For rows that its deriver has read.
  void Trace(std::vector<StoredRow> roots, bool are_current) {
    for (StoredRow& row : roots) {
      if (are_current) current_.insert(row.id);
      Add(std::move(row));
    }
    // A row is made of older ones only, so going back in time takes each commit once.
    while (!pending_.empty()) {
      const auto newest = std::prev(pending_.end());
      if (const auto untried = untried_.extract(newest->first.second)) {
        TraceJointly(untried.mapped());
        continue;
      }
      std::vector<StoredRow> rows = std::move(pending_.extract(newest).mapped());
      std::erase_if(rows, [&](const StoredRow& row) { return nodes_.at(row.id).is_derived; });
      if (rows.empty()) continue;
      runs_.Load(std::exchange(unread_tids_, {}));
      for (auto&& [row, derivation] : std::views::zip(rows, deriver_.Derive(rows)))
        Follow(row.id, std::move(derivation));
    }
    runs_.Load(unread_tids_);
  }

  void Explain(const std::vector<int64_t>& ids, Explanation& explanation) {
    std::unordered_set<int64_t> seen(ids.begin(), ids.end());
    for (const int64_t id : ids) explanation.last_tids.insert(nodes_.at(id).row.last_tid);
    for (std::vector<int64_t> waiting = ids; !waiting.empty();) {
      const Node& node = nodes_.at(waiting.back());
      waiting.pop_back();
      explanation.rows.push_back(&node.row);
      ChainLink& link = Link(explanation, node.row.last_tid);
      link.gaps.insert(node.gaps.begin(), node.gaps.end());
      if (node.source != nullptr) explanation.sources.push_back(node.source);
      // A stream, or a landing whose line has expired.
      if (node.source != nullptr && node.source->tid != node.row.last_tid)
        link.from.insert(Link(explanation, node.source->tid).run->tid());
      for (const int64_t input : node.inputs) {
        if (const std::string& tid = nodes_.at(input).row.last_tid; tid != node.row.last_tid) link.from.insert(tid);
        if (seen.insert(input).second) waiting.push_back(input);
      }
    }
    const auto place = [](const SourceRow* source) { return std::tie(source->tid, source->origin_row); };
    std::ranges::sort(explanation.sources, {}, place);
    explanation.sources.erase(std::ranges::unique(explanation.sources, {}, place).begin(), explanation.sources.end());
  }

 private:
  struct Node {
    StoredRow row;
    std::vector<int64_t> inputs;
    std::vector<std::string> gaps;
    const SourceRow* source = nullptr;
    bool is_derived = false;
  };

  // A table's rows that have yet to be offered to DeriveJointly.
  struct Untried {
    std::vector<StoredRow> rows;
    std::vector<StoredRow> replaced;  // Those of them that an update has read.
  };

  // A key's versions come to light one by one, so once an update has read one, this takes all those before it too.
  void TraceJointly(Untried& untried) {
    std::vector<StoredRow>& rows = untried.rows;
    const Table& table = runs_.snapshot().definitions->GetTable(rows.front().table_id);
    for (const StoredRow& row : rows) tried_.insert(row.id);
    if (table.is_derived()) TraceAtPresent(rows);
    if (rows.empty()) return;
    std::optional<ReplacedVersions> replaced;
    if (table.has_key() && !untried.replaced.empty()) {
      replaced = VersionsReplacedBy(runs_.engine(), runs_.snapshot(), table, rows);
      for (const StoredRow& row : untried.replaced) {
        for (auto old = replaced->find(row.id); old != replaced->end() && tried_.insert(old->second.id).second;
             old = replaced->find(old->second.id))
          rows.push_back(old->second);
      }
    }
    for (auto&& [row, derivation] :
         std::views::zip(rows, deriver_.DeriveJointly(rows, replaced ? &*replaced : nullptr))) {
      if (derivation) derived_ahead_.emplace(row.id, std::move(*derivation));
    }
    for (const StoredRow& row : rows) {
      if (!nodes_.contains(row.id)) continue;
      if (auto derived = derived_ahead_.extract(row.id)) Follow(row.id, std::move(derived.mapped()));
    }
  }

  // Takes the rows that it settles out of `rows`.
  void TraceAtPresent(std::vector<StoredRow>& rows) {
    std::vector<StoredRow> current;
    std::ranges::copy_if(rows, std::back_inserter(current),
                         [&](const StoredRow& row) { return current_.contains(row.id); });
    for (auto&& [row, derivation] : std::views::zip(current, deriver_.DeriveAtPresent(current))) {
      if (!derivation) continue;
      for (const StoredRow& input : derivation->inputs) current_.insert(input.id);
      Follow(row.id, std::move(*derivation));
    }
    std::erase_if(rows, [&](const StoredRow& row) { return nodes_.at(row.id).is_derived; });
  }

  // Notes a row's derivation, and those of its inputs that are known already.
  void Follow(int64_t id, Derivation derivation) {
    Node& first = nodes_.at(id);
    Note(first, std::move(derivation));
    for (std::vector<const Node*> noted = {&first}; !noted.empty();) {
      const Node& node = *noted.back();
      noted.pop_back();
      for (const int64_t input : node.inputs) {
        auto derived = derived_ahead_.extract(input);
        if (!derived) continue;
        Note(nodes_.at(input), std::move(derived.mapped()));
        noted.push_back(&nodes_.at(input));
      }
    }
  }

  void Add(StoredRow row, bool was_replaced = false) {
    RequireTraceable(nodes_.size());
    if (nodes_.contains(row.id)) return;
    unread_tids_.insert(row.last_tid);
    const auto landed = landed_.find(row.id);
    if (landed == landed_.end() && !derived_ahead_.contains(row.id)) {
      pending_[{row.version, row.table_id}].push_back(row);
      if (!tried_.contains(row.id)) {
        untried_[row.table_id].rows.push_back(row);
        if (was_replaced) untried_[row.table_id].replaced.push_back(row);
      }
    }
    const int64_t id = row.id;
    nodes_[id] = {.row = std::move(row), .source = landed != landed_.end() ? &landed->second : nullptr};
  }

  void Note(Node& node, Derivation derivation) {
    node.is_derived = true;
    node.gaps.assign(derivation.gaps.begin(), derivation.gaps.end());
    for (StoredRow& input : derivation.inputs) {
      node.inputs.push_back(input.id);
      const bool was_replaced = input.table_id == node.row.table_id && input.origin == node.row.origin;
      Add(std::move(input), was_replaced);
    }
    if (const std::optional<SourceLine>& line = derivation.expired_line) {
      const auto& [tid, origin_row] = node.row.origin;
      node.source = &expired_.emplace_back(runs_.Get(tid).Variable("table"), line->source, line->line, std::nullopt,
                                           tid, origin_row);
    }
  }

  // With the runs that it was said to follow.
  ChainLink& Link(Explanation& explanation, const std::string& tid) {
    const auto [entry, is_new] = explanation.chain.try_emplace(tid);
    ChainLink& link = entry->second;
    if (!is_new) return link;
    link.run = &runs_.Get(tid);
    // Only so far, as each run of a job may name the one before.
    for (const std::string& previous : link.run->inputs().previous) {
      link.from.insert(previous);
      if (explanation.chain.size() < kFollowedRunsMax) {
        Link(explanation, previous);
      } else {
        explanation.chain.try_emplace(previous, &runs_.Get(previous));
      }
    }
    return link;
  }

  static constexpr size_t kFollowedRunsMax = 1000;

  RunLog& runs_;
  Deriver deriver_;
  std::unordered_map<int64_t, Node> nodes_;
  std::map<std::pair<int64_t, int64_t>, std::vector<StoredRow>> pending_;  // By version and table.
  std::map<int64_t, Untried> untried_;                                     // By table id.
  std::unordered_set<int64_t> tried_;
  std::unordered_set<int64_t> current_;  // Those asked about as they are now, and what views make them of.
  std::unordered_map<int64_t, Derivation> derived_ahead_;  // By the id of a row that may be no ancestor.
  std::set<std::string> unread_tids_;
  std::unordered_map<int64_t, SourceRow> landed_;  // By id.
  std::deque<SourceRow> expired_;
};

struct Matches {
  TracedResult traced;
  std::vector<StoredRow> stored;
};

// `table` is null for a view.
Matches MatchesOf(RunLog& runs, Deriver& deriver, const Table* table, const std::string& sql) {
  Matches matches = {RunTracedQuery(runs.engine(), runs.snapshot(), sql)};
  std::set<int64_t> unread;
  for (const auto& [row, ids] : std::views::zip(matches.traced.result.rows, matches.traced.row_ids)) {
    // The deriver must see a landed row's values. Of any other table, the result has all there is to know.
    if (table == nullptr || table->IsLanding() || ids.size() != 1) {
      unread.insert(ids.begin(), ids.end());
      continue;
    }
    const auto system = std::span(row).last(kSystemColumnNames.size());
    matches.stored.push_back({ids.front(), table->id, std::stoll(system[0].value()),
                              Origin(system[1].value(), std::stoll(system[2].value())), system[3].value()});
  }
  std::ranges::move(deriver.ReadById(unread), std::back_inserter(matches.stored));
  return matches;
}

}  // namespace

bool Explanation::IsExact() const {
  return view_gaps.empty() &&
         std::ranges::all_of(std::views::values(chain), [](const ChainLink& link) { return link.gaps.empty(); });
}

void Why(RunLog& runs, const WhyRequest& request, Reporter& reporter,
         const std::function<void(const Explanation&)>& visit) {
  std::string name = request.table;
  std::string condition = request.condition;
  if (request.seal) {
    const Seal seal = GetSeal(runs.engine().catalog().database(), *request.seal);
    const Definitions& present = *runs.snapshot().definitions;
    if (!seal.lake.definitions->views.contains(name)) name = SealedTableNamed(seal, present, name).name;
    if (name == seal.table().name && !seal.filter.empty())
      condition = std::format("(\n{}\n) AND (\n{}\n)", condition, seal.filter);
    runs.GoBackTo(seal);
  }
  const std::string sql =
      std::format("FROM {}{} WHERE {} LIMIT {}", NameInSql(name),
                  request.as_of ? std::format(" VERSION AS OF {}", *request.as_of) : "", condition, request.limit + 1);
  const Definitions& definitions = *runs.snapshot().definitions;
  const Table* table = definitions.FindTable(name);
  if (table == nullptr && !definitions.views.contains(name)) table = definitions.FindTableOfView(name);
  Ancestry ancestry(runs);
  auto [matches, stored] = WithoutPosition([&] { return MatchesOf(runs, ancestry.deriver(), table, sql); });
  for (const std::string& warning : matches.warnings) reporter.Warn(warning);
  if (matches.row_ids.empty()) reporter.Note(std::format("no published row of {} matches", request.table));
  if (std::ssize(matches.row_ids) > request.limit) {
    matches.row_ids.pop_back();
    reporter.Warn(std::format("more rows match than the {} explained; --limit explains more", request.limit));
  }
  ancestry.Trace(std::move(stored), !request.as_of);
  for (const auto& [row, row_ids] : std::views::zip(matches.result.rows, matches.row_ids)) {
    Explanation explanation = {.row = {matches.result.columns, {row}}};
    for (const std::string& construct : matches.facts.gaps) explanation.view_gaps.insert("the view has " + construct);
    ancestry.Explain(row_ids, explanation);
    visit(explanation);
  }
}

}  // namespace ingot
