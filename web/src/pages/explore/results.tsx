// Everything below Explore's toolbar.

import { useMemo, useState } from "react";
import { counted, formatCount, formatDuration } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { sqlLink } from "../../data/links.ts";
import { type Loading, useLoad } from "../../data/load.ts";
import { choiceOfSpan, fixedChoice, rangeChoiceOf } from "../../data/range.ts";
import { change, linkHere, useRoute, useSharedAs } from "../../data/route.ts";
import { timeOf } from "../../data/table-time.ts";
import { formatTime } from "../../data/time.ts";
import { Chart, Legend } from "../../parts/chart.tsx";
import { focusGrid, Grid } from "../../parts/grid.tsx";
import { Empty, Failure, Waiting, Warning } from "../../parts/states.tsx";
import { ArrivalNote } from "./arrival-note.tsx";
import { columnsOf } from "./columns.tsx";
import { Fields } from "./fields.tsx";
import { LIVE_FIRST_ROWS, liveKeyOf, useLive } from "./live.ts";
import { useOpenedRow } from "./opened-row.ts";
import { isUnpublished, usePublished } from "./published.ts";
import { type Histogram, loadHistogram, loadRows, rowsSql, type Scope } from "./queries.ts";
import { RowDrawer } from "./row-drawer.tsx";
import { conditionsOf, decodeFields, marksOf } from "./search.ts";

const FIRST_ROWS = 300;
const ROWS_MAX = 9600;
const NO_ROWS: Row[] = [];

interface OverviewProps {
  scope: Scope;
  histogram: Loading<Histogram>;
  isLive: boolean;
  end: number | undefined;
}

function Overview({ scope, histogram, isLive, end }: OverviewProps) {
  const { total, undrawn = 0, plot } = histogram.data ?? {};
  const { span } = scope.range;
  const hasTime = timeOf(scope.table) !== null;
  const hasBars = hasTime && total !== 0;
  return (
    <div className="overview">
      <div className="summary">
        <strong role="status">{total === undefined ? "Counting…" : counted(total, "row")}</strong>
        {isLive && <span className="muted">in the last 15 minutes</span>}
        {hasBars && !isLive && (
          <span className="muted clipped">
            {formatTime(span.from)} to {formatTime(span.to)}
            {plot?.barWidth && `, ${formatDuration(plot.barWidth)} a bar`}
          </span>
        )}
        {hasBars && undrawn > 0 && <span className="warn">{formatCount(undrawn)} outside the chart</span>}
        <span className="spacer" />
        {hasBars && plot && plot.series.length > 1 && <Legend series={plot.series} />}
        <a href={sqlLink(rowsSql({ ...scope, range: { ...scope.range, to: end } }, ROWS_MAX))}>Open in SQL</a>
      </div>
      {hasBars && (
        <div className="histogram">
          {plot && (
            <Chart
              label="Rows over time; drag across it to narrow the range"
              data={plot}
              height={112}
              hasLegend={false}
              onSelect={(selected) => change({ ...choiceOfSpan(selected), live: null, row: null })}
            />
          )}
        </div>
      )}
    </div>
  );
}

function NoRows({ scope, isLive }: { scope: Scope; isLive: boolean }) {
  const isNarrowed = conditionsOf(scope.table, scope.search).length > 0;
  const isBounded = scope.range.from !== undefined || scope.range.to !== undefined;
  if (isLive) return <Empty title="Waiting for rows">New rows appear here as they arrive.</Empty>;
  return (
    <Empty
      title={isNarrowed ? "No rows match" : isBounded ? "No rows in this time range" : "This table has no rows yet"}
    >
      {scope.search.words && (
        <p>Words match whole, in any case. For part of a word, add a condition with contains().</p>
      )}
      <div className="buttons">
        {isBounded && (
          <a className="button" href={linkHere({ from: "all", to: null })}>
            Search all time
          </a>
        )}
        {isNarrowed && (
          <a className="button" href={linkHere({ q: null, f: null, where: null, signal: null })}>
            Clear the search
          </a>
        )}
      </div>
    </Empty>
  );
}

