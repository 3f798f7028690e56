/* Made-up logs in the software's own wordings. */
#include <stdlib.h>

#include "explaining.h"
#include "orchestrator/logs/explain/rules.h"
#include "orchestrator/logs/phrases.h"

#define TWO_TASKS                                                                                  \
    "0: " COMM(a, 0, "Init COMPLETE") "0: " COMM(a, 1, "Init COMPLETE") "1: " COMM(                \
        b, 2, "Init COMPLETE")
#define DEVICE(rank, pid, host) "#  Rank  " #rank " Group  0 Pid " #pid " on " #host " device  0\n"
#define NO_LISTENING "The server socket has failed to listen on any local network address."
#define NETWORK(host, name) INFO(host, "Using network " name)
#define VIA(host, path) INFO(host, "Channel 00/0 : 0[0] -> 1[0] [send] via NET/" path)
#define COMPLETION(host, peer, status)                                                             \
    WARN(host, "NET/IB: Got completion from peer " peer "<5> with " status)
#define RULE "--------------------------------------------------------------------------\n"
#define MPIRUN_FAILED                                                                              \
    RULE "mpirun detected that one or more processes exited with non-zero status\n" RULE
#define WATCHDOG(rank)                                                                             \
    "[rank" #rank "]:[E1206 ProcessGroupNCCL.cpp:607] [Rank 0] Watchdog caught collective "        \
    "operation timeout: WorkNCCL(SeqNum=7)\n"
#define STATUS(operation)                                                                          \
    "Job summary\n#0-0 (3b) MISMATCH\n  2 ranks have launched up to operation 1" #operation        \
    "\n  Rank 2 has launched up to operation " #operation                                          \
    " -- GPU 0 managed by process 7 on node 10.0.0.3\n"
