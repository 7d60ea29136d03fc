"""Runs tests of CPython's own suite, and writes "NAME OUTCOME" for each to a file.

Usage: cpython_outcomes.py FILE NAME...
"""

import sys
import unittest
from pathlib import Path
from typing import Any


class Result(unittest.TextTestResult):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.outcomes: dict[str, str] = {}

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.outcomes[test.id()] = "passed"


def main() -> None:
    suite = unittest.defaultTestLoader.loadTestsFromNames(sys.argv[2:])
    result = unittest.TextTestRunner(resultclass=Result).run(suite)
    assert isinstance(result, Result)
    for outcome, tests in ("skipped", result.skipped), ("failed", result.failures + result.errors):
        for test, _ in tests:
            # A subtest stands for its test.
            result.outcomes[getattr(test, "test_case", test).id()] = outcome
    Path(sys.argv[1]).write_text("".join(f"{n} {o}\n" for n, o in sorted(result.outcomes.items())))


main()
