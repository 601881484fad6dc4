"""Workers exit cleanly, so that what a kernel keeps for the end is written."""

import json
import signal
import subprocess

import pytest
from outcomes import python_with
from runs import wait_until
from test_plugins import build

ENV = python_with("numpy")
PYTHON = """
import atexit, pathlib, time

log = open("log", "a")
atexit.register(log.write, "exit\\n")

def total(x):
    log.write("call\\n")
    return x.astype("f8").sum(-1).astype(x.dtype)

def slow(x):
    pathlib.Path("started").touch()
    time.sleep(0.2)
    return total(x)

def hangs_in_exit(x):
    atexit.register(time.sleep, 1e6)
    return total(x)
"""
PLUGIN = """
#include <stdio.h>
#include <stdlib.h>
#include <tolsweep/kernel.h>
static FILE *record;
static void finish(void) { fputs("exit\\n", record); }
TS_KERNEL(fails) {
    if (!record) {
        record = fopen("log", "a");
        atexit(finish);
    }
    fputs("call\\n", record);
    return ts_call_end(call, TS_FAILED, "always");
}
"""


def command(tool, name, kernel, cases=5):
    if name == "replay":
        return ("replay", "sum rows=2 cols=2", "-k", kernel)
    suite = {"op": "sum", "kernels": [kernel], "dtype": "f32", "shape": {"rows": 2, "cols": 2}}
    config = tool.write("c.yaml", json.dumps({"suites": [suite]}))
    return (name, config, "-o", "out", "--cases", cases, "--jobs", 1)


def assert_logged(tool):
    lines = (tool.folder / "log").read_text().split()
    assert "call" in lines and lines[-1] == "exit"


@pytest.mark.parametrize("name", ["replay", "sweep", "fuzz"])
def test_a_python_kernels_log_is_whole(tool, name):
    kernel = f"numpy:{tool.write('k.py', PYTHON)}:total"
    tool.run(*command(tool, name, kernel), env=ENV)
    assert_logged(tool)


@pytest.mark.parametrize("name", ["replay", "sweep", "fuzz"])
def test_a_plugins_log_is_whole_when_the_command_fails(tool, name):
    library = build(tool.folder / tool.write("k.c", PLUGIN), tool.folder / "k.so")
    tool.run(*command(tool, name, f"plugin:{library}:fails"), status=(1, 3))
    assert_logged(tool)


def test_an_interrupted_sweep_lets_its_worker_exit(tool, monkeypatch):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    words = command(tool, "sweep", f"numpy:{tool.write('k.py', PYTHON)}:slow", cases=100000)
    with subprocess.Popen(tool.command(*words), cwd=tool.folder) as sweep:
        wait_until((tool.folder / "started").exists)
        sweep.send_signal(signal.SIGINT)
    assert_logged(tool)


def test_a_worker_that_hangs_in_exit_is_killed(tool):
    kernel = f"numpy:{tool.write('k.py', PYTHON)}:hangs_in_exit"
    assert tool.json(*command(tool, "replay", kernel), env=ENV)["verdict"] == "ok"
