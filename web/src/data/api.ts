// The server's routes. Paths are relative, so that the pages also work below a proxy's prefix.

import { type Json, JsonObject, objectIn, objectsOf, parseJson, type Row } from "./json.ts";
import type { Sql } from "./sql.ts";
import { token, tokenPrompt } from "./token.ts";

export class ApiError extends Error {
  /** HTTP's; 0 if there was no reply, or only part of one. */
  readonly status: number;
  /** It was refused because it writes and was sent as read-only, though the token may write. */
  readonly isHeldBack: boolean;

  constructor(status: number, message: string, isHeldBack = false) {
    super(message);
    this.status = status;
    this.isHeldBack = isHeldBack;
  }
}

export function isForbidden(error: unknown): boolean {
  return error instanceof ApiError && error.status === 403;
}

export function isHeldBack(error: unknown): boolean {
  return error instanceof ApiError && error.isHeldBack;
}

/** A POST, or without a body a GET. */
export async function request(route: string, body: object | null, signal?: AbortSignal): Promise<Response> {
  const secret = token.get();
  const headers = { "Content-Type": "application/json", ...(secret && { Authorization: `Bearer ${secret}` }) };
  const response = await fetch(`api/v1/${route}`, {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(0, "The server does not answer. Is ingot serve running?");
  });
  if (response.ok) return response;
  if (response.status === 401 && secret === token.get()) tokenPrompt.set(secret ? "refused" : "missing");
  const message = objectIn(await response.text())?.text("message");
  throw new ApiError(
    response.status,
    message || `The server answered ${response.status} ${response.statusText}.`,
    response.headers.has("Ingot-Writes"),
  );
}

/** The reply's lines, in batches as they arrive. Throws if it breaks off, with the server's reason if it gave one. */
export async function* linesOf(response: Response, signal?: AbortSignal): AsyncGenerator<string[]> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  try {
    while (reader) {
      const { done, value } = await reader.read().catch((error) => {
        throw signal?.aborted ? error : new ApiError(0, "The connection broke before the reply was complete.");
      });
      if (done) return;
      const lines = value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      const failure = lines.find((line) => line.startsWith("error: "));
      yield lines.filter((line) => line && line !== failure);
      if (failure) throw new ApiError(0, failure.slice("error: ".length));
    }
  } finally {
    reader?.cancel().catch(() => {});
  }
}

export function parseRow(line: string): Row {
  const row = parseJson(line);
  if (!(row instanceof JsonObject)) throw new ApiError(0, "The server sent something other than a row.");
  return row;
}

export function warningOf(response: Response): string | null {
  return response.headers.get("Ingot-Warning");
}

/** Read-only, since the SQL may hold a condition from a link that somebody else wrote. */
export async function queryWithWarning(select: Sql, signal?: AbortSignal) {
  const response = await request("query", { ...select.bound(), format: "ndjson", read_only: true }, signal);
  const rows: Row[] = [];
  for await (const lines of linesOf(response, signal)) for (const line of lines) rows.push(parseRow(line));
  return { rows, warning: warningOf(response) };
}

export async function query(select: Sql, signal?: AbortSignal): Promise<Row[]> {
  return (await queryWithWarning(select, signal)).rows;
}

type Verb = "impact" | "logs" | "graph" | "cost" | "status" | "rejects/retry" | "rejects/dismiss";

async function answerOf(verb: Verb, options: object, signal?: AbortSignal): Promise<Json> {
  return parseJson(await (await request(verb, options, signal)).text());
}

export async function verbRows(verb: Verb, options: object, signal?: AbortSignal): Promise<Row[]> {
  return objectsOf(await answerOf(verb, options, signal));
}

export async function verbObject(verb: Verb, options: object, signal?: AbortSignal): Promise<JsonObject> {
  return objectIn(await answerOf(verb, options, signal)) ?? new JsonObject();
}
