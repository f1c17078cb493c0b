import { useEffect, useEffectEvent, useRef, useState } from "react";
import type uPlot from "uplot";
import { formatInFull, formatShort, formatValue } from "../data/format.ts";
import { useStore } from "../data/store.ts";
import { theme } from "../data/theme.ts";
import { formatTime, SECOND, type Span } from "../data/time.ts";
import { Swatch } from "./layout.tsx";
import { drawPlot, type PlotData } from "./plot.ts";

interface Props {
  label: string;
  /** Drawn again whenever this is another object. */
  data: PlotData;
  height: number;
  format?: (value: number) => string;
  /** Called with what the user dragged across. Without it, dragging zooms in place. */
  onSelect?: (span: Span) => void;
  hasLegend?: boolean;
}

function Tip({ data, index, format }: { data: PlotData; index: number; format: (value: number) => string }) {
  const x = data.xs[index] ?? 0;
  return (
    <>
      <strong>{data.isTime ? formatTime(x, x % SECOND === 0 ? "second" : "ms") : formatInFull(x)}</strong>
      {data.series.map(({ label, colour, values, texts }, place) => {
        const value = values[index] ?? null;
        return (
          value !== null && (
            <div key={place}>
              <Swatch colour={colour} />
              <span className="clipped">{label}</span>
              <span>{texts?.[index] ?? format(value)}</span>
            </div>
          )
        );
      })}
    </>
  );
}

export function Legend({ series }: { series: readonly { label: string; colour: string }[] }) {
  return (
    <ul className="legend">
      {series.map(({ label, colour }, index) => (
        <li key={index}>
          <Swatch colour={colour} />
          <span className="clipped">{label}</span>
        </li>
      ))}
    </ul>
  );
}

export function Chart({ label, data, height, format, onSelect, hasLegend = true }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const [hover, setHover] = useState<{ index: number; x: number; isOnRight: boolean } | null>(null);
  const colours = useStore(theme);
  const draw = useEffectEvent((element: HTMLElement, shown: PlotData, _theme: string) => {
    const onCursor = (plot: uPlot) => {
      const { idx, left = -1 } = plot.cursor;
      const x = left + plot.over.offsetLeft;
      setHover(idx == null || left < 0 ? null : { index: idx, x, isOnRight: x > plot.width / 2 });
    };
    return drawPlot(element, shown, { height, format: format ?? formatShort, onCursor, onSelect });
  });

  useEffect(() => {
    const element = holder.current;
    if (!element) return;
    const plot = draw(element, data, colours);
    const resizing = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: plot.height }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      plot.destroy();
      setHover(null);
    };
  }, [data, colours]);

  return (
    <figure className="chart" aria-label={label}>
      <div ref={holder} className="plot" style={{ height }} />
      {hover && (
        <div className={hover.isOnRight ? "tip leftward" : "tip"} style={{ left: hover.x }}>
          <Tip data={data} index={hover.index} format={format ?? formatValue} />
        </div>
      )}
      {hasLegend && <Legend series={data.series} />}
    </figure>
  );
}
