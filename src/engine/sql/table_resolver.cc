#include "engine/sql/table_resolver.h"

#include "base/core/text.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"
#include "storage/catalog/commit_log.h"
#include "storage/catalog/losses.h"

namespace ingot {

std::pair<TableRefPtr, Shape> TableResolver::Resolve(const Table& table, const ReadPoint& point) {
  const TableState state = host_.snapshot().StateOf(table.id);
  const bool in_window = context_.window && context_.window->table_id == table.id;
  const bool replays = input_.table_id == table.id && !input_.replay_rows.empty();
  const auto lookup = in_window ? context_.lookups.end() : context_.lookups.find(table.id);
  const int64_t pinned = std::min(VisibleVersion(host_.snapshot(), table.id),
                                  lookup != context_.lookups.end() ? lookup->second : INT64_MAX);
  const int64_t latest = in_window ? context_.window->versions.up_to : pinned;
  const int64_t version = point.previous ? PreviousVersion(host_.database(), {table.id, state.generation}, latest)
                                         : std::min(point.version.value_or(latest), latest);
  const int64_t stored_version = std::min(version, replays ? input_.replay_beside_version : pinned);

  const auto window = in_window ? std::optional(context_.window->versions) : std::nullopt;
  TableRead read = {.table = &table,
                    .visibility = VisibilityOf(host_.database(), host_.snapshot(), table, version, window,
                                               stored_version, point.needed_after.value_or(0)),
                    .all_versions = point.all_versions,
                    .has_serials = point.with_serials};
  // Retried rows are not stored where they are read, so they have no links.
  const bool may_follow_links = read.visibility.hides_old_versions && !point.all_versions && !replays;
  const auto current = may_follow_links ? host_.AddCurrentScan(table, stored_version) : std::nullopt;
  if (current) read.visibility.hides_old_versions = false;
  // Elsewhere DuckDB takes the query's own filter down to the scan.
  if (read.visibility.hides_old_versions) read.after_version = point.needed_after;
  const bool guarded = input_.table_id == table.id && input_.guarded;
  read.has_row_ids = guarded || input_.traced;
  const bool may_be_fresh = point.needed_after && !read.has_row_ids && !replays;
  const auto fresh = may_be_fresh ? host_.AddFreshScan(table, {*point.needed_after, stored_version}) : std::nullopt;
  read.scan = fresh ? *fresh : current.value_or("");
  if (read.scan.empty()) read.scan = host_.AddScan(table, stored_version);
  if (fresh) read.visibility.up_to_version.reset();
  if (context_.reads_in_place) ReadReplacementsInPlace(state, {point.needed_after.value_or(0), stored_version}, read);
  if (point.version || point.previous) WarnOfLosses(table, point.previous ? version : *point.version);
  if (replays) {
    read.replay_rows = input_.replay_rows;
    read.replay_version = latest;
    read.up_to_version = version;
  }

  facts_.tables.push_back(table.id);
  const int64_t after =
      std::clamp<int64_t>(in_window ? context_.window->versions.after : point.needed_after.value_or(0), 0,
                          std::max<int64_t>(0, stored_version));
  facts_.inputs.tables.insert({table.id, state.generation, {after, stored_version}});

  std::string sql = TableSourceSql(read);
  if (const auto tail = table.IsLanding() && !point.is_named ? host_.AddTailScan(table) : std::nullopt) {
    sql = std::format("{} UNION ALL FROM {}", sql.empty() ? "FROM " + read.scan : sql, *tail);
  }
  return {InternalTableRef(sql.empty() ? read.scan : std::format("({})", sql)), ShapeOf(table, guarded)};
}

void TableResolver::ReadReplacementsInPlace(const TableState& state, VersionRange versions, TableRead& read) {
  for (const auto& [version, place] : state.retractions->places) {
    if (version > VisibleVersion(host_.snapshot(), read.table->id) || state.retractions->Hides(version)) continue;
    if (version > versions.after && version <= versions.up_to) read.moved_versions.push_back(version);
    if (place <= versions.after || place > versions.up_to) continue;
    read.moved_rows.push_back({host_.AddScan(*read.table, version), version, place});
    facts_.inputs.tables.insert({read.table->id, state.generation, {version - 1, version}});
  }
}

void TableResolver::WarnOfLosses(const Table& table, int64_t version) {
  for (const Loss& loss : LossesOf(host_.database(), table.id)) {
    if (!loss.Affects(version) || loss.version > host_.snapshot().version) continue;
    facts_.warnings.insert(std::format("{} as of version {} is incomplete: {} has taken rows out since", table.name,
                                       version, loss.cause == kRetention ? loss.cause : "a " + loss.cause));
  }
}

Shape TableResolver::ShapeOf(const Table& table, bool guarded) const {
  Shape shape = {.has_all_names = true,
                 .system = {kSystemColumnNames.begin(), kSystemColumnNames.end()},
                 .tid = "tid",
                 .origin_row = "origin_row",
                 .has_row_ids = guarded || input_.traced,
                 .is_guardable = guarded};
  for (const Column& column : table.columns) {
    const bool is_later = context_.task_revision && column.added_revision > *context_.task_revision;
    (is_later ? shape.hidden : shape.names).push_back(Lower(column.name));
  }
  if (shape.has_row_ids) shape.hidden.emplace_back(kRowIds);
  return shape;
}

TableRefPtr InternalTableRef(const std::string& from_sql) {
  return std::move(ParseInternalQuery("FROM " + from_sql)->Cast<duckdb::SelectNode>().from_table);
}

}  // namespace ingot
