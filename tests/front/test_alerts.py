"""What makes an alert fire and resolve, and how it is defined."""

import json
import sqlite3
from contextlib import closing

import pytest

from alerting import DOWN, Webhook, await_evaluation
from books import erase
from faults.clock import Clock
from harness import Lake
from pipelines import IN_WINDOW
from serving import ENDLESS_QUERY, NEVER_PUBLISH, Serve, Server, create_token
from upkeep import flip_a_bit, segments_of

SILVER = f"""CREATE BRONZE TABLE raw; CREATE TABLE silver (n INT);
             CREATE TASK load WITH (on_error = 'fail') AS
                 INSERT INTO silver SELECT entry::INT FROM raw WHERE {IN_WINDOW};
             CREATE TRIGGER on_raw ON raw EXECUTE load"""


def notifying(serve: Serve, webhook: Webhook, *flags: str, **options: object) -> Server:
    return serve("--notify", f"ops={webhook.url}", *flags, **options)


def test_each_row_fires_once_and_resolves(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql(f"{DOWN}; INSERT INTO down VALUES ('a', 3)")
    server = notifying(serve, webhook)
    firing = webhook.wait_for("hosts")
    assert (firing["labels"], firing["details"], firing["reason"]) == ({"host": "a"}, {"errors": "3"}, "row")
    assert firing["text"] == f"FIRING hosts: host=a, errors=3\n{server.url}/#/alerts?alert=hosts"

    server.sql("UPDATE down SET errors = 4; INSERT INTO down VALUES ('b', 1)")
    webhook.wait_for("hosts", labels={"host": "b"})
    shown = lake.run("status").text
    assert "hosts: host=a, errors=4" in shown
    assert len(lake.rows(shown.partition("See its rows: ")[2].splitlines()[0])) == 2
    assert server.metric("ingot_alert_firing", alert="hosts") == 2

    server.sql("DELETE FROM down WHERE host = 'a'")
    resolved = webhook.wait_for("hosts", "resolved")
    assert (resolved["instance"], resolved["details"]) == (firing["instance"], {"errors": "4"})
    assert resolved["id"] != firing["id"]
    await_evaluation(server, "hosts")
    assert webhook.story("hosts") == [("firing", "a"), ("firing", "b"), ("resolved", "a")]
    history = "SELECT labels->>'host', state, fired <= resolved FROM system.alerts WHERE alert = 'hosts' ORDER BY 1"
    assert lake.rows(history) == [("a", "resolved", True), ("b", "firing", None)]
    lake.run("status", "--check", "--max-lag", "1h")


def test_for_waits_across_restarts_and_a_blip_leaves_no_trace(
    lake: Lake, serve: Serve, webhook: Webhook, clock: Clock
) -> None:
    lake.sql(DOWN.replace("'1s'", "'1s' FOR '1h'") + "; INSERT INTO down VALUES ('a', 1), ('blip', 1)")
    states = "SELECT string_agg(state, ' ') FROM system.alerts WHERE alert = 'hosts'"
    server = notifying(serve, webhook)
    server.wait_for_value(states, "pending pending")
    server.sql("DELETE FROM down WHERE host = 'blip'")
    server.wait_for_value(states, "pending")
    server.stop()
    assert webhook.accepted == []
    notifying(serve, webhook, env=clock.ahead(minutes=61))
    assert webhook.wait_for("hosts")["labels"] == {"host": "a"}


def test_labels_are_the_text_columns_and_stay_text(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql("""CREATE ALERT same EVERY '1s' AS FROM (VALUES (NULL, 'x', 1), ('', 'x', 1)) AS t(zone, host, n);
                CREATE ALERT long EVERY '1s' AS SELECT repeat('é', 5000) || range AS message FROM range(2);
                CREATE ALERT markup EVERY '1s' AS SELECT '<!channel> *&' || chr(10) || chr(0) AS message""")
    server = notifying(serve, webhook)
    same, markup = webhook.wait_for("same"), webhook.wait_for("markup")
    assert (same["labels"], same["rows"]) == ({"host": "x"}, 2)
    assert markup["labels"] == {"message": "<!channel> *&\n\0"}
    assert markup["text"].splitlines()[0] == r"FIRING markup: message=&lt;!channel&gt; *&amp;\n\x00"
    assert markup["mrkdwn"] is False
    await_evaluation(server, "long")
    messages = {notice["labels"]["message"] for notice in webhook.notices("long")}
    assert [len(message.encode()) < 1100 for message in messages] == [True, True]


def test_a_flood_of_rows_is_bounded_and_fires_as_such(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql("""CREATE ALERT endless EVERY '1s' AS SELECT 'x' AS id FROM range(1000000000000);
                CREATE ALERT shuffled EVERY '1s' AS
                    SELECT range::VARCHAR AS id FROM range(150) ORDER BY random()""")
    server = notifying(serve, webhook)
    for alert in ("endless", "shuffled"):
        webhook.wait_for(alert, reason="overflow")
    await_evaluation(server, "shuffled")
    assert webhook.story("endless") == [("firing", "x"), ("firing", "overflow")]
    assert [notice["state"] for notice in webhook.notices("shuffled")] == ["firing"] * 101
    server.sql("CREATE OR REPLACE ALERT shuffled EVERY '1s' AS SELECT 'x' WHERE false")
    server.wait_for(lambda: len(webhook.notices("shuffled", state="resolved")) == 101)


def test_a_failing_query_fires_and_resolves_nothing(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql("""CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR); INSERT INTO t VALUES (1, '5');
                CREATE ALERT big EVERY '1s' AS SELECT 'big' AS size FROM t WHERE n::INT > 1""")
    server = notifying(serve, webhook)
    webhook.wait_for("big")
    server.sql("UPDATE t SET n = 'five'")
    assert "five" in webhook.wait_for("big", reason="error")["details"]["error"]
    assert "alert big fails: " in lake.run("status", "--check", status=1).stderr
    server.sql("UPDATE t SET n = '6'")
    webhook.wait_for("big", "resolved")
    await_evaluation(server, "big")
    assert webhook.story("big") == [("firing", "big"), ("firing", "error"), ("resolved", "error")]


def test_slow_queries_hold_up_no_other_and_a_stop_is_no_failure(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    endless = f"{ENDLESS_QUERY} HAVING count(*) > 0"
    lake.sql("".join(f"CREATE ALERT a{n} EVERY '1s' AS {endless};" for n in range(3)) + DOWN)
    server = notifying(serve, webhook, "--query-timeout", "1h")
    server.sql("INSERT INTO down VALUES ('a', 1)")
    webhook.wait_for("hosts")
    server.stop()
    assert lake.value("SELECT count(*) FROM system.alerts WHERE reason = 'error'") == 0
    lake.sql("DROP ALERT a1; DROP ALERT a2")
    notifying(serve, webhook, "--query-timeout", "100ms")
    assert "--query-timeout" in webhook.wait_for("a0", reason="error")["details"]["error"]


def test_a_query_is_spared_only_while_its_answer_cannot_have_changed(lake: Lake, serve: Serve) -> None:
    lake.sql("CREATE BRONZE TABLE raw; CREATE VIEW v AS SELECT entry::VARCHAR AS entry FROM raw")
    lake.sql("CREATE ALERT a EVERY '1s' AS FROM v")
    server = serve(*NEVER_PUBLISH, "--roles", "ingest,nursery,query,tasks")
    firing = "SELECT string_agg(labels->>'entry') FROM system.alerts WHERE state = 'firing'"
    for _ in range(2):
        await_evaluation(server, "a")
    assert server.metric("ingot_alert_queries_total") == 1
    server.send_lines("raw", ["unpublished"])
    server.wait_for_value(firing, "unpublished")
    lake.run("maintain")
    soon = server.value("SELECT now() + INTERVAL 2 SECONDS")
    server.sql(f"CREATE OR REPLACE VIEW v AS SELECT 'late' AS entry WHERE now() > '{soon}'")
    server.wait_for_value(firing, "late")


def test_unpublished_rows_count_as_just_come(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.land_lines("raw", [{"level": "error"}])
    lake.sql("""CREATE ALERT errors EVERY '1s' AS
                    SELECT count(*) AS lines FROM raw WHERE entry->>'level' = 'error'
                       AND ingest_ms > epoch_ms(now() - INTERVAL 1 HOUR) AND ingest_ms < epoch_ms(now())
                    HAVING lines > 1""")
    server = notifying(serve, webhook, *NEVER_PUBLISH)
    server.send_lines("raw", ['{"level": "error"}', '{"level": "info"}'])
    assert webhook.wait_for("errors")["details"] == {"lines": "2"}
    assert server.value("SELECT count(ingest_ms) FROM raw") == 1


def test_a_whole_row_fires_once_although_it_is_published_meanwhile(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql("CREATE BRONZE TABLE raw; CREATE ALERT whole EVERY '1s' AS FROM raw")
    server = notifying(serve, webhook, *NEVER_PUBLISH)
    server.send_lines("raw", ["boom"])
    assert webhook.wait_for("whole")["labels"]["entry"] == "boom"
    server.stop()
    assert lake.value("SELECT count(ingest_ms) FROM raw") == 1
    await_evaluation(notifying(serve, webhook), "whole")
    assert lake.rows("SELECT state FROM system.alerts WHERE alert = 'whole'") == [("firing",)]


def test_a_failing_task_stalls_the_alerts_below_it_alone(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql(f"""{SILVER};
        CREATE TABLE floor (id INT PRIMARY KEY, n INT); INSERT INTO floor VALUES (1, 0);
        CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM silver;
        CREATE ALERT high EVERY '1s' AS SELECT 'sum' AS what FROM total, floor WHERE total.n > floor.n;
        CREATE ALERT odd EVERY '1s' AS SELECT entry::VARCHAR AS entry FROM raw WHERE entry = 'odd'""")
    lake.land_lines("raw", ["5"])
    server = notifying(serve, webhook)
    webhook.wait_for("high")
    bad = lake.land_lines("raw", ["odd"], "--tasks", "none")
    assert webhook.wait_for("system.failing_task")["labels"] == {"task": "load"}
    assert webhook.wait_for("high", reason="stalled")["labels"] == {"task": "load"}
    webhook.wait_for("odd")
    server.sql("UPDATE floor SET n = 9")
    await_evaluation(server, "high")
    assert webhook.story("high") == [("firing", "sum"), ("firing", "stalled")]

    lake.run("retract", "raw", bad)
    webhook.wait_for("system.failing_task", "resolved")
    for reason in ("row", "stalled"):
        webhook.wait_for("high", "resolved", reason=reason)
    assert webhook.notices("odd", reason="stalled") == []


def test_a_backlog_and_a_missing_receiver_fire_once_they_have_lasted(
    lake: Lake, serve: Serve, webhook: Webhook, clock: Clock
) -> None:
    lake.sql(f"""{SILVER}; ALTER TRIGGER on_raw SUSPEND;
                 CREATE TABLE counts (n BIGINT);
                 CREATE TASK slow AS INSERT INTO counts SELECT hash(range) % 2 FROM raw, range(1000000000000000)
                     WHERE {IN_WINDOW} AND hash(range + length(entry)) = 1;
                 CREATE TRIGGER slowly ON raw EXECUTE slow;
                 CREATE ALERT any_row EVERY '1s' AS FROM silver;
                 CREATE ALERT typo EVERY '1s' NOTIFY pgaer AS FROM raw WHERE false""")
    lake.land_lines("raw", ["5"], "--tasks", "none")
    pending = "SELECT string_agg(alert, ' ' ORDER BY alert) FROM system.alerts WHERE state = 'pending'"
    server = notifying(serve, webhook, env=clock.ahead(minutes=10))
    server.wait_for_value(pending, "any_row system.backlog system.delivery")
    server.kill()
    notifying(serve, webhook, env=clock.ahead(minutes=12))
    assert "suspended, and behind by 12m" in webhook.wait_for("any_row", reason="stalled")["text"]
    assert webhook.wait_for("system.backlog")["labels"] == {"task": "slow"}
    assert webhook.wait_for("system.delivery")["labels"] == {"receiver": "pgaer"}


@pytest.mark.parametrize("finder", [("check",), ("sql", "SELECT entry FROM raw")])
def test_damage_fires_until_it_is_repaired(lake: Lake, serve: Serve, webhook: Webhook, finder: tuple[str]) -> None:
    lake.land_lines("raw", ["one"])
    lake.run("backup", "copy")
    segment = lake.path / segments_of(lake, "raw")[0]["object_key"]
    flip_a_bit(segment) if finder == ("check",) else segment.unlink()
    lake.run(*finder, status=1)
    notifying(serve, webhook, "--roles", "tasks")
    assert webhook.wait_for("system.damage")["labels"] == {"table": "raw"}
    lake.run("repair", "--backup", "copy")
    webhook.wait_for("system.damage", "resolved")


def test_replacing_and_dropping_what_fires(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql(f"{DOWN}; INSERT INTO down VALUES ('a', 1), ('b', 9)")
    server = notifying(serve, webhook)
    webhook.wait_for("hosts", labels={"host": "b"})
    server.sql("CREATE OR REPLACE ALERT hosts EVERY '1s' AS SELECT host FROM down WHERE errors > 5")
    webhook.wait_for("hosts", "resolved")
    server.sql("CREATE OR REPLACE ALERT hosts EVERY '1s' NOTIFY ops AS SELECT host FROM down WHERE errors > 5")
    await_evaluation(server, "hosts")
    server.sql("DROP ALERT hosts")
    server.wait_for(lambda: len(webhook.notices("hosts")) == 6)
    assert [(one["state"], one["labels"]["host"], one.get("ending")) for one in webhook.notices("hosts")[2:]] == [
        ("resolved", "a", None),
        ("resolved", "b", "replaced"),
        ("firing", "b", None),
        ("resolved", "b", "dropped"),
    ]


def test_definitions_are_shown_applied_and_protected(lake: Lake) -> None:
    written = "CREATE ALERT ops.hosts EVERY '90s' FOR '5m' NOTIFY \"on-call\" AS\n    SELECT host FROM down"
    view = "CREATE MATERIALIZED VIEW down AS SELECT entry->>'{}' AS host FROM raw"
    lake.land_lines("raw", [{"host": "a"}])
    made = lake.sql(f"{view.format('host')}; {written}; SHOW CREATE ALERT ops.hosts")
    assert "only while ingot serve runs" in made.stderr
    assert lake.value("SHOW CREATE ALERT ops.hosts") == written
    assert lake.rows("SHOW ALERTS") == [("ops.hosts", "unchecked", 0, 90, 300, "on-call", None)]
    assert "no server is evaluating the alerts" in lake.run("status").text
    assert "no running server has the receiver on-call" in lake.run("status", "--check", status=1).stderr
    assert "already as given" in lake.sql(written).stderr
    assert "exists and differs" in lake.fails(written.replace("5m", "6m"))
    assert "would break the alert ops.hosts" in lake.fails("DROP MATERIALIZED VIEW down")
    assert "inside a transaction" in lake.fails("BEGIN; DROP ALERT ops.hosts; COMMIT")

    # The view is derived again, by a rebuild.
    lake.write("defs/all.sql", f"CREATE ALERT other EVERY '1m' AS FROM down; {view.format('name')}")
    lake.run("apply", "defs", "--prune", "--dry-run")
    assert [row[0] for row in lake.rows("SHOW ALERTS")] == ["ops.hosts"]
    lake.run("apply", "defs", "--prune", "--force")
    lake.run("backup", "copy")
    lake.use_path(lake.folder / "copy")
    assert [row[0] for row in lake.rows("SHOW ALERTS")] == ["other"]
    lake.sql("DROP ALERT other; DROP ALERT IF EXISTS other")
    assert "there is no alert named other" in lake.fails("DROP ALERT other")


def test_what_an_alert_may_not_be(lake: Lake) -> None:
    path = lake.write("rows.json", '{"n": 1}\n')
    lake.sql(f"CREATE VIEW of_file AS FROM READ_JSONL('{path}'); CREATE VIEW of_log AS FROM system.query_log")
    for rest, cause in {
        "a AS SELECT 1": "EVERY",
        "a EVERY '10ms' AS SELECT 1": "from '1s' to '30d'",
        "a EVERY '1m' FOR 5 AS SELECT 1": "FOR takes a duration",
        "a EVERY '1m' NOTIFY 'http://127.0.0.1/' AS SELECT 1": "the name of a receiver",
        "a EVERY '1m' AS FROM missing": "no table named missing",
        "a EVERY '1m' AS DELETE FROM t": "expected a query",
        "a EVERY '1m' AS SELECT :x": ":x has no value",
        f"a EVERY '1m' AS FROM READ_JSONL('{path}')": "cannot read files",
        "a EVERY '1m' AS SELECT (SELECT count(*) FROM of_file)": "cannot read files",
        "a EVERY '1m' AS FROM of_log": "no alert can read it",
        "system.a EVERY '1m' AS SELECT 1": "reserved",
        "a EVERY '1m' AS SELECT count(*) FROM range(3) WHERE range > 5": "would always fire",
        "a EVERY '1m' AS SELECT 'all', sum(range) > 5 FROM range(3) GROUP BY ALL": "would always fire",
    }.items():
        assert cause in lake.fails(f"CREATE ALERT {rest}"), rest
    lake.sql("CREATE ALERT grouped EVERY '1m' AS SELECT *, count(*) FROM range(3) GROUP BY ALL")
    lake.sql("CREATE VIEW v AS SELECT 1 AS n; CREATE ALERT a EVERY '1m' AS FROM v")
    assert "cannot read files" in lake.fails("CREATE OR REPLACE VIEW v AS FROM of_file")


def test_a_narrowed_token_neither_makes_alerts_nor_sees_their_labels(lake: Lake, serve: Serve) -> None:
    lake.sql(f"{DOWN}; CREATE TABLE own (n INT)")
    narrow, reader = create_token(lake, "write", "--allow", "own"), create_token(lake, "read")
    server = serve("--auth", "token")
    create = "CREATE ALERT a EVERY '1m' AS FROM own"
    for sql in (create, "DROP ALERT hosts", "FROM system.alerts", "SHOW ALERTS", "SHOW CREATE ALERT hosts"):
        server.sql(sql, token=narrow, status=403)
    server.post_json("/api/v1/status", {}, token=narrow, status=403)
    server.sql(create, token=reader, status=403)
    assert server.value("SELECT alert FROM system.alerts", token=reader) == "hosts"


def test_an_erasure_reaches_labels_details_and_queries(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.land_lines("raw", [{"email": "ann@example.com"}, {"email": "bob@example.com"}])
    lake.sql("""CREATE ALERT users EVERY '1s' AS SELECT entry->>'email' AS email, [entry->>'email'] AS all_of FROM raw;
                CREATE ALERT of_ann EVERY '1s' AS SELECT 1 FROM raw WHERE entry->>'email' = 'ann@example.com'""")
    webhook.answer = lambda _: 503
    server = notifying(serve, webhook)
    server.wait_for_value("SELECT count(*) FROM system.alerts WHERE undelivered > 0", 3)
    erase(lake, "raw", "entry->>'email' = 'ann@example.com'")
    server.wait_for_value("SELECT count(finished) FROM system.erasures", 1)
    webhook.answer = lambda _: 200
    assert webhook.wait_for("users", "resolved")["labels"]["email"].startswith("erased-1-")
    server.stop()
    assert "ann@example.com" not in json.dumps([webhook.accepted, lake.query("FROM system.alerts")])
    assert [path for path in lake.path.glob("catalog.*") if b"ann@example.com" in path.read_bytes()] == []
    assert len(webhook.notices("users", labels={"email": "bob@example.com"})) == 1


def test_history_is_bounded(lake: Lake, serve: Serve, webhook: Webhook, clock: Clock) -> None:
    lake.sql(f"{DOWN}; INSERT INTO down VALUES ('a', 1), ('b', 1)")
    server = notifying(serve, webhook)
    webhook.wait_for("hosts", labels={"host": "b"})
    server.sql("DELETE FROM down WHERE host = 'a'")
    await_evaluation(server, "hosts")
    server.stop()
    columns = "public_id, alert, receiver, reason, series, state, labels, details, row_count, since_ms, resolved_ms"
    with closing(sqlite3.connect(lake.path / "catalog.sqlite")) as catalog, catalog:
        for _ in range(11):
            resolved = f"SELECT {columns} FROM alert_instances WHERE state = 'resolved'"
            catalog.execute(f"INSERT INTO alert_instances ({columns}) {resolved}")
    states = "SELECT state, count(*) FROM system.alerts GROUP BY ALL ORDER BY ALL"
    lake.run("maintain")
    assert lake.rows(states) == [("firing", 1), ("resolved", 1000), ("unchecked", 4)]
    # The receiver is forgotten too, and with it Ingot's own alerts.
    lake.run("maintain", env=clock.ahead(days=31))
    assert lake.rows(states) == [("firing", 1)]
