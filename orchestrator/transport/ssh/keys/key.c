#include "transport/ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "private_key.h"

/* Moves a whole key into place unless one is there. Some file systems have only one of the ways. */
static int publish(const char *temporary, const char *path)
{
    if (link(temporary, path) == 0 || errno == EEXIST)
        return 0;
    if (renameat2(AT_FDCWD, temporary, AT_FDCWD, path, RENAME_NOREPLACE) == 0 || errno == EEXIST)
        return 0;
    return -1;
}

static int create_private_key(const char *path, struct error *error)
{
    AUTO_SECRET text = {0};
    if (!private_key_generate(&text))
        return error_set(error, "cannot make the key %s: OpenSSL offers no Ed25519", path);
    AUTO_FREE char *temporary = xformat("%s.XXXXXX", path);
    int result = 0;
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0 || write_all(fd, text.data, text.size) < 0 || fsync(fd) < 0 ||
        publish(temporary, path) < 0)
        result = error_errno(error, "cannot write the key %s", path);
    if (fd >= 0) {
        close(fd);
        unlink(temporary);
    }
    return result;
}

static char *read_public_half(const char *path, struct error *error)
{
    AUTO_SECRET text = {0};
    AUTO(private_key) key = {0};
    char *line = NULL;
    if (file_read(path, PRIVATE_KEY_SIZE_LIMIT, &text, error) == 0) {
        if (private_key_parse(&key, buffer_text(&text)) && key.signer &&
            strcmp(key.public.type, "ssh-ed25519") == 0)
            line = public_key_text(&key.public);
        else
            error_format(error, "%s is not an Ed25519 key; remove it to have a new one made", path);
    }
    return line;
}

char *ssh_key_ensure(const char *path, struct error *error)
{
    if (access(path, F_OK) < 0 && create_private_key(path, error) < 0)
        return NULL;
    AUTO_FREE char *public = read_public_half(path, error);
    if (!public)
        return NULL;
    AUTO_FREE char *public_path = xformat("%s.pub", path);
    AUTO_FREE char *line = xformat("%s\n", public);
    return file_update(public_path, line, 0644, error) < 0 ? NULL : TAKE(public);
}
