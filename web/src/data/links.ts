// Links that lead from one page to another.

import { type Column, MATERIALIZED_VIEW, SYSTEM_COLUMNS, type Table } from "./catalog.ts";
import type { Row } from "./json.ts";
import { link } from "./route.ts";
import { allOf, column, type Sql, sql } from "./sql.ts";

export const runLink = (tid: string) => link("run", { tid });
export const taskLink = (name: string) => link("pipeline", { step: name });
export const tableLink = (name: string) => link("tables", { table: name });
export const sealLink = (name: string) => link("seals", { seal: name });
export const sqlLink = (text: Sql | string) => link("sql", { q: String(text) });

export function exploreLink(table: string, where?: Sql): string {
  return link("explore", where ? { table, from: "all", where: String(where) } : { table });
}

/** Null for a row that lacks the system columns. */
export function originOf(row: Row): Sql | null {
  if (!row.has("tid") || !row.has("origin_row")) return null;
  return sql`tid = ${row.text("tid")} AND origin_row = ${row.number("origin_row")}`;
}

const VALUE_CHARACTERS_MAX = 100;
const VALUES_MAX = 16;

// Types whose text in a result reads back as the same value.
const READS_BACK = /^(VARCHAR|BOOLEAN|UUID|DATE|TIMESTAMP.*|DECIMAL.*|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER)$/;

/** Picks the rows with this one's key, or else with the values that it has. Null if there is nothing to go by. */
export function sameRowAs(columns: Column[], row: Row): Sql | null {
  const isUsable = (each: Column) => READS_BACK.test(each.type) && row.has(each.name);
  const key = columns.filter((each) => each.isKey);
  const compared = key.length > 0 && key.every(isUsable) ? key : columns.filter(isUsable);
  return compared.length > 0 ? allOf(compared.map(({ name }) => sql`${column(name)} = ${row.text(name)}`)) : null;
}

/** Conditions for a row's short values and NULLs, which others may have too. */
export function hasValues(columns: Column[], row: Row): Sql[] {
  return columns.flatMap(({ name, type }) => {
    if (!row.members.some(([member]) => member === name)) return [];
    if (!row.has(name)) return [sql`${column(name)} IS NULL`];
    const isUsable = READS_BACK.test(type) && row.text(name).length <= VALUE_CHARACTERS_MAX;
    return isUsable ? [sql`${column(name)} = ${row.text(name)}`] : [];
  });
}

/** A rebuild writes a row anew, with another version and maybe another origin. These are what it is then known by. */
function valuesOf(row: Row, names: string[]): string {
  const kept = names.filter(
    (name) => !SYSTEM_COLUMNS.includes(name) && row.has(name) && row.text(name).length <= VALUE_CHARACTERS_MAX,
  );
  return JSON.stringify(Object.fromEntries(kept.slice(0, VALUES_MAX).map((name) => [name, row.text(name)])));
}

export function whyLink(table: Pick<Table, "name" | "kind" | "columns">, row: Row): string | null {
  const key = table.columns.filter((each) => each.isKey);
  const hasKey = key.length > 0 && key.every((each) => READS_BACK.test(each.type));
  const where = hasKey ? sameRowAs(key, row) : originOf(row);
  const isLanded = table.kind === "bronze" || table.kind === "telemetry";
  const names = (hasKey ? key : table.columns).map((each) => each.name);
  return (
    where &&
    link("why", {
      table: table.name,
      where: String(where),
      // The row of a key or of a view may change, and the link should go on explaining this version of it.
      as_of: key.length > 0 || table.kind === MATERIALIZED_VIEW ? row.text("ingest_ms") : null,
      was: isLanded ? null : valuesOf(row, names),
    })
  );
}

/** For a row of a query's result: Why finds the table from the commit that wrote the row. */
export function whyLinkByVersion(row: Row): string | null {
  const where = originOf(row);
  if (!where || !row.has("ingest_ms")) return null;
  const names = row.members.map(([name]) => name);
  return link("why", { where: String(where), as_of: row.text("ingest_ms"), was: valuesOf(row, names) });
}
