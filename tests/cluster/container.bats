#!/usr/bin/env bats
# [container], with real Podman. Docker's daemon cannot run on a test host, so Docker's client talks
# to Podman's service, and a stand-in records what needs a GPU.
# shellcheck disable=SC2154 # the helpers set controller_pid

load container
export TINY_MAX_BYTES=1K

teardown() {
    cluster_stop
}

has_no_container() {
    [[ -z $(containers "$1") ]] && has_processes "$1" 0 '.*(sleep 600|nccl-agent|conmon)'
}

@test "an archive is distributed, ranks run inside it, and no container outlives any ending" {
    cluster_start 2
    host_podman node1 node2
    make_nccl "image$LIBRARIES/libnccl.so.2" 2.19.3+cuda12.2
    make_image tiny.tar
    printf '%s\n' '[container]' 'image = tiny.tar' "args = --env 'NOTE=a \$(b)'" \
        '[env]' 'OMPI_MCA_mpi_yield_when_idle = 1' >>test.ini

    run_json launch -- true
    assert_error container-failed "node1 node2" "deploy first"
    run_json deploy -v
    assert_status 0
    assert_contains "$stderr" "gets artifact container-image from node"
    assert_json '[.runs[0].ranks, .runs[0].passed]' '[2,true]'
    assert_json '[.hosts[].changes | index("+ container image") != null]' '[true,true]'
    assert_unchanged
    refute_contains "$(cat "$STATE"/runs/*/command.txt)" "by hand"
    assert_equal "$(containers node1)" ""

    # shellcheck disable=SC2016
    run_json launch -- sh -c '[ -e /usr/sbin/sshd ] || echo "$FROM_IMAGE $NOTE"'
    # shellcheck disable=SC2016
    assert_json '[.hosts[].stdout]' '["yes a $(b)\n","yes a $(b)\n"]'
    run orchestrate info
    assert_contains "$output" 2.19.3
    assert_contains "$output" "the image tiny.tar ($(as_tester node1 podman images --quiet)), under podman"

    start_controller killed launch -- sleep 600
    wait_until 60 has_processes node2 1 'sleep 600'
    assert_contains "$(containers node2)" nccl-orchestrate-
    # One host loses its agent, and the other its controller.
    kill -STOP "$controller_pid"
    on_host node1 pkill -KILL --oldest --full 'nccl-agent.* serve '
    kill -KILL "$controller_pid"
    wait_until 30 has_no_container node1
    wait_until 30 has_no_container node2

    start_controller lost launch --json -- sleep 600
    wait_until 60 has_processes node2 1 'sleep 600'
    on_host node2 pkill -KILL --full '^podman .* run'
    await_controller lost "$controller_pid"
    assert_status 1
    assert_error container-failed node2 "ended in the middle"
    has_no_container node1
    has_no_container node2

    # shellcheck disable=SC2016
    orchestrate launch --detach --name fit -- sh -c 'trap "echo saved \$FROM_IMAGE" TERM
        sleep 600 & wait'
    wait_until 60 has_processes node1 1 'sleep 600'
    wait_until 60 has_processes node2 1 'sleep 600'
    run_json stop fit --timeout 5m
    assert_json '.jobs[].state' stopped
    assert_equal "$(orchestrate logs -q)" $'saved yes\nsaved yes'
    has_no_container node1
    has_no_container node2

    as_tester node1 podman create localhost/tiny:1
    run_json destroy
    assert_status 0
    assert_json '[.findings[] | [.id, .hosts]]' '[["image-kept",["node1"]]]'
    as_tester node1 test ! -e "$PREFIX"
    assert_equal "$(as_tester node2 podman images --quiet)" ""
}

@test "a named image stays the user's, and a missing engine or a bad option names its host" {
    cluster_start 2
    host_podman node1
    own_usr node2
    on_host node2 rm -f /usr/bin/podman /usr/{,local/}bin/docker
    make_image tiny.tar
    as_tester node1 podman load --quiet <tiny.tar
    printf '%s\n' '[container]' 'image = localhost/tiny:1' 'args = --no-such-flag' >>test.ini
    run_json deploy
    assert_status 1
    assert_error setup-failed node2 "podman is not installed"
    assert_error container-failed node1 no-such-flag
    run_json destroy
    assert_status 0
    assert_contains "$(as_tester node1 podman images)" localhost/tiny
}

