"""Dumps in the forms that frameworks' calls have. Each output is computed here, in fp64."""

import json
import shlex

import numpy as np
import pytest
from case_files import Bf16, load, normal, save, to_bf16

F32_EPS = 2.0**-23


def judge(tool, tensors, metadata, *flags, status=0):
    metadata = {key: str(value) for key, value in metadata.items()}
    name = save(tool, tensors, metadata)
    if status == 2:
        return tool.run("judge", name, *flags, status=2).stderr
    answer = tool.json("judge", name, *flags, status=status)
    assert answer["verdict"] == ("bug" if status else "ok")
    return answer


def hint(tool, tensors, metadata):
    """The flags that a `bug` names, which must then make it `ok`."""
    (cause,) = judge(tool, tensors, metadata, status=1)["undeclared"]
    judge(tool, tensors, metadata, *cause["flags"].split())
    return cause["flags"]


def f32(values):
    return np.asarray(values, np.float32)


def softmax(x, axis=-1):
    e = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def rms_norm(x, eps, axes=-1):
    return x / np.sqrt((x.astype(np.float64) ** 2).mean(axes, keepdims=True) + eps)


SMALL = normal(3, 4, 5) * np.float32(1e-3)


def rms_dump(eps):
    return {"x": SMALL, "y": f32(rms_norm(SMALL, eps))}


def test_an_rms_norms_eps_of_none_is_the_machine_epsilon(tool):
    none = {"op": "rms_norm", "eps": None}
    judge(tool, rms_dump(F32_EPS), none)
    wide = SMALL.astype(np.float64) * 1e-5
    judge(tool, {"x": wide, "y": rms_norm(wide, 2.0**-52)}, none)
    x = to_bf16(SMALL)
    judge(tool, {"x": Bf16(x), "y": Bf16(rms_norm(x, F32_EPS))}, none)
    own = {"x": Bf16(x), "y": Bf16(rms_norm(x, 2.0**-7))}
    assert hint(tool, own, none) == "--option eps=0.0078125"
    assert hint(tool, rms_dump(1e-5), none) == "--option eps=1e-05"
    centred = SMALL - SMALL.astype(np.float64).mean(-1, keepdims=True)
    judge(tool, {"x": SMALL, "y": f32(rms_norm(centred, 1e-5))}, {**none, "op": "layer_norm"})


@pytest.mark.parametrize(
    "keys",
    [
        {"epsilon": 0.5},
        {"variance_epsilon": 0.5},
        {"kwargs.eps": 0.5},
        {"params.eps": 0.5},
        {"kwargs": json.dumps({"eps": 0.5, "bias": None})},
        {"call": {"kwargs": {"normalized_shape": (5,), "eps": 0.5}, "name": "a, {b"}},
        {"kwargs": "{'eps': np.float64(0.5)}"},
        {"eps": 0.5, "optimizer.eps": 1e-8},
        {"eps": 0.5, "config": {"dim": 4096}},
        {"eps": 0.5, "dim": 5},
    ],
)
def test_an_option_is_found_under_any_of_its_names(tool, keys):
    judge(tool, rms_dump(0.5), {"op": "rms_norm", **keys})


def test_an_option_may_be_a_tensor(tool):
    more = {"eps": f32([0.5]), "normalized_shape": np.array([4, 5])}
    judge(tool, {"x": SMALL, "y": f32(rms_norm(SMALL, 0.5, (1, 2))), **more}, {"op": "rms_norm"})


def test_two_values_of_an_option_are_refused_until_a_flag_chooses(tool):
    keys = {"op": "rms_norm", "a.eps": 0.5, "b.eps": 0.25}
    assert "a.eps=0.5 and b.eps=0.25 disagree" in judge(tool, rms_dump(0.5), keys, status=2)
    judge(tool, rms_dump(0.5), keys, "--option", "eps=0.5")


def test_a_usual_value_of_an_unstated_option_is_named(tool):
    assert hint(tool, rms_dump(1e-6), {"op": "rms_norm"}) == "--option eps=1e-06"
    assert not judge(tool, rms_dump(1e-6), {"op": "rms_norm", "eps": 1e-5}, status=1)["undeclared"]
    biased = {"x": SMALL, "var": f32(SMALL.astype(np.float64).var(-1))}
    assert hint(tool, biased, {"op": "var_mean"}) == "--option correction=0"
    for keys in ({"unbiased": False}, {"ddof": 0}, {"correction": None, "unbiased": False}):
        judge(tool, biased, {"op": "var_mean", **keys})


