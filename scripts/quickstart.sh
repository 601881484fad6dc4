#!/usr/bin/env bash
# Installs what is missing, builds, sweeps configs/quickstart.yaml on two MPI ranks into run.h5, and
# recommends tolerances.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-packages.sh build
echo "Building in build/" >&2
cmake -S . -B build >/dev/null
cmake --build build --parallel "$(nproc)" >/dev/null

# Open MPI asks before it runs as root, as in a container, or on fewer cores than ranks.
launcher=(mpirun -n 2 --oversubscribe)
[ "$(id -u)" -ne 0 ] || launcher+=(--allow-run-as-root)
"${launcher[@]}" build/bin/tolsweep sweep configs/quickstart.yaml -o run.h5
echo
build/bin/tolsweep recommend run.h5
echo "To run that, first put the command on your path: export PATH=\"$PWD/build/bin:\$PATH\""
