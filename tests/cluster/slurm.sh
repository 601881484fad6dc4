#!/usr/bin/env bash
# Runs scripts/sweep.sbatch on a one-node Slurm of its own, sends it the time limit's warning, and
# checks that it is requeued and finishes with the rows of a clean run. It needs root, and Debian's
# slurm-wlm and munge. Everything runs in new network, mount and process namespaces.
# usage: tests/cluster/slurm.sh [TOLSWEEP]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
TOLSWEEP=$(realpath "${1:-build/bin/tolsweep}")
export TOLSWEEP

if [ $$ -ne 1 ]; then
    exec unshare --net --uts --mount --pid --fork --mount-proc "$0" "$TOLSWEEP"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
hostname node
ip link set lo up
# Slurm resolves names only for address families that some interface besides loopback has.
ip link add eth0 up type veth peer name eth1
ip address add 10.78.0.1/24 dev eth0
printf '127.0.0.1 localhost\n10.78.0.1 node\n' >hosts
mount --bind hosts /etc/hosts
mount -t tmpfs -o mode=755 none /run
mkdir /run/munge state spool

mungekey --create --keyfile "$work/munge.key"
munged --force --key-file "$work/munge.key" --log-file "$work/munge.log" --seed-file "$work/seed"

export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=node
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldLogFile=$work/controller.log
SlurmdLogFile=$work/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmdParameters=config_overrides
AuthInfo=cred_expire=10
NodeName=node CPUs=2
PartitionName=all Nodes=node Default=YES
END
slurmctld
slurmd

# CONDITION...
await() {
    for _ in $(seq 3000); do
        if "$@"; then return; fi
        sleep 0.1
    done
    echo "gave up waiting for: $*" >&2
    tail ./*.log >&2
    return 1
}

echo "suites: {op: softmax, kernels: fused, shape: {rows: 8, cols: 1..999}, cases: 60000}" >c.yaml
job=$(sbatch --parsable --ntasks 2 --time 30 --output job.log "$here/../../scripts/sweep.sbatch" \
    c.yaml -o run.h5)
await grep -qs Sweeping job.log
sleep 1
scancel --batch --signal USR1 "$job"
await sh -c "scontrol show job $job | grep -q JobState=COMPLETED"
cat job.log

scontrol show job "$job" | grep -q Restarts=1
grep -q "on 2 ranks.*resuming after" job.log
"$TOLSWEEP" sweep c.yaml -o clean.h5
PYTHONPATH=$here/.. /usr/bin/python3 -B -c 'import runs; runs.assert_same_rows("run.h5", "clean.h5")'
echo "The job was requeued once, and resumed."
