/*
 * Every finding, once: FINDING(NAME, id, rank, highest severity, effect, cause).
 *
 * A job meets them in about this order, and the earlier can cause the later, so they are sorted by
 * it. The tables of docs/findings.md are made from it: build the target `findings-page`.
 */

/* clang-format off */
FINDING(BAD_INPUT, "bad-input", RANK_COMMAND, SEVERITY_ERROR, EFFECT_BAD_INPUT,
        "The command line, an input file or the state is wrong")
FINDING(INTERRUPTED, "interrupted", RANK_COMMAND, SEVERITY_ERROR, EFFECT_INTERRUPTED,
        "A signal ended the command")

FINDING(SSH_UNREACHABLE, "ssh-unreachable", RANK_LOGIN, SEVERITY_ERROR, EFFECT_UNREACHED,
        "No connection or Slurm step could be made, or it broke during the work")
FINDING(SSH_AUTH, "ssh-auth", RANK_LOGIN, SEVERITY_ERROR, EFFECT_UNREACHED,
        "No credential was accepted")
FINDING(SSH_HOST_KEY, "ssh-host-key", RANK_LOGIN, SEVERITY_ERROR, EFFECT_UNREACHED,
        "The host's key has changed, is revoked, or is unknown under `host_keys = strict`. As a warning: `[mpi] args` turn host key checks off")
FINDING(LOCKED, "locked", RANK_LOGIN, SEVERITY_ERROR, EFFECT_UNREACHED,
        "Another command holds the state folder or a host")
FINDING(JOB_RUNNING, "job-running", RANK_LOGIN, SEVERITY_ERROR, EFFECT_UNREACHED,
        "A `launch`, or for `destroy` also an `exec`, is running. A warning with `--force`, or from `jobs`")
FINDING(PREFIX_OWNED, "prefix-owned", RANK_LOGIN, SEVERITY_ERROR, EFFECT_USUAL,
        "The prefix is another project's")
FINDING(AGENT_FAILED, "agent-failed", RANK_LOGIN, SEVERITY_ERROR, EFFECT_USUAL,
        "The login gave no shell, no folder lets a program run, or something else writes to the connection")
FINDING(CPU_ARCHITECTURE, "cpu-architecture", RANK_LOGIN, SEVERITY_ERROR, EFFECT_USUAL,
        "A host, or a program for it, has the wrong kind of system or processor")
FINDING(HOST_STUCK, "host-stuck", RANK_LOGIN, SEVERITY_ERROR, EFFECT_USUAL,
        "The host answers, but a step has made no progress for 120 s, or did not end 15 s after it was stopped")
FINDING(KEY_REFUSED, "key-refused", RANK_LOGIN, SEVERITY_WARNING, EFFECT_USUAL,
        "sshd refuses the cluster's installed key")
FINDING(KEY_WITHHELD, "key-withheld", RANK_LOGIN, SEVERITY_NOTE, EFFECT_USUAL,
        "The login took a certificate or a second factor, so no key was installed")

FINDING(CONTAINER_FAILED, "container-failed", RANK_SETUP, SEVERITY_ERROR, EFFECT_USUAL,
        "The image is not there, or the container did not start or ended early")
FINDING(SETUP_FAILED, "setup-failed", RANK_SETUP, SEVERITY_ERROR, EFFECT_USUAL,
        "Another step failed: the prefix is someone else's, read-only or noexec, `authorized_keys` is read-only, or the image cannot be fetched")
FINDING(DISK_FULL, "disk-full", RANK_SETUP, SEVERITY_ERROR, EFFECT_USUAL,
        "No space or quota for what a deploy sends; a warning under 16 MiB left")
FINDING(STATE_UNWRITABLE, "state-unwritable", RANK_SETUP, SEVERITY_ERROR, EFFECT_USUAL,
        "The state folder could not be written; a warning if no job or result is lost")
FINDING(CONTAINER_NETWORK, "container-network", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "Docker without root, before 29.5, keeps containers off the host's network")
FINDING(CONTAINER_UNCHECKED, "container-unchecked", RANK_SETUP, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "The image is not there yet, so the host was checked in its place")
FINDING(DEPLOY_DUE, "deploy-due", RANK_SETUP, SEVERITY_ERROR, EFFECT_USUAL,
        "A host's copy of an artifact is missing or outdated. A warning unless a run takes its program or libraries from it")
