"""The verdict of analysis/measure/verdict.c in brief, to test the bounds without C."""

import math

import torch
from tolsweep.traced import Rounding, solve

SPOILED, RANGE, ILL_CONDITIONED, DISPUTED, MAY_SPOIL = 1, 2, 4, 8, 32


def rounding_of(storage, **changes):
    """The default precision for a storage dtype."""
    wide = torch.finfo(torch.float64 if storage == torch.float64 else torch.float32)
    default = {"u": wide.eps / 2, "eta": wide.tiny, "range": wide.max / 2, "cut": 0.0}
    default |= {"truncating": None, "depth": 2**63 - 1, "is_eager": False}
    return Rounding(storage, **default | changes)


def upstream(position, shape, dtype):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1000 + position)).to(dtype)


def excess_of(actual, expected):
    """The distance from the expected value to the nearest number that rounds to the actual one."""
    a, expected = actual.double(), expected.double()
    error = (a - expected).abs()
    if actual.is_floating_point():
        info = torch.finfo(actual.dtype)
        inner = torch.where(expected.abs() < a.abs(), a.abs() * (1 - 2.0**-40), a.abs())
        error -= torch.exp2(inner.clamp(info.tiny, info.max).log2().floor()) * info.eps / 2
        beyond = info.max * (1 + info.eps / 4) - a.sign() * expected
        error = torch.where(a.isinf(), beyond, error)
        if actual.dtype.itemsize == 1:
            saturates = (a.abs() == info.max) & (a.sign() * expected > info.max)
            error = torch.where(a.isnan(), info.max + 16 - expected.abs(), error)
            error = error.masked_fill(saturates, 0)
    agrees = (a == expected) | (expected.isnan() & ~a.isfinite())
    return torch.where(agrees, 0, error.nan_to_num(math.inf, math.inf).clamp_min(0))


def verdict_of(actual, expected, sigma, bound):
    excess, edges = excess_of(actual, expected), bound.edges
    is_finite = actual.double().isfinite()
    excess = excess.masked_fill((edges & SPOILED != 0) & ~is_finite, 0)
    is_possible = (excess <= bound.worst) & excess.isfinite()
    is_open = (excess > 0) & ~(is_possible & (excess <= 6 * sigma))
    abstains = (edges & (RANGE | ILL_CONDITIONED | DISPUTED) != 0) | bound.worst.isinf()
    abstains |= (edges & MAY_SPOIL != 0) & ~is_finite
    if (is_open & ~abstains & ~is_possible).any():
        return "bug"
    return "suspect" if (is_open & ~abstains).any() else "unjudged" if is_open.any() else "ok"


def judge(solution, results, rounding):
    """The verdict on each of a kernel's results."""
    parts = (results, solution.values, solution.sigmas(rounding), solution.bounds(rounding))
    assert len(results) == len(solution.values)
    return [verdict_of(*each) for each in zip(*parts)]


def as_list(results):
    return list(results) if isinstance(results, (tuple, list)) else [results]


def traced(reference, *inputs):
    return solve(lambda *tensors: as_list(reference(*tensors)), inputs, upstream)


def results_of(kernel, inputs, solution):
    """A kernel's results on copies of the inputs, in the order of the solution's values."""
    given = [x.detach().clone().requires_grad_(x.requires_grad) for x in inputs]
    outputs = as_list(kernel(*given))
    results = [*outputs, *(given[i] for i in solution.mutated)]
    if solution.differentiated:
        ends = [(i, y) for i, y in enumerate(outputs) if y.requires_grad]
        seeds = [upstream(i, y.shape, solution.dtypes[i]).to(y.dtype) for i, y in ends]
        wanted = [given[i] for i in solution.differentiated]
        results += torch.autograd.grad([y for _, y in ends], wanted, seeds, materialize_grads=True)
    return [result.detach() for result in results]


def verdicts(kernel, reference, *inputs, **precision):
    """The set of the verdicts on a kernel's results. The first input has the storage dtype."""
    solution = traced(reference, *inputs)
    rounding = rounding_of(inputs[0].dtype, **precision)
    return set(judge(solution, results_of(kernel, inputs, solution), rounding))


def normal(*shape, dtype=torch.float32, grad=False):
    return torch.randn(shape).to(dtype).requires_grad_(grad)
