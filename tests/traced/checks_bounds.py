"""Correct kernels of other algorithms stay within the bounds, and wrong ones pass them."""

import math

import torch
import torch.nn.functional as F
from judging import (
    DISPUTED,
    ILL_CONDITIONED,
    RANGE,
    SPOILED,
    judge,
    normal,
    rounding_of,
    traced,
    upstream,
    verdicts,
)
from tolsweep.traced import solve

BF16, F32, U = torch.bfloat16, torch.float32, 2.0**-24


def bound_of(reference, *inputs, **precision):
    return traced(reference, *inputs).bounds(rounding_of(inputs[0].dtype, **precision))[0]


def in_order(terms):
    """A sum over the last axis in the terms' own dtype, one at a time."""
    return sum(terms.unbind(-1))


def check_a_sum_has_the_bound_of_b3():
    x = normal(3, 100)
    expected = 104 * U * x.double().abs().sum(-1)
    torch.testing.assert_close(bound_of(lambda x: x.sum(-1), x).worst, expected, rtol=1e-9, atol=0)
    shallow = bound_of(lambda x: x.sum(-1), x, depth=8).worst
    torch.testing.assert_close(shallow, expected * 12 / 104, rtol=1e-6, atol=0)


def check_a_product_has_the_sigma_of_b5():
    a, b = normal(3, 64, dtype=BF16), normal(64, 5, dtype=BF16)
    [sigma] = traced(torch.mm, a, b).sigmas(rounding_of(BF16))
    a, b = a.double(), b.double()
    expected = U * ((64 + 8**2) * ((a @ b) ** 2 + a**2 @ b**2)).sqrt()
    torch.testing.assert_close(sigma, expected, rtol=1e-9, atol=0)


def check_moving_and_the_last_cast_are_exact():
    def reference(x):
        return torch.cat([x.flip(0), -x]).t().to(BF16), x.argsort(0)

    for bound in traced(reference, normal(4, 3)).bounds(rounding_of(BF16)):
        assert not bound.worst.any() and not bound.edges.any() and bound.lost_at is None


def check_the_tiers():
    def plain(gate, up):
        return F.silu(gate) * up

    def casting(gate, up):
        return F.silu(gate.float()).to(gate.dtype) * up

    def fused(gate, up):
        return plain(gate.float(), up.float()).to(gate.dtype)

    inputs = normal(64, 64, dtype=BF16), normal(64, 64, dtype=BF16)
    assert verdicts(fused, plain, *inputs) == verdicts(fused, casting, *inputs) == {"ok"}
    assert verdicts(plain, plain, *inputs) == {"bug"}
    assert verdicts(plain, plain, *inputs, is_eager=True) == {"ok"}
    assert verdicts(plain, casting, *inputs) == {"ok"}
    assert verdicts(plain, fused, *inputs, is_eager=True) == {"ok"}


def check_a_kernel_may_read_back_what_it_stored():
    def reference(x, residual):
        total = x + residual
        return F.rms_norm(total, [64], eps=1e-6), total

    inputs = normal(64, 64, dtype=BF16), normal(64, 64, dtype=BF16)
    assert verdicts(reference, reference, *inputs) == {"ok"}


def check_w_is_at_least_two_sigma():
    def reference(x, w):
        return (x.float().tanh().to(BF16) @ w).softmax(-1)

    solution = traced(reference, *(normal(9, 9, dtype=BF16, grad=True) for _ in "xw"))
    for rounding in (rounding_of(BF16), rounding_of(BF16, is_eager=True)):
        for sigma, bound in zip(solution.sigmas(rounding), solution.bounds(rounding)):
            assert (bound.worst >= 2 * sigma).all() and (sigma > 0).all()


