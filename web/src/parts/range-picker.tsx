import { Clock } from "lucide-react";
import { type FormEvent, useId, useRef, useState } from "react";
import { notAMoment, type RangeChoice } from "../data/range.ts";
import { formatTime, parseMoment, parseTime } from "../data/time.ts";

const PRESETS: [string, string][] = [
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["", "Newest day of data"],
  ["all", "All time"],
];

function spelled(text: string): string {
  const ms = parseTime(text);
  return ms === null ? text : formatTime(ms, "ms").replace(/\.000$/, "");
}

function describe({ from, to }: RangeChoice): string {
  const preset = PRESETS.find(([value]) => value === from)?.[1];
  if (preset && !to) return preset;
  const [start, end] = [spelled(from), spelled(to) || "now"].map((text) => text.slice(0, 19));
  if (!start || start === "all") return `${preset}, until ${end}`;
  return `${start} – ${end?.startsWith(start.slice(0, 11)) ? end.slice(11) : end}`;
}

interface Props {
  value: RangeChoice;
  onChange: (choice: RangeChoice) => void;
}

function ExactRange({ value, onChange }: Props) {
  const [problem, setProblem] = useState("");
  const onSubmit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    const [from = "", to = ""] = ["from", "to"].map((name) => String(fields.get(name)).trim());
    const now = Date.now();
    const [start, end] = [parseMoment(from, now), to ? parseMoment(to, now) : now];
    if (start === null || end === null) setProblem(notAMoment(start === null ? from : to));
    else if (start >= end) setProblem("The range must end after it begins.");
    else onChange({ from, to });
  };
  return (
    <form onSubmit={onSubmit}>
      <label>
        From
        <input
          name="from"
          placeholder="2026-03-01 12:00 or 90m"
          defaultValue={spelled(value.from).replace("all", "")}
        />
      </label>
      <label>
        To
        <input name="to" placeholder="now" defaultValue={spelled(value.to)} />
      </label>
      <p className={problem ? "bad" : "muted"} role="status">
        {problem || "All times are in UTC."}
      </p>
      <button type="submit" className="primary">
        Apply
      </button>
    </form>
  );
}

export function RangePicker({ value, onChange, hasNewestDay = true }: Props & { hasNewestDay?: boolean }) {
  const id = useId();
  const menu = useRef<HTMLDivElement>(null);
  const choose = (choice: RangeChoice) => {
    menu.current?.hidePopover();
    onChange(choice);
  };
  const place = ({ currentTarget }: { currentTarget: HTMLElement }) => {
    const { bottom, right } = currentTarget.getBoundingClientRect();
    menu.current?.style.setProperty("inset", `${bottom + 4}px ${Math.max(innerWidth - right, 8)}px auto auto`);
  };
  return (
    <>
      <button type="button" id="range" title="Time range (t)" popoverTarget={id} onClick={place}>
        <Clock />
        {describe(value)}
      </button>
      <div ref={menu} id={id} popover="auto" className="range-menu">
        <div className="presets">
          {PRESETS.filter(([from]) => from || hasNewestDay).map(([from, text]) => (
            <button
              key={from}
              type="button"
              aria-pressed={from === value.from && !value.to}
              onClick={() => choose({ from, to: "" })}
            >
              {text}
            </button>
          ))}
        </div>
        <ExactRange key={`${value.from} ${value.to}`} value={value} onChange={choose} />
      </div>
    </>
  );
}

export function openRangePicker(): void {
  const button = document.getElementById("range");
  button?.focus();
  button?.click();
}
