"""What only a real card shows: the silicon's bits, its faults, and other CUDA runtimes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from providers.outcomes import assert_only_three_rows, python_with, rows
from providers.spaces import SPACES, suite

REAL = Path(__file__).resolve().parent / "real"
TWINS = {"8.0": "a100", "8.6": "a100", "8.9": "ada", "9.0": "h100", "10.0": "b200"}
SUM = {"op": "sum", "dtype": "f32", "shape": {"rows": "1..6", "cols": "1..8"}, "cases": 16}


@pytest.fixture(scope="module", autouse=True)
def capability():
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    done = shutil.which(query[0]) and subprocess.run(
        query, capture_output=True, text=True, check=False
    )
    if not done or done.returncode != 0:
        pytest.skip("there is no card")
    return done.stdout.split()[0]


def on_card(tool, *suites, **options):
    config = {"seed": 5, "suites": suites}
    return rows(tool.sweep(config, "--device", "cuda", "--jobs", 1, **options))


def build_plugin(tool, source):
    if not shutil.which("nvcc"):
        pytest.skip("there is no nvcc")
    library = tool.folder / f"{source.stem}.so"
    flags = ["-arch=native", "-shared", "-Xcompiler=-fPIC", f"-I{tool.root}/core/include"]
    subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
    return library


def bits(results):
    return [(row.case.index, row.output, row.verdict, row.output_hash) for row in results]


def test_two_ranks_give_the_twins_rows(tool, capability):
    if capability not in TWINS:
        pytest.skip("this card has no model")
    space = {"dtype": ["f32", "f16", "bf16", "f64"], "layout": "any", "cases": 100}
    card = on_card(tool, *(suite(op, kernels=["fused"], **space) for op in SPACES), ranks=2)
    twins = [suite(op, kernels=[f"fused+{TWINS[capability]}"], **space) for op in SPACES]
    twin = rows(tool.sweep({"seed": 5, "suites": twins}, output="twin.h5"))
    assert bits(card) == bits(twin)
    assert {row.verdict for row in card} <= {"ok", "suspect", "unjudged"}


def test_the_plugin_example(tool):
    library = build_plugin(tool, tool.root / "examples" / "plugin" / "rms_norm.cu")
    space = {"dtype": ["f32", "f16", "bf16"], "layout": "any", "cases": 300}
    kernel = f"plugin:{library}:my_rms_norm"
    results = on_card(tool, {"op": "rms_norm", "kernels": [kernel], **space})
    assert {row.verdict for row in results} == {"ok"}
    assert all(0 < row.seconds < 10 for row in results)


@pytest.fixture(scope="module")
def mistakes(shared_tool):
    return build_plugin(shared_tool, REAL / "mistakes.cu")


@pytest.mark.parametrize(
    ("name", "verdict", "reason", "message"),
    [
        ("overruns", "bug", "wrote-outside", ""),
        ("changes_input", "bug", "changed-input", ""),
        ("faults", "error", None, "cudaErrorIllegalAddress"),
        ("stalls", "timeout", None, ""),
        ("bad_launch", "error", None, "it was not launched"),
    ],
)
def test_a_plugins_mistake_costs_only_its_own_case(tool, mistakes, name, verdict, reason, message):
    results = on_card(tool, {**SUM, "kernels": [f"plugin:{mistakes}:{name}"], "timeout": "3s"})
    assert_only_three_rows(results, verdict, reason, message)


def of_callable(tool, name):
    kernel = f"torch:{REAL}/callables.py:{name}"
    return on_card(tool, {**SUM, "kernels": [kernel]}, env=python_with("torch"))


def test_work_on_another_stream_is_waited_for(tool):
    assert {row.verdict for row in of_callable(tool, "on_another_stream")} == {"ok"}


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("changes_input", "bug"),
        ("overruns", "bug"),
        ("skips_the_last", "bug"),
        ("asserts_on_the_card", "error"),
    ],
)
def test_a_callables_mistake_costs_only_its_own_case(tool, name, verdict):
    assert_only_three_rows(of_callable(tool, name), verdict)


def test_pytorch_is_right_in_f32_and_f64(tool):
    space = {"kernels": ["torch"], "dtype": ["f32", "f64"], "cases": 40}
    results = on_card(tool, *(suite(op, **space) for op in SPACES), env=python_with("torch"))
    assert {row.case.suite for row in results if row.verdict == "ok"} >= set(SPACES) - {
        "scaled_matmul"
    }
    assert [row for row in results if row.verdict in ("bug", "error", "crash", "timeout")] == []


@pytest.mark.parametrize("name", ["torch", "triton"])
def test_python_examples(tool, name):
    config = tool.root / "examples" / name / "sweep.yaml"
    options = ["--device", "cuda", "--jobs", 1, "--cases", 40]
    tool.run("sweep", config, "-o", "run.h5", *options, env=python_with(name))
    assert {row.verdict for row in rows(tool.folder / "run.h5")} == {"ok"}


def play(tool, scene):
    env = {**python_with("torch"), "PYTHONPATH": str(tool.build / "lib" / "tolsweep" / "python")}
    command = [env["TOLSWEEP_PYTHON"], REAL / "scene.py", scene]
    subprocess.run(command, cwd=tool.folder, env={**os.environ, **env}, check=True)


def sweep_capture(tool, folder):
    options = ["-o", f"{folder}.h5", "--device", "cuda", "--jobs", 1]
    tool.run("sweep", f"{folder}/sweep.yaml", *options, env=python_with("torch"))
    results = rows(tool.folder / f"{folder}.h5")
    assert {row.verdict for row in results} == {"ok"}
    return {row.case.suite.split()[0] for row in results}


def test_a_cards_tensors_are_judged(tool):
    play(tool, "judge")


def test_a_model_is_captured_forward_and_backward(tool):
    play(tool, "capture_model")
    assert sweep_capture(tool, "model") == set(SPACES) - {"scaled_matmul"}


def test_each_attention_back_end_is_captured(tool):
    play(tool, "capture_attention")
    for back_end in ("flash", "efficient", "cudnn"):
        assert sweep_capture(tool, back_end) == {"sdpa", "sdpa_backward"}
