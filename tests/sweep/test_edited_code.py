"""No command takes results of old code for results of new code."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from analysis.forgery import manifest_of

ENV = {"TOLSWEEP_PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": ""}
FACTOR = "FACTOR = 1.0\n"
NATIVE = "double factor(void) { return 1.0; }\n"
PLUGIN = """#include <tolsweep/kernel.h>
double factor(void);
TS_KERNEL(total) {
    const ts_tensor *x = &call->inputs[0];
    *(float *)call->outputs[0].data = (float)(factor() * *(const float *)x->data);
    return TS_DONE;
}
"""
LOADED = "f = ctypes.CDLL({}).factor; f.restype = ctypes.c_double; FACTOR = f()"
BUILT = (
    "built = tempfile.mkdtemp() + '/f.so'; "
    "subprocess.run(['cc', '-shared', '-fPIC', 'factor.c', '-o', built]); "
    f"{LOADED.format('built')}; shutil.rmtree(os.path.dirname(built))"
)

# What a kernel runs to get its FACTOR, and the file that the edit changes.
ROUTES = {
    "module": ("from mylib.impl import FACTOR", "mylib/impl.py"),
    "exec": ("FACTOR = runpy.run_path('mylib/impl.py')['FACTOR']", "mylib/impl.py"),
    "library": (LOADED.format("'./libfactor.so'"), "libfactor.so"),
    "compiled": (BUILT, "factor.c"),
    "header": (BUILT.replace("factor.c", "including.c"), "factor.h"),
    "made": (
        "subprocess.run(['make', '-sB', f'{os.getpid()}.so']); "
        + LOADED.format("f'./{os.getpid()}.so'")
        + "; os.remove(f'{os.getpid()}.so')",
        "factor.c",
    ),
    "linked": (LOADED.format("'./current/libfactor.so'"), "current/libfactor.so"),
    "zipped": ("sys.path.append('impl.zip'); from impl import FACTOR", "impl.zip"),
    "added to the path": ("sys.path.insert(0, 'mylib'); from impl import FACTOR", "mylib/impl.py"),
}


def build(tool, *arguments):
    subprocess.run(["cc", "-shared", "-fPIC", *map(str, arguments)], cwd=tool.folder, check=True)


def set_factor(tool, value):
    """The Python file keeps its size and its time, which is all that cached bytecode looks at."""
    module = tool.folder / "mylib/impl.py"
    module.parent.mkdir(exist_ok=True)
    before = module.stat() if module.exists() else None
    module.write_text(FACTOR.replace("1.0", value))
    if before:
        os.utime(module, ns=(before.st_atime_ns, before.st_mtime_ns))
    build(tool, tool.write("factor.c", NATIVE.replace("1.0", value)), "-o", "libfactor.so")
    tool.write("factor.h", NATIVE.replace("1.0", value))
    tool.write("including.c", '#include "factor.h"\n')
    tool.write("Makefile", "%.so:\n\tcc -shared -fPIC factor.c -o $@\n")
    with zipfile.ZipFile(tool.folder / "impl.zip", "w") as archive:
        archive.write(module, "impl.py")
    (tool.folder / value).mkdir(exist_ok=True)
    shutil.copy(tool.folder / "libfactor.so", tool.folder / value)
    (tool.folder / "current").unlink(missing_ok=True)
    (tool.folder / "current").symlink_to(value)


def configure(tool, kernel="numpy:mine.py:total"):
    suite = {"op": "sum", "kernels": [kernel], "shape": {"rows": 1, "cols": 1}, "cases": 20}
    suite.update(dtype="f32", layout="contiguous", inputs="uniform(1,2)")
    return tool.write("c.yaml", json.dumps({"suites": [suite]}))


def write_kernel(tool, statement, lazily):
    head = "import ctypes, functools, os, runpy, shutil, subprocess, sys, tempfile\n"
    getter = f"@functools.cache\ndef factor():\n    {statement}\n    return FACTOR\n"
    kernel = "def total(x):\n    return x.sum(-1) * x.dtype.type(factor())\n"
    tool.write("mine.py", head + getter + ("" if lazily else "factor()\n") + kernel)
    return configure(tool)


def start_afresh(tool, refusal, **options):
    """Runs the command that a refusal ends with."""
    name, *arguments = shlex.split(refusal.stderr.splitlines()[-1])
    assert name == "tolsweep"
    return tool.json(*arguments, **{"env": ENV, **options})


@pytest.mark.parametrize("lazily", [False, True], ids=["at import", "in a call"])
@pytest.mark.parametrize("route", ROUTES)
def test_a_sweep_names_the_edit_and_gives_the_command_that_starts_afresh(tool, route, lazily):
    statement, edited = ROUTES[route]
    set_factor(tool, "1.0")
    sweep = ("sweep", write_kernel(tool, statement, lazily), "-o", "run.h5")
    assert tool.json(*sweep, env=ENV)["verdicts"]["ok"] == 20
    assert tool.json(*sweep, "--replace-stale", env=ENV)["resumed"] == 20
    before = (tool.folder / "run.h5").read_bytes()
    set_factor(tool, "1.5")
    refusal = tool.run(*sweep, env=ENV, status=2)
    assert f"{edited} has changed" in refusal.stderr
    assert (tool.folder / "run.h5").read_bytes() == before
    assert start_afresh(tool, refusal)["verdicts"]["bug"] == 20
    assert tool.json(*sweep, env=ENV)["resumed"] == 20


def test_a_library_that_a_plugin_links(tool):
    set_factor(tool, "1.0")
    headers = f"-I{tool.root}/core/include"
    build(
        tool, headers, tool.write("p.c", PLUGIN), "-L.", "-lfactor", "-Wl,-rpath,$ORIGIN", "-op.so"
    )
    sweep = ("sweep", configure(tool, "plugin:p.so:total"), "-o", "run.h5")
    tool.run(*sweep)
    set_factor(tool, "1.5")
    assert "libfactor.so has changed" in tool.run(*sweep, status=2).stderr
    assert tool.json(*sweep, "--mix-builds", "--cases", 30)["verdicts"]["bug"] == 10


def test_a_library_whose_first_call_crashed(tool):
    build(
        tool,
        tool.write("f.c", "double factor(void) { return *(volatile double *)0; }"),
        "-olibfactor.so",
    )
    sweep = ("sweep", write_kernel(tool, ROUTES["library"][0], True), "-o", "run.h5", "--cases", 2)
    assert tool.json(*sweep, env=ENV, status=3)["verdicts"]["crash"] == 2
    set_factor(tool, "1.0")
    assert "libfactor.so has changed" in tool.run(*sweep, env=ENV, status=2).stderr


def install(site, version, factor):
    for old in site.glob("*.dist-info"):
        old.rename(site / "old")
    (site / "speedy").mkdir(parents=True, exist_ok=True)
    (site / "speedy/__init__.py").write_text(f"FACTOR = {factor}\n")
    (site / f"Fast_Math-{version}.dist-info").mkdir()
    (site / f"Fast_Math-{version}.dist-info/RECORD").write_text(
        f"speedy/__init__.py,sha256={factor},13\n"
    )


@pytest.mark.parametrize("lazily", [False, True], ids=["at import", "in a call"])
@pytest.mark.parametrize("change", ["upgraded", "reinstalled", "edited", "another environment"])
def test_an_installed_package(tool, change, lazily):
    site = tool.folder / "env/site-packages"
    install(site, "1.0", "1.0")
    sweep = ("sweep", write_kernel(tool, "from speedy import FACTOR", lazily), "-o", "run.h5")
    tool.run(*sweep, env={**ENV, "PYTHONPATH": str(site)})
    tool.run(*sweep, env={**ENV, "PYTHONPATH": str(site)})
    if change == "edited":
        (site / "speedy/__init__.py").write_text("FACTOR = 1.25\n")
    else:
        site = tool.folder / "other/site-packages" if change == "another environment" else site
        install(site, "1.0" if change == "reinstalled" else "2.0", "1.25")
    refusal = tool.run(*sweep, env={**ENV, "PYTHONPATH": str(site)}, status=2)
    assert "fast_math was 1.0" in refusal.stderr


def test_a_module_that_can_now_be_imported(tool):
    statement = "FACTOR = __import__('extra').FACTOR if os.path.exists('extra.py') else 1"
    sweep = ("sweep", write_kernel(tool, statement, False), "-o", "run.h5")
    tool.run(*sweep, env=ENV)
    tool.write("extra.py", "FACTOR = 2")
    assert "now imports extra.py" in tool.run(*sweep, env=ENV, status=2).stderr


OPTIONAL = "try:\n        from speedy import FACTOR\n    except ImportError:\n        FACTOR = 1"


@pytest.mark.parametrize("lazily", [False, True], ids=["at import", "in a call"])
@pytest.mark.parametrize("was", ["missing", "installed"])
def test_a_module_that_appears_or_hides_another(tool, was, lazily):
    site = tool.folder / "site-packages"
    if was == "installed":
        install(site, "1.0", "1.0")
    env = {**ENV, "PYTHONPATH": str(site)}
    sweep = ("sweep", write_kernel(tool, OPTIONAL, lazily), "--shard")
    for _ in range(2):
        tool.run(*sweep, "0/2", "-o", "old.h5", env=env)
    tool.write("speedy.py", "FACTOR = 2")
    change = f"speedy was {was}, and is now local"
    assert change in tool.run(*sweep, "0/2", "-o", "old.h5", env=env, status=2).stderr
    tool.run(*sweep, "1/2", "-o", "new.h5", env=env)
    assert change in tool.run("merge", "old.h5", "new.h5", "-o", "run.h5", status=2).stderr


@pytest.mark.parametrize(
    "statement",
    [
        "os.path.exists('made.py') or open('made.py', 'w').write('FACTOR = 1'); "
        "from made import FACTOR",
        "os.system('cc -shared -fPIC factor.c -o mine.so'); " + LOADED.format("'./mine.so'"),
    ],
    ids=["a generated module", "a library with the kernel's own name"],
)
def test_what_a_kernel_makes_for_itself_is_no_change(tool, statement):
    set_factor(tool, "1.0")
    sweep = ("sweep", write_kernel(tool, statement, False), "-o", "run.h5", "--jobs", 1)
    tool.run(*sweep, env=ENV)
    assert tool.json(*sweep, env=ENV)["resumed"] == 20


def test_asking_for_fewer_cases_discards_nothing(tool):
    sweep = ("sweep", configure(tool, "fused"), "-o", "run.h5", "--replace-stale")
    tool.run(*sweep, "--cases", 50)
    assert "a run of 50 cases" in tool.run(*sweep, status=2).stderr
    assert tool.json("summary", "run.h5")["cases"] == 50


def test_a_touched_or_moved_project_is_the_same_code(tool):
    set_factor(tool, "1.0")
    tool.run("sweep", write_kernel(tool, ROUTES["module"][0], True), "-o", "run.h5", env=ENV)
    subprocess.run("mkdir new && cp -r c.yaml mine.py mylib new", shell=True, cwd=tool.folder)
    (tool.folder / "mylib/impl.py").unlink()
    assert tool.json("sweep", "new/c.yaml", "-o", "run.h5", env=ENV)["resumed"] == 20
    assert (
        "impl.py is gone" in tool.run("sweep", "c.yaml", "-o", "run.h5", env=ENV, status=2).stderr
    )


def test_an_edit_during_a_run_stops_it_and_mixes_nothing(tool):
    set_factor(tool, "1.0")
    tool.write(
        "mine.py",
        "import os, pathlib\nfrom mylib.impl import FACTOR\ncalls = []\n"
        "def total(x):\n    calls.append(x)\n    if len(calls) == 300:\n"
        "        pathlib.Path('mylib/impl.py').write_text('FACTOR = 1.25')\n        os.abort()\n"
        "    return x.sum(-1) * x.dtype.type(FACTOR)\n",
    )
    flags = ("-o", "run.h5", "--cases", 1000, "--jobs", 1)
    done = tool.run("sweep", configure(tool), *flags, env=ENV, status=2)
    assert "changed during the run: mylib/impl.py has changed" in done.stderr
    assert "bug" not in tool.run("export", "run.h5", status=(0, 3)).stdout


def test_merge_mixes_no_old_shard_with_new(tool):
    set_factor(tool, "1.0")
    config = write_kernel(tool, ROUTES["module"][0], True)

    def shard(number, *flags):
        tool.run("sweep", config, "--shard", f"{number}/2", "-o", f"{number}.h5", *flags, env=ENV)

    shard(0)
    tool.run("merge", "0.h5", "-o", "run.h5")
    set_factor(tool, "1.5")
    shard(1)
    merge = ("merge", "0.h5", "1.h5", "-o", "run.h5")
    assert "impl.py has changed" in tool.run(*merge, "--replace-stale", status=2).stderr
    shard(0, "--replace-stale")
    assert start_afresh(tool, tool.run(*merge, status=2))["complete"]
    assert tool.json("summary", "run.h5", status=1)["kernels"][0]["verdicts"]["bug"] == 20


def test_ranks_with_different_code_are_refused(tool):
    for rank in "01":
        (tool.folder / rank).mkdir()
        tool.write(f"{rank}/impl.py", f"FACTOR = 1.{rank}")
    config = write_kernel(tool, "from impl import FACTOR", False)
    script = f'PYTHONPATH=$OMPI_COMM_WORLD_RANK exec "$0" sweep {config} -o run.h5'
    command = [*tool.command(ranks=2)[:-1], "sh", "-c", script, tool.path]
    done = subprocess.run(
        command, cwd=tool.folder, env=os.environ | ENV, capture_output=True, text=True, check=False
    )
    assert done.returncode == 2 and "has other code than rank 0: 1/impl.py differs" in done.stderr


@pytest.mark.parametrize("lazily", [False, True], ids=["at import", "in a call"])
def test_a_run_that_lists_no_code_is_stale_once_a_loaded_file_is_newer(tool, lazily):
    set_factor(tool, "1.0")
    sweep = ("sweep", write_kernel(tool, ROUTES["module"][0], lazily), "-o")
    tool.run(*sweep, "old.h5", env=ENV)
    with h5py.File(tool.folder / "old.h5", "r+") as run, manifest_of(run) as manifest:
        del manifest["code"], manifest["unlisted_at"]
    assert tool.json(*sweep, "old.h5", env=ENV)["resumed"] == 20
    tool.write("mylib/impl.py", "FACTOR = 1.25")
    tool.run(*sweep, "new.h5", env=ENV)
    tool.run("merge", "old.h5", "-o", "merged.h5")
    for command in (
        (*sweep, "old.h5", "--cases", 30),
        (*sweep, "merged.h5", "--cases", 30),
        ("merge", "old.h5", "new.h5", "-o", "both.h5"),
    ):
        assert "mylib/impl.py is newer" in tool.run(*command, env=ENV, status=2).stderr


def test_replace_stale_replaces_another_config_but_no_other_file(tool):
    run = tool.sweep({"suites": [{"op": "softmax", "kernels": ["fused"], "cases": 5}]})
    run.chmod(0o640)
    sweep = ("sweep", configure(tool, "fused"), "-o")
    assert start_afresh(tool, tool.run(*sweep, run, status=2))["cases"] == 20
    assert run.stat().st_mode & 0o777 == 0o640
    with h5py.File(tool.folder / "weights.h5", "w") as weights:
        weights["w"] = np.ones(3)
    tool.run(*sweep, "weights.h5", "--replace-stale", status=2)
    assert h5py.is_hdf5(tool.folder / "weights.h5")


@pytest.mark.parametrize("lazily", [False, True], ids=["at import", "in a call"])
def test_a_search_notices_an_edit(tool, lazily):
    set_factor(tool, "1.0")
    fuzz = ("fuzz", write_kernel(tool, ROUTES["module"][0], lazily), "-o", "found", "--cases", 20)
    assert not tool.json(*fuzz, env=ENV)["findings"]
    set_factor(tool, "1.5")
    refusal = tool.run(*fuzz, env=ENV, status=2)
    assert "mylib/impl.py has changed" in refusal.stderr
    assert start_afresh(tool, refusal, status=1)["findings"]
    notes = tool.folder / "found/notes.txt"
    notes.write_text("mine")
    set_factor(tool, "1.0")
    assert not tool.json(*fuzz, "--replace-stale", env=ENV)["findings"]
    assert notes.exists() and not list(notes.parent.glob("finding-*"))