FINDING(FILE_KEPT, "file-kept", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "Files written on the host moved to `kept/`, or stay where a removed artifact was")
FINDING(FILES_IN_USE, "files-in-use", RANK_SETUP, SEVERITY_NOTE, EFFECT_USUAL,
        "An old version or a dropped artifact stays, since a job uses it")
FINDING(TRANSFER_SLOW, "transfer-slow", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "The host took or passed on files far more slowly than the others")
FINDING(TRANSFER_STRAIGHT, "transfer-straight", RANK_SETUP, SEVERITY_NOTE, EFFECT_USUAL,
        "The host could not fetch from its peers, so the controller sent its files")
FINDING(PEER_KEY_MISSING, "peer-key-missing", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "The line of `launch --print` will not work as it is")
FINDING(LAB_RATE_IGNORED, "lab-rate-ignored", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "The lab is on loopback ports, which cannot be shaped")
FINDING(LAUNCH_UNTESTED, "launch-untested", RANK_SETUP, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "`deploy --no-run` left out the launch test beside a job or a busy GPU")
FINDING(REPLAYED, "replayed", RANK_SETUP, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "`check --replay` makes none of the tests that need the hosts")
FINDING(OPTION_UNUSED, "option-unused", RANK_SETUP, SEVERITY_NOTE, EFFECT_USUAL,
        "An option, or a key of the cluster file, has no effect here")
FINDING(HOST_DROPPED, "host-dropped", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "A deployed host has left the cluster file, and keeps keys and artifacts")
FINDING(HOST_FORGOTTEN, "host-forgotten", RANK_SETUP, SEVERITY_NOTE, EFFECT_USUAL,
        "`destroy --limit --force` took a dropped host off the record, uncleaned")
FINDING(HOME_SHARED, "home-shared", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "A limited `destroy` left what other hosts use")
FINDING(PREFIX_KEPT, "prefix-kept", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "`destroy` left the prefix, since it holds files of yours")
FINDING(IMAGE_KEPT, "image-kept", RANK_SETUP, SEVERITY_WARNING, EFFECT_USUAL,
        "`destroy` left our image, since it is in use")
FINDING(ALREADY_DESTROYED, "already-destroyed", RANK_SETUP, SEVERITY_NOTE, EFFECT_USUAL,
        "`destroy` could not log in to a host that an earlier one had cleaned")

FINDING(INTERFACE_MISSING, "interface-missing", RANK_NETWORK, SEVERITY_ERROR, EFFECT_USUAL,
        "`interface`, `NCCL_SOCKET_IFNAME` or Open MPI's or Gloo's setting matches no interface")
FINDING(ADDRESS_DUPLICATE, "address-duplicate", RANK_NETWORK, SEVERITY_ERROR, EFFECT_USUAL,
        "Hosts have one address on the network in use")
FINDING(NETWORK_BLOCKED, "network-blocked", RANK_NETWORK, SEVERITY_ERROR, EFFECT_USUAL,
        "A host, or a pair, cannot connect on ephemeral ports")
FINDING(MTU_MISMATCH, "mtu-mismatch", RANK_NETWORK, SEVERITY_ERROR, EFFECT_USUAL,
        "Full-size packets are lost; a warning where MTUs only differ")
FINDING(LINK_SLOW, "link-slow", RANK_NETWORK, SEVERITY_WARNING, EFFECT_USUAL,
        "The interface that carries TCP is slower than most hosts'")

