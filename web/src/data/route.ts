// The view is in the URL's fragment, as in #/explore?table=raw. A fragment reaches neither the server nor a proxy's log.

import { useEffect } from "react";
import { Store, useStore } from "./store.ts";

export type Params = Record<string, string | number | readonly string[] | null | undefined>;

export interface Route {
  page: string;
  params: URLSearchParams;
}

// Browsers refuse an address of a megabyte or two.
const ADDRESS_CHARACTERS_MAX = 500_000;

/** The view that the user chose. The address may be another, to be shared; the history's entry then keeps both. */
export function currentView(): string {
  return history.state?.address === location.hash ? history.state.view : location.hash;
}

function read(): Route {
  const [, page = "", search = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(currentView()) ?? [];
  return { page: page || "explore", params: new URLSearchParams(search) };
}

const route = new Store(read());
addEventListener("popstate", () => route.set(read()));

export function useRoute(): Route {
  return useStore(route);
}

/** An empty or missing value leaves its name out. */
export function link(page: string, changes: Params = {}, base?: URLSearchParams): string {
  const params = new URLSearchParams(base);
  for (const [name, value] of Object.entries(changes)) {
    params.delete(name);
    for (const item of [value ?? []].flat()) if (item !== "") params.append(name, String(item));
  }
  return params.size > 0 ? `#/${page}?${params}` : `#/${page}`;
}

/** The present view with some changes. */
export function linkHere(changes: Params): string {
  return link(route.get().page, changes, route.get().params);
}

export function go(target: string, how: "push" | "replace" = "push"): void {
  if (target === currentView()) return;
  const address = target.length > ADDRESS_CHARACTERS_MAX ? target.slice(0, target.indexOf("?")) : target;
  history[how === "push" ? "pushState" : "replaceState"]({ view: target, address }, "", address);
  route.set(read());
}

/**
 * Keeps these changes in the address, so that whoever is sent it sees what is shown now. In this tab the view stays as
 * it was chosen: "the last hour" still moves on with a refresh.
 */
export function useSharedAs(changes: Params | null): void {
  const shown = useRoute();
  const address = changes && link(shown.page, changes, shown.params);
  useEffect(() => {
    if (address && address !== location.hash && shown === route.get()) {
      history.replaceState({ view: currentView(), address }, "", address);
    }
  }, [address, shown]);
}

export function change(changes: Params, how: "push" | "replace" = "push"): void {
  go(linkHere(changes), how);
}

export function oneOf<T extends string>(value: string | null, choices: readonly [T, ...T[]]): T {
  return choices.find((choice) => choice === value) ?? choices[0];
}

export function currentParams(): URLSearchParams {
  return route.get().params;
}
