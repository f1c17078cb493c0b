import { Check, Copy } from "lucide-react";
import { type ComponentProps, type ReactNode, useEffect, useState } from "react";

interface ChoiceProps<T> {
  label: string;
  value: T;
  /** Each value with its label. */
  options: readonly (readonly [T, string])[];
  onChange: (value: T) => void;
}

export function Segmented<T extends string>({ label, value, options, onChange }: ChoiceProps<T>) {
  return (
    <fieldset className="segmented" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}

export function Select({ label, value, options, onChange }: ChoiceProps<string>) {
  const isListed = options.some(([option]) => option === value);
  return (
    <select aria-label={label} title={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {!isListed && <option value={value}>{value}</option>}
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function IconButton({ label, ...rest }: { label: string } & ComponentProps<"button">) {
  return <button type="button" className="icon" aria-label={label} title={label} {...rest} />;
}

interface EntryProps extends Omit<ComponentProps<"input">, "value" | "onSubmit"> {
  label: string;
  value: string;
  icon?: ReactNode;
  onEnter: (text: string) => void;
}

/** A field whose text counts once Enter is pressed. It follows `value` when that changes, as by the Back button. */
export function Entry({ label, value, icon, onEnter, className = "", ...rest }: EntryProps) {
  const [draft, setDraft] = useState(value);
  useEffect(() => setDraft(value), [value]);
  return (
    <label className={`entry ${className}`}>
      {icon}
      <input
        aria-label={label}
        spellCheck={false}
        autoComplete="off"
        value={draft}
        onChange={(event) => setDraft(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && !event.nativeEvent.isComposing && onEnter(draft.trim())}
        {...rest}
      />
    </label>
  );
}

async function copy(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page served over plain HTTP from another machine has no clipboard object.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

export function CopyButton({ label, text, icon = <Copy /> }: { label: string; text: () => string; icon?: ReactNode }) {
  const [isCopied, setCopied] = useState(false);
  return (
    <IconButton label={label} onClick={() => copy(text()).then(() => setCopied(true))} onBlur={() => setCopied(false)}>
      {isCopied ? <Check /> : icon}
    </IconButton>
  );
}
