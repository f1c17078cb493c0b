"""Runs every command and block of the manual, and compares the output that it shows.

A page has a test of its own only if it takes something for granted, or to check what its commands leave behind.
"""

import functools
import json
import re
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from alerting import Webhook
from buckets import make_public_bucket, put
from cluster_servers import ClusterLake
from example_scripts import run_example
from harness import BINARY, CLOSED_PORT, REPOSITORY, Lake, ingot, wait_until
from lineage_receiver import receiving
from local_cluster.servers import Minio, free_port, installed
from manual.not_run import NOT_RUN, entry_for
from manual.pages import PAGES
from manual.reader import Reader
from manual.transcript import CLOCK, DOLLARS, DURATION, SIZE
from releasing import git_url
from serving import resource_logs
from upkeep import flip_a_bit, segments_of

type Test = Callable[..., None]

JOBS_EXAMPLE = REPOSITORY / "examples" / "jobs"
MEASURES = [DOLLARS, SIZE, r"\d+\.\d+%", r"\b\d+\.\d{1,3}\b(?= )"]
RUN_DETAILS = [CLOCK, DURATION, DOLLARS, r"(?<=by user )\S+", r"land, version \S+"]
MAKE_CERTIFICATE = next(step.text for step in PAGES["docs/access.md"].steps if step.text.startswith("openssl"))

_with_own_test: set[str] = set()


def reads(page: str) -> Callable[[Test], Test]:
    """Gives the test a `reader` of the page, and runs the commands that the test has not."""
    _with_own_test.add(page)

    def decorate(test: Test) -> Test:
        @functools.wraps(test)
        def to_the_end(reader: Reader, **fixtures: object) -> None:
            test(reader, **fixtures)
            reader.finish()

        return pytest.mark.parametrize("reader", [page], indirect=True)(to_the_end)

    return decorate


@pytest.fixture
def reader(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Reader]:
    lake = Lake(tmp_path_factory.mktemp("page").resolve())
    reader = Reader(PAGES[request.param], lake, tmp_path_factory.mktemp("home"))
    yield reader
    reader.close()


@pytest.fixture(scope="module")
def shop(tmp_path_factory: pytest.TempPathFactory) -> Lake:
    """What the example with jobs leaves with --bad."""
    lake = Lake(tmp_path_factory.mktemp("shop").resolve())
    run_example(JOBS_EXAMPLE / "demo.sh", BINARY, lake.folder, "--bad")
    return lake


def open_shop(reader: Reader, shop: Lake) -> None:
    reader.type(f"cp -r {shop.path} lake; ln -s {JOBS_EXAMPLE / 'orders'} orders")
    reader.shown_paths[str(JOBS_EXAMPLE)] = "/srv/shop"


def send_log(reader: Reader, body: str, **fields: str) -> None:
    logs = resource_logs([body])
    logs["scopeLogs"][0]["logRecords"][0] |= fields
    reader.type(f"curl localhost:4318/v1/logs --json '{json.dumps({'resourceLogs': [logs]})}'")


@reads("README.md")
def test_readme(reader: Reader) -> None:
    reader.swap("./run demo", "examples/cloudrun/demo.sh build/release/ingot build/demo")  # All but the build.
    reader.read_through("build/demo/lake serve")
    assert "<title>Ingot" in reader.type("curl http://localhost:4318")
    reader.read_through("ingot tail")
    send_log(reader, "followed")
    wait_until(lambda: "followed" in reader.jobs[-1].output)


@reads("docs/alerts.md")
def test_alerts(reader: Reader, webhook: Webhook) -> None:
    reader.swap("https://hooks.example.com", f"http://{webhook.address}")
    reader.swap("localhost:9093", f"127.0.0.1:{CLOSED_PORT}")
    reader.read_through("curl")
    assert webhook.wait_for("errors")["text"].startswith("FIRING errors: service=checkout, lines=1\n")


@reads("docs/cluster.md")
def test_cluster(reader: Reader, cluster_lake: ClusterLake) -> None:
    minio, postgres = cluster_lake.minio, cluster_lake.postgres
    server = {"PGHOST": "127.0.0.1", "PGPORT": postgres.port, "PGUSER": postgres.user, "PGPASSWORD": postgres.password}
    reader.type("echo moved | ingot land raw -")
    reader.type("export " + " ".join(f"{name}={value}" for name, value in (minio.env | server).items()))
    reader.type(f"PATH={installed('postgresql') / 'bin'}:$PATH")
    reader.swap("s3://my-bucket/lake", cluster_lake.url)
    reader.swap("postgresql://ingot@db.internal/ingot", cluster_lake.catalog)
    reader.swap("db.internal", "127.0.0.1")
    reader.swap("0.0.0.0", "127.0.0.1")
    reader.read_through("serve")
    assert "admin" in reader.type("ingot --server http://localhost:4318 token list")
    reader.stop_jobs()

    moved = ClusterLake(cluster_lake.folder, minio, postgres)
    reader.swap("s3://my-bucket/lake", moved.url)
    reader.swap("postgresql://ingot@db.internal/ingot", moved.catalog)
    reader.type(f"unset INGOT_CATALOG; export INGOT_LAKE={moved.url}")
    reader.read_through("migrate")
    reader.type(f"export INGOT_CATALOG={moved.catalog}")
    assert "no damage" in reader.read_through("ingot check")
    assert reader.type("ingot sql --format csv 'SELECT entry FROM raw'") == "entry\nmoved\n"


