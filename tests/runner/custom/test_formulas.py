"""The estimate on right kernels whose formula is not the reference's, and on wrong ones that look
like them."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from providers.outcomes import python_with, rows

ROWS = ["r", "c"]
LOGITS = {"shape": ROWS, "role": "logits"}
INDEX = {"shape": ["r"], "dtype": "i64"}
DIMS = {"r": "1..4", "c": "16..64", "o": "1..3", "taps": 3}
# The reference, the inputs and the output.
OPS = {
    "log_add": ("log_add", {"a": LOGITS, "b": LOGITS}, ROWS),
    "route": ("route", {"x": LOGITS}, INDEX),
    "route_data": ("route", {"x": ROWS}, INDEX),
    "tanh": ("tanh", {"x": ROWS}, ROWS),
    "elu": ("elu", {"x": ROWS}, ROWS),
    "conv": ("conv", {"x": ROWS, "w": ["o", "r", "taps"]}, ["o", "c"]),
    "box": ("box", {"x": ROWS}, ROWS),
    "scan": ("scan", {"x": ROWS}, ROWS),
    "decay": ("decay", {"g": ROWS, "state": ROWS}, {"shape": ROWS, "role": "statistic"}),
    "to_int8": ("to_int8", {"x": ROWS}, {"shape": ROWS, "dtype": "i8"}),
    "through_int4": ("through_int4", {"x": ROWS}, ROWS),
}
ROUNDED = {"precision": {"rounded": "intermediates"}}


def verdicts(tool, name, function, cases=20, library="numpy", **suite):
    shutil.copy(Path(__file__).with_name("formulas.py"), tool.folder)
    reference, inputs, output = OPS[name]
    op = {
        "name": name,
        "dims": {dim: DIMS[dim] for dim in DIMS if f'"{dim}"' in json.dumps([inputs, output])},
        "inputs": inputs,
        "outputs": {"y": output},
        "reference": f"numpy:formulas.py:{reference}",
    }
    suite = {"op": name, "kernels": [f"{library}:formulas.py:{function}"], "cases": cases, **suite}
    run = tool.sweep(
        {"ops": [op], "suites": [suite]},
        *("--jobs", 1),
        env=python_with(library),
        output=f"{len(list(tool.folder.glob('*.h5')))}.h5",
    )
    return Counter(row.verdict for row in rows(run))


def test_a_logit_may_be_off_by_a_rounding_of_its_exponential(tool):
    inputs = {"a": "uniform(-1e-4,1e-4)", "b": "normal(-9,0.3)"}
    assert verdicts(tool, "log_add", "log_add_by_log", inputs=inputs).keys() == {"ok"}
    assert verdicts(tool, "log_add", "log_add_cut_short", inputs=inputs).keys() == {"bug"}


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("route", "constant(0)"),
        ("route", "normal(0,1e-12)"),
        ("route", "normal(special=-inf,where=one-row)"),
        ("route_data", "constant(0)"),
    ],
)
def test_scores_that_tie_behind_an_exponential_are_not_judged(tool, name, inputs):
    assert "bug" not in verdicts(tool, name, "route_to_last", inputs=inputs)


@pytest.mark.parametrize("inputs", ["normal(0,1)", "normal(special=-inf,where=one-per-row)"])
def test_a_wrong_choice_is_a_bug(tool, inputs):
    assert verdicts(tool, "route", "route_to_least", inputs=inputs).keys() == {"bug"}


@pytest.mark.parametrize("name", ["tanh", "elu"])
def test_a_function_may_be_made_from_the_level_that_it_tends_to(tool, name):
    for inputs in ("normal(0,1)", "normal(0,0.01)"):
        assert verdicts(tool, name, f"{name}_by_exp", inputs=inputs).keys() == {"ok"}
    assert verdicts(tool, name, f"{name}_by_exp", inputs="normal(0,1e-7)").keys() == {"bug"}


def test_a_rough_approximation_is_still_a_bug(tool):
    assert verdicts(tool, "tanh", "tanh_by_pade").keys() == {"bug"}


def test_a_transform_spreads_the_error_of_a_product_that_no_output_holds(tool):
    spike = "constant(0,special=300,where=one)"
    shape = {"r": 1, "c": "1..2", "o": 1, "taps": 7}
    found = verdicts(tool, "conv", "conv_by_fft", 40, inputs={"w": spike}, shape=shape)
    assert "bug" not in found


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_a_convolution_sums_only_over_its_window(tool, dtype):
    suite = {"cases": 3, "dtype": dtype, "shape": {"r": 400, "c": 512, "o": 2}}
    assert verdicts(tool, "conv", "conv_in_f32", **suite).keys() == {"ok"}
    assert verdicts(tool, "conv", "conv_but_one_channel", **suite).keys() == {"bug"}


def test_a_window_may_be_a_difference_of_prefix_sums(tool):
    suite = {"inputs": "uniform(0,1)", "shape": {"r": 1, "c": "1000..8000"}}
    assert "bug" not in verdicts(tool, "box", "box_by_prefix_sums", 5, **suite)


def test_the_drift_of_a_long_sum_is_counted_once(tool):
    suite = {"inputs": ["constant(0.3)", "constant(0.07)"], "shape": {"r": 1, "c": "20000..30000"}}
    assert "bug" not in verdicts(tool, "scan", "scan_backward", 6, **suite)
    assert verdicts(tool, "scan", "scan_of_half", 6, **suite).keys() == {"bug"}


def test_no_rounding_is_allowed_where_none_is_declared(tool):
    suite = {"dtype": "f16", "dtypes": {"state": "f32"}}
    none = {**suite, "precision": {"rounded": "none"}}
    assert verdicts(tool, "decay", "decay", **none).keys() == {"ok"}
    assert verdicts(tool, "decay", "decay_through_storage", **none).keys() == {"bug"}
    assert verdicts(tool, "decay", "decay_through_storage", **suite, **ROUNDED).keys() == {"ok"}


def test_a_declared_rounding_may_move_a_quantiser_by_a_step(tool):
    suite = {"dtype": "bf16", "library": "torch", **ROUNDED}
    assert verdicts(tool, "to_int8", "to_int8_eagerly", 60, **suite).keys() == {"ok"}
    suite = {"dtype": "f16", "shape": {"r": 4, "c": 1024}, **ROUNDED}
    assert verdicts(tool, "to_int8", "to_int8", **suite).keys() == {"ok"}
    assert verdicts(tool, "to_int8", "to_int8_truncating", **suite).keys() == {"bug"}
    assert verdicts(tool, "through_int4", "through_int4", 60, **suite).keys() == {"ok"}
    wrong = verdicts(tool, "through_int4", "through_int4_downward", **suite)
    assert wrong.keys() <= {"bug", "suspect"} and wrong["bug"] >= 10
