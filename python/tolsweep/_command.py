"""Finds the tolsweep that this package belongs to, and runs it."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Union

StrPath = Union[str, "os.PathLike[str]"]

FINE, FINDING, BAD_INPUT, UNFINISHED = range(4)  # the command's exit statuses


class Error(Exception):
    """tolsweep refused its input, or could not finish. The message says how to mend it."""


@cache
def prefix() -> Path:
    """The install, or build tree, that holds bin/tolsweep and lib/tolsweep."""
    # Links are not followed: in a build tree, the package is a link to its source.
    package = Path(os.path.abspath(__file__)).parent
    in_wheel = package / "_prefix"
    above = list(package.parents)[3:4]
    on_path = shutil.which("tolsweep")
    for found in [in_wheel, *above, *([Path(on_path).resolve().parent.parent] if on_path else [])]:
        if (found / "bin" / "tolsweep").is_file():
            return found
    raise Error(
        "cannot find the tolsweep command; import this package from PREFIX/lib/tolsweep/python, "
        "or put PREFIX/bin on the PATH"
    )


def command() -> str:
    return str(prefix() / "bin" / "tolsweep")


def environment() -> dict[str, str]:
    """Python kernels and references run in this interpreter, unless the user has chosen another."""
    return {**os.environ, "TOLSWEEP_PYTHON": os.environ.get("TOLSWEEP_PYTHON") or sys.executable}


def main() -> None:
    """The command of a wheel. It becomes the real one, so that launchers and signals reach that."""
    # Python ignores SIGPIPE, and the new program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(command(), ["tolsweep", *sys.argv[1:]], environment())


def word(value: object) -> str:
    """A value as the command line spells it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (list, tuple)):
        return ",".join(map(word, value)) or "none"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def flag_words(values: Mapping[str, object]) -> list[str]:
    """`test_cases=3` as `--test-cases=3`, and `strict=True` as `--strict`."""
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={word(value)}")
        for name, value in values.items()
        if value is not None and value is not False
    ]


def failure(stderr: str, status: int) -> Error:
    """Progress lines may come before the message."""
    start = ("\n" + stderr).rfind("\ntolsweep: ")
    message = stderr[start + len("tolsweep: ") :] if start >= 0 else stderr
    return Error(message.strip() or f"tolsweep ended with status {status}")


def run(
    words: Sequence[str], launcher: Sequence[str] = (), answers: Sequence[int] = (FINE, FINDING)
) -> str:
    """What the command prints, if its status is one of `answers`."""
    done = subprocess.run(
        [*launcher, command(), *words],
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode not in answers or (done.returncode and not done.stdout):
        raise failure(done.stderr, done.returncode)
    return done.stdout


def ask(name: str, paths: Sequence[StrPath], values: Mapping[str, object]) -> dict[str, Any]:
    words = [name, "--json", *flag_words(values), "--", *map(word, paths)]
    answer: dict[str, Any] = json.loads(run(words))
    return answer
