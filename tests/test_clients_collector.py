"""The OpenTelemetry Collector forwards to Ingot. It is slow to build, so these run only with `-m collector`."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import REPOSITORY, Lake, wait_until
from local_cluster.servers import free_port
from otlp_clients import client_environment, installed
from otlp_compare import differences, record_count
from otlp_messages import LOGS, signal_of, wire_body, wire_request
from otlp_random import random_requests
from otlp_rows import rebuild
from otlp_sending import call, row_count, served_rows
from serving import Serve, Server, create_token

pytestmark = pytest.mark.collector

CONFIGURATION = REPOSITORY / "deploy" / "otel-collector.yaml"


@pytest.fixture(scope="module")
def program() -> Path:
    return installed("collector") / "collector"


class Collector:
    """A Collector that receives gRPC and HTTP on free loopback ports."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process, self._log = process, log
        wait_until(lambda: any(entry["msg"].startswith("Everything is ready") for entry in self.log()))
        self.address = next(entry["endpoint"] for entry in self.log() if entry["msg"] == "Starting GRPC server")

    def log(self, *, may_retry: bool = False) -> list[dict[str, Any]]:
        """Fails if the Collector has ended or has complained."""
        text = self._log.read_text()
        assert self._process.poll() is None, text
        entries = [json.loads(line) for line in text.split("\n")[:-1]]
        assert all(entry["level"] == "info" and (may_retry or "error" not in entry) for entry in entries), text
        return entries


@contextlib.contextmanager
def collector(
    program: Path, lake: Lake, server: Server, exporter: str, settings: dict[str, Any]
) -> Iterator[Collector]:
    """Runs deploy/otel-collector.yaml, with `exporter` in its pipelines and `settings` laid over that exporter's."""
    token = create_token(lake, "ingest")
    if exporter == "otlp_grpc":
        settings = settings | {"endpoint": server.grpc, "headers": {"authorization": f"Bearer {token}"}}
    overlay = {
        "exporters": {exporter: settings},
        "service": {
            "telemetry": {"metrics": {"level": "none"}, "logs": {"encoding": "json"}},
            "pipelines": {signal: {"exporters": [exporter]} for signal in ("logs", "traces", "metrics")},
        },
    }
    variables = {"INGOT_SERVER": server.url, "INGOT_TOKEN": token}
    variables |= dict.fromkeys(("COLLECTOR_GRPC", "COLLECTOR_HTTP"), "127.0.0.1:0")
    command = [program, "--config", CONFIGURATION, "--config", lake.write("overlay.yaml", json.dumps(overlay))]
    log = lake.folder / "collector.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stderr=output, env=client_environment(variables)) as process,
    ):
        try:
            yield Collector(process, log)
        finally:
            process.kill()


AT_ONCE = {"sending_queue": {"batch": {"flush_timeout": "1ms"}}}

each_exporter = pytest.mark.parametrize(
    ("exporter", "settings"),
    [
        pytest.param("otlp_grpc", {"tls": {"insecure": True}}, id="grpc"),
        pytest.param("otlp_http", AT_ONCE | {"compression": "gzip"}, id="http with gzip"),
        pytest.param("otlp_http", AT_ONCE | {"encoding": "json"}, id="http with json"),
        pytest.param("otlp_http", AT_ONCE, id="http with zstd"),
    ],
)


def test_the_shipped_configuration_holds_records_until_ingot_is_back(lake: Lake, serve: Serve, program: Path) -> None:
    port = free_port()
    server = serve("--auth", "token", "--http-port", port)
    with collector(program, lake, server, "otlp_http", {}) as running:
        server.stop()
        call(running.address, LOGS.method, wire_request(wire_body(b"while it was away")))
        wait_until(lambda: any("error" in entry for entry in running.log(may_retry=True)))
        server = serve("--auth", "token", "--http-port", port)
        reader = create_token(lake, "read")
        select = "SELECT body FROM telemetry"
        rows = server.wait_for(lambda: running.log(may_retry=True) and server.rows(select, token=reader))
    assert rows == [("while it was away",)]


@each_exporter
def test_what_the_collector_forwards_is_stored_field_for_field(
    lake: Lake, serve: Serve, program: Path, exporter: str, settings: dict[str, Any]
) -> None:
    server = serve()
    sent = random_requests(seed=6, each=30, quirks=False)  # The Collector refuses or loses those.
    with collector(program, lake, server, exporter, settings) as running:
        expected = 0
        for request in sent:
            call(running.address, signal_of(request).method, request.SerializeToString())
            # One at a time, since the Collector's queue keeps no order.
            expected += record_count(request)
            server.wait_for(lambda count=expected: running.log() and row_count(server) >= count)
    assert differences(sent, rebuild(served_rows(server))) == []


@each_exporter
def test_a_record_with_invalid_utf8_does_not_sink_its_batch(
    lake: Lake, serve: Serve, program: Path, exporter: str, settings: dict[str, Any]
) -> None:
    server = serve()
    with collector(program, lake, server, exporter, settings) as running:
        call(running.address, LOGS.method, wire_request(wire_body(b"clean"), wire_body(b"caf\xe9")))
        server.wait_for(lambda: running.log() and row_count(server))
    assert [row["body"] for row in served_rows(server)] == ["clean", "caf\ufffd"]
