#!/usr/bin/env bash
# Installs tolsweep with pip into a new environment, and uses it from outside the checkout. Given a
# wheel from scripts/wheel.sh, it also checks that the wheel needs none of the system's libraries.
# Given none, it compiles the last commit from a git URL. It needs a package index, so CTest does
# not run it.
# usage: tests/install/pip.sh [WHEEL]
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
wheel=${1+$(realpath -e "$1")}
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
cd "$work"
share=$work/env/share
# shellcheck source=scripts/portable.sh
. "$root/scripts/portable.sh"

# A manylinux wheel may count on the system's zlib, which Python needs too.
check_libraries_are_carried() {
    local package
    package=$(echo "$work"/env/lib/python3*/site-packages/tolsweep)
    elf_files "$package" | grep -v /libtolsweep-mpi.so | needed_libraries >libraries
    if grep -v -e "^$package/" -e /libz.so libraries; then
        fail "the wheel needs those libraries from the system"
    fi
    test -s "$(echo "$package"-*.dist-info)/licenses/carried/libhdf5-dev"
}

check_sweeps() {
    local config=$share/tolsweep/configs/quickstart.yaml
    tolsweep sweep "$config" --cases 400 -o run.h5
    tolsweep recommend run.h5 --format torch
    mpirun --allow-run-as-root --oversubscribe --bind-to none -n 2 \
        tolsweep sweep "$config" --cases 400 -o ranks.h5
    PYTHONPATH=$root/tests python -B -c 'import runs; runs.assert_same_rows("run.h5", "ranks.h5")'
    tolsweep sweep "$share/tolsweep/examples/numpy/sweep.yaml" --cases 50 -o numpy.h5
    tolsweep summary numpy.h5 >/dev/null
}

# h5py brings another HDF5 into the process that tolsweep's library is loaded into.
check_package() {
    python - <<'END'
import h5py, numpy as np, tolsweep

x = np.ones((2, 4), np.float32)
with h5py.File("run.h5"):
    assert tolsweep.judge("softmax", {"x": x}, x / 4).verdict == "ok"
    assert tolsweep.judge("softmax", {"x": x}, x / 5).verdict == "bug"
    assert tolsweep.load("run.h5").recommend()
END
}

# pytest finds the plugin, and the trial that it replays fails as it did in the sweep.
check_pytest() {
    local trial
    cat >test_flaky.py <<'END'
import numpy as np

def test_draw():
    np.testing.assert_allclose(np.random.default_rng(0).random(), 0.6, atol=0.4)
END
    tolsweep pytest -o tests.h5 --trials 40 -- test_flaky.py >answer || test $? = 1
    trial=$(grep -oE -m 1 -- '--tolsweep-trial [0-9]+' answer)
    pytest -q test_flaky.py
    if grep PYTHONPATH answer; then
        fail "after a pip install, replaying a trial should need no PYTHONPATH"
    fi
    pytest -q "${trial/ /=}" test_flaky.py >replay || true
    grep "1 failed" replay
}

# CMake finds the package through the PATH.
check_plugin() {
    local include
    cp -r "$share/tolsweep/examples/plugin" .
    cmake -S plugin -B plugin/build >/dev/null
    cmake --build plugin/build --target softmax >/dev/null
    tolsweep sweep plugin/sweep.yaml --cases 50 -o plugin.h5
    tolsweep summary plugin.h5 >/dev/null
    include=$(PKG_CONFIG_PATH=env/lib/pkgconfig pkg-config --variable includedir tolsweep)
    test -f "$include/tolsweep/kernel.h"
}

/usr/bin/python3 -m venv env
env/bin/pip install --quiet "${wheel:-git+file://$root}" h5py pytest
unset TOLSWEEP_PYTHON PYTHONPATH
export PATH=$work/env/bin:$PATH

if [ -n "$wheel" ]; then
    check_libraries_are_carried
fi
check_sweeps
check_package
check_pytest
check_plugin
test -s "$share/man/man1/tolsweep.1"
test -s "$share/bash-completion/completions/tolsweep"
echo "The pip install works."
