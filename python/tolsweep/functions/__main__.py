"""What tolsweep runs, by its path, to learn a suite's op: `python __main__.py REQUEST`.

The request is JSON, and so is the answer, which goes to descriptor 3.
"""

import json
import os
import sys

_ANSWER = 3

if __name__ == "__main__":
    if sys.hexversion < 0x030900F0:
        sys.exit("tolsweep needs Python 3.9 or later; set TOLSWEEP_PYTHON to such an interpreter")
    os.set_inheritable(_ANSWER, False)
    here = os.path.dirname(os.path.abspath(__file__))
    others = [folder for folder in sys.path if folder != os.path.realpath(here)]
    sys.path[:] = [os.path.dirname(os.path.dirname(here)), *others]
    sys.dont_write_bytecode = True

    from tolsweep.worker.arrays import require
    from tolsweep.worker.errors import Refused

    request = json.loads(sys.argv.pop())
    try:
        require("torch")
        from tolsweep.functions.describe import describe_suite

        answer = describe_suite(request)
    except Refused as refusal:
        answer = {"error": str(refusal)}
    with open(_ANSWER, "w", encoding="utf-8") as pipe:
        json.dump(answer, pipe)
