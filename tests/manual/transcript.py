"""Compares a command's output with what a page shows of it."""

import difflib
import re

TID = r"\b[0-9a-f]{32}\b"
OMITTED = "…"

DURATION = r"\b\d+(\.\d+)?(ms|s|m)\b"
CLOCK = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?"
DOLLARS = r"\$\d[\d.]*"
SIZE = r"\b\d[\d.]* [kM]?B\b"


class Transcript:
    """Ignores the widths of columns. A line of only `…` stands for any lines, and a tid for one real tid throughout."""

    def __init__(self) -> None:
        self.varying: list[str] = []  # Patterns of what differs between runs.
        self.in_any_order = False
        self._real_tids: dict[str, str] = {}

    def with_real_tids(self, text: str) -> str:
        return re.sub(TID, lambda tid: self._real_tids.get(tid[0], tid[0]), text)

    def difference(self, shown: str, output: str) -> str:
        """Empty if they agree."""
        expected, found = self._lines(shown), self._lines(output)
        pattern = "".join(
            r"(?:.*\n)*?" if line == OMITTED else f"({TID})".join(map(re.escape, re.split(TID, line))) + "\n"
            for line in expected
        )
        if not (match := re.fullmatch(pattern, "".join(f"{line}\n" for line in found))):
            return "\n".join(difflib.unified_diff(expected, found, "shown", "printed", lineterm=""))
        for tid, real in zip(re.findall(TID, "\n".join(expected)), match.groups(), strict=True):
            if self._real_tids.setdefault(tid, real) != real:
                return f"{tid} stands for two runs"
        return ""

    def _lines(self, text: str) -> list[str]:
        for pattern in self.varying:
            text = re.sub(pattern, "*", text, flags=re.MULTILINE)
        lines = [re.sub(r"(?<!\S)-+(?!\S)", "-", " ".join(line.split())) for line in text.strip().splitlines()]
        return sorted(lines) if self.in_any_order else lines
