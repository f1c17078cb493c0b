import { Download, Square } from "lucide-react";
import { useEffect, useState } from "react";
import { isHeldBack, request } from "../data/api.ts";
import { formatBytes } from "../data/format.ts";
import { asError } from "../data/load.ts";

/** From the server, whose CSV keeps a spreadsheet from taking text for a formula. */
async function download(query: object, name: string, signal: AbortSignal, onBytes: (count: number) => void) {
  const response = await request("query", { ...query, format: "csv", read_only: true }, signal);
  const reader = response.body?.getReader();
  const chunks: BlobPart[] = [];
  let received = 0;
  while (reader) {
    const { done, value } = await reader.read().catch(() => {
      throw new Error("The query failed partway, so no file was saved.");
    });
    if (done) break;
    // A blob may be kept on disk, where an array of bytes may not.
    chunks.push(new Blob([value]));
    received += value.length;
    onBytes(received);
  }
  // Without the byte order mark, Excel reads UTF-8 as a local code page.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...chunks], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

interface Props {
  /** The body of a request to the query route. */
  query: () => object;
  name: string;
  title: string;
  onError: (message: string | null) => void;
}

export function CsvButton({ query, name, title, onError }: Props) {
  const [saving, setSaving] = useState<AbortController | null>(null);
  const [bytes, setBytes] = useState(0);
  useEffect(() => () => saving?.abort(), [saving]);
  const save = () => {
    const abort = new AbortController();
    setSaving(abort);
    setBytes(0);
    onError(null);
    download(query(), name, abort.signal, setBytes)
      .catch((error) => {
        if (abort.signal.aborted) return;
        onError(isHeldBack(error) ? "CSV runs the SQL again, so it must only read." : asError(error).message);
      })
      .finally(() => setSaving(null));
  };
  return (
    <>
      {saving && (
        <button type="button" onClick={() => saving.abort()}>
          <Square />
          Cancel the CSV{bytes > 0 && ` at ${formatBytes(bytes)}`}
        </button>
      )}
      <button type="button" title={title} disabled={saving !== null} onClick={save}>
        <Download />
        CSV
      </button>
    </>
  );
}
