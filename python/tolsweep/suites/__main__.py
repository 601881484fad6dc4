"""What tolsweep runs, by its path: `python __main__.py LIBRARY SETTINGS`."""

import importlib.util
import os
import sys

if __name__ == "__main__":
    if sys.hexversion < 0x030900F0:
        sys.exit("tolsweep needs Python 3.9 or later; set TOLSWEEP_PYTHON to such an interpreter")
    here = os.path.dirname(os.path.abspath(__file__))
    own_folder = os.path.dirname(os.path.dirname(here))
    others = [folder for folder in sys.path if folder != os.path.realpath(here)]
    sys.path[:] = others
    is_installed = importlib.util.find_spec("tolsweep") is not None

    # The package that came with the command, whatever other copy the interpreter may have.
    sys.path[:] = [own_folder, *others]
    from tolsweep.suites.start import start

    # The working folder comes first, as it does under `python -m pytest`.
    sys.path[:] = [os.getcwd(), *others]
    start(sys.argv[1], sys.argv[2], None if is_installed else own_folder)
