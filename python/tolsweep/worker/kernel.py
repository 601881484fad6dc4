"""The calling convention: which arguments a Python kernel gets, and what it may return."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from . import abi
from .absent import Needs
from .arrays import Arrays
from .clock import clock
from .errors import Refused, Unsupported
from .loading import suggest

_FLAGS = {"false": False, "true": True}


@dataclass
class Request:
    """A kernel to open, with its op as the judge describes it."""

    kernel: str
    op: str
    device: str
    local_rank: int  # among the ranks of this node, which share out its cards
    inputs: list[str]
    outputs: list[str]
    options: list[str]
    choices: list[list[str]]  # of each option; none for a number
    integers: list[str]  # the options that are whole numbers
    conventions: list[str]  # the options that describe a function, so that it need not take them
    saved: list[str]  # the inputs that the option `saved` gives or withholds
    statistics: list[str]  # the outputs that may come back in the storage dtype
    is_made: bool  # the kernel takes the arguments that a suite's `make_inputs` gave


def _keywords(function: Callable[..., Any], offered: list[str]) -> dict[str, bool]:
    """The names that it takes, with * for any, and whether each must be given."""
    example = f"def kernel({', '.join(offered)})"
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise Refused(f"its signature cannot be read; wrap it in `{example}`") from None
    keywords = {}
    for parameter in parameters:
        name = parameter.name
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords["*"] = False
        elif parameter.kind is parameter.POSITIONAL_ONLY and parameter.default is parameter.empty:
            raise Refused(f'its parameter "{name}" takes no keyword; wrap it in `{example}`')
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            keywords[name] = parameter.default is parameter.empty
    return keywords


def _bits(names: list[str], chosen: set[str]) -> int:
    return sum(1 << i for i, name in enumerate(names) if name in chosen)


@cache
def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length != 1]


class Kernel:
    """A callable, open for one op."""

    def __init__(self, request: Request, function: Callable[..., Any], arrays: Arrays) -> None:
        self.request = request
        self.function = function
        self.arrays = arrays
        offered = request.inputs + request.options
        keywords = _keywords(function, offered)
        for name in filter(keywords.get, request.conventions):
            raise Refused(
                f'its parameter "{name}" is passed only when it is set; give it a default'
            )
        self.taken = {name for name in offered if name in keywords or "*" in keywords}
        # Any other keyword is a tuning parameter. The judge checks those against each suite's.
        self.taken_params = [name for name in keywords if name not in offered]
        self.needed_params = [name for name in self.taken_params if keywords[name]]
        self.needs = Needs(keywords, request.inputs, request.saved)
        self.lacked = set(offered) - self.taken - {"saved", *request.conventions}
        self.lacked_inputs = _bits(request.inputs, self.lacked)
        self.lacked_options = _bits(request.options, self.lacked)

    def run(self, call: abi.Call) -> None:
        arguments = self._operands(call)
        if self.request.options:
            arguments.update(self._options(call))
        if call.param_count:
            arguments.update(self._params(call))
        self.arrays.wait()
        start = clock.now()
        results = self._by_output(self.compute(arguments))
        self.arrays.wait()
        call.seconds = clock.now() - start
        for output, view in enumerate(abi.views(call.outputs, call.output_count)):
            if view is not None:
                self._store(call, output, view, results[output])
        self.arrays.wait()

    def compute(self, arguments: dict[str, Any]) -> Any:
        try:
            return self.function(**arguments)
        except Unsupported:
            raise
        except Exception as error:
            self.needs.decline_if_unmet(error, arguments)
            raise

    def _operands(self, call: abi.Call) -> dict[str, Any]:
        operands = {}
        for i, view in enumerate(abi.views(call.inputs, call.input_count)):
            name = self.request.inputs[i]
            if name in self.taken:
                operands[name] = None if view is None else self.arrays.wrap(view)
            elif view is not None:
                mend = f"add it, or leave it out of the cases with `inputs: {{{name}: none}}`"
                if name in self.request.saved:
                    mend = "add it, or set `options: {saved: recomputed}`"
                raise Unsupported(f'the function has no parameter "{name}"; {mend}')
        return operands

    def _options(self, call: abi.Call) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for i, (value, is_default) in enumerate(abi.options(call)):
            name, choices = self.request.options[i], self.request.choices[i]
            if name in self.lacked and not is_default:
                raise Unsupported(
                    f'the function has no parameter "{name}"; add it, or leave that option at its '
                    f"default"
                )
            if name not in self.taken or (is_default and name in self.request.conventions):
                continue
            if choices:
                options[name] = _FLAGS.get(choices[int(value)], choices[int(value)])
            else:
                options[name] = int(value) if name in self.request.integers else value
        return options

    def _params(self, call: abi.Call) -> dict[str, Any]:
        taken = self.taken_params
        return {
            name: value for name, value in abi.params(call).items() if name in taken or "*" in taken
        }

    def _by_output(self, answer: Any) -> list[Any]:
        """An array or None for each of the op's outputs."""
        names = self.request.outputs
        if answer is NotImplemented:
            raise Unsupported("the function returned NotImplemented")
        if isinstance(answer, (tuple, list)):
            if len(answer) > len(names):
                raise Refused(
                    f"it returned {len(answer)} values; the outputs are {', '.join(names)}"
                )
            values = answer
        elif isinstance(answer, Mapping):
            for key in answer:
                if key not in names:
                    raise Refused(f'it returned an output "{key}"{suggest(str(key), names)}')
            values = [answer.get(name) for name in names]
        else:
            values = [answer]
        results = [None] * len(names)
        for i, value in enumerate(values):
            if value is not None:
                results[i] = self.arrays.accept(names[i], value)
        return results

    def _store(self, call: abi.Call, output: int, view: abi.View, array: Any) -> None:
        name = self.request.outputs[output]
        if array is None:
            abi.set_output(call, output, False, view.dtype)
            return
        if array.shape != view.shape:
            # Statistics are commonly kept with their reduced axes.
            is_statistic = name in self.request.statistics
            if not is_statistic or _squeezed(array.shape) != _squeezed(view.shape):
                raise Refused(
                    f"output {name} has shape {list(array.shape)}; expected {list(view.shape)}"
                )
            array = array.reshape(view.shape)
        given = dtype_name(array.dtype)
        if given != abi.DTYPES[view.dtype]:
            dtype = self.dtype_to_store(name, given, view.dtype)
            abi.set_output(call, output, dtype is not None, view.dtype if dtype is None else dtype)
            if dtype is None:
                return
            view = view._replace(dtype=dtype)
        self.arrays.store(view, array)

    def dtype_to_store(self, name: str, given: str, due: int) -> int | None:
        """Settles an output that came back in another dtype than was due. None leaves it out."""
        if name in self.request.statistics and given in abi.DTYPES:
            dtype = abi.DTYPES.index(given)
            if abi.SIZES[dtype] <= abi.SIZES[due]:
                return dtype  # the judge checks that this is the storage dtype
        raise Refused(
            f"output {name} is {given}; expected {abi.DTYPES[due]}. Cast it, or declare its dtype "
            f"in the suite's `dtypes`"
        )