/** The newest rows, and more of them each time that `more` is called. */
function useStoredRows(scope: Scope | null) {
  const [wanted, setWanted] = useState({ scope, limit: FIRST_ROWS });
  const limit = wanted.scope === scope ? wanted.limit : FIRST_ROWS;
  const stored = useLoad(scope && [scope, limit], async (signal) => scope && loadRows(scope, limit, signal));
  const canGrow = stored.data?.hasMore && !stored.isLoading && limit < ROWS_MAX;
  return { ...stored, more: canGrow ? () => setWanted({ scope, limit: limit * 2 }) : undefined };
}

/** The list stands still while it is scrolled or a row is open, so that what is being read does not move. */
function useHeld(rows: Row[], isHeld: boolean, key: string): Row[] {
  const [held, setHeld] = useState({ rows, key });
  const moves = !isHeld || held.rows.length === 0 || held.key !== key;
  if (moves && (held.rows !== rows || held.key !== key)) setHeld({ rows, key });
  return held.rows;
}

/** Where the range must end to hold these rows and no newer. That is unknown while one waits for its time of landing. */
function endOf({ table, range }: Scope, rows: Row[]): number | undefined {
  if (range.to !== undefined) return range.to;
  const time = timeOf(table);
  if (time?.isNowIfNull && rows.some((row) => isUnpublished(row) && time.ofRow(row) === null)) return undefined;
  return Math.max(range.span.to, ...rows.slice(0, FIRST_ROWS).map((row) => (time?.ofRow(row) ?? 0) + 1));
}

export function Results({ scope, isLive, isCurrent }: { scope: Scope; isLive: boolean; isCurrent: boolean }) {
  const { table, members, search } = scope;
  const { params } = useRoute();
  const [isAtTop, setAtTop] = useState(true);
  const histogram = useLoad(scope, (signal) => loadHistogram(scope, signal));
  const stored = useStoredRows(isLive ? null : scope);
  const live = useLive(isLive ? scope : null);
  const isHeld = isLive && (!isAtTop || params.has("row"));
  const liveRows = useHeld(live.rows, isHeld, liveKeyOf(scope));
  const listed = isLive ? (live.isConnected || liveRows.length > 0 ? liveRows : undefined) : stored.data?.rows;
  const rows = usePublished(table, listed);
  const end = isLive ? undefined : endOf(scope, rows ?? NO_ROWS);
  const isSettled = isCurrent && !isLive && !stored.isLoading && timeOf(table) !== null;
  useSharedAs(
    isSettled ? { ...fixedChoice(rangeChoiceOf(params), scope.range, end), ...(!end && { to: null }) } : null,
  );
  const error = (isLive ? live.error : stored.error) ?? histogram.error;
  const opened = useOpenedRow(scope, rows);
  const marks = useMemo(() => marksOf(search.words), [search.words]);
  const close = () => {
    opened.close();
    focusGrid();
  };
  return (
    <div className="split">
      <Fields scope={scope} rows={rows ?? NO_ROWS} />
      <div className="column" aria-busy={stored.isLoading}>
        {!histogram.error && <Overview scope={scope} histogram={histogram} isLive={isLive} end={end} />}
        {error && <Failure error={error} />}
        {stored.data?.warning && <Warning>{stored.data.warning}</Warning>}
        {!rows && !error && <Waiting />}
        {rows?.length === 0 && <NoRows scope={scope} isLive={isLive} />}
        {rows && rows.length > 0 && (
          <Grid
            key={JSON.stringify([search, isLive, params.get("from"), params.get("to")])}
            label="Rows"
            items={rows}
            columns={columnsOf(table, decodeFields(params.getAll("col")), rows, marks, !opened.row && !members)}
            opened={opened.index}
            onOpen={opened.open}
            onNearEnd={stored.more}
            onAtTop={setAtTop}
          />
        )}
        {rows && !isLive && <ArrivalNote of={table} rows={rows} />}
        {isLive && live.isConnected && (
          <footer className={isHeld ? "foot" : "foot following"} role="status">
            {isHeld ? "Held while you read. Close the row and scroll to the top to go on." : "Following new rows"}
            {liveRows.length >= LIVE_FIRST_ROWS && (
              <span className="muted"> · Only the last {formatCount(liveRows.length)} are listed</span>
            )}
          </footer>
        )}
        {stored.data?.hasMore && rows?.length === ROWS_MAX && (
          <footer className="foot">
            These are the newest {formatCount(ROWS_MAX)}. Narrow the range to see older rows.
          </footer>
        )}
      </div>
      {opened.row && <RowDrawer scope={scope} listed={opened.row} marks={marks} onClose={close} />}
    </div>
  );
}
