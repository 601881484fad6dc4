"""Reads a project's own elementwise check, such as `assert_verbose_allclose(a, b, rtol, atol)`.

Its signature suggests a reading. That reading is used only if the helper itself agrees with it, on
probes that lie just inside and just outside the tolerance.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from ..reseeding.seeds import Seeds
from .arrays import Sides, is_array, is_readable, is_tensor
from .readings import as_tolerance
from .recorder import HelperCall, Recorder
from .sources import is_users
from .spelling import Check

_PROBE_ATOL, _PROBE_RTOL = 2**-6, 2**-2
_PROBE_SIZE = 4096  # one element is wrong, so a helper that forgives a share of them is found out
_PROBE_OTHERS = 64.0
_PROBE_VALUES = (0.0, 2**-4, 8.0, -8.0)  # where atol decides, where both do, and where rtol does


class Roles(NamedTuple):
    """The names of a helper's parameters."""

    first: str
    second: str
    atol: str | None
    rtol: str | None


def parse_declaration(text: str) -> tuple[str, Roles | None]:
    """`NAME` or `NAME:ACTUAL,EXPECTED,ATOL[,RTOL]`, which the command has checked."""
    name, _, roles = text.partition(":")
    names: list[Any] = [*roles.split(","), None][:4]
    return name.rpartition(".")[2], Roles(*names) if roles else None


def _guess_roles(arguments: dict[str, Any]) -> Roles | None:
    arrays = [name for name, value in arguments.items() if is_array(value) and "tol" not in name]
    atol = next((name for name in ("atol", "tol", "tolerance") if name in arguments), None)
    rtol = "rtol" if "rtol" in arguments else None
    return Roles(arrays[0], arrays[1], atol, rtol) if len(arrays) == 2 and (atol or rtol) else None


def _bound(signature: inspect.Signature, args: Any, kwargs: Any) -> inspect.BoundArguments | None:
    """None if the arguments do not fit, which the function itself must say in its own words."""
    try:
        call = signature.bind(*args, **kwargs)
    except TypeError:
        return None
    call.apply_defaults()
    return call


def _probe_like(model: Any, usual: float, odd: float) -> Any:
    values = [usual] * (_PROBE_SIZE - 1) + [odd]
    if is_tensor(model):
        torch = sys.modules["torch"]
        return torch.tensor(values, dtype=torch.float32, device=model.device)
    library = "jax.numpy" if type(model).__module__.startswith("jax") else "numpy"
    return sys.modules[library].asarray(values, dtype="float32")


def _accepts(function: Any, call: inspect.BoundArguments) -> bool:
    try:
        result = function(*call.args, **call.kwargs)
    except (Exception, sys.modules["pytest"].fail.Exception):
        return False
    return result is None or bool(result)


def _agrees(function: Any, real_call: inspect.BoundArguments, roles: Roles) -> bool:
    """Whether the helper passes exactly when |first - second| <= atol + rtol * |second|."""
    call = real_call.signature.bind(*real_call.args, **real_call.kwargs)
    model = call.arguments[roles.first]
    atol, rtol = _PROBE_ATOL * bool(roles.atol), _PROBE_RTOL * bool(roles.rtol)
    for name, tolerance in ((roles.atol, atol), (roles.rtol, rtol)):
        if name:
            call.arguments[name] = tolerance
    # The other elements are large, so a tolerance that scales with them is found out. They are all
    # nearly too far off, so a norm of the errors is found out too.
    others = _PROBE_OTHERS + 0.9 * (atol + rtol * _PROBE_OTHERS)
    for value in _PROBE_VALUES:
        allowed = atol + rtol * abs(value)
        for share in (0.95, 1.05, -0.95, -1.05) if allowed else ():
            call.arguments[roles.first] = _probe_like(model, others, value + share * allowed)
            call.arguments[roles.second] = _probe_like(model, _PROBE_OTHERS, value)
            if _accepts(function, call) != (abs(share) < 1):
                return False
    return True


