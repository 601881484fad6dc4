"""A test that crashes, exits or hangs under `tolsweep pytest` costs one result."""

import json

from driving import (
    PREAMBLE,
    TRIALS,
    assert_all_end,
    environment,  # noqa: F401
    outcomes_of,
    sweep,
)

LOSSES = """
@pytest.fixture
def bad_start():
    is_unlucky() and crash()

@pytest.fixture
def bad_end():
    yield
    is_unlucky() and crash()

def test_as_written():
    is_as_written() and crash()
    measure()

def test_os_exit():
    is_unlucky() and os._exit(0)

def test_pytest_exit():
    is_unlucky() and pytest.exit("enough")

def test_fixture_start(bad_start):
    measure()

def test_fixture_end(bad_end):
    measure()

def test_between():
    measure()

def test_last():
    measure()
    is_unlucky() and crash()
"""


def assert_only_losses(path, trials, losses):
    """`losses` gives some tests' lost trial and its verdict."""
    outcomes = outcomes_of(path)
    passes = dict.fromkeys(range(trials + 1), "ok")
    assert losses.keys() < outcomes.keys()
    assert outcomes == {name: passes | losses.get(name, {}) for name in outcomes}


def test_a_crash_or_an_exit_costs_one_result(tool):
    tool.write("test_lost.py", PREAMBLE + LOSSES)
    sweep(tool, tests=["test_lost.py"], trials=3, status=1)
    unlucky = ["os_exit", "pytest_exit", "fixture_start", "fixture_end", "last"]
    losses = {f"test_{name}": {1: "crash"} for name in unlucky}
    assert_only_losses(tool.folder / "run.h5", 3, {"test_as_written": {0: "crash"}, **losses})


def test_a_hang_costs_one_result_and_its_children_end(tool):
    hang = """
def test_hang():
    if is_unlucky():
        child = os.fork()
        child and pathlib.Path("pids").write_text(f"{os.getpid()} {child}")
        time.sleep(600)
"""
    tool.write("test_hang.py", PREAMBLE + hang)
    sweep(tool, "--timeout", "2s", tests=["test_hang.py"], trials=2, status=1)
    assert_only_losses(tool.folder / "run.h5", 2, {"test_hang": {1: "timeout"}})
    assert_all_end((tool.folder / "pids").read_text().split())


def test_a_test_that_hangs_under_every_other_seed_is_dropped(tool):
    test = "def test_hang():\n    is_as_written() or time.sleep(600)\n"
    tool.write("test_hang.py", PREAMBLE + test)
    sweep(tool, "--timeout", "1s", tests=["test_hang.py"], trials=8)
    outcomes = outcomes_of(tool.folder / "run.h5")
    assert outcomes["test_hang"] == {0: "ok", **dict.fromkeys(range(1, 6), "timeout")}
    assert len(outcomes["test_first"]) == 9


# It fails for what ran before it. Its first replay is killed, as if from outside.
KILLED_ALONE = """
calls = []

def test_leak():
    calls.append(draw())
    if len(calls) == 1 and not is_as_written() and not os.path.exists("killed"):
        pathlib.Path("killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    assert len(calls) != 2
"""


def test_a_replay_that_is_killed_confirms_no_failure(tool):
    tool.write("test_leak.py", PREAMBLE + KILLED_ALONE)
    one_thread = {"OPENBLAS_NUM_THREADS": "1"}  # so that a replay is a fork
    done = sweep(tool, "--json", tests=["test_leak.py"], trials=2, env=one_thread)
    states = {row["state"] for row in json.loads(done.stdout)["assertions"] if row["failures"]}
    assert states == {"leaking"} and (tool.folder / "killed").exists()


def test_a_test_that_is_killed_twice_is_blamed(tool):
    test = "def test_killed():\n    is_unlucky() and os.kill(os.getpid(), signal.SIGKILL)\n"
    tool.write("test_killed.py", PREAMBLE + test)
    sweep(tool, tests=["test_killed.py"], trials=2, status=1)
    assert_only_losses(tool.folder / "run.h5", 2, {"test_killed": {1: "crash"}})


def test_tests_that_never_pass_are_dropped(tool):
    tests = "def test_crash():\n    crash()\ndef test_error():\n    raise KeyError\n"
    tool.write("test_broken.py", PREAMBLE + tests)
    sweep(tool, tests=["test_broken.py"], status=1)
    assert outcomes_of(tool.folder / "run.h5") == {
        "test_first": dict.fromkeys(range(TRIALS + 1), "ok"),
        "test_crash": dict.fromkeys(range(3), "crash"),
        "test_error": dict.fromkeys(range(10), "error"),
    }
