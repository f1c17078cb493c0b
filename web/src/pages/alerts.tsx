import { query } from "../data/api.ts";
import { useCaller } from "../data/caller.ts";
import { counted, formatCount, formatExactDuration } from "../data/format.ts";
import type { Row } from "../data/json.ts";
import { sqlLink, tableLink, taskLink } from "../data/links.ts";
import { useLoad } from "../data/load.ts";
import { link, useRoute } from "../data/route.ts";
import { allOf, column, sql, verbatim } from "../data/sql.ts";
import { type Tone, useStatus } from "../data/status.ts";
import { SECOND } from "../data/time.ts";
import { visible } from "../parts/cells.tsx";
import { Badge, Facts, Heading, Section, Snippet, useTitle } from "../parts/layout.tsx";
import { Listing, type ListingColumn } from "../parts/listing.tsx";
import { toSecond } from "../parts/runs.tsx";
import { Empty, Loaded, Warning } from "../parts/states.tsx";

const RELOAD_MS = 5 * SECOND;
const HISTORY_MAX = 200;
// The server has cut a longer label, or mended its bytes, and added a hash.
const CUT_LABEL = /[…\uFFFD].* #[0-9a-f]{8}$/s;

const STATE_TONES = new Map<string, Tone>([
  ["firing", "bad"],
  ["pending", "warn"],
  ["ok", "good"],
]);
const REASONS = new Map([
  ["error", "query fails"],
  ["stalled", "input stalled"],
  ["overflow", "too many rows"],
]);

const alertLink = (name: string) => link("alerts", { alert: name });
const nameOf = (row: Row) => <a href={alertLink(row.text("alert"))}>{visible(row.text("alert"))}</a>;
const stateOf = (row: Row) => <Badge tone={STATE_TONES.get(row.text("state")) ?? "quiet"}>{row.text("state")}</Badge>;
const durationOf = (row: Row, name: string) => formatExactDuration(row.number(name) * SECOND);
const timeOf = (row: Row, name: string) => (row.has(name) ? toSecond(row.text(name)) : "");

/** The alert's query, narrowed to the labels of an instance. */
function rowsLink(instance: Row): string {
  const text = instance.text("sql");
  const labels = instance.object("labels");
  const names = labels.members.map(([name]) => name).filter((name) => !CUT_LABEL.test(labels.text(name)));
  if (instance.text("reason") !== "row" || names.length === 0) return sqlLink(text);
  const [, select = text, dialect = ""] = /^(.*?)(\s+AS\s+IN\s+POSTGRESQL)?$/is.exec(text) ?? [];
  const conditions = allOf(names.map((name) => sql`${column(name)} = ${labels.text(name)}`));
  return sqlLink(sql`SELECT * FROM (\n${verbatim(select)}\n) AS alert WHERE ${conditions}${verbatim(dialect)}`);
}

function Cause({ instance }: { instance: Row }) {
  const labels = instance.object("labels");
  if (instance.has("sql") && instance.text("reason") !== "stalled") return <a href={rowsLink(instance)}>Rows</a>;
  if (labels.has("task")) return <a href={taskLink(labels.text("task"))}>Task</a>;
  return labels.has("table") && <a href={tableLink(labels.text("table"))}>Table</a>;
}

function Fields({ of }: { of: Row }) {
  return <span className="mono">{visible(of.members.map(([name]) => `${name}=${of.text(name)}`).join(", "))}</span>;
}

function Marks({ instance }: { instance: Row }) {
  const reason = REASONS.get(instance.text("reason"));
  return (
    <>
      {reason && <Badge tone="warn">{reason}</Badge>}{" "}
      {instance.number("rows") > 1 && <Badge>{counted(instance.number("rows"), "row")}</Badge>}{" "}
      {instance.has("ending") && <Badge>{instance.text("ending")}</Badge>}{" "}
      {instance.number("undelivered") > 0 && <Badge tone="warn">undelivered</Badge>}
    </>
  );
}

const FIELDS: ListingColumn<Row>[] = [
  { title: "Labels", kind: "wide", cell: (row) => <Fields of={row.object("labels")} /> },
  { title: "Details", kind: "wide", cell: (row) => <Fields of={row.object("details")} /> },
  { title: "", cell: (row) => <Marks instance={row} /> },
];

const LIVE: ListingColumn<Row>[] = [
  { title: "Alert", cell: nameOf },
  { title: "State", cell: stateOf },
  ...FIELDS,
  { title: "Since", cell: (row) => timeOf(row, "since") },
  { title: "", cell: (row) => <Cause instance={row} /> },
];

const RESOLVED: ListingColumn<Row>[] = [
  { title: "Alert", cell: nameOf },
  ...FIELDS,
  { title: "Fired", cell: (row) => timeOf(row, "fired") },
  { title: "Resolved", cell: (row) => timeOf(row, "resolved") },
];

