// Runs a script, and keeps its results and messages as they arrive.

import { useCallback, useEffect, useRef, useState } from "react";
import { ApiError, isHeldBack, linesOf, parseRow, request } from "../../data/api.ts";
import type { Row } from "../../data/json.ts";
import { asError } from "../../data/load.ts";
import { type PastWrite, pastWriteOf, recorderOf } from "./writes.ts";

const ROWS_MAX = 100_000;
const CHARACTERS_MAX = 100_000_000;
const DRAW_EVERY_MS = 100;

export interface Script {
  text: string;
  /** All that the editor had, if `text` is only a part of it. */
  whole?: string;
}

/** Whether a script that changes the lake is run. */
type Writing = "never" | "once" | "again";

export interface Execution extends Script {
  /** `cut` is a result that passed what a page can hold. `held` is a write that was not run. */
  state: "running" | "done" | "cancelled" | "cut" | "failed" | "held";
  /** One for each SELECT. */
  results: Row[][];
  /** What the command line would say, such as the rows that each statement wrote. */
  notes: string[];
  warnings: string[];
  elapsedMs: number;
  writes?: boolean;
  /** The reply broke off, so more may have been committed than the notes tell. */
  isUnsure?: boolean;
  pastWrite?: PastWrite;
  error?: Error;
}

class Runner {
  private readonly execution: Execution;
  private readonly show: (execution: Execution) => void;
  private readonly id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  private readonly abort = new AbortController();
  private readonly startedMs = Date.now();
  private stoppedAs?: "cancelled" | "cut";
  private rows = 0;
  private characters = 0;

  constructor(script: Script, show: (execution: Execution) => void) {
    this.execution = { ...script, state: "running", results: [], notes: [], warnings: [], elapsedMs: 0 };
    this.show = show;
  }

  get isWriting(): boolean {
    return this.execution.state === "running" && this.execution.writes === true;
  }

  isRunning(text: string): boolean {
    return this.execution.state === "running" && this.execution.text === text;
  }

  /** It is sent as read-only first. The server refuses a write before any statement runs, and so tells it for one. */
  async run(writing: Writing): Promise<void> {
    const { execution } = this;
    const timer = setInterval(() => this.draw(), DRAW_EVERY_MS);
    this.draw();
    try {
      await this.send(true).catch((error) => (isHeldBack(error) ? this.write(writing) : Promise.reject(error)));
      if (execution.state === "running") execution.state = this.stoppedAs === "cut" ? "cut" : "done";
    } catch (error) {
      execution.state = this.stoppedAs ?? "failed";
      if (!this.stoppedAs) execution.error = asError(error);
    } finally {
      clearInterval(timer);
      this.draw();
    }
  }

  /** The server cancels a query whose client has left. A write's client stays, to hear what was committed. */
  stop(as: "cancelled" | "cut" = "cancelled"): void {
    this.stoppedAs ??= as;
    if (this.isWriting) request("query/cancel", { id: this.id }).catch(() => this.abort.abort());
    else this.abort.abort();
  }

  private async write(writing: Writing): Promise<void> {
    const { execution } = this;
    const pastWrite = pastWriteOf(execution.text);
    if (writing === "never" || (writing === "once" && pastWrite)) {
      Object.assign(execution, { state: "held", pastWrite });
      return;
    }
    execution.writes = true;
    const [ofText, ofWhole] = [execution.text, execution.whole].map((text) => (text ? recorderOf(text) : undefined));
    const record = (outcome?: PastWrite["outcome"]) => {
      const write = outcome && { startedMs: this.startedMs, messages: execution.notes, outcome };
      ofText?.(write);
      ofWhole?.(write && { ...write, isPart: true });
    };
    record("unknown");
    try {
      await this.send(false, () => record("unknown"));
      record("done");
    } catch (error) {
      execution.isUnsure = !(error instanceof ApiError) || error.status === 0 || error.status >= 500;
      record(execution.isUnsure ? "unknown" : execution.notes.length > 0 ? "stopped" : undefined);
      throw error;
    }
  }

  private async send(isReadOnly: boolean, onNote?: () => void): Promise<void> {
    const { signal } = this.abort;
    const body = { sql: this.execution.text, format: "events", read_only: isReadOnly, id: this.id };
    for await (const lines of linesOf(await request("query", body, signal), signal)) {
      for (const line of lines) this.take(line, onNote);
    }
  }

  private take(line: string, onNote?: () => void): void {
    const { results, notes, warnings } = this.execution;
    if (line.startsWith('{"row":')) {
      this.characters += line.length;
      if (++this.rows <= ROWS_MAX && this.characters <= CHARACTERS_MAX)
        results.at(-1)?.push(parseRow(line).object("row"));
      else if (!this.stoppedAs) this.stop("cut");
      return;
    }
    const event = parseRow(line);
    if (event.has("error")) throw new ApiError(400, event.text("error"));
    if (event.has("columns")) results.push([]);
    if (event.has("warning")) warnings.push(event.text("warning"));
    if (event.has("note")) {
      notes.push(event.text("note"));
      onNote?.();
    }
  }

  private draw(): void {
    const { execution } = this;
    this.show({
      ...execution,
      results: execution.results.map((rows) => [...rows]),
      elapsedMs: Date.now() - this.startedMs,
    });
  }
}

export function useExecution() {
  const [execution, setExecution] = useState<Execution | null>(null);
  const current = useRef<Runner>(null);
  const cancel = () => current.current?.stop();
  // A write goes on when its page is left, and its outcome is recorded.
  const leave = useCallback(() => {
    if (!current.current?.isWriting) current.current?.stop();
  }, []);
  useEffect(() => leave, [leave]);

  const run = async (script: Script, writing: Writing) => {
    if (current.current?.isRunning(script.text) && writing !== "never") return;
    leave();
    const runner: Runner = new Runner(script, (state) => current.current === runner && setExecution(state));
    current.current = script.text.trim() ? runner : null;
    if (current.current) await runner.run(writing);
    else setExecution(null);
  };
  return { execution, run, cancel };
}
