import { CircleAlert } from "lucide-react";
import { query } from "../../data/api.ts";
import { counted, formatCount, formatDuration } from "../../data/format.ts";
import { stringify } from "../../data/json.ts";
import { useKeys } from "../../data/keys.ts";
import { exploreLink, whyLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { change, useRoute } from "../../data/route.ts";
import { sql, table } from "../../data/sql.ts";
import { seriesColour } from "../../data/theme.ts";
import { formatTime } from "../../data/time.ts";
import { Duration } from "../../parts/amounts.tsx";
import { OneLine, whyColumn, widthOfText } from "../../parts/cells.tsx";
import { CopyButton } from "../../parts/controls.tsx";
import { focusGrid, Grid, type GridColumn } from "../../parts/grid.tsx";
import { asRecord, JsonView } from "../../parts/json-view.tsx";
import { Badge, Drawer, Heading, Swatch, useTitle } from "../../parts/layout.tsx";
import { Empty, Loaded, Warning } from "../../parts/states.tsx";
import { LEVEL_COLUMN } from "../explore/columns.tsx";
import { levelOf } from "../explore/levels.ts";
import { isRealId, type SpanNode, type TimedLog, type Trace, traceOf } from "./tree.ts";

const ROWS_MAX = 10_000;
const INDENTS_MAX = 12;

const hasFailed = (span: SpanNode) => span.row.text("status_code") === "error";

function waterfallColumns(trace: Trace): GridColumn<SpanNode>[] {
  const percent = (ms: number) => `${(ms / (trace.duration || 1)) * 100}%`;
  const colourOf = (span: SpanNode) => seriesColour(trace.services.indexOf(span.row.text("service_name")));
  const name = (span: SpanNode) => (
    <span className="span-name" style={{ paddingLeft: Math.min(span.depth, INDENTS_MAX) * 14 }}>
      <Swatch colour={colourOf(span)} />
      <span className="muted">{span.row.text("service_name")}</span>
      <span className="clipped">{span.row.text("name")}</span>
      {hasFailed(span) && <CircleAlert className="bad" aria-label="failed" />}
      {span.isOrphan && <span className="warn">parent missing</span>}
    </span>
  );
  const bar = (span: SpanNode) => (
    <span className="track">
      <span
        className="span-bar"
        style={{
          left: percent(span.start),
          width: percent(span.duration),
          background: `var(--${hasFailed(span) ? "bar-bad" : colourOf(span)})`,
        }}
      />
      {span.logs
        .filter(({ start }) => start >= 0 && start <= trace.duration)
        .map(({ row, start }, index) => (
          <span
            key={index}
            className={`log-mark ${levelOf(row).tone}`}
            style={{ left: percent(start) }}
            title={row.text("body")}
          />
        ))}
    </span>
  );
  const scale = (
    <span className="scale">
      {[0, 0.25, 0.5, 0.75, 1].map((share) => (
        <span key={share}>{formatDuration(trace.duration * share)}</span>
      ))}
    </span>
  );
  return [
    { title: "span", width: 360, cell: name },
    { title: "took", width: 84, className: "number", cell: (span) => <Duration ms={span.duration} /> },
    { title: scale, width: 300, grows: true, cell: bar },
  ];
}

function logColumns(tableName: string): GridColumn<TimedLog>[] {
  const why = whyColumn((row) => whyLink({ name: tableName, kind: "telemetry", columns: [] }, row));
  return [
    {
      title: "at",
      width: widthOfText(10),
      className: "number muted",
      cell: (log) => (
        <>
          {log.start >= 0 && "+"}
          <Duration ms={log.start} />
        </>
      ),
    },
    { ...LEVEL_COLUMN, cell: (log) => LEVEL_COLUMN.cell(log.row) },
    { title: "service", width: widthOfText(12), cell: (log) => log.row.text("service_name") },
    { title: "log message", width: 240, grows: true, cell: (log) => <OneLine value={log.row.get("body")} /> },
    { ...why, cell: (log) => why.cell(log.row) },
  ];
}

function TraceView({ tableName, id, trace }: { tableName: string; id: string; trace: Trace }) {
  const { params } = useRoute();
  const { spans, logs } = trace;
  const openSpan = spans.findIndex((span) => span.id === params.get("span"));
  const openLog = params.has("log") ? Number(params.get("log")) : -1;
  const opened = (logs[openLog] ?? spans[openSpan])?.row;
  const why = opened && whyLink({ name: tableName, kind: "telemetry", columns: [] }, opened);
  const failures = spans.filter(hasFailed).length;
  const close = () => change({ span: null, log: null }, "replace");
  useKeys({ j: focusGrid, k: focusGrid });
  return (
    <div className="split">
      <div className="column">
        <div className="toolbar">
          <Heading kind="Trace" name={spans[0]?.row.text("name") || id}>
            {failures > 0 && <Badge tone="bad">{counted(failures, "failed span")}</Badge>}
          </Heading>
          <span className="muted">
            {formatTime(trace.startedMs, "ms")} ·{" "}
            {spans.length > 0 && (
              <>
                <Duration ms={trace.duration} /> ·{" "}
              </>
            )}
            {counted(spans.length, "span")}
            {trace.repeats > 0 && ` · ${counted(trace.repeats, "repeat")} left out`}
          </span>
          <span className="spacer" />
          <CopyButton label="Copy the trace's id" text={() => id} />
          <a href={exploreLink(tableName, sql`trace_id = ${id}`)}>Open in Explore</a>
        </div>
        {spans.length + logs.length + trace.repeats >= ROWS_MAX && (
          <Warning>These are the first {formatCount(ROWS_MAX)} spans and logs of the trace.</Warning>
        )}
        <div className="waterfall" style={{ flexBasis: spans.length > 0 ? (spans.length + 2) * 26 : undefined }}>
          {spans.length === 0 ? (
            <p className="none">No span of this trace is stored, only logs.</p>
          ) : (
            <Grid
              label="Spans"
              items={spans}
              columns={waterfallColumns(trace)}
              opened={openSpan}
              onOpen={(index) => change({ span: spans[index]?.id, log: null }, "replace")}
            />
          )}
        </div>
        <div className="trace-logs">
          {logs.length === 0 ? (
            <p className="none">No log record carries this trace's id.</p>
          ) : (
            <Grid
              label="Logs"
              items={logs}
              columns={logColumns(tableName)}
              opened={logs[openLog] ? openLog : -1}
              onOpen={(index) => change({ log: index, span: null }, "replace")}
            />
          )}
        </div>
      </div>
      {opened && (
        <Drawer
          title={logs[openLog] ? "Log" : "Span"}
          onClose={close}
          actions={
            <>
              {why && (
                <a className="button" href={why}>
                  Why
                </a>
              )}
              <CopyButton label="Copy as JSON" text={() => stringify(opened, "  ")} />
            </>
          }
        >
          <JsonView value={asRecord(opened)} />
        </Drawer>
      )}
    </div>
  );
}

export function TracePage() {
  const { params } = useRoute();
  const tableName = params.get("table") ?? "telemetry";
  const id = (params.get("id") ?? "").toLowerCase();
  useTitle(id, "Trace");
  const loaded = useLoad(isRealId(id) ? [tableName, id] : null, async (signal) =>
    traceOf(
      await query(sql`FROM ${table(tableName)} WHERE trace_id = ${id} ORDER BY timestamp LIMIT ${ROWS_MAX}`, signal),
    ),
  );
  if (!isRealId(id)) {
    return (
      <Empty title="No such trace">
        <p>An id that is empty or all zeros means that a record belongs to no trace.</p>
      </Empty>
    );
  }
  return (
    <Loaded from={loaded}>
      {(trace) =>
        trace.spans.length + trace.logs.length === 0 ? (
          <Empty title="No such trace">
            <p>
              No row of {tableName} has the trace id <code>{id}</code>. It may be in another table, or have expired.
            </p>
          </Empty>
        ) : (
          <TraceView tableName={tableName} id={id} trace={trace} />
        )
      }
    </Loaded>
  );
}
