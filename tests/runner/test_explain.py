"""`--explain` on outputs that numpy made, so that no candidate has seen them."""

import numpy as np
import pytest
from cases.case_files import Bf16, load, normal, save, softmax, to_bf16


def explain(tool, tensors, metadata, status=0):
    return tool.json("judge", save(tool, tensors, metadata), "--explain", status=status)


def two_sample(dx_bits):
    dx = (np.array([[dx_bits], [dx_bits ^ 0x8000]], np.uint32) << 16).view(np.float32)
    return {
        "dy": Bf16([[-0.546875], [0.78125]]),
        "x": Bf16([[-1.5234375], [-4.1875]]),
        "weight": Bf16([8.8125]),
        "mean": np.array([-2.85546875], np.float32),
        "rstd": np.array([float.fromhex("0x1.805fdp-1")], np.float32),
        "dx": Bf16(dx),
    }


def test_the_fma_of_the_two_sample_batch_norm(tool):
    answer = explain(tool, two_sample(0xB7D3), {"op": "batch_norm_backward"})
    simplest = answer["explanation"]["simplest"]
    assert (answer["verdict"], simplest["kernel"], simplest["identical"]) == (
        "ok",
        "unfused+fma",
        1,
    )
    text = tool.run("judge", "case.safetensors", "--explain").stdout
    assert "FMA" in text
    assert "Several fit" in text
    assert answer["explanation"]["weak"]
    answer = explain(tool, two_sample(0xB7D4), {"op": "batch_norm_backward"})
    assert (answer["verdict"], answer["explanation"]["simplest"]["kernel"]) == ("ok", "unfused")


def query_gradient(t, scale, rounds_p):
    """dq in f32 with numpy's own exp and order of sums."""
    group = t["q"].shape[1] // t["k"].shape[1]
    k, v = t["k"].repeat(group, 1), t["v"].repeat(group, 1)
    p = np.exp(t["q"] @ k.swapaxes(-1, -2) * np.float32(scale) + t["mask"] - t["lse"][..., None])
    delta = (t["dout"] * t["out"]).sum(-1, keepdims=True)
    ds = (to_bf16(p) if rounds_p else p) * (t["dout"] @ v.swapaxes(-1, -2) - delta)
    return to_bf16(ds * np.float32(scale)) @ k


def explain_backward(tool, inputs, rounds_p, *flags, status=0):
    tensors = {name: value if name == "lse" else Bf16(value) for name, value in inputs.items()}
    tensors["dq"] = Bf16(query_gradient(inputs, 0.25, rounds_p))
    name = save(tool, tensors, {"op": "sdpa_backward", "scale": "0.25"})
    answer = tool.json("judge", name, *flags, status=status)
    assert answer["verdict"] == "ok"
    return answer["explanation"]["simplest"]


def small_backward():
    shapes = {"q": (1, 4, 48, 32), "k": (1, 2, 48, 32), "v": (1, 2, 48, 32), "mask": (48, 48)}
    shapes |= {"dout": shapes["q"], "out": shapes["q"]}
    t = {name: to_bf16(normal(*shape, seed=i)) for i, (name, shape) in enumerate(shapes.items())}
    scores = t["q"] @ t["k"].repeat(2, 1).swapaxes(-1, -2) / 4 + t["mask"]
    return {**t, "lse": np.log(np.exp(scores).sum(-1))}


@pytest.mark.parametrize(("rounds_p", "kernel"), [(True, "unfused+p-rounded"), (False, "unfused")])
def test_p_rounded_before_ds(tool, rounds_p, kernel):
    simplest = explain_backward(tool, small_backward(), rounds_p, "--explain")
    assert simplest["kernel"] == kernel
    assert simplest["identical"] > 0.99


def test_a_broken_rule_is_explained_unasked(tool):
    flags = ("--against", "unfused", "--rule", "torch")
    simplest = explain_backward(tool, small_backward(), True, *flags, status=1)
    assert simplest["kernel"] == "unfused+p-rounded"


def test_p_rounded_in_the_grouped_query_backward(tool, test_data):
    inputs, _ = load(test_data / "cases/gqa-backward.safetensors")
    simplest = explain_backward(tool, inputs, True, "--explain")
    assert simplest["kernel"] == "unfused+p-rounded"
    assert "before dS" in simplest["description"]


def test_a_known_defect_is_named_though_no_bit_need_match(tool):
    x = normal(8, 24)
    y = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True, ddof=1) + 1e-5)
    answer = explain(tool, {"x": x, "y": y}, {"op": "layer_norm"}, status=1)
    (fit,) = answer["explanation"]["fits"]
    assert (fit["kernel"], fit["defect"], fit["fit"]) == ("planted:wrong-correction", True, "close")


def test_variants_are_combined(tool):
    x = normal(16, 37) + 3
    mean = np.cumsum(x[:, ::-1], -1)[:, -1] / np.float32(37)
    var = np.cumsum(((x - mean[:, None]) ** 2)[:, ::-1], -1)[:, -1] / np.float32(36)
    answer = explain(tool, {"x": x, "mean": mean, "var": var}, {"op": "var_mean"})
    (fit,) = answer["explanation"]["fits"]
    assert not answer["explanation"]["weak"]
    assert set(fit["kernel"].split("+")) == {"unfused", "two-pass", "reversed"}


def test_a_tensor_core_is_recognised(tool):
    case = "matmul dtype=f16 m=16 n=16 k=64 dtypes.d=f32"
    tool.run("replay", case, "--kernel", "fused+a100", "--save", "gpu.safetensors")
    fits = tool.json("judge", "gpu.safetensors", "--explain")["explanation"]["fits"]
    assert "fused+a100" in [fit["kernel"] for fit in fits]
    assert "fused+h100" not in [fit["kernel"] for fit in fits]


def test_none_fits(tool):
    x = normal(8, 40)
    name = save(tool, {"x": x, "y": softmax(x * np.float32(1.1))}, {"op": "softmax"})
    assert "none of the" in tool.run("judge", name, "--explain", status=1).stdout
    assert tool.json("judge", name, "--explain", status=1)["explanation"]["simplest"] is None
