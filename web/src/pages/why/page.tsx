import { useEffect, useMemo } from "react";
import { query } from "../../data/api.ts";
import { listTables, SYSTEM_COLUMNS } from "../../data/catalog.ts";
import { shortened } from "../../data/format.ts";
import { JsonObject, type Row } from "../../data/json.ts";
import { useKeys } from "../../data/keys.ts";
import { sealLink } from "../../data/links.ts";
import { refresh, useLoad } from "../../data/load.ts";
import { change, link, useRoute, useSharedAs } from "../../data/route.ts";
import { sql, table, verbatim } from "../../data/sql.ts";
import { OneLine } from "../../parts/cells.tsx";
import { Entry, Select } from "../../parts/controls.tsx";
import { focusGrid } from "../../parts/grid.tsx";
import { asRecord, JsonView } from "../../parts/json-view.tsx";
import { Facts, Section, useTitle } from "../../parts/layout.tsx";
import { RunLink } from "../../parts/runs.tsx";
import { Empty, Loaded, Waiting, Warning } from "../../parts/states.tsx";
import { Chain } from "./chain.tsx";
import { type Found, find, ROWS_MAX } from "./finding.ts";
import { LineDrawer, Lines } from "./lines.tsx";

const SHORT_CHARACTERS = 80;
const PUBLISHED_EVERY_MS = 1000;
const NO_MATCH = (
  <Empty title="No row matches">
    <p>The row may have been changed or have expired since.</p>
  </Empty>
);

function ownValues(answer: Row) {
  const row = answer.object("row");
  const isTelemetry = row.has("signal") && row.has("received");
  return (isTelemetry ? asRecord(row) : row).members.filter(([name]) => !SYSTEM_COLUMNS.includes(name));
}

function Explanation({ found: { name, answers, warning, seal, isRewritten } }: { found: Found }) {
  const { params } = useRoute();
  const answer = answers[Number(params.get("n"))] ?? answers[0] ?? new JsonObject();
  const sources = useMemo(() => answer.objects("sources"), [answer]);
  const opened = params.has("line") ? Number(params.get("line")) : -1;
  const source = sources[opened];
  const values = ownValues(answer).map(([column, value]) => [
    column,
    answer.object("row").text(column).length <= SHORT_CHARACTERS ? (
      <span key={column} className="mono">
        <OneLine value={value} />
      </span>
    ) : (
      <details key={column}>
        <summary className="mono one-line">
          <OneLine value={value} />
        </summary>
        <JsonView value={value} />
      </details>
    ),
  ]);
  const choices = answers.map((each, index): [string, string] => {
    const text = ownValues(each).map(([column]) => each.object("row").text(column));
    return [String(index), `${index + 1}. ${shortened(text.join(", "), 60)}`];
  });
  const choice = answers.length > 1 && (
    <>
      {answers.length === ROWS_MAX ? `The first ${ROWS_MAX} rows that match` : `${answers.length} rows match`}
      <Select
        label="Row"
        value={String(answers.indexOf(answer))}
        options={choices}
        onChange={(n) => change({ n, line: null, stage: null })}
      />
    </>
  );
  return (
    <div className="split">
      <div className="page">
        {isRewritten && (
          <Warning>
            The row of this link has been written anew since, as a rebuild does. This is that row as {name} has it now.
          </Warning>
        )}
        {seal && (
          <p className="muted">
            This is the row as the seal <a href={sealLink(seal)}>{seal}</a> has it.
          </p>
        )}
        {warning && <Warning>{warning}</Warning>}
        <Section title="Row" aside={choice}>
          <Facts of={Object.fromEntries(values)} />
        </Section>
        {answer.objects("gaps").map((gap, index) => (
          <Warning key={index}>
            {gap.has("tid") ? (
              <>
                Run <RunLink tid={gap.text("tid")} />
              </>
            ) : (
              "This"
            )}{" "}
            cannot be traced row by row: {gap.text("reason")}
            {gap
              .objects("inputs")
              .map(
                (input) =>
                  `. It read ${input.text("table")} after version ${input.text("after")}, up to ${input.text("up_to")}`,
              )}
            .
          </Warning>
        ))}
        <Chain runs={answer.objects("runs")} />
        <Lines sources={sources} seal={seal} isExact={answer.get("exact") === true} opened={source ? opened : -1} />
      </div>
      {source && <LineDrawer source={source} />}
    </div>
  );
}

/** `why` reads only published rows, so one that has just arrived is waited for. */
function NoMatch({ name, where }: { name: string; where: string }) {
  const select = sql`SELECT ingest_ms IS NULL AS is_waiting FROM ${table(name)} WHERE (${verbatim(where)}\n) LIMIT 1`;
  const found = useLoad(select, (signal) => query(select, signal), PUBLISHED_EVERY_MS);
  const isWaiting = found.data?.[0]?.get("is_waiting");
  useEffect(() => {
    if (isWaiting === false) refresh();
  }, [isWaiting]);
  if (!found.data && !found.error) return <Waiting />;
  return isWaiting ? (
    <Empty title="This row has just arrived">
      <p>It is stored, and waiting to be published. Its chain will appear here then, by default within 10 seconds.</p>
    </Empty>
  ) : (
    NO_MATCH
  );
}

export function WhyPage() {
  const { params } = useRoute();
  const [given = "", where = "", asOf = "", was = ""] = ["table", "where", "as_of", "was"].map(
    (key) => params.get(key) ?? "",
  );
  const tables = useLoad("tables", listTables);
  const isAsked = where !== "" && (given !== "" || asOf !== "");
  const question = { table: given, where, asOf, was };
  const explained = useLoad(isAsked ? question : null, (signal) => find(question, signal));
  const shown = !explained.isLoading && explained.data?.answers.length ? explained.data : undefined;
  useSharedAs(shown ? { table: shown.name, ...shown.fixed } : null);
  const name = given || (explained.data?.name ?? "");
  const ask = (key: string) => (value: string) =>
    change({ table: name, [key]: value, was: null, n: null, line: null, stage: null });
  const options = (tables.data ?? []).map((row) => [row.text("table_name"), row.text("table_name")] as const);
  useTitle(name, "Why");
  useKeys({ "/": () => document.getElementById("condition")?.focus(), j: focusGrid, k: focusGrid });
  return (
    <>
      <div className="toolbar">
        <Select label="Table" value={name} options={[["", "Choose a table"], ...options]} onChange={ask("table")} />
        <Entry
          id="condition"
          className="grow mono"
          label="SQL condition"
          placeholder="a condition that picks the row"
          icon={<span className="syntax-keyword">WHERE</span>}
          value={where}
          onEnter={ask("where")}
        />
        <Entry
          className="mono"
          label="As of"
          placeholder="now"
          icon={<span className="syntax-keyword">AS OF</span>}
          value={asOf}
          onEnter={ask("as_of")}
        />
      </div>
      {isAsked ? (
        <div className="column" aria-busy={explained.isLoading}>
          <Loaded from={explained}>
            {(found) =>
              found.answers.length > 0 ? (
                <Explanation found={found} />
              ) : asOf ? (
                NO_MATCH
              ) : (
                <NoMatch name={name} where={where} />
              )
            }
          </Loaded>
        </div>
      ) : (
        <Empty title="Where did this row come from?">
          <p>
            Every stored row leads back to the runs that made it and the raw lines behind it. Press Why on a row in{" "}
            <a href={link("explore", { table: name })}>Explore</a>, or pick one here by its table and a condition.
          </p>
        </Empty>
      )}
    </>
  );
}
