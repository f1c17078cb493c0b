import { type ReactNode, useState } from "react";
import { formatCount } from "../data/format.ts";

export interface ListingColumn<T> {
  title: string;
  /** `number` aligns right; `wide` takes the spare width, and wraps; `bar` holds a Meter. */
  kind?: "number" | "wide" | "bar";
  cell: (item: T) => ReactNode;
}

interface Props<T> {
  items: readonly T[];
  columns: readonly ListingColumn<T>[];
  /** What to say if there is no item. */
  none: string;
  shownAtFirst?: number;
  /** What follows the last item, where the items are not all there are. */
  end?: ReactNode;
}

/** A short table that is part of a page. Long results go in a Grid. */
export function Listing<T>({ items, columns, none, shownAtFirst = 50, end }: Props<T>) {
  const [asked, setAsked] = useState(0);
  const shown = Math.max(asked, shownAtFirst);
  if (items.length === 0) return <p className="none">{none}</p>;
  return (
    <div className="listing">
      <table>
        <thead>
          <tr>
            {columns.map((column, index) => (
              <th key={index} className={column.kind}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.slice(0, shown).map((item, row) => (
            <tr key={row}>
              {columns.map((column, index) => (
                <td key={index} className={column.kind}>
                  {column.cell(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {items.length <= shown && end}
      {items.length > shown && (
        <button type="button" className="more" onClick={() => setAsked(shown + 200)}>
          Show more{end ? "" : ` (${formatCount(items.length - shown)} left)`}
        </button>
      )}
    </div>
  );
}
