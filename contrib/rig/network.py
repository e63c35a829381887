"""Private networks, so that no test can reach or be reached by anything else."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .peers import SetupError, shell

ISOLATED = "RUCX_RIG_ISOLATED"
HOSTS = {"near": "10.77.0.1", "far": "10.77.0.2"}

# Like ssh, this gives the remote command a fresh environment, and joins its words for a shell.
SSH = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
[ "$1" = far ] || {{ echo "ssh: no such host: $1" >&2; exit 255; }}
shift
exec nsenter -t {pid} -n -u -i env -i PATH=/usr/bin:/bin HOME="$HOME" sh -c "cd; $*"
"""


def isolate(*more_namespaces: str) -> None:
    """Starts this script again, as root of a loopback-only network and of the namespaces that the flags name."""
    if not os.environ.pop(ISOLATED, None):
        for program, package in ("ip", "iproute2"), ("unshare", "util-linux"):
            if not shutil.which(program):
                sys.exit(f"{program} is not on the PATH: install the package {package}")
        os.environ[ISOLATED] = "1"
        os.execvp("unshare", ["unshare", "-rn" if os.geteuid() else "-n", *more_namespaces, sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # unwinding ends the running job


@contextlib.contextmanager
def two_hosts(tmp: Path) -> Iterator[Path]:
    """Makes this process the host `near`, joined to `far` by a veth pair. Yields a folder with an ssh that gets there.

    Needs isolate("--uts", "--mount").
    """
    holder = ["unshare", "--net", "--uts", "--ipc", "sh", "-c", "hostname far && echo ready && exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as far:
        if not far.stdout or far.stdout.readline() != "ready\n":
            raise SetupError("cannot make the second host's namespaces")
        (tmp / "hosts").write_text(
            "".join(f"{ip} {name}\n" for name, ip in {"localhost": "127.0.0.1", **HOSTS}.items())
        )
        shell(
            f"""hostname near
            mount --bind hosts /etc/hosts
            ip link add eth0 type veth peer name eth0 netns {far.pid}
            configure='ip link set lo up && ip address add $0/24 dev eth0 && ip link set eth0 up'
            sh -c "$configure" {HOSTS["near"]}
            nsenter -t {far.pid} -n sh -c "$configure" {HOSTS["far"]}
            for _ in $(seq 100); do ip link show eth0 | grep -q 'state UP' && break; sleep 0.05; done""",
            tmp,
        )
        ssh = tmp / "agent/ssh"
        ssh.parent.mkdir()
        ssh.write_text(SSH.format(pid=far.pid))
        ssh.chmod(0o755)
        yield ssh.parent