FINDING(MPI_MISSING, "mpi-missing", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "No Open MPI at `[mpi] home`, or none on the host and none to send it")
FINDING(MPI_VERSION_MISMATCH, "mpi-version-mismatch", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "The hosts' versions differ or are older than 4")
FINDING(DRIVER_TOO_OLD, "driver-too-old", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "No driver, or one older than the CUDA of NCCL or a program")
FINDING(DRIVER_MISMATCH, "driver-mismatch", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "The kernel module and the libraries differ, or a stub `libcuda` is in the way")
FINDING(GPU_MISSING, "gpu-missing", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "Fewer GPUs work than the ranks need, or than the host or its peers have")
FINDING(FABRIC_MANAGER, "fabric-manager", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "The fabric manager is stopped, failed or not of the driver's version; or a tray has not joined its rack")
FINDING(IMEX_UNAVAILABLE, "imex-unavailable", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "NVLink joins the hosts, and the IMEX daemon or a channel is missing")
FINDING(BUILD_FAILED, "build-failed", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "A build failed, or no host can do it")
FINDING(PROGRAM_MISSING, "program-missing", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "A program is absent or not executable; unknown until its artifact is built")
FINDING(LIBRARY_MISSING, "library-missing", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "A program lacks a shared library, NCCL 2.8 or later, or a new enough glibc")
FINDING(NCCL_VERSION_MISMATCH, "nccl-version-mismatch", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "Hosts load different NCCLs")
FINDING(PLUGIN_MISMATCH, "plugin-mismatch", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "A network plug-in is on some hosts only")
FINDING(MPI_SLOTS, "mpi-slots", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "More ranks than slots. As a warning: an option that places or oversubscribes ranks")
FINDING(MPI_NOT_LINKED, "mpi-not-linked", RANK_SOFTWARE, SEVERITY_ERROR, EFFECT_USUAL,
        "nccl-tests was built without `MPI=1`")

FINDING(RDMA_UNAVAILABLE, "rdma-unavailable", RANK_RDMA, SEVERITY_ERROR, EFFECT_USUAL,
        "RDMA is demanded but unusable, or usable on some hosts only")
FINDING(RDMA_MIXED, "rdma-mixed", RANK_RDMA, SEVERITY_ERROR, EFFECT_USUAL,
        "The ports in use are partly InfiniBand and partly RoCE")
FINDING(RDMA_GID, "rdma-gid", RANK_RDMA, SEVERITY_ERROR, EFFECT_USUAL,
        "A RoCE rail has no address, or the GID in use is empty; a warning if link-local or RoCE v1")
FINDING(RDMA_TIMEOUT, "rdma-timeout", RANK_RDMA, SEVERITY_ERROR, EFFECT_USUAL,
        "Ports cannot reach each other, share a RoCE address, or mix IPv4 and IPv6")
FINDING(RDMA_PORT_DOWN, "rdma-port-down", RANK_RDMA, SEVERITY_ERROR, EFFECT_USUAL,
        "A GPU's own adapter is down, slow or missing. A warning for another port that its peers have")
FINDING(RDMA_LINK_ERRORS, "rdma-link-errors", RANK_RDMA, SEVERITY_NOTE, EFFECT_USUAL,
        "A port has counted many link losses or symbol errors")
FINDING(MEMLOCK_LOW, "memlock-low", RANK_RDMA, SEVERITY_ERROR, EFFECT_USUAL,
        "The limit on locked memory is under 64 MiB, or just that without GPUDirect RDMA; a warning under 1 GiB")
FINDING(HCA_MISMATCH, "hca-mismatch", RANK_RDMA, SEVERITY_WARNING, EFFECT_USUAL,
        "By its log, NCCL uses fewer ports on some hosts")
FINDING(GDR_UNAVAILABLE, "gdr-unavailable", RANK_RDMA, SEVERITY_WARNING, EFFECT_USUAL,
        "GPUDirect RDMA is turned off, or has neither peermem nor DMA-BUF")
FINDING(TOPOLOGY_MISSING, "topology-missing", RANK_RDMA, SEVERITY_ERROR, EFFECT_USUAL,
        "`NCCL_TOPO_FILE` cannot be read, or a virtual machine that hides its PCIe switches has none")
FINDING(SOCKET_FALLBACK, "socket-fallback", RANK_RDMA, SEVERITY_ERROR, EFFECT_USUAL,
        "NCCL would use, or used, TCP beside active RDMA ports. A warning if the cluster file asks for that, and in `explain`")
FINDING(TRANSPORT_UNKNOWN, "transport-unknown", RANK_RDMA, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "Nothing shows whether NCCL used RDMA or TCP between the hosts")

FINDING(SHM_SMALL, "shm-small", RANK_SETTINGS, SEVERITY_ERROR, EFFECT_USUAL,
        "`/dev/shm` is small, full or not writable; mostly a warning")