@pytest.mark.parametrize("shape", ["(4, 5)", "[4, 5]", "torch.Size([4, 5])", "4,5"])
def test_a_normalized_shape_of_two_axes(tool, shape):
    tensors = {"x": SMALL, "y": f32(rms_norm(SMALL, 1e-5, (1, 2)))}
    judge(tool, tensors, {"op": "rms_norm", "normalized_shape": shape})
    assert "last axes" in judge(tool, tensors, {"op": "rms_norm", "normalized_shape": 4}, status=2)


def test_axes_that_are_given_twice_must_agree(tool):
    tensors = {"x": SMALL, "y": f32(rms_norm(SMALL, 1e-5, (1, 2)))}
    keys = {"op": "rms_norm", "normalized_shape": (4, 5)}
    assert "disagree" in judge(tool, tensors, {**keys, "dim": -1}, status=2)
    judge(tool, tensors, {**keys, "dim": (-2, -1)})


def test_a_precision_may_be_a_dict(tool):
    keys = {"op": "rms_norm", "precision": {"depth": 9, "rounded": ["p", "ds"]}}
    judge(tool, rms_dump(1e-5), keys)
    assert "rounded=p,ds\n" in tool.run("judge", "case.safetensors").stdout


def test_a_weights_shape_gives_the_axes(tool):
    x, dy, weight = normal(3, 4, 5), normal(3, 4, 5, seed=2), normal(4, 5)
    h = rms_norm(x, 1e-5, (1, 2))
    judge(tool, {"x": x, "weight": weight, "y": f32(h * weight)}, {"op": "rms_norm"})
    tensors = {"x": x, "dy": dy, "weight": weight, "dweight": f32((dy * h).sum(0))}
    judge(tool, tensors, {"op": "rms_norm_backward"})
    assert hint(tool, {"x": x, "y": f32(h)}, {"op": "rms_norm"}) == "--option dim=1,2"


@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((4, 4), (0,)),
        ((4, 6), 1),
        ((4, 6), 0),
        ((3, 3, 3), -2),
        ((2, 3, 4), [2, 0]),
        ((3, 3), None),
    ],
)
def test_dim_names_the_reduced_axes(tool, shape, dim):
    x = normal(*shape)
    axis = tuple(dim) if isinstance(dim, list) else dim
    for keep in (False, True):
        total = f32(x.astype(np.float64).sum(axis, keepdims=keep))
        judge(tool, {"x": x, "y": total}, {"op": "sum", "dim": dim, "keepdim": keep})
    if dim is not None:
        judge(tool, {"x": x, "y": f32(softmax(x, axis))}, {"op": "softmax", "axis": dim})


def test_a_wrong_element_is_placed_in_the_files_own_axes(tool):
    x = normal(3, 4, 5)
    y = f32(softmax(x, 0))
    y[2, 1, 3] *= 2
    answer = judge(tool, {"x": x, "y": y}, {"op": "softmax", "dim": 0}, status=1)
    assert answer["outputs"][0]["worst"]["place"] == [2, 1, 3]
    assert "y[2, 1, 3]" in tool.run("judge", "case.safetensors", status=1).stdout
    assert "expected axes" in judge(tool, {"x": x, "y": y}, {"op": "softmax", "dim": 7}, status=2)


def test_strides_follow_their_axes(tool):
    save(tool, {"x": normal(3, 5)}, {"op": "softmax", "dim": "0", "strides.x": "8,1"})
    tool.run("replay", "case.safetensors", "--kernel", "unfused", "--save", "moved")
    tensors, metadata = load(tool.folder / "moved")
    assert metadata["strides.x"] == "1,8" and np.array_equal(tensors["x"], normal(3, 5).T)


