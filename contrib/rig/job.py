"""Running one job with a deadline, and reading what clients/watch.c saw in its processes."""

import contextlib
import os
import signal
import subprocess
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Command = Sequence[str | Path]

SHARED_MEMORY = {"shm", "sysv", "posix", "cma"}  # as ucp_ep_query names them: rucx's, then stock UCX's
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
OVERSUBSCRIBE = ["--map-by", ":oversubscribe", "--bind-to", "none"]


@dataclass
class Process:
    host: str = ""
    libraries: set[Path] = field(default_factory=set)
    lanes: dict[str, set[str]] = field(default_factory=dict)  # the endpoints that used each
    calls: Counter[str] = field(default_factory=Counter)


def read_watch(file: Path) -> list[Process]:
    processes: dict[str, Process] = defaultdict(Process)
    for line in file.read_text().splitlines():
        pid, kind, value = line.split(" ", 2)
        process = processes[pid]
        if kind == "host":
            process.host = value
        elif kind == "lib":
            process.libraries.add(Path(value))
        elif kind == "lane":
            lane, endpoint = value.split()
            process.lanes.setdefault(lane, set()).add(endpoint)
        else:
            process.calls[kind] += int(value)
    return list(processes.values())


def ucx_libraries(folder: Path) -> list[Path]:
    return [(folder / f"lib{name}.so.0").resolve() for name in ("ucp", "uct", "ucs", "ucm")]


def rucx_library(folder: Path) -> Path:
    return (folder / "librucx.so.0").resolve()


def foreign_libraries(process: Process, folder: Path) -> set[Path]:
    return process.libraries - {*ucx_libraries(folder), rucx_library(folder)}


def run_job(command: Command, log: Path, cwd: Path, limit: int, env: Mapping[str, str] | None = None) -> str:
    """Returns what was wrong with its end, or ''."""
    with open(log, "w") as out:
        job = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True
        )
    try:
        return f"exit status {job.returncode}" if job.wait(limit) else ""
    except subprocess.TimeoutExpired:
        return f"no end after {limit} s"
    finally:
        for number in signal.SIGTERM, signal.SIGKILL:  # the launcher passes TERM on to its ranks
            if job.poll() is None:
                os.killpg(job.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    job.wait(5)
