"""The judge on the card, from its PTX on stand-in cards, beside the judge on the CPU."""

import h5py
import numpy as np
import pytest

NONDETERMINISTIC, DID_NOT_REPEAT, JUDGED_ON_CARD = 1, 2, 1 << 14
HEADS = {"batch": "1..2", "kv_heads": "1..2", "group": "1..2", "head_dim": "1..6"}
SHAPES = {
    "matmul": {"batch": "1..2", "m": "1..9", "n": "1..70", "k": "1..140"},
    "scaled_matmul": {"m": "1..6", "n": "1..6", "k": "1..70"},
    "sdpa": HEADS | {"q_len": "1..36", "kv_len": "1..40"},
    "sdpa_backward": HEADS | {"q_len": "1..36", "kv_len": "1..20"},
}
OPTIONS = {
    "matmul": {},
    "scaled_matmul": {"scaling": ["tensor", "row", "mxfp8", "mxfp4", "nvfp4"]},
    "sdpa": {"causal": [False, True, "bottom-right"], "window": [0, 5]},
    "sdpa_backward": {"causal": [False, True], "saved": ["given", "recomputed"]},
}
RULES = ["torch", "either,atol=1e-4,rtol=1e-3", "nmse"]


def suite(op, **changes):
    usual = {"kernels": ["fused"], "dtype": "bf16", "rules": RULES, "cases": 12}
    return {"op": op, "shape": SHAPES[op], "options": OPTIONS[op], **usual, **changes}


def sweep(machine, suites, work=0, jobs=1, status=0, env=None, **scene):
    env = {**machine.env(**scene), "TOLSWEEP_CARD_WORK": str(work), **(env or {})}
    output = f"{work}.h5"
    machine.tool.write("c.yaml", repr({"seed": 5, "suites": suites}))
    words = ["sweep", "c.yaml", "-o", output, "--device", "cuda", "--jobs", jobs]
    done = machine.tool.run(*words, env=env, status=status)
    return columns_of(machine.folder / output) if status == 0 else done.stderr


def columns_of(path):
    found = {}

    def keep(name, item):
        if isinstance(item, h5py.Dataset) and not name.startswith("origins/"):
            found[name] = item[()]

    with h5py.File(path) as run:
        run.visititems(keep)
    return found


def on_card(run):
    return run["results/flags"] & JUDGED_ON_CARD != 0


