import { X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { useKeys } from "../data/keys.ts";
import { type Tone, toneOf } from "../data/status.ts";
import { CopyButton, IconButton } from "./controls.tsx";

export function useTitle(...parts: (string | null | undefined)[]): void {
  const title = [...parts.filter(Boolean), "Ingot"].join(" · ");
  useEffect(() => {
    document.title = title;
  }, [title]);
}

export function Badge({ tone, children }: { tone?: Tone; children: string }) {
  return <span className={`badge ${tone ?? toneOf(children)}`}>{children}</span>;
}

export function Heading({ kind, name, children }: { kind: string; name: string; children?: ReactNode }) {
  return (
    <header className="heading">
      <span className="muted">{kind}</span>
      <h1>{name}</h1>
      {children}
    </header>
  );
}

export function Section({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside && <span className="aside">{aside}</span>}
      </header>
      {children}
    </section>
  );
}

/** Labelled values. Those that are null, false or empty are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([label, value]) =>
          value && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Snippet({ text, children }: { text: string; children?: ReactNode }) {
  return (
    <div className="snippet">
      <pre>{children ?? text}</pre>
      <CopyButton label="Copy" text={() => text} />
    </div>
  );
}

interface PanelProps {
  title: string;
  onClose: () => void;
  children: ReactNode;
}

export function Drawer({ title, actions, onClose, children }: PanelProps & { actions?: ReactNode }) {
  useKeys({ Escape: onClose });
  return (
    <aside className="drawer" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {actions}
        <IconButton label="Close" onClick={onClose}>
          <X />
        </IconButton>
      </header>
      <div className="drawer-body">{children}</div>
    </aside>
  );
}

export function Dialog({ title, onClose, children }: PanelProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input, button")?.focus();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
      <IconButton label="Close" onClick={() => dialog.current?.close()}>
        <X />
      </IconButton>
    </dialog>
  );
}

/** A share of the width as a bar. It begins at the share `zero`, and goes left from there if it is negative. */
export function Meter({ share, zero = 0, colour = "series-0" }: { share: number; zero?: number; colour?: string }) {
  const width = `${Math.min(Math.abs(share), 1) * 100}%`;
  const marginLeft = `${(zero + Math.min(share, 0)) * 100}%`;
  return (
    <span className="meter">
      <span style={{ width, marginLeft, background: `var(--${colour})` }} />
    </span>
  );
}

export function Swatch({ colour }: { colour: string }) {
  return <span className="swatch" style={{ background: `var(--${colour})` }} />;
}
