// What `line_time(entry->>PATH, …)` reads in a line. Live's rows come as they are stored, with no computed column, so
// the pages must read it too. This follows src/base/json/path.cc and src/base/core/time.cc, and a test compares them.

import { type Json, JsonObject, textOf, unwrap } from "./json.ts";
import { MINUTE, parseTime, SECOND } from "./time.ts";

const STEP = /[.[]"((?:\\.|[^"\\])*)"\]?|\['((?:\\.|[^'\\])*)'\]|\[#?(-?\d+)\]|\.([^.[]+)/gs;
const TIMESTAMP =
  /^(\d{4}-\d\d-\d\d)[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d|60)(?:[.,](\d+))?)? ?(?:Z|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?$/i;
const EPOCH_SECONDS_MIN = 10n ** 8n;
const BIGINT_MAX = 2n ** 63n - 1n;

/** Keys, and indexes of arrays. The server has checked the path. */
function stepsOf(path: string): (string | number)[] {
  if (!/^\$[.[]/.test(path)) return [path];
  return [...path.matchAll(STEP)].map(([, doubleQuoted, singleQuoted, index, bare]) =>
    index ? Number(index) : (bare ?? (doubleQuoted ?? singleQuoted ?? "").replace(/\\(.)/gs, "$1")),
  );
}

function stepInto(value: Json, step: string | number): Json {
  if (typeof step === "number") return Array.isArray(value) ? (value.at(step) ?? null) : null;
  return value instanceof JsonObject ? value.get(step) : null;
}

const thousandthsOf = (fraction: string) => Number(fraction.slice(0, 3).padEnd(3, "0"));

export function parseTimestamp(text: string): number | null {
  const [, day, hour, minute, second = 0, fraction = "", sign, zoneHours = 0, zoneMinutes = 0] =
    TIMESTAMP.exec(text) ?? [];
  const start = day ? parseTime(`${day} ${hour}:${minute}`) : null;
  if (start === null) return null;
  const offset = (sign === "-" ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes)) * MINUTE;
  return start - offset + Number(second) * SECOND + thousandthsOf(fraction);
}

/** Seconds, milliseconds, microseconds or nanoseconds: the number's size tells which. */
export function parseEpochTime(text: string): number | null {
  const [, digits = "0", fraction = ""] = /^(\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  const whole = BigInt(digits);
  if (whole < EPOCH_SECONDS_MIN || whole > BIGINT_MAX) return null;
  if (whole < 10n ** 11n) return Number(whole) * SECOND + thousandthsOf(fraction);
  return Number(whole < 10n ** 14n ? whole : whole < 10n ** 17n ? whole / 1000n : whole / 1_000_000n);
}

/** Null if the line has no time at that path. */
export function timeInLine(line: Json, path: string): number | null {
  const text = textOf(stepsOf(path).reduce(stepInto, unwrap(line)));
  return parseTimestamp(text) ?? parseEpochTime(text);
}
