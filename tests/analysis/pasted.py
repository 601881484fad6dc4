"""Tests as people write them in PyTorch, for pasting recommend's lines into.

The shapes and inputs come from PyTorch's generator, so nothing of tolsweep's is involved.
`python pasted.py JOBS.json` prints how often each job's code failed.
"""

import json
import sys

ROWS = {"rows": "1..4", "cols": "2..200"}
SHAPES = {
    "softmax": ROWS,
    "layer_norm": ROWS,
    "rms_norm": ROWS,
    "sum": ROWS,
    "matmul": {"m": "1..8", "n": "1..8", "k": "1..200"},
}


def length(low, high):
    import torch

    return int(torch.randint(low, high + 1, ()))


def draw_shapes(op):
    if op == "matmul":
        k = length(1, 200)
        return [(length(1, 8), k), (k, length(1, 8))]
    rows, cols = length(1, 4), length(2, 200)
    parameters = {"layer_norm": 2, "rms_norm": 1}.get(op, 0)
    return [(rows, cols), *[(cols,)] * parameters]


# These are kernels for a sweep too. In a test, the references below are written apart from them.
def softmax(x):
    return x.softmax(-1)


def layer_norm(x, weight, bias, eps=1e-5):
    import torch

    return torch.nn.functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def rms_norm(x, weight, eps=1e-5):
    wide = x if x.element_size() >= 4 else x.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt() * weight).to(x.dtype)


def row_sum(x):
    return x.sum(-1)


def matmul(a, b):
    return a @ b


def exact_layer_norm(x, weight, bias, eps=1e-5):
    """Correctly rounded, so that all of a test's difference is its reference's error."""
    return layer_norm(x.double(), weight.double(), bias.double(), eps).to(x.dtype)


def exact_matmul(a, b):
    return (a.double() @ b.double()).to(a.dtype)


def plain_layer_norm(x, weight, bias):
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt() * weight + bias


REFERENCES = {
    "softmax": lambda x: x.exp() / x.exp().sum(-1, keepdim=True),
    "layer_norm": plain_layer_norm,
    "rms_norm": lambda x, weight: x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt() * weight,
    "sum": lambda x: x.flip(-1).sum(-1),
    "matmul": lambda a, b: (b.T @ a.T).T,
}
KERNELS = {
    "softmax": "softmax",
    "layer_norm": "layer_norm",
    "exact_layer_norm": "layer_norm",
    "rms_norm": "rms_norm",
    "row_sum": "sum",
    "matmul": "matmul",
    "exact_matmul": "matmul",
}


def suite_for(kernel, dtype, cases):
    op = KERNELS[kernel]
    return {
        "name": f"{kernel} {dtype}",
        "op": op,
        "kernels": [f"torch:{__file__}:{kernel}"],
        "shape": SHAPES[op],
        "dtype": dtype,
        "cases": cases,
    } | ({"options": {"eps": 1e-5}} if "norm" in op else {})


def swapped(assert_close):
    return lambda first, second, **tolerances: assert_close(second, first, **tolerances)


def ways_to_test(actual, op, inputs):
    """The names that a line may use, for each kind of test."""
    import numpy as np
    import torch

    exact = REFERENCES[op](*(tensor.double() for tensor in inputs))
    single = REFERENCES[op](*(tensor.float() for tensor in inputs))
    names = {"torch": torch, "np": np, "actual": actual, "expected_fp64": exact}
    return {
        "f32 reference": names | {"expected": single.to(actual.dtype)},
        "fp64 reference": names | {"expected": exact.to(actual.dtype)},
    }


def fails(code, names, order):
    import torch

    usual = torch.testing.assert_close
    torch.testing.assert_close = swapped(usual) if order == "swapped" else usual
    try:
        exec(code, dict(names))
    except AssertionError:
        return True
    finally:
        torch.testing.assert_close = usual
    return False


def failure_counts(kernel, dtype, codes, trials):
    """For each piece of code, its failures in each kind of test and each order."""
    import torch

    torch_dtype = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}[dtype]
    op = KERNELS[kernel]
    compiled = [compile(code, "pasted", "exec") for code in codes]
    counts = [{} for _ in codes]
    for _ in range(trials):
        inputs = [torch.randn(shape).to(torch_dtype) for shape in draw_shapes(op)]
        for way, names in ways_to_test(globals()[kernel](*inputs), op, inputs).items():
            for code, own in zip(compiled, counts):
                for order in ("as printed", "swapped"):
                    key = f"{way}, {order}"
                    own[key] = own.get(key, 0) + fails(code, names, order)
    return counts


def main():
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    with open(sys.argv[1]) as file:
        print(json.dumps([failure_counts(**job) for job in json.load(file)]))


if __name__ == "__main__":
    main()
