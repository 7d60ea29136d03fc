"""A parameter sweep with mpi4py. Usage: sweep.py SCENE RANK

That rank plays the scene at step 4. Every rank plays "no-module".
"""

import ctypes
import importlib
import os
import socket
import sys
import threading
import time

from mpi4py import MPI

SCENE, CULPRIT = sys.argv[1], int(sys.argv[2])
WORLD = MPI.COMM_WORLD


def say(line):
    """In one write, so that the launcher does not mix the ranks' lines."""
    os.write(1, f"{line}\n".encode())


def misbehave():
    say(f"rank {WORLD.rank} reads shard 7")
    if SCENE == "raise":
        raise KeyError("no column 'viscosity'")
    if SCENE == "exit":
        sys.exit("the sweep has diverged")
    if SCENE == "segv":
        ctypes.string_at(8)  # line: segv
    if SCENE == "slow-then-stuck":
        threading.Event().wait()  # line: slow-then-stuck


def main():
    say(f"rank {WORLD.rank} is process {os.getpid()} on {socket.gethostname()}")
    if SCENE == "no-module":
        importlib.import_module("sweep_kernels")
    for step in range(1, 6):
        # An innocent rank writes a checkpoint, for longer than the job's hang timeout.
        if SCENE == "slow-then-stuck" and step == 2 and WORLD.rank == (CULPRIT + 1) % WORLD.size:
            time.sleep(3)
        if step == 4 and WORLD.rank == CULPRIT:
            misbehave()
        best = WORLD.allreduce(step * WORLD.rank, op=MPI.MAX)
        if WORLD.rank == 0:
            say(f"step {step}: best {best}")


main()
