// The raw lines behind a row as SQL, which their total, their CSV and the editor all use.

import { describeBySample } from "../../data/catalog.ts";
import type { Row } from "../../data/json.ts";
import { join, type Sql, sealedTable, sql, table, verbatim } from "../../data/sql.ts";
import { type Field, fieldSql } from "../explore/search.ts";

/** A row for each group of lines: what it shares, and then a list of numbers. As text, a long list is quick to plan. */
function listed(sources: Row[], shared: string[], numbered: string): Sql {
  const groups = Map.groupBy(sources, (source) => JSON.stringify(shared.map((key) => source.text(key))));
  const rows = [...groups].map(([values, members]) => {
    const literals = (JSON.parse(values) as string[]).map((value) => sql`${value}`);
    return `(${join(literals, ", ")}, '[${members.map((source) => source.number(numbered))}]')`;
  });
  return verbatim(`VALUES ${rows.join(",\n                 ")}`);
}

async function storedLines(name: string, sources: Row[], seal: string | undefined, signal: AbortSignal): Promise<Sql> {
  // A seal keeps lines that the table has lost, even if the table itself is gone.
  const from = seal ? sealedTable(name, seal) : table(name);
  const isTelemetry = (await describeBySample(name, signal, from)).kind === "telemetry";
  const columns = isTelemetry
    ? sql`'stream ' || tid AS source, origin_row AS line, CAST(json_merge_patch('{}', to_json(stored)) AS VARCHAR) AS entry`
    : sql`source, line, entry`;
  return sql`SELECT ${name} AS "table", ${columns}
  FROM ${from} AS stored
  SEMI JOIN (SELECT tid, unnest(CAST(places AS BIGINT[])) AS origin_row
    FROM (${listed(sources, ["tid"], "origin_row")}) AS origins(tid, places)) USING (tid, origin_row)`;
}

export async function linesSql(sources: Row[], seal: string | undefined, signal: AbortSignal): Promise<Sql> {
  const stored = Map.groupBy(
    sources.filter((source) => source.has("entry")),
    (source) => source.text("table"),
  );
  const selects = await Promise.all([...stored].map(([name, members]) => storedLines(name, members, seal, signal)));
  const expired = sources.filter((source) => !source.has("entry"));
  if (expired.length > 0) {
    selects.push(sql`SELECT name AS "table", source, unnest(CAST(lines AS BIGINT[])) AS line, CAST(NULL AS VARCHAR) AS entry
  FROM (${listed(expired, ["table", "source"], "line")}) AS expired(name, source, lines)`);
  }
  return join(selects, "\nUNION ALL\n");
}

export function inOrder(lines: Sql): Sql {
  return sql`${lines}\n ORDER BY "table", source, line`;
}

/** The sum of a field for each value of another, after one row for all the lines. */
export function totalsSql(lines: Sql, summed: Field | undefined, by: Field | undefined): Sql {
  const amount = summed ? sql`TRY_CAST(${fieldSql(summed)} AS DECIMAL(38, 18))` : sql`0`;
  return sql`SELECT grouping(value) = 1 AS is_all, value, count(*) AS lines, count(amount) AS amounts, sum(amount) AS total
  FROM (SELECT CAST(${by ? fieldSql(by) : sql`NULL`} AS VARCHAR) AS value, ${amount} AS amount FROM (${lines}))
 GROUP BY ROLLUP (value) ORDER BY is_all DESC, total DESC, lines DESC, value`;
}
