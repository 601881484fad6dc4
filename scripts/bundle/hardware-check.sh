#!/bin/sh
# Checks this machine's cards in under ten minutes, and writes FOLDER/report.txt, with each step's
# output beside it. The status is 0 if every step passed, 1 if one failed, and otherwise 3 if one
# was skipped. With `cpu`, it has no steps for the cards.
# usage: tolsweep-hardware-check [FOLDER [cuda|cpu]]
set -u
self=$(readlink -f "$0")
root=${self%/bin/*}
tolsweep=$root/bin/tolsweep
share=$root/share/tolsweep
every_op=$share/configs/every-op.yaml
checks=$share/checks
python=${TOLSWEEP_PYTHON:-python3}
folder=${1:-tolsweep-check}
device=${2:-cuda}
failures=0
skips=0
start=$(date +%s)
# Each step's own limit is generous, for a cold node. This one is for all of them together.
deadline=$((start + ${TOLSWEEP_CHECK_SECONDS:-570}))
export PYTHONDONTWRITEBYTECODE=1

case $folder:$device in
-*) usable=false ;;
*:cuda | *:cpu) usable=true ;;
*) usable=false ;;
esac
if ! $usable; then
    echo "usage: tolsweep-hardware-check [FOLDER [cuda|cpu]]" >&2
    exit 2
fi
# A sweep would resume from an earlier check's results, and so pass without running.
if ! mkdir "$folder"; then
    echo "tolsweep-hardware-check: name a folder that does not exist yet" >&2
    exit 2
fi

say() {
    printf '%s\n' "$*" | tee -a "$folder/report.txt"
}

record() { # RESULT STEP DETAIL
    say "$(printf '%-8s%-12s %s' "$1" "$2" "$3")"
    [ "$1" != FAILED ] || failures=$((failures + 1))
    [ "$1" != skipped ] || skips=$((skips + 1))
}

seconds_left() {
    echo $((deadline - $(date +%s)))
}

# The command's output goes to STEP.log, and what it prints as its answer to STEP.out as well.
limited() { # SECONDS STEP COMMAND...
    left=$(seconds_left)
    limit=$(($1 < left ? $1 : left > 0 ? left : 1)) log=$folder/$2.log out=$folder/$2.out
    shift 2
    timeout -k 1 "$limit" "$@" >"$out" 2>"$folder/errors" </dev/null
    status=$?
    # The log ends with the answer, or else with the reason why there is none.
    case $status in
    0) cat "$folder/errors" "$out" ;;
    *) cat "$out" "$folder/errors" ;;
    esac >>"$log"
    rm "$folder/errors"
    [ $status -ne 124 ] && [ $status -ne 137 ] || echo "Stopped after $limit s." >>"$log"
    return $status
}

last_line() {
    grep . "$folder/$1.log" | tail -n 1
}

has() {
    grep -qx "$1" "$folder/python.out"
}

# Runs a step's function, if there is time and the Python has what the step needs.
step() { # STEP 'NEEDS' FUNCTION [ARGUMENT...]
    name=$1
    for need in $2; do
        if ! has "$need"; then
            record skipped "$name" "$python has no $need for $device; TOLSWEEP_PYTHON names another"
            return
        fi
    done
    if [ "$(seconds_left)" -lt 10 ]; then
        record skipped "$name" "no time was left; TOLSWEEP_CHECK_SECONDS allows more"
        return
    fi
    shift 2
    "$@"
}

check_selftest() {
    if limited 180 selftest "$tolsweep" selftest --device "$device"; then
        record ok selftest "$(last_line selftest)"
    else
        record FAILED selftest "$(last_line selftest)"
    fi
    grep -E '^(failed|note) |^ok +cuda:[0-9]+ model ' "$folder/selftest.log" | head -n 40 |
        while IFS= read -r line; do say "        $line"; done
    grep -q ' card ' "$folder/selftest.log" || [ "$device" = cpu ]
}

# The verdicts in a sweep's JSON that some call got, as in "950 ok, 2 bug".
verdicts_in() {
    sed -n '/"verdicts"/,/}/s/^ *"\([a-z]*\)": \([1-9][0-9]*\).*/\2 \1,/p' "$1" |
        tr '\n' ' ' | sed 's/, $//'
}

# A sweep only measures, and `summary` fails on a finding. But where a library rounds more than a
# good fused kernel may, its `bug` says nothing against this machine. So a finding may be a `note`.
check_sweep() { # SECONDS CONFIG CASES RESULT_OF_A_BUG [LAUNCHER...]
    seconds=$1 config=$2 cases=$3 result=$4
    shift 4
    if ! limited "$seconds" "$name" "$@" "$tolsweep" sweep "$config" -o "$folder/$name.h5" --json \
        --device "$device" --cases "$cases" --jobs 1; then
        record FAILED "$name" "$(grep '^tolsweep:' "$folder/$name.log" || last_line "$name")"
        return
    fi
    verdicts=$(verdicts_in "$folder/$name.out")
    limited 10 "$name" "$tolsweep" summary "$folder/$name.h5"
    case $?:$verdicts in
    *crash* | *timeout* | *error*) result=FAILED ;;
    0:*) result=ok ;;
    1:*) ;;
    *) result=FAILED ;;
    esac
    if [ "$result" != FAILED ] && [ "$name" != sweep ] && ! are_all_measured; then
        result=skipped verdicts="$verdicts, but no case of $declined"
    fi
    record "$result" "$name" "$verdicts$([ "$result" = ok ] || echo ". See $name.log.")"
}

