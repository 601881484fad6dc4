"""What `judge` says of outputs that numpy made."""

import numpy as np
import pytest
from cases.case_files import Bf16, normal, output_named, save, softmax, to_bf16
from providers.outcomes import python_with

SOFTMAX = {"op": "softmax"}


def test_rounding_is_ok(tool):
    x = normal(8, 100)
    name = save(tool, {"x": x, "y": softmax(x)}, SOFTMAX)
    assert tool.run("judge", name, "--strict").stdout.startswith("ok: ")
    (y,) = tool.json("judge", name)["outputs"]
    exact = softmax(x.astype(np.float64))
    assert y["max_abs_err"] == pytest.approx(np.abs(softmax(x) - exact).max(), rel=1e-6)
    assert [rule["rule"] for rule in y["rules"]] == ["torch", "allclose"]


def test_the_worst_element_is_placed_in_the_files_own_shape(tool):
    x = normal(2, 4, 100)
    y = softmax(x)
    y[1, 2, 37] *= 1.01
    name = save(tool, {"x": x, "y": y}, SOFTMAX)
    text = tool.run("judge", name, status=1).stdout
    assert text.startswith("bug: ")
    assert "y[1, 2, 37]" in text
    worst = tool.json("judge", name, status=1)["outputs"][0]["worst"]
    assert worst["actual"] == y[1, 2, 37]
    assert worst["reference"] == pytest.approx(softmax(x.astype(np.float64))[1, 2, 37], rel=1e-12)
    assert worst["sigma"] < worst["bound"] < worst["excess"]


def test_cancellation_is_the_terms_over_their_sum(tool):
    x = np.array([[1000, -999.5]], np.float32)
    answer = tool.json("judge", save(tool, {"x": x, "y": x.sum(-1)}, {"op": "sum"}))
    assert answer["outputs"][0]["worst"]["cancellation"] == pytest.approx(1999.5 / 0.5)


@pytest.mark.parametrize(
    ("part", "pattern"),
    [
        (np.s_[:, 96:], {"kind": "last-tile", "dim": "cols", "low": 96, "high": 99}),
        (np.s_[5], {"kind": "index", "dim": "rows", "low": 5}),
        (np.s_[:, 32:48], {"kind": "range", "low": 32, "high": 47}),
        (np.s_[:, 3::8], {"kind": "periodic", "low": 3, "step": 8}),
        (np.s_[[0, 3, 4, 7], [2, 50, 97, 13]], None),
    ],
)
def test_where_the_wrong_elements_lie(tool, part, pattern):
    x = normal(8, 100)
    y = softmax(x)
    y[part] *= 2
    answer = tool.json("judge", save(tool, {"x": x, "y": y}, SOFTMAX), status=1)
    where = answer["outputs"][0]["where"]
    assert where["elements"] == y[part].size
    assert len(where["patterns"]) == (pattern is not None)
    assert pattern is None or pattern.items() <= where["patterns"][0].items()


def test_one_wrong_head_is_named(tool):
    q, k, v = normal(2, 4, 5, 8), normal(2, 4, 7, 8), normal(2, 4, 7, 8, seed=2)
    out = softmax(q @ k.swapaxes(-1, -2)) @ v
    out[:, 2] += 1
    name = save(tool, {"q": q, "k": k, "v": v, "out": out}, {"op": "sdpa", "scale": "1"})
    assert "one index of kv_heads * group (2)" in tool.run("judge", name, status=1).stdout


def test_a_nan_is_a_bug_and_survives_json(tool):
    x = normal(2, 9)
    y = softmax(x)
    y[1, 1] = np.nan
    answer = tool.json("judge", save(tool, {"x": x, "y": y}, SOFTMAX), status=1)
    assert answer["reason"] == "misplaced-nonfinite"
    assert answer["outputs"][0]["worst"]["actual"] == "nan"
    assert not any(rule["pass"] for rule in answer["outputs"][0]["rules"])


def test_only_stated_rules_decide_the_status(tool):
    a, b = to_bf16(normal(16, 64)), to_bf16(normal(64, 16))
    tensors = {"a": Bf16(a), "b": Bf16(b), "d": Bf16(a.astype(np.float64) @ b)}
    name = save(tool, tensors, {"op": "matmul"})
    tight = "allclose,atol=1e-6,rtol=1e-6"
    answer = tool.json("judge", name, "--rule", tight, "--rule", "torch", status=1)
    rules = output_named(answer, "d")["rules"]
    assert answer["verdict"] == "ok"
    assert [(rule["rule"], rule["pass"]) for rule in rules] == [
        ("allclose", False),
        ("torch", True),
    ]
    assert rules[0]["correctly_rounded"]["mismatches"] == rules[0]["mismatches"] > 200
    assert (
        "also reject the correctly rounded"
        in tool.run("judge", name, "--rule", tight, status=1).stdout
    )
    tool.run("judge", name, "--rule", tight, "--against", "rounded")
    assert "against" in tool.run("judge", name, "--rule", "decomp", status=2).stderr


