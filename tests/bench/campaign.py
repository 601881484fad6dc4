"""Lets a benchmark use the tests' own way of running the command, and their helpers."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path += [str(TESTS), str(TESTS / "analysis")]


def parser_for(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tolsweep", type=Path, default=TESTS.parent / "build/bin/tolsweep")
    return parser


@contextlib.contextmanager
def scratch_tool(options):
    from conftest import Tool

    with tempfile.TemporaryDirectory() as folder:
        tool = Tool(Path(folder))
        tool.path = options.tolsweep.resolve()
        yield tool
