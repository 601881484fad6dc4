"""`pytest --tolsweep-trial N TEST` runs a test with the seeds of one trial of `tolsweep pytest`.

Without that flag, this plugin changes nothing.
"""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tolsweep")
    group.addoption(
        "--tolsweep-trial",
        type=int,
        metavar="N",
        help="use the seeds of this trial of `tolsweep pytest`; 0 is the suite as written",
    )
    group.addoption(
        "--tolsweep-seed", type=int, default=0, metavar="N", help="the --seed of that run"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest may import a seeding function by name, so they are replaced before any loads."""
    options = early_config.known_args_namespace
    if options.tolsweep_trial is None:
        return
    if options.tolsweep_trial < 0:
        raise pytest.UsageError("--tolsweep-trial: trials are numbered from 0")
    from .reseeding.plugin import Reseeding, RunOnce

    Reseeding(options.tolsweep_seed, options.tolsweep_trial).install(early_config)
    early_config.pluginmanager.register(RunOnce())
