#include "last_login.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/memory_file.h"
#include "client.h"
#include "common/files.h"
#include "common/text.h"

enum {
    FILE_LIMIT = 64 << 20
};

/* The file has lines of "ssh|libssh2 MEANS USER@HOST:PORT", and a login's last line holds. */
struct last_logins {
    char *path; /* NULL: do not store */
    bool has_file;
    struct name_table by_target;
    struct last_login latest;
};

static void take_line(struct last_logins *logins, char *line)
{
    const char *backend = strsep(&line, " ");
    const char *means = strsep(&line, " ");
    if (!line)
        return;
    struct last_login *login = name_table_get(&logins->by_target, line);
    if (!login) {
        login = xcalloc(1, sizeof(*login));
        name_table_put(&logins->by_target, line, login);
    }
    snprintf(login->means, sizeof(login->means), "%s", means);
    login->needs_system = strcmp(backend, "ssh") == 0;
    if (*means)
        logins->latest = *login;
}

struct last_logins *last_logins_load(const char *path, bool may_store)
{
    struct last_logins *logins = xcalloc(1, sizeof(*logins));
    AUTO(buffer) text = {0};
    struct error ignored;
    if (path && file_read(path, FILE_LIMIT, &text, &ignored) == 0)
        for (char *rest = text.data; rest;)
            take_line(logins, strsep(&rest, "\n"));
    logins->has_file = path;
    logins->path = may_store ? xstrdup_optional(path) : NULL;
    return logins;
}

void last_logins_destroy(struct last_logins *logins)
{
    name_table_release(&logins->by_target, free);
    free(logins->path);
    free(logins);
}

static char *target_of(const struct settings *settings)
{
    return xformat("%s@%s:%d", settings->user, settings->host_name, settings->port);
}

struct last_login last_logins_latest(const struct last_logins *logins)
{
    return logins->latest;
}

static const struct last_login *find(const struct ssh_stream *stream)
{
    AUTO_FREE char *target = target_of(&stream->settings);
    return name_table_get(&stream->client->last_logins->by_target, target);
}

struct last_login last_login_of(const struct ssh_stream *stream)
{
    const struct last_login *login = find(stream);
    return login ? *login : (struct last_login){0};
}

bool last_login_is_missing(const struct ssh_stream *stream)
{
    return stream->client->last_logins->has_file && !find(stream);
}

/* A line that is lost costs one more search, so failures are not reported. */
void last_login_store(const struct ssh_stream *stream)
{
    const struct last_login *now = &stream->login;
    const struct last_login *before = find(stream);
    const char *path = stream->client->last_logins->path;
    if (!path ||
        (before && now->needs_system == before->needs_system && !strcmp(now->means, before->means)))
        return;
    AUTO_FREE char *target = target_of(&stream->settings);
    AUTO_FREE char *line =
        xformat("%s %s %s\n", now->needs_system ? "ssh" : "libssh2", now->means, target);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        write_all(fd, line, strlen(line));
}
