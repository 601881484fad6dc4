"""The lists of ops that are written out, each of which must grow with the table."""

import re

from analysis import test_false_alarms


def test_no_list_lacks_an_op(tool):
    ops = {op["name"] for op in tool.ops_with_kernels()}
    config = (tool.root / "configs" / "every-op.yaml").read_text()
    assert set(re.findall(r"\bop: (\w+)", config)) == ops
    assert set(test_false_alarms.OPS) == ops
    page = (tool.root / "docs" / "ops.md").read_text()
    first_cells = " ".join(re.findall(r"^\|([^|]*)", page, re.MULTILINE))
    assert {op["name"] for op in tool.json("list")["ops"]} <= set(
        re.findall(r"`(\w+)`", first_cells)
    )
