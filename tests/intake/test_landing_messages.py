"""`land --split cri|docker` and `--multiline` give a row for each whole message, however the files grow and rotate."""

import itertools
import json
import os
import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import Argument, Background, Lake
from log_files import append, as_gzip, contents, entries, restored, restored_folder

CRI, DOCKER, TRACES = ("--split", "cri"), ("--split", "docker"), ("--multiline", r"^\d+ ")
# A task and a view that each copy every row.
COPIES = """
CREATE BRONZE TABLE app;
CREATE TABLE copied (entry VARCHAR);
CREATE TASK copy_rows AS INSERT INTO copied SELECT entry FROM app WHERE ingest_ms > :parent_version;
CREATE TRIGGER on_app ON app EXECUTE copy_rows;
CREATE MATERIALIZED VIEW counted AS SELECT entry, count(*) AS n FROM app GROUP BY entry;
"""


def time_at(seconds: float) -> str:
    return f"{datetime(2026, 3, 1) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S.%f}Z"


def cri(seconds: float, stream: str, text: str | bytes, partial: bool = False) -> bytes:
    start = f"{time_at(seconds)} std{stream} {'P' if partial else 'F'} ".encode()
    return start + (text.encode() if isinstance(text, str) else text) + b"\n"


def docker(seconds: float, stream: str, text: str, partial: bool = False) -> bytes:
    members = {"log": text if partial else f"{text}\n", "stream": f"std{stream}", "time": time_at(seconds)}
    return json.dumps(members, separators=(",", ":"), ensure_ascii=False).replace("<", r"\u003c").encode() + b"\n"


def logs(lake: Lake) -> list[str]:
    return [log for (log,) in lake.rows("SELECT entry->>'log' FROM app ORDER BY entry->>'time'")]


def assert_copies_agree(lake: Lake) -> None:
    landed, copied, counted = lake.rows("""
        SELECT (SELECT list(entry ORDER BY entry) FROM app), (SELECT list(entry ORDER BY entry) FROM copied),
               (SELECT list(entry ORDER BY entry) FROM counted, range(n))""")[0]
    assert copied == landed
    assert counted == landed


@pytest.mark.parametrize(("flags", "line"), [(CRI, cri), (DOCKER, docker)], ids=["cri", "docker"])
def test_partial_lines_are_joined_on_each_stream(lake: Lake, flags: tuple[str, ...], line) -> None:
    content = line(0, "out", "a <b> ", True) + line(1, "err", "x", True) + line(2, "out", 'c "é"')
    content += line(3, "out", "plain <\t\\") + line(4, "err", "y") + line(5, "err", "")
    path = lake.write("0.log", content)
    assert "warning" not in lake.land("app", path, *flags).stderr

    assert lake.rows("SELECT line, entry->>'stream', entry->>'log', raw IS NULL FROM app ORDER BY line") == [
        (1, "stdout", 'a <b> c "é"', False),
        (2, "stderr", "xy", False),
        (4, "stdout", "plain <\t\\", True),
        (6, "stderr", "", True),
    ]
    assert entries(lake)[1] == '{"time":"2026-03-01T00:00:01.000000Z","stream":"stderr","log":"xy"}'
    assert lake.value("SELECT time_path FROM system.tables") == "$.time"
    assert restored(lake, path) == content


def test_what_else_docker_writes_is_kept(lake: Lake) -> None:
    content = b'{"log":"a\\r\\n","stream":"stdout","attrs":{"tag":"web"},"time":"2026-03-01T00:00:00Z"}\n'
    content += b'{"time": "2026-03-01T00:00:01Z", "stream": "stderr", "log": "\\u00e9\xff\\n", "more": 1}\r\n'
    path = lake.write("a-json.log", content)
    lake.land("app", path, *DOCKER)
    assert lake.rows("SELECT entry->>'log', entry->>'$.attrs.tag' FROM app ORDER BY line") == [
        ("a", "web"),
        ("é\ufffd", None),
    ]
    assert restored(lake, path) == content


