"""recommend and audit: the promise, its population, and what is said beside it."""

import math

import numpy as np
import pytest
from forgery import add_second_host, change, forged, rows_of_cases
from populations import SCENARIOS, TINY_BACKWARD, Population, calibrate, fresh_cases

SUM = {"op": "sum", "kernels": ["fused"], "shape": {"rows": 1, "cols": "2..64"}}


def words(text):
    return " ".join(text.split())


def advice(tool, *args, status=0):
    return tool.json("recommend", *args, "--power", 0, status=status)["recommendations"]


def spare(cases, rate):
    """How many of the cases may fail, by a plain binomial sum."""
    total, failures = 0.0, -1
    while True:
        k = failures + 1
        total += math.comb(cases, k) * rate**k * (1 - rate) ** (cases - k)
        if total > 0.05:
            return failures
        failures = k


@pytest.fixture(scope="module")
def sums(shared_tool):
    return shared_tool.sweep({"suites": [{**SUM, "cases": 4000}]}, output="sums.h5")


@pytest.fixture(scope="module")
def backward(shared_tool):
    suite = {**TINY_BACKWARD, "kernels": ["unfused"], "against": "fused", "dtype": ["bf16", "f32"]}
    return shared_tool.sweep({"suites": [{**suite, "cases": 3000}]}, output="backward.h5")


@pytest.mark.parametrize("scenario", ["heavy-tailed", "quantised", "quantised and heavy-tailed"])
def test_the_promise_holds_on_fresh_cases(tool, scenario):
    fresh = fresh_cases(tool, scenario, 10000)
    answers = calibrate(tool, scenario, 60, 200, 0.05)
    rates = np.array([fresh.flake_rates(answer) for answer in answers])
    assert (rates[:, 0] > 0.05).sum() <= 8  # a kept promise passes this 997 times in 1,000
    assert np.median(rates[:, 1]) >= 0.05 / 5
    assert {answer["rule"] for answer in answers} == {SCENARIOS[scenario][0]}


def test_atol_is_the_order_statistic_of_the_cases_that_did_not_choose_rtol(tool, sums):
    (answer,) = advice(tool, sums, "--rate", 0.01)
    needs = np.sort(Population(sums).needs("allclose", answer["rtol"])[answer["choosing_cases"] :])
    exact = needs[-1 - spare(len(needs), 0.01)]
    assert answer["choosing_cases"] > 0
    assert exact <= answer["atol"] <= 1.1 * exact
    assert float(f"{answer['atol']:.1e}") == answer["atol"]

    # Whatever happens to the other cases, rtol stays.
    with forged(sums, tool.folder / "worse.h5") as run:
        first = run["results/hull_size"][: answer["choosing_cases"]].astype(int).sum()
        change(run, "hulls/err", slice(first, None), lambda errors: errors * 100)
    (worse,) = advice(tool, "worse.h5", "--rate", 0.01)
    assert worse["rtol"] == answer["rtol"] and worse["atol"] > 50 * answer["atol"]


@pytest.mark.parametrize(
    "rule",
    [
        *("allclose", "torch", "either", "decomp", "rmse", "nmse"),
        *("allclose,rtol=0", "allclose,atol=1e-5", "either,atol=1e-5", "ratio,atol=1e-6"),
        *("ratio,factor=2", "rmse,factor=2"),
    ],
)
def test_each_rule_keeps_its_rate_when_it_is_applied_to_the_tensors(tool, backward, rule):
    (answer,) = advice(tool, backward, "--rule", rule, "--dtype", "bf16", "--rate", 0.05)
    keys = {"decomp": ["atol"], "nmse": ["limit"]}.get(
        answer["rule"], ["atol", "factor" if "factor" in answer else "rtol"]
    )
    stated = {"rule": answer["rule"], **{key: answer[key] for key in keys}}
    suite = {**TINY_BACKWARD, "kernels": ["unfused"], "against": "fused", "dtype": "bf16"}
    fresh = tool.sweep({"seed": 2, "suites": [{**suite, "rules": [stated], "cases": 2000}]})
    (kernel,) = tool.json("summary", fresh, status=(0, 1))["kernels"]
    assert kernel["rules"][0]["flake_rate"] <= 0.06


@pytest.mark.parametrize(
    "rule", ["torch", "allclose,atol=1e-7,rtol=1e-3", "decomp", "ratio", "rmse,atol=0", "nmse"]
)
def test_an_audit_counts_what_the_rule_itself_would(tool, rule):
    suite = {**TINY_BACKWARD, "kernels": ["unfused"], "against": "fused", "cases": 1000}
    plain = tool.sweep({"suites": [suite]}, output="plain.h5")
    listed = tool.sweep({"suites": [{**suite, "rules": [rule]}]}, output="listed.h5")
    (kernel,) = tool.json("summary", listed, status=(0, 1))["kernels"]
    (audit,) = tool.json("audit", plain, "--rule", rule, "--power", 0, status=(0, 1))["audits"]
    assert audit["failures"] == kernel["rules"][0]["failures"]


