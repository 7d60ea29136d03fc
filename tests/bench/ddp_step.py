"""Prints the processor time of all threads, in nanoseconds, for a step of DDP on one rank."""

import os
import time

import torch
import torch.distributed as dist

ROUNDS, STEPS = 30, 100

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
torch.set_num_threads(1)
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
layers = torch.nn.Sequential(*(torch.nn.Linear(4, 4, bias=False) for _ in range(4)))
model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=1e-6)
inputs = torch.ones(4)


def measure():
    start = time.process_time_ns()
    for _ in range(STEPS):
        model(inputs).sum().backward()
    return (time.process_time_ns() - start) / STEPS


print(min(measure() for _ in range(ROUNDS)))
dist.destroy_process_group()
