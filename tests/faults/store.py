"""Builds and controls store_faults.c."""

import glob
import subprocess
import sys
from pathlib import Path

from harness import Lake, wait_until

# What a fault can hit. A stream's folder is synced after the rename, when the object can already be read.
STREAM_OBJECTS = "streams/*/*"
STREAM_FOLDERS = "streams/*"
SEGMENTS = "tables/*/*"


def build_library(folder: Path) -> Path:
    compiler = Path(sys.prefix) / "bin" / "x86_64-conda-linux-gnu-gcc"
    source, library = Path(__file__).with_name("store_faults.c"), folder / "store_faults.so"
    subprocess.run([compiler, "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", library, source], check=True)
    return library


class FaultyStore:
    """Faults in one lake's storage, for the processes that are given `env`."""

    def __init__(self, lake: Lake, library: Path) -> None:
        self._lake = lake
        self._controls = lake.folder / "faults"
        self._controls.mkdir()
        self.env = {"LD_PRELOAD": str(library), "STORE_FAULTS": str(self._controls)}

    def stall(self, pattern: str) -> None:
        self._begin("stall", pattern)

    def fail(self, pattern: str) -> None:
        self._begin("fail", pattern)

    def wait_until_met(self) -> None:
        wait_until((self._controls / "met").exists)

    def mend(self) -> None:
        for name in ("stall", "fail", "met"):
            (self._controls / name).unlink(missing_ok=True)

    def _begin(self, fault: str, pattern: str) -> None:
        (self._controls / fault).write_text(f"{glob.escape(str(self._lake.path))}/{pattern}")
