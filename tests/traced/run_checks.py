"""usage: run_checks.py MODULE.FUNCTION ...    Prints each one's traceback, or null, as JSON."""

import importlib
import json
import sys
import traceback

import torch


def failure_of(check):
    module, name = check.split(".")
    torch.manual_seed(0)
    try:
        getattr(importlib.import_module(module), name)()
    except Exception:
        return traceback.format_exc()
    return None


print(json.dumps({check: failure_of(check) for check in sys.argv[1:]}))
