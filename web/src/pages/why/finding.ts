// Finds the row that a link means, and asks `why` about it.

import { query, request, warningOf } from "../../data/api.ts";
import { describeTable } from "../../data/catalog.ts";
import { JsonObject, objectIn, objectsOf, parseJson, type Row } from "../../data/json.ts";
import { sameRowAs } from "../../data/links.ts";
import type { Params } from "../../data/route.ts";
import { sql, table, verbatim } from "../../data/sql.ts";
import { isoTime, parseDuration } from "../../data/time.ts";

export const ROWS_MAX = 20;

export interface Question {
  /** Empty in a link from a query's result. */
  table: string;
  where: string;
  asOf: string;
  /** The row's values when the link was made, as JSON. Empty in a question that was typed. */
  was: string;
}

export interface Found {
  name: string;
  answers: Row[];
  warning: string;
  /** The seal that `asOf` names, if it names one. */
  seal?: string;
  /** The row of the link is gone, and these have its origin, key or values. */
  isRewritten?: boolean;
  /** What a link needs, in the place of "now" or an age, to get these answers tomorrow. */
  fixed?: Params;
}

async function ask(name: string, where: string, asOf: string, signal: AbortSignal): Promise<Found> {
  const response = await request("why", { table: name, where, limit: ROWS_MAX, as_of: asOf || null }, signal);
  // The page says that more rows match in words of its own.
  const warning = (warningOf(response) ?? "").replace(/(, )?more rows match[^,]*/, "");
  return { name, answers: objectsOf(parseJson(await response.text())), warning };
}

/** The tables that the commit of a version wrote. Its run is on record even after a rebuild. A view's state is no table. */
async function tableOfVersion({ where, asOf }: Question, signal: AbortSignal): Promise<string> {
  const written = await query(
    sql`(SELECT unnest(output_tables) AS name FROM system.service_tracker WHERE commit_version = ${asOf}
         UNION SELECT table_name FROM system.commits WHERE version = ${asOf})
        INTERSECT SELECT table_name FROM system.tables`,
    signal,
  );
  for (const name of written.map((row) => row.text("name"))) {
    const isIn = sql`SELECT 1 FROM ${table(name)} WHERE (${verbatim(where)}\n) LIMIT 1`;
    if (written.length === 1 || (await query(isIn, signal)).length > 0) return name;
  }
  throw new Error("No table has that row. Choose a table, or find the row in Explore.");
}

async function sealNamed(name: string, signal: AbortSignal): Promise<string | undefined> {
  if (!name) return undefined;
  const [found] = await query(sql`SELECT seal FROM system.seals WHERE lower(seal) = lower(${name})`, signal);
  return found?.text("seal");
}

async function fixedPointOf({ asOf, was }: Question, signal: AbortSignal): Promise<Params> {
  const age = parseDuration(asOf);
  if (age !== null) return { as_of: isoTime(Date.now() - age) };
  if (asOf || was) return {};
  const [lake] = await query(sql`SELECT max(version) AS version FROM system.tables`, signal);
  // With `was`, the link falls back on the rows as they are, once a rebuild has taken that version away.
  return { as_of: lake?.text("version"), was: "{}" };
}

export async function find(question: Question, signal: AbortSignal): Promise<Found> {
  const { where, asOf, was } = question;
  const name = question.table || (await tableOfVersion(question, signal));
  const [found, seal] = await Promise.all([ask(name, where, asOf, signal), sealNamed(asOf, signal)]);
  if (seal) return { ...found, seal };
  if (found.answers.length > 0) return { ...found, fixed: await fixedPointOf(question, signal) };
  if (!was) return found;
  const { columns } = await describeTable(name, signal);
  const sameRow = sameRowAs(columns, objectIn(was) ?? new JsonObject());
  for (const condition of [asOf && where, sameRow && String(sameRow)]) {
    const again = condition && (await ask(name, condition, "", signal));
    if (again && again.answers.length > 0) return { ...again, isRewritten: true };
  }
  return found;
}