def test_classes_are_the_second_axis_where_the_targets_say_so(tool):
    x, target = normal(2, 7, 3), np.array([[0, 6, 2], [5, 5, 1]])
    loss = -np.log(np.take_along_axis(softmax(x, 1), target[:, None], 1))[:, 0]
    keys = {"op": "cross_entropy", "reduction": "none"}
    judge(tool, {"x": x, "target": target, "loss": f32(loss)}, keys)
    numbers = {"op": "cross_entropy", "target": [0, 5], "loss": float(f32(loss[:, 0].mean()))}
    judge(tool, {"x": x[..., 0]}, numbers)


def attend(q, k, v, sees=True):
    """In [batch, heads, length, dim]. A query that sees no key gives 0."""
    k, v = (t.repeat(q.shape[1] // t.shape[1], 1).astype(np.float64) for t in (k, v))
    weights = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])) * sees
    total = weights.sum(-1, keepdims=True)
    with np.errstate(divide="ignore"):
        return f32(weights @ v / np.maximum(total, 1e-300)), f32(np.log(total[..., 0]))


def attention(q_len=6, kv_len=6, sees=True, heads=4, kv_heads=4):
    q = normal(2, heads, q_len, 8)
    k, v = normal(2, kv_heads, kv_len, 8, seed=2), normal(2, kv_heads, kv_len, 8, seed=3)
    return {"q": q, "k": k, "v": v, "out": attend(q, k, v, sees)[0]}


def flash_window(q_len, kv_len, left, right):
    """flash-attention's README: query i sees keys i + K - Q - left to i + K - Q + right."""
    offset = np.arange(kv_len) - (np.arange(q_len)[:, None] + kv_len - q_len)
    return ((offset >= -left) | (left < 0)) & ((offset <= right) | (right < 0))


@pytest.mark.parametrize("lengths", [(6, 6), (3, 7), (7, 3)])
@pytest.mark.parametrize("size", [(-1, -1), (2, 0), (0, 0), (2, 2), (1, 3), (-1, 1), (2, -1)])
def test_flash_attentions_window_size(tool, lengths, size):
    for causal in (False, True):
        sees = flash_window(*lengths, size[0], 0 if causal else size[1])
        keys = {"op": "sdpa", "window_size": size, "causal": causal, "softmax_scale": None}
        judge(tool, attention(*lengths, sees), keys)


def test_a_window_that_is_off_by_one_is_still_a_bug(tool):
    for size in ((2, 0), (2, 1)):
        tensors = attention(sees=flash_window(6, 6, 3, size[1]))
        assert not judge(tool, tensors, {"op": "sdpa", "window_size": size}, status=1)["undeclared"]


def test_a_window_joins_a_mask_and_lengths(tool):
    mask, lengths = normal(2, 1, 3, 7) > -1, np.array([7, 5])
    sees = np.zeros((2, 1, 3, 7), bool)
    for b, length in enumerate(lengths):
        sees[b, 0, :, :length] = flash_window(3, length, 1, 2)
    tensors = {**attention(3, 7, sees & mask), "mask": mask, "kv_lengths": lengths}
    judge(tool, tensors, {"op": "sdpa", "window_size_left": 1, "window_size_right": 2})


def test_conventions_that_share_a_word_are_named(tool):
    causal = {"op": "sdpa", "causal": True}
    tensors = attention(3, 7, flash_window(3, 7, -1, 0))
    assert hint(tool, tensors, causal) == "--option causal=bottom-right"
    tensors = attention(sees=flash_window(6, 6, 2, 0))
    judge(tool, tensors, {**causal, "sliding_window": 3})
    assert hint(tool, tensors, {**causal, "window_size": 2}) == "--option window=3"


@pytest.mark.parametrize("dtype", [bool, np.int32])
def test_a_boolean_mask(tool, dtype):
    mask = normal(2, 1, 6, 6) > 0
    tensors = {**attention(sees=mask), "attn_mask": mask.astype(dtype)}
    judge(tool, tensors, {"op": "sdpa", "is_causal": False, "dropout_p": 0.0})
    tensors["attn_mask"] = ~mask
    assert hint(tool, tensors, {"op": "sdpa"}) == "--option bool_mask=hide"


def length_first(tensors):
    return {name: tensor.swapaxes(1, 2) for name, tensor in tensors.items()}


