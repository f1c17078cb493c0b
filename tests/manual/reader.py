"""Follows a page from top to bottom as its reader would, in a folder that looks like a built checkout."""

import re
import shutil
import socket
import sys
from collections import deque
from pathlib import Path

from harness import BINARY, REPOSITORY, Lake, environment, wait_until
from local_cluster.servers import free_port
from manual.not_run import entry_for
from manual.pages import Page, Step
from manual.shell import Job, Shell
from manual.transcript import Transcript
from otlp_clients import installed

SHOWN_FOLDER = "/srv/demo"
DEFAULT_PORTS = {"INGOT_HTTP_PORT": 4318, "INGOT_GRPC_PORT": 4317, "INGOT_PG_PORT": 5433}
INTERPRETERS = {"sql": "ingot sql --format csv", "python": "python3 -"}
SERVES = re.compile(r"^\S*ingot (--\S+ \S+ )*serve\b")
NEVER_ENDS = re.compile(rf"{SERVES.pattern}|^ingot tail |--watch\b|--live\b")
IN_BACKGROUND = re.compile(r" &( +#.*)?$")
HOST = re.compile(r"(?:(?:https?|postgresql)://(?:[^\s/@]*@)?|\bhost=|--listen |psql -h )([\w.-]+)")
STOPPED = (0, 128 + 15)


class Reader:
    """A page's commands run as they are written, but for `swap`. Its server gets free ports for the usual ones."""

    def __init__(self, page: Page, lake: Lake, home: Path) -> None:
        self.lake = lake
        self.transcript = Transcript()
        self.shown_paths = {str(lake.folder): SHOWN_FOLDER}
        self.jobs: list[Job] = []
        self._steps = deque(step for step in page.steps if not entry_for(step))
        self._swaps: dict[str, str] = {}
        self._ports = {usual: free_port() for usual in DEFAULT_PORTS.values()}
        self.url = f"http://localhost:{self._ports[4318]}"

        program = lake.folder / "build" / "release" / "ingot"
        program.parent.mkdir(parents=True)
        program.symlink_to(BINARY)
        for folder in ("examples", "python"):
            shutil.copytree(REPOSITORY / folder, lake.folder / folder, ignore=shutil.ignore_patterns("__pycache__"))
        # Otherwise curl exits with 0 on a refusal, and draws its progress.
        (home / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\n")
        (home / "bin").mkdir()
        (home / "bin" / "curl").symlink_to(installed("curl") / "runtime" / "bin" / "curl")
        path = f"{program.parent}:{home / 'bin'}:{Path(sys.executable).parent}:{environment()['PATH']}"
        ports = {name: str(self._ports[usual]) for name, usual in DEFAULT_PORTS.items()}
        settings = {"HOME": str(home), "CURL_HOME": str(home), "PATH": path, "no_proxy": "localhost,127.0.0.1"}
        self._shell = Shell(lake.folder, home, environment(ports | settings))

    def swap(self, written: str, real: str) -> None:
        """For what a page can only make up, such as a host."""
        assert any(written in step.text for step in self._steps), f"no command has {written}"
        self._swaps[written] = real

    def type(self, command: str) -> str:
        """Runs a command that the page takes for granted."""
        return self._run(Step("the test", "set-up", "sh", command))

    def read_up_to(self, words: str) -> None:
        """Stops before the next command that has these words."""
        while words not in self._steps[0].text:
            self._run(self._steps.popleft())

    def read_through(self, words: str) -> str:
        """Stops after it, and returns its output."""
        self.read_up_to(words)
        return self._run(self._steps.popleft())

    def finish(self) -> None:
        while self._steps:
            self._run(self._steps.popleft())
        self.stop_jobs()

    def stop_jobs(self) -> None:
        while self.jobs:
            job = self.jobs.pop()
            assert self._shell.stop(job) in STOPPED, job.output

    def close(self) -> None:
        self._shell.close()

    def _run(self, step: Step) -> str:
        command = self._localised(step.text)
        if step.language != "sh":
            assert step.language in INTERPRETERS, f"nothing runs this block, and not_run.py does not list it: {step}"
            command = f"{INTERPRETERS[step.language]} <<'END_OF_BLOCK'\n{command}\nEND_OF_BLOCK"
        elif NEVER_ENDS.search(command) or IN_BACKGROUND.search(command):
            self._start(command)
            return ""
        status, output = self._shell.run(command)
        is_shown_to_fail = re.search("^error: ", step.shown or "", re.MULTILINE)
        assert status == 0 or is_shown_to_fail, f"{step}\nexited with {status}:\n{output}"
        if step.shown is not None:
            for path, shown in self.shown_paths.items():
                output = output.replace(path, shown)
            difference = self.transcript.difference(step.shown, output)
            assert not difference, f"{step}\n{difference}\n\nIt printed:\n{output}"
        return output

    def _localised(self, command: str) -> str:
        for written, real in self._swaps.items():
            command = command.replace(written, real)
        command = re.sub(r"\b(4317|4318|5433)\b", lambda usual: str(self._ports[int(usual[0])]), command)
        foreign = set(HOST.findall(command)) - {"localhost", "127.0.0.1"}
        assert not foreign, f"the page's test must swap {foreign} for a server of its own in: {command}"
        return self.transcript.with_real_tids(command)

    def _start(self, command: str) -> None:
        if SERVES.search(command):
            self.stop_jobs()
        job = self._shell.start(command if IN_BACKGROUND.search(command) else f"{{ exec {command}\n}} &")
        self.jobs.append(job)
        if SERVES.search(command):
            wait_until(lambda: self._listens(job))

    def _listens(self, server: Job) -> bool:
        assert self._shell.is_running(server), server.output
        with socket.socket() as http, socket.socket() as pg:
            return not any(probe.connect_ex(("127.0.0.1", self._ports[n])) for probe, n in ((http, 4318), (pg, 5433)))
