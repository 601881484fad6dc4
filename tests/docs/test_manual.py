"""Runs the manual, from an installed tree that has been moved.

A block that follows a line such as `mine.py`: is a file. In a `console` block, each line that
starts with $ is run, and the lines after it must be in its output, in order. Where PyTorch or numpy
does the arithmetic, the digits depend on the processor, and are not compared.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests" / "kernels" / "providers"))

from outcomes import python_with  # noqa: E402

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:^`([\w.-]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def prefix(shared_tool):
    first = shared_tool.folder / "first"
    install = ["cmake", "--install", shared_tool.build, "--prefix", first]
    subprocess.run(install, check=True, capture_output=True)
    return first.rename(shared_tool.folder / "moved")


def environment(prefix, python):
    return os.environ | {
        "PATH": f"{prefix}/bin:{Path(python).parent}:{os.environ['PATH']}",
        "PYTHONPATH": f"{prefix}/lib/tolsweep/python",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
        "TOLSWEEP_PYTHON": python,
    }


def shell(command, folder, env):
    done = subprocess.run(
        ["bash", "-c", f"exec 2>&1; {command}"],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    allowed = (0, 1) if command.startswith("tolsweep") else (0,)
    assert done.returncode in allowed, f"{command}\n{done.stdout}"
    return done.stdout


def without_numbers(text):
    return re.sub(r"[-+x]?\d[\d.,]*(e[-+]\d+)?%?", "#", text)


def assert_shown(lines, output, plain):
    """Spacing is not compared, since a time can widen a column or move a line break."""
    rest = " ".join(plain(output).split())
    for line in lines:
        words = " ".join(plain(line).split())
        if words not in ("", "..."):
            _, found, rest = rest.partition(words)
            assert found, f"{line!r} is not in:\n{output}"


@each_page([page for page in PAGES if "```console" in page.read_text()])
def test_examples_print_what_is_shown(page, prefix, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    imported = {
        module for name, _, text in blocks if name for module in re.findall(r"import (\w+)", text)
    }
    python = python_with("torch")["TOLSWEEP_PYTHON"] if "torch" in imported else sys.executable
    plain = without_numbers if imported & {"torch", "numpy"} else str
    for folder in ("configs", "scripts", "examples"):
        (tmp_path / folder).symlink_to(prefix / "share" / "tolsweep" / folder)
    for name, language, text in blocks:
        if name:
            (tmp_path / name).write_text(text)
        for step in f"\n{text}".split("\n$ ")[1:] if language == "console" else []:
            command, *lines = step.splitlines()
            assert_shown(lines, shell(command, tmp_path, environment(prefix, python)), plain)


@each_page(PAGES)
def test_flags_exist(page, tool):
    known = re.findall(r"^  ([a-z]+) +[A-Z]", tool.run("--help").stdout, re.MULTILINE)
    for command, rest in re.findall(r"\btolsweep ([a-z]+)([^`|\n]*)", page.read_text()):
        flags = re.findall(r" (--[a-z-]+)", rest) if command in known else []
        if flags:
            assert set(flags) <= set(re.findall(r"--[a-z-]+", tool.run(command, "--help").stdout))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_man_page_has_the_flags(prefix):
    page = (prefix / "share/man/man1/tolsweep.1").read_text().replace("\\&", "").replace("\\-", "-")
    assert ".SS tolsweep recommend" in page
    assert "--confidence" in page


@pytest.mark.parametrize(
    ("words", "choices"),
    [("rec", "recommend"), ("diff --m", "--min-change"), ("fuzz --o", "--output")],
)
def test_completion(prefix, words, choices):
    script = f"""source {prefix}/share/bash-completion/completions/tolsweep
        COMP_WORDS=(tolsweep {words}) COMP_CWORD={len(words.split())}
        _tolsweep tolsweep && echo "${{COMPREPLY[*]}}" """
    assert shell(script, prefix, environment(prefix, sys.executable)).strip() == choices


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("your-kernels.md", {"mine.py", "sweep.yaml"}),
        ("your-kernels.md", {"mine.c", "plugin.yaml"}),
        ("custom-ops.md", {"mine.py", "sweep.yaml"}),
    ],
)
def test_a_first_kernel_takes_at_most_15_lines(page, names):
    blocks = BLOCK.findall((ROOT / "docs" / page).read_text())
    files = [text for name, _, text in blocks if name in names]
    assert len(files) == len(names)
    assert sum(bool(line) for text in files for line in text.splitlines()) <= 15
