"""What a case file may hold, and what is said of one that is wrong."""

import numpy as np
import pytest
from case_files import Bf16, load, normal, save, softmax, to_bf16

LAYER_NORM = {"op": "layer_norm"}


def layer_norm(shape=(6, 40), eps=1e-5):
    x, weight = normal(*shape), normal(shape[-1], seed=2)
    mean = x.mean(-1, keepdims=True)
    rstd = 1 / np.sqrt(x.var(-1, keepdims=True) + np.float32(eps))
    return {"x": x, "weight": weight, "y": (x - mean) * rstd * weight, "mean": mean, "rstd": rstd}


def attention(mask_shape):
    q, k, v = normal(2, 4, 5, 8), normal(2, 2, 7, 8), normal(2, 2, 7, 8, seed=2)
    mask = normal(*mask_shape)
    scores = q @ k.repeat(2, 1).swapaxes(-1, -2) * np.float32(8**-0.5) + mask
    return {"q": q, "k": k, "v": v, "mask": mask, "out": softmax(scores) @ v.repeat(2, 1)}


def verdict(tool, tensors, metadata, *flags):
    return tool.json("judge", save(tool, tensors, metadata), *flags, status=(0, 1))["verdict"]


def refusal(tool, tensors, metadata, *flags):
    done = tool.run("judge", save(tool, tensors, metadata), *flags, status=2)
    assert not done.stdout
    return done.stderr


@pytest.mark.parametrize("shape", [(40,), (1, 1), (6, 40), (2, 3, 40), (2, 1, 3, 40)])
def test_leading_axes_are_rows(tool, shape):
    assert verdict(tool, layer_norm(shape), LAYER_NORM) == "ok"


@pytest.mark.parametrize("shape", [(7,), (5, 7), (4, 1, 7), (2, 1, 5, 7), (2, 4, 5, 1)])
def test_a_mask_broadcasts(tool, shape):
    assert verdict(tool, attention(shape), {"op": "sdpa"}) == "ok"


def padded_attention():
    """Each sequence on its own, with no padding: the last 3 keys, under a cap of 2."""
    q, k, v = normal(2, 1, 5, 8), normal(2, 1, 7, 8, seed=1), normal(2, 1, 7, 3, seed=2)
    q_lengths, kv_lengths = np.array([2, 5], np.int32), np.array([6, 5], np.int32)
    out = np.zeros((2, 1, 5, 3), np.float32)
    for b in range(2):
        for i in range(q_lengths[b]):
            end = i + 1 + kv_lengths[b] - q_lengths[b]
            keys = slice(max(0, end - 3), end)
            out[b, 0, i] = softmax(2 * np.tanh(k[b, 0, keys] @ q[b, 0, i] / 2)) @ v[b, 0, keys]
    return {"q": q, "k": k, "v": v, "q_lengths": q_lengths, "kv_lengths": kv_lengths, "out": out}


PADDED = {"op": "sdpa", "scale": "1", "causal": "bottom-right", "window": "3", "softcap": "2"}


def test_lengths_a_window_and_a_cap_come_from_the_file(tool):
    assert verdict(tool, padded_attention(), PADDED) == "ok"
    for flag in ("window=4", "softcap=2.01", "causal=true"):
        assert verdict(tool, padded_attention(), PADDED, "--option", flag) == "bug"


@pytest.mark.parametrize(
    ("name", "lengths", "message"),
    [
        ("kv_lengths", [6, 8], "kv_lengths[1] is 8, but kv_len is 7"),
        ("q_lengths", [-1, 5], "q_lengths[0] is -1, but q_len is 5"),
        ("q_lengths", [0, 2, 7], "expected [2]"),
        ("q_lengths", [2.0, 5.0], "whole numbers in an integer dtype"),
    ],
)
def test_bad_lengths_are_refused(tool, name, lengths, message):
    assert message in refusal(tool, {**padded_attention(), name: np.array(lengths)}, PADDED)


