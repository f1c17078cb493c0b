// Amounts that are shown to three digits. One that has more is underlined, and tells them all when pointed at.

import { formatBytes, formatDuration, formatInFull, formatUsd } from "../data/format.ts";

function Amount({ text, inFull }: { text: string; inFull: string }) {
  const digitsOf = (number: string) => number.replace(/\D/g, "").replace(/^0+|0+$/g, "");
  return digitsOf(text) === digitsOf(inFull) ? text : <abbr title={inFull}>{text}</abbr>;
}

export function Usd({ value }: { value: number }) {
  return <Amount text={formatUsd(value)} inFull={`$${formatInFull(value)}`} />;
}

export function Bytes({ value }: { value: number }) {
  return <Amount text={formatBytes(value)} inFull={`${formatInFull(value)} bytes`} />;
}

export function Duration({ ms }: { ms: number }) {
  return <Amount text={formatDuration(ms)} inFull={`${formatInFull(ms)} ms`} />;
}
