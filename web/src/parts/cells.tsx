// Values in the cells of a grid.

import type { ReactNode } from "react";
import { shortened } from "../data/format.ts";
import { ExactNumber, type Json, type Row, textOf } from "../data/json.ts";
import type { GridColumn } from "./grid.tsx";

const CHARACTER_PX = 7.25;
const CELL_CHARACTERS_MAX = 600;

export function widthOfText(characters: number): number {
  return Math.ceil(characters * CHARACTER_PX) + 17;
}

/** Shows the characters that would otherwise be invisible, or turn the text around. */
export function visible(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 32 ? String.fromCharCode(0x2400 + code) : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

/** `marks` has one group, around the whole of it. */
export function marked(text: string, marks?: RegExp): ReactNode {
  if (!marks) return text;
  return text.split(marks).map((piece, index) => (index % 2 === 1 ? <mark key={index}>{piece}</mark> : piece));
}

export function OneLine({ value, marks }: { value: Json; marks?: RegExp }) {
  if (value === null) return <span className="null">NULL</span>;
  const text = textOf(value);
  // A match far into a long line would be out of sight.
  const match = marks ? text.search(marks) : 0;
  const start = match > 100 ? match - 40 : 0;
  const part =
    (start > 0 ? "…" : "") + shortened(text.slice(start, start + CELL_CHARACTERS_MAX + 1), CELL_CHARACTERS_MAX);
  return marked(visible(part.replace(/\r?\n/g, " ↵ ").replaceAll("\t", " ")), marks);
}

/** A column as wide as its values need, so that no number is cut. Long text shares the spare width. */
export function valueColumn(title: string, rows: readonly Row[], pick: (row: Row) => Json, marks?: RegExp) {
  const values = rows.map(pick);
  // Writing out every object would be slow, and the first few show whether they are long.
  const lengthOf = (value: Json, index: number) =>
    index < 100 || typeof value === "string" || value instanceof ExactNumber ? textOf(value).length : 0;
  const longest = values.reduce((most: number, value, index) => Math.max(most, lengthOf(value, index)), title.length);
  const column: GridColumn<Row> = {
    title,
    width: widthOfText(Math.min(longest, 48)),
    grows: longest > 48,
    className: values.some((value) => value instanceof ExactNumber) ? "number" : undefined,
    cell: (row) => <OneLine value={pick(row)} marks={marks} />,
  };
  return column;
}

export function whyColumn(linkOf: (row: Row) => string | null): GridColumn<Row> {
  const cell = (row: Row) => {
    const href = linkOf(row);
    return (
      href && (
        <a href={href} tabIndex={-1} title="Where this row came from">
          Why
        </a>
      )
    );
  };
  return { title: <span className="unseen">Origin</span>, width: 46, className: "why-cell", cell };
}

/** Takes the spare width where no other column does. */
export const FILLER: GridColumn<Row> = { title: "", width: 1, grows: true, className: "filler", cell: () => null };
