#include "storage/catalog/schema.h"

#include <string>

#include "base/core/error.h"

namespace ingot {
namespace {

// NOLINTNEXTLINE(readability-function-size): one list, without a branch.
Migration Version5() {
  return {
      // The lake and its definitions.
      R"(CREATE TABLE lake (
           format_version BIGINT NOT NULL,
           version BIGINT NOT NULL,  -- The highest committed.
           definitions_revision BIGINT NOT NULL,
           next_definition_id BIGINT NOT NULL,
           tokens_revision BIGINT NOT NULL DEFAULT 0,
           node_secret TEXT NOT NULL DEFAULT ''))",
      "INSERT INTO lake VALUES (0, 0, 0, 1, 0, '')",
      R"(CREATE TABLE tables (
           id BIGINT PRIMARY KEY,
           name TEXT NOT NULL,
           kind TEXT NOT NULL,
           shape TEXT NOT NULL,  -- JSON: columns, key, checks and time column.
           generation BIGINT NOT NULL DEFAULT 1,
           version BIGINT NOT NULL DEFAULT 0,
           row_count BIGINT NOT NULL DEFAULT 0,
           first_replacement BIGINT,  -- The first version to update or delete a key.
           dropped_ms BIGINT,
           retention_ms BIGINT,
           merge_span_ms BIGINT,
           expired_version BIGINT NOT NULL DEFAULT 0,
           retracted TEXT NOT NULL DEFAULT '',
           purged BIGINT NOT NULL DEFAULT 0))",
      R"(INSERT INTO tables (id, name, kind, shape)
         VALUES (-1, 'system.service_tracker', 'archive', ''), (-2, 'system.commits', 'archive', ''))",
      "CREATE TABLE views (name TEXT PRIMARY KEY, code_hash TEXT NOT NULL)",
      R"(CREATE TABLE tasks (
           id BIGINT PRIMARY KEY,
           name TEXT NOT NULL,
           code_hash TEXT NOT NULL,
           on_error TEXT NOT NULL,
           target_id BIGINT NOT NULL,
           target_columns TEXT NOT NULL,  -- JSON.
           revision BIGINT NOT NULL,
           engine TEXT NOT NULL DEFAULT ''))",
      R"(CREATE TABLE triggers (
           name TEXT PRIMARY KEY,
           table_id BIGINT NOT NULL,
           task_id BIGINT NOT NULL,
           suspended BIGINT NOT NULL,
           minimum_interval_ms BIGINT NOT NULL,
           schedule TEXT NOT NULL DEFAULT '',
           scheduled_since_ms BIGINT NOT NULL DEFAULT 0))",
      R"(CREATE TABLE windows (
           task_id BIGINT NOT NULL,
           table_id BIGINT NOT NULL,
           version BIGINT NOT NULL,
           last_run_ms BIGINT,
           tick_ms BIGINT NOT NULL DEFAULT 0,
           start_version BIGINT NOT NULL DEFAULT 0,
           PRIMARY KEY (task_id, table_id)))",
      "CREATE TABLE code (hash TEXT PRIMARY KEY, text TEXT NOT NULL)",
      "CREATE TABLE dropped_tasks (name TEXT NOT NULL, dropped_ms BIGINT NOT NULL)",
      // What the tables hold.
      R"(CREATE TABLE segments (
           id {serial},
           object_key TEXT NOT NULL,
           table_id BIGINT NOT NULL,
           generation BIGINT NOT NULL,
           tid TEXT NOT NULL,
           state TEXT NOT NULL,  -- 'pending', 'live', 'retired' or 'condemned'.
           row_count BIGINT NOT NULL,
           bytes BIGINT NOT NULL,
           checksum TEXT NOT NULL,
           bounds TEXT NOT NULL,
           version BIGINT,
           first_version BIGINT,
           added_version BIGINT,
           retired_version BIGINT NOT NULL DEFAULT 9223372036854775807,
           retired_ms BIGINT,
           level BIGINT NOT NULL DEFAULT 0,
           row_bytes BIGINT NOT NULL DEFAULT 0,
           index_bytes BIGINT NOT NULL DEFAULT 0,
           index_checksum TEXT NOT NULL DEFAULT ''))",
      "CREATE INDEX segments_by_version ON segments (table_id, retired_version, version)",
      R"(CREATE TABLE commits (
           table_id BIGINT NOT NULL,
           generation BIGINT NOT NULL,
           version BIGINT NOT NULL,
           parent_version BIGINT NOT NULL,
           tid TEXT,  -- NULL in a row that sums up commits which are told elsewhere.
           row_count BIGINT NOT NULL,
           replaced_rows BIGINT NOT NULL,
           bytes BIGINT NOT NULL,
           PRIMARY KEY (table_id, generation, version)))",
      R"(CREATE TABLE staged_tables (
           id BIGINT PRIMARY KEY,
           generation BIGINT NOT NULL,
           version BIGINT NOT NULL,
           row_count BIGINT NOT NULL,
           first_replacement BIGINT))",
      R"(CREATE TABLE writers (
           table_id BIGINT NOT NULL,
           generation BIGINT NOT NULL,
           writer BIGINT NOT NULL,
           first_version BIGINT NOT NULL,
           last_version BIGINT NOT NULL,
           PRIMARY KEY (table_id, generation, writer)))",
      R"(CREATE TABLE losses (
           table_id BIGINT NOT NULL,
           cause TEXT NOT NULL,  -- 'retention', 'retraction' or 'rebuild'.
           generation BIGINT NOT NULL,
           intact_version BIGINT NOT NULL,
           version BIGINT NOT NULL,
           PRIMARY KEY (table_id, cause, generation)))",
      R"(CREATE TABLE non_json_counts (  -- A cache.
           table_id BIGINT NOT NULL,
           generation BIGINT NOT NULL,
           test TEXT NOT NULL,
           version BIGINT NOT NULL,
           lines BIGINT NOT NULL,
           PRIMARY KEY (table_id, generation, test)))",
      "CREATE TABLE pins (version BIGINT NOT NULL, until_ms BIGINT NOT NULL)",
      R"(CREATE TABLE iceberg_objects (
           object_key TEXT PRIMARY KEY,
           recipe_hash TEXT NOT NULL,  -- Objects with the same one can stand for each other.
           state TEXT NOT NULL,  -- 'pending', 'stored' or 'condemned'.
           bytes BIGINT NOT NULL,
           row_count BIGINT NOT NULL,
           until_ms BIGINT NOT NULL))",
      "CREATE INDEX iceberg_objects_by_recipe ON iceberg_objects (recipe_hash)",
      "CREATE INDEX iceberg_objects_by_time ON iceberg_objects (until_ms)",
      // Where it came from.
      R"(CREATE TABLE sources (
           id {serial},
           table_id BIGINT NOT NULL,
           name TEXT NOT NULL,
           source_version BIGINT NOT NULL,
           continues_id BIGINT,  -- The same bytes under their previous name.
           bytes BIGINT NOT NULL,
           hash TEXT NOT NULL,
           lines BIGINT NOT NULL,
           head_bytes BIGINT NOT NULL,
           head_hash TEXT NOT NULL,
           fragment_bytes BIGINT NOT NULL,
           last_row_version BIGINT NOT NULL,
           version BIGINT NOT NULL,
           file_stamp TEXT NOT NULL,
           encoding TEXT NOT NULL DEFAULT 'utf-8',
           splitting TEXT NOT NULL DEFAULT 'lines',
           UNIQUE (table_id, name, source_version)))",
      "CREATE INDEX sources_by_head ON sources (table_id, head_hash)",
      "CREATE INDEX sources_continued ON sources (continues_id) WHERE continues_id IS NOT NULL",
      "CREATE INDEX sources_of_one_fragment ON sources (table_id, id) WHERE lines = 1 AND fragment_bytes > 0",
      R"(CREATE TABLE source_parts (
           tid TEXT PRIMARY KEY,
           source_id BIGINT NOT NULL,
           table_id BIGINT NOT NULL,
           version BIGINT NOT NULL,
           first_line BIGINT NOT NULL,
           lines BIGINT NOT NULL,
           late_ending TEXT NOT NULL,
           supersedes_version BIGINT))",
      "CREATE INDEX source_parts_by_source ON source_parts (source_id, version)",
      "CREATE INDEX source_parts_superseding ON source_parts (table_id) WHERE supersedes_version IS NOT NULL",
      R"(CREATE TABLE streams (
           tid TEXT PRIMARY KEY,
           objects BIGINT NOT NULL,  -- Published, which makes it the first unpublished offset.
           row_count BIGINT NOT NULL,
           rerouted_rows BIGINT NOT NULL,
           closed BIGINT NOT NULL,
           version BIGINT NOT NULL))",
      R"(CREATE TABLE published_objects (  -- Until they are deleted.
           stream_tid TEXT NOT NULL,
           first_offset BIGINT NOT NULL,
           end_offset BIGINT NOT NULL,
           published_ms BIGINT NOT NULL,
           version BIGINT NOT NULL DEFAULT 0,
           PRIMARY KEY (stream_tid, first_offset)))",
      R"(CREATE TABLE idempotency_keys (
           name TEXT NOT NULL,
           statement BIGINT NOT NULL,
           request_hash TEXT NOT NULL,
           used_ms BIGINT NOT NULL,
           PRIMARY KEY (name, statement)))",
      "CREATE INDEX idempotency_keys_by_age ON idempotency_keys (used_ms)",
      // What ran.
      R"(CREATE TABLE runs (
           id {serial},
           tid TEXT NOT NULL UNIQUE,
           service TEXT NOT NULL,
           code_version TEXT NOT NULL,
           task_id BIGINT,
           instance TEXT NOT NULL,  -- JSON.
           status TEXT NOT NULL,  -- 'running', 'succeeded', 'failed', 'abandoned' or 'died'.
           error TEXT,
           started_ms BIGINT NOT NULL,
           finished_ms BIGINT,
           commit_version BIGINT,
           inputs TEXT,  -- JSON.
           rows_in BIGINT,
           rows_out BIGINT,
           rows_rejected BIGINT,
           rows_skipped BIGINT,
           cpu_seconds DOUBLE PRECISION,
           bytes_read BIGINT,
           bytes_written BIGINT,
           outputs TEXT,  -- JSON: the bytes written, by table id.
           messages TEXT,  -- JSON.
           object_reads BIGINT,
           object_writes BIGINT,
           bytes_stored BIGINT,
           job_tid TEXT,  -- Of a job's write.
           timeout_ms BIGINT,  -- This and the rest are of a job itself.
           heard_ms BIGINT,
           origins BIGINT NOT NULL DEFAULT 0,
           stated_cost_usd DOUBLE PRECISION))",
      "CREATE INDEX runs_by_task ON runs (task_id, id) WHERE task_id IS NOT NULL",
      "CREATE INDEX runs_of_jobs ON runs (job_tid) WHERE job_tid IS NOT NULL",
      "CREATE INDEX jobs_by_service ON runs (service, id) WHERE timeout_ms IS NOT NULL",
      R"(CREATE TABLE rejects (
           id {serial},
           task_id BIGINT NOT NULL,
           table_id BIGINT NOT NULL,
           run_tid TEXT NOT NULL,
           state TEXT NOT NULL,  -- 'open', 'staged', 'retried', 'dismissed' or 'superseded'.
           error TEXT NOT NULL,
           input TEXT NOT NULL,  -- JSON: each column of the input row as text.
           input_hash TEXT NOT NULL,
           origin_tid TEXT NOT NULL,
           origin_row BIGINT NOT NULL,
           source TEXT,
           line BIGINT,
           rejected_ms BIGINT NOT NULL,
           version BIGINT NOT NULL DEFAULT 0))",
      "CREATE INDEX rejects_by_task ON rejects (task_id, state, input_hash)",
      "CREATE INDEX rejects_by_origin ON rejects (origin_tid, origin_row)",
      R"(CREATE TABLE rates (  -- Those that have been edited.
           resource TEXT PRIMARY KEY,
           usd DOUBLE PRECISION NOT NULL))",
      // Who may connect, and who is there. Only PostgreSQL has rows in the last three.
      R"(CREATE TABLE tokens (
           id TEXT PRIMARY KEY,
           secret_hash TEXT NOT NULL UNIQUE,
           name TEXT NOT NULL,
           scope TEXT NOT NULL,
           table_name TEXT NOT NULL,
           allowed TEXT NOT NULL,  -- A line for each.
           created_ms BIGINT NOT NULL,
           revoked_ms BIGINT))",
      R"(CREATE TABLE nodes (
           id TEXT PRIMARY KEY,
           host TEXT NOT NULL,
           pid BIGINT NOT NULL,
           roles TEXT NOT NULL,  -- A line for each.
           address TEXT NOT NULL,
           version TEXT NOT NULL,
           started_ms BIGINT NOT NULL,
           heartbeat_ms BIGINT NOT NULL))",
      R"(CREATE TABLE sessions (  -- One for each process that reads or writes.
           id TEXT PRIMARY KEY,
           beat BIGINT NOT NULL,  -- Counts its heartbeats, so that one which arrives late changes nothing.
           heartbeat_ms BIGINT NOT NULL,
           holds TEXT NOT NULL))",
      R"(CREATE TABLE leases (
           name TEXT PRIMARY KEY,
           session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
           epoch BIGINT NOT NULL))",
      R"(CREATE TABLE pairing (  -- At most one row. The store has the same id in an object.
           lake_id TEXT NOT NULL,
           location TEXT NOT NULL,
           is_marked BIGINT NOT NULL))",
  };
}

