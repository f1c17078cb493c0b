"""Debian's rsyslog and Prometheus, with the settings that the manual gives."""

import functools
import json
import random
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from certificates import make_certificate
from faults.store import STREAM_OBJECTS, FaultyStore
from harness import REPOSITORY, TIMEOUT_SECONDS, Lake, wait_until
from local_cluster.servers import free_port
from manual.pages import PAGES
from serving import Serve, create_token
from shipping import V1, Series, native_histogram, snappy, write_v1

MANUAL = PAGES["docs/shippers.md"]
SHOWN_URL = "https://ingot.example.com:4318"
LINES = [f"line {n} é" for n in range(300)]

type Start = Callable[..., None]


@functools.cache
def unpacked(*packages: str) -> Path:
    command = [REPOSITORY / "tools" / "setup_debian_packages.sh", *packages]
    return Path(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip())


def settings(first_words: str, swaps: dict[str, str]) -> str:
    text = next(step.text for step in MANUAL.steps if step.text.startswith(first_words))
    for shown, real in swaps.items():
        assert shown in text
        text = text.replace(shown, real)
    assert "example.com" not in text
    return text


@pytest.fixture
def start(tmp_path: Path) -> Iterator[Start]:
    """Runs a program in the test's folder until the test ends. It is given no proxy."""
    processes = []

    def run(*command: str | Path, **env: str) -> None:
        processes.append(subprocess.Popen(command, cwd=tmp_path, env=env))

    yield run
    for process in processes:
        process.kill()
        process.wait()


def start_rsyslog(start: Start, folder: Path, output: str, more: str = "") -> None:
    """It sends the lines of the file `input`."""
    root = unpacked("rsyslog", "rsyslog-elasticsearch", "rsyslog-openssl")
    [modules] = root.glob("usr/lib/*/rsyslog")
    (folder / "input").write_text("".join(f"{line}\n" for line in LINES))
    (folder / "rsyslog.conf").write_text(f"""
        global(workDirectory="{folder}" processInternalMessages="on" {more})
        module(load="imfile")
        input(type="imfile" file="{folder}/input" tag="shop")
        if $syslogtag != "shop" then stop
        {output}
    """)
    libraries = ":".join(map(str, [modules.parent, *root.glob("lib/*")]))
    flags = ["-n", "-i", "NONE", "-f", folder / "rsyslog.conf", "-M", modules]
    start(root / "usr/sbin/rsyslogd", *flags, LD_LIBRARY_PATH=libraries)


@pytest.mark.parametrize("how", ["as in the manual", "tls", "lines of RFC 3164", "udp"])
def test_rsyslog_forwards(lake: Lake, serve: Serve, start: Start, how: str) -> None:
    certificate, key = make_certificate(lake.folder, "server")
    server = serve("--syslog-port", 0, *(("--tls-cert", certificate, "--tls-key", key) if how == "tls" else ()))
    tls = next(span for span in MANUAL.spans if span.startswith("StreamDriver="))
    swaps = {
        "tls": {'protocol="tcp"': f'protocol="tcp" {tls}'},
        "lines of RFC 3164": {"octet-counted": "traditional", "SyslogProtocol23Format": "TraditionalForwardFormat"},
        "udp": {'"tcp"': '"udp" udp.sendDelay="500"'},
    }.get(how, {})
    swaps |= {"ingot.example.com": "127.0.0.1", "5140": server.syslog.split(":")[1]}

    start_rsyslog(start, lake.folder, settings("action(", swaps), f'DefaultNetstreamDriverCAFile="{certificate}"')

    # A slow machine may drop datagrams.
    wanted = 1 if how == "udp" else len(LINES)
    server.wait_for(lambda: lake.value("SELECT count(*) FROM syslog") >= wanted)
    head = r"^<133>[A-Z]\w\w [ \d]\d [\d:]{8} \S+ shop " if "3164" in how else r"^<133>1 \S+ \S+ shop - - - "
    rows = lake.rows(f"SELECT regexp_replace(entry, '{head}', '') FROM syslog ORDER BY origin_row")
    assert [text for (text,) in rows][:wanted] == LINES[:wanted]


