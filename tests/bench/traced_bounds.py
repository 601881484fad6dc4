#!/usr/bin/env python3
"""Checks the traced bounds and the built-in ones against each other.

usage: traced_bounds.py wild|normal|alarms|reach CASES [--seed N] [--verbose] [OP ...]

  wild, normal   Draws CASES cases of each op. Two correct kernels and two planted defects run on
                 each, and both kinds of bound judge them. Exits 1 on a false `bug`.
  alarms         The same on wild cases, with one correct kernel each and no defects.
  reach          The least relative error that each kind calls `bug` in 95% of CASES normal cases.

Runs under a Python with torch, and finds the command by TOLSWEEP_BUILD.
"""

import argparse
import json
import os
import random
import shlex
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import torch
from traced_references import FORWARD, UPSTREAM

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tests" / "traced")]

from judging import rounding_of, verdict_of  # noqa: E402
from tolsweep.traced import solve  # noqa: E402

COMMAND = Path(os.environ.get("TOLSWEEP_BUILD", ROOT / "build")).resolve() / "bin" / "tolsweep"
DTYPES = {
    **{"F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16},
    **{"F8_E4M3": torch.float8_e4m3fn, "F8_E5M2": torch.float8_e5m2, "I64": torch.int64},
    **{"I32": torch.int32},
}
STORAGE = {name.lower().removeprefix("f8_"): dtype for name, dtype in DTYPES.items()}
GRAVITY = ["ok", "unjudged", "suspect", "bug"]
OF_BOUNDS = ("past-bound", "misplaced-nonfinite")  # the other reasons are the memory checks'
FINEST = 26 * 4  # relative errors are tried in quarters of a bit, down to 2^-26


def tolsweep(*words):
    done = subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    return done.stdout


def draw_cases(op, count, seed, space):
    """The texts of some cases. A traced backward recomputes what its forward could have saved."""
    options = {"training": True} if op.startswith("batch") else {}
    options |= {"saved": "recomputed"} if op in UPSTREAM and "entropy" not in op else {}
    options |= {"scaling": ["tensor", "row"]} if op == "scaled_matmul" else {}
    suite = {"op": op, "kernels": ["unfused"], "cases": count, "options": options, **space}
    Path("cases.yaml").write_text(json.dumps({"seed": seed, "suites": [suite]}))
    Path("run.h5").unlink(missing_ok=True)
    tolsweep("sweep", "cases.yaml", "-o", "run.h5", "--jobs", 1)
    rows = map(json.loads, tolsweep("export", "run.h5", "--format", "jsonl").splitlines())
    return list({row["index"]: shlex.split(row["replay"])[2] for row in rows}.values())


class CaseFile:
    """A kernel's run on a case, with the built-in verdict. The tensors are views of its bytes."""

    def __init__(self, text, kernel):
        self.answer = json.loads(tolsweep("replay", text, "-k", kernel, "--save", "case", "--json"))
        self.names = [output["name"] for output in self.answer["outputs"]]
        if self.answer["verdict"] not in GRAVITY or not self.names:
            self.names = []
            return
        self.bytes = bytearray(Path("case").read_bytes())
        (length,) = struct.unpack_from("<Q", self.bytes)
        header = json.loads(self.bytes[8 : 8 + length])
        self.options = header.pop("__metadata__")
        self.tensors = {name: self.view(8 + length, entry) for name, entry in header.items()}

    def view(self, start, entry):
        dtype, (first, end) = DTYPES.get(entry["dtype"]), entry["data_offsets"]
        if dtype is None or first == end:
            self.names = []
            return None
        count = (end - first) // dtype.itemsize
        flat = torch.frombuffer(self.bytes, dtype=dtype, count=count, offset=start + first)
        return flat.view(entry["shape"])

    def judge_again(self):
        Path("case").write_bytes(self.bytes)
        outputs = json.loads(tolsweep("judge", "case", "--json"))["outputs"]
        return {output["name"]: output["verdict"] for output in outputs}


class Traced:
    """A case's traced values and bounds, by the names of the built-in op's outputs."""

    def __init__(self, op, case):
        given = {name: t.clone() for name, t in case.tensors.items() if name not in case.names}
        dtypes = {name: case.tensors[name].dtype for name in case.names}
        seed = given.pop(UPSTREAM.get(op), None)
        if seed is not None:
            self.want_gradients(given, case)
        self.names = case.names

        def forward(*tensors):
            named = dict(zip(given, tensors))
            if seed is None:
                outputs = FORWARD[op](named, case.options)
                return [outputs[name].to(dtypes[name]) for name in case.names]
            first, *_ = FORWARD[op.removesuffix("_backward")](named, case.options).values()
            return [first.to(seed.dtype)]

        self.solution = solve(forward, list(given.values()), lambda *_: seed)
        if seed is not None:
            self.names = [None, *(f"d{name}" for name, t in given.items() if t.requires_grad)]
        self.storage = STORAGE[case.options["dtype"]]
        self.is_wide = case.options["dtype"] == "f64" and any(
            t.dtype == torch.float64 for t in given.values()
        )

    @staticmethod
    def want_gradients(given, case):
        for name in case.names:
            gradient = case.tensors[name]
            start = torch.full(gradient.shape, float(name == "dweight")).to(gradient.dtype)
            given.setdefault(name[1:], start).requires_grad_()

    def verdicts(self, case, kernel=""):
        precision = rounding_of(torch.float64 if self.is_wide else torch.float32)
        is_cut = "+tf32" in kernel and self.storage == torch.float32
        rounding = rounding_of(
            self.storage,
            **{key: getattr(precision, key) for key in ("u", "eta", "range")},
            cut=2.0**-10 * is_cut,
            truncating=True if "+truncating" in kernel else None,
        )
        solution = self.solution
        parts = zip(solution.values, solution.sigmas(rounding), solution.bounds(rounding))
        return {
            name: verdict_of(case.tensors[name].reshape(part[0].shape), *part)
            for name, part in zip(self.names, parts)
            if name
        }


def kernels_of(op):
    """The correct kernels that declare no narrow accumulator, and the planted defects."""
    names = [
        kernel["name"] for kernel in json.loads(tolsweep("list", op, "--json"))["ops"][0]["kernels"]
    ]
    built_in = [name for name in names if name.startswith(("fused", "unfused"))]
    correct = [name for name in built_in if "f16-" not in name and "acc" not in name]
    return correct, [name for name in names if name.startswith("planted:")]


def compare(op, options):
    space = {"unstated": "wild", "max_case_bytes": 100_000}
    if options.mode == "normal":
        space = {"dtype": ["f32", "f16", "bf16"]}
    correct, planted = kernels_of(op)
    chooser, counts = random.Random(options.seed), Counter()
    right, wrong = (1, 0) if options.mode == "alarms" else (2, 2)
    for text in draw_cases(op, options.cases, options.seed, space):
        traced = None
        for kernel in chooser.sample(correct, right) + chooser.sample(planted, wrong):
            case = CaseFile(text, kernel)
            if not case.names:
                continue
            counts["cases"] += traced is None
            traced = traced or Traced(op, case)
            verdicts = traced.verdicts(case, kernel)
            verdict = max(verdicts.values(), key=GRAVITY.index)
            if kernel in correct:
                counts.update(["correct", verdict])
                is_notable = verdict == "bug" or (
                    options.verbose and options.mode == "normal" and verdict != "ok"
                )
            elif case.answer["verdict"] == "bug" and case.answer["reason"] in OF_BOUNDS:
                counts.update(["defects", f"defect {verdict}"])
                is_notable = options.verbose and verdict != "bug"
            else:
                is_notable = False
            if is_notable:
                print(f"  {verdicts} {shlex.quote(text)} -k {kernel}", flush=True)
    return counts


def show(name, counts):
    print(
        f"{name:24} {counts['cases']:6} cases; {counts['correct']:6} correct runs:",
        *(f"{counts[verdict]} {verdict}," for verdict in GRAVITY[:0:-1]),
        f"of {counts['defects']} built-in bugs:",
        f"{counts['defect bug'] / max(counts['defects'], 1):.1%} bug,",
        ", ".join(f"{counts[f'defect {verdict}']} {verdict}" for verdict in GRAVITY[2::-1]),
        flush=True,
    )


def least_errors(case, exact, judge):
    """For each output, by bisection, the least relative error that is a `bug`."""
    spans = dict.fromkeys(exact, (0, FINEST))
    while any(high - low > 1 for low, high in spans.values()):
        middles = {name: sum(span) // 2 for name, span in spans.items()}
        for name, middle in middles.items():
            stored = case.tensors[name]
            stored.copy_((exact[name] * (1 + 2 ** (-middle / 4))).reshape(stored.shape))
        for name, verdict in judge().items():
            low, high = spans[name]
            spans[name] = (middles[name], high) if verdict == "bug" else (low, middles[name])
    return {name: 2 ** (-low / 4) for name, (low, _) in spans.items()}


def reach(op, options):
    table = {}
    for dtype in ("f32", "f16", "bf16"):
        built_in, ours = [], []
        for text in draw_cases(op, options.cases, options.seed, {"dtype": dtype}):
            case = CaseFile(text, "unfused")
            traced = Traced(op, case)
            exact = {name: v for name, v in zip(traced.names, traced.solution.values) if name}
            built_in.append(least_errors(case, exact, case.judge_again))
            ours.append(least_errors(case, exact, lambda c=case, t=traced: t.verdicts(c)))
        for name in ours[0]:
            a, b = (
                sorted(each[name] for each in found)[int(0.95 * (len(found) - 1))]
                for found in (ours, built_in)
            )
            table.setdefault(name, []).append(f"{dtype} {a:.1e} ({a / b:5.2f} times)")
    for name, cells in table.items():
        print(f"{op:24} {name:8}", "   ".join(cells), flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("mode", choices=["wild", "normal", "alarms", "reach"])
    parser.add_argument("cases", type=int)
    parser.add_argument("ops", nargs="*", default=[*FORWARD, *UPSTREAM])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_intermixed_args()
    total = Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for op in options.ops:
            if options.mode == "reach":
                reach(op, options)
            else:
                counts = compare(op, options)
                show(op, counts)
                total += counts
    if total:
        show("all", total)
    return total["bug"] > 0


if __name__ == "__main__":
    sys.exit(main())
