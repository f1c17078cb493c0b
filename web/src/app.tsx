// The frame around every page.

import { Keyboard, KeyRound, Link, Moon, RefreshCw, Sun } from "lucide-react";
import { type ComponentType, useEffect, useState } from "react";
import { isForbidden, verbRows } from "./data/api.ts";
import { CallerContext, loadCaller } from "./data/caller.ts";
import { formatCount } from "./data/format.ts";
import { useKeys } from "./data/keys.ts";
import { pendingLoads, refresh, useLoad } from "./data/load.ts";
import { currentView, go, link, useRoute } from "./data/route.ts";
import { failuresIn, StatusContext, useStatus } from "./data/status.ts";
import { useStore } from "./data/store.ts";
import { switchTheme, theme } from "./data/theme.ts";
import { token, tokenPrompt } from "./data/token.ts";
import { KeysDialog, TokenDialog } from "./dialogs.tsx";
import { AlertsPage } from "./pages/alerts.tsx";
import { CostPage } from "./pages/cost.tsx";
import { ExplorePage } from "./pages/explore/page.tsx";
import { MetricPage } from "./pages/metric/page.tsx";
import { PipelinePage } from "./pages/pipeline/page.tsx";
import { RunPage } from "./pages/pipeline/run.tsx";
import { SealsPage } from "./pages/seals/page.tsx";
import { SqlPage } from "./pages/sql/page.tsx";
import { TablesPage } from "./pages/tables/page.tsx";
import { TracePage } from "./pages/trace/page.tsx";
import { WhyPage } from "./pages/why/page.tsx";
import { CopyButton, IconButton } from "./parts/controls.tsx";
import { Boundary, Empty } from "./parts/states.tsx";

const STATUS_EVERY_MS = 10_000;
const TABS = {
  explore: "Explore",
  sql: "SQL",
  pipeline: "Pipeline",
  why: "Why",
  cost: "Cost",
  tables: "Tables",
  seals: "Seals",
  alerts: "Alerts",
};
const PAGES = new Map<string, { tab: keyof typeof TABS; Page: ComponentType }>([
  ["explore", { tab: "explore", Page: ExplorePage }],
  ["trace", { tab: "explore", Page: TracePage }],
  ["metric", { tab: "explore", Page: MetricPage }],
  ["sql", { tab: "sql", Page: SqlPage }],
  ["pipeline", { tab: "pipeline", Page: PipelinePage }],
  ["run", { tab: "pipeline", Page: RunPage }],
  ["why", { tab: "why", Page: WhyPage }],
  ["cost", { tab: "cost", Page: CostPage }],
  ["tables", { tab: "tables", Page: TablesPage }],
  ["seals", { tab: "seals", Page: SealsPage }],
  ["alerts", { tab: "alerts", Page: AlertsPage }],
]);

function Health() {
  const { data, error } = useStatus();
  if (error) return isForbidden(error) ? null : <span className="health bad">No status</span>;
  if (!data) return null;
  const failing = failuresIn(data).length;
  const rejects = data.reduce((sum, row) => sum + row.number("rejects"), 0);
  const firing = data.filter((row) => row.text("state") === "firing").length;
  const badge = (tone: string, text: string, page = "pipeline") => (
    <a className={`health ${tone}`} href={link(page)}>
      {text}
    </a>
  );
  return (
    <>
      {firing > 0 && badge("bad", `${formatCount(firing)} firing`, "alerts")}
      {failing > 0 && badge("bad", `${formatCount(failing)} failing`)}
      {rejects > 0 && badge("warn", `${formatCount(rejects)} rejected`)}
      {firing + failing + rejects === 0 && badge("good", "No failures")}
    </>
  );
}

// Leaving an investigation for another tab does not lose it. SQL keeps its text instead, so as not to run it again.
const lastViews = new Map<string, string>();

function TopBar({ tab }: { tab?: string }) {
  useEffect(() => {
    if (tab === "explore" || tab === "why") lastViews.set(tab, currentView());
  });
  const linkTo = (page: string) => (page !== tab && lastViews.get(page)) || link(page);
  const [showsKeys, setShowsKeys] = useState(false);
  const isBusy = useStore(pendingLoads) > 0;
  const isDark = useStore(theme) === "dark";
  const tabKeys = Object.keys(TABS).map((page, index) => [index + 1, () => go(linkTo(page))]);
  useKeys({ ...Object.fromEntries(tabKeys), "?": () => setShowsKeys(true), r: refresh, d: switchTheme });
  return (
    <header className="top-bar" data-busy={isBusy}>
      <a className="brand" href={link("explore")}>
        Ingot
      </a>
      <nav>
        {Object.entries(TABS).map(([page, title]) => (
          <a key={page} href={linkTo(page)} aria-current={page === tab ? "page" : undefined}>
            {title}
          </a>
        ))}
      </nav>
      <Health />
      <span className="zone" title="All times are in UTC">
        UTC
      </span>
      <CopyButton label="Copy a link to this view" icon={<Link />} text={() => location.href} />
      <IconButton label="Refresh" onClick={refresh}>
        <RefreshCw />
      </IconButton>
      <IconButton label={isDark ? "Light theme" : "Dark theme"} onClick={switchTheme}>
        {isDark ? <Sun /> : <Moon />}
      </IconButton>
      <IconButton label="Change the token" onClick={() => tokenPrompt.set("change")}>
        <KeyRound />
      </IconButton>
      <IconButton label="Keyboard shortcuts" onClick={() => setShowsKeys(true)}>
        <Keyboard />
      </IconButton>
      {showsKeys && <KeysDialog onClose={() => setShowsKeys(false)} />}
    </header>
  );
}

function NoSuchPage() {
  return (
    <Empty title="There is no such page">
      <a href={link("explore")}>Go to Explore</a>
    </Empty>
  );
}

function MayOnlySend() {
  return (
    <Empty title="This token can only send data">
      <p>It has the ingest scope. These pages need a token with the read scope, or a wider one.</p>
      <button type="button" onClick={() => tokenPrompt.set("change")}>
        Use another token
      </button>
    </Empty>
  );
}

function Frame() {
  const { page } = useRoute();
  const { tab, Page = NoSuchPage } = PAGES.get(page) ?? {};
  const caller = useLoad("caller", loadCaller).data;
  const Shown = caller?.scope === "ingest" ? MayOnlySend : Page;
  const status = useLoad("status", (signal) => verbRows("status", {}, signal), STATUS_EVERY_MS);
  const prompt = useStore(tokenPrompt);
  const isLockedOut = prompt === "missing" || prompt === "refused";
  return (
    <StatusContext value={isLockedOut ? { isLoading: true } : status}>
      <CallerContext value={caller}>
        <TopBar tab={tab} />
        <main>
          <Boundary key={page}>{!isLockedOut && <Shown />}</Boundary>
        </main>
        {prompt && <TokenDialog key={prompt} reason={prompt} />}
      </CallerContext>
    </StatusContext>
  );
}

export function App() {
  // Nothing that one token loaded stays on show under another.
  return <Frame key={useStore(token)} />;
}
