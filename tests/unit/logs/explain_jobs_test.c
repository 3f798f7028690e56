/* Whole jobs: ranks compared, lines ordered in time, launchers' endings, and files of hosts. */
#include "explaining.h"

#define ENDS(example)                                                                              \
    {                                                                                              \
        example, (example) + COUNT_OF(example)                                                     \
    }
#define AT(time) "[E519 22:" time ".404 ProcessGroupNCCL.cpp:632] "
#define WORK(rank, sequence, type, size)                                                           \
    "[rank" #rank                                                                                  \
    "]:" AT("03:44") "[Rank " #rank "] Watchdog caught collective operation timeout: "             \
                     "WorkNCCL(SeqNum=" #sequence ", OpType=" #type ", NumelIn=" #size             \
                     ", NumelOut=1)\n"
#define SUM(rank) WORK(rank, 7, ALLREDUCE, 64)
#define DUMPING(rank, enqueued, completed)                                                         \
    "[rank" #rank "]:" AT("03:45") "[PG 0 (default_pg) Rank " #rank                                \
                                   "] Received a dump signal from "                                \
                                   "another rank. Last enqueued NCCL work: " #enqueued             \
                                   ", last completed NCCL work: " #completed ".\n"
#define GLOO(rank, function, error)                                                                \
    "[rank" #rank "]:   File \"/x/distributed_c10d.py\", line 9, in " #function "\n[rank" #rank    \
    "]: RuntimeError: [gloo/transport/tcp/pair.cc:5] " error "\n"
#define WAITED "Timed out waiting 8000ms for recv operation to complete"
#define CLOSED(address) "Connection closed by peer [" address "]:5835"
#define CHECKED(rank, type)                                                                        \
    "[rank" #rank "]: RuntimeError: Detected mismatch between collectives on ranks. Rank " #rank   \
    " is running collective: CollectiveFingerPrint(SequenceNumber=4, OpType=" #type "), but\n"
#define SIGNAL(time, signal)                                                                       \
    "W0519 22:" time ".4 51 api.py:719] Received " #signal " death signal, shutting down "         \
    "workers\n"
#define FAILED(time)                                                                               \
    "E0519 22:" time ".6 69 api.py:986] failed (exitcode: 1) local_rank: 0 (pid: 7)\n"
#define NO_ANSWER(host, peer)                                                                      \
    WARN(host, "NET/IB : Got completion from peer " peer "<5> with error 12, opcode 0")
#define OFI "NET/OFI Request 0x7f completed with error. RC: 103. Error: 15 (Unknown)"
#define DIAG(text) "a:7 NCCL DIAG " text "\n"
#define PLACEMENT                                                                                  \
    "INFO 01-22 11:00:12 ray_utils.py:214] Waiting for creating a placement group of specs\n"
#define TEN "x\nx\nx\nx\nx\nx\nx\nx\nx\nx\n"

