"""Processes that land in one table at once, with tasks running, store each row once."""

import json
import random
from collections import Counter
from subprocess import Popen

import pytest

from cloudrun_day import Day, assert_rows_lie_in_their_commits, results, with_either_gold
from harness import TIMEOUT_SECONDS, Lake
from log_files import NUMBERS_PIPELINE, append, entries, numbers, restored

PROCESSES = 8


@pytest.fixture(scope="module")
def day(tmp_path_factory: pytest.TempPathFactory) -> Day:
    return Day.generate(tmp_path_factory.mktemp("day"), "--scale", "0.05", "--disorder", "0.05", streams=("stdout",))


def finish(processes: list[Popen[bytes]]) -> list[bytes]:
    """Asserts that all succeed without a warning, and returns their outputs."""
    outputs = []
    for process in processes:
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        assert process.returncode == 0, stderr.decode()
        assert b"warning" not in stderr
        outputs.append(stdout)
    return outputs


def assert_each_row_once(lake: Lake, day: Day) -> None:
    assert results(lake) == day.expected
    lines = day.expected["rows"]["ops.stdout_log"]
    assert lake.rows("SELECT count(*), count(DISTINCT (source, line)) FROM raw_logs.stdout") == [(lines, lines)]
    assert lake.value("SELECT count(DISTINCT (tid, origin_row)) FROM ops.stdout_log") == lines
    assert_rows_lie_in_their_commits(lake)
    lake.run("status", "--check")


@with_either_gold
def test_eight_processes_with_different_files_give_each_row_once(lake: Lake, day: Day, pipeline: str) -> None:
    lake.sql(pipeline)
    files = day.files("stdout")
    shares = [files[first::PROCESSES] for first in range(PROCESSES)]
    finish([lake.start("land", "raw_logs.stdout", "--tasks", "each", *share) for share in shares])
    assert_each_row_once(lake, day)


@pytest.mark.parametrize("order", ["same", "shuffled"])
@with_either_gold
def test_eight_processes_with_the_same_files_give_each_row_once(
    lake: Lake, day: Day, order: str, pipeline: str
) -> None:
    lake.sql(pipeline)
    files = day.files("stdout")
    rng = random.Random(1)
    lists = [files if order == "same" else rng.sample(files, len(files)) for _ in range(PROCESSES)]
    command = ("land", "raw_logs.stdout", "--tasks", "each", "--format", "json")
    outputs = finish([lake.start(*command, *paths) for paths in lists])

    states = Counter((row["source"], row["state"]) for output in outputs for row in json.loads(output))
    assert states == {(str(file), "new"): 1 for file in files} | {
        (str(file), "unchanged"): PROCESSES - 1 for file in files
    }
    assert_each_row_once(lake, day)


@with_either_gold
def test_pipeline_applied_while_files_land_misses_no_row(lake: Lake, day: Day, pipeline: str) -> None:
    script = lake.write("pipeline.sql", pipeline)
    files = day.files("stdout")
    processes = [lake.start("land", "raw_logs.stdout", "--tasks", "each", *files[first::4]) for first in range(4)]
    finish(processes + [lake.start("sql", "-f", script) for _ in range(4)])
    assert_each_row_once(lake, day)


def test_eight_processes_make_one_lake_and_one_table_between_them(lake: Lake) -> None:
    lines = [f"from process {number}" for number in range(PROCESSES)]
    finish([lake.start("land", "app", lake.write(f"{number}.log", f"{line}\n")) for number, line in enumerate(lines)])
    assert sorted(entries(lake)) == lines


def test_eight_processes_add_the_new_lines_of_a_grown_file_once(lake: Lake) -> None:
    lake.sql(NUMBERS_PIPELINE)
    path = lake.write("app.log", '{"n":1}\n{"n"')
    lake.land("app", path)
    append(path, b':2}\n{"n":3}\n')
    finish([lake.start("land", "app", path) for _ in range(PROCESSES)])
    assert numbers(lake) == [1, 2, 3]
    assert restored(lake, path) == path.read_bytes()


def test_large_files_are_read_ahead_but_committed_and_recognised_in_order(lake: Lake) -> None:
    def lines(name: str, count: int) -> bytes:
        return b"".join(b"%s %d %s\n" % (name.encode(), number, b"-" * 200) for number in range(count))

    # The first has several row groups, so that the others are ready before it.
    files = {"0": lines("a", 90_000), "1": lines("a", 90_000), "2": lines("b", 1000), "4": lines("c", 1000)}
    for name, content in (files | {"3": b"\x1f\x8b\x08" + bytes(200_000)}).items():
        lake.write(f"logs/{name}", content)

    done = lake.land("app", "logs", status=1)
    assert f"logs/1 was not landed: it has exactly the bytes of {lake.folder / 'logs/0'}" in done.stderr
    del files["1"]
    assert "logs/3 was not landed" in done.stderr
    in_order = lake.rows("SELECT source[-1] FROM app GROUP BY source ORDER BY max(ingest_ms)")
    assert in_order == [(name,) for name in files]
    assert {name: restored(lake, lake.folder / "logs" / name) for name in files} == files