def test_only_whole_numbers_pass_for_misnamed_lengths(tool):
    tensors = attention((7,))
    assert verdict(tool, {**tensors, "losses": normal(2)}, {"op": "sdpa"}) == "ok"
    assert "--map" in refusal(tool, {**tensors, "seqlens": np.array([3, 4])}, {"op": "sdpa"})


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 2), (3, 0, 2), (2, 3, 0), (1, 1, 1)])
def test_empty_tensors_are_ordinary(tool, m, n, k):
    a, b = normal(m, k), normal(k, n)
    assert verdict(tool, {"a": a, "b": b, "d": a @ b}, {"op": "matmul"}) == "ok"


def test_flags_override_the_metadata(tool):
    tensors = layer_norm(eps=0.1)
    tensors["input"] = tensors.pop("x")
    wrong = {"op": "rms_norm", "eps": "1e-5"}
    flags = ("--op", "layer_norm", "--map", "x=input")
    assert verdict(tool, tensors, wrong, *flags) == "bug"
    assert verdict(tool, tensors, wrong, *flags, "--option", "eps=0.1") == "ok"


def test_groups_come_from_the_option_or_the_statistics(tool):
    x = normal(2, 6, 5)
    grouped = x.reshape(2, 3, 10)
    mean = grouped.mean(-1)
    y = ((grouped - mean[..., None]) / np.sqrt(grouped.var(-1, keepdims=True) + 1e-5)).reshape(
        x.shape
    )
    assert verdict(tool, {"x": x, "y": y, "mean": mean}, {"op": "group_norm"}) == "ok"
    assert verdict(tool, {"x": x, "y": y}, {"op": "group_norm", "groups": "3"}) == "ok"
    assert "--option groups=N" in refusal(tool, {"x": x, "y": y}, {"op": "group_norm"})
    assert "multiple of groups" in refusal(tool, {"x": x}, {"op": "group_norm", "groups": "4"})


def test_a_file_without_saved_results_is_recomputed(tool):
    tensors = {"x": normal(4, 8), "dy": normal(4, 8, seed=2)}
    tensors["dbias"] = tensors["dy"].sum(0)
    name = save(tool, tensors, {"op": "layer_norm_backward"})
    assert "saved=recomputed" in tool.run("judge", name).stdout
    tensors["mean"] = tensors["x"].mean(-1)
    assert '"rstd" is missing' in refusal(tool, tensors, {"op": "layer_norm_backward"})


def test_targets_may_be_narrow_integers(tool):
    x, target = normal(3, 4), np.array([3, -100, 0], np.int32)
    loss = -np.log(softmax(x))[[0, 2], [3, 0]].mean()
    tensors = {"x": x, "target": target, "loss": np.array(loss)}
    assert verdict(tool, tensors, {"op": "cross_entropy"}) == "ok"
    target[0] = 4
    assert "x has 4 classes" in refusal(tool, tensors, {"op": "cross_entropy"})


def test_a_widened_output_is_recognised(tool):
    x = normal(4, 50)
    tensors = {"x": Bf16(x), "y": to_bf16(softmax(to_bf16(x)))}
    headline = tool.run(
        "judge", save(tool, tensors, {"op": "softmax"}), "--strict", status=1
    ).stdout
    assert "--option dtypes.y=bf16" in headline.splitlines()[0]
    assert verdict(tool, tensors, {"op": "softmax", "dtypes.y": "bf16"}) == "ok"
    assert "stated dtype" in refusal(tool, tensors, {"op": "softmax", "dtypes.y": "e4m3"})


def test_what_goes_unused_is_noted(tool):
    tensors = {**layer_norm(), "history": normal(3)}
    notes = tool.json("judge", save(tool, tensors, {**LAYER_NORM, "step": "7"}))["notes"]
    assert len(notes) == 2
    assert "step" in notes[0]
    assert "history" in notes[1]


def renamed(old, new):
    return {new if name == old else name: value for name, value in layer_norm().items()}


