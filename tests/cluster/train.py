"""Usage: train.py [STEPS [CHECKPOINT]]

A DDP job as people write it for torchrun. It knows nothing of nccl-orchestrate. On SIGTERM all ranks
finish the step, and rank 0 saves the model.
"""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 3
on_gpu = torch.cuda.is_available()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if on_gpu else torch.device("cpu")
if on_gpu:
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if on_gpu else "gloo")
rank, size = dist.get_rank(), dist.get_world_size()

must_stop = []
signal.signal(signal.SIGTERM, lambda *_: must_stop.append(True))

torch.manual_seed(rank)
model = DistributedDataParallel(torch.nn.Linear(64, 1).to(device))
for step in range(steps):
    batch = torch.randn(32, 64, device=device)
    model.zero_grad()
    loss = (model(batch) - batch.sum(1, keepdim=True)).square().mean()
    loss.backward()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= 0.05 * parameter.grad
    if step == 0:
        print(f"rank {rank} of {size} on {dist.get_backend()}: first step at {time.time():.3f}")
    votes = torch.tensor([len(must_stop)], device=device)
    dist.all_reduce(votes)
    if votes.item():
        break
    if rank == 0 and "PRINT_STEPS" in os.environ:
        print(f"rank 0: step {step} ends at {time.time():.4f}")
    time.sleep(float(os.environ.get("STEP_PAUSE", 0)))

print(f"rank {rank}: weights {model.module.weight.sum().item():.6f}")
if rank == 0 and len(sys.argv) > 2:
    torch.save({"step": step, "model": model.module.state_dict()}, sys.argv[2])
    print(f"saved step {step}")
dist.destroy_process_group()
