#!/bin/bash
# The second step fails, and the third then lacks its input.
#SBATCH --nodes=3
srun --kill-on-bad-exit --mpi=pmi2 afterlog run -- ./heat-mpich healthy
srun --kill-on-bad-exit --mpi=pmi2 afterlog run -- ./heat-mpich "$@"
srun --nodes=1 --ntasks=1 afterlog run -- cat result.dat
