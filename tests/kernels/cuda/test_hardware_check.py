"""The bundle's hardware check, with few cases, on stand-in cards and with a mock sanitizer."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from providers.outcomes import python_with

NEED_TORCH = ["torch", "traced", "check", "pytest", "matmul_4096", "sdpa_4096"]
NEED_TORCH_ON_A_CARD = [*NEED_TORCH, "back-ends", "fp8", "triton"]
SMALL_PEER = """import sys
print('{"cases": 6, "seconds": 2}' if sys.argv[1].endswith("_4096") else "")
"""


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def make_bundle(tool, kernel="fused"):
    """Its sweeps have one small case a suite."""
    root = tool.folder / "a bundle"
    share = root / "share" / "tolsweep"
    (share / "configs").mkdir(parents=True)
    (share / "configs" / "every-op.yaml").write_text(
        f"suites: [{{op: sum, kernels: [{kernel}], shape: {{rows: 2, cols: 19}}}}]"
    )
    shutil.copytree(tool.root / "scripts/bundle/checks", share / "checks")
    for config in (share / "checks").glob("*_4096.yaml"):
        config.write_text(config.read_text().replace("4096", "16"))
    (share / "torch_peer.py").write_text(SMALL_PEER)
    (root / "lib").symlink_to(tool.path.parents[1] / "lib")
    (root / "bin").mkdir()
    shutil.copy(tool.root / "scripts/bundle/hardware-check.sh", root / "bin")
    few = 'case $1 in selftest | sweep) set -- "$@" --cases 1 ;; esac'
    write_script(root / "bin" / "tolsweep", f'{few}\nexec {shlex.quote(str(tool.path))} "$@"')
    # Open MPI leaks, which ASan would report.
    launcher = 'LSAN_OPTIONS=detect_leaks=0 exec "${TOLSWEEP_MPIEXEC:-mpiexec}" "$@"'
    write_script(root / "bin" / "mpirun", launcher)
    return root


def run_check(root, device, env):
    """Returns the status, each step's result, and the report."""
    env = {**os.environ, **env, "PATH": f"{root}/bin:{os.environ['PATH']}"}
    command = [root / "bin" / "hardware-check.sh", "check", device]
    done = subprocess.run(command, cwd=root.parent, env=env, capture_output=True, check=False)
    report = (root.parent / "check" / "report.txt").read_text()
    assert done.stdout.decode() == report
    *lines, last = report.splitlines()[1:]
    assert last.split(":")[0] == {0: "Passed", 1: "Failed", 3: "Incomplete"}[done.returncode]
    rows = [line.split() for line in lines if not line.startswith(" ")]
    return done.returncode, {row[1]: row[0] for row in rows}, report


def hardware_check(machine, kernel="fused", sanitizer=None, python="true", **scene):
    """The default Python offers nothing."""
    root = make_bundle(machine.tool, kernel)
    write_script(root / "bin" / "compute-sanitizer", sanitizer or "echo '=== Device not supported'")
    write_script(root / "bin" / "python", python)
    env = {**machine.env(**scene), "TOLSWEEP_PYTHON": str(root / "bin" / "python")}
    return run_check(root, "cuda", env)[:2]


def test_a_sound_machine_without_torch_is_incomplete(machine):
    status, steps = hardware_check(machine, sanitizer='shift 4; exec "$@"')
    assert status == 3
    assert steps == {
        **dict.fromkeys(["selftest", "sweep", "memcheck", "racecheck"], "ok"),
        **dict.fromkeys(NEED_TORCH_ON_A_CARD, "skipped"),
    }


def test_every_step_passes_with_torch(tool):
    status, steps, report = run_check(make_bundle(tool), "cpu", python_with("torch", "pytest"))
    assert steps == {
        **dict.fromkeys(["selftest", "sweep", *NEED_TORCH], "ok"),
        **dict.fromkeys(["matmul_4096", "sdpa_4096"], "note"),
    }, report
    assert status == 0
    assert re.search(r"sdpa_4096 .* times the script's rate: .* against 3 cases/s\n", report)


