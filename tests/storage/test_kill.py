"""`kill -9` at any moment, followed by the same command again, gives each row once."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from subprocess import Popen

import pytest

from cloudrun_day import Day, assert_rows_lie_in_their_commits, results, with_either_gold
from harness import TIMEOUT_SECONDS, Argument, Lake, wait_until
from log_files import contents, entries, restored_folder

# A kill comes up to this long after a sign of progress, so that it also meets the steps that leave no sign.
DELAY_SECONDS_MAX = 0.02


@pytest.fixture(scope="module")
def day(tmp_path_factory: pytest.TempPathFactory) -> Day:
    return Day.generate(tmp_path_factory.mktemp("day"), "--scale", "0.1", "--hours", "12", "--disorder", "0.05")


@pytest.fixture(scope="module")
def stdout_day(tmp_path_factory: pytest.TempPathFactory) -> Day:
    return Day.generate(tmp_path_factory.mktemp("day"), "--scale", "0.05", "--hours", "12", streams=("stdout",))


def count_objects(lake: Lake) -> int:
    """Counts half-written segments too."""
    return sum(1 for _ in lake.path.glob("tables/*/*"))


def kill_after(process: Popen[bytes], sign: Callable[[], bool], rng: random.Random) -> bool:
    """Kills a process soon after `sign` holds. False if it had finished by then, which it must do well."""
    wait_until(lambda: process.poll() is not None or sign())
    time.sleep(rng.choice([0, rng.uniform(0, DELAY_SECONDS_MAX)]))
    process.kill()
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode in (0, -signal.SIGKILL), stderr.decode()
    return process.returncode != 0


def kills(lake: Lake, command: list[Argument], rng: random.Random, objects_max: int) -> Iterator[None]:
    """Starts a command again and again, and yields after each kill, until a start gets to the end.

    Each start may begin up to `objects_max` segments.
    """
    for _ in range(500):
        goal = count_objects(lake) + rng.randint(1, objects_max)
        if not kill_after(lake.start(*command), lambda goal=goal: count_objects(lake) >= goal, rng):
            return
        yield
    pytest.fail("the command never got to its end")


@pytest.mark.parametrize(("tasks", "seed"), [("each", 1), ("end", 2)])
@with_either_gold
def test_killed_landing_is_finished_by_the_same_command(
    lake: Lake, stdout_day: Day, tasks: str, seed: int, pipeline: str
) -> None:
    lake.sql(pipeline)
    folder = stdout_day.folder / "stdout"
    lines = {str(path): path.read_bytes().count(b"\n") for path in stdout_day.files("stdout")}
    command: list[Argument] = ["land", "raw_logs.stdout", folder, "--tasks", tasks]

    kills_mid_work = 0
    for _ in kills(lake, command, random.Random(seed), objects_max=9 if tasks == "each" else 2):
        landed = dict(lake.rows("SELECT source, count(*) FROM raw_logs.stdout GROUP BY source"))
        assert landed.items() <= lines.items(), "a file is there whole or not at all"
        kills_mid_work += 0 < len(landed) < len(lines)

    assert kills_mid_work > 0
    assert results(lake) == stdout_day.expected
    assert_rows_lie_in_their_commits(lake)
    assert restored_folder(lake, folder, "raw_logs.stdout") == contents(folder)
    lake.run("status", "--check")


@pytest.mark.parametrize("seed", [1, 2])
@with_either_gold
def test_killed_script_is_finished_by_the_same_command(lake: Lake, day: Day, seed: int, pipeline: str) -> None:
    day.land(lake)
    script = lake.write("pipeline.sql", pipeline)

    kills_mid_work = 0
    for _ in kills(lake, ["sql", "-f", script], random.Random(seed), objects_max=2):
        # A view that has not been filled cannot be read.
        kills_mid_work += lake.value("SELECT rows FROM system.tables WHERE table_name = 'billing.invoices'") == 0

    assert kills_mid_work > 0
    assert results(lake) == day.expected
    assert_rows_lie_in_their_commits(lake)
    lake.run("status", "--check")


@with_either_gold
def test_killed_script_leaves_all_of_its_definitions_or_none(lake: Lake, pipeline: str) -> None:
    script = lake.write("pipeline.sql", pipeline)
    defined = "SELECT " + ", ".join(f"(SELECT count(*) FROM system.{kind})" for kind in ("tables", "tasks", "triggers"))
    measured = lake.start("sql", "-f", script)
    wait_until(lake.path.exists)
    began = time.monotonic()
    assert measured.wait(TIMEOUT_SECONDS) == 0
    seconds = time.monotonic() - began
    everything = lake.rows(defined)

    rng = random.Random(1)
    killed = 0
    for step in range(5):
        lake.use_path(lake.folder / f"lake-{step}")
        process = lake.start("sql", "-f", script)
        wait_until(lake.path.exists)
        time.sleep(seconds * (step + rng.random()) / 5)
        killed += kill_after(process, lambda: True, rng)
        assert lake.rows(defined) in ([(0, 0, 0)], everything)
        lake.run("sql", "-f", script)
        assert lake.rows(defined) == everything
    assert killed > 0


def test_kill_while_the_lake_is_being_made_leaves_it_usable(lake: Lake) -> None:
    path = lake.write("app.log", "one\ntwo\n")
    rng = random.Random(1)
    killed = 0
    for attempt in range(6):
        lake.use_path(lake.folder / f"lake-{attempt}")
        killed += kill_after(lake.start("land", "app", path), lake.path.exists, rng)
        lake.land("app", path)
        assert entries(lake) == ["one", "two"]
    assert killed > 0


def test_kill_between_the_segments_of_a_large_file_shows_none_of_it(lake: Lake) -> None:
    lines = 200_000
    path = lake.write("large.log", b"".join(b"%09d %s\n" % (number, b"x" * 1000) for number in range(lines)))
    assert kill_after(
        lake.start("land", "app", path), lambda: any(lake.path.glob("tables/*/*.parquet")), random.Random(1)
    )
    assert lake.value("SELECT count(*) FROM app") == 0
    lake.land("app", path)
    assert lake.rows("SELECT count(*), count(DISTINCT line), max(line) FROM app") == [(lines, lines, lines)]
    path.unlink()
