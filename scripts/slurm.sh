#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1 --cpus-per-task=32 --time=8:00:00 --requeue

# Start Ray inside one allocation, and run study.toml on its first node. Ray's token is kept in a
# home folder that all nodes share. This is a starting point, and has not been run on Slurm.
#
# If the job is pre-empted or runs out of time, submit it again: only what is missing is trained.
# On a single node, leave Ray out and run the last command without --ray.

set -e
export RAY_AUTH_MODE=token
ray get-auth-token --generate > /dev/null

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
others=$((SLURM_JOB_NUM_NODES - 1))
step="srun --cpus-per-task=$SLURM_CPUS_PER_TASK"   # Some releases of Slurm do not pass it on.
node="ray start --block --num-cpus=$SLURM_CPUS_PER_TASK --disable-usage-stats"

$step --nodes=1 --ntasks=1 --nodelist="$head" $node --head --port=6379 --include-dashboard=false &
until ray health-check --address="$head:6379" 2>/dev/null; do sleep 2; done
$step --nodes=$others --ntasks=$others --exclude="$head" $node --address="$head:6379" &

nonlin run study.toml --ray "$head:6379"
