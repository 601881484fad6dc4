"""The bundle's hardware check, with few cases, on stand-in cards and with a mock sanitizer."""

import os
import re
import shlex
import shutil
import subprocess


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def hardware_check(machine, kernel="fused", sanitizer=None, **scene):
    """Returns the status, and each step's result."""
    root = machine.folder / "a bundle"
    configs = root / "share" / "tolsweep" / "configs"
    configs.mkdir(parents=True)
    (configs / "every-op.yaml").write_text(
        f'suites: [{{op: sum, kernels: ["{kernel}"], shape: {{rows: 2, cols: 19}}}}]'
    )
    shutil.copy(configs / "every-op.yaml", configs / "speed.yaml")
    (root / "bin").mkdir()
    script = shutil.copy(machine.tool.root / "scripts/bundle/hardware-check.sh", root / "bin")
    tool = shlex.quote(str(machine.tool.path))
    few = 'case $1 in selftest | sweep) set -- "$@" --cases 1 ;; esac'
    write_script(root / "bin" / "tolsweep", f'{few}\nexec {tool} "$@"')
    # Open MPI leaks, which ASan would report.
    launcher = 'LSAN_OPTIONS=detect_leaks=0 exec "${TOLSWEEP_MPIEXEC:-mpiexec}" "$@"'
    write_script(root / "bin" / "mpirun", launcher)
    write_script(root / "bin" / "compute-sanitizer", sanitizer or "echo '=== Device not supported'")
    env = {**os.environ, **machine.env(**scene), "TOLSWEEP_PYTHON": "false"}
    env["PATH"] = f"{root}/bin:{env['PATH']}"
    done = subprocess.run([script], cwd=machine.folder, env=env, capture_output=True, check=False)
    report = (machine.folder / "tolsweep-check" / "report.txt").read_text()
    assert done.stdout.decode() == report
    rows = [line.split() for line in report.splitlines()[1:-1] if not line.startswith(" ")]
    return done.returncode, {row[1]: row[0] for row in rows}


def test_a_sound_machine_passes(machine):
    status, steps = hardware_check(machine, sanitizer='shift 4; exec "$@"')
    assert status == 0
    assert steps == {
        **dict.fromkeys(["selftest", "sweep", "memcheck", "racecheck"], "ok"),
        **dict.fromkeys(["torch", "triton"], "skipped"),
        "speed": "note",
    }
    report = (machine.folder / "tolsweep-check" / "report.txt").read_text()
    assert re.search(r"cases 1 .*seconds \d.* reference \d", report)


def test_no_driver_fails(machine):
    status, steps = hardware_check(machine, driver=0)
    assert (status, steps["selftest"]) == (1, "FAILED")
    assert "sweep" not in steps


def test_a_finding_fails(machine):
    status, steps = hardware_check(machine, kernel="planted:dropped-tail")
    assert (status, steps["sweep"], steps["memcheck"]) == (1, "FAILED", "skipped")


def test_a_sanitizers_report_fails_and_so_does_its_silence(machine):
    report = "echo '========= Invalid __shared__ read of size 4 bytes'; echo 'All 9 checks passed.'"
    status, steps = hardware_check(machine, sanitizer=f'[ "$2" = racecheck ] || {{ {report}; }}')
    assert (status, steps["memcheck"], steps["racecheck"]) == (1, "FAILED", "FAILED")
