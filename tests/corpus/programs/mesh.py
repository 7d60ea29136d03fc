"""Tensor and data parallelism, and a pipeline, on four ranks. Usage: mesh.py SCENE RANK [flat]

That rank plays the scene at step 4, and "slow" from then on. Every rank plays "endless".
"""

import datetime
import itertools
import os
import socket
import sys
import threading
import time

import torch
import torch.distributed as dist

SCENE, CULPRIT = sys.argv[1], int(sys.argv[2])
FAULTY_STEP = 4
# In the other scenes nothing times out. It is set late, since ranks start seconds apart.
TIMED_SCENES = ("stuck", "pipeline", "skip", "shape", "broadcast", "order")
TIMEOUT = datetime.timedelta(seconds=4)


def say(line):
    os.write(1, f"{line}\n".encode())


def read_shard():
    os.read(os.pipe()[0], 1)  # line: stuck pipeline unwatched heartbeat


def beat():
    while True:
        say("alive")
        time.sleep(0.3)


def own_group(name, *members):
    if "flat" in sys.argv:
        return dist.group.WORLD
    groups = [dist.new_group(ranks, group_desc=name) for ranks in members]
    return next(group for group, ranks in zip(groups, members) if dist.get_rank() in ranks)


def pass_on(rank, is_faulty):
    activations = torch.ones(64)
    if rank > 0:
        dist.recv(activations, rank - 1)
    if is_faulty:
        read_shard()
    if rank < 3:
        dist.send(activations, rank + 1)


def reduce(is_faulty, tensor_group, data_group):
    scene = SCENE if is_faulty else ""
    if scene in ("stuck", "unwatched", "heartbeat"):
        read_shard()
    if scene == "order":
        dist.barrier()
    if scene == "broadcast":
        dist.broadcast(torch.ones(256), CULPRIT, group=tensor_group)
    elif scene != "skip":
        dist.all_reduce(torch.ones(300 if scene == "shape" else 256), group=tensor_group)
    dist.all_reduce(torch.ones(1024), group=data_group)
    if scene != "order":
        dist.barrier()


def main():
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    say(f"rank {rank} is process {os.getpid()} on {socket.gethostname()}")
    groups = own_group("tp", [0, 1], [2, 3]), own_group("dp", [0, 2], [1, 3])
    if SCENE == "heartbeat":
        threading.Thread(target=beat, daemon=True).start()
    for step in itertools.count() if SCENE == "endless" else range(34 if SCENE == "slow" else 8):
        is_faulty = rank == CULPRIT and step == FAULTY_STEP
        if is_faulty:
            say(f"rank {rank} reads shard 7")
        if SCENE in ("slow", "endless"):
            is_slow = SCENE == "slow" and rank == CULPRIT and step >= FAULTY_STEP
            time.sleep(0.5 if is_slow else 0.12 if step % 4 == rank else 0.1)  # line: slow
        if SCENE == "pipeline":
            pass_on(rank, is_faulty)
        reduce(is_faulty, *groups)
        if SCENE in TIMED_SCENES and step == FAULTY_STEP - 1:
            for group in (*groups, None):
                dist.set_timeout(TIMEOUT, group)
    dist.destroy_process_group()


main()
