#!/usr/bin/env bats
# Real slurmctld, slurmd and munge. node1 is the login node, and the others refuse ssh.
# Slurm takes two other devices for GPUs, and hands them out as such.

load container

teardown() {
    cluster_stop
}

nodes_are_idle() {
    [[ $(on_host node1 sinfo --noheader --states idle --format %D 2>/dev/null) == "$1" ]]
}

slurm_start() {
    local name
    cluster_start "$1"
    head -c 128 /dev/urandom >munge.key
    cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
AuthInfo=socket=/var/log/munge.socket
StateSaveLocation=/var/log/state
SlurmdSpoolDir=/var/log/spool
SlurmctldPidFile=/var/log/slurmctld.pid
SlurmdPidFile=/var/log/slurmd.pid
SlurmctldLogFile=/var/log/slurmctld.log
SlurmdLogFile=/var/log/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=node[2-$1] CPUs=2 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END
    for name in $(seq -f 'node%.0f' "$1"); do
        on_host "$name" sh -e -s "$PWD" "$name" <<'END'
install -D -m 644 "$1/slurm.conf" /etc/slurm/slurm.conf
install -m 400 "$1/munge.key" /var/log/munge.key
munged --force --key-file /var/log/munge.key --socket /var/log/munge.socket \
    --pid-file /var/log/munge.pid --log-file /var/log/munge.log --seed-file /var/log/munge.seed
kill "$(cat /etc/ssh/sshd.pid)"
printf 'Name=gpu File=/dev/%s\n' null zero >/etc/slurm/gres.conf
echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
if [ "$2" = node1 ]; then slurmctld; else slurmd; fi || { cat /var/log/slurm*.log; false; }
END
    done
    wait_until 60 nodes_are_idle $(($1 - 1))

    # The hosts do not see the build.
    cp -a "$BUILD_DIR"/{bin,libexec} "$(host_home node1)"
    printf '%s\n' '[cluster]' 'hosts = slurm' 'transport = slurm' '[ssh]' 'timeout = 60s' \
        '[group rack]' 'hosts = node[2-9]' '[run tiny]' 'backend = host' 'max_bytes = 1K' \
        >"$(host_home node1)/test.ini"
}

allocate() {
    job=$(as_tester node1 salloc --no-shell --nodelist "$@" 2>&1 | grep -oP 'allocation \K[0-9]+' | tail -n 1)
    allocation=("SLURM_JOB_ID=$job" "SLURM_JOB_NODELIST=$1")
}

orchestrate() {
    as_tester node1 "${allocation[@]}" OMPI_MCA_mpi_yield_when_idle=1 bin/nccl-orchestrate test.ini "$@"
}

has_no_step() {
    [[ $(on_host node1 squeue --steps --noheader --format %j) != *nccl-orchestrate* ]]
}

@test "deploy, check, run and isolate work through srun, and nothing outlives the controller" {
    local job allocation=() name
    slurm_start 5
    run_json deploy
    assert_status 2
    assert_error bad-input "" salloc

    allocate 'node[2-5]' --gpus 7
    run_json deploy
    assert_status 0
    assert_json '[[.hosts[].name], .runs[0].ranks, .runs[0].passed]' '[["node2","node3","node4","node5"],4,true]'
    [[ ! -e $(host_home node2)/.ssh/authorized_keys ]]
    run_json check
    assert_status 0

    # shellcheck disable=SC2016
    as_tester node1 "${allocation[@]}" srun --overlap --gres none --job-name fit --nodes 4 --ntasks 4 \
        sh -c '[ "$SLURM_PROCID" != 2 ] || kill -STOP $$; exec sleep 4321' </dev/null &>/dev/null &
    for name in node2 node3 node5; do
        wait_until 60 has_processes "$name" 1 'sleep 4321'
    done
    wait_until 60 has_processes node4 1 '.*sh -c .*kill -STOP'
    run_json diagnose "$job"
    assert_error hang node4 "rank 2 is stopped"
    assert_json '.job | [.launcher, .ranks, .names[2]]' '["srun",4,"fit"]'
    on_host node1 scancel --signal KILL "$(jq -r .job.id <<<"$output")"

    for name in node2 node3 node4 node5; do
        host_shape "$name" "$([[ $name == node4 ]] && echo 20mbit || echo 100mbit)"
    done
    run orchestrate isolate
    assert_status 1
    assert_contains "$output" "scontrol update NodeName=node4 State=DRAIN"
    on_host node1 sh -c "$(grep -o 'scontrol update.*' <<<"$output")"
    assert_equal "$(on_host node1 sinfo --noheader --states drain --format %N)" node4

    orchestrate launch -- sleep 600 &>/dev/null &
    wait_until 60 has_processes node3 1 'sleep 600'
    on_host node1 pkill -KILL --full '^bin/nccl-orchestrate'
    wait_until 30 has_processes node3 0 .
    wait_until 30 has_no_step
    on_host node1 scancel "$job"

    # Here the controller has all of Slurm's variables, which neither srun nor mpirun may follow.
    allocation=()
    # shellcheck disable=SC2016
    run as_tester node1 SLURM_EXPORT_ENV=NONE salloc --nodelist 'node[2-3]' --ntasks-per-node 2 \
        --gpus-per-task 1 sh -c '$0 run && $0 exec --stream -- "$1"' 'bin/nccl-orchestrate test.ini' \
        'echo "GPUs $CUDA_VISIBLE_DEVICES in $HOME"'
    assert_status 0
    assert_contains "$output" "2 ranks on 2 hosts"
    assert_contains "$output" "node3: GPUs 0,1 in /home/tester"

    run_json history
    assert_status 0
    allocation=("SLURM_JOB_ID=$job" SLURM_JOB_NODELIST=node2)
    run_json destroy
    assert_status 3
    assert_json '[.hosts[].name]' '["node2","node3","node4","node5"]'
    assert_error ssh-unreachable "node2 node3 node4 node5" "Slurm started no step there: srun"
}

@test "a container gets the job's GPUs and no others" {
    local job allocation=() line
    slurm_start 2
    stand_in_engines node2
    own_dev node2
    on_host node2 sh -ec 'cd /dev; touch nvidiactl nvidia0 nvidia1
        mkdir pts; mount -t devpts -o ptmxmode=666 devpts pts; ln -s pts/ptmx ptmx'
    printf '#!/bin/sh\necho GPU-aaaa; echo GPU-bbbb\n' |
        install -m 755 /dev/stdin "$(on_disk node2 /usr/bin/nvidia-smi)"
    printf '%s\n' '[container]' 'image = a/b:1' >>"$(host_home node1)/test.ini"
    line=$(host_home node2)/line
    allocate node2 --gpus 1

    run_json check
    assert_error container-failed node2 "did not start"
    assert_contains "$(<"$line")" ' --gpus="device=GPU-aaaa" '
    refute_contains "$(<"$line")" CUDA_VISIBLE_DEVICES
    echo 'engine = podman' >>"$(host_home node1)/test.ini"
    run_json check
    assert_equal "$(grep -o 'nvidia.com/[^ ]*' "$line")" nvidia.com/gpu=GPU-aaaa

    rm "$line" "$(on_disk node2 /usr/bin/nvidia-smi)"
    run_json check
    assert_error container-failed node2 "cannot be told from other people's"
    [[ ! -e $line ]]
}
