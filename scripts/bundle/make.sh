#!/usr/bin/env bash
# Makes a relocatable archive of all that `cmake --install` installs, with every library but glibc,
# and an MPI runtime for one node. It needs Debian's or Ubuntu's Open MPI 4, nvcc and patchelf.
# usage: scripts/bundle/make.sh OUTPUT_DIR [CMAKE_OPTION]...     (or the build target `bundle`)
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
output=$(cd "$1" && pwd)
shift

most_bytes=$((40 << 20))
system_lib=/usr/lib/$(cc -print-multiarch)
build=$output/bundle-build
tree=$output/bundle-tree/tolsweep
carried=$tree/lib/carried

fail() {
    echo "bundle: $*" >&2
    exit 1
}

check_tools() {
    command -v patchelf >/dev/null || fail "patchelf is missing: sudo apt-get install patchelf"
    [ -d "$system_lib/openmpi/lib/openmpi3" ] ||
        fail "this needs Open MPI 4 as Debian 12 and Ubuntu 22.04 or 24.04 package it"
}

# Shared HDF5 would bring curl and TLS. The last architecture keeps its PTX, for newer cards.
build_and_install() {
    cmake -S "$here/../.." -B "$build" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_CUDA_ARCHITECTURES="80-real;89-real;90-real;100-real;120" \
        -DTOLSWEEP_REFUSE_SPILLS=ON -DHDF5_USE_STATIC_LIBRARIES=ON \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed "$@"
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
}

elf_files() {
    find "$tree" -type f \( -name '*.so*' -o -path '*/libexec/*' -o -name 'tolsweep-*' \) \
        -not -path "$tree/bin/*" -not -path "$tree/share/*"
}

add_notice_of() {
    local package
    package=$(dpkg -S "*/$(basename "$(realpath "$1")")" 2>/dev/null | head -n 1 | cut -d: -f1) ||
        fail "no package owns $1, so its licence is unknown"
    install -D -m 644 "/usr/share/doc/$package/copyright" "$tree/share/licences/$package"
}

# ldd follows each library's own needs too.
add_libraries() {
    local glibc='/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|util|resolv))\.so' library
    mkdir -p "$carried"
    elf_files | xargs -d '\n' ldd | awk '$2 == "=>" {print $3}' | grep -Ev "$glibc" | sort -u \
        >"$build/libraries"
    while read -r library; do
        [ -f "$library" ] || fail "ldd cannot find a library"
        cp -L "$library" "$carried/"
        add_notice_of "$library"
    done <"$build/libraries"
    add_notice_of "$system_lib/libhdf5_serial.a"
    add_notice_of /usr/include/xxhash.h
    add_notice_of /usr/include/Random123/philox.h
    cp -rL /usr/share/common-licenses "$tree/share/licences/"
}

# LD_LIBRARY_PATH would also reach a user's Python, and a RUNPATH serves only the file that has it.
point_at_libraries() {
    local file
    elf_files | while read -r file; do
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
