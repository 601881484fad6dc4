#!/usr/bin/env bash
# Installs whichever Debian or Ubuntu packages are missing. Elsewhere it does nothing, and CMake
# names what it cannot find.
# usage: scripts/install-packages.sh [build|test|PACKAGE]...
set -euo pipefail

build=(gcc g++ libc6-dev make cmake libopenmpi-dev openmpi-bin libhdf5-dev libyaml-dev
    libjansson-dev librandom123-dev libxxhash-dev)
test=(libcmocka-dev libmpfr-dev python3 python3-h5py python3-numpy python3-pytest pkg-config git)

command -v dpkg-query >/dev/null || exit 0

wanted=()
for name in "$@"; do
    case $name in
    build) wanted+=("${build[@]}") ;;
    test) wanted+=("${test[@]}") ;;
    *) wanted+=("$name") ;;
    esac
done

missing=()
for package in "${wanted[@]}"; do
    if [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) != *"ok installed"* ]]; then
        missing+=("$package")
    fi
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)
echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >/dev/null
