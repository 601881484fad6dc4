#!/usr/bin/env bash
# Writes the fixtures of one format version into its folder, from the config.yaml and cases.txt there.
# Run it once for a new version. The fixtures of a released one never change.
# usage: tests/formats/make_fixtures.sh TOLSWEEP FOLDER
set -euo pipefail
tolsweep=$(realpath "$1")
root=$(cd "$(dirname "$0")/../.." && pwd)
folder=$(realpath "$2")
cp "$root/core/include/tolsweep/kernel.h" "$folder/kernel.h.txt"

# A run records its folder and its host, which a fixture should not.
work=/tmp/fixture
mkdir "$work"
trap 'rm -r "$work"' EXIT
cp "$folder/config.yaml" "$work"
cd "$work"
anonymous=(unshare --map-root-user --uts sh -c 'hostname host && exec "$@"' sh "$tolsweep")
"${anonymous[@]}" sweep config.yaml -o run.h5 --jobs 1
# An export that cannot be written leaves the journal.
mkdir stopped.h5.tmp
"${anonymous[@]}" sweep config.yaml -o stopped.h5 --jobs 1 || true
gzip -9n <run.h5 >"$folder/run.h5.gz"
gzip -9n <stopped.h5.journal >"$folder/stopped.h5.journal.gz"
"$tolsweep" export run.h5 --format jsonl | gzip -9n >"$folder/rows.jsonl.gz"

number=0
while IFS= read -r case; do
    number=$((number + 1))
    "$tolsweep" replay "$case" --kernel fused --save "$folder/case-$number.safetensors" >/dev/null
done <"$folder/cases.txt"
