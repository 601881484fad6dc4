#!/usr/bin/env bash
# Cross-compiles tolsweep for aarch64, runs it under qemu-user, and requires the rows of the native
# build: every hash, metric, hull and verdict. It needs Debian or Ubuntu with gcc-aarch64-linux-gnu
# and qemu-user. The Arm libraries are unpacked in FOLDER, and nothing is installed.
# usage: tests/cluster/arm.sh FOLDER [TOLSWEEP] [CASES]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(realpath -m "$1")
native=$(realpath "${2:-build/bin/tolsweep}")
cases=${3:-20}
root=$work/root
libraries=$root/usr/lib/aarch64-linux-gnu

unpack_libraries() {
    mkdir -p "$work/apt/lists/partial" "$work/apt/archives/partial" "$root"
    touch "$work/apt/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::status=$work/apt/status" -o "Dir::State::lists=$work/apt/lists"
        -o "Dir::Cache=$work/apt" -o Debug::NoLocking=1)
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends libopenmpi-dev libhdf5-dev \
        libyaml-dev libjansson-dev librandom123-dev libxxhash-dev
    for package in "$work"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$root"
    done
    touch "$work/unpacked"
}

# The libraries' own compiler wrappers are Arm programs, so CMake is told where things are.
build() {
    local search="-Wl,-rpath-link,$libraries:$root/lib/aarch64-linux-gnu"
    cmake -S "$here/../.." -B "$work/build" -DCMAKE_SYSTEM_NAME=Linux \
        -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
        -DCMAKE_SYSROOT="$root" -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY \
        -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
        -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;$root" -DCMAKE_EXE_LINKER_FLAGS="$search" \
        -DTOLSWEEP_WERROR=ON -DTOLSWEEP_CUDA=OFF \
        -DMPI_C_COMPILER=none -DMPI_C_HEADER_DIR="$libraries/openmpi/include" \
        -DMPI_C_LIB_NAMES=mpi -DMPI_mpi_LIBRARY="$libraries/openmpi/lib/libmpi.so" \
        -DHDF5_C_COMPILER_EXECUTABLE=none >/dev/null
    cmake --build "$work/build" --parallel "$(nproc)" >/dev/null
}

# The command starts its worker by name, so a script stands in for it.
install_with_emulated_worker() {
    rm -rf "$work/tree"
    cmake --install "$work/build" --prefix "$work/tree" >/dev/null
    local worker=$work/tree/lib/tolsweep/tolsweep-worker
    mv "$worker" "$worker.arm"
    printf '#!/bin/bash\nexec qemu-aarch64 -L %q %q "$@"\n' "$root" "$worker.arm" >"$worker"
    chmod +x "$worker"
}

# Every op, on ordinary inputs and on wild ones, in every layout.
write_config() {
    echo "suites:"
    "$native" list --json | python3 -c '
import json, sys
for op in json.load(sys.stdin)["ops"]:
    for inputs in ("normal", "wild"):
        kernels = ["fused", "unfused"] + ["fused+h100"] * (op["name"] == "matmul")
        suite = {"name": op["name"] + "-" + inputs, "op": op["name"], "kernels": kernels}
        dtypes = ["f64", "f32", "f16", "bf16", "e4m3"]
        print("  -", json.dumps(suite | {"inputs": inputs, "dtype": dtypes, "layout": "any"}))'
}

[ -f "$work/unpacked" ] || unpack_libraries
build
install_with_emulated_worker
write_config >"$work/config.yaml"
rm -f "$work"/*.h5*
"$native" sweep "$work/config.yaml" -o "$work/native.h5" --cases "$cases" >/dev/null
qemu-aarch64 -L "$root" "$work/tree/bin/tolsweep" sweep "$work/config.yaml" -o "$work/arm.h5" \
    --cases "$cases" >/dev/null
PYTHONPATH=$here/.. "${TOLSWEEP_PYTHON:-python3}" -c '
import sys, runs
runs.assert_same_rows(sys.argv[1], sys.argv[2])
print(len(runs.columns(sys.argv[1])["results/case"]), "results are the same on aarch64")
' "$work/arm.h5" "$work/native.h5"
