"""Starts a sweep or a search, and waits for it. The command does the work."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Union

from ._command import Error, StrPath, flag_words, run, word
from ._functions import Function, config_of, stop_if_loading
from ._run import Run, load

Config = Union[StrPath, Mapping[str, Any]]


def _settle(
    given: Sequence[Any], named: Sequence[Any], suite: Mapping[str, Any]
) -> tuple[Config, Any]:
    """The config and the output. `given` are the positional arguments, and `named` has the config,
    the output and the three functions that came by keyword."""
    config, output, *functions = named
    count = 3 if given and (callable(given[0]) or isinstance(given[0], list)) else 1
    if len(given) > count + 1:
        raise Error("too many positional arguments")
    output = given[count] if len(given) > count else output
    if count == 3:
        functions[: len(given[:3])] = given[:3]
    elif given:
        config = given[0]
    if config is None:
        return config_of(functions[0], functions[1], functions[2], suite), output
    if suite or any(function is not None for function in functions):
        raise Error("give a config, or else functions and a suite's keys; not both")
    return config, output


def _text_of(config: Mapping[str, Any]) -> str:
    stated = {**config, "folder": os.path.abspath(config.get("folder", "."))}
    return json.dumps(stated, indent=1, ensure_ascii=False, default=word)


def sweep(
    *given: Any,
    config: Config | None = None,
    output: StrPath | None = None,
    kernel: Function | Sequence[Function] | None = None,
    reference: Function | None = None,
    make_inputs: Function | None = None,
    cases: int | None = None,
    time: str | float | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    device: str | None = None,
    launcher: Sequence[str] = (),
    shard: str | None = None,
    repeat: str | float | None = None,
    mix_builds: bool = False,
    replace_stale: bool = False,
    **suite: Any,
) -> Run:
    """Runs or resumes a sweep: `sweep(config, output)`, or `sweep(kernel, reference, make_inputs,
    output, shape=..., dtype=...)` with any other keys of a suite.

    The output is run.h5 unless given. Paths in a config that is a dict start at the working folder.
    `launcher` is what to run it under, such as `["mpirun", "-n", "4"]`. The rest are the flags of
    `tolsweep sweep`.
    """
    stop_if_loading()
    config, output = _settle(given, (config, output, kernel, reference, make_inputs), suite)
    whole = os.path.abspath(output or "run.h5")
    flags = {"cases": cases, "time": time, "seed": seed, "jobs": jobs, "device": device}
    flags |= {"shard": shard, "repeat": repeat}
    flags |= {"mix_builds": mix_builds, "replace_stale": replace_stale}
    words = ["sweep", "--json", *flag_words({"output": whole, **flags}), "--"]
    if not isinstance(config, Mapping):
        run([*words, word(config)], launcher)
        return load(whole)
    # Beside the output, which a launcher's first rank can see wherever it starts.
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="config-", suffix=".json", dir=os.path.dirname(whole)
    ) as file:
        file.write(_text_of(config))
        file.flush()
        run([*words, file.name], launcher)
    return load(whole)


def fuzz(
    *given: Any,
    config: Config | None = None,
    output: StrPath | None = None,
    kernel: Function | Sequence[Function] | None = None,
    reference: Function | None = None,
    make_inputs: Function | None = None,
    cases: int | None = None,
    time: str | float | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    device: str | None = None,
    launcher: Sequence[str] = (),
    first: bool = False,
    replace_stale: bool = False,
    **suite: Any,
) -> dict[str, Any]:
    """Runs or resumes a search, and gives what `tolsweep fuzz --json` prints: see its "findings".

    The arguments are as `sweep`'s. The output is a folder, which is ./found unless given. A
    config that is no file is saved beside it, since the findings' replay lines name it.
    """
    stop_if_loading()
    config, output = _settle(given, (config, output, kernel, reference, make_inputs), suite)
    flags = {"cases": cases, "time": time, "seed": seed, "jobs": jobs, "device": device}
    flags |= {"first": first, "replace_stale": replace_stale}
    whole = os.path.abspath(output or "found")
    if isinstance(config, Mapping):
        contents = _text_of(config).encode()
        config = Path(f"{whole}-{hashlib.blake2b(contents, digest_size=4).hexdigest()}.json")
        config.write_bytes(contents)
    words = ["fuzz", "--json", *flag_words({"output": whole, **flags}), "--", word(config)]
    answer: dict[str, Any] = json.loads(run(words, launcher))
    return answer
