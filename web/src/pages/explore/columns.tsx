// The columns of Explore's list.

import type { ReactNode } from "react";
import type { Table } from "../../data/catalog.ts";
import type { Row } from "../../data/json.ts";
import { whyLink } from "../../data/links.ts";
import { choiceOfSpan } from "../../data/range.ts";
import { link } from "../../data/route.ts";
import { type TableTime, timeOf } from "../../data/table-time.ts";
import { formatTime, HOUR, parseTime } from "../../data/time.ts";
import { Duration } from "../../parts/amounts.tsx";
import { FILLER, OneLine, valueColumn, whyColumn, widthOfText } from "../../parts/cells.tsx";
import type { GridColumn } from "../../parts/grid.tsx";
import { isRealId } from "../trace/tree.ts";
import { levelColumnOf, levelOf, toneOfLevel } from "./levels.ts";
import { type Field, fieldName, fieldValue } from "./search.ts";

export function traceLink(table: string, row: Row): string | null {
  return isRealId(row.text("trace_id"))
    ? link("trace", { table, id: row.text("trace_id"), span: row.text("span_id") })
    : null;
}

/** The point's metric, for an hour on either side of it. */
export function metricLink(table: string, row: Row): string | null {
  const ms = parseTime(row.text("timestamp"));
  if (row.text("signal") !== "metric" || ms === null) return null;
  const around = choiceOfSpan({ from: ms - HOUR, to: ms + HOUR });
  return link("metric", {
    table,
    name: row.text("name"),
    unit: row.text("unit"),
    type: row.text("metric_type"),
    ...around,
  });
}

function measureOf(row: Row): ReactNode {
  if (row.has("duration_ns")) return <Duration ms={row.number("duration_ns") / 1e6} />;
  if (row.has("value")) return row.text("value_int") || row.text("value");
  return row.has("count") ? `count ${row.text("count")}` : "";
}

function Message({ row, marks }: { row: Row; marks?: RegExp }) {
  if (row.text("signal") === "log") return <OneLine value={row.get("body") ?? row.get("event_name")} marks={marks} />;
  return (
    <>
      <OneLine value={row.get("name")} marks={marks} /> <span className="muted">{measureOf(row)}</span>{" "}
      <span className="bad">
        <OneLine value={row.text("status_message")} marks={marks} />
      </span>
    </>
  );
}

export const LEVEL_COLUMN: GridColumn<Row> = {
  title: "level",
  width: widthOfText(7),
  cell: (row) => <span className={levelOf(row).tone}>{levelOf(row).text}</span>,
};

function shortcutColumn(table: string): GridColumn<Row> {
  const cell = (row: Row) => {
    const [chart, trace] = [metricLink(table, row), traceLink(table, row)];
    return (
      (chart || trace) && (
        <a href={chart ?? trace ?? ""} tabIndex={-1}>
          {chart ? "Chart" : "Trace"}
        </a>
      )
    );
  };
  return { title: <span className="unseen">Link</span>, width: 52, className: "link-cell", cell };
}

function timeColumn(time: TableTime): GridColumn<Row> {
  const cell = (row: Row) => {
    const ms = time.ofRow(row);
    return ms !== null ? formatTime(ms, "ms") : time.isNowIfNull ? "not yet published" : "NULL";
  };
  return { title: <OneLine value={time.title} />, width: widthOfText(23), className: "muted", cell };
}

// In a wide table these are what one came to read, so they go first.
const TELLING = /severity|level|message|msg|body|text|payload|request|error/;

function ownColumns(of: Table): string[] {
  if (of.kind === "bronze") return ["entry"];
  const own = of.columns.filter((each) => !each.isSystem && each.name !== of.timeColumn).map((each) => each.name);
  if (own.length <= 6) return own;
  return [...own.filter((name) => TELLING.test(name)), ...own.filter((name) => !TELLING.test(name))];
}

/** `chosen` fields go before the table's usual columns. An open row has the links, and needs their room. */
export function columnsOf(
  of: Table,
  chosen: Field[],
  rows: Row[],
  marks: RegExp | undefined,
  hasLinks: boolean,
): GridColumn<Row>[] {
  const columnFor = (field: Field): GridColumn<Row> => {
    const plain = valueColumn(fieldName(field), rows, (row) => fieldValue(row, field), marks);
    if (fieldName(field) !== levelColumnOf(of)) return plain;
    const cell = (row: Row) => <span className={toneOfLevel(row.text(fieldName(field)))}>{plain.cell(row)}</span>;
    return { ...plain, cell };
  };
  const time = timeOf(of);
  const first = [...(time ? [timeColumn(time)] : []), ...chosen.map(columnFor)];
  const why = whyColumn((row) => whyLink(of, row));
  if (of.kind !== "telemetry") {
    const usual = ownColumns(of).filter((name) => !chosen.some((field) => fieldName(field) === name));
    const columns = [...first, ...usual.map((name) => columnFor([name]))];
    return [...columns, ...(columns.some((each) => each.grows) ? [] : [FILLER]), ...(hasLinks ? [why] : [])];
  }
  const message = {
    title: "message",
    width: 240,
    grows: true,
    cell: (row: Row) => <Message row={row} marks={marks} />,
  };
  const service = { ...columnFor(["service_name"]), title: "service", width: widthOfText(12), grows: false };
  return [...first, LEVEL_COLUMN, service, message, ...(hasLinks ? [shortcutColumn(of.name), why] : [])];
}
