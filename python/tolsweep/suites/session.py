"""One pytest session that collects the tests, and then runs the trials that the judge asks for."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import io
import os
import platform
import shlex
import signal
import sys
from collections.abc import Iterator
from typing import Any

import pytest

from ..reseeding.import_watch import CONFTEST
from ..reseeding.plugin import Reseeding
from ..worker.loaded_code import CodeLog
from ..worker.triton_interpreter import triton_is_interpreted, warn_once
from . import rewrite
from .catalogue import Catalogue, Test
from .conditions import Conditions
from .helpers import Helpers
from .loading import rewrite_imports
from .primitives import patch_assertions
from .recorder import Recorder
from .running import Running
from .wire import Message, Wire, identify

_LONGEST_REFUSAL = 1200
# The terminal's output is dropped, and nothing is kept from one trial for the next.
_OPTIONS = ["--tb=native", "--color=no", "-o", "tmp_path_retention_policy=none"]
_SELECTING = ("-k", "-m", "--deselect")
_UNWANTED_PLUGINS = ("lfplugin", "nfplugin")


def _card_name() -> str | None:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and torch.cuda.is_available():
        return str(torch.cuda.get_device_name(0))
    return str(jax.devices()[0].device_kind) if jax and jax.default_backend() != "cpu" else None


def _has_one_thread() -> bool:
    """Only then is a fork safe. CUDA and JAX both start threads of their own."""
    return len(os.listdir("/proc/self/task")) == 1


def _end_as(status: int) -> None:
    """The judge tells a crash from a kill by the signal, so a child's is passed on."""
    if os.WIFSIGNALED(status):
        with contextlib.suppress(OSError):  # SIGKILL has no handler to remove
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(1)


def _without_selection(arguments: list[str], paths: list[str]) -> list[str]:
    """A replay names its one test, so it needs none of the words that chose the tests."""
    words = iter(arguments)
    kept = []
    for word in words:
        if word in _SELECTING:
            next(words, None)
        elif word not in paths:
            kept.append(word)
    return kept


