"""Sends metrics with the real SDK, through tests/clients/python/meter.py."""

import json
import subprocess
import sys
from collections.abc import Mapping

from harness import TIMEOUT_SECONDS
from metric_points import nanos
from otlp_clients import CLIENTS, client_environment
from serving import Server

# By the second of each export: the route and the milliseconds of the requests since the export before.
type Served = Mapping[int, list[tuple[str, float]]]


def run_process(server: Server, temporality: str, instance: str, start: int, served: Served) -> None:
    exports = [(nanos(second), requests) for second, requests in served.items()]
    settings = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
        "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": temporality,
    }
    done = subprocess.run(
        [sys.executable, CLIENTS / "python" / "meter.py"],
        input=json.dumps({"start_ns": nanos(start), "instance": instance, "exports": exports}),
        env=client_environment(settings),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
