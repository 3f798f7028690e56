"""Usage: pretend_nccl_rank.py FOLDER

Stands in for a rank of PyTorch on NCCL, where there is no GPU: it has a libnccl mapped, listens on
RAS's port, and holds the flight recorder's pipe. RAS answers with FOLDER/ras, and the recorder dumps
FOLDER/dump.RANK. FOLDER/asked gets a line for each request. After SIGUSR1 it computes, and after
SIGUSR2 it spins in system calls, as NCCL's set-up does.
"""
import mmap
import os
import select
import shutil
import signal
import socket
import sys

folder = sys.argv[1]
rank = os.environ["RANK"]


def spin(number, _frame):
    while True:
        if number == signal.SIGUSR2:
            os.getrandom(65536)


signal.signal(signal.SIGUSR1, spin)
signal.signal(signal.SIGUSR2, spin)
with open("/tmp/libnccl.so.2", "w+b") as library:
    library.truncate(4096)
    mapped = mmap.mmap(library.fileno(), 0)
listener = socket.create_server(("127.0.0.1", 28028), reuse_port=True)
pipe_path = f"{os.environ['TORCH_NCCL_DEBUG_INFO_PIPE_FILE']}{rank}.pipe"
os.mkfifo(pipe_path)
pipe = os.open(pipe_path, os.O_RDWR)
with open(f"{folder}/pid.{rank}", "w") as file:
    file.write(str(os.getpid()))

while True:
    is_dump = select.select([listener, pipe], [], [])[0][0] == pipe
    with open(f"{folder}/asked", "a") as file:
        file.write("dump\n" if is_dump else "ras\n")
    if is_dump:
        os.read(pipe, 64)
        if os.path.exists(f"{folder}/dump.{rank}"):
            shutil.copy(f"{folder}/dump.{rank}", os.environ["TORCH_FR_DUMP_TEMP_FILE"] + rank)
    else:
        with listener.accept()[0] as client, open(f"{folder}/ras", "rb") as reply:
            client.recv(64)
            client.sendall(reply.read())
