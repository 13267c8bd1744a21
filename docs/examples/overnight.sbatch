#!/bin/bash
# A night of `stoker optimize` on one node's GPUs, which goes on where it was if Slurm requeues it:
#
#   sbatch overnight.sbatch specs/ -o tuned/
#
# The folder that it is submitted from must be one that every node sees.

#SBATCH --job-name=stoker
#SBATCH --nodes=1
#SBATCH --gpus=4
#SBATCH --cpus-per-gpu=8
#SBATCH --time=8:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

gpus=cuda:$(seq -s , 0 $((SLURM_GPUS_ON_NODE - 1)))

# A requeued job keeps its id, and so its run. It gets its eight hours afresh, and so does stoker.
exec "${STOKER:-stoker}" optimize --device "${STOKER_DEVICE:-$gpus}" --run "runs/$SLURM_JOB_ID" --time 7h55m "$@"
