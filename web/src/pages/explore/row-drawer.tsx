import { Minus, Plus } from "lucide-react";
import { isText } from "../../data/catalog.ts";
import { ExactNumber, type Json, type Row, stringify, textOf } from "../../data/json.ts";
import { useKeys } from "../../data/keys.ts";
import { whyLink } from "../../data/links.ts";
import { change, go, useRoute } from "../../data/route.ts";
import { CopyButton, IconButton } from "../../parts/controls.tsx";
import { asRecord, JsonView } from "../../parts/json-view.tsx";
import { Drawer } from "../../parts/layout.tsx";
import { Around, FIRST_LINES_AROUND, hasNeighbours } from "./around.tsx";
import { metricLink, traceLink } from "./columns.tsx";
import { addFilter } from "./filters.tsx";
import type { Scope } from "./queries.ts";
import { fieldName } from "./search.ts";

interface Props {
  scope: Scope;
  listed: Row;
  marks?: RegExp;
  onClose: () => void;
}

export function RowDrawer({ scope, listed, marks, onClose }: Props) {
  const member = scope.members?.find((each) => each.name === listed.text("table_name"));
  const [table, row] = member ? [member, listed.object("row")] : [scope.table, listed];
  const around = Number(useRoute().params.get("around"));
  const canLookAround = hasNeighbours(table, row);
  const switchAround = () => change({ around: around > 0 ? null : FIRST_LINES_AROUND }, "replace");
  const why = whyLink(table, row);
  const isTelemetry = table.kind === "telemetry";
  const links = {
    Trace: isTelemetry && traceLink(table.name, row),
    Chart: isTelemetry && metricLink(table.name, row),
    Why: why,
  };
  useKeys({ w: () => why && go(why) });

  const filterButtons = (field: string[], value: Json) => {
    const column = table.columns.find((each) => each.name === field[0]);
    const isScalar = value === null || typeof value !== "object" || value instanceof ExactNumber;
    if (!column || !isScalar || (field.length > 1 && !isText(column))) return null;
    // Among several tables, a line is in the column `text`, and a row's other columns are in none.
    if (member && (member.kind !== "bronze" || column.name !== "entry")) return null;
    const filter = (isNegated: boolean) => () =>
      addFilter({
        field: member ? field.with(0, "text") : field,
        value: value === null ? null : textOf(value),
        isNegated,
      });
    return (
      <>
        <IconButton label={`Only rows with this ${fieldName(field)}`} onClick={filter(false)}>
          <Plus />
        </IconButton>
        <IconButton label={`Leave out rows with this ${fieldName(field)}`} onClick={filter(true)}>
          <Minus />
        </IconButton>
      </>
    );
  };
  const actions = (
    <>
      {canLookAround && (
        <button type="button" aria-pressed={around > 0} onClick={switchAround}>
          Lines around
        </button>
      )}
      {Object.entries(links).map(
        ([text, href]) =>
          href && (
            <a key={text} className="button" href={href}>
              {text}
            </a>
          ),
      )}
      <CopyButton label="Copy as JSON" text={() => stringify(row, "  ")} />
    </>
  );
  return (
    <Drawer title="Row" actions={actions} onClose={onClose}>
      {canLookAround && around > 0 && <Around of={table} row={row} count={around} marks={marks} />}
      <JsonView value={isTelemetry ? asRecord(row) : row} marks={marks} actions={filterButtons} />
    </Drawer>
  );
}
