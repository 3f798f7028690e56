#include "trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "../settings/patterns.h"
#include "base/memory_file.h"
#include "common/files.h"
#include "common/name_table.h"
#include "common/text.h"

enum {
    KNOWN_HOSTS_SIZE_LIMIT = 256 << 20
};

struct trust_store {
    struct known_hosts *own;
    char *record_path; /* or NULL */
    bool lacks_last_newline;
    struct name_table files;    /* of struct known_hosts, by path */
    struct name_table accepted; /* of struct new_key, by the host's name */
};

struct new_key {
    char *fingerprint; /* until it is shown */
    char *line;        /* until it is written */
};

struct trust_store *trust_store_create(const char *own_path, bool records, struct error *error)
{
    AUTO(buffer) text = {0};
    if (own_path && file_read(own_path, KNOWN_HOSTS_SIZE_LIMIT, &text, error) < 0 &&
        errno != ENOENT)
        return NULL;
    struct trust_store *store = xcalloc(1, sizeof(*store));
    store->own = known_hosts_create(own_path ? own_path : "/dev/null");
    store->record_path = records ? xstrdup_optional(own_path) : NULL;
    store->lacks_last_newline = text.size && text.data[text.size - 1] != '\n';
    known_hosts_parse(store->own, text.data, text.size);
    return store;
}

static void destroy_file(void *file)
{
    known_hosts_destroy(file);
}

static void destroy_new_key(void *pointer)
{
    struct new_key *key = pointer;
    free(key->fingerprint);
    free(key->line);
    free(key);
}

void trust_store_destroy(struct trust_store *store)
{
    if (!store)
        return;
    name_table_release(&store->files, destroy_file);
    name_table_release(&store->accepted, destroy_new_key);
    known_hosts_destroy(store->own);
    free(store->record_path);
    free(store);
}

static const struct known_hosts *load_file(struct trust_store *store, const char *path)
{
    struct known_hosts *file = name_table_get(&store->files, path);
    if (file)
        return file;
    file = known_hosts_create(path);
    name_table_put(&store->files, path, file);
    /* As with ssh, a file that cannot be read lists nothing. */
    AUTO(buffer) text = {0};
    struct error ignored;
    file_read(path, KNOWN_HOSTS_SIZE_LIMIT, &text, &ignored);
    known_hosts_parse(file, text.data, text.size);
    return file;
}

void trust_load(struct trust *trust, struct trust_store *store, const struct settings *settings)
{
    const char *alias = settings->host_key_alias;
    *trust = (struct trust){.store = store};
    trust->name = lower_case_copy(alias ? alias : settings->host_name);
    if (!alias && settings->port != SSH_DEFAULT_PORT) {
        trust->bare_name = trust->name;
        trust->name = xformat("[%s]:%d", trust->bare_name, settings->port);
    }
    for (size_t i = 0; i < settings->known_hosts_files.count; i++) {
        const struct known_hosts *file = load_file(store, settings->known_hosts_files.items[i]);
        known_hosts_find(file, trust->name, &trust->listed);
        if (trust->bare_name)
            known_hosts_find(file, trust->bare_name, &trust->bare);
    }
    known_hosts_find(store->own, trust->name, &trust->listed);
}

static size_t known_count(const struct trust *trust)
{
    return trust->listed.count + trust->bare.count;
}

static const struct known_key *known_at(const struct trust *trust, size_t index)
{
    return index < trust->listed.count ? trust->listed.keys[index]
                                       : trust->bare.keys[index - trust->listed.count];
}

static bool holds(const struct known_matches *matches, enum known_kind kind,
                  const struct public_key *key)
{
    for (size_t i = 0; i < matches->count; i++)
        if (matches->keys[i]->kind == kind &&
            (!key || public_key_equals(&matches->keys[i]->key, key)))
            return true;
    return false;
}

enum key_trust trust_check(struct trust *trust, const struct public_key *key)
{
    /* Another login to the same name may have accepted a key meanwhile. */
    if (!holds(&trust->listed, KNOWN_HOST_KEY, NULL))
        known_hosts_find(trust->store->own, trust->name, &trust->listed);
    if (holds(&trust->listed, KNOWN_REVOKED, key) || holds(&trust->bare, KNOWN_REVOKED, key))
        return TRUST_REVOKED;
    if (holds(&trust->listed, KNOWN_HOST_KEY, key))
        return TRUST_KNOWN;
    if (holds(&trust->listed, KNOWN_HOST_KEY, NULL))
        return TRUST_CHANGED;
    return holds(&trust->bare, KNOWN_HOST_KEY, key) ? TRUST_KNOWN : TRUST_NEW;
}

