"""Users' text stays text, in the pages and in the SQL that they compose."""

import json

from browsing import MARKUP, Tab, assert_nothing_became_an_element, quoted, rows_text
from playwright.sync_api import expect

from harness import Lake
from serving import Serve


def test_markup_in_a_line_a_key_or_a_name_stays_text(tab: Tab, serve: Serve, lake: Lake) -> None:
    raw, refined, task = (f"{MARKUP}{suffix}" for suffix in ("raw", "refined", "task"))
    key = f"$.{MARKUP}\\"
    lake.sql(f"""CREATE BRONZE TABLE {quoted(raw)};
                 CREATE TABLE {quoted(refined)} ({quoted(MARKUP)} VARCHAR PRIMARY KEY);
                 CREATE TASK {quoted(task)} AS INSERT INTO {quoted(refined)}
                   SELECT entry->>'text' FROM {quoted(raw)} WHERE ingest_ms > :parent_version;
                 CREATE TRIGGER t ON {quoted(raw)} EXECUTE {quoted(task)}""")
    lines = [{"text": MARKUP, key: MARKUP}, {"text": "<script>alert(2)</script>", key: "other"}, MARKUP]
    lake.land_lines(raw, lines)
    server = serve()

    tab.open(server, "explore", table=raw)
    expect(tab.total()).to_have_text(rows_text(3))
    tab.panel("Fields").get_by_role("button", name=key).click()
    tab.button(f"{MARKUP} 1").click()
    expect(tab.total()).to_have_text(rows_text(1))
    tab.button("Live").click()
    expect(tab.page.get_by_text("Following new rows")).to_be_visible()
    expect(tab.rows()).to_have_count(1)
    tab.rows().click()
    expect(tab.panel("Row")).to_contain_text(f'"{key}": "{MARKUP}"')
    assert_nothing_became_an_element(tab)

    tab.open(server, "explore", table=refined, q="onerror=alert(1)><b>'")
    expect(tab.rows()).to_have_count(1)
    tab.rows().get_by_role("link", name="Why").click()
    expect(tab.rows("Lines")).to_contain_text([json.dumps(lines[0])])
    assert_nothing_became_an_element(tab)

    tid = server.value("SELECT run_tid FROM system.rejects")
    for view, params, section in (
        ("pipeline", {"step": task}, "Open rejects"),
        ("run", {"tid": tid}, "Logs"),
        ("cost", {"by": "table"}, "Cost by table"),
        ("tables", {"table": refined}, "Schema"),
    ):
        tab.open(server, view, **params)
        expect(tab.section(section).get_by_role("row").nth(1)).to_be_visible()
        assert_nothing_became_an_element(tab)
    tab.link("Query").click()
    expect(tab.rows("Result")).to_have_count(2)
    assert_nothing_became_an_element(tab)


def test_a_filter_on_a_64_bit_integer_is_exact(tab: Tab, serve: Serve) -> None:
    server = serve()
    server.sql("CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (9007199254740992), (9007199254740993)")
    tab.open(server, "explore", table="t")
    tab.rows().filter(has_text="9007199254740993").click()
    tab.button("Only rows with this id").click()
    expect(tab.rows()).to_have_count(1)
    expect(tab.rows()).to_contain_text("9007199254740993")


def test_words_phrases_and_exclusions(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["from 10.0.0.1 ok", "from 1.0.10 failed", "Failed from 100%", "right\u202eleft\x1b[0m"])
    tab.open(serve(), "explore", table="raw")
    for words, found in (
        ("10.0.0.1", ["10.0.0.1 ok"]),
        ("FAILED", ["Failed from", "1.0.10 failed"]),
        ('"failed from"', ["Failed from"]),
        ("from -failed", ["10.0.0.1 ok"]),
        ("%", ["100%"]),
        ("right", ["right\\u202eleft␛[0m"]),
    ):
        tab.enter("Search", words)
        expect(tab.rows()).to_contain_text(found)
        expect(tab.rows()).to_have_count(len(found))
    tab.enter("Search", "fail")
    expect(tab.page.get_by_text("No rows match")).to_be_visible()


def test_huge_and_deep_lines_can_be_opened(tab: Tab, serve: Serve, lake: Lake) -> None:
    deep = [f'{{"end{depth}":{"[" * depth}{"]" * depth}}}' for depth in (990, 3000, 100_000)]
    lake.land_lines("raw", [*deep, "x" * 2_000_000 + " end0"])
    tab.open(serve(), "explore", table="raw")
    for index, words in enumerate(("more…", "end100000", "end3000", "end990")):
        tab.rows().nth(index).click()
        expect(tab.panel("Row")).to_contain_text(words)