def flash_attention(q, k, v, dout, scale=1.0):
    """In blocks of 16 keys, with exp2, and with P, dS and the output rounded."""
    dtype, factor = q.dtype, q.shape[-1] ** -0.5
    q, k, v, dout = (x.detach().float() for x in (q, k, v, dout))
    scores = q @ k.mT * (factor * math.log2(math.e))
    top, total, out = torch.full_like(q[..., :1], -math.inf), 0, 0
    for block, values in zip(scores.split(16, -1), v.split(16, -2)):
        old, top = top, torch.maximum(top, block.amax(-1, keepdim=True))
        p, shrink = (block - top).exp2(), (old - top).exp2()
        total = total * shrink + p.sum(-1, keepdim=True)
        out = out * shrink + p.to(dtype).float() @ values
    out = (out / total).to(dtype)
    p = (scores - (top + total.log2())).exp2()
    ds = (p * (dout @ v.mT - (dout * out).sum(-1, keepdim=True))).to(dtype).float()
    gradients = ds @ k * factor, ds.mT @ q * factor, p.to(dtype).float().mT @ dout
    return [(x.float() * scale).to(dtype) for x in (out, *gradients)]


def check_flash_attention():
    def by_hand(q, k, v):
        scores = q.float() @ k.float().mT / math.sqrt(q.shape[-1])
        e = (scores - scores.amax(-1, keepdim=True)).exp()
        return (e / e.sum(-1, keepdim=True) @ v.float()).to(q.dtype)

    for dtype in (F32, BF16, torch.float16):
        inputs = [normal(2, 50, 16, dtype=dtype, grad=True) for _ in "qkv"]
        dout = upstream(0, inputs[0].shape, dtype)
        for reference in (F.scaled_dot_product_attention, by_hand):
            solution, rounding = traced(reference, *inputs), rounding_of(dtype)
            assert judge(solution, flash_attention(*inputs, dout), rounding) == ["ok"] * 4
            assert judge(solution, flash_attention(*inputs, dout, 1.2), rounding) == ["bug"] * 4


def check_variance_by_welford_but_not_in_one_pass():
    def welford(x):
        mean = squares = 0
        for n, column in enumerate(x.unbind(-1), 1):
            step = column - mean
            mean = mean + step / n
            squares = squares + step * (column - mean)
        return squares / n

    def reference(x):
        return x.var(-1, correction=0)

    x = normal(16, 64) * 0.1 + 100
    assert verdicts(welford, reference, x) == {"ok"}
    assert verdicts(lambda x: (x * x).mean(-1) - x.mean(-1) ** 2, reference, x) == {"bug"}


def check_a_sum_may_be_regrouped():
    x = torch.full((64, 64), 0.1)
    assert "bug" not in verdicts(lambda x: in_order(x.flatten()), lambda x: x.sum(0).sum(), x)

    def bias_first(a, b, c):
        return in_order(torch.cat([c[None, :, None].expand(4, -1, 1), a[:, None] * b.t()], -1))

    inputs = torch.full((4, 300), 0.01), torch.full((300, 2), 0.01), torch.full([2], 1000.0)
    assert "bug" not in verdicts(bias_first, lambda a, b, c: a @ b + c, *inputs)


def check_methods_that_are_accurate_only_in_norm():
    def from_total(x):
        return x.sum(-1, keepdim=True) - x.cumsum(-1) + x

    def suffix_sums(x):
        return x.flip(-1).cumsum(-1).flip(-1)

    x = torch.rand(8, 300)
    assert verdicts(from_total, suffix_sums, x) == {"ok"}
    assert verdicts(torch.zeros_like, suffix_sums, x) == {"bug"}

    def by_fft(x, w):
        spectrum = torch.fft.rfft(x) * torch.fft.rfft(w.flip(-1), x.shape[-1])
        return torch.fft.irfft(spectrum)[..., w.shape[-1] - 1 :]

    assert verdicts(by_fft, F.conv1d, normal(1, 1, 64) ** 5, normal(1, 1, 5)) == {"ok"}