class Session:
    def __init__(
        self, wire: Wire, code_log: CodeLog, settings: dict[str, Any], plugin_folder: str | None
    ) -> None:
        self.wire = wire
        self.code_log = code_log
        self.settings = settings
        self.plugin_folder = plugin_folder
        self.catalogue = Catalogue()
        self.reseeding = Reseeding(int(settings["seed"]), 0)
        self.recorder = Recorder(wire)
        self.helpers = Helpers(self.recorder, self.reseeding.seeds, settings["helpers"])
        self.conditions = Conditions(self.recorder, self.helpers)
        self.running = Running(self.recorder, self.conditions, self.reseeding)
        self.terminal = io.StringIO()
        self.tests: list[Test] = []
        self.problems: list[str] = []
        self.has_answered = False

    def run(self) -> None:
        setattr(rewrite, rewrite.RUNTIME, self.conditions)
        rewrite_imports(set(self.helpers.declared))
        patch_assertions(self.recorder)
        sys.argv = ["pytest", *self.settings["arguments"]]
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        with contextlib.redirect_stderr(self.terminal):
            words = [*_OPTIONS, *self.settings["arguments"]]
            status = pytest.main(words, plugins=[self, self.running])
        if not self.has_answered:
            said = self.terminal.getvalue().strip()[-_LONGEST_REFUSAL:]
            is_refused = status == pytest.ExitCode.USAGE_ERROR
            lead = "pytest could not start" if is_refused else "pytest found no tests to run"
            self.wire.refuse(self._problem() or f"{lead}\n{said}".strip())

    def _problem(self) -> str | None:
        if not self.problems:
            return None
        others = f"\n{len(self.problems) - 1} more files failed too" if self.problems[1:] else ""
        return f"pytest cannot collect {self.problems[0]}{others}"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Iterator[None]:
        # pytest-cov would slow every trial, and each worker would write its reports.
        early_config.known_args_namespace.cov_source = []
        self.reseeding.install(early_config)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        """pytest-xdist would run the tests in processes that we do not see."""
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist = 0, "no"
        yield

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.problems.append(f"{report.nodeid}:\n{report.longreprtext[-_LONGEST_REFUSAL:]}")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Iterator[None]:
        report: Any = (yield).get_result()  # type: ignore[attr-defined]
        for node in report.result:
            if isinstance(node, pytest.Item):
                self.catalogue.add(node)

    def _replay_words(self, config: pytest.Config) -> tuple[str, str]:
        """What comes before `--tolsweep-trial` in a replay, and what comes before the test."""
        launcher = shlex.join([sys.executable, "-m", "pytest"])
        if self.plugin_folder:
            folders = filter(None, [self.plugin_folder, os.environ.get("PYTHONPATH")])
            launcher = f"PYTHONPATH={shlex.quote(os.pathsep.join(folders))} {launcher}"
        options = _without_selection(self.settings["arguments"], config.args)
        return launcher, shlex.join(options)

    def _introduce(self, config: pytest.Config) -> None:
        draws = self.reseeding.imports.draws
        for test in self.tests:
            found = [draws.get(file) for file in (test.item.nodeid.split("::")[0], CONFTEST)]
            worst = max(filter(None, found), key="unseeded".__eq__, default=None)
            self.wire.send(Message.DESCRIPTION, test.identity, test.describe(worst))
        if config.inipath:
            self.code_log.note(str(config.inipath))
        selection = identify(sorted(test.item.nodeid for test in self.tests))
        self.code_log.log("tests:", "the list of tests", f"{selection:016x}")
        self.code_log.settle()
        self.wire.library.ts_python_settle()
        launcher, options = self._replay_words(config)
        self.has_answered = True
        facts = {
            "card": _card_name() if self.settings["names_card"] else None,
            "version": f"pytest {pytest.__version__}, Python {platform.python_version()}",
            "launcher": launcher,
            "options": options,
        }
        self.wire.send(Message.READY, body=facts)

    def _run_trial(self, request: dict[str, Any]) -> None:
        chosen, skipped = request.get("only"), set(request.get("skip", []))
        tests = [
            test
            for test in self.tests
            if (name := f"{test.identity:016x}") not in skipped
            and (chosen is None or name in chosen)
        ]
        trial = request["trial"]
        self.reseeding.start_trial(trial)
        # With no next test, pytest tears down every fixture, so the next trial builds them anew.
        for test, following in zip(tests, [*tests[1:], None]):
            self.running.run(test, following, trial == 0, trial > 0 and "only" not in request)
        if "only" not in request and self.recorder.has_met_bf16 and triton_is_interpreted():
            warn_once()
        self.code_log.settle()
        self.wire.library.ts_python_settle()

    def _run_in_fresh_state(self, request: dict[str, Any]) -> bool:
        """Returns whether this process has still run no test."""
        if not _has_one_thread():
            self._run_trial(request)
            return False
        with_states = self.reseeding.seeds.save()  # a child reseeds `random` by itself
        child = os.fork()
        if child == 0:
            try:
                self.wire.library.ts_python_start()
                self.reseeding.seeds.restore(with_states)
                self._run_trial(request)
                os._exit(0)
            finally:
                os._exit(1)
        if status := os.waitpid(child, 0)[1]:
            _end_as(status)
        return True

    def _serve(self, config: pytest.Config) -> None:
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        while (request := self.wire.receive()) is not None:
            is_fresh = False
            if "log_again" in request:
                self.code_log.log_again(*request["log_again"])
            elif "only" in request:
                is_fresh = self._run_in_fresh_state(request)
            else:
                self._run_trial(request)
            getattr(reporter, "stats", {}).clear()
            self.terminal.truncate(0)
            self.terminal.seek(0)
            self.wire.send(Message.DONE, is_fresh)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        config = session.config
        if self.problems or not session.items:
            return True
        for name in _UNWANTED_PLUGINS:
            if config.pluginmanager.has_plugin(name):
                config.pluginmanager.unregister(name=name)
        self.tests = list(
            {item.nodeid: self.catalogue.add(item) for item in session.items}.values()
        )
        self._introduce(config)
        faulthandler.disable()  # a crash is one result, and its replay shows the traceback
        gc.freeze()  # or each full collection would walk all that was imported
        self._serve(config)
        gc.unfreeze()  # or libraries would report leaks as they unload
        return True
