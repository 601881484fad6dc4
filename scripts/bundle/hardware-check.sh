#!/bin/sh
# Checks this machine's cards in under eight minutes, and writes FOLDER/report.txt, with each step's
# output beside it. The status is 0 if no step failed. With `cpu`, it leaves the cards out.
# usage: tolsweep-hardware-check [FOLDER [cuda|cpu]]
set -u
self=$(readlink -f "$0")
root=${self%/bin/*}
tolsweep=$root/bin/tolsweep
every_op=$root/share/tolsweep/configs/every-op.yaml
python=${TOLSWEEP_PYTHON:-python3}
folder=${1:-tolsweep-check}
device=${2:-cuda}
failures=0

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
    say "$(printf '%-8s%-10s %s' "$1" "$2" "$3")"
    [ "$1" != FAILED ] || failures=$((failures + 1))
}

# The limits of all steps, with a second's grace each, come to less than 480 s.
limited() { # SECONDS STEP COMMAND...
    limit=$1 log=$folder/$2.log
    shift 2
    timeout -k 1 "$limit" "$@" >>"$log" 2>&1 </dev/null
    status=$?
    [ $status -ne 124 ] && [ $status -ne 137 ] || echo "Stopped after $limit s." >>"$log"
    return $status
}

last_line() {
    grep . "$folder/$1.log" | tail -n 1
}

check_selftest() {
    if limited 100 selftest "$tolsweep" selftest --device "$device"; then
        record ok selftest "$(last_line selftest)"
    else
        record FAILED selftest "$(last_line selftest)"
    fi
    grep -E '^(failed|note) |^ok +cuda:[0-9]+ model ' "$folder/selftest.log" | head -n 40 |
        while IFS= read -r line; do say "        $line"; done
    grep -q ' card ' "$folder/selftest.log" || [ "$device" = cpu ]
}

# A sweep only measures, and `summary` fails on a finding. But where PyTorch rounds more than a good
# fused kernel may, its `bug` says nothing against this machine.
check_sweep() { # SECONDS STEP CONFIG CASES [LAUNCHER...]
    seconds=$1 step=$2 config=$3 cases=$4
    shift 4
    if ! limited "$seconds" "$step" "$@" "$tolsweep" sweep "$config" -o "$folder/$step.h5" \
        --device "$device" --cases "$cases" --jobs 1 --time "$((seconds / 2))s"; then
        record FAILED "$step" "$(grep '^tolsweep:' "$folder/$step.log" || last_line "$step")"
        return
    fi
    results=$(grep -E ' cases are in |^Results:' "$folder/$step.log" | tr '\n' ' ')
    if limited 5 "$step" "$tolsweep" summary "$folder/$step.h5"; then
        record ok "$step" "$results"
    elif [ $? -eq 1 ] && [ "$step" = torch ] &&
        ! grep -Eq '^Results:.* (crash|timeout|error)' "$folder/$step.log"; then
        record note "$step" "${results}See $step.log."
    else
        record FAILED "$step" "${results}See $step.log."
    fi
}

# One job, since the peer has one thread. The phases are that job's.
measure_speed() {
    if ! limited 10 speed "$tolsweep" sweep "$root/share/tolsweep/configs/speed.yaml" --json \
        -o "$folder/speed.h5" --device "$device" --jobs 1 --time 3s; then
        record FAILED speed "$(last_line speed)"
        return
    fi
    figures=$(sed -n -E 's/^ *"(cases|seconds|inputs|reference|kernel|measure|verdict|record)": ([0-9]+(\.[0-9]{1,3})?)[0-9]*(e-[0-9]+)?,?$/\1 \2\4/p' \
        "$folder/speed.log" | tr '\n' ' ')
    record note speed "bn_bwd_mid, with each phase's seconds: $figures"
}

measure_peer() {
    limited 25 peer "$python" "$root/share/tolsweep/torch_peer.py" bn_bwd_mid 3 "$device"
    record note peer "the same job as a PyTorch script: $(last_line peer)"
}

has_module() {
    limited 15 python "$python" -c "import $1"
}

check_python() {
    probe=torch
    [ "$device" = cpu ] || probe='torch; assert torch.cuda.is_available()'
    if ! has_module "$probe"; then
        record skipped torch "$python has no torch for $device; TOLSWEEP_PYTHON names another"
        record skipped triton "it needs torch"
        return
    fi
    measure_peer
    sed 's/\[fused\]/[torch]/' "$every_op" >"$folder/torch.yaml"
    check_sweep 60 torch "$folder/torch.yaml" 50
    if [ "$device" = cuda ] && has_module triton; then
        check_sweep 50 triton "$root/share/tolsweep/examples/triton/sweep.yaml" 100
    else
        record skipped triton "it needs Triton and a card"
    fi
}

# tolsweep ends its workers with a signal, which the sanitizer may count as an error. So its reports
# are read instead of its status.
check_with_sanitizer() { # TOOL
    sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer)
    if [ -z "$sanitizer" ] || [ "$device" = cpu ]; then
        record skipped "$1" "it needs compute-sanitizer and a card"
        return
    fi
    # It is slow, and what it finds is the same on every card.
    cards=${CUDA_VISIBLE_DEVICES:-0}
    limited 50 "$1" env "CUDA_VISIBLE_DEVICES=${cards%%,*}" "$sanitizer" --tool "$1" \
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

start=$(date +%s)
say "$("$tolsweep" --version), device $device, $(uname -srm), $(date -u '+%Y-%m-%d %H:%M UTC')"
if check_selftest; then
    check_sweep 70 sweep "$every_op" 1000 \
        "$root/bin/mpirun" --allow-run-as-root --oversubscribe --bind-to none -n 2
    measure_speed
    check_python
    check_with_sanitizer memcheck
    check_with_sanitizer racecheck
else
    record skipped "the rest" "no card was reached"
fi
say "Failed steps: $failures. It took $(($(date +%s) - start)) s."
[ $failures -eq 0 ]
