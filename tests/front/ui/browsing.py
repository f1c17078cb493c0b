"""Drives the web pages in headless Chromium."""

import csv
import os
from urllib.parse import parse_qs, urlencode

import pytest
from playwright.sync_api import ConsoleMessage, Locator, Page, expect

from serving import Server
from system_programs import find_program

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
MARKUP = "<img src=x onerror=alert(1)><b>'\"--"


def find_chromium() -> str:
    """INGOT_CHROMIUM, or one on PATH. Root gets Debian's if there is none."""
    if named := os.environ.get("INGOT_CHROMIUM"):
        return named
    if path := find_program("chromium", *BROWSERS):
        return path
    pytest.fail(
        "the UI's tests need Chromium: install it (on Debian, `sudo apt-get install chromium`), name its program in "
        "INGOT_CHROMIUM, or leave them out with `./run test --ignore tests/front/ui`",
        pytrace=False,
    )


class Tab:
    """A browser's tab. It notes what no page may do: throw, break the security policy, or reach another server."""

    def __init__(self, page: Page, faults: list[str] | None = None, origins: list[str] | None = None) -> None:
        self.page = page
        self.faults = [] if faults is None else faults
        self._origins = [] if origins is None else origins
        page.on("pageerror", lambda error: self.faults.append(f"uncaught: {error}"))
        page.on("dialog", lambda dialog: (self.faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("console", self._on_console)
        page.on("request", lambda request: self._on_request(request.url))

    def _on_console(self, message: ConsoleMessage) -> None:
        # The browser logs each refused query, and the pages show those themselves.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(f"console: {message.text}")

    def _on_request(self, url: str) -> None:
        if not url.removeprefix("blob:").startswith(tuple(self._origins)):
            self.faults.append(f"request to {url}")

    def open(self, server: Server, view: str = "", /, **params: str) -> None:
        self._origins.append(f"{server.url}/")
        self.page.goto(f"{server.url}/#/{view}?{urlencode(params)}" if view else f"{server.url}/")

    def param(self, name: str) -> str | None:
        return parse_qs(self.page.url.partition("?")[2]).get(name, [None])[0]

    def rows(self, grid: str = "Rows") -> Locator:
        """Those in sight."""
        return self.page.get_by_role("grid", name=grid).get_by_role("rowgroup").get_by_role("row")

    def total(self) -> Locator:
        """Explore's count of the rows that match."""
        return self.page.locator(".summary").get_by_role("status")

    def section(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def panel(self, title: str) -> Locator:
        return self.page.get_by_role("complementary", name=title, exact=True)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name: str) -> Locator:
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label: str) -> Locator:
        return self.page.get_by_role("textbox", name=label, exact=True)

    def enter(self, label: str, text: str) -> None:
        self.field(label).fill(text)
        self.field(label).press("Enter")

    def cells(self, within: Locator | None = None) -> Locator:
        """Those of listings."""
        return (within or self.page).get_by_role("cell")

    def another(self, url: str) -> "Tab":
        """A new tab of the same browser, at an address that was copied."""
        other = Tab(self.page.context.new_page(), self.faults, self._origins)
        other.page.goto(url)
        return other

    def save_csv(self, within: Locator | None = None) -> list[list[str]]:
        with self.page.expect_download() as download:
            (within or self.page).get_by_role("button", name="CSV", exact=True).click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    def drawn_at(self, share: float) -> bool:
        """Whether the chart has a coloured line at this share of its width."""
        return self.page.locator(".u-over").evaluate(
            """(over, share) => {
              const canvas = over.parentElement.querySelector("canvas");
              const x = (over.offsetLeft + share * over.clientWidth) * devicePixelRatio;
              const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
              return data.some((red, at) => at % 4 === 0 && data[at + 3] > 128 && Math.abs(red - data[at + 2]) > 60);
            }""",
            share,
        )

    def run_sql(self, text: str) -> None:
        self.field("SQL").press("Control+a")
        self.page.keyboard.insert_text(text)
        self.button("Run").click()


def is_whole(element: Locator) -> bool:
    """Whether all of its text is in sight, with no ellipsis."""
    return element.evaluate("(element) => element.scrollWidth <= element.clientWidth")


def rows_text(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def assert_nothing_became_an_element(tab: Tab) -> None:
    expect(tab.page.locator("main")).to_contain_text(MARKUP)
    assert tab.page.locator("main").locator("img, b, script").count() == 0
