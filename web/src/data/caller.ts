// What the server says of whoever uses the pages.

import { createContext, use } from "react";
import { request } from "./api.ts";
import { JsonObject, objectIn } from "./json.ts";

export interface Caller {
  /** Empty until the server admits the caller. */
  scope: string;
  /** The names and patterns that a narrowed token is for; empty for any other. */
  tables: string[];
  /** How a command on the lake's machine begins. */
  ingot: string;
}

export function shellWord(text: string): string {
  return /^[\w./:@%+,-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function callerOf(told: JsonObject): Caller {
  // Left to itself, the command would make a new lake wherever it is run. This way the shell refuses it.
  const lake = told.has("lake") ? shellWord(told.text("lake")) : `"\${INGOT_LAKE:?set it to the --lake of the server}"`;
  const catalog = told.get("needs_catalog")
    ? ` --catalog "\${INGOT_CATALOG:?set it to the --catalog of the server}"`
    : "";
  return { scope: told.text("scope"), tables: told.texts("tables"), ingot: `ingot --lake ${lake}${catalog}` };
}

export async function loadCaller(signal: AbortSignal): Promise<Caller> {
  return callerOf(objectIn(await (await request("caller", null, signal)).text()) ?? new JsonObject());
}

export const CallerContext = createContext<Caller | undefined>(undefined);

const UNKNOWN = callerOf(new JsonObject());

export function useCaller(): Caller {
  return use(CallerContext) ?? UNKNOWN;
}

export function mayWriteAnywhere({ scope, tables }: Caller): boolean {
  return (scope === "write" || scope === "admin") && tables.length === 0;
}
