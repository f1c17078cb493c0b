"""A real Prometheus on loopback, which scrapes nothing and is given its samples."""

import json
import struct
import subprocess
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pyarrow

from harness import TIMEOUT_SECONDS, wait_until
from local_cluster.servers import SETUP, free_port
from otlp_messages import field, varint

# By a series' labels, in order of their names: the milliseconds and the value of each sample.
type Samples = Mapping[tuple[tuple[str, str], ...], list[tuple[int, float]]]


def write_request(samples: Samples) -> bytes:
    """Remote write's protobuf message."""
    return b"".join(
        field(
            1,
            b"".join(field(1, field(1, name.encode()) + field(2, value.encode())) for name, value in labels)
            + b"".join(field(2, b"\x09" + struct.pack("<d", value) + b"\x10" + varint(ms)) for ms, value in points),
        )
        for labels, points in samples.items()
    )


class Prometheus:
    def __init__(self, folder: Path) -> None:
        installed = subprocess.run([SETUP, "prometheus"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
        (folder / "prometheus.yml").write_text("")
        self._address, log = f"127.0.0.1:{free_port()}", folder / "log"
        flags = [f"--web.listen-address={self._address}", "--web.enable-remote-write-receiver"]
        with log.open("w") as file:
            self._process = subprocess.Popen([f"{installed}/bin/prometheus", *flags], cwd=folder, stderr=file)
        wait_until(lambda: "ready to receive" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def _ask(self, route: str, body: bytes | None = None) -> bytes:
        with build_opener(ProxyHandler({})).open(
            f"http://{self._address}/api/v1/{route}", body, TIMEOUT_SECONDS
        ) as reply:
            return reply.read()

    def write(self, samples: Samples) -> None:
        self._ask("write", pyarrow.compress(write_request(samples), "snappy", asbytes=True))

    def value(self, query: str, epoch_seconds: int) -> float:
        (result,) = json.loads(self._ask(f"query?{urlencode({'query': query, 'time': epoch_seconds})}"))["data"][
            "result"
        ]
        return float(result["value"][1])

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