FINDING(ENV_INVALID, "env-invalid", RANK_SETTINGS, SEVERITY_ERROR, EFFECT_USUAL,
        "A value, or a line of `nccl.conf`, that NCCL rejects; a warning if it misreads it")
FINDING(ENV_UNKNOWN, "env-unknown", RANK_SETTINGS, SEVERITY_WARNING, EFFECT_USUAL,
        "This NCCL does not read the variable")
FINDING(ENV_UNREACHED, "env-unreached", RANK_SETTINGS, SEVERITY_WARNING, EFFECT_USUAL,
        "An NCCL variable is set in a shell profile that ranks do not read")
FINDING(FILES_LIMIT, "files-limit", RANK_SETTINGS, SEVERITY_ERROR, EFFECT_USUAL,
        "A process ran out of descriptors; beforehand, a warning")
FINDING(STACK_LIMIT, "stack-limit", RANK_SETTINGS, SEVERITY_WARNING, EFFECT_USUAL,
        "An unlimited stack gives threads 2 MB, which NCCL before 2.28 can overrun")
FINDING(REMOVE_IPC, "remove-ipc", RANK_SETTINGS, SEVERITY_NOTE, EFFECT_USUAL,
        "logind removes shared memory at the last logout")

FINDING(GPU_COUNT, "gpu-count", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "More GPUs are asked for than the host has")
FINDING(GPU_DUPLICATE, "gpu-duplicate", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "Two ranks share a GPU, or a machine is listed twice")
FINDING(GPU_ARCHITECTURE, "gpu-architecture", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "NCCL or a program has no code for the GPU")
FINDING(GPU_MODE, "gpu-mode", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "MIG is on, or the compute mode is Prohibited")
FINDING(GPU_BUSY, "gpu-busy", RANK_GPU, SEVERITY_ERROR, EFFECT_UNANSWERED,
        "Another job uses the GPU. In `check`, a warning if ranks would still fit; in `burn-in`, unknown")
FINDING(GPU_ERRORS, "gpu-errors", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "ECC errors, row remaps, throttling, a hardware Xid or SXid, or a lost GPU")
FINDING(GPU_UNRESPONSIVE, "gpu-unresponsive", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "A call into the driver or NCCL hung or crashed")
FINDING(GPU_WRONG, "gpu-wrong", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "Under load, a GPU's arithmetic, memory or copies gave wrong values")
FINDING(GPU_HOT, "gpu-hot", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "Heat or the power supply throttled a GPU under load")
FINDING(GPU_SLOW, "gpu-slow", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "A GPU computes or copies more slowly than its peers or its published figure; a warning for a lowered power limit")
FINDING(GPU_NOT_LOADED, "gpu-not-loaded", RANK_GPU, SEVERITY_UNKNOWN, EFFECT_UNANSWERED,
        "`burn-in` has no verdict on a GPU, or found none")
FINDING(GPU_TEST_FAILED, "gpu-test-failed", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "The one-rank all-reduce failed")
FINDING(HOST_DIED, "host-died", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "The host restarted or stopped answering while it was under load")
FINDING(GPU_UNTESTED, "gpu-untested", RANK_GPU, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "The GPU could not be asked or exercised")
FINDING(ACS_ENABLED, "acs-enabled", RANK_GPU, SEVERITY_WARNING, EFFECT_USUAL,
        "ACS redirects GPUDirect traffic; unknown without root")
FINDING(IOMMU_TRANSLATED, "iommu-translated", RANK_GPU, SEVERITY_WARNING, EFFECT_USUAL,
        "The IOMMU translates for GPUs that talk over PCIe")
FINDING(XIDS_UNKNOWN, "xids-unknown", RANK_GPU, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "The kernel's log of GPU errors cannot be read")
FINDING(NVLINK_DOWN, "nvlink-down", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "A board's GPU has no active link; a warning if it has fewer than another of its model")
FINDING(NVLINK_CLIQUE, "nvlink-clique", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "A tray is outside the others' NVLink clique, or a setting keeps NCCL from it")
FINDING(PCIE_DEGRADED, "pcie-degraded", RANK_GPU, SEVERITY_ERROR, EFFECT_USUAL,
        "A link has at most an eighth of the rate that its ends allow (in a VM, that like cards have); a warning for a smaller loss")
