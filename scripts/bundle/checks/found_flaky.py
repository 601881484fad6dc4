"""Reads what `tolsweep pytest --json` said of reseeded.py, and fails unless that is right."""

import json
import sys

answer = json.load(sys.stdin)
found = {
    row["test"].rpartition("::")[2]: (row["state"], 0 < row["failures"] < row["trials"])
    for row in answer["assertions"]
}
print(answer["text"])
sys.exit(found != {"test_sound": ("swept", False), "test_flaky": ("swept", True)})
