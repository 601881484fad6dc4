"""`judge` on the files that numpy.savez and torch.save write."""

import os
import pickle
import random
import subprocess
import zipfile

import numpy as np
import pytest
from providers.outcomes import python_with

X = np.random.default_rng(2).standard_normal((3, 20)).astype(np.float32)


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
    np.savez(tool.folder / "a.npz", x=X, y=rms_norm(X, 0.5), op="rms_norm", epsilon=0.5)
    assert 'did you mean "eps"' in tool.run("judge", "a.npz", status=2).stderr
    zeros, target = np.zeros((2, 4), np.float32), np.array([-100, 3], np.int8)
    np.savez(tool.folder / "a.npz", x=zeros, target=target, loss=np.float32(np.log(4)))
    assert share_exact(tool, "a.npz", "--op", "cross_entropy") == ("f32", 1)


class Hostile:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("protocol", [2, 4])
def test_code_is_never_run(tool, protocol):
    np.savez(tool.folder / "a.npz", x=np.array([Hostile()]), y=X)
    assert "pickled" in tool.run("judge", "a.npz", "--op", "softmax", status=2).stderr
    loop = []
    loop.append(loop)
    for value, message in (({"x": Hostile()}, "calling posix.mkdir"), (loop, "or itself")):
        with zipfile.ZipFile(tool.folder / "a.pt", "w") as archive:
            archive.writestr("a/data.pkl", pickle.dumps(value, protocol))
        assert message in tool.run("judge", "a.pt", "--op", "softmax", status=2).stderr
    (tool.folder / "b.pt").write_bytes(pickle.dumps(Hostile(), protocol))
    assert "bare pickle" in tool.run("judge", "b.pt", "--op", "softmax", status=2).stderr
    assert not (tool.folder / "ran").exists()


def test_a_run_is_not_a_case(tool):
    tool.sweep({"suites": [{"op": "softmax", "kernels": ["fused"], "cases": 1}]})
    assert "tolsweep summary" in tool.run("judge", "run.h5", status=2).stderr


def assert_damage_is_survived(tool, name, rounds=60):
    """Flips bytes of each entry and of the archive around them. Any answer but a crash will do."""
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
        done = tool.run("judge", "bad", "--op", "softmax", status=(0, 1, 2))
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr


def test_damaged_npz(tool):
    np.savez(tool.folder / "a.npz", x=X[:1, :2], y=X[:1, :2])
    whole = (tool.folder / "a.npz").read_bytes()
    flipped = whole.replace(X[0, 0].tobytes(), X[0, 1].tobytes())
    for contents in (whole[:-30], flipped):
        (tool.folder / "b.npz").write_bytes(contents)
        assert "damaged" in tool.run("judge", "b.npz", "--op", "softmax", status=2).stderr
    assert_damage_is_survived(tool, "a.npz")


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


TORCH_FILES = """
import collections, torch
for name in ("float32", "float16", "bfloat16", "float64", "float8_e4m3fn", "float8_e5m2"):
    dtype = getattr(torch, name)
    x = (torch.arange(24.0) % 5 - 2).to(dtype).view(4, 6).T[1:, ::2]
    torch.save({"x": x, "y": x.float().sum(-1).to(dtype), "op": "sum"}, f"{name}.pt")
torch.manual_seed(0)
x, weight = torch.randn(2, 3, 8), torch.nn.Parameter(torch.randn(1).expand(8))
y = torch.nn.functional.rms_norm(x.double(), [8], weight.double(), 0.5).float()
inputs = collections.OrderedDict(x=x, weight=weight)
nested = {"in": inputs, "out": [y], "eps": 0.5, "shape": x.shape, "step": 2**40, "none": None}
torch.save(nested, "nested.pt")
torch.save(nested, "nested4.pt", pickle_protocol=4)
torch.save((x, x.double().softmax(-1).float()), "tuple.pt")
torch.save({"x": x[0, :1, :2].clone(), "y": torch.ones(1, 2)}, "small.pt")
torch.save({"x": x._neg_view(), "y": x}, "negated.pt")
torch.save(torch.nn.Linear(2, 2), "module.pt")
torch.save({"x": x}, "legacy.pt", _use_new_zipfile_serialization=False)
"""


def test_files_of_torch(tool):
    write_with(tool, ["torch"], TORCH_FILES)
    names = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "float64": "f64"}
    for file, dtype in {**names, "float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2"}.items():
        assert share_exact(tool, f"{file}.pt") == (dtype, 1)
    maps = ["--map=x=in.x", "--map=weight=in.weight", "--map=y=out.0"]
    for file in ("nested.pt", "nested4.pt"):
        assert share_exact(tool, file, "--op", "rms_norm", *maps) == ("f32", 1)
    assert share_exact(tool, "tuple.pt", "--op=softmax", "--map=x=0", "--map=y=1") == ("f32", 1)
    refusals = {"negated": "negated", "module": "never runs", "legacy": "bare pickle"}
    for file, message in refusals.items():
        assert message in tool.run("judge", f"{file}.pt", "--op", "softmax", status=2).stderr
    assert_damage_is_survived(tool, "small.pt")
