"""What tolsweep runs, by its path, with a socket as the standard input."""

import os
import sys

if __name__ == "__main__":
    if sys.hexversion < 0x030900F0:
        sys.exit("tolsweep needs Python 3.9 or later; set TOLSWEEP_PYTHON to such an interpreter")
    # The package that came with the command, whatever other copy the interpreter may have.
    here = os.path.dirname(os.path.abspath(__file__))
    others = [folder for folder in sys.path if folder != os.path.realpath(here)]
    sys.path[:] = [os.path.dirname(os.path.dirname(here)), *others]

    from tolsweep.loader.serve import serve

    serve(os.path.join(os.path.dirname(sys.path[0]), "tolsweep-python-worker.so"))
