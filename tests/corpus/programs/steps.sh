#!/bin/bash
# The second step fails, and the third then lacks its input.
#SBATCH --nodes=3
# Not MPICH, which over TCP now and then does not return from MPI_Finalize.
srun --kill-on-bad-exit --mpi=pmix afterlog run -- ./heat-openmpi healthy
srun --kill-on-bad-exit --mpi=pmi2 afterlog run -- ./heat-mpich "$@"
srun --nodes=1 --ntasks=1 afterlog run -- cat result.dat
