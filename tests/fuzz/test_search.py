"""Search, shrinking, rules and the folder, on the built-in kernels."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
from searches import config_of, replay_status, saved, search, words_of

ONE_JOB = ("--jobs", 1)


@pytest.mark.parametrize(
    ("op", "defect", "needed", "needs"),
    [
        ("sum", "dropped-tail", 17, "cols is over 16"),
        ("layer_norm_backward", "ignored-stride", 2, "is not contiguous"),
        ("softmax", "missed-rescale", 17, "cols is over 16"),
        ("sdpa", "causal-off-by-one", 2, "causal is"),
        ("sdpa_backward", "v-rows-as-k", 4, "kv_len is over 1"),
        ("sdpa", "v-rows-as-k", 4, "v_head_dim differs from head_dim"),
        ("sdpa", "window-off-by-one", 2, "window is"),
        ("sdpa_backward", "kv-length-ignored", 2, "kv_lengths is given"),
        ("sdpa_backward", "cap-slope-dropped", 2, "softcap is"),
        ("sdpa", "nan-dropped", 1, "holds a NaN"),
        ("var_mean", "truncating-cast", 2, "the dtype is not f32"),
        ("sum", "index-wrap", 2**16 + 1, "is over"),
    ],
)
def test_a_defect_is_found_shrunk_and_replayed(tool, op, defect, needed, needs):
    kernel = f"planted:{defect}"
    finding, *_ = search(tool, op, kernel, "--cases", 50000, "--first", *ONE_JOB)["findings"]
    assert (finding["suite"], finding["op"], finding["kernel"]) == (op, op, kernel)
    assert finding["verdict"] == "bug"
    assert finding["elements"] <= 2 * needed
    assert needs in finding["needs"]
    assert finding["repeats"]["flake_rate"] == 1
    assert replay_status(tool, finding) == 1
    file = f"found/{finding['file']}"
    judged = tool.json("judge", file, status=1)
    assert [o["name"] for o in judged["outputs"] if o["verdict"] == "bug"] == finding["outputs"]
    tool.run("replay", file, "--kernel", "unfused")
    if finding["case"]:
        tool.run("replay", finding["case"], "--kernel", kernel, status=1)


@pytest.mark.parametrize(("op", "defect"), [("sum", "dropped-tail"), ("matmul", "ignored-stride")])
def test_one_defect_is_one_finding(tool, op, defect):
    (finding,) = search(tool, op, f"planted:{defect}", "--cases", 3000, *ONE_JOB)["findings"]
    assert finding["failing_cases"] > 300
    assert len(list((tool.folder / "found").glob("finding-*"))) == 2


def test_a_fault_that_needs_one_long_dim_does_not_need_two_to_differ(tool):
    flags = ("--cases", 3000, "--seed", 1, *ONE_JOB)
    (finding,) = search(tool, "sdpa", "planted:dropped-tail", *flags)["findings"]
    assert "differs" not in " ".join([finding["needs"], *finding["other_triggers"]])


def test_state_between_calls_is_told_and_replays(tool):
    found = search(tool, "layer_norm_backward", "planted:stale-workspace", "--cases", 50, *ONE_JOB)
    finding = found["findings"][0]
    assert not finding["repeats"]["at_first_call"]
    assert "between calls" in finding["repeats_text"]
    assert replay_status(tool, finding) == 1


def test_a_correct_kernel_has_no_finding_and_says_what_was_covered(tool):
    config = config_of(tool, "layer_norm", "fused")
    done = tool.run("fuzz", config, "-o", "found", "--cases", 3000, "--verbose")
    for words in ("No finding in 3,000 cases", "unjudged", "unsupported", "bf16", "cols up to"):
        assert words in done.stdout
    (target,) = saved(tool)["coverage"]
    assert all(count > 0 for count in target["answered"].values())
    assert max(target["longest"].values()) > 2048


def test_what_the_config_states_is_kept(tool):
    stated = {
        "dtype": "bf16",
        "shape": {"rows": [3, 7], "cols": "40..90"},
        "options": {"eps": 0.001},
        "inputs": {"x": {"dist": "uniform", "low": -9, "high": 9}, "weight": "normal"},
        "layout": "contiguous",
    }
    found = search(tool, "layer_norm", "planted:dropped-tail", "--cases", 2000, **stated)
    words = words_of(found["findings"][0]["case"])
    assert (words["dtype"], words["rows"], words["cols"]) == ("bf16", "3", "40")
    assert (words["eps"], words["x"], words["weight"]) == ("0.001", "uniform(-9,9)", "normal(0,1)")
    assert found["coverage"][0]["longest"] == {"rows": 7, "cols": 90}
    assert found["coverage"][0]["answered"]["strided"] == 0


def test_a_stated_layout_hides_a_fault_of_strides(tool):
    search(tool, "sum", "planted:ignored-stride", "--cases", 2000, layout="contiguous", status=0)


def test_climbing_breaks_a_rule_inside_the_stated_ranges_and_blames_the_tolerance(tool):
    reach = {"x": 9, "weight": 9, "dy": 4}
    suite = {
        "against": "fused",
        "dtype": "bf16",
        "shape": {"n": 2, "c": 1},
        "options": {"eps": 1e-5, "training": True, "saved": "given"},
        "inputs": {name: {"dist": "uniform", "low": -r, "high": r} for name, r in reach.items()},
        "rules": [{"rule": "decomp", "atol": 1e-5}],
    }
    flags = ("--cases", 200000, "--first", *ONE_JOB)
    (finding,) = search(tool, "batch_norm_backward", "unfused", *flags, **suite)["findings"]
    assert finding["at_fault"] == "tolerance"
    assert finding["verdict"] != "bug"
    assert replay_status(tool, finding) == 1
    data = (tool.folder / "found" / finding["file"]).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, limit in reach.items():
        first, end = json.loads(data[8:start])[name]["data_offsets"]
        bits = np.frombuffer(data[start + first : start + end], np.uint16).astype(np.uint32)
        assert np.abs((bits << 16).view(np.float32)).max() <= limit


def test_a_rule_that_a_bug_breaks_blames_the_kernel(tool):
    suite = {"rules": ["torch"], "inputs": "normal", "dtype": "f32", "shape": {"cols": 20}}
    found = search(tool, "sum", "planted:dropped-tail", "--cases", 200, **suite)
    assert (found["findings"][0]["at_fault"], found["findings"][0]["rule"]) == ("kernel", "torch")


@pytest.mark.parametrize("jobs", [1, 3])
def test_one_rank_with_a_count_of_cases_is_repeatable(tool, jobs):
    def run(output, seed):
        flags = ("--cases", 1500, "--seed", seed, "--jobs", jobs)
        search(tool, "var_mean", "planted:one-pass-variance", *flags, output=output)
        return (tool.folder / output / "findings.json").read_text().replace(f"{output}/", "")

    assert run("first", 5) == run("again", 5) != run("other", 6)


def test_ranks_share_the_cases(tool):
    found = search(tool, "sum", "planted:dropped-tail", "--cases", 3000, *ONE_JOB, ranks=3)
    assert found["cases"] == 3000
    assert [finding["elements"] for finding in found["findings"]] == [17]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_search_keeps_its_findings_and_goes_on(tool, stop):
    config = config_of(tool, "sum", "planted:dropped-tail")
    command = tool.command("fuzz", config, "-o", "found", "--time", "10m", *ONE_JOB)
    with subprocess.Popen(command, cwd=tool.folder) as running:
        while not ((tool.folder / "found/findings.json").exists() and saved(tool)["findings"]):
            assert running.poll() is None
            time.sleep(0.02)
        running.send_signal(stop)
    before = saved(tool)
    assert replay_status(tool, before["findings"][0]) == 1
    wanted = before["cases"] + 500
    after = tool.json("fuzz", config, "-o", "found", "--cases", wanted, status=1)
    assert after["resumed"] >= before["cases"] > 0
    assert after["cases"] == max(wanted, after["resumed"])
    assert [finding["elements"] for finding in after["findings"]] == [17]


def test_other_work_is_never_overwritten(tool):
    config = config_of(tool, "sum", "fused")
    (tool.folder / "mine").mkdir()
    tool.write("mine/findings.json", "my notes")
    assert "other work" in tool.run("fuzz", config, "-o", "mine", "--cases", 5, status=2).stderr
    assert [file.name for file in (tool.folder / "mine").iterdir()] == ["findings.json"]
    assert "folder" in tool.run("fuzz", config, "-o", config, "--cases", 5, status=2).stderr
    assert "-o" in tool.run("fuzz", config, status=2).stderr

    first = search(tool, "sum", "fused", "--cases", 5, status=0)
    assert search(tool, "sum", "unfused", "--cases", 9, status=2) == first
    assert search(tool, "sum", "fused", "--cases", 9, "--seed", 77, status=2) == first
    state = tool.folder / "found" / "search.state"
    state.write_bytes(state.read_bytes()[:-1] + b"x")
    assert search(tool, "sum", "fused", "--cases", 9, status=2) == first
