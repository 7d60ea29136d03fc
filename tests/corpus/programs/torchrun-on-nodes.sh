#!/bin/sh
# One task of srun on each node. Usage: torchrun-on-nodes.sh RANKS_PER_NODE SCENE RANK
exec torchrun --nnodes "$SLURM_NNODES" --node-rank "$SLURM_NODEID" --nproc-per-node "$1" \
    --master-addr n1 --master-port $((20000 + SLURM_JOB_ID)) "${SCRIPT:-train.py}" "$2" "$3"
