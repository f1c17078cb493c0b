// The pipeline: as it is defined, together with what has really run.

import { query, verbObject, verbRows } from "../../data/api.ts";
import { JsonObject, type Row } from "../../data/json.ts";
import { sql } from "../../data/sql.ts";

export interface TableNode {
  kind: "table";
  id: string;
  name: string;
  /** Its rows in system.tables and in `cost --by table`. */
  table: Row;
  cost: Row;
}

export interface StepNode {
  kind: "step";
  id: string;
  name: string;
  /** Its row in system.tasks, unless it is a job or a statement. */
  task?: Row;
  triggers: Row[];
  /** Its entry in `graph`, which is empty until it has run. */
  step: Row;
  /** Its row in `cost --by step`. */
  cost: Row;
}

export type PipelineNode = TableNode | StepNode;

export interface Pipeline {
  nodes: PipelineNode[];
  edges: [from: string, to: string][];
}

export const tableId = (name: string) => `table ${name}`;
export const stepId = (name: string) => `step ${name}`;

function edgesOf({ id, task, triggers, step }: StepNode): [string, string][] {
  const reads = [...triggers.map((trigger) => trigger.text("table_name")), ...step.texts("reads")];
  const writes = task ? [task.text("target")] : step.texts("writes");
  // A MERGE reads its own target, which is no news.
  const inputs = reads.filter((name) => !writes.includes(name)).map(tableId);
  const earlier = inputs.length === 0 ? step.texts("after").map(stepId) : [];
  return [
    ...[...new Set([...inputs, ...earlier])].map((from): [string, string] => [from, id]),
    ...writes.map((name): [string, string] => [id, tableId(name)]),
  ];
}

export async function loadPipeline(signal: AbortSignal): Promise<Pipeline> {
  const [tables, tasks, triggers, graph, costs, stepCosts] = await Promise.all([
    query(sql`FROM system.tables ORDER BY table_name`, signal),
    query(sql`FROM system.tasks ORDER BY task`, signal),
    query(sql`FROM system.triggers ORDER BY trigger_name`, signal),
    verbObject("graph", {}, signal),
    verbRows("cost", { by: "table" }, signal),
    verbRows("cost", { by: "step" }, signal),
  ]);
  const named = (rows: Row[], key: string, name: string) =>
    rows.find((row) => row.text(key) === name) ?? new JsonObject();
  const steps = graph.objects("steps");
  const stepNode = (name: string, task?: Row): StepNode => ({
    kind: "step",
    id: stepId(name),
    name,
    task,
    triggers: task ? triggers.filter((trigger) => trigger.text("task") === name) : [],
    step: named(steps, "name", name),
    cost: named(stepCosts, "step", name),
  });
  // Landings and publications would only repeat each raw table; their cost is on it.
  const isDrawn = (step: Row) =>
    step.text("kind") === "job" ||
    (step.text("kind") === "sql" && step.texts("reads").some((name) => !step.texts("writes").includes(name)));
  const stepNodes = [
    ...tasks.map((task) => stepNode(task.text("task"), task)),
    ...steps.filter(isDrawn).map((step) => stepNode(step.text("name"))),
  ];
  const tableNodes = tables.map((table): TableNode => {
    const name = table.text("table_name");
    return { kind: "table", id: tableId(name), name, table, cost: named(costs, "table", name) };
  });
  const nodes = [...new Map([...tableNodes, ...stepNodes].map((node) => [node.id, node])).values()];
  const ids = new Set(nodes.map((node) => node.id));
  return { nodes, edges: stepNodes.flatMap(edgesOf).filter(([from, to]) => ids.has(from) && ids.has(to)) };
}

/** The node's row in `status`; empty if it has none. */
export function statusOf(node: PipelineNode, status: Row[] | undefined): Row {
  const kind = node.kind === "table" ? "table" : node.task ? "task" : "job";
  return status?.find((row) => row.text("kind") === kind && row.text("name") === node.name) ?? new JsonObject();
}

export function stateOf(node: StepNode, status: Row): string {
  return status.text("state") || (node.task ? "" : node.step.text("last_status"));
}
