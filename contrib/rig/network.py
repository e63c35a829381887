"""Private networks, so that no test can reach or be reached by anything else."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .peers import SetupError, shell

ISOLATED = "RUCX_RIG_ISOLATED"
LAN = 77  # the subnet that joins the hosts

# Like ssh, this gives the remote command a fresh environment, and joins its words for a shell.
SSH = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
case $1 in
{holders}
*) echo "ssh: no such host: $1" >&2; exit 255 ;;
esac
shift
exec nsenter -t "$pid" -n -u -i env -i PATH=/usr/bin:/bin HOME="$HOME" sh -c "cd; $*"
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


@dataclass
class Cluster:
    holders: dict[str, int]  # for each host, a process in its namespaces
    agent: Path  # a folder with an ssh that gets to each

    def enter(self, host: str) -> list[str]:
        """Runs the command that follows on that host, with our environment and descriptors."""
        return ["nsenter", "-t", str(self.holders[host]), "-n", "-u", "-i"]


def start_host(stack: contextlib.ExitStack, name: str) -> int:
    holder = ["unshare", "--net", "--uts", "--ipc", "sh", "-c", f"hostname {name} && echo ready && exec cat"]
    process = stack.enter_context(subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
    if not process.stdout or process.stdout.readline() != "ready\n":
        raise SetupError(f"cannot make the namespaces of the host {name}")
    return process.pid


def address(subnet: int, host: int, ipv6: bool) -> str:
    return f"fd00:{subnet}::{host}/64 nodad" if ipv6 else f"10.{subnet}.0.{host}/24"


def wire(pid: int, number: int, switch: str, ipv6: bool) -> str:
    """A script that gives a host its interfaces. Only the last, lan0, leads to the others."""
    return f"""
        on="nsenter -t {pid} -n ip"
        $on link set lo up
        $on link add down0 type veth peer name down1
        $on address add {address(66, number, ipv6)} dev down0
        $on link add docker0 up type bridge
        $on address add {address(17, 1, ipv6)} dev docker0
        $on link add nowhere0 up type veth peer name container0
        $on link set container0 master docker0 up
        $on address add {address(88, number, ipv6)} dev nowhere0
        ip link add port{pid} master {switch} up type veth peer name lan0 netns {pid}
        $on address add {address(LAN, number, ipv6)} dev lan0
        $on link set lan0 up
        for _ in $(seq 100); do [ "$($on link | grep -c 'state UP')" = 4 ] && exit; sleep 0.05; done
        $on link; exit 1"""


@contextlib.contextmanager
def cluster(tmp: Path, hosts: list[str], ipv6: bool) -> Iterator[Cluster]:
    """Hosts on a bridge, with addresses of one family. Needs isolate("--uts", "--mount").

    Each also has a link that is down, a container bridge with the same address as on the others, and an interface
    that leads nowhere although it is in the same subnet as theirs.
    """
    with contextlib.ExitStack() as stack:
        holders = {name: start_host(stack, name) for name in hosts}
        switch, numbers = f"switch{holders[hosts[0]]}", {name: number for number, name in enumerate(hosts, 1)}
        names = [f"{address(LAN, number, ipv6).split('/')[0]} {name}\n" for name, number in numbers.items()]
        (tmp / "hosts").write_text("".join(["127.0.0.1 localhost\n", *names]))
        shell(f"hostname localhost; mount --bind hosts /etc/hosts; ip link add {switch} up type bridge", tmp)
        stack.callback(shell, "umount /etc/hosts", tmp)
        for name, pid in holders.items():
            shell(wire(pid, numbers[name], switch, ipv6), tmp)
        ssh = tmp / "agent/ssh"
        ssh.parent.mkdir()
        ssh.write_text(SSH.format(holders="\n".join(f"{name}) pid={pid} ;;" for name, pid in holders.items())))
        ssh.chmod(0o755)
        yield Cluster(holders, ssh.parent)
