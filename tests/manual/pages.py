"""Reads the Markdown files: their fenced blocks, the commands in those, and their prose."""

import functools
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import REPOSITORY

FOLDERS = ("bench", "docs", "examples", "python")
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
SHELLS = ("sh", "bash", "console")
# Grammars, diagrams and output.
NOT_COMMANDS = "text"


@dataclass(frozen=True)
class Step:
    """A shell command, or a whole block in another language. Only a `console` block shows output."""

    page: str
    heading: str
    language: str
    text: str
    shown: str | None = None

    def __str__(self) -> str:
        return f"{self.page}, under {self.heading!r}:\n{self.text}"


@dataclass(frozen=True)
class Page:
    name: str

    @property
    def path(self) -> Path:
        return REPOSITORY / self.name

    @functools.cached_property
    def text(self) -> str:
        return self.path.read_text()

    @functools.cached_property
    def prose(self) -> str:
        return FENCE.sub("", self.text)

    @property
    def spans(self) -> list[str]:
        """What the prose has in backticks."""
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    @property
    def anchors(self) -> set[str]:
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in HEADING.findall(self.prose)}

    def section(self, heading: str) -> str:
        """The text from that heading to the next."""
        parts = HEADING.split(self.prose)
        return parts[parts.index(heading) + 1]

    @functools.cached_property
    def steps(self) -> list[Step]:
        steps = []
        for block in FENCE.finditer(self.text):
            heading = HEADING.findall(FENCE.sub("", self.text[: block.start()]))[-1]
            language = block["language"]
            lines = [line.removeprefix(block["indent"]) for line in block["text"].splitlines()]
            if language in SHELLS:
                commands = _transcript(lines) if language == "console" else _script(lines)
                steps += [Step(self.name, heading, "sh", *command) for command in commands]
            elif language != NOT_COMMANDS or any(line.startswith(("$ ", "ingot ", "./run ")) for line in lines):
                steps.append(Step(self.name, heading, language, "\n".join(lines)))
        return steps


def _is_complete(command: str) -> bool:
    checked = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True, check=False)
    # An open here-document is only a warning.
    return not command.endswith("\\") and not checked.stderr


def _take_command(lines: list[str]) -> str:
    command = lines.pop(0)
    while not _is_complete(command):
        assert lines, f"the block ends within the command {command}"
        command += "\n" + lines.pop(0)
    return command


def _script(lines: list[str]) -> Iterator[tuple[str, None]]:
    while lines:
        if (command := _take_command(lines)) and not command.startswith("#"):
            yield command, None


def _transcript(lines: list[str]) -> Iterator[tuple[str, str]]:
    while lines:
        assert lines[0].startswith("$ "), f"a console block begins without a prompt: {lines[0]}"
        lines[0] = lines[0].removeprefix("$ ")
        command, shown = _take_command(lines), ""
        while lines and not lines[0].startswith("$ "):
            shown += lines.pop(0) + "\n"
        yield command, shown


def _find_pages() -> dict[str, Page]:
    paths = [*REPOSITORY.glob("*.md"), *(path for folder in FOLDERS for path in (REPOSITORY / folder).rglob("*.md"))]
    return {name: Page(name) for name in sorted(str(path.relative_to(REPOSITORY)) for path in paths)}


PAGES = _find_pages()
