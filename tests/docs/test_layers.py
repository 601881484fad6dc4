"""The layout that docs/architecture.md describes: includes go one way."""

import graphlib
import re
from collections import Counter
from pathlib import Path

LAYERS = ["core", "kernels", "analysis", "cases", "runner", "sweep", "fuzz", "cli"]


def sources_under(root, folder):
    for path in (root / folder).rglob("*"):
        if path.suffix in (".c", ".h", ".cu", ".cuh", ".cc", ".cpp"):
            yield path.relative_to(root), path.read_text()


def includes_under(root, folder):
    for path, text in sources_under(root, folder):
        for target in re.findall(r'^#include "([^"]+/[^"]+)"', text, re.MULTILINE):
            yield path, target


def test_includes_go_one_way(tool):
    for depth, layer in enumerate(LAYERS):
        found = list(includes_under(tool.root, layer))
        assert found
        later = tuple(f"{name}/" for name in LAYERS[depth + 1 :])
        assert [pair for pair in found if pair[1].startswith(later)] == []


def test_no_subfolders_form_a_cycle(tool):
    order = graphlib.TopologicalSorter()
    for layer in LAYERS:
        for path, target in includes_under(tool.root, layer):
            if path.parent != Path(target).parent:
                order.add(path.parent, Path(target).parent)
    assert len(list(order.static_order())) > 2 * len(LAYERS)  # a cycle raises, and is named


def test_the_python_library_needs_no_command(tool):
    found = [target for _, target in includes_under(tool.root, "python")]
    assert found and not any(target.startswith(("cli/", "fuzz/", "sweep/")) for target in found)


def test_no_kernel_shares_code_with_a_reference(tool):
    for path, target in includes_under(tool.root, "kernels"):
        if path.parts[1] == "ops":
            assert target.startswith(("core/", "kernels/ops/")), path
        else:
            assert not target.startswith("kernels/ops/"), path


def test_no_type_has_two_definitions(tool):
    names = Counter(
        name
        for layer in LAYERS
        for _, text in sources_under(tool.root, layer)
        for name in re.findall(r"^(?:typedef )?(?:struct|enum) (ts_\w+) \{", text, re.MULTILINE)
    )
    assert names and [name for name, count in names.items() if count > 1] == []


def test_the_files_that_the_architecture_names_exist(tool):
    text = (tool.root / "docs/architecture.md").read_text()
    named = re.findall(rf"`((?:{'|'.join(LAYERS)}|tests)/[a-z_/]+\.\w+)`", text)
    assert named and [name for name in named if not (tool.root / name).exists()] == []