@test "Docker's own client loads an archive, runs ranks in it and removes it" {
    PATH=$HOSTS_PATH command -v docker >/dev/null || skip "Docker's client is not installed"
    cluster_start 1
    host_podman node1
    make_image tiny.tar
    # Unlike a real daemon, this one may be unable to raise its limits.
    printf '%s\n' '[container]' 'image = tiny.tar' \
        'args = --ulimit memlock=65536 --ulimit nofile=1024 --ulimit nproc=1024' >>test.ini
    serve_docker node1

    run_json deploy --no-run
    assert_status 0
    # shellcheck disable=SC2016
    run_json launch -- sh -c 'echo "$FROM_IMAGE" >"$0/made"' "$PREFIX"
    assert_equal "$(as_tester node1 cat "$PREFIX/made")" yes
    assert_equal "$(on_host node1 stat -c %U "$PREFIX/made")" tester
    assert_equal "$(head -n 1 "$(host_home node1)"/nccl-orchestrate/test/hosts/node1/image)" docker
    assert_equal "$(as_tester node1 docker ps --all --quiet)" ""
    run_json destroy
    assert_status 0
    assert_equal "$(as_tester node1 docker images --all --quiet)" ""
}

@test "ranks in a container have the host's groups, IMEX channel, nccl.conf and topology file" {
    cluster_start 1
    host_podman node1
    make_image tiny.tar
    on_host node1 sh -e <<'END'
usermod -aG video tester
mkdir /etc/cloud /dev/nvidia-caps-imex-channels
echo of-a-group | install -m 640 -g video /dev/stdin /etc/cloud/data
echo '<system/>' >/etc/cloud/topo.xml
echo NCCL_TOPO_FILE=/etc/cloud/topo.xml >/etc/nccl.conf
echo NCCL_DEBUG=WARN >/home/tester/.nccl.conf
touch /dev/nvidiactl
cp -a /dev/null /dev/nvidia-caps-imex-channels/channel7
cp -a /dev/null /dev/nvidia-caps-imex-channels/channel0
chmod 600 /dev/nvidia-caps-imex-channels/channel0
mkdir -p /etc/cdi
echo '{"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu",
    "devices": [{"name": "all", "containerEdits": {"env": ["GPUS=all"]}}]}' >/etc/cdi/nvidia.json
END
    printf '%s\n' '[container]' 'image = tiny.tar' 'args = --volume /etc/cloud/data:/data' >>test.ini
    run_json deploy --no-run
    assert_status 0
    # shellcheck disable=SC2016 # for the container's shell
    local show='for file; do read -r line <"$file"; echo "$line"; done; echo /dev/nvidia-caps*/*'
    run_json launch -- sh -c "$show" sh /data /etc/nccl.conf /etc/cloud/topo.xml /root/.nccl.conf
    assert_json '.hosts[0].stdout' "of-a-group
NCCL_TOPO_FILE=/etc/cloud/topo.xml
<system/>
NCCL_DEBUG=WARN
/dev/nvidia-caps-imex-channels/channel7"

    # The options with which people have made up for their lack take their place.
    sed -i 's,^args = .*,args = --group-add 5 -v /etc/cloud/data:/etc/nccl.conf,' test.ini
    on_host node1 chmod 644 /etc/cloud/data
    run_json launch -- sh -c "$show" sh /etc/nccl.conf
    assert_contains "$output" of-a-group
}

@test "each engine is asked for the GPUs, the RDMA devices and the host's network and memory" {
    cluster_start 2
    stand_in_engines node1
    stand_in_engines node2
    own_dev node1
    on_host node1 sh -ec 'mkdir /dev/infiniband; touch /dev/nvidiactl; usermod -aG video tester'
    local line flag one two
    one=$(host_home node1) two=$(host_home node2)
    echo '29.4.1 [name=seccomp,profile=builtin]' >"$one/info"
    echo '29.4.1 [name=rootless name=cgroupns]' >"$two/info"
    printf '%s\n' '[container]' 'image = a/b:1' >>test.ini
    run_json check
    assert_error container-failed "node1 node2" "did not start"
    assert_json '[.findings[] | select(.id == "container-network") | .hosts]' '[["node2"]]'
    line=$(<"$one/line")
    for flag in --rm --gpus=all --network=host --ipc=host --device=/dev/infiniband \
        --ulimit=memlock=-1:-1 --user=23000:23000 "--group-add=$(getent group video | cut -d: -f3)" \
        --cap-add=SYS_NICE "--volume=$PREFIX:$PREFIX"; do
        assert_contains "$line" " $flag "
    done
    assert_contains "$(<"$two/line")" " --user=0:0 "

    touch "$one/refused"
    echo '29.10.0 [name=rootless]' >"$two/info"
    run_json check
    assert_contains "$(<"$one/line")" " --device=nvidia.com/gpu=all "
    assert_json 'any(.findings[]; .id == "container-network")' false

    echo 'engine = podman' >>test.ini
    run_json check
    assert_equal "$(cut -d ' ' -f 1 "$two/line")" podman

    sed -i s,a/b:1,lacking, test.ini
    run_json check
    assert_json '[.findings[] | select(.id == "container-unchecked") | .severity]' '["unknown"]'
}
