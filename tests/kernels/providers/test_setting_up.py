"""JAX keeps off the card, and neither its set-up nor Triton's is taken for a kernel's time."""

import h5py
import pytest
from outcomes import KERNELS, python_with, rows


def only_row(tool, name, env, status=0):
    suite = {"op": "sum", "shape": {"rows": 2, "cols": 3}, "dtype": "f32", "cases": 1}
    suite["kernels"] = [f"numpy:{KERNELS / 'setting_up.py'}:{name}"]
    (row,) = rows(tool.sweep({"suites": [suite]}, "--jobs", 1, env=env, status=status))
    return row


def test_jax_is_kept_to_the_cpu(tool, monkeypatch):
    for name in ("JAX_PLATFORMS", "XLA_PYTHON_CLIENT_PREALLOCATE"):
        monkeypatch.delenv(name, raising=False)
    assert (
        "RuntimeError: cpu false" in only_row(tool, "environment", python_with("numpy"), 3).message
    )


def test_a_users_own_platform_is_kept_and_recorded(tool):
    env = {**python_with("numpy"), "JAX_PLATFORMS": "cuda"}
    assert "RuntimeError: cuda " in only_row(tool, "environment", env, 3).message
    with h5py.File(tool.folder / "run.h5") as run:
        assert b"JAX_PLATFORMS=cuda" in run["manifest"][:].tobytes()


@pytest.mark.parametrize("library", ["jax", "triton"])
def test_setting_up_is_off_the_clock(tool, library):
    row = only_row(tool, f"in_{library}", python_with(library))
    assert row.verdict == "ok" and row.seconds < 1, row
