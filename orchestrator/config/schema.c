#include "schema.h"

#include <string.h>

#include "common/buffer.h"
#include "common/collectives.h"
#include "config/suggest.h"
#include "message.h"
#include "names.h"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

const char *const section_names[] = {
    "cluster", "ssh", "lab", "mpi", "nccl", "container", "group", "artifact", "run", "env", NULL,
};

static const char *const *const section_keys[] = {
    [SECTION_CLUSTER] = KEYS("name", "hosts", "user", "prefix", "slots", "interface", "profile",
                             "transport", "owner"),
    [SECTION_SSH] = KEYS("port", "identity", "password_env", "jump", "host_keys", "timeout",
                         "peer_keys", "install_keys"),
    [SECTION_LAB] = KEYS("hosts", "rate"),
    [SECTION_MPI] = KEYS("home", "args"),
    [SECTION_NCCL] = KEYS("home"),
    [SECTION_CONTAINER] = KEYS("image", "engine", "args"),
    [SECTION_GROUP] =
        KEYS("hosts", "user", "port", "identity", "jump", "slots", "interface", "switch", "rate"),
    [SECTION_ARTIFACT] = KEYS("source", "exclude", "build", "build_host"),
    [SECTION_RUN] = KEYS("collective", "min_bytes", "max_bytes", "factor", "iterations", "warmup",
                         "min_busbw", "timeout", "hosts", "each_host", "backend", "datatype", "op",
                         "check", "gpus_per_rank", "program", "args"),
    [SECTION_ENV] = (const char *const[]){NULL},
};

int schema_section(const char *word, struct error *error)
{
    int kind = name_index(section_names, word);
    if (kind >= 0)
        return kind;
    const char *close = suggest_close(word, section_names);
    if (close)
        return error_set(error, "unknown section %s; did you mean [%s]?", QUOTED(word), close);
    return error_set(error, "unknown section %s; %s", QUOTED(word),
                     hint_for(word, section_names).text);
}

const char *schema_key(enum section_kind kind, const char *key)
{
    int index = name_index(section_keys[kind], key);
    return index < 0 ? NULL : section_keys[kind][index];
}

static bool looks_like_variable(const char *key)
{
    return !key[strspn(key, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS)] &&
           (strchr(key, '_') || strcmp(key, "PATH") == 0);
}

int schema_refuse_key(enum section_kind kind, const char *key, struct error *error)
{
    AUTO(buffer) fix = {0};
    for (enum section_kind other = 0; other < SECTION_ENV; other++)
        if (schema_key(other, key))
            buffer_printf(&fix, "%s [%s%s]", fix.size ? " or" : "it belongs in",
                          section_names[other], other >= SECTION_GROUP ? " NAME" : "");
    bool is_variable = strcasecmp(key, "env") == 0 ||
                       (looks_like_variable(key) && !suggest_close(key, section_keys[kind]));
    if (!fix.size && is_variable)
        buffer_printf(&fix, "a variable belongs in [env%s]",
                      kind == SECTION_RUN     ? " run NAME"
                      : kind == SECTION_GROUP ? " GROUP"
                                              : "");
    else if (!fix.size)
        buffer_append_text(&fix, hint_for(key, section_keys[kind]).text);
    error_format(error, "unknown key %s in [%s]; %s", QUOTED(key), section_names[kind],
                 buffer_text(&fix));
    return -1;
}
