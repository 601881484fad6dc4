#!/usr/bin/env python3
"""Times examples/large: a plugin whose offset wraps at 2^31 elements, and its twin. Needs 9 GiB."""

import os
import resource
import shutil
import subprocess
import time

import campaign

ROOT = campaign.TESTS.parent
TENSOR_BYTES = 2 * 524300 * 4096 * 2  # x and y


def main():
    with campaign.scratch_tool(campaign.parser_for(__doc__).parse_args()) as tool:
        shutil.copytree(ROOT / "examples" / "large", tool.folder, dirs_exist_ok=True)
        build = [os.environ.get("CC", "cc"), "-O3", "-shared", "-fPIC", f"-I{ROOT}/core/include"]
        subprocess.run(
            [*build, "rms_norm.c", "-o", "rms_norm.so", "-lm"], cwd=tool.folder, check=True
        )
        start = time.monotonic()
        tool.run("sweep", "sweep.yaml", "-o", "run.h5", "--jobs", 1)
        seconds = time.monotonic() - start
        # The judge touches every shared page, so its peak counts the workers' tensors too.
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(tool.run("summary", "run.h5", status=1).stdout)
        verdicts = [row["verdicts"] for row in tool.json("summary", "run.h5", status=1)["kernels"]]
        assert (verdicts[0]["bug"], verdicts[1]["ok"]) == (1, 1), verdicts
        print(f"{seconds:.0f} s, of which {usage.ru_utime + usage.ru_stime:.0f} s on a processor")
        print(f"peak {usage.ru_maxrss / 2**20:.2f} GiB; x and y are {TENSOR_BYTES / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()
