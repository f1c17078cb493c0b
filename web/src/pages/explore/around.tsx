// The rows before and after one in its log, as `ingot search -C` has them.

import { query } from "../../data/api.ts";
import type { Table } from "../../data/catalog.ts";
import { shortened } from "../../data/format.ts";
import { objectIn, type Row } from "../../data/json.ts";
import { useLoad } from "../../data/load.ts";
import { change } from "../../data/route.ts";
import { allOf, column, join, type Sql, sql, table, verbatim } from "../../data/sql.ts";
import { formatTime, parseTime } from "../../data/time.ts";
import { marked, visible } from "../../parts/cells.tsx";
import { Loaded } from "../../parts/states.tsx";
import { hasColumns, textSql, timestampSql } from "./several.ts";

export const FIRST_LINES_AROUND = 5;
const LINES_AROUND_MAX = 320;
const LINE_CHARACTERS_MAX = 4000;

/** The columns that the rows of its log share, and those that put them in order. */
function logOf(of: Table, row: Row): { shared: string[]; order: string[] } {
  const byTime = [of.timeColumn, "tid", "origin_row"];
  if (of.kind === "telemetry") return { shared: ["signal", "service_name", "resource"], order: byTime };
  if (!hasColumns(of, "source", "line")) return { shared: [], order: byTime };
  // Each request is a source, and may have only one line.
  if (row.text("source").startsWith("ingot://") && row.has("tid")) return { shared: ["tid"], order: ["origin_row"] };
  return { shared: ["source", "source_version"], order: of.kind === "plain" ? byTime : ["line"] };
}

export function hasNeighbours(of: Table, row: Row): boolean {
  return logOf(of, row).order.some((name) => row.has(name));
}

async function loadAround(of: Table, row: Row, count: number, signal: AbortSignal) {
  const columnsAmong = (names: string[]) => names.flatMap((name) => of.columns.filter((each) => each.name === name));
  const { shared, order } = logOf(of, row);
  const keys = columnsAmong(order).filter(({ name }) => row.has(name));
  const values = keys.map(({ name, type }) => sql`CAST(${row.text(name)} AS ${verbatim(type)})`);
  const names = keys.map(({ name }) => column(name));
  const inLog = columnsAmong(shared).map(({ name, type }) => {
    if (!row.has(name)) return sql`${column(name)} IS NULL`;
    // The page has JSON as a value, and no longer as it was spelled.
    return type === "JSON"
      ? sql`json(${column(name)}) = json(${row.text(name)})`
      : sql`${column(name)} = ${row.text(name)}`;
  });
  const select = (comparison: Sql, bound: Sql, direction: Sql) => {
    const conditions = [
      ...inLog,
      // This only repeats the next, in a way that prunes.
      ...names.slice(0, 1).map((name) => sql`${name} ${bound} ${join(values.slice(0, 1), "")}`),
      sql`row(${join(names, ", ")}) ${comparison} row(${join(values, ", ")})`,
    ];
    const sorting = names.map((name) => sql`${name} ${direction}`);
    return query(
      sql`SELECT ${timestampSql(of, Date.now())} AS ui_time, ${textSql(of)} AS ui_text FROM ${table(of.name)}
           WHERE ${allOf(conditions)} ORDER BY ${join(sorting, ", ")} LIMIT ${count}`,
      signal,
    );
  };
  const [before, same, after] = await Promise.all([
    select(sql`<`, sql`<=`, sql`DESC`),
    select(sql`=`, sql`=`, sql`ASC`),
    select(sql`>`, sql`>=`, sql`ASC`),
  ]);
  return {
    rows: [...before.reverse(), ...same, ...after],
    same,
    hasMore: Math.max(before.length, after.length) === count,
  };
}

/** A container's message reads better without the JSON around it. */
function messageIn(row: Row): string {
  const entry = objectIn(row.get("ui_text"));
  return entry?.has("stream") && entry.has("time") && entry.has("log") ? entry.text("log") : row.text("ui_text");
}

function clockOf(row: Row): string {
  const ms = parseTime(row.text("ui_time"));
  return ms === null ? "" : (formatTime(ms, "ms").split(" ")[1] ?? "");
}

export function Around({ of, row, count, marks }: { of: Table; row: Row; count: number; marks?: RegExp }) {
  const wanted = Math.min(Math.ceil(count), LINES_AROUND_MAX);
  const around = useLoad([of.name, row, wanted], (signal) => loadAround(of, row, wanted, signal));
  return (
    <section className="around" aria-label="Lines around" aria-busy={around.isLoading}>
      <Loaded from={around}>
        {({ rows, same, hasMore }) => (
          <>
            <ol className="mono">
              {rows.map((each, index) => (
                <li key={index} aria-current={same.includes(each) || undefined}>
                  <span className="muted">{clockOf(each)}</span>
                  <span>{marked(visible(shortened(messageIn(each), LINE_CHARACTERS_MAX)), marks)}</span>
                </li>
              ))}
            </ol>
            {hasMore && wanted < LINES_AROUND_MAX && (
              <button type="button" onClick={() => change({ around: wanted * 4 }, "replace")}>
                More lines
              </button>
            )}
          </>
        )}
      </Loaded>
    </section>
  );
}
