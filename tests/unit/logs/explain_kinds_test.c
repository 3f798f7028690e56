/* Lines that no rule knows word for word, and what their form, frame or source tells. */
#include "explaining.h"

#define LED(lead, frame, error)                                                                    \
    lead "Traceback (most recent call last):\n" lead "  File \"t.py\", line 9, in " frame          \
         "\n" lead "    run()\n" lead error "\n"
#define WARN_IN(file, text) "\na:7:9 [0] " file ":71 NCCL WARN " text "\n"
#define UNWOUND INFO(a, "init.cc:1 -> 3")
#define FAILED "E0519 22:00:00.6 69 api.py:986] failed (exitcode: 1) local_rank: 0 (pid: 7)\n"
#define GLOO(text) "RuntimeError: [gloo/transport/tcp/pair.cc:7] " text "\n"
#define LOST WARN(a, "socketProgress: Connection closed by remote peer a<5>")
#define NO_ROUTE                                                                                   \
    "[W socket.cpp:6] [c10d] The client socket has failed to connect to [b]:29500 (errno: 113 - "  \
    "No route to host).\n"
#define REFUSED INFO(a, "connect to b<4> returned Connection refused, retrying")
#define NO_STORE "[rank1]:[W519 TCPStore.cpp:1] [c10d] recvValue failed on SocketImpl(fd=3)\n"
#define NO_LISTEN "[E socket.cpp:5] [c10d] The server socket has failed to listen on any address.\n"
#define BARRIER(size, count)                                                                       \
    "RuntimeError: Timed out initializing process group (world_size=" #size                        \
    ", worker_count=" #count ", timeout=0:30:00)\n"
#define FIVE "one\ntwo\nthree\nfour\nfive\n"
#define DASHES "--------------------------------------------------------------------------\n"
#define BOX(text) DASHES text DASHES

