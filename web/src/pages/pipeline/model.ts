// The pipeline: as it is defined, together with what has really run.

import { query, verbObject, verbRows } from "../../data/api.ts";
import { MATERIALIZED_VIEW } from "../../data/catalog.ts";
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
  /** A materialized view is one node, for its refreshes and for the table that they write. */
  view?: TableNode;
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

/** The node that is drawn for an id, which for the table of a materialized view is its step. */
export function nodeOf(nodes: PipelineNode[], id: string | undefined): PipelineNode | undefined {
  return nodes.find((node) => node.id === id || (node.kind === "step" && node.view && node.view.id === id));
}

function edgesOf({ id, task, view, triggers, step }: StepNode): [string, string][] {
  // It has a trigger on each table that it reads now, whatever its earlier queries read.
  if (view) return triggers.map((trigger) => [tableId(trigger.text("table_name")), id]);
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
  const tableNodes = tables.map((table): TableNode => {
    const name = table.text("table_name");
    return { kind: "table", id: tableId(name), name, table, cost: named(costs, "table", name) };
  });
  const views = new Map(
    tableNodes.filter(({ table }) => table.text("kind") === MATERIALIZED_VIEW).map((node) => [node.name, node]),
  );
  const steps = graph.objects("steps");
  const stepNode = (name: string, task?: Row): StepNode => ({
    kind: "step",
    id: stepId(name),
    name,
    task,
    view: task && views.get(name),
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
  const drawn = [...tableNodes.filter((node) => !views.has(node.name)), ...stepNodes];
  const nodes = [...new Map(drawn.map((node) => [node.id, node])).values()];
  const edges = stepNodes.flatMap(edgesOf).flatMap((ends): Pipeline["edges"] => {
    const [from, to] = ends.map((id) => nodeOf(nodes, id));
    return from && to ? [[from.id, to.id]] : [];
  });
  return { nodes, edges };
}

/** The node's row in `status`; empty if it has none. */
export function statusOf(node: PipelineNode, status: Row[] | undefined): Row {
  const kind = node.kind === "table" ? "table" : node.task ? "task" : "job";
  return status?.find((row) => row.text("kind") === kind && row.text("name") === node.name) ?? new JsonObject();
}

export function stateOf(node: StepNode, status: Row): string {
  return status.text("state") || (node.task ? "" : node.step.text("last_status"));
}
