"""MPI is loaded only under a launcher, and a launcher that it cannot serve is refused."""

import json
import re
import shutil

import pytest

CONFIG = {"cases": 20, "suites": [{"op": "sum", "kernels": ["fused"]}]}
MODULE = "lib/tolsweep/libtolsweep-mpi.so"
TWO_RANKS = {"OMPI_COMM_WORLD_SIZE": "2"}


def refusal(tool, env):
    """The message of a sweep that must write nothing. Open MPI leaks, which ASan would report."""
    config = tool.write("c.yaml", json.dumps(CONFIG))
    env = env | {"LSAN_OPTIONS": "detect_leaks=0"}
    done = tool.run("sweep", config, "-o", "run.h5", env=env, status=2)
    assert not list(tool.folder.glob("run.h5*"))
    return done.stderr


@pytest.fixture
def without_module(tool):
    """A copy of the command and its worker, with no MPI module beside them."""
    prefix = tool.folder / "prefix"
    for name in ("bin/tolsweep", "lib/tolsweep/tolsweep-worker"):
        (prefix / name).parent.mkdir(parents=True)
        shutil.copy(tool.build / name, prefix / name)
    tool.path = prefix / "bin/tolsweep"
    return prefix


@pytest.mark.parametrize(
    ("env", "loads"),
    [({}, False), ({"OMPI_COMM_WORLD_SIZE": "1"}, False), ({"PMI_SIZE": "2"}, True)],
)
def test_only_several_ranks_load_mpi(tool, env, loads):
    done = tool.run("sweep", "--help", env=env | {"LD_DEBUG": "files"}, status=(0, 2))
    assert ("file=libmpi" in done.stderr) == loads


@pytest.mark.parametrize(
    ("env", "claim"),
    [
        ({"PMI_SIZE": "4", "PMI_RANK": "0"}, "PMI_SIZE says that there are 4 ranks"),
        ({"PMI_ID": "0"}, "PMI_ID says that this is rank 0"),
        # Under these two MPI does start, and finds itself alone.
        ({"SLURM_STEP_NUM_TASKS": "3"}, "SLURM_STEP_NUM_TASKS says that there are 3 ranks"),
        ({"PMIX_RANK": "1"}, "PMIX_RANK says that this is rank 1"),
    ],
)
def test_a_launcher_from_another_mpi_is_refused(tool, env, claim):
    assert re.search(rf"{claim}, but /\S+/libmpi\.so", refusal(tool, env))


def test_a_build_without_mpi_sweeps_alone_and_refuses_a_launcher(tool, without_module):
    assert "this build has no MPI module" in refusal(tool, TWO_RANKS)
    assert tool.sweep(CONFIG).exists()


def test_a_missing_libmpi_is_named(tool, without_module):
    module = (tool.build / MODULE).read_bytes()
    (without_module / MODULE).write_bytes(module.replace(b"libmpi.so", b"libgone.s"))
    message = refusal(tool, TWO_RANKS)
    assert "MPI cannot be loaded: libgone" in message and "Install Open MPI" in message
