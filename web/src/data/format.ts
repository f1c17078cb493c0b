import { DAY, HOUR, MINUTE, SECOND } from "./time.ts";

const whole = new Intl.NumberFormat("en-US");
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const sixDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 });
const fifteenDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 15 });

export function formatCount(count: number): string {
  return whole.format(count);
}

export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** For the ticks of an axis, which are round. */
export function formatShort(value: number): string {
  const size = Math.abs(value);
  return size >= 1e15 || (size > 0 && size < 1e-4) ? value.toExponential(1) : short.format(value);
}

function inUnits(value: number, units: readonly [number, string][]): string {
  const [size, name] = units.findLast(([least]) => Math.abs(value) >= least) ?? units[0] ?? [1, ""];
  const amount = value / size;
  return `${Math.abs(amount) >= 1000 ? whole.format(Math.round(amount)) : threeDigits.format(amount)} ${name}`;
}

export function formatBytes(bytes: number): string {
  return inUnits(
    bytes,
    ["B", "kB", "MB", "GB", "TB", "PB"].map((name, power) => [1000 ** power, name]),
  );
}

const DURATION_UNITS: [number, string][] = [
  [1e-6, "ns"],
  [1e-3, "µs"],
  [1, "ms"],
  [SECOND, "s"],
  [MINUTE, "min"],
  [HOUR, "h"],
  [DAY, "d"],
];

export function formatDuration(ms: number): string {
  return ms === 0 ? "0 ms" : inUnits(ms, DURATION_UNITS);
}

export function formatAge(ms: number): string {
  if (ms < 2 * SECOND) return "just now";
  const unit = [DAY, HOUR, MINUTE].find((size) => ms >= size) ?? SECOND;
  return `${formatExactDuration(Math.floor(ms / unit) * unit)} ago`;
}

/** A setting, in the largest unit that loses nothing. */
export function formatExactDuration(ms: number): string {
  const [size, name] = DURATION_UNITS.findLast(([each]) => each >= 1 && ms % each === 0) ?? [1, "ms"];
  return `${formatCount(ms / size)} ${name}`;
}

/** As `ingot cost` has them: three digits, however small, and at least the cents. */
export function formatUsd(usd: number): string {
  if (usd === 0) return "$0";
  const digits = Math.min(Math.max(2 - Math.floor(Math.log10(usd)), 2), 12);
  return `$${usd.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

/** All the digits that a double has, less the noise that sums leave in its last two. */
export function formatInFull(value: number): string {
  return (Number.isInteger(value) ? whole : fifteenDigits).format(value);
}

/** A number as SQL gave it, with all its digits and with commas between its thousands. */
export function formatDecimal(text: string): string {
  return text.replace(/\d+/, (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** A computed value, to six digits and at least its whole part, with "≈" where that is not all. */
export function formatValue(value: number): string {
  const text = Math.abs(value) >= 1e5 ? whole.format(Math.round(value)) : sixDigits.format(value);
  return Math.abs(Number(text.replaceAll(",", "")) - value) > Math.abs(value) * 1e-14 ? `≈ ${text}` : text;
}

export function formatShare(share: number): string {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

export function shortened(text: string, characters: number): string {
  return text.length > characters ? `${text.slice(0, characters - 1)}…` : text;
}

/** A run's id begins with its time, so its end tells it from its neighbours. */
export function shortId(id: string): string {
  return id.length > 12 ? `…${id.slice(-8)}` : id;
}
