// The rows that a task or a materialized view has set aside, and what can be done about them.

import { useState } from "react";
import { query, verbRows } from "../../data/api.ts";
import { mayWriteAnywhere, shellWord, useCaller } from "../../data/caller.ts";
import { isViewSql } from "../../data/catalog.ts";
import { counted, formatCount } from "../../data/format.ts";
import { type Row, stringify } from "../../data/json.ts";
import { sqlLink } from "../../data/links.ts";
import { asError, refresh, useLoad } from "../../data/load.ts";
import { change, linkHere } from "../../data/route.ts";
import { sql } from "../../data/sql.ts";
import { OneLine, visible } from "../../parts/cells.tsx";
import { CopyButton } from "../../parts/controls.tsx";
import { JsonView } from "../../parts/json-view.tsx";
import { Badge, Dialog, Drawer, Facts, Section } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { RunLink, toSecond } from "../../parts/runs.tsx";
import { ErrorBox, Loaded } from "../../parts/states.tsx";

const FIRST_REJECTS = 200;

function placeOf(reject: Row): string {
  return reject.has("source") ? `${reject.text("source")}:${reject.text("line")}` : reject.text("input_table");
}

const COLUMNS: ListingColumn<Row>[] = [
  { title: "", cell: (row) => <a href={linkHere({ reject: row.text("id") })}>Open</a> },
  { title: "From", kind: "wide", cell: (row) => visible(placeOf(row)) },
  { title: "Error", kind: "wide", cell: (row) => visible(row.text("error")) },
  {
    title: "Row",
    kind: "wide",
    cell: (row) => (
      <span className="mono one-line">
        <OneLine value={row.object("input").get("entry") ?? row.get("input")} />
      </span>
    ),
  },
];

/** Retry and Dismiss, for one reject or, without an id, for all `count` of the task's. A view retries by itself. */
function Actions({ task, isView, id, count }: { task: string; isView: boolean; id?: number; count: number }) {
  const [isBusy, setBusy] = useState(false);
  const [isAsking, setAsking] = useState(false);
  const [outcome, setOutcome] = useState<{ text: string; isBad?: boolean }>();
  const act = (verb: "rejects/retry" | "rejects/dismiss") => {
    setAsking(false);
    setBusy(true);
    const tell = ([told]: Row[]) =>
      told?.has("retried")
        ? `${formatCount(told.number("retried"))} retried, ${formatCount(told.number("open"))} still open`
        : "";
    verbRows(verb, { task, id })
      .then(
        (told) => setOutcome({ text: tell(told) }),
        (error) => setOutcome({ text: asError(error).message, isBad: true }),
      )
      .finally(() => {
        setBusy(false);
        refresh();
      });
  };
  const all = id === undefined ? " all" : "";
  return (
    <div className="buttons">
      {outcome && (
        <span className={outcome.isBad ? "bad" : "muted"} role="status">
          {outcome.text}
        </span>
      )}
      {!isView && (
        <button type="button" disabled={isBusy} onClick={() => act("rejects/retry")}>
          Retry{all}
        </button>
      )}
      <button type="button" disabled={isBusy} onClick={() => setAsking(true)}>
        Dismiss{all}
      </button>
      {isAsking && (
        <Dialog title={`Dismiss ${counted(count, "reject")}?`} onClose={() => setAsking(false)}>
          <p>
            {isView
              ? "A dismissed row stays out of the view."
              : "A dismissed row is never written, and cannot be retried."}{" "}
            It stays on record in system.closed_rejects.
          </p>
          <div className="buttons">
            <button type="button" onClick={() => setAsking(false)}>
              Keep
            </button>
            <button type="button" className="primary" onClick={() => act("rejects/dismiss")}>
              Dismiss for good
            </button>
          </div>
        </Dialog>
      )}
    </div>
  );
}

export function Rejects({ task, isView, count }: { task: string; isView: boolean; count: number }) {
  const caller = useCaller();
  const [limit, setLimit] = useState(FIRST_REJECTS);
  const select = sql`FROM system.rejects WHERE task = ${task} ORDER BY rejected DESC, source, line`;
  const rejects = useLoad([task, count, limit], (signal) => query(sql`${select} LIMIT ${limit}`, signal));
  const aside = (
    <>
      <a href={sqlLink(select)}>Open in SQL</a>
      {mayWriteAnywhere(caller) && <Actions task={task} isView={isView} count={count} />}
    </>
  );
  const endOf = (rows: Row[]) =>
    count > rows.length && (
      <button type="button" className="more" disabled={rejects.isLoading} onClick={() => setLimit(limit * 2)}>
        Show more ({formatCount(count - rows.length)} left)
      </button>
    );
  return (
    <Section title="Open rejects" aside={aside}>
      <Loaded from={rejects}>
        {(rows) => (
          <Listing
            items={rows}
            columns={COLUMNS}
            none="None."
            shownAtFirst={limit > FIRST_REJECTS ? limit : 5}
            end={endOf(rows)}
          />
        )}
      </Loaded>
      {isView ? (
        <p className="none">
          Each closes by itself once its row, a table that it is joined with, or the view's query is mended.
        </p>
      ) : (
        <p className="none">
          After a fix,{" "}
          <code>{`${caller.ingot} rejects retry ${task.startsWith("-") ? "-- " : ""}${shellWord(task)}`}</code> puts
          them through the task again.
        </p>
      )}
    </Section>
  );
}

function loadReject(id: string, signal: AbortSignal): Promise<Row[]> {
  return query(
    sql`SELECT *, ${isViewSql(sql`task`)} AS is_view
          FROM (FROM system.rejects UNION ALL BY NAME FROM system.closed_rejects) WHERE id = CAST(${id} AS BIGINT)`,
    signal,
  );
}

function RejectView({ reject }: { reject: Row }) {
  const caller = useCaller();
  const isOpen = !reject.has("outcome");
  return (
    <>
      <ErrorBox message={visible(reject.text("error"))} />
      <Facts
        of={{
          State: (
            <Badge tone={isOpen ? "warn" : "quiet"}>
              {reject.text("outcome") || (reject.get("waiting") ? "waiting" : "open")}
            </Badge>
          ),
          Rejected: toSecond(reject.text("rejected")),
          Run: <RunLink tid={reject.text("run_tid")} />,
          Table: reject.text("input_table"),
          From: reject.has("source") && visible(placeOf(reject)),
        }}
      />
      {isOpen && mayWriteAnywhere(caller) && (
        <Actions
          task={reject.text("task")}
          isView={reject.get("is_view") === true}
          id={reject.number("id")}
          count={1}
        />
      )}
      <JsonView value={reject.get("input")} />
    </>
  );
}

export function RejectDrawer({ id }: { id: string }) {
  const found = useLoad(id, (signal) => loadReject(id, signal));
  const [reject] = found.data ?? [];
  return (
    <Drawer
      title="Reject"
      actions={reject && <CopyButton label="Copy as JSON" text={() => stringify(reject.get("input"), "  ")} />}
      onClose={() => change({ reject: null }, "replace")}
    >
      <Loaded from={found}>
        {() => (reject ? <RejectView reject={reject} /> : <p className="muted">There is no reject with this id.</p>)}
      </Loaded>
    </Drawer>
  );
}