def test_a_python_that_is_killed_fails(machine):
    status, steps = hardware_check(machine, python="kill -9 $$")
    assert (status, steps["python"], steps["torch"]) == (1, "FAILED", "skipped")


def test_a_step_that_has_no_time_left_is_no_pass(tool):
    root = make_bundle(tool)
    write_script(root / "bin" / "date", "[ -e check/selftest.log ] && echo 561 || echo 0")
    write_script(root / "bin" / "python", "echo torch; echo pytest")
    status, steps, _ = run_check(root, "cpu", {"TOLSWEEP_PYTHON": str(root / "bin" / "python")})
    assert status == 3
    assert steps == {"selftest": "ok", **dict.fromkeys(["sweep", *NEED_TORCH], "skipped")}


@pytest.mark.parametrize(
    ("percent", "status", "words"), [("100", 0, "card 100% busy ("), ("[N/A]", 3, "did not say")]
)
def test_the_speed_step_asks_how_busy_the_card_is(tool, percent, status, words):
    root = make_bundle(tool)
    sweep = {
        "cases": 8,
        "seconds": 0.5,
        "verdicts": dict.fromkeys(["crash", "timeout", "error", "unsupported"], 0),
    }
    answer = json.dumps(sweep | {"kernels": ["forward", "backward"]})
    write_script(root / "bin" / "tolsweep", f"sleep 0.5; echo '{answer}'")
    write_script(root / "bin" / "nvidia-smi", f"[ $1 = --id=GPU-1 ] && echo '{percent}'")
    (root / "share/tolsweep/torch_peer.py").write_text(
        f"import time; time.sleep(0.5)\n{SMALL_PEER}"
    )
    command = [sys.executable, root / "share/tolsweep/checks/speed.py", root / "bin" / "tolsweep"]
    command += [tool.folder, "sdpa_4096", "1", "cuda", "GPU-1"]
    env = {**os.environ, "PATH": f"{root}/bin:{os.environ['PATH']}"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    line = done.stdout.splitlines()[-1]
    assert done.returncode == status and words in line
    assert line.startswith("2.7 times the script's rate: 8 cases/s")


@pytest.mark.parametrize("config", ["back-ends", "fp8"])
def test_the_cards_own_configs_have_cases_that_can_be_run(tool, config):
    text = (tool.root / "scripts/bundle/checks" / f"{config}.yaml").read_text()
    tool.sweep(re.sub(r"\[torch.*?\]", "[fused]", text), "--cases", 1)


def test_a_kernel_that_declines_a_whole_suite_is_named(tool):
    suite = {"op": "sum", "kernels": ["fused"], "cases": 2}
    tool.write("no.py", "def f(x): return NotImplemented")
    suites = [suite, {**suite, "name": "idle", "kernels": ["numpy:no.py:f"], "dtype": "f32"}]
    summary = tool.run(
        "summary", tool.sweep({"suites": suites}, env=python_with("numpy")), "--json"
    )
    command = [sys.executable, tool.root / "scripts/bundle/checks/declined.py"]
    assert (
        subprocess.check_output(command, input=summary.stdout, text=True)
        == "idle (numpy:no.py:f, f32)\n"
    )


def test_no_driver_fails(machine):
    status, steps = hardware_check(machine, driver=0)
    assert (status, steps["selftest"]) == (1, "FAILED")
    assert "sweep" not in steps


def test_a_finding_fails(machine):
    status, steps = hardware_check(machine, kernel='"planted:dropped-tail"')
    assert (status, steps["sweep"], steps["memcheck"]) == (1, "FAILED", "skipped")


def test_a_sanitizers_report_fails_and_so_does_its_silence(machine):
    report = "echo '========= Invalid __shared__ read of size 4 bytes'; echo 'All 9 checks passed.'"
    status, steps = hardware_check(machine, sanitizer=f'[ "$2" = racecheck ] || {{ {report}; }}')
    assert (status, steps["memcheck"], steps["racecheck"]) == (1, "FAILED", "FAILED")
