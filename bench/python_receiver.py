#!/usr/bin/env python3
"""A plain OTLP/HTTP log receiver, kept as the speed baseline. Needs opentelemetry-proto and pyarrow.

For each request: decode the protobuf, build the main columns, write one Parquet file, sync it, reply.
It has no catalog and no queries, and does not sort or merge its files.
"""

import argparse
import json
import os
import signal
import socket
import sys
import uuid
from collections.abc import Iterable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

SCHEMA = pa.schema(
    {
        "timestamp": pa.timestamp("ns"),
        "observed_timestamp": pa.timestamp("ns"),
        "service_name": pa.string(),
        "resource": pa.string(),
        "scope_name": pa.string(),
        "trace_id": pa.string(),
        "span_id": pa.string(),
        "severity_text": pa.string(),
        "severity_number": pa.int32(),
        "body": pa.string(),
        "attributes": pa.string(),
    }
)


def as_dict(attributes: Iterable[Any]) -> dict[str, Any]:
    """Handles scalar values, which are all that the benchmark sends."""
    return {pair.key: getattr(value := pair.value, value.WhichOneof("value")) for pair in attributes}


def decode(body: bytes) -> Any:
    rows = []
    for resource_logs in ExportLogsServiceRequest.FromString(body).resource_logs:
        resource = as_dict(resource_logs.resource.attributes)
        for scope_logs in resource_logs.scope_logs:
            shared = (resource.get("service.name"), json.dumps(resource), scope_logs.scope.name)
            rows += [
                (
                    log.time_unix_nano,
                    log.observed_time_unix_nano,
                    *shared,
                    log.trace_id.hex(),
                    log.span_id.hex(),
                    log.severity_text,
                    log.severity_number,
                    log.body.string_value,
                    json.dumps(as_dict(log.attributes)),
                )
                for log in scope_logs.log_records
            ]
    return pa.table(list(zip(*rows, strict=True)), schema=SCHEMA)


def store(table: Any, folder: Path) -> None:
    with (folder / f"{uuid.uuid4()}.parquet").open("wb") as file:
        pq.write_table(table, file, compression="zstd", compression_level=1)
        file.flush()
        os.fsync(file.fileno())
    descriptor = os.open(folder, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


class Receiver(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN
    folder: Path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Receiver

    def do_POST(self) -> None:
        store(decode(self.rfile.read(int(self.headers["Content-Length"]))), self.server.folder)
        self.send_response_only(HTTPStatus.OK)
        self.send_header("Content-Length", "0")
        self.end_headers()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    receiver = Receiver(("127.0.0.1", 0), Handler)
    receiver.folder = parser.parse_args().out
    receiver.folder.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(json.dumps({"message": "listening", "http": f"127.0.0.1:{receiver.server_port}"}), file=sys.stderr)
    receiver.serve_forever()


if __name__ == "__main__":
    main()
