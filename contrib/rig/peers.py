"""The stock clients, and the downloads that their test suites need."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

CONTRIB = Path(__file__).resolve().parents[1]
CLIENTS = CONTRIB / "clients"
CACHE = Path(os.environ.get("RUCX_CACHE") or Path.home() / ".cache/rucx").resolve()
WORK, OMPI, MPICH = CACHE / "mpi-suite", CACHE / "ompi", CACHE / "mpich"

# Each runs once, in an empty folder of its name.
DOWNLOADS = {
    "mpi4py": f"""
        {OMPI}/bin/python -m pip -q download --no-deps --no-binary mpi4py --no-build-isolation mpi4py==4.1.2
        tar xf mpi4py-*.tar.gz --strip-components=2 --wildcards 'mpi4py-4.1.2/test'""",
    "mpich": """
        mkdir -p apt/lists/partial apt/parts
        sed 's/^Types:.*/Types: deb-src/' /etc/apt/sources.list.d/debian.sources > apt/parts/src.sources
        apt="apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=$PWD/apt/parts
            -o Dir::State::Lists=$PWD/apt/lists -o Dir::Cache=$PWD/apt -o APT::Sandbox::User=$(id -un)"
        $apt update; $apt source --download-only mpich
        tar xf mpich_4.0.2.orig.tar.xz --strip-components=3 mpich-4.0.2/test/mpi; rm -r apt mpich_*""",
    "ucxx": f"{OMPI}/bin/python -m pip -q install --target . --no-deps ucxx-cu12==0.52.0 libucxx-cu12==0.52.0",
}


class SetupError(Exception):
    """A step before the tests failed."""


def shell(script: str, cwd: Path) -> None:
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise SetupError(f"{done.stdout[-3000:]}set-up failed in {cwd}")


def install_peers() -> None:
    if subprocess.run([CONTRIB / "peers"], stdout=subprocess.DEVNULL).returncode:
        sys.exit(1)  # it has said why


@contextlib.contextmanager
def locked(name: str) -> Iterator[Path]:
    """Lends a download's folder to one process at a time."""
    WORK.mkdir(parents=True, exist_ok=True)
    with open(WORK / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield WORK / name


def fetch(name: str) -> None:
    with locked(name) as folder:
        if not (folder / ".fetched").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            shell(DOWNLOADS[name] + "\ntouch .fetched", folder)


def compile_mpi(mpi: Path, sources: list[str], program: Path, compiler: str = "mpicc") -> None:
    """Builds files of clients/ with the wrapper compiler of the MPI in that prefix."""
    files = " ".join(str(CLIENTS / source) for source in sources)
    compilers = "OMPI_CC=gcc OSHMEM_CC=gcc MPICH_CC=gcc"
    shell(f"{compilers} {mpi}/bin/{compiler} -O1 -rdynamic {files} -Wl,-rpath,{mpi}/lib -o {program}", program.parent)
