// What Explore looks for: its part of the URL, and the SQL that this stands for.

import { type Column, isText, type Table } from "../../data/catalog.ts";
import { type Json, objectIn, type Row } from "../../data/json.ts";
import { anyOf, column, jsonPath, type Sql, sql, verbatim } from "../../data/sql.ts";

/** A column's name, and then the keys that lead into its JSON. */
export type Field = readonly string[];

export interface Filter {
  field: Field;
  /** Null stands for NULL, or an absent key. */
  value: string | null;
  isNegated: boolean;
}

export interface Search {
  words: string;
  filters: Filter[];
  where: string;
  signal: string;
}

function decodeList(text: string): unknown[] {
  try {
    return [JSON.parse(text)].flat();
  } catch {
    return [];
  }
}

export function encodeField(field: Field): string {
  return JSON.stringify(field);
}

export function decodeFields(texts: string[]): Field[] {
  return texts.map((text) => decodeList(text).map(String)).filter((field) => field.length > 0);
}

export function encodeFilter({ field, isNegated, value }: Filter): string {
  return JSON.stringify([...field, isNegated ? "!=" : "=", value]);
}

function decodeFilter(text: string): Filter[] {
  const parts = decodeList(text);
  const [operator, value] = parts.slice(-2);
  if (parts.length < 3) return [];
  const field = parts.slice(0, -2).map(String);
  return [{ field, isNegated: operator === "!=", value: value === null ? null : String(value) }];
}

export function searchOf(params: URLSearchParams): Search {
  return {
    words: params.get("q") ?? "",
    filters: params.getAll("f").flatMap(decodeFilter),
    where: params.get("where") ?? "",
    signal: params.get("signal") ?? "",
  };
}

export function fieldName(field: Field): string {
  return field.join(" › ");
}

export function fieldValue(row: Row, [name = "", ...keys]: Field): Json {
  return keys.reduce((value: Json, key) => objectIn(value)?.get(key) ?? null, row.get(name));
}

/** `values` stand for the columns of their names. */
export function fieldSql([name = "", ...keys]: Field, values: Record<string, Sql> = {}): Sql {
  const whole = (Object.hasOwn(values, name) && values[name]) || column(name);
  return keys.length === 0 ? whole : sql`${whole}->>${jsonPath(keys)}`;
}

export function filterSql({ field, value, isNegated }: Filter, values?: Record<string, Sql>): Sql {
  if (value === null) return sql`${fieldSql(field, values)} ${isNegated ? sql`IS NOT NULL` : sql`IS NULL`}`;
  // Leaving out one value keeps the rows that have none.
  return sql`${fieldSql(field, values)} ${isNegated ? sql`IS DISTINCT FROM` : sql`=`} ${value}`;
}

interface Term {
  text: string;
  isNegated: boolean;
}

function termsOf(words: string): Term[] {
  return [...words.matchAll(/(-?)(?:"([^"]+)"(?!\S)|(\S+))/g)].map(([, minus, phrase, word]) => ({
    text: phrase ?? word ?? "",
    isNegated: minus === "-",
  }));
}

/** A telemetry table has its ids as text, and its integers are measurements. */
function isSearched(of: Table, each: Column): boolean {
  if (of.kind === "bronze") return each.name === "entry";
  return !each.isSystem && (isText(each) || (of.kind !== "telemetry" && /^UUID$|INT(EGER)?$/.test(each.type)));
}

function termSql(of: Table, { text, isNegated }: Term): Sql {
  const places = of.columns
    .filter((each) => isSearched(of, each))
    .map(({ name }) => sql`has_term(${column(name)}, ${text})`);
  return isNegated ? sql`${anyOf(places)} IS NOT TRUE` : anyOf(places);
}

export function conditionsOf(of: Table, search: Search): Sql[] {
  // The line break ends any comment in the user's condition.
  const written = verbatim(search.where.includes("--") ? `(${search.where}\n)` : `(${search.where})`);
  return [
    ...(search.signal && of.kind === "telemetry" ? [sql`signal = ${search.signal}`] : []),
    ...termsOf(search.words).map((term) => termSql(of, term)),
    ...search.filters.map((filter) => filterSql(filter)),
    ...(search.where ? [written] : []),
  ];
}

/** Matches what the words found. */
export function marksOf(words: string): RegExp | undefined {
  const wanted = termsOf(words).filter((term) => !term.isNegated);
  const patterns = wanted.map(({ text }) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  return patterns.length === 0 ? undefined : new RegExp(`(${patterns.join("|")})`, "iu");
}