static const struct example compared[] = {
    {READY SUM(0) WORK(1, 7, ALLREDUCE, 32) SUM(2), "collective-mismatch[b]", "ALLREDUCE of 32"},
    {READY WORK(0, 7, ALLTOALL, 1) WORK(1, 7, ALLTOALL, 2) WORK(2, 7, ALLTOALL, 2), "hang[]",
     "none was late"},
    {READY SUM(0) WORK(1, 7, BROADCAST, 64), "collective-mismatch[a,b]", "a tie"},
    {READY SUM(0) SUM(1) WORK(2, 6, ALLREDUCE, 64), "hang[c]", "did not finish operation 6"},
    {READY SUM(0) SUM(1) WORK(2, 8, BROADCAST, 1), "collective-mismatch[c]", "a later operation"},
    {READY SUM(2) DUMPING(2, 7, 6) DUMPING(0, 6, 6) DUMPING(1, 7, 6), "hang[a]",
     "never joined operation 7"},
    {READY DUMPING(0, 1, -1) DUMPING(1, -1, -1) DUMPING(2, 1, -1), "hang[b]",
     "never joined operation 1"},
    {READY SUM(2) DUMPING(2, 7, 6) DUMPING(0, 6, 6) DUMPING(1, 6, 6), "collective-mismatch[c]",
     "the others never did"},
    {READY SUM(0) DUMPING(1, 3, 3), "hang[c]", "rank 2 fell silent"},
    {READY SUM(0) "  - [1] finished collective #6, but didn't join collective #7\n", "hang[b]",
     "never joined"},
    {READY "[rank0]: RuntimeError: [Rank 0]: Ranks 1, 2 failed to pass monitoredBarrier\n",
     "hang[b,c]", "ranks 1-2"},
    {READY SUM(0) SUM(1) "[rank2]: watchdog got stuck for 480 seconds\n[rank0]: watchdog got stuck "
                         "for 480 seconds\n",
     "hang[c]", "Python's lock"},
    {READY COMM(b, 1, "Destroy COMPLETE") SUM(0) SUM(2), "rank-died[b]", "left the job early"},
    {READY SUM(0) COMM(b, 1, "Destroy COMPLETE") COMM(c, 2, "Destroy COMPLETE"), "hang[]",
     "timed out"},
    {INFO(a, "comm 0x1 rank 0 nranks 2 - Init COMPLETE")
         INFO(b, "comm 0x1 rank 1 nranks 2 - Init COMPLETE") "a: Test NCCL failure x.cu:1 'remote "
                                                             "process exited'\n",
     "cause-unknown[]", "lost a peer"},
    {READY ROOT_CAUSE("c", 2, 3) GLOO(0, barrier, CLOSED("10.1.1.1")), "rank-died[c]",
     "failed without a message"},
    {READY GLOO(0, all_reduce, WAITED) GLOO(1, broadcast, WAITED)
         GLOO(2, all_reduce, CLOSED("10.1.1.1")),
     "collective-mismatch[b]", "waited in broadcast, and the others in all_reduce"},
    {READY CHECKED(0, ALLREDUCE) CHECKED(1, ALLREDUCE) CHECKED(2, BARRIER),
     "collective-mismatch[c]", "called BARRIER"},
    {COMM(a, 0, "Init START") COMM(c, 2, "Init START") BOOT(b, "10.0.0.2"), "hang[b]",
     "NCCL's set-up"},
    {"global_rank_mapping=defaultdict(<class 'list'>, {'n1': [0, 1], 'n2': [2, 3]})\n" SUM(0) SUM(1)
         SUM(2),
     "hang[n2]", "rank 3"},
    {READY SUM(0) "(W pid=1) x [repeated 2x across cluster]\n" SUM(1), "hang[]", "timed out"},
};

static const struct example of_files[] = {
    {"@j/ash01.log\n" SUM(0) "\f@j/ash02.log\n\f@j/ash03.log\n" SUM(2), "hang[ash02]",
     "rank 1 fell silent"},
    {"@slurm-7-ash01.err\n" SUM(0) "\f@slurm-7-ash02.err\n" SUM(1) "\f@slurm-7-ash03.err\n",
     "hang[ash03]", "fell silent"},
    {"@j/ash/out.log\n" SUM(0)
         ROOT_CAUSE("ash", 0, -6) "\f@j/elm/out.log\n\f@j/yew/out.log\n" SUM(2),
     "hang[elm]", ""},
    {"@10.0.0.1.log\n" GLOO(
         0, barrier,
         CLOSED("10.9.0.2")) "\f@10.0.0.2.log\nstep 1\n\f@10.0.0.3.log\n" GLOO(2, barrier,
                                                                               CLOSED("10.9.0.1")),
     "rank-died[10.0.0.2]", "vanished"},
    {"@node1.log\n" STEPS "\f@node2.log\n\f@node3.log\n" GLOO(2, barrier, CLOSED("10.9.0.1")),
     "collective-mismatch[node3]", "probably finished"},
    {"@train_node7.txt\n" OOM, "gpu-memory[node7]", ""},
    {"@slurm-7.out\n" OOM "\f@slurm-8.out\n\f@llama3.log\n", "gpu-memory[]", ""},
    {"@1/rank.0/stderr\n" OOM "\f@1/rank.1/stderr\n", "gpu-memory[]", "rank 0"},
    {"@job.out\n" STEPS "\f@job.err\n" WARN(a, "The moon is full") "[rank9]: " OOM, "gpu-memory[]",
     "rank 9"},
    {"@j/node1.log\nloss 0.33" INFO(node1, "x") BOOT(node1, "10.0.0.1") "loss 0.34" INFO(node1, "x")
         OOM,
     "gpu-memory[node1]", ""},
    {"slurmstepd-gpu20: error: Detected 1 oom-kill event(s)\n", "host-memory[gpu20]", ""},
    {"shard1:  45%|##  | 9/20 [00:10<00:12]RuntimeError: " OOM "Epoch2: " OOM, "gpu-memory[]", ""},
};

