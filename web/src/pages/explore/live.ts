import { useEffect, useEffectEvent, useState, useSyncExternalStore } from "react";
import { ApiError, linesOf, parseRow, query, request } from "../../data/api.ts";
import type { Row } from "../../data/json.ts";
import { asError } from "../../data/load.ts";
import { allOf, type Sql } from "../../data/sql.ts";
import { rowsSql, type Scope } from "./queries.ts";
import { conditionsOf } from "./search.ts";

export const LIVE_FIRST_ROWS = 200;
const KEPT_ROWS = 5000;
const DRAW_EVERY_MS = 150;
const AGAIN_MS = 2000;

export interface Live {
  /** The last to arrive is first. */
  rows: Row[];
  isConnected: boolean;
  error?: Error;
}

const NOTHING_YET: Live = { rows: [], isConnected: false };

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/** Each connection begins with the last rows again, so a break leaves neither a gap nor repeats in the list. */
async function follow(table: string, where: string, signal: AbortSignal, show: (live: Live) => void): Promise<void> {
  let lines: string[] = [];
  let rows: Row[] = [];
  let timer: number | undefined;
  const draw = () => {
    timer = undefined;
    rows = [...lines.reverse().map(parseRow), ...rows].slice(0, KEPT_ROWS);
    lines = [];
    show({ rows, isConnected: true });
  };
  try {
    const response = await request("tail", { table, where, rows: LIVE_FIRST_ROWS }, signal);
    timer = window.setTimeout(draw, DRAW_EVERY_MS);
    for await (const batch of linesOf(response, signal)) {
      lines = lines.concat(batch).slice(-KEPT_ROWS);
      timer ??= window.setTimeout(draw, DRAW_EVERY_MS);
    }
    throw new ApiError(0, "The server ended the stream.");
  } finally {
    clearTimeout(timer);
  }
}

/** A view's rows do not arrive one by one, so it is asked for its newest each time. */
async function look(select: Sql, signal: AbortSignal, show: (live: Live) => void): Promise<void> {
  show({ rows: await query(select, signal), isConnected: true });
}

/** What tells one live search from another. */
export function liveKeyOf({ table, search }: Scope): string {
  return JSON.stringify([table.name, search]);
}

/** Follows the rows that a search selects, whatever their time. With a null scope it does nothing. */
export function useLive(scope: Scope | null): Live {
  const [live, setLive] = useState({ ...NOTHING_YET, key: "" });
  // A browser has six connections to a server, which tabs in the background would use up.
  const isHidden = useSyncExternalStore(onVisibilityChange, () => document.hidden);
  const key = scope && !isHidden ? liveKeyOf(scope) : null;
  const read = useEffectEvent(async (signal: AbortSignal, show: (live: Live) => void) => {
    if (!scope) return;
    const { table, search, range } = scope;
    if (!table.isSampled) return follow(table.name, String(allOf(conditionsOf(table, search))), signal, show);
    return look(rowsSql({ ...scope, range: { span: range.span, now: range.now } }, LIVE_FIRST_ROWS), signal, show);
  });

  useEffect(() => {
    if (key === null) return;
    const abort = new AbortController();
    let timer: number | undefined;
    const connect = async () => {
      try {
        await read(abort.signal, (next) => setLive({ ...next, key }));
      } catch (error) {
        if (abort.signal.aborted) return;
        setLive(({ rows }) => ({ rows, isConnected: false, error: asError(error), key }));
        if (error instanceof ApiError && error.status >= 400 && error.status < 429) return;
      }
      if (!abort.signal.aborted) timer = window.setTimeout(connect, AGAIN_MS);
    };
    connect();
    return () => {
      abort.abort();
      clearTimeout(timer);
      setLive({ ...NOTHING_YET, key: "" });
    };
  }, [key]);

  return live.key === key ? live : NOTHING_YET;
}
