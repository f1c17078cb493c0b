import { counted, formatCount, formatDuration } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { taskLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { useRoute } from "../../data/route.ts";
import { sql } from "../../data/sql.ts";
import { failuresIn, useStatus } from "../../data/status.ts";
import { MINUTE, SECOND } from "../../data/time.ts";
import { Bytes, Usd } from "../../parts/amounts.tsx";
import { Badge, Facts, Heading, Section, useTitle } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { SqlText } from "../../parts/sql-text.tsx";
import { Failure, Loaded, Warning } from "../../parts/states.tsx";
import { freshnessOf, PipelineGraph } from "./graph.tsx";
import {
  loadPipeline,
  nodeOf,
  type Pipeline,
  type StepNode,
  stateOf,
  statusOf,
  stepId,
  type TableNode,
  tableId,
} from "./model.ts";
import { RejectDrawer } from "./rejects.tsx";
import { backlogOf, kindOf, RecentRuns, StepDetails, StepFailure, TableButtons } from "./step.tsx";

const PIPELINE_EVERY_MS = 30_000;
const STARTER = `CREATE BRONZE TABLE IF NOT EXISTS raw;
CREATE MATERIALIZED VIEW latency AS
  SELECT entry->>'path' AS path, avg(CAST(entry->>'ms' AS INTEGER)) AS ms FROM raw GROUP BY path;`;

function TableDetails({ node: { name, table, cost }, status }: { node: TableNode; status: Row }) {
  return (
    <>
      <Heading kind="Table" name={name}>
        <TableButtons name={name} />
      </Heading>
      <Facts
        of={{
          "Stored rows": formatCount(table.number("rows")),
          Size: <Bytes value={table.number("bytes")} />,
          "Last commit": freshnessOf(status),
          "Lines that are not JSON":
            status.number("non_json_lines") > 0 && formatCount(status.number("non_json_lines")),
          "Own cost": <Usd value={cost.number("own_usd")} />,
          "With upstream": <Usd value={cost.number("total_usd")} />,
        }}
      />
      <RecentRuns where={sql`list_contains(output_tables, ${name})`} />
    </>
  );
}

function Steps({ steps }: { steps: StepNode[] }) {
  const all = useStatus().data;
  const count = (key: string, tone: string) => (node: StepNode) => {
    const value = statusOf(node, all).number(key);
    return <span className={value > 0 ? tone : "muted"}>{formatCount(value)}</span>;
  };
  const columns: ListingColumn<StepNode>[] = [
    { title: "Name", kind: "wide", cell: ({ name }) => <a href={taskLink(name)}>{name}</a> },
    { title: "Kind", cell: kindOf },
    { title: "State", cell: (node) => <Badge>{stateOf(node, statusOf(node, all))}</Badge> },
    { title: "Backlog", cell: (node) => node.task && backlogOf(statusOf(node, all)) },
    { title: "Failures", kind: "number", cell: count("failures", "bad") },
    { title: "Rejects", kind: "number", cell: count("rejects", "warn") },
    { title: "Runs", kind: "number", cell: ({ cost }) => formatCount(cost.number("runs")) },
    { title: "Cost", kind: "number", cell: ({ cost }) => <Usd value={cost.number("usd")} /> },
  ];
  return steps.length > 0 ? (
    <Section title="Views, tasks and jobs">
      <Listing items={steps} columns={columns} none="" />
    </Section>
  ) : (
    <Section
      title="No views or tasks yet"
      aside="A materialized view keeps the result of a query up to date. For example:"
    >
      <SqlText text={STARTER} />
    </Section>
  );
}

function Troubles() {
  const { data = [], error } = useStatus();
  const isStuck = (row: Row) => row.text("state") === "unpublished" && row.number("lag_seconds") * SECOND > MINUTE;
  return (
    <>
      {error && <Failure error={error} />}
      {failuresIn(data).map((row, index) => (
        <StepFailure key={index} status={row} />
      ))}
      {data.filter(isStuck).map((row) => (
        <Warning key={row.text("name")}>
          Stream {row.text("name")} has had {counted(row.number("backlog_commits"), "unpublished object")} for{" "}
          {formatDuration(row.number("lag_seconds") * SECOND)}. Tasks do not see those rows.
        </Warning>
      ))}
    </>
  );
}

function PipelineView({ pipeline }: { pipeline: Pipeline }) {
  const { params } = useRoute();
  const [step, table] = [params.get("step"), params.get("table")];
  const id = step ? stepId(step) : table ? tableId(table) : undefined;
  const chosen = nodeOf(pipeline.nodes, id);
  const status = useStatus().data;
  return (
    <>
      {!id && <Troubles />}
      {pipeline.nodes.length > 0 && <PipelineGraph pipeline={pipeline} chosen={chosen?.id} />}
      {chosen?.kind === "step" && <StepDetails key={id} node={chosen} />}
      {chosen?.kind === "table" && <TableDetails key={id} node={chosen} status={statusOf(chosen, status)} />}
      {id && !chosen && <Warning>{step ?? table} is not in the pipeline as it is now.</Warning>}
      {!id && <Steps steps={pipeline.nodes.filter((node) => node.kind === "step")} />}
      {!chosen && <RecentRuns key={id} where={step ? sql`service = ${step}` : sql`true`} />}
    </>
  );
}

export function PipelinePage() {
  const { params } = useRoute();
  useTitle(params.get("step") ?? params.get("table"), "Pipeline");
  const pipeline = useLoad("pipeline", loadPipeline, PIPELINE_EVERY_MS);
  const reject = params.get("reject");
  return (
    <div className="split">
      <div className="page">
        <Loaded from={pipeline}>{(data) => <PipelineView pipeline={data} />}</Loaded>
      </div>
      {reject && <RejectDrawer key={reject} id={reject} />}
    </div>
  );
}
