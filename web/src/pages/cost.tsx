import { query, verbRows } from "../data/api.ts";
import { formatCount, formatDuration, formatInFull, formatShare, formatUsd } from "../data/format.ts";
import type { Row } from "../data/json.ts";
import { useKeys } from "../data/keys.ts";
import { taskLink } from "../data/links.ts";
import { useLoad } from "../data/load.ts";
import { choiceOfSpan, fixedChoice, type Range, rangeChoiceOf, resolveRange } from "../data/range.ts";
import { change, linkHere, oneOf, useRoute, useSharedAs } from "../data/route.ts";
import { sql } from "../data/sql.ts";
import { seriesColour } from "../data/theme.ts";
import { Buckets, parseTime, SECOND } from "../data/time.ts";
import { Bytes, Duration, Usd } from "../parts/amounts.tsx";
import { Chart } from "../parts/chart.tsx";
import { Segmented } from "../parts/controls.tsx";
import { Facts, Meter, Section, useTitle } from "../parts/layout.tsx";
import { Listing, type ListingColumn } from "../parts/listing.tsx";
import type { PlotData } from "../parts/plot.ts";
import { openRangePicker, RangePicker } from "../parts/range-picker.tsx";
import { TableLinks } from "../parts/runs.tsx";
import { Empty, Loaded } from "../parts/states.tsx";

const BARS_MAX = 90;
const NAMED_MAX = 7;
const RUNS = { name: "system.service_tracker", kind: "view", timeColumn: "started", columns: [] };
const GROUPINGS = [
  ["service", "Everything"],
  ["task", "By task"],
  ["table", "By table"],
] as const;

type Grouping = (typeof GROUPINGS)[number][0];

const NO_TABLE = "(no table)";
const nameOf = (row: Row, by: Grouping) => row.text(by) || NO_TABLE;
const usdOf = (row: Row, by: Grouping) => row.number(by === "table" ? "own_usd" : "usd");
const periodOf = (range: Range) => ({ since_ms: range.from, until_ms: range.to ?? range.span.to });

/** The dearest get a colour each, and the rest share one. */
async function loadPlot(range: Range, by: Grouping, names: string[], signal: AbortSignal): Promise<PlotData> {
  const { step, first, starts } = new Buckets(range.span, BARS_MAX, SECOND);
  const rows = await verbRows("cost", { by, ...periodOf(range), every_ms: step }, signal);
  const labels = names.length > NAMED_MAX ? [...names.slice(0, NAMED_MAX), "others"] : names;
  const series = labels.map((label, index) => ({ label, colour: colourOf(index), values: starts.map(() => 0) }));
  const ranks = new Map(names.map((name, index) => [name, Math.min(index, NAMED_MAX)]));
  for (const row of rows) {
    const values = series[ranks.get(nameOf(row, by)) ?? -1]?.values;
    const bucket = ((parseTime(row.text("time")) ?? first) - first) / step;
    if (values && bucket in values) values[bucket] = (values[bucket] ?? 0) + row.number("usd");
  }
  return { xs: starts, isTime: true, barWidth: step, series };
}

function colourOf(rank: number): string {
  return rank < NAMED_MAX ? seriesColour(rank) : "bar-rest";
}

function usdColumn(title: string, key: string): ListingColumn<Row> {
  return { title, kind: "number", cell: (row) => <Usd value={row.number(key)} /> };
}

function columnsFor(by: Grouping, rows: Row[]): ListingColumn<Row>[] {
  const greatest = Math.max(...rows.map((row) => row.number("share")), Number.MIN_VALUE);
  const share: ListingColumn<Row>[] = [
    { title: "Share", kind: "number", cell: (row) => formatShare(row.number("share")) },
    {
      title: "",
      kind: "bar",
      cell: (row) => <Meter share={row.number("share") / greatest} colour={colourOf(rows.indexOf(row))} />,
    },
  ];
  if (by === "table") {
    const name = (row: Row) =>
      row.has("table") ? <a href={linkHere({ table: row.text("table") })}>{row.text("table")}</a> : NO_TABLE;
    return [
      { title: "Table", cell: name },
      usdColumn("Own", "own_usd"),
      ...share,
      usdColumn("Upstream", "upstream_usd"),
      usdColumn("Own and upstream", "total_usd"),
      usdColumn("Storage a month", "storage_usd_per_month"),
    ];
  }
  return [
    {
      title: by === "task" ? "Task" : "Service",
      cell: (row) => (by === "task" ? <a href={taskLink(row.text(by))}>{row.text(by)}</a> : row.text(by)),
    },
    usdColumn("Cost", "usd"),
    ...share,
    { title: "Runs", kind: "number", cell: (row) => formatCount(row.number("runs")) },
    { title: "CPU", kind: "number", cell: (row) => <Duration ms={row.number("cpu_seconds") * SECOND} /> },
    { title: "Read", kind: "number", cell: (row) => <Bytes value={row.number("bytes_read")} /> },
    { title: "Written", kind: "number", cell: (row) => <Bytes value={row.number("bytes_written")} /> },
    { title: "Requests", kind: "number", cell: (row) => formatCount(row.number("object_requests")) },
  ];
}

