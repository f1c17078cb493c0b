"""Notices reach their receivers, in order and once, whatever fails meanwhile."""

import base64
import re
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from alerting import DOWN, SECRET, Alertmanager, Json, Webhook, await_evaluation
from cluster_servers import ClusterLake
from harness import CLOSED_PORT, TIMEOUT_SECONDS, Lake, wait_until
from manual.pages import PAGES
from serving import Serve

type Webhooks = Callable[[], Webhook]


def test_notices_outlast_an_outage_and_a_kill_in_their_order(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql(DOWN)
    webhook.answer = lambda _: 503
    server = serve("--notify", f"ops={webhook.url}")
    insert = "INSERT INTO down VALUES ('a', 1)"
    for waiting, change in enumerate([insert, "DELETE FROM down", insert], 1):
        server.sql(change)
        server.wait_for_value("SELECT sum(undelivered) FROM system.alerts", waiting)
    server.wait_for(lambda: "receiver ops fails: it answered with status 503" in lake.run("status").text)
    server.kill()
    webhook.answer = lambda _: 200
    await_evaluation(serve("--notify", f"ops={webhook.url}"), "hosts")
    assert webhook.story("hosts") == [("firing", "a"), ("resolved", "a"), ("firing", "a")]
    assert webhook.requests[0][2]["id"] == webhook.accepted[0]["id"]
    assert "fails" not in lake.run("status").text


def test_a_kill_repeats_only_the_notice_under_way_and_with_its_id(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql(f"{DOWN}; INSERT INTO down VALUES ('a', 1)")
    killed = threading.Event()
    webhook.answer = lambda notice: 200 if notice["labels"] == {"host": "a"} or killed.wait(TIMEOUT_SECONDS) else 500
    server = serve("--notify", f"ops={webhook.url}")
    webhook.wait_for("hosts")
    server.sql("INSERT INTO down VALUES ('b', 1)")
    server.wait_for(lambda: any(notice["labels"] == {"host": "b"} for _, _, notice in webhook.requests))
    server.kill()
    killed.set()
    await_evaluation(serve("--notify", f"ops={webhook.url}"), "hosts")
    assert len(webhook.notices("hosts", labels={"host": "a"})) == 1
    ids = [notice["id"] for notice in webhook.notices("hosts", labels={"host": "b"})]
    assert len(ids) > 1
    assert len(set(ids)) == 1


def test_neither_a_dead_receiver_nor_a_refused_notice_holds_up_others(
    lake: Lake, serve: Serve, webhooks: Webhooks
) -> None:
    lake.sql(f"{DOWN}; INSERT INTO down VALUES ('bad', 1)")
    hung, picky, release = webhooks(), webhooks(), threading.Event()
    hung.answer = lambda _: 200 if release.wait(TIMEOUT_SECONDS) else 500
    picky.answer = lambda notice: 400 if (notice["state"], notice["labels"]) == ("firing", {"host": "bad"}) else 200
    server = serve(env={"INGOT_NOTIFY": f"a={hung.url} b=http://127.0.0.1:{CLOSED_PORT} c={picky.url}"})
    server.wait_for(lambda: picky.requests)
    server.sql("BEGIN; DELETE FROM down; INSERT INTO down VALUES ('good', 1); COMMIT")
    picky.wait_for("hosts")
    assert picky.story("hosts") == [("firing", "good")]
    picky.answer = lambda _: 200
    release.set()
    for webhook in (picky, hung):
        webhook.wait_for("hosts", "resolved")
        assert webhook.notices("hosts", labels={"host": "bad"})[0]["state"] == "firing"


def test_a_receiver_that_comes_later_gets_its_own_and_what_fires_for_all(
    lake: Lake, serve: Serve, webhooks: Webhooks
) -> None:
    lake.sql(f"{DOWN}; INSERT INTO down VALUES ('a', 1)")
    first, pager = webhooks(), webhooks()
    server = serve("--notify", f"ops={first.url}")
    first.wait_for("hosts")
    made = lake.sql("CREATE ALERT urgent EVERY '1s' NOTIFY Pager AS SELECT host FROM down")
    assert "no running server has the receiver pager" in made.stderr
    server.wait_for(lambda: "receiver pager has yet to get 1 notice" in lake.run("status").text)
    serve("--roles", "query", "--notify", f"pager={pager.url}")
    for alert in ("hosts", "urgent"):
        pager.wait_for(alert)
    assert first.notices("urgent") == []


def test_urls_stay_secret(lake: Lake, serve: Serve, webhook: Webhook) -> None:
    lake.sql(f"{DOWN}; INSERT INTO down VALUES ('a', 1)")
    webhook.answer = lambda _: 404
    urls = {
        "refusing": f"http://me:p%40{SECRET}@{webhook.address}/{SECRET}?key={SECRET}",
        "closed": f"alertmanager+http://127.0.0.1:{CLOSED_PORT}/{SECRET}",
    }
    settings = lake.write("ingot.toml", f"notify = {[f'{name}={url}' for name, url in urls.items()]}")
    server = serve("--config", settings)
    server.wait_for(lambda: all(f"receiver {name} fails" in server.stderr for name in urls))
    assert webhook.requests[0][:2] == (
        f"/{SECRET}?key={SECRET}",
        "Basic " + base64.b64encode(f"me:p@{SECRET}".encode()).decode(),
    )
    shown = [server.get(route).text for route in ("/metrics", "/api/v1/caller")]
    shown += [lake.run("status", *flags, status=None).text for flags in ([], ["--format", "json"])]
    server.stop()
    url = f"http://127.0.0.1:{CLOSED_PORT}/{SECRET}"
    for wrong in ([url], ["ops", url], [f"{url}?a=b"], [f"a=x{url}"], [f"a=http://:{SECRET}"], [f"a={url} a={url}"]):
        shown.append(lake.run("serve", "--notify", *wrong, status=2).stderr)
    shown += [server.stderr, *(path.read_text("latin-1") for path in lake.path.rglob("*") if path.is_file())]
    secrets = [SECRET.lower(), webhook.address, f"127.0.0.1:{CLOSED_PORT}"]
    assert [text for text in shown if any(secret in text.lower() for secret in secrets)] == []


def test_two_nodes_neither_forget_nor_repeat(cluster_lake: ClusterLake, serve_cluster: Serve, webhook: Webhook) -> None:
    cluster_lake.sql(DOWN)
    flags = ("--notify", f"ops={webhook.url}")
    first = serve_cluster(*flags)
    await_evaluation(first, "hosts")
    second = serve_cluster(*flags)
    second.sql("INSERT INTO down SELECT 'h' || range, 1 FROM range(20)")
    await_evaluation(second, "hosts")

    # The one that evaluates freezes, loses its lock, and comes back.
    first.process.send_signal(signal.SIGSTOP)
    second.sql("DELETE FROM down WHERE host = 'h0'")
    await_evaluation(second, "hosts")
    first.process.send_signal(signal.SIGCONT)
    second.sql("DELETE FROM down WHERE host = 'h1'")
    await_evaluation(second, "hosts")
    second.kill()
    first.sql("DELETE FROM down WHERE host = 'h2'")
    await_evaluation(first, "hosts")
    story = webhook.story("hosts")
    assert sorted(story[:20]) == sorted(("firing", f"h{n}") for n in range(20))
    assert story[20:] == [("resolved", f"h{n}") for n in range(3)]

    cluster_lake.run("backup", "copy")
    cluster_lake.run("maintain")
    copied = "SELECT state, count(*) FROM system.alerts WHERE alert = 'hosts' GROUP BY ALL ORDER BY ALL"
    copy = Lake(cluster_lake.folder)
    copy.use_path(copy.folder / "copy")
    assert copy.rows(copied) == [("firing", 17), ("resolved", 3)]


@pytest.fixture
def alertmanager(tmp_path: Path, webhook: Webhook) -> Iterator[Alertmanager]:
    """With the manual's configuration, but for its address and its waits."""
    (written,) = (step.text for step in PAGES["docs/alerts.md"].steps if step.language == "yaml")
    configuration = re.sub(r"(group_wait|group_interval): \w+", r"\1: 1s", re.sub(r"https://\S+", webhook.url, written))
    started = Alertmanager(tmp_path, configuration)
    yield started
    started.stop()


def test_alertmanager_is_told_and_kept_told(
    lake: Lake, serve: Serve, webhook: Webhook, alertmanager: Alertmanager
) -> None:
    def passed_on(status: str) -> list[Json]:
        return [alert for group in webhook.accepted for alert in group["alerts"] if alert["status"] == status]

    lake.sql("""CREATE TABLE down (host VARCHAR PRIMARY KEY); INSERT INTO down VALUES ('a'), ('b');
                CREATE ALERT ops.hosts EVERY '1s' AS
                    SELECT host AS "host.name", 'x' AS host_name, 'y' AS alertname, 'z' AS "5é", NULL::VARCHAR AS zone,
                           7 AS "count(*)" FROM down""")
    server = serve("--notify", f"oncall=alertmanager+http://{alertmanager.address}")
    wait_until(lambda: {alert["labels"]["host_name_"] for alert in passed_on("firing")} == {"a", "b"})
    alert = next(alert for alert in passed_on("firing") if alert["labels"]["host_name_"] == "a")
    assert alert["labels"] == {
        "alertname": "ops.hosts",
        "alertname_": "y",
        "host_name": "x",
        "host_name_": "a",
        "_5__": "z",
    }
    assert alert["annotations"]["count___"] == "7"
    assert alert["generatorURL"] == f"{server.url}/#/alerts?alert=ops.hosts"

    server.sql("DELETE FROM down WHERE host = 'a'")
    assert wait_until(lambda: passed_on("resolved"))[0]["fingerprint"] == alert["fingerprint"]

    # It forgets all when it restarts, as it would once the alert had expired.
    (before,) = alertmanager.alerts()
    alertmanager.stop()
    alertmanager.start()
    (after,) = wait_until(alertmanager.alerts)
    assert (after["labels"], after["startsAt"]) == (before["labels"], before["startsAt"])
    assert after["endsAt"] > before["endsAt"]
