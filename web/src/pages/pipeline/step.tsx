// A materialized view, a task, a job or a statement of the pipeline, in detail.

import { query } from "../../data/api.ts";
import { counted, formatCount, formatDuration } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { exploreLink, runLink, sqlLink, tableLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { change, link, linkHere, useRoute } from "../../data/route.ts";
import { type Sql, sql } from "../../data/sql.ts";
import { useStatus } from "../../data/status.ts";
import { SECOND } from "../../data/time.ts";
import { Bytes, Duration, Usd } from "../../parts/amounts.tsx";
import { Segmented } from "../../parts/controls.tsx";
import { Badge, Facts, Heading, Section } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { RunListing, TableLinks, toSecond } from "../../parts/runs.tsx";
import { SqlText } from "../../parts/sql-text.tsx";
import { ErrorBox, Loaded } from "../../parts/states.tsx";
import { type StepNode, stateOf, statusOf } from "./model.ts";
import { Rejects } from "./rejects.tsx";

const RUNS_MAX = 200;
const RUNS_EVERY_MS = 10_000;
const OUTCOMES = [
  ["", "All"],
  ["failed", "Failed"],
] as const;

function endOf(rows: Row[]) {
  return rows.length === RUNS_MAX && <p className="none">These are the newest {RUNS_MAX}. SQL has the others.</p>;
}

/** The newest runs that meet a condition. */
export function RecentRuns({ where, hasService }: { where: Sql; hasService?: boolean }) {
  const outcome = useRoute().params.get("runs") ?? "";
  const select = sql`FROM system.service_tracker
 WHERE ${where}${outcome ? sql` AND status IN ('failed', 'died')` : sql``}
 ORDER BY tid DESC`;
  const runs = useLoad(select, (signal) => query(sql`${select} LIMIT ${RUNS_MAX}`, signal), RUNS_EVERY_MS);
  const aside = (
    <>
      <a href={sqlLink(select)}>Open in SQL</a>
      <Segmented
        label="Runs to show"
        value={outcome}
        options={OUTCOMES}
        onChange={(next) => change({ runs: next }, "replace")}
      />
    </>
  );
  return (
    <Section title="Runs" aside={aside}>
      <Loaded from={runs}>
        {(rows) => (
          <RunListing
            runs={rows}
            none={outcome ? "No run has failed." : "Nothing has run yet."}
            hasService={hasService}
            end={endOf(rows)}
          />
        )}
      </Loaded>
    </Section>
  );
}

export function StepFailure({ status }: { status: Row }) {
  return (
    <ErrorBox message={`${status.text("name")}: ${status.text("error") || status.text("state")}`}>
      {status.has("tid") && (
        <a className="button" href={runLink(status.text("tid"))}>
          Open the failed run
        </a>
      )}
    </ErrorBox>
  );
}

function Code({ node, where }: { node: StepNode; where: Sql }) {
  const current = node.task?.text("version");
  const wanted = useRoute().params.get("version");
  const versions = useLoad([where, current], (signal) =>
    query(
      sql`SELECT version, any_value(sql) AS sql, min(started) AS first_run, count(*) AS runs,
                 count(*) FILTER (status IN ('failed', 'died')) AS failures
            FROM system.service_tracker WHERE ${where} GROUP BY version ORDER BY max(tid) DESC LIMIT ${RUNS_MAX}`,
      signal,
    ),
  );
  const shown = versions.data?.find((row) => row.text("version") === wanted) ?? node.task ?? versions.data?.[0];
  const name = (row: Row) => row.text("version").slice(0, 12) || "(none)";
  const columns: ListingColumn<Row>[] = [
    {
      title: "Version",
      cell: (row) => (
        <>
          <a className="mono" href={linkHere({ version: row.text("version") })}>
            {name(row)}
          </a>{" "}
          {row.text("version") === current && <Badge tone="quiet">current</Badge>}
        </>
      ),
    },
    { title: "First run", cell: (row) => toSecond(row.text("first_run")) },
    { title: "Runs", kind: "number", cell: (row) => formatCount(row.number("runs")) },
    { title: "Failed", kind: "number", cell: (row) => formatCount(row.number("failures")) },
  ];
  const isEarlier = current && shown?.text("version") !== current;
  return (
    <div className="pair uneven">
      {shown?.has("sql") && (
        <Section title="SQL" aside={`${isEarlier ? "An earlier version," : "Version"} ${name(shown)}`}>
          <SqlText text={shown.text("sql")} />
        </Section>
      )}
      <Section title="Versions">
        <Loaded from={versions}>
          {(rows) => (
            <Listing items={rows} columns={columns} none="No version has run yet." shownAtFirst={8} end={endOf(rows)} />
          )}
        </Loaded>
      </Section>
    </div>
  );
}

export function backlogOf(status: Row): string {
  if (status.number("backlog_commits") === 0) return "none";
  return `${counted(status.number("backlog_rows"), "row")}, for ${formatDuration(status.number("lag_seconds") * SECOND)}`;
}

function triggerText(trigger: Row): string {
  return trigger.has("schedule")
    ? `${trigger.text("schedule")}, next at ${toSecond(trigger.text("next_run"))}`
    : `commits to ${trigger.text("table_name")}`;
}

export function kindOf({ view, task, step }: StepNode): string {
  if (view) return "Materialized view";
  return task ? "Task" : step.text("kind") === "job" ? "Job" : "Statements";
}

export function TableButtons({ name }: { name: string }) {
  return (
    <>
      <span className="spacer" />
      <a className="button" href={exploreLink(name)}>
        Explore
      </a>
      <a className="button" href={tableLink(name)}>
        Schema and segments
      </a>
      <a className="button" href={link("cost", { by: "table", table: name })}>
        Cost
      </a>
    </>
  );
}

export function StepDetails({ node }: { node: StepNode }) {
  const { name, task, view, step, triggers, cost } = node;
  const status = statusOf(node, useStatus().data);
  const state = stateOf(node, status);
  const writes = task ? [task.text("target")] : step.texts("writes");
  const reads = view ? triggers.map((trigger) => trigger.text("table_name")) : [];
  const where =
    step.text("kind") === "sql"
      ? sql`service = 'sql' AND list_contains(output_tables, ${writes[0] ?? ""})`
      : sql`service = ${name}`;
  const median = (key: string) => step.has(key) && <Duration ms={step.number(key) * SECOND} />;
  return (
    <>
      <Heading kind={kindOf(node)} name={name}>
        {state && <Badge>{state}</Badge>}
        {view && <TableButtons name={name} />}
      </Heading>
      {status.has("error") && <StepFailure status={status} />}
      <Facts
        of={{
          "Runs on": task && !view && (triggers.map(triggerText).join("; ") || "EXECUTE only"),
          Reads: reads.length > 0 && <TableLinks names={reads} />,
          Writes: !view && writes.length > 0 && <TableLinks names={writes} />,
          "Stored rows": view && formatCount(view.table.number("rows")),
          Size: view && <Bytes value={view.table.number("bytes")} />,
          Backlog: task && backlogOf(status),
          Rejects: task && formatCount(status.number("rejects")),
          "Median wait": median("wait_seconds"),
          "Median run": median("run_seconds"),
          Cost: <Usd value={cost.number("usd")} />,
          "With upstream": view && <Usd value={view.cost.number("total_usd")} />,
        }}
      />
      {status.number("rejects") > 0 && (
        <Rejects task={name} isView={view !== undefined} count={status.number("rejects")} />
      )}
      <Code node={node} where={where} />
      <RecentRuns where={where} hasService={false} />
    </>
  );
}
