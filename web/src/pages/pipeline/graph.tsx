import { Graph, layout } from "@dagrejs/dagre";
import { CircleAlert, Cog, Layers, Table2, Terminal } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { MATERIALIZED_VIEW } from "../../data/catalog.ts";
import { counted, formatAge, formatCount } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { link } from "../../data/route.ts";
import { toneOf, useStatus } from "../../data/status.ts";
import { SECOND } from "../../data/time.ts";
import { Usd } from "../../parts/amounts.tsx";
import { type Pipeline, type PipelineNode, type StepNode, stateOf, statusOf, type TableNode } from "./model.ts";

const SIZE = { width: 170, height: 62 };
// A wide graph shrinks to fit, but not past where it can be read. Then it scrolls.
const SCALE_MIN = 0.75;

interface Point {
  x: number;
  y: number;
}

function arrange({ nodes, edges }: Pipeline) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 10, ranksep: 28, edgesep: 8, marginx: 16, marginy: 14 });
  // An unseen root pulls every source to the left edge, where the eye looks for it.
  const root = "root";
  graph.setNode(root, { width: 0, height: 0 });
  for (const { id } of nodes) graph.setNode(id, { ...SIZE });
  for (const [from, to] of edges) graph.setEdge(from, to, { weight: 2 });
  for (const { id } of nodes) if (!edges.some(([, to]) => to === id)) graph.setEdge(root, id, { weight: 1 });
  layout(graph);
  const left = Math.min(...nodes.map(({ id }) => graph.node(id).x)) - SIZE.width / 2 - 16;
  const moved = ({ x, y }: Point): Point => ({ x: x - left, y });
  const centres = new Map(nodes.map(({ id }) => [id, moved(graph.node(id))]));
  const side = (id: string, sign: number) => {
    const { x, y } = moved(graph.node(id));
    return { x: x + (sign * SIZE.width) / 2, y };
  };
  const paths = edges.map(([from, to]) => {
    const bends: Point[] = graph.edge(from, to).points.slice(2, -2).map(moved);
    return { from, to, points: [side(from, 1), ...bends, side(to, -1)] };
  });
  return { centres, paths, width: (graph.graph().width ?? 0) - left, height: graph.graph().height ?? 0 };
}

function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const before = points[index - 1];
      if (!before) return `M${x},${y}`;
      const middle = (before.x + x) / 2;
      return `C${middle},${before.y} ${middle},${y} ${x},${y}`;
    })
    .join("");
}

export function freshnessOf(status: Row): string {
  return status.has("age_seconds") ? formatAge(status.number("age_seconds") * SECOND) : "never written";
}

function RowsLine({ node }: { node: TableNode }) {
  const rows = counted(node.table.number("rows"), "row");
  return (
    <span>
      <span className="clipped" title={rows}>
        {rows}
      </span>
      <span title="With all that is upstream">
        <Usd value={node.cost.number("total_usd")} />
      </span>
    </span>
  );
}

function TableLines({ node, status }: { node: TableNode; status: Row }) {
  return (
    <>
      <RowsLine node={node} />
      <span>
        <span>{node.table.text("kind")}</span>
        <span>{freshnessOf(status)}</span>
      </span>
    </>
  );
}

function StepLines({ node, status }: { node: StepNode; status: Row }) {
  const state = stateOf(node, status);
  const [failures, rejects, backlog] = ["failures", "rejects", "backlog_rows"].map((key) => status.number(key));
  const troubles = [backlog && `${formatCount(backlog)} waiting`, rejects && `${formatCount(rejects)} rejected`]
    .filter(Boolean)
    .join(", ");
  return (
    <>
      {node.view ? (
        <RowsLine node={node.view} />
      ) : (
        <span>
          <span>{counted(node.cost.number("runs"), "run")}</span>
          <span>
            <Usd value={node.cost.number("usd")} />
          </span>
        </span>
      )}
      <span>
        <span className={toneOf(state)}>{failures ? `failed ${formatCount(failures)}×` : state}</span>
        <span className={rejects ? "warn clipped" : "clipped"} title={troubles}>
          {troubles || (node.view && MATERIALIZED_VIEW)}
        </span>
      </span>
    </>
  );
}

function iconOf(node: PipelineNode) {
  if (node.kind === "table") return Table2;
  return node.view ? Layers : node.task ? Cog : Terminal;
}

function NodeBox({ node, centre, isChosen }: { node: PipelineNode; centre?: Point; isChosen: boolean }) {
  const status = statusOf(node, useStatus().data);
  const box = useRef<HTMLAnchorElement>(null);
  const tone = node.kind === "step" && toneOf(stateOf(node, status));
  const trouble = tone === "bad" ? "failing" : tone === "warn" || status.number("rejects") > 0 ? "troubled" : "";
  const Icon = tone === "bad" ? CircleAlert : iconOf(node);
  const shape = node.kind === "step" && node.view ? "table" : node.kind;
  useEffect(() => {
    if (isChosen) box.current?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [isChosen]);
  return (
    <a
      ref={box}
      className={`node ${shape} ${trouble}`}
      style={{ ...SIZE, left: (centre?.x ?? 0) - SIZE.width / 2, top: (centre?.y ?? 0) - SIZE.height / 2 }}
      href={link("pipeline", isChosen ? {} : { [node.kind]: node.name })}
      title={node.name}
      aria-current={isChosen}
    >
      <strong>
        <Icon />
        <span className="clipped">{node.name}</span>
      </strong>
      {node.kind === "table" ? <TableLines node={node} status={status} /> : <StepLines node={node} status={status} />}
    </a>
  );
}

export function PipelineGraph({ pipeline, chosen }: { pipeline: Pipeline; chosen?: string }) {
  const { centres, paths, width, height } = useMemo(() => arrange(pipeline), [pipeline]);
  const frame = useRef<HTMLElement>(null);
  const [room, setRoom] = useState(Number.POSITIVE_INFINITY);
  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const resizing = new ResizeObserver(() => setRoom(element.clientWidth));
    resizing.observe(element);
    return () => resizing.disconnect();
  }, []);
  const scale = Math.min(Math.max(room / width, SCALE_MIN), 1);
  // Tab then goes from raw to refined.
  const ordered = pipeline.nodes.toSorted((a, b) => {
    const [first, second] = [centres.get(a.id), centres.get(b.id)];
    return first && second ? first.x - second.x || first.y - second.y : 0;
  });
  return (
    <section ref={frame} className="graph" aria-label="Graph">
      <div style={{ width: Math.floor(width * scale), height: height * scale }}>
        <div style={{ width, height, scale }}>
          <svg width={width} height={height} aria-hidden="true">
            <marker id="arrow" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="5" markerHeight="5">
              <path d="M0,0L6,3L0,6z" />
            </marker>
            {paths.map(({ from, to, points }, index) => (
              <path
                key={index}
                className={chosen === from || chosen === to ? "edge chosen" : "edge"}
                d={curve(points)}
                markerEnd="url(#arrow)"
              />
            ))}
          </svg>
          {ordered.map((node) => (
            <NodeBox key={node.id} node={node} centre={centres.get(node.id)} isChosen={node.id === chosen} />
          ))}
        </div>
      </div>
    </section>
  );
}
