// The lines of a metric's chart. The arithmetic is the engine's, in metric_steps.

import { query } from "../../data/api.ts";
import type { Table } from "../../data/catalog.ts";
import { formatInFull, formatValue } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { type Range, rangeConditions } from "../../data/range.ts";
import { allOf, jsonPath, type Sql, sql, table, timestamp } from "../../data/sql.ts";
import { seriesColour } from "../../data/theme.ts";
import { Buckets, DAY, parseTime, SECOND } from "../../data/time.ts";
import { LINES_MAX, type PlotData, type Series } from "../../parts/plot.ts";

const POINTS_MAX = 240;
export const METRICS_MAX = 2000;

export const MEASURES = {
  rate: "Per second",
  avg: "Average",
  sum: "Sum",
  min: "Least",
  max: "Greatest",
  p50: "p50",
  p95: "p95",
  p99: "p99",
  mean: "Mean",
};
export type Measure = keyof typeof MEASURES;

/** A row for each name, unit and type, since points that differ in those cannot share an axis. */
export function listMetrics(of: Table, range: Range, signal: AbortSignal): Promise<Row[]> {
  return query(
    sql`SELECT name, coalesce(unit, '') AS unit, metric_type AS type, max(description) AS description, count(*) AS points,
               bool_or(is_monotonic OR aggregation_temporality = 'delta') AS is_counter,
               bool_or(contains(metadata, '"prometheus.type":"unknown"')) AS is_untyped
          FROM ${table(of.name)} WHERE signal = 'metric' AND name IS NOT NULL AND ${allOf(rangeConditions(of, range))}
         GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 LIMIT ${METRICS_MAX}`,
    signal,
  );
}

/** The first is the default. */
export function measuresOf(metric: Row): [Measure, ...Measure[]] {
  const type = metric.text("type");
  if (type.endsWith("histogram")) return ["p95", "p50", "p99", "mean", "rate"];
  if (type === "summary") return ["mean", "rate"];
  // Its type is only a guess from its name.
  if (metric.get("is_untyped") === true) {
    return type === "sum" ? ["rate", "avg", "sum", "min", "max"] : ["avg", "sum", "min", "max", "rate"];
  }
  if (type === "sum") return metric.get("is_counter") === true ? ["rate"] : ["sum", "avg", "min", "max"];
  return ["avg", "sum", "min", "max"];
}

export interface Choice {
  table: Table;
  range: Range;
  metric: Row;
  measure: Measure;
  /** "service", "none", or "attribute:" or "resource:" and a key. */
  by: string;
}

export async function listGroupings({ table: of, range, metric }: Choice, signal: AbortSignal) {
  const keysOf = (place: string, column: Sql) =>
    sql`SELECT DISTINCT ${place} AS place, unnest(json_keys(json)) AS key
          FROM (SELECT DISTINCT ${column} AS json FROM ${table(of.name)}
                 WHERE signal = 'metric' AND name = ${metric.text("name")} AND ${allOf(rangeConditions(of, range))})`;
  const rows = await query(
    sql`${keysOf("attribute", sql`attributes`)} UNION ALL ${keysOf("resource", sql`resource`)} ORDER BY place, key`,
    signal,
  );
  return rows
    .map((row): [string, string] => [`${row.text("place")}:${row.text("key")}`, `By ${row.text("key")}`])
    .filter(([by]) => by !== "resource:service.name");
}

function groupSql(by: string): Sql {
  const [, place, key = ""] = /^(attribute|resource):(.*)$/s.exec(by) ?? [];
  if (place) return sql`${place === "resource" ? sql`resource` : sql`attributes`}->>${jsonPath([key])}`;
  return by === "none" ? sql`'all'` : sql`service_name`;
}

const quantileSql = (fraction: number) => sql`histogram_quantile(buckets, ${fraction}) AS value,
       histogram_quantile_bounds(buckets, ${fraction}).low AS at_least,
       histogram_quantile_bounds(buckets, ${fraction}).high AS at_most`;

const MEASURE_SQL: Record<Measure, Sql> = {
  rate: sql`sum(rate) AS value, sum(increase) AS increase`,
  avg: sql`avg(value) AS value`,
  sum: sql`sum(value) AS value`,
  min: sql`min(min) AS value`,
  max: sql`max(max) AS value`,
  p50: quantileSql(0.5),
  p95: quantileSql(0.95),
  p99: quantileSql(0.99),
  mean: sql`sum(sum) / nullif(sum(increase) FILTER (sum IS NOT NULL), 0) AS value`,
};

function seriesSql({ table: of, range, metric, measure, by }: Choice, step: number): Sql {
  // A range with no start begins at the first point, whose counter began somewhat earlier.
  const from = range.from ?? range.span.from - DAY;
  return sql`SELECT time, ${groupSql(by)} AS line, ${MEASURE_SQL[measure]}, sum(points) AS points,
       sum(baselines) AS baselines
  FROM metric_steps(${table(of.name)}, ${metric.text("name")},
                    ${timestamp(from)}, ${timestamp(range.span.to)},
                    ${`${step / SECOND} seconds`}, unit := ${metric.text("unit")})
 WHERE metric_type = ${metric.text("type")}
 GROUP BY ALL ORDER BY time`;
}

/** A step without a row has no data, and breaks the line. One between two reports does not. */
function pointOf(row: Row | undefined): { value: number | null | undefined; text?: string } {
  if (!row) return { value: null };
  const value = row.numberOrNull("value");
  if (value !== null) return { value, text: formatValue(value) };
  // The percentile lies in a bucket that is open at one end.
  const [sign, bound] =
    row.text("value") === "inf" ? [">", row.numberOrNull("at_least")] : ["≤", row.numberOrNull("at_most")];
  if (bound !== null) return { value: bound, text: `${sign} ${formatInFull(bound)}` };
  return { value: row.number("points") === 0 ? undefined : null };
}

export interface Line extends Series {
  texts: (string | undefined)[];
  /** What was counted in the range, for a rate. */
  total: number;
}

export interface Lines {
  /** Has the highest of them. */
  plot: PlotData;
  all: Line[];
  measure: Measure;
  /** How many points could only set the level from which later ones count. */
  baselines: number;
  step: number;
  select: Sql;
}

export async function loadLines(choice: Choice, signal: AbortSignal): Promise<Lines> {
  const { step, starts } = new Buckets(choice.range.span, POINTS_MAX, SECOND);
  const select = seriesSql(choice, step);
  const steps = await query(select, signal);
  const byLine = Map.groupBy(steps, (row) => (row.has("line") ? row.text("line") : null));
  const highestFirst = [...byLine]
    .map(([name, rows]) => {
      const byTime = new Map(rows.map((row) => [parseTime(row.text("time")), row]));
      const points = starts.map((start) => pointOf(byTime.get(start)));
      return {
        label: name ?? "(none)",
        colour: "none",
        values: points.map(({ value }) => value),
        texts: points.map(({ text }) => text),
        total: rows.reduce((sum, row) => sum + row.number("increase"), 0),
        peak: Math.max(...points.map(({ value }) => Math.abs(value ?? 0))),
      };
    })
    .sort((a, b) => b.peak - a.peak);
  const series = highestFirst
    .slice(0, LINES_MAX)
    .sort((a, b) => a.label.localeCompare(b.label))
    .map((line, index) => ({ ...line, colour: seriesColour(index) }));
  return {
    plot: { xs: starts, isTime: true, series },
    all: [...series, ...highestFirst.slice(LINES_MAX)],
    measure: choice.measure,
    baselines: steps.reduce((sum, row) => sum + row.number("baselines"), 0),
    step,
    select,
  };
}
