"""The example's story of a wrong task, a wrong file and a backup runs, and leaves the lakes that it promises."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from harness import BINARY, CLOUDRUN, TIMEOUT_SECONDS, Lake, environment, ingot


def test_story_repairs_all_three_mishaps(lake: Lake) -> None:
    story = subprocess.run(
        [CLOUDRUN / "story.sh", BINARY, lake.folder, "--scale", "0.4", "--hours", "3"],
        env=environment({"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert story.returncode == 0, story.stdout + story.stderr

    files = sorted((lake.folder / "logs" / "stderr").rglob("*.json"))
    entries = [json.loads(line) for path in files for line in path.read_bytes().splitlines()]
    first_day = [entry for entry in entries if entry["timestamp"].startswith("2026-03-01")]
    as_text = sum("textPayload" in entry for entry in first_day)
    assert 0.7 < as_text / len(first_day) < 0.8
    counted = [int(count) for count in re.findall(r"ops.failures counts (\d+)", story.stdout)]
    assert counted == [as_text, len(first_day)]

    right_total, wrong_total = map(int, re.findall(r"The invoices total (\d+)", story.stdout))
    assert wrong_total > right_total
    assert lake.value("SELECT sum(amount_micros) FROM billing.invoices WHERE day = '2026-03-01'") == right_total

    messages = (entry.get("textPayload") or entry["jsonPayload"]["message"] for entry in entries)
    causes = Counter(message.rpartition(": ")[2] for message in messages)
    for folder in ("lake", "backup"):
        select = "SELECT cause, times FROM ops.failures"
        rows = ingot("--lake", folder, "sql", "--format", "json", select, cwd=lake.folder).json()
        assert {row["cause"]: row["times"] for row in rows} == causes
    assert lake.value("SELECT count(*) FROM system.service_tracker WHERE service = 'merge'") > 0
