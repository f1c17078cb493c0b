import { CircleCheck } from "lucide-react";
import { useState } from "react";
import { query } from "../../data/api.ts";
import { useCaller } from "../../data/caller.ts";
import { counted, formatCount } from "../../data/format.ts";
import type { Row } from "../../data/json.ts";
import { sealLink, tableLink } from "../../data/links.ts";
import { useLoad } from "../../data/load.ts";
import { link, useRoute } from "../../data/route.ts";
import { sql } from "../../data/sql.ts";
import { Bytes } from "../../parts/amounts.tsx";
import { OneLine, visible } from "../../parts/cells.tsx";
import { Badge, Facts, Heading, Section, Snippet, useTitle } from "../../parts/layout.tsx";
import { Listing, type ListingColumn } from "../../parts/listing.tsx";
import { RunLink, toSecond } from "../../parts/runs.tsx";
import { Empty, Failure, Loaded, Warning } from "../../parts/states.tsx";
import { ChangesSince, SealedRows } from "./rows.tsx";
import { columnsOf, sealedSql, verify } from "./seal.ts";

const SHORT_DIGEST_CHARACTERS = 12;

const tableOf = (seal: Row) => <a href={tableLink(seal.text("table_name"))}>{seal.text("table_name")}</a>;

function conditionOf(seal: Row) {
  return seal.has("condition") ? (
    <span className="mono">
      <OneLine value={seal.get("condition")} />
    </span>
  ) : (
    <span className="muted">all rows</span>
  );
}

function Marks({ seal }: { seal: Row }) {
  const openItems = seal.texts("open_items");
  return (
    <>
      {openItems.length > 0 && (
        <span title={visible(openItems.join("\n"))}>
          <Badge tone="warn">forced</Badge>
        </span>
      )}{" "}
      {seal.get("has_erasures") === true && <Badge>has erasures</Badge>}
    </>
  );
}

const COLUMNS: ListingColumn<Row>[] = [
  { title: "Seal", cell: (seal) => <a href={sealLink(seal.text("seal"))}>{seal.text("seal")}</a> },
  { title: "Table", cell: tableOf },
  { title: "Condition", kind: "wide", cell: conditionOf },
  { title: "Rows", kind: "number", cell: (seal) => formatCount(seal.number("rows")) },
  {
    title: "Digest",
    cell: (seal) => (
      <span className="mono muted" title={seal.text("digest")}>
        {seal.text("digest").slice(0, SHORT_DIGEST_CHARACTERS)}…
      </span>
    ),
  },
  { title: "Sealed", cell: (seal) => toSecond(seal.text("created")) },
  { title: "By", cell: (seal) => visible(seal.text("caller")) },
  { title: "", cell: (seal) => <Marks seal={seal} /> },
];

function Overview({ seals, table }: { seals: Row[]; table?: string }) {
  const { ingot } = useCaller();
  if (seals.length === 0) {
    return (
      <Empty title="Nothing is sealed">
        <p>
          A seal fixes some rows of a table, such as a month's invoices, and the lines behind them. The table goes on,
          and this page shows what has changed since.
        </p>
        <Snippet text={`${ingot} seal create NAME TABLE --where CONDITION`} />
      </Empty>
    );
  }
  return (
    <div className="page">
      <Section title={table ? `Seals of ${table}` : "Seals"} aside={table && <a href={link("seals")}>All seals</a>}>
        <Listing
          items={seals.filter((seal) => !table || seal.text("table_name") === table)}
          columns={COLUMNS}
          none="This table has no seal."
          shownAtFirst={200}
        />
      </Section>
    </div>
  );
}

function Intact({ answer }: { answer: Row }) {
  return (
    <div className="notice good" role="status">
      <CircleCheck />
      <div>
        It is intact: {counted(answer.number("rows"), "row")}, and {counted(answer.number("segments"), "segment")} of
        evidence.
        {answer.text("digest") !== answer.text("sealed_digest") && (
          <>
            {" "}
            An erasure has taken values out of its rows and left their amounts, so their digest is now{" "}
            <code>{answer.text("digest")}</code>.
          </>
        )}
      </div>
    </div>
  );
}

function Details({ listed }: { listed: Row }) {
  const seal = { name: listed.text("seal"), table: listed.text("table_name") };
  const columns = useLoad(seal, async (signal) =>
    (await columnsOf(sealedSql(seal), signal)).filter((column) => !column.isSystem),
  );
  // Verifying reads all the evidence, so it waits to be asked for.
  const [presses, setPresses] = useState(0);
  const verified = useLoad(presses || null, (signal) => verify(seal, signal));
  const answer = !verified.isLoading && verified.data;
  const openItems = listed.texts("open_items");
  return (
    <div className="page">
      <Heading kind="Seal" name={seal.name}>
        <Marks seal={listed} />
        <span className="spacer" />
        <button
          type="button"
          title="Read all its rows and evidence, and compare them with their checksums"
          disabled={verified.isLoading}
          onClick={() => setPresses(presses + 1)}
        >
          {verified.isLoading ? "Verifying…" : "Verify"}
        </button>
      </Heading>
      {verified.error && <Failure error={verified.error} />}
      {answer && <Intact answer={answer} />}
      <Facts
        of={{
          Table: tableOf(listed),
          Condition: conditionOf(listed),
          Rows: formatCount(listed.number("rows")),
          Evidence: <Bytes value={listed.number("evidence_bytes")} />,
          Sealed: toSecond(listed.text("created")),
          By: visible(listed.text("caller")),
          Run: <RunLink tid={listed.text("tid")} />,
          "SHA-256 digest": <span className="mono">{listed.text("digest")}</span>,
        }}
      />
      {openItems.length > 0 && (
        <Warning>
          <p>It was sealed by force, and may lack rows. This was open:</p>
          <pre>{visible(openItems.join("\n"))}</pre>
        </Warning>
      )}
      <Loaded from={columns}>
        {(sealed) => (
          <>
            <ChangesSince seal={seal} columns={sealed} />
            <SealedRows seal={seal} columns={sealed} count={listed.number("rows")} />
          </>
        )}
      </Loaded>
    </div>
  );
}

export function SealsPage() {
  const { params } = useRoute();
  const [name, table] = ["seal", "table"].map((key) => params.get(key)?.toLowerCase());
  useTitle(params.get("seal"), "Seals");
  const seals = useLoad("seals", (signal) => query(sql`FROM system.seals ORDER BY created DESC, seal`, signal));
  const shown = (rows: Row[]) => {
    if (!name) return <Overview seals={rows} table={table} />;
    const listed = rows.find((seal) => seal.text("seal").toLowerCase() === name);
    return listed ? (
      <Details key={listed.text("tid")} listed={listed} />
    ) : (
      <Empty title="No such seal">
        <p>
          This lake has no seal named <code>{params.get("seal")}</code>. <a href={link("seals")}>These</a> are its
          seals.
        </p>
      </Empty>
    );
  };
  return <Loaded from={seals}>{shown}</Loaded>;
}
