"""JDBC, in a JVM whose zone is Berlin's, gets from Ingot what it gets from a real PostgreSQL, or a refusal."""

import subprocess
from urllib.parse import urlsplit

import pytest

from harness import REPOSITORY, TIMEOUT_SECONDS, Lake
from local_cluster.servers import Postgres
from pg_clients import corpus_urls
from postgres_corpus import CLOSE, FAILING, REFUSED, SAME
from serving import Server

pytestmark = pytest.mark.jdbc

type Report = dict[str, list[str]]


def report_of(client: str, address: str, options: str) -> Report:
    parts = urlsplit(address)
    login = f"user={parts.username}&password={parts.password or ''}&sslmode=disable"
    java = [f"{client}/runtime/bin/java", "-Duser.timezone=Europe/Berlin", "-Dfile.encoding=UTF-8"]
    program = ["--class-path", f"{client}/jars/*", REPOSITORY / "tests/clients/jdbc/Report.java"]
    output = subprocess.run(
        [*java, *program, f"jdbc:postgresql://{parts.hostname}:{parts.port}{parts.path}?{login}&{options}"],
        input="\n".join([*SAME, *CLOSE, *FAILING, *REFUSED]),
        stdout=subprocess.PIPE,
        encoding="utf-8",
        timeout=4 * TIMEOUT_SECONDS,
        check=True,
    ).stdout
    return {label: rest for label, *rest in (line.split("\t") for line in output.splitlines())}


@pytest.fixture(scope="module")
def urls(module_lake: Lake, postgres: Postgres) -> tuple[str, str]:
    return corpus_urls(Server(module_lake), postgres)


# Text at first, and binary values from the start.
@pytest.fixture(scope="module", params=["prepareThreshold=5", "prepareThreshold=-1"])
def reports(request: pytest.FixtureRequest, urls: tuple[str, str]) -> tuple[Report, Report]:
    setup = [REPOSITORY / "tools/setup_client.sh", "jdbc"]
    client = subprocess.run(setup, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    return report_of(client, urls[0], request.param), report_of(client, urls[1], request.param)


def test_queries_parameters_and_metadata_are_the_same(reports: tuple[Report, Report]) -> None:
    ingot, real = reports
    labels = [label for label in real if label not in [*CLOSE, *FAILING, *REFUSED, "getTypeInfo"]]
    assert [label for label in labels if real[label][0].startswith("ERROR")] == []
    assert {label: (ingot[label], real[label]) for label in labels if ingot[label] != real[label]} == {}
    assert ingot["written"][1].startswith("0|2026-03-01 12:00:00.123457|2026-03-01 11:00:00.123457+00|2026-03-01|")


def test_inexact_numbers_agree_to_twelve_digits(reports: tuple[Report, Report]) -> None:
    for sql in CLOSE:
        cells = ("|".join(report[sql][1:]).split("|") for report in reports)
        got, want = ([None if cell == "null" else float(cell) for cell in one] for one in cells)
        assert got == pytest.approx(want, abs=0, rel=1e-12), sql


def test_errors_and_refusals(reports: tuple[Report, Report]) -> None:
    ingot, real = reports
    for report in reports:
        assert {sql: report[sql][0].split()[1] for sql in FAILING} == FAILING
    for sql, words in REFUSED.items():
        assert ingot[sql][0].startswith("ERROR") and words in ingot[sql][0] and len(real[sql]) > 1, sql


def test_the_types_are_some_of_postgresqls(reports: tuple[Report, Report]) -> None:
    ingot, real = (set(report["getTypeInfo"]) for report in reports)
    assert {"int8|-5", "text|12", "timestamp|93", "_int4|2003"} <= ingot <= real
