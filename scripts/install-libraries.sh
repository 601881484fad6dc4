#!/usr/bin/env bash
# Installs the optional libraries that some tests need, with micromamba, unless they are there:
# PyTorch, Triton and JAX in FOLDER/python, and oneDNN 3 in FOLDER/onednn.
# usage: scripts/install-libraries.sh FOLDER
set -euo pipefail
folder=$(realpath -m "$1")

if ! command -v micromamba >/dev/null; then
    echo "$0 needs micromamba on the PATH" >&2
    exit 1
fi

create() {
    local name=$1
    shift
    [ -d "$folder/$name/conda-meta" ] ||
        micromamba create --yes --quiet --prefix "$folder/$name" --channel conda-forge "$@"
}

# The tests know which of their kernels are wrong in these releases.
create onednn onednn=3.13
create python python=3.12 pytorch-cpu=2.13 numpy ml_dtypes pandas h5py pytest pip
"$folder/python/bin/python" -m pip install --quiet --root-user-action=ignore \
    'triton==3.9.*' 'jax==0.12.*' 'ml_dtypes==0.7.*' absl-py expecttest
