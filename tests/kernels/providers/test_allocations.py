"""The memory that a Python kernel allocates is guarded and poisoned."""

import pytest
from outcomes import KERNELS, assert_only_three_rows, python_with, rows

SUM = {"op": "sum", "shape": {"rows": "2..5", "cols": "2..9"}, "cases": 24}
STRAYS = (
    *("past_empty", "past_empty_like", "past_new_empty", "past_zeros", "past_empty_strided"),
    *("past_resized", "past_result", "before_result", "long_overrun", "leap", "wrapped_offset"),
    *("past_workspace", "past_scratch", "on_a_thread", "then_declines", "in_backward"),
    "copies_a_guard",
)
RIGHT = ("keeps_tensors", "sees_ordinary_tensors", "holds_many", "asks_for_too_much", "reads_far")


def sweep_torch(tool, *names, env=None):
    """One worker runs them all, as settings of a parameter, since each would import torch."""
    source = "import allocating\ndef run(x, name): return getattr(allocating, name)(x)"
    kernel = f"torch:{tool.write('choose.py', source)}:run"
    suites = [{**SUM, "name": n, "kernels": [kernel], "params": {"name": n}} for n in names]
    env = {**python_with("torch"), "PYTHONPATH": str(KERNELS), **(env or {})}
    return rows(tool.sweep({"suites": suites}, "--jobs", 1, env=env))


@pytest.fixture(scope="module")
def results(shared_tool):
    found = sweep_torch(shared_tool, *STRAYS, "skips_the_last", *RIGHT)
    return lambda name: [row for row in found if row.case.suite == name]


@pytest.mark.parametrize("name", STRAYS)
def test_a_stray_write_is_a_bug_of_its_own_case(results, name):
    chosen = assert_only_three_rows(results(name), "bug", "wrote-outside", "it wrote")
    assert not any(row.flags for row in chosen)


def test_the_message_says_where(results):
    message = "past the end of memory that it allocated (20 bytes), at byte 20"
    assert_only_three_rows(results("past_scratch"), "bug", message=message)


def test_an_unwritten_element_does_not_inherit_the_right_answer(results):
    assert_only_three_rows(results("skips_the_last"), "bug", "unwritten")


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_kernel_raises_no_alarm(results, name):
    assert_only_three_rows(results(name), "ok")


def test_a_fault_elsewhere_still_reaches_the_earlier_handler(tool):
    replay = ("replay", "sum rows=3 cols=2", "-k", f"torch:{KERNELS}/allocating.py:crashes")
    done = tool.run(*replay, env=python_with("torch"), status=1)
    assert "SIGSEGV" in done.stdout and "in crashes" in done.stderr


def test_what_torch_compile_allocates_is_guarded(tool):
    assert_only_three_rows(sweep_torch(tool, "compiled"), "bug", "wrote-outside")


def test_guarding_can_be_turned_off(tool):
    """The write is harmless there, since malloc rounds 20 bytes up to 24."""
    found = sweep_torch(tool, "past_scratch", env={"TOLSWEEP_GUARD_ALLOCATIONS": "0"})
    assert_only_three_rows(found, "ok")


def test_triton_with_no_masks_is_a_bug_unless_the_block_is_full(tool):
    file = f"torch:{KERNELS}/unmasked.py"
    op = {"dims": {"n": "3..4"}, "inputs": {"x": ["n"]}, "outputs": {"y": ["n"]}}
    names = ("masked", "unmasked", "masked_in_place", "unmasked_in_place")
    suite = {"op": "double", "dtype": ["f32", "f16"], "mutates": ["x"], "cases": 24}
    config = {
        "ops": [{"name": "double", **op, "reference": f"{file}:reference"}],
        "suites": [{**suite, "kernels": [f"{file}:{name}" for name in names]}],
    }
    env = {**python_with("torch", "triton"), "TRITON_INTERPRET": "1"}
    found = rows(tool.sweep(config, "--jobs", 1, env=env))
    assert len({(row.dtype, row.case.dim_n) for row in found}) == 4
    for row in found:
        strays = row.kernel.rpartition(":")[2].startswith("unmasked") and row.case.dim_n == 3
        assert (row.verdict, row.reason) == (("bug", "wrote-outside") if strays else ("ok", ""))


NUMPY = """
import numpy as np
from numpy.lib.stride_tricks import as_strided

def total(x):
    return x.astype(np.float64).sum(-1).astype(x.dtype)

def overruns(x):
    y = total(x)
    as_strided(y, (len(y) + (len(y) == 3),))[len(y):] = 0
    return y

def skips_the_last(x):
    y = total(x)
    y.copy()
    copy = np.empty_like(y)
    written = len(y) - (len(y) == 3)
    copy[:written] = y[:written]
    return copy

def resizes(x):
    y = np.zeros(len(x), x.dtype) + total(x)
    y.resize(5000, refcheck=False)
    y.resize(len(x), refcheck=False)
    return y
"""


@pytest.mark.parametrize(
    ("name", "verdict", "reason"),
    [
        ("overruns", "bug", "wrote-outside"),
        ("skips_the_last", "bug", "unwritten"),
        ("resizes", "ok", None),
    ],
)
def test_what_numpy_allocates_is_guarded(tool, name, verdict, reason):
    config = {"suites": [{**SUM, "kernels": [f"numpy:{tool.write('k.py', NUMPY)}:{name}"]}]}
    found = rows(tool.sweep(config, "--jobs", 1, env=python_with("numpy")))
    assert_only_three_rows(found, verdict, reason)
