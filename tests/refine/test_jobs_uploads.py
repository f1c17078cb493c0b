"""POST /api/v1/rows: rows go in whole or not at all, once, and with their origin."""

import io
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pytest

from column_values import VALUES, typed_values
from harness import Lake
from provenance import (
    ARROW,
    NDJSON,
    ONLY_QUERIES,
    UNKNOWN_TID,
    fetch_run,
    served_why,
    services,
    start_job,
    upload,
    values_behind,
)
from rebuilding import CHAIN, land, running_totals
from serving import Server

_table_numbers = itertools.count()


@pytest.fixture(scope="module")
def server(module_lake: Lake) -> Server:
    module_lake.sql(CHAIN + running_totals("gold") + "CREATE TELEMETRY TABLE signals")
    land(module_lake, 1, 2)
    land(module_lake, 3)
    return Server(module_lake, *ONLY_QUERIES)


def new_table(server: Server, columns: str = "n BIGINT CHECK (n <> 13), note VARCHAR") -> str:
    name = f"up.t{next(_table_numbers)}"
    server.sql(f"CREATE TABLE {name} ({columns})")
    return name


@pytest.fixture
def table(server: Server) -> str:
    return new_table(server)


@pytest.fixture
def job(server: Server) -> str:
    return start_job(server)


def as_ipc(rows: pa.Table) -> bytes:
    body = io.BytesIO()
    with pa.ipc.new_stream(body, rows.schema) as writer:
        writer.write_table(rows, max_chunksize=2)
    return body.getvalue()


def test_columns_go_by_name_and_missing_ones_are_null(server: Server, table: str, job: str) -> None:
    rows = [{"note": "it's", "n": 2**63 - 1}, {"n": "7"}, {"note": None}]
    assert upload(server, table, rows, tid=job).json() == {"table": table, "rows": 3}
    assert server.rows(f"SELECT n, note, tid, last_tid FROM {table} ORDER BY origin_row") == [
        (2**63 - 1, "it's", job, job),
        (7, None, job, job),
        (None, None, job, job),
    ]
    assert (fetch_run(server, job)["rows_out"], fetch_run(server, job)["output_tables"]) == (3, [table])


def test_without_a_tid_an_upload_is_a_run_of_its_own(server: Server, table: str) -> None:
    upload(server, table, [{"n": 1}])
    run = fetch_run(server, server.value(f"SELECT last_tid FROM {table}"))
    assert (run["status"], run["output_tables"], run["rows_out"]) == ("succeeded", [table], 1)


@pytest.mark.parametrize(("format", "content_type"), [("arrow", ARROW), ("ndjson", NDJSON)], ids=["arrow", "ndjson"])
@pytest.mark.parametrize("type", VALUES)
def test_a_result_of_any_type_goes_back_in_as_it_came(
    server: Server, type: str, format: str, content_type: str
) -> None:
    if format == "ndjson" and "b BLOB" in type:
        pytest.skip("JSON cannot carry a BLOB inside a struct, as the manual says")
    original, copy = new_table(server, f"c {type}"), new_table(server, f"c {type}")
    server.sql(f"INSERT INTO {original} VALUES {', '.join(f'({value})' for value in typed_values(type))}")

    body = server.sql(f"FROM {original}", format=format).body
    server.post(f"/api/v1/rows/{copy}", body, {"Content-Type": content_type})
    select = "SELECT * EXCLUDE (ingest_ms, last_tid) FROM {} ORDER BY origin_row"
    assert server.sql(select.format(copy)).text == server.sql(select.format(original)).text


