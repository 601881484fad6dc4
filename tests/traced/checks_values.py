"""References as people write them give the values that PyTorch gives in fp64, with no tracer."""

import copy
import functools

import torch
import torch.nn.functional as F
from judging import normal, results_of, rounding_of, traced, verdicts

BF16 = torch.bfloat16


def agrees(reference, *inputs, exact=None):
    solution = traced(reference, *inputs)
    doubles = [x.detach().double() if x.is_floating_point() else x for x in inputs]
    doubles = [x.requires_grad_(old.requires_grad) for x, old in zip(doubles, inputs)]
    expected = results_of(exact or reference, doubles, solution)
    assert len(expected) == len(solution.values)
    for value, each in zip(solution.values, expected):
        assert type(value) is torch.Tensor and not value.requires_grad
        torch.testing.assert_close(value, each, rtol=1e-12, atol=1e-13)
    return solution


def check_casts_change_no_value():
    def reference(x, weight):
        assert x.dtype == BF16 and x.float().dtype == torch.float32
        h = x.float()
        return weight * (h * h.pow(2).mean(-1, keepdim=True).rsqrt()).to(x.dtype)

    def exact(x, weight):
        return weight * x / x.square().mean(-1, keepdim=True).sqrt()

    inputs = normal(3, 9, dtype=BF16, grad=True), normal(9, grad=True)
    solution = agrees(reference, *inputs, exact=exact)
    assert solution.dtypes == [torch.float32, BF16, torch.float32]
    assert (solution.output_count, solution.differentiated, solution.estimated) == (1, [0, 1], [])


def check_integers_divide_in_fp64():
    solution = traced(lambda n: (n / 3, n.sqrt(), torch.linspace(0, 1, 4)), torch.tensor([2]))
    for value, expected in zip(solution.values, (2 / 3, 2**0.5, 1 / 3)):
        assert abs(value[-3:][0] - expected) < 1e-15
    assert solution.dtypes == [torch.float32] * 3


def check_writes_through_views():
    def reference(x):
        out = torch.empty_like(x)
        alias = out.t()
        for t in range(x.shape[1]):
            out[:, t] = x[:, t] + (alias[t - 1] * 0.5 if t else 0)
        out[0].mul_(3)
        out.index_add_(0, torch.tensor([1, 1]), x[:2].exp())
        out[out < 0] = 0.25
        return out, alias.unsqueeze(0).sum(0)

    agrees(reference, normal(3, 5, grad=True))
    assert verdicts(reference, reference, normal(3, 5, grad=True)) == {"ok"}


def check_shapes_changed_in_place_and_out_arguments():
    def reference(a, v):
        y = (v @ a).unsqueeze_(0).t_()
        out = torch.empty_like(y)
        return torch.exp(y, out=out).squeeze_(1)

    agrees(reference, normal(4, 3), normal(4))


def check_inputs_updated_in_place():
    def step(p, g, m):
        m.mul_(0.9).add_(g, alpha=0.1)
        p.sub_(m * 0.01)
        return ()

    p, g, m = normal(7, grad=True), normal(7), normal(14)[::2]
    before = [x.detach().clone() for x in (p, g, m)]
    new_m = 0.9 * m.double() + 0.1 * g.double()
    for reference in (step, torch.no_grad()(step), lambda p, g, m: step(p.data, g, m)):
        solution = traced(reference, p, g, m)
        assert (solution.output_count, solution.mutated, solution.differentiated) == (0, [0, 2], [])
        torch.testing.assert_close(solution.values, [p.detach().double() - new_m / 100, new_m])
        assert all(map(torch.equal, before, (p, g, m)))


def check_foreach_ops():
    def step(p, g):
        m, v = torch.zeros_like(p), torch.zeros_like(p)
        with torch.no_grad():
            torch._foreach_lerp_([m], [g], 0.1)
            torch._foreach_addcmul_([v], [g], [g], 0.001)
            torch._foreach_addcdiv_([p], [m], torch._foreach_sqrt([v]), [-0.1])
        return m

    assert agrees(step, normal(7, grad=True), normal(7)).mutated


def check_data_may_be_replaced():
    def step(p):
        p.data = p.data * 2
        return ()

    p = normal(3, grad=True)
    assert torch.equal(traced(step, p).values[0], p.detach().double() * 2)


def check_an_unused_input_has_a_zero_gradient():
    solution = traced(lambda x, y: x * 2, normal(3, grad=True), normal(2, grad=True))
    assert solution.values[2].tolist() == [0, 0]
    assert not solution.bounds(rounding_of(torch.float32))[2].worst.any()