@pytest.mark.parametrize(("half", "mean", "k"), [(0, 0, 64), (0x1000, 0, 64), (0x1000, 4, 128)])
def test_undeclared_tf32_comes_first_with_its_flag(tool, half, mean, k):
    def cut(values):
        return ((values.view(np.uint32) + half) & 0xFFFFE000).view(np.float32)

    a, b = normal(32, k) + mean, normal(k, 32) + mean
    name = save(tool, {"a": a, "b": b, "d": cut(a) @ cut(b)}, {"op": "matmul"})
    assert "--precision tf32=true" in tool.run("judge", name, status=1).stdout.splitlines()[0]
    assert tool.json("judge", name, "--precision", "tf32=true")["verdict"] == "ok"


@pytest.mark.parametrize("spoil", [lambda d: d * np.float32(1.05), lambda d: d + np.float32(3e-4)])
def test_tf32_is_no_excuse_for_an_error_of_another_size(tool, spoil):
    a, b = normal(32, 64), normal(64, 32)
    name = save(tool, {"a": a, "b": b, "d": spoil(a @ b)}, {"op": "matmul"})
    assert tool.json("judge", name, status=1)["undeclared"] == []


def test_a_wide_bound_is_suspect_and_says_how_to_narrow_it(tool):
    x = np.sort(normal(1, 131072))  # the worst order, so W stands
    y = (x.sum(-1, np.float64) * 1.1).astype(np.float32)
    name = save(tool, {"x": x, "y": y}, {"op": "sum"})
    text = tool.run("judge", name).stdout
    assert text.startswith("suspect: ")
    assert "--precision depth=N" in text
    tool.run("judge", name, "--strict", status=1)
    assert tool.json("judge", name, "--precision", "depth=32", status=1)["verdict"] == "bug"


def test_unjudged_says_why(tool):
    x = np.array([[3e38, 3e38, -3e38]], np.float32)
    name = save(tool, {"x": x, "y": np.array([np.inf], np.float32)}, {"op": "sum"})
    answer = tool.json("judge", name)
    assert (answer["verdict"], answer["reason"]) == ("unjudged", "out-of-range")
    tool.run("judge", name, "--strict", status=1)


def test_a_nan_is_not_off_by_an_amount(tool):
    x = np.array([[1, 2], [3, 4], [np.nan, 0]], np.float32)
    for second, amount in ((7, None), (9, 2)):
        name = save(tool, {"x": x, "y": np.array([np.nan, second, np.nan], "f4")}, {"op": "sum"})
        text = tool.run("judge", name, status=1).stdout
        assert "by up to 0" not in text and "leave out 1 element" in text
        assert ("1 element off, by up to 2\n" in text) == (amount is not None)
        (y,) = tool.json("judge", name, status=1)["outputs"]
        # torch's rule also fails the NaN that is right, and allclose's does not.
        assert [(r["nonfinite"], r["max_diff"]) for r in y["rules"]] == [(2, amount), (1, amount)]
        assert y["nonfinite"] == 1


CUSTOM = """
ops:
  - {name: square, dims: {r: 8, c: 64}, inputs: {a: [r, c]}, outputs: {y: [r, c]},
     reference: "numpy:ops.py:square"}
  - {name: norm, dims: {r: 8, c: 64}, inputs: {a: [r, c], b: [r, c]}, outputs: {y: [r, c]},
     reference: "numpy:ops.py:norm"}
  - {name: centre, dims: {r: 8, c: 64}, inputs: {a: [r, c], b: [r, c]}, outputs: {y: [r, c]},
     reference: "numpy:ops.py:centre"}
  - {name: product, dims: {m: 8, k: 64, n: 8}, inputs: {a: [m, k], b: [k, n]},
     outputs: {y: [m, n]}, reference: "numpy:ops.py:product"}
suites: [{op: square, kernels: ["numpy:ops.py:square"]}]
"""
CUSTOM_CODE = """
import numpy as np
def square(a): return a * a
def norm(a, b): return (a + b) / np.sqrt(((a + b) ** 2).mean(-1, keepdims=True))
def centre(a, b): return a * b - (a * b).mean()
def product(a, b): return a @ b
"""


@pytest.mark.parametrize("op", ["square", "norm", "centre", "product"])
def test_tf32_is_blamed_in_a_custom_op_only_if_it_has_a_product(tool, op):
    """Only `centre` could be a product by its shapes, and there the error is not tf32's."""
    tool.write("ops.py", CUSTOM_CODE)
    functions = {}
    exec(CUSTOM_CODE, functions)
    inputs = {"a": normal(8, 64), "b": normal(*((64, 8) if op == "product" else (8, 64)), seed=2)}
    inputs = {"a": inputs["a"]} if op == "square" else inputs
    if op == "centre":
        y = functions[op](**inputs) * (1 + np.float32(5e-4) * normal(8, 64, seed=3))
    else:
        y = functions[op](*((t.view("u4") & 0xFFFFE000).view("f4") for t in inputs.values()))
    words = (save(tool, {**inputs, "y": y}, {"op": op}), "--config", tool.write("c.yaml", CUSTOM))
    answer = tool.json("judge", *words, status=(0, 1), env=python_with("numpy"))
    assert answer["verdict"] != "ok"
    flags = [cause["flags"] for cause in answer["undeclared"]]
    assert flags == (["--precision tf32=true"] if op == "product" else [])
