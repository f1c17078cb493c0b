"""Adds the libraries and their notices to an installation, and prints the paths of the new files within it."""

import argparse
import sys
from pathlib import Path

from bundling import libraries, notices
from bundling.errors import BundlingError
from bundling.packages import headers_included, packages_owning


def bundle(args: argparse.Namespace) -> list[Path]:
    needed = libraries.needed_by(args.binaries, args.toolchain)
    packages = packages_owning([*needed, *headers_included(args.sources, args.toolchain)], args.toolchain)
    notices_file = args.root / "share/ingot/THIRD_PARTY_NOTICES.txt"
    notices_file.write_text(notices.compose(packages, args.toolchain, args.duckdb_licences, args.web_pack), "utf-8")
    return [notices_file, *(libraries.install(path, args.root / "lib/ingot", args.toolchain) for path in needed)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bundling", description=__doc__)
    for option in ("--toolchain", "--sources", "--web-pack", "--duckdb-licences", "--root"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("binaries", type=Path, nargs="+", help="the program and its modules, where they were built")
    args = parser.parse_args()
    try:
        for path in bundle(args):
            print(path.relative_to(args.root))
    except (BundlingError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
