"""How each client's tests are found and started."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from .job import OVERSUBSCRIBE, Command
from .peers import CACHE, CLIENTS, MPICH, OMPI, WORK, compile_mpi, locked, shell
from .suite_run import TIMEOUT, Launcher, SuiteRun

PYTHON = OMPI / "bin/python"
SELF_STARTED_PAIR = Launcher([], 2)
PAIRWISE = {"coll_tuned_use_dynamic_rules": "1", "coll_tuned_alltoallv_algorithm": "pairwise"}
LAZY_WIRE_UP = {"pmix_base_async_modex": "1", "mpi_add_procs_cutoff": "0", "pmix_base_collect_data": "0"}


def ompi(ranks: int, launcher: str = "mpiexec", mca: Mapping[str, str] = {}) -> Launcher:
    options = [word for name, value in mca.items() for word in ("--mca", name, value)]
    return Launcher([OMPI / "bin" / launcher, "-n", str(ranks), *OVERSUBSCRIBE, *options], ranks)


def mpich(ranks: int) -> Launcher:
    return Launcher([MPICH / "bin/mpiexec", "-n", str(ranks)], ranks)


def mpi4py(run: SuiteRun, ranks: int, patterns: tuple[str, ...] = ("test_*.py",)) -> None:
    """One job runs every test; after a crash or a hang a new job takes up the rest."""
    modules = sorted(file.stem for pattern in patterns for file in (WORK / "mpi4py").glob(pattern))

    def attempt(names: list[str]) -> tuple[str, list[dict[str, str]]]:
        plan = Path(tempfile.mkdtemp(dir=run.tmp)) / "plan"
        plan.write_text("\n".join(names))
        argv: Command = [PYTHON, CLIENTS / "mpi4py_rank.py", plan, str(TIMEOUT), *modules]
        wrong = run.job(ompi(ranks), argv, cwd=WORK / "mpi4py", limit=TIMEOUT * 40)
        logs = [Path(f"{plan}.{rank}") for rank in range(ranks)]
        return wrong, [dict(map(str.split, log.read_text().splitlines())) if log.exists() else {} for log in logs]

    wrong, results = attempt([])
    if wrong:
        run.record("start", "failed", wrong)
        return
    todo = run.select(list(results[0]))
    while todo:
        wrong, results = attempt(todo)
        while todo and all(todo[0] in result for result in results):
            name = todo.pop(0)
            run.record(name, min(result[name] for result in results), f"see {run.log}")  # failed < passed < skipped
        if wrong or todo:
            run.record(todo.pop(0) if todo else "finalize", "failed", wrong)


def mpich_tests(run: SuiteRun, area: str) -> None:
    """MPICH's own test lists, less the lines marked slow, huge, expected to fail or needing other settings."""
    with locked("mpich") as top:
        shell(
            f"""export MPICH_CC=gcc
            [ -e config.status ] || ./configure --with-mpi={MPICH} --disable-fortran --disable-cxx CFLAGS='-O1 -w'
            for d in dtpools util {area}; do make -s -j$(nproc) -C $d; done""",
            top,
        )
    lines = (top / area / "testlist").read_text().splitlines()
    if (pool := top / area / "testlist.dtp").exists():  # generated datatypes: one type, two sizes
        lines += re.findall(r".*MPI_DOUBLE:8 arg=-(?:count|sendcnt)=(?:512|65530) .*", pool.read_text())
    unsuitable = re.compile(r"(xfail|mem|timeLimit|resultTest|env)=|_oldapi")
    rows = [line.split("#")[0].split() for line in lines if not unsuitable.search(line)]
    names = [" ".join(row[:2] + [word[4:] for word in row if word.startswith("arg=")]) for row in rows if row]
    for name in run.select(names):
        program, ranks, *arguments = name.split()
        argv: Command = [f"LD_LIBRARY_PATH={MPICH}/lib", top / area / program, *arguments]
        run.case(name, mpich(int(ranks)), argv, expect="No [Ee]rrors")


def combinations(*choices: list[str]) -> list[str]:
    return [" ".join(filter(None, words)) for words in product(*choices)]


def shmem(run: SuiteRun) -> None:
    compile_mpi(OMPI, ["shmem.c"], run.tmp / "shmem", compiler="oshcc")
    tests = ["putget", "fence", "atomics", "lock", "context", "pointer", "reduce"]
    for name in run.select(combinations(tests, ["heap mmap", "heap ucx", "static mmap"])):
        test, place, heap = name.split()
        run.case(name, ompi(3, "oshrun"), [f"OMPI_MCA_sshmem={heap}", "./shmem", test, place])


