"""Run the systems in turn, so that a slow spell of the machine falls on all of them."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench import folders, usage
from bench.process import BenchmarkError
from bench.usage import Usage

MAY_FAIL = {"opteryx"}  # No target needs it, so what it cannot do is reported and the rest goes on.
ERROR_CHARACTERS = 240


@contextmanager
def attempting(system: str, step: str, on_failure: Callable[[], object] = lambda: None) -> Iterator[None]:
    try:
        yield
    except BenchmarkError as error:
        if system not in MAY_FAIL:
            raise
        print(f"{system} could not do {step}: {' '.join(str(error).split())[:ERROR_CHARACTERS]}", flush=True)
        on_failure()


def take[T](
    systems: Mapping[str, Callable[[Path], T]], rounds: int, scratch: Path, *, tidy: bool
) -> dict[str, list[T]]:
    """Gives each system a new folder in each round. With `tidy`, only the last round's folders are left."""
    results: dict[str, list[T]] = {name: [] for name in systems}
    for number in range(1, rounds + 1):
        for name in list(results):
            folder = scratch / f"{name.replace(' ', '-')}-{number}"
            os.sync()  # Or this system's syncs would wait for what the last one left unwritten.
            with attempting(name, "the loading", on_failure=partial(results.pop, name)):
                results[name].append(systems[name](folder))
                if tidy and number < rounds:
                    folders.remove(folder)
    return results


def medians(systems: Mapping[str, Callable[[Path], Usage]], rounds: int, scratch: Path) -> dict[str, Usage]:
    return {name: usage.medians(used) for name, used in take(systems, rounds, scratch, tidy=True).items()}
