"""Where things are in the checkout."""

from pathlib import Path

BENCH_DIR = Path(__file__).resolve().parent
ROOT = BENCH_DIR.parent
BUILD_DIR = ROOT / "build"
EXAMPLE_DIR = ROOT / "examples" / "cloudrun"
INGOT = BUILD_DIR / "release" / "ingot"