@reads("docs/buckets.md")
def test_buckets(reader: Reader, minio: Minio) -> None:
    google = {"GS_ENDPOINT_URL": minio.endpoint, "GS_ACCESS_KEY_ID": minio.user, "GS_SECRET_ACCESS_KEY": minio.password}
    reader.type("export " + " ".join(f"{name}={value}" for name, value in (minio.env | google).items()))
    minio.files().create_dir("my-logs")
    make_public_bucket(minio, "public-bucket")
    put(minio, "s3://my-logs/2026/03/a.log", "from s3\n")
    put(minio, "gs://my-logs/stdout/03/b.json", "from gs\n")
    put(minio, "s3://public-bucket/sample.json.gz", '{"seen": "in public"}\n')
    assert "in public" in reader.read_through("READ_JSONL")
    assert reader.type("ingot sql --format csv 'SELECT entry FROM raw ORDER BY 1'") == "entry\nfrom gs\nfrom s3\n"


@reads("docs/command-line.md")
def test_command_line(reader: Reader) -> None:
    reader.lake.write("pipeline.sql", "CREATE BRONZE TABLE remote")
    reader.type("TOKEN=$(ingot token create --scope write)")
    reader.type("ingot serve --auth token &")
    reader.swap("https://ingot.example.com", "http://localhost")
    reader.read_through("pipeline.sql")
    assert reader.lake.rows("SELECT table_name FROM system.tables WHERE kind = 'bronze'") == [("remote",)]
    reader.stop_jobs()
    reader.type("unset INGOT_SERVER INGOT_TOKEN")
    reader.transcript.varying += [DURATION]
    reader.finish()
    assert (reader.lake.folder / "logs-lake").is_dir()


@reads("docs/cost.md")
def test_cost(reader: Reader, shop: Lake) -> None:
    open_shop(reader, shop)
    reader.transcript.varying += MEASURES
    reader.transcript.in_any_order = True  # The dearest comes first.


