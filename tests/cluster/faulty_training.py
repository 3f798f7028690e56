"""Usage: faulty_training.py BACKEND FOLDER

Trains a small model for ever, and misbehaves on request. In FOLDER, rank N has these files:

  pid.N     its process id
  step.N    as long as the number of steps that it has begun
  fault.N   what to do before its next step. The rank renames it to planted.N; SIGUSR1 ends the fault
  pause     the most seconds, at random, that each rank sleeps in each step

It prints nothing and writes nothing, so only its collectives show that it gets on.
"""
import os
import random
import signal
import sys
import threading
import time

import torch
import torch.distributed as dist

backend, folder = sys.argv[1:]
rank = int(os.environ["RANK"])


class Resume(Exception):
    pass


def resume(*_):
    raise Resume


def path(name):
    return f"{folder}/{name}.{rank}"


def read(name):
    try:
        with open(name) as file:
            return file.read().strip()
    except FileNotFoundError:
        return ""


def spin():
    while True:
        pass


def save():
    with open(path("checkpoint"), "wb", buffering=0) as file:
        while True:
            file.seek(0)
            file.write(bytes(1 << 20))
            time.sleep(0.1)


def vanish():
    """A worker that outlives its rank keeps the sockets open, so the others notice nothing."""
    if os.fork() == 0:
        time.sleep(3600)
    os._exit(0)


FAULTS = {
    "sleep": lambda: time.sleep(3600),
    "lock": lambda: threading.Event().wait(),
    "spin": spin,
    "stop": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "save": save,
    "vanish": vanish,
    "leave": lambda: os._exit(0),
}


def misbehave():
    fault = read(path("fault"))
    try:
        if fault:
            os.rename(path("fault"), path("planted"))
            FAULTS[fault]()
    except Resume:
        pass


signal.signal(signal.SIGUSR1, resume)
with open(path("pid"), "w") as file:
    file.write(str(os.getpid()))
open(path("step"), "w").close()
torch.set_num_threads(1)
device = torch.device("cuda:0" if backend == "nccl" else "cpu")
dist.init_process_group(backend)
model = torch.nn.Linear(64, 64).to(device)
step = 0
while True:
    misbehave()
    time.sleep(0.1 + random.random() ** 2 * float(read(f"{folder}/pause") or 0))
    model(torch.ones(8, 64, device=device)).sum().backward()
    step += 1
    os.truncate(path("step"), step)
    dist.all_reduce(model.weight.grad)
    model.weight.grad.zero_().sum().item()
