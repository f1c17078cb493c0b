// Draws a result. Its first column is the x axis, and its numeric columns are the values.

import { useMemo } from "react";
import { counted, formatCount } from "../../data/format.ts";
import { ExactNumber, type Json, type Row, stringify, textOf } from "../../data/json.ts";
import { seriesColour } from "../../data/theme.ts";
import { parseTime } from "../../data/time.ts";
import { OneLine } from "../../parts/cells.tsx";
import { Chart } from "../../parts/chart.tsx";
import { Meter } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { LINES_MAX, type PlotData, type Series } from "../../parts/plot.ts";
import { Empty, Warning } from "../../parts/states.tsx";

export function cellAt(row: Row, index: number): Json {
  return row.members[index]?.[1] ?? null;
}

function numberAt(row: Row, index: number): number | null {
  const value = cellAt(row, index);
  return value instanceof ExactNumber ? Number(value.text) : null;
}

function xOf(row: Row): number | null {
  return numberAt(row, 0) ?? parseTime(textOf(cellAt(row, 0)));
}

const indexesOf = (items: readonly unknown[]) => items.map((_, index) => index);
const keyOf = (row: Row, columns: number[]) => JSON.stringify(columns.map((index) => stringify(cellAt(row, index))));

/**
 * The columns that split the rows into lines, so that a line has one row for each x. Text columns always do. Where that
 * is not enough, so do numbers, such as a status: those with the fewest values first. Null if no choice will do.
 */
function splittingOf(rows: Row[], names: string[], numeric: number[]): number[] | null {
  const splitting = indexesOf(names).filter((index) => index > 0 && !numeric.includes(index));
  const placesWith = (columns: number[]) => new Set(rows.map((row) => `${xOf(row)} ${keyOf(row, columns)}`)).size;
  let places = placesWith(splitting);
  if (places === rows.length) return splitting;
  const counts = new Map(numeric.map((index) => [index, new Set(rows.map((row) => keyOf(row, [index]))).size]));
  for (const index of numeric.toSorted((a, b) => (counts.get(a) ?? 0) - (counts.get(b) ?? 0))) {
    const more = placesWith([...splitting, index]);
    const leavesValues = numeric.some((other) => other !== index && !splitting.includes(other));
    if (more === places || !leavesValues) continue;
    splitting.push(index);
    places = more;
  }
  return places === rows.length ? splitting.sort((a, b) => a - b) : null;
}

/** The x values, with one more in each stretch that lacks rows, at which the lines break. */
function axisOf(rows: Row[], isTime: boolean): { xs: number[]; isRegular: boolean } {
  const xs = [...new Set(rows.map((row) => xOf(row) ?? 0))].sort((a, b) => a - b);
  const steps = xs.slice(1).map((x, index) => x - (xs[index] ?? 0));
  const sorted = steps.toSorted((a, b) => a - b);
  const [least = 0, usual = 0] = [sorted[0], sorted[(sorted.length - 1) >> 1]];
  const isRegular = least === usual && steps.every((step) => step % least === 0);
  const isGap = (step = 0) => isTime && step > usual * (isRegular ? 1 : 4);
  return { xs: xs.flatMap((x, index) => (isGap(steps[index]) ? [x, x + usual] : [x])), isRegular };
}

function linesOf(rows: Row[], names: string[], numeric: number[], splitting: number[]) {
  const measured = numeric.filter((index) => !splitting.includes(index));
  const isTime = rows.every((row) => numberAt(row, 0) === null);
  const { xs, isRegular } = axisOf(rows, isTime);
  const used = new Set(rows.map(xOf));
  const groups = [...Map.groupBy(rows, (row) => keyOf(row, splitting)).values()];
  const lines = groups.flatMap((members) => measured.map((index) => ({ members, index })));
  const series = lines.slice(0, LINES_MAX).map(({ members, index }, place): Series => {
    const byX = new Map(members.map((row) => [xOf(row), row]));
    const group = splitting.map((column) => {
      const text = textOf(cellAt(members[0] as Row, column));
      return numeric.includes(column) ? `${names[column]} ${text}` : text;
    });
    const cells = xs.map((x) => byX.get(x));
    // On a regular axis a missing row is a gap. On any other, the lines merely have their own times.
    const missing = (x = 0) => (isRegular || !used.has(x) ? null : undefined);
    return {
      label: [group.join(", "), (measured.length > 1 || group.length === 0) && names[index]].filter(Boolean).join(": "),
      colour: seriesColour(place),
      values: cells.map((row, at) => (row ? numberAt(row, index) : missing(xs[at]))),
      texts: cells.map((row) => row && textOf(cellAt(row, index))),
    };
  });
  const drawn = new Set(lines.slice(0, LINES_MAX).map(({ members }) => members));
  const plot: PlotData = { xs, isTime, series };
  return { plot, count: lines.length, rowsDrawn: [...drawn].reduce((sum, members) => sum + members.length, 0) };
}

