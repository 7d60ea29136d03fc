"""Real PyTorch, which knows nothing of afterlog. The first argument chooses what it does.

$SCENE_DEVICE=cpu runs what needs no GPU, to check this script itself.
"""

import os
import sys
import time

import torch
import torch.distributed as dist

DEVICE = os.environ.get("SCENE_DEVICE", "cuda")
ON_GPU = DEVICE == "cuda"


def settle():
    if ON_GPU:
        torch.cuda.synchronize()


def make_step(wrap=lambda model: model):
    """Small layers, so that launches are much of a step's time."""
    torch.manual_seed(0)
    width = 512 if ON_GPU else 16
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, dropout=0, batch_first=True)
    model = wrap(torch.nn.TransformerEncoder(layer, 4).to(DEVICE))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(16, width // 4, width, device=DEVICE)

    def step():
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


def describes():
    torch.ones(1, device=DEVICE).item()
    print(f"PyTorch {torch.__version__} for CUDA {torch.version.cuda}", end="")


def finds_libraries():
    with open("/proc/self/maps") as maps:
        paths = {line.split()[-1] for line in maps if "/libnccl." in line or "/libcupti." in line}
    print(*{os.path.dirname(path) for path in paths}, sep=":", end="")


def indexes_out_of_range():
    table = torch.nn.Embedding(10, 4).to(DEVICE)
    print(table(torch.tensor([3, 10], device=DEVICE)).sum().item())


def runs_out_of_memory():
    held = torch.ones(1 << 28, device=DEVICE)
    print(held.sum().item(), torch.empty(1 << 42, dtype=torch.uint8, device=DEVICE))


def compiles():
    function = torch.compile(lambda values: (values * 2 + 1).relu().sum())
    print(int(function(torch.ones(1000, device=DEVICE)).item()))


def replays_graph():
    values = torch.zeros(8, device=DEVICE)
    values += 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(500):
            values += 1
    for _ in range(200):
        graph.replay()
    print(int(values[0].item()))


def profiles():
    """Prints whether the profiler has seen the device at work."""
    step = make_step()
    step()
    with torch.profiler.profile() as profile:
        step()
        settle()
    step().item()
    print(any(event.device_type.name.lower() == DEVICE for event in profile.events()))


def measures():
    """Prints the nanoseconds of a step, in the best of five rounds."""
    step = make_step()
    times = []
    for _ in range(6):
        settle()
        start = time.perf_counter_ns()
        for _ in range(30):
            step()
        settle()
        times.append((time.perf_counter_ns() - start) // 30)
    print(min(times[1:]))


def load_batch():
    print("stuck", os.getpid(), flush=True)
    time.sleep(600)


def sticks():
    dist.init_process_group("nccl" if ON_GPU else "gloo")
    step = make_step(torch.nn.parallel.DistributedDataParallel)
    for number in range(10):
        if number == 5 and dist.get_rank() == 1:
            load_batch()
        step().item()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
