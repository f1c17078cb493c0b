// What a seal holds, and how the table has come to differ from it.

import { type ReactNode, useState } from "react";
import { query } from "../../data/api.ts";
import type { Column } from "../../data/catalog.ts";
import { formatCount, formatDecimal } from "../../data/format.ts";
import { ExactNumber, type Row, stringify } from "../../data/json.ts";
import { sqlLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { change, useRoute } from "../../data/route.ts";
import { column, join, type Sql, sql } from "../../data/sql.ts";
import { OneLine } from "../../parts/cells.tsx";
import { Entry } from "../../parts/controls.tsx";
import { CsvButton } from "../../parts/csv-button.tsx";
import { Badge, Facts, Section } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { ErrorBox, Loaded } from "../../parts/states.tsx";
import { type Changes, type Compared, loadChanges, ROWS_MAX, type Seal, sealedSql, sideOf, whyLinkOf } from "./seal.ts";

const SHOWN_AT_FIRST = 20;

interface Props {
  seal: Seal;
  /** As they were sealed, without the system columns. */
  columns: Column[];
}

const isZero = (number: string) => Number(number) === 0;
const signed = (number: string) => (Number(number) > 0 ? "+" : "") + number;

function kindOf(rows: Row[], name: string) {
  return rows.some((row) => row.get(name) instanceof ExactNumber) ? "number" : undefined;
}

function valuesOf(rows: Row[], name: string): ListingColumn<Row> {
  return { title: name, kind: kindOf(rows, name), cell: (row) => <OneLine value={row.get(name)} /> };
}

/** `count` is of all the rows that there are. */
function FirstRows({ rows, count, columns }: { rows: Row[]; count: number; columns: ListingColumn<Row>[] }) {
  return (
    <>
      {count > rows.length && (
        <p className="none">
          These are the first {formatCount(rows.length)} of {formatCount(count)}. SQL and the CSV have them all.
        </p>
      )}
      <Listing items={rows} columns={columns} none="There are no rows." shownAtFirst={SHOWN_AT_FIRST} />
    </>
  );
}

/** A section whose query can be saved, or taken to the editor. */
function QuerySection(props: { title: string; file: string; select?: Sql; tools?: ReactNode; children: ReactNode }) {
  const { title, file, select, tools, children } = props;
  const [csvError, setCsvError] = useState<string | null>(null);
  const aside = (
    <>
      {tools}
      {select && (
        <>
          <a className="button" href={sqlLink(select)}>
            Open in SQL
          </a>
          <CsvButton name={file} title="Save all these rows" query={() => select.bound()} onError={setCsvError} />
        </>
      )}
    </>
  );
  return (
    <Section title={title} aside={aside}>
      {csvError && <ErrorBox message={csvError} />}
      {children}
    </Section>
  );
}

function BeforeAndAfter({ row, of: { before, after } }: { row: Row; of: Compared }) {
  const [was, now] = [row.get(before), row.get(after)];
  if (row.text("change") !== "changed") return <OneLine value={row.text("change") === "added" ? now : was} />;
  if (stringify(was) === stringify(now)) return <OneLine value={now} />;
  return (
    <>
      <span className="muted">
        <OneLine value={was} /> →{" "}
      </span>
      <strong>
        <OneLine value={now} />
      </strong>
    </>
  );
}

function ChangeListing({ seal, columns, changes }: Props & { changes: Changes }) {
  const { keys, compared, rows, totals } = changes;
  const count = totals.number("added") + totals.number("removed") + totals.number("changed");
  if (count === 0) return <p className="none">Nothing has changed.</p>;
  const why = (row: Row) => (
    <span className="links">
      {row.text("change") !== "added" && (
        <a href={whyLinkOf(seal, columns, sideOf(changes, row, "before"), "sealed")} aria-label="Why as sealed">
          sealed
        </a>
      )}
      {row.text("change") !== "removed" && (
        <a href={whyLinkOf(seal, columns, sideOf(changes, row, "after"), "now")} aria-label="Why now">
          now
        </a>
      )}
    </span>
  );
  const difference = (delta: string): ListingColumn<Row> => ({
    title: "±",
    kind: "number",
    cell: (row) => !isZero(row.text(delta)) && signed(row.text(delta)),
  });
  const listed: ListingColumn<Row>[] = [
    { title: "Why", cell: why },
    { title: "Change", cell: (row) => <Badge>{row.text("change")}</Badge> },
    ...keys.map((name) => valuesOf(rows, name)),
    ...compared.flatMap((each): ListingColumn<Row>[] => [
      {
        title: each.name,
        kind: each.delta ? "number" : undefined,
        cell: (row) => <BeforeAndAfter row={row} of={each} />,
      },
      ...(each.delta ? [difference(each.delta)] : []),
    ]),
  ];
  const sums = compared.flatMap(({ name, delta }) =>
    delta ? [[`Net change of ${name}`, formatDecimal(signed(totals.text(delta)))]] : [],
  );
  return (
    <>
      <Facts
        of={{
          Added: formatCount(totals.number("added")),
          Removed: formatCount(totals.number("removed")),
          Changed: formatCount(totals.number("changed")),
          ...Object.fromEntries(sums),
        }}
      />
      <FirstRows rows={rows} count={count} columns={listed} />
    </>
  );
}

export function ChangesSince({ seal, columns }: Props) {
  const key = useRoute().params.get("key") ?? "";
  const changes = useLoad([seal, key], (signal) => loadChanges(seal, key, signal));
  const keyEntry = (
    <Entry
      className="mono key-entry"
      label="Key"
      title="The columns that say which row it is, with commas between"
      placeholder={changes.data?.keys.join(", ")}
      icon={<span className="syntax-keyword">KEY</span>}
      value={key}
      onEnter={(text) => change({ key: text })}
    />
  );
  return (
    <QuerySection
      title="Changes since"
      file={`${seal.name}-changes.csv`}
      select={changes.data?.select}
      tools={keyEntry}
    >
      <Loaded from={changes}>{(data) => <ChangeListing seal={seal} columns={columns} changes={data} />}</Loaded>
    </QuerySection>
  );
}

export function SealedRows({ seal, columns, count }: Props & { count: number }) {
  const names = join(
    columns.map(({ name }) => column(name)),
    ", ",
  );
  const rest = sql`${sealedSql(seal)} ORDER BY ALL`;
  const sealed = useLoad(seal, (signal) =>
    query(sql`SELECT ${names}, tid, origin_row ${rest} LIMIT ${ROWS_MAX}`, signal),
  );
  const listed = (rows: Row[]): ListingColumn<Row>[] => [
    { title: "", cell: (row) => <a href={whyLinkOf(seal, columns, row, "sealed")}>Why</a> },
    ...columns.map(({ name }) => valuesOf(rows, name)),
  ];
  return (
    <QuerySection title="Sealed rows" file={`${seal.name}.csv`} select={sql`SELECT ${names} ${rest}`}>
      <Loaded from={sealed}>{(rows) => <FirstRows rows={rows} count={count} columns={listed(rows)} />}</Loaded>
    </QuerySection>
  );
}
