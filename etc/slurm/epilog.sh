#!/bin/sh
# Slurm's EpilogSlurmctld: removes the partition that prolog.sh made. Slurm does not run it again,
# so it waits out a restart of the subnet manager.
set -eu
PATH=${PATH:-/usr/bin:/bin}:/usr/local/bin
export PATH

for pause in 0 2 8 30; do
    sleep $pause
    # --force, as a job may be large enough for the guard against taking keys from many ports.
    smctl --force -m "Slurm job $SLURM_JOB_ID has ended" \
        partition remove --if-exists "job-$SLURM_JOB_ID" && exit
done
exit 1
