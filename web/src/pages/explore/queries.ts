import { query, queryWithWarning } from "../../data/api.ts";
import type { Table } from "../../data/catalog.ts";
import type { Row } from "../../data/json.ts";
import { type Range, rangeConditions } from "../../data/range.ts";
import { allOf, column, join, type Sql, sql, table } from "../../data/sql.ts";
import { epochMsOf, newestFirst, timeOf } from "../../data/table-time.ts";
import { Buckets } from "../../data/time.ts";
import type { PlotData } from "../../parts/plot.ts";
import { levelSql } from "./levels.ts";
import { conditionsOf, type Field, fieldSql, type Search } from "./search.ts";
import { allMatchesSql, newestMatchesSql } from "./several.ts";

const BARS_MAX = 130;
const TOP_VALUES = 8;

/** The rows that a search selects. */
export interface Scope {
  table: Table;
  /** The tables and views that `table` stands for, if it stands for several. */
  members?: Table[];
  range: Range;
  search: Search;
}

function source({ table: of, members, range, search }: Scope): Sql {
  if (members) return sql`FROM ${allMatchesSql(members, range, search)}`;
  const conditions = [...rangeConditions(of, range), ...conditionsOf(of, search)];
  return sql`FROM ${table(of.name)}\n WHERE ${allOf(conditions, "\n   AND ")}`;
}

export function rowsSql(scope: Scope, limit: number): Sql {
  if (scope.members) return newestMatchesSql(scope.members, scope.range, scope.search, limit);
  const time = timeOf(scope.table);
  // The origin is the order of the lines in a file or a stream, so it settles ties.
  const ties = ["tid", "origin_row"].filter((name) => scope.table.columns.some((each) => each.name === name));
  const keys = [...(time ? [newestFirst(time)] : []), ...ties.map((name) => sql`${column(name)} DESC`)];
  const order = keys.length > 0 ? sql`\n ORDER BY ${join(keys, ", ")}` : sql``;
  return sql`SELECT *\n  ${source(scope)}${order}\n LIMIT ${limit}`;
}

export async function loadRows(scope: Scope, limit: number, signal: AbortSignal) {
  const result = await queryWithWarning(rowsSql(scope, limit), signal);
  return { ...result, hasMore: result.rows.length === limit };
}

export interface Histogram {
  total: number;
  /** How many of those have no time, or one past the end of the chart. */
  undrawn: number;
  plot: PlotData;
}

export async function loadHistogram(scope: Scope, signal: AbortSignal): Promise<Histogram> {
  const { step, first, starts } = new Buckets(scope.range.span, BARS_MAX);
  const time = timeOf(scope.table);
  const ms = time ? epochMsOf(time, scope.range.now) : sql`NULL`;
  const level = levelSql(scope.table);
  const counts = await query(
    sql`SELECT floor((${ms} - ${first}) / ${step}), ${level ?? sql`''`}, count(*) ${source(scope)} GROUP BY 1, 2`,
    signal,
  );
  const kinds = level
    ? [
        { key: "error", label: "errors", colour: "bar-bad" },
        { key: "warn", label: "warnings", colour: "bar-warn" },
        { key: "", label: "other", colour: "bar" },
      ]
    : [{ key: "", label: "rows", colour: "bar" }];
  const series = kinds.map((kind) => ({ ...kind, values: starts.map(() => 0) }));
  let [total, undrawn] = [0, 0];
  for (const row of counts) {
    const [bucket, key, count] = cellsOf(row);
    const values = series.find((each) => each.key === key)?.values;
    if (values && bucket !== null && Number(bucket) in values) values[Number(bucket)] = Number(count);
    else undrawn += Number(count);
    total += Number(count);
  }
  return { total, undrawn, plot: { xs: starts, isTime: true, isCount: true, barWidth: step, series } };
}

/** By position: an alias could hide a column of the user's table from the condition. */
function cellsOf(row: Row): (string | null)[] {
  return row.members.map(([name, value]) => (value === null ? null : row.text(name)));
}

export interface TopValue {
  value: string | null;
  rows: number;
  share: number;
}

/** The commonest values, and how many others there are. */
export async function loadTopValues(scope: Scope, field: Field, signal: AbortSignal) {
  const rows = await query(
    sql`SELECT CAST(${fieldSql(field)} AS VARCHAR), count(*), count(*) / sum(count(*)) OVER (), count(*) OVER ()
        ${source(scope)} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${TOP_VALUES}`,
    signal,
  );
  const cells = rows.map(cellsOf);
  const values = cells.map(
    ([value = null, count, share]): TopValue => ({ value, rows: Number(count), share: Number(share) }),
  );
  return { values, others: Number(cells[0]?.[3] ?? 0) - values.length };
}
