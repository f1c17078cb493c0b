// The time that a table's rows are filtered, ordered, charted and shown by.

import type { Table } from "./catalog.ts";
import { ExactNumber, type Row } from "./json.ts";
import { timeInLine } from "./line-time.ts";
import { column, type Sql, sql, timestamp, verbatim } from "./sql.ts";
import { parseTime } from "./time.ts";

export interface TableTime {
  title: string;
  /** Filters and orderings must use it bare, or the scan cannot skip segments. */
  value: Sql;
  /** A NULL means that the row is not yet published. It then counts as arriving now. */
  isNowIfNull: boolean;
  /** A constant to compare `value` with. */
  bound(epochMs: number): Sql;
  /** Converts `value`, or a column that holds it. */
  toEpochMs(value: Sql): Sql;
  /** In epoch milliseconds; null where `value` is NULL. */
  ofRow(row: Row): number | null;
}

const ARRIVAL: TableTime = {
  title: "stored",
  value: sql`ingest_ms`,
  isNowIfNull: true,
  bound: (epochMs) => sql`${epochMs}`,
  toEpochMs: (value) => value,
  ofRow: (row) => row.numberOrNull("ingest_ms"),
};

function columnTime(name: string): TableTime {
  return {
    title: name,
    value: column(name),
    isNowIfNull: false,
    bound: timestamp,
    toEpochMs: (value) => sql`epoch_ms(CAST(${value} AS TIMESTAMP))`,
    ofRow: (row) => (row.get(name) instanceof ExactNumber ? row.number(name) : parseTime(row.text(name))),
  };
}

function lineTime(path: string): TableTime {
  return {
    title: path,
    // The scan knows this spelling, with the path as a literal.
    value: verbatim(String(sql`line_time(entry->>${path}, ingest_ms)`)),
    isNowIfNull: true,
    bound: timestamp,
    toEpochMs: (value) => sql`epoch_ms(${value})`,
    ofRow: (row) => timeInLine(row.get("entry"), path) ?? ARRIVAL.ofRow(row),
  };
}

/** Null for a table that has none. */
export function timeOf({ timeColumn, timePath }: Table): TableTime | null {
  if (timePath) return lineTime(timePath);
  if (timeColumn === "ingest_ms") return ARRIVAL;
  return timeColumn ? columnTime(timeColumn) : null;
}

export function epochMsOf(time: TableTime, now: number, value = time.value): Sql {
  return time.isNowIfNull ? sql`coalesce(${time.toEpochMs(value)}, ${now})` : time.toEpochMs(value);
}

/** For ORDER BY. */
export function newestFirst(time: TableTime): Sql {
  return time.isNowIfNull ? sql`${time.value} DESC NULLS FIRST` : sql`${time.value} DESC`;
}
