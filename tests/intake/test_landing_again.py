"""What `land` does with a file that it has met before: as it was, grown, rotated, edited, renamed or copied."""

import os
import time
from pathlib import Path

import pytest

from harness import Lake, wait_until
from log_files import COMPRESSORS, NUMBERS_PIPELINE, append, as_gzip, entries, numbers, outcomes, restored


def land_again(lake: Lake, *args: str | Path) -> dict[str, tuple[str, int]]:
    """Asserts that there is no warning, and returns each file's outcome."""
    result = lake.land("app", *args, "--format", "json")
    assert "warning" not in result.stderr
    return outcomes(result)


@pytest.fixture
def log(lake: Lake) -> Path:
    """A file of two lines, which has been landed in `app`."""
    path = lake.write("logs/app.log", "one\ntwo\n")
    lake.land("app", path)
    return path


def test_file_as_it_was_is_skipped(lake: Lake, log: Path) -> None:
    result = lake.land("app", log)
    assert (result.text, result.stderr) == ("app: nothing landed; skipped 1 file already there\n", "")
    assert lake.value("SELECT count(*) FROM system.commits") == 1


def test_file_written_anew_with_the_same_bytes_is_skipped(lake: Lake, log: Path) -> None:
    lake.write("new", "one\ntwo\n").replace(log)
    assert land_again(lake, log) == {"app.log": ("unchanged", 0)}


def test_file_is_known_by_any_spelling_of_its_path(lake: Lake, log: Path) -> None:
    (lake.folder / "link").symlink_to("logs")
    assert land_again(lake, "./logs/../logs//app.log", "link/app.log", "link") == {"app.log": ("unchanged", 0)}


def test_file_landed_in_one_table_is_new_to_another(lake: Lake, log: Path) -> None:
    assert "warning" not in lake.land("other", log).stderr
    assert entries(lake, "other") == ["one", "two"]


def test_file_that_sorts_early_but_arrives_late_is_landed(lake: Lake) -> None:
    lake.write("in/10.json", "10\n")
    lake.write("in/11.json", "11\n")
    lake.land("app", "in")
    lake.write("in/09.json", "9\n")
    assert lake.land("app", "in").text == "app: landed 1 line (2 B) from 1 file; skipped 2 files already there\n"
    assert entries(lake) == ["10", "11", "9"]


def test_grown_file_adds_only_its_new_lines(lake: Lake, log: Path) -> None:
    append(log, b"three\n")
    assert land_again(lake, log) == {"app.log": ("grown", 1)}
    rows = lake.rows("SELECT source_version, line, entry FROM app ORDER BY ingest_ms, line")
    assert rows == [(1, 1, "one"), (1, 2, "two"), (1, 3, "three")]
    assert restored(lake, log) == b"one\ntwo\nthree\n"


def test_half_written_line_is_counted_once(lake: Lake) -> None:
    lake.sql(NUMBERS_PIPELINE)
    path = lake.write("app.log", '{"n":1}\n{"n"')
    lake.land("app", path)
    append(path, b':2}\n{"n":3}\n')
    assert land_again(lake, path) == {"app.log": ("grown", 2)}
    assert numbers(lake) == [1, 2, 3]
    assert entries(lake) == ['{"n":1}', '{"n":2}', '{"n":3}']
    assert restored(lake, path) == b'{"n":1}\n{"n":2}\n{"n":3}\n'


def test_cut_line_that_is_valid_by_itself_is_superseded(lake: Lake) -> None:
    path = lake.write("app.log", "amount=12")
    lake.land("app", path)
    before = lake.value("SELECT version FROM system.commits")
    append(path, b"34\n")
    lake.land("app", path)
    assert lake.rows("SELECT line, entry FROM app") == [(1, "amount=1234")]
    assert lake.rows("SELECT count(*), count(*) FILTER (entry = 'amount=12') FROM v_app") == [(1, 0)]
    assert lake.rows(f"SELECT entry FROM app VERSION AS OF {before}") == [("amount=12",)]


