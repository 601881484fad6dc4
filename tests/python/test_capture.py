"""`tolsweep.capture` on a tiny model, and the sweep of what it writes."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cases.case_files import load
from conftest import BUILD
from providers.outcomes import python_with, rows

NORMS = ["batch_norm", "group_norm", "layer_norm", "rms_norm"]
BOTH_WAYS = [*NORMS, "sdpa", "softmax", "cross_entropy"]
FORWARD = {*BOTH_WAYS, "log_softmax", "matmul", "var_mean", "sum"}


def play(tool, *scenes):
    env = python_with("torch", "numpy")
    done = subprocess.run(
        [env["TOLSWEEP_PYTHON"], Path(__file__).with_name("capture_scenes.py"), *scenes],
        cwd=tool.folder,
        env={**os.environ, **env, "PYTHONPATH": str(BUILD / "lib" / "tolsweep" / "python")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def captured(shared_tool):
    play(shared_tool, "model", "refusals", "schemas")
    return shared_tool


def only_call(tool, op):
    (path,) = (tool.folder / "calls" / op).iterdir()
    return load(path)


def ops_in(folder):
    return {path.name for path in folder.iterdir() if path.is_dir()}


def test_every_op_is_captured_forward_and_backward(captured):
    assert ops_in(captured.folder / "calls") == FORWARD | {f"{op}_backward" for op in BOTH_WAYS}
    assert ops_in(captured.folder / "inference") == FORWARD
    assert "could not be saved" not in (captured.folder / "calls" / "sweep.yaml").read_text()


def test_a_call_keeps_its_values_options_and_strides(captured):
    tensors, metadata = only_call(captured, "layer_norm")
    x = np.fromfile(captured.folder / "x.bin", np.float32).reshape(18, 16)
    assert np.array_equal(tensors["x"], x) and metadata["eps"] == "0.001"
    tensors, _ = only_call(captured, "layer_norm_backward")
    assert np.array_equal(tensors["x"], x)
    np.testing.assert_allclose(tensors["mean"], x.mean(1), atol=1e-6)
    _, metadata = only_call(captured, "sdpa")
    assert (metadata["causal"], metadata["strides.k"]) == ("true", "288,8,48,1")
    assert metadata["offset.k"] == "16"
    tensors, metadata = only_call(captured, "cross_entropy")
    assert tensors["x"].shape == (18, 11) and metadata["label_smoothing"] == "0.1"
    assert only_call(captured, "softmax")[0]["x"].shape == (48, 6)
    assert only_call(captured, "var_mean")[0]["x"].shape == (6, 48)


def test_two_commands_give_tolerances(captured):
    env = python_with("torch")
    captured.run("sweep", "calls/sweep.yaml", "-o", "run.h5", "--jobs", 1, env=env)
    assert {row.verdict for row in rows(captured.folder / "run.h5")} == {"ok"}
    answer = captured.json("recommend", "run.h5", "--kernel", "torch", "--power", 0)
    assert {row["op"] for row in answer["recommendations"]} == ops_in(captured.folder / "calls")
    for row in answer["recommendations"]:
        assert row["cases"] == len(list((captured.folder / "calls" / row["op"]).iterdir()))
        assert 'a "tiny" model' in row["inputs"]


def test_the_sample_is_bounded_and_fair(tool):
    play(tool, "sample")
