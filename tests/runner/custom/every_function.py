"""Calls each of the package's functions on a custom op. test_every_command.py runs it.

usage: PYTHON every_function.py CONFIG OP RIGHT_KERNEL RIGHT_CASE WRONG_CASE
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import tolsweep

DTYPES = {"F32": "f4", "I8": "i1", "U8": "u1", "I32": "i4", "I64": "i8"}


def operands_of(path, declared):
    """A case file's inputs and outputs."""
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])

    def array(name):
        first, end = header[name]["data_offsets"]
        flat = np.frombuffer(data[start + first : start + end], DTYPES[header[name]["dtype"]])
        return flat.reshape(header[name]["shape"])

    return [{name: array(name) for name in declared[side]} for side in ("inputs", "outputs")]


def judge_in_memory(config, op, kernel, right, wrong):
    (declared,) = json.loads(Path(config).read_text())["ops"]
    for path, verdict in (right, "ok"), (wrong, "bug"):
        operands = operands_of(path, declared)
        flags = {"config": config, "rules": ["torch"], "against": kernel, "explain": True}
        assert tolsweep.judge(op, *operands, **flags).verdict == verdict
        assert tolsweep.save_case("saved.safetensors", op, *operands, config=config).exists()
    tolsweep.assert_correct(op, *operands_of(right, declared), config=config)
    with pytest.raises(AssertionError, match="bug"):
        tolsweep.assert_correct(op, *operands_of(wrong, declared), config=config, kernel=kernel)


def read_a_run(config, kernel):
    run = tolsweep.sweep(config, "from-python.h5", jobs=1, cases=20)
    assert run.summary()["alarms"]
    assert run.diff(tolsweep.load("run.h5"))["comparisons"]
    assert run.report("from-python.html").exists()
    assert len(run.columns("verdict")["verdict"]) == len(list(run.rows())) > 0
    whole = tolsweep.load("run.h5")
    assert whole.audit(kernel=kernel, atol=1, rtol=1, rate=0.2)["audits"]
    whole.recommend(kernel=kernel, rate=0.2)


def main(config, op, kernel, right, wrong):
    if right != "-":
        judge_in_memory(config, op, kernel, right, wrong)
    read_a_run(config, kernel)


if __name__ == "__main__":
    main(*sys.argv[1:])
