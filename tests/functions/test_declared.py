"""A declared op whose reference is PyTorch's has traced bounds, or else an estimate."""

from providers.outcomes import python_with, rows

ESTIMATED = 4  # a bit of the results' flags
FUNCTIONS = """
import torch

def softplus(x, beta):
    return torch.nn.functional.softplus(x * beta) / beta

def through_numpy(x, beta):
    return softplus(torch.from_numpy(x.numpy()), beta)

def right(x, beta):
    return softplus(x.float(), beta).to(x.dtype)

def slightly_off(x, beta):
    return right(x, beta) * (1 + 2e-5)
"""


def test_only_a_reference_that_cannot_be_traced_is_estimated(tool):
    tool.write("mine.py", FUNCTIONS)
    op = {"dims": {"n": "200..300"}, "inputs": {"x": ["n"]}, "outputs": {"y": ["n"]}}
    op["options"] = {"beta": 1.0}
    names = ("softplus", "through_numpy")
    suite = {"kernels": ["torch:mine.py:right"], "options": {"beta": "0.5..2"}, "cases": 8}
    suites = [{**suite, "op": name} for name in names]
    suites[0]["kernels"] = [*suite["kernels"], "torch:mine.py:slightly_off"]
    ops = [{**op, "name": name, "reference": f"torch:mine.py:{name}"} for name in names]
    results = rows(tool.sweep({"ops": ops, "suites": suites}, "-j1", env=python_with("torch")))
    found = {(r.case.suite, r.kernel[14:], r.verdict, r.flags & ESTIMATED) for r in results}
    assert found == {
        ("softplus", "right", "ok", 0),
        ("softplus", "slightly_off", "bug", 0),
        ("through_numpy", "right", "ok", ESTIMATED),
    }
