"""An answer can be read at a glance: it is short, hides no warning, and says what to run next."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys

import pytest
from forgery import change, forged

SOFTMAX = {"op": "softmax", "dtype": "bf16", "shape": {"rows": 2, "cols": "2..40"}, "cases": 400}
ONE = ("--suite", "softmax", "--kernel", "fused")
JARGON = re.compile(r"sigma|best margin|set atol|chose rtol")


def words(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def run(shared_tool):
    paired = {**SOFTMAX, "name": "paired", "kernels": ["unfused"], "against": "fused"}
    return shared_tool.sweep({"suites": [{**SOFTMAX, "kernels": ["fused", "unfused"]}, paired]})


@pytest.fixture(scope="module")
def bugs(shared_tool):
    suite = {**SOFTMAX, "kernels": ["fused", "planted:missed-rescale"], "shape": {"cols": 300}}
    return shared_tool.sweep({"suites": [suite]}, "--cases", 50, output="bugs.h5")


@pytest.mark.parametrize(
    ("line", "against"),
    [
        (("recommend", *ONE), "an f32 reference cast to the output's dtype"),
        (("recommend", *ONE, "--rate", "5%"), "an f32 reference cast to the output's dtype"),
        (("recommend", "--suite", "paired"), "the kernel fused"),
        (("recommend", "--suite", "paired", "--rule", "rmse"), "the kernel fused"),
        (("audit", *ONE, "--rule", "torch", "--rate", "5%"), "the fp64 reference"),
    ],
)
def test_one_tolerance_takes_70_words_and_leads_with_the_reference(tool, run, line, against):
    text = tool.run(*line, run).stdout
    assert len(text.split()) <= 70
    assert f"against {against}:" in text.splitlines()[0]


def test_the_quickstart_answers_in_40_lines(tool):
    script = (tool.root / "scripts/quickstart.sh").read_text()
    (tool.folder / "configs").symlink_to(tool.root / "configs")
    (tool.folder / "build").symlink_to(tool.build)
    steps = script[script.index("build/bin/tolsweep sweep") :]
    done = subprocess.run(
        ["bash", "-ec", steps], cwd=tool.folder, capture_output=True, text=True, check=True
    )
    # How many lines of progress there are depends on the machine's speed.
    lines = [line for line in (done.stderr + done.stdout).splitlines() if line[3:6] != "%  "]
    assert len(lines) <= 40 and done.stdout.count("assert_close(") == 4


def test_a_table_has_the_figures_of_the_json_and_one_reference(tool, run):
    cast, paired = tool.run("recommend", run).stdout.split("Tolerances against ")[1:]
    assert cast.startswith("an f32 reference") and paired.startswith("the kernel fused")
    for row in tool.json("recommend", run, "--power", 0)["recommendations"]:
        table = paired if row["suite"] == "paired" else cast
        (cells,) = re.findall(rf"^  {row['suite']} +{row['kernel']} +bf16 +(.*)", table, re.M)
        atol, rtol, cases, rate, _ = cells.split()
        assert [float(atol), float(rtol)] == [
            row.get(f"usual_{k}", row[k]) for k in ("atol", "rtol")
        ]
        assert (int(cases), float(rate[:-1])) == (row["cases"], pytest.approx(100 * row["rate"]))
        assert row.get("usual_code", row["code"]) in paired


@pytest.mark.parametrize("line", [("recommend",), ("audit", "--rule", "torch", "--rate", "5%")])
def test_verbose_has_every_sentence_of_the_json(tool, run, line):
    line = (*line, run, *ONE, "--power", 0)
    answer = tool.json(*line)
    (row,) = answer.get("audits") or answer["recommendations"]
    verbose, brief = (words(tool.run(*line, *more).stdout) for more in (["-v"], []))
    for topic, sentence in zip(row["topics"], row["sentences"], strict=True):
        assert f"{topic} {sentence}" in verbose
    assert "Inputs:" in verbose and "Inputs:" not in brief
    assert not JARGON.search(verbose)


def test_asking_for_defects_shows_them(tool, run):
    assert "Planted defects caught" in tool.run("recommend", run, *ONE, "--power", 10).stdout


@pytest.mark.parametrize("line", [("summary",), ("recommend",), ("audit", "--rule", "torch")])
def test_no_warning_waits_for_verbose(tool, run, bugs, line):
    text = tool.run(*line, bugs, status=1).stdout
    assert "bug in softmax, planted:missed-rescale" in text and not JARGON.search(text)
    assert re.fullmatch(r"Next: tolsweep replay .*missed-rescale", text.splitlines()[-1])
    tool.run("sweep", f"{run}.yaml", "-o", "half.h5", "--shard", "0/2")
    assert "unfinished" in words(tool.run(*line, "half.h5", status=(0, 3)).stdout)
    with forged(run, tool.folder / "doubt.h5") as doubt:
        change(doubt, "results/verdict", 0, b"suspect")
    assert "1 suspect" in words(tool.run(*line, "doubt.h5", status=(0, 3)).stdout)


def test_the_next_command_runs_and_keeps_the_question(tool, run):
    line = ["summary", run, *ONE]
    for command in ("recommend", "report"):
        last = tool.run(*line).stdout.splitlines()[-1]
        line = shlex.split(last.removeprefix("Next: tolsweep "))
        assert line == [command, str(run), *ONE]
    tool.run(*line)


def test_many_tolerances_are_a_table_and_the_way_to_their_code(tool):
    suite = {**SOFTMAX, "kernels": ["fused", "unfused"], "dtype": ["f16", "bf16", "f32", "f64"]}
    text = tool.run("recommend", tool.sweep({"suites": [suite]})).stdout
    assert text.count("\n  softmax ") == 8 and "assert_close" not in text
    assert text.endswith("run.h5 --format torch\n")


def test_a_vacuous_tolerance_fails_its_audit(tool, run):
    text = tool.run("audit", run, *ONE, "--atol", 1, status=1).stdout
    assert "is vacuous" in words(text) and "would pass all zeros" in text
    for atol, vacuous in [(1, True), (0.01, False)]:
        (row,) = tool.json("audit", run, *ONE, "--atol", atol, status=int(vacuous))["audits"]
        assert row["vacuous"] == vacuous and not row["flakes_too_often"]


def test_a_replay_says_what_its_figures_mean(tool):
    case = "softmax dtype=bf16 rows=8 cols=100"
    text = tool.run("replay", case, "--kernel", "planted:missed-rescale", "--explain", status=1)
    assert "times usual error" in text.stdout and "Up to 6 is ordinary" in text.stdout
    assert not JARGON.search(text.stdout)


def test_a_search_keeps_its_details_for_verbose(tool):
    suite = {"op": "layer_norm", "kernels": ["planted:ignored-stride"]}
    config = tool.write("c.yaml", json.dumps({"suites": [suite]}))
    line = ("fuzz", config, "-o", "found", "--cases", 100, "-j1")
    brief, verbose = (tool.run(*line, *more, status=1).stdout for more in ([], ["--verbose"]))
    finding = json.loads((tool.folder / "found/findings.json").read_text())["findings"][0]
    assert finding["replay"] in brief and "similar failure" in brief
    assert finding["case"] in verbose and finding["case"] not in brief
    assert finding["other_replays"][0] in verbose and not JARGON.search(verbose)


def on_a_terminal(tool, command, **env):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    shown = b""
    with subprocess.Popen(command, cwd=tool.folder, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        try:
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
        except OSError:  # This is how a terminal ends.
            os.close(ours)
    return shown.decode().replace("\r\n", "\n")


def test_colour_is_only_for_a_terminal_and_changes_no_word(tool, bugs):
    plain = tool.run("summary", bugs, status=1).stdout
    command = tool.command("summary", bugs)
    coloured = on_a_terminal(tool, command)
    assert coloured.startswith("\x1b[31mFound a bug") and "\x1b" not in plain
    assert re.sub(r"\x1b\[\d+m", "", coloured) == plain
    assert on_a_terminal(tool, command, NO_COLOR="1") == plain
    assert on_a_terminal(tool, command, TERM="dumb") == plain


def test_the_log_of_a_launcher_has_no_colour(tool):
    config = tool.write("c.yaml", json.dumps({"suites": [{**SOFTMAX, "kernels": ["fused"]}]}))
    env = {"TERM": "xterm", "NO_COLOR": ""}
    text = tool.run("sweep", config, "-o", "run.h5", ranks=1, env=env).stdout
    assert "400 ok" in text and "\x1b" not in text


def test_a_flag_of_pytest_is_sent_after_the_dashes(tool):
    assert "put it after --" in tool.run("pytest", "-o", "run.h5", "-k", "x", status=2).stderr
    assert "after --" not in tool.run("pytest", "-o", "run.h5", "--trials", status=2).stderr


SLOW_START = """
import pathlib, random, time

