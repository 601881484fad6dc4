"""Keeps the time that a kernel spends compiling out of its timeout and its measured time."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any


class Clock:
    """A clock that stands still while anything is compiled or imported."""

    def __init__(self) -> None:
        self.tell_judge: Callable[[bool], object] = lambda compiling: None
        self.stops = 0  # how often it has stood still
        self._depth = 0
        self._stopped_at = 0.0
        self._skipped = 0.0
        self._watched: set[str] = set()

    def now(self) -> float:
        return (self._stopped_at if self._depth else time.perf_counter()) - self._skipped

    def stop(self, *_: object) -> None:
        if self._depth == 0:
            self.stops += 1
            self._stopped_at = time.perf_counter()
            self.tell_judge(True)
        self._depth += 1

    def start(self, *_: object) -> None:
        if self._depth == 1:
            self._skipped += time.perf_counter() - self._stopped_at
            self.tell_judge(False)
        self._depth = max(self._depth - 1, 0)

    def restart(self) -> None:
        """After a call, in case a compiler failed and never said that it had finished."""
        while self._depth:
            self.start()

    def watch_imports(self) -> None:
        """PyTorch imports seconds' worth of modules inside the first call that needs them."""
        machinery: Any = sys.modules["_frozen_importlib"]
        load = getattr(machinery, "_find_and_load", None)  # called only for a new module
        if load is None:
            return

        def load_off_the_clock(*arguments: Any) -> Any:
            self.stop()
            try:
                return load(*arguments)
            finally:
                if self._depth == 1:
                    self._watch_compilers()
                self.start()

        machinery._find_and_load = load_off_the_clock

    def _watch_compilers(self) -> None:
        """Listens to the compilers that the kernel's code has imported."""
        for name, watch in _WATCHERS.items():
            if name in sys.modules and name not in self._watched:
                self._watched.add(name)
                with suppress(AttributeError):  # a release without these hooks
                    watch(self, sys.modules[name])


def _watch_dynamo(clock: Clock, callback: Any) -> None:
    callback.on_compile_start(clock.stop)
    callback.on_compile_end(clock.start)


def _watch_triton(clock: Clock, knobs: Any) -> None:
    if knobs.runtime.jit_cache_hook is None and knobs.runtime.jit_post_compile_hook is None:
        knobs.runtime.jit_cache_hook = lambda **_: clock.stop()
        knobs.runtime.jit_post_compile_hook = lambda **_: clock.start()


def _stop_during(
    clock: Clock, owner: Any, name: str, is_slow: Callable[..., bool] = lambda *_: True
) -> None:
    """For the set-up that a library has no hook for. `is_slow` gets a call's leading arguments."""
    function = getattr(owner, name)

    @wraps(function)
    def off_the_clock(*arguments: Any, **keywords: Any) -> Any:
        if not is_slow(*arguments):
            return function(*arguments, **keywords)
        clock.stop()
        try:
            return function(*arguments, **keywords)
        finally:
            clock.start()

    setattr(owner, name, off_the_clock)


def _watch_triton_driver(clock: Clock, driver: Any) -> None:
    """Making the driver runs a C compiler."""
    _stop_during(clock, driver, "_create_driver")


def _watch_triton_launcher(clock: Clock, compiler: Any) -> None:
    """Every launch calls this, but only the first builds the launcher and loads the code."""
    _stop_during(clock, compiler.CompiledKernel, "_init_handles", lambda one: one.module is None)


def _watch_triton_tuning(clock: Clock, autotuner: Any) -> None:
    _stop_during(clock, autotuner.Autotuner, "_bench")


def _watch_jax(clock: Clock, compiler: Any) -> None:
    _stop_during(clock, compiler, "compile_or_get_cached")


_WATCHERS = {
    "torch._dynamo.callback": _watch_dynamo,
    "triton.knobs": _watch_triton,
    "triton.runtime.driver": _watch_triton_driver,
    "triton.compiler.compiler": _watch_triton_launcher,
    "triton.runtime.autotuner": _watch_triton_tuning,
    "jax._src.compiler": _watch_jax,
}

clock = Clock()


@contextmanager
def compiling() -> Iterator[None]:
    """Marks a kernel's own compiling or warming up. torch.compile, Triton and JAX need no mark."""
    clock.stop()
    try:
        yield
    finally:
        clock.start()
