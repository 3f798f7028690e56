#include "network.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory_file.h"
#include "common/buffer.h"
#include "common/files.h"
#include "namespaces.h"

/* No packet can leave the lab, so these addresses collide with nothing. */
#define ADDRESS_FORMAT "10.200.%zu.%zu"
#define HARDWARE_ADDRESS_FORMAT "02:00:0a:c8:%02zx:%02zx"
#define HIGH_AND_LOW(index) ((index) + 1) / 256, ((index) + 1) % 256

enum {
    BRIDGE_INDEX = 65533,
    FRAME_BYTES = 1514,
    /* A link that has been idle sends this much time's worth at once, above its rate. */
    BURST_MICROSECONDS = 250,
};

char *lab_network_host_address(size_t index)
{
    return xformat(ADDRESS_FORMAT, HIGH_AND_LOW(index));
}

static bool run_succeeds(const char *path, int input, int output)
{
    pid_t child = fork();
    if (child == 0) {
        if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
            dup2(output, STDERR_FILENO) >= 0) {
            namespaces_pass_on_network_capability();
            execl(path, path, "-batch", "-", (char *)NULL);
        }
        _exit(127);
    }
    return lab_child_succeeds(child);
}

/* Has `ip` or `tc` carry out `commands`, one a line. */
static int run_batch(const char *name, const char *commands, struct error *error)
{
    AUTO_FREE char *path = lab_tool_find(name);
    if (!path)
        return error_set(error, "the lab needs %s; install the package iproute2", name);

    /* Files in memory: unlike pipes they cannot fill up, whatever the number of hosts. */
    AUTO_CLOSE int input = memory_file_create(commands, strlen(commands));
    AUTO_CLOSE int output = memory_file_create("", 0);
    if (input < 0 || output < 0)
        return error_errno(error, "cannot start %s", path);
    if (run_succeeds(path, input, output))
        return 0;
    char message[256] = "";
    if (pread(output, message, sizeof(message) - 1, 0) <= 0)
        return error_set(error, "%s failed", path);
    return error_set(error, "%s failed: %.*s", path, (int)strcspn(message, "\n"), message);
}

/* Releases `commands`. */
static int run_commands(const char *tool, struct buffer *commands, struct error *error)
{
    int result = commands->size ? run_batch(tool, commands->data, error) : 0;
    buffer_release(commands);
    return result;
}

static void add_address(struct buffer *commands, const char *device, size_t index)
{
    buffer_printf(commands, "link set %s address " HARDWARE_ADDRESS_FORMAT " up\n", device,
                  HIGH_AND_LOW(index));
    buffer_printf(commands, "address add " ADDRESS_FORMAT "/16 dev %s\n", HIGH_AND_LOW(index),
                  device);
    buffer_append_text(commands, "link set lo up\n");
}

/* All namespaces share one ARP table, which 32 hosts fill. Permanent entries do not count. */
static void add_neighbour(struct buffer *commands, const char *device, size_t index)
{
    buffer_printf(commands,
                  "neighbour add " ADDRESS_FORMAT " lladdr " HARDWARE_ADDRESS_FORMAT
                  " dev %s nud permanent\n",
                  HIGH_AND_LOW(index), HIGH_AND_LOW(index), device);
}

static void add_shaping(struct buffer *commands, const char *device, uint64_t bits_per_second)
{
    if (!bits_per_second)
        return;
    uint64_t burst = bits_per_second / 8 / (1000000 / BURST_MICROSECONDS);
    if (burst < 2 * FRAME_BYTES)
        burst = 2 * FRAME_BYTES;
    buffer_printf(commands,
                  "qdisc add dev %s root tbf rate %" PRIu64 "bit burst %" PRIu64 " latency 100ms\n",
                  device, bits_per_second, burst);
}

int lab_network_make_bridge(struct error *error)
{
    struct buffer commands = {0};
    buffer_append_text(&commands, "link add bridge0 type bridge\n");
    add_address(&commands, "bridge0", BRIDGE_INDEX);
    return run_commands("ip", &commands, error);
}

int lab_network_make_interface(const struct cluster *cluster, size_t index, pid_t beside_bridge,
                               struct error *error)
{
    const struct host *host = &cluster->hosts[index];
    struct buffer commands = {0};
    buffer_printf(&commands, "link add eth0 type veth peer name %s netns %d\n", host->name,
                  (int)beside_bridge);
    add_address(&commands, "eth0", index);
    add_neighbour(&commands, "eth0", BRIDGE_INDEX);
    for (size_t peer = 0; peer < cluster->host_count; peer++) {
        if (peer != index)
            add_neighbour(&commands, "eth0", peer);
    }
    if (run_commands("ip", &commands, error) < 0)
        return -1;
    add_shaping(&commands, "eth0", host->lab_rate);
    return run_commands("tc", &commands, error);
}

int lab_network_connect_hosts(const struct cluster *cluster, struct error *error)
{
    struct buffer commands = {0};
    for (size_t i = 0; i < cluster->host_count; i++) {
        if (cluster->hosts[i].selected)
            add_shaping(&commands, cluster->hosts[i].name, cluster->hosts[i].lab_rate);
    }
    if (run_commands("tc", &commands, error) < 0)
        return -1;
    for (size_t i = 0; i < cluster->host_count; i++) {
        if (cluster->hosts[i].selected)
            buffer_printf(&commands, "link set %s master bridge0 up\n", cluster->hosts[i].name);
    }
    return run_commands("ip", &commands, error);
}

/*
 * Making a namespace proves little: Ubuntu's AppArmor allows that and then denies every use of it,
 * and a container may allow mounts but no network devices.
 */
bool lab_network_is_possible(void)
{
    pid_t child = fork();
    if (child == 0) {
        struct error error;
        const char *devices = "link add bridge0 type bridge\nlink add eth0 type veth\n";
        bool works = namespaces_enter_lab(&error) == 0 &&
                     namespaces_enter_host("probe", &error) == 0 &&
                     mount("tmpfs", "/etc", "tmpfs", 0, NULL) == 0 && umount("/etc") == 0 &&
                     run_batch("ip", devices, &error) == 0;
        _exit(works ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    return lab_child_succeeds(child);
}

char *lab_tool_find(const char *name)
{
    return program_find_on_path(name, "/usr/local/sbin:/usr/sbin:/sbin");
}

bool lab_child_succeeds(pid_t child)
{
    int status = 0;
    if (child < 0)
        return false;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR)
            return false;
    }
    return status == 0;
}
