#!/usr/bin/env bash
# Installs what is missing, builds with the tests, and runs them.
# usage: [BUILD_DIR=build-test] scripts/test.sh [CMAKE_OPTION]...
set -euo pipefail
cd "$(dirname "$0")/.."
build=${BUILD_DIR:-build-test}

# Tests run in their own folders, so they need the whole path.
if [ -n "${TOLSWEEP_TEST_DATA:-}" ]; then
    TOLSWEEP_TEST_DATA=$(realpath "$TOLSWEEP_TEST_DATA")
fi

scripts/install-packages.sh build test
cmake -S . -B "$build" -DTOLSWEEP_TESTS=ON "$@"
cmake --build "$build" --parallel "$(nproc)"
# TESTS_LEFT_OUT is a regular expression for the names of tests not to run.
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure \
    --exclude-regex "${TESTS_LEFT_OUT:-^$}"
