"""Which nvcc the build picks. Each stand-in fails, so that the warning names it."""

import os
import shutil
import subprocess

import pytest


@pytest.mark.parametrize(
    ("variable", "value"),
    [("CUDACXX", "bin/nvcc"), ("CUDA_HOME", ""), ("PATH", "bin")],
)
def test_the_environment_chooses_nvcc(tool, variable, value):
    toolkit = tool.folder / "toolkit"
    (toolkit / "bin").mkdir(parents=True)
    (toolkit / "bin" / "nvcc").symlink_to(shutil.which("false"))
    tool.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(trial NONE)\n"
        f'include("{tool.root}/cmake/Cuda.cmake")\n',
    )
    env = {"PATH": os.environ["PATH"], variable: str(toolkit / value)}
    if variable == "PATH":
        env["PATH"] += f":{os.environ['PATH']}"
    done = subprocess.run(
        ["cmake", "-B", "build"],
        cwd=tool.folder,
        env=env,
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"{toolkit}/bin/nvcc does not work" in " ".join(done.stderr.split())