def assert_same_records(card, host):
    assert not on_card(host).any()
    card = card | {"results/flags": card["results/flags"] & ~JUDGED_ON_CARD}
    assert {"cases/input_hash", "results/output_hash", "results/rms_err"} < set(host)
    for name, expected in host.items():
        if name in ("results/score", "cases/quantisation_error"):
            np.testing.assert_allclose(card[name], expected, rtol=1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(card[name], expected, err_msg=name)


def beside_the_cpu(machine, suites, **scene):
    card = sweep(machine, suites, **scene)
    assert_same_records(card, sweep(machine, suites, work="inf"))
    return card


@pytest.mark.parametrize(("op", "ptx"), [(op, ptx) for op in SHAPES for ptx in (90, 100)])
def test_usual_cases_are_cleared_with_the_cpus_records(machine, op, ptx):
    changes = {"dtype": "f16", "against": "rounded", "layout": "any"} if ptx == 100 else {}
    card = beside_the_cpu(machine, [suite(op, **changes)], ptx=ptx)
    assert on_card(card).mean() > (0.7 if ptx == 90 else 0.2)


@pytest.mark.parametrize("op", SHAPES)
def test_wild_cases_give_the_cpus_records(machine, op):
    wild = {"op": op, "shape": SHAPES[op], "kernels": ["fused"], "unstated": "wild", "cases": 60}
    card = beside_the_cpu(machine, [wild | {"dtype": ["bf16", "f32"], "rules": RULES}])
    assert 0 < on_card(card).mean() < 1


def test_long_attention_is_judged_in_chunks(machine):
    shape = {"batch": 1, "kv_heads": 1, "group": 2, "q_len": 70, "kv_len": 270, "head_dim": 2}
    suites = [suite(op, shape=shape, options={}, cases=2) for op in ("sdpa", "sdpa_backward")]
    card = beside_the_cpu(machine, suites, memory=32 << 20)
    assert on_card(card).sum() == 2 + 3
    assert machine.count("judge", "ts_judge_scores") == 2 * (1 + 2) * 2 * 3


def test_jobs_and_kernels_share_the_card(machine):
    suites = [suite("matmul", kernels=["fused", "fused+f16-acc"], dtype="f16", cases=30)]
    assert on_card(beside_the_cpu(machine, suites, jobs=5)).any()


def test_a_passing_case_sends_the_host_as_little_however_large(machine):
    def downloads(side, cases):
        (machine.folder / "log").unlink(missing_ok=True)
        (machine.folder / "0.h5").unlink(missing_ok=True)
        shape = {"m": side, "n": side, "k": side}
        plugin = suite("matmul", shape=shape, dtype="f32", kernels=[kernel(machine)], cases=cases)
        assert on_card(sweep(machine, [plugin])).sum() == cases - 1
        return sum(int(each.words[2]) for each in machine.log() if each.words[0] == "download")

    small, large = (downloads(side, 2) - downloads(side, 1) for side in (32, 96))
    assert small == large < 8000


def kernel(machine, name="multiplies"):
    return f"plugin:{machine.tool.build}/tests/kernels/cuda/libcuda-test-plugin.so:{name}"


def mistakes(machine, mistake):
    shape = {"m": 5, "n": 7, "k": 9}
    bad = suite("matmul", shape=shape, dtype="f32", cases=3)
    bad["kernels"] = [kernel(machine, "multiplies_badly")]
    run = sweep(machine, [bad], env={"MISTAKE": mistake})
    assert on_card(run).tolist() == [False, True, False]
    return run["results/verdict"][2].decode(), run["results/reason"][2].decode(), run


@pytest.mark.parametrize(
    ("mistake", "verdict", "reason"),
    [
        ("wrong", "bug", "past-bound"),
        ("unwritten", "bug", "unwritten"),
        ("overrun", "bug", "wrote-outside"),
        ("changes-input", "bug", "changed-input"),
        ("overruns-and-declines", "bug", "wrote-outside"),
        ("declines", "unsupported", ""),
        ("crashes", "crash", ""),
    ],
)
def test_a_mistake_after_the_first_case_is_not_cleared(machine, mistake, verdict, reason):
    assert mistakes(machine, mistake)[:2] == (verdict, reason)


def test_a_mistake_that_does_not_repeat_is_kept(machine):
    verdict, _, run = mistakes(machine, "wrong-once")
    assert verdict == "bug"
    assert run["results/flags"][2] == NONDETERMINISTIC | DID_NOT_REPEAT


def test_a_second_call_has_the_other_poison(machine):
    bad = suite("matmul", shape={"m": 2, "n": 2, "k": 2}, dtype="f32", cases=300)
    bad["kernels"] = [kernel(machine, "multiplies_badly")]
    card, host = (sweep(machine, [bad], work, env={"MISTAKE": "stale"}) for work in (0, "inf"))
    assert on_card(card).mean() > 0.9 and b"bug" in host["results/verdict"]
    assert card["results/verdict"].tolist() == host["results/verdict"].tolist()


@pytest.mark.parametrize(
    ("op", "skipped"),
    [
        ("matmul", "hash_blocks"),
        ("matmul", "tally"),
        ("matmul", "compare_tile"),
        ("matmul", "clear_tile"),
        ("matmul", "add_in_order"),
        ("matmul", "gather"),
        ("matmul", "compare"),
        ("sdpa", "scores"),
        ("sdpa", "normalise"),
        ("sdpa_backward", "ds"),
    ],
)
def test_a_fault_in_the_cards_judge_stops_the_run(machine, op, skipped):
    shape = {"m": 20, "n": 70, "k": 30} if op == "matmul" else SHAPES[op] | {"head_dim": 4}
    suites = [suite(op, shape=shape, dtype="f32")]
    message = sweep(machine, suites, skips=f"ts_judge_{skipped}", status=3)
    assert "case 0 of suite" in message
    assert "the card and the CPU disagree on" in message


@pytest.mark.parametrize(
    ("scene", "uses_card"),
    [
        ({"memory": 3 << 20}, False),
        ({"memory": 5 << 20}, False),
        ({"fault": "cudaIpcGetMemHandle:1"}, False),
        ({"fault": "cudaIpcOpenMemHandle:1"}, False),
        ({"fault": "cudaMalloc:1"}, True),
    ],
)
def test_the_cpu_judges_what_the_card_refuses(machine, scene, uses_card):
    card = beside_the_cpu(machine, [suite("matmul", cases=4)], **scene)
    assert on_card(card).any() == uses_card


def test_a_card_that_breaks_under_the_judge_stops_the_run(machine):
    message = sweep(machine, [suite("matmul")], fault="cudaMemsetAsync:5", status=3)
    assert "the judge on the card cannot fill memory" in message


def test_small_cases_stay_on_the_cpu(machine):
    machine.tool.sweep({"suites": [suite("matmul")]}, "--device", "cuda", env=machine.env())
    assert machine.count("judge") == 0 < machine.count("kernel")