static const struct example examples[] = {
    /* Wordings that changed. */
    {COMPLETION(a, "10.0.0.2", "error 12, opcode 0, len 0, vendor err 129") THREE,
     "rdma-timeout[a,b]", "err 129"},
    {THREE COMPLETION(a, "10.0.0.3", "status=12 opcode=0 len=0 vendor err 129")
         COMPLETION(b, "10.0.0.3", "status=IBV_WC_RETRY_EXC_ERR(12) vendor_err=129")
             COMPLETION(c, "10.0.0.1", "status=5 opcode=0 len=0 vendor err 249"),
     "rdma-timeout[c]", "a,b failed as a result"},
    {COMPLETION(b, "fe80::1%ib0", "error 4, opcode 3, len 3, vendor err 81"), "acs-enabled[b]", ""},
    {COMPLETION(b, "10.0.0.1", "status=IBV_WC_LOC_PROT_ERR(4) vendor_err=81"), "acs-enabled[b]",
     ""},
    {WARN(a, "NET/IB : mlx5_0:1 Got async event : local access violation work queue error"),
     "mtu-mismatch[a]", ""},
    {WARN(a, "Call to ibv_modify_qp failed with error Connection timed out")
         WARN(b, "Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1"),
     "rdma-gid[a,b]", ""},
    {WARN(a, "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"), "memlock-low[a]",
     ""},
    {WARN(a, "Call to posix_fallocate failed : No space left on device") WARN(
         b,
         "Error: failed to extend /dev/shm/nccl-x to 9 bytes, error: No space left on device (28)"),
     "shm-small[a,b]", ""},
    {WARN(a, "Multiple Ranks are using the same GPU/Partition."), "gpu-duplicate[a]", ""},
    {THREE WARN(a, "Connect to 10.0.0.2<4> failed : No route to host"), "network-blocked[b]", ""},
    {THREE WARN(a, "socketPollConnect: connect to 10.0.0.2<4> returned Connection timed out, "
                   "exceeded error retry count")
         WARN(a, "socketStartConnect: Connect to 10.0.0.3<4> failed : Software caused connection "
                 "abort"),
     "network-blocked[a]", ""},
    {THREE INFO(
         a, "socketPollConnect: connect to 10.0.0.3<4> returned No route to host, retrying (1/34)"),
     "network-blocked[c]", "keeps trying"},
    {WARN(b, "nvmlInit_v2() failed: Driver/library version mismatch"), "driver-mismatch[b]", ""},
    {"b: Test CUDA failure common.cu:1 'system not yet initialized'\n", "fabric-manager[b]", ""},
    {WARN(a, "Cuda failure 'named symbol not found'"), "gpu-architecture[a]", ""},
    {WARN(a, "socketFinalizeAccept: wrong type 4 != 3"), "rdma-unavailable[]", ""},
    {WARN(a, "XML Parse : Unexpected EOF"), "env-invalid[a]", "topology"},
    {READY WARN(a, "NET/IB : mlx5_0:1 GID table changed") STEPS, "", ""},

    /* Launchers. */
    {"bash: line 1: orted: command not found\n" RULE
     "ORTE was unable to reliably start one or more daemons.\n" RULE,
     "mpi-missing[]", "orted"},
    {RULE "prterun was unable to launch the specified application as it could not access\nor "
          "execute an executable:\n\n"
          "Executable: /x\nNode: b\n" RULE,
     "program-missing[b]", "Executable: /x"},
    {RULE "prterun noticed that process rank 2 with PID 7 on node c exited on\nsignal 11 "
          "(Segmentation fault).\n" RULE,
     "rank-died[c]", "crashed"},
    {RULE
     "PRTE has lost communication with a remote daemon.\n\n  HNP daemon   : [p@0,0] on node a\n"
     "  Remote daemon: [p@0,1] on node b\n" RULE,
     "launch-failed[b]", ""},
    {RULE
     "WARNING: Open MPI failed to TCP connect to a peer MPI process.\n\n  Local host: a\n"
     "  Message:    connect() to 10.0.0.2:1024 failed\n  Error: Connection refused\n" RULE THREE
         MPIRUN_FAILED,
     "network-blocked[b]", ""},
    {"[a][[1,1],0][btl_tcp_endpoint.c:6] received unexpected process identifier [[1,1],2]\n",
     "address-duplicate[]", ""},
    {"1: a: Test NCCL failure x.cu:1 'remote process exited or there was a network error'\n"
     "1:  .. a pid 7: Test failure x.cu:2\nsrun: error: b: task 9: Killed\nsrun: error: c: task 3: "
     "Killed\n",
     "rank-died[b]", "a,c failed as a result"},
    {"srun: error: a: task 0: Exited with exit code 3\nsrun: error: b: task 1: Killed\n",
     "cause-unknown[a]", "lacks the cause"},
    {"slurmstepd: error: Detected 1 oom_kill event in StepId=1.0\nsrun: error: b: task 1: Out Of "
     "Memory\n",
     "host-memory[b]", ""},

    /* PyTorch. */
    {READY WATCHDOG(0) WATCHDOG(2) ROOT_CAUSE("a", 0, -6), "hang[b]", "rank 1 fell silent"},
    {READY WATCHDOG(0) WATCHDOG(1) WATCHDOG(2), "hang[]", "timed out: "},
    {READY WATCHDOG(
         0) "[rank2]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB\n",
     "gpu-memory[c]", "a failed as a result"},
    {READY WATCHDOG(0) WATCHDOG(1) "\f" ROOT_CAUSE("c.example.org", 2, -9), "rank-died[c]",
     "a,b failed"},
    {THREE WARN(a, "socketProgress: Connection closed by remote peer b.example.org<5>")
         WARN(c, "Net : Call to recv from 10.0.0.1<5> failed : Connection reset by peer"),
     "rank-died[b]", "a,c failed"},
    {BOOT(a, "10.0.0.1") "\f" BOOT(b,
                                   "10.0.0.2") "RuntimeError: CUDA error: invalid device ordinal\n",
     "gpu-count[b]", ""},

    {THREE WARN(a, "Net : Call to recv from c-ib.example.org<5> failed : Broken pipe"),
     "rank-died[c]", ""},
    {THREE WARN(
         a,
         "Connect to 10.0.0.2<4> failed : No route to host") "RuntimeError: Engine start failed\n",
     "network-blocked[b]", ""},
    {WARN(<hidden>, "Cuda failure 'out of memory'"), "gpu-memory[unnamed]", ""},

    {"RuntimeError: " NO_LISTENING " The server socket has failed to bind to [::]:29500\n",
     "port-in-use[]", ""},

    /* A launcher's task that runs several ranks. */
    {TWO_TASKS "1: torch.cuda.OutOfMemoryError: CUDA out of memory\n", "gpu-memory[b]", "(log:4)"},
    {TWO_TASKS "1: [rank2]: CUDA out of memory\n", "gpu-memory[b]", "(rank 2, log:4)"},
    {TWO_TASKS "0: [E x.cpp:1] [Rank 0] Timeout at NCCL work\n"
               "0: [E x.cpp:1] [Rank 1] Timeout at NCCL work\n",
     "hang[b]", "rank 2 fell silent"},
    {DEVICE(0, 7, a) DEVICE(1, 7, a) DEVICE(2, 7, b)
         DEVICE(3, 7, b) "[1,1]<stdout>:Cuda failure 'out of memory'\n",
     "gpu-memory[b]", ""},
    {DEVICE(0, 7, a) DEVICE(1, 8, a) DEVICE(2, 7, b)
         DEVICE(3, 8, b) "[1,1]<stdout>:Cuda failure 'out of memory'\n",
     "gpu-memory[a]", "rank 1"},

    /* A part of a job's output. */
    {WATCHDOG(2) WATCHDOG(3), "hang[]", "timed out: "},
    {WATCHDOG(1) WATCHDOG(2), "hang[]", "rank 0 fell silent"},
    {NETWORK(a, "IB"), "hang[]", "stops in NCCL's set-up"},
    {"[rank9]: ncclInternalError: Internal check failed.\n[rank9]: Last error:\n"
     "[rank9]: The moon is full\n",
     "cause-unknown[]", "first error: \"The moon is full\" (rank 9"},
    {"ncclInternalError: Internal check failed.\nLast error:\n\nstep 7\n", "cause-unknown[]",
     "lacks the cause"},
    {WARN(a, "Connect to 127.0.0.1<4> failed : Software caused connection abort"),
     "network-blocked[a]", ""},
    {READY WATCHDOG(0) "error: *** JOB 1 ON a CANCELLED AT 2025-01-01 DUE TO NODE FAILURE ***\n",
     "rank-died[]", "scheduler lost"},
    {READY DONE COMPLETION(b, "10.0.0.1", "error 4, opcode 3"), "acs-enabled[b]", ""},

    /* What no rule knows. */
    {READY "Traceback (most recent call last):\n    raise KeyError(x)\n[rank1]: KeyError: "
           "'label'\n" WATCHDOG(0) ROOT_CAUSE("b", 1, 1),
     "program-error[b]", "an exception: \"KeyError: 'label'\" (rank 1, log:6)"},
    {"(Worker pid=5) ERROR 05-28 03:19:56 [worker.py:6] ValueError: HF_TOKEN=abcdef is bad\n",
     "program-error[]", "HF_TOKEN=*** is"},
    {WARN(b, "The moon is full") "b: Test NCCL failure x.cu:1 'internal error'\n" MPIRUN_FAILED,
     "cause-unknown[b]", "The moon is full"},
    {"FATAL: no licence\nERROR: giving up\n" MPIRUN_FAILED, "cause-unknown[]",
     "\"FATAL: no licence\""},
    {WARN(b, "The moon is full"), "cause-unknown[b]", "The moon is full"},
    {WARN(b, "The moon is full") THIRTY, "cause-unknown?[b] no-verdict?[]", "The moon is full"},
    {WARN(b, "The moon is full") READY DONE, "nccl-warning~[b]", ""},
    {"hello\n", "no-verdict?[]", ""},
    {STARTED, "hang[]", "stops in NCCL's set-up"},

    /* Ranks that differ. */
    {INFO(a, "NCCL version 2.21.5+cuda12.4") INFO(b, "NCCL version 2.19.3+cuda12.4")
         INFO(c, "NCCL version 2.21.5+cuda12.2")
             WARN(a, "ncclSocketInit: connecting to address  with family 0 is neither AF_INET(2) "
                     "nor AF_INET6(10)"),
     "nccl-version-mismatch[b]", "\"2.19.3\" here"},
    {"NCCL version 2.18.1+cuda12.1\nNCCL version 2.19.3+cuda12.3\n" MPIRUN_FAILED,
     "nccl-version-mismatch[]", "2.18.1"},
    {INFO(a, "NET/Plugin: Could not find: libnccl-net.so")
         INFO(b, "NET/Plugin: No plugin found (libnccl-net.so)")
             INFO(c, "Plugin Path : /opt/libnccl-net.so") STARTED,
     "plugin-mismatch[c]", "/opt/libnccl-net.so"},
    {NETWORK(a, "IB") NETWORK(b, "Socket") NETWORK(c, "Socket")
         WARN(a, "socketFinalizeAccept: wrong type 4 != 3"),
     "rdma-unavailable[b,c]", ""},
    {BOOT(a, "172.17.0.1") BOOT(b, "172.17.0.1")
         WARN(b, "Connect to 172.17.0.1<4> failed : Connection refused"),
     "address-duplicate[a,b]", ""},
    {INFO(a, "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB e:1.1.1.1<0>")
         INFO(b, "NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB e:1.1.1.2<0>")
             INFO(c, "NET/IB : Using [0]ibp1:1/IB [1]ibp2:1/IB ; OOB e:1.1.1.3<0>") READY STEPS,
     "hca-mismatch~[b]", ""},
    {VIA(a, "IB/0/GDRDMA") VIA(a, "IB/1") VIA(b, "IB/0") READY STEPS, "gdr-unavailable~[b]",
     "\"off\" here"},
    {INFO(a, "NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0'") NETWORK(a, "IB") READY STEPS,
     "gdr-unavailable~[a]", ""},
    {WARN(a, "NET/IB : Unable to open device mlx5_0") NETWORK(a, "Socket") READY STEPS,
     "socket-fallback~[a]", ""},
    {INFO(a, "Invalid value true for NCCL_IB_TC, using default -1.") READY STEPS, "env-invalid~[a]",
     ""},

    /* A bad end after good work. */
    {READY DONE "free(): double free detected in tcache 2\n", "rank-died[]", "its own memory"},
    {STEPS "*** stack smashing detected ***: terminated\n", "rank-died[]", "its own memory"},
    {READY DONE "terminate called without an active exception\n", "cause-unknown[]", "terminate"},
    {STEPS "ERROR [x.py:1] Worker proc W-3 died unexpectedly, shutting down\n", "rank-died[]", ""},
    {STEPS "Connection to b closed by remote host.\n", "cause-unknown?[] no-verdict?[]", ""},
    {STEPS "make: *** [Makefile:3: run] Error 139\n", "cause-unknown?[] no-verdict?[]", ""},

    /* NCCL's status reports. */
    {STATUS(7) STATUS(7), "hang[10.0.0.3]", "rank 2 never joined"},
    {STATUS(7) STATUS(9), "", ""},
    {STATUS(7), "hang?[10.0.0.3] no-verdict?[]", "rank 2"},

    /* Survived. */
    {READY WARN(a, "NET/IB : Got async event : port error") STEPS "[rank2]: KeyError: 7\n",
     "program-error[c] rdma-port-down~[a]", "KeyError"},
    {"[E socket.cpp:4] [c10d] " NO_LISTENING "\n" READY
     "W0726 10:59:50.7 1 x.py:8] no heartbeat, due to a RendezvousConnectionError.\n" STEPS,
     "", ""},
    {READY WARN(a, "NET/IB : Got async event : port error")
         WARN(a, "NET/IB : Got async event : port active") STEPS,
     "rdma-port-down~[a]", ""},
    {READY WARN(a, "NET/IB : Got async event : port error") WATCHDOG(1), "rdma-port-down[a]", ""},
    {"E x.cc:2] failed call to cuInit: no CUDA-capable device is detected\n" READY DONE,
     "gpu-missing~[]", ""},

    /* Caught by the program, or not. */
    {READY "[rank1]: batch 512: " OOM STEPS, "gpu-memory~[b]", "went on"},
    {READY RAISED("probe", "torch.OutOfMemoryError: " OOM) STEPS, "gpu-memory~[]", "went on"},
    {READY OOM "{'epoch': 0.1}\n" OOM "{'epoch': 0.2}\n{'epoch': 0.3}\n", "gpu-memory~[]", ""},
    {READY OOM DONE, "gpu-memory~[]", ""},
    {READY "ValueError: bad sample\n" STEPS DONE, "", ""},
    {READY OOM STEPS WATCHDOG(0) WATCHDOG(2), "hang[b] gpu-memory~[]", "fell silent"},
    {READY "[rank0]: " OOM STEPS "[rank2]: " OOM, "gpu-memory[c]", "(rank 2, log:8)"},
    {READY OOM DONE MPIRUN_FAILED, "gpu-memory[]", ""},
    {READY "Training failed: " OOM DONE, "gpu-memory[]", ""},
    {READY "  what():  " OOM DONE, "gpu-memory[]", ""},
    {READY RAISED("_bootstrap", "torch.OutOfMemoryError: " OOM) STEPS, "gpu-memory[]", ""},
    {READY RAISED("_bootstrap_inner", "torch.OutOfMemoryError: " OOM) STEPS, "gpu-memory~[]", ""},
    {READY "torch.OutOfMemoryError: " OOM DONE, "gpu-memory[]", ""},
    {READY RAISED("<module>", "torch.OutOfMemoryError: " OOM) STEPS, "gpu-memory[]", ""},
    {READY OOM "step 7\nstep 8\nstep 7\nstep 8\nwandb: epoch 3\n", "gpu-memory[]", ""},
    {READY OOM "\f" STEPS, "gpu-memory[]", ""},
    {READY "[rank1]: KeyError: 1\n" RAISED("<module>", "[rank2]: KeyError: 2\n"),
     "program-error[b]", "KeyError: 1"},

    /* What a shell or a launcher says of the end. */
    {READY STEPS "1234 Killed python train.py\n", "rank-died[]", "lack of memory"},
    {"job.sh: line 5:  1234 Killed                  NCCL_DEBUG=WARN python t.py\n", "rank-died[]",
     ""},
    {"/var/spool/slurm_script: line 5: 1234 Bus error               python t.py\n", "rank-died[]",
     ""},
    {STEPS "Killed\n", "rank-died[]", ""},
    {"[1]+  Killed                  python t.py\n", "rank-died[]", ""},
    {"zsh: segmentation fault  python t.py\n", "rank-died[]", "crashed"},
    {"[1]    1234 killed     python t.py\n", "rank-died[]", ""},
    {" 45%|####  | 45/100 [00:10<00:12,  4.5it/s]Killed\n", "rank-died[]", ""},
    {READY DONE "Floating point exception (core dumped)\n", "rank-died[]", "crashed"},
    {STEPS "Aborted\n", "cause-unknown[]", ""},
    {STEPS "Terminated\n", "no-verdict?[]", "Terminated"},
    {"Terminated\n" STEPS "Killed 3 stale workers\n[x] killed\nAborted requests: 0\n", "", ""},
    {READY DONE "srun: error: Timed out waiting for job step to complete\n", "cause-unknown[]", ""},
    {"srun: error: WARNING: switches lack access to 2 nodes\n" READY DONE, "", ""},
    {RULE "Open RTE was unable to open the hostfile:\n    hosts\n" RULE, "launch-failed[]",
     "hosts"},

    /* Neither health nor failure. */
    {READY, "no-verdict?[]", "neither progress"},
    {"eval_steps=10\nlogging_steps=50\nsave_steps=500\n", "no-verdict?[]", ""},
    {READY DONE "job.sh: line 9: all_gather_perf: command not found\n", "no-verdict?[]", ""},
    {STEPS "ERROR: no checkpoint\n", "cause-unknown?[] no-verdict?[]", ""},
    {STEPS "saving the model failed\n", "no-verdict?[]", "saving the model"},
    {STEPS "Indexing.cu:9: Assertion `index < size` failed.\n", "program-error[]", ""},
    {"ERROR: no checkpoint\n" STEPS, "", ""},
    {"ERROR: no checkpoint\n\f" READY DONE, "", ""},

    /* Healthy. */
    {INFO(a, "NET/Plugin : Plugin load (libnccl-net.so) returned 2 : libnccl-net.so: cannot open "
             "shared object file") INFO(a, "NET/IB : No device found.")
         WARN(a, "Failed to open libibverbs.so[.1]")
             INFO(a, "NET/Socket : GPU Direct RDMA Disabled for HCA 0 'eth0'")
                 INFO(a, "Cuda failure 'out of memory'")
                     INFO(a, "Call to connect returned Connection refused, retrying")
                         VIA(a, "Socket/0") READY STEPS,
     "", ""},
    {WARN(a, "NET/IB : Unable to open device mlx5_9") VIA(a, "IB/0/GDRDMA") READY STEPS, "", ""},
    {"[W socket.cpp:6] [c10d] The client socket has failed to connect to [a]:29500 (errno: 111 - "
     "Connection refused).\n"
     "wandb: retrying after Connection reset by peer\nWARNING: [x] ImportError: no apex\nerror "
     "rate 0.1\n" READY "Exception ignored in: <function __del__>\nTraceback (most recent call "
     "last):\nAttributeError: x\n" STEPS,
     "", ""},
};