// NOLINTNEXTLINE(readability-function-size): likewise.
Migration Version6() {
  return {
      "ALTER TABLE sources ADD COLUMN file_id TEXT NOT NULL DEFAULT ''",
      "ALTER TABLE sources ADD COLUMN modified_ns BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE sources ADD COLUMN resume_point TEXT NOT NULL DEFAULT ''",
      "CREATE INDEX sources_by_file ON sources (table_id, file_id)",
      "ALTER TABLE source_parts ADD COLUMN holes TEXT NOT NULL DEFAULT ''",
      "ALTER TABLE source_parts ADD COLUMN superseding_rows BIGINT NOT NULL DEFAULT 1",
      "ALTER TABLE source_parts ADD COLUMN fragment_rows TEXT NOT NULL DEFAULT ''",
      "ALTER TABLE sources ADD COLUMN multiline TEXT NOT NULL DEFAULT ''",
      R"(CREATE TABLE skipped_copies (
           table_id BIGINT NOT NULL,
           name TEXT NOT NULL,
           hash TEXT NOT NULL,
           file_stamp TEXT NOT NULL,
           source_id BIGINT NOT NULL,  -- That holds its bytes.
           PRIMARY KEY (table_id, name)))",
      "CREATE INDEX skipped_copies_by_source ON skipped_copies (source_id)",
      // Those that took more than one version.
      "CREATE TABLE transactions (last_version BIGINT PRIMARY KEY, first_version BIGINT NOT NULL)",
      // The commits of one of those to one table, if they are several. A rebuild gives them other versions.
      R"(CREATE TABLE transaction_parts (
           table_id BIGINT NOT NULL,
           arrival BIGINT NOT NULL,
           generation BIGINT NOT NULL,
           first_version BIGINT NOT NULL,
           last_version BIGINT NOT NULL,
           PRIMARY KEY (table_id, arrival, generation)))",
      R"(CREATE TABLE broken_links (
           table_id BIGINT NOT NULL,
           generation BIGINT NOT NULL,
           since_version BIGINT NOT NULL,
           mended_version BIGINT,
           PRIMARY KEY (table_id, generation)))",
      R"(INSERT INTO broken_links (table_id, generation, since_version)
         SELECT id, generation, 0 FROM tables WHERE first_replacement IS NOT NULL)",
      // Gives the rows of keyed tables their serials, as the bounds of the field 10006.
      R"(UPDATE segments
            SET bounds = '{"10006":[' || CAST(rows_so_far - row_count AS TEXT) || ',' || CAST(rows_so_far - 1 AS TEXT) ||
                         CASE WHEN bounds = '{}' THEN ',0]' ELSE ',0],' END || substr(bounds, 2)
           FROM (SELECT id AS numbered_id, sum(row_count) OVER (PARTITION BY table_id ORDER BY id) AS rows_so_far
                   FROM segments WHERE table_id IN (SELECT id FROM tables WHERE kind = 'keyed')) AS numbered
          WHERE id = numbered_id)",
      R"(CREATE TABLE request_keys (
           request_key TEXT PRIMARY KEY,
           expires_ms BIGINT NOT NULL,
           version BIGINT NOT NULL))",
      "CREATE INDEX request_keys_by_age ON request_keys (expires_ms)",
      "ALTER TABLE streams ADD COLUMN object_rows BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE streams ADD COLUMN repeated_rows BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE segments ADD COLUMN index_rules BIGINT NOT NULL DEFAULT 1",
      "ALTER TABLE runs ADD COLUMN kind TEXT",
      "ALTER TABLE runs ADD COLUMN is_cancelled BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE tasks ADD COLUMN unmatched TEXT NOT NULL DEFAULT 'wait'",
      "ALTER TABLE tasks ADD COLUMN per_commit BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE tasks ADD COLUMN timeout_ms BIGINT",
      "ALTER TABLE tasks ADD COLUMN defined_ms BIGINT NOT NULL DEFAULT 0",
      "UPDATE tasks SET defined_ms = (SELECT version FROM lake)",
      "ALTER TABLE windows ADD COLUMN hindsight_ms BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE commits ADD COLUMN arrival BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE commits ADD COLUMN is_stretch BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE commits ADD COLUMN received_ms BIGINT",
      "UPDATE commits SET arrival = version, is_stretch = CASE WHEN tid IS NULL THEN 1 ELSE 0 END",
      "CREATE INDEX commits_by_arrival ON commits (table_id, generation, arrival, version) WHERE arrival < version",
      "ALTER TABLE rejects ADD COLUMN input_version BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE rejects ADD COLUMN tried_ms BIGINT",
      "CREATE INDEX rejects_waiting ON rejects (task_id, state, tried_ms) WHERE tried_ms IS NOT NULL",
      R"(CREATE TABLE retractions (
           table_id BIGINT PRIMARY KEY,
           version BIGINT NOT NULL,  -- That last changed it.
           hidden TEXT NOT NULL))",
      R"(INSERT INTO retractions
         SELECT id, 1, '{"versions":[' || retracted || '],"rows":[],"places":[]}' FROM tables WHERE retracted <> '')",
      R"(CREATE TABLE retraction_changes (
           table_id BIGINT NOT NULL,
           version BIGINT NOT NULL,
           changed TEXT NOT NULL,  -- What it hid, or showed again.
           undoes BIGINT NOT NULL,
           replacement BIGINT,
           PRIMARY KEY (table_id, version)))",
      "ALTER TABLE tables DROP COLUMN retracted",
      R"(CREATE TABLE kept_generations (
           table_id BIGINT NOT NULL,
           generation BIGINT NOT NULL,
           version BIGINT NOT NULL,  -- That replaced it.
           reader_id BIGINT NOT NULL,  -- A table with rows that were made of it.
           PRIMARY KEY (table_id, generation, reader_id)))",
      "DROP TABLE writers",
      R"(CREATE TABLE seals (
           id {serial},
           name TEXT NOT NULL UNIQUE,
           table_id BIGINT NOT NULL,
           table_name TEXT NOT NULL,
           condition_sql TEXT NOT NULL,
           filter_sql TEXT NOT NULL,
           version BIGINT NOT NULL,
           tid TEXT NOT NULL,
           created_ms BIGINT NOT NULL,
           caller TEXT NOT NULL,
           row_count BIGINT NOT NULL,
           digest TEXT NOT NULL,
           present_digest TEXT NOT NULL,
           evidence_digest TEXT NOT NULL,
           open_items TEXT NOT NULL,  -- A line for each.
           lake TEXT NOT NULL))",  // JSON: the definitions, states and windows of its tables.
      "ALTER TABLE segments ADD COLUMN seal_id BIGINT NOT NULL DEFAULT 0",
      "DROP INDEX segments_by_version",
      "CREATE INDEX segments_by_version ON segments (table_id, seal_id, retired_version, version)",
      R"(CREATE TABLE erasures (
           id {serial},
           table_id BIGINT NOT NULL,
           table_name TEXT NOT NULL,
           caller TEXT NOT NULL,
           started_ms BIGINT NOT NULL,
           asked_version BIGINT NOT NULL,
           secret TEXT NOT NULL,  -- JSON: what is to be erased, until it has been.
           tid TEXT,
           version BIGINT,
           row_count BIGINT,
           swept_version BIGINT,
           finished_ms BIGINT))",
      R"(CREATE TABLE erased_rows (
           table_id BIGINT NOT NULL,
           version BIGINT NOT NULL,  -- Of the rows.
           row_count BIGINT NOT NULL,
           erased_version BIGINT NOT NULL,
           PRIMARY KEY (table_id, version, erased_version)))",
      "CREATE TABLE tombstones (table_id BIGINT NOT NULL, hash BIGINT NOT NULL, PRIMARY KEY (table_id, hash))",
      "ALTER TABLE tables ADD COLUMN erased_version BIGINT NOT NULL DEFAULT 0",
      "ALTER TABLE nodes ADD COLUMN swept_version BIGINT NOT NULL DEFAULT 0",
      R"(CREATE TABLE query_log (
           id {serial},
           started_ms BIGINT NOT NULL,
           caller TEXT NOT NULL,
           client TEXT,
           protocol TEXT,
           verb TEXT,
           statement TEXT,
           arguments TEXT,
           status TEXT NOT NULL,
           error TEXT,
           table_names TEXT NOT NULL,  -- A line for each.
           row_count BIGINT NOT NULL,
           seconds DOUBLE PRECISION NOT NULL,
           tid TEXT,
           cpu_seconds DOUBLE PRECISION NOT NULL,
           bytes_read BIGINT NOT NULL,
           bytes_written BIGINT NOT NULL,
           object_reads BIGINT NOT NULL,
           object_writes BIGINT NOT NULL,
           bytes_stored BIGINT NOT NULL))",
      "CREATE INDEX query_log_by_start ON query_log (started_ms)",
      "ALTER TABLE lake ADD COLUMN query_log_retention_ms BIGINT DEFAULT 2592000000",  // 30 days.
      // For the run of a stream, which is listed only from its first publication.
      "CREATE TABLE stream_instances (tid TEXT PRIMARY KEY, instance TEXT NOT NULL)",
      R"(CREATE TABLE alerts (
           id {serial},
           name TEXT NOT NULL UNIQUE,
           every_ms BIGINT NOT NULL,
           for_ms BIGINT NOT NULL,
           receiver TEXT NOT NULL,  -- Empty for all.
           query TEXT NOT NULL,  -- Empty for one of Ingot's own.
           evaluated_ms BIGINT))",
      R"(CREATE TABLE alert_instances (
           id {serial},
           public_id TEXT NOT NULL,
           alert TEXT NOT NULL,
           receiver TEXT NOT NULL,
           reason TEXT NOT NULL,  -- 'row', 'overflow', 'error' or 'stalled'.
           series TEXT NOT NULL,  -- A hash of the reason and the labels, until it is resolved.
           state TEXT NOT NULL,  -- 'pending', 'firing' or 'resolved'.
           labels TEXT NOT NULL,  -- JSON.
           details TEXT NOT NULL,  -- JSON.
           row_count BIGINT NOT NULL,
           since_ms BIGINT NOT NULL,
           fired_ms BIGINT,
           resolved_ms BIGINT,
           ending TEXT NOT NULL DEFAULT ''))",
      "CREATE UNIQUE INDEX alert_instances_live ON alert_instances (alert, series) WHERE state <> 'resolved'",
      R"(CREATE TABLE alert_notices (  -- Until they are delivered.
           id {serial},
           receiver TEXT NOT NULL,
           instance_id BIGINT NOT NULL,
           series TEXT NOT NULL,  -- Those that share one are sent in order.
           resolves BIGINT NOT NULL,
           refusals BIGINT NOT NULL DEFAULT 0,
           retry_ms BIGINT NOT NULL DEFAULT 0))",
      "CREATE INDEX alert_notices_by_series ON alert_notices (receiver, series, id)",
      "CREATE TABLE alert_receivers (name TEXT PRIMARY KEY, heard_ms BIGINT NOT NULL, error TEXT)",
      "CREATE TABLE damaged_segments (object_key TEXT PRIMARY KEY)",
  };
}

