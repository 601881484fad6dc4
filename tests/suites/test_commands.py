"""The commands that read a run of pytest."""

import csv
import io
import json

import pytest
from sweeping import Suite

MANY = """
import numpy as np, project, pytest
""" + "".join(
    f"""
@pytest.mark.parametrize("case", range(25))
def test_{n}(case):
    np.testing.assert_allclose(*project.pair(), atol={10 if n % 2 else 9.9e-4})
"""
    for n in range(40)
)


@pytest.fixture(scope="module")
def forms(shared_tool):
    suite = Suite(shared_tool, "forms")
    suite.sweep(60, status=1)
    return suite


def test_a_thousand_tests_fit_a_screen(tool):
    suite = Suite(tool, "forms")
    suite.path.write_text(MANY)
    suite.sweep(2, status=1)
    lines = tool.run("summary", "run.h5", status=1).stdout.splitlines()
    assert "20 vacuous, of 40 assertions in 1,000 tests" in lines[0]
    assert lines[2].startswith("Flaky") and lines[3].startswith("  test_forms.py:")
    assert len(lines) <= 30
    verbose = tool.run("summary", "run.h5", "--verbose", status=1).stdout
    assert verbose.count(" passes all zeros") == 20 > "".join(lines).count(" passes all zeros")


def test_summary_and_audit_agree_with_the_sweep(forms):
    for command in ("summary", "audit"):
        assert forms.tool.json(command, "run.h5", status=1) == forms.answer
    table = forms.tool.run("audit", "run.h5", status=1).stdout
    assert all(f"test_forms.py:{row['line']} " in table for row in forms.answer["assertions"])


def test_flags_of_a_config_are_refused(forms):
    assert "run of pytest" in forms.tool.run("audit", "run.h5", "--atol", 1, status=2).stderr
    assert "patch" in forms.tool.run("recommend", "run.h5", "--format", "jax", status=2).stderr


def test_export(forms):
    rows = list(csv.DictReader(io.StringIO(forms.tool.run("export", "run.h5").stdout)))
    own = [r for r in rows if r["test"].endswith("::test_numpy") and r["form"] == "close"]
    assert [int(row["trial"]) for row in own] == list(range(61))
    assert all((r["failed"] == "true") == (float(r["max_abs_err"]) > 8e-4) for r in own)
    for _ in range(2):  # the second replaces the first
        forms.tool.run("export", "run.h5", "-o", "rows.jsonl")
    lines = (forms.tool.folder / "rows.jsonl").read_text().splitlines()
    assert [json.loads(line)["test"] for line in lines] == [row["test"] for row in rows]


def test_the_report_keeps_names_as_text(tool):
    suite = Suite(tool, "forms")
    suite.path.write_text(
        "import numpy as np, project, pytest\n"
        "@pytest.mark.parametrize('name', ['<script>alert(1)</script>'])\n"
        "def test_it(name): np.testing.assert_allclose(*project.pair(), atol=10)\n"
    )
    suite.sweep(5, status=1)
    for _ in range(2):
        tool.run("report", "run.h5")
    page = (tool.folder / "report.html").read_text()
    assert "<script" not in page and "alert(1)" in page and "test_forms.py:3" in page


def test_the_report_of_an_unfinished_run_shows_code_as_code(tool):
    Suite(tool, "forms").sweep(4, "--shard", "0/2", select=["-k", "numpy"], status=(0, 1))
    tool.run("report", "run.h5")
    page = (tool.folder / "report.html").read_text()
    assert "<code>tolsweep merge</code>" in page and "`" not in page


def test_diff(tool):
    suite = Suite(tool, "spellings")
    select = ["-k", "formula or helper or column or bare"]
    suite.sweep(60, select=select, output="old.h5")
    suite.sweep(60, "--seed", 1, select=select, output="same.h5")
    assert tool.run("diff", "old.h5", "same.h5").stdout.startswith("No regression")

    # The pull request moves every line, makes one kernel 20% worse and another raise.
    text = suite.path.read_text().replace("*pair(), atol=5 * 0.01", "*pair(1.2e-6), atol=5 * 0.01")
    suite.path.write_text("\n\n" + text.replace("    check(*pair())", "    raise KeyError"))
    suite.sweep(60, select=select, output="new.h5")
    rows = tool.json("diff", "old.h5", "new.h5", status=1)["assertions"]
    worse = {r["test"].split("::")[1]: r for r in rows if r["change"] in ("grew", "newly-fails")}
    assert set(worse) == {"test_formula", "test_inside_a_helper"}
    assert worse["test_formula"]["ratio"] == pytest.approx(1.2, rel=1e-3)
    tool.run("diff", "old.h5", status=2)