const ALERTS: ListingColumn<Row>[] = [
  { title: "Alert", cell: nameOf },
  { title: "State", cell: stateOf },
  { title: "Every", cell: (row) => durationOf(row, "every_seconds") },
  { title: "For", cell: (row) => row.number("for_seconds") > 0 && durationOf(row, "for_seconds") },
  { title: "Notifies", kind: "wide", cell: (row) => row.text("receiver") || <span className="muted">all</span> },
  { title: "Evaluated", cell: (row) => timeOf(row, "evaluated") || "never" },
  { title: "", cell: (row) => row.has("sql") && <a href={sqlLink(row.text("sql"))}>Rows</a> },
];

const RECEIVERS: ListingColumn<Row>[] = [
  { title: "Receiver", cell: (row) => row.text("name") },
  { title: "State", cell: (row) => <Badge>{row.text("state")}</Badge> },
  { title: "Waiting notices", kind: "number", cell: (row) => formatCount(row.number("rows")) },
  { title: "", kind: "wide", cell: (row) => row.text("error") },
];

async function loadAlerts(name: string | undefined, signal: AbortSignal) {
  const chosen = name ? sql`alert = ${name}` : sql`true`;
  const [present, history] = await Promise.all([
    query(sql`FROM system.alerts WHERE ${chosen} AND state <> 'resolved' ORDER BY state, alert, since`, signal),
    query(
      sql`FROM system.alerts WHERE ${chosen} AND state = 'resolved' ORDER BY resolved DESC LIMIT ${HISTORY_MAX}`,
      signal,
    ),
  ]);
  // The first row of each has its worst state.
  const alerts = [...Map.groupBy(present, (row) => row.text("alert")).values()].flatMap((rows) => rows.slice(0, 1));
  return { alerts, live: present.filter((row) => row.has("instance")), history };
}

function Definition({ alert }: { alert: Row }) {
  return (
    <>
      <Heading kind="Alert" name={alert.text("alert")}>
        {stateOf(alert)}
        <span className="spacer" />
        {alert.has("sql") && <a href={sqlLink(alert.text("sql"))}>Open in SQL</a>}
      </Heading>
      <Facts
        of={{
          Every: durationOf(alert, "every_seconds"),
          For: alert.number("for_seconds") > 0 && durationOf(alert, "for_seconds"),
          Notifies: alert.text("receiver") || "all receivers",
          Evaluated: timeOf(alert, "evaluated") || "never",
        }}
      />
      {alert.has("sql") && <Snippet text={alert.text("sql")} />}
    </>
  );
}

function NoAlerts({ name }: { name?: string }) {
  const { ingot } = useCaller();
  return name ? (
    <Empty title="No such alert">
      <p>
        This lake has no alert named <code>{name}</code>. <a href={link("alerts")}>These</a> are its alerts.
      </p>
    </Empty>
  ) : (
    <Empty title="There are no alerts">
      <p>An alert is a query that the server runs again and again. Each row that it gives fires.</p>
      <Snippet text={`${ingot} sql "CREATE ALERT NAME EVERY '1m' AS SELECT …"`} />
    </Empty>
  );
}

export function AlertsPage() {
  const name = useRoute().params.get("alert")?.toLowerCase();
  useTitle(name, "Alerts");
  const loading = useLoad(["alerts", name], (signal) => loadAlerts(name, signal), RELOAD_MS);
  const status = useStatus().data;
  const ofKind = (kind: string) => status?.filter((row) => row.text("kind") === kind) ?? [];
  const isEvaluated = !status || ofKind("node").some((node) => node.text("state").includes("tasks"));
  return (
    <Loaded from={loading}>
      {({ alerts, live, history }) =>
        alerts.length + history.length === 0 ? (
          <NoAlerts name={name} />
        ) : (
          <div className="page">
            {!isEvaluated && <Warning>No server has the tasks role, so the alerts are not being evaluated.</Warning>}
            {name && alerts[0] && <Definition alert={alerts[0]} />}
            <Section title="Firing and pending" aside={name && <a href={link("alerts")}>All alerts</a>}>
              <Listing items={live} columns={LIVE} none="Nothing is firing." />
            </Section>
            {!name && (
              <Section title="Alerts">
                <Listing items={alerts} columns={ALERTS} none="There are no alerts now." />
              </Section>
            )}
            {!name && status && (
              <Section title="Receivers">
                <Listing
                  items={ofKind("receiver")}
                  columns={RECEIVERS}
                  none="Nobody is told. ingot serve --notify NAME=URL names a receiver."
                />
              </Section>
            )}
            <Section title="Resolved">
              <Listing items={history} columns={RESOLVED} none="Nothing has resolved yet." />
            </Section>
          </div>
        )
      }
    </Loaded>
  );
}
