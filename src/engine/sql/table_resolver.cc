#include "engine/sql/table_resolver.h"

#include "base/core/text.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"
#include "storage/catalog/commit_log.h"
#include "storage/catalog/losses.h"
#include "storage/catalog/transactions.h"

namespace ingot {

std::pair<TableRefPtr, Shape> TableResolver::Resolve(const Table& table, const ReadPoint& point) {
  if (point.seal != nullptr) return ResolveSealed(table, point);
  const int64_t generation = host_.snapshot().StateOf(table.id).generation;
  const TaskWindow* window = WindowOn(table);
  const int64_t latest = window != nullptr ? window->versions.up_to : PinnedVersion(table);
  int64_t version = point.previous ? PreviousVersion(host_.database(), {table.id, generation}, latest)
                                   : std::min(point.version.value_or(latest), latest);
  // No moment lies inside a transaction.
  if (version < latest && !table.IsLanding() && !table.is_derived()) {
    if (point.previous && host_.snapshot().uncommitted && latest > host_.snapshot().version) {
      version = host_.snapshot().version;
    } else if (const std::optional<VersionRange> whole = TransactionAround(host_.database(), version)) {
      version = point.previous && latest <= whole->up_to ? whole->after : std::min(whole->up_to, latest);
    }
  }
  if (point.version || point.previous) WarnOfLosses(table, point.previous ? version : *point.version);
  const int64_t stored_version = StoredVersion(table, version);
  const int64_t after = std::clamp<int64_t>(window != nullptr ? window->versions.after : point.needed_after.value_or(0),
                                            0, std::max<int64_t>(0, stored_version));
  facts_.tables.push_back(table.id);
  facts_.inputs.tables.insert({table.id, generation, {after, stored_version}});

  std::string sql;
  if (window != nullptr && input_.reads_replaced) {
    sql =
        ReplacedSql(table, RowsSql(table, {}, window->versions.after), host_.AddScan(table, latest), window->versions);
  } else if (window != nullptr && window->hindsight.version != 0 && !point.all_versions) {
    const int64_t known = window->hindsight.version;
    if (known > version) facts_.inputs.tables.insert({table.id, generation, {version, known}});
    sql = RowsInHindsightSql(table, point, version);
  } else {
    sql = RowsSql(table, point, version);
  }
  if (window != nullptr && window->nets_changes && point.all_versions) {
    sql = NettedSql(table, sql, host_.AddScan(table, latest), RowsSql(table, {}, window->versions.after),
                    window->versions);
  }
  if (const auto tail = table.IsLanding() && !point.is_named ? host_.AddTailScan(table) : std::nullopt)
    sql = std::format("({} UNION ALL FROM {})", sql.starts_with('(') ? sql : "FROM " + sql, *tail);
  return {InternalTableRef(sql), ShapeOf(table, IsGuarded(table))};
}

// A seal outlasts its tables' generations, so the read is none of a run's inputs, and its rows have no ids.
std::pair<TableRefPtr, Shape> TableResolver::ResolveSealed(const Table& table, const ReadPoint& point) {
  const Seal& seal = *point.seal;
  const TableRead read = {
      .table = &table,
      .scan = host_.AddSealedScan(seal, table),
      .visibility = VisibilityOf(host_.database(), seal.lake, table, seal.lake.version, std::nullopt),
      .all_versions = point.all_versions};
  const std::string sql = TableSourceSql(read);
  Shape shape = ShapeOf(table, /*guarded=*/false);
  if (std::exchange(shape.has_row_ids, false)) shape.hidden.pop_back();
  return {InternalTableRef(sql.empty() ? read.scan : std::format("({})", sql)), std::move(shape)};
}

const TaskWindow* TableResolver::WindowOn(const Table& table) const {
  return context_.window && context_.window->table_id == table.id ? &*context_.window : nullptr;
}

int64_t TableResolver::PinnedVersion(const Table& table) const {
  const auto lookup = WindowOn(table) != nullptr ? context_.lookups.end() : context_.lookups.find(table.id);
  return std::min(VisibleVersion(host_.snapshot(), table.id),
                  lookup != context_.lookups.end() ? lookup->second : INT64_MAX);
}

int64_t TableResolver::StoredVersion(const Table& table, int64_t version) const {
  return std::min(version, Replays(table) ? input_.replay_beside_version : PinnedVersion(table));
}

std::string TableResolver::RowsSql(const Table& table, const ReadPoint& point, int64_t version) {
  const TaskWindow* window = WindowOn(table);
  const int64_t stored_version = StoredVersion(table, version);
  const bool replays = Replays(table);
  TableRead read = {.table = &table,
                    .visibility = VisibilityOf(host_.database(), host_.snapshot(), table, version,
                                               window != nullptr ? std::optional(window->versions) : std::nullopt,
                                               stored_version, point.needed_after.value_or(0)),
                    .all_versions = point.all_versions,
                    .has_serials = point.with_serials,
                    .has_row_ids = IsGuarded(table) || input_.traced,
                    .row_id_offset = input_.row_id_offset};
  // Retried rows are not stored where they are read, so they have no links.
  const bool may_follow_links = read.visibility.hides_old_versions && !point.all_versions && !replays;
  const auto current = may_follow_links ? host_.AddCurrentScan(table, stored_version) : std::nullopt;
  if (current) read.visibility.hides_old_versions = false;
  // Elsewhere DuckDB takes the query's own filter down to the scan.
  if (read.visibility.hides_old_versions) read.after_version = point.needed_after;
  const bool may_be_fresh = point.needed_after && !read.has_row_ids && !replays;
  const auto fresh = may_be_fresh ? host_.AddFreshScan(table, {*point.needed_after, stored_version}) : std::nullopt;
  read.scan = fresh ? *fresh : current.value_or("");
  if (read.scan.empty()) read.scan = host_.AddScan(table, stored_version);
  if (fresh) read.visibility.up_to_version.reset();
  if (context_.reads_in_place)
    ReadReplacementsInPlace(host_.snapshot().StateOf(table.id), {point.needed_after.value_or(0), stored_version}, read);
  if (replays) {
    read.replay_rows = input_.replay_rows;
    read.replay_version = context_.window.value().versions.up_to;
    read.up_to_version = version;
    read.skips_outdated = table.has_key() && (!point.all_versions || input_.overwrites);
    for (const Loss& loss : LossesOf(host_.database(), table.id)) {
      if (loss.cause == kRebuild && loss.version <= host_.snapshot().rewound_version)
        read.rebuilt_version = std::max(read.rebuilt_version, loss.version);
    }
  }
  const std::string sql = TableSourceSql(read);
  return sql.empty() ? read.scan : std::format("({})", sql);
}

std::string TableResolver::RowsInHindsightSql(const Table& table, const ReadPoint& point, int64_t version) {
  const auto [known, has_updates] = WindowOn(table)->hindsight;
  const int64_t last = std::max(version, known);
  const std::string stored = host_.AddScan(table, last);
  if (!has_updates) return NotDeletedSql(table, RowsSql(table, point, version), stored, {version, last});
  return AsInsertedSql(table, RowsSql(table, {}, last), stored, {point.needed_after.value_or(0), version});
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
    facts_.warnings.insert(
        std::format("{} as of version {} is incomplete: {} has taken rows out since", table.name, version,
                    loss.cause == kRetention ? loss.cause : (loss.cause == kErasure ? "an " : "a ") + loss.cause));
  }
}

Shape TableResolver::ShapeOf(const Table& table, bool guarded) const {
  Shape shape = {.has_all_names = true,
                 .system = {kSystemColumnNames.begin(), kSystemColumnNames.end()},
                 .tid = "tid",
                 .origin_row = "origin_row",
                 .bucket = table.is_derived() ? kBucketColumn : "",
                 .has_row_ids = guarded || input_.traced,
                 .is_guardable = guarded};
  for (const Column& column : table.columns) {
    const bool is_later = context_.task_revision && column.added_revision > *context_.task_revision;
    (is_later || column.IsHidden() ? shape.hidden : shape.names).push_back(Lower(column.name));
  }
  if (shape.has_row_ids) shape.hidden.emplace_back(kRowIds);
  return shape;
}

TableRefPtr InternalTableRef(const std::string& from_sql) {
  return std::move(ParseInternalQuery("FROM " + from_sql)->Cast<duckdb::SelectNode>().from_table);
}

}  // namespace ingot
