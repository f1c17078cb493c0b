"""Each system's tables, loaded and merged, and processes that answer queries on them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench import turns, usage, warm
from bench.lake import Lake
from bench.options import SUBJECT, Options
from bench.peers import clickhouse, duck, ingot, opteryx, session
from bench.workload import Logs

PEERS = {"clickhouse": clickhouse, "duckdb": duck, "opteryx": opteryx}


def prepared(logs: Logs, scratch: Path, options: Options) -> dict[str, Path]:
    """The folder of each system that could load the logs."""
    loaders = options.chosen({SUBJECT: ingot.load_and_maintain, **{name: p.prepare for name, p in PEERS.items()}})
    folders = {name: scratch / name for name in loaders}
    for name, load in loaders.items():
        with turns.attempting(name, "the loading", on_failure=partial(folders.pop, name)):
            load(logs, folders[name])
    return folders


@contextmanager
def started(system: str, folder: Path) -> Iterator[warm.Ask]:
    """A new process that has answered `SELECT 1`. A peer's name begins with its engine's."""
    if system == SUBJECT:
        with warm.asking(Lake(folder)) as ask:
            ask("SELECT 1")
            yield ask
    else:
        with session.opened(system.split()[0], folder) as peer:
            yield peer.ask


@contextmanager
def asking(folders: dict[str, Path]) -> Iterator[dict[str, warm.Ask]]:
    """New processes, so that their peak memory is that of the queries."""
    with ExitStack() as stack:
        yield {system: stack.enter_context(started(system, folder)) for system, folder in folders.items()}


def asking_afresh(folders: dict[str, Path]) -> dict[str, warm.Ask]:
    """Each query gets a process of its own."""

    def ask_once(system: str, sql: str) -> warm.Answer:
        with started(system, folders[system]) as ask:
            return ask(sql)

    return {system: partial(ask_once, system) for system in folders}


def stored_bytes(name: str, folder: Path) -> int:
    if name == SUBJECT:
        return Lake(folder).stored_bytes()
    if name == "clickhouse":  # Its folder still has the parts that were merged away.
        with session.opened(name, folder) as peer:
            return clickhouse.stored_bytes(peer)
    return usage.folder_bytes(folder)
