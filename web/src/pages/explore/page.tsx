import { ChartLine, Radio, Search as SearchIcon } from "lucide-react";
import { useEffect, useRef } from "react";
import { query } from "../../data/api.ts";
import { useCaller } from "../../data/caller.ts";
import { describeTable, listTables } from "../../data/catalog.ts";
import type { Row } from "../../data/json.ts";
import { useKeys } from "../../data/keys.ts";
import { refresh, useLoad } from "../../data/load.ts";
import { rangeChoiceOf, resolveRange } from "../../data/range.ts";
import { change, go, link, linkHere, useRoute } from "../../data/route.ts";
import { sql, table } from "../../data/sql.ts";
import { Entry, Segmented, Select } from "../../parts/controls.tsx";
import { FirstSteps } from "../../parts/first-steps.tsx";
import { focusGrid } from "../../parts/grid.tsx";
import { useTitle } from "../../parts/layout.tsx";
import { openRangePicker, RangePicker } from "../../parts/range-picker.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { FilterChips } from "./filters.tsx";
import type { Scope } from "./queries.ts";
import { Results } from "./results.tsx";
import { searchOf } from "./search.ts";
import { describeSeveral, globsFor, listNames, namesSeveral } from "./several.ts";

const LOOK_FOR_DATA_MS = 2000;
const LIVE_HISTOGRAM_MS = 5000;
const LIVE_RANGE = { from: "15m", to: "" };
const SIGNALS = [
  ["", "All"],
  ["log", "Logs"],
  ["span", "Spans"],
  ["metric", "Metrics"],
] as const;

/** Telemetry if there is any, or else the table written last; empty if no table has a row. */
async function firstTable(tables: Row[], signal: AbortSignal): Promise<string> {
  const isTelemetry = (row: Row) => Number(row.text("kind") === "telemetry");
  const byInterest = tables.toSorted(
    (a, b) => isTelemetry(b) - isTelemetry(a) || b.number("version") - a.number("version"),
  );
  for (const row of byInterest) {
    const name = row.text("table_name");
    if (row.number("rows") > 0) return name;
    // The catalog does not count unpublished rows.
    const mayHaveMore = isTelemetry(row) || row.text("kind") === "bronze";
    if (mayHaveMore && (await query(sql`SELECT 1 FROM ${table(name)} LIMIT 1`, signal)).length > 0) return name;
  }
  return "";
}

function TableChoice({ name, known }: { name: string; known: string[] | undefined }) {
  const { params } = useRoute();
  const choose = (next: string) => go(link("explore", { table: next, q: params.get("q"), ...rangeChoiceOf(params) }));
  const allowed = useCaller().tables.filter((each) => !each.endsWith(".*"));
  if (known?.length === 0) return <Entry label="Table" placeholder="Table or view" value={name} onEnter={choose} />;
  const names = new Set([...(known ?? []), ...allowed, ...globsFor(known ?? [])]);
  const options = [...names].map((each) => [each, each] as const);
  return <Select label="Table" value={name} options={options} onChange={choose} />;
}

function Start() {
  const { tables: allowed } = useCaller();
  const start = useLoad(
    "start",
    async (signal) => {
      const tables = await listTables(signal);
      // A narrowed token may be for views alone.
      return tables.length === 0 && allowed.length > 0 ? null : firstTable(tables, signal);
    },
    LOOK_FOR_DATA_MS,
  );
  useEffect(() => {
    if (start.data) go(linkHere({ table: start.data }), "replace");
  }, [start.data]);
  return (
    <Loaded from={start}>
      {(name) =>
        name === null ? (
          <Empty title="Name a table">
            <p>This token is for {allowed.join(", ")} only.</p>
            <TableChoice name="" known={[]} />
          </Empty>
        ) : (
          name === "" && <FirstSteps />
        )
      }
    </Loaded>
  );
}

function Explore({ name }: { name: string }) {
  const { params } = useRoute();
  const words = useRef<HTMLInputElement>(null);
  const search = searchOf(params);
  const isLive = params.has("live");
  const choice = isLive ? LIVE_RANGE : rangeChoiceOf(params);
  const known = useLoad("names", listNames);
  const scope = useLoad(
    [name, choice, search],
    async (signal): Promise<Scope> => {
      if (namesSeveral(name)) return { ...(await describeSeveral(name, choice, signal)), search };
      const described = await describeTable(name, signal);
      return { table: described, range: await resolveRange(described, choice, signal), search };
    },
    isLive ? LIVE_HISTOGRAM_MS : undefined,
  );
  const isTelemetry = scope.data?.table.kind === "telemetry";
  const switchLive = () => change({ live: isLive ? null : 1, row: null });
  // Enter on the same text means: look again.
  const enter = (key: string) => (text: string) =>
    text === (params.get(key) ?? "") ? refresh() : change({ [key]: text, row: null });
  useKeys({ "/": () => words.current?.select(), l: switchLive, t: openRangePicker, j: focusGrid, k: focusGrid });
  return (
    <>
      <div className="toolbar">
        <TableChoice name={name} known={known.data} />
        <Entry
          ref={words}
          className="grow"
          label="Search"
          placeholder='Search for words, "a phrase", or -without'
          icon={<SearchIcon />}
          value={search.words}
          onEnter={enter("q")}
        />
        <RangePicker value={choice} onChange={(next) => change({ ...next, live: null, row: null })} />
        <button type="button" title="Follow new rows (l)" aria-pressed={isLive} onClick={switchLive}>
          <Radio />
          Live
        </button>
      </div>
      <div className="toolbar second">
        {isTelemetry && (
          <Segmented
            label="Signal"
            value={search.signal}
            options={SIGNALS}
            onChange={(signal) => change({ signal, row: null })}
          />
        )}
        <FilterChips filters={search.filters} />
        <Entry
          className="grow quiet mono"
          label="SQL condition"
          placeholder="add a SQL condition"
          icon={<span className="syntax-keyword">WHERE</span>}
          value={search.where}
          onEnter={enter("where")}
        />
        {isTelemetry && (
          <a className="button" href={link("metric", { table: name, ...rangeChoiceOf(params) })}>
            <ChartLine />
            Chart a metric
          </a>
        )}
      </div>
      <Loaded from={scope}>{(data) => <Results scope={data} isLive={isLive} isCurrent={!scope.isLoading} />}</Loaded>
    </>
  );
}

export function ExplorePage() {
  const name = useRoute().params.get("table");
  useTitle(name, "Explore");
  return name ? <Explore key={name} name={name} /> : <Start />;
}