def test_a_layout_is_read_from_the_shapes_or_a_key(tool):
    judge(tool, length_first(attention(1, 7, kv_heads=2)), {"op": "sdpa"})
    tensors = attention()
    lse = attend(tensors["q"], tensors["k"], tensors["v"])[1]
    judge(tool, {**length_first(tensors), "softmax_lse": lse}, {"op": "sdpa"})
    judge(tool, length_first({**tensors, "lse": lse}), {"op": "sdpa", "layout": "BSHD"})
    judge(tool, {name: tensor[0] for name, tensor in tensors.items()}, {"op": "sdpa"})
    judge(tool, {name: tensor[0, 0] for name, tensor in tensors.items()}, {"op": "sdpa"})
    packed = {name: tensor[0] for name, tensor in length_first(tensors).items()}
    judge(tool, packed, {"op": "sdpa", "layout": "NHD"})


@pytest.mark.parametrize("heads", [4, 6])
def test_a_layout_that_only_the_outputs_show_is_named_and_is_no_bug(tool, heads):
    tensors = length_first(attention(heads=heads, kv_heads=heads))
    message = judge(tool, tensors, {"op": "sdpa"}, status=2)
    assert "[batch, length, heads, dim]" in message and "--option layout=blhd" in message
    judge(tool, tensors, {"op": "sdpa"}, "--option", "layout=blhd")
    judge(tool, tensors, {"op": "sdpa"}, "--option", "layout=bhld", status=1)
    tensors["out"][1, 5, 2, 3] += 1
    assert "layout=blhd" in judge(tool, tensors, {"op": "sdpa"}, status=1)["notes"][-1]
    answer = judge(tool, tensors, {"op": "sdpa", "layout": "blhd"}, status=1)
    assert answer["outputs"][0]["worst"]["place"] == [1, 5, 2, 3]


def test_a_layout_of_one_tensor_that_its_shape_cannot_show_is_named(tool):
    tensors, keys = attention(4, 4), {"op": "sdpa"}
    mixed = {**tensors, "out": tensors["out"].swapaxes(1, 2)}
    assert hint(tool, mixed, keys) == "--option out_layout=blhd"
    assert hint(tool, length_first(mixed), {**keys, "layout": "blhd"}) == "--option out_layout=bhld"
    message = judge(tool, length_first(mixed), keys, status=2)
    assert "--option layout=blhd --option out_layout=bhld" in message
    assert not judge(tool, mixed, {**keys, "out_layout": "bhld"}, status=1)["undeclared"]
    lse = attend(tensors["q"], tensors["k"], tensors["v"])[1]
    assert hint(tool, {**tensors, "lse": lse.swapaxes(1, 2)}, keys) == "--option lse_layout=blhd"
    longer = attention()
    judge(tool, {**longer, "out": longer["out"].swapaxes(1, 2)}, {**keys, "out_layout": "bshd"})


def test_a_layout_of_the_gradients_alone_is_named(tool):
    q, k, v, dout = (normal(2, 4, 4, 8, seed=seed) for seed in range(4))
    p = softmax(q.astype(np.float64) @ k.swapaxes(-1, -2) / np.sqrt(8))
    dv, keys = f32(p.swapaxes(-1, -2) @ dout), {"op": "sdpa_backward"}
    tensors = {"q": q, "k": k, "v": v, "dout": dout, "dv": dv}
    assert hint(tool, {**tensors, "dv": dv.swapaxes(1, 2)}, keys) == "--option grad_layout=blhd"
    assert hint(tool, {**tensors, "dout": dout.swapaxes(1, 2)}, keys) == "--option out_layout=blhd"


def test_a_layout_and_a_convention_are_named_together(tool):
    tensors = length_first(attention(6, 3, flash_window(6, 3, -1, 0)))
    message = judge(tool, tensors, {"op": "sdpa", "causal": True}, status=2)
    assert "--option layout=blhd --option causal=bottom-right" in message


@pytest.mark.parametrize(
    ("a", "b", "c"),
    [
        ((2, 3, 4), (4, 5), (5,)),
        ((2, 3, 6, 4), (2, 3, 4, 5), (6, 5)),
        ((2, 1, 6, 4), (3, 4, 5), (1,)),
        ((6, 4), (2, 4, 5), (2, 6, 5)),
    ],
)
def test_a_product_broadcasts(tool, a, b, c):
    a, b, c = normal(*a), normal(*b), normal(*c)
    judge(tool, {"a": a, "b": b, "c": c, "d": f32(a.astype(np.float64) @ b + c)}, {"op": "matmul"})


