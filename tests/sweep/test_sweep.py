"""A sweep's rows, whoever computes them."""

import json
import os
import pty
import subprocess

import h5py
import numpy as np
import pytest
from runs import assert_same_rows, columns

CONFIG = {
    "seed": 5,
    "suites": [
        {
            "op": "batch_norm_backward",
            "kernels": ["fused", "unfused"],
            "against": "fused",
            "dtype": ["bf16", "f32"],
            "shape": {"n": "2..8", "c": [1, 3], "w": "1..5"},
            "layout": ["contiguous", "channels_last"],
            "rules": ["decomp", "torch"],
            "cases": 1500,
        },
        {
            "op": "sdpa_backward",
            "kernels": ["fused", "planted:dropped-tail"],
            "unstated": "wild",
            "max_case_bytes": "16kB",
            "cases": 150,
        },
    ],
}
LONG_ATTENTION = {"batch": 1, "kv_heads": 3, "group": 2, "q_len": 300, "kv_len": 500, "head_dim": 8}
SMALL = {"suites": [{"op": "softmax", "kernels": "fused", "shape": {"rows": 2, "cols": "1..9"}}]}


@pytest.fixture(scope="module")
def plain(shared_tool):
    return shared_tool.sweep(CONFIG, "--jobs", 1)


def test_plain_h5py_reads_rows_in_order(plain):
    with h5py.File(plain) as run:
        assert run.attrs["format_version"] == 2
        assert json.loads(run.attrs["config"])["seed"] == 5
        assert list(run["cases/index"]) == [*range(1500), *range(150)]
        assert list(run["cases/suite"][1499:1501]) == [b"batch_norm_backward", b"sdpa_backward"]
        assert list(run["results/case"][:]) == list(np.repeat(np.arange(1650), 6))
        assert list(run["results/kernel"][:6]) == [b"fused"] * 3 + [b"unfused"] * 3
        assert list(run["results/output"][:6]) == [b"dx", b"dweight", b"dbias"] * 2
        assert len(set(run["cases/input_hash"][:1500])) == 1500
        assert (run["results/seconds"][:] > 0).all()
    assert sorted(path.name for path in plain.parent.glob("run.h5*")) == ["run.h5", "run.h5.yaml"]


@pytest.mark.parametrize(("ranks", "jobs"), [(None, 3), (1, 1), (2, 2), (5, 1)])
def test_ranks_and_jobs_do_not_change_the_rows(tool, plain, ranks, jobs):
    assert_same_rows(tool.sweep(CONFIG, "--jobs", jobs, ranks=ranks), plain)


@pytest.mark.parametrize("path", ["portable", "avx2", "avx512"])
def test_simd_paths_do_not_change_the_rows(tool, plain, path):
    env = {"TOLSWEEP_SIMD": path}
    if "lacks" in tool.run("list", env=env, status=(0, 2)).stderr:
        pytest.skip(f"this processor lacks {path}")
    assert_same_rows(tool.sweep(CONFIG, env=env), plain)


def test_more_cases_extend_a_run_and_a_finished_one_is_left_alone(tool, plain):
    tool.sweep(CONFIG, "--cases", 40)
    run = tool.sweep(CONFIG, ranks=2)
    assert_same_rows(run, plain)
    before = run.read_bytes()
    assert "already holds" in tool.run("sweep", "run.h5.yaml", "-o", "run.h5").stdout
    assert run.read_bytes() == before


def test_time_stops_a_run_with_every_suite_begun(tool):
    config = tool.write("c.yaml", json.dumps(CONFIG))
    first = tool.json("sweep", config, "-o", "run.h5", "--cases", "1e9", "--time", "2s")
    assert first["stopped_by"] == "time" and not first["complete"]
    assert len(set(columns(tool.folder / "run.h5")["cases/suite"])) == 2
    second = tool.json("sweep", config, "-o", "run.h5", "--cases", "1e9", "--time", "1s")
    assert second["resumed"] == first["cases"] < second["cases"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--seed", 9], "the seed was 0"), (["--cases", 10], "cannot shrink")],
)
def test_another_configs_output_is_never_overwritten(tool, flags, cause):
    before = tool.sweep(SMALL).read_bytes()
    assert cause in tool.run("sweep", "run.h5.yaml", "-o", "run.h5", *flags, status=2).stderr
    other = json.dumps(SMALL).replace("1..9", "1..8")
    assert "`shape`" in tool.run("sweep", tool.write("b", other), "-o", "run.h5", status=2).stderr
    assert (tool.folder / "run.h5").read_bytes() == before
    assert not (tool.folder / "run.h5.journal").exists()


