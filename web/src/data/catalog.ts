import { query } from "./api.ts";
import { JsonObject, type Row } from "./json.ts";
import { type Sql, sql, table } from "./sql.ts";

export interface Column {
  name: string;
  type: string;
  isKey: boolean;
  isSystem: boolean;
}

export interface Table {
  name: string;
  /** bronze, telemetry, plain, keyed or materialized view; or view, for whatever the catalog does not describe. */
  kind: string;
  /** What retention and merges go by; empty if it has none. For the time of its rows, see `timeOf`. */
  timeColumn: string;
  /** Where a bronze table's lines have their own time, as `->>` takes it. */
  timePath?: string;
  columns: Column[];
  /** The catalog did not describe it, so it may be a view, whatever its kind. */
  isSampled?: boolean;
}

/** A kind in system.tables. Such a table is also in system.tasks, as a task of its name. */
export const MATERIALIZED_VIEW = "materialized view";

/** A condition: whether the task of this name is the refresh of a materialized view. */
export const isViewSql = (task: Sql) =>
  sql`${task} IN (SELECT table_name FROM system.tables WHERE kind = ${MATERIALIZED_VIEW})`;

export const SYSTEM_COLUMNS = ["ingest_ms", "tid", "origin_row", "last_tid"];

/** Rows of system.tables. A narrowed token gets those of its own tables. */
export function listTables(signal?: AbortSignal): Promise<Row[]> {
  return query(sql`FROM system.tables ORDER BY table_name`, signal);
}

export async function describeTable(name: string, signal?: AbortSignal): Promise<Table> {
  const rows = await query(
    sql`FROM system.columns JOIN system.tables USING (table_name) WHERE table_name = lower(${name}) ORDER BY position`,
    signal,
  );
  const [first] = rows;
  if (!first) return describeBySample(name, signal);
  const columns = rows.map((row) => ({
    name: row.text("column_name"),
    type: row.text("column_type"),
    isKey: row.get("in_key") === true,
    isSystem: row.get("is_system") === true,
  }));
  // A keyed table's `deleted` is only in ALL VERSIONS.
  const selectable = columns.filter((column) => !column.isSystem || SYSTEM_COLUMNS.includes(column.name));
  return {
    name,
    kind: first.text("kind"),
    timeColumn: first.text("time_column"),
    timePath: first.text("time_path"),
    columns: selectable,
  };
}

/** For views and sealed tables. The outer join gives a row even if there is none. */
export async function describeBySample(name: string, signal?: AbortSignal, from = table(name)): Promise<Table> {
  const [types = new JsonObject()] = await query(
    sql`SELECT typeof(COLUMNS(sample.*)) AS "\\0"
          FROM range(1) LEFT JOIN (FROM ${from} LIMIT 0) AS sample ON true`,
    signal,
  );
  const columns = types.members.map(([column]) => ({
    name: column,
    type: types.text(column),
    isKey: false,
    isSystem: SYSTEM_COLUMNS.includes(column),
  }));
  const time =
    columns.find((column) => column.type.startsWith("TIMESTAMP")) ??
    columns.find((column) => column.name === "ingest_ms");
  const hasAll = (...names: string[]) => names.every((wanted) => types.has(wanted));
  const kind = hasAll("signal", "time_unix_nano", "first_of", "body")
    ? "telemetry"
    : hasAll("source", "line", "entry", "eol")
      ? "bronze"
      : "view";
  return { name, kind, timeColumn: time?.name ?? "", columns, isSampled: true };
}

export function isText(column: Column): boolean {
  return column.type === "VARCHAR" || column.type === "JSON";
}
