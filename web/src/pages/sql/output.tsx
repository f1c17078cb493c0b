import { useState } from "react";
import { counted, formatDuration } from "../../data/format.ts";
import { type Row, stringify } from "../../data/json.ts";
import { whyLinkByVersion } from "../../data/links.ts";
import { change, link, oneOf, useRoute } from "../../data/route.ts";
import { formatTime } from "../../data/time.ts";
import { FILLER, valueColumn, visible, whyColumn } from "../../parts/cells.tsx";
import { CopyButton, Segmented } from "../../parts/controls.tsx";
import { CsvButton } from "../../parts/csv-button.tsx";
import { focusGrid, Grid } from "../../parts/grid.tsx";
import { JsonView } from "../../parts/json-view.tsx";
import { Drawer } from "../../parts/layout.tsx";
import { Empty, ErrorBox, Warning } from "../../parts/states.tsx";
import { cellAt, ResultChart } from "./result-chart.tsx";
import type { Execution } from "./running.ts";

const VIEWS = [
  ["table", "Table"],
  ["chart", "Chart"],
] as const;

function ResultGrid({ rows }: { rows: Row[] }) {
  const { params } = useRoute();
  const opened = params.has("row") ? Number(params.get("row")) : -1;
  const row = rows[opened];
  const why = row && whyLinkByVersion(row);
  const values = (rows[0]?.members ?? []).map(([name], index) =>
    valueColumn(name, rows, (each) => cellAt(each, index)),
  );
  const isStored = rows.slice(0, 100).some(whyLinkByVersion);
  const columns = [
    ...values,
    ...(values.some((column) => column.grows) ? [] : [FILLER]),
    ...(isStored ? [whyColumn(whyLinkByVersion)] : []),
  ];
  const close = () => {
    change({ row: null }, "replace");
    focusGrid();
  };
  const actions = row && (
    <>
      {why && (
        <a className="button" href={why}>
          Why
        </a>
      )}
      <CopyButton label="Copy as JSON" text={() => stringify(row, "  ")} />
    </>
  );
  return (
    <div className="split">
      <Grid
        label="Result"
        items={rows}
        columns={columns}
        opened={row ? opened : -1}
        onOpen={(index) => change({ row: index }, "replace")}
      />
      {row && (
        <Drawer title="Row" actions={actions} onClose={close}>
          <JsonView value={row} />
        </Drawer>
      )}
    </div>
  );
}

const OUTCOMES = {
  done: "",
  stopped: " It stopped before its end.",
  unknown: " Its end was not heard, so it may have committed more.",
};

function Held({ execution: { pastWrite }, onRunAgain }: OutputProps) {
  if (!pastWrite) {
    return (
      <Warning>
        This has not run in this browser: SQL that comes from a link may only read. Check it, and then press Run.
      </Warning>
    );
  }
  return (
    <Warning>
      <p>
        {pastWrite.isPart ? "A part of this" : "This"} has already run, at {formatTime(pastWrite.startedMs)}.
        {OUTCOMES[pastWrite.outcome]}
      </p>
      <pre>{visible(pastWrite.messages.join("\n"))}</pre>
      <button type="button" onClick={(event) => event.detail <= 1 && onRunAgain()}>
        Run it again
      </button>
    </Warning>
  );
}

function Messages({ execution }: { execution: Execution }) {
  const { state, error, notes, warnings, writes, isUnsure } = execution;
  const hasStopped = writes && state !== "running" && state !== "done";
  return (
    <>
      {(notes.length > 0 || hasStopped) && (
        <section className="notes" aria-label="Messages">
          {hasStopped && !isUnsure && (
            <strong>{notes.length > 0 ? "Committed before it stopped:" : "Nothing was committed."}</strong>
          )}
          <pre>{visible(notes.join("\n"))}</pre>
        </section>
      )}
      {isUnsure && (
        <Warning>
          The server's last word did not come, so more may have been committed than is told here.{" "}
          <a href={link("pipeline")}>The pipeline's runs</a> have each write.
        </Warning>
      )}
      {error && <ErrorBox message={error.message} />}
      {warnings.map((warning, index) => (
        <Warning key={index}>{warning}</Warning>
      ))}
      {state === "cut" && (
        <Warning>The query was stopped here, as the page can hold no more. CSV has the whole result.</Warning>
      )}
    </>
  );
}

interface OutputProps {
  execution: Execution;
  onRunAgain: () => void;
}

export function Output({ execution, onRunAgain }: OutputProps) {
  const { params } = useRoute();
  const [csvError, setCsvError] = useState<string | null>(null);
  const { state, results, elapsedMs } = execution;
  const view = oneOf(params.get("view"), ["table", "chart"]);
  const chosen = Math.min(Number(params.get("result")) || results.length, results.length);
  const rows = results[chosen - 1] ?? [];
  if (state === "held") return <Held execution={execution} onRunAgain={onRunAgain} />;
  const time = formatDuration(elapsedMs);
  const amount = results.length > 0 ? `${counted(rows.length, "row")} in ${time}` : time;
  const summary = {
    running: `Running: ${amount}`,
    done: results.length > 0 ? amount : `Done in ${time}`,
    cut: chosen === results.length ? `First ${amount}` : amount,
    cancelled: `Cancelled after ${amount}`,
    failed: rows.length > 0 ? `Incomplete: failed after ${amount}` : "Not completed",
  };
  return (
    <>
      <div className="toolbar">
        <Segmented label="View" value={view} options={VIEWS} onChange={(next) => change({ view: next }, "replace")} />
        {results.length > 1 && (
          <Segmented
            label="Result"
            value={String(chosen)}
            options={results.map((_, index) => [String(index + 1), `Result ${index + 1}`])}
            onChange={(result) => change({ result, row: null }, "replace")}
          />
        )}
        <span className="muted" role="status">
          {summary[state]}
        </span>
        <span className="spacer" />
        {rows.length > 0 && (
          <CsvButton
            key={chosen}
            name="result.csv"
            title="Run the query again, and save all of this result"
            query={() => ({ sql: execution.text, result: chosen })}
            onError={setCsvError}
          />
        )}
      </div>
      <Messages execution={execution} />
      {csvError && <ErrorBox message={csvError} />}
      {results.length > 0 && rows.length === 0 && state === "done" && <Empty title="Done, with no rows to show" />}
      {rows.length > 0 && (view === "table" ? <ResultGrid key={chosen} rows={rows} /> : <ResultChart rows={rows} />)}
    </>
  );
}
