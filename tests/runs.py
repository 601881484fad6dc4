"""Reading and comparing runs with plain h5py, and finding a run's processes."""

import time
from pathlib import Path

import h5py
import numpy as np

# What may differ between two runs of one config.
WHO_AND_WHEN = {"cases/origin", "results/seconds"}


def columns(path):
    with h5py.File(path, "r") as run:
        return {
            f"{group}/{name}": run[group][name][:]
            for group in ("cases", "results", "hulls")
            for name in run[group]
        }


def assert_same_rows(path, expected_path):
    ours, theirs = columns(path), columns(expected_path)
    assert ours.keys() == theirs.keys()
    for name in ours.keys() - WHO_AND_WHEN:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def size_of(path):
    try:
        return Path(path).stat().st_size
    except FileNotFoundError:
        return 0


def read_process(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def descendants(pid):
    """The processes that this one started, at any depth."""
    children = {}
    for entry in Path("/proc").glob("[0-9]*"):
        fields = read_process(entry.name, "stat").rpartition(")")[2].split()
        if fields:
            children.setdefault(int(fields[1]), []).append(int(entry.name))
    found = list(children.get(pid, []))
    for child in found:
        found.extend(children.get(child, []))
    return found


def is_alive(pid):
    fields = read_process(pid, "stat").rpartition(")")[2].split()
    return bool(fields) and fields[0] != "Z"


def role_of(pid):
    """ "worker", "rank N", or None."""
    if read_process(pid, "comm").strip() == "tolsweep-worker":
        return "worker"
    for setting in read_process(pid, "environ").split("\0"):
        if setting.startswith("OMPI_COMM_WORLD_RANK="):
            return "rank " + setting.partition("=")[2]
    return None
