// Rows of system.service_tracker, as several pages show them.

import type { ReactNode } from "react";
import { formatCount, shortId } from "../data/format.ts";
import type { Row } from "../data/json.ts";
import { runLink, tableLink } from "../data/links.ts";
import { parseTime } from "../data/time.ts";
import { Duration, Usd } from "./amounts.tsx";
import { Badge } from "./layout.tsx";
import { Listing, type ListingColumn } from "./listing.tsx";

export function RunLink({ tid }: { tid: string }) {
  return (
    <a className="mono" href={runLink(tid)} title={tid}>
      {shortId(tid)}
    </a>
  );
}

export function TableLinks({ names }: { names: readonly string[] }) {
  return names.map((name, index) => (
    <span key={name}>
      {index > 0 && ", "}
      <a href={tableLink(name)}>{name}</a>
    </span>
  ));
}

/** A timestamp of a result, to the second. */
export function toSecond(text: string): string {
  return text.slice(0, 19);
}

export function durationOf(run: Row): ReactNode {
  const [started, finished] = [parseTime(run.text("started")), parseTime(run.text("finished"))];
  return started === null || finished === null ? "" : <Duration ms={finished - started} />;
}

const COLUMNS: ListingColumn<Row>[] = [
  { title: "Run", cell: (run) => <RunLink tid={run.text("tid")} /> },
  { title: "Service", cell: (run) => run.text("service") },
  { title: "Status", cell: (run) => <Badge>{run.text("status")}</Badge> },
  { title: "Started", cell: (run) => toSecond(run.text("started")) },
  { title: "Took", kind: "number", cell: durationOf },
  { title: "Rows in", kind: "number", cell: (run) => formatCount(run.number("rows_in")) },
  { title: "Rows out", kind: "number", cell: (run) => formatCount(run.number("rows_out")) },
  { title: "Cost", kind: "number", cell: (run) => <Usd value={run.number("cost_usd")} /> },
  {
    title: "",
    kind: "wide",
    cell: (run) => (
      <span className={run.has("error") ? "bad one-line" : "muted one-line"}>
        {run.text("error") || run.object("instance").text("source")}
      </span>
    ),
  },
];

interface RunListingProps {
  runs: Row[];
  none: string;
  hasService?: boolean;
  end?: ReactNode;
}

export function RunListing({ runs, none, hasService = true, end }: RunListingProps) {
  const columns = COLUMNS.filter(({ title }) => hasService || title !== "Service");
  return <Listing items={runs} columns={columns} none={none} shownAtFirst={10} end={end} />;
}