def test_a_line_of_another_format_is_a_row_as_written(lake: Lake) -> None:
    content = cri(0, "out", "a", True) + b"\n" + b"2026-03-01 stdout F no time\n" + cri(1, "out", "b")
    path = lake.write("0.log", content)
    assert "not in the format of --split cri, first at line 2" in lake.land("app", path, *CRI).stderr
    assert entries(lake)[1:] == ["", "2026-03-01 stdout F no time"]
    assert restored(lake, path) == content


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_stack_trace_is_one_row(lake: Lake, encoding: str, ending: str) -> None:
    lines = ["banner", "1 ok \u0a0a", "2 failed", "\tat é", "", "Caused by: x", "3 ok"]
    path = lake.write("app.log", "".join(line + ending for line in lines).encode(encoding))
    assert "has no message to continue, first at line 1" in lake.land("app", path, *TRACES).stderr
    assert lake.rows("SELECT line, entry FROM app ORDER BY line") == [
        (1, "banner"),
        (2, "1 ok \u0a0a"),
        (3, "2 failed\n\tat é\n\nCaused by: x"),
        (7, "3 ok"),
    ]
    assert restored(lake, path) == path.read_bytes()


def test_a_last_message_is_landed_again_only_if_it_grows(lake: Lake) -> None:
    lake.sql(COPIES)
    path = lake.write("app.log", "1 a\n")
    lake.land("app", path, *TRACES)
    append(path, b"2 b\n")
    # The source remembers the pattern.
    assert "taken back" not in lake.land("app", path).stderr
    append(path, b" at c\n3 d\n")
    assert "taken back" in lake.land("app", path).stderr

    assert entries(lake) == ["1 a", "2 b\n at c", "3 d"]
    assert lake.rows("SELECT lines, split, multiline FROM system.sources") == [(3, "lines", TRACES[1])]
    assert_copies_agree(lake)


def test_rejects_name_the_messages_line_and_are_closed_when_it_grows(lake: Lake) -> None:
    lake.sql("""
        CREATE BRONZE TABLE app; CREATE TABLE numbers (n INT);
        CREATE TASK parse AS INSERT INTO numbers SELECT entry->>'log' FROM app WHERE ingest_ms > :parent_version;
        CREATE TRIGGER on_app ON app EXECUTE parse""")
    path = lake.write(
        "0.log", cri(0, "out", "1", True) + cri(0, "out", "2") + cri(1, "err", "-", True) + cri(2, "out", "+", True)
    )
    lake.land("app", path, *CRI)
    assert lake.rows("SELECT line FROM system.rejects ORDER BY line") == [(3,), (4,)]
    append(path, cri(3, "out", "3") + cri(4, "err", "4"))
    lake.land("app", path)
    assert lake.rows("SELECT n FROM numbers ORDER BY n") == [(-4,), (3,), (12,)]
    assert lake.value("SELECT count(*) FROM system.rejects") == 0


def test_a_quiet_streams_message_ends_once_the_other_has_gone_on_for_long(lake: Lake) -> None:
    content = cri(0, "err", "1 a") + cri(4, "out", "2 b") + cri(30, "err", " late but next")
    content += cri(36, "out", "3 c") + cri(37, "err", " too late") + cri(38, "out", "4 d", True)
    content += cri(97, "err", "5 e") + cri(99, "err", "6 f") + cri(100, "out", "7 g")
    path = lake.write("0.log", content)
    warnings = lake.land("app", path, *CRI, *TRACES).stderr

    assert logs(lake) == ["1 a\n late but next", "2 b", "3 c", " too late", "4 d", "5 e", "6 f", "7 g"]
    assert lake.rows("SELECT line FROM app WHERE entry->>'partial' = 'true'") == [(6,)]
    assert "no message to continue, first at line 5" in warnings
    assert "whose rest did not come, first in the message at line 6" in warnings
    assert restored(lake, path) == content


