"""Runs `ingot serve` on free loopback ports, and talks to it as a client would."""

import http.client
import json
import re
import signal
import ssl
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any

from harness import TIMEOUT_SECONDS, Argument, Background, Environment, Lake

type Headers = Mapping[str, str]
type Serve = Callable[..., Server]

# With this interval, rows stay in the tail until the server stops.
NEVER_PUBLISH = ("--publish-interval", "1d")
PUBLISH_OFTEN = ("--publish-interval", "20ms")
ENDLESS_QUERY = "SELECT max(hash(range)) FROM range(1000000000000000)"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def message(self) -> str:
        """The text of an error that came as JSON."""
        return self.json()["message"]


class Server(Background):
    """A server that is ready. `http`, `grpc` and `pg` are its HOST:PORT; `ca` is the certificate to trust."""

    def __init__(self, lake: Lake, *flags: Argument, env: Environment | None = None, ca: Path | None = None) -> None:
        ports = [word for option in ("--http-port", "--grpc-port") if option not in flags for word in (option, 0)]
        super().__init__(lake, "serve", *ports, *flags, env=env)
        listening = self.wait_for(lambda: self.logged("listening"))[0]
        self.http: str = listening["http"]
        self.grpc: str | None = listening.get("grpc")
        self.pg: str | None = listening.get("pg")
        self.syslog: str | None = listening.get("syslog")
        self.url = f"{'https' if ca else 'http'}://{self.http}"
        self._tls = ssl.create_default_context(cafile=ca) if ca else None

    def log(self) -> list[dict[str, str]]:
        return [json.loads(line) for line in self.stderr.split("\n")[:-1] if line.startswith("{")]

    def logged(self, message: str) -> list[dict[str, str]]:
        return [entry for entry in self.log() if entry["message"] == message]

    def connect(self) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(self.http, timeout=TIMEOUT_SECONDS, context=self._tls)
        return http.client.HTTPConnection(self.http, timeout=TIMEOUT_SECONDS)

    def request(
        self,
        method: str,
        path: str,
        body: str | bytes | None = None,
        headers: Headers | None = None,
        *,
        token: str | None = None,
        status: int | None = 200,
    ) -> Reply:
        """Sends one request on a new connection, and asserts the reply's status unless `status` is None."""
        sent = dict(headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
        connection = self.connect()
        try:
            connection.request(method, path, body.encode() if isinstance(body, str) else body, sent)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        finally:
            connection.close()
        assert status in (None, reply.status), f"{method} {path}: {reply.status}, not {status}: {reply.body[:2000]!r}"
        return reply

    def get(self, path: str, headers: Headers | None = None, **options: Any) -> Reply:
        return self.request("GET", path, None, headers, **options)

    def post(self, path: str, body: str | bytes, headers: Headers | None = None, **options: Any) -> Reply:
        return self.request("POST", path, body, headers, **options)

    def post_json(self, path: str, document: Any, headers: Headers | None = None, **options: Any) -> Reply:
        return self.post(path, json.dumps(document), {"Content-Type": "application/json", **(headers or {})}, **options)

    def send_lines(self, table: str, lines: Iterable[str | Mapping[str, Any]], **options: Any) -> Reply:
        """Sends one request of `lines`, with dicts written as JSON."""
        text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
        return self.post(f"/api/v1/lines/{table}", text, **options)

    def send_logs(self, *bodies: str, resource: Mapping[str, str] | None = None, **options: Any) -> Reply:
        return self.post_json("/v1/logs", {"resourceLogs": [resource_logs(bodies, resource)]}, **options)

    def sql(self, sql: str, *, token: str | None = None, status: int | None = 200, **fields: Any) -> Reply:
        """`fields` are the request's other members, such as `format` and `params`."""
        return self.post_json("/api/v1/query", {"sql": sql, **fields}, token=token, status=status)

    def begin_sql(self, sql: str, **fields: Any) -> http.client.HTTPConnection:
        """Sends a query, and leaves its reply unread."""
        connection = self.connect()
        body = json.dumps({"sql": sql, **fields})
        connection.request("POST", "/api/v1/query", body, {"Content-Type": "application/json"})
        return connection

    def query(self, select: str, **options: Any) -> list[dict[str, Any]]:
        return self.sql(select, format="json", **options).json()

    def rows(self, select: str, **options: Any) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self.query(select, **options)]

    def value(self, select: str, **options: Any) -> Any:
        rows = self.rows(select, **options)
        assert [len(row) for row in rows] == [1], f"expected one value, got {rows}"
        return rows[0][0]

    def wait_for_value(self, select: str, expected: Any) -> None:
        self.wait_for(lambda: self.rows(select) == [(expected,)])

    def metrics(self, token: str | None = None) -> dict[str, float]:
        """Each sample by its name and labels, as written."""
        lines = self.get("/metrics", token=token).text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def metric(self, name: str, token: str | None = None, **labels: str) -> float:
        """The sum of the samples of that name that have these labels; 0 if there is none."""
        return sum(
            value
            for sample, value in self.metrics(token).items()
            if sample.partition("{")[0] == name and labels.items() <= set(re.findall(r'(\w+)="([^"]*)"', sample))
        )

    def assert_it_did_not_crash(self) -> None:
        assert self.process.poll() in (None, 0, -signal.SIGKILL), self.stderr


def resource_logs(bodies: Iterable[str], resource: Mapping[str, str] | None = None) -> dict[str, Any]:
    """OTLP/JSON for one resource with a log record for each body."""
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in (resource or {}).items()]
    records = [{"body": {"stringValue": body}} for body in bodies]
    return {"resource": {"attributes": attributes}, "scopeLogs": [{"logRecords": records}]}


def create_token(lake: Lake, scope: str, *flags: Argument) -> str:
    return lake.run("token", "create", "--scope", scope, *flags).text.strip()


def stream_objects(lake: Lake) -> list[Path]:
    return sorted(lake.path.glob("streams/*/" + "[0-9]" * 12))
