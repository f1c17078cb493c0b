import { ArrowRight } from "lucide-react";
import { counted } from "../../data/format.ts";
import { JsonObject, type Row } from "../../data/json.ts";
import { runLink } from "../../data/links.ts";
import { linkHere, useRoute } from "../../data/route.ts";
import { Usd } from "../../parts/amounts.tsx";
import { Section } from "../../parts/layout.tsx";
import { RunListing } from "../../parts/runs.tsx";

/** The runs of each step, from the first to the one that wrote the row. */
function stagesOf(runs: Row[]): Row[][] {
  const oldestFirst = runs.toSorted((a, b) => a.text("tid").localeCompare(b.text("tid")));
  return [...Map.groupBy(oldestFirst, (run) => `${run.text("service")} ${run.texts("output_tables")}`).values()];
}

export function Chain({ runs }: { runs: Row[] }) {
  const opened = useRoute().params.get("stage");
  const stages = stagesOf(runs);
  const listed = opened === null ? undefined : stages[Number(opened)];
  return (
    <Section title="Chain of runs" aside={`${counted(runs.length, "run")}, oldest first`}>
      <ol className="chain">
        {stages.map((stage, index) => {
          const [first = new JsonObject()] = stage;
          const isOpen = stage === listed;
          return (
            <li key={index}>
              {index > 0 && <ArrowRight />}
              <a
                className="node step"
                href={stage.length === 1 ? runLink(first.text("tid")) : linkHere({ stage: isOpen ? null : index })}
                aria-current={isOpen}
              >
                <strong className="clipped">{first.text("service")}</strong>
                <span>
                  {first
                    .texts("output_tables")
                    .map((name) => `into ${name}`)
                    .join(", ") || "wrote no table"}
                </span>
                <span>
                  <span>{counted(stage.length, "run")}</span>
                  <span title="For all the rows of these runs">
                    <Usd value={stage.reduce((sum, run) => sum + run.number("cost_usd"), 0)} />
                  </span>
                </span>
              </a>
            </li>
          );
        })}
      </ol>
      {listed && <RunListing runs={listed} none="" />}
    </Section>
  );
}
