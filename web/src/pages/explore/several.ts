// Several tables and views as one list, with the columns that any row can have.

import { query } from "../../data/api.ts";
import { describeTable, type Table } from "../../data/catalog.ts";
import { type Range, type RangeChoice, rangeConditions, resolveRange } from "../../data/range.ts";
import { allOf, column, join, type Sql, sql, table, timestamp } from "../../data/sql.ts";
import { newestFirst, timeOf } from "../../data/table-time.ts";
import { conditionsOf, filterSql, type Search } from "./search.ts";

const COLUMNS = [
  ["time", "TIMESTAMP"],
  ["table_name", "VARCHAR"],
  ["text", "VARCHAR"],
] as const;

/** As `ingot search` takes them: globs, or names with commas between. */
export function namesSeveral(name: string): boolean {
  return /[*?,]/.test(name);
}

/** Of the tables and views that the caller may read. */
export async function listNames(signal: AbortSignal): Promise<string[]> {
  const rows = await query(
    sql`SELECT table_name AS name FROM system.tables
        UNION ALL SELECT view_name FROM system.views WHERE NOT automatic ORDER BY name`,
    signal,
  );
  return rows.map((row) => row.text("name"));
}

/** A glob for each namespace that has several of the names, and one for all. */
export function globsFor(names: string[]): string[] {
  const spaces = Map.groupBy(names, (name) => name.slice(0, name.indexOf(".") + 1));
  const globs = [...spaces].filter(([space, members]) => space && members.length > 1).map(([space]) => `${space}*`);
  return names.length > 1 ? [...globs, "*"] : [];
}

function namesMatching(item: string, known: string[]): string[] {
  if (!namesSeveral(item)) return [item];
  const pattern = item.replace(/[\\^$.+()[\]{}|/]/g, "\\$&").replace(/[*?]/g, (mark) => (mark === "*" ? ".*" : "."));
  const names = known.filter((name) => new RegExp(`^${pattern}$`, "u").test(name));
  if (names.length === 0) throw new Error(`No table or view matches ${item}.`);
  return names;
}

export function hasColumns(of: Table, ...names: string[]): boolean {
  return names.every((name) => of.columns.some((each) => each.name === name));
}

/** The gist of a row, as `ingot search` prints it. */
export function textSql(of: Table): Sql {
  if (of.kind === "bronze") return sql`entry`;
  const own = of.columns.filter((each) => !each.isSystem && each.name !== of.timeColumn).map((each) => each.name);
  const names = of.kind === "telemetry" ? ["service_name", "severity_text", "name", "body", "value"] : own;
  return sql`concat_ws('  ', ${join([...names.map((name) => sql`CAST(${column(name)} AS VARCHAR)`), sql`NULL`], ", ")})`;
}

export function timestampSql(of: Table, now: number): Sql {
  const time = timeOf(of);
  if (!time) return sql`CAST(NULL AS TIMESTAMP)`;
  const isArrival = of.timeColumn === "ingest_ms" && !of.timePath;
  const value = isArrival ? sql`epoch_ms(ingest_ms)` : sql`CAST(${time.value} AS TIMESTAMP)`;
  return time.isNowIfNull ? sql`coalesce(${value}, ${timestamp(now)})` : value;
}

function unionOf(selects: Sql[]): Sql {
  return sql`(${join(selects, "\n        UNION ALL\n        ")})`;
}

export async function describeSeveral(name: string, choice: RangeChoice, signal: AbortSignal) {
  const known = await listNames(signal);
  const names = new Set(name.split(",").flatMap((item) => namesMatching(item.trim().toLowerCase(), known)));
  const members = await Promise.all([...names].map((each) => describeTable(each, signal)));
  const columns = COLUMNS.map(([each, type]) => ({ name: each, type, isKey: false, isSystem: false }));
  const together: Table = { name, kind: "view", timeColumn: "time", columns, isSampled: true };
  // Each one's oldest and newest rows are enough for the range, and can be found without reading the others.
  const ends = members.flatMap((member) => {
    const time = timeOf(member);
    const select = sql`SELECT ${timestampSql(member, Date.now())} AS time FROM`;
    if (!time) return [sql`${select} range(0)`];
    return [time.value, newestFirst(time)].map(
      (order) => sql`${select} (FROM ${table(member.name)} ORDER BY ${order} LIMIT 1)`,
    );
  });
  return { table: together, members, range: await resolveRange(together, choice, signal, sql`true`, unionOf(ends)) };
}

/** Each table is asked by its own columns, so that its index and its bounds serve. */
function matchesIn(member: Table, range: Range, search: Search): Sql {
  const values = { time: timestampSql(member, range.now), table_name: sql`${member.name}`, text: textSql(member) };
  const conditions = [
    ...(timeOf(member) || range.from === undefined ? rangeConditions(member, range) : [sql`false`]),
    ...conditionsOf(member, { ...search, filters: [] }),
    ...search.filters.map((filter) => filterSql(filter, values)),
  ];
  return sql`FROM ${table(member.name)} WHERE ${allOf(conditions)}`;
}

function commonColumns(member: Table, now: number): Sql {
  return sql`${timestampSql(member, now)} AS time, ${member.name} AS table_name, ${textSql(member)} AS text`;
}

export function allMatchesSql(members: Table[], range: Range, search: Search): Sql {
  return unionOf(
    members.map((each) => sql`SELECT ${commonColumns(each, range.now)} ${matchesIn(each, range, search)}`),
  );
}

/** With each row's origin, and its own columns in `row`. */
export function newestMatchesSql(members: Table[], range: Range, search: Search, limit: number): Sql {
  const selects = members.map((member) => {
    const time = timeOf(member);
    const hasOrigin = hasColumns(member, "tid", "origin_row");
    const keys = [...(time ? [newestFirst(time)] : []), ...(hasOrigin ? [sql`tid DESC, origin_row DESC`] : [])];
    const order = keys.length > 0 ? sql` ORDER BY ${join(keys, ", ")}` : sql``;
    const origin = hasOrigin ? sql`tid, origin_row` : sql`NULL AS tid, NULL AS origin_row`;
    return sql`SELECT ${commonColumns(member, range.now)}, ${origin}, to_json(found) AS "row"
          FROM (${matchesIn(member, range, search)}${order} LIMIT ${limit}) AS found`;
  });
  return sql`SELECT *\n  FROM ${unionOf(selects)}\n ORDER BY time DESC, table_name, tid DESC, origin_row DESC\n LIMIT ${limit}`;
}
