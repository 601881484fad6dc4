"""Compares tolerances from distilgpt2's own tensors with those from normal values.

usage: python real_activations.py NEW_FOLDER    (needs torch, transformers and the tolsweep package)
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics

import tolsweep
import torch
import transformers
from tolsweep._command import command, environment

NAME = "distilbert/distilgpt2"
OPS = ["layer_norm", "layer_norm_backward", "matmul", "sdpa", "sdpa_backward", "sum"]
PASSES, TOKENS, CALLS = 28, 64, 200
PROMISE = ["--rate", "0.02", "--power", "0"]
RTOL = "0.016"  # PyTorch's own for bf16


def capture(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.bfloat16)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    texts = sorted({" ".join(text.split()) for text in topics.values() if len(text) > 1000})
    with tolsweep.capture(folder, about="distilgpt2", ops=OPS, max_calls=CALLS) as config:
        for text in texts[:PASSES]:
            ids = tokenizer(text, truncation=True, max_length=TOKENS, return_tensors="pt").input_ids
            model(ids, labels=ids).loss.backward()
    return config


def ask(*words):
    line = [command(), *map(str, words), "--json"]
    done = subprocess.run(line, env=environment(), capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def tolerances(config, run):
    ask("sweep", config, "-o", run, "--jobs", 1)
    answer = ask("recommend", run, "--rule", f"allclose,rtol={RTOL}", *PROMISE)
    return {row["suite"]: row for row in answer["recommendations"]}


def main(folder):
    start = time.monotonic()
    config = capture(folder)
    print(f"Captured in {time.monotonic() - start:.0f} s:\n{config.read_text()}")
    twin = folder / "normal.yaml"
    twin.write_text(
        config.read_text().replace("    captures:", "    inputs: normal\n    captures:")
    )
    real, normal = tolerances(config, folder / "real.h5"), tolerances(twin, folder / "normal.h5")
    print("| Op | Calls | Verdicts | atol, real | atol, normal | Real calls that fail the latter |")
    for op in OPS:
        flags = ["--suite", op, "--atol", normal[op]["atol"], "--rtol", RTOL, *PROMISE]
        (audit,) = ask("audit", folder / "real.h5", *flags)["audits"]
        verdicts = ", ".join(f"{n} `{name}`" for name, n in real[op]["verdicts"].items() if n)
        print(
            f"| `{op}` | {real[op]['cases']} | {verdicts} | {real[op]['atol']:g} "
            f"| {normal[op]['atol']:g} | {audit['failures']} |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
