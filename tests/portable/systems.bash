# Hosts and controllers on the systems of make-systems, for `scripts/test portable`.
#
#   host_become NAME SYSTEM        logins to that host end in that system's root
#   controller_become SYSTEM       `orchestrate` is the archive, unpacked in that system by a user
#                                  who is not root. It has no ssh, and sees only the test's folder
#   archive_for PROCESSOR          prints the archive's path
#   make_nccl_caller PROCESSOR     writes caller.so. Preloaded, it prints "NCCL VERSION starts"
#   bundled_nccl_version FOLDER    prints that VERSION for an unpacked archive
#   describe_briefly HOSTS         a test.ini of two lines, for a login by key

# shellcheck source=tests/cluster/bare.bash
source "${BASH_SOURCE[0]%/*}/../cluster/bare.bash"

CHECKOUT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
SYSTEMS=$CHECKOUT/build-packages/systems

archive_for() {
    # shellcheck disable=SC2012 # the names are plain
    ls -t "$CHECKOUT"/build-archives/*-linux-"$1"*.tar.gz | head -n 1
}

# lay_root SYSTEM FOLDER BOUND...: prints a script that mounts a writable copy at FOLDER/root.
lay_root() {
    local path
    echo "mkdir -p $2/upper $2/work $2/root"
    echo "mount -t overlay -o lowerdir=$SYSTEMS/$1,upperdir=$2/upper,workdir=$2/work overlay $2/root"
    echo "cp /etc/passwd /etc/group /etc/shadow /etc/hosts /etc/nsswitch.conf $2/root/etc"
    for path in /dev /proc /sys "${@:3}"; do
        echo "mkdir -p $2/root$path && mount --rbind $path $2/root$path"
    done
}

host_become() {
    local folder=$HOSTS_FOLDER/$1/system
    on_host "$1" sh -ec "$(lay_root "$2" "$folder" /home /tmp /etc/ssh)"
    if [[ ! -e $SYSTEMS/$2/usr/sbin/sshd ]]; then
        host_shell "$1" /bin/sh
        host_sshd "$1" "ChrootDirectory $folder/root"
        return
    fi
    on_host "$1" mkdir -p "$folder/root/run/sshd" "$folder/root$HOSTS_FOLDER/$1"
    printf '#!/bin/sh\nexec chroot %s /usr/sbin/sshd "$@"\n' "$folder/root" |
        install -m 755 /dev/stdin "$folder/sshd"
    SSHD=$folder/sshd host_sshd "$1"
}

controller_become() {
    local folder=$BATS_TEST_TMPDIR/system
    CONTROLLER=$BATS_TEST_TMPDIR/controller
    mkdir -p "$folder" 'own/any folder'
    tar --extract --file "$(archive_for x86_64)" --directory 'own/any folder'
    cp -a "$HOME/.ssh" own
    chown -R nobody own
    install -m 755 /dev/stdin "$CONTROLLER" <<END
#!/bin/sh -e
[ -n "\${IS_INSIDE-}" ] || IS_INSIDE=1 exec unshare --mount "\$0" "\$@"
$(lay_root "$1" "$folder")
rm -f $folder/root/usr/bin/ssh*
sed -i 's|:/nonexistent:|:/own:|' $folder/root/etc/passwd
mkdir -p $folder/root/own && mount --bind own $folder/root/own && install -m 644 test.ini own
exec chroot --userspec 65534:65534 $folder/root env -i HOME=/own PATH=/usr/bin:/bin \\
    sh -c 'cd && exec "any folder/nccl-orchestrate/bin/nccl-orchestrate" "\$@"' sh "\$@"
END
}

# It loads NCCL as the benchmark does, and starts its bootstrap thread, which needs no GPU.
make_nccl_caller() {
    "$1-linux-gnu-gcc" -shared -fPIC -nostdlib -fno-stack-protector -o caller.so -x c - <<'END'
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
__attribute__((constructor)) static void call(void)
{
    int version = 0;
    char id[128];
    void *nccl = dlopen("libnccl.so.2", RTLD_NOW | RTLD_GLOBAL);
    if (!nccl)
        dprintf(1, "%s\n", dlerror());
    else if (!((int (*)(int *))dlsym(nccl, "ncclGetVersion"))(&version) &&
             !((int (*)(char *))dlsym(nccl, "ncclGetUniqueId"))(id))
        dprintf(1, "NCCL %d starts\n", version);
    _exit(0);
}
END
}

bundled_nccl_version() {
    sed -n 's/^#define NCCL_VERSION_CODE //p' "$1/libexec/nccl-orchestrate/bundled/nccl/include/nccl.h"
}

make_own_key() {
    mkdir -p ~/.ssh
    ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
}

describe_briefly() {
    printf '[cluster]\nhosts = tester@%s\n' "$1" >test.ini
}

assert_measured_on() {
    assert_status 0
    assert_json '.runs[0] | [.collective, .ranks, .complete]' "[\"all_reduce\",$1,true]"
}
