#!/usr/bin/env python3
"""Fuzzes a kernel on every op that it has, and runs each finding's standalone script.

For onednn, $DNNL_LIBRARY names the library that the scripts load.
"""

import json
import os
import subprocess
from pathlib import Path

from campaign import TESTS, parser_for, scratch_tool


def main():
    parser = parser_for(__doc__)
    parser.add_argument("kernel", help="such as torch or onednn")
    parser.add_argument("folder", type=Path, help="where the findings stay")
    parser.add_argument("ops", nargs="*")
    parser.add_argument("--time", default="60s", help="for each op")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    python = os.environ.get("TOLSWEEP_PYTHON", "python3")
    with scratch_tool(options) as tool:
        for op in options.ops or [op["name"] for op in tool.ops_with_kernels()]:
            suites = [{"op": op, "kernels": [options.kernel], "timeout": "10s"}]
            config = tool.write("fuzz.yaml", json.dumps({"suites": suites}))
            found = options.folder.resolve() / op
            flags = ["-o", found, "--time", options.time, "--jobs", 1]
            done = tool.run("fuzz", config, *flags, status=(0, 1, 2, 3))
            print(f"{op}: {(done.stdout or done.stderr).splitlines()[0]}", flush=True)
            if done.returncode == 1:
                subprocess.run([python, "-B", TESTS / "fuzz" / "confirm.py", found], check=True)


if __name__ == "__main__":
    main()
