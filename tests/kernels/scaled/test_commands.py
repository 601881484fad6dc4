"""scaled_matmul through every command, with built-in kernels and with users' own."""

import json
import os
import shlex
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fuzz.searches import replay_status, run_script, search, words_of
from providers.outcomes import python_with, rows

HERE = Path(__file__).resolve().parent
SCALINGS = ["tensor", "row", "mxfp8", "mxfp4", "nvfp4"]
FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
SEARCH = ("--cases", 3000, "--first", "--jobs", 1)


def sweep(tool, kernels, env=None, **suite):
    suite = {"op": "scaled_matmul", "kernels": kernels, "cases": 100, **suite}
    return rows(tool.sweep({"suites": [suite]}, "--jobs", 1, env=env))


def test_the_shipped_config_is_summarised_replayed_and_given_tolerances(tool):
    config = tool.root / "configs" / "scaled-formats.yaml"
    tool.run("sweep", config, "-o", "run.h5", "--cases", 12, "--jobs", 1)
    results = rows(tool.folder / "run.h5")
    assert {row.verdict for row in results} == {"ok"}
    assert {row.case.option_scaling for row in results} == set(SCALINGS)
    assert "quantising the inputs" in " ".join(tool.run("summary", "run.h5", "-v").stdout.split())
    summary = tool.json("summary", "run.h5")
    worst = summary["groups"][-1]["worst"]
    replayed = tool.json(*shlex.split(worst["replay"])[1:])
    case = next(
        row.case
        for row in results
        if (row.case.suite, row.case.index) == (worst["suite"], worst["index"])
    )
    assert replayed["quantisation_error"] == pytest.approx(case.quantisation_error, rel=1e-6)
    assert all(0.01 < k["quantisation_error"]["p50"] < 0.3 for k in summary["kernels"])


def test_tolerances_are_for_the_kernel_and_not_for_the_format(tool):
    sweep(tool, ["fused"], options={"scaling": "nvfp4"}, cases=400, shape={"m": 4, "n": 4, "k": 64})
    (advice,) = tool.json("recommend", "run.h5")["recommendations"]
    assert 0 < advice["atol"] + advice["rtol"] < 1e-4


def test_a_run_of_mixed_suites_has_the_error_only_where_inputs_were_quantised(tool):
    given = {"a_scale": "constant(1)", "b_scale": "constant(1)"}
    suites = [
        {"op": "sum"},
        {"op": "scaled_matmul"},
        {"op": "scaled_matmul", "name": "given", "inputs": given},
    ]
    suites = [{**suite, "kernels": ["fused"], "cases": 5} for suite in suites]
    for row in rows(tool.sweep({"suites": suites}, "--jobs", 1)):
        assert np.isnan(row.case.quantisation_error) == (row.case.suite != "scaled_matmul")


@pytest.mark.parametrize(
    ("suite", "words"),
    [
        ({"options": {"scaling": "mxfp4", "block": 16}}, "mxfp4 has only blocks of 32"),
        ({"options": {"scaling": ["mxfp8", "nvfp4"], "block": 32}}, "nvfp4 has only blocks of 16"),
        ({"options": {"block": 32}}, "scaling=tensor has no blocks"),
        ({"options": {"scaling": "nvfp4"}, "dtypes": {"a": "e4m3"}}, "scaling=nvfp4 it is e2m1"),
        ({"options": {"scaling": "mxfp8"}, "dtypes": {"b_scale": "f32"}}, "it is e8m0"),
        ({"dtypes": {"a": "bf16"}}, "e4m3, e5m2 or e2m1"),
        ({"dtype": "e2m1"}, "option `scaling`"),
        ({"dtypes": {"d": "e8m0"}}, "only for the inputs"),
    ],
)
def test_what_a_format_lacks_is_refused(tool, suite, words):
    config = {"suites": [{"op": "scaled_matmul", "kernels": ["fused"], **suite}]}
    name = tool.write("bad.yaml", json.dumps(config))
    for command in ("sweep", "fuzz"):
        assert words in tool.run(command, name, "-o", "out", status=2).stderr


def test_a_case_text_is_refused_alike(tool):
    case = "scaled_matmul m=1 n=1 k=64 scaling=nvfp4 block=32"
    assert "only blocks of 16" in tool.run("replay", case, "-k", "fused", status=2).stderr