@dataclass
class Written:
    time: str
    stream: str
    log: str


def random_log(chance: random.Random, form: str, traces: bool, count: int) -> tuple[list[bytes], list[Written]]:
    """The lines that a runtime writes of two streams, and the messages that the program meant."""
    lines: list[bytes] = []
    messages: list[Written] = []
    waiting: dict[str, list[tuple[str | bytes, bool]]] = {"out": [], "err": []}
    while len(messages) < count or any(waiting.values()):
        seconds = len(lines) / 20
        stream = "out" if form == "lines" else chance.choice(["out", "out", "err"])
        if not waiting[stream] and len(messages) < count:
            rest = chance.choices(["\tat é<x>", "", '7"日本'], k=chance.choice([0, 0, 1, 4]) if traces else 0)
            texts = [f"{len(messages)} né", *rest]
            messages.append(Written(time_at(seconds), f"std{stream}", "\n".join(texts)))
            for text in texts:
                # A CRI runtime parts a line at any byte.
                whole = text.encode() if form == "cri" else text
                cuts = sorted(
                    chance.choices(range(len(whole) + 1), k=0 if form == "lines" else chance.choice([0, 0, 2]))
                )
                parts = [whole[start:end] for start, end in itertools.pairwise([0, *cuts, len(whole)])]
                waiting[stream] += [(part, True) for part in parts[:-1]] + [(parts[-1], False)]
        if waiting[stream]:
            text, partial = waiting[stream].pop(0)
            lines.append(
                f"{text}\n".encode()
                if form == "lines"
                else {"cri": cri, "docker": docker}[form](seconds, stream, text, partial)
            )
    return lines, messages


@pytest.mark.parametrize("seed", range(int(os.environ.get("INGOT_MESSAGE_SEEDS", "1"))))
@pytest.mark.parametrize(
    ("form", "traces"), [("cri", False), ("cri", True), ("docker", False), ("docker", True), ("lines", True)]
)
def test_rows_do_not_depend_on_when_a_log_is_landed_or_rotated(lake: Lake, form: str, traces: bool, seed: int) -> None:
    chance = random.Random(f"{form} {traces} {seed}")
    lines, messages = random_log(chance, form, traces, 30)
    flags = ("--split", form, *(TRACES if traces else ()))
    rotations = sorted(chance.sample(range(1, len(lines)), 3))
    lake.sql(COPIES)
    path = lake.folder / "pod" / "0.log"
    for number, (start, end) in enumerate(itertools.pairwise([0, *rotations, len(lines)])):
        if number > 0:
            path.rename(f"{path}.20260301-00000{number}")
        lake.write("pod/0.log", b"")
        content = b"".join(lines[start:end])
        ends = [0, *itertools.accumulate(map(len, lines[start:end]))]
        cuts = {
            chance.choice([chance.choice(ends), chance.randrange(len(content))])
            for _ in range(chance.randint(number == 0, 3))
        }
        for cut in sorted(cuts):
            append(path, content[path.stat().st_size : cut])
            lake.land("app", path, *flags)
        append(path, content[path.stat().st_size :])
    lake.land("app", path.parent, *flags)

    if form == "lines":
        assert sorted(entries(lake)) == sorted(message.log for message in messages)
    else:
        assert sorted((json.loads(entry) for entry in entries(lake)), key=lambda entry: entry["time"]) == list(
            map(vars, messages)
        )
    assert_copies_agree(lake)
    files, back = contents(path.parent), restored_folder(lake, path.parent)
    assert {name: back[name] for name in files} == files


def test_files_that_the_kubelet_has_rotated_and_compressed_are_joined_in_order(lake: Lake) -> None:
    half, rest = "é".encode()[:1], "é".encode()[1:]
    lake.write("pod/0.log.20260301-000002", cri(1, "out", rest + b"b", True))
    lake.write("pod/0.log.20260301-000001.gz", as_gzip(cri(0, "out", b"a" + half, True)))
    lake.write("pod/0.log", cri(2, "out", "c") + cri(3, "out", "d"))
    assert "warning" not in lake.land("app", "pod", *CRI).stderr
    assert logs(lake) == ["aébc", "d"]
    assert restored(lake, "pod/0.log.20260301-000002") == cri(1, "out", rest + b"b", True)