// How many of the migrations the catalog has had.
size_t AppliedMigrations(Database& database, int64_t newest) {
  if (!database.HasTable("lake")) return 0;
  const int64_t found = database.Query("SELECT format_version FROM lake", {}).at(0).Int(0);
  if (found > newest) {
    Fail(ErrorKind::kInvalid, "the lake has format version {}, and this Ingot knows versions up to {}: upgrade Ingot",
         found, newest);
  }
  if (found < kOldestFormatVersion) {
    Fail(ErrorKind::kInvalid,
         "the lake has format version {}, and this Ingot opens versions from {} on: open it once with the Ingot of "
         "commit 5d59023",
         found, kOldestFormatVersion);
  }
  return found - kOldestFormatVersion + 1;
}

std::string ForDatabase(std::string_view statement, const Database& database) {
  constexpr std::string_view kSerial = "{serial}";
  std::string sql(statement);
  if (const size_t at = sql.find(kSerial); at != std::string::npos)
    sql.replace(at, kSerial.size(), database.serial_key());
  return sql;
}

}  // namespace

std::span<const Migration> Migrations() {
  static const std::vector<Migration> kMigrations = {Version5(), Version6()};
  return kMigrations;
}

void Migrate(Database& database, std::span<const Migration> migrations) {
  const int64_t newest = FormatVersionAfter(migrations);
  if (AppliedMigrations(database, newest) == migrations.size()) return;
  database.Transaction(Access::kWrite, [&] {
    // Read again: another process may have migrated meanwhile.
    for (const Migration& migration : migrations.subspan(AppliedMigrations(database, newest))) {
      for (const std::string_view statement : migration) database.Query(ForDatabase(statement, database), {});
    }
    database.Query("UPDATE lake SET format_version = $1", {newest});
  });
}

void CopyCatalog(Database& database, const std::string& file) {
  database.CopyTo(file, [](Database& empty) { Migrate(empty); });
}

}  // namespace ingot