@pytest.mark.parametrize("name", ["run.h5", "run.h5.journal"])
def test_a_strangers_file_is_never_overwritten(tool, name):
    tool.write(name, "my notes")
    tool.run("sweep", tool.write("c.yaml", json.dumps(SMALL)), "-o", "run.h5", status=2)
    assert (tool.folder / name).read_text() == "my notes"


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (("softmax", "softmx"), [], 'did you mean "softmax"'),
        (("fused", "fused+h200"), [], 'did you mean "h100"'),
        (("", ""), ["--job", 2], 'did you mean "--jobs"'),
        (("", ""), ["--cases", "few"], "--cases: expected a whole number"),
        (("", ""), ["-o", "nowhere/run.h5"], "No such file"),
    ],
)
def test_under_mpi_bad_input_is_told_once(tool, change, flags, message):
    config = tool.write("c.yaml", json.dumps(SMALL).replace(*change))
    done = tool.run("sweep", config, "-o", "run.h5", *flags, ranks=3, status=2)
    assert done.stderr.count(message) == 1
    assert [path.name for path in tool.folder.iterdir()] == ["c.yaml"]


def test_a_dry_run_writes_nothing_and_its_samples_are_the_sweeps_cases(tool):
    plan = tool.json("sweep", tool.write("c.yaml", json.dumps(SMALL)), "--dry-run", "-o", "run.h5")
    assert [path.name for path in tool.folder.iterdir()] == ["c.yaml"]
    assert plan["cases"] == 1000 and plan["seconds"] > 0 and plan["memory_bytes_per_job"] > 0
    errors = columns(tool.sweep(SMALL))["results/max_abs_err"]
    for index, text in enumerate(plan["suites"][0]["samples"]):
        replayed = tool.json("replay", text, "--kernel", "fused")
        assert replayed["outputs"][0]["max_abs_err"] == errors[index]


def test_a_terminal_gets_a_bar_and_a_log_does_not(tool):
    args = ["sweep", tool.write("c.yaml", json.dumps(SMALL)), "--cases", "1e9", "--time", "1s"]
    assert "\r" not in tool.run(*args, "-o", "log.h5").stderr
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    command = tool.command(*args, "-o", "bar.h5")
    subprocess.run(command, cwd=tool.folder, stderr=theirs, env=env, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert "\r[" in shown and "/s" in shown and "left" in shown


def test_a_share_of_the_cases_is_repeated_on_a_second_rank(tool):
    rows = columns(tool.sweep(SMALL, "--repeat", 0.25, ranks=2))
    repeated, nondeterministic = 32, 1
    assert len(rows["cases/index"]) == 1000
    assert np.count_nonzero(rows["results/flags"] & repeated) == 250
    assert not (rows["results/flags"] & nondeterministic).any()


@pytest.mark.parametrize("name", ["quickstart", "two-sample-batch-norm", "gqa-backward"])
def test_the_shipped_configs_run(tool, name):
    config = tool.root / "configs" / f"{name}.yaml"
    tool.run("sweep", config, "-o", "run.h5", "--cases", 1)
    assert set(columns(tool.folder / "run.h5")["results/verdict"]) == {b"ok"}


def test_list_names_every_op_with_its_kernels(tool):
    ops = {op["name"]: op for op in tool.ops_with_kernels()}
    assert len(ops) >= 19
    for op in ops.values():
        assert {"fused", "unfused"} <= {kernel["name"] for kernel in op["kernels"]}
    assert "kv_heads*group" in tool.run("list", "sdpa").stdout


def test_an_f64_case_with_only_narrow_operands_is_held_to_f32(tool):
    text = "sum dtype=f64 rows=8 cols=500 dtypes.x=f32 dtypes.y=f32"
    assert tool.json("replay", text, "--kernel", "fused")["verdict"] == "ok"


@pytest.mark.parametrize(
    ("op", "shape"),
    [
        ("batch_norm_backward", {"n": 40, "c": 7, "w": 4001}),
        ("layer_norm_backward", {"rows": 3001, "cols": 401}),
        ("group_norm", {"n": 9, "groups": 5, "group_size": 3, "w": 9001}),
        ("log_softmax", {"rows": 1201, "cols": 1001}),
        ("sdpa_backward", LONG_ATTENTION),
        ("matmul", {"batch": 2, "m": 600, "n": 999, "k": 70}),
    ],
)
def test_idle_jobs_help_with_a_large_case_and_change_nothing(tool, op, shape):
    suite = {"op": op, "kernels": "fused", "dtype": "bf16", "shape": shape, "rules": "benchdnn"}
    config = {"suites": [{**suite, "cases": 1}]}
    alone = tool.sweep(config, "--jobs", 1, output="alone.h5")
    assert set(columns(alone)["results/verdict"]) == {b"ok"}
    assert_same_rows(tool.sweep(config, "--jobs", 4), alone)
