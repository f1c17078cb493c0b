import { useMemo } from "react";
import { query } from "../../data/api.ts";
import type { Row } from "../../data/json.ts";
import { useLoad } from "../../data/load.ts";
import { change, useRoute } from "../../data/route.ts";
import { sql, table } from "../../data/sql.ts";
import type { Scope } from "./queries.ts";
import { searchOf } from "./search.ts";
import { hasColumns, newestMatchesSql } from "./several.ts";

/** Each row's origin, as tid.origin_row.N, where N tells apart the rows that one input row fanned out into. */
function idsOf(rows: Row[]): string[] {
  const counts = new Map<string, number>();
  return rows.map((row) => {
    const origin = `${row.text("tid")}.${row.text("origin_row")}`;
    const earlier = counts.get(origin) ?? 0;
    counts.set(origin, earlier + 1);
    return `${origin}.${earlier}`;
  });
}

/** The row that the URL names. It is fetched if it is not among `rows`, as when a link is opened days later. */
export function useOpenedRow({ table: { name }, members, range }: Scope, rows: Row[] | undefined) {
  const id = useRoute().params.get("row");
  const ids = useMemo(() => idsOf(rows ?? []), [rows]);
  const index = id === null ? -1 : ids.indexOf(id);
  const [, tid = "", originRow = "", place = ""] = /^(\w+)\.(\d+)\.(\d+)$/.exec(id ?? "") ?? [];
  const fetched = useLoad(rows && tid && index < 0 ? [name, id] : null, (signal) => {
    const where = sql`tid = ${tid} AND origin_row = ${originRow}`;
    const traced = members?.filter((member) => hasColumns(member, "tid", "origin_row"));
    const search = searchOf(new URLSearchParams({ where: String(where) }));
    const found = traced
      ? sql`(${newestMatchesSql(traced, { span: range.span, now: range.now }, search, Number(place) + 1)})`
      : sql`${table(name)} WHERE ${where}`;
    return query(sql`FROM ${found} LIMIT 1 OFFSET ${Number(place)}`, signal);
  });
  return {
    index,
    row: rows?.[index] ?? (fetched.isLoading ? undefined : fetched.data?.[0]),
    open: (next: number) => change({ row: ids[next] }, id === null ? "push" : "replace"),
    close: () => change({ row: null }, "replace"),
  };
}