def check_a_scan_in_chunks():
    def loop(gate, x):
        h, states = 0, []
        for g, term in zip(gate.unbind(-1), x.unbind(-1)):
            h = h * F.logsigmoid(g).exp() + term
            states.append(h)
        return torch.stack(states, -1)

    def chunked(gate, x, carry=1):
        h, chunks = 0, []
        for g, terms in zip(gate.split(8, -1), x.split(8, -1)):
            decay = F.logsigmoid(g).cumsum(-1)
            chunks.append(decay.exp() * (h + (terms * (-decay).exp()).cumsum(-1)))
            h = chunks[-1][:, -1:] * carry
        return torch.cat(chunks, -1)

    inputs = normal(16, 24), normal(16, 24)
    assert "bug" not in verdicts(chunked, loop, *inputs)
    assert verdicts(lambda gate, x: chunked(gate, x, 0.999), loop, *inputs) == {"bug"}


def check_constants_that_python_folds():
    def adam(beta1, beta2, keep=F32):
        def step(p, g, m, v):
            m = (beta1 * m + (1 - beta1) * g).to(keep).float()
            v = beta2 * v + (1 - beta2) * g * g
            return p - 0.1 * m / (1 - beta1**2) / ((v / (1 - beta2**2)) ** 0.5 + 1e-8), m, v

        return step

    inputs = normal(999) * 1e-3, normal(999), normal(999), torch.rand(999) * 1e-3
    in_f32 = torch.tensor(0.9), torch.tensor(0.999)
    assert verdicts(adam(*in_f32), adam(0.9, 0.999), *inputs) == {"ok"}
    assert "bug" in verdicts(adam(*in_f32, BF16), adam(0.9, 0.999), *inputs)


def check_masks_cost_nothing():
    x, seen = normal(8, 40), (torch.rand(8, 40) < 0.6).float()
    for hide in (
        lambda x, seen: x.masked_fill(seen == 0, -math.inf),
        lambda x, seen: x + (1 - seen) * -1e9,
        lambda x, seen: x + (1.0 - seen) * torch.finfo(F32).min,
        lambda x, seen: x + seen.log(),
    ):
        bound = bound_of(lambda *inputs, hide=hide: hide(*inputs).softmax(-1), x, seen)
        assert bound.worst.max() < 200 * U and not bound.edges.any()


def check_a_quantisers_ties():
    def quantise(x, scale):
        return ((x / scale).round() + 3).clamp(-128, 127).to(torch.int8)

    inputs = torch.tensor([0.1, 0.75, 1.0, 1.25, 900]), torch.tensor([0.5])
    solution, rounding = traced(quantise, *inputs), rounding_of(F32)
    assert solution.values[0].tolist() == [3, 5, 5, 5, 127]
    assert solution.bounds(rounding)[0].worst.tolist() == [0, 1, 0, 1, 0]
    assert solution.sigmas(rounding)[0].tolist() == [0, 0.5, 0, 0.5, 0]


def check_a_quantiser_to_fp8():
    def quantise(divide):
        def run(x):
            scale = x.float().abs().amax(-1, keepdim=True) / 448
            q = divide(x.float(), scale).to(torch.float8_e4m3fn)
            return q, q.float() * scale

        return run

    x, reference = normal(64, 256, dtype=BF16), quantise(torch.div)
    assert verdicts(quantise(lambda x, scale: x * (1 / scale)), reference, x) == {"ok"}
    assert verdicts(quantise(lambda x, scale: x / scale * 0.99), reference, x) == {"bug"}


def check_ties_of_indices():
    x = torch.tensor([[1.0, 3, 3], [1, 2, 3], [3, 3, 9]])
    assert bound_of(lambda x: x.argmax(-1), x).edges.tolist() == [ILL_CONDITIONED, 0, 0]
    worst = bound_of(lambda x: x.exp().topk(2).indices, x).worst
    assert worst.tolist() == [[math.inf, math.inf], [0, 0], [0, math.inf]]
    assert not bound_of(lambda x: x.sort(stable=True).indices, x).worst.any()


