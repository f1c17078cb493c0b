"""Receivers of alerts on loopback: a webhook that keeps what it is sent, and Debian's Alertmanager."""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import pytest

from harness import REPOSITORY, TIMEOUT_SECONDS, wait_until
from local_cluster.servers import free_port
from serving import Server

type Json = dict[str, Any]

SECRET = "s3cr3t-T0KEN"
# Fires for each row of a table that a test edits.
DOWN = """CREATE TABLE down (host VARCHAR PRIMARY KEY, errors INT);
          CREATE ALERT hosts EVERY '1s' AS SELECT host, errors FROM down"""


class Webhook(ThreadingHTTPServer):
    """`answer` gives the status for a notice, and may take its time. `accepted` has those that got a 200."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/hook/{SECRET}"
        self.answer: Callable[[Json], int] = lambda _: 200
        self.requests: list[tuple[str, str | None, Json]] = []
        self.accepted: list[Json] = []

    def notices(self, alert: str, **fields: Any) -> list[Json]:
        return [one for one in self.accepted if one["alert"] == alert and all(one[k] == v for k, v in fields.items())]

    def wait_for(self, alert: str, state: str = "firing", **fields: Any) -> Json:
        return wait_until(lambda: self.notices(alert, state=state, **fields))[0]

    def story(self, alert: str) -> list[tuple[str, ...]]:
        """Each notice as its state, then its labels' values, or its reason if that is no row."""
        return [
            (one["state"], *(one["labels"].values() if one["reason"] == "row" else [one["reason"]]))
            for one in self.notices(alert)
        ]


class WebhookHandler(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], notice))
        status = self.server.answer(notice)
        if status == 200:
            self.server.accepted.append(notice)
        # As many servers do, it quotes the path.
        body = f"about {self.path}".encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def webhooks() -> Iterator[Callable[[], Webhook]]:
    started: list[Webhook] = []

    def start() -> Webhook:
        started.append(Webhook())
        threading.Thread(target=started[-1].serve_forever, args=[0.01]).start()
        return started[-1]

    yield start
    for one in started:
        one.shutdown()
        one.socket.close()


@pytest.fixture
def webhook(webhooks: Callable[[], Webhook]) -> Webhook:
    return webhooks()


def await_evaluation(server: Server, alert: str) -> None:
    """Returns once an evaluation that began after the call has been recorded, and its notices delivered."""
    now = server.value("SELECT CAST(now() AS TIMESTAMP)")
    of_alert = f"FROM system.alerts WHERE alert = '{alert}'"
    server.wait_for_value(f"SELECT max(evaluated) > '{now}' AND coalesce(sum(undelivered), 0) = 0 {of_alert}", True)


class Alertmanager:
    def __init__(self, folder: Path, configuration: str) -> None:
        setup = [REPOSITORY / "tools" / "setup_debian_packages.sh", "prometheus-alertmanager"]
        root = subprocess.run(setup, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
        # Debian's build has the absolute path of its templates in it, so a copy gets a relative one of that length.
        program = folder / "prometheus-alertmanager"
        packaged = Path(root, "usr/bin", program.name).read_bytes()
        program.write_bytes(packaged.replace(b"/usr/share/prometheus/", b"usr//share/prometheus/"))
        program.chmod(0o700)
        (folder / "usr").symlink_to(Path(root, "usr"))
        (folder / "alertmanager.yml").write_text(configuration)
        self.address, self._folder = f"127.0.0.1:{free_port()}", folder
        self._command = [
            str(program),
            f"--config.file={folder / 'alertmanager.yml'}",
            f"--storage.path={folder / 'alertmanager'}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]
        self.start()

    def start(self) -> None:
        log = self._folder / "alertmanager.log"
        with log.open("w") as file:
            self._process = subprocess.Popen(self._command, cwd=self._folder, stderr=file)
        wait_until(lambda: "TLS is disabled" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def alerts(self) -> list[Json]:
        """Those that are firing."""
        opener = build_opener(ProxyHandler({}))
        with opener.open(f"http://{self.address}/api/v2/alerts", timeout=TIMEOUT_SECONDS) as reply:
            return json.load(reply)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
