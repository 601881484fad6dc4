#!/usr/bin/env bash
# Runs a sweep and a fuzz run across three hosts over TCP, loses one host, and resumes on the other
# two. The hosts are network namespaces on this machine, so it needs root and iproute2.
# usage: tests/cluster/hosts.sh [TOLSWEEP]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tolsweep=$(realpath "${1:-build/bin/tolsweep}")
work=$(mktemp -d)
prefix=ts$$
subnet=10.77.0

lose_host() {
    ip netns pids "$prefix-$1" 2>/dev/null | xargs -r kill -KILL
}

clean_up() {
    for host in 1 2 3 switch; do
        lose_host "$host" || true
        ip netns delete "$prefix-$host" 2>/dev/null || true
    done
    rm -rf "$work"
}
trap clean_up EXIT

make_hosts() {
    ip netns add "$prefix-switch"
    ip -n "$prefix-switch" link add bridge0 up type bridge
    echo "127.0.0.1 localhost" >"$work/hosts"
    for host in 1 2 3; do
        ip netns add "$prefix-$host"
        ip -n "$prefix-switch" link add "port$host" type veth peer name eth0 netns "$prefix-$host"
        ip -n "$prefix-switch" link set "port$host" master bridge0 up
        ip -n "$prefix-$host" address add "$subnet.$host/24" dev eth0
        ip -n "$prefix-$host" link set eth0 up
        ip -n "$prefix-$host" link set lo up
        echo "$subnet.$host host$host" >>"$work/hosts"
        mkdir "$work/host$host"
    done
    # Stands in for ssh: HOST COMMAND...
    cat >"$work/agent" <<END
#!/bin/sh
host=\$1
shift
exec ip netns exec "$prefix-\${host#host}" unshare --uts --mount env TMPDIR="$work/\$host" \\
    sh -c "hostname \$host && mount --bind $work/hosts /etc/hosts && \$*"
END
    chmod +x "$work/agent"
}

# HOSTS ARGUMENT...
launch() {
    "$work/agent" host1 "cd $work && mpirun --allow-run-as-root --host $1 --bind-to none" \
        "--mca plm_rsh_agent $work/agent --mca plm_rsh_no_tree_spawn 1 --mca pml ob1" \
        "--mca btl self,tcp --mca oob_tcp_if_include $subnet.0/24" \
        "--mca btl_tcp_if_include $subnet.0/24 $tolsweep ${*:2} --jobs 1"
}

# FILE BYTES
await_size() {
    until [ "$(stat -c %s "$1" 2>/dev/null || echo 0)" -ge "$2" ]; do
        kill -0 "$launcher"
        sleep 0.05
    done
}

check_sweep() {
    echo "suites: {op: softmax, kernels: fused, shape: {rows: 8, cols: 1..999}, cases: 30000}" >c.yaml
    launch host1,host2,host3 sweep c.yaml -o run.h5 &
    launcher=$!
    await_size run.h5.journal 2000000
    lose_host 3
    if wait "$launcher"; then
        echo "the sweep should have ended with its host" >&2
        return 1
    fi
    launch host1,host2 sweep c.yaml -o run.h5
    "$tolsweep" sweep c.yaml -o clean.h5
    PYTHONPATH=$here/.. /usr/bin/python3 -B -c '
import h5py, runs
runs.assert_same_rows("run.h5", "clean.h5")
run = h5py.File("run.h5")
hosts = {run["origins/host"][origin] for origin in set(run["cases/origin"][:])}
assert hosts == {b"host1", b"host2", b"host3"}, hosts'
}

check_fuzz() {
    echo "suites: {op: softmax, kernels: planted:dropped-tail}" >f.yaml
    launch host1,host2,host3 fuzz f.yaml -o found --time 10m &
    launcher=$!
    until grep -qs '"verdict"' found/findings.json; do
        kill -0 "$launcher"
        sleep 0.05
    done
    lose_host 3
    wait "$launcher" || true
    local status=0
    launch host1,host2 fuzz f.yaml -o found --time 3s || status=$?
    [ "$status" -eq 1 ] && grep -q '"bug"' found/findings.json
}

make_hosts
cd "$work"
check_sweep
check_fuzz
echo "A sweep and a fuzz run both resumed after losing a host."
