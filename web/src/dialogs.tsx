import { type FormEvent, useState } from "react";
import { useCaller } from "./data/caller.ts";
import { refresh } from "./data/load.ts";
import { forgetTokenInAllTabs, setToken, token, tokenPrompt } from "./data/token.ts";
import { Dialog, Snippet } from "./parts/layout.tsx";

const REASONS = {
  missing: "This server needs a token.",
  refused: "The server does not know that token, or it has been revoked.",
  change: "The token decides what you can see and do.",
};

export function TokenDialog({ reason }: { reason: keyof typeof REASONS }) {
  const [isMalformed, setMalformed] = useState(false);
  const { ingot } = useCaller();
  const adopt = (secret: string, isKept: boolean) => {
    setToken(secret, isKept);
    refresh();
  };
  const onSubmit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    const secret = String(fields.get("token")).trim();
    if (/^[!-~]+$/.test(secret)) adopt(secret, fields.has("keep"));
    else setMalformed(true);
  };
  return (
    <Dialog title="Enter a token" onClose={() => tokenPrompt.set(null)}>
      <form onSubmit={onSubmit}>
        <p className={isMalformed || reason === "refused" ? "bad" : undefined} role="status">
          {isMalformed ? "A token is one word, without spaces or accents." : REASONS[reason]}
        </p>
        <input name="token" type="password" aria-label="Token" autoComplete="off" required />
        <label className="check">
          <input name="keep" type="checkbox" />
          Keep it in this browser after the tab is closed
        </label>
        <div className="buttons">
          <button type="submit" className="primary">
            Use token
          </button>
          {token.get() !== null && (
            <button type="button" onClick={forgetTokenInAllTabs}>
              Forget the saved token
            </button>
          )}
        </div>
      </form>
      <p className="muted">To make one, on the lake's machine:</p>
      <Snippet text={`${ingot} token create --scope read`} />
    </Dialog>
  );
}

const KEYS: [string[], string][] = [
  [["1", "…", "8"], "Explore, SQL, Pipeline, Why, Cost, Tables, Seals, Alerts"],
  [["/"], "Type in the search field or the editor"],
  [["t"], "Choose the time range"],
  [["l"], "Start or stop following live rows"],
  [["j", "k"], "Next and previous row"],
  [["Enter"], "Open the row"],
  [["w"], "Why: where the open row came from"],
  [["Esc"], "Close, leave a field, or cancel a query"],
  [["Ctrl", "Enter"], "Run the SQL, or the part that is selected"],
  [["Ctrl", "Space"], "Complete a name"],
  [["r"], "Refresh"],
  [["d"], "Dark or light"],
];

export function KeysDialog({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl className="keys">
        {KEYS.map(([keys, action]) => (
          <div key={action}>
            <dt>{keys.map((key) => (key === "…" ? key : <kbd key={key}>{key}</kbd>))}</dt>
            <dd>{action}</dd>
          </div>
        ))}
      </dl>
      <a href="licenses.txt">Licences of the libraries in these pages</a>
    </Dialog>
  );
}
