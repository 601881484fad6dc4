"""The layout: each folder includes only from those before it."""

import re

LAYERS = ["core", "kernels", "analysis", "sweep", "fuzz", "cli"]


def includes_under(root, folder):
    for path in (root / folder).rglob("*"):
        if path.suffix in (".c", ".h", ".cu", ".cuh", ".cc", ".cpp"):
            for target in re.findall(r'^#include "([^"]+/[^"]+)"', path.read_text(), re.MULTILINE):
                yield path.relative_to(root), target


def test_includes_go_one_way(tool):
    for depth, layer in enumerate(LAYERS):
        found = list(includes_under(tool.root, layer))
        assert found
        later = tuple(f"{name}/" for name in LAYERS[depth + 1 :])
        assert [pair for pair in found if pair[1].startswith(later)] == []


def test_no_kernel_shares_code_with_a_reference(tool):
    for path, target in includes_under(tool.root, "kernels"):
        if path.parts[1] == "ops":
            assert target.startswith(("core/", "kernels/ops/", "kernels/operands.h")), path
        else:
            assert not target.startswith("kernels/ops/"), path
