#!/usr/bin/env python3
"""How much of PyTorch the traced rules cover, and whether its own results lie within their W.

usage: traced_opinfo.py [--samples N] [--dtype DTYPE] [--verbose] [NAME ...]

Runs under a Python with torch and expecttest. It takes the first N samples of each of OpInfo's
float ops outside linear algebra, FFT and the special functions, forward and backward. An op is
covered if every sample traces with no estimate. The fp64 values are also compared with PyTorch's
own run in fp64, which does not go through the tracer.
"""

import argparse
import itertools
import sys
import warnings
from collections import defaultdict
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_unflatten

sys.path[:0] = [str(Path(__file__).parents[2] / folder) for folder in ("python", "tests/traced")]

from judging import judge, results_of, rounding_of, upstream  # noqa: E402
from tolsweep.traced import Untraceable, solve  # noqa: E402

# The older names of what torch.linalg, torch.fft and torch.special hold.
LINEAR_ALGEBRA = """cholesky cholesky_inverse cholesky_solve geqrf logdet lu lu_solve lu_unpack
    matrix_exp ormqr pca_lowrank pinverse qr svd svd_lowrank triangular_solve"""
SPECIAL = "digamma i0 igamma igammac lgamma mvlgamma polygamma"
LEFT_OUT = {*LINEAR_ALGEBRA.split(), *SPECIAL.split(), "stft", "istft", "linalg", "fft", "special"}


def is_float(x):
    return isinstance(x, torch.Tensor) and x.is_floating_point()


def as_reference(op, sample):
    """The op as a function of flat tensors, and those tensors."""
    leaves, spec = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, leaf in enumerate(leaves) if is_float(leaf)]

    def forward(*tensors):
        given = list(leaves)
        for i, tensor in zip(places, tensors):
            given[i] = tensor
        first, args, kwargs = tree_unflatten(given, spec)
        results = tree_flatten(op.op(first, *args, **kwargs))[0]
        tensors = [y for y in results if isinstance(y, torch.Tensor)]
        return [torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for y in tensors]

    return forward, [leaves[i] for i in places]


def faults_of_values(forward, inputs, solution):
    """Only a sample whose float results all follow its inputs' dtype can be run in fp64."""
    try:
        exact = results_of(forward, [x.double() for x in inputs], solution)
    except RuntimeError:
        return
    if all(y.dtype == torch.float64 for y in exact if is_float(y)):
        for i, (a, b) in enumerate(zip(solution.values, exact)):
            if a.shape != b.shape or not torch.allclose(a, b, 1e-9, 1e-9, equal_nan=True):
                yield f"result {i} differs from PyTorch's in fp64"


def examine(op, sample, dtype):
    """Yields (kind, detail) for all that is worth counting about one sample."""
    forward, inputs = as_reference(op, sample)
    try:
        solution = solve(forward, inputs, upstream)
    except Untraceable as error:
        cause = str(error).split("the reference ")[1]
        has_no_answer = cause.startswith(("draws", "returns values that depend"))
        yield "no one answer" if has_no_answer else "refused", cause[:150]
        return
    if solution.estimated:
        yield "estimated", solution.estimated[0].split()[0]
    results = results_of(forward, inputs, solution)
    for i, (result, nominal) in enumerate(zip(results, solution.dtypes)):
        if result.dtype != nominal:
            yield "other dtype", f"result {i} is {result.dtype}, not {nominal}"
    for fault in faults_of_values(forward, inputs, solution):
        yield "other values", fault
    verdicts = judge(solution, results, rounding_of(dtype, is_eager=dtype.itemsize < 4))
    for i, verdict in enumerate(verdicts):
        yield verdict, f"result {i}"


def survey(op, dtype, count):
    torch.manual_seed(0)
    has_backward = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    samples = op.sample_inputs("cpu", dtype, requires_grad=has_backward)
    for number, sample in enumerate(itertools.islice(samples, count)):
        try:
            for kind, detail in examine(op, sample, dtype):
                yield kind, f"sample {number}: {detail}"
        except Exception as error:
            yield "failed", f"sample {number}: {type(error).__name__}: {str(error)[:150]}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--samples", type=int, default=10)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    dtype = getattr(torch, options.dtype)
    ops = [op for op in op_db if dtype in op.supported_dtypes("cpu")]
    ops = [op for op in ops if op.name.split(".")[0] not in LEFT_OUT]
    ops = [op for op in ops if op.name in options.names or not options.names]
    found = defaultdict(lambda: defaultdict(list))
    for op in ops:
        for kind, detail in survey(op, dtype, options.samples):
            found[kind][op.full_name].append(detail)

    for kind, details in sorted(found.items()):
        print(f"{kind}: {sum(map(len, details.values()))} times, in {len(details)} ops")
        if kind in ("bug", "failed", "other values") or (options.verbose and kind != "ok"):
            for name, each in details.items():
                print(f"    {name} ({len(each)}): {each[0]}")
    lacking = {name for kind in ("estimated", "refused", "failed") for name in found[kind]}
    answerless = set(found["no one answer"]) - lacking
    covered = len(ops) - len(lacking) - len(answerless)
    print(f"covered: {covered} of {len(ops)} ops, {covered / len(ops):.1%}")
    print(f"of those that have one answer: {covered / (len(ops) - len(answerless)):.1%}")


if __name__ == "__main__":
    main()
