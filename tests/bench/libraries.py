#!/usr/bin/env python3
"""Sweeps other people's kernels on ordinary inputs, and counts the verdicts.

$TOLSWEEP_PYTHON needs torch, jax, onnx, onnxruntime and transformers. Each run stays in FOLDER,
where `tolsweep summary` gives a replay line for each `bug`.
"""

import ast
import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

from campaign import TESTS, parser_for

sys.path.insert(0, str(TESTS / "kernels" / "providers"))

from outcomes import rows
from spaces import SPACES, suite

WRAPPERS = Path(__file__).resolve().parent / "library_kernels"
FILES = {
    "jax": ("numpy", "in_jax.py"),
    "onnxruntime": ("numpy", "in_onnx.py"),
    "transformers": ("torch", "in_transformers.py"),
    "plain": ("torch", "eager.py"),
}
BUILT_IN = ["torch", "torch+decomp", "torch+compile", "onednn"]
ABSENT = {
    "onednn": ("var_mean", "cross_entropy", "cross_entropy_backward", "scaled_matmul"),
    "torch+compile": ("scaled_matmul",),  # Inductor refuses a b that is stored by rows
}
GRAVEST_FIRST = ["bug", "crash", "timeout", "error", "suspect", "unjudged", "imprecise", "ok"]

# A compiler takes seconds for each new shape, so it gets one of each op's and many seeds.
FIXED_DIMS = {
    "batch_norm": {"n": 6, "c": 5, "w": 33},
    "group_norm": {"n": 3, "groups": 4, "group_size": 3, "w": 37},
    "matmul": {"m": 17, "n": 24, "k": 200},
    "sdpa": {"batch": 1, "kv_heads": 2, "group": 2, "q_len": 33, "kv_len": 70, "head_dim": 32},
}
ROWS = {"rows": 12, "cols": 333}


def compiled_suite(op):
    shape = FIXED_DIMS.get(op.removesuffix("_backward"), ROWS)
    return {"op": op, "shape": shape}


def wrapped_suites(provider, file):
    """A function is named for its op. Two underscores begin the name of a variant."""
    functions = ast.parse((WRAPPERS / file).read_text()).body
    for name in (node.name for node in functions if isinstance(node, ast.FunctionDef)):
        op = name.partition("__")[0]
        if op in SPACES:
            saved = {"saved": "recomputed"} if "saved" in SPACES[op][0] else {}
            kernels = [f"{provider}:{WRAPPERS / file}:{name}"]
            yield {"name": name, "op": op, "kernels": kernels, "options": saved}


def suites_of(library):
    if library in FILES:
        return list(wrapped_suites(*FILES[library]))
    make = compiled_suite if library == "torch+compile" else suite
    absent = ABSENT.get(library, ())
    return [make(op) | {"kernels": [library]} for op in SPACES if op not in absent]


def sweep(options, library):
    common = {"dtype": ["f32", "f16", "bf16"], "cases": options.cases}
    config, run = (options.folder / f"{library}.{suffix}" for suffix in ("yaml", "h5"))
    suites = [one | common for one in suites_of(library)]
    config.write_text(json.dumps({"seed": options.seed, "suites": suites}))
    run.unlink(missing_ok=True)
    command = [options.tolsweep, "sweep", config, "-o", run, "--jobs=1"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return rows(run)


def calls_of(results):
    """The gravest verdict of each case that the kernel took, beside its suite and dtype."""
    verdicts = defaultdict(list)
    for row in results:
        if row.verdict != "unsupported":
            verdicts[row.case.suite, row.case.dtype, row.case.index].append(row.verdict)
    return [(*key[:2], min(found, key=GRAVEST_FIRST.index)) for key, found in verdicts.items()]


def print_row(library, calls):
    counts = Counter(verdict for _, _, verdict in calls)
    places = Counter(call for call in calls if call[2] not in ("ok", "imprecise"))
    where = "; ".join(f"{count} {' '.join(call)}" for call, count in sorted(places.items()))
    cells = [
        f"{counts[verdict]:,}" for verdict in ("ok", "imprecise", "suspect", "unjudged", "bug")
    ]
    print(f"| {library} | {len(calls):,} |", " | ".join(cells), f"| {where} |", flush=True)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("libraries", nargs="*", default=[*BUILT_IN, *FILES])
    parser.add_argument("--cases", default=600, type=int, help="of each op, over three dtypes")
    parser.add_argument("--seed", default=0, type=int)
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    print("| Library | Cases | `ok` | `imprecise` | `suspect` | `unjudged` | `bug` | Where |")
    print("|---" * 8 + "|")
    for library in options.libraries:
        print_row(library, calls_of(sweep(options, library)))


if __name__ == "__main__":
    main()
