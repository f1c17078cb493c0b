import type { Table } from "../../data/catalog.ts";
import { type JsonObject, objectIn, type Row } from "../../data/json.ts";
import { parseEpochTime, parseTimestamp } from "../../data/line-time.ts";
import { sqlLink } from "../../data/links.ts";
import { dollarPath, sql, table } from "../../data/sql.ts";
import { OneLine } from "../../parts/cells.tsx";

const LINES_TRIED = 5;
const USUAL_KEY = /^(@?timestamp|time|ts)$/i;

function likelyTimePath(line: JsonObject): string {
  // Any large number reads as a time, so a number must be named like one too.
  const isTime = (key: string) =>
    parseTimestamp(line.text(key)) !== null || (/time|^ts$/i.test(key) && parseEpochTime(line.text(key)) !== null);
  const keys = line.members.map(([key]) => key).filter(isTime);
  const key = keys.find((each) => USUAL_KEY.test(each)) ?? keys[0];
  return dollarPath(key === undefined ? ["path", "to", "time"] : [key]);
}

/** Tells how to name the time of a bronze table of JSON that has none. */
export function ArrivalNote({ of, rows }: { of: Table; rows: Row[] }) {
  // Without the catalog there is no telling whether it has one.
  if (of.kind !== "bronze" || of.timePath || of.isSampled) return null;
  const [line] = rows.slice(0, LINES_TRIED).flatMap((row) => objectIn(row.get("entry")) ?? []);
  if (!line) return null;
  const alter = sql`ALTER TABLE ${table(of.name)} SET (time = ${likelyTimePath(line)})`;
  return (
    <footer className="foot clipped">
      These lines go by their arrival. To use their own time:{" "}
      <a className="mono" href={sqlLink(alter)}>
        <OneLine value={String(alter)} />
      </a>
    </footer>
  );
}
