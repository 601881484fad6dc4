#!/usr/bin/env bash
# Runs every linter over the given files, or else over the whole tree.
# usage: scripts/lint.sh BUILD_DIR [FILE...]    (BUILD_DIR configured with -DTOLSWEEP_TESTS=ON)
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
shift
if [ $# -gt 0 ]; then files=("$@"); else mapfile -t files < <(git ls-files); fi

# Runs a command on the files that match a pattern, on all cores. A failure is kept for the end, so
# that one run shows all that is wrong.
status=0
on() {
    local pattern=$1
    shift
    printf '%s\n' "${files[@]}" | { grep -E "$pattern" || true; } |
        xargs -r -d '\n' -n 4 -P "$(nproc)" "$@" || status=1
}

on '\.(c|h|cc|cpp|cu|cuh)$' clang-format --dry-run --Werror
on '\.py$' ruff check --quiet
on '\.py$' ruff format --quiet --check
# All at once, since they import each other. Tests have no types.
if printf '%s\n' "${files[@]}" | grep -E '^python/.*\.py$' >/dev/null; then
    mypy --no-error-summary --cache-dir "$build/mypy" || status=1
fi
on '\.(sh|bash|sbatch)$|^\.ci/run$' shellcheck --external-sources
if ! grep -q 'tests/kernels/cuda/test_ptx\.c' "$build/compile_commands.json"; then
    echo "$build has no CUDA tests, so clang-tidy skips the CUDA module and its tests" >&2
    mapfile -t files < <(printf '%s\n' "${files[@]}" | grep -vE '^(kernels/cuda/module|runner/device/module|tests/kernels/cuda)/')
fi
# A file that a test compiles for itself borrows a neighbour's flags, which may lack the root.
on '\.c$' clang-tidy --quiet -p "$build" --extra-arg=-Wno-unknown-warning-option \
    --extra-arg="-I$PWD" 2> >(grep -v 'warnings\? generated' >&2)
exit "$status"
