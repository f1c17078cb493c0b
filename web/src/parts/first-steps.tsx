import { useCaller } from "../data/caller.ts";
import { token } from "../data/token.ts";
import { Snippet } from "./layout.tsx";

/** What an empty lake shows: three ways to send data, to this very server. */
export function FirstSteps() {
  const { ingot } = useCaller();
  const address = new URL(".", location.href).href.replace(/\/$/, "");
  const needsToken = token.get() !== null;
  const withToken = (options: string) =>
    needsToken ? [`TOKEN=$(${ingot} token create --scope ingest${options})`] : [];
  const header = needsToken ? ' -H "Authorization: Bearer $TOKEN"' : "";
  const curl = [
    ...withToken(" --table raw"),
    `echo 'hello, lake' | curl ${address}/api/v1/lines/raw --data-binary @-${header}`,
  ];
  const exporter = [
    ...withToken(""),
    `export OTEL_EXPORTER_OTLP_ENDPOINT=${address}`,
    "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
    ...(needsToken ? ['export OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20$TOKEN"'] : []),
  ];
  return (
    <div className="first-steps">
      <h1>This lake is empty</h1>
      <p className="muted">Send it something. Rows show up here as soon as they are stored.</p>
      <h2>Lines of text</h2>
      <Snippet text={curl.join("\n")} />
      <h2>Logs, traces and metrics from an OpenTelemetry SDK</h2>
      <Snippet text={exporter.join("\n")} />
      <h2>Log files, on the lake's machine</h2>
      <Snippet text={`${ingot} land raw /var/log/app/ --watch`} />
    </div>
  );
}
