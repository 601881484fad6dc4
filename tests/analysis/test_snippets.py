"""Each --format, in the real tool: it passes a right kernel's output and fails a wrong one's.

A tool that is not installed is a skip. PyTorch and JAX are looked for in $TOLSWEEP_PYTHON, and JAX
first in $TOLSWEEP_JAX_PYTHON.
"""

import ast
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

# A name that would run, end a comment, or declare an encoding, if it got out of its text.
NAME = 'x\nraise SystemExit(9) # */ int z = ; /* ??/ coding: rot13 "\\ | <b> [a](b) \u2028 @all'
SUITE = {"op": "softmax", "kernels": ["fused"], "dtype": "f16", "shape": {"rows": 4, "cols": 50}}
KERNELS = {"right": "fused", "wrong": "planted:narrow-accumulator"}


def read_f16_tensors(path):
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    spans = {name: header[name]["data_offsets"] for name in ("x", "y")}
    return {
        name: np.frombuffer(data[start + a : start + b], "<f2") for name, (a, b) in spans.items()
    }


@pytest.fixture(scope="module")
def bench(shared_tool):
    """Runs against each kind of expected value, and each kernel's output on one fresh case."""
    for against in ("reference", "rounded", "unfused"):
        suite = {**SUITE, "name": NAME, "against": against, "cases": 1000}
        shared_tool.sweep({"suites": [suite]}, output=f"{against}.h5")
    for name, kernel in KERNELS.items():
        case = "softmax dtype=f16 rows=4 cols=50 seed=5"
        shared_tool.run("replay", case, "--kernel", kernel, "--save", name, status=(0, 1))
        tensors = read_f16_tensors(shared_tool.folder / name)
        tensors["y"].astype(np.float64).tofile(shared_tool.folder / f"{name}.bin")
    powers = np.exp(tensors["x"].astype(np.float64)).reshape(4, 50)
    (powers / powers.sum(axis=1, keepdims=True)).tofile(shared_tool.folder / "exact.bin")
    return shared_tool


def snippet(bench, against, syntax, *flags):
    return bench.run("recommend", f"{against}.h5", "--format", syntax, *flags).stdout


def python_with(module):
    names = ("TOLSWEEP_JAX_PYTHON", "TOLSWEEP_PYTHON")
    for python in filter(None, [*map(os.environ.get, names), sys.executable]):
        probe = f"import importlib.util as u; assert u.find_spec('{module}')"
        if subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode == 0:
            return python
    pytest.skip(f"no Python has {module}")


HARNESS = """
import numpy as np
{imports}
exact = np.fromfile("exact.bin")
for code, make_names, check in CHECKS:
    for kernel in ("right", "wrong"):
        names = {{**globals(), **make_names(np.fromfile(kernel + ".bin"))}}
        try:
            exec(compile(code.encode(), "snippet", "exec"), names)
            exec(check, names)
            print("pass")
        except AssertionError:
            print("fail")
"""


