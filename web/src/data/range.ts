// The time range of a view, which is `from` and `to` in its URL.

import { query } from "./api.ts";
import type { Table } from "./catalog.ts";
import { allOf, type Sql, sql, table } from "./sql.ts";
import { epochMsOf, newestFirst, type TableTime, timeOf } from "./table-time.ts";
import { clampTime, DAY, isoTime, MINUTE, parseMoment, parseTime, SECOND, type Span } from "./time.ts";

/** Each end is a time or a duration ago. `from` may be "all"; without it the range is the newest day of the data. */
export interface RangeChoice {
  from: string;
  to: string;
}

export interface Range {
  /** The bounds to filter by; a missing one is open. */
  from?: number;
  to?: number;
  /** What a chart should cover. */
  span: Span;
  now: number;
}

export function rangeChoiceOf(params: URLSearchParams): RangeChoice {
  return { from: params.get("from") ?? "", to: params.get("to") ?? "" };
}

export function choiceOfSpan(span: Span): RangeChoice {
  return { from: isoTime(Math.floor(span.from)), to: isoTime(Math.ceil(span.to)) };
}

/** The choice with times in the place of "now" and of ages, so that it means the same tomorrow. */
export function fixedChoice(choice: RangeChoice, range: Range, end = range.span.to): RangeChoice {
  const isFixed = (text: string) => parseTime(text) !== null;
  return {
    from: isFixed(choice.from) ? choice.from : range.from === undefined ? "all" : isoTime(range.from),
    to: isFixed(choice.to) ? choice.to : isoTime(range.to ?? end),
  };
}

export function notAMoment(text: string): string {
  return `“${text}” is neither a time, such as 2026-03-01 12:00, nor an age, such as 15m.`;
}

function momentOf(text: string, now: number): number {
  const ms = parseMoment(text, now);
  if (ms === null) throw new Error(notAMoment(text));
  return clampTime(ms);
}

/** The times of the oldest and the newest row. Ordered reading opens only a segment or two for each. */
async function extentOf(rows: Sql, time: TableTime, where: Sql, now: number, signal?: AbortSignal): Promise<Span> {
  const end = (order: Sql) =>
    sql`(SELECT ${epochMsOf(time, now, sql`moment`)} FROM (SELECT ${time.value} FROM ${rows} WHERE ${where}
          ORDER BY ${order} LIMIT 1) AS found(moment))`;
  const [row] = await query(sql`SELECT ${end(time.value)} AS oldest, ${end(newestFirst(time))} AS newest`, signal);
  return { from: clampTime(row?.numberOrNull("oldest") ?? now), to: clampTime(row?.numberOrNull("newest") ?? now) + 1 };
}

export async function resolveRange(
  of: Table,
  choice: RangeChoice,
  signal?: AbortSignal,
  where = sql`true`,
  rows = table(of.name),
) {
  const now = Date.now();
  const to = choice.to ? momentOf(choice.to, now) : undefined;
  const ranged = (from: number | undefined, span: Span): Range => ({ from, to, span, now });
  const time = timeOf(of);
  if (!time) return ranged(undefined, { from: now - MINUTE, to: now });
  if (choice.from && choice.from !== "all") {
    const from = momentOf(choice.from, now);
    if (from >= (to ?? now)) throw new Error("The time range ends before it begins.");
    return ranged(from, { from, to: to ?? now });
  }
  const extent = await extentOf(rows, time, where, now, signal);
  // One row from a wrong clock must not push all the others out of the newest day.
  const end = to ?? (choice.from !== "all" && extent.to > now + DAY && extent.from < now ? now : extent.to);
  const from = choice.from !== "all" && end - DAY > extent.from ? end - DAY : undefined;
  return ranged(from, { from: from ?? Math.min(extent.from, end - SECOND), to: end });
}

export function rangeConditions(of: Table, range: Range): Sql[] {
  const time = timeOf(of);
  if (!time) return [];
  const { from, to, now } = range;
  const bounds = [
    ...(from === undefined ? [] : [sql`${time.value} >= ${time.bound(from)}`]),
    ...(to === undefined ? [] : [sql`${time.value} < ${time.bound(to)}`]),
  ];
  // Unpublished rows count as arriving now. Other rows without a time are in "all time".
  const takesUntimed = time.isNowIfNull ? (from ?? now) <= now && now <= (to ?? now) : from === undefined;
  return takesUntimed && bounds.length > 0 ? [sql`(${allOf(bounds)} OR ${time.value} IS NULL)`] : bounds;
}