def test_a_partial_line_is_not_joined_over_a_gap_between_files(lake: Lake) -> None:
    path = lake.write("0.log", cri(0, "out", "a", True))
    lake.land("app", path, *CRI)
    path.unlink()
    lake.land("app", lake.write("0.log", cri(3600, "out", "b")), *CRI)
    assert lake.rows("SELECT entry->>'log', entry->>'partial' FROM app ORDER BY 1") == [("a", "true"), ("b", None)]


def rotate_within_a_trace(lake: Lake) -> tuple[Path, Path]:
    path = lake.write("logs/app.log", "1 a\n2 secret\n")
    lake.land("app", path, *TRACES)
    old = path.rename(f"{path}.1")
    lake.land("app", lake.write("logs/app.log", " at b\n3 c\n"), *TRACES)
    assert entries(lake) == ["1 a", "2 secret\n at b", "3 c"]
    return old, path


def test_a_file_that_grows_after_the_next_took_its_message_adds_only_its_new_lines(lake: Lake) -> None:
    old, path = rotate_within_a_trace(lake)
    append(old, b" at late\n")
    assert "no message to continue" in lake.land("app", path, *TRACES).stderr
    assert entries(lake) == ["1 a", "2 secret\n at b", "3 c", " at late"]
    assert restored(lake, old) == old.read_bytes()


def test_retracting_the_later_file_leaves_the_start_of_the_message(lake: Lake) -> None:
    lake.sql(COPIES)
    _, path = rotate_within_a_trace(lake)

    def expect(*rows: str) -> None:
        assert sorted(entries(lake)) == ["1 a", *rows]
        assert_copies_agree(lake)

    lake.run("retract", "app", path)
    expect("2 secret")
    lake.run("retract", "app", path, "--undo")
    expect("2 secret\n at b", "3 c")
    lake.run("retract", "app", path)
    lake.land("app", lake.write("logs/app.log", " at b\n3 d\n"), *TRACES)
    expect("2 secret\n at b", "3 d")
    replaced = lake.land("app", lake.write("logs/app.log", " at b\n3 e\n"), *TRACES, "--replace")
    assert "no message to continue" in replaced.stderr
    assert sorted(entries(lake)) == [" at b", "1 a", "2 secret", "3 e"]
    assert_copies_agree(lake)


def test_erasing_a_message_erases_its_start_in_the_file_before(lake: Lake) -> None:
    old, _ = rotate_within_a_trace(lake)
    lake.run("erase", "app", "--where", "contains(entry, 'at b')")
    assert lake.run("restore", "app", old).stdout == b"1 a\n"


def test_the_other_streams_lines_outlast_an_erased_message(lake: Lake) -> None:
    path = lake.write(
        "0.log", cri(0, "out", "sec", True) + cri(1, "err", "kept") + cri(2, "out", "ret") + cri(3, "out", "z")
    )
    lake.land("app", path, *CRI)
    lake.run("erase", "app", "--where", "entry->>'log' = 'secret'")
    assert restored(lake, path) == cri(1, "err", "kept") + cri(3, "out", "z")


def test_lines_are_landed_again_as_messages_with_replace(lake: Lake) -> None:
    path = lake.write("app.log", "1 a\n at b\n")
    lake.land("app", path)
    assert "--multiline '^\\d+ ' --replace" in lake.land("app", path, *TRACES).stderr
    lake.land("app", path, *TRACES, "--replace")
    assert entries(lake) == ["1 a\n at b"]


