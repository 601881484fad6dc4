#!/usr/bin/env python3
"""Kills a two-rank sweep at random moments, or fills its disk, and then checks that the same
command finishes it with the rows of a clean run.

Full disks are small tmpfs mounts, so run that part in a mount namespace of its own:

    tests/cluster/torture.py kills 200
    unshare --map-root-user --mount tests/cluster/torture.py disks 40
"""

import argparse
import collections
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from runs import assert_same_rows, descendants, is_alive, role_of, size_of, wait_until

CONFIG = {
    "suites": [
        {"op": op, "kernels": ["fused", "unfused"], "dtype": "bf16", "shape": shape, "cases": 4000}
        for op, shape in [
            ("batch_norm_backward", {"n": "2..9", "c": "1..3"}),
            ("softmax", {"rows": 1, "cols": "1..99"}),
        ]
    ]
}
VICTIMS = ["launcher", "rank 0", "rank 1", "worker", "rank 0 exporting"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]


class Trial:
    def __init__(self, tolsweep, folder):
        self.folder = Path(folder)
        (self.folder / "c.yaml").write_text(json.dumps(CONFIG))
        self.out = self.folder / "out"
        self.out.mkdir()
        self.run = self.out / "run.h5"
        self.command = [tolsweep, "sweep", self.folder / "c.yaml", "--jobs", "1", "-o"]
        self.clean = self.folder / "clean.h5"
        subprocess.run([*self.command, self.clean], check=True, capture_output=True)

    def finish(self):
        subprocess.run([*self.command, self.run], check=True, capture_output=True)
        assert_same_rows(self.run, self.clean)
        assert [path.name for path in self.out.iterdir()] == ["run.h5"]
        self.run.unlink()

    def kill(self, victim, rng):
        """Returns whether the victim was still there to be killed."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([*MPIRUN, *self.command, self.run], **quiet)
        journal, export = Path(f"{self.run}.journal"), Path(f"{self.run}.tolsweep-tmp")
        wait_until(lambda: journal.exists() or process.poll() is not None)
        family = descendants(process.pid)
        role = victim.removesuffix(" exporting")
        pids = [process.pid] if role == "launcher" else [p for p in family if role_of(p) == role]
        due = rng.uniform(0, 0.9) * size_of(self.clean)
        while process.poll() is None and not export.exists():
            if role == victim and size_of(journal) >= due:
                break
            time.sleep(0.0005)
        killed = False
        with contextlib.suppress(ProcessLookupError):
            if pids and process.poll() is None:
                os.kill(rng.choice(pids), signal.SIGKILL)
                killed = True
        process.wait()
        self.finish()
        wait_until(lambda: not any(map(is_alive, family)))
        return killed

    def fill_disk(self, rng):
        """Returns which file met the full disk."""
        room = int(rng.uniform(0.001, 1.8) * size_of(self.clean))
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={room}", "none", self.out], check=True)
        try:
            done = subprocess.run(
                [*self.command, self.run], capture_output=True, text=True, check=False
            )
            assert done.returncode == 3 and not self.run.exists(), done.stderr
            subprocess.run(["mount", "-o", "remount,size=1g", self.out], check=True)
            self.finish()
        finally:
            subprocess.run(["umount", self.out], check=True)
        return "journal" if "run.h5.journal" in done.stderr else "export"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["kills", "disks"])
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tolsweep", type=Path, default=Path("build/bin/tolsweep"))
    options = parser.parse_args()
    rng = random.Random(options.seed)
    tally = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(options.tolsweep.resolve(), folder)
        while tally.total() < options.count:
            if options.kind == "disks":
                tally[trial.fill_disk(rng)] += 1
            else:
                victim = VICTIMS[tally.total() % len(VICTIMS)]
                tally[victim] += trial.kill(victim, rng)
    print(f"Every resumed run equals the clean one: {dict(tally)}")


if __name__ == "__main__":
    main()