# A kernel that declined every case of a suite has not been checked.
are_all_measured() {
    limited 10 "$name" "$tolsweep" summary "$folder/$name.h5" --json
    declined=$("$python" "$checks/declined.py" <"$folder/$name.out" 2>&1) && [ -z "$declined" ]
}

# The first import of torch can take minutes, from a cold network drive. If it fails or hangs, that
# is a failure, since nothing says that torch is absent.
probe_python() {
    : >"$folder/python.out"
    if ! command -v "$python" >/dev/null; then
        record skipped python "there is no $python; TOLSWEEP_PYTHON names another"
    elif ! limited 180 python "$python" "$checks/probe.py" "$device"; then
        record FAILED python "$(last_line python)"
    fi
}

# PyTorch has no fp8 product on an older card, so that op has a step of its own.
check_torch() {
    sed -e 's/\[fused\]/[torch]/' -e '/scaled_matmul/d' "$every_op" >"$folder/torch.yaml"
    check_sweep 90 "$folder/torch.yaml" 50 note
}

check_fp8() {
    if has fp8; then
        check_sweep 40 "$checks/fp8.yaml" 20 note
    else
        record note fp8 "this card has no fp8 products to check"
    fi
}

check_function() {
    if limited 60 check env "PYTHONPATH=$root/lib/tolsweep/python${PYTHONPATH:+:$PYTHONPATH}" \
        "$python" "$checks/attend.py" "$device"; then
        record ok check "$(last_line check)"
    else
        record FAILED check "$(last_line check)"
    fi
}

# Its status is 1 when it finds the flaky test, as it should. So its answer is what is checked.
check_pytest() {
    limited 60 pytest env "TOLSWEEP_CHECKED_DEVICE=$device" "$tolsweep" pytest --json --trials 30 \
        -o "$folder/pytest.h5" --jobs 1 -- "$checks/reseeded.py" -p no:cacheprovider
    if [ $? -gt 1 ]; then
        record FAILED pytest "$(last_line pytest)"
    elif "$python" "$checks/found_flaky.py" <"$folder/pytest.out" >>"$folder/pytest.log" 2>&1; then
        record ok pytest "$(last_line pytest)"
    else
        record FAILED pytest "one test is flaky and one is not, but: $(last_line pytest)"
    fi
}

measure_speed() {
    card=$(sed -n 's/^card=//p' "$folder/python.out")
    limited 90 "$name" "$python" "$checks/speed.py" "$tolsweep" "$folder" "$name" 20 "$device" "$card"
    case $? in
    0) record note "$name" "$(last_line "$name")" ;;
    3) record skipped "$name" "$(tail -n 1 "$folder/$name.out")" ;;
    *) record FAILED "$name" "$(last_line "$name")" ;;
    esac
}

check_python() {
    probe_python
    step torch torch check_torch
    step traced torch check_sweep 90 "$checks/traced.yaml" 20 FAILED
    step check torch check_function
    step pytest 'torch pytest' check_pytest
    if [ "$device" = cuda ]; then
        step back-ends torch check_sweep 120 "$checks/back-ends.yaml" 12 note
        step fp8 torch check_fp8
        step triton 'torch triton' check_sweep 60 "$share/examples/triton/sweep.yaml" 50 FAILED
    fi
    step matmul_4096 torch measure_speed
    step sdpa_4096 torch measure_speed
}

# tolsweep ends its workers with a signal, which the sanitizer may count as an error. So its reports
# are read instead of its status.
check_with_sanitizer() { # TOOL
    sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer)
    if [ -z "$sanitizer" ]; then
        record skipped "$1" "it needs compute-sanitizer"
        return
    fi
    # It is slow, and what it finds is the same on every card.
    cards=${CUDA_VISIBLE_DEVICES:-0}
    limited 90 "$1" env "CUDA_VISIBLE_DEVICES=${cards%%,*}" "$sanitizer" --tool "$1" \
        --target-processes all "$tolsweep" selftest --device cuda --cases 18
    reports=$(grep -Ec '^=+ .*(Invalid __|[Mm]isaligned|Race reported|hazard detected|Program hit)' \
        "$folder/$1.log")
    if grep -Eq '^=+ .*Device not supported' "$folder/$1.log"; then
        record skipped "$1" "compute-sanitizer does not support this card or sandbox"
    elif [ "$reports" -gt 0 ]; then
        record FAILED "$1" "$reports reports in $1.log"
    elif grep -q '^All .* checks passed' "$folder/$1.log"; then
        record ok "$1" "no reports"
    else
        record FAILED "$1" "no reports, but the selftest under it did not pass: $(last_line "$1")"
    fi
}

conclude() { # STATUS WORD
    say "$2: $failures failed and $skips skipped, with device $device, in $(($(date +%s) - start)) s."
    return "$1"
}

say "$("$tolsweep" --version), device $device, $(uname -srm), $(date -u '+%Y-%m-%d %H:%M UTC')"
if check_selftest; then
    step sweep '' check_sweep 90 "$every_op" 1000 FAILED \
        "$root/bin/mpirun" --allow-run-as-root --oversubscribe --bind-to none -n 2
    check_python
    if [ "$device" = cuda ]; then
        step memcheck '' check_with_sanitizer memcheck
        step racecheck '' check_with_sanitizer racecheck
    fi
else
    record skipped "the rest" "no card was reached"
fi
case $failures:$skips in
0:0) conclude 0 Passed ;;
0:*) conclude 3 Incomplete ;;
*) conclude 1 Failed ;;
esac