static const struct example in_time[] = {
    {"@node1.log\nValueError: late\n" FAILED("09:00") "\f@node2.log\nKeyError: early\n" FAILED(
         "03:00"),
     "program-error[node2]", "early"},
    {READY SUM(0) SUM(2) "[rank0]: ValueError: nan\n", "hang[b]", ""},
    {READY SUM(0) SUM(2) ROOT_CAUSE("a", 0, -11), "hang[b]", ""},
    {READY "srun: error: c: task 2: Killed\n" SUM(0), "rank-died[c]", ""},
    {READY "[rank1]: KeyError: 1\n" ROOT_CAUSE("c", 2, -11), "program-error[b]", ""},
    {"@a.log\n" READY SUM(0) SUM(2) "\f@b.log\n" SIGNAL("04:30", 15), "hang[b]", "fell silent"},
    {"@node1.log\n" SUM(0) "\f@node2.log\n" SIGNAL("00:30", Signals.SIGHUP), "job-cancelled[node2]",
     "SIGHUP"},
    {STEPS SIGNAL("00:30", 2) "RuntimeError: DataLoader worker exited\nKeyboardInterrupt\n",
     "job-cancelled[]", "SIGINT"},
    {STEPS "ERROR: retry\n" STEPS
           "srun: Job step aborted: Waiting\nslurmstepd: error: *** JOB 1 ON a CANCELLED AT "
           "2025-01-01T00:00:00 ***\nsrun: error: b: task 1: Killed\n",
     "job-cancelled[]", "was cancelled"},
    {SIGNAL("00:30", 15) "slurmstepd: error: *** JOB 1 ON a CANCELLED AT 2025-05-19T22:00:31 DUE "
                         "TO TIME LIMIT ***\n",
     "job-cancelled[]", "scheduler"},
    {"srun: error: b: task 1: Exited with exit code 2\nerror: *** STEP 1.0 ON a CANCELLED AT "
     "2025-01-01T00:00:00 ***\n",
     "cause-unknown[b]", ""},
    {READY WARN(a, "The moon is full") NO_ANSWER(a, "10.0.0.2") STEPS,
     "rdma-timeout~[10.0.0.2,a] nccl-warning~[a]", "went on"},
    {"@a.log\n" COMM(a, 0, "Init COMPLETE") STEPS
     "KeyError: 1\n\f@b.log\n" WARN(b, "NET/IB : Got async event : port error"),
     "program-error[a] rdma-port-down~[b]", ""},
    {THREE READY WARN(c, "NET/IB : mlx5_0:1 Got non-fatal async event: GID table change(18)")
         NO_ANSWER(a, "10.0.0.3"),
     "rdma-gid[c]", "GID table"},
    {READY WARN(c, "NET/IB : Got async event : GID table change") SUM(0) SUM(2), "hang[b]", ""},
};