def test_superseding_a_fragment_that_a_task_has_used_takes_back_its_row(lake: Lake) -> None:
    lake.sql(NUMBERS_PIPELINE.replace("entry->>'n'", "entry").replace(" AND entry IS JSON OBJECT", ""))
    path = lake.write("app.log", "7\n12")
    lake.land("app", path)
    append(path, b"34\n")
    stderr = lake.land("app", path).stderr
    assert "what numbers had of it was taken back" in stderr
    assert lake.rows("SELECT n FROM numbers ORDER BY n") == [(7,), (1234,)]


def test_fragment_superseded_before_a_task_ran_never_reaches_it(lake: Lake) -> None:
    lake.sql(NUMBERS_PIPELINE.replace("entry->>'n'", "entry").replace(" AND entry IS JSON OBJECT", ""))
    path = lake.write("app.log", "7\n12")
    lake.land("app", path, "--tasks", "none")
    append(path, b"34\n")
    assert land_again(lake, path) == {"app.log": ("grown", 1)}
    assert numbers(lake) == [7, 1234]


def test_whole_line_that_only_gains_its_newline_reaches_a_task_once(lake: Lake) -> None:
    lake.sql(NUMBERS_PIPELINE)
    path = lake.write("app.log", '{"n":1}')
    lake.land("app", path)
    append(path, b'\r\n{"n":2}')
    assert land_again(lake, path) == {"app.log": ("grown", 1)}
    assert numbers(lake) == [1, 2]
    assert restored(lake, path) == b'{"n":1}\r\n{"n":2}'


def test_file_with_another_first_line_is_the_next_version(lake: Lake, log: Path) -> None:
    log.write_text("uno\ntwo\n")
    result = lake.land("app", log, "--format", "json")
    assert outcomes(result) == {"app.log": ("rotated", 2)}
    assert "version 2" in result.stderr
    rows = lake.rows("SELECT source_version, line, entry FROM app ORDER BY ALL")
    assert rows == [(1, 1, "one"), (1, 2, "two"), (2, 1, "uno"), (2, 2, "two")]


def test_file_that_was_emptied_and_then_written_keeps_its_old_rows(lake: Lake, log: Path) -> None:
    log.write_text("")
    land_again(lake, log)
    log.write_text("three\n")
    land_again(lake, log)
    assert lake.rows("SELECT source_version, entry FROM app ORDER BY 1, line") == [(1, "one"), (1, "two"), (2, "three")]


@pytest.mark.parametrize("edited", ["one\nTWO\n", "one\n", "one\ninserted\ntwo\n", "one\r\ntwo\r\n"])
def test_edited_file_is_refused(lake: Lake, log: Path, edited: str) -> None:
    log.write_bytes(edited.encode())
    stderr = lake.land("app", log, status=1).stderr
    assert f"error: {log} was not landed: it was edited" in stderr
    assert "--append" in stderr
    assert restored(lake, log) == b"one\ntwo\n"


def test_edit_that_keeps_the_size_and_time_of_a_settled_file_is_noticed(lake: Lake) -> None:
    path = lake.write("app.log", "one\ntwo\n")
    status = path.stat()
    # Only the times of a file that has been left alone for some seconds are trusted.
    wait_until(lambda: time.time() > status.st_ctime + 3)
    lake.land("app", path)
    path.write_text("one\nTWO\n")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "it was edited" in lake.land("app", path, status=1).stderr


def test_append_lands_an_edited_file_beside_its_old_rows_once(lake: Lake, log: Path) -> None:
    log.write_text("one\nTWO\n")
    assert land_again(lake, log, "--append") == {"app.log": ("edited", 2)}
    assert land_again(lake, log, "--append") == {"app.log": ("unchanged", 0)}
    assert entries(lake) == ["one", "two", "one", "TWO"]
    assert restored(lake, log) == b"one\nTWO\n"


