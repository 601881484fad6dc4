"""tolsweep selftest, on this machine and on stand-in cards."""

import shlex
import shutil

import pytest


def selftest(machine, status=0, cases=6, **scene):
    words = ["selftest", "--device", "cuda", "--cases", cases]
    answer = machine.tool.json(*words, env=machine.env(**scene), status=status)
    assert answer["pass"] == (status == 0)
    return [check for check in answer["checks"] if check["card"] is not None]


def named(checks, name):
    return [check for check in checks if check["name"] == name]


def failed(checks):
    return {check["name"] for check in checks if check["result"] == "failed"}


def test_this_installation_passes(tool):
    checks = tool.json("selftest")["checks"]
    assert {check["result"] for check in checks} == {"ok"}
    assert {"installation", "formats, portable", "fused"} < {c["name"] for c in checks}
    assert "checks passed" in tool.run("selftest").stdout


def test_a_missing_file_is_named(tool):
    without = shutil.ignore_patterns("tolsweep-python-worker.so")
    for folder in ("bin", "lib"):
        shutil.copytree(tool.build / folder, tool.folder / folder, symlinks=True, ignore=without)
    tool.path = tool.folder / "bin" / "tolsweep"
    assert "tolsweep-python-worker.so is missing" in tool.run("selftest", status=1).stdout


def test_no_driver_is_no_pass(machine):
    done = machine.tool.run("selftest", "--device", "cuda", env=machine.env(driver=0), status=3)
    assert "no NVIDIA driver" in done.stderr


def test_each_card_equals_its_own_twin(machine):
    checks = selftest(machine, cards="90,80")
    models = [check["text"] for check in named(checks, "model")]
    assert models == [
        "this card's is fused+h100; those that fit: fused+h100, fused+b200",
        "this card's is fused+a100; those that fit: fused+a100, fused+ada",
    ]
    for op in machine.tool.ops_with_kernels():
        assert [check["result"] for check in named(checks, op["name"])] == ["ok", "ok"]
    assert {entry.card for entry in machine.log() if entry.words[0] == "kernel"} == {0, 1}


def test_a_faulty_judge_fails_its_checks(machine):
    checks = selftest(machine, status=1, cases=1, skips="ts_judge_ds")
    assert failed(checks) == {"judging sdpa_backward"}
    assert named(checks, "judging sdpa")[0]["text"].startswith("the card cleared 1 of 1")


def test_a_card_with_no_model_is_told_which_fits(machine):
    checks = selftest(machine, cards="120", model="ada")
    assert named(checks, "model")[0]["text"].endswith("those that fit: fused+ada")
    assert named(checks, "matmul+tf32")[0]["result"] == "ok"


def test_or_that_none_does(machine):
    checks = selftest(machine, cases=2, cards="120", quirk="saturates")
    assert named(checks, "model")[0]["text"].endswith("those that fit: none")
    assert named(checks, "matmul")[0]["result"] == "ok"
    assert not named(checks, "matmul+tf32")


def test_a_card_unlike_its_twin_fails_with_a_case_to_replay(machine):
    checks = selftest(machine, status=1, cases=12, cards="90", model="ada")
    assert {"ordinary values", "model", "matmul+tf32"} <= failed(checks)
    assert "softmax" not in failed(checks)
    command = shlex.split(named(checks, "matmul+tf32")[0]["text"].split("; tolsweep ")[1])
    exact = ["--rule", "allclose:atol=0,rtol=0"]
    machine.tool.run(*command, *exact, env=machine.env(model="ada"), status=1)
    machine.tool.run(*command, *exact, env=machine.env())


def test_a_fault_fails_its_check(machine):
    checks = selftest(machine, status=1, cases=1, fault="kernel:95")
    [check] = [check for check in checks if check["result"] == "failed"]
    assert "cudaErrorIllegalAddress" in check["text"]


@pytest.mark.parametrize(
    ("quirk", "rule"),
    [
        ("half-blocks", "the length and order of blocks"),
        ("rounds-tf32", "tf32 ignores its low bits"),
        ("flushes-operands", "subnormal operands are kept"),
        ("products-overflow", "products do not overflow"),
        ("lower-floor", "the floor under the exponent"),
        ("flushes-results", "subnormal results are kept"),
        ("saturates", "overflow gives infinity"),
        ("skips-nan", "NaN and infinity"),
        ("negative-zero", "a zero sum is +0"),
    ],
)
def test_each_probe_sees_its_rule_broken(machine, quirk, rule):
    names = failed(selftest(machine, status=1, cases=1, quirk=quirk))
    assert rule in names
    assert "ordinary values" not in names