static const struct example endings[] = {
    {ROOT_CAUSE("b", 1, -7), "rank-died[b]", "SIGBUS"},
    {ROOT_CAUSE("b", 1, -15), "rank-died[b]", "its launcher did not send"},
    {"srun: error: b: tasks 8-9: Bus error (core dumped)\n", "rank-died[b]", "/dev/shm"},
    {"torch.multiprocessing.spawn.ProcessExitedException: process 1 terminated with signal "
     "SIGBUS\n",
     "rank-died[]", "SIGBUS"},
    {"subprocess.CalledProcessError: Command '['x']' died with <Signals.SIGKILL: 9>.\n",
     "rank-died[]", "lack of memory"},
    {"pdsh@a: n2: ssh exited with exit code 247\n", "rank-died[n2]", "lack of memory"},
    {"[INFO] [launch.py:3:sigkill_handler] Killing subprocess 4\n[INFO] "
     "[launch.py:3:sigkill_handler] Main process received SIGTERM, exiting\n",
     "job-cancelled[]", "from outside"},
    {"ModuleNotFoundError: No module named 'x'\nsrun: error: b: task 1: Exited with exit code "
     "1\nsrun: error: a: task 0: Terminated\n",
     "program-error[b]", ""},
    {"slurmstepd: error: pyxis: container start failed with error code: 1\nslurmstepd: error: "
     "pyxis:     enroot-mount: failed to mount: /x: No such file or directory\n"
     "srun: error: b: task 1: Exited with exit code 1\n",
     "container-failed[b]", "failed to mount"},
    {"srun: error: Task launch for 36.0 failed on node b: Job credential expired\n",
     "launch-failed[b]", ""},
    {"(raylet) A worker died or was killed while executing a task. Worker IP address: 10.0.1.7 "
     "Worker port: 1 Worker PID: 2\nray.exceptions.ActorDiedError: x\n",
     "rank-died[10.0.1.7]", "without a word"},
    {"ray.exceptions.RayTaskError(KeyError): ray::Worker.fit() (pid=7, ip=10.0.1.7, "
     "repr=x)\nKeyError: 'x'\nray.exceptions.ActorDiedError: x\n",
     "program-error[10.0.1.7]", "KeyError"},
    {"(raylet) 2 Workers (tasks / actors) killed due to memory pressure (OOM), 0 Workers crashed "
     "at node (ID: 7a, IP: 10.0.1.7) over\n",
     "host-memory[10.0.1.7]", ""},
    {READY "ERROR [x.py:1] Worker proc VllmWorker-1 died unexpectedly, shutting "
           "down\nRuntimeError: cancelled\n",
     "rank-died[b]", "without a word"},
    {READY "(VllmWorker rank=2 pid=9) ERROR [x.py:1] ValueError: shape\nERROR [x.py:1] Worker proc "
           "VllmWorker-1 died unexpectedly, shutting\n",
     "program-error[c]", "shape"},
    {"ERROR [x.py:1] Worker VllmWorkerProcess pid 7 died, exit code: -9\n", "rank-died[]",
     "killed"},
};

