# For tests on hosts that lack software. `load bare` also loads controller.bash.
#
#   host_strip NAME [WHAT...]    removes mpi, nccl, compilers and tools (Python, rsync, ssh), or
#                                just those named, from that host's view of /usr
#   host_pretend_gpu NAME DRIVER CAPABILITY  the signs of a GPU, with nothing behind them
#   make_library PATH [CC ARG...]   a shared library from the C on standard input
#   make_nccl PATH VERSION [ARCHITECTURE]  a libnccl.so.2 that has only its version and GPU code
#   make_wrapped_mpi FOLDER [VERSION]  the system's Open MPI, with a script for its mpirun
#   without_bundle               the controller has no Open MPI but this machine's
#   need_open_mpi_5              sets OPEN_MPI_5 to an installation's prefix, or skips the test
#   assert_unchanged ARG...      a deploy with these options leaves every host `ok`

# shellcheck source=tests/cluster/controller.bash
source "${BASH_SOURCE[0]%/*}/controller.bash"

LIBRARIES=/usr/lib/$(uname -m)-linux-gnu

own_usr() {
    local folder=$HOSTS_FOLDER/$1/usr
    [[ ! -d $folder ]] || return 0
    mkdir -p "$folder"/{upper,work}
    on_host "$1" mount -t overlay -o "lowerdir=/usr,upperdir=$folder/upper,workdir=$folder/work" \
        overlay /usr
}

host_strip() {
    local name=$1 what patterns='' wanted=("${@:2}")
    ((${#wanted[@]} > 0)) || wanted=(mpi nccl compilers tools)
    for what in "${wanted[@]}"; do
        case $what in
        mpi) patterns+=" /usr/bin/{mpi*,orte*,prte*,ompi*,opal*} /usr/share/openmpi /etc/openmpi
            $LIBRARIES/{openmpi,pmix2,hwloc}
            $LIBRARIES/lib{mpi.,mpi_,open-,mca_,pmix,prrte,hwloc,event_,munge,uc[mpst].,fabric}*" ;;
        nccl) patterns+=" $LIBRARIES/libnccl* /usr/local/cuda*/{lib/libnccl*,include/nccl.h}" ;;
        compilers) patterns+=" /usr/bin/{cc,c++,gcc*,g++*,clang*,*-linux-gnu-g*,make}
            /usr/local/cuda*/bin/nvcc" ;;
        tools) patterns+=" /usr/{,local/}bin/{python*,rsync,ssh,scp,sftp}" ;;
        esac
    done
    own_usr "$name"
    on_host "$name" bash -c "rm -rf ${patterns//$'\n'/ }"
}

make_library() {
    mkdir -p "${1%/*}"
    cc -shared -fPIC -x c - -x none -o "$1" "-Wl,-soname,${1##*/}" "${@:2}"
}

# The GPU code is one container with one entry, of machine code and with no contents.
make_nccl() {
    make_library "$1" <<END
const char status[] = "NCCL version ${2%+*} compiled with CUDA", version[] = "NCCL version $2";
__attribute__((section(".nv_fatbin"), aligned(8)))
const unsigned code[20] = {0xba55ed50, 0x100001, 64, 0, 0x1010002, 64, [11] = ${3-90}};
END
}

make_wrapped_mpi() {
    mkdir -p "$1/bin"
    ln -s /usr/bin/{ompi_info,orted} "$1/bin"
    printf '#!/bin/sh\necho "mpirun (Open MPI) %s"\n' "${2-4.1.4}" |
        install -m 755 /dev/stdin "$1/bin/mpirun"
}

host_pretend_gpu() {
    local name=$1 root
    root=$(on_disk "$name" "")
    own_usr "$name"
    # shellcheck disable=SC2016 # for the host to expand
    on_host "$name" sh -ec '[ -e /dev/nvidia0 ] && exit
        mount -t tmpfs -o mode=755 dev /mnt
        cp -a /dev/null /dev/zero /dev/urandom /dev/random /dev/tty /dev/fd /dev/std* /mnt
        mkdir /mnt/shm && mount --bind /dev/shm /mnt/shm && touch /mnt/nvidia0
        mount --rbind /mnt /dev'
    make_library "$root$LIBRARIES/libcuda.so.$2" </dev/null
    ln -sf "libcuda.so.$2" "$root$LIBRARIES/libcuda.so.1"
    printf '#!/bin/sh\necho %s\n' "$3" | install -m 755 /dev/stdin "$root/usr/bin/nvidia-smi"
}

without_bundle() {
    [[ -e $BUILD_DIR/libexec/nccl-orchestrate/bundled ]] || return 0
    mkdir unbundled
    cp -a "$BUILD_DIR"/{bin,libexec} unbundled
    rm -r unbundled/libexec/nccl-orchestrate/bundled
    export CONTROLLER=$PWD/unbundled/bin/nccl-orchestrate
}

need_open_mpi_5() {
    OPEN_MPI_5=${OPEN_MPI_5:-/opt/nccl-orchestrate-tests/open-mpi-5}
    [[ -x $OPEN_MPI_5/bin/prted ]] || skip "Open MPI 5 is not installed in $OPEN_MPI_5"
}

assert_unchanged() {
    run_json deploy --no-run "$@"
    assert_status 0
    assert_json '[.hosts[].status] | unique' '["ok"]'
}
