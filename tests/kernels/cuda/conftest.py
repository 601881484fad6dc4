"""A copy of the built tree whose CUDA module has the stand-in for CUDA's runtime."""

import copy
import shutil
from collections import namedtuple

import pytest

Entry = namedtuple("Entry", "pid card words")


class Machine:
    """The tool on a machine with stand-in cards. stand_in/stand_in.h lists the settings."""

    def __init__(self, tool, tree):
        self.tool = copy.copy(tool)
        self.tool.path = tree / "bin" / "tolsweep"
        self.module = tree / "lib" / "tolsweep" / "libtolsweep-cuda.so"
        self.folder = tool.folder

    def env(self, **settings):
        scene = {"folder": self.folder, "module": self.module, **settings}
        named = {f"STAND_IN_{name.upper()}": str(value) for name, value in scene.items()}
        return {"CUDA_VISIBLE_DEVICES": "0,1,2,3", **named}

    def log(self):
        rows = [line.split() for line in (self.folder / "log").read_text().splitlines()]
        return [Entry(int(pid), int(card), words) for pid, card, *words in rows]

    def count(self, *words):
        return sum(entry.words[: len(words)] == list(words) for entry in self.log())


@pytest.fixture(scope="module")
def stand_in_tree(shared_tool):
    build, tree = shared_tool.build, shared_tool.folder / "tree"
    stand_in = build / "tests" / "kernels" / "cuda" / "libcuda-stand-in.so"
    if not stand_in.exists():
        pytest.skip("needs nvcc 12.8 or later")
    for folder in ("bin", "lib"):
        shutil.copytree(build / folder, tree / folder, symlinks=True)
    shutil.copy(stand_in, tree / "lib" / "tolsweep" / "libtolsweep-cuda.so")
    return tree


@pytest.fixture
def machine(tool, stand_in_tree):
    return Machine(tool, stand_in_tree)
