// Times are epoch milliseconds, and always shown in UTC, as Ingot's SQL has them.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const TIME = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::\d\d)?)?)?$/i;
const EARLIEST = Date.parse("0001-01-01T00:00:00Z");
const LATEST = Date.parse("9999-12-31T00:00:00Z");

export interface Span {
  from: number;
  to: number;
}

/** A date or a timestamp as SQL prints it, or RFC 3339. */
export function parseTime(text: string): number | null {
  const [, day, clock = "00:00", zone = "Z"] = TIME.exec(text.trim()) ?? [];
  const ms = Date.parse(`${day}T${clock}${zone.length === 3 ? `${zone}:00` : zone.toUpperCase()}`);
  if (!day || !Number.isFinite(ms)) return null;
  // Date.parse takes February 30 for a day in March.
  return new Date(day).toISOString().startsWith(day) ? ms : null;
}

export function parseDuration(text: string): number | null {
  const [, amount, unit = ""] = /^(\d{1,5})(ms|s|m|h|d)$/.exec(text.trim()) ?? [];
  return amount ? Number(amount) * (UNITS[unit] ?? 0) : null;
}

/** A time, or a duration ago, as on the command line. */
export function parseMoment(text: string, now: number): number | null {
  const ago = parseDuration(text);
  return ago === null ? parseTime(text) : now - ago;
}

export function clampTime(ms: number): number {
  return Math.min(Math.max(ms, EARLIEST), LATEST);
}

export function isoTime(ms: number): string {
  return new Date(clampTime(ms)).toISOString().replace(".000Z", "Z");
}

export function formatTime(ms: number, precision: "day" | "minute" | "second" | "ms" = "second"): string {
  const length = { day: 10, minute: 16, second: 19, ms: 23 }[precision];
  return new Date(clampTime(ms)).toISOString().slice(0, length).replace("T", " ");
}

const STEPS = [
  ...[1, 10, 100, 250, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 30].map((count) => count * DAY),
].sort((a, b) => a - b);

/** Round steps that cover a span. */
export class Buckets {
  readonly step: number;
  readonly starts: number[];
  readonly first: number;

  constructor(span: Span, countMax: number, stepMin = 1) {
    const least = Math.max((span.to - span.from) / countMax, stepMin);
    this.step = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
    this.first = Math.floor(span.from / this.step) * this.step;
    const length = Math.max(1, Math.ceil((span.to - this.first) / this.step));
    this.starts = Array.from({ length }, (_, index) => this.first + index * this.step);
  }
}
