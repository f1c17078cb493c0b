"""Fixtures for the end-to-end tests."""

import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("alerting", "cluster_servers", "harness", "provenance", "serving", "upkeep")
pytest_plugins = ["alerting", "cluster_servers", "releasing"]

import harness  # noqa: E402
import serving  # noqa: E402
from cluster_servers import ClusterLake  # noqa: E402
from faults.clock import Clock  # noqa: E402
from faults.preloading import build_library  # noqa: E402
from faults.store import FaultyStore  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="add the tests that need Trino, Spark, Java or the Collector")
    parser.addoption("--on-cluster", action="store_true", help="put every test's lake on MinIO and PostgreSQL")


def pytest_xdist_auto_num_workers() -> int:
    # Tests spend much of their time waiting for servers.
    return 2 * len(os.sched_getaffinity(0))


def pytest_configure(config: pytest.Config) -> None:
    # A shell's background job ignores SIGINT, and so would every process that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("--all"):
        config.option.markexpr = ""


def new_lake(request: pytest.FixtureRequest, folder: Path) -> harness.Lake:
    if request.config.getoption("--on-cluster"):
        return ClusterLake(folder, request.getfixturevalue("minio"), request.getfixturevalue("postgres"))
    return harness.Lake(folder)


@pytest.fixture(scope="session", autouse=True)
def _binary_exists() -> None:
    if not harness.BINARY.is_file():
        pytest.exit(f"{harness.BINARY} does not exist: run `./run build`, or set INGOT_BINARY", returncode=2)


@pytest.fixture
def lake(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[harness.Lake]:
    lake = new_lake(request, tmp_path.resolve())
    yield lake
    lake.close()


@pytest.fixture(scope="module")
def module_lake(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[harness.Lake]:
    """One lake for all the tests of a file, which only read it once it is filled."""
    lake = new_lake(request, tmp_path_factory.mktemp("module").resolve())
    yield lake
    lake.close()


@pytest.fixture
def serve(lake: harness.Lake) -> Iterator[serving.Serve]:
    """Starts servers on the test's lake, with the arguments of `Server`."""
    servers: list[serving.Server] = []

    def start(*flags: harness.Argument, **options: Any) -> serving.Server:
        servers.append(serving.Server(lake, *flags, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.assert_it_did_not_crash()


@pytest.fixture(scope="session")
def store_faults_library(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_library("store_faults", tmp_path_factory.mktemp("faults"))


@pytest.fixture
def store(lake: harness.Lake, store_faults_library: Path) -> FaultyStore:
    return FaultyStore(lake, store_faults_library)


@pytest.fixture(scope="session")
def clock(tmp_path_factory: pytest.TempPathFactory) -> Clock:
    return Clock(build_library("clock_shift", tmp_path_factory.mktemp("faults")))


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Public test files, which are kept beside the checkout because their licences differ from ours."""
    folder = harness.REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public test files are not at {folder}")
    return folder


@pytest.fixture
def wait_until() -> Callable[..., Any]:
    return harness.wait_until
