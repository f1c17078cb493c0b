// A seal, and the SQL and links that lead to its rows.

import { query, request, warningOf } from "../../data/api.ts";
import { type Column, SYSTEM_COLUMNS } from "../../data/catalog.ts";
import { type Json, JsonObject, objectsOf, parseJson, type Row } from "../../data/json.ts";
import { hasValues, originOf } from "../../data/links.ts";
import { link } from "../../data/route.ts";
import { allOf, column, join, type Sql, sealedTable, sql, table } from "../../data/sql.ts";

export const ROWS_MAX = 1000;

export interface Seal {
  name: string;
  table: string;
}

/** A column of the table, and the names that DIFF gives it. */
export interface Compared {
  name: string;
  before: string;
  after: string;
  /** Only a number has one. */
  delta?: string;
}

export interface Changes {
  select: Sql;
  keys: string[];
  compared: Compared[];
  rows: Row[];
  /** Of all changes: the counts `added`, `removed` and `changed`, and the sum of each delta under its name. */
  totals: Row;
}

export async function columnsOf(select: Sql, signal: AbortSignal): Promise<Column[]> {
  return (await query(sql`DESCRIBE ${select}`, signal)).map((row) => ({
    name: row.text("column_name"),
    type: row.text("column_type"),
    isKey: false,
    isSystem: SYSTEM_COLUMNS.includes(row.text("column_name")),
  }));
}

export const sealedSql = (seal: Seal) => sql`FROM ${sealedTable(seal.table, seal.name)}`;

/** Throws what is wrong, unless the seal is intact. */
export async function verify(seal: Seal, signal: AbortSignal): Promise<Row> {
  const response = await request("seal/verify", { seal: seal.name }, signal);
  const text = await response.text();
  const [answer] = objectsOf([text && parseJson(text)].flat());
  if (!answer) throw new Error(warningOf(response) ?? "The server did not confirm that the seal is intact.");
  return answer;
}

/** After `change` come the key's columns, and then before_c, after_c and perhaps delta_c for each other column c. */
function layoutOf([, ...names]: string[]): Pick<Changes, "keys" | "compared"> {
  const keys: string[] = [];
  const compared: Compared[] = [];
  for (const [place, name] of names.entries()) {
    const next = names[place + 1];
    const last = compared.at(-1);
    if (name.startsWith("before_") && next?.startsWith("after_")) {
      compared.push({ name: next.slice("after_".length), before: name, after: next });
    } else if (!last) keys.push(name);
    else if (name !== last.after) last.delta = name;
  }
  return { keys, compared };
}

/** With an empty `key`, DIFF chooses one. */
export async function loadChanges(seal: Seal, key: string, signal: AbortSignal): Promise<Changes> {
  const diff = sql`FROM DIFF(${table(seal.table)}, ${seal.name}${key ? sql`, key := ${key}` : sql``})`;
  const layout = layoutOf((await columnsOf(diff, signal)).map(({ name }) => name));
  const select = sql`${diff} ORDER BY COLUMNS(* EXCLUDE (change))`;
  const deltas = layout.compared.flatMap(({ delta }) => (delta ? [column(delta)] : []));
  const sums = [
    ...["added", "removed", "changed"].map((kind) => sql`count(*) FILTER (change = ${kind}) AS ${column(kind)}`),
    ...deltas.map((delta) => sql`sum(${delta}) AS ${delta}`),
  ];
  const [rows, [totals = new JsonObject()]] = await Promise.all([
    query(sql`${select} LIMIT ${ROWS_MAX}`, signal),
    query(sql`SELECT ${join(sums, ", ")} ${diff}`, signal),
  ]);
  return { select, ...layout, rows, totals };
}

/** One side of a change, as a row of the table. */
export function sideOf({ keys, compared }: Changes, change: Row, side: "before" | "after"): Row {
  return new JsonObject([
    ...keys.map((name): [string, Json] => [name, change.get(name)]),
    ...compared.map((each): [string, Json] => [each.name, change.get(each[side])]),
  ]);
}

/** Explains the row with these values: in the seal, or as the table has it now. `columns` are the sealed ones. */
export function whyLinkOf(seal: Seal, columns: Column[], row: Row, moment: "sealed" | "now"): string {
  const origin = originOf(row);
  const where = allOf([...hasValues(columns, row), ...(origin ? [origin] : [])]);
  return link("why", { table: seal.table, where: String(where), as_of: moment === "sealed" ? seal.name : null });
}
