"""The report, in a real browser. Without Chromium those tests are skipped."""

import html
import json
import re
import shutil
import subprocess
import sys

import h5py
import pytest
from populations import Population

NAME = "</script><img id=injected src=x><!--"

# Runs after the page's own script: visits every choice, moves the sliders, and leaves what it saw.
DRIVER = """<script>
const seen = {settings: [], empty: [], curves: [], backticks: false};
const recommendedCurve = () => {
  const curve = document.querySelector("#flake-chart g[aria-label$='(recommended)']");
  return curve && {
    length: curve.firstChild.getTotalLength(), onTop: !curve.nextSibling,
    dots: curve.querySelectorAll("circle").length};
};
const broken = /undefined|null|Infinity|NaN(?! or infinity)/;
const set = (id, value, event) => {
  byId(id).value = value;
  byId(id).dispatchEvent(new Event(event));
};
const each = (id, then) => [...byId(id).options].forEach((option) => {
  set(id, option.value, "change");
  then();
});
each("group", () => each("output", () => each("size", () => each("measure", () => {
  for (const id of ["distribution", "growth", "map", "side-by-side", "worst", "advice"]) {
    if (!byId(id).textContent || broken.test(byId(id).innerHTML)) seen.empty.push(id);
  }
  seen.backticks ||= document.body.innerText.includes("`");
}))));
set("group", 0, "change");
seen.start = [byId("atol-value").textContent, byId("rtol-value").textContent].map(Number);
const cells = (selector) => [...document.querySelectorAll(selector)].map(
  (row) => [...row.cells].map((cell) => cell.textContent));
seen.bars = cells("#power tbody tr");
seen.details = cells("#advice tr");
for (const [atol, rtol] of [[0, 0], [30, 0], [20, 4], [999, 999]]) {
  set("atol", atol, "input");
  set("rtol", rtol, "input");
  seen.curves.push(recommendedCurve());
  seen.settings.push(
    ["atol-value", "rtol-value", "flakes", "power"].map((id) => byId(id).textContent));
}
seen.name = document.querySelector("#overview td").textContent;
seen.kernels = [...byId("group").options].map((option) => option.text);
seen.injected = byId("injected") !== null;
seen.errors = errors;
document.body.append(html("pre", {id: "seen"}, JSON.stringify(seen)));
</script>"""
LISTENER = "<script>const errors = []; onerror = (message) => errors.push(message);</script>"


@pytest.fixture(scope="module")
def report(shared_tool):
    first = {"name": NAME, "op": "softmax", "shape": {"rows": 2, "cols": "2..40"}, "cases": 500}
    suites = [
        {**first, "kernels": ["fused"]},
        {"op": "layer_norm", "kernels": ["fused", "planted:dropped-tail"], "inputs": "wild"},
        {"op": "sum", "kernels": ["fused"], "inputs": "constant(0)"},
    ]
    for suite in suites[1:]:
        suite.update(shape={"rows": "0..2", "cols": "1..40"}, dtype=["f16", "f32"], cases=100)
    shared_tool.sweep({"suites": suites[:1]}, output="first.h5")
    run = shared_tool.sweep({"suites": suites})
    shared_tool.run("report", run, "-o", "report.html", "--power", 100)
    return (shared_tool.folder / "report.html").read_text()


def visit(tool, report):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not installed")
    driven = report.replace("<body>", "<body>" + LISTENER).replace("</body>", DRIVER + "</body>")
    page = tool.folder / tool.write("driven.html", driven)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent}/profile"]
    done = subprocess.run(
        [browser, *flags, "--dump-dom", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=300,
        check=True,
    )
    found = re.search(r'<pre id="seen">(.*?)</pre>', done.stdout)
    assert found, done.stderr
    return json.loads(html.unescape(found[1]))


@pytest.fixture(scope="module")
def seen(shared_tool, report):
    return visit(shared_tool, report)


def test_it_is_one_offline_file(report):
    assert "default-src 'none'" in report and not re.search(r"https?:|<link|<img", report)


def test_every_view_draws_and_names_stay_text(seen):
    assert seen["errors"] == [] and seen["empty"] == []
    assert seen["name"] == NAME and not seen["injected"]


def test_the_sliders_start_at_the_recommendation(shared_tool, seen):
    (advice,) = shared_tool.json("recommend", "first.h5")["recommendations"]
    assert seen["start"] == [advice["usual_atol"], advice["usual_rtol"]]


def test_the_sliders_count_what_the_hulls_say(shared_tool, seen):
    population = Population(shared_tool.folder / "first.h5")
    counts = set()
    for atol, rtol, flakes, _ in seen["settings"]:
        failures = (population.needs("allclose", float(rtol)) > float(atol)).sum()
        assert flakes.startswith(f"Fails {failures} of 500 cases")
        counts.add(failures)
    assert len(counts) > 2
    tightest, loosest = seen["settings"][0][3], seen["settings"][-1][3]
    assert "element in y100%" in tightest and "element in y100%" not in loosest
    (advice,) = shared_tool.json("recommend", "first.h5", "--power", 100)["recommendations"]
    (tail,) = (row for row in advice["power"]["defects"] if row["name"].endswith("dropped-tail"))
    assert f"planted:dropped-tail{tail['changed']}%" in tightest and 50 < tail["changed"] < 100


def test_the_bars_say_what_the_text_does(seen):
    text = dict(seen["details"])["Defects"]
    bars = {name: share for name, _, share in seen["bars"] if name.startswith("planted:")}
    assert bars == {f"planted:{n}": share for n, share in re.findall(r"(\S+-\S+) (\S+%)", text)}
    assert set(bars.values()) - {"0%", "100%"}


def test_the_statistics_are_a_table_with_no_backticks(seen):
    assert {"Promise", "Evidence", "Catches", "Holds for"} <= set(dict(seen["details"]))
    assert "against: KERNEL" in dict(seen["details"])["Assumes"] and not seen["backticks"]


def test_the_recommended_curve_is_in_sight_at_every_setting(seen):
    assert len(seen["curves"]) == 4
    assert all(c["length"] > 400 and c["onTop"] and c["dots"] == 1 for c in seen["curves"])


def test_each_setting_can_have_its_own_rows(tool):
    tool.write("tuned.py", "def total(x, BLOCK):\n    return x.sum(-1)\n")
    suite = {"op": "sum", "kernels": ["numpy:tuned.py:total"], "shape": {"rows": 2, "cols": 9}}
    suite.update(params={"BLOCK": [4, 8]}, cases=200)
    run = tool.sweep({"suites": [suite]}, env={"TOLSWEEP_PYTHON": sys.executable})
    tool.run("report", run, "--by", "output", status=2)
    tool.run("report", run, "--by", "BLOCK")
    seen = visit(tool, (tool.folder / "report.html").read_text())
    assert seen["errors"] == [] and seen["empty"] == []
    assert seen["kernels"] == [f"sum, numpy:tuned.py:total BLOCK={n}, f32" for n in (4, 8)]
    with h5py.File(run) as stored:
        fours = (stored["cases/param_BLOCK"][:] == b"4").sum()
    assert f" of {fours} cases" in seen["settings"][0][2]
