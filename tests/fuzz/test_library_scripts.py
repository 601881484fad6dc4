"""A script must make the very call that the `torch` or `onednn` kernel made.

With a tolerance of zero any rounding is a finding, so every op has one. Its script must then fail
with the value that the search saw.
"""

import json
import os
import re
import subprocess
import sys

import pytest
from searches import HERE

EXACT = {"rules": [{"rule": "allclose", "atol": 0, "rtol": 0}], "inputs": "normal", "dtype": "f32"}


def suites_for(op, kernel):
    """One for each path through the op, with a shape that leaves nothing to shrink."""
    shape = {dim["name"]: 3 for dim in op["dims"] if not dim["optional"] or dim["name"] == "w"}
    paths = [
        {option["name"]: choice}
        for option in op["options"]
        for choice in option["choices"]
        if option["name"] in ("saved", "training", "causal")
    ]
    for number, options in enumerate(paths or [{}]):
        names = {"name": f"{op['name']}-{number}", "op": op["name"], "kernels": [kernel]}
        options = {**options, "softcap": 0} if op["name"].startswith("sdpa") else options
        yield {**names, **EXACT, "shape": shape, "options": options, "layout": "contiguous"}


def narrowed_attention(suites):
    """Lengths and a window, which the script must turn into the mask that the kernel made."""
    (base,) = [suite for suite in suites if suite["name"] == "sdpa-2"]
    inputs = {"q_lengths": "constant(2)", "kv_lengths": "constant(3)", "others": "normal"}
    return {
        **base,
        "name": "narrowed",
        "options": {**base["options"], "window": 2},
        "inputs": inputs,
    }


def adapted():
    """Calls that the kernel must adapt, and its variants."""
    norm = {"op": "layer_norm", "kernels": ["torch"], **EXACT, "shape": {"rows": 3, "cols": 3}}
    norm |= {"layout": "contiguous", "inputs": {"weight": "normal", "others": "normal"}}
    yield {**norm, "name": "widened", "dtypes": {"weight": "bf16", "bias": "bf16"}}
    yield {**norm, "name": "decomposed", "kernels": ["torch+decomp"]}
    backward = {"op": "layer_norm_backward", "options": {"saved": "given"}, "dtype": "bf16"}
    yield {**norm, **backward, "name": "in-bf16"}
    shape = {"batch": 1, "kv_heads": 1, "group": 1, "q_len": 3, "kv_len": 3, "head_dim": 3}
    attention = {"op": "sdpa", "kernels": ["torch+math"], "options": {"softcap": 0}, "shape": shape}
    yield {**EXACT, **attention, "name": "math", "layout": "contiguous"}


def confirm(tool, suites, python, env):
    config = tool.write("all.yaml", json.dumps({"suites": suites}))
    flags = ("--cases", 20, "--first", "-j", 1)
    found = tool.json("fuzz", config, "-o", "found", *flags, env=env, status=1)["findings"]
    assert {finding["op"] for finding in found} == {suite["op"] for suite in suites}
    command = [python, "-B", HERE / "confirm.py", tool.folder / "found"]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=True)
    lines = done.stdout.splitlines()
    assert len(lines) == len(found)
    assert [line for line in lines if not line.startswith("confirmed")] == [], done.stderr


def test_torch(tool):
    python = os.environ.get("TOLSWEEP_PYTHON", sys.executable)
    probe = "import importlib.util as u; assert u.find_spec('torch')"
    if subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode:
        pytest.skip("TOLSWEEP_PYTHON has no torch")
    suites = [suite for op in tool.ops_with_kernels() for suite in suites_for(op, "torch")]
    suites += [narrowed_attention(suites), *adapted()]
    # Each finding starts a fresh PyTorch, so all of them together are no everyday test.
    everyday = ("layer_norm_backward-0", "sdpa_backward-4", "narrowed", "widened", "decomposed")
    if not os.environ.get("TOLSWEEP_TEST_ALL_SCRIPTS"):
        suites = [suite for suite in suites if suite["name"] in everyday]
    confirm(tool, suites, python, {"TOLSWEEP_PYTHON": python, "PYTHONDONTWRITEBYTECODE": "1"})


def test_onednn(tool):
    module = tool.build / "lib" / "tolsweep" / "libtolsweep-onednn.so"
    links = subprocess.run(["ldd", module], capture_output=True, text=True, check=False).stdout
    library = re.search(r"libdnnl\.so\.3 => (\S+)", links)
    if not library:
        pytest.skip("this build has no oneDNN 3")
    ops = ("batch_norm", "layer_norm", "softmax", "log_softmax", "sum", "matmul")
    ops = [op for op in tool.ops_with_kernels() if op["name"].removesuffix("_backward") in ops]
    suites = [suite for op in ops for suite in suites_for(op, "onednn")]
    confirm(tool, suites, sys.executable, {"DNNL_LIBRARY": library[1]})
