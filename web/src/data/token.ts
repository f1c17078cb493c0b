import { recall, remember, Store } from "./store.ts";

export const token = new Store(recall("sessionStorage", "token") ?? recall("localStorage", "token"));

/** Why the page asks for a token; null while it does not. */
export const tokenPrompt = new Store<"missing" | "refused" | "change" | null>(null);

const otherTabs = new BroadcastChannel("ingot.forget-token");
otherTabs.addEventListener("message", () => setToken(null));

export function forgetTokenInAllTabs(): void {
  setToken(null);
  otherTabs.postMessage(null);
}

export function setToken(secret: string | null, isKept = false): void {
  remember("sessionStorage", "token", isKept ? null : secret);
  remember("localStorage", "token", isKept ? secret : null);
  token.set(secret);
  tokenPrompt.set(null);
}