static void each_example_gives_its_finding_also_behind_a_prefix(UNUSED void **state)
{
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct buffer stamped = {0};
        for (const char *at = examples[i].log; *at; at++) {
            if (*at != '\f' && (at == examples[i].log || at[-1] == '\n' || at[-1] == '\f'))
                buffer_append_text(&stamped, "2025-01-02T03:04:05.678Z \033[0m");
            buffer_append(&stamped, *at == '\n' ? "\r\n" : at, *at == '\n' ? 2 : 1);
        }
        wrong += !is_explained(&examples[i], examples[i].log) ||
                 !is_explained(&examples[i], stamped.data);
        buffer_release(&stamped);
    }
    assert_int_equal(wrong, 0);
}

static char *line_with(const char *phrase)
{
    struct buffer line = {0};
    for (; *phrase; phrase++) {
        if (*phrase == '{' || *phrase == '*')
            buffer_append_text(&line, *phrase == '{' ? "7" : " ");
        else
            buffer_append_char(&line, *phrase);
        phrase = *phrase == '{' ? strchr(phrase, '}') : phrase;
    }
    return buffer_take(&line);
}

static void no_phrase_is_hidden_by_an_earlier_rule(UNUSED void **state)
{
    struct phrases *phrases = phrases_create();
    const struct rule *rule;
    for (size_t i = 0; (rule = log_rule(i)); i++) {
        assert_true(rule->weight == WEIGHT_NONE || (rule->id && rule->meaning && rule->fix));
        for (const char *const *phrase = rule->phrases; *phrase; phrase++) {
            assert_true(strcspn(*phrase, "*{") >= 4);
            assert_true(!strstr(*phrase, "*{") && !strstr(*phrase, "**") &&
                        !text_ends_with(*phrase, "*"));
            phrases_add(phrases, *phrase, i);
            char *line = line_with(*phrase);
            struct phrase_match match;
            if (!phrases_find(phrases, line, &match) || match.tag != i)
                fail_msg("\"%s\" never reaches its rule", *phrase);
            free(line);
        }
    }
    phrases_destroy(phrases);
}

