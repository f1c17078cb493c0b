import { useState } from "react";
import { query, verbObject, verbRows } from "../../data/api.ts";
import { isViewSql } from "../../data/catalog.ts";
import { formatCount } from "../../data/format.ts";
import { type Row, textOf } from "../../data/json.ts";
import { exploreLink, taskLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { linkHere, useRoute } from "../../data/route.ts";
import { sql } from "../../data/sql.ts";
import { SECOND } from "../../data/time.ts";
import { Bytes, Duration, Usd } from "../../parts/amounts.tsx";
import { visible } from "../../parts/cells.tsx";
import { CopyButton } from "../../parts/controls.tsx";
import { Badge, Facts, Heading, Section, useTitle } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { durationOf, RunListing, TableLinks, toSecond } from "../../parts/runs.tsx";
import { SqlText } from "../../parts/sql-text.tsx";
import { Empty, ErrorBox, Loaded } from "../../parts/states.tsx";
import { toneOfLevel } from "../explore/levels.ts";

const INPUT_RUNS_MAX = 500;
const RUNNING_EVERY_MS = 3000;

const LOG_COLUMNS: ListingColumn<Row>[] = [
  { title: "Time", cell: (row) => <span className="mono muted">{row.text("time").slice(0, 23)}</span> },
  { title: "Level", cell: (row) => <span className={toneOfLevel(row.text("level"))}>{row.text("level")}</span> },
  { title: "From", cell: (row) => row.text("origin") },
  { title: "Message", kind: "wide", cell: (row) => <pre>{visible(row.text("message"))}</pre> },
];

function Logs({ run }: { run: Row }) {
  const tid = run.text("tid");
  const repeatMs = run.text("status") === "running" ? RUNNING_EVERY_MS : undefined;
  const logs = useLoad([tid, run.text("status")], (signal) => verbRows("logs", { tid }, signal), repeatMs);
  return (
    <Section title="Logs">
      <Loaded from={logs}>
        {(rows) => <Listing items={rows} columns={LOG_COLUMNS} none="This run logged nothing." />}
      </Loaded>
    </Section>
  );
}

function Inputs({ run }: { run: Row }) {
  const tids = run.texts("prev_tids");
  const newest = tids.toSorted().slice(-INPUT_RUNS_MAX).join(" ");
  const runs = useLoad(newest, (signal) =>
    query(
      sql`FROM system.service_tracker WHERE list_contains(string_split(${newest}, ' '), tid) ORDER BY tid DESC`,
      signal,
    ),
  );
  const aside =
    tids.length > INPUT_RUNS_MAX
      ? `The newest ${INPUT_RUNS_MAX} of ${formatCount(tids.length)} runs`
      : "The runs that wrote what it read";
  return (
    <Section title="Inputs" aside={aside}>
      <Loaded from={runs}>{(rows) => <RunListing runs={rows} none="It read nothing that another run wrote." />}</Loaded>
    </Section>
  );
}

const REACHED_COLUMNS: ListingColumn<Row>[] = [
  { title: "Table", kind: "wide", cell: (row) => <TableLinks names={[row.text("table")]} /> },
  {
    title: "Rows that come from this run",
    kind: "number",
    cell: (row) => `${row.get("exact") === false ? "at most " : ""}${formatCount(row.number("rows"))}`,
  },
];

const WAITING_COLUMNS: ListingColumn<Row>[] = [
  { title: "Task held up", kind: "wide", cell: (row) => <a href={taskLink(row.text("task"))}>{row.text("task")}</a> },
  { title: "Writes", cell: (row) => <TableLinks names={[row.text("target")]} /> },
  { title: "Rows waiting", kind: "number", cell: (row) => formatCount(row.number("backlog_rows")) },
];

/** Only when asked, since it runs the statements below this run again. */
function Impact({ tid }: { tid: string }) {
  const isAsked = useRoute().params.has("impact");
  const impact = useLoad(isAsked ? tid : null, (signal) => verbObject("impact", { tid }, signal));
  return (
    <Section title="Downstream">
      {isAsked ? (
        <Loaded from={impact}>
          {(found) =>
            found.has("waiting") ? (
              <Listing
                items={found.object("waiting").objects("tasks")}
                columns={WAITING_COLUMNS}
                none="No task is held up."
              />
            ) : (
              <Listing
                items={found.objects("tables")}
                columns={REACHED_COLUMNS}
                none="No stored row comes from this run."
              />
            )
          }
        </Loaded>
      ) : (
        <p className="none">
          <a href={linkHere({ impact: 1 })}>Work out what this run has affected</a>
        </p>
      )}
    </Section>
  );
}

function RunView({ run }: { run: Row }) {
  const tid = run.text("tid");
  const [reads, writes] = [run.texts("input_tables"), run.texts("output_tables")];
  const ifAny = (key: string) => run.number(key) > 0 && formatCount(run.number(key));
  const written = (name: string) => (
    <a key={name} href={exploreLink(name, sql`last_tid = ${tid}`)} title="The rows that it wrote">
      {name}{" "}
    </a>
  );
  const details = run.object("instance").members.map(([key, value]) => [key, textOf(value)]);
  return (
    <>
      <Heading kind="Run of" name={run.text("service")}>
        <Badge>{run.text("status")}</Badge>
        <span className="spacer" />
        <code className="muted">{tid}</code>
        <CopyButton label="Copy the run's id" text={() => tid} />
        {run.get("is_task") === true && (
          <a className="button" href={taskLink(run.text("service"))}>
            Open the {run.get("is_view") === true ? "view" : "task"}
          </a>
        )}
      </Heading>
      {run.has("error") && <ErrorBox message={run.text("error")} />}
      <Facts
        of={{
          Started: toSecond(run.text("started")),
          Took: durationOf(run),
          Read: reads.length > 0 && <TableLinks names={reads} />,
          [run.text("status") === "succeeded" ? "Wrote" : "Target"]: writes.length > 0 && writes.map(written),
          "Rows in": formatCount(run.number("rows_in")),
          "Rows out": formatCount(run.number("rows_out")),
          Rejected: ifAny("rows_rejected"),
          Skipped: ifAny("rows_skipped"),
        }}
      />
      <div className="pair">
        <Section title="Cost">
          <Facts
            of={{
              Total: <Usd value={run.number("cost_usd")} />,
              CPU: <Duration ms={run.number("cpu_seconds") * SECOND} />,
              Read: <Bytes value={run.number("bytes_read")} />,
              Written: <Bytes value={run.number("bytes_written")} />,
              "Object requests": formatCount(run.number("object_reads") + run.number("object_writes")),
            }}
          />
        </Section>
        <Section title="Instance">
          <Facts of={{ version: run.text("version").slice(0, 12), ...Object.fromEntries(details) }} />
        </Section>
      </div>
      <Logs run={run} />
      {run.has("sql") && (
        <Section title="SQL">
          <SqlText text={run.text("sql")} />
        </Section>
      )}
      <Inputs run={run} />
      <Impact tid={tid} />
    </>
  );
}

export function RunPage() {
  const tid = useRoute().params.get("tid") ?? "";
  const [ended, setEnded] = useState("");
  const select = sql`SELECT *, service IN (SELECT task FROM system.tasks) AS is_task, ${isViewSql(sql`service`)} AS is_view
    FROM system.service_tracker WHERE tid = ${tid}`;
  const found = useLoad(tid, (signal) => query(select, signal), ended === tid ? undefined : RUNNING_EVERY_MS);
  const [shown] = found.data ?? [];
  if (shown?.text("tid") === tid && shown.text("status") !== "running" && ended !== tid) setEnded(tid);
  useTitle(shown?.text("service"), "Run");
  return (
    <div className="page">
      <Loaded from={found}>
        {([run]) =>
          run ? (
            <RunView key={run.text("tid")} run={run} />
          ) : (
            <Empty title="No such run">
              <p>
                This lake has no run with the id <code>{tid}</code>.
              </p>
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}
