#!/usr/bin/env bash
# Builds a wheel that installs with no compiler and carries its libraries, and prints its path. It
# needs Debian or Ubuntu, and installs what is missing.
# usage: [BUILD_DIR=build-wheel] [WHEEL_DIR=dist] scripts/wheel.sh [CMAKE_OPTION]...
set -euo pipefail
cd "$(dirname "$0")/.."
build=$(realpath -m "${BUILD_DIR:-build-wheel}")
output=${WHEEL_DIR:-dist}
stage=$build/stage

scripts/install-packages.sh build python3-venv
# shellcheck source=scripts/portable.sh
. scripts/portable.sh

install_tools() {
    /usr/bin/python3 -m venv "$build/tools"
    PATH=$build/tools/bin:$PATH
    pip install --quiet 'scikit-build-core>=1.2' 'auditwheel>=6.8' patchelf wheel
}

# oneDNN is left out, because it alone is several times the size of the rest.
compile() {
    local options=("${portable_options[@]}" -DTOLSWEEP_ONEDNN=OFF "$@")
    CMAKE_ARGS=${options[*]@Q} CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)} \
        pip wheel . --no-deps --no-build-isolation --no-cache-dir \
        --config-settings="build-dir=$build/cmake" --wheel-dir "$stage/compiled"
}

license_libraries() {
    local libraries
    wheel unpack "$stage"/compiled/*.whl --dest "$stage/unpacked"
    elf_files "$stage/unpacked" | grep -v /libtolsweep-mpi.so | needed_libraries >"$stage/libraries"
    mapfile -t libraries <"$stage/libraries"
    add_licences "$(echo "$stage"/unpacked/*/*.dist-info)/licenses/carried" "${libraries[@]}"
    wheel pack "$stage"/unpacked/* --dest-dir "$stage"
}

# auditwheel copies each library in under a name of its own, so that it cannot clash with a user's
# copy, and tags the wheel with the glibc that it needs. MPI stays out, because a cluster must use
# its own. The copies lie in lib/tolsweep, which a worker does not record as a kernel's code.
carry_libraries() {
    auditwheel repair "$stage"/*.whl --exclude 'libmpi.so*' --wheel-dir "$stage/repaired" \
        --lib-sdir /_prefix/lib/tolsweep/carried
}

rm -rf "$stage"
{
    install_tools
    compile "$@"
    license_libraries
    carry_libraries
} >&2
wheel=$(basename "$stage"/repaired/*.whl)
install -D -m 644 "$stage/repaired/$wheel" "$output/$wheel"
realpath "$output/$wheel"
