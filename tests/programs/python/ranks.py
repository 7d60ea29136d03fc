"""A rank on the stand-in for PyTorch. Each argument is a statement, which may use these."""

import multiprocessing
import os
import subprocess
import sys

import torch.distributed as dist
from torch.multiprocessing.spawn import _wrap


def join(rank, size=4, backend="gloo", **options):
    dist.init_process_group(backend, rank=rank, world_size=size, **options)


def wait():
    print("ready", flush=True)
    os.read(0, 1)  # a child of multiprocessing has no sys.stdin


def fail():
    raise ValueError("bad batch")  # line: raise .


def leave_by_exception(then=wait):
    try:
        fail()
    finally:
        dist.destroy_process_group()
        then()


def fail_as_spawned():
    _wrap(fail)


def start(command):
    subprocess.run(command, shell=True)


def child(method, *statements):
    process = multiprocessing.get_context(method).Process(target=execute, args=statements)
    process.start()
    process.join()


def execute(*statements):
    for statement in statements:
        exec(statement, globals())


if __name__ == "__main__":
    execute(*sys.argv[1:])
