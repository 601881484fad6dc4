"""Intercepts the assertions of PyTorch and numpy, on which most others are built."""

from __future__ import annotations

import functools
from typing import Any

from ..reseeding.imports import after_import
from .arrays import Sides, is_readable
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


def as_tolerance(atol: Any, rtol: Any) -> tuple[float, float] | None:
    """None if either has a value for each element."""
    try:
        return (float(atol), float(rtol)) if is_readable(atol) and is_readable(rtol) else None
    except (TypeError, ValueError, RuntimeError):
        return None


def _patch_numpy(recorder: Recorder, module: Any) -> None:
    real = module.assert_allclose
    own_check = Check("close", "assert_allclose", ("actual", "desired", "rtol", "atol"))

    @functools.wraps(real)
    def assert_allclose(
        actual: Any, desired: Any, rtol: Any = 1e-7, atol: Any = 0, *args: Any, **kwargs: Any
    ) -> None:
        __tracebackhide__ = True
        tolerance = as_tolerance(atol, rtol) if recorder.is_listening() else None
        if tolerance is None:
            real(actual, desired, rtol, atol, *args, **kwargs)
            return
        check = own_check if recorder.is_called_by_user() else _CHECK
        try:
            real(actual, desired, rtol, atol, *args, **kwargs)
        except AssertionError as error:
            is_of_values = "mismatch)" not in str(error)  # as it says of shapes and dtypes
            if not (
                is_of_values and recorder.elements(check, Sides(actual, desired), tolerance, True)
            ):
                raise
        else:
            recorder.elements(check, Sides(actual, desired), tolerance, False)

    module.assert_allclose = assert_allclose


def patch_assertions(recorder: Recorder) -> None:
    after_import("torch.testing._comparison", functools.partial(_patch_torch, recorder))
    after_import("numpy.testing", functools.partial(_patch_numpy, recorder))
