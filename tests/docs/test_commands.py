"""The manual lists just the commands, flags, variables, config keys and JSON fields there are."""

import json
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ["core", "kernels", "analysis", "cases", "runner", "sweep", "fuzz", "cli", "python"]
# Their keys are data, and no fields.
MAPS = {"verdicts", "element_verdicts", "phase_seconds", "answered", "longest"}


def table(page, heading):
    """The rows, as lists of cells, of the table whose first heading is this."""
    text = (ROOT / "docs" / page).read_text()
    rows = re.search(rf"^\| {re.escape(heading)} \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)[1]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows.splitlines()]


def quoted(*cells):
    return set(re.findall(r"`([^`]+)`", " ".join(cells)))


def fields_in(rows):
    words = {word.split(".")[-1].removesuffix("[]") for row in rows for word in quoted(*row)}
    return {word for word in words if re.fullmatch(r"[a-z]\w*", word)} - {"h5"}


@pytest.fixture(scope="module")
def source():
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*")]
    return "\n".join(path.read_text() for path in files if path.suffix in (".c", ".cu", ".py"))


def test_commands_and_their_flags(tool):
    documented = {}
    for usage, _, own in table("commands.md", "Command | Does"):
        documented[re.search(r"`(\w+)", usage)[1]] = quoted(own)
    for flags, commands, _ in table("commands.md", "Flags"):
        for command in documented if commands == "all" else commands.split(", "):
            documented[command] |= quoted(flags)
    real = {}
    for command in re.findall(r"^  ([a-z]+) +[A-Z]", tool.run("--help").stdout, re.MULTILINE):
        lines = re.findall(
            r"^  (?:(-\w), |    )(--[\w-]+)", tool.run(command, "--help").stdout, re.MULTILINE
        )
        real[command] = {flag for line in lines for flag in line if flag}
    assert documented == real


def test_environment_variables(tool, source):
    read = set(re.findall(r'(?:getenv\(|environ\.get\(|environ\[)"(TOLSWEEP_\w+)', source))
    assert quoted(*(row[0] for row in table("commands.md", "Variable"))) == read
    assert set(re.findall(r"TOLSWEEP_\w+", tool.run("--man-page").stdout)) == read


@pytest.mark.parametrize(
    ("heading", "config", "more"),
    [("Beside `suites`", "qqqq: 1", {"suites"}), ("In a suite", "suites: [{qqqq: 1}]", set())],
)
def test_config_keys(tool, heading, config, more):
    message = tool.run("sweep", tool.write("c.yaml", config), "--dry-run", status=2).stderr
    real = set(message.split("choose from ")[1].strip().split(", "))
    assert quoted(*(row[0] for row in table("config.md", heading))) | more == real


def keys_of(value):
    if isinstance(value, list):
        return set().union(*map(keys_of, value))
    if isinstance(value, dict):
        return set(value).union(*(keys_of(item) for key, item in value.items() if key not in MAPS))
    return set()


def documented_fields(command):
    if command in ("judge", "replay"):
        return fields_in(table("judge.md", "Field"))
    rows = table("commands.md", "Command | Also has")
    own = [row for row in rows if command in re.findall(r"\w+", row[0])]
    return fields_in(table("commands.md", "Anywhere") + own)


@pytest.fixture(scope="module")
def prepared(shared_tool):
    suite = {"op": "softmax", "kernels": ["fused", "planted:dropped-tail"], "rules": ["torch"]}
    suite.update(shape={"rows": 2, "cols": "2..70"}, cases=400)
    config = shared_tool.write("c.yaml", json.dumps({"suites": [suite]}))
    shared_tool.run("sweep", config, "-o", "run.h5")
    shared_tool.run("sweep", config, "-o", "half.h5", "--shard", "0/2")
    case = ["softmax", "rows=4", "cols=69", "-k", "planted:dropped-tail"]
    shared_tool.run("replay", *case, "--save", "case.safetensors", status=1)
    return shared_tool


@pytest.mark.parametrize(
    "line",
    [
        "judge case.safetensors --explain --against fused",
        "replay case.safetensors -k fused",
        "sweep c.yaml -o run.h5",
        "sweep c.yaml --dry-run",
        "summary run.h5",
        "report run.h5 --power 0",
        "diff run.h5",
        "recommend run.h5 --power 5",
        "audit run.h5 --rule torch --power 5",
        "fuzz c.yaml -o found --cases 200",
        "export run.h5 -o rows.csv",
        "merge half.h5 -o merged.h5",
        "list sdpa",
        "selftest",
    ],
)
def test_json_fields_are_documented(prepared, line):
    command, *rest = line.split()
    printed = keys_of(prepared.json(command, *rest, status=(0, 1)))
    assert printed and printed - documented_fields(command) == set()


def test_json_fields_of_a_pytest_run_are_documented(tool):
    test = "import numpy as np\ndef test_it(): assert abs(np.random.rand() * 1e-3 + 1 - 1) < 9e-4"
    env = {"TOLSWEEP_PYTHON": sys.executable}
    tool.run(
        "pytest", "-o", "run.h5", "--trials=60", tool.write("test_it.py", test), env=env, status=1
    )
    printed = keys_of(tool.json("recommend", "run.h5")) | keys_of(
        tool.json("diff", "run.h5", "run.h5")
    )
    section = (ROOT / "docs/pytest-reference.md").read_text().split("## JSON")[1].split("## ")[0]
    assert "why_not_patched" in printed and printed - quoted(section) == set()


def test_documented_fields_exist(source):
    """Some come only from rare inputs, so they are looked for in the source."""
    rows = table("commands.md", "Anywhere") + table("commands.md", "Command | Also has")
    fields = fields_in(rows + table("judge.md", "Field"))
    assert [field for field in fields if f'"{field}"' not in source] == []
