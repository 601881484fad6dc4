#!/usr/bin/env bash
# Writes the fixtures of one format version into its folder: of a sweep from the config.yaml and
# cases.txt there, or from the config.yaml and functions.py.txt; or of a run of pytest from
# suite.py.txt.
# Run it once for a new version. The fixtures of a released one never change.
# usage: tests/formats/make_fixtures.sh TOLSWEEP FOLDER
set -euo pipefail
tolsweep=$(realpath "$1")
root=$(cd "$(dirname "$0")/../.." && pwd)
folder=$(realpath "$2")

# A run records its folder and its host, which a fixture should not.
work=/tmp/fixture
mkdir "$work"
trap 'rm -r "$work"' EXIT
cd "$work"
anonymous=(unshare --map-root-user --uts sh -c 'hostname host && exec "$@"' sh "$tolsweep")
if [ -f "$folder/config.yaml" ]; then
    cp "$folder/config.yaml" .
    [ ! -f "$folder/functions.py.txt" ] || cp "$folder/functions.py.txt" functions.py
    command=(sweep config.yaml)
else
    cp "$folder/suite.py.txt" test_suite.py
    command=(pytest test_suite.py --trials 20 --device-name CPU)
    # With the package on this path, a replay's line does not name the build.
    PYTHONPATH=$(dirname "$tolsweep")/../lib/tolsweep/python
    export PYTHONPATH
fi
"${anonymous[@]}" "${command[@]}" -o run.h5 --jobs 1 || test $? = 1
# An export that cannot be written leaves the journal.
mkdir stopped.h5.tolsweep-tmp
"${anonymous[@]}" "${command[@]}" -o stopped.h5 --jobs 1 || true
gzip -9n <run.h5 >"$folder/run.h5.gz"
gzip -9n <stopped.h5.journal >"$folder/stopped.h5.journal.gz"
"$tolsweep" export run.h5 --format jsonl | gzip -9n >"$folder/rows.jsonl.gz"
if [ -f functions.py ]; then
    "$tolsweep" replay 'gated dtype=bf16 rows=5' --kernel torch:functions.py:gated --config run.h5 \
        --save "$folder/case.safetensors" >/dev/null
fi
[ -f "$folder/cases.txt" ] || exit 0

cp "$root/core/include/tolsweep/kernel.h" "$folder/kernel.h.txt"
number=0
while IFS= read -r case; do
    number=$((number + 1))
    "$tolsweep" replay "$case" --kernel fused --save "$folder/case-$number.safetensors" >/dev/null
done <"$folder/cases.txt"
