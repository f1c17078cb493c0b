// Ingot's charts in uPlot's terms.

import uPlot from "uplot";
import { resolveColour } from "../data/theme.ts";
import { DAY, formatTime, MINUTE, SECOND, type Span } from "../data/time.ts";

export const LINES_MAX = 8;

export interface Series {
  label: string;
  /** The name of a colour in the style sheet. */
  colour: string;
  /** A line breaks at null, and passes over undefined. */
  values: (number | null | undefined)[];
  /** How to tell each value, where its number does not. */
  texts?: (string | undefined)[];
}

export interface PlotData {
  /** Rising. */
  xs: number[];
  isTime: boolean;
  series: Series[];
  /** If set, the series are stacked bars, each from its x and this wide; otherwise lines. */
  barWidth?: number;
  /** The axis then has no ticks between whole numbers. */
  isCount?: boolean;
}

interface Settings {
  height: number;
  format: (value: number) => string;
  onCursor: (plot: uPlot) => void;
  onSelect?: (span: Span) => void;
}

const FONT = '11px "Inter Variable", system-ui, sans-serif';
const WHOLE_STEPS = Array.from({ length: 13 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();

export function timeTick(ms: number, step: number): string {
  const text = formatTime(ms, "ms");
  if (step >= 28 * DAY) return text.slice(0, 7);
  if (ms % DAY === 0)
    return new Date(ms).toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
  return text.slice(11, step >= MINUTE ? 16 : step >= SECOND ? 19 : 23);
}

/** Each series on top of those before it, tallest first, so that the lower ones are painted over it. */
function stacked(series: Series[]): Series[] {
  const sums: number[] = [];
  const raised = series.map((each) => {
    each.values.forEach((value, index) => {
      sums[index] = (sums[index] ?? 0) + (value ?? 0);
    });
    return { ...each, values: each.values.map((value, index) => (value ? (sums[index] ?? 0) : null)) };
  });
  return raised.reverse();
}

function styleOf({ colour, values }: Series, isBar: boolean): uPlot.Series {
  const paint = resolveColour(colour);
  if (isBar)
    return { fill: paint, width: 0, points: { show: false }, paths: uPlot.paths.bars?.({ size: [0.86, 400] }) };
  const known = [...values.keys()].filter((index) => values[index] !== undefined);
  const isDrawn = (place: number) => typeof values[known[place] ?? -1] === "number";
  const isSparse = known.filter((_, place) => isDrawn(place)).length < 20;
  // A value between two breaks has no line to show it.
  const dots = known.filter((_, place) => isDrawn(place) && (isSparse || !(isDrawn(place - 1) || isDrawn(place + 1))));
  return { stroke: paint, width: 1.5, points: { show: false, filter: () => dots, fill: paint, size: 5 } };
}

function axesOf(data: PlotData, format: Settings["format"]): uPlot.Axis[] {
  const shared = { font: FONT, stroke: resolveColour("muted"), ticks: { show: false }, gap: 4 };
  const x: uPlot.Axis = { ...shared, size: 22, space: 90, grid: { show: false } };
  if (data.isTime) x.values = (_plot, ticks, _axis, _space, step) => ticks.map((tick) => timeTick(tick, step));
  const y: uPlot.Axis = {
    ...shared,
    space: 28,
    grid: { stroke: resolveColour("line"), width: 1 },
    values: (_plot, ticks) => ticks.map(format),
    size: (_plot, labels) => 14 + 6.5 * Math.max(3, ...(labels ?? []).map((text) => text.length)),
    ...(data.isCount && { incrs: WHOLE_STEPS }),
  };
  return [x, y];
}

export function drawPlot(element: HTMLElement, data: PlotData, settings: Settings): uPlot {
  const { barWidth = 0 } = data;
  const { onSelect } = settings;
  const series = barWidth ? stacked(data.series) : data.series;
  const setSelect = (plot: uPlot) => {
    const { left, width } = plot.select;
    if (!onSelect || width < 4) return;
    onSelect({ from: plot.posToVal(left, "x"), to: plot.posToVal(left + width, "x") });
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  const xRange: uPlot.Range.Function = (_plot, min, max) => {
    const margin = barWidth / 2 || (min === max ? (data.isTime ? MINUTE : 1) : 0);
    return [min - margin, max + margin];
  };
  const options: uPlot.Options = {
    width: element.clientWidth,
    height: settings.height,
    ms: 1,
    tzDate: (ms) => uPlot.tzDate(new Date(ms), "Etc/UTC"),
    padding: [10, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: !onSelect } },
    scales: {
      x: { time: data.isTime, range: xRange },
      y: { range: (_plot, min, max) => [Math.min(0, min * 1.05), max > 0 ? max * 1.05 : min < 0 ? 0 : 1] },
    },
    axes: axesOf(data, settings.format),
    series: [{}, ...series.map((each) => styleOf(each, barWidth > 0))],
    hooks: { setCursor: [settings.onCursor], setSelect: [setSelect] },
  };
  return new uPlot(options, [data.xs.map((x) => x + barWidth / 2), ...series.map((each) => each.values)], element);
}
