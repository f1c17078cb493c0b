"""Install conda-forge packages into a prefix, on a machine that has no micromamba, mamba or conda."""

import argparse
import asyncio
import sys
from pathlib import Path

import rattler


async def install(specs: list[str], prefix: Path, cache: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
        add_pip_as_python_dependency=True,  # As the other installers do.
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=sys.stderr.isatty())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True, help="where downloads are kept")
    parser.add_argument("specs", nargs="+", metavar="NAME=VERSION")
    args = parser.parse_args()
    asyncio.run(install(args.specs, args.prefix, args.cache))


if __name__ == "__main__":
    main()
