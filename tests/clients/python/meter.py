"""Counts and times requests with the OpenTelemetry SDK, for one life of a process.

Standard input has the plan that tests/support/metering.py makes. The clock is the plan's, so that hours take no time.
"""

import json
import math
import sys
import time

plan = json.load(sys.stdin)
now = plan["start_ns"]
time.time_ns = lambda: now  # Before the SDK takes it.

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter  # noqa: E402
from opentelemetry.sdk.metrics import MeterProvider  # noqa: E402
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader  # noqa: E402
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View  # noqa: E402
from opentelemetry.sdk.resources import Resource  # noqa: E402

provider = MeterProvider(
    [PeriodicExportingMetricReader(OTLPMetricExporter(), export_interval_millis=math.inf)],
    resource=Resource({"service.name": "shop", "service.instance.id": plan["instance"]}),
    views=[View(instrument_name="fine.latency", aggregation=ExponentialBucketHistogramAggregation())],
    shutdown_on_exit=False,
)
meter = provider.get_meter("shop")
requests = meter.create_counter("requests")
latencies = [meter.create_histogram(name, unit="ms") for name in ("latency", "fine.latency")]

for export_ns, served in plan["exports"]:
    for route, ms in served:
        requests.add(1, {"route": route})
        for latency in latencies:
            latency.record(ms, {"route": route})
    now = export_ns
    provider.force_flush()