def test_a_transposed_operand(tool):
    a, b = normal(3, 4), normal(4, 4)
    tensors = {"a": a, "b": b, "d": f32(a.astype(np.float64) @ b.T)}
    assert hint(tool, tensors, {"op": "matmul"}) == "--option transpose_b=true"
    judge(tool, {**tensors, "a": a.T}, {"op": "matmul", "transA": 1, "trans_b": True})


@pytest.mark.parametrize(
    ("tensors", "keys", "names"),
    [
        ({}, {"temperature": 2}, "temperature"),
        ({}, {"kwargs": {"temperature": 2, "fast math": True}}, "kwargs.temperature"),
        ({}, {"seq_len": 3}, "seq_len"),
        ({"temperature": f32(2)}, {}, "temperature"),
        ({"temperatures": f32([2] * 9)}, {"my_tau": 2}, "my_tau,temperatures"),
    ],
)
def test_no_bug_while_something_was_ignored(tool, tensors, keys, names):
    x, keys = normal(4, 6), {"op": "softmax", **keys}
    judge(tool, {"x": x, "y": f32(softmax(x)), **tensors}, keys)
    wrong = {"x": x, "y": f32(softmax(x / 2)), **tensors}
    message = judge(tool, wrong, keys, status=2)
    assert names in message
    judge(tool, wrong, keys, *shlex.split(message.rpartition(" add ")[2]), status=1)


def channels_last_group_norm():
    """Two groups of the last axis. Read as channels first, the tensors fit and y is wrong."""
    x = normal(2, 6, 6, 4)
    by_group = x.astype(np.float64).reshape(2, 36, 2, 2)
    centred = by_group - by_group.mean((1, 3), keepdims=True)
    return {"x": x, "y": f32(rms_norm(centred, 1e-5, (1, 3)).reshape(x.shape))}


@pytest.mark.parametrize(
    ("key", "bearing", "harmless"),
    [
        ("format", "NHWC", "pt"),
        ("config.format", "channels_last", "np"),
        ("axis", -1, 1),
        ("dim", 2, 6),
        ("num_channels", 4, 6),
        ("n", 4, 2),
        ("shape", (2, 4, 6, 6), (2, 6, 6, 4)),
        ("affine", True, False),
        ("world_size", 8, 1),
        ("return_squares", True, False),
        ("activation.name", "silu", "group_norm"),
        ("conversion", "to_nhwc", None),
        ("beta", 1, None),
    ],
)
def test_a_key_that_is_a_remark_only_with_some_values(tool, key, bearing, harmless):
    tensors, keys = channels_last_group_norm(), {"op": "group_norm", "num_groups": 2}
    assert f"these mean: {key}." in judge(tool, tensors, {**keys, key: bearing}, status=2)
    judge(tool, tensors, {**keys, key: bearing}, "--option", f"ignore={key}", status=1)
    judge(tool, tensors, {**keys, key: harmless}, status=1)


def test_a_count_of_heads_must_be_that_of_the_heads(tool):
    tensors = length_first(attention(4, 4))
    merged = {name: tensor.reshape(2, 4, 32) for name, tensor in tensors.items()}
    assert "these mean: num_heads." in judge(tool, merged, {"op": "sdpa", "num_heads": 4}, status=2)


def test_what_is_known_to_be_harmless_does_not_hold_back_a_bug(tool):
    x = normal(4, 6)
    keys = {"op": "softmax", "seed": 1, "device": "cuda:0", "seq_len": 4, "sinks": None}
    judge(tool, {"x": x, "y": f32(softmax(x / 2)), "y_ref": f32(softmax(x))}, keys, status=1)


def test_operands_are_found_in_nested_dicts_and_under_pytorchs_names(tool):
    x = normal(4, 6)
    tensors = {"inputs.input": x, "outputs.y": f32(softmax(x)), "expected.y": x}
    judge(tool, tensors, {"call.op": "softmax"})