@pytest.mark.parametrize(
    ("tensors", "metadata", "words"),
    [
        (layer_norm(), {}, "--op"),
        (layer_norm(), {"op": "layernorm"}, 'did you mean "layer_norm"'),
        (renamed("x", "hidden"), LAYER_NORM, "expected x [rows, cols]"),
        (renamed("weight", "gamma"), LAYER_NORM, "--map weight=gamma"),
        (renamed("rstd", "rsdt"), LAYER_NORM, "--map rstd=rsdt"),
        ({"x": normal(6, 40)}, LAYER_NORM, "expected at least one of y [6, 40]"),
        ({**layer_norm(), "weight": normal(39)}, LAYER_NORM, "expected [40]"),
        ({**layer_norm(), "y": normal(40, 6)}, LAYER_NORM, "expected [6, 40]"),
        ({**layer_norm((2, 3, 40)), "y": normal(3, 2, 40)}, LAYER_NORM, "has shape [3, 2, 40]"),
        ({**layer_norm(), "x": np.zeros((6, 40), np.int64)}, LAYER_NORM, "expected a float"),
        (layer_norm(), {**LAYER_NORM, "esp": "0.1"}, 'did you mean "eps"'),
        (layer_norm(), {**LAYER_NORM, "eps": "-1"}, "too small"),
        (layer_norm(), {**LAYER_NORM, "precision.tf32": "maybe"}, "tf32"),
        (layer_norm(), {**LAYER_NORM, "strides.x": "40"}, "expected 2 strides"),
        (layer_norm(), {**LAYER_NORM, "strides.x": "0,1"}, "values differ"),
        (layer_norm(), {**LAYER_NORM, "strides.x": "1e12,1"}, "gaps"),
        (layer_norm(), {**LAYER_NORM, "offset.x": "-1"}, "offset.x"),
        ({**attention((7,)), "mask": normal(6, 7)}, {"op": "sdpa"}, "broadcasts to"),
        ({**attention((7,)), "mask": np.full(7, 2)}, {"op": "sdpa"}, "-inf to hide"),
        ({**attention((7,)), "q": normal(2, 3, 5, 8)}, {"op": "sdpa"}, "multiple of kv_heads"),
        ({**attention((7,)), "q": normal(4, 5, 8)}, {"op": "sdpa"}, "[batch, kv_heads * group,"),
        (attention((7,)), {"op": "sdpa", "casual": "True"}, 'did you mean "causal"'),
    ],
)
def test_a_wrong_file_says_what_was_expected(tool, tensors, metadata, words):
    message = refusal(tool, tensors, metadata)
    assert "case.safetensors" in message
    assert words in message


def test_a_truncated_or_absent_file_is_refused(tool):
    path = tool.folder / save(tool, layer_norm(), LAYER_NORM)
    path.write_bytes(path.read_bytes()[:-1])
    assert "truncated" in tool.run("judge", path, status=2).stderr
    assert "gone.safetensors" in tool.run("judge", "gone.safetensors", status=2).stderr


def test_strides_reach_the_kernel(tool):
    """The defective kernel is wrong only on an input that is not dense."""
    replay = ("--kernel", "planted:ignored-stride")
    tensors = layer_norm((2, 3, 40))
    tool.run("replay", save(tool, tensors, LAYER_NORM), *replay)
    for layout in ({"strides.weight": "(2,)"}, {"strides.x": "[126, 42, 1]", "offset.x": "3"}):
        tool.run("replay", save(tool, tensors, {**LAYER_NORM, **layout}), *replay, status=1)


def test_a_saved_file_is_what_the_contract_says(tool):
    case = "matmul dtype=bf16 m=3 n=4 k=5 dtypes.d=f32 layout.a=padded:3+1 precision.depth=8"
    tool.run("replay", case, "--kernel", "unfused", "--save", "out.safetensors")
    tensors, metadata = load(tool.folder / "out.safetensors")
    np.testing.assert_allclose(tensors["d"], tensors["a"] @ tensors["b"], atol=1e-5)
    wanted = {"op": "matmul", "strides.a": "8,1", "offset.a": "1", "precision.depth": "8"}
    assert wanted.items() <= metadata.items()
