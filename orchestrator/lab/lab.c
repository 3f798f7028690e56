/*
 * The controller moves into a new network namespace, which holds the bridge. Labs therefore never
 * collide, and the kernel removes the network with the last process. Where namespaces are denied,
 * the hosts are ports on loopback and differ only in their homes and variables.
 */
#include "lab/lab.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "folder.h"
#include "keeper.h"
#include "namespaces.h"
#include "network.h"
#include "tools.h"

struct lab {
    struct lab_layout layout;
    struct keeper *keeper;
};

static int choose_mode(struct lab_layout *layout, struct error *error)
{
    const char *mode = getenv("NCCL_ORCHESTRATE_LAB");
    if (!mode || !*mode)
        layout->has_namespaces = lab_network_is_possible();
    else if (strcmp(mode, "loopback") != 0)
        return error_set(error, "NCCL_ORCHESTRATE_LAB is '%s'; set it to loopback, or unset it",
                         mode);
    return 0;
}

static int describe(struct lab_layout *layout, const char *folder, struct error *error)
{
    layout->sshd = lab_tool_find("sshd");
    if (!layout->sshd)
        return error_set(error, "sshd is not installed; install the package openssh-server");
    const struct passwd *account = getpwuid(geteuid());
    if (!account)
        return error_set(error, "user %u has no name, which sshd needs; add it to /etc/passwd",
                         geteuid());
    layout->user = xstrdup(account->pw_name);

    layout->folder = lab_folder_open(folder, error);
    if (!layout->folder || choose_mode(layout, error) < 0)
        return -1;
    layout->login_key = xformat("%s/login_key", layout->folder);
    layout->known_hosts = xformat("%s/known_hosts.%s", layout->folder,
                                  layout->has_namespaces ? "bridge" : "loopback");
    return 0;
}

static int start_in_namespaces(struct lab *lab, struct error *error)
{
    if (lab_folder_prepare(&lab->layout, error) < 0 || namespaces_enter_lab(error) < 0 ||
        lab_network_make_bridge(error) < 0)
        return -1;
    lab->keeper = keeper_start(&lab->layout, -1, error);
    if (!lab->keeper || lab_network_connect_hosts(lab->layout.cluster, error) < 0)
        return -1;
    return namespaces_drop_capabilities(error);
}

static int start_on_loopback(struct lab *lab, struct error *error)
{
    /* Root's sshd needs this empty folder. Its service would make it, but a container runs none. */
    if (geteuid() == 0 && mkdir("/run/sshd", 0755) < 0 && errno != EEXIST)
        return error_errno(error, "cannot make /run/sshd, which sshd needs");
    int lock = lab_folder_lock(&lab->layout, error);
    if (lock < 0)
        return -1;
    if (lab_folder_prepare(&lab->layout, error) == 0)
        lab->keeper = keeper_start(&lab->layout, lock, error);
    close(lock);
    return lab->keeper ? 0 : -1;
}

struct lab *lab_start(struct cluster *cluster, const char *folder, struct error *error)
{
    struct lab *lab = xcalloc(1, sizeof(*lab));
    lab->layout.cluster = cluster;
    int result = describe(&lab->layout, folder, error);
    if (result == 0)
        result = lab->layout.has_namespaces ? start_in_namespaces(lab, error)
                                            : start_on_loopback(lab, error);
    if (result == 0)
        return lab;
    error_format(error, "cannot start the lab: %s", error->text);
    lab_stop(lab);
    return NULL;
}

void lab_stop(struct lab *lab)
{
    if (!lab)
        return;
    keeper_stop(lab->keeper);
    free(lab->layout.folder);
    free(lab->layout.sshd);
    free(lab->layout.user);
    free(lab->layout.login_key);
    free(lab->layout.known_hosts);
    free(lab);
}

const char *lab_known_hosts(const struct lab *lab)
{
    return lab->layout.known_hosts;
}

bool lab_has_namespaces(const struct lab *lab)
{
    return lab->layout.has_namespaces;
}