static const struct example in_context[] = {
    {INFO(a, "NET/OFI Selected Provider is efa") WARN(a, OFI), "rdma-timeout[]", "security group"},
    {INFO(a, "NET/OFI Selected Provider is efa") STEPS WARN(a, OFI), "rdma-timeout[]",
     "stopped answering"},
    {WARN(a, OFI), "rdma-timeout[]", "libfabric"},
    {INFO(a, "NET/IB : Using [0]mlx5_0:1/IB ; OOB e:10.0.0.1<0>") THREE NO_ANSWER(a, "10.0.0.2"),
     "rdma-timeout[a,b]", "InfiniBand packets"},
    {THREE NO_ANSWER(a, "10.0.0.2") NO_ANSWER(b, "10.0.0.1"), "rdma-timeout[a,b]", "a tie"},
    {WARN(a, "Cuda failure 1 'invalid argument'") INFO(a, "transport/shm.cc:510 -> 1")
         INFO(a, "init.cc:1 -> 1"),
     "cumem-host[a]", ""},
    {WARN(a, "Cuda failure 217 'peer access is not supported'") INFO(a, "transport/p2p.cc:5 -> 1"),
     "p2p-unavailable[a]", ""},
    {WARN(a, "The moon is full") INFO(a, "group.cc:73 -> 2 [Async thread]"), "cause-unknown[a]",
     "The moon"},
    {WARN(a, "Attribute busid of node nic not found"), "topology-unreadable[a]", ""},
    {"Loss.cu:250: nll_loss: block: [0,0,0], thread: [6,0,0] Assertion `t >= 0 && t < n_classes` "
     "failed.\n"
     "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED\nRuntimeError: CUDA error: device-side "
     "assert triggered\n",
     "program-error[]", "an index"},
    {READY DIAG("[INFO] p2p: read mismatch srcRank=1 dstRank=2") SUM(0) SUM(1) SUM(2),
     "p2p-unavailable[b]", ""},
    {READY DIAG("[INFO] ECC: uncorrected volatile errors on rank(s) {2} (worst=3)") STEPS,
     "gpu-errors~[c]", ""},
    {READY DIAG(
         "[INFO] CUDA driver version: mismatch across 3 ranks in comm 0x5, rank(s) {1,2} differ")
         STEPS,
     "drift~[b]", ""},
    {DIAG("[OK]   p2p: all 2 directed GPU P2P edges verified")
         DIAG("[INFO] ECC: unavailable via NVML") "a:7:9 [0] net.cc:2 (init) NCCL ATTN Failed to "
                                                  "initialize NET plugin IB\n" STEPS,
     "", ""},
    {"a:7:9 [0] net.cc:2 NCCL ATTN The moon is full\n" STEPS, "nccl-warning.[a]", "The moon"},
    {INFO(a, "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/RoCE ; OOB e:10.0.0.1<0>")
         WARN(a, "Call to ibv_modify_qp failed"),
     "rdma-mixed[a]", ""},
    {"ERROR 04-07 w.py:45] ncclInternalError: x\nERROR 04-07 w.py:45] Last error:\nERROR 04-07 "
     "w.py:45] The moon is full\n",
     "cause-unknown[]", "The moon"},
    {"An MPI communication peer process has unexpectedly disconnected.\n  Local host: a\n  Peer "
     "host:  b\n-----\n",
     "rank-died[b]", ""},
    {"No available block found in 60 second\nNo available block found in 60 second\n" SIGNAL(
         "00:30", 15),
     "job-cancelled[]", ""},
    {PLACEMENT, "no-verdict?[]", ""},
    {"[E socket.cpp:860] The client socket has timed out after 60s while trying to connect to "
     "b:1234\n",
     "rendezvous-failed[b]", ""},
    {STEPS "RendezvousConnectionError: The connection to the C10d store has failed\n",
     "rank-died[]", "store went away"},
    {READY STEPS INFO(c, "NET/IB : mlx5_0:1 GID table changed") SUM(0) SUM(1) SUM(2), "rdma-gid[c]",
     ""},
    {PLACEMENT PLACEMENT, "gpu-count[]", "waits for more GPUs"},
    {PLACEMENT TEN TEN TEN TEN, "no-verdict?[]", ""},
    {PLACEMENT "INFO:     Application startup complete.\n", "", ""},
};

static void each_job_gives_its_finding(UNUSED void **state)
{
    const struct example *const tables[][2] = {ENDS(compared), ENDS(of_files), ENDS(in_time),
                                               ENDS(endings), ENDS(in_context)};
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct example *example = tables[i][0]; example < tables[i][1]; example++)
            wrong += !is_explained(example, example->log);
    assert_int_equal(wrong, 0);
}

static char *summarize(const char *text, const char *key)
{
    struct job_log *log = read_logs(text);
    AUTO(findings) findings = {0};
    job_log_explain(log, &(struct log_tables){0}, &findings);
    json_auto_t *summary = job_log_summary(log);
    job_log_destroy(log);
    return json_dumps(json_object_get(summary, key), JSON_COMPACT | JSON_ENCODE_ANY);
}