def test_arrow_of_other_types_is_cast_to_the_columns(server: Server) -> None:
    table = new_table(server, "n BIGINT, note VARCHAR, wide VARCHAR, seen TIMESTAMP, nothing DATE")
    rows = {
        "n": pa.array([1, 2, 3], pa.int8()),
        "note": pa.array(["a", "b", "a"]).dictionary_encode(),
        "wide": pa.array(["x", None, "é"], pa.large_string()),
        "seen": pa.array([1500, 0, 0], pa.timestamp("ns", "Europe/Berlin")),
        "nothing": pa.nulls(3),
    }
    server.post(f"/api/v1/rows/{table}", as_ipc(pa.table(rows)), {"Content-Type": ARROW})
    assert server.rows(f"SELECT n, note, wide, epoch_us(seen), nothing FROM {table} ORDER BY n") == [
        (1, "a", "x", 1, None),
        (2, "b", None, 0, None),
        (3, "a", "é", 0, None),
    ]


def test_rows_keep_their_origin_and_so_their_lines(server: Server, table: str, job: str) -> None:
    rows = server.query("SELECT n * 10 AS n, ingest_ms, tid, origin_row, last_tid FROM totals", tid=job)
    rows += server.query("SELECT -n AS n, tid, origin_row FROM gold WHERE n = 3", tid=job)
    upload(server, table, rows, tid=job)

    answers = {answer["row"]["n"]: answer for answer in served_why(server, table)}
    assert {n: values_behind(answer) for n, answer in answers.items()} == {40: [1, 3], 20: [2], -3: [3]}
    assert {(a["row"]["last_tid"], a["row"]["ingest_ms"] > rows[0]["ingest_ms"]) for a in answers.values()} == {
        (job, True)
    }
    assert services(answers[-3]["runs"]) == ["job", "refine", "load", "land"]


def test_rows_without_an_origin_are_explained_by_what_the_job_read(server: Server, table: str, job: str) -> None:
    (kept,) = server.query("SELECT n, tid, origin_row FROM gold WHERE n = 1", tid=job)
    upload(server, table, [kept, {"n": 6, "tid": None, "origin_row": None}], tid=job)

    traced, made_up = sorted(served_why(server, table), key=lambda answer: answer["row"]["n"])
    (gap,) = made_up["gaps"]
    assert values_behind(traced) == [1]
    assert (made_up["exact"], made_up["row"]["tid"], gap["tid"]) == (False, job, job)
    assert [read["table"] for read in gap["inputs"]] == ["gold"]


def test_an_origin_that_no_row_has_is_not_passed_off_as_exact(server: Server, table: str, job: str) -> None:
    (row,) = server.query("SELECT n, tid, origin_row + 1000 AS origin_row FROM gold WHERE n = 1", tid=job)
    upload(server, table, [row], tid=job)
    (answer,) = served_why(server, table)
    assert (answer["exact"], answer["sources"]) == (False, [])


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('{"colour": 1}', "colour"),
        ('{"n": "seven"}', "seven"),
        ('{"n": 13}', "13"),
        ('{"n": 1, "origin_row": 0}', "tid"),
        (f'{{"n": 1, "tid": "{UNKNOWN_TID}"}}', "origin_row"),
        (f'{{"n": 1, "tid": "{UNKNOWN_TID}", "origin_row": 1}}', UNKNOWN_TID),
        ('{"n\\" FROM gold; --": 1}', "FROM gold"),
        ("[1]", "line 2"),
        ('{"n": ', "line 2"),
    ],
)
def test_one_bad_row_keeps_all_out(server: Server, table: str, job: str, line: str, named: str) -> None:
    reply = server.post(
        f"/api/v1/rows/{table}?tid={job}", f'{{"n": 1}}\n{line}\n', {"Content-Type": NDJSON}, status=400
    )
    assert named in reply.message
    assert (server.value(f"SELECT count(*) FROM {table}"), fetch_run(server, job)["status"]) == (0, "running")


def damaged_streams() -> Iterator[bytes]:
    whole = as_ipc(pa.table({"n": range(6), "note": list("abcdef")}))
    yield from (b"not Arrow", whole[:20], whole[:-20])
    offsets = pa.array([0, 1, 2], pa.int32()).buffers()[1].to_pybytes()
    yield whole.replace(offsets, pa.array([0, 2**30, 2], pa.int32()).buffers()[1].to_pybytes())
    yield whole.replace(b"ab", b"\xff\xfe")
    yield as_ipc(pa.table([[1], [2]], names=["n", "n"]))


