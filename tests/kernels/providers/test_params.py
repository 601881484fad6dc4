"""Kernel parameters, from a config to a kernel, and back in every command."""

import json
import shlex
import subprocess
import sys
from collections import Counter

import pytest
from conftest import ROOT
from outcomes import KERNELS, python_with, rows
from test_plugins import build

EXAMPLE = ROOT / "examples" / "params" / "sweep.yaml"
FILE = KERNELS / "tuned.py"
PARAMS = {"BLOCK": [4, 8, 16], "mode": ["whole", "split"], "stages": "1..2"}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return f"plugin:{build(KERNELS / 'tuned.c', tmp_path_factory.mktemp('plugin') / 'tuned.so')}"


@pytest.fixture(scope="module")
def env():
    return python_with("numpy")


def config(*kernels, **more):
    suite = {"op": "sum", "kernels": kernels, "shape": {"rows": "1..3", "cols": "9..40"}}
    return {"suites": [suite | {"cases": 600} | more]}


def search(tool, path, env):
    tool.run("fuzz", path, "-o", "found", "--cases", 3000, "--jobs", 1, status=1, env=env)
    (finding,) = json.loads((tool.folder / "found" / "findings.json").read_text())["findings"]
    return finding


def assert_script_fails(tool, finding, python):
    script = tool.folder / "found" / finding["script"]
    done = subprocess.run([python, "-B", script], capture_output=True, text=True, check=False)
    assert "AssertionError: got" in done.stderr, done.stderr


def test_a_sweep_names_the_one_wrong_setting_of_twelve(tool, env):
    tool.run("sweep", EXAMPLE, "-o", "run.h5", "--jobs", 1, env=env)
    (alarm,) = tool.json("summary", "run.h5", status=1)["alarms"]
    assert "All of them have BLOCK_N=128 num_warps=8: 1 of the suite's 12" in alarm["text"]
    groups = tool.json("summary", "run.h5", "--by", "params", status=1)["groups"]
    assert len(groups) == 12
    assert [g["params"] for g in groups if g["verdicts"]["bug"]] == ["BLOCK_N=128 num_warps=8"]
    line = shlex.split(alarm["worst"]["replay"])[1:]
    assert tool.json(*line, "--save", "case.safetensors", status=1, env=env)["verdict"] == "bug"
    again = ["replay", "case.safetensors", *line[2:]]
    assert tool.json(*again, status=1, env=env)["params"] == "BLOCK_N=128 num_warps=8"
    assert tool.json(*again, "--param", "num_warps=4", env=env)["verdict"] == "ok"


def test_a_search_names_it_too(tool, env):
    finding = search(tool, EXAMPLE, env)
    assert finding["needs"].startswith("only when BLOCK_N is 128, and num_warps is 8, and ")
    assert finding["elements"] == 769
    assert_script_fails(tool, finding, env["TOLSWEEP_PYTHON"])


def test_a_plugin_gets_each_setting_as_often_as_the_others(tool, plugin):
    results = rows(tool.sweep(config(f"{plugin}:tuned", params=PARAMS), "--jobs", 1))
    for row in results:
        is_wrong = (row.case.param_BLOCK, row.case.param_mode) == ("8", "split")
        assert (row.verdict == "bug") == is_wrong
    counts = Counter((r.case.param_BLOCK, r.case.param_mode, r.case.param_stages) for r in results)
    # Binomial(600, 1/12) has a mean of 50 and a deviation of 6.8.
    assert len(counts) == 12 and all(20 < count < 80 for count in counts.values())
    by_block = tool.json("summary", "run.h5", "--by", "BLOCK", status=1)["groups"]
    assert {group["params"]: group["cases"] for group in by_block} == Counter(
        f"BLOCK={row.case.param_BLOCK}" for row in results
    )


def test_a_finding_names_only_the_values_that_it_needs(tool, plugin):
    path = tool.write("fuzz.yaml", json.dumps(config(f"{plugin}:tuned", params=PARAMS)))
    finding = search(tool, path, None)
    assert finding["needs"] == "only when BLOCK is 8, and mode is split"
    assert finding["params"] == "BLOCK=8 mode=split stages=1"
    tool.run(*shlex.split(finding["replay"])[1:], status=1)
    assert_script_fails(tool, finding, sys.executable)


def test_params_change_no_input(tool, plugin):
    def hashes(output, **more):
        both = config(f"{plugin}:tuned", "fused", layout="any", inputs="wild", cases=100, **more)
        return [row.case.input_hash for row in rows(tool.sweep(both, "--jobs", 1, output=output))]

    assert hashes("with.h5", params=PARAMS) == hashes("without.h5")


