#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/files.h"
#include "tree.h"

static int compare_by_digest(const void *left, const void *right)
{
    return digest_compare(&(*(const struct manifest_entry *const *)left)->digest,
                          &(*(const struct manifest_entry *const *)right)->digest);
}

const struct manifest_entry **files_by_digest(const struct manifest *manifest, size_t *count)
{
    const struct manifest_entry **files = xcalloc(manifest->count, sizeof(*files));
    *count = 0;
    for (size_t i = 0; i < manifest->count; i++)
        if (manifest->entries[i].type == ENTRY_FILE)
            files[(*count)++] = &manifest->entries[i];
    qsort(files, *count, sizeof(*files), compare_by_digest);
    return files;
}

const struct manifest_entry *tree_find_present(const struct tree *tree,
                                               const struct manifest_entry *entry)
{
    const struct manifest_entry *in_place = manifest_find(&tree->present, entry->path);
    if (in_place && in_place->type == ENTRY_FILE && compare_by_digest(&in_place, &entry) == 0)
        return in_place;
    const struct manifest_entry **found =
        bsearch(&entry, tree->present_files, tree->present_file_count, sizeof(*tree->present_files),
                compare_by_digest);
    return found ? *found : NULL;
}

char *tree_incoming_path(const struct tree *tree, const struct manifest_entry *entry)
{
    return xformat("%s/%s", tree->incoming, digest_to_text(&entry->digest).hex);
}

/* How much of the file an interrupted transfer left, or -1 if it left all of it, intact. */
static int64_t already_received(const struct tree *tree, const struct manifest_entry *entry)
{
    char *path = tree_incoming_path(tree, entry);
    struct stat status;
    struct digest digest;
    struct error ignored;
    int64_t received = 0;
    if (stat(path, &status) < 0)
        received = 0;
    else if ((uint64_t)status.st_size < entry->size)
        received = status.st_size;
    else if (sha256_of_file(path, task_still_working, &digest, &ignored) == 0)
        received = digest_compare(&digest, &entry->digest) == 0 ? -1 : 0;
    free(path);
    return received;
}

static int compare_wants(const void *left, const void *right)
{
    uint32_t first = ((const struct want *)left)->entry;
    uint32_t second = ((const struct want *)right)->entry;
    return (first > second) - (first < second);
}

struct want *tree_wants(const struct tree *tree, size_t *count)
{
    size_t file_count;
    const struct manifest_entry **files = files_by_digest(&tree->wanted, &file_count);
    struct want *wants = xcalloc(file_count, sizeof(*wants));
    *count = 0;
    for (size_t i = 0; i < file_count; i++) {
        if ((i && compare_by_digest(&files[i - 1], &files[i]) == 0) ||
            tree_find_present(tree, files[i]))
            continue;
        int64_t received = already_received(tree, files[i]);
        if (received >= 0)
            wants[(*count)++] =
                (struct want){(uint32_t)(files[i] - tree->wanted.entries), (uint64_t)received};
    }
    free(files);
    qsort(wants, *count, sizeof(*wants), compare_wants);
    return wants;
}

static int copy_and_hash(int source, int file, uint64_t size, struct sha256 *hash, const char *name,
                         struct error *error)
{
    static char block[1 << 18];
    while (size) {
        ssize_t got = read(source, block, size < sizeof(block) ? size : sizeof(block));
        if (got <= 0)
            return error_set(error, "the transfer of %s broke off", name);
        if (write_all(file, block, (size_t)got) < 0)
            return error_errno(error, "cannot store %s", name);
        sha256_add(hash, block, (size_t)got);
        size -= (uint64_t)got;
    }
    return 0;
}

int tree_receive(const struct tree *tree, const struct want *want, int fd, struct error *error)
{
    const struct manifest_entry *entry = &tree->wanted.entries[want->entry];
    char *path = tree_incoming_path(tree, entry);
    struct sha256 *hash = sha256_begin();
    if (want->offset == 0)
        unlink(path);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int result =
        file < 0 || (want->offset && sha256_add_file(hash, file, task_still_working) < 0)
            ? error_errno(error, "cannot store %s", entry->path)
            : copy_and_hash(fd, file, entry->size - want->offset, hash, entry->path, error);
    struct digest digest = sha256_end(hash);
    if (file >= 0 && close(file) < 0 && result == 0)
        result = error_errno(error, "cannot store %s", entry->path);
    if (result == 0 && digest_compare(&digest, &entry->digest) != 0) {
        unlink(path);
        result = error_set(error,
                           "%s arrived with another hash: it changed or was damaged while "
                           "it was being sent; deploy again",
                           entry->path);
    }
    free(path);
    return result;
}