def test_renamed_file_adds_only_what_is_new_and_says_so(lake: Lake, log: Path) -> None:
    append(log, b"three\n")
    renamed = log.rename(log.with_name("app.log.1"))
    assert lake.land("app", "logs").stderr == f"{renamed} is the former {log}, renamed or compressed: 1 new line\n"
    assert land_again(lake, "logs") == {"app.log.1": ("unchanged", 0)}
    assert entries(lake) == ["one", "two", "three"]
    assert restored(lake, renamed) == b"one\ntwo\nthree\n"


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_file_that_is_now_compressed_adds_nothing(lake: Lake, log: Path, compression: str) -> None:
    packed = lake.write("logs/app.log.z", COMPRESSORS[compression](log.read_bytes()))
    log.unlink()
    assert land_again(lake, "logs") == {"app.log.z": ("renamed", 0)}
    assert entries(lake) == ["one", "two"]
    assert restored(lake, packed) == b"one\ntwo\n"


def test_fragment_is_finished_under_the_new_name_of_its_file(lake: Lake) -> None:
    path = lake.write("logs/app.log", "one\ntw")
    lake.land("app", "logs")
    append(path, b"o\n")
    renamed = path.rename(path.with_name("app.log.1"))
    lake.land("app", "logs")
    assert entries(lake) == ["one", "two"]
    assert restored(lake, renamed) == b"one\ntwo\n"
    assert restored(lake, path) == b"one\ntw"


def test_file_cut_in_its_first_line_is_known_under_a_new_name(lake: Lake) -> None:
    path = lake.write("logs/app.log", "amount=12")
    lake.land("app", "logs")
    append(path, b"34\n")
    path.rename(path.with_name("app.log.1"))
    lake.land("app", "logs")
    assert entries(lake) == ["amount=1234"]


@pytest.mark.parametrize("header", ["", "#Fields: what\n"], ids=["no header", "same header"])
def test_rounds_of_logrotate_give_each_line_once(lake: Lake, header: str) -> None:
    """Each round writes a last line, shifts the old files along, compresses from the second on, and begins anew."""
    live = lake.write("logs/app.log", f"{header}0 early\n")
    previous = live.with_name("app.log.1")
    lake.land("app", "logs")
    for day in range(4):
        append(live, f"{day} late\n".encode())
        for number in range(day, 1, -1):
            live.with_name(f"app.log.{number}.gz").rename(live.with_name(f"app.log.{number + 1}.gz"))
        if previous.exists():
            lake.write("logs/app.log.2.gz", as_gzip(previous.read_bytes()))
        live.replace(previous)
        live.write_text(f"{header}{day + 1} early\n")
        land_again(lake, "logs")
    expected = [f"{day} {when}" for day in range(4) for when in ("early", "late")] + ["4 early"]
    assert sorted(entries(lake)) == header.splitlines() * 5 + expected


def test_file_that_was_copied_and_truncated_gives_each_line_once(lake: Lake, log: Path) -> None:
    lake.write("logs/app.log.1", "one\ntwo\nthree\n")
    log.write_text("four\n")
    assert land_again(lake, "logs") == {"app.log": ("rotated", 1), "app.log.1": ("renamed", 1)}
    assert sorted(entries(lake)) == ["four", "one", "three", "two"]


def test_compressed_copy_beside_its_original_is_refused(lake: Lake, log: Path) -> None:
    copy = lake.write("logs/copy.log.gz", as_gzip(log.read_bytes()))
    assert f"{copy} was not landed: it has exactly the bytes of {log}" in lake.land("app", "logs", status=1).stderr
    assert entries(lake) == ["one", "two"]


def test_file_moved_to_another_folder_adds_nothing(lake: Lake, log: Path) -> None:
    assert land_again(lake, log.rename(lake.folder / "app.log")) == {"app.log": ("renamed", 0)}
    assert entries(lake) == ["one", "two"]


def test_files_that_share_only_their_first_line_are_not_copies(lake: Lake, log: Path) -> None:
    log.unlink()
    lake.write("logs/other.log", "one\nother\n")
    assert land_again(lake, "logs") == {"other.log": ("new", 2)}


def test_landing_again_runs_the_tasks_that_were_left_undone(lake: Lake) -> None:
    lake.sql(NUMBERS_PIPELINE)
    path = lake.land_lines("app", [{"n": 1}], "--tasks", "none")
    assert numbers(lake) == []
    lake.land("app", path)
    assert numbers(lake) == [1]