@pytest.mark.parametrize("scaling", SCALINGS)
def test_a_saved_case_reads_back(tool, scaling):
    case = f"scaled_matmul dtype=bf16 m=3 n=5 k=45 scaling={scaling} layout.b=permuted:0"
    tool.run("replay", case, "-k", "fused", "--save", "case")
    assert tool.json("judge", "case")["verdict"] == "ok"
    assert tool.json("replay", "case", "-k", "fused")["identical_to_file"] == 1


def save(tool, tensors, **metadata):
    """Each tensor is its safetensors dtype, its shape and its bytes."""
    header, data = {"__metadata__": {"op": "scaled_matmul", **metadata}}, b""
    for name, (dtype, shape, raw) in tensors.items():
        span = [len(data), len(data) + len(bytes(raw))]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": span}
        data += bytes(raw)
    text = json.dumps(header).encode()
    (tool.folder / "file").write_bytes(struct.pack("<Q", len(text)) + text + data)
    return "file"


def f32(values):
    return "F32", np.shape(values), np.asarray(values, "<f4").tobytes()


def packed(codes):
    pairs = codes.reshape(-1, 2)
    return "F4", codes.shape, (pairs[:, 0] | pairs[:, 1] << 4).tobytes()


@pytest.fixture
def mxfp4():
    """A file's tensors, with the exact answer."""
    random = np.random.default_rng(1)
    a, b = (random.integers(0, 16, shape, np.uint8) for shape in ((3, 64), (64, 4)))
    a_scale, b_scale = (random.integers(125, 130, shape, np.uint8) for shape in ((3, 2), (2, 4)))
    left = FP4[a] * 2.0 ** (a_scale.repeat(32, 1) - 127.0)
    return {
        "a": packed(a),
        "b": packed(b),
        "a_scale": ("F8_E8M0", (3, 2), a_scale.tobytes()),
        "b_scale": ("F8_E8M0", (2, 4), b_scale.tobytes()),
        "d": f32(left @ (FP4[b] * 2.0 ** (b_scale.repeat(32, 0) - 127.0))),
    }


def test_a_file_of_packed_fp4_is_judged(tool, mxfp4):
    judged = tool.json("judge", save(tool, mxfp4, scaling="mxfp4"))
    assert (judged["verdict"], judged["outputs"][0]["max_abs_err"]) == ("ok", 0)
    assert judged["quantisation_error"] is None
    mxfp4["a_scale"] = ("F8_E8M0", (3, 2), mxfp4["a_scale"][2][::-1])
    assert tool.json("judge", save(tool, mxfp4, scaling="mxfp4"), status=1)["verdict"] == "bug"


def test_slips_in_a_file_are_refused_and_never_a_bug(tool, mxfp4):
    def refusal(changes, **metadata):
        return tool.run("judge", save(tool, mxfp4 | changes, **metadata), status=2).stderr

    assert "State the right `scaling`" in refusal({})
    in_16s = {"a_scale": ("F8_E8M0", (3, 4), [127] * 12)}
    assert "has shape [3, 4]; expected [3, 2]" in refusal(in_16s, scaling="mxfp4")
    assert "not their packed codes" in refusal({"a": ("U8", (3, 32), [0] * 96)}, scaling="mxfp4")
    not_fp4 = {"a": f32(np.full((3, 64), np.nan))}
    assert "its stated dtype, e2m1" in refusal(not_fp4, scaling="mxfp4", **{"dtypes.a": "e2m1"})
    signed = {"a_scale": ("F8_E4M3", (3, 4), [184] * 12), "b_scale": ("F8_E4M3", (4, 4), [56] * 16)}
    assert "have no sign" in refusal(signed, scaling="nvfp4")


def test_a_scale_in_a_file_may_lack_its_unit_axes(tool):
    ones = {"a": ("F8_E4M3", (2, 3), [56] * 6), "b": ("F8_E4M3", (3, 2), [56] * 6)}
    by_tensor = {"a_scale": f32(2), "b_scale": f32([5]), "d": f32(np.full((2, 2), 30))}
    assert tool.json("judge", save(tool, ones | by_tensor))["verdict"] == "ok"
    by_row = {"a_scale": f32([1, 2]), "b_scale": f32([1, 5]), "d": f32([[3, 15], [6, 30]])}
    assert tool.json("judge", save(tool, ones | by_row, scaling="row"))["verdict"] == "ok"


