import { createContext, use } from "react";
import type { Row } from "./json.ts";
import type { Loading } from "./load.ts";

/** The rows of `ingot status`, which the frame of the page keeps fresh. */
export const StatusContext = createContext<Loading<Row[]>>({ isLoading: true });

export function useStatus(): Loading<Row[]> {
  return use(StatusContext);
}

export type Tone = "good" | "warn" | "bad" | "busy" | "quiet";

const TONES = new Map<string, Tone>([
  ["ok", "good"],
  ["succeeded", "good"],
  ["running", "busy"],
  ["behind", "busy"],
  ["throttled", "warn"],
  ["suspended", "warn"],
  ["failing", "bad"],
  ["failed", "bad"],
  ["died", "bad"],
  ["damaged", "bad"],
]);

/** Of a task's state or a run's status. */
export function toneOf(state: string): Tone {
  return TONES.get(state) ?? "quiet";
}

export function failuresIn(status: Row[]): Row[] {
  const hasFailed = (row: Row) => row.text("kind") === "job" || toneOf(row.text("state")) === "bad";
  return status.filter((row) => row.text("kind") !== "receiver" && hasFailed(row));
}