FINDING(DRIFT, "drift", RANK_GPU, SEVERITY_WARNING, EFFECT_USUAL,
        "A host differs from the majority: `nccl.conf`, container image, GPUs, driver, OFED, firmware or kernel")

FINDING(FIX_NEEDS_ROOT, "fix-needs-root", RANK_FIX, SEVERITY_ERROR, EFFECT_USUAL,
        "`--fix` has neither root nor `sudo -n` there")
FINDING(FIX_FAILED, "fix-failed", RANK_FIX, SEVERITY_ERROR, EFFECT_USUAL,
        "A command of `--fix` failed")
FINDING(FIX_SKIPPED, "fix-skipped", RANK_FIX, SEVERITY_NOTE, EFFECT_USUAL,
        "`--fix` got no yes, and changed nothing")
FINDING(FIX_TEMPORARY, "fix-temporary", RANK_FIX, SEVERITY_NOTE, EFFECT_USUAL,
        "A reboot will undo the fix")

FINDING(RANK_DIED, "rank-died", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "A rank failed or was killed; those that failed as a result are not named")
FINDING(HANG, "hang", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "No progress until the timeout; names the rank that is stopped, missing or silent")
FINDING(TIME_LIMIT, "time-limit", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The job was still at work when its time was up")
FINDING(PROGRESS_UNKNOWN, "progress-unknown", RANK_JOB, SEVERITY_UNKNOWN, EFFECT_UNANSWERED,
        "`diagnose` found no job or several, or saw neither progress nor a stall. A note for what it could not look at")
FINDING(DEVICE_TROUBLE, "device-trouble", RANK_JOB, SEVERITY_WARNING, EFFECT_USUAL,
        "A GPU logged an error, or a link went down or saw errors, under a running job")
FINDING(WRONG_RESULTS, "wrong-results", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "Wrong values, on the hosts whose ranks saw them")
FINDING(LAUNCH_FAILED, "launch-failed", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "mpirun or a daemon failed, or the job ended without every rank")
FINDING(BANDWIDTH_LOW, "bandwidth-low", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The peak is below `min_busbw`, the baseline or the expected bandwidth")
FINDING(BANDWIDTH_UNKNOWN, "bandwidth-unknown", RANK_JOB, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "The peak is under half of the expected one, but the sizes are too small to tell")
FINDING(JOB_CANCELLED, "job-cancelled", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The scheduler, a signal or a lost host ended the job; a warning if `stop` killed a rank")
FINDING(GPU_MEMORY, "gpu-memory", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "A GPU ran out of memory; a warning if the program caught that and went on")
FINDING(HOST_MEMORY, "host-memory", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The host or cgroup ran out of memory; a warning if the program caught that and went on")
FINDING(SHM_REMOVED, "shm-removed", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "A rank cannot open another's shared memory")
FINDING(P2P_UNAVAILABLE, "p2p-unavailable", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "A host's GPUs cannot map each other's memory")
FINDING(CUMEM_HOST, "cumem-host", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "NCCL's shared-memory transport cannot use cuMem host memory")
FINDING(TOPOLOGY_UNREADABLE, "topology-unreadable", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "NCCL cannot build the host's topology from sysfs")
FINDING(PROGRAM_ERROR, "program-error", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The program raised an exception of its own, or an assertion failed")
FINDING(COLLECTIVE_MISMATCH, "collective-mismatch", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The ranks called different collectives or sizes")
FINDING(RANK_COUNT_MISMATCH, "rank-count-mismatch", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The ranks disagree on their number")
FINDING(PORT_IN_USE, "port-in-use", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The rendezvous port is taken")
FINDING(RENDEZVOUS_FAILED, "rendezvous-failed", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "PyTorch or Gloo cannot reach the rendezvous port")
FINDING(CAUSE_UNKNOWN, "cause-unknown", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "The job failed and no rule knows why; quotes its first error line")
FINDING(NO_VERDICT, "no-verdict", RANK_JOB, SEVERITY_UNKNOWN, EFFECT_UNANSWERED,
        "The logs show neither health nor failure, or a part of them was not read")
FINDING(LOG_UNKNOWN, "log-unknown", RANK_JOB, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "`explain` could not read a file or folder, or an archive is cut short")
FINDING(NCCL_WARNING, "nccl-warning", RANK_JOB, SEVERITY_WARNING, EFFECT_USUAL,
        "A job ended well, with a warning of NCCL's that no rule knows")
FINDING(COMMAND_FAILED, "command-failed", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "An `exec` command exited with another status than 0")
FINDING(BACKGROUND_KILLED, "background-killed", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "Processes left in the background were killed; mostly a warning")
FINDING(OUTPUT_CUT, "output-cut", RANK_JOB, SEVERITY_WARNING, EFFECT_USUAL,
        "Long output lost its middle")
FINDING(JOB_UNRECORDED, "job-unrecorded", RANK_JOB, SEVERITY_WARNING, EFFECT_USUAL,
        "A launch's record did not fit on the disk, or `logs` lacks a host's part")
FINDING(ALLOCATION_NOT_HELD, "allocation-not-held", RANK_JOB, SEVERITY_WARNING, EFFECT_USUAL,
        "With `hosts = slurm`, a detached job does not keep the allocation alive")
FINDING(CPU_BINDING, "cpu-binding", RANK_JOB, SEVERITY_WARNING, EFFECT_USUAL,
        "`[mpi] args` bind each rank of a launch to one core")
FINDING(NOT_COLLECTED, "not-collected", RANK_JOB, SEVERITY_ERROR, EFFECT_USUAL,
        "`collect` could not copy a file, or no host has the path; a warning for what it skipped or found growing")
FINDING(RUN_SKIPPED, "run-skipped", RANK_JOB, SEVERITY_ERROR, EFFECT_UNANSWERED,
        "`--limit` or `--exclude` leaves no run a host; a warning if others ran. Unknown in `report` and `compare`: the last command left no complete result")
FINDING(HOSTS_FAILED, "hosts-failed", RANK_JOB, SEVERITY_NOTE, EFFECT_USUAL,
        "The runs did not start; gives the `--exclude` to go on with")

FINDING(RUN_INCOMPLETE, "run-incomplete", RANK_TABLE, SEVERITY_ERROR, EFFECT_USUAL,
        "The table stops, is absent, or lists other ranks than were started")
FINDING(PROGRAM_USAGE, "program-usage", RANK_TABLE, SEVERITY_ERROR, EFFECT_USUAL,
        "The program printed its usage in place of a table")
FINDING(CHECKSUM_MISMATCH, "checksum-mismatch", RANK_TABLE, SEVERITY_ERROR, EFFECT_USUAL,
        "The rows read do not give the printed average")
FINDING(ROWS_MISSING, "rows-missing", RANK_TABLE, SEVERITY_ERROR, EFFECT_USUAL,
        "A row is missing; a warning if the printed average still fits")
FINDING(ROW_UNREADABLE, "row-unreadable", RANK_TABLE, SEVERITY_ERROR, EFFECT_USUAL,
        "A row cannot be read; a warning if the printed average still fits")
FINDING(LOG_TOO_LONG, "log-too-long", RANK_TABLE, SEVERITY_ERROR, EFFECT_USUAL,
        "More runs or rows than are listed; a warning if none of those failed")
FINDING(TABLES_LEFT_OUT, "tables-left-out", RANK_TABLE, SEVERITY_WARNING, EFFECT_USUAL,
        "A run's program printed several tables; all are checked, and the first is kept")
FINDING(CHECKSUM_MISSING, "checksum-missing", RANK_TABLE, SEVERITY_NOTE, EFFECT_USUAL,
        "The log prints no average")
FINDING(SINGLE_RANK, "single-rank", RANK_TABLE, SEVERITY_NOTE, EFFECT_USUAL,
        "One rank ran, so nothing moved between GPUs")
FINDING(CPU_TIME, "cpu-time", RANK_TABLE, SEVERITY_NOTE, EFFECT_USUAL,
        "The run had `-C 1`, so its times are the CPU's")

FINDING(RUN_FAILED, "run-failed", RANK_HISTORY, SEVERITY_ERROR, EFFECT_USUAL,
        "The later run of a comparison did not pass; or a stored run, whose logs give `explain` no reason")
FINDING(RESULT_UNREADABLE, "result-unreadable", RANK_HISTORY, SEVERITY_WARNING, EFFECT_USUAL,
        "A stored result is damaged, unfinished or of a newer format")
FINDING(NOT_COMPARED, "not-compared", RANK_HISTORY, SEVERITY_UNKNOWN, EFFECT_UNANSWERED,
        "No baseline, another number of ranks, or sizes too small or unsteady to compare")
FINDING(BASELINE_UNCHECKED, "baseline-unchecked", RANK_HISTORY, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "The run has other ranks or sizes than its marked baseline")
FINDING(SOAK_STOPPED, "soak-stopped", RANK_HISTORY, SEVERITY_NOTE, EFFECT_USUAL,
        "No run finished in five rounds in a row")
FINDING(SOAK_UNSTEADY, "soak-unsteady", RANK_HISTORY, SEVERITY_WARNING, EFFECT_USUAL,
        "A repeat of `accept`'s soak got under half of the median")
FINDING(GOT_WORSE, "got-worse", RANK_HISTORY, SEVERITY_WARNING, EFFECT_USUAL,
        "A host, a GPU or a run did worse than in an earlier `accept`")
FINDING(FAILED_BEFORE, "failed-before", RANK_HISTORY, SEVERITY_WARNING, EFFECT_USUAL,
        "An earlier `accept` said to return this machine; a note if it said to fix it")

FINDING(SLOW_HOST, "slow-host", RANK_SEARCH, SEVERITY_ERROR, EFFECT_USUAL,
        "Slow with healthy partners, or among its own GPUs")
FINDING(SLOW_NIC, "slow-nic", RANK_SEARCH, SEVERITY_ERROR, EFFECT_USUAL,
        "Only some of a host's GPUs and their NICs are slow")
FINDING(SLOW_LINK, "slow-link", RANK_SEARCH, SEVERITY_ERROR, EFFECT_USUAL,
        "Two hosts are slow together, and fast with others")
FINDING(SLOW_UPLINK, "slow-uplink", RANK_SEARCH, SEVERITY_ERROR, EFFECT_USUAL,
        "Pairs across a switch's uplink are slower than pairs inside")
FINDING(COLLECTIVE_FAILED, "collective-failed", RANK_SEARCH, SEVERITY_ERROR, EFFECT_USUAL,
        "Groups with this host, or across this path, gave an error or no result")
FINDING(INCONCLUSIVE, "inconclusive", RANK_SEARCH, SEVERITY_UNKNOWN, EFFECT_UNANSWERED,
        "Too few hosts, too much noise, or only the whole ring is slow")
FINDING(HOSTS_UNCOMPARED, "hosts-uncompared", RANK_SEARCH, SEVERITY_UNKNOWN, EFFECT_USUAL,
        "`deploy`'s pairs left a doubt; or `accept` had under three hosts, or too much noise for a small loss to show")
FINDING(TUNE_START_FAILED, "tune-start-failed", RANK_SEARCH, SEVERITY_ERROR, EFFECT_USUAL,
        "The run fails with its current settings")
FINDING(TUNE_UNCHECKED, "tune-unchecked", RANK_SEARCH, SEVERITY_ERROR, EFFECT_USUAL,
        "The run's program prints no checked table, or its sizes change")
FINDING(TUNE_NOT_WRITTEN, "tune-not-written", RANK_SEARCH, SEVERITY_ERROR, EFFECT_USUAL,
        "`--write` left the file alone")
FINDING(TUNE_SETTING_HURTS, "tune-setting-hurts", RANK_SEARCH, SEVERITY_WARNING, EFFECT_USUAL,
        "A setting of yours slows the run")
FINDING(TUNE_DROPPED, "tune-dropped", RANK_SEARCH, SEVERITY_WARNING, EFFECT_USUAL,
        "A setting that was tried gave wrong values; a note if it failed or hung")
FINDING(TUNE_BUDGET, "tune-budget", RANK_SEARCH, SEVERITY_UNKNOWN, EFFECT_UNANSWERED,
        "The budget allowed no trial; a note if it ended the search early")
FINDING(TUNE_NOTHING, "tune-nothing", RANK_SEARCH, SEVERITY_WARNING, EFFECT_USUAL,
        "The run uses the host backend or one GPU")
