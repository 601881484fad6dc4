#!/usr/bin/env bash
# Runs a sweep under Slurm until it is finished, through time limits and pre-emptions.
#
#   sbatch --nodes 4 --ntasks-per-node 8 --gpus-per-task 1 --cpus-per-task 8 --time 4:00:00 \
#       sweep.sbatch CONFIG -o run.h5 --device cuda
#
# Give one task to each GPU. The arguments are those of `tolsweep sweep`. TOLSWEEP names the command
# if it is not on the PATH.
#
#SBATCH --job-name=tolsweep
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -u

# Some releases of srun, from 22.05 on, do not inherit this from sbatch. Without --cpus-per-task it
# must stay unset: any value implies --exact, which would hold each rank to that many CPUs.
if [ -n "${SLURM_CPUS_PER_TASK:-}" ]; then
    export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
fi

srun --mpi=pmix --kill-on-bad-exit "${TOLSWEEP:-tolsweep}" sweep "$@" &
step=$!

# Two minutes before the time limit: let the ranks finish their cases, and write run.h5. After a
# pre-emption or a lost node Slurm requeues the job itself, and the journal has the results.
warned=false
trap 'warned=true; kill -USR1 "$step"' USR1

# A trap ends a wait early, so wait again for the step's own status.
wait "$step"
status=$?
if $warned; then
    wait "$step"
    status=$?
fi

if $warned && [ "$status" -ne 0 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
