"""The kernel `torch` gives, by a card's own kernels, what it gives in fp64 on the CPU."""

import itertools
import math
from contextlib import nullcontext

import torch
from cuda_kernels import calls
from tolsweep.worker.errors import Unsupported
from tolsweep.worker.torch_kernel import OPS, TorchKernel
from tolsweep.worker.torch_variants import decomposed, eagerly, only_back_ends
from torch.utils._pytree import tree_leaves, tree_map_only

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def normal(*shape, dtype):
    return None if dtype is None else torch.randn(shape).to(dtype)


def on_card(op, arguments, surround=nullcontext):
    """Through TorchKernel.compute, which turns PyTorch's refusals into Unsupported."""
    kernel = TorchKernel.__new__(TorchKernel)
    kernel.function, kernel.surround = lambda **named: OPS[op](eagerly, **named), surround
    calls.clear()
    return tree_leaves(kernel.compute(tree_map_only(torch.Tensor, torch.Tensor.cuda, arguments)))


def in_fp64(op, arguments):
    def widen(x):
        return x.double().contiguous() if x.is_floating_point() else x

    return tree_leaves(OPS[op](eagerly, **tree_map_only(torch.Tensor, widen, arguments)))


def assert_near(actual, expected):
    assert actual.is_cuda and actual.shape == expected.shape
    torch.testing.assert_close(actual.cpu().double(), expected, rtol=0.02, atol=0.05)


def assert_agrees(op, arguments, count, surround=nullcontext):
    """In its first `count` outputs."""
    actual, expected = on_card(op, arguments, surround), in_fp64(op, arguments)
    for i in range(count):
        assert_near(actual[i], expected[i])


def refusal_of(op, arguments, surround=nullcontext):
    try:
        on_card(op, arguments, surround)
    except Unsupported as reason:
        return str(reason)
    raise AssertionError("the case was taken")


# Each norm's shape, its weight's length, and its options.
NORMS = {
    "layer_norm": ((3, 10), 10, {}),
    "rms_norm": ((3, 10), 10, {}),
    "group_norm": ((2, 4, 3, 3), 4, {"groups": 2}),
    "batch_norm": ((2, 4, 3, 3), 4, {"training": True}),
}


def forward_of(norm, dtype, weight_dtype):
    shape, length, options = NORMS[norm]
    arguments = {"x": normal(*shape, dtype=dtype), "eps": 1e-5, **options}
    names = ["weight"] if norm == "rms_norm" else ["weight", "bias"]
    arguments |= {name: normal(length, dtype=weight_dtype) for name in names}
    return arguments | ({"running_mean": None, "running_var": None} if "batch" in norm else {})


def backward_of(norm, forward, saved_dtype):
    names = ["rstd"] if norm == "rms_norm" else ["mean", "rstd"]
    statistics = [one if "group" in norm else one.flatten() for one in in_fp64(norm, forward)[1:]]
    saved = {name: saved_dtype and statistics[i].to(saved_dtype) for i, name in enumerate(names)}
    kept = {name: one for name, one in forward.items() if name != "bias" and "running" not in name}
    return kept | saved | {"dy": torch.randn_like(forward["x"])}


def check_the_norms_take_every_mix_of_dtypes():
    for norm, dtype in itertools.product(NORMS, (F32, F16, BF16)):
        for weight_dtype in {dtype, F32, BF16, None}:
            forward = forward_of(norm, dtype, weight_dtype)
            assert_agrees(norm, forward, 2 if norm == "rms_norm" else 3)
            gradients = 1 if weight_dtype is None else 2 if norm == "rms_norm" else 3
            for saved_dtype in {dtype, F32, None}:
                assert_agrees(
                    f"{norm}_backward", backward_of(norm, forward, saved_dtype), gradients
                )


def check_a_norm_stays_in_16_bits_where_cudas_kernel_can():
    for norm, saved_dtype in [("layer_norm", F32), ("rms_norm", F32), ("group_norm", BF16)]:
        backward = backward_of(norm, forward_of(norm, BF16, BF16), saved_dtype)
        assert on_card(f"{norm}_backward", backward)[0].dtype == BF16


def check_batch_norm_goes_to_cudnn_when_a_users_call_would():
    for dtype, weight_dtype in itertools.product((F32, F16, BF16), (F32, F16, None)):
        forward = forward_of(
            "batch_norm", dtype, weight_dtype and torch.promote_types(dtype, weight_dtype)
        )
        x, weight, bias = (forward[name] for name in ("x", "weight", "bias"))
        calls.clear()
        parameters = [None if one is None else one.cuda() for one in (weight, bias)]
        torch.nn.functional.batch_norm(x.cuda(), None, None, *parameters, True)
        is_cudnn = "cudnn_batch_norm" in calls
        assert is_cudnn == (dtype != BF16 and weight is not None and weight.dtype == F32)
        on_card("batch_norm", forward)
        assert ("cudnn_batch_norm" in calls) == is_cudnn
        for saved_dtype in (F32, None):
            on_card("batch_norm_backward", backward_of("batch_norm", forward, saved_dtype))
            assert ("cudnn_batch_norm_backward" in calls) == is_cudnn