def test_a_resumed_run_keeps_its_settings(tool, plugin):
    listed = [{"BLOCK": 4, "mode": "split"}, {"mode": "whole", "BLOCK": [8, 16]}]
    tuned = config(f"{plugin}:tuned", params=listed)
    whole = rows(tool.sweep(tuned, "--jobs", 1, output="whole.h5"))
    tool.sweep(tuned, "--jobs", 1, "--cases", 100)
    settings = [(row.case.param_BLOCK, row.case.param_mode) for row in whole]
    assert set(settings) == {("4", "split"), ("8", "whole"), ("16", "whole")}
    resumed = rows(tool.sweep(tuned, "--jobs", 1))
    assert [(row.case.param_BLOCK, row.case.param_mode) for row in resumed] == settings
    other = tool.write("other.yaml", json.dumps(config(f"{plugin}:tuned", params=PARAMS)))
    assert "`params`" in tool.run("sweep", other, "-o", "run.h5", status=2).stderr


def test_python_gets_values_of_their_own_types(tool, env):
    words = ["params.a=64", "params.b=0.5", "params.c=True", "params.d=tf32", "params.e=-1"]
    line = ["replay", "sum", "rows=1", "cols=1", *words, "--kernel", f"numpy:{FILE}:tells"]
    told = tool.json(*line, status=1, env=env)["message"]
    assert repr({"a": 64, "b": 0.5, "c": True, "d": "tf32", "e": -1}) in told


def test_tolerances_by_and_across_settings(tool, env):
    tuned = config(f"numpy:{FILE}:in_blocks", params={"BLOCK": [1, 64]}, against="rounded")
    tool.sweep(tuned, "--jobs", 1, env=env)

    def atols(*flags):
        line = ["recommend", "run.h5", "--rule", "allclose,rtol=0", "--rate", 0.05, "--power", 0]
        return {r["params"]: r["atol"] for r in tool.json(*line, *flags)["recommendations"]}

    apart = atols("--by", "BLOCK")
    assert apart["BLOCK=1"] == 0 < apart["BLOCK=64"]
    assert atols("--across", "params") == dict.fromkeys(apart, apart["BLOCK=64"])
    assert list(atols()) == [None]
    assert "--by BLOK" in tool.run("summary", "run.h5", "--by", "BLOK", status=2).stderr


def test_an_unlisted_against_needs_no_params(tool, env):
    more = {"params": {"BLOCK": 1}, "against": f"numpy:{FILE}:plain", "rules": "torch", "cases": 9}
    results = rows(tool.sweep(config(f"numpy:{FILE}:in_blocks", **more), "--jobs", 1, env=env))
    assert all(row.rule0_pass and row.base_max_err == row.max_abs_err for row in results)


@pytest.mark.parametrize(
    ("kernel", "params", "message"),
    [
        ("{plugin}:tuned", {"BLOK": 4}, 'takes no parameter "BLOK"; did you mean "BLOCK"?'),
        ("{plugin}:untuned", {"BLOCK": 4}, "TS_PARAMS(untuned"),
        ("numpy:{file}:plain", {"BLOCK": 4}, 'takes no parameter "BLOCK"'),
        ("numpy:{file}:in_blocks", None, "values under `params`"),
        ("fused", {"BLOCK": 4}, 'kernel "fused" takes no parameter "BLOCK"'),
        ("{plugin}:tuned", {"cols": 4}, "cols is a dim"),
        ("{plugin}:tuned", {"BLOCK": [4, 4]}, "BLOCK=4 is there twice"),
        ("{plugin}:tuned", {"BLOCK": []}, "BLOCK is an empty list"),
        ("{plugin}:tuned", {"BLOCK": "8..4"}, "the range of BLOCK"),
        ("{plugin}:tuned", {"mode": "a b"}, "one word"),
        ("{plugin}:tuned", {"BLOCK": "1..99", "stages": "1..99"}, "more than 4096 settings"),
        ("{plugin}:tuned", [{"BLOCK": 4}, {"stages": 1}], "the same names"),
    ],
)
def test_bad_params_are_refused(tool, plugin, env, kernel, params, message):
    bad = config(kernel.format(plugin=plugin, file=FILE), **({"params": params} if params else {}))
    path = tool.write("bad.yaml", json.dumps(bad))
    assert message in tool.run("sweep", path, "-o", "run.h5", status=2, env=env).stderr
    assert not (tool.folder / "run.h5").exists()
