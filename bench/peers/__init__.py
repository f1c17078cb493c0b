"""The loaders that the silver scenario compares, Ingot among them.

Each module has `load_day(logs: Path, scratch: Path) -> dict[str, CpuTime]`. It turns each stream's hourly files into
typed rows under the empty folder `scratch`, checks the result, and returns what each stream cost.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class CpuTime:
    work_seconds: float
    startup_seconds: float