def check_cudnns_batch_norm_takes_any_strides_and_eval_mode():
    forward = forward_of("batch_norm", F16, F32)
    forward["x"] = forward["x"].transpose(2, 3)
    assert_agrees("batch_norm", forward, 3)
    backward = backward_of("batch_norm", forward, F32)
    assert_agrees("batch_norm_backward", backward, 3)
    assert_agrees("batch_norm_backward", backward | {"training": False}, 3)
    running = {"running_mean": torch.randn(4), "running_var": torch.rand(4) + 1}
    assert_agrees("batch_norm", forward | running | {"training": False}, 1)
    assert "cudnn_batch_norm" in calls


def check_the_decomposition_is_not_cudnn():
    assert_agrees("batch_norm", forward_of("batch_norm", F32, F32), 3, decomposed)
    assert not calls and torch.backends.cudnn.enabled


def attention_case(head_dim=16, group=1, kv_len=5, mask=None, mask_dtype=BF16, **options):
    q = normal(2, 2 * group, 5, head_dim, dtype=BF16)
    k, v = (normal(2, 2, kv_len, head_dim, dtype=BF16) for _ in range(2))
    plain = {"q_lengths": None, "kv_lengths": None, "causal": False, "window": 0, "softcap": 0}
    mask = mask and normal(*mask, dtype=mask_dtype)
    return {"q": q, "k": k, "v": v, "mask": mask, "scale": 0.3} | plain | options


def with_saved(forward):
    out, lse = in_fp64("sdpa", forward)
    return forward | {
        "dout": normal(*out.shape, dtype=BF16),
        "out": out.to(BF16),
        "lse": lse.float(),
    }


MASKED = [
    {"kv_len": 11, "mask": (5, 11)},
    {"kv_len": 11, "mask": (2, 1, 11), "causal": True},
    {"kv_len": 7, "causal": "bottom-right", "kv_lengths": torch.tensor([7, 3])},
]
ATTENTION = {
    "flash": [{"causal": True, "group": 3}, {"head_dim": 12, "kv_len": 9}],
    "efficient": [{"causal": True, "kv_len": 9}, *MASKED],
    "cudnn": [{"causal": True, "group": 3}, *MASKED],
}


def check_each_attention_back_end_gives_lse_and_takes_it_back():
    for name, cases in ATTENTION.items():
        for case in cases:
            forward, surround = attention_case(**case), lambda name=name: only_back_ends([name])
            assert_agrees("sdpa", forward, 2, surround)
            assert list(calls) == [f"_scaled_dot_product_{name}_attention"]
            assert_agrees("sdpa_backward", with_saved(forward), 3, surround)
            assert list(calls) == [f"_scaled_dot_product_{name}_attention_backward"]


def check_the_saved_lse_is_the_cases_own():
    backward = with_saved(attention_case())
    dv = on_card("sdpa_backward", backward)[2].cpu().double()
    halving = backward | {"lse": backward["lse"] + math.log(2)}
    assert_near(on_card("sdpa_backward", halving)[2], dv / 2)


def check_an_f32_mask_beside_16_bits_is_only_for_the_math_back_end():
    forward = attention_case(mask=(5, 5), mask_dtype=F32)
    assert "mask in the dtype of q" in refusal_of("sdpa", forward)
    assert_agrees("sdpa", forward, 1, lambda: only_back_ends(["math"]))


def product_case(m, n, k, scaling, dtypes=(E4M3, E4M3)):
    rows, columns = (m, n) if scaling == "row" else (1, 1)
    scales = {"a_scale": torch.rand(rows, 1), "b_scale": torch.rand(1, columns)}
    factors = {"a": normal(m, k, dtype=dtypes[0]), "b": normal(k, n, dtype=dtypes[1])}
    return factors | scales | {"scaling": scaling, "out_dtype": BF16}


def check_fp8_products_take_any_layout_and_size():
    sizes = [(32, 16, 48), (1, 1, 1), (5, 1, 20), (1, 19, 16)]
    for (m, n, k), scaling in itertools.product(sizes, ("tensor", "row")):
        case = product_case(m, n, k, scaling, (E5M2, E4M3))
        exact = case["a"].double() @ case["b"].double() * case["a_scale"] * case["b_scale"]
        transposed = {name: case[name].t().contiguous().t() for name in "ab"}
        for arguments in (case, case | transposed):
            assert_near(on_card("scaled_matmul", arguments)[0], exact)


def check_two_e5m2_are_declined():
    assert "two Float8_e5m2" in refusal_of(
        "scaled_matmul", product_case(16, 16, 16, "tensor", [E5M2] * 2)
    )
