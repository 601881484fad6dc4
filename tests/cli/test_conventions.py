"""What every command does alike: JSON on failure, exit statuses, and how values are written."""

import json
import re
import sys

import pytest

SUM = {"op": "sum", "kernels": ["fused"], "shape": {"rows": 1, "cols": 9}, "cases": 200}
PYTHON = {"TOLSWEEP_PYTHON": sys.executable}
DECLINES = "def total(x):\n    return NotImplemented\n"


@pytest.fixture(scope="module")
def run(shared_tool):
    return shared_tool.sweep({"suites": [SUM]})


def failure(tool, *args, status, **options):
    """The one document on stdout, whose error is also the end of stderr."""
    done = tool.run(*args, "--json", status=status, **options)
    answer = json.loads(done.stdout)
    assert answer["error"]["status"] == status
    assert f"tolsweep: {answer['error']['message']}\n" in done.stderr
    return answer


def test_bad_usage_is_json_too(tool):
    commands = re.findall(r"^  ([a-z]+) +[A-Z]", tool.run("--help").stdout, re.MULTILINE)
    assert len(commands) > 10
    for command in [*commands, "nonsense"]:
        assert list(failure(tool, command, "--nonsense", status=2)) == ["error"]
    assert tool.run("summary", "--", "--json", status=2).stdout == ""


def test_only_one_rank_prints_it(tool):
    answer = failure(tool, "sweep", "missing.yaml", "-o", "run.h5", status=2, ranks=2)
    assert "missing.yaml" in answer["error"]["message"]


def test_a_failure_joins_what_answer_there_is(tool, run):
    answer = failure(tool, "recommend", run, "--rate", 1e-6, status=3)
    assert answer["refused"][0]["cases"] == 200
    tool.write("mine.py", DECLINES)
    words = ("replay", "sum rows=1 cols=2", "-k", "numpy:mine.py:total")
    assert failure(tool, *words, status=3, env=PYTHON)["verdict"] == "unsupported"
    assert "error" not in tool.json("summary", run)


@pytest.mark.parametrize("shard", [(), ("--shard", "0/2")])
def test_a_finished_sweep_ends_the_same_way_again(tool, shard):
    tool.write("mine.py", DECLINES)
    for kernel, verdict, status in [("fused", "ok", 0), ("numpy:mine.py:total", "unsupported", 3)]:
        config = tool.write("c.yaml", json.dumps({"suites": [{**SUM, "kernels": [kernel]}]}))
        words = ("sweep", config, "-o", f"{verdict}.h5", "--jobs", 1, *shard)
        first, again = (tool.json(*words, status=status, env=PYTHON) for _ in range(2))
        assert again["resumed"] == again["verdicts"][verdict] == (100 if shard else 200)
        assert again["verdicts"] == first["verdicts"]


def test_a_share_may_be_a_percentage(tool, run):
    words = ("recommend", run, "--power", 0)
    assert tool.json(*words, "--rate", "5%", "--confidence", "90%") == tool.json(
        *words, "--rate", 0.05, "--confidence", 0.9
    )
    for wrong in ("95", "100%", "%"):
        assert "--confidence" in tool.run(*words, "--confidence", wrong, status=2).stderr


def test_a_run_is_no_config(tool, run):
    assert "is a run, not a config" in tool.run("sweep", run, "-o", "new.h5", status=2).stderr


def test_help_takes_a_command(tool):
    assert tool.run("help", "diff").stdout == tool.run("diff", "--help").stdout


def test_list_shows_custom_ops(tool):
    config = tool.root / "examples" / "custom-ops" / "swiglu.yaml"
    (op,) = tool.json("list", "swiglu", "--config", config)["ops"]
    assert [operand["name"] for operand in op["inputs"]] == ["gate", "up"]
    assert "swiglu" in tool.run("list", "--config", config).stdout
    assert "gate" in tool.run("list", "swiglu", "--config", config).stdout


def test_a_suspect_past_the_range_of_a_score_is_not_at_zero_sigma(tool):
    """The mean of two neighbours is rounded by half their gap, which is all their spread."""
    suite = {"op": "layer_norm", "kernels": ["unfused"], "dtype": "f64"}
    suite.update(shape={"rows": 5, "cols": 2}, inputs={"x": "neighbours(1.3e77,1)"})
    config = tool.write("c.yaml", json.dumps({"suites": [suite]}))
    text = tool.run("fuzz", config, "-o", "found", "--cases", 100, "--jobs", 1).stdout
    assert (
        "over a million times the usual rounding error in rstd" in text and " 0 times" not in text
    )
