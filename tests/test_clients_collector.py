"""The OpenTelemetry Collector forwards to Ingot. It is slow to build, so these run only with `-m collector`."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import Lake, wait_until
from otlp_clients import client_environment, installed
from otlp_compare import differences, record_count
from otlp_messages import LOGS, signal_of, wire_body, wire_request
from otlp_random import random_requests
from otlp_rows import rebuild
from otlp_sending import call, row_count, served_rows
from serving import Serve, Server

pytestmark = pytest.mark.collector


@pytest.fixture(scope="module")
def program() -> Path:
    return installed("collector") / "collector"


class Collector:
    """A Collector that receives gRPC on a free loopback port, and has one exporter for all three signals."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process, self._log = process, log
        wait_until(lambda: any(entry["msg"].startswith("Everything is ready") for entry in self.log()))
        self.address = next(entry["endpoint"] for entry in self.log() if entry["msg"] == "Starting GRPC server")

    def log(self) -> list[dict[str, Any]]:
        """Fails if the Collector has ended or has complained."""
        text = self._log.read_text()
        assert self._process.poll() is None, text
        entries = [json.loads(line) for line in text.split("\n")[:-1]]
        assert all(entry["level"] == "info" and "error" not in entry for entry in entries), text
        return entries


@contextlib.contextmanager
def collector(
    program: Path, lake: Lake, server: Server, exporter: str, settings: dict[str, Any]
) -> Iterator[Collector]:
    pipeline = {"receivers": ["otlp"], "exporters": [exporter]}
    config = {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": "127.0.0.1:0"}}}},
        "exporters": {exporter: settings | {"endpoint": server.grpc if exporter == "otlp_grpc" else server.url}},
        "service": {
            "telemetry": {"metrics": {"level": "none"}, "logs": {"encoding": "json"}},
            "pipelines": dict.fromkeys(("logs", "traces", "metrics"), pipeline),
        },
    }
    command = [program, "--config", lake.write("collector.yaml", json.dumps(config))]
    log = lake.folder / "collector.log"
    with log.open("wb") as output, subprocess.Popen(command, stderr=output, env=client_environment()) as process:
        try:
            yield Collector(process, log)
        finally:
            process.kill()


each_exporter = pytest.mark.parametrize(
    ("exporter", "settings"),
    [
        pytest.param("otlp_grpc", {"tls": {"insecure": True}}, id="grpc"),
        pytest.param("otlp_http", {}, id="http"),
        pytest.param("otlp_http", {"encoding": "json"}, id="http with json"),
        pytest.param("otlp_http", {"compression": "zstd"}, id="http with zstd"),
    ],
)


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
