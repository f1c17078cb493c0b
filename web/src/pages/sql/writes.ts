// The scripts that this browser has run to change the lake, so that none is repeated unawares.

import { recall, remember } from "../../data/store.ts";

const WRITES_MAX = 200;

export interface PastWrite {
  startedMs: number;
  /** What the server said of each statement. */
  messages: string[];
  /** `unknown` until the server's last word has come. */
  outcome: "done" | "stopped" | "unknown";
  /** Only a selected part of the text was run. */
  isPart?: boolean;
}

/** FNV-1a. The text itself may hold secrets, and is not kept. */
function keyOf(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text.trim()))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash.toString(36);
}

function recallAll(): [string, PastWrite][] {
  return JSON.parse(recall("localStorage", "writes") ?? "[]");
}

export function pastWriteOf(text: string): PastWrite | undefined {
  return new Map(recallAll()).get(keyOf(text));
}

/** Returns what keeps the record of this text up to date; given nothing, that restores the one before. */
export function recorderOf(text: string): (write?: PastWrite) => void {
  const [key, before] = [keyOf(text), pastWriteOf(text)];
  return (write = before) => {
    const others = recallAll().filter(([each]) => each !== key);
    remember(
      "localStorage",
      "writes",
      JSON.stringify([...(write ? [[key, write]] : []), ...others].slice(0, WRITES_MAX)),
    );
  };
}