@pytest.mark.parametrize(
    ("defect", "needs", "most"),
    [("wrong-scale-block", "k is over", 66), ("swapped-nibbles", "k is over 1", 4)],
)
def test_a_defect_is_found_shrunk_and_replayed(tool, defect, needs, most):
    finding, *_ = search(tool, "scaled_matmul", f"planted:{defect}", *SEARCH)["findings"]
    assert needs in finding["needs"] and finding["elements"] <= most
    assert replay_status(tool, finding) == 1
    tool.run("judge", f"found/{finding['file']}", status=1)
    tool.run("replay", f"found/{finding['file']}", "--kernel", "unfused")


@pytest.mark.parametrize("inputs", [{}, {"a_scale": "wild", "b_scale": "wild"}])
def test_a_search_of_a_correct_kernel_finds_nothing(tool, inputs):
    found = search(tool, "scaled_matmul", "fused", *SEARCH, status=0, inputs=inputs)
    assert found["findings"] == []


@pytest.mark.parametrize(
    ("library", "right", "wrong"),
    [("numpy", "in_numpy", "scales_reversed"), ("torch", "in_torch", "reversed_in_torch")],
)
def test_python_kernels_and_their_scripts(tool, library, right, wrong):
    env = python_with(library, "ml_dtypes")
    shutil.copy(HERE / "mine.py", tool.folder)
    space = {"options": {"scaling": SCALINGS}, "layout": "any"}
    assert {row.verdict for row in sweep(tool, [f"{library}:mine.py:{right}"], env, **space)} == {
        "ok"
    }

    space = {"options": {"scaling": "mxfp4"}, "dtype": "f32", "inputs": "cauchy"}
    space["shape"] = {"m": 1, "n": 8, "k": 64}
    kernel = f"{library}:mine.py:{wrong}"
    finding, *_ = search(tool, "scaled_matmul", kernel, *SEARCH, env=env, **space)["findings"]
    script = tool.folder / "found" / finding["script"]
    assert 'load("b"' in script.read_text()
    assert "AssertionError: got" in run_script(tool, finding, env["TOLSWEEP_PYTHON"]).stderr
    script.write_text(script.read_text().replace(f'"{wrong}"', f'"{right}"'))
    assert "the fault is gone" in run_script(tool, finding, env["TOLSWEEP_PYTHON"]).stdout


def test_a_plugin_and_its_script(tool):
    library = tool.folder / "mxfp4.so"
    flags = ["-shared", "-fPIC", f"-I{tool.root}/core/include", HERE / "mxfp4.c", "-lm"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, "-o", library], check=True)
    space = {"options": {"scaling": "mxfp4"}, "layout": "any", "dtype": "f32"}
    assert {row.verdict for row in sweep(tool, [f"plugin:{library}:right"], **space)} == {"ok"}
    kernel = f"plugin:{library}:wrong_bias"
    finding, *_ = search(tool, "scaled_matmul", kernel, *SEARCH, **space)["findings"]
    assert words_of(finding["case"])["k"] == "1"
    python = python_with("ml_dtypes")["TOLSWEEP_PYTHON"]
    assert "AssertionError: got" in run_script(tool, finding, python).stderr
    script = tool.folder / "found" / finding["script"]
    script.write_text(script.read_text().replace('"wrong_bias"', '"right"'))
    assert "the fault is gone" in run_script(tool, finding, python).stdout


def test_pytorchs_kernel_and_its_script(tool):
    env = python_with("torch")
    space = {"options": {"scaling": ["tensor", "row", "mxfp8"]}, "layout": "any"}
    for row in sweep(tool, ["torch"], env, dtype=["f32", "bf16"], **space):
        assert row.verdict == ("unsupported" if row.case.option_scaling == "mxfp8" else "ok"), row

    space = {"options": {"scaling": "row"}, "dtype": "f16", "shape": {"m": 2, "n": 2, "k": 3}}
    space |= {"inputs": "normal", "rules": [{"rule": "allclose", "atol": 0, "rtol": 0}]}
    finding, *_ = search(tool, "scaled_matmul", "torch", *SEARCH, env=env, **space)["findings"]
    assert "AssertionError: got" in run_script(tool, finding, env["TOLSWEEP_PYTHON"]).stderr


@pytest.mark.parametrize("inputs", [{}, {"b": "normal", "b_scale": "derived"}])
def test_a_saved_case_serves_as_a_capture(tool, inputs):
    case = "scaled_matmul m=3 n=5 k=45 scaling=nvfp4"
    tool.run("replay", case, "-k", "fused", "--save", "call.safetensors")
    results = sweep(tool, ["fused"], captures="call.safetensors", inputs=inputs, cases=1)
    assert [row.verdict for row in results] == ["ok"]
    assert np.isnan(results[0].case.quantisation_error) == (not inputs)
