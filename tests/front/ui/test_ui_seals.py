"""The pages show seals, what has changed since, and why a sealed row is as it is."""

from browsing import MARKUP, Tab, assert_nothing_became_an_element, quoted
from playwright.sync_api import expect

from harness import Lake
from serving import Serve
from upkeep import flip_a_bit, segments_of

BILLS = """
    CREATE BRONZE TABLE raw;
    CREATE MATERIALIZED VIEW bills AS
        SELECT entry->>'account' AS account, entry->>'month' AS month, sum(CAST(entry->>'usd' AS DECIMAL(38, 2))) AS usd
          FROM raw GROUP BY account, month"""


def charge(account: str | None, usd: str, month: str = "03") -> dict[str, str | None]:
    return {"account": account, "month": month, "usd": usd}


def seal_march(lake: Lake, *flags: str) -> str:
    """Returns the digest."""
    done = lake.run("seal", "create", "march", "bills", "--where", "month = '03'", "--format", "json", *flags)
    return done.json()[0]["digest"]


def test_a_seal_shows_what_has_changed_and_why(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(BILLS)
    lake.land_lines("raw", [charge("acme", "0.1"), charge(None, "7"), charge("acme", "5", month="04")])
    wrong = lake.land_lines("raw", [charge("brio", "2.5"), charge("brio", "1")])
    digest = seal_march(lake)
    lake.land_lines("raw", [charge("acme", "0.2"), charge("cedar", "9007199254740993.01"), charge("acme", "1", "04")])
    lake.run("retract", "raw", wrong)

    server = serve()
    tab.open(server, "tables", table="bills")
    tab.link("1 seal").click()
    listed = tab.cells(tab.section("Seals of bills"))
    expect(listed).to_contain_text(["march", "bills", "month = '03'", "3", digest[:12]])
    tab.link("march").click()
    expect(tab.page.get_by_text(digest)).to_be_visible()
    sealed, changes = tab.section("Sealed rows"), tab.section("Changes since")
    expect(sealed.get_by_role("row")).to_contain_text(["acme030.10", "brio033.50", "NULL037.00"])
    expect(changes.get_by_role("row")).to_have_text(
        [
            "WhyChangeaccountmonthusd±",
            "sealednowchangedacme030.10 → 0.30+0.20",
            "sealedremovedbrio033.50-3.50",
            "nowaddedcedar039007199254740993.01+9007199254740993.01",
        ]
    )
    expect(changes.get_by_role("definition")).to_have_text(["1", "1", "1", "+9,007,199,254,740,989.71"])
    assert [row[:2] for row in tab.save_csv(changes)[1:]] == [
        ["changed", "acme"],
        ["removed", "brio"],
        ["added", "cedar"],
    ]
    assert tab.save_csv(sealed)[:2] == [["account", "month", "usd"], ["acme", "03", "0.10"]]

    for within, row, link, amounts in (
        (changes, "acme", "Why now", ["0.1", "0.2"]),
        (changes, "acme", "Why as sealed", ["0.1"]),
        (sealed, "NULL", "Why", ["7"]),
        (sealed, "brio", "Why", ["2.5", "1"]),
    ):
        tab.open(server, "seals", seal="march")
        within.get_by_role("row").filter(has_text=row).get_by_role("link", name=link, exact=True).click()
        expect(tab.rows("Lines")).to_have_count(len(amounts))
        expect(tab.rows("Lines")).to_contain_text([f'"usd": "{usd}"' for usd in amounts])

    # Only the seal still has these lines.
    tab.page.get_by_label("Total of").select_option(label="Total of usd")
    expect(tab.cells(tab.section("Totals"))).to_have_text(["All lines", "2", "3.5"])
    assert [row[1:3] for row in tab.save_csv()[1:]] == [[str(wrong), "1"], [str(wrong), "2"]]
    tab.link("march").click()
    expect(sealed).to_be_visible()


def test_verify_finds_damaged_evidence(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(BILLS)
    lake.land_lines("raw", [charge("acme", "1")])
    seal_march(lake)
    evidence = lake.path / segments_of(lake, "raw")[0]["object_key"]
    tab.open(serve("--roles", "query"), "seals", seal="march")
    expect(tab.section("Changes since")).to_contain_text("Nothing has changed.")
    tab.button("Verify").click()
    expect(tab.page.get_by_text("It is intact: 1 row")).to_be_visible()

    flip_a_bit(evidence)
    tab.button("Verify").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("the seal march is broken: in the evidence of raw")
    expect(tab.page.get_by_text("It is intact")).to_have_count(0)


def test_a_forced_seal_says_what_was_open_and_outlives_its_table(tab: Tab, serve: Serve, lake: Lake) -> None:
    server = serve()
    tab.open(server, "seals")
    expect(tab.page.get_by_text("Nothing is sealed")).to_be_visible()
    lake.sql(BILLS)
    lake.land_lines("raw", [charge("acme", "1"), charge("acme", "much")])
    seal_march(lake, "--force")
    lake.sql("DROP MATERIALIZED VIEW bills")
    tab.button("Refresh").click()
    expect(tab.section("Seals")).to_contain_text("forced")
    tab.link("march").click()
    expect(tab.page.get_by_role("status").filter(has_text="by force")).to_contain_text("bills has 1 open reject")
    expect(tab.section("Changes since").get_by_role("alert")).to_contain_text("no table named bills")
    tab.section("Sealed rows").get_by_role("link", name="Why").click()
    expect(tab.rows("Lines")).to_have_count(1)
    tab.open(server, "seals", seal="april")
    expect(tab.page.get_by_text("No such seal")).to_be_visible()


def test_totals_are_of_all_changes_and_the_key_can_be_chosen(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql("""CREATE TABLE items (id BIGINT PRIMARY KEY, usd DECIMAL(9, 2));
                INSERT INTO items SELECT range, 0 FROM range(1500)""")
    lake.run("seal", "create", "all", "items")
    lake.sql("UPDATE items SET usd = 0.01")
    tab.open(serve(), "seals", seal="all")
    changes = tab.section("Changes since")
    expect(changes.get_by_role("definition")).to_have_text(["0", "0", "1,500", "+15.00"])
    expect(changes).to_contain_text("the first 1,000 of 1,500")
    tab.enter("Key", "id, usd")
    expect(changes.get_by_role("definition")).to_have_text(["1,500", "1,500", "0"])
    tab.enter("Key", "nothing")
    expect(changes.get_by_role("alert")).to_contain_text("names nothing, which items lacks")


def test_markup_in_a_seal_stays_text(tab: Tab, serve: Serve, lake: Lake) -> None:
    name, number, text = quoted(MARKUP), quoted(f"{MARKUP}n"), "'" + MARKUP.replace("'", "''") + "'"
    lake.sql(f"""CREATE TABLE {name} ({name} VARCHAR PRIMARY KEY, change VARCHAR, {number} BIGINT);
                 INSERT INTO {name} VALUES ({text}, 'old', 1)""")
    lake.run("seal", "create", "s", MARKUP, "--where", f"{name} = {text}")
    lake.sql(f"UPDATE {name} SET change = {text}, {number} = 3")
    tab.open(serve(), "seals")
    expect(tab.section("Seals")).to_contain_text(f"{name} = {text}")
    assert_nothing_became_an_element(tab)
    tab.link("s").click()
    expect(tab.cells(tab.section("Changes since"))).to_contain_text([MARKUP, f"old → {MARKUP}", "1 → 3", "+2"])
    expect(tab.cells(tab.section("Sealed rows"))).to_have_text(["Why", MARKUP, "old", "1"])
    assert_nothing_became_an_element(tab)
    tab.link("Why as sealed").click()
    expect(tab.section("Row").get_by_role("definition")).to_have_text([MARKUP, "old", "1"])
