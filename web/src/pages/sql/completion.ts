import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { sql as sqlLanguage } from "@codemirror/lang-sql";
import { syntaxTree } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { query } from "../../data/api.ts";
import { column, sql, table } from "../../data/sql.ts";
import { dialect } from "../../parts/sql-text.tsx";

/** The columns of each table and view, with their types. */
export type Schema = Map<string, [name: string, type: string][]>;

// These are not in system.columns.
const SYSTEM_TABLES = `alerts closed_rejects columns commits deleted_tables erasures job_steps nodes query_log rates
  rejects seals segments service_tracker sources streams tables tasks triggers views`;

export async function loadSchema(signal: AbortSignal): Promise<Schema> {
  const [columns, views] = await Promise.all([
    query(sql`SELECT table_name, column_name, column_type FROM system.columns ORDER BY table_name, position`, signal),
    query(sql`SELECT view_name FROM system.views WHERE NOT automatic ORDER BY 1`, signal),
  ]);
  const schema: Schema = new Map();
  for (const [name, rows] of Map.groupBy(columns, (row) => row.text("table_name"))) {
    schema.set(
      name,
      rows.map((row) => [row.text("column_name"), row.text("column_type")]),
    );
  }
  for (const view of views) schema.set(view.text("view_name"), []);
  for (const name of SYSTEM_TABLES.split(/\s+/)) schema.set(`system.${name}`, []);
  return schema;
}

const described = new WeakMap<Schema, Map<string, Promise<[string, string][]>>>();

/** Views and system tables are described when they are first wanted. */
export function columnsOf(schema: Schema, name: string): Promise<[string, string][]> {
  const listed = schema.get(name) ?? [];
  if (listed.length > 0) return Promise.resolve(listed);
  const known = described.get(schema) ?? new Map<string, Promise<[string, string][]>>();
  const columns =
    known.get(name) ??
    query(sql`DESCRIBE ${table(name)}`).then(
      (rows) => rows.map((row): [string, string] => [row.text("column_name"), row.text("column_type")]),
      () => [],
    );
  described.set(schema, known.set(name, columns));
  return columns;
}

/** Offers every table by its whole name, and the columns of the tables that the text names. */
async function complete(schema: Schema, context: CompletionContext): Promise<CompletionResult | null> {
  if (/String|Comment|QuotedIdentifier/.test(syntaxTree(context.state).resolveInner(context.pos, -1).name)) return null;
  const typed = context.matchBefore(/[\w.]*/) ?? { from: context.pos, text: "" };
  if (/^\d/.test(typed.text) || (!typed.text && !context.explicit)) return null;
  const names = [...schema.keys()];
  const prefix = typed.text.slice(0, typed.text.lastIndexOf(".") + 1).toLowerCase();
  const wantsTable = context.matchBefore(/\b(from|join|into|update|describe)\s+[\w.]*/i) !== null;
  const tables = names.map(
    (name): Completion => ({ label: name, apply: String(table(name)), detail: "table", boost: 1 }),
  );
  if (wantsTable || (prefix && names.some((name) => name.startsWith(prefix))))
    return { from: typed.from, options: tables };

  const text = context.state.doc.toString().toLowerCase().replaceAll('"', "");
  const words = new Set(text.split(/[^\w.]+/));
  const named = names.filter((name) => words.has(name) || (/[^\w.]/.test(name) && text.includes(name)));
  const columns = new Map((await Promise.all(named.map((name) => columnsOf(schema, name)))).flat());
  const options = [...columns].map(([label, type]) => ({
    label,
    apply: String(column(label)),
    detail: type,
    boost: 2,
  }));
  return { from: typed.from + prefix.length, options };
}

export function languageFor(schema: Schema | undefined): Extension {
  const autocomplete = (context: CompletionContext) => (schema ? complete(schema, context) : null);
  return [sqlLanguage({ dialect, upperCaseKeywords: true }), dialect.language.data.of({ autocomplete })];
}
