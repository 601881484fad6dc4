"""Edits a copy of a real run, to make what real kernels and hosts will not make on demand."""

import contextlib
import json
import shutil

import h5py
import numpy as np


@contextlib.contextmanager
def forged(source, target):
    shutil.copy(source, target)
    with h5py.File(target, "r+") as run:
        yield run


@contextlib.contextmanager
def manifest_of(run):
    manifest = json.loads(run["manifest"][:].tobytes())
    yield manifest
    del run["manifest"]
    run["manifest"] = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)


def change(run, name, rows, value):
    """`value` may be a function of the rows' present values."""
    column = run[name][:]
    column[rows] = value(column[rows]) if callable(value) else value
    run[name][:] = column


def rows_of_cases(run, chosen):
    """The results of the cases that a mask chooses."""
    return chosen[run["results/case"][:]]


def scale_errors(run, factor, rows=slice(None)):
    for name in ("rel_l2", "rms_err", "max_abs_err"):
        change(run, f"results/{name}", rows, lambda errors: errors * factor)


def add_second_host(run, cases):
    with manifest_of(run) as manifest:
        manifest["origins"] = [
            manifest["origins"][0],
            {**manifest["origins"][0], "host": "other-host", "device": "Other Card"},
        ]
    change(run, "cases/origin", slice(None), cases.astype(np.int32))