static void every_subject_can_match_and_has_something_to_paste(UNUSED void **state)
{
    for (const struct rule *rule = rules_of_subjects; rule->phrases; rule++) {
        for (const char *const *phrase = rule->phrases; *phrase; phrase++) {
            assert_true(**phrase == ' ' && strcspn(*phrase, "*") >= 4);
            assert_int_equal((*phrase)[strspn(*phrase, "abcdefghijklmnopqrstuvwxyz0123456789 *-")],
                             0);
        }
        if (rule->id != FINDING_NONE)
            assert_pasteable(rule->fix);
    }
}

static void every_known_cause_has_something_to_paste(UNUSED void **state)
{
    const struct rule *rule;
    for (size_t i = 0; (rule = log_rule(i)); i++) {
        if (rule->weight == WEIGHT_NONE || rule->id == FINDING_CAUSE_UNKNOWN)
            continue;
        if (!text_starts_with(rule->fix, "sudo "))
            assert_contains(rule->fix, "`");
        assert_pasteable(rule->fix);
    }
}

static void a_summary_groups_the_hosts_also_where_lines_cut_a_row(UNUSED void **state)
{
    struct job_log *log = read_logs(
        "#  Rank  0 Group  0 Pid 7 on 3a device  0 [0x1] GPU\n#  Rank  1 Group  0 Pid 7 on b "
        "device  0 [0x1] GPU\n"
        "  1024  256  float  sum  -1" VIA(3a, "AWS Libfabric/0/GDRDMA") "  9.1  0.1  0.1  0" VIA(
            b, "AWS Libfabric/1/GDRDMA"));
    json_t *summary = job_log_summary(log);
    char *text = json_dumps(summary, JSON_COMPACT);
    char *transport = job_log_transport(log);
    assert_contains(text, "\"ranks\":2,\"hosts\":[\"3a\",\"b\"]");
    assert_contains(text, "\"gpudirect\":[{\"value\":\"on\",\"hosts\":[\"3a\",\"b\"]}]");
    assert_string_equal(transport, "AWS Libfabric");
    free(transport);
    free(text);
    json_decref(summary);
    job_log_destroy(log);

    log = read_logs(NETWORK(a, "Socket") INFO(a, "comm 0x1 rank 0 nRanks 8 nNodes 1 localRanks 8"));
    assert_null(job_log_transport(log));
    job_log_destroy(log);
}

