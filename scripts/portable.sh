# shellcheck shell=bash
# What wheel.sh and bundle/make.sh share, since both make a build for other machines. They source it.

system_lib=/usr/lib/$(cc -print-multiarch)

# Shared HDF5 would bring curl and TLS. The last architecture keeps its PTX, for newer cards.
# shellcheck disable=SC2034 # The scripts that source this file use it.
portable_options=(-DTOLSWEEP_REQUIRE_MPI=ON -DHDF5_USE_STATIC_LIBRARIES=ON
    "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed"
    "-DCMAKE_CUDA_ARCHITECTURES=80-real;89-real;90-real;100-real;120")

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Lists the programs and shared libraries under a folder.
elf_files() {
    find "$1" -type f \( -name '*.so*' -o -name tolsweep -o -name tolsweep-worker -o -name mpirun \) \
        -exec sh -c 'test "$(head -c 4 "$1" | tail -c 3)" = ELF' sh {} \; -print
}

# Reads a list of files, and lists every library but glibc that they need, directly or not.
needed_libraries() {
    local glibc='/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|util|resolv))\.so' found
    found=$(xargs -d '\n' ldd)
    if grep 'not found' <<<"$found" >&2; then
        fail "ldd cannot find those libraries"
    fi
    awk '$2 == "=>" {print $3}' <<<"$found" | grep -Ev "$glibc" | sort -u
}

# Fills a folder with the licences of the given libraries, and of those that are compiled in.
add_licences() {
    local folder=$1 file package
    shift
    for file in "$@" "$system_lib/libhdf5_serial.a" /usr/include/{xxhash.h,Random123/philox.h}; do
        package=$(dpkg -S "*/$(basename "$(realpath "$file")")" | head -n 1 | cut -d: -f1) ||
            fail "no package owns $file, so its licence is unknown"
        install -D -m 644 "/usr/share/doc/$package/copyright" "$folder/$package"
    done
    cp -rL /usr/share/common-licenses "$folder/"
}
