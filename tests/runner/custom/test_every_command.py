"""Every command and Python function on custom ops, whose reference is no C function.

Under the sanitizers this finds code that takes every op for a built-in one. It needs only numpy.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import BUILD, ROOT, Tool

HERE = Path(__file__).resolve().parent
# A sanitizer's report must not pass for a finding, which exits 1 too.
SANITIZER_STATUS = "exitcode=66"
ENV = {
    "TOLSWEEP_PYTHON": sys.executable,
    "PYTHONDONTWRITEBYTECODE": "1",
    "ASAN_OPTIONS": SANITIZER_STATUS,
    "UBSAN_OPTIONS": SANITIZER_STATUS,
}
FORMATS = ("torch", "opinfo", "decomp", "numpy", "jax", "gtest", "c", "yaml", "markdown")
SQUARE = {
    "name": "square",
    "dims": {"n": "32..64"},
    "inputs": {"x": ["n"]},
    "outputs": {"y": ["n"]},
    "reference": "numpy:mine.py:square",
}
BAG = {
    "name": "bag",
    "dims": {"r": "2..4", "c": "4..8", "n": 5},
    "inputs": {"table": ["n", "c"], "ids": {"shape": ["r", "c"], "below": "n", "dtype": "i32"}},
    "outputs": {"y": ["r", "c"]},
    "reference": "numpy:integers.py:bag",
}
INT_MATMUL = {
    "name": "int_matmul",
    "dims": {"r": "2..4", "c": "4..8", "n": 3},
    "inputs": {
        "a": {"shape": ["r", "c"], "dtype": "i8", "role": "data"},
        "b": {"shape": ["c", "n"], "dtype": "i8", "role": "data"},
    },
    "outputs": {"d": {"shape": ["r", "n"], "dtype": "i32"}},
    "reference": "numpy:integers.py:int_matmul",
}
# Each has its op, its dtype, a right kernel and a wrong one.
SUBJECTS = {
    "f32": (SQUARE, "f32", "numpy:mine.py:square", "numpy:mine.py:square_doubled"),
    "bf16": (SQUARE, "bf16", "plugin:square.so:right", "plugin:square.so:wrong"),
    "codes": (BAG, "f32", "numpy:integers.py:bag", "numpy:integers.py:bag_off_by_one"),
    "integers": (
        *(INT_MATMUL, "f32", "numpy:integers.py:int_matmul"),
        "numpy:integers.py:int_matmul_off_by_one",
    ),
}


def prepare(tool, op, suite):
    for name in "mine.py", "integers.py":
        shutil.copy(HERE / name, tool.folder)
    tool.write("c.yaml", json.dumps({"ops": [op], "suites": [{"op": op["name"], **suite}]}))


@pytest.fixture(scope="module", params=SUBJECTS)
def swept(request, tmp_path_factory):
    op, dtype, right, wrong = SUBJECTS[request.param]
    tool = Tool(tmp_path_factory.mktemp(request.param))
    prepare(tool, op, {"kernels": [right, wrong], "dtype": dtype, "cases": 60, "rules": ["torch"]})
    include = f"-I{ROOT / 'core' / 'include'}"
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", include]
    subprocess.run(
        [*compiler, HERE / "plugin/square.c", "-o", tool.folder / "square.so"], check=True
    )

    def run(*args, status=0):
        return tool.run(*args, status=status, env=ENV).stdout

    run("sweep", "c.yaml", "-o", "run.h5", "-j", 1)
    dims = " ".join(f"{dim}={str(lengths).split('..')[-1]}" for dim, lengths in op["dims"].items())
    case = f"{op['name']} dtype={dtype} {dims}"
    for kernel, name, status in (right, "right", 0), (wrong, "wrong", 1):
        flags = ("--config", "c.yaml", "--save", f"{name}.safetensors")
        run("replay", case, "--kernel", kernel, *flags, status=status)
    names = {"op": op["name"], "dtype": dtype, "right": right, "wrong": wrong, "case": case}
    return SimpleNamespace(tool=tool, run=run, **names)


def test_commands_that_read_a_run(swept):
    run = swept.run
    for form in (), ("--json",):
        assert swept.op in run("list", "--config", "c.yaml", *form)
        assert swept.op in run("list", swept.op, "--config", "run.h5", *form)
        assert "bug" in run("summary", "run.h5", *form, status=1)
        run("diff", "run.h5", "--old", swept.right, "--new", swept.wrong, *form, status=1)
        run("diff", "run.h5", "run.h5", "--kernel", swept.right, *form)
        run("audit", "run.h5", "--atol", 1e-9, "--rtol", 0.01, "--rate", 0.2, *form, status=1)
        run("recommend", "run.h5", "--rate", 0.2, *form, status=1)
    run("report", "run.h5", "-o", "report.html", "--rate", 0.2)
    for form in "csv", "jsonl":
        assert swept.wrong in run("export", "run.h5", "--format", form)


@pytest.mark.parametrize("form", FORMATS)
def test_a_recommendation_in_each_format(swept, form):
    flags = ("--kernel", swept.right, "--rate", 0.2, "--format", form, "--power", 2)
    run = "run.h5"
    if form == "decomp":  # whose rule compares two kernels
        config = json.loads((swept.tool.folder / "c.yaml").read_text())
        config["suites"][0] |= {"kernels": [swept.right], "against": swept.right}
        run = swept.tool.sweep(config, "-j", 1, output="against.h5", env=ENV)
    # An index or an integer may have no tolerance to offer.
    swept.run("recommend", run, *flags, status=(0, 3) if swept.op == "int_matmul" else 0)


def test_shards_merge(swept):
    swept.run("sweep", "c.yaml", "--dry-run", "-j", 1)
    for shard in 0, 1:
        swept.run("sweep", "c.yaml", "-o", f"{shard}.h5", "--shard", f"{shard}/2", "-j", 1)
    swept.run("merge", "0.h5", "1.h5", "-o", "merged.h5")
    assert swept.wrong in swept.run("summary", "merged.h5", status=1)


@pytest.mark.parametrize(("which", "verdict", "status"), [("right", "ok", 0), ("wrong", "bug", 1)])
def test_judge_and_replay(swept, which, verdict, status):
    file, kernel = f"{which}.safetensors", getattr(swept, which)
    rules = ("--against", swept.right, "--rule", "ratio", "--rule", "torch")
    precisions = ("--precision", "tf32=true", "--precision", "rounded=intermediates")
    for command in ("judge", file), ("replay", swept.case, "-k", kernel):
        for flags in ("--explain", *rules), ("--against", "rounded", *precisions):
            assert verdict in swept.run(*command, "--config", "c.yaml", *flags, status=status)
    flags = ("--config", "run.h5", "--explain", "--json")
    answer = swept.run("replay", file, "-k", kernel, *flags, status=status)
    assert json.loads(answer)["verdict"] == verdict


def test_fuzz(swept):
    flags = ("-o", "found", "--cases", 8, "--first", "-j", 1, "--json")
    found = json.loads(swept.run("fuzz", "c.yaml", *flags, status=1))["findings"]
    assert swept.wrong in {finding["kernel"] for finding in found if finding["verdict"] == "bug"}


def in_python(tool, *args):
    """Python loads the sanitized library into itself, and does not free all that it takes."""
    private = BUILD / "lib" / "tolsweep"
    links = subprocess.check_output(["ldd", private / "tolsweep-python.so"], text=True)
    env = {**os.environ, **ENV, "PYTHONPATH": str(private / "python")}
    if runtime := re.search(r"libasan\S* => (\S+)", links):
        env |= {"LD_PRELOAD": runtime[1], "ASAN_OPTIONS": f"{SANITIZER_STATUS}:detect_leaks=0"}
    command = [sys.executable, *args]
    done = subprocess.run(command, cwd=tool.folder, env=env, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


def test_the_python_functions(swept):
    cases = ("-", "-") if swept.dtype == "bf16" else ("right.safetensors", "wrong.safetensors")
    in_python(swept.tool, HERE / "every_function.py", "c.yaml", swept.op, swept.right, *cases)


def test_a_slight_error_in_f32_gets_a_verdict(tool):
    """tf32 would allow it, though it is too small to be a sign of tf32."""
    kernel = "numpy:mine.py:square_with_f32_constant"
    prepare(tool, SQUARE, {"kernels": [kernel], "dtype": "f32"})
    flags = ("--kernel", kernel, "--config", "c.yaml")
    answer = tool.json("replay", "square n=512", *flags, status=(0, 1), env=ENV)
    assert answer["verdict"] in ("suspect", "bug")
    tool.run("fuzz", "c.yaml", "-o", "found", "--cases", 8, "-j", 1, status=(0, 1), env=ENV)
    in_python(
        tool,
        "-c",
        "import mine, numpy, tolsweep\n"
        "x = numpy.linspace(1, 2, 512, dtype='f4')\n"
        "y = mine.square_with_f32_constant(x)\n"
        "assert tolsweep.judge('square', {'x': x}, y, config='c.yaml').verdict != 'ok'",
    )
