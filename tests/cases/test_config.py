"""Configs as people type them, and as they mistype them."""

import json

import h5py
import pytest

CLEAN = """\
seed: 1000000
suites:
  - op: batch_norm
    kernels: [fused]
    dtype: [bf16]
    shape: {n: 2..5, c: [1, 3]}
    options: {eps: 0.001, training: true}
    inputs: {x: {dist: uniform, low: -9, high: 9}}
    cases: 10
"""
MERGED = """\
x-common: &common {kernels: fused, dtype: f32, cases: 10}
seed: 1000000
suites:
  - <<: [*common, {cases: 5}]
    inputs: {x: "uniform(-9, 9)"}
    op: batch_norm
    dtype: bf16
    shape: {c: [1, 3], n: 2 .. 5}
    options: {training: yes, eps: 1e-3}
"""
VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "comments": ("# 容差 — допуск 🙂\n---\n" + CLEAN.replace("10\n", "10 # عشرة")).encode(),
    "exponent": CLEAN.replace("1000000", "1e6").encode(),
    "underscores": CLEAN.replace("1000000", "1_000_000").encode(),
    "capitals": CLEAN.replace("bf16", "BF16").replace("true", "True").encode(),
    "torch": CLEAN.replace("bf16", "torch.bfloat16").encode(),
    "scalars": CLEAN.replace("[fused]", "fused").replace("[bf16]", "'bf16'").encode(),
    "merge keys": MERGED.encode(),
}


def meaning(tool, content, name):
    (tool.folder / f"{name}.yaml").write_bytes(content)
    tool.run("sweep", f"{name}.yaml", "-o", f"{name}.h5")
    with h5py.File(tool.folder / f"{name}.h5") as run:
        return json.loads(run.attrs["config"]), list(run["cases/input_hash"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_way_of_typing_gives_the_clean_files_run(tool, variant):
    assert meaning(tool, VARIANTS[variant], "typed") == meaning(tool, CLEAN.encode(), "clean")


def laughs():
    lines = ["x-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]"]
    lines += [f"x-{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 12)]
    return "\n".join(lines) + "\n"


MISTAKES = [
    (("[bf16]", "[bf61]"), 'c.yaml:5:13: unknown dtype "bf61"; did you mean "bf16"?'),
    (("    dtype", "\tdtype"), "c.yaml:5:1: a tab indents this line"),
    (("    cases: 10", "    cases: 10\n    cases: 20"), 'c.yaml:10:5: duplicate key "cases"'),
    (("kernels", "kernel"), 'c.yaml:4:5: unknown key "kernel"; did you mean "kernels"?'),
    (("cases: 10\n", "cases: 10\n---\nseed: 2\n"), "c.yaml:10:1: a second document"),
    (("2..5", "5..2"), "c.yaml:6:16: the range 5..2 runs backward; write 2..5"),
    (("[fused]", "[fusde]"), 'c.yaml:4:15: unknown kernel "fusde"; did you mean "fused"?'),
    (("[fused]", "[]"), "kernels is an empty list"),
    (("[fused]", "[fused, fused]"), "listed twice"),
    (("[fused]", "[fused"), "c.yaml:5:"),
    (("n: 2..5", "rows: 2"), 'unknown dim "rows"; choose from n, c'),
    (("n: 2..5", "n: c, c: n, w"), "duplicate key"),
    (("n: 2..5, c: [1, 3]", "n: c, c: n"), "in a circle"),
    (("2..5", "2.5"), "dim n: expected a whole number"),
    (("2..5", "2e9"), "no case fits max_case_bytes"),
    (("true", "flase"), 'training: unknown value "flase"; did you mean "false"?'),
    (("0.001", "-1"), "eps: -1 is too small"),
    (("low: -9", "mean: -9"), 'uniform: unknown parameter "mean"'),
    (("high: 9", "high: -10"), "low is above high"),
    (("{dist: uniform, low: -9, high: 9}", "none"), "x cannot be left out"),
    (("cases: 10", "cases: 0"), "cases: 0 is too small"),
    (("cases: 10", "cases:"), "cases is empty"),
    (("cases: 10", "rules: [decomp]"), "name that kernel in `against`"),
    (("cases: 10", "rules: [{rule: torch, atol: -1}]"), "must be finite and not negative"),
    (("cases: 10", "against: referense"), "c.yaml:9:14: unknown kernel"),
    (("cases: 10", "timeout: soon"), "timeout: expected a time"),
    (("cases: 10", "cases: 1\n  - {op: batch_norm, kernels: fused}"), "two suites are named"),
    (("seed", "x-loop: &a [*a]\nseed"), "no finished anchor"),
    (("seed", laughs() + "seed"), "with its aliases expanded"),
    (("seed", "x-deep: " + "[" * 100000 + "\nseed"), "nesting is deeper"),
    (("seed", "#" * (9 << 20) + "\nseed"), "larger than the limit"),
    ((CLEAN, ""), "c.yaml is empty"),
    ((CLEAN, "op: softmax\nkernels: fused"), "under `suites`"),
]


@pytest.mark.parametrize(("change", "message"), MISTAKES, ids=[row[1] for row in MISTAKES])
def test_a_mistake_is_named_before_any_work(tool, change, message):
    config = tool.write("c.yaml", CLEAN.replace(*change))
    assert message in tool.run("sweep", config, "-o", "run.h5", status=2).stderr
    assert [path.name for path in tool.folder.iterdir()] == ["c.yaml"]


def test_an_encoding_error_names_its_own_line(tool):
    (tool.folder / "c.yaml").write_bytes(CLEAN.replace("10\n", "10 # café\n").encode("latin-1"))
    error = tool.run("sweep", "c.yaml", "-o", "run.h5", status=2).stderr
    assert "c.yaml:9:" in error and "UTF-8" in error
