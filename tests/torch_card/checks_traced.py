"""A traced reference has the same values and bounds on a card, and keeps them there."""

import torch
import torch.nn.functional as F
from device import traffic
from tolsweep.traced import Rounding, solve

F16 = torch.float16


def rounding_of(storage):
    wide = torch.finfo(torch.float32)
    return Rounding(
        storage,
        u=wide.eps / 2,
        eta=wide.tiny,
        range=wide.max / 2,
        cut=0.0,
        truncating=None,
        depth=2**62,
        is_eager=False,
    )


def results_of(reference, inputs, device):
    def upstream(position, shape, dtype):
        return torch.randn(shape, generator=torch.Generator().manual_seed(position)).to(
            device, dtype
        )

    given = [
        x.to(device).requires_grad_(x.is_floating_point()) for x in (y.clone() for y in inputs)
    ]
    solution = solve(lambda *tensors: [reference(*tensors)], given, upstream)
    rounding = rounding_of(inputs[0].dtype)
    bounds = solution.bounds(rounding)
    found = [*solution.values, *solution.sigmas(rounding), *(one.worst for one in bounds)]
    return solution.estimated, [*found, *(one.edges for one in bounds)]


def assert_same_on_card(reference, *inputs):
    estimated, expected = results_of(reference, inputs, "cpu")
    traffic.clear()
    estimated_on_card, actual = results_of(reference, inputs, "cuda")
    assert not traffic["cpu"] and all(one.is_cuda for one in actual)
    assert estimated_on_card == estimated
    torch.testing.assert_close(
        [one.cpu() for one in actual], expected, rtol=1e-9, atol=1e-14, equal_nan=True
    )


def half(*shape):
    return torch.randn(shape).to(F16)


def check_a_softmax_that_widens():
    for softmax in (F.softmax, F.log_softmax):
        assert_same_on_card(lambda x, f=softmax: f(x, -1, dtype=torch.float32), half(3, 7))


def check_the_norms():
    x, weight = half(2, 4, 4), half(4)
    assert_same_on_card(lambda x, w: F.layer_norm(x, [4], w), x, weight)
    assert_same_on_card(lambda x, w: F.rms_norm(x, [4], w), x, weight)
    assert_same_on_card(lambda x, w: F.group_norm(x, 2, w), x, weight)
    assert_same_on_card(
        lambda x, w: F.batch_norm(x, None, None, w, w, True), x.float(), weight.float()
    )


def check_attention():
    def reference(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    assert_same_on_card(reference, half(1, 4, 5, 8), half(1, 2, 5, 8), half(1, 2, 5, 8))


def check_a_convolution():
    assert_same_on_card(F.conv2d, half(1, 2, 5, 5), half(3, 2, 3, 3), half(3))


def check_a_loss_with_indices():
    def reference(table, ids, weight):
        return F.cross_entropy(F.linear(F.gelu(F.embedding(ids, table)), weight), ids)

    assert_same_on_card(reference, half(6, 4), torch.tensor([0, 5, 5, 2]), half(6, 4))


def check_the_hosts_scalars_and_indices():
    def reference(x):
        scale = torch.tensor(0.3).exp()
        y = torch.where(x > scale, scale, x * scale).masked_fill(x < -1, scale)
        y[torch.tensor([0, 2])] = scale
        return (scale / y - torch.maximum(scale, y))[torch.tensor([1, 1, 2])]

    assert_same_on_card(reference, torch.randn(3, 5))


def check_a_step_with_no_rule():
    assert_same_on_card(torch.special.i0e, torch.randn(3, 5))