def test_a_hole_before_the_first_message_is_restored(lake: Lake) -> None:
    path = lake.write("app.log", b"\0" * 200_000 + b"1 a\n")
    lake.land("app", path, *TRACES)
    for more in (b" at b\n2 c\n", b" at d\n"):
        append(path, more)
        lake.land("app", path)
    assert lake.rows("SELECT line, entry FROM app ORDER BY line") == [(1, "1 a\n at b"), (3, "2 c\n at d")]
    assert restored(lake, path) == path.read_bytes()


@pytest.mark.parametrize("rotation", ["rename", "copy"])
def test_watching_holds_an_open_message_back_and_joins_it_across_a_rotation(lake: Lake, rotation: str) -> None:
    lake.sql(COPIES)
    # Long enough to be taken up near its end.
    filler = b"".join(cri(0, "out", f"{number} filler") for number in range(2000))
    path = lake.write("pod/0.log", filler + cri(1, "out", "1 a") + cri(2, "out", "2 b"))
    watch = Background(lake, "land", "app", path, "--watch", "--idle", "1d", *CRI, *TRACES)
    watch.wait_for(lambda: logs(lake)[2000:] == ["1 a"])
    append(path, cri(3, "out", " at c") + cri(4, "out", "3 d"))
    watch.wait_for(lambda: logs(lake)[2000:] == ["1 a", "2 b\n at c"])
    assert lake.value("SELECT count(*) FROM app WHERE eol = ''") == 0

    old_content, old = path.read_bytes(), Path(f"{path}.1")
    if rotation == "rename":
        path.rename(old)
    else:
        old.write_bytes(old_content)
    path.write_bytes(cri(5, "out", " at e") + cri(6, "out", "4 f"))
    watch.wait_for(lambda: logs(lake)[2000:] == ["1 a", "2 b\n at c", "3 d\n at e"])
    watch.stop()

    lake.land("app", path, *CRI, *TRACES)
    assert lake.rows("SELECT line, entry->>'log' FROM app WHERE entry->>'time' > '2026-03-01T00:00:01' ORDER BY 2") == [
        (2001, "1 a"),
        (2002, "2 b\n at c"),
        (1, "3 d\n at e"),
        (2, "4 f"),
    ]
    assert_copies_agree(lake)
    assert (restored(lake, old), restored(lake, path)) == (old_content, path.read_bytes())


def test_watching_lands_an_open_message_once_the_file_is_idle(lake: Lake) -> None:
    lake.sql(COPIES)
    path = lake.write("app.log", "1 a\n")
    watch = Background(lake, "land", "app", path, "--watch", "--idle", "100ms", *TRACES)
    watch.wait_for(lambda: entries(lake) == ["1 a"])
    append(path, b" at b\n")
    watch.wait_for(lambda: lake.rows("SELECT entry FROM copied") == [("1 a\n at b",)])
    watch.stop()
    assert_copies_agree(lake)


def test_a_message_past_the_limit_is_refused(lake: Lake) -> None:
    path = lake.write("app.log.gz", as_gzip(b"1 a\n2 b\n" + (b" " * 2**20 + b"\n") * 64))
    refusal = lake.land("app", path, *TRACES, status=1).stderr
    assert "the message at line 2 does not end within the limit of 64 MiB" in refusal
    assert entries(lake) == []


def test_no_pattern_backtracks(lake: Lake) -> None:
    lake.land("app", lake.write("app.log", "a\n" + "a" * 100_000 + "!\n"), "--multiline", "^(a+)+$")
    assert lake.value("SELECT count(*) FROM app") == 1


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--multiline", "^(?!a)"], 2, "RE2"),
        (["--multiline", "a", "--split", "json"], 2, "--multiline goes with"),
        ([*DOCKER, "--encoding", "latin1"], 1, "cannot read latin1"),
    ],
)
def test_a_wrong_option_is_explained(lake: Lake, flags: list[Argument], status: int, message: str) -> None:
    assert message in lake.land("app", lake.write("app.log", "a\n"), *flags, status=status).stderr