def test_audit_fails_a_flaky_tolerance_and_tightens_a_loose_one(tool, sums):
    needs = Population(sums).needs("allclose", 1e-7)
    flaky = tool.json("audit", sums, "--atol", 1e-6, "--rtol", 1e-7, status=1)["audits"][0]
    assert flaky["failures"] == (needs > 1e-6).sum() > 4
    assert flaky["interval"][0] < flaky["flake_rate"] < flaky["interval"][1]
    tool.run("audit", sums, "--atol", 1e-6, "--rtol", 1e-7, "--rate", 0.5)

    loose = tool.json("audit", sums, "--atol", 100, "--rtol", 1e-3, status=1)["audits"][0]
    assert loose["interval"] == [0, pytest.approx(1 - 0.025 ** (1 / 4000))]
    assert loose["scale"] < 1e-6 and loose["power"]["corruptions"][0]["caught"] == 0
    assert "would pass all zeros" in words(tool.run("audit", sums, "--atol", 100, status=1).stdout)
    tool.run("audit", sums, "--atol", loose["safe"]["atol"], "--rtol", loose["safe"]["rtol"])
    tool.run("audit", sums, "--atol", 1e-3, "--rate", 1e-6, status=3)


def test_too_few_cases_says_how_many_and_that_many_will_do(tool):
    config = {"suites": [{**SUM, "cases": 100}]}
    run = tool.sweep(config)
    (answer,) = advice(tool, run)
    assert 1 - 0.05 ** (1 / 90) <= answer["rate"] <= 0.034
    assert "0.1% would need 3,095 cases" in tool.run("recommend", run).stdout
    assert "smallest rate" in words(tool.run("recommend", run, "--verbose").stdout)
    needed = int(tool.run("recommend", run, "--rate", 0.01, status=3).stderr.split()[-1])
    assert 299 < needed < 340
    tool.run("recommend", tool.sweep(config, "--cases", needed - 1), "--rate", 0.01, status=3)
    tool.run("recommend", tool.sweep(config, "--cases", needed), "--rate", 0.01)


def test_a_rate_for_a_whole_test(tool, sums):
    (answer,) = advice(tool, sums, "--rate", 0.1, "--test-cases", 50)
    assert 1 - (1 - answer["rate"]) ** 50 == pytest.approx(0.1)


def test_only_the_cases_before_a_gap_count(tool, sums):
    with forged(sums, tool.folder / "gap.h5") as run:
        change(run, "cases/index", slice(500, None), lambda index: index + 1)
    answer = tool.json("recommend", "gap.h5", "--power", 0)
    assert answer["recommendations"][0]["cases"] == 500
    assert "unfinished" in answer["unfinished"]


@pytest.mark.parametrize(
    ("column", "value"), [("verdict", b"crash"), ("verdict", b"timeout"), ("unmatched", 1)]
)
def test_a_lost_case_fails_every_tolerance(tool, sums, column, value):
    with forged(sums, tool.folder / "lost.h5") as run:
        change(run, f"results/{column}", slice(None, None, 50), value)
    answer = tool.json("recommend", "lost.h5", "--rate", 0.01, "--power", 0, status=1)
    assert not answer["recommendations"] and "80 of" in answer["refused"][0]["sentences"][0]
    assert tool.json("audit", "lost.h5", "--atol", 1e30, status=1)["audits"][0]["failures"] == 80


def test_unsupported_cases_are_outside_the_population(tool, sums):
    with forged(sums, tool.folder / "some.h5") as run:
        change(run, "results/verdict", slice(None, None, 2), b"unsupported")
    assert advice(tool, "some.h5")[0]["cases"] == 2000
    with forged(sums, tool.folder / "none.h5") as run:
        change(run, "results/verdict", slice(None), b"unsupported")
    tool.run("recommend", "none.h5", status=3)
    tool.run("summary", "none.h5", status=3)


def test_a_bug_comes_first(tool):
    run = tool.sweep({"suites": [{**SUM, "kernels": ["planted:dropped-tail"], "cases": 50}]})
    assert tool.run("recommend", run, status=1).stdout.startswith("bug in sum")
    code = tool.run("recommend", run, "--format", "torch", status=1).stdout
    assert code.index("WARNING: bug") < code.index("assert_close")


