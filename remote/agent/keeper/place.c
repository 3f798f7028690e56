#include "place.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "../support/files.h"
#include "common/keeper.h"
#include "common/text.h"

enum {
    MAX_SOCKET_TABLE = 64 << 20,
    CONNECT_SECONDS = 2,
};

char *place_folder(const struct site *site, const char *id)
{
    return xformat("%s/" JOBS_FOLDER "/%s/%s", site->prefix, id, site->host_name);
}

/* As /proc/net/unix shows it, with @ for the leading NUL. */
static char *socket_name(const struct site *site, const char *id)
{
    AUTO_FREE char *whose = xformat("%s\n%s", site->prefix, site->host_name);
    struct digest digest = sha256_of(whose, strlen(whose));
    return xformat("@nccl-orchestrate/%.16s/%s", digest_to_text(&digest).hex, id);
}

static socklen_t make_address(const struct site *site, const char *id, struct sockaddr_un *address)
{
    AUTO_FREE char *name = socket_name(site, id);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof(address->sun_path), "%s", name);
    size_t size = offsetof(struct sockaddr_un, sun_path) + strlen(address->sun_path);
    address->sun_path[0] = '\0';
    return (socklen_t)size;
}

/* An abstract socket has no permissions. */
static int keep_if_ours(int fd)
{
    struct ucred peer = {0};
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
        peer.uid == geteuid())
        return fd;
    close(fd);
    return -1;
}

int place_listen(const struct site *site, const char *id, struct error *error)
{
    struct sockaddr_un address;
    socklen_t size = make_address(site, id, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    error_format_errno(error, "cannot make the socket of job %s", id);
    close(fd);
    return -1;
}

int place_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return fd < 0 ? -1 : keep_if_ours(fd);
}

/* Through a descriptor, which it returns, since an address holds only a short path. */
static int address_in_folder(const char *folder, struct sockaddr_un *address)
{
    int fd = open(folder, O_PATH | O_CLOEXEC);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/" PLACE_SOCKET, fd);
    return fd;
}

bool place_listen_in_folder(const char *folder, int fd)
{
    struct sockaddr_un address;
    int of_folder = address_in_folder(folder, &address);
    if (of_folder < 0)
        return false;
    bool listens =
        bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, SOMAXCONN) == 0;
    close(of_folder);
    return listens;
}

static int connect_to(const struct sockaddr_un *address, socklen_t size)
{
    struct timeval timeout = {CONNECT_SECONDS, 0};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    if (connect(fd, (const struct sockaddr *)address, size) == 0)
        return keep_if_ours(fd);
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

int place_connect(const struct site *site, const char *id)
{
    struct sockaddr_un address;
    socklen_t size = make_address(site, id, &address);
    int fd = connect_to(&address, size);
    if (fd >= 0 || errno != ECONNREFUSED)
        return fd;
    AUTO_FREE char *folder = place_folder(site, id);
    int of_folder = address_in_folder(folder, &address);
    if (of_folder < 0)
        return -1;
    fd = connect_to(&address, sizeof(address));
    close(of_folder);
    return fd;
}

bool place_has_keeper(const struct site *site, const char *id)
{
    errno = 0;
    int fd = place_connect(site, id);
    if (fd >= 0)
        close(fd);
    /* One that stands still has a full queue in the end. */
    return fd >= 0 || errno == EAGAIN;
}

struct string_list place_ids(const struct site *site)
{
    struct string_list ids = {0};
    AUTO(string_list) names = names_in("%s/" JOBS_FOLDER, site->prefix);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *folder = place_folder(site, names.items[i]);
        if (fnmatch(PLACE_ID_PATTERN, names.items[i], 0) == 0 && access(folder, F_OK) == 0)
            string_list_add(&ids, names.items[i]);
    }
    AUTO_FREE char *start = socket_name(site, "");
    AUTO_FREE char *table = file_start("/proc/net/unix", MAX_SOCKET_TABLE);
    for (const char *found = table; (found = strstr(found, start));) {
        found += strlen(start);
        AUTO_FREE char *id = xstrndup(found, strcspn(found, "\n/"));
        if (!string_list_contains(&ids, id) && place_has_keeper(site, id))
            string_list_add(&ids, id);
    }
    return ids;
}