def test_it():
    if not pathlib.Path("warm").exists():
        pathlib.Path("warm").touch()
        time.sleep(4)
    time.sleep(0.05)
    assert abs(random.random() - 0.5) < 0.6
"""


def test_the_time_left_does_not_count_the_start(tool):
    """Were the start of 4 s counted, the first trial of 20 would predict 76 s for the rest."""
    test = tool.write("test_it.py", SLOW_START)
    command = tool.command("pytest", "-o", "run.h5", "--trials", 20, "-j1", test)
    shown = on_a_terminal(tool, command, TOLSWEEP_PYTHON=sys.executable)
    left = re.findall(r"  (\d[^/\r]*) left", shown)
    assert "starting" in shown and left
    assert all(text.endswith(" s") and float(text[:-2]) < 50 for text in left), left


def test_a_kernel_that_always_raises_is_told_of_no_rate(tool):
    tool.write("raising.py", "def total(x):\n    raise ValueError\n")
    suite = {"op": "sum", "kernels": ["numpy:raising.py:total"], "dtype": "f32", "cases": 20}
    run = tool.sweep({"suites": [suite]}, status=3)
    said = " ".join(tool.run("recommend", run, status=1).stdout.split())
    assert "20 of 20 cases fail however loose the tolerance is. Each has no output" in said
    assert "rate" not in said
