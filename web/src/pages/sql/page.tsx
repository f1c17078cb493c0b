import { Play, Square } from "lucide-react";
import { useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { useKeys } from "../../data/keys.ts";
import { sqlLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { change, useRoute } from "../../data/route.ts";
import { column, table } from "../../data/sql.ts";
import { recall, remember } from "../../data/store.ts";
import { focusGrid } from "../../parts/grid.tsx";
import { useTitle } from "../../parts/layout.tsx";
import { Empty } from "../../parts/states.tsx";
import { columnsOf, loadSchema, type Schema } from "./completion.ts";
import { Editor, type EditorHandle } from "./editor.tsx";
import { Output } from "./output.tsx";
import { type Script, useExecution } from "./running.ts";

const EXAMPLES = {
  "Tables by size": "SELECT table_name, rows, bytes FROM system.tables ORDER BY bytes DESC",
  "Telemetry by the minute": `SELECT date_trunc('minute', timestamp) AS minute, signal, count(*) AS records
  FROM telemetry
 WHERE timestamp > now() - INTERVAL 1 HOUR
 GROUP BY ALL ORDER BY minute`,
  "Runs that failed": `SELECT started, service, error, tid
  FROM system.service_tracker
 WHERE status IN ('failed', 'died')
 ORDER BY started DESC LIMIT 100`,
};

interface SchemaProps {
  schema: Schema;
  onPick: (text: string) => void;
}

function SchemaTable({ schema, name, onPick }: SchemaProps & { name: string }) {
  const [isOpen, setOpen] = useState(false);
  const columns = useLoad(isOpen ? name : null, () => columnsOf(schema, name));
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="item clipped" title={name}>
        {name}
      </summary>
      {isOpen && (
        <button type="button" className="item accent" onClick={() => onPick(`FROM ${table(name)} LIMIT 100`)}>
          Insert a query
        </button>
      )}
      {columns.data?.map(([each, type]) => (
        <button
          key={each}
          type="button"
          className="item"
          title={`${each} ${type}`}
          onClick={() => onPick(String(column(each)))}
        >
          <span className="clipped">{each}</span>
          <span className="clipped muted">{type.toLowerCase()}</span>
        </button>
      ))}
    </details>
  );
}

function SchemaList({ schema, onPick }: SchemaProps) {
  const [wanted, setWanted] = useState("");
  return (
    <aside className="sidebar" aria-label="Schema">
      <input aria-label="Find a table" placeholder="Find a table" onChange={(event) => setWanted(event.target.value)} />
      {[...schema.keys()]
        .filter((name) => name.includes(wanted.toLowerCase()))
        .map((name) => (
          <SchemaTable key={name} schema={schema} name={name} onPick={onPick} />
        ))}
    </aside>
  );
}

function Welcome() {
  return (
    <Empty title="Results appear here">
      <p>Queries are DuckDB's SQL. Write one above, or begin with:</p>
      <div className="buttons">
        {Object.entries(EXAMPLES).map(([title, text]) => (
          <a key={title} className="button" href={sqlLink(text)}>
            {title}
          </a>
        ))}
      </div>
    </Empty>
  );
}

const DRAFTS_MAX = 20;

/** The edits that have not been run, each by the query in the URL that it began from. Under "" is the last text. */
function recallDrafts(): Map<string, string> {
  return new Map(JSON.parse(recall("sessionStorage", "drafts") ?? "[]"));
}

function keepDraft(linked: string, text: string): void {
  const drafts = recallDrafts();
  drafts.delete(linked);
  drafts.delete("");
  if (text !== linked) drafts.set(linked, text);
  remember("sessionStorage", "drafts", JSON.stringify([...drafts.set("", text)].slice(-DRAFTS_MAX)));
}

export function SqlPage() {
  const linked = useRoute().params.get("q") ?? "";
  const editor = useRef<EditorHandle>(null);
  const lastRun = useRef<string>(null);
  const opening = useMemo(() => ({ text: recallDrafts().get(linked) ?? linked }), [linked]);
  const [edit, setEdit] = useState<{ of: object; text: string }>();
  const { text } = edit?.of === opening ? edit : opening;
  const [runs, setRuns] = useState(0);
  const schema = useLoad(runs, loadSchema);
  const { execution, run, cancel } = useExecution();
  const isRunning = execution?.state === "running";
  useTitle("SQL");

  // Anybody can write a link, so only the Run button may change the lake.
  const runLinked = useEffectEvent((linkedText: string) => {
    if (linkedText !== lastRun.current) run({ text: linkedText }, "never");
    lastRun.current = null;
  });
  useEffect(() => runLinked(linked), [linked]);
  const onEdit = (next: string) => {
    keepDraft(linked, next);
    setEdit({ of: opening, text: next });
  };
  const runAndReload = (script: Script, writing: "once" | "again") =>
    run(script, writing).then(() => setRuns((count) => count + 1));
  const runTyped = () => {
    const whole = editor.current?.text() ?? "";
    const selected = editor.current?.selection().trim();
    if (whole !== linked) lastRun.current = whole;
    // The edit becomes a view of its own, and Back shows the one before as it was.
    keepDraft(linked, linked);
    keepDraft(whole, whole);
    change({ q: whole, row: null, result: null });
    runAndReload(selected && selected !== whole.trim() ? { text: selected, whole } : { text: whole }, "once");
  };
  const onEscape = () => (isRunning ? cancel() : (document.activeElement as HTMLElement | null)?.blur());
  useKeys({ "/": () => editor.current?.focus(), j: focusGrid, k: focusGrid, ...(isRunning && { Escape: cancel }) });

  return (
    <div className="split">
      <SchemaList schema={schema.data ?? new Map()} onPick={(picked) => editor.current?.insert(picked)} />
      <div className="column">
        <div className="toolbar">
          {/* The second click of a double one is no wish to run it twice. */}
          <button
            type="button"
            className="primary"
            title="Ctrl+Enter"
            onClick={(event) => event.detail <= 1 && runTyped()}
          >
            <Play />
            Run
          </button>
          {isRunning && (
            <button type="button" title="Esc" onClick={cancel}>
              <Square />
              Cancel
            </button>
          )}
          {linked && text !== linked && (
            <span className="muted">
              Edited since it was run.{" "}
              <button type="button" className="link" onClick={() => editor.current?.replace(linked)}>
                Undo the edits
              </button>
            </span>
          )}
        </div>
        <div className="editing">
          <Editor
            ref={editor}
            opening={opening}
            schema={schema.data}
            onRun={runTyped}
            onEscape={onEscape}
            onChange={onEdit}
          />
        </div>
        {execution ? (
          <Output
            key={execution.text}
            execution={execution}
            onRunAgain={() => runAndReload({ text: execution.text, whole: execution.whole }, "again")}
          />
        ) : (
          <Welcome />
        )}
      </div>
    </div>
  );
}