def test_splits_and_shared_tolerances(tool, backward):
    outputs = advice(tool, backward, "--by", "output", "--dtype", "f32")
    assert [answer["output"] for answer in outputs] == ["dx", "dweight", "dbias"]
    apart = advice(tool, backward, "--rule", "decomp", "--rate", 0.01)
    shared = advice(tool, backward, "--rule", "decomp", "--rate", 0.01, "--across", "dtype")
    assert len({answer["atol"] for answer in apart}) == 2
    assert [answer["atol"] for answer in shared] == [max(answer["atol"] for answer in apart)] * 2
    assert len({(a["atol"], a["rtol"]) for a in advice(tool, backward, "--across", "all")}) == 1


def test_by_device(tool, sums):
    with forged(sums, tool.folder / "fleet.h5") as run:
        second = np.arange(4000) % 4 == 0
        add_second_host(run, second)
        vertices = np.repeat(rows_of_cases(run, second), run["results/hull_size"][:])
        change(run, "hulls/err", vertices, lambda errors: errors * 100)
    flags = ("--rule", "allclose,rtol=0", "--rate", 0.01)
    first, other = advice(tool, "fleet.h5", "--by", "device", *flags)
    assert (other["device"], other["cases"]) == ("Other Card", 1000)
    assert other["atol"] > 50 * first["atol"]
    assert advice(tool, "fleet.h5", "--across", "device", *flags)[0]["atol"] == other["atol"]


def test_growth_with_a_dim_is_said_and_split(tool):
    shape = {"rows": "1..2", "cols": [8, 2048]}
    run = tool.sweep({"suites": [{**SUM, "kernels": ["unfused"], "shape": shape, "cases": 400}]})
    assert advice(tool, run)[0]["grows"]["dim"] in ("cols", "elements")
    small, large = advice(tool, run, "--by", "cols", "--rule", "allclose,rtol=0")
    assert (small["size"], large["size"]) == ("cols 8", "cols 2048")
    assert small["cases"] + large["cases"] == 400 and large["atol"] > 10 * small["atol"]


def test_power_agrees_with_a_sweep_of_the_defects(tool):
    suite = {"op": "softmax", "dtype": "bf16", "shape": {"rows": 2, "cols": "2..40"}, "cases": 100}
    run = tool.sweep({"suites": [{**suite, "kernels": ["fused"]}]})
    flags = ("--atol", 1e-3, "--rtol", 5e-3, "--power", 100)
    power = tool.json("audit", run, *flags)["audits"][0]["power"]
    caught = {defect["name"]: defect["caught"] for defect in power["defects"]}
    rule = "allclose,atol=1e-3,rtol=5e-3"
    planted = {**suite, "kernels": list(caught), "rules": [rule]}
    kernels = tool.json("summary", tool.sweep({"suites": [planted]}, output="p.h5"), status=1)
    assert caught == {k["kernel"]: k["rules"][0]["failures"] for k in kernels["kernels"]}
    assert any(0 < count < 100 for count in caught.values())
    assert 5e-3 < power["median_relative_error"] <= power["least_relative_error"] < 5e-3 + 40e-3


def test_no_constant_separates_where_the_terms_cancel(tool, sums):
    flags = ("--rule", "decomp", "--dtype", "bf16", "--rate", 0.002)
    suite = {**TINY_BACKWARD, "kernels": ["unfused"], "against": "fused", "dtype": "bf16"}
    tiny_eps = tool.sweep({"suites": [{**suite, "options": {"eps": 1e-9}, "cases": 2000}]})
    assert "No constant separates" in words(
        tool.run("recommend", tiny_eps, *flags, status=1).stdout
    )
    assert "No constant separates" not in words(tool.run("recommend", sums, "-v").stdout)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("recommend", "--rate", 0), "--rate"),
        (("recommend", "--confidence", 95), "below 1"),
        (("recommend", "--rule", "decomp"), "against: KERNEL"),
        (("recommend", "--rule", "benchdnn"), "no tolerance to choose"),
        (("recommend", "--rule", "allclose,atol=1,rtol=1"), "audit"),
        (("recommend", "--format", "tourch"), "torch"),
        (("recommend", "--rule", "nmse", "--format", "jax"), "cannot state"),
        (("recommend", "--by", "colour"), "no suite has that dim"),
        (("recommend", "--kernel", "fussed"), "fused"),
        (("audit",), "--atol"),
        (("audit", "--atol", -1), "not negative"),
        (("audit", "--rule", "benchdnn"), "must list it"),
    ],
)
def test_bad_flags(tool, sums, args, message):
    assert message in tool.run(args[0], sums, *args[1:], status=2).stderr
