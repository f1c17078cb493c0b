// The fields of the rows at hand, each with its top values over the whole search.

import { ChevronDown, ChevronRight, Columns3, Minus } from "lucide-react";
import { useMemo, useState } from "react";
import { counted, formatCount, formatShare, shortened } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { useLoad } from "../../data/load.ts";
import { change, useRoute } from "../../data/route.ts";
import { OneLine } from "../../parts/cells.tsx";
import { IconButton } from "../../parts/controls.tsx";
import { Meter } from "../../parts/layout.tsx";
import { Loaded } from "../../parts/states.tsx";
import { addFilter, toggleParam } from "./filters.tsx";
import { loadTopValues, type Scope } from "./queries.ts";
import { encodeField, type Field, fieldName } from "./search.ts";
import { SAMPLE_ROWS, surveyFields } from "./survey.ts";

const FIELDS_SHOWN_MAX = 200;

function TopValues({ scope, field }: { scope: Scope; field: Field }) {
  const top = useLoad([scope, field], (signal) => loadTopValues(scope, field, signal));
  return (
    <Loaded from={top}>
      {({ values, others }) => (
        <ul className="top-values" aria-label={`Top values of ${fieldName(field)}`}>
          {values.map(({ value, rows, share }, index) => (
            <li key={index}>
              <button
                type="button"
                title={`Only ${shortened(value ?? "NULL", 300)} (${formatShare(share)})`}
                onClick={() => addFilter({ field, value, isNegated: false })}
              >
                <span className="clipped mono">
                  <OneLine value={value === "" ? '""' : value} />
                </span>
                <span className="muted">{formatCount(rows)}</span>
                <Meter share={share} colour="bar" />
              </button>
              <IconButton label="Leave out" onClick={() => addFilter({ field, value, isNegated: true })}>
                <Minus />
              </IconButton>
            </li>
          ))}
          {others > 0 && <li className="muted others">and {counted(others, "other value")}</li>}
        </ul>
      )}
    </Loaded>
  );
}

export function Fields({ scope, rows }: { scope: Scope; rows: Row[] }) {
  const { params } = useRoute();
  const [wanted, setWanted] = useState("");
  const fields = useMemo(() => surveyFields(scope.table, rows.slice(0, SAMPLE_ROWS)), [scope.table, rows]);
  const matching = fields.filter(({ field }) => fieldName(field).toLowerCase().includes(wanted.toLowerCase()));
  return (
    <aside className="sidebar" aria-label="Fields">
      <input aria-label="Find a field" placeholder="Find a field" onChange={(event) => setWanted(event.target.value)} />
      <ul className="fields">
        {matching.slice(0, FIELDS_SHOWN_MAX).map(({ field }, index) => {
          const id = encodeField(field);
          const isOpen = params.get("top") === id;
          const [column, ...keys] = field;
          const before = matching[index - 1]?.field;
          const beginsGroup = keys.length > 0 && (before?.[0] !== column || before?.length === 1);
          return (
            <li key={id} className={keys.length > 0 ? "nested" : undefined}>
              {beginsGroup && <h3 className="clipped">{column}</h3>}
              <div className="field">
                <button
                  type="button"
                  title={fieldName(field)}
                  aria-expanded={isOpen}
                  onClick={() => change({ top: isOpen ? null : id }, "replace")}
                >
                  {isOpen ? <ChevronDown /> : <ChevronRight />}
                  <span className="clipped">{keys.length > 0 ? keys.join(".") : column}</span>
                </button>
                <IconButton
                  label="Show as a column"
                  aria-pressed={params.getAll("col").includes(id)}
                  onClick={() => toggleParam("col", id)}
                >
                  <Columns3 />
                </IconButton>
              </div>
              {isOpen && <TopValues scope={scope} field={field} />}
            </li>
          );
        })}
      </ul>
      {matching.length === 0 && <p className="none">No fields to show.</p>}
      {matching.length > FIELDS_SHOWN_MAX && <p className="none">Type a name to find the other fields.</p>}
      {rows.length >= SAMPLE_ROWS && <p className="none">These are the fields of the newest {SAMPLE_ROWS} rows.</p>}
    </aside>
  );
}
