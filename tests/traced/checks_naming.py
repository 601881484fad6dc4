"""A wrong output is explained by the step that was changed, or not at all."""

import torch
from judging import normal, results_of, rounding_of, traced

BF16 = torch.bfloat16


def norm(x, w, b):
    h = x.float()
    variance = h.pow(2).mean(-1, keepdim=True)
    h = h * torch.rsqrt(variance + 0.01)
    return (h @ w.float() + b.float()).to(x.dtype)


def wrong(mean=lambda t: t.mean(-1, keepdim=True), eps=0.01, held=lambda t: t, sign=1, k=None):
    def kernel(x, w, b):
        h = x.float()
        h = h * held(torch.rsqrt(mean(h * h) + eps))
        return (h[:, :k] @ w[:k].float() + sign * b.float()).to(x.dtype)

    return kernel


def named(kernel, reference=norm, dtype=torch.float32, index=0):
    inputs = [normal(*shape, dtype=dtype, grad=index > 0) for shape in ((16, 70), (70, 24), (24,))]
    solution = traced(reference, *inputs)
    actual = results_of(kernel, inputs, solution)[index]
    return solution.name_step(index, actual, rounding_of(dtype))


def says(sentence, words, offset, reference=norm):
    place = f"checks_naming.py:{reference.__code__.co_firstlineno + offset}"
    assert sentence and words in sentence and place in sentence, sentence


def check_a_term_left_out():
    says(named(wrong(eps=0)), "the term 0.01 of the add", 3)
    says(named(wrong(sign=0), dtype=BF16), "the second term of the add", 4)


def check_a_sign():
    says(named(wrong(sign=-1)), "the sign of the second term", 4)


def check_a_cast():
    sentence = named(wrong(held=lambda t: t.to(BF16).float()))
    says(sentence, "the result of the rsqrt", 3)
    assert sentence.endswith("rounded to bfloat16.")


def check_tf32():
    def reference(x, w, b):
        return x @ w

    def kernel(x, w, b):
        return torch.mm(*((t.view(torch.int32) & -8192).view(t.dtype) for t in (x, w)))

    says(named(kernel, reference), "cut to tf32", 1, reference)


def check_a_tail():
    says(named(wrong(k=64), dtype=BF16), "the last 6 terms of the 70 in the mm", 4)
    tail = wrong(mean=lambda t: t[:, :64].sum(-1, keepdim=True) / 70)
    says(named(tail), "the last 6 terms of the 70 in the mean", 2)


def check_a_divisor():
    says(named(wrong(mean=lambda t: t.sum(-1, keepdim=True) / 69)), "dividing by n - 1", 2)


def check_a_term_of_a_gradient():
    sentence = named(wrong(held=torch.Tensor.detach), index=1)
    assert sentence and "the backward of" in sentence and "left out" in sentence, sentence


def check_no_guess():
    assert named(wrong()) is None
    assert named(wrong(eps=0.013)) is None
    assert named(lambda *inputs: norm(*inputs) + 1e-3 * normal(16, 24)) is None
    assert named(lambda *inputs: norm(*inputs) * 0) is None