def check_routing_that_rounding_can_change():
    def route(x, scores, flip=False):
        choice = 2 - scores.flip(-1).argmax(-1) if flip else scores.argmax(-1)
        out = torch.zeros_like(x)
        for expert in range(3):
            out[choice == expert] = x[choice == expert] * (expert + 1.1)
        return out

    x, scores = normal(6, 4), normal(6, 3)
    assert verdicts(lambda *inputs: route(*inputs) * 1.001, route, x, scores) == {"bug"}
    scores[2] = 1
    assert verdicts(route, route, x, scores) == {"ok"}
    assert verdicts(lambda *inputs: route(*inputs, True), route, x, scores) == {"unjudged"}


def check_assertions_cost_nothing():
    def reference(x):
        p = (x * 100).softmax(-1)
        assert (p >= 0).all() and p.isfinite().all()
        return p / (x > 0).float().sum().item()

    x = normal(4, 9)
    assert not bound_of(reference, x).edges.any() and not traced(reference, x).estimated


def check_the_gradient_of_a_maximum():
    def reference(x):
        return x.exp().amax(-1)

    x = normal(8, 9, grad=True)
    assert verdicts(lambda x: x.max(-1).values.exp(), reference, x) == {"ok"}
    assert verdicts(lambda x: reference(x) * 1.001, reference, x) == {"bug"}
    tied = torch.ones(2, 3, requires_grad=True)
    assert "bug" not in verdicts(lambda x: x.max(-1).values.exp(), reference, tied)


def check_f64_kernels():
    def reference(x, w):
        return F.layer_norm(x @ w, [8]).sigmoid().log()

    inputs = [normal(8, 8, dtype=torch.float64, grad=True) for _ in "xw"]
    assert verdicts(lambda x, w: F.logsigmoid(F.layer_norm(x @ w, [8])), reference, *inputs) == {
        "ok"
    }
    assert verdicts(lambda x, w: reference(x, w) * (1 + 1e-10), reference, *inputs) == {"bug"}

    def in_f32(x, w):
        return reference(x.float(), w.float()).double()

    assert verdicts(in_f32, in_f32, *inputs) == {"ok"}


def check_a_16_bit_kernel_may_use_a_rough_tanh():
    def kernel(x):
        return 1 - x.float().tanh().half().float()

    def reference(x):
        return 1 - x.float().tanh()

    assert verdicts(kernel, reference, normal(999, dtype=BF16)) == {"ok"}
    assert verdicts(kernel, reference, normal(999)) == {"bug"}


def check_tf32_must_be_declared():
    def in_tf32(a, b):
        return torch.mm(*((x.view(torch.int32) & -8192).view(F32) for x in (a, b)))

    inputs = normal(16, 64), normal(64, 16)
    assert verdicts(in_tf32, torch.mm, *inputs) == {"bug"}
    assert verdicts(in_tf32, torch.mm, *inputs, cut=2.0**-10) == {"ok"}


def check_edges():
    x = torch.tensor([[1, 2], [math.nan, 2], [-math.inf, -math.inf], [-math.inf, 2]])
    edges = bound_of(lambda x: x.softmax(-1), x).edges[:, 0].tolist()
    assert edges == [0, SPOILED, SPOILED | DISPUTED, 0]
    [sigma] = traced(lambda x: x.softmax(-1), x).sigmas(rounding_of(F32))
    assert sigma[:, 0].isnan().tolist() == [False, True, True, False]

    bound = bound_of(lambda x: (x * x).sqrt(), torch.tensor([1, 1e30]))
    assert (bound.edges & RANGE).tolist() == [0, RANGE] and bound.lost_at.startswith("aten.mul at ")


