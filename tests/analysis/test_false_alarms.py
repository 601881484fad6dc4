"""A seeded slice of the false-alarm campaign, through the ordinary commands."""

from collections import Counter

import h5py
import pytest

OPS = [
    *(
        f"{norm}_norm{way}"
        for norm in ("batch", "layer", "rms", "group")
        for way in ("", "_backward")
    ),
    *("var_mean", "sum", "softmax", "log_softmax", "softmax_backward", "cross_entropy"),
    *("cross_entropy_backward", "matmul", "scaled_matmul", "sdpa", "sdpa_backward"),
]

# A variant that does not apply to an op leaves it as it is, so these cover every harmless change.
KERNELS = [
    "fused",
    "unfused+fma+two-pass+reciprocal+exp2+tanh-by-exp+narrow-p+scrambled",
    "unfused+folded+exp2-scaled+saved-lse+p-rounded+split-k",
]
TENSOR_CORES = ["fused+h100+tf32", "unfused+truncating+tf32+reversed"]


def verdicts(tool, op, **space):
    """Each verdict's share of the results."""
    kernels = KERNELS + (
        TENSOR_CORES if op in ("matmul", "scaled_matmul", "sdpa", "sdpa_backward") else []
    )
    path = tool.sweep({"seed": 1, "suites": [{"op": op, "kernels": kernels, **space}]})
    with h5py.File(path) as run:
        found = run["results/verdict"].asstr()[:]
    shares = {name: count / len(found) for name, count in Counter(found).items()}
    assert shares.pop("unsupported", 0) < 0.1
    return shares


@pytest.mark.parametrize("op", OPS)
def test_no_correct_kernel_is_a_bug_on_wild_inputs(tool, op):
    shares = verdicts(tool, op, unstated="wild", cases=120)
    assert set(shares) <= {"ok", "suspect", "unjudged"}
    assert shares.get("unjudged", 0) < 0.25


@pytest.mark.parametrize("op", OPS)
def test_every_correct_kernel_is_ok_on_ordinary_inputs(tool, op):
    space = {"dtype": ["f32", "bf16", "f16", "f64"], "inputs": ["normal", "uniform"], "cases": 40}
    assert set(verdicts(tool, op, **space)) == {"ok"}


@pytest.mark.parametrize("op", ["sdpa", "sdpa_backward"])
def test_so_it_is_with_lengths_a_window_a_cap_and_a_wider_v(tool, op):
    lengths = ["derived", "none"]
    space = {
        "dtype": ["f32", "bf16", "f16", "f64"],
        "shape": {"v_head_dim": "1..80"},
        "options": {
            "causal": [False, True, "bottom-right"],
            "window": [0, "1..40"],
            "softcap": [0, 1, 50],
        },
        "inputs": {"q_lengths": lengths, "kv_lengths": lengths},
    }
    assert set(verdicts(tool, op, cases=100, **space)) == {"ok"}
