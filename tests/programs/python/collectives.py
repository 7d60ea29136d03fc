"""Makes every kind of call of torch.distributed, and prints the results. Then rank 1 is stuck."""

import os
import sys
import time

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

dist.init_process_group("gloo")
RANK = dist.get_rank()
OTHER = 1 - RANK
torch.manual_seed(0)


def show(name, *tensors):
    os.write(1, f"{name} {[tensor.tolist() for tensor in tensors]}\n".encode())


def own(count):
    return torch.arange(count, dtype=torch.float32) + RANK


def train(name, model):
    model(own(4)).sum().backward()
    grads = [weights.grad for weights in model.parameters()]
    show(name, *(getattr(grad, "to_local", lambda grad=grad: grad)() for grad in grads))


def direct_calls():
    pair = dist.new_group([0, 1], group_desc="pair")
    gathered, scattered, exchanged = torch.empty(6), torch.empty(5), torch.empty(14)
    dist.all_gather_into_tensor(gathered, own(3), group=pair)
    dist.reduce_scatter_tensor(scattered, own(10), group=pair)
    dist.all_to_all_single(exchanged, own(14), group=pair)
    sent, received = own(9), torch.empty(9)
    works = [dist.isend(sent, OTHER, pair, tag=3), dist.irecv(received, OTHER, pair, tag=3)]
    for work in works:
        work.wait()
    dist.broadcast(sent, 1, group=pair)
    dist.monitored_barrier(pair)
    show("direct", gathered, scattered, exchanged, received, sent)


def refused_call():
    """Only one rank makes it, and the counts must still agree."""
    try:
        dist.group.WORLD.allreduce([own(1), own(2)])
    except (RuntimeError, ValueError) as error:
        os.write(1, f"refused {error}\n".encode())


def load_batch():
    os.write(1, f"stuck {os.getpid()}\n".encode())
    while not os.path.exists("go"):
        time.sleep(0.05)


@torch.compile(backend="aot_eager", fullgraph=True)
def compiled(tensor):
    return functional.all_reduce(tensor * 2, "sum", dist.group.WORLD) + 1


direct_calls()
train("ddp", torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 25)))
mesh = init_device_mesh("cpu", (2,))
train("fsdp", fully_shard(torch.nn.Linear(4, 6), mesh=mesh))
show("functional", functional.all_reduce(own(11), "sum", dist.group.WORLD) + 0)
show("compiled", compiled(own(13)))
if RANK == 0:
    refused_call()
if RANK == 1 and "stuck" in sys.argv:
    load_batch()
dist.all_reduce(own(17))
dist.destroy_process_group()
