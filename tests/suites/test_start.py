"""A suite that `tolsweep pytest` cannot run is refused with the cause, and leaves no file."""

import re
import shlex
import sys

import pytest
from driving import (
    PREAMBLE,
    environment,  # noqa: F401
    files_in,
    sweep,
    words_of,
)

# The worker clears these after each trial.
DIES_BETWEEN_TESTS = """
import os

def pytest_collection_finish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    reporter.stats = type("Stats", (dict,), {"clear": lambda self: os._exit(5)})()
"""


@pytest.mark.parametrize(
    ("files", "words", "reason"),
    [
        (
            {"test_b.py": "import nowhere"},
            [],
            "cannot collect test_b.py.*No module named 'nowhere'",
        ),
        ({"conftest.py": "1 / 0"}, [], "conftest.py.*ZeroDivisionError"),
        ({"conftest.py": "import os; os._exit(4)"}, [], "could not collect.*status 4"),
        ({"conftest.py": DIES_BETWEEN_TESTS}, [], "twice .* while no test was running"),
        ({}, ["--no-such"], "could not start.*unrecognized arguments: --no-such"),
        ({}, ["-k", "nothing"], "no tests"),
        ({}, ["test_absent.py"], "not found: test_absent.py"),
    ],
)
def test_a_suite_that_cannot_start(tool, files, words, reason):
    files = {"test_a.py": PREAMBLE, **files}
    for name, text in files.items():
        tool.write(name, text)
    assert re.search(reason, words_of(sweep(tool, tests=words, status=(2, 3))))
    assert files_in(tool) == files.keys()


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_missing_pytest(tool, ranks):
    tool.write("python", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -I -S "$@"\n')
    (tool.folder / "python").chmod(0o755)
    said = words_of(sweep(tool, env={"TOLSWEEP_PYTHON": "./python"}, status=2, ranks=ranks))
    assert said.count("has no pytest") == 1 and "TOLSWEEP_PYTHON" in said
    assert files_in(tool) == {"python"}


def test_a_missing_interpreter(tool):
    said = words_of(sweep(tool, env={"TOLSWEEP_PYTHON": "/no/python"}, status=2))
    assert "cannot start /no/python" in said and "set TOLSWEEP_PYTHON" in said
    assert not files_in(tool)


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_suite_with_nothing_to_measure_stops_after_trial_0(tool, ranks):
    tool.write("test_plain.py", "def test_plain():\n    open('runs', 'a').write('x')\n")
    said = words_of(sweep(tool, tests=[], ranks=ranks, status=3))
    assert said.count("nothing was measured") == 1 and "--helper" in said
    assert len((tool.folder / "runs").read_text()) <= (ranks or 1)
    assert files_in(tool) == {"test_plain.py", "runs"}
