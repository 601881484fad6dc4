"""Starts pytest in a worker, or tells the judge why it cannot."""

from __future__ import annotations

import importlib.util
import json
import os
import sys

from ..worker.loaded_code import CodeLog
from .wire import Wire

_OLDEST_PYTEST = 7


def start(library_path: str, settings_text: str, plugin_folder: str | None) -> None:
    """`plugin_folder` is what a replay must add to PYTHONPATH, if anything."""
    settings = json.loads(settings_text)
    wire = Wire(library_path)
    if settings["card"] is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = settings["card"]
    code_log = CodeLog(wire.library)
    code_log.watch()
    if importlib.util.find_spec("pytest") is None:
        wire.refuse(
            f"{sys.executable} has no pytest. Install it there, or set TOLSWEEP_PYTHON to the "
            "interpreter that runs your tests"
        )
        return
    import pytest

    if int(pytest.__version__.split(".")[0]) < _OLDEST_PYTEST:
        wire.refuse(f"pytest {pytest.__version__} is too old; {_OLDEST_PYTEST}.0 or later will do")
        return
    from .session import Session

    Session(wire, code_log, settings, plugin_folder).run()
