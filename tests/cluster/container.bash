# For tests with real Podman on the hosts. `load container` also loads bare.bash.
#
#   host_podman NAME...     lets tester use Podman there, without root
#   serve_docker NAME       points tester's Docker client at Podman's service there, which runs as root
#   make_image ARCHIVE      an image with a shell, sleep, libc and what is in ./image; no sshd or MPI
#   containers NAME         prints the names of tester's containers there, stopped ones too

# shellcheck source=tests/cluster/bare.bash
source "${BASH_SOURCE[0]%/*}/bare.bash"

# own_dev NAME: gives the host a /dev that the test may add to.
own_dev() {
    on_host "$1" sh -e <<'END'
mkdir /tmp/dev
mount -t tmpfs -o mode=755 tmpfs /tmp/dev
cp -a /dev/null /dev/zero /dev/full /dev/tty /dev/random /dev/urandom /dev/fd /dev/std* /tmp/dev
mkdir /tmp/dev/shm /tmp/dev/mqueue
mount --bind /dev/shm /tmp/dev/shm
mount --rbind /tmp/dev /dev
umount --lazy /tmp/dev
rmdir /tmp/dev
END
}

# A test host has no cgroups, journal or overlay of its own.
host_podman() {
    local name
    for name in "$@"; do
        own_dev "$name"
        on_host "$name" sh -e <<'END'
echo tester:100000:65536 | tee /etc/subuid >/etc/subgid
mkdir -p /etc/containers /home/tester/.config/containers
mount -t tmpfs tmpfs /sys/fs/cgroup
printf '%s\n' '[containers]' 'cgroups = "disabled"' '[engine]' 'cgroup_manager = "cgroupfs"' \
    'events_logger = "none"' >/etc/containers/containers.conf
printf '%s\n' '[storage]' 'driver = "vfs"' >/home/tester/.config/containers/storage.conf
chown -R tester: /home/tester/.config
END
    done
}

serve_docker() {
    local socket=/tmp/podman.sock
    on_host "$1" setsid --fork podman --storage-driver vfs --root /tmp/images --runroot /tmp/running \
        --tmpdir /tmp/libpod system service --time 0 "unix://$socket" &>"$1.service" 3>&-
    wait_until 30 on_host "$1" chown --quiet tester "$socket"
    as_tester "$1" docker context create podman --docker "host=unix://$socket"
    as_tester "$1" docker context use podman
}

make_image() {
    local library layer
    mkdir -p image/{bin,tmp} archive
    cp /bin/sh /bin/sleep image/bin
    for library in $(ldd /bin/sh | grep -o '/[^ ]*') "$LIBRARIES"/lib{m.so.6,dl.so.2,pthread.so.0,rt.so.1}; do
        install -D "$library" "image${library#/usr}"
    done
    tar --create --file archive/layer.tar --directory image .
    read -r layer _ < <(sha256sum archive/layer.tar)
    jq -n --arg cpu "$(dpkg --print-architecture)" --arg layer "sha256:$layer" '{os: "linux",
        architecture: $cpu, rootfs: {type: "layers", diff_ids: [$layer]},
        config: {Env: ["PATH=/bin", "FROM_IMAGE=yes"], Entrypoint: ["/bin/false"]}}' >archive/config.json
    echo '[{"Config": "config.json", "RepoTags": ["localhost/tiny:1"], "Layers": ["layer.tar"]}]' \
        >archive/manifest.json
    tar --create --file "$1" --directory archive config.json layer.tar manifest.json
}

containers() {
    as_tester "$1" podman ps --all --format '{{.Names}}'
}

# stand_in_engines NAME: both engines write the line of `run` to ~/line. `info` prints ~/info and
# succeeds even with ~/refused, as Docker 23 to 28.0 do.
stand_in_engines() {
    own_usr "$1"
    on_host "$1" sh -ec 'rm -f /usr/local/bin/docker
        tee /usr/bin/docker >/usr/bin/podman; chmod 755 /usr/bin/docker /usr/bin/podman' <<'END'
#!/bin/sh
case $* in
*" run "*) echo "${0##*/} $*" >~/line && exit 125 ;;
*lacking) exit 1 ;;
ps*) test ! -e ~/refused ;;
info*) cat ~/info || true ;;
*) echo 1d ;;
esac
END
}
