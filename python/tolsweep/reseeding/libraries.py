"""Replaces the functions of `random`, numpy, PyTorch and JAX that take a seed."""

from __future__ import annotations

import ctypes
import functools
import gc
import random
from collections.abc import Callable
from typing import Any

from .imports import after_import
from .seeds import Seeds, Stream

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_TORCH_DEFAULT_SEED = 67280421310721  # of a torch.Generator that nobody seeds


def _set_method(native_class: type, name: str, method: Any) -> None:
    """A class that is written in C refuses setattr, and its instances may exist already."""
    gc.get_referents(native_class.__dict__)[0][name] = method
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(native_class))


def _with_constructor(real: Any, construct: Callable[..., Any]) -> type:
    """A class that stands for the real one. Its instances are of the real class."""

    class StandsIn(type(real)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            make = construct if cls is stand_in else super().__call__
            return make(*args, **kwargs)

        def __instancecheck__(cls, thing: Any) -> bool:
            return cls.__subclasscheck__(type(thing))

        def __subclasscheck__(cls, other: type) -> bool:
            return (real if cls is stand_in else cls) in other.__mro__

    stand_in: type = StandsIn(real.__name__, (real,), {"__module__": real.__module__})
    return stand_in


def _mapping(seeds: Seeds, function: Any, keyword: str = "seed") -> Callable[..., Any]:
    """The function, with its first argument taken as a seed."""

    @functools.wraps(function, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        if not args and kwargs.get("key") is not None:  # Philox takes a key in place of a seed
            key = kwargs.pop("key")
            return seeds.call(lambda seed: function(key=seed, **kwargs), key)
        given = args[0] if args else kwargs.pop(keyword, None)
        return seeds.call(lambda seed: function(seed, *args[1:], **kwargs), given)

    return mapped


def _patch_random(seeds: Seeds) -> None:
    real_seed = random.Random.seed
    shared = random.seed.__self__  # type: ignore[attr-defined]

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        seeds.call(lambda mapped: real_seed(self, mapped, version), a)
        if self is not shared and a is not None:
            seeds.adopt(Stream(repr(a), self.seed, self.getstate, self.setstate))

    random.Random.seed = seed  # type: ignore[method-assign]
    random.seed = shared.seed
    seeds.add_global(Stream("random", shared.seed, shared.getstate, shared.setstate))


def _numpy_stream(generator: Any) -> Stream:
    """It is named by its first state, so that generators with equal seeds stay equal."""
    if hasattr(generator, "get_state"):
        get_state = functools.partial(generator.get_state, legacy=False)
        name = repr(get_state()["state"])
        if get_state()["bit_generator"] == "MT19937":
            return Stream(name, generator.seed, get_state, generator.set_state)
        generator = generator._bit_generator
    bits = getattr(generator, "bit_generator", generator)
    set_state = functools.partial(setattr, bits, "state")
    return Stream(
        repr(bits.state), lambda n: set_state(type(bits)(n).state), lambda: bits.state, set_state
    )


def _patch_numpy(seeds: Seeds, module: Any) -> None:
    def adopting(real: Any) -> Callable[..., Any]:
        make = _mapping(seeds, real)

        @functools.wraps(real, updated=())
        def construct(*args: Any, **kwargs: Any) -> Any:
            generator = make(*args, **kwargs)
            if seeds.adopts:
                seeds.adopt(_numpy_stream(generator))
            return generator

        return construct

    reseed = module.RandomState.seed

    def seed(self: Any, seed: Any = None) -> None:
        seeds.call(functools.partial(reseed, self), seed)

    _set_method(module.RandomState, "seed", seed)
    seeds.add_global(Stream("numpy", module.seed, module.get_state, module.set_state))
    module.seed = _mapping(seeds, module.seed)
    module.default_rng = adopting(module.default_rng)
    sequence = module.SeedSequence
    module.SeedSequence = _with_constructor(sequence, _mapping(seeds, sequence, "entropy"))
    for name in ("RandomState", *_BIT_GENERATORS):
        real = getattr(module, name)
        setattr(module, name, _with_constructor(real, adopting(real)))


def _torch_stream(name: object, generator: Any) -> Stream:
    return Stream(
        name,
        generator.manual_seed,
        generator.get_state,
        generator.set_state,
        lambda state: bytes(state.tolist()),
    )


def _card_stream(cuda: Any) -> Stream:
    """Reading a card's state would start CUDA, so until then the seed stands for the state."""
    last_seed = 0

    def seed(number: int) -> None:
        nonlocal last_seed
        last_seed = number
        cuda.manual_seed_all(number)

    def get_state() -> Any:
        return cuda.get_rng_state_all() if cuda.is_initialized() else last_seed

    def set_state(state: Any) -> None:
        (seed if isinstance(state, int) else cuda.set_rng_state_all)(state)

    def as_bytes(state: Any) -> bytes:
        """A state is a seed and then an offset, which is zero until something is drawn."""
        offsets = [] if isinstance(state, int) else [bytes(one[8:].tolist()) for one in state]
        return b"".join(offsets).strip(b"\0")

    return Stream("cuda", seed, get_state, set_state, as_bytes)


def _patch_torch(seeds: Seeds, torch: Any) -> None:
    real = torch.Generator
    manual_seed = real.manual_seed

    def mapped_seed(self: Any, seed: Any) -> Any:
        for stream in seeds.streams if seeds.adopts else []:
            if stream.get_state == self.get_state and self is not torch.default_generator:
                stream.name = repr(seed) if seeds.is_users_call() else stream.name
        return seeds.call(functools.partial(manual_seed, self), seed)

    def random_seed(self: Any) -> Any:
        return seeds.call(lambda seed: manual_seed(self, seed or 0), None).initial_seed()

    def construct(*args: Any, **kwargs: Any) -> Any:
        generator = manual_seed(real(*args, **kwargs), seeds.map(_TORCH_DEFAULT_SEED))
        seeds.adopt(_torch_stream(_TORCH_DEFAULT_SEED, generator))
        return generator

    _set_method(real, "manual_seed", mapped_seed)
    _set_method(real, "seed", random_seed)
    torch.Generator = _with_constructor(real, construct)
    seeds.add_global(_torch_stream("torch", torch.default_generator))
    if torch.backends.cuda.is_built():
        seeds.add_global(_card_stream(torch.cuda))
    # A card's seed is applied when CUDA starts, which may be in another trial.
    torch.manual_seed = torch.random.manual_seed = _mapping(seeds, torch.manual_seed)
    for name in ("manual_seed", "manual_seed_all"):
        setattr(torch.cuda, name, _mapping(seeds, getattr(torch.cuda, name)))


def _patch_jax(seeds: Seeds, jax: Any) -> None:
    def mapping_unless_traced(real: Any) -> Callable[..., Any]:
        mapped = _mapping(seeds, real)

        @functools.wraps(real)
        def make_key(*args: Any, **kwargs: Any) -> Any:
            key = real(*args, **kwargs)
            # A traced function is compiled once, and would keep the first trial's seed.
            if isinstance(key, jax.core.Tracer):
                return key
            seeds.keys_made += 1
            return mapped(*args, **kwargs)

        return make_key

    for name in ("key", "PRNGKey"):
        setattr(jax.random, name, mapping_unless_traced(getattr(jax.random, name)))


def patch_libraries(seeds: Seeds) -> None:
    _patch_random(seeds)
    after_import("numpy.random", functools.partial(_patch_numpy, seeds))
    after_import("torch", functools.partial(_patch_torch, seeds))
    after_import("jax", functools.partial(_patch_jax, seeds))
