"""Trains a small model under torchrun, and prints a line for each step as a real job does."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
layers = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(8)))
model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.5)
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
for step in range(500):
    loss = model(torch.randn(128, 256)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.4f}")
dist.destroy_process_group()
