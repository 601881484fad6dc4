"""Intercepts the assertions of PyTorch and numpy, on which most others are built."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..reseeding.imports import after_import
from .arrays import Sides
from .readings import as_tolerance
from .recorder import Recorder
from .spelling import Check

_CHECK = Check("close")


def _patch_torch(recorder: Recorder, module: Any) -> None:
    """assert_close and TestCase.assertEqual share these, which see each leaf and its tolerance."""
    compare_tensors = module.TensorLikePair._compare_regular_values_close
    compare_numbers = module.NumberPair.compare

    def observe(compare: Any, first: Any, second: Any, tolerance: tuple[float, float]) -> None:
        __tracebackhide__ = True
        try:
            compare()
        except module.ErrorMeta:
            if not recorder.elements(_CHECK, Sides(first, second), tolerance, failed=True):
                raise
        else:
            recorder.elements(_CHECK, Sides(first, second), tolerance, failed=False)

    def tensors(self: Any, actual: Any, expected: Any, **options: Any) -> None:
        compare = functools.partial(compare_tensors, self, actual, expected, **options)
        if recorder.is_listening():
            observe(compare, actual, expected, (float(options["atol"]), float(options["rtol"])))
        else:
            compare()

    def numbers(self: Any) -> None:
        compare = functools.partial(compare_numbers, self)
        if recorder.is_listening() and float in (type(self.actual), type(self.expected)):
            observe(compare, self.actual, self.expected, (float(self.atol), float(self.rtol)))
        else:
            compare()

    module.TensorLikePair._compare_regular_values_close = tensors
    module.NumberPair.compare = numbers


def _allclose_tolerance(rtol: Any = 1e-7, atol: Any = 0, *_: Any, **__: Any) -> Any:
    return as_tolerance(atol, rtol)


def _decimal_tolerance(usual: int) -> Callable[..., Any]:
    return lambda decimal=usual, *_, **__: as_tolerance(1.5 * 10.0**-decimal, 0)


# Each name has its tolerance, from the arguments after the two sides; and its keywords for that.
_NUMPY: dict[str, tuple[Callable[..., Any], tuple[str | None, str | None]]] = {
    "assert_allclose": (_allclose_tolerance, ("atol", "rtol")),
    "assert_almost_equal": (_decimal_tolerance(7), (None, None)),
    "assert_array_almost_equal": (_decimal_tolerance(6), (None, None)),
}


def _observing(recorder: Recorder, real: Any) -> Callable[..., None]:
    tolerance_of, keywords = _NUMPY[real.__name__]
    own_check = Check("close", real.__name__, ("actual", "desired", "rtol", "atol"), keywords)

    @functools.wraps(real)
    def assertion(*args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        pair = [*args, *(kwargs[name] for name in ("actual", "desired") if name in kwargs)][:2]
        is_seen = len(pair) == 2 and recorder.is_listening()
        tolerance = tolerance_of(*args[2:], **kwargs) if is_seen else None
        if tolerance is None:
            real(*args, **kwargs)
            return
        check = own_check if recorder.is_called_by_user() else Check("close", keywords=keywords)
        try:
            real(*args, **kwargs)
        except AssertionError as error:
            is_of_values = "mismatch)" not in str(error)  # as it says of shapes and dtypes
            if not (is_of_values and recorder.elements(check, Sides(*pair), tolerance, True)):
                raise
        else:
            recorder.elements(check, Sides(*pair), tolerance, False)

    return assertion


def _patch_numpy(recorder: Recorder, module: Any) -> None:
    for name in _NUMPY:
        setattr(module, name, _observing(recorder, getattr(module, name)))


def patch_assertions(recorder: Recorder) -> None:
    after_import("torch.testing._comparison", functools.partial(_patch_torch, recorder))
    after_import("numpy.testing", functools.partial(_patch_numpy, recorder))
