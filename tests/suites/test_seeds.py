"""Each trial has other numbers, equal seeds stay equal, and a trial replays in plain pytest."""

import json

import pytest
from sweeping import Suite

EQUAL = [
    ["random", "Random"],
    ["numpy", "RandomState", "RandomState.seed"],
    ["default_rng", "PCG64", "SeedSequence"],
    ["torch", "Generator", "default_generator", "initial_seed"],
    ["key", "PRNGKey"],
]
STACKS = """
import random, sys, traceback
import pytest

@pytest.mark.parametrize("limit", [None, 7])
def test_stacks(limit, monkeypatch):
    limit and monkeypatch.setattr(sys, "tracebacklimit", limit, raising=False)
    seen = []
    class Seed:
        def __index__(self):
            seen.append(traceback.format_stack())
            return 1
    random.seed(Seed())
    assert seen == [[]] and getattr(sys, "tracebacklimit", None) == limit
"""
THROUGH_DYNAMO = """
import torch, torch._dynamo

def test_it():
    torch.manual_seed(0)
    x = torch.randn(8)
    torch.testing.assert_close(x.exp().log(), x)
"""


def take_draws(suite):
    """Each way's draws, run by run."""
    log = suite.tool.folder / "draws.jsonl"
    draws = {}
    for name, values in map(json.loads, log.read_text().splitlines()):
        assert len(set(values)) == 1, name
        draws.setdefault(name, []).append(values[0])
    log.unlink()
    return draws


@pytest.mark.parametrize("modules", [(), ("torch", "jax")], ids=["numpy", "libraries"])
def test_reseeding(tool, monkeypatch, modules):
    monkeypatch.setenv("WITH_LIBRARIES", "1" if modules else "")
    suite = Suite(tool, "seeds", *modules)
    suite.sweep(6, status=0)
    swept = take_draws(suite)
    assert {name: len(set(values)) for name, values in swept.items()} == dict.fromkeys(swept, 7)
    for names in EQUAL:
        assert len({tuple(swept[name]) for name in names if name in swept}) <= 1, names

    assert suite.pytest(suite.file, "-W error").returncode == 0
    plain = take_draws(suite)
    seeded = [name for name in swept if not name.startswith("no ")]
    assert [plain[name][0] for name in seeded] == [swept[name][0] for name in seeded]

    # The sweep ran trial 0, and then trial 1.
    assert suite.pytest("--tolsweep-trial 1", suite.file).returncode == 0
    assert take_draws(suite) == {name: [values[1]] for name, values in swept.items()}


def test_another_seed_gives_other_trials(tool):
    suite = Suite(tool, "seeds")
    suite.sweep(3, "--seed", 5)
    first = take_draws(suite)
    suite.pytest("--tolsweep-trial 1 --tolsweep-seed 5", suite.file, "-k default_rng")
    assert take_draws(suite)["no seed for default_rng"] == first["no seed for default_rng"][1:2]
    suite.sweep(3, output="other.h5")
    assert set(take_draws(suite)["numpy"]) & set(first["numpy"]) == {first["numpy"][0]}


def test_seeding_formats_no_stack_and_leaves_tracebacks_whole(tool):
    suite = Suite(tool, "seeds")
    suite.path.write_text(STACKS)
    assert "2 passed" in suite.pytest("--tolsweep-trial 1", suite.file).stdout


def test_a_seed_is_credited_to_the_file_that_sets_it_through_dynamo(tool):
    suite = Suite(tool, "seeds", "torch")
    suite.path.write_text(THROUGH_DYNAMO)
    assert "seeds that are set in test_seeds.py." in " ".join(suite.sweep(2)["notes"])