@pytest.mark.parametrize("body", [*damaged_streams()], ids=["text", "no schema", "cut", "offsets", "UTF-8", "twice"])
def test_damaged_arrow_keeps_all_out(server: Server, table: str, body: bytes) -> None:
    server.post(f"/api/v1/rows/{table}", body, {"Content-Type": ARROW}, status=400)
    assert server.value(f"SELECT count(*) FROM {table}") == 0


@pytest.mark.parametrize("name", ["raw", "signals", "v_gold", "system.rates", "nope"])
def test_only_plain_and_keyed_tables_take_rows(server: Server, name: str) -> None:
    reply = upload(server, name, [{}], status=None)
    assert (reply.status in (400, 404), name in reply.message) == (True, True)


def test_another_format_or_an_unknown_option_is_refused(server: Server, table: str) -> None:
    server.post(f"/api/v1/rows/{table}", "n\n1\n", {"Content-Type": "application/xml"}, status=400)
    assert "on_conflict" in upload(server, table, [{"n": 1}], on_conflict="merge", status=400).message
    assert "idempotency_ky" in upload(server, table, [{"n": 1}], idempotency_ky="k", status=400).message


def test_no_rows_are_no_error(server: Server, table: str) -> None:
    assert upload(server, table, []).json()["rows"] == 0
    empty = as_ipc(pa.table({"n": pa.array([], pa.int64())}))
    assert server.post(f"/api/v1/rows/{table}", empty, {"Content-Type": ARROW}).json()["rows"] == 0


def test_a_key_that_exists_fails_is_skipped_or_is_updated(server: Server, job: str) -> None:
    table = new_table(server, "id BIGINT PRIMARY KEY, n BIGINT")
    upload(server, table, [{"id": 1, "n": 0}])
    first = server.value(f"SELECT tid FROM {table}")
    select = f"SELECT id, n FROM {table} ORDER BY id"

    assert "already exists" in upload(server, table, [{"id": 1, "n": 1}, {"id": 2}], status=400).message
    assert upload(server, table, [{"id": 1, "n": 2}, {"id": 2, "n": 2}], on_conflict="skip").json()["rows"] == 1
    assert server.rows(select) == [(1, 0), (2, 2)]
    upload(server, table, [{"id": 1, "n": 3}, {"id": 3, "n": 3}], on_conflict="update", tid=job)
    assert server.rows(select) == [(1, 3), (2, 2), (3, 3)]
    assert server.rows(f"SELECT tid, last_tid FROM {table} WHERE id = 1") == [(first, job)]


def test_a_key_is_used_once_whatever_the_tid_and_however_it_is_sent(server: Server, table: str) -> None:
    def send(_: Any) -> int:
        return upload(server, table, [{"n": 1}], tid=start_job(server), idempotency_key="a b&c").json()["rows"]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(send, range(4))) == [0, 0, 0, 1]
    headers = {"Content-Type": NDJSON, "Ingot-Tid": (tid := start_job(server))}
    for key, written in [("a b&c", 0), ("another", 1)]:
        reply = server.post(f"/api/v1/rows/{table}", '{"n": 1}\n', headers | {"Idempotency-Key": key})
        assert reply.json()["rows"] == written
    assert server.value(f"SELECT list(last_tid = '{tid}' ORDER BY ingest_ms) FROM {table}") == [False, True]


def test_a_refused_upload_does_not_use_up_its_key(server: Server, table: str) -> None:
    upload(server, table, [{"n": 13}], idempotency_key="second try", status=400)
    assert upload(server, table, [{"n": 14}], idempotency_key="second try").json()["rows"] == 1


def test_a_key_that_was_used_for_another_table_is_an_error_and_no_silent_loss(server: Server, table: str) -> None:
    upload(server, table, [{"n": 1}], idempotency_key="shared")
    assert "shared" in upload(server, new_table(server), [{"n": 1}], idempotency_key="shared", status=400).message
