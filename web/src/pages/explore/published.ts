// A row is listed as soon as it is stored, and gets its version some seconds later.

import { useMemo, useState } from "react";
import { query } from "../../data/api.ts";
import type { Table } from "../../data/catalog.ts";
import { JsonObject, type Row } from "../../data/json.ts";
import { useLoad } from "../../data/load.ts";
import { anyOf, sql, table } from "../../data/sql.ts";

const LOOK_EVERY_MS = 1000;
const PUBLICATIONS_MAX = 1000;

export function isUnpublished(row: Row): boolean {
  return row.has("tid") && row.members.some(([name, value]) => name === "ingest_ms" && value === null);
}

function loadPublications(of: Table, waiting: Row[], signal: AbortSignal): Promise<Row[]> {
  const streams = [...Map.groupBy(waiting, (row) => row.text("tid"))].map(
    ([tid, rows]) => sql`(tid = ${tid} AND origin_row >= ${Math.min(...rows.map((row) => row.number("origin_row")))})`,
  );
  return query(
    sql`SELECT tid, ingest_ms, last_tid, min(origin_row) AS first, max(origin_row) AS last
          FROM ${table(of.name)} WHERE ingest_ms IS NOT NULL AND ${anyOf(streams)} GROUP BY ALL`,
    signal,
  );
}

function asPublished(row: Row, publications: Row[]): Row {
  if (!isUnpublished(row)) return row;
  const place = row.number("origin_row");
  const found = publications.find(
    (each) => each.text("tid") === row.text("tid") && each.number("first") <= place && place <= each.number("last"),
  );
  const isNew = (name: string) => name === "ingest_ms" || name === "last_tid";
  return found
    ? new JsonObject(row.members.map(([name, value]) => [name, isNew(name) ? found.get(name) : value]))
    : row;
}

/** The rows, each with its version as soon as it has one. */
export function usePublished(of: Table, rows: Row[] | undefined): Row[] | undefined {
  const [publications, setPublications] = useState<Row[]>([]);
  const known = useMemo(() => rows?.map((row) => asPublished(row, publications)), [rows, publications]);
  const waiting = known?.filter(isUnpublished) ?? [];
  const look = async (signal: AbortSignal) => {
    const found = await loadPublications(of, waiting, signal);
    if (found.length > 0) setPublications((before) => [...found, ...before].slice(0, PUBLICATIONS_MAX));
  };
  useLoad(waiting.length > 0 ? of.name : null, look, LOOK_EVERY_MS);
  return known;
}