void trust_accept(struct trust *trust, const struct public_key *key)
{
    struct trust_store *store = trust->store;
    if (name_table_get(&store->accepted, trust->name))
        return;
    AUTO_FREE char *text = public_key_text(key);
    AUTO_FREE char *fingerprint = public_key_fingerprint(key);
    struct new_key *new = xcalloc(1, sizeof(*new));
    new->fingerprint = xformat("%s %s", key->type, fingerprint);
    new->line = xformat("%s %s\n", trust->name, text);
    name_table_put(&store->accepted, trust->name, new);
    known_hosts_parse(store->own, new->line, strlen(new->line));
    known_hosts_find(store->own, trust->name, &trust->listed);
}

char *trust_take_new_fingerprint(struct trust *trust)
{
    struct new_key *new = name_table_get(&trust->store->accepted, trust->name);
    return new ? TAKE(new->fingerprint) : NULL;
}

int trust_record(struct trust *trust, struct error *error)
{
    struct trust_store *store = trust->store;
    struct new_key *new = name_table_get(&store->accepted, trust->name);
    if (!new || !new->line || !store->record_path)
        return 0;
    AUTO_FREE char *line = xformat("%s%s", store->lacks_last_newline ? "\n" : "", new->line);
    free(TAKE(new->line));
    AUTO_CLOSE int fd = open(store->record_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    store->lacks_last_newline = fd < 0 || write_all(fd, line, strlen(line)) < 0;
    if (store->lacks_last_newline)
        return error_errno(error, "cannot store the host's key in %s", store->record_path);
    return 0;
}

bool trust_lists(const struct trust *trust, enum known_kind kind, const char *type)
{
    /* The bare name's keys may be another server's, so they yield to those for this port. */
    size_t count = holds(&trust->listed, kind, NULL) ? trust->listed.count : known_count(trust);
    for (size_t i = 0; i < count; i++) {
        const struct known_key *known = known_at(trust, i);
        if (known->kind == kind && (!type || strcmp(known->key.type, type) == 0))
            return true;
    }
    return false;
}

const struct public_key *trust_find(const struct trust *trust, const char *fingerprint)
{
    for (size_t i = 0; i < known_count(trust); i++) {
        const struct known_key *known = known_at(trust, i);
        AUTO_FREE char *candidate = public_key_fingerprint(&known->key);
        if (known->kind == KNOWN_HOST_KEY && strcmp(candidate, fingerprint) == 0)
            return &known->key;
    }
    return NULL;
}

char *trust_forget_command(const struct trust *trust)
{
    AUTO(string_list) paths = {0};
    struct buffer command = {0};
    for (size_t i = 0; i < trust->listed.count; i++) {
        const struct known_key *known = trust->listed.keys[i];
        if (known->kind != KNOWN_HOST_KEY || string_list_contains(&paths, known->path))
            continue;
        buffer_append_text(&command, paths.count ? " && ssh-keygen -R " : "ssh-keygen -R ");
        shell_quote(&command, trust->name);
        buffer_append_text(&command, " -f ");
        shell_quote(&command, known->path);
        string_list_add(&paths, known->path);
    }
    return command.data;
}

void trust_export(const struct trust *trust, struct buffer *out)
{
    static const char *const markers[] = {
        [KNOWN_HOST_KEY] = "",
        [KNOWN_AUTHORITY] = "@cert-authority ",
        [KNOWN_REVOKED] = "@revoked ",
    };
    for (size_t i = 0; i < known_count(trust); i++) {
        const struct known_key *known = known_at(trust, i);
        /* The wildcard holds whatever name ssh arrives at, so a known host never looks new. */
        bool binds = i < trust->listed.count || known->kind == KNOWN_REVOKED;
        AUTO_FREE char *text = public_key_text(&known->key);
        buffer_printf(out, "%s%s %s\n", markers[known->kind], binds ? "*" : trust->bare_name, text);
    }
}

void trust_release(struct trust *trust)
{
    free(trust->name);
    free(trust->bare_name);
    free(trust->listed.keys);
    free(trust->bare.keys);
    *trust = (struct trust){0};
}
