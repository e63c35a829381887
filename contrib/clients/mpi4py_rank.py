"""One rank of mpi4py's suite: mpi4py_rank.py PLAN SECONDS_PER_TEST MODULE...

Runs the tests listed in PLAN, logging 'ID STATUS' lines to PLAN.RANK. With an empty plan it lists every test.
"""

import faulthandler
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


class Result(unittest.TestResult):
    def __init__(self, log: TextIO, limit: int) -> None:
        super().__init__()
        self.log, self.limit = log, limit

    def startTest(self, test: unittest.TestCase) -> None:
        faulthandler.dump_traceback_later(self.limit, exit=True)
        self.errors, self.failures, self.skipped = [], [], []

    def stopTest(self, test: unittest.TestCase) -> None:
        bad = self.errors + self.failures
        print(*(text for _, text in bad), sep="", end="", file=sys.stderr, flush=True)
        status = "failed" if bad else "skipped" if self.skipped else "passed"
        print(test.id(), status, file=self.log, flush=True)


def main(plan: Path, limit: int, modules: list[str]) -> None:
    sys.path.insert(0, ".")
    sys.modules["cupy"] = sys.modules["numba"] = None  # type: ignore[assignment]  # makes importing them fail
    faulthandler.dump_traceback_later(4 * limit, exit=True)
    from mpi4py import MPI  # starts MPI, which may hang, so the deadline comes first

    tests = {test.id(): test for test in flatten(unittest.defaultTestLoader.loadTestsFromNames(modules))}
    with open(f"{plan}.{MPI.COMM_WORLD.rank}", "w") as log:
        if wanted := plan.read_text().split():
            unittest.TestSuite(tests[name] for name in wanted).run(Result(log, limit))
        else:
            print(*(f"{name} listed" for name in tests), sep="\n", file=log)


main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
