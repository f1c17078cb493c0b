"""What the manual lists is what the product has, and the reverse: verbs, options, columns, metrics and parts."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from check_layering import PARTS
from harness import REPOSITORY, Lake, ingot
from manual.pages import HEADING, PAGES

# A verb's words, such as ("table", "list"), and the options of its --help.
type Verbs = dict[tuple[str, ...], set[str]]

OPTION = r"(?<![\w-])--[a-z][a-z0-9-]*"
# Programs whose options the manual's prose names too.
SCRIPTS = ("run", "tools/**/*", "bench/*.py", "examples/*/*", "tests/conftest.py")


def names_in(text: str) -> set[str]:
    return {word for span in re.findall(r"`([^`]+)`", text) for word in re.findall(r"[\w.]+", span)}


def first_column(text: str) -> list[str]:
    return [span for cell in re.findall(r"^\| (.*?) \|", text, re.MULTILINE) for span in re.findall("`(.*?)`", cell)]


def sources(pattern: str) -> str:
    paths = (path for path in REPOSITORY.glob(pattern) if path.is_file() and not path.stem.endswith("_test"))
    return "\n".join(path.read_text(errors="replace") for path in paths)


def mentions() -> Iterator[str]:
    """Each shell command, and whatever the prose has in backticks."""
    for page in PAGES.values():
        yield from page.spans
        yield from (step.text for step in page.steps if step.language == "sh")


@pytest.fixture(scope="module")
def verbs(tmp_path_factory: pytest.TempPathFactory) -> Verbs:
    def explore(words: tuple[str, ...], folder: Path) -> Verbs:
        options, _, below = ingot(*words, "--help", cwd=folder).text.partition("SUBCOMMANDS:")
        found = {words: set(re.findall(r"^ {1,12}(?:-\w, +)?(--[a-z][a-z0-9-]*)", options, re.MULTILINE))}
        for word in re.findall(r"^  ([a-z-]+) ", below, re.MULTILINE):
            found |= explore((*words, word), folder)
        return found

    found = explore((), tmp_path_factory.mktemp("help"))
    assert "--dry-run" in found["table", "retention", "set"]
    return found


def test_the_table_of_verbs_has_them_all(verbs: Verbs) -> None:
    listed = first_column(PAGES["docs/command-line.md"].section("Verbs"))
    leaves = {words for words in verbs if not any(other[:-1] == words for other in verbs if other)}
    assert {tuple(re.match(r"[a-z][a-z-]*( [a-z][a-z-]*)*", entry)[0].split()) for entry in listed} == leaves


def test_every_option_is_in_the_manual(verbs: Verbs) -> None:
    named = {option for page in PAGES.values() for span in page.spans for option in re.findall(OPTION, span)}
    assert set().union(*verbs.values()) - named == set()


def test_every_option_in_the_prose_exists(verbs: Verbs) -> None:
    known = set().union(*verbs.values(), *(re.findall(OPTION, sources(pattern)) for pattern in SCRIPTS))
    spans = [span for page in PAGES.values() for span in page.spans if span.startswith("-")]
    assert {option for span in spans for option in re.findall(OPTION, span)} - known == set()


def test_verbs_are_named_with_options_that_they_have(verbs: Verbs) -> None:
    wrong = []
    for mention in mentions():
        command = re.sub(r"^ingot (--\S+ \S+ )*", "", mention).partition(" -- ")[0].partition("|")[0].partition("#")[0]
        words = tuple(command.split())
        verb = max((verb for verb in verbs if words[: len(verb)] == verb), key=len)
        if verb:
            wrong += [f"{option} in {mention}" for option in set(re.findall(OPTION, command)) - verbs[verb]]
        elif re.match("ingot [a-z]", mention) and words[0] not in ("help", "stream"):  # The latter begins an object.
            wrong.append(mention)
    assert wrong == []


def test_the_table_of_options_names_verbs_that_have_them(verbs: Verbs) -> None:
    rows = re.findall(r"^\| (`-.*?) \| (.*?) \|", PAGES["docs/command-line.md"].section("Options"), re.MULTILINE)
    assert rows
    for options, takers in rows:
        for verb in ["sql", "status", "token list"] if takers == "all" else re.findall("`(.*?)`", takers):
            assert set(re.findall(OPTION, options)) <= verbs[tuple(verb.split())], verb


def test_the_verbs_of_run_are_those_of_its_usage() -> None:
    usage = (REPOSITORY / "run").read_text().partition("Usage:")[2].partition("EOF")[0]
    named = {verb for mention in mentions() for verb in re.findall(r"^\./run ([a-z]+)", mention)}
    assert named == set(re.findall(r"^  ([a-z]+) ", usage, re.MULTILINE))


def test_benchmarks_are_named_as_their_files() -> None:
    scenarios = {path.stem for path in (REPOSITORY / "bench" / "scenarios").glob("[a-z]*.py")}
    assert {name for mention in mentions() for name in re.findall(r"^\./run bench ([a-z_]+)", mention)} <= scenarios
    assert scenarios <= set(first_column(PAGES["bench/README.md"].prose))


def test_system_tables_and_their_columns_are_described(lake: Lake) -> None:
    lake.sql("CREATE TELEMETRY TABLE t")
    prose = PAGES["docs/system-tables.md"].prose
    described = names_in(prose) | set(HEADING.findall(prose))
    tables = sorted(name for name in described if re.fullmatch(r"system\.[a-z_]+", name))
    assert set(re.findall(r'"(system\.[a-z_]+)"', sources("src/storage/catalog/*.cc"))) <= set(tables)
    for table in [*(name for name in tables if name != "system.rates"), "t"]:
        page = PAGES["docs/telemetry.md"].prose + PAGES["docs/sql.md"].section("System columns")
        columns = {row[0] for row in lake.rows(f"DESCRIBE {table}")}
        assert columns - (names_in(page) if table == "t" else described) == set(), table


def test_the_sql_editor_offers_every_system_table() -> None:
    [offered] = re.findall(r"SYSTEM_TABLES = `(.*?)`", sources("web/src/pages/sql/completion.ts"), re.DOTALL)
    assert set(offered.split()) == set(re.findall(r"\bsystem\.([a-z_]+)", PAGES["docs/system-tables.md"].prose))


def test_the_metrics_are_those_of_the_source() -> None:
    listed = set(first_column(PAGES["docs/server.md"].section("Metrics")))
    assert listed == set(re.findall(r'(?:Metric k\w+ = \{|set\()"ingot_(\w+)"', sources("src/*/*/*")))


def test_the_map_has_every_part_in_the_order_of_the_layers() -> None:
    mapped = first_column(PAGES["docs/architecture.md"].section("Parts").partition("| Beside")[0])
    assert set(mapped) == {f"{folder.parent.name}/{folder.name}" for folder in REPOSITORY.glob("src/*/*/")}
    assert mapped == list(PARTS)


def test_the_catalog_is_described_at_its_present_version(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE t")
    with closing(sqlite3.connect(lake.path / "catalog.sqlite")) as catalog:
        tables = catalog.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        names = {name for (name,) in tables}
        (version,) = catalog.execute("SELECT format_version FROM lake").fetchone()
    section = PAGES["docs/architecture.md"].section(f"On-disk format, version {version}")
    assert set(first_column(section.partition("**The catalog**")[2])) == names
