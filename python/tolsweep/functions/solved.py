"""A reference's fp64 results by name, and the answers to the judge's questions about them.

runner/traced/bound.c asks those questions.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..traced import Rounding, Untraceable, solve
from ..worker.errors import Refused, Unsupported
from .gradients import GRADIENT, UPDATED
from .structure import members_of, outputs_in


class Solved:
    def __init__(
        self,
        reference: Callable[[dict[str, Any]], Any],
        inputs: Mapping[str, Any],
        upstream: Callable[[Mapping[str, Any], str], Any] | None,
        naming: Callable[[Any], dict[str, Any]] = outputs_in,
    ) -> None:
        """`reference` takes the inputs by name. `upstream` gives the gradient of the output of that
        name, in the storage dtype, and is also told every output's shape. `naming` finds the
        outputs in what the reference returns."""
        self.shapes: dict[str, Any] = {}  # of what the reference returns
        self.upstream: dict[str, Any] = {}
        self._reference = reference
        self._input_names = list(inputs)
        self._naming = naming
        self._declined = self._returns_float = False

        def upstream_at(position: int, _shape: Any, dtype: Any) -> Any:
            assert upstream is not None  # since no input would require a gradient
            name = list(self.shapes)[position]
            self.upstream[name] = upstream(self.shapes, name)
            return self.upstream[name].to(dtype)

        try:
            self._solution = solution = solve(self._forward, list(inputs.values()), upstream_at)
        except Untraceable as error:
            if isinstance(error.__cause__, Unsupported):
                raise error.__cause__ from None
            raise Refused(str(error)) from None
        if self._declined:
            raise Unsupported("the reference returned NotImplemented")
        if self._returns_float:
            raise Refused(
                "the reference returns a Python float, which has no dtype to be judged in. Return "
                "it as a tensor, or leave it out"
            )
        self.updated = [self._input_names[position] for position in solution.mutated]
        self.differentiated = [self._input_names[position] for position in solution.differentiated]
        self._names = [*self.shapes, *(UPDATED + name for name in self.updated)]
        self._names += [GRADIENT + name for name in self.differentiated]
        if not self._names:
            raise Refused("the reference returns no tensor and changes none, so nothing is checked")
        self.values = {name: solution.values[row] for row, name in enumerate(self._names)}
        for name, value in self.values.items():
            _check_integers(name, value)
        self.dtypes = {name: solution.dtypes[row] for row, name in enumerate(self._names)}
        self.estimated = solution.estimated
        self._sigmas: dict[Rounding, list[Any]] = {}
        self._bounds: dict[Rounding, list[Any]] = {}

    def _forward(self, *tensors: Any) -> list[Any]:
        answer = self._reference({name: tensors[i] for i, name in enumerate(self._input_names)})
        self._declined = answer is NotImplemented
        self._returns_float = _holds_float(answer)
        outputs = self._naming(answer)
        self.shapes = {name: tensor.shape for name, tensor in outputs.items()}
        return list(outputs.values())

    def _bound(self, rounding: Rounding, name: str) -> Any:
        if rounding not in self._bounds:
            self._bounds[rounding] = self._solution.bounds(rounding)
        return self._bounds[rounding][self._names.index(name)]

    def write_bounds(self, request: Mapping[str, Any], indices: Any, rows: Any) -> None:
        """Fills a row with the sigmas of the elements, and two more, if asked, with W and edges."""
        rounding, name = _rounding_of(request), request["output"]
        if rounding not in self._sigmas:
            self._sigmas[rounding] = self._solution.sigmas(rounding)
        columns = [self._sigmas[rounding][self._names.index(name)]]
        if len(rows) > 1:
            bound = self._bound(rounding, name)
            columns += [bound.worst, bound.edges]
        for row, column in enumerate(columns):
            rows[row] = column.take(indices.to(column.device))

    def remarks(self, request: Mapping[str, Any], actual: Any) -> list[str]:
        """What a user should know about one output's verdict. `actual` is the kernel's, in f64."""
        rounding, name = _rounding_of(request), request["output"]
        remarks = [f"{step} has no rule, so its error is an estimate" for step in self.estimated]
        if request["is_unbounded"] and (place := self._bound(rounding, name).lost_at):
            remarks.append(f"the bound on {name} is lost at {place}")
        if request["explains"]:
            value = self.values[name]
            actual = actual.view(value.shape).to(value.device)
            actual = actual.to(getattr(torch, request["dtype"]))
            step = self._solution.name_step(self._names.index(name), actual, rounding)
            remarks += [f"{name}{step.removeprefix('It').rstrip('.')}"] if step else []
        return remarks


def _holds_float(value: Any) -> bool:
    return isinstance(value, float) or any(_holds_float(one) for _, one in members_of(value))


def _check_integers(name: str, value: Any) -> None:
    """The judge compares in fp64, which would take neighbouring integers this large for one."""
    is_wide = not value.is_floating_point() and not value.is_complex() and value.itemsize == 8
    if is_wide and bool((value.double().abs() >= 2.0**53).any()):
        raise Refused(f"{name} holds an integer of 2^53 or more. Compare it with torch.equal")


def _rounding_of(request: Mapping[str, Any]) -> Rounding:
    fields = request["rounding"]
    return Rounding(**{**fields, "storage": getattr(torch, fields["storage"])})


def normal_upstream(seed: int, storage: Any, device: Any) -> Callable[..., Any]:
    """Drawn on the CPU, so that every device gets the same values."""
    generator = torch.Generator().manual_seed(seed)

    def draw(shapes: Mapping[str, Any], name: str) -> Any:
        values = torch.randn(shapes[name], generator=generator, dtype=torch.float32, device="cpu")
        return values.to(device, storage)

    return draw
