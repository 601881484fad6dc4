"""A search never replaces or deletes a file that is not its own."""

import pytest
from searches import replay_status, run_script, search

KERNEL = "planted:dropped-tail"
NOTES = b"my own work\n"


def dropped_tail(tool, cases, status):
    """The first case is too short to fail."""
    suite = {"dtype": "f32", "shape": {"rows": 1, "cols": [3, 3, 3, 3, 3, 3, 3, 40, 90]}}
    return search(tool, "sum", KERNEL, "--cases", cases, "-j", 1, status=status, **suite)


@pytest.mark.parametrize("ending", [".py", ".safetensors", "-before.safetensors"])
def test_files_that_a_user_adds_are_kept(tool, ending):
    dropped_tail(tool, 1, 0)
    mine = [tool.folder / "found" / f"finding-{number}{ending}" for number in (1, 2, 3)]
    for file in mine:
        file.write_bytes(NOTES)
    (finding,) = dropped_tail(tool, 500, 1)["findings"]
    assert [file.read_bytes() for file in mine] == [NOTES] * 3
    assert replay_status(tool, finding) == 1
    assert "AssertionError: got" in run_script(tool, finding).stderr


def test_a_link_is_not_written_through(tool):
    dropped_tail(tool, 1, 0)
    (tool.folder / "found" / "finding-1.py").symlink_to(tool.folder / "elsewhere.py")
    dropped_tail(tool, 500, 1)
    assert not (tool.folder / "elsewhere.py").exists()


def test_an_edited_script_is_the_users(tool):
    (finding,) = dropped_tail(tool, 500, 1)["findings"]
    edited = (tool.folder / "found" / finding["script"]).read_text().replace("got = ", "got = 1 * ")
    (tool.folder / "found").rename(tool.folder / "earlier")
    dropped_tail(tool, 1, 0)
    (tool.folder / "found" / finding["script"]).write_text(edited)
    (again,) = dropped_tail(tool, 500, 1)["findings"]
    assert (tool.folder / "found" / finding["script"]).read_text() == edited
    assert again["script"] != finding["script"]


def test_a_users_findings_json_stops_the_search(tool):
    dropped_tail(tool, 1, 0)
    tool.write("found/findings.json", '{"mine": true}')
    assert dropped_tail(tool, 500, 2) == {"mine": True}
