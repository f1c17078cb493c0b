import { X } from "lucide-react";
import { change, currentParams } from "../../data/route.ts";
import { OneLine } from "../../parts/cells.tsx";
import { IconButton } from "../../parts/controls.tsx";
import { encodeFilter, type Filter, fieldName } from "./search.ts";

/** Adds the value to a repeated part of the URL, or takes it out. */
export function toggleParam(name: string, value: string): void {
  const values = currentParams().getAll(name);
  change({ [name]: values.includes(value) ? values.filter((each) => each !== value) : [...values, value] });
}

export function addFilter(filter: Filter): void {
  const replaced = [encodeFilter(filter), encodeFilter({ ...filter, isNegated: !filter.isNegated })];
  const others = currentParams().getAll("f");
  change({ f: [...others.filter((each) => !replaced.includes(each)), encodeFilter(filter)], row: null });
}

export function FilterChips({ filters }: { filters: Filter[] }) {
  const replace = (index: number, ...by: Filter[]) =>
    change({ f: filters.toSpliced(index, 1, ...by).map(encodeFilter), row: null });
  return filters.map((filter, index) => (
    <span key={index} className="chip">
      <span className="clipped">{fieldName(filter.field)}</span>
      <button
        type="button"
        className={filter.isNegated ? "link bad" : "link"}
        title="Invert"
        onClick={() => replace(index, { ...filter, isNegated: !filter.isNegated })}
      >
        {filter.isNegated ? "is not" : "is"}
      </button>
      <strong className="clipped">
        <OneLine value={filter.value} />
      </strong>
      <IconButton label="Remove the filter" onClick={() => replace(index)}>
        <X />
      </IconButton>
    </span>
  ));
}
