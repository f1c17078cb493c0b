import type { Row } from "../../data/json.ts";
import { parseTime } from "../../data/time.ts";

export interface SpanNode {
  row: Row;
  id: string;
  depth: number;
  /** In milliseconds, from the start of the trace. */
  start: number;
  duration: number;
  /** It names a parent that is not among the stored spans. */
  isOrphan: boolean;
  logs: TimedLog[];
}

export interface TimedLog {
  row: Row;
  start: number;
}

export interface Trace {
  /** Each parent before its children, and those by their start. */
  spans: SpanNode[];
  logs: TimedLog[];
  services: string[];
  startedMs: number;
  /** From the first span's start to the last one's end. Logs may lie outside it. */
  duration: number;
  /** Rows that were sent again, and are left out. */
  repeats: number;
}

/** An id of only zeros stands for none. */
export function isRealId(id: string): boolean {
  return /[^0]/.test(id);
}

/** Equal for the copies of a record that was sent twice. Two logs may look alike, unless their time is a fine one. */
function identityOf(row: Row, index: number): string {
  if (row.text("signal") === "span") {
    return isRealId(row.text("span_id")) ? `${row.text("span_id")} ${row.text("kind")} ${nanosOf(row)}` : `${index}`;
  }
  const told = ["time_unix_nano", "span_id", "resource", "severity_number", "body", "attributes"];
  return nanosOf(row) % 1_000_000_000n > 0 && row.has("time_unix_nano")
    ? JSON.stringify(told.map((key) => row.text(key)))
    : `${index}`;
}

// Epoch nanoseconds do not fit a double, so only differences become numbers.
function nanosOf(row: Row): bigint {
  const sent = row.text("start_time_unix_nano") || row.text("time_unix_nano");
  return sent ? BigInt(sent) : BigInt(parseTime(row.text("timestamp")) ?? 0) * 1_000_000n;
}

function inTreeOrder(spans: SpanNode[]): SpanNode[] {
  const ids = new Set(spans.map((span) => span.id));
  const children = Map.groupBy(spans, (span) => span.row.text("parent_span_id"));
  const roots = spans.filter((span) => !ids.has(span.row.text("parent_span_id")));
  for (const root of roots) root.isOrphan = isRealId(root.row.text("parent_span_id"));
  const ordered = new Set<SpanNode>();
  // Spans that name each other as parents have no root, and come last.
  const pending = [...roots, ...spans].reverse().map((span) => ({ span, depth: 0 }));
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { span, depth } = next;
    if (ordered.has(span)) continue;
    span.depth = depth;
    ordered.add(span);
    const below = span.id ? (children.get(span.id) ?? []) : [];
    children.delete(span.id);
    for (const child of below.toReversed()) pending.push({ span: child, depth: depth + 1 });
  }
  return [...ordered];
}

export function traceOf(stored: Row[]): Trace {
  const rows = [...Map.groupBy(stored, identityOf).values()].flatMap((copies) => copies.slice(0, 1));
  const timed = rows.map((row) => ({ row, nanos: nanosOf(row) })).sort((a, b) => Number(a.nanos - b.nanos));
  const first = (timed.find(({ row }) => row.text("signal") === "span") ?? timed[0])?.nanos ?? 0n;
  const placed = timed.map(({ row, nanos }) => ({ row, start: Number(nanos - first) / 1e6 }));
  const logs = placed.filter(({ row }) => row.text("signal") === "log");
  const logsOfSpan = Map.groupBy(logs, ({ row }) => row.text("span_id"));
  const spans = placed
    .filter(({ row }) => row.text("signal") === "span")
    .map(({ row, start }): SpanNode => {
      const id = row.text("span_id");
      const duration = Math.max(row.number("duration_ns") / 1e6, 0);
      return { row, id, start, duration, depth: 0, isOrphan: false, logs: logsOfSpan.get(id) ?? [] };
    });
  return {
    spans: inTreeOrder(spans),
    logs,
    services: [...new Set(placed.map(({ row }) => row.text("service_name")))],
    startedMs: Number(first / 1_000_000n),
    duration: Math.max(0, ...spans.map((span) => span.start + span.duration)),
    repeats: stored.length - rows.length,
  };
}
