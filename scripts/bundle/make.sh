#!/usr/bin/env bash
# Makes a relocatable archive of all that `cmake --install` installs, with every library but glibc,
# and an MPI runtime for one node. It needs Debian's or Ubuntu's Open MPI 4, nvcc and patchelf.
# usage: scripts/bundle/make.sh OUTPUT_DIR [CMAKE_OPTION]...     (or the build target `bundle`)
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/portable.sh
. "$here/../portable.sh"
mkdir -p "$1"
output=$(cd "$1" && pwd)
shift

most_bytes=$((40 << 20))
build=$output/bundle-build
tree=$output/bundle-tree/tolsweep
carried=$tree/lib/carried

check_tools() {
    command -v patchelf >/dev/null || fail "patchelf is missing: sudo apt-get install patchelf"
    [ -d "$system_lib/openmpi/lib/openmpi3" ] ||
        fail "this needs Open MPI 4 as Debian 12 and Ubuntu 22.04 or 24.04 package it"
}

build_and_install() {
    cmake -S "$here/../.." -B "$build" "${portable_options[@]}" -DTOLSWEEP_REFUSE_SPILLS=ON "$@"
    cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
    rm -rf "$tree"
    cmake --install "$build" --prefix "$tree" --strip >/dev/null
    [ -f "$tree/lib/tolsweep/libtolsweep-cuda.so" ] || fail "this needs nvcc 12.8 or later"
}

# One node needs no network fabric, no files through MPI, no one-sided calls and no remote launch.
add_mpi() {
    local unwanted='ucx|ofi|openib|psm|flux|monitoring|netlink|btl_sm|pml_cm|plm_(rsh|slurm)'
    unwanted+='|mca_(ras|io|fs|fbtl|fcoll|sharedfp|osc|atomic|memheap|scoll|spml|sshmem)_'
    mkdir -p "$tree"/{libexec,lib/openmpi,lib/pmix,share/openmpi,share/pmix}
    cp -L /usr/bin/orterun "$tree/libexec/mpirun"
    find "$system_lib/openmpi/lib/openmpi3" -name 'mca_*.so' | grep -Ev "$unwanted" |
        xargs cp -t "$tree/lib/openmpi"
    cp "$system_lib"/pmix2/lib/pmix/*.so "$tree/lib/pmix"
    cp /usr/share/openmpi/help-*.txt "$tree/share/openmpi"
    cp "$system_lib"/pmix2/share/pmix/help-*.txt "$tree/share/pmix"
}

add_scripts() {
    mv "$tree/bin/tolsweep" "$tree/libexec/"
    install "$here/start.sh" "$tree/bin/tolsweep"
    install "$here/start.sh" "$tree/bin/mpirun"
    install "$here/hardware-check.sh" "$tree/bin/tolsweep-hardware-check"
    install -D -m 644 -t "$tree/share/tolsweep/checks" "$here"/checks/*.{py,yaml}
}

add_libraries() {
    local libraries
    elf_files "$tree" | needed_libraries >"$build/libraries"
    mapfile -t libraries <"$build/libraries"
    mkdir -p "$carried"
    cp -L "${libraries[@]}" "$carried/"
    add_licences "$tree/share/licences" "${libraries[@]}"
}

# LD_LIBRARY_PATH would also reach a user's Python, and a RUNPATH serves only the file that has it.
point_at_libraries() {
    local file
    elf_files "$tree" | while read -r file; do
        patchelf --set-rpath "\$ORIGIN/$(realpath --relative-to="$(dirname "$file")" "$carried")" \
            "$file"
    done
}

pack() {
    local version archive bytes
    version=$("$tree/bin/tolsweep" --version | cut -d ' ' -f 2)
    archive=$output/tolsweep-$version-linux-$(uname -m).tar.gz
    tar -C "$tree/.." --owner=0 --group=0 --sort=name -czf "$archive" tolsweep
    bytes=$(stat -c %s "$archive")
    [ "$bytes" -lt "$most_bytes" ] || fail "$archive has $bytes bytes, which is over 40 MiB"
    echo "$archive: $bytes bytes"
}

check_tools
build_and_install "$@"
add_mpi
add_scripts
add_libraries
point_at_libraries
pack
