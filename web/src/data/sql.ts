// Composes SQL in which a value can only ever be a value, and a name a name.

import { RESERVED } from "./keywords.ts";

type Value = string | number;
type Part = string | { value: Value };

export class Sql {
  readonly parts: readonly Part[];

  constructor(parts: readonly Part[]) {
    this.parts = parts;
  }

  /** For the query route. */
  bound(): { sql: string; params: Record<string, Value> } {
    const names = new Map<Value, string>();
    const text = this.write((value) => {
      if (!names.has(value)) names.set(value, `ui_${names.size}`);
      return ` :${names.get(value)} `;
    });
    return { sql: text, params: Object.fromEntries([...names].map(([value, name]) => [name, value])) };
  }

  /** With the values as literals: for people to edit, and for the routes that take a condition as text. */
  toString(): string {
    return this.write(literal);
  }

  private write(spell: (value: Value) => string): string {
    return this.parts.map((part) => (typeof part === "string" ? part : spell(part.value))).join("");
  }
}

function literal(value: Value): string {
  if (typeof value === "number") return value < 0 ? `(${value})` : String(value);
  const quoted = `'${value.replaceAll("'", "''")}'`;
  return value.includes("\0") ? `(${quoted.replaceAll("\0", "' || chr(0) || '")})` : quoted;
}

export function sql(texts: TemplateStringsArray, ...inserted: (Sql | Value)[]): Sql {
  return new Sql(
    texts.flatMap((text, index): Part[] => {
      const next = inserted[index];
      if (next === undefined) return [text];
      return next instanceof Sql ? [text, ...next.parts] : [text, { value: next }];
    }),
  );
}

/** SQL that the user wrote as SQL. */
export function verbatim(text: string): Sql {
  return new Sql([text]);
}

function quoteName(name: string): string {
  return /^[a-z_][a-z0-9_]*$/.test(name) && !RESERVED.has(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

export function column(name: string): Sql {
  return verbatim(quoteName(name));
}

export function table(dottedName: string): Sql {
  return verbatim(dottedName.split(".").map(quoteName).join("."));
}

export function sealedTable(dottedName: string, seal: string): Sql {
  return sql`${table(dottedName)} VERSION AS OF ${seal}`;
}

/** What `->>` takes for these nested keys. */
export function jsonPath(keys: readonly string[]): string {
  const [first] = keys;
  if (keys.length === 1 && first && !first.startsWith("$")) return first;
  return dollarPath(keys);
}

/** The same in its long form, such as `$.a.b`. */
export function dollarPath(keys: readonly string[]): string {
  return `$${keys.map((key) => (/^\w+$/.test(key) ? `.${key}` : `."${key.replace(/["\\]/g, "\\$&")}"`)).join("")}`;
}

export function join(pieces: readonly Sql[], separator: string): Sql {
  return new Sql(pieces.flatMap((piece, index) => (index === 0 ? piece.parts : [separator, ...piece.parts])));
}

export function allOf(conditions: readonly Sql[], and = " AND "): Sql {
  return conditions.length === 0 ? sql`true` : join(conditions, and);
}

export function anyOf(conditions: readonly Sql[]): Sql {
  return conditions.length === 0 ? sql`false` : sql`(${join(conditions, " OR ")})`;
}

export function timestamp(epochMs: number): Sql {
  const text = new Date(epochMs)
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000)?Z$/, "");
  return sql`CAST(${text} AS TIMESTAMP)`;
}
