"""Where things are in the checkout."""

import os
from pathlib import Path

BENCH_DIR = Path(__file__).resolve().parent
ROOT = BENCH_DIR.parent
BUILD_DIR = ROOT / "build"
EXAMPLE_DIR = ROOT / "examples" / "cloudrun"
INGOT = Path(os.environ.get("INGOT_BINARY", BUILD_DIR / "release" / "ingot")).resolve()
