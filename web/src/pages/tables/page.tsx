import type { ReactNode } from "react";
import { query } from "../../data/api.ts";
import { useCaller } from "../../data/caller.ts";
import { type Column, describeTable, MATERIALIZED_VIEW, type Table } from "../../data/catalog.ts";
import { counted, formatAge, formatCount, formatExactDuration } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { exploreLink, sqlLink, tableLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { link, useRoute } from "../../data/route.ts";
import { sql, table as tableSql } from "../../data/sql.ts";
import { parseTime, SECOND } from "../../data/time.ts";
import { Bytes } from "../../parts/amounts.tsx";
import { OneLine } from "../../parts/cells.tsx";
import { Badge, Facts, Heading, Meter, Section, useTitle } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { SqlText } from "../../parts/sql-text.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { Segments } from "./segments.tsx";

function retentionOf(row: Row): string {
  return row.has("retention_seconds") ? formatExactDuration(row.number("retention_seconds") * SECOND) : "for ever";
}

function timePathOf(row: Row): ReactNode {
  return row.has("time_path") ? (
    <span className="mono">
      <OneLine value={row.text("time_path")} />
    </span>
  ) : (
    "none, so by arrival"
  );
}

function lastCommitOf(row: Row): string {
  const ms = parseTime(row.text("last_commit"));
  return ms === null ? "never" : formatAge(Date.now() - ms);
}

function Overview({ tables, views }: { tables: Row[]; views: Row[] }) {
  const sum = (key: string) => tables.reduce((total, row) => total + row.number(key), 0);
  const largest = Math.max(1, ...tables.map((row) => row.number("bytes")));
  const name = (key: string) => (row: Row) => <a href={tableLink(row.text(key))}>{row.text(key)}</a>;
  const columns: ListingColumn<Row>[] = [
    { title: "Table", cell: name("table_name") },
    { title: "Kind", cell: (row) => row.text("kind") },
    { title: "Stored rows", kind: "number", cell: (row) => formatCount(row.number("rows")) },
    { title: "Size", kind: "number", cell: (row) => <Bytes value={row.number("bytes")} /> },
    { title: "", kind: "bar", cell: (row) => <Meter share={row.number("bytes") / largest} colour="bar" /> },
    { title: "Segments", kind: "number", cell: (row) => formatCount(row.number("segments")) },
    { title: "Kept", cell: retentionOf },
    { title: "Last commit", cell: lastCommitOf },
  ];
  const viewColumns: ListingColumn<Row>[] = [
    { title: "View", cell: name("view_name") },
    { title: "Query", kind: "wide", cell: (row) => <span className="mono muted one-line">{row.text("sql")}</span> },
  ];
  return (
    <div className="page">
      <Facts
        of={{
          Tables: formatCount(tables.length),
          "Stored rows": formatCount(sum("rows")),
          Size: <Bytes value={sum("bytes")} />,
          Segments: formatCount(sum("segments")),
        }}
      />
      <Section title="Tables">
        <Listing items={tables} columns={columns} none="There are no tables." shownAtFirst={200} />
      </Section>
      {views.length > 0 && (
        <Section title="Views">
          <Listing items={views} columns={viewColumns} none="" />
        </Section>
      )}
      {tables.length <= 1 && sum("rows") === 0 && (
        <p className="muted">
          No rows have been committed yet. <a href={link("explore")}>Explore</a> says how to send some.
        </p>
      )}
    </div>
  );
}

function Schema({ table }: { table: Table }) {
  const roles = (column: Column) =>
    [column.isKey && "key", column.name === table.timeColumn && "time", column.isSystem && "system"].filter(
      (role) => role !== false,
    );
  const columns: ListingColumn<Column>[] = [
    { title: "Column", cell: ({ name }) => <span className="mono">{name}</span> },
    { title: "Type", kind: "wide", cell: ({ type }) => <span className="mono muted">{type}</span> },
    { title: "", cell: (column) => roles(column).map((role) => <Badge key={role}>{role}</Badge>) },
  ];
  return (
    <Section title="Schema">
      <Listing items={table.columns} columns={columns} none="" shownAtFirst={100} />
    </Section>
  );
}

const STEP_COLUMNS: ListingColumn<Row>[] = [
  { title: "Part", cell: (row) => <span className="mono">{row.text("part")}</span> },
  { title: "Reads", cell: (row) => row.text("reads") },
  { title: "On insert", cell: (row) => row.text("on_insert") },
  { title: "On update or delete", cell: (row) => row.text("on_update_or_delete") },
  { title: "Why", kind: "wide", cell: (row) => row.text("reason") },
];

function Refreshing({ name }: { name: string }) {
  const steps = useLoad(name, (signal) => query(sql`EXPLAIN MATERIALIZED VIEW ${tableSql(name)}`, signal));
  return (
    <Section title="How it is refreshed">
      <Loaded from={steps}>{(rows) => <Listing items={rows} columns={STEP_COLUMNS} none="" />}</Loaded>
    </Section>
  );
}

function SealsLink({ name }: { name: string }) {
  const seals = useLoad(name, (signal) => query(sql`SELECT seal FROM system.seals WHERE table_name = ${name}`, signal));
  const count = seals.data?.length ?? 0;
  return (
    count > 0 && (
      <a className="button" href={link("seals", { table: name })}>
        {counted(count, "seal")}
      </a>
    )
  );
}

function Details({ name, listed, isView }: { name: string; listed?: Row; isView: boolean }) {
  const isMaterialized = listed?.text("kind") === MATERIALIZED_VIEW;
  // A narrowed token sees neither definitions nor segments.
  const isNarrowed = useCaller().tables.length > 0;
  const details = useLoad(listed || isView ? name : null, async (signal) => {
    const table = await describeTable(name, signal);
    const kind = isMaterialized ? sql`MATERIALIZED VIEW` : listed ? sql`TABLE` : sql`VIEW`;
    const [created] = isNarrowed ? [] : await query(sql`SHOW CREATE ${kind} ${tableSql(name)}`, signal);
    return { table, definition: created?.text("sql") ?? "" };
  });
  if (!listed && !isView) {
    return (
      <Empty title="No such table">
        <p>
          This lake has no table or view named <code>{name}</code>.
        </p>
      </Empty>
    );
  }
  return (
    <div className="page">
      <Heading kind={isMaterialized ? "Materialized view" : listed ? "Table" : "View"} name={name}>
        {listed && !isMaterialized && <Badge>{listed.text("kind")}</Badge>}
        <span className="spacer" />
        <SealsLink name={name} />
        <a className="button" href={exploreLink(name)}>
          Explore
        </a>
        <a className="button" href={sqlLink(sql`FROM ${tableSql(name)} LIMIT 100`)}>
          Query
        </a>
        {listed && !isNarrowed && (
          <a className="button" href={link("pipeline", { table: name })}>
            In the pipeline
          </a>
        )}
      </Heading>
      {listed && (
        <Facts
          of={{
            "Stored rows": formatCount(listed.number("rows")),
            Size: <Bytes value={listed.number("bytes")} />,
            Segments: formatCount(listed.number("segments")),
            Layout: listed.text("layout"),
            "Time path": listed.text("kind") === "bronze" && timePathOf(listed),
            Retention: retentionOf(listed),
            "Merge span":
              listed.has("merge_span_seconds") && formatExactDuration(listed.number("merge_span_seconds") * SECOND),
            "Last commit": lastCommitOf(listed),
            Version: listed.text("version"),
          }}
        />
      )}
      <Loaded from={details}>
        {({ table, definition }) => (
          <>
            {listed && !isNarrowed && <Segments table={table} />}
            <div className="pair">
              <Schema table={table} />
              {!isNarrowed && (
                <Section title="Definition">
                  <SqlText text={definition} />
                </Section>
              )}
            </div>
            {isMaterialized && !isNarrowed && <Refreshing name={name} />}
          </>
        )}
      </Loaded>
    </div>
  );
}

export function TablesPage() {
  const name = useRoute().params.get("table")?.toLowerCase();
  useTitle(name, "Tables");
  const catalog = useLoad("catalog", (signal) =>
    Promise.all([
      query(sql`FROM system.tables ORDER BY table_name`, signal),
      query(sql`FROM system.views WHERE NOT automatic ORDER BY view_name`, signal),
    ]),
  );
  return (
    <Loaded from={catalog}>
      {([tables, views]) =>
        name ? (
          <div className="split">
            <nav className="sidebar" aria-label="Tables">
              {[...tables.map((row) => row.text("table_name")), ...views.map((row) => row.text("view_name"))].map(
                (each) => (
                  <a
                    key={each}
                    className="item clipped"
                    title={each}
                    href={tableLink(each)}
                    aria-current={each === name}
                  >
                    {each}
                  </a>
                ),
              )}
            </nav>
            <Details
              key={name}
              name={name}
              listed={tables.find((row) => row.text("table_name") === name)}
              isView={views.some((row) => row.text("view_name") === name)}
            />
          </div>
        ) : (
          <Overview tables={tables} views={views} />
        )
      }
    </Loaded>
  );
}
