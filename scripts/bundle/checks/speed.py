"""Times a sweep of PyTorch's kernel, and then the PyTorch script that does the same job.

usage: speed.py TOLSWEEP FOLDER WORKLOAD SECONDS DEVICE [CARD]

It prints one line. The status is 3 if nvidia-smi did not say how busy the card was.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
MOST_JOBS = 4  # each has its own contexts on the card, and imports PyTorch on the sweep's time
SAMPLE_SECONDS = 0.2
FAILURES = ("crash", "timeout", "error", "unsupported")


class Timing(NamedTuple):
    cases_a_second: float
    busy: float | None  # the share of the timed seconds in which the card ran a kernel

    def __str__(self) -> str:
        busy = "" if self.busy is None else f", card {self.busy:.0%} busy"
        return f"{self.cases_a_second:.3g} cases/s{busy}"


def run(command: Sequence[Any]) -> Any:
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout, flush=True)
    if done.returncode != 0:
        sys.exit(f"{Path(words[1]).name} ended with status {done.returncode}")
    return json.loads(done.stdout)


def sample_until(finished: Future[Any], card: str) -> list[int]:
    """Percents. One query at a time, since a looping nvidia-smi may buffer what it prints."""
    query = [
        "nvidia-smi",
        f"--id={card}",
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
    ]
    words: list[str] = []
    while not words or wait([finished], SAMPLE_SECONDS).not_done:
        words.append(
            subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()
        )
    return [int(word) for word in words if word.isdigit()]


def run_watched(command: Sequence[Any], card: str) -> tuple[Any, float | None]:
    """The command's JSON, and the seconds for which the card was busy meanwhile."""
    start = time.monotonic()
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(run, command)
        percents = sample_until(answer, card) if card and shutil.which("nvidia-smi") else []
    seconds = time.monotonic() - start
    return answer.result(), sum(percents) / len(percents) / 100 * seconds if percents else None


def timing_of(cases: float, seconds: float, busy_seconds: float | None) -> Timing:
    """The card is nearly idle while a command starts, so all its work is put in the timed part."""
    return Timing(cases / seconds, None if busy_seconds is None else min(busy_seconds / seconds, 1))


def time_sweep(tolsweep: str, output: Path, flags: Sequence[Any], card: str) -> Timing:
    """A workload's case is one case of each of its suites."""
    command = [tolsweep, "sweep", HERE / f"{output.stem}.yaml", "-o", output, "--json"]
    answer, busy = run_watched([*command, "--cases", 1_000_000, *flags], card)
    if any(answer["verdicts"][name] for name in FAILURES):
        sys.exit(f"not every case of {output.name} was measured: {answer['verdicts']}")
    summary = subprocess.run(
        [tolsweep, "summary", output, "--json"], capture_output=True, check=False
    )
    rows = json.loads(summary.stdout)["kernels"]
    return timing_of(answer["cases"] / len(rows), answer["seconds"], busy)


def time_script(workload: str, seconds: float, device: str, card: str) -> Timing:
    command = [sys.executable, HERE.parent / "torch_peer.py", workload, seconds, device]
    answer, busy = run_watched(command, card)
    return timing_of(answer["cases"], answer["seconds"], busy)


def main(
    tolsweep: str, folder: str, workload: str, seconds: str, device: str, card: str = ""
) -> int:
    jobs = min(len(os.sched_getaffinity(0)), MOST_JOBS)
    flags = ["--time", f"{seconds}s", "--jobs", jobs, "--device", device]
    ours = time_sweep(tolsweep, Path(folder, f"{workload}.h5"), flags, card)
    theirs = time_script(workload, float(seconds) / 4, device, card)
    ratio = ours.cases_a_second / theirs.cases_a_second
    is_unwatched = device == "cuda" and None in (ours.busy, theirs.busy)
    lack = "; nvidia-smi did not say how busy the card was" if is_unwatched else ""
    print(f"{ratio:.2g} times the script's rate: {ours} (--jobs {jobs}), against {theirs}{lack}")
    return 3 if is_unwatched else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
