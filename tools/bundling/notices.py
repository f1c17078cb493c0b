"""Composes THIRD_PARTY_NOTICES.txt."""

import io
from collections.abc import Iterator
from pathlib import Path

from bundling.errors import BundlingError
from bundling.packages import Package, all_packages

PUBLIC_DOMAIN = "blessing"  # SQLite's, which has no text that must be passed on.
# GCC's packages have the text of their exception, and not of the licence that it modifies.
PACKAGE_WITH_GPL_3 = "readline"

INTRODUCTION = f"""\
Third-party software in Ingot

The libraries in lib/ingot, other than libingot_*.so, are conda-forge's builds of the packages listed here. The only
change to them is to the folders in which they look for settings, certificates and plug-ins. Packages that have no
library there are compiled into the program. The licence "{PUBLIC_DOMAIN}" means the public domain.

Those under the LGPL are unchanged, and are loaded when the program runs. You may replace their files with your own
builds, and may reverse-engineer the program to debug such a change. For each package under the GPL or LGPL, its section
gives the source, and the recipe with the patches that it was built with.
"""


def compose(packages: list[Package], toolchain: Path, duckdb_licences: Path, web_pack: Path) -> str:
    listing = "".join(f"{package.name:<34}{package.version:<14}{package.licence}\n" for package in packages)
    sections = [INTRODUCTION, listing]
    first_with: dict[str, str] = {}
    for package in packages:
        sections.append(_heading(f"{package.name} {package.version}: {package.licence}"))
        sections.extend(_terms_of(package, toolchain, first_with))
    sections += [_heading("Code that DuckDB embeds"), *_duckdb_terms(duckdb_licences)]
    sections += [_heading("The web UI's packages and fonts"), _web_terms(web_pack)]
    return "\n".join(sections)


def _heading(title: str) -> str:
    return f"{'=' * 120}\n{title}\n{'=' * 120}\n"


def _text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace").strip("\n") + "\n"


def _terms_of(package: Package, toolchain: Path, first_with: dict[str, str]) -> Iterator[str]:
    """A text is given in full once; `first_with` has the package that it was given for."""
    files = package.licence_files(toolchain)
    if not files and package.licence != PUBLIC_DOMAIN:
        raise BundlingError(f"{package.name} has no licence file in {package.info}")
    if "GPL" in package.licence:
        yield f"Source: {package.source_url()}\nRecipe: {package.recipe_url()}\n"
    if package.licence.startswith("GPL-3.0"):
        lender = next((other for other in all_packages(toolchain) if other.name == PACKAGE_WITH_GPL_3), None)
        if lender is None:
            raise BundlingError(f"the GPL's text comes from {PACKAGE_WITH_GPL_3}, which {toolchain} lacks")
        files += lender.licence_files(toolchain)
    for text, path in {_text(path): path for path in files}.items():
        first = first_with.setdefault(text, package.name)
        yield f"-- {path.name}\n\n{text}" if first == package.name else f"-- {path.name}: as for {first}, above\n"


def _duckdb_terms(folder: Path) -> list[str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    if not files:
        raise BundlingError(f"the licences of DuckDB's parts are not in {folder}; run `./run setup`")
    return [f"-- {path.relative_to(folder)}\n\n{_text(path)}" for path in files]


def _web_terms(web_pack: Path) -> str:
    """The page that the UI itself serves. web/tools/pack.ts describes the pack."""
    with web_pack.open("rb") as pack:
        while header := pack.readline():
            path, _, _, size, gzipped_size = header.split(b"\t")
            if path == b"/licenses.txt":
                return pack.read(int(size)).decode()
            pack.seek(int(size) + int(gzipped_size), io.SEEK_CUR)
    raise BundlingError(f"{web_pack} has no /licenses.txt")