static const struct example examples[] = {
    /* An exception of any name, behind any lead. */
    {LED("", "<module>", "StopIteration"), "program-error[]", "StopIteration"},
    {LED("app stderr F ", "main", "subprocess.TimeoutExpired: ls"), "program-error[]", "Expired"},
    {LED("[rank1]: ", "<module>", "x.Unsupported: y") READY STEPS DONE, "program-error[b]", ""},
    {"12:00 - app - ERROR - ValueError: bad\n", "program-error[]", "bad"},
    {"stderr: KeyError: 1\n", "program-error[]", ""},
    {"  File \"t.py\", line 9, in main\n    run()\nEpoch: 1\n" STEPS, "", ""},
    {"  File \"t.py\", line 9, in <module>\n    run()\nUserWarning: x\n" STEPS, "", ""},
    {LED("", "<module>", "AttributeError: _ARRAY_API not found") STEPS, "", ""},
    {"--- Logging error ---\n" LED("", "<module>", "TypeError: x") STEPS, "", ""},
    {"Exception ignored in: <f>\n" LED("", "f", "SystemExit: 0") STEPS "KeyError: 1\n",
     "program-error[]", "KeyError"},
    {STEPS DONE RAISED("<module>", "    main()\n"), "cause-unknown[]", "before its traceback"},
    {RAISED("probe", "    main()\n") THIRTY, "no-verdict?[]", ""},

    /* Exceptions that are not the program's fault. */
    {LED("", "_create_c10d_store", "RuntimeError: Permission denied"), "rendezvous-failed[]", ""},
    {LED("", "_env_rendezvous_handler", "RuntimeError: Connection reset by peer"),
     "rendezvous-failed[]", "store"},
    {LED("", "get", "_queue.Empty") "RuntimeError: Worker 3 quit unexpectedly\n", "rank-died[]",
     ""},
    {"Exception:\n-- Process 1 terminated with the following error:\nOSError: NCCL error(2), "
     "unhandled system error\n",
     "cause-unknown[]", "NCCL failed"},
    {"RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR\n", "cause-unknown[]", "CUDA call"},
    {GLOO("connect [10.0.0.2]:5: Connection refused") THREE, "rendezvous-failed[b]", ""},
    {GLOO("connect [127.0.1.1]:5: Connection refused"), "rendezvous-failed[]", "loopback"},
    {"KeyError: 'LOCAL_RANK'\n", "launch-failed[]", "launcher's variables"},
    {"t.py: error: unrecognized arguments: --x\n" FAILED, "program-error[]", "arguments"},

    /* What only wraps another error, or follows from it. */
    {"Error executing job with overrides: []\nray.exceptions.RayTaskError(ActorDiedError): "
     "ray::A.f() (pid=1, ip=10.0.0.1)\nray.exceptions.ActorDiedError: The actor died "
     "unexpectedly\n\tpid: 7\n\tip: 10.0.0.2\nThe actor is dead because its worker process has "
     "died.\n",
     "rank-died[10.0.0.2]", ""},
    {"subprocess.CalledProcessError: Command 'git' failed\n" STEPS, "", ""},
    {"DeepEP dispatch NVL receiver timeout, channel: 1\nRuntimeError: CUDA error: unspecified "
     "launch failure\n",
     "hang[]", "DeepEP"},
    {WARN(a, "[Proxy Service 0] Failed to execute operation Connect from rank 0, retcode 2")
         LOST UNWOUND,
     "cause-unknown[a]", "proxy thread"},
    {FAILED NO_STORE, "cause-unknown[]", "exitcode: 1"},
    {"UserWarning: The NVIDIA driver on your system is too old\nOSError: No space left on device\n",
     "disk-full[] driver-too-old[]", ""},

    /* NCCL's warnings, by the part that gives them. */
    {WARN_IN("graph/search.cc", "Could not find a path for pattern 4, falling back")
         WARN_IN("graph/topo.h", "The moon is full") UNWOUND,
     "topology-unreadable[a] nccl-warning.[a]", "The moon"},
    {WARN_IN("misc/ibvwrap.cc", "Call to ibv_alloc_pd failed") UNWOUND, "rdma-unavailable[a]", ""},
    {WARN(a, "NET/OFI The moon is full") UNWOUND, "rdma-unavailable[a]", "libfabric"},
    {WARN(a, "NET/OFI The moon is full") READY DONE, "nccl-warning~[a]", ""},
    {"ncclSystemError: x\nLast error:\nNET/IB : The moon is full\n", "rdma-unavailable[]", "moon"},
    {WARN_IN("misc/argcheck.cc", "Reduce : invalid type 9") UNWOUND, "program-error[a]", ""},
    {WARN_IN("transport/p2p.cc", "Cuda failure 1 'x'") UNWOUND, "p2p-unavailable[a]", ""},
    {WARN(a, "Connect to 172.17.0.1<4> failed : Connection refused"), "network-blocked[]",
     "bridge"},

    {"a:7:7 [0] misc/moon.cu:61 WARN The moon is full\n", "cause-unknown[a]", "The moon"},
    {"a:7:7 [0] misc/moon.cc:61 MCCL WARN Call to ibv_alloc_pd failed\n", "rdma-unavailable[a]",
     ""},
    {"up 12:00:07 [0] WARN The moon is full\n", "no-verdict?[]", ""},
    {WARN(a, "MNNVL is available but not working on this system"), "imex-unavailable[a]", ""},

    /* Python, or a launcher, with no traceback. */
    {"/usr/bin/python3.12: No module named train\n", "program-missing[]", ""},
    {"ERROR launcher: Shard process was signaled to shutdown with signal 9 rank=3\n", "rank-died[]",
     "killed"},

    /* Hosts. */
    {"The actor is dead because its owner has died. Owner Id: 7 Owner Ip address: 10.0.0.2 Owner\n",
     "rank-died[10.0.0.2]", ""},
    {"[1.5] [b:7:0]  x.c:3  UCX  ERROR the moon is full\n", "cause-unknown[b]", "moon"},
    {"err> Root Cause (first observed failure):\nerr>   host      : b\nerr>   rank      : 1 "
     "(local_rank: 0)\nerr>   exitcode  : -9 (pid: 7)\n",
     "rank-died[b]", ""},
    {READY "Allreduce_0 [missing ranks: 2]\nAllreduce_1 [missing ranks: 2]\n", "hang[c]", ""},
    {NO_ROUTE NO_ROUTE, "rendezvous-failed[b]", "keeps trying"},
    {NO_ROUTE NO_ROUTE STEPS, "", ""},

    /* A log that ends on an error, of any form. */
    {"E0519 22:00:00.6 7 moon.cc:1] it is full\n", "cause-unknown[]", "it is full"},
    {"(Actor pid=7) [E moon.cpp:1] it is full\n", "cause-unknown[]", "it is full"},
    {"[2025-01-02 03:04:05,678 E 7 7] moon.cc:1: it is full\n", "cause-unknown[]", "it is full"},
    {STEPS "F0519 22:00:00.6 7 moon.cc:1] it is full\n", "cause-unknown[]", "it is full"},
    {"E0519 22:00:00.6 7 moon.cc:1] it is full\n" THIRTY, "cause-unknown?[] no-verdict?[]", ""},
    {"E0519 22:00:00.6 7 moon.cc:1] it is full\n\f" STEPS, "cause-unknown?[] no-verdict?[]", ""},
    {"Vitamin E 400 units\nrank 7 E 3\n", "no-verdict?[]", ""},
    {STEPS WARN(a, "The moon is full"), "cause-unknown[a]", "The moon"},
    {INFO(a, "transport/net.cc:7 -> 2"), "cause-unknown[a]", "on its way"},
    {STEPS INFO(a, "transport/net.cc:7 -> 2") STEPS DONE, "", ""},
    {"frame #2: f() + 0x1 (0x2 in libc10.so)\n", "cause-unknown[]", "backtrace"},
    {STEPS DONE "frame #2: f() + 0x1 (0x2 in libc10.so)\n", "", ""},
    {STEPS RAISED("probe", "    main()\n"), "cause-unknown[]", "before its traceback"},
    {"b7:   File \"t.py\", line 9, in main\nb7:     run()\n", "cause-unknown[b7]", "in main"},
    {RAISED("_create_c10d_store", "    return TCPStore(\n"), "rendezvous-failed[]", ""},
    {"WARNING: Open MPI failed to TCP connect to a peer MPI process.\n", "network-blocked[]", ""},
    {"No available block found in 60 second\n", "hang[]", "do not answer"},
    {WARN(a, "The moon is full") READY, "cause-unknown?[a] no-verdict?[]", ""},
    {READY WARN(a, "The moon is full") "\f" STEPS, "cause-unknown?[a] no-verdict?[]", ""},
    {READY WARN(a, "NET/IB : Got async event : port error"), "rdma-port-down[a]", ""},
    {REFUSED REFUSED, "network-blocked[b]", "refused"},
    {REFUSED REFUSED STEPS, "", ""},

    /* Its subject. */
    {WARN_IN("transport/net_ib/p2p.cc", "The moon is full"), "rdma-unavailable[a]", ""},
    {WARN_IN("misc/nvmlwrap.cc", "The moon is full"), "gpu-missing[a]", ""},
    {WARN_IN("misc/shmutils.cc", "The moon is full"), "shm-small[a]", ""},
    {"ERROR hipIpcOpenMemHandle() gave 17\n", "p2p-unavailable[]", "only by the line's words"},
    {"moon.c:7: could not create AH\n", "rdma-gid[]", ""},
    {"WARN: the moon hides mlx5_0\n", "rdma-unavailable[]", ""},
    {"WARNING: could not create AH\nINFO could not create AH\n", "no-verdict?[]", ""},
    {"could not create AH\n" STEPS DONE "could not create AH\n", "", ""},
    {"step 1 error 3 timeout 0\nstep 2 error 2 timeout 0\nstep 3 error 2 timeout 0\n"
     "step 4 error 1 timeout 0\n",
     "", ""},
    {"run --env=STOP_ON_ERROR --env=NVLS\n", "no-verdict?[]", ""},
    {"ERROR on rdma-worker-7, the moon is full\n", "cause-unknown[]", ""},
    {"[rank1]: RuntimeError: no NVLS for the moon\n" READY, "fabric-manager[b]", ""},
    {"FileNotFoundError: /data/rdma/moon\n", "program-error[]", ""},
    {"OSError: the download timed out\n", "program-error[]", ""},
    {"I get ValueError: the moon is full\n", "program-error[]", ""},
    {"MoonError: the call failed:\nNCCL operation f() failed: unable to load the library\n",
     "library-missing[]", ""},
    {"[E x.cpp:1] Some NCCL operations have failed or timed out\n", "cause-unknown[]", ""},
    {"ERROR the moon is full\nORTE was unable to reliably start one or more daemons\n",
     "launch-failed[]", ""},

    {"AssertionError: the moon is full. Try CUDA IPC instead\n", "program-error[]", ""},
    {"RuntimeError: No device mesh is active\n", "program-error[]", ""},
    {"ValueError: the timeout must be positive\n", "program-error[]", ""},
    {"MoonError: cudaErrorInvalidDevice\n", "gpu-count[]", ""},
    {WARN(a, "Cuda failure 802"), "fabric-manager[a]", ""},
    {WARN(a, "Cuda failure 205"), "cause-unknown[a]", ""},
    {"the moon's worker exited with code -9\n", "rank-died[]", ""},
    {"the moon's worker exited with code 0\n", "no-verdict?[]", ""},
    {"[Gloo] Rank 0 is connected to 1 peer ranks. Expected number is : 1\n", "no-verdict?[]", ""},
    {WARN(a, "A full moon can lead to a hang") "a: Test NCCL failure x.cu:1 'x'\n",
     "cause-unknown[a] nccl-warning.[a]", ""},

    /* What jobs go on after counts only as a log's last words. */
    {"could not see the moon\n", "cause-unknown[]", "ends on an error"},
    {"7 passed, 0 failed\ntest error 0.05\nrank 0 exited with code 0\n", "no-verdict?[]", ""},
    {"Connection closed by 10.0.0.2 port 40122 [preauth]\n", "no-verdict?[]", ""},
    {"could not see the moon\n\f" STEPS, "", ""},
    {"could not see the moon\n" FIVE, "no-verdict?[]", ""},
    {"could not see the sun\n" FIVE "could not see the moon\n", "cause-unknown[]", "moon"},
    {"could not see the moon\n" FAILED, "cause-unknown[]", "exitcode: 1"},
    {"run.sh: line 3: moon: command not found\n" FAILED, "program-missing[]", ""},
    {"run.sh: line 3: moon: command not found\n" FIVE, "no-verdict?[]", ""},
    {"sh: 1: moon: not found\n" FIVE FAILED, "cause-unknown[]", "exitcode: 1"},
    {BOX("The moon was asked to rise twice\n  Node: b\n"), "launch-failed[b]", "rise twice"},
    {BOX("The moon was asked to rise twice\n") FIVE, "no-verdict?[]", ""},
    {BOX("WARNING: The moon was asked to rise twice\n"), "no-verdict?[]", ""},

    /* Checks, arguments and builds. */
    {"F0519 22:00:00.6 7 moon.cc:1] Check failed: is_full()\n", "program-error[]", "check"},
    {"F0519 22:00:00.6 7 moon.cc:1] Check failed: e == cudaSuccess\n", "cause-unknown[]", "CUDA"},
    {"  what():  vector::reserve\n", "program-error[]", ""},
    {"[b:7] *** MPI_ERR_COUNT: invalid count argument\n", "program-error[b]", "MPI"},
    {"RuntimeError: CUDA error: invalid configuration argument\n", "program-error[]", "refuses"},
    {"Error: no moon given\nUsage: moon <phase>\n", "program-usage[]", ""},
    {"moon.cu(7): error: identifier \"x\" is undefined\n", "build-failed[]", ""},
    {"/usr/bin/ld: cannot find -laio\ncollect2: error: ld returned 1\n" FAILED, "cause-unknown[]",
     "exitcode: 1"},
    {"exec /bin/moon: exec format error\n", "cpu-architecture[]", ""},
    {BARRIER(4, 5), "rank-count-mismatch[]", ""},
    {BARRIER(4, 3), "hang[]", ""},
    {NO_LISTEN RAISED("<module>", "    main()\n"), "port-in-use[]", ""},
    {NO_LISTEN FAILED, "cause-unknown[]", "exitcode: 1"},
    {NO_LISTEN STEPS, "", ""},
    {"│ /moon/t.py:9 in main │\n│ ❱ 9 run() │\n", "cause-unknown[]", "in main"},

    /* Other MPIs. */
    {"[proxy:0:2@b.moon] HYDU_create_process (x.c:1): execvp error on file t\n",
     "program-missing[b]", ""},
    {"=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   RANK 3 PID 7 RUNNING AT b\n"
     "=   KILLED BY SIGNAL: 11 (Segmentation fault)\n======\n",
     "rank-died[b]", "rank 3"},
    {"b7.moon: rank 3 died from signal 11\n", "rank-died[b7]", "crashed"},
    {"[b:mpi_rank_3][error_sighandler] Caught error: Segmentation fault\n", "rank-died[b]", ""},
    {"mpirun has exited due to process rank 0 with PID 7 on\nnode b exiting improperly.\n",
     "rank-died[b]", "MPI_Finalize"},
    {"[1.5] [b:7    :0]  x.c:3  UCX  ERROR the moon is full\n", "cause-unknown[b]", ""},
    {"(Actor pid=7) [b:00007] Signal: Segmentation fault (11)\n", "rank-died[b]", ""},
    {"run2.sh: line 3: moon: command not found\n", "program-missing[]", ""},

    /* What pasting does to lines. */
    {WARN(a, "Connect to [10.0.0.2](http://10.0.0.2/)<4> failed : No route to host") THREE,
     "network-blocked[b]", "to 10.0.0.2<4>"},
    {"**srun: error: b: task 0: Killed**\n", "rank-died[b]", ""},
    {"```[rank1]: KeyError: 1\n" READY, "program-error[b]", ""},
    {"`Worker pid 7 died, exit code: -9`\n", "rank-died[]", "killed"},
    {"a:7:7 [0] NCCL INFO Connected all rings RuntimeError: " OOM, "gpu-memory[a]", ""},
    {"Watchdog caught collectiv\ne operation timeout: WorkNCCL(SeqNum=7)\n", "hang[]", ""},

    /* Hosts that only the line's surroundings tell. */
    {"Jul 22 20:05:19 b kernel: NVRM: Xid (PCI:0000:01:00): 62, the moon\n", "gpu-errors[b]", ""},
    {"me@b:~$ python t.py\nKeyError: 1\n", "program-error[b]", ""},
    {"me@b:~$ python t.py\nme@b:~$ mpirun python t.py\nKeyError: 1\n", "program-error[]", ""},
    {"me@b: Permission denied (publickey).\n", "ssh-auth[b]", ""},
    {"[worker.py:7] KeyError: 1\n", "program-error[]", ""},
    {"RuntimeError: Rank 2, node b, device 2: the moon is full\n", "program-error[b]", ""},
    {"[rank3]: KeyError: 1\n[1]:\n  host      : b\n", "program-error[b]", ""},
    {"free(): corrupted unsorted chunks\n[b:7] Signal: Aborted (6)\n", "rank-died[b]", "memory"},
    {OOM LOST UNWOUND, "gpu-memory[]", ""},
    {"b1: Gloo connectFullMesh failed\n", "rendezvous-failed[b1]", ""},
    {"b1: Gloo connectFullMesh failed\nb2: Gloo connectFullMesh failed\n", "rendezvous-failed[]",
     ""},
    {READY "  8  2  float  sumb: Test CUDA failure x.cu:1 'out of memory'\n", "gpu-memory[b]", ""},

    /* Ray's endings. */
    {"ray.exceptions.LocalRayletDiedError: The task's local raylet died.\n", "rank-died[]",
     "Ray lost"},
    {"ray.exceptions.OutOfDiskError: x\n", "disk-full[]", ""},
    {"ray.exceptions.ActorUnschedulableError: x\n", "launch-failed[]", "Ray"},
    {"ray.exceptions.ActorDiedError: The actor died because of an error raised in its creation "
     "task, ray::A.__init__() (pid=7, ip=10.0.0.2)\nKeyError: 1\n",
     "program-error[10.0.0.2]", "KeyError"},

    /* None of these may pass. */
    {READY LOST LED("", "<module>", "RuntimeError: step") STEPS DONE, "cause-unknown[]", "step"},
    {STEPS "a: Test NCCL failure x.cu:1 'invalid usage (run with NCCL_DEBUG=WARN for details)'\n",
     "cause-unknown[a]", ""},
    {STEPS "WARNING w.py:1 -- Raylet is terminated: ip=10.0.0.2, id=7\n", "rank-died[10.0.0.2]",
     ""},
    {STEPS NO_STORE, "no-verdict?[]", "recvValue"},
    {STEPS "2025-01-02 03:04:05.6: F external/xla/x.cc:1] The moon is full\n", "cause-unknown[]",
     "moon"},
    {STEPS "[FATAL] the moon is full\n", "cause-unknown[]", "moon"},
    {"[FATAL] the moon is full\n" STEPS, "", ""},
    {STEPS "barrier timed out\n", "cause-unknown?[] no-verdict?[]", ""},
};

static void each_kind_gives_its_finding(UNUSED void **state)
{
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        wrong += !is_explained(&examples[i], examples[i].log);
    assert_int_equal(wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_kind_gives_its_finding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