interface Shape {
  rows: Row[];
  names: string[];
  numeric: number[];
}

function Lines({ rows, names, numeric }: Shape) {
  const placed = useMemo(() => rows.filter((row) => xOf(row) !== null), [rows]);
  const lines = useMemo(() => {
    const splitting = splittingOf(placed, names, numeric);
    return splitting && linesOf(placed, names, numeric, splitting);
  }, [placed, names, numeric]);
  if (!lines) {
    return (
      <>
        <Warning>
          Several rows have the same {names[0]}, so they make no lines. Group by it, to get one row for each.
        </Warning>
        <Bars rows={rows} names={names} numeric={numeric} />
      </>
    );
  }
  const isUnplaceable = (row: Row, index: number) => cellAt(row, index) !== null && numberAt(row, index) === null;
  const unplaceable = placed.flatMap((row) => numeric.filter((index) => isUnplaceable(row, index))).length;
  const omissions = [
    unplaceable > 0 && `Not drawn, as no finite number: ${counted(unplaceable, "value")}.`,
    lines.count > LINES_MAX && `These are the first ${LINES_MAX} of ${counted(lines.count, "line")}.`,
    placed.length < rows.length && `${names[0]} is NULL in ${counted(rows.length - placed.length, "row")}.`,
  ].filter(Boolean);
  return (
    <>
      {omissions.length > 0 && (
        <Warning>
          {omissions.join(" ")} The chart has {formatCount(lines.rowsDrawn)} of {counted(rows.length, "row")}.
        </Warning>
      )}
      <Chart label="The result as lines" data={lines.plot} height={380} />
    </>
  );
}

function Bars({ rows, names, numeric }: Shape) {
  const columns = names.flatMap((title, index): ListingColumn<Row>[] => {
    const cell = (row: Row) => <OneLine value={cellAt(row, index)} />;
    if (!numeric.includes(index)) return [{ title, cell }];
    const size = (row: Row) => numberAt(row, index) ?? 0;
    const least = rows.reduce((most, row) => Math.min(most, size(row)), 0);
    const extent = rows.reduce((most, row) => Math.max(most, size(row)), 0) - least || 1;
    const bar = (row: Row) => (
      <Meter share={size(row) / extent} zero={-least / extent} colour={seriesColour(numeric.indexOf(index))} />
    );
    return [
      { title, kind: "number", cell },
      { title: "", kind: "bar", cell: bar },
    ];
  });
  return <Listing items={rows} columns={columns} none="" />;
}

export function ResultChart({ rows }: { rows: Row[] }) {
  const shape = useMemo(() => {
    const names = rows[0]?.members.map(([name]) => name) ?? [];
    const isNumeric = (index: number) => index > 0 && rows.some((row) => numberAt(row, index) !== null);
    const hasAxis =
      rows.every((row) => xOf(row) !== null || cellAt(row, 0) === null) && rows.some((row) => xOf(row) !== null);
    return { names, numeric: indexesOf(names).filter(isNumeric), hasAxis };
  }, [rows]);
  if (shape.numeric.length === 0) {
    return (
      <Empty title="Nothing to chart">
        <p>Select a time, a number or a name first, and then one or more numbers.</p>
      </Empty>
    );
  }
  return (
    <div className="page plain">
      {shape.hasAxis ? <Lines rows={rows} {...shape} /> : <Bars rows={rows} {...shape} />}
    </div>
  );
}
