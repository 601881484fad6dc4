"""Writes down what each way of seeding draws, twice over."""

import json
import os
import random
from random import seed as imported_seed

import numpy as np
import pytest
from numpy.random import PCG64, Generator, Philox, RandomState, SeedSequence, default_rng


def after(seed_it, draw):
    def both():
        seed_it()
        return draw()

    return both


def reseeded_state():
    state = RandomState()
    state.seed(1)
    return state.rand()


WAYS = {
    "random": after(lambda: imported_seed(1), random.random),
    "Random": lambda: random.Random(1).random(),
    "text": lambda: random.Random("one").random(),
    "numpy": after(lambda: np.random.seed(1), np.random.rand),
    "RandomState": lambda: RandomState(seed=1).rand(),
    "RandomState.seed": reseeded_state,
    "default_rng": lambda: default_rng(np.int64(1)).random(),
    "PCG64": lambda: Generator(PCG64(1)).random(),
    "SeedSequence": lambda: default_rng(SeedSequence(1)).random(),
    "Philox": lambda: Generator(Philox(key=1)).random(),
    "list": lambda: default_rng([1, 2]).random(),
}
UNSEEDED = {
    "no seed": random.random,
    "no numpy seed": np.random.rand,
    "no seed for default_rng": lambda: default_rng().random(),
}

if os.environ.get("WITH_LIBRARIES"):
    import jax
    import torch

    def drawn_by(generator):
        assert isinstance(generator, torch.Generator)
        return torch.rand(1, dtype=torch.float64, generator=generator).item()

    def drawn():
        return drawn_by(torch.default_generator)

    WAYS = {
        "torch": after(lambda: torch.manual_seed(1), drawn),
        "Generator": lambda: drawn_by(torch.Generator().manual_seed(1)),
        "default_generator": after(lambda: torch.default_generator.manual_seed(1), drawn),
        "initial_seed": after(
            lambda: torch.manual_seed(torch.manual_seed(1).initial_seed()), drawn
        ),
        "unseeded Generator": lambda: drawn_by(torch.Generator()),
        "key": lambda: float(jax.random.uniform(jax.random.key(1))),
        "PRNGKey": lambda: float(jax.random.uniform(jax.random.PRNGKey(1))),
    }
    UNSEEDED = {"no torch seed": drawn}


@pytest.mark.parametrize("name", [*WAYS, *UNSEEDED])
def test_draw(name):
    values = [WAYS[name](), WAYS[name]()] if name in WAYS else [UNSEEDED[name]()]
    assert isinstance(np.random.mtrand._rand, RandomState)
    with open("draws.jsonl", "a") as log:
        print(json.dumps([name, values]), file=log)
    np.testing.assert_allclose(values[0], values[-1])
