"""Runs a reference once, forward and backward, under the recorder."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..worker.torch_variants import without_cudnn
from . import repeatability
from .interceptor import Interceptor
from .recorder import Recorder
from .shadow import Shadow
from .solution import Solution
from .source import UNKNOWN_LINE, Untraceable, line_that_raised, refusal
from .tape import Slot

Forward = Callable[..., Sequence[Tensor]]
Upstream = Callable[[int, torch.Size, torch.dtype], Tensor]


def solve(forward: Forward, inputs: Sequence[Tensor], upstream: Upstream) -> Solution:
    """The fp64 outputs of `forward(*inputs)`, the inputs that it changes, and their gradients.

    `upstream(position, shape, dtype)` gives the gradient of each output that requires one. The
    inputs are left as they are. Raises Untraceable if the reference has no trustworthy answer.
    """
    # cuDNN's ops have no rules, and its convolutions by FFT are accurate only in norm.
    with torch.inference_mode(False), torch.enable_grad(), without_cudnn():
        try:
            return _Run(inputs, as_leaves=True).solve(forward, upstream)
        except Untraceable as error:
            # An optimiser needs leaves, but autograd lets only other tensors change in place.
            if "leaf Variable" not in str(error):
                raise
        return _Run(inputs, as_leaves=False).solve(forward, upstream)


class _Run:
    def __init__(self, inputs: Sequence[Tensor], as_leaves: bool) -> None:
        self._inputs = inputs
        self._as_leaves = as_leaves
        self._recorder = Recorder()
        self._leaves = [
            self._recorder.add_input(tensor).requires_grad_(tensor.requires_grad)
            for tensor in inputs
        ]

    def solve(self, forward: Forward, upstream: Upstream) -> Solution:
        generators, modules = repeatability.generator_states(), len(sys.modules)
        given, outputs = self._traced(lambda: self._forward(forward))
        if repeatability.generator_states() != generators:
            # A module may draw as it is imported, and PyTorch imports some on first use.
            if len(sys.modules) > modules:
                return _Run(self._inputs, self._as_leaves).solve(forward, upstream)
            raise repeatability.refusal_of_draw(lambda: self._traced(lambda: forward(*given)))
        written = self._recorder.tape.written
        mutated = [i for i, shadow in enumerate(given) if shadow.slot.root in written]
        differentiated, gradients = self._backward(outputs, upstream)
        results = [*outputs, *(given[i] for i in mutated), *gradients]
        shadows = [self._recorder.shadow_of(result) for result in results]
        values = [shadow.payload for shadow in shadows]
        slots: list[Slot] = [shadow.slot for shadow in shadows]
        tape = self._recorder.tape
        solution = Solution(tape, slots, values, len(outputs), mutated, differentiated)
        repeatability.check_initialised(solution.plan, values)
        return solution

    def _forward(self, forward: Forward) -> tuple[list[Shadow], list[Tensor]]:
        given = [x.clone() if x.requires_grad and not self._as_leaves else x for x in self._leaves]
        return given, list(forward(*given))

    def _backward(self, outputs: list[Tensor], upstream: Upstream) -> tuple[list[int], Any]:
        positions = [i for i, leaf in enumerate(self._inputs) if leaf.requires_grad]
        ends = [(i, y) for i, y in enumerate(outputs) if y.requires_grad and y.is_floating_point()]
        if not positions or not ends:
            return [], []
        seeds = [self._recorder.add_input(upstream(i, y.shape, y.dtype)) for i, y in ends]
        leaves = [self._leaves[i] for i in positions]

        def differentiate() -> list[Tensor]:
            found = torch.autograd.grad([y for _, y in ends], leaves, seeds, allow_unused=True)
            return [torch.zeros_like(x) if dx is None else dx for x, dx in zip(leaves, found)]

        return positions, self._traced(differentiate)

    def _traced(self, work: Callable[[], Any]) -> Any:
        """Attention that one of PyTorch's own functions calls takes the plain path, in fp64."""
        recorder = self._recorder
        one_thread = torch.autograd.set_multithreading_enabled(False)
        try:
            with one_thread, sdpa_kernel(SDPBackend.MATH), Interceptor(recorder), recorder:
                result = work()
        except Exception as error:
            if recorder.refused:
                raise recorder.refused from None
            line = line_that_raised(error)
            cause = f"raised {type(error).__name__}: {error}"
            raise refusal(recorder.line if line is UNKNOWN_LINE else line, cause) from error
        if recorder.refused:
            raise recorder.refused
        return result
