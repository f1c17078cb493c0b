// The columns and JSON keys that some rows have.

import { isText, type Table } from "../../data/catalog.ts";
import { type Json, JsonObject, objectIn, type Row } from "../../data/json.ts";
import { encodeField, type Field } from "./search.ts";

export const SAMPLE_ROWS = 300;
const KEYS_DEEP_MAX = 6;
// The telemetry columns worth counting by, in this order. The others come after the attributes.
const LEADING = ["service_name", "severity_text", "name", "status_code", "kind", "attributes", "resource"];

interface Seen {
  field: Field;
  rows: number;
}

export function surveyFields(of: Pick<Table, "kind" | "columns">, rows: Row[]): Seen[] {
  const seen = new Map<string, Seen>();
  const note = (field: Field, value: Json) => {
    if (value instanceof JsonObject && field.length <= KEYS_DEEP_MAX) {
      for (const [key, member] of value.members) note([...field, key], member);
    } else if (value !== null) {
      seen.set(encodeField(field), { field, rows: (seen.get(encodeField(field))?.rows ?? 0) + 1 });
    }
  };
  const rank = (name: string) => {
    const leading = of.kind === "telemetry" ? LEADING : of.kind === "bronze" ? ["entry"] : [];
    return leading.includes(name) ? leading.indexOf(name) : leading.length;
  };
  for (const column of of.columns.filter((each) => !each.isSystem).sort((a, b) => rank(a.name) - rank(b.name))) {
    // A column with both plain text and JSON comes before its keys, and not among them.
    seen.set(encodeField([column.name]), { field: [column.name], rows: 0 });
    for (const row of rows) {
      const value = row.get(column.name);
      if (isText(column)) note([column.name], objectIn(value) ?? value);
      else if (value !== null && !/\[\]$|^STRUCT|^MAP|^BLOB/.test(column.type)) note([column.name], value);
    }
  }
  // Keys that are really ids would bury the fields that rows have in common.
  return [...seen.values()].filter(({ field, rows: count }) => count > (field.length <= 2 || rows.length < 20 ? 0 : 1));
}