class Helpers:
    def __init__(self, recorder: Recorder, seeds: Seeds, declarations: list[str]) -> None:
        self.recorder = recorder
        self.seeds = seeds
        self.declared = dict(map(parse_declaration, declarations))
        self.readings: dict[tuple[Any, ...], Roles | None] = {}
        self.unread: set[str] = set()  # the names of those that are not what they seemed
        self.wanted: bool | None = None  # of the innermost call whose result is asserted

    def call_asserted(self, function: Any, wanted: bool, args: Any, kwargs: Any) -> Any:
        outer, self.wanted = self.wanted, wanted
        try:
            return function(*args, **kwargs)
        finally:
            self.wanted = outer

    def wanted_of(self, frame: FrameType) -> bool | None:
        """The truth that is asserted of this frame's result, or None if it is not asserted."""
        caller = frame.f_back
        while caller and not is_users(caller.f_code.co_filename):
            if caller.f_code is Helpers.call_asserted.__code__:
                return self.wanted
            caller = caller.f_back
        return None

    def _read(self, function: Any, call: inspect.BoundArguments, roles: Roles) -> Roles | None:
        """The roles, with the sides swapped if rtol scales with the first; or None."""
        switches = [
            v
            for name, v in call.arguments.items()
            if name not in roles and isinstance(v, (int, float))
        ]
        key = (function.__code__, roles, type(call.arguments[roles.first]), *switches)
        if key not in self.readings:
            swapped = roles._replace(first=roles.second, second=roles.first)
            states = self.seeds.save()  # the helper may draw numbers, and so change the test's
            with self.recorder.suspended(), contextlib.redirect_stdout(io.StringIO()):
                agreeing = (one for one in (roles, swapped) if _agrees(function, call, one))
                self.readings[key] = next(agreeing, None)
            self.seeds.restore(states)
        return self.readings[key]

    def _record(
        self,
        function: Any,
        call: inspect.BoundArguments,
        roles: Roles,
        failed: bool,
        is_negated: bool,
    ) -> bool | None:
        """Whether to hide the failure; or None if the helper cannot be read."""
        given = call.arguments
        tolerance = as_tolerance(*(given[name] if name else 0 for name in roles[2:]))
        reading = self._read(function, call, roles) if tolerance else None
        if tolerance is None or reading is None:
            return None
        positional = [
            name
            for name, parameter in call.signature.parameters.items()
            if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD and name not in ("self", "cls")
        ]
        order = list(given)
        is_reversed = order.index(reading.first) > order.index(reading.second)
        check = Check(
            "close", function.__name__, tuple(positional), roles[2:], is_reversed=is_reversed
        )
        sides = Sides(given[reading.first], given[reading.second])
        return self.recorder.elements(check, sides, tolerance, failed, is_negated)

    def _roles(self, function: Any, call: inspect.BoundArguments) -> Roles | None:
        roles = self.declared.get(function.__name__) or _guess_roles(call.arguments)
        if roles is None or not all(name in call.arguments for name in roles if name):
            return None
        first, second = call.arguments[roles.first], call.arguments[roles.second]
        is_pair = all(is_array(side) and is_readable(side) for side in (first, second))
        return roles if is_pair and first.shape == second.shape else None

    def _call(
        self, function: Any, call: inspect.BoundArguments, roles: Roles, wanted: bool | None
    ) -> Any:
        __tracebackhide__ = True
        inside = HelperCall()
        self.recorder.helper_calls.append(inside)
        result, failure = None, None
        try:
            result = function(*call.args, **call.kwargs)
        except (Exception, sys.modules["pytest"].fail.Exception) as error:
            failure = error
        finally:
            self.recorder.helper_calls.pop()
        hides = None
        # A result that nobody asserts steers a branch.
        if not inside.compared_elements and (result is None or wanted is not None):
            failed = inside.failed or failure is not None or (result is not None and not result)
            hides = self._record(function, call, roles, failed, wanted is False)
            if hides is None and not inside.metrics:
                self.unread.add(function.__name__)
        if hides is None:
            for record in inside.metrics:
                record()
        if failure is not None and not hides:
            raise failure
        return True if hides and result is not None else result

    def wrap(self, function: Any) -> Callable[..., Any]:
        """The decorator that rewriting gives to each function that may be a helper."""
        if inspect.isgeneratorfunction(function):
            return function  # type: ignore[no-any-return]
        signature = inspect.signature(function)

        @functools.wraps(function)
        def helper(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            call = _bound(signature, args, kwargs) if self.recorder.is_listening() else None
            roles = self._roles(function, call) if call else None
            if call is None or roles is None:
                return function(*args, **kwargs)
            return self._call(function, call, roles, self.wanted_of(sys._getframe()))

        return helper