@reads("docs/faults.md")
def test_faults(reader: Reader) -> None:
    lake = reader.lake
    reader.transcript.varying += [r"\w[\w-]*\.parquet", r"ingest_ms \d+", CLOCK]
    # The bit may fall in the footer, which is decoded before it can be checked.
    reader.transcript.varying += [r"(?<=it is damaged: )[^;]+"]
    reader.shown_paths[str(lake.folder / "app.log")] = "/var/log/app.log"
    reader.shown_paths[str(lake.folder)] = reader.shown_paths.pop(str(lake.folder))
    lake.sql("CREATE BRONZE TABLE raw")
    reader.read_through("maintain")
    lake.run("backup", "monday")
    lake.land("raw", lake.write("app.log", "one\ntwo\n"))
    segment = lake.path / segments_of(lake, "raw")[0]["object_key"]
    flip_a_bit(segment)
    reader.read_through("count(DISTINCT entry)")
    segment.unlink()
    reader.read_through("ingot repair")
    with closing(sqlite3.connect(lake.path / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE lake SET format_version = 9")


@reads("docs/iceberg.md")
def test_iceberg(reader: Reader) -> None:
    reader.type("ingot serve &")
    send_log(reader, "broken", severityText="ERROR")
    send_log(reader, "fine", severityText="INFO")
    reader.type("ingot serve &")  # The first publishes as it stops.
    reader.swap("token=TOKEN", f"token={reader.type('ingot token create -q --scope read').strip()!r}")
    assert reader.read_through("RestCatalog") == "['broken']\n"
    reader.lake.sql("""CREATE TABLE shop.orders (customer BIGINT, cents BIGINT);
                       CREATE TABLE crm.customers (id BIGINT PRIMARY KEY, name VARCHAR);
                       CREATE TABLE spending (name VARCHAR, cents BIGINT)""")
    reader.finish()
    assert reader.lake.rows("SELECT task, engine FROM system.tasks") == [("spend", "trino")]


@reads("docs/installing.md")
def test_installing(reader: Reader, release: Path) -> None:
    reader.type(f"ln -s '{release}' build/package; ln -s build/package/*.tar.gz .")
    reader.read_through("serve")
    assert "<title>Ingot" in reader.type("curl http://localhost:4318")
    reader.stop_jobs()
    reader.type("rm -r $PWD; cd ..")

    reader.swap("~/.cache/ingot/toolchain", sys.prefix)
    reader.swap("--install build/release", f"--install {REPOSITORY}/build/release")
    reader.read_through("--install")
    assert reader.type("~/.local/bin/ingot --version; rm -r ~/.local").startswith("ingot ")

    reader.swap("https://ingot.example.com", "http://localhost")
    reader.swap("pip install", "pip install --no-index --no-deps --no-build-isolation --no-cache-dir -U --target site")
    reader.type(f"REPOSITORY={git_url(reader.lake.folder / 'repository')}")


@reads("docs/jobs.md")
def test_jobs(reader: Reader, shop: Lake) -> None:
    open_shop(reader, shop)
    reader.transcript.varying += [*RUN_DETAILS, r"host=\S+ pid=\d+", r"up to \d{13}"]
    reader.read_through("ingot logs")

    reader.lake.sql("CREATE TABLE users (id BIGINT); CREATE TABLE scores (id BIGINT, score BIGINT)")
    reader.lake.write("nightly.sh", "#!/bin/sh\ningot sql 'INSERT INTO users FROM range(120)'").chmod(0o755)
    reader.lake.write("score", """#!/bin/sh\nsed 's/}$/,"score":7}/'""").chmod(0o755)
    reader.type("ingot serve --roles query &")
    reader.finish()
    ended = "SELECT service, status, rows_out FROM system.service_tracker WHERE service IN ('nightly', 'scorer')"
    assert sorted(reader.lake.rows(ended)) == [("nightly", "succeeded", 120), ("scorer", "succeeded", 120)]


@reads("docs/postgres.md")
def test_postgres(reader: Reader) -> None:
    reader.type(f"PATH={installed('postgresql') / 'bin'}:$PATH")
    reader.read_up_to("sslmode=verify-full")
    reader.type(MAKE_CERTIFICATE)
    reader.type("TOKEN=$(ingot token create --scope read)")
    reader.type("ingot serve --auth token --tls-cert cert.pem --tls-key key.pem &")
    reader.swap("logs.example.com", "localhost")


@reads("docs/provenance.md")
def test_provenance(reader: Reader, shop: Lake) -> None:
    open_shop(reader, shop)
    slowest_step = r"(?<=s  )\s*(land shop\.raw|[a-f]_[a-z]+)$"
    reader.transcript.varying += [slowest_step, *RUN_DETAILS]
    with receiving() as receiver:
        reader.swap("https://lineage.example.com/api/v1/lineage", receiver.url)
        reader.finish()
    assert {event["eventType"] for *_, event in receiver.requests} == {"START", "COMPLETE", "FAIL"}


@reads("docs/rebuilding.md")
def test_rebuilding(reader: Reader) -> None:
    reader.lake.sql("""CREATE BRONZE TABLE raw; CREATE TABLE charges (account VARCHAR, cents BIGINT);
        CREATE TASK load_charges AS INSERT INTO charges
            SELECT entry->>'account', entry->>'cents' FROM raw WHERE ingest_ms > :parent_version;
        CREATE TRIGGER on_raw ON raw EXECUTE load_charges""")
    reader.lake.land_lines("raw", [{"account": "a", "cents": 150}, {"account": "b", "amount": 20}])
    reader.read_up_to("retract")
    reader.lake.land("raw", reader.lake.write("test.log", '{"account": "test", "cents": 9000}\n'))


@reads("docs/server.md")
def test_server(reader: Reader) -> None:
    reader.lake.sql("CREATE TABLE billing.invoices (events BIGINT); INSERT INTO billing.invoices VALUES (1), (501)")
    reader.type("ingot serve &")
    reader.transcript.varying += [r'^\[\{"row":\{"events":501,.*']


@reads("docs/shippers.md")
def test_shippers(reader: Reader) -> None:
    reader.swap("https://ingot.example.com", "http://localhost")
    reader.swap("5140", str(free_port()))
    reader.read_up_to("logger ")
    assert reader.lake.rows("SELECT service_name, severity_text, body FROM shop.logs") == [
        ("checkout", "error", "payment failed")
    ]
    assert reader.lake.rows("SELECT entry->>'id' FROM shop.orders ORDER BY line") == [("1",), ("2",)]
    # Nothing tells the sender when its message is stored.
    reader.read_through("logger ")
    wait_until(lambda: reader.lake.value("SELECT count(*) FROM syslog"))


@reads("docs/telemetry.md")
def test_telemetry(reader: Reader) -> None:
    """test_telemetry_queries.py checks the answers of its SQL."""
    reader.read_up_to("OTEL_EXPORTER_OTLP_ENDPOINT")
    reader.lake.sql("CREATE TELEMETRY TABLE shop.telemetry")
    reader.type("TOKEN=$(ingot token create --scope ingest)")
    reader.swap("https://ingot.example.com", "http://localhost")
    reader.read_through("OTEL_RESOURCE_ATTRIBUTES")
    reader.type("""python3 -c '
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export
provider = TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(OTLPSpanExporter()))
provider.get_tracer("test").start_span("routed").end()'""")
    assert reader.lake.value("SELECT name FROM shop.telemetry") == "routed"


@reads("docs/tutorial.md")
def test_tutorial(reader: Reader) -> None:
    reader.transcript.varying += RUN_DETAILS


@reads("docs/upkeep.md")
def test_upkeep(reader: Reader) -> None:
    reader.lake.sql(
        "CREATE TABLE raw_silver (time TIMESTAMP); INSERT INTO raw_silver SELECT '2020-01-01' FROM range(3)"
    )
    reader.lake.land_lines("raw", ["kept"])
    reader.lake.run("maintain")
    reader.transcript.varying += [SIZE, r"\d+ (segment|object)s?"]


@reads("examples/cloudrun/README.md")
def test_cloudrun_example(reader: Reader) -> None:
    reader.swap("cloudrun_logs.py build/example/logs", "cloudrun_logs.py build/example/logs --hours 2")
    reader.swap("--live", "--live http://localhost:4318")
    reader.swap("build/story", "build/story --scale 0.4 --hours 3")
    reader.read_through("--live")
    served = Lake(reader.lake.folder / "build" / "demo")
    wait_until(lambda: served.value("SELECT count(*) FROM telemetry"))
    reader.stop_jobs()
    printed = reader.read_through("story.sh")
    assert_the_story_repaired_all_three_mishaps(reader.lake.folder / "build" / "story", printed)


def assert_the_story_repaired_all_three_mishaps(folder: Path, printed: str) -> None:
    lake = Lake(folder)
    files = sorted((folder / "logs" / "stderr").rglob("*.json"))
    entries = [json.loads(line) for path in files for line in path.read_bytes().splitlines()]
    first_day = [entry for entry in entries if entry["timestamp"].startswith("2026-03-01")]
    as_text = sum("textPayload" in entry for entry in first_day)
    assert 0.7 < as_text / len(first_day) < 0.8
    assert [int(count) for count in re.findall(r"ops.failures counts (\d+)", printed)] == [as_text, len(first_day)]

    right_total, wrong_total = map(int, re.findall(r"The invoices total (\d+)", printed))
    assert wrong_total > right_total
    assert lake.value("SELECT sum(amount_micros) FROM billing.invoices WHERE day = '2026-03-01'") == right_total

    messages = (entry.get("textPayload") or entry["jsonPayload"]["message"] for entry in entries)
    causes = Counter(message.rpartition(": ")[2] for message in messages)
    for copy in ("lake", "backup"):
        rows = ingot("--lake", copy, "sql", "--format", "json", "SELECT cause, times FROM ops.failures", cwd=folder)
        assert {row["cause"]: row["times"] for row in rows.json()} == causes
    assert lake.value("SELECT count(*) FROM system.service_tracker WHERE service = 'merge'") > 0


@reads("python/README.md")
def test_python_client(reader: Reader) -> None:
    reader.lake.land_lines("raw", [{"grams": 1000}])
    reader.lake.sql("""CREATE TABLE parcels (order_id BIGINT, day DATE, grams BIGINT);
                       INSERT INTO parcels SELECT line, '2026-03-01', entry->>'grams' FROM raw;
                       CREATE TABLE postage (order_id BIGINT, cents BIGINT)""")
    reader.swap("pip install", "pip install --no-index --no-deps --no-build-isolation --target site")
    reader.type("export PYTHONPATH=$PWD/site")
    reader.type("ingot serve &")
    logged = reader.read_through("ingot.Run")
    (answer,) = reader.lake.run("why", "postage", "--where", "cents = 400", "--format", "json").json()
    assert logged == f"{answer['row']['last_tid']} priced 1 parcels\n"
    assert [source["entry"] for source in answer["sources"]] == ['{"grams": 1000}']


@pytest.mark.parametrize(
    "reader",
    [name for name, page in PAGES.items() if name not in _with_own_test and not all(map(entry_for, page.steps))],
    indirect=True,
)
def test_a_page_that_needs_nothing(reader: Reader) -> None:
    reader.finish()


def test_all_that_is_excused_is_in_the_manual() -> None:
    assert {entry_for(step) for page in PAGES.values() for step in page.steps} - {None} == NOT_RUN.keys()
