"""The examples, run as a user would: copied out of the tree, against an install that was moved."""

import os
import shutil
import subprocess

import pytest
from outcomes import python_with, rows


def shell(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(shared_tool):
    shell("cmake", "--install", shared_tool.build, "--prefix", shared_tool.folder / "first")
    return (shared_tool.folder / "first").rename(shared_tool.folder / "moved")


@pytest.fixture
def tool(tool, prefix):
    tool.path = prefix / "bin" / "tolsweep"
    return tool


def copy_example(tool, prefix, name):
    return shutil.copytree(prefix / "share" / "tolsweep" / "examples" / name, tool.folder / name)


def assert_recommends(tool, config, cases, env=None):
    tool.run("sweep", config, "-o", "run.h5", "--cases", cases, "--jobs", 1, env=env)
    results = rows(tool.folder / "run.h5")
    assert len(results) >= cases and {row.verdict for row in results} == {"ok"}
    advice = tool.json("recommend", "run.h5")["recommendations"]
    assert advice and all(row["atol"] + row["rtol"] > 0 for row in advice)


def test_plugins_build_with_cmake(tool, prefix):
    folder = copy_example(tool, prefix, "plugin")
    shell("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    shell("cmake", "--build", folder / "build")
    assert_recommends(tool, "plugin/sweep.yaml", 400)
    if shutil.which("nvcc"):
        done = tool.run("sweep", "plugin/sweep-cuda.yaml", "-o", "cuda.h5", status=2)
        assert "it is a CUDA kernel; add --device cuda" in done.stderr


def test_a_plugin_builds_with_pkg_config(tool, prefix):
    if not shutil.which("pkg-config"):
        pytest.skip("there is no pkg-config")
    folder = copy_example(tool, prefix, "plugin")
    (folder / "build").mkdir()
    env = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = shell("pkg-config", "--cflags", "tolsweep", env=env).split()
    output = ("-o", "build/libsoftmax.so", "-lm")
    shell("cc", "-O2", "-shared", "-fPIC", *flags, "softmax.c", *output, cwd=folder)
    assert_recommends(tool, "plugin/sweep.yaml", 400)


@pytest.mark.parametrize(
    ("name", "modules"),
    [
        ("numpy", ["numpy"]),
        ("torch", ["torch"]),
        ("triton", ["torch", "triton"]),
        ("jax", ["jax"]),
    ],
)
def test_python_examples(tool, prefix, name, modules):
    env = {**python_with(*modules), "TRITON_INTERPRET": "1", "JAX_PLATFORMS": "cpu"}
    copy_example(tool, prefix, name)
    assert_recommends(tool, f"{name}/sweep.yaml", 200, env)


@pytest.mark.parametrize(("dtype", "warnings"), [("bf16", 1), ("f16", 0)])
def test_bf16_in_tritons_interpreter_is_warned_of(tool, dtype, warnings):
    env = {**python_with("torch", "triton"), "TRITON_INTERPRET": "1"}
    kernel = f"torch:{tool.root}/examples/triton/softmax.py:softmax"
    case = f"softmax dtype={dtype} rows=1 cols=8"
    done = tool.run("replay", case, "--kernel", kernel, env=env, status=(0, 1))
    assert done.stderr.count("warning: Triton's interpreter") == warnings