def check_in_python(bench, module, imports, checks):
    """Each check is a snippet, the names that it needs as code in `y`, and any code to follow."""
    rows = ", ".join(
        f"({code!r}, lambda y: dict({names}), {then!r})" for code, names, then in checks
    )
    script = HARNESS.format(imports=f"{imports}\nCHECKS = [{rows}]")
    done = subprocess.run(
        [python_with(module), "-c", script],
        cwd=bench.folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.split() == ["pass", "fail"] * len(checks), done.stderr


def test_numpy(bench):
    names = "actual=y.astype('f2'), expected=exact.astype('f2')"
    check = snippet(bench, "reference", "numpy"), names, ""
    check_in_python(bench, "numpy", "", [check])


def test_torch(bench):
    narrow = "actual=torch.tensor(y).half(), expected=torch.tensor(exact.astype('f2'))"
    weighed = (
        f"{narrow}, expected_fp64=torch.tensor(exact), baseline=torch.tensor(exact.astype('f2'))"
    )
    checks = [(snippet(bench, "reference", "torch"), narrow, "")]
    checks += [
        (snippet(bench, "rounded", "torch", "--rule", rule), narrow, "")
        for rule in ("allclose", "either", "nmse")
    ]
    checks += [
        (snippet(bench, "unfused", "torch", "--rule", rule), weighed, "")
        for rule in ("decomp", "ratio", "rmse,atol=0")
    ]
    table = "table = {\n" + snippet(bench, "unfused", "decomp") + "}"
    use = (
        "atol = table[torch.float16, torch.ops.aten._softmax.default]\n"
        "ours, theirs = ((y - expected_fp64).abs().max() for y in (actual, baseline))\n"
        "assert ours <= theirs + atol"
    )
    check_in_python(bench, "torch", "import torch", [*checks, (table, weighed, use)])


@pytest.fixture(scope="module")
def masked(bench):
    """Runs whose right outputs hold minus infinity."""
    inputs = {"x": {"dist": "normal", "special": "-inf"}}
    for against in ("rounded", "unfused"):
        suite = {**SUITE, "op": "log_softmax", "inputs": inputs, "against": against, "cases": 1000}
        bench.sweep({"suites": [suite]}, output=f"masked-{against}.h5")
    return bench


def test_torch_passes_an_infinity_that_is_right_and_no_other(masked):
    """The right kernel's output is the expected one, and the wrong one's has lost its infinity."""
    names = ", ".join(f"{name}=LOGS" for name in ("expected", "baseline"))
    names += ", expected_fp64=LOGS.double()"
    names += ", actual=LOGS if np.array_equal(y, np.fromfile('right.bin')) else LOGS.clamp(min=-9)"
    rules = [("rounded", rule) for rule in ("allclose", "either", "nmse")]
    rules += [("unfused", rule) for rule in ("decomp", "ratio", "rmse")]
    checks = [
        (snippet(masked, f"masked-{against}", "torch", "--rule", rule), names, "")
        for against, rule in rules
    ]
    imports = "import torch\nLOGS = torch.tensor([0, 0.25, 0.75]).log().half()"
    check_in_python(masked, "torch", imports, checks)


def test_opinfo(bench):
    python_with("expecttest")  # PyTorch's test helpers need it
    imports = "import torch\nfrom torch.testing._internal.common_device_type import *"
    code = "override = (\n" + snippet(bench, "rounded", "opinfo") + ")"
    use = (
        "own = override(lambda: 0).tolerance_overrides[torch.float16]\n"
        "torch.testing.assert_close(actual, expected, atol=own.atol, rtol=own.rtol)"
    )
    names = "actual=torch.tensor(y).half(), expected=torch.tensor(exact.astype('f2'))"
    check_in_python(bench, "expecttest", imports, [(code, names, use)])


def test_jax(bench):
    imports = "import jax.numpy as jnp\nfrom jax._src import test_util"
    names = "actual=jnp.array(y.astype('f2')), expected=jnp.array(exact.astype('f2'))"
    use = "test_util.JaxTestCase().assertAllClose(actual, expected, atol=atol, rtol=rtol)"
    check_in_python(bench, "jax", imports, [(snippet(bench, "rounded", "jax"), names, use)])


LOAD = """
#include <math.h>
#include <stdio.h>
static double actual[200], expected[200];
static int load(const char *path, double *values) {
    FILE *file = fopen(path, "rb");
    return file && fread(values, sizeof *values, 200, file) == 200;
}
#define LOAD_OR_RETURN if (!load(argv[1], actual) || !load("exact.bin", expected)) return 2
"""


def check_compiled(bench, name, source, command):
    bench.write(name, LOAD + source)
    subprocess.run([*command, "-Wall", "-Werror", "-o", "check"], cwd=bench.folder, check=True)
    for kernel, status in (("right", 0), ("wrong", 1)):
        command = ["./check", f"{kernel}.bin"]
        done = subprocess.run(command, cwd=bench.folder, capture_output=True, check=False)
        assert done.returncode == status


def test_c(bench):
    header = snippet(bench, "reference", "c")
    bench.write("tolerances.h", header)
    atol, rtol = re.findall(r"^#define (\w+_[AR]TOL) ", header, re.MULTILINE)
    source = f"""#include "tolerances.h"
    int main(int argc, char **argv) {{
        LOAD_OR_RETURN;
        for (int i = 0; i < 200; i++)
            if (!(fabs(actual[i] - expected[i]) <= {atol} + {rtol} * fabs(expected[i]))) return 1;
        return 0;
    }}"""
    check_compiled(bench, "check.c", source, ["cc", "-std=c11", "check.c", "-lm"])


@pytest.mark.parametrize(
    ("run", "change"),
    [("reference", ""), ("masked-rounded", "e = -INFINITY; a = is_right ? e : -9;")],
)
def test_gtest(masked, run, change):
    if not shutil.which("c++") or not os.path.exists("/usr/include/gtest/gtest.h"):
        pytest.skip("GoogleTest is not installed")
    source = f"""#include <cmath>
    #include <gtest/gtest.h>
    bool is_right;
    TEST(Softmax, IsClose) {{
        for (int i = 0; i < 200; i++) {{
            double a = actual[i], e = expected[i];
            {change}
            {snippet(masked, run, "gtest")}
        }}
    }}
    int main(int argc, char **argv) {{
        LOAD_OR_RETURN;
        is_right = argv[1][0] == 'r';
        testing::InitGoogleTest();
        return RUN_ALL_TESTS();
    }}"""
    check_compiled(masked, "check.cc", source, ["c++", "check.cc", "-lgtest", "-pthread"])


def test_torchs_rule_fails_a_shared_nan_whether_or_not_the_suite_lists_it(tool):
    inputs = {"x": {"dist": "normal", "special": "nan"}}
    run = tool.sweep({"suites": [{**SUITE, "inputs": inputs, "cases": 1000}]})
    assert "equal_nan=True" in tool.run("recommend", run).stdout
    assert "fails 1,000 of 1,000" in tool.run("audit", run, "--rule", "torch", status=1).stdout


def test_yaml(bench):
    yaml = pytest.importorskip("yaml")
    (entry,) = yaml.safe_load(snippet(bench, "reference", "yaml"))["tolerances"]
    (answer,) = bench.json("recommend", "reference.h5")["recommendations"]
    assert entry == {key: answer[key] for key in entry} and entry["suite"] == NAME
    assert {"atol", "rtol", "rate"} <= entry.keys()


@pytest.mark.parametrize(
    ("syntax", "statements"), [("torch", 1), ("numpy", 1), ("opinfo", 1), ("jax", 2)]
)
def test_a_name_adds_no_statement(bench, syntax, statements):
    assert len(ast.parse(snippet(bench, "rounded", syntax).encode()).body) == statements


def test_a_name_adds_no_markup(bench):
    text = snippet(bench, "reference", "markdown")
    unescaped = re.sub(r"\\.", "", text)
    assert "<b>" not in text and "[a]" not in unescaped and "@all" not in text
    assert [line.count("|") for line in unescaped.splitlines() if "|" in line] == [5, 5, 5]
