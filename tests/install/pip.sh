#!/usr/bin/env bash
# Installs the last commit with pip into a new environment, and uses it from outside the checkout.
# It compiles everything and needs a package index, so CTest does not run it.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m venv env
env/bin/pip install --quiet "git+file://$root"
unset TOLSWEEP_PYTHON PYTHONPATH
export PATH=$work/env/bin:$PATH
share=$work/env/share

mpirun --allow-run-as-root --oversubscribe --bind-to none -n 2 \
    tolsweep sweep "$share/tolsweep/configs/quickstart.yaml" --cases 400 -o run.h5
tolsweep recommend run.h5 --format torch
python -c 'import tolsweep; assert tolsweep.load("run.h5").recommend()'

tolsweep sweep "$share/tolsweep/examples/numpy/sweep.yaml" --cases 50 -o numpy.h5
tolsweep summary numpy.h5 >/dev/null

# pytest finds the plugin, and the trial that it replays fails as it did in the sweep.
env/bin/pip install --quiet pytest
cat >test_flaky.py <<'EOF'
import numpy as np

def test_draw():
    np.testing.assert_allclose(np.random.default_rng(0).random(), 0.6, atol=0.4)
EOF
tolsweep pytest -o tests.h5 --trials 40 -- test_flaky.py >answer || test $? = 1
trial=$(grep -oE -- '--tolsweep-trial [0-9]+' answer)
pytest -q test_flaky.py
if grep PYTHONPATH answer; then exit 1; fi
pytest -q "${trial/ /=}" test_flaky.py >replay || true
grep "1 failed" replay

# CMake finds the package through the PATH.
cp -r "$share/tolsweep/examples/plugin" .
cmake -S plugin -B plugin/build >/dev/null
cmake --build plugin/build --target softmax >/dev/null
tolsweep sweep plugin/sweep.yaml --cases 50 -o plugin.h5
tolsweep summary plugin.h5 >/dev/null
include=$(PKG_CONFIG_PATH=env/lib/pkgconfig pkg-config --variable includedir tolsweep)
test -f "$include/tolsweep/kernel.h"

test -s "$share/man/man1/tolsweep.1"
test -s "$share/bash-completion/completions/tolsweep"
echo "The pip install works."
