// The raw lines behind a row: listed, totalled, saved and queried.

import { useMemo, useState } from "react";
import { query } from "../../data/api.ts";
import { counted, formatCount, formatDecimal } from "../../data/format.ts";
import { type Row, textOf, unwrap } from "../../data/json.ts";
import { exploreLink, sqlLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { change, go, useRoute } from "../../data/route.ts";
import { type Sql, sql } from "../../data/sql.ts";
import { OneLine, widthOfText } from "../../parts/cells.tsx";
import { CopyButton, Select } from "../../parts/controls.tsx";
import { CsvButton } from "../../parts/csv-button.tsx";
import { focusGrid, Grid, type GridColumn } from "../../parts/grid.tsx";
import { JsonView } from "../../parts/json-view.tsx";
import { Badge, Drawer, Facts } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { RunLink } from "../../parts/runs.tsx";
import { ErrorBox, Failure, Loaded, Warning } from "../../parts/states.tsx";
import { decodeFields, encodeField, type Field, fieldName, fieldValue } from "../explore/search.ts";
import { SAMPLE_ROWS, surveyFields } from "../explore/survey.ts";
import { inOrder, linesSql, totalsSql } from "./lines-sql.ts";

const SOURCE_CHARACTERS = 44;

function ending(text: string): string {
  return text.length > SOURCE_CHARACTERS ? `…${text.slice(1 - SOURCE_CHARACTERS)}` : text;
}

const SOURCE_COLUMNS: GridColumn<Row>[] = [
  {
    title: "source",
    width: widthOfText(SOURCE_CHARACTERS),
    className: "muted",
    cell: (row) => <span title={row.text("source")}>{ending(row.text("source"))}</span>,
  },
  { title: "line", width: widthOfText(10), className: "number muted", cell: (row) => row.text("line") },
  {
    title: "entry",
    width: 240,
    grows: true,
    cell: (row) => (row.has("entry") ? <OneLine value={row.get("entry")} /> : <span className="null">expired</span>),
  },
];

export function LineDrawer({ source }: { source: Row }) {
  const origin = sql`tid = ${source.text("tid")} AND origin_row = ${source.number("origin_row")}`;
  const actions = (
    <>
      <a className="button" href={exploreLink(source.text("table"), origin)}>
        Explore
      </a>
      <CopyButton label="Copy the line" text={() => source.text("entry")} />
    </>
  );
  const close = () => {
    change({ line: null }, "replace");
    focusGrid();
  };
  return (
    <Drawer title="Raw line" actions={actions} onClose={close}>
      <Facts
        of={{
          Source: source.text("source"),
          Line: source.text("line"),
          Table: source.text("table"),
          Run: <RunLink tid={source.text("tid")} />,
        }}
      />
      <JsonView value={unwrap(source.get("entry"))} />
    </Drawer>
  );
}

const LINE_SHAPE = {
  kind: "view",
  columns: ["entry", "source", "table"].map((name) => ({ name, type: "VARCHAR", isKey: false, isSystem: false })),
};

/** Of a DECIMAL, without the zeros that fill its places. */
function amountText(decimal: string): string {
  const [whole = "", places = ""] = decimal.split(".");
  const kept = places.replace(/0+$/, "");
  return formatDecimal(whole) + (kept && `.${kept}`);
}

function Totals({ lines, count, summed, by }: { lines: Sql; count: number; summed?: Field; by?: Field }) {
  const select = totalsSql(lines, summed, by);
  const totals = useLoad(select, (signal) => query(select, signal));
  const name = (row: Row) => (row.get("is_all") ? <strong>All lines</strong> : <OneLine value={row.get("value")} />);
  const columns: ListingColumn<Row>[] = [
    { title: by ? fieldName(by) : "", kind: "wide", cell: name },
    { title: "Lines", kind: "number", cell: (row) => formatCount(row.number("lines")) },
  ];
  if (summed) columns.push({ title: fieldName(summed), kind: "number", cell: (row) => amountText(row.text("total")) });
  const shown = ([all, ...groups]: Row[]) => {
    if (!all) return null;
    const [missing, unsummed] = [count - all.number("lines"), all.number("lines") - all.number("amounts")];
    return (
      <section aria-label="Totals" aria-busy={totals.isLoading}>
        <Listing items={by ? [all, ...groups] : [all]} columns={columns} none="" shownAtFirst={9} />
        {summed && unsummed > 0 && (
          <Warning>
            The total leaves out {counted(unsummed, "line")} without a number in {fieldName(summed)}.
          </Warning>
        )}
        {missing > 0 && <Warning>The total leaves out {counted(missing, "line")} that SQL no longer reads.</Warning>}
      </section>
    );
  };
  return <Loaded from={totals}>{shown}</Loaded>;
}

function Tools({ sources, seal }: { sources: Row[]; seal?: string }) {
  const { params } = useRoute();
  const [csvError, setCsvError] = useState<string | null>(null);
  const origins = useMemo(
    () => sources.map((source) => `${source.text("tid")}.${source.text("origin_row")}`).join(),
    [sources],
  );
  const lines = useLoad([origins, seal], (signal) => linesSql(sources, seal, signal));
  const { all, numeric } = useMemo(() => {
    // From all through the lines, since those of one table come together.
    const sample = sources.filter((_, index) => index % Math.ceil(sources.length / SAMPLE_ROWS) === 0);
    const fields = surveyFields(LINE_SHAPE, sample).map(({ field }) => field);
    const isNumeric = (field: Field) =>
      sample.some((row) => /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(textOf(fieldValue(row, field))));
    return { all: fields, numeric: fields.filter(isNumeric) };
  }, [sources]);
  const choice = (key: string, label: string, none: string, fields: Field[]) => (
    <Select
      label={label}
      value={params.get(key) ?? ""}
      options={[
        ["", none],
        ...fields.map((field) => [encodeField(field), `${label} ${field.slice(1).join(".") || field[0]}`] as const),
      ]}
      onChange={(value) => change({ [key]: value }, "replace")}
    />
  );
  const [[summed], [by]] = [decodeFields(params.getAll("total")), decodeFields(params.getAll("by"))];
  const select = lines.isLoading ? undefined : lines.data;
  return (
    <>
      <div className="buttons">
        {choice("total", "Total of", "Total a field…", numeric)}
        {choice("by", "By", "By a field…", all)}
        <span className="spacer" />
        {select && (
          <>
            <button type="button" onClick={() => go(sqlLink(inOrder(select)))}>
              Open in SQL
            </button>
            <CsvButton
              name="lines.csv"
              title="Save all these lines"
              query={() => inOrder(select).bound()}
              onError={setCsvError}
            />
          </>
        )}
      </div>
      {lines.error && <Failure error={lines.error} />}
      {csvError && <ErrorBox message={csvError} />}
      {select && (summed || by) && <Totals lines={select} count={sources.length} summed={summed} by={by} />}
    </>
  );
}

interface LinesProps {
  sources: Row[];
  /** The seal that keeps them, if they are asked for as of one. */
  seal?: string;
  isExact: boolean;
  opened: number;
}

export function Lines({ sources, seal, isExact, opened }: LinesProps) {
  return (
    <section className="card filling" aria-label="Raw lines">
      <header>
        <h2>Raw lines</h2>
        <span className="aside">
          {formatCount(sources.length)}
          <Badge tone={isExact ? "good" : "warn"}>{isExact ? "exact" : "incomplete"}</Badge>
        </span>
      </header>
      {sources.length === 0 ? (
        <p className="none">
          {isExact ? "This row comes from no landed line: a statement or a job made it." : "None could be traced."}
        </p>
      ) : (
        <>
          <Tools sources={sources} seal={seal} />
          <Grid
            label="Lines"
            items={sources}
            columns={SOURCE_COLUMNS}
            opened={opened}
            onOpen={(line) => change({ line }, "replace")}
          />
        </>
      )}
    </section>
  );
}
