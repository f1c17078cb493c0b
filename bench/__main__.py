"""Measure the release build against its targets. Exits 1 if a result is wrong or a target is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import machine, scenarios
from bench.discovery import modules_in
from bench.paths import BUILD_DIR
from bench.process import BenchmarkError


def main() -> int:
    available = modules_in(scenarios)
    summaries = [f"  {name:11}{(module.__doc__ or '').splitlines()[0]}" for name, module in available.items()]
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="\n".join(["scenarios:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the scenarios to run (default: all)")
    names = parser.parse_args().names or list(available)
    if unknown := [name for name in names if name not in available]:
        parser.error(f"no scenario {', '.join(unknown)}; there are {', '.join(available)}")

    print(machine.describe())
    all_met = True
    for name in names:
        print(f"\n== {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix=f"bench-{name}-", dir=BUILD_DIR) as scratch:
            try:
                all_met &= available[name].run(Path(scratch).resolve())
            except BenchmarkError as error:
                print(f"error: {error}", file=sys.stderr)
                all_met = False
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
