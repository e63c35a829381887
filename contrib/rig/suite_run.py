"""One run of a client's suite: which tests it picks, the jobs that it starts, and its totals."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from .job import SHARED_MEMORY, Command, foreign_libraries, read_watch, run_job, ucx_libraries
from .peers import CLIENTS

TIMEOUT = int(os.environ.get("TIMEOUT", 30))
GIVE_UP = 15  # crashed or hung jobs, after which the remaining tests fail without running


@dataclass
class Launcher:
    command: Command
    ranks: int


@dataclass
class SuiteRun:
    suite: str
    transport: str
    listens: bool  # it connects over TCP, whatever the transport
    libdir: Path
    tmp: Path
    jobs: int = 0
    dead_jobs: int = 0
    totals: Counter[str] = field(default_factory=Counter)
    lanes: set[str] = field(default_factory=set)
    calls: Counter[str] = field(default_factory=Counter)

    @property
    def log(self) -> Path:
        """The latest job's."""
        return self.tmp / f"{self.jobs}.log"

    def record(self, name: str, status: str, why: str = "") -> None:
        self.totals[status] += 1
        if status == "failed":
            print(f"FAIL {name}: {why}", flush=True)

    def select(self, names: list[str]) -> list[str]:
        """Applies ONLY, and counts the tests of known.txt as skipped."""
        rows = [line.split("#")[0].split(None, 2) for line in (CLIENTS / "known.txt").read_text().splitlines()]
        known = [r[2].strip() for r in rows if r and fnmatch(self.suite, r[0]) and fnmatch(self.transport, r[1])]
        names = [name for name in names if fnmatch(name, os.environ.get("ONLY", "*"))]
        chosen = [name for name in names if os.environ.get("KNOWN") or not any(fnmatch(name, k) for k in known)]
        self.totals["skipped"] += len(names) - len(chosen)
        return chosen

    def job(self, launcher: Launcher, argv: Command, cwd: Path | None = None, limit: int = TIMEOUT) -> str:
        """Runs argv, which may start with NAME=VALUE words, in every rank. Returns what was wrong, or ''."""
        if self.dead_jobs >= GIVE_UP and not os.environ.get("KNOWN"):
            return "not run after too many dead jobs"
        self.jobs += 1
        watch = self.log.with_suffix(".watch")
        watch.touch()
        preload = ":".join(map(str, [self.tmp / "watch.so", *ucx_libraries(self.libdir)]))
        command = [*launcher.command, "env", f"LD_PRELOAD={preload}", f"RUCX_WATCH={watch}", *argv]
        wrong = run_job(command, self.log, cwd or self.tmp, limit)
        self.dead_jobs += bool(wrong)

        processes = read_watch(watch)
        foreign = {library for process in processes for library in foreign_libraries(process, self.libdir)}
        lanes = {lane for process in processes for lane in process.lanes}
        self.lanes |= lanes
        for process in processes:
            self.calls += process.calls
        forbidden = SHARED_MEMORY if self.transport == "tcp" else set() if self.listens else {"tcp"}
        if foreign:
            wrong = f"mapped {min(foreign)}"
        elif lanes & forbidden:
            wrong = f"used transports {sorted(lanes)}"
        elif not wrong and sum(process.calls["worker"] > 0 for process in processes) < launcher.ranks:
            wrong = "a rank ran without a UCP worker"
        return wrong and f"{wrong} ({self.log})"

    def case(self, name: str, launcher: Launcher, argv: Command, expect: str = "", limit: int = TIMEOUT) -> None:
        self.judge(name, self.job(launcher, argv, limit=limit), expect)

    def refusal(self, name: str, launcher: Launcher, argv: Command, reason: str) -> None:
        """A job that must fail by itself, and print the reason."""
        wrong = self.job(launcher, argv) or f"the job succeeded ({self.log})"
        self.judge(name, "" if wrong.startswith("exit status 1 ") else wrong, reason)

    def judge(self, name: str, wrong: str, expect: str) -> None:
        if not wrong and not re.search(expect, output := self.log.read_text(errors="replace")):
            wrong = f"output lacks {expect!r}: {output[-300:]}"
        self.record(name, "failed" if wrong else "passed", wrong)

    def check_evidence(self, required_calls: list[str]) -> None:
        for kind in required_calls:
            if not self.calls[kind]:
                self.record("evidence", "failed", f"no {kind} call was seen")
        if not self.lanes & ({"tcp"} if self.transport == "tcp" else SHARED_MEMORY):
            self.record("evidence", "failed", f"no endpoint reported a {self.transport} lane")