def check_a_custom_function_keeps_its_backward():
    class Straight(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x.round()

        @staticmethod
        def backward(context, dy):
            return dy * context.saved_tensors[0].cos()

    agrees(Straight.apply, normal(9, grad=True))


def check_modules_and_their_buffers():
    module = torch.nn.Sequential(
        torch.nn.Conv2d(2, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.GELU(), torch.nn.GroupNorm(2, 4)
    )
    names, parameters = zip(*module.named_parameters())

    def through(module):
        return lambda x, *ps: torch.func.functional_call(module, dict(zip(names, ps)), x)

    x = normal(2, 2, 6, 6, grad=True)
    solution = agrees(
        through(module), x, *parameters, exact=through(copy.deepcopy(module).double())
    )
    assert not solution.estimated
    assert module[1].num_batches_tracked == 0 and not module[1].running_mean.any()


def check_attention():
    q, k, v = normal(2, 4, 5, 8, grad=True), *(normal(2, 2, 7, 8, grad=True) for _ in "kv")
    hidden = torch.rand(5, 7) < 0.7
    hidden[2] = False
    for options in ({"is_causal": True}, {"attn_mask": hidden, "scale": 0.3}):
        attend = functools.partial(F.scaled_dot_product_attention, enable_gqa=True, **options)
        assert not agrees(attend, q, k, v).estimated


def check_attention_inside_a_module():
    module = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0)
    x = normal(5, 2, 8, grad=True)
    assert not agrees(module, x, exact=copy.deepcopy(module).double()).estimated
    assert verdicts(module, module, x) == {"ok"}


def check_shapes_that_depend_on_values():
    def reference(x, lengths):
        parts = x[x[:, 0] > -9].split(lengths.tolist())
        return torch.stack([part.softmax(0).amax(0) * int(n) for part, n in zip(parts, lengths)])

    assert not agrees(reference, normal(6, 3, grad=True), torch.tensor([2, 4])).estimated


def check_a_tensor_made_from_a_list_of_tensors():
    def reference(x):
        return torch.tensor([[row.exp().sum(), copy.deepcopy(row)[0]] for row in x])

    assert not agrees(reference, normal(3, 4)).estimated


def check_complex_rotations():
    def rotate(x, angle):
        turn = torch.polar(torch.ones_like(angle), angle)
        return torch.view_as_real(torch.view_as_complex(x) * turn).flatten(1)

    inputs = normal(4, 8, 2, grad=True), normal(4, 8) * 100
    assert not agrees(rotate, *inputs).estimated
    assert verdicts(rotate, rotate, *inputs) == {"ok"}


def check_packed_bits():
    def unpack(packed, scale):
        nibbles = torch.stack([packed & 15, packed >> 4], -1)
        return (nibbles.to(scale.dtype) - 8) * scale, scale.float().view(torch.int32)

    agrees(unpack, torch.arange(250, 256, dtype=torch.uint8), normal(1))


def check_a_cached_table_keeps_its_error():
    @functools.cache
    def table():
        return (torch.arange(4096.0) * 0.37).cos()

    x, rounding = normal(4096), rounding_of(torch.float32)
    first, second = (traced(lambda x: x * table(), x) for _ in range(2))
    assert torch.equal(first.values[0], second.values[0])
    torch.testing.assert_close(first.bounds(rounding)[0].worst, second.bounds(rounding)[0].worst)
    assert type(x * table()) is torch.Tensor


def check_later_changes_to_the_inputs_do_not_matter():
    x, rounding = normal(5).double(), rounding_of(torch.float64)
    expected = traced(torch.exp, x).sigmas(rounding)[0]
    solution = traced(torch.exp, x)
    x.zero_()
    assert torch.equal(solution.sigmas(rounding)[0], expected)


def check_empty_tensors():
    def reference(x, w):
        return (x @ w).softmax(-1).sum(0), x.cumsum(0), x.exp().mean(1)

    inputs = normal(0, 3, grad=True), normal(3, 2, grad=True)
    agrees(reference, *inputs)
    assert verdicts(reference, reference, *inputs) == {"ok"}


def check_inference_mode():
    x = normal(3, 3)
    agrees(torch.inference_mode()(lambda x: F.linear(x, x).softmax(-1).reshape(-1)), x)
    with torch.inference_mode():
        assert traced(torch.exp, x.clone()).values[0].dtype == torch.float64