static void the_outcome_stands_apart_from_the_cause(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"max_step=900\n" STEPS, "at-work"},
        {"[1/9] Loss 2.31\n[2/9] Loss 2.25\n[3/9] Loss 2.20\n", "at-work"},
        {"Training:  1%|  | 1/99 [\rTraining:  2%|  | 2/99 [\rTraining:  3%|  | 3/99 [\n",
         "at-work"},
        {"Loading:  1%|  | 1/99 [\rLoading:  2%|  | 2/99 [\rLoading:  3%|  | 3/99 [\n", "unknown"},
        {"warmup_step=1\nsave_step=2\nmax_step=3\nTraining completed\n", "unknown"},
        {"Avg generation throughput: 0.0 tokens/s\nAvg generation throughput: 0.0 tokens/s\n",
         "unknown"},
        {"the output lacks\n'# Avg bus bandwidth'\n", "unknown"},
        {"[rank0]:[I PG 0] update: last enqueued NCCL work: 9, last completed NCCL work: 8\n"
         "[rank1]:[I PG 0] update: last enqueued NCCL work: 8, last completed NCCL work: 8\n" STEPS,
         "at-work"},
        {STEPS "Training completed\n", "ended-well"},
        {"ERROR: x\n:::MLLOG {\"key\": \"run_stop\", \"metadata\": {\"status\": \"success\"}}\n",
         "ended-well"},
        {STEPS "{'train_runtime': 3.2}\nOSError: cannot save\n", "failed"},
        {STEPS "KeyError: 1\nloss 1.1\nloss 1.2\nloss 1.3\nTraining completed\n", "failed"},
        {STEPS SUM(0) ROOT_CAUSE("a", 0, -6), "stalled"},
        {STEPS GLOO(0, barrier, CLOSED("10.1.1.1")) GLOO(1, barrier, WAITED), "failed"},
        {STARTED, "stalled"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *outcome = summarize(cases[i][0], "outcome");
        if (!strstr(outcome, cases[i][1]))
            fail_msg("%s gives %s", cases[i][0], outcome);
    }
}

static void every_launchers_ending_has_one_form(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"failed (exitcode: -9) local_rank: 0 (pid: 7)\n" ROOT_CAUSE("b", 1, -9),
         "[{\"launcher\":\"torchrun\",\"of_launcher\":false,\"rank\":1,\"host\":\"b\",\"pid\":7,"
         "\"status\":null,\"signal\":9,\"sender\":null}]"},
        {SIGNAL("00:30", 1), "\"of_launcher\":true,\"rank\":null,\"host\":null,\"pid\":null,"
                             "\"status\":null,\"signal\":1,\"sender\":\"outside\""},
        {"mpirun noticed that process rank 1 with PID 7 on node b exited on signal 11 "
         "(Segmentation fault).\n",
         "\"rank\":1,\"host\":\"b\",\"pid\":7,\"status\":null,\"signal\":11,\"sender\":\"itself\""},
        {"srun: error: b: task 1: Terminated\n",
         "\"host\":\"b\",\"pid\":null,\"status\":null,\"signal\":15,\"sender\":\"launcher\""},
        {"srun: error: b: task 1: Out Of Memory\n", "\"signal\":9,\"sender\":\"kernel\""},
        {"*** JOB 1 ON a CANCELLED AT 2025-01-01T00:00:00 ***\n",
         "\"signal\":15,\"sender\":\"scheduler\""},
        {"pyxis: container start failed with error code: 1\n",
         "\"pyxis\",\"of_launcher\":false,\"rank\":null,\"host\":null,\"pid\":null,\"status\":1"},
        {"['x'] exits with return code = -7\n", "\"DeepSpeed\""},
        {"A worker died or was killed. Worker IP address: 10.0.1.7 Worker port: 1 Worker PID: 2\n",
         "\"host\":\"10.0.1.7\",\"pid\":2"},
        {"Worker proc VllmWorker-3 died unexpectedly, shutting down\n",
         "\"vLLM\",\"of_launcher\":false,\"rank\":3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = summarize(cases[i][0], "endings");
        assert_contains(text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_job_gives_its_finding),
        cmocka_unit_test(the_outcome_stands_apart_from_the_cause),
        cmocka_unit_test(every_launchers_ending_has_one_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
