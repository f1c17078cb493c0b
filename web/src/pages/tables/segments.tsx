// A table's segments, each as a bar over the time that its rows cover.

import { query } from "../../data/api.ts";
import type { Table } from "../../data/catalog.ts";
import { counted, formatBytes, formatCount } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { runLink, sqlLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { type Sql, sql } from "../../data/sql.ts";
import { seriesColour } from "../../data/theme.ts";
import { Buckets, clampTime, DAY, formatTime, SECOND, type Span } from "../../data/time.ts";
import { Bytes } from "../../parts/amounts.tsx";
import { Legend } from "../../parts/chart.tsx";
import { Section } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { timeTick } from "../../parts/plot.ts";
import { RunLink } from "../../parts/runs.tsx";
import { Loaded } from "../../parts/states.tsx";

const SEGMENTS_MAX = 2000;
const LANES_MAX = 16;
const LANE_PX = 16;
// As a share of the whole width: the least that a bar takes, so that one of a single instant can be seen.
const BAR_MIN = 0.005;

interface Segment extends Span {
  row: Row;
}

function segmentsSql(table: Table): Sql {
  const index = table.columns.findIndex((column) => column.name === table.timeColumn);
  // Bounds are kept by field id, which is a column's position: a date's in days, and a timestamp's in microseconds.
  const toMs = table.columns[index]?.type === "DATE" ? sql`* ${DAY}` : sql`// 1000`;
  const bound = (end: number) => sql`TRY_CAST(bounds->>${`$."${index + 1}"[${end}]`} AS HUGEINT) ${toMs}`;
  const [from, to] = table.timeColumn === "ingest_ms" ? [sql`first_version`, sql`version`] : [bound(0), bound(1)];
  return sql`SELECT ${from} AS from_ms, ${to} AS to_ms,
       level, rows, bytes, index_bytes, tid, object_key
  FROM system.segments WHERE table_name = ${table.name}
 ORDER BY to_ms DESC LIMIT ${SEGMENTS_MAX}`;
}

const levelName = (level: number) => (level === 0 ? "as written" : `merged ${level === 1 ? "once" : `${level} times`}`);

function Timeline({ segments }: { segments: Segment[] }) {
  const [first, last] = [Math.min(...segments.map(({ from }) => from)), Math.max(...segments.map(({ to }) => to))];
  const margin = Math.max((last - first) * 0.03, SECOND);
  const span = { from: first - margin, to: last + margin };
  const place = (ms: number) => (ms - span.from) / (span.to - span.from);
  const { starts, step } = new Buckets(span, 9);
  const laneEnds: number[] = [];
  const bars = segments
    .toSorted((a, b) => a.from - b.from)
    .map((segment) => {
      const left = place(segment.from);
      const width = Math.max(place(segment.to) - left, BAR_MIN);
      const free = laneEnds.findIndex((end) => end <= left);
      const lane =
        free >= 0 ? free : laneEnds.length < LANES_MAX ? laneEnds.length : laneEnds.indexOf(Math.min(...laneEnds));
      laneEnds[lane] = left + width;
      return { ...segment, left, width, lane };
    });
  const levels = [...new Set(segments.map(({ row }) => row.number("level")))].sort((a, b) => a - b);
  return (
    <figure className="timeline-frame" aria-label="Segments over time">
      <div className="timeline" style={{ height: Math.max(laneEnds.length, 2) * LANE_PX + 30 }}>
        {starts
          .filter((tick) => tick >= span.from)
          .map((tick) => (
            <span key={tick} className="tick" style={{ left: `${place(tick) * 100}%` }}>
              <span>{timeTick(tick, step)}</span>
            </span>
          ))}
        {bars.map(({ row, from, to, left, width, lane }) => (
          <a
            key={row.text("object_key")}
            className="segment"
            tabIndex={-1}
            href={runLink(row.text("tid"))}
            title={`${formatTime(from)} to ${formatTime(to)}\n${counted(row.number("rows"), "row")}, ${formatBytes(row.number("bytes"))}`}
            style={{
              left: `${left * 100}%`,
              width: `${width * 100}%`,
              top: lane * LANE_PX + 4,
              background: `var(--${seriesColour(row.number("level"))})`,
            }}
          >
            <span className="unseen">{row.text("object_key")}</span>
          </a>
        ))}
      </div>
      <Legend series={levels.map((level) => ({ label: levelName(level), colour: seriesColour(level) }))} />
    </figure>
  );
}

const timeCell = (key: string) => (row: Row) => (row.has(key) ? formatTime(row.number(key)) : "no time");

const COLUMNS: ListingColumn<Row>[] = [
  { title: "From", cell: timeCell("from_ms") },
  { title: "To", cell: timeCell("to_ms") },
  { title: "Rows", kind: "number", cell: (row) => formatCount(row.number("rows")) },
  { title: "Size", kind: "number", cell: (row) => <Bytes value={row.number("bytes")} /> },
  {
    title: "Index",
    kind: "number",
    cell: (row) => (row.number("index_bytes") ? <Bytes value={row.number("index_bytes")} /> : "none"),
  },
  { title: "Written by", cell: (row) => <RunLink tid={row.text("tid")} /> },
  { title: "File", kind: "wide", cell: (row) => <span className="mono muted one-line">{row.text("object_key")}</span> },
];

export function Segments({ table }: { table: Table }) {
  const select = segmentsSql(table);
  const loaded = useLoad(select, (signal) => query(select, signal));
  const aside = (
    <>
      {loaded.data?.length === SEGMENTS_MAX && `The newest ${formatCount(SEGMENTS_MAX)}`}
      <a href={sqlLink(select)}>Open in SQL</a>
    </>
  );
  return (
    <Section title={`Segments, by ${table.timeColumn}`} aside={aside}>
      <Loaded from={loaded}>
        {(rows) => {
          const timed = rows
            .filter((row) => row.has("from_ms") && row.has("to_ms"))
            .map((row) => ({ row, from: clampTime(row.number("from_ms")), to: clampTime(row.number("to_ms")) }));
          return (
            <>
              {timed.length > 0 && <Timeline segments={timed} />}
              <Listing items={rows} columns={COLUMNS} none="No rows have been committed yet." shownAtFirst={5} />
            </>
          );
        }}
      </Loaded>
    </Section>
  );
}
