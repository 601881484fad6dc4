"""Fixtures for the tests that run the built command."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SKIPPED = 77  # the exit status that CTest reports as a skip
ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TOLSWEEP_BUILD", ROOT / "build")).resolve()

# Tests in every folder use the helpers in providers/.
sys.path.append(str(ROOT / "tests" / "kernels"))


class Tool:
    """Runs tolsweep in one test's own folder."""

    root = ROOT
    build = BUILD
    path = BUILD / "bin" / "tolsweep"

    def __init__(self, folder):
        self.folder = folder

    def command(self, *args, ranks=None):
        launcher = []
        if ranks:
            mpiexec = os.environ.get("TOLSWEEP_MPIEXEC", "mpiexec")
            launcher = [mpiexec, "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
            # Open MPI leaks, so under ASan only runs with no launcher are checked for leaks.
            launcher += ["-x", "LSAN_OPTIONS=detect_leaks=0"]
        return [*launcher, str(self.path), *map(str, args)]

    def run(self, *args, status=0, ranks=None, env=None):
        """Checks the exit status, which may be a tuple of those that are acceptable."""
        done = subprocess.run(
            self.command(*args, ranks=ranks),
            cwd=self.folder,
            # Otherwise workers would run in the first python3 on PATH, which may have no numpy.
            env={"TOLSWEEP_PYTHON": sys.executable, **os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        wanted = status if isinstance(status, tuple) else (status,)
        assert done.returncode in wanted, f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def ops_with_kernels(self):
        """The built-in ops that have built-in kernels, and a call of PyTorch's."""
        return [op for op in self.json("list")["ops"] if op["kernels"]]

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def unpack(self, folder):
        """Puts the contents of each of a folder's .gz files in the test's own folder."""
        for packed in folder.glob("*.gz"):
            (self.folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))

    def sweep(self, config, *args, output="run.h5", **options):
        """Sweeps a config, given as a dict or as text, and returns the run's path."""
        text = config if isinstance(config, str) else json.dumps(config)
        self.run("sweep", self.write(f"{output}.yaml", text), "-o", output, *args, **options)
        return self.folder / output


@pytest.fixture
def tool(tmp_path):
    return Tool(tmp_path)


@pytest.fixture(scope="module")
def shared_tool(tmp_path_factory):
    """For runs that several tests of a file read."""
    return Tool(tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="session")
def test_data():
    """The folder of data files that are not part of the project."""
    if not os.environ.get("TOLSWEEP_TEST_DATA"):
        pytest.skip("TOLSWEEP_TEST_DATA is not set")
    return (ROOT / os.environ["TOLSWEEP_TEST_DATA"]).resolve()


def pytest_sessionfinish(session):
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if stats.get("skipped") and not any(stats.get(key) for key in ("passed", "failed", "error")):
        session.exitstatus = SKIPPED