def test_rsyslog_sends_bulks_again_after_a_failure(lake: Lake, serve: Serve, start: Start, store: FaultyStore) -> None:
    token, reader = create_token(lake, "ingest", "--table", "shop.syslog"), create_token(lake, "read")
    server = serve("--auth", "token", env=store.env)
    output = settings("module(", {SHOWN_URL: server.url, "TOKEN": token})

    store.fail(STREAM_OBJECTS)
    start_rsyslog(start, lake.folder, output)
    server.wait_for(lambda: server.metric("ingot_ingest_requests_total", reader, outcome="unavailable") >= 2)
    store.mend()

    server.wait_for(lambda: server.metric("ingot_ingest_records_total", reader) >= len(LINES))
    assert Counter(text for (text,) in lake.rows("SELECT entry->>'message' FROM shop.syslog")) == Counter(LINES)


def test_prometheus(lake: Lake, serve: Serve, start: Start) -> None:
    """It scrapes itself, and passes on what it is given. Its own answers must be Ingot's."""
    token = create_token(lake, "ingest")
    server, address = serve("--auth", "token"), f"127.0.0.1:{free_port()}"
    (lake.folder / "prometheus.yml").write_text(f"""
{settings("remote_write:", {SHOWN_URL: server.url, "TOKEN": token})}
    queue_config: {{batch_send_deadline: 100ms}}
    metadata_config: {{send_interval: 1s}}
scrape_configs:
  - {{job_name: self, scrape_interval: 1s, static_configs: [{{targets: ["{address}"]}}]}}
""")
    flags = ["--web.enable-remote-write-receiver", "--enable-feature=exemplar-storage,native-histograms"]
    flags += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    start(unpacked("prometheus") / "usr/bin/prometheus", f"--web.listen-address={address}", *flags)

    def ask(route: str, body: bytes | None = None) -> bytes:
        request = Request(f"http://{address}/api/v1/{route}", body, V1 if body else {})
        with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT_SECONDS) as reply:
            return reply.read()

    def rows_of(name: str) -> int:
        time.sleep(0.2)
        return lake.value(f"SELECT count(*) FROM telemetry WHERE name = '{name}'")

    wait_until(lambda: rows_of("up"))
    # It forwards only what is newer than its start, and takes only what is not too far ahead.
    rng, first_ms, counter, counts = random.Random(1), (int(time.time()) + 60) * 1000, 0, Counter()
    samples, histograms = [], []
    for step in range(11):
        counter = rng.randrange(50) + (0 if step == 6 else counter)
        counts.update(rng.choice([-3, -2, 4, 5, 9]) for _ in range(40))
        samples.append((first_ms + 1000 * step, counter))
        histograms.append(native_histogram(first_ms + 1000 * step, dict(sorted(counts.items())), schema=2))
    exemplars = [({"trace_id": "ab" * 16}, 3.0, first_ms)]
    given = Series({"__name__": "orders"}, samples, exemplars=exemplars), Series({"__name__": "wait"}, [], histograms)
    ask("write", snappy(write_v1(*given)))
    wait_until(lambda: (rows_of("orders"), rows_of("wait")) == (12, 11) and rows_of("prometheus.metadata"))

    def theirs(query: str) -> float:
        reply = json.loads(ask(f"query?{urlencode({'query': query, 'time': first_ms // 1000 + 10})}"))
        return float(reply["data"]["result"][0]["value"][1])

    def ours(what: str, name: str) -> float:
        return lake.value(f"SELECT {what} FROM metric_points(telemetry, '{name}')")

    assert ours("sum(increase)", "orders") == pytest.approx(theirs("increase(orders[10s])"))
    assert ours("sum(increase)", "wait") == pytest.approx(theirs("histogram_count(increase(wait[10s]))"))
    for fraction in (0.1, 0.5, 0.95):
        expected = theirs(f"histogram_quantile({fraction}, increase(wait[10s]))")
        assert ours(f"histogram_quantile(buckets, {fraction})", "wait") == pytest.approx(expected)
    assert lake.rows("SELECT exemplars->0->>'trace_id' FROM telemetry WHERE exemplars IS NOT NULL") == [("ab" * 16,)]
    assert lake.rows("SELECT DISTINCT service_name, resource->>'instance' FROM telemetry WHERE name = 'up'") == [
        ("self", address)
    ]
    described = "SELECT DISTINCT attributes->>'type' FROM telemetry WHERE attributes->>'name' = 'go_goroutines'"
    assert lake.rows(described) == [("gauge",)]