def check_a_nan_that_a_kernel_may_skip_or_meet():
    p, v = torch.tensor([[1.0, 0], [0.5, 0.5]]), torch.tensor([[2], [math.nan]])
    assert bound_of(torch.mm, p, v).edges.tolist() == [[SPOILED | DISPUTED], [SPOILED]]
    assert verdicts(lambda p, v: p * v, lambda p, v: torch.where(p > 0, p * v, 0), p, v.t()) == {
        "unjudged"
    }


def check_a_nan_under_a_mask():
    def kernel(x, mask):
        return (x + mask).softmax(-1)

    def reference(x, mask):
        return x.masked_fill(mask < 0, -math.inf).softmax(-1)

    x, mask = torch.tensor([1, math.inf]), torch.tensor([0, -math.inf])
    assert verdicts(kernel, reference, x, mask) == {"unjudged"}
    edges = bound_of(reference, torch.tensor([math.nan, 1]), mask).edges
    assert edges.tolist() == [SPOILED, SPOILED | DISPUTED]


def check_a_deep_graph_says_where_w_was_lost():
    def deep(x, w):
        for _ in range(12):
            x = (x @ w).tanh()
        return x

    bound = bound_of(deep, normal(4, 64, dtype=BF16), normal(64, 64, dtype=BF16))
    assert f"checks_bounds.py:{deep.__code__.co_firstlineno + 2}" in bound.lost_at


def check_a_product_that_is_grouped_otherwise_may_leave_the_range():
    def folded(x, r, w):
        return x * (r * w)

    def reference(x, r, w):
        return x * r * w

    def dividing(x, r, w):
        return x / (1 / r) * w

    for each in (reference, dividing):
        overflows = torch.tensor([[0.0, 1e-3], [300, 300], [1e37, 1e37]])
        assert verdicts(folded, each, *overflows) == {"unjudged"}
        underflows = torch.tensor([[1e16], [1e-16], [5e-30]])
        assert verdicts(folded, each, *underflows) == {"suspect"}
        assert verdicts(lambda x, r, w: 0 * x, each, *normal(3, 8)) == {"bug"}


def check_a_sum_that_is_normalised_afterwards_may_overflow():
    def kernel(s, v):
        return s.exp() @ v / s.exp().sum()

    def reference(s, v):
        return s.softmax(-1) @ v

    s, v = torch.zeros(1, 32), torch.full((32, 2), 5e37)
    assert verdicts(kernel, reference, s, v) == {"unjudged"}
    assert verdicts(lambda s, v: reference(s, v) * math.inf, reference, s, v / 1e9) == {"bug"}


def check_a_heads_share_of_a_gradient_may_leave_the_storage_range():
    def shared(x, w):
        return (x.float() @ w.float().expand(4, 1, 1)).half()

    def by_heads(x, w):
        return (x.float() @ w.expand(4, 1, 1).float()).half()

    def verdict(x, seed):
        x, w = x.half().view(4, 1, 1), torch.ones(1, 1).half().requires_grad_()
        solution = solve(lambda *t: [shared(*t)], [x, w], lambda *_: torch.full_like(x, seed))
        (dw,) = torch.autograd.grad(by_heads(x, w), w, torch.full_like(x, seed))
        return judge(solution, [shared(x, w).detach(), dw], rounding_of(torch.half))[1]

    assert verdict(torch.full([4], 0.9 * 2.0**-13), 2.0**-12) == "suspect"
    assert verdict(torch.tensor([1000, -1000, 1, 1]), 100) == "unjudged"


def check_a_backward_may_reuse_probabilities_that_underflowed():
    s, v = torch.tensor([[0, -19.0]]).half(), torch.tensor([[0.0], [30000]]).half()
    solution = traced(
        lambda s, v: (s.float().softmax(-1) @ v.float()).half(), s.requires_grad_(), v
    )
    assert solution.values[1].abs().min() > 1e-6
    assert judge(solution, [torch.zeros(1, 1).half(), 0 * s], rounding_of(torch.half))[1] != "bug"