def scale(run: SuiteRun) -> None:
    for name in run.select(combinations(["ompi", "mpich"], ["8", "32", "64"])):
        mpi, ranks = name.split()
        compile_mpi(CACHE / mpi, ["scale.c"], run.tmp / "scale")
        launcher = ompi(int(ranks)) if mpi == "ompi" else mpich(int(ranks))
        run.case(name, launcher, ["./scale"], expect=f"{ranks} ranks agree", limit=TIMEOUT * 3)


def users(run: SuiteRun) -> None:
    """Jobs of the kinds that have hung, crashed or died in silence for UCX's users."""
    seed = os.environ.get("SEED", "1")
    jobs = [
        "hello 8 rc",
        "hello 8 dc_mlx5,ud",
        "alltoallv 8 10000",
        "alltoallv 280 20",
        "reduce 3 2056",
        "reduce 144 8",
    ]
    for name in run.select(jobs):
        program, ranks, argument = name.split()
        compile_mpi(OMPI, [f"{program}.c"], run.tmp / program)
        began, agreed = time.monotonic(), f"{ranks} ranks agree"
        if program == "hello":
            reason = f"rucx ERROR .*UCX_TLS={argument}\\b.*no transport"
            run.refusal(name, ompi(int(ranks)), [f"UCX_TLS={argument}", "./hello"], reason)
        elif program == "alltoallv":
            launcher = ompi(int(ranks), mca=PAIRWISE | LAZY_WIRE_UP)
            run.case(f"{name} with SEED={seed}", launcher, ["./alltoallv", argument, seed], agreed, TIMEOUT * 20)
        else:
            run.case(name, ompi(int(ranks)), ["./reduce", argument], agreed, TIMEOUT * 20)
        print(f"{name}: {time.monotonic() - began:.0f} s", flush=True)


def iodemo(run: SuiteRun) -> None:
    for name in run.select(combinations(["-d 8:4096", "-d 1:1048576"], ["", "-A"], ["", "-z", "-k 4096"])):
        port = str(13370 + run.jobs)  # stock listeners cannot take a port that was just used
        argv: Command = [PYTHON, CLIENTS / "iodemo.py", OMPI / "bin/io_demo", *name.split(), "-p", port]
        run.case(name, SELF_STARTED_PAIR, argv)


def ucxx(run: SuiteRun) -> None:
    apis, modes = ["tag", "stream", "am", "multi"], ["polling", "thread", "thread-polling", "blocking"]
    for name in run.select(combinations(apis, modes)):
        run.case(name, SELF_STARTED_PAIR, [f"PYTHONPATH={WORK}/ucxx", PYTHON, CLIENTS / "ucxx_pair.py", *name.split()])


def ucc(run: SuiteRun) -> None:
    os.environ.update(OMPI_MCA_coll_ucc_enable="1", OMPI_MCA_coll_ucc_priority="100", UCC_TLS="ucp,self")
    mpi4py(run, 3, ("test_cco_buf.py", "test_cco_vec.py", "test_cco_nb_buf.py"))  # test_cco_nb_vec fails on stock


@dataclass
class Suite:
    body: Callable[[SuiteRun], None]
    required_calls: list[str]
    download: str | None = None
    listens: bool = False


SUITES = {
    "mpi4py-2": Suite(partial(mpi4py, ranks=2), ["tag", "rma", "amo"], "mpi4py"),
    "mpi4py-3": Suite(partial(mpi4py, ranks=3), ["tag", "rma", "amo"], "mpi4py"),
    "ucc": Suite(ucc, ["ucc", "tag"], "mpi4py"),
    "shmem": Suite(shmem, ["rma", "amo"]),
    "scale": Suite(scale, ["tag"]),
    "users": Suite(users, ["tag"]),
    "iodemo": Suite(iodemo, ["tag", "am"], listens=True),
    "ucxx": Suite(ucxx, ["tag", "am"], "ucxx", listens=True),
    **{
        f"mpich-{area}": Suite(partial(mpich_tests, area=area), ["tag"], "mpich")
        for area in ("pt2pt", "rma", "coll", "datatype")
    },
}
