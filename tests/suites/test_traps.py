"""No false accusation, and no false promise."""

import pytest
from sweeping import Suite, is_plausible


@pytest.fixture(scope="module")
def traps(shared_tool):
    suite = Suite(shared_tool, "traps")
    # A cache from plain pytest must be neither read nor replaced.
    suite.pytest(suite.file, "-p", "no:cacheprovider")
    suite.cache = {p: p.read_bytes() for p in shared_tool.folder.rglob("test_*.pyc")}
    suite.sweep(200, status=1)
    return suite


def test_each_line_gets_its_state(traps):
    assert traps.found() == traps.marks()


def test_no_cache_holds_rewritten_code(traps):
    caches = {path: path.read_bytes() for path in traps.tool.folder.rglob("*.pyc")}
    assert traps.cache.items() <= caches.items()
    assert not any(b"_tolsweep_" in contents for contents in caches.values())


def test_only_sound_assertions_get_a_tolerance(traps):
    for row in traps.answer["assertions"]:
        if row["state"] != "swept" or row["heavy_tail"] or row["broken"]:
            assert row["recommended"] is None, row
    exact = traps.row("test_exact")
    assert exact["exact"] and exact["recommended"] is None


def test_flaky_trials_fail_in_plain_pytest(traps):
    rows = [row for row in traps.answer["assertions"] if row["flaky"]]
    for command in {row["failure"]["replay"] for row in rows}:
        assert "1 failed" in traps.shell(command).stdout, command


def test_a_heavy_tail_replays(traps):
    assert "1 failed" in traps.shell(traps.row("test_heavy_tail")["heavy_tail"]["replay"]).stdout


def test_vacuous_assertions_pass_a_kernel_of_zeros(traps, monkeypatch):
    monkeypatch.setenv("KERNEL_GAIN", "0")
    assert "1 passed" in traps.pytest(f"{traps.file}::test_vacuous").stdout


def test_later_assertions_see_the_hard_trials(traps):
    first, second = traps.rows("test_several_assertions")
    assert first["trials"] == second["trials"] == 200
    assert is_plausible(first, 0.5) and is_plausible(second, 0.2)


def test_a_site_counts_the_trials_that_reach_it(traps):
    row = traps.row("test_closeness_that_steers")
    assert is_plausible({"trials": 200, "failures": row["trials"]}, 0.5)


def test_a_loop_is_one_sample_for_each_tolerance(traps):
    tight, loose = sorted(traps.rows("test_loop"), key=lambda row: row["atol"])
    assert tight["trials"] == 200 and is_plausible(tight, 1 - 0.9**2)
    assert (loose["atol"], loose["failures"]) == (0.01, 0)


def test_an_expected_failure_has_its_rate(traps):
    assert is_plausible(traps.row("test_expected_failure"), 0.8)


def test_a_test_that_fails_as_written_is_still_swept(traps):
    assert is_plausible(traps.row("test_fails_as_written"), 0.2)


def test_what_no_trial_changes_is_told(traps):
    notes = " ".join(traps.answer["notes"])
    assert "drawn on import" in notes and "set in test_traps.py" in notes
    assert "Skipped: 1 test" in notes
    unsteady = [test["test"] for test in traps.answer["tests"] if not test["deterministic"]]
    assert unsteady == ["test_traps.py::test_not_deterministic"]


def test_data_from_import_with_no_seed_gets_no_promise(tool):
    suite = Suite(tool, "spellings")
    suite.path.write_text(suite.path.read_text() + "\nWEIGHTS = np.random.rand(4)\n")
    suite.sweep(50, select=["-k", "test_literal"])
    assert "on import" in suite.row("test_literal")["why_not_recommended"]
    assert "on import with no seed" in " ".join(suite.answer["notes"])


def test_other_plugins(tool, monkeypatch):
    monkeypatch.delenv("TOLSWEEP_TEST_NEEDS_LIBRARIES", raising=False)  # these are not among them
    suite = Suite(tool, "plugins", "hypothesis", "pytest_cov", "pytest_rerunfailures")
    suite.sweep(20, select=["--cov=.", "--cov-report=html"], status=1)
    assert suite.found() == suite.marks()
    assert all(test["deterministic"] for test in suite.answer["tests"])
    assert not (tool.folder / "htmlcov").exists()
    assert "1 failed" in suite.shell(suite.row("test_with_reruns")["failure"]["replay"]).stdout