const UPSTREAM_COLUMNS: ListingColumn<Row>[] = [
  { title: "Table", kind: "wide", cell: (row) => <TableLinks names={[row.text("table")]} /> },
  usdColumn("Its own cost", "own_usd"),
  { title: "Part passed on", kind: "number", cell: (row) => formatShare(row.number("fraction")) },
  usdColumn("Cost here", "usd"),
];

function Upstream({ table, range }: { table: string; range: Range }) {
  const parts = useLoad([table, range], (signal) => verbRows("cost", { table, ...periodOf(range) }, signal));
  return (
    <Section title={`What ${table} cost to make`} aside={<a href={linkHere({ table: null })}>Close</a>}>
      <Loaded from={parts}>
        {(rows) => <Listing items={rows} columns={UPSTREAM_COLUMNS} none="Nothing, in this time range." />}
      </Loaded>
    </Section>
  );
}

function Rates() {
  const rates = useLoad("rates", (signal) => query(sql`FROM system.rates`, signal));
  const facts = (rows: Row[]) =>
    rows.map((row) => [row.text("resource"), `$${formatInFull(row.number("usd"))} / ${row.text("unit")}`]);
  return (
    <Section
      title="Rates"
      aside={
        <span>
          Examples until you set your own with <code>UPDATE system.rates</code>
        </span>
      }
    >
      <Loaded from={rates}>{(rows) => <Facts of={Object.fromEntries(facts(rows))} />}</Loaded>
    </Section>
  );
}

export function CostPage() {
  const { params } = useRoute();
  const grouping = oneOf(params.get("by"), ["service", "task", "table"]);
  // All time at first, as in `ingot cost` and on the pipeline.
  const choice = { ...rangeChoiceOf(params), from: params.get("from") ?? "all" };
  const table = params.get("table");
  useTitle("Cost");
  useKeys({ t: openRangePicker });
  const cost = useLoad([grouping, choice], async (signal) => {
    const by = grouping;
    const range = await resolveRange(RUNS, choice, signal);
    const rows = (await verbRows("cost", { by, ...periodOf(range) }, signal)).sort(
      (a, b) => usdOf(b, by) - usdOf(a, by),
    );
    const plot = await loadPlot(
      range,
      by,
      rows.map((row) => nameOf(row, by)),
      signal,
    );
    return { by, range, rows, plot, total: rows.reduce((sum, row) => sum + usdOf(row, by), 0) };
  });
  useSharedAs(cost.data && !cost.isLoading ? { ...fixedChoice(choice, cost.data.range) } : null);
  return (
    <>
      <div className="toolbar">
        <Segmented
          label="Grouping"
          value={grouping}
          options={GROUPINGS}
          onChange={(by) => change({ by, table: null })}
        />
        <span className="spacer" />
        <RangePicker value={choice} hasNewestDay={false} onChange={(next) => change({ ...next })} />
      </div>
      <div className="page" aria-busy={cost.isLoading}>
        <Loaded from={cost}>
          {({ by, range, rows, plot, total }) => (
            <>
              {total === 0 ? (
                <Empty title="Nothing has cost anything in this time range">
                  <p>Landings, tasks, writes and upkeep are metered, and priced at the rates below.</p>
                </Empty>
              ) : (
                <>
                  <Section
                    title={`${formatUsd(total)} ${by === "task" ? "for all tasks" : "in all"}`}
                    aside={`$${formatInFull(total)} unrounded · ${formatDuration(plot.barWidth ?? 0)} a bar`}
                  >
                    <Chart
                      label="Cost over time"
                      data={plot}
                      height={220}
                      format={formatUsd}
                      onSelect={(span) => change({ ...choiceOfSpan(span) })}
                    />
                  </Section>
                  {table && <Upstream table={table} range={range} />}
                  <Section title={`Cost by ${by}`}>
                    <Listing items={rows} columns={columnsFor(by, rows)} none="" />
                  </Section>
                </>
              )}
              <Rates />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
