#!/bin/sh
# Slurm's PrologSlurmctld: gives the job's hosts a partition of their own, named job-ID.
# If this fails, Slurm does not start the job. See "A partition for each job" in smctl.md.
set -eu
PATH=${PATH:-/usr/bin:/bin}:/usr/local/bin
export PATH
name=job-$SLURM_JOB_ID
why="Slurm job $SLURM_JOB_ID of ${SLURM_JOB_USER:-an unknown user}"

# A requeued job has its old number, and must not keep its old hosts.
smctl --force -m "$why starts again" partition remove --if-exists "$name"
# Where a job has its hosts to itself, add --index0, and its programs need not be told the key.
smctl -m "$why starts" partition add "$name" "$SLURM_JOB_NODELIST"