static void a_run_of_channel_lines_hides_no_other_path_host_or_warning(UNUSED void **state)
{
#define CHANNEL(host, rest) #host ":1:2 [0] NCCL INFO Channel 01/0 : 0[0] -> 1[1] " rest "\n"
    struct job_log *log = read_logs(
        CHANNEL(a, "via P2P/IPC") CHANNEL(a, "via P2P/IPC") CHANNEL(b, "via P2P/IPC")
            CHANNEL(b, "[send] via NET/IB/0")
                CHANNEL(b, "c:1:2 [0] x.cc:1 NCCL WARN Duplicate GPU detected via NET/IB/0"));
    json_auto_t *summary = job_log_summary(log);
    AUTO_FREE char *text = json_dumps(summary, JSON_COMPACT);
    assert_contains(text, "\"lines\":5,");
    assert_contains(text, "\"paths\":[{\"value\":\"P2P\",\"hosts\":[\"a\",\"b\"]}]");
    assert_contains(text, "\"network\":[{\"value\":\"IB\",\"hosts\":[\"b\"]}]");
    assert_int_equal(job_log_heaviest(log), WEIGHT_CAUSE);
    job_log_destroy(log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_example_gives_its_finding_also_behind_a_prefix),
        cmocka_unit_test(no_phrase_is_hidden_by_an_earlier_rule),
        cmocka_unit_test(every_subject_can_match_and_has_something_to_paste),
        cmocka_unit_test(every_known_cause_has_something_to_paste),
        cmocka_unit_test(a_summary_groups_the_hosts_also_where_lines_cut_a_row),
        cmocka_unit_test(a_run_of_channel_lines_hides_no_other_path_host_or_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
