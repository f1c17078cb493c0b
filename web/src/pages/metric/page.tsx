import { useState } from "react";
import { describeTable, type Table } from "../../data/catalog.ts";
import { counted, formatCount, formatExactDuration, formatInFull } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { useKeys } from "../../data/keys.ts";
import { sqlLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { choiceOfSpan, fixedChoice, type Range, rangeChoiceOf, resolveRange } from "../../data/range.ts";
import { change, link, linkHere, oneOf, useRoute, useSharedAs } from "../../data/route.ts";
import { sql } from "../../data/sql.ts";
import { Chart } from "../../parts/chart.tsx";
import { Segmented, Select } from "../../parts/controls.tsx";
import { Heading, Section, Swatch, useTitle } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { openRangePicker, RangePicker } from "../../parts/range-picker.tsx";
import { Empty, Loaded, Warning } from "../../parts/states.tsx";
import { encodeFilter } from "../explore/search.ts";
import {
  type Choice,
  type Line,
  type Lines,
  listGroupings,
  listMetrics,
  loadLines,
  MEASURES,
  METRICS_MAX,
  measuresOf,
} from "./series.ts";

const isBeyondBuckets = (text = "") => /^[>≤]/.test(text);

/** `pick` chooses among the steps that have a value. */
function statistic(
  title: string,
  pick: (steps: { value: number; text?: string }[]) => { text?: string } | undefined,
): ListingColumn<Line> {
  const cell = ({ values, texts }: Line) =>
    pick(values.flatMap((value, index) => (typeof value === "number" ? [{ value, text: texts[index] }] : [])))?.text;
  return { title, kind: "number", cell };
}

function inOrder<T extends { value: number; text?: string }>(steps: T[]): T[] {
  const side = ({ text }: T) => (text?.startsWith(">") ? 1 : 0);
  return steps.toSorted((a, b) => side(a) - side(b) || a.value - b.value);
}

const LINE_COLUMNS: ListingColumn<Line>[] = [
  {
    title: "Line",
    kind: "wide",
    cell: (line) => (
      <>
        <Swatch colour={line.colour} /> {line.label}
      </>
    ),
  },
  statistic("Least", (steps) => inOrder(steps).at(0)),
  statistic("Greatest", (steps) => inOrder(steps).at(-1)),
  statistic("Latest", (steps) => steps.at(-1)),
];

const TOTAL_COLUMN: ListingColumn<Line> = {
  title: "Counted",
  kind: "number",
  cell: (line) => formatInFull(line.total),
};

const metricParams = (metric: Row) => ({
  name: metric.text("name"),
  unit: metric.text("unit"),
  type: metric.text("type"),
});

function LinesCard({ lines: { plot, all, step, measure, baselines }, metric }: { lines: Lines; metric: Row }) {
  const unit = metric.text("unit");
  const isCount = measure === "rate" && metric.text("type") !== "sum";
  const about = [
    all.length > plot.series.length && `The ${plot.series.length} highest of ${counted(all.length, "line")} are drawn`,
    measure === "rate" ? `${isCount ? "values" : unit} per second`.trim() : unit,
    `${formatExactDuration(step)} a step`,
  ];
  const hasValues = all.some((line) => line.total !== 0 || line.texts.some(Boolean));
  return (
    <Section title={metric.text("description") || MEASURES[measure]} aside={about.filter(Boolean).join(" · ")}>
      {hasValues ? (
        <>
          <Chart
            label={metric.text("name")}
            data={plot}
            height={360}
            hasLegend={false}
            onSelect={(span) => change({ ...choiceOfSpan(span) })}
          />
          {all.some((line) => line.texts.some(isBeyondBuckets)) && (
            <Warning>
              In some steps the {MEASURES[measure]} lies beyond the histogram's buckets. The line is then drawn at their
              bound. To see how far beyond it is, give the histogram wider buckets.
            </Warning>
          )}
          <Listing items={all} columns={measure === "rate" ? [...LINE_COLUMNS, TOTAL_COLUMN] : LINE_COLUMNS} none="" />
        </>
      ) : (
        <p className="none">Nothing to draw: no point in this range says what was added to the one before it.</p>
      )}
      {hasValues && baselines > 0 && (
        <p className="none">
          {formatCount(baselines)} of the series had begun to count before their first stored point, and are counted
          from that point on.
        </p>
      )}
    </Section>
  );
}

function MetricChart({ table, range, metric }: { table: Table; range: Range; metric: Row }) {
  const { params } = useRoute();
  const name = metric.text("name");
  const measures = measuresOf(metric);
  const measure = oneOf(params.get("show"), measures);
  const choice: Choice = { table, range, metric, measure, by: params.get("by") ?? "service" };
  const lines = useLoad(choice, (signal) => loadLines(choice, signal));
  const groupings = useLoad([name, range], (signal) => listGroupings(choice, signal));
  const points = encodeFilter({ field: ["name"], value: name, isNegated: false });
  const facts = [metric.text("type").replace("_", " "), metric.text("unit"), counted(metric.number("points"), "point")];
  return (
    <div className="page">
      <Heading kind="Metric" name={name}>
        <span className="muted">{facts.filter(Boolean).join(" · ")}</span>
      </Heading>
      <div className="buttons">
        <Segmented
          label="Show"
          value={measure}
          options={measures.map((each) => [each, MEASURES[each]])}
          onChange={(show) => change({ show })}
        />
        <Select
          label="Lines"
          value={choice.by}
          options={[["service", "By service"], ["none", "One line"], ...(groupings.data ?? [])]}
          onChange={(by) => change({ by })}
        />
        <span className="spacer" />
        <a href={link("explore", { table: table.name, signal: "metric", f: points, ...rangeChoiceOf(params) })}>
          Data points
        </a>
        {lines.data && <a href={sqlLink(lines.data.select)}>Open in SQL</a>}
      </div>
      <Loaded from={lines}>{(data) => <LinesCard lines={data} metric={metric} />}</Loaded>
    </div>
  );
}

function MetricList({ metrics, chosen }: { metrics: Row[]; chosen?: Row }) {
  const [wanted, setWanted] = useState("");
  const matching = metrics.filter((metric) => metric.text("name").toLowerCase().includes(wanted.toLowerCase()));
  return (
    <aside className="sidebar" aria-label="Metrics">
      <input
        aria-label="Find a metric"
        placeholder="Find a metric"
        onChange={(event) => setWanted(event.target.value)}
      />
      {matching.map((metric, index) => {
        const { name, unit, type } = metricParams(metric);
        const namesakes = metrics.filter((each) => each.text("name") === name);
        const apart = [unit || "no unit", namesakes.some((each) => each.text("type") !== type) && type];
        return (
          <a
            key={index}
            className="item clipped"
            title={name}
            href={linkHere({ name, unit, type, show: null, by: null })}
            aria-current={metric === chosen}
          >
            {name} {namesakes.length > 1 && <span className="muted">{apart.filter(Boolean).join(", ")}</span>}
          </a>
        );
      })}
      {metrics.length === METRICS_MAX && <p className="none">These are the first {formatCount(METRICS_MAX)}.</p>}
    </aside>
  );
}

export function MetricPage() {
  const { params } = useRoute();
  const tableName = params.get("table") ?? "telemetry";
  const name = params.get("name");
  const choice = rangeChoiceOf(params);
  useTitle(name, "Metric");
  useKeys({ t: openRangePicker });
  const loaded = useLoad([tableName, choice, name], async (signal) => {
    const table = await describeTable(tableName, signal);
    const points = name === null ? sql`signal = 'metric'` : sql`signal = 'metric' AND name = ${name}`;
    const range = await resolveRange(table, choice, signal, points);
    return { table, range, metrics: await listMetrics(table, range, signal) };
  });
  const isChosen = (metric: Row) =>
    Object.entries(metricParams(metric)).every(([key, value]) => !params.has(key) || params.get(key) === value);
  const metric = loaded.data?.metrics.find(isChosen);
  const settled = !loaded.isLoading && loaded.data;
  useSharedAs(settled ? { ...(metric && metricParams(metric)), ...fixedChoice(choice, settled.range) } : null);
  return (
    <>
      <div className="toolbar">
        <span>
          <a href={link("explore", { table: tableName, ...choice })}>{tableName}</a>
          <span className="muted"> / </span>Metrics
        </span>
        <span className="spacer" />
        <RangePicker value={choice} onChange={(next) => change({ ...next })} />
      </div>
      <Loaded from={loaded}>
        {({ table, range, metrics }) => {
          return (
            <div className="split">
              {metrics.length > 0 && <MetricList metrics={metrics} chosen={metric} />}
              {metric ? (
                <MetricChart key={JSON.stringify(metricParams(metric))} table={table} range={range} metric={metric} />
              ) : (
                <Empty
                  title={
                    name === null ? "No metrics in this time range" : "This metric has no points in this time range"
                  }
                >
                  <p>OpenTelemetry SDKs send metrics to /v1/metrics on this server.</p>
                </Empty>
              )}
            </div>
          );
        }}
      </Loaded>
    </>
  );
}
