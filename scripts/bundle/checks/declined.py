"""Reads `tolsweep summary --json`, and names each kernel that declined all of a suite's cases."""

import json
import sys

rows = json.load(sys.stdin)["kernels"]
idle = [row for row in rows if row["verdicts"]["unsupported"] == row["cases"]]
print(", ".join(f"{row['suite']} ({row['kernel']}, {row['dtype']})" for row in idle))
