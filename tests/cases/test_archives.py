"""`judge` on the files that numpy.savez and torch.save write."""

import json
import os
import pickle
import random
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from providers.outcomes import python_with

X = np.random.default_rng(2).standard_normal((3, 20)).astype(np.float32)


@pytest.fixture(autouse=True)
def numpy_is_at_hand(monkeypatch):
    monkeypatch.setenv("TOLSWEEP_PYTHON", os.environ.get("TOLSWEEP_PYTHON") or sys.executable)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def rms_norm(x, eps):
    wide = x.astype(np.float64)
    return (wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps)).astype(x.dtype)


def share_exact(tool, *args):
    judged = tool.json("judge", *args)
    assert judged["verdict"] == "ok"
    return judged["dtype"], judged["outputs"][0]["exact_share"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(("dtype", "name"), [("<f4", "f32"), (">f4", "f32"), ("<f2", "f16")])
def test_npz_in_any_order(tool, save, dtype, name):
    x = np.asfortranarray(X.astype(dtype))
    save(tool.folder / "a.npz", inp=x, out=np.ascontiguousarray(rms_norm(x, 0.5)))
    flags = ["a.npz", "--op", "rms_norm", "--map", "x=inp", "--map", "y=out"]
    assert share_exact(tool, *flags, "--option", "eps=0.5") == (name, 1)
    assert tool.json("judge", *flags, status=1)["verdict"] == "bug"


def test_npz_strings_and_numbers_are_settings(tool):
    np.savez(tool.folder / "a.npz", x=X, y=rms_norm(X, 0.5), op="rms_norm", eps=0.5)
    assert share_exact(tool, "a.npz") == ("f32", 1)
    np.savez(tool.folder / "a.npz", x=X, y=rms_norm(X, 0.5), op="rms_norm", esp=0.5)
    assert 'did you mean "eps"' in tool.run("judge", "a.npz", status=2).stderr
    zeros, target = np.zeros((2, 4), np.float32), np.array([-100, 3], np.int8)
    np.savez(tool.folder / "a.npz", x=zeros, target=target, loss=np.float32(np.log(4)))
    assert share_exact(tool, "a.npz", "--op", "cross_entropy") == ("f32", 1)


def test_none_in_an_npz_is_an_absent_operand_or_a_default(tool):
    x = X * np.float32(1e-3)
    more = {"weight": None, "bias": None, "eps": None, "normalized_shape": (20,)}
    np.savez(tool.folder / "a.npz", x=x, y=rms_norm(x, 2.0**-23), **more)
    assert share_exact(tool, "a.npz", "--op", "rms_norm") == ("f32", 1)


class MakesAFolder:
    def __reduce__(self):
        return os.makedirs, ("ran",)


def test_objects_in_an_npz_are_never_loaded_nor_taken_for_none(tool):
    np.savez(tool.folder / "a.npz", x=X, weight=np.array(MakesAFolder()), y=X)
    assert "pickled" in tool.run("judge", "a.npz", "--op", "rms_norm", status=2).stderr
    np.savez(tool.folder / "a.npz", x=X, y=rms_norm(X, 0.5), kwargs={"eps": 0.5, "z": None})
    assert "kwargs" in tool.run("judge", "a.npz", "--op", "rms_norm", status=2).stderr
    (tool.folder / "b.pt").write_bytes(pickle.dumps(MakesAFolder()))
    assert "bare pickle" in tool.run("judge", "b.pt", "--op", "softmax", status=2).stderr
    assert not (tool.folder / "ran").exists()


def test_a_run_is_not_a_case(tool):
    tool.sweep({"suites": [{"op": "softmax", "kernels": ["fused"], "cases": 1}]})
    assert "tolsweep summary" in tool.run("judge", "run.h5", status=2).stderr


@contextmanager
def loader(tool, *modules):
    """Converts a file as the command would. One process serves a test, to import torch once."""
    script = tool.build / "lib/tolsweep/python/tolsweep/loader/__main__.py"
    ours, theirs = socket.socketpair()
    command = [python_with(*modules)["TOLSWEEP_PYTHON"], script]
    with (
        subprocess.Popen(command, stdin=theirs, cwd=tool.folder),
        ours,
        ours.makefile("rb") as back,
    ):
        theirs.close()

        def frame():
            return back.read(int.from_bytes(back.read(8), "little"))

        def convert(name):
            """Writes "converted", or gives the error."""
            data = (tool.folder / name).read_bytes()
            ours.sendall(b"".join(n.to_bytes(8, "little") for n in (1 << 30, len(data))) + data)
            answer = json.loads(frame())
            if "error" not in answer:
                (tool.folder / "converted").write_bytes(frame())
            return answer.get("error") or answer["unusable"]

        yield convert


def assert_damage_is_survived(tool, convert, name, rounds=60):
    """Flips bytes of an entry and of the archive around it. Any answer but a crash will do."""
    rng = random.Random(0)

    def damaged(data):
        data = bytearray(data)
        data[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
        return data

    with zipfile.ZipFile(tool.folder / name) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    first = next(iter(entries))
    for turn in range(rounds):
        with zipfile.ZipFile(tool.folder / "bad", "w") as archive:
            for entry, data in entries.items():
                archive.writestr(entry, damaged(data) if turn % 2 and entry == first else data)
        if turn % 2 == 0:
            (tool.folder / "bad").write_bytes(damaged((tool.folder / "bad").read_bytes()))
        if not isinstance(convert("bad"), str):
            done = tool.run("judge", "converted", "--op", "softmax", status=(0, 1, 2))
            assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr


def test_damaged_npz(tool):
    np.savez(tool.folder / "a.npz", x=X[:1, :2], y=X[:1, :2])
    whole = (tool.folder / "a.npz").read_bytes()
    flipped = whole.replace(X[0, 0].tobytes(), X[0, 1].tobytes())
    for contents in (whole[:-30], flipped):
        (tool.folder / "b.npz").write_bytes(contents)
        assert "damaged" in tool.run("judge", "b.npz", "--op", "softmax", status=2).stderr
    with loader(tool, "numpy") as convert:
        assert_damage_is_survived(tool, convert, "a.npz")


def test_an_archive_that_unpacks_to_too_much_is_refused_unread(tool):
    with zipfile.ZipFile(tool.folder / "a.npz", "w") as archive:
        archive.writestr("x.npy", b"")
        archive.infolist()[0].file_size = 1 << 40
    assert "over the limit" in tool.run("judge", "a.npz", "--op", "sum", status=2).stderr


def interpreter(tool, line):
    path = tool.folder / tool.write("python", f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return {"TOLSWEEP_PYTHON": str(path)}


def test_an_interpreter_that_cannot_read_it_is_named(tool):
    np.savez(tool.folder / "a.npz", x=X, y=X)
    for line, words in ((f'exec {sys.executable} -S "$@"', "numpy"), ("exit 0", "ended")):
        env = {**interpreter(tool, line), "PYTHONPATH": ""}
        message = tool.run("judge", "a.npz", "--op", "sum", status=2, env=env).stderr
        assert words in message and "TOLSWEEP_PYTHON" in message
    env = {"TOLSWEEP_PYTHON": "./nowhere"}
    assert "./nowhere" in tool.run("judge", "a.npz", "--op", "sum", status=2, env=env).stderr


def with_mock_torch(tool, source):
    """The environment of an interpreter whose torch is this source, and a file that needs it."""
    tool.write("torch.py", source)
    with zipfile.ZipFile(tool.folder / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({}, 2))
    return {"TOLSWEEP_PYTHON": sys.executable, "PYTHONPATH": str(tool.folder)}


@pytest.mark.parametrize("version", ["1.13.1", "2.5.1+cu121", "2.9.1"])
def test_a_torch_whose_weights_only_is_unsafe_loads_nothing(tool, version):
    env = with_mock_torch(tool, f"__version__ = {version!r}\ndtype = device = layout = int")
    assert "2.10 or later" in tool.run("judge", "a.pt", status=2, env=env).stderr


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_busy_loader_ends_when_the_command_is_killed(tool):
    env = with_mock_torch(tool, "import os, time\nprint(os.getpid(), flush=True)\ntime.sleep(600)")
    with subprocess.Popen(
        tool.command("judge", "a.pt"), cwd=tool.folder, env=os.environ | env, stderr=subprocess.PIPE
    ) as command:
        pid = int(command.stderr.readline())
        command.kill()
    for _ in range(600):
        if not is_running(pid):
            return
        time.sleep(0.1)
    os.kill(pid, 9)
    pytest.fail("the loader outlived the command")


def test_one_loader_serves_a_folder_of_captures_and_ends_with_the_sweep(tool):
    (tool.folder / "calls").mkdir()
    for i in range(20):
        np.savez(tool.folder / f"calls/{i}.npz", x=X + i, op="sum")
    env = interpreter(tool, f'echo $$ >>{tool.folder}/pids; exec {sys.executable} "$@"')
    suite = {"op": "sum", "kernels": ["fused"], "captures": "calls"}
    run = tool.sweep({"suites": [suite]}, "--jobs", 2, env=env)
    (pid,) = (tool.folder / "pids").read_text().split()
    assert not is_running(pid)
    assert tool.json("summary", run)["cases"] == 20


def write_with(tool, modules, script):
    python = python_with(*modules)["TOLSWEEP_PYTHON"]
    subprocess.run([python, "-c", script], cwd=tool.folder, check=True)


def test_npz_of_ml_dtypes(tool):
    script = """
import ml_dtypes, numpy as np
for name in ("bfloat16", "float8_e5m2", "float8_e4m3fn"):
    np.savez(name, x=np.array([[1, 2, -0.5]], name), y=np.array([2.5], name))
"""
    write_with(tool, ["ml_dtypes"], script)
    assert share_exact(tool, "bfloat16.npz", "--op", "sum") == ("bf16", 1)
    assert share_exact(tool, "float8_e5m2.npz", "--op", "sum") == ("e5m2", 1)
    assert "8-bit" in tool.run("judge", "float8_e4m3fn.npz", "--op", "sum", status=2).stderr


@pytest.fixture(scope="module")
def dumps(shared_tool):
    python = python_with("torch", "numpy")["TOLSWEEP_PYTHON"]
    script = Path(__file__).with_name("torch_dumps.py")
    subprocess.run([python, "-B", script], cwd=shared_tool.folder, check=True)
    with loader(shared_tool, "torch", "numpy") as convert:
        yield convert


def test_what_pytorch_computed_and_saved_is_ok(shared_tool, dumps):
    files = sorted(shared_tool.folder.glob("ok-*.pt"))
    assert len(files) > 30
    for file in files:
        assert not isinstance(dumps(file), str), file.name
        done = shared_tool.run("judge", "converted", status=(0, 1, 2))
        assert done.stdout.startswith("ok: "), (file.name, done.stdout, done.stderr)


def test_the_command_reads_both_formats_of_torch(shared_tool, dumps):
    assert share_exact(shared_tool, "ok-legacy-2.pt") == ("f32", 1)
    flags = ("--op=softmax", "--map=x=0", "--map=y=1")
    assert share_exact(shared_tool, "tuple.pt", *flags) == ("f32", 1)


def test_a_long_spare_list_is_one_name(shared_tool, dumps):
    assert list(dumps("ok-long-list.pt")) == ["losses"]


def test_code_in_a_pt_is_never_run(shared_tool, dumps):
    for protocol in (2, 4):
        assert "never runs" in dumps(f"blocked-{protocol}.pt")
        assert "never runs" in dumps(f"calls-{protocol}.pt")["x"]
    assert not (shared_tool.folder / "ran").exists()


def test_what_cannot_be_read_from_a_pt_says_why(shared_tool, dumps):
    unusable = dumps("unusable.pt")
    whys = {"sparse": "sparse", "meta": "meta", "vast": "expands", "complex": "complex64"}
    assert all(why in unusable[name] for name, why in whys.items()) and "loop.0" in unusable
    assert "values" in dumps("doubling.pt")
    assert "CRC" in dumps("flipped.pt")
    assert_damage_is_survived(shared_tool, dumps, "small.pt")
