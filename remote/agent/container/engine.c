/* Docker's and Podman's command lines, and the cluster's image, with a record of who added it. */
#include "engine.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/prefix.h"
#include "../support/processes.h"
#include "common/files.h"
#include "common/text.h"

struct engine {
    const char *name;
    bool is_rootless_docker;
    bool lacks_host_network; /* its --network=host is a private network */
};

enum {
    ANSWER_SECONDS = 60,
    FETCH_SECONDS = 3600,
    NOT_FOUND = 127,
};

char *engine_run(const char *engine, const char *words, const char *last, struct error *error)
{
    AUTO(string_list) line = {0};
    string_list_add(&line, engine);
    text_split(words, " ", &line);
    if (last)
        string_list_add(&line, last);
    AUTO(string_list) variables = variables_of_process();
    bool fetches = text_starts_with(words, "pull") || text_starts_with(words, "load");
    struct watched child;
    watched_start(&child, -1, &line, &variables, STDOUT_FILENO);
    watched_await(&child, 1, fetches ? FETCH_SECONDS : ANSWER_SECONDS);

    int status = exit_status_of(child.wait_status);
    if (child.is_stuck)
        error_format(error, "%s does not answer", engine);
    else if (status == NOT_FOUND)
        error_format(error, "%s is not installed", engine);
    else if (status)
        error_format(error, "%s %.*s failed: %s", engine, (int)strcspn(words, " "), words,
                     buffer_text(&child.errors));
    AUTO_FREE char *output = buffer_take(&child.output);
    buffer_release(&child.errors);
    return child.is_stuck || status ? NULL : xstrdup(text_trim(output));
}

static bool succeeds(const char *engine, const char *words, struct error *error)
{
    AUTO_FREE char *answer = engine_run(engine, words, NULL, error);
    return answer;
}

static int find_docker(struct engine *engine, struct error *error)
{
    /* In Docker 23 to 28.0, `info` succeeds also when the daemon refuses this login. */
    if (!succeeds("docker", "ps --quiet", error))
        return -1;
    /* Only Docker knows these fields, so Podman under the name `docker` is passed over. */
    AUTO_FREE char *info =
        engine_run("docker", "info --format", "{{.ServerVersion}} {{.SecurityOptions}}", error);
    if (!info)
        return -1;
    *engine = (struct engine){"docker", .is_rootless_docker = strstr(info, "name=rootless")};
    engine->lacks_host_network = engine->is_rootless_docker && strverscmp(info, "29.5") < 0;
    return 0;
}

static int find_podman(struct engine *engine, struct error *error)
{
    *engine = (struct engine){.name = "podman"};
    return succeeds("podman", "--version", error) ? 0 : -1;
}

/* Checks that `wanted` works for this login. For "", finds one that does. */
static int engine_find(const char *wanted, struct engine *engine, struct error *error)
{
    if (*wanted)
        return (strcmp(wanted, "docker") == 0 ? find_docker : find_podman)(engine, error);
    struct error of_docker;
    if (find_docker(engine, &of_docker) == 0 || find_podman(engine, error) == 0)
        return 0;
    return error_set(error, "%s, and %s", error->text, of_docker.text);
}

/* The lines of PREFIX/hosts/NAME/image. */
enum {
    RECORD_ENGINE,
    RECORD_ID,
    RECORD_OWNER,  /* "ours", or "theirs" for an image that the host had already */
    RECORD_ORIGIN, /* the image's name, or the path of its archive in the store */
    RECORD_LINES,
};

struct image {
    struct task_call *call;

    struct engine engine;
    const char *origin;
    char *record_path;
    struct string_list record; /* empty if there is none */
};

static void read_record(struct image *image)
{
    AUTO(buffer) text = {0};
    struct error absent;
    image->record_path = prefix_host_path(image->call->site, "image");
    if (prefix_inspect(image->call->site, &absent) != PREFIX_FOREIGN)
        file_read(image->record_path, 65536, &text, &absent);
    text_split(buffer_text(&text), "\n", &image->record);
    if (image->record.count != RECORD_LINES)
        string_list_release(&image->record);
}

static char *id_of(const char *engine, const char *reference, struct error *error)
{
    return engine_run(engine, "image inspect --format {{.Id}}", reference, error);
}

static char *find(const struct image *image)
{
    struct error absent;
    char *const *record = image->record.items;
    if (*image->origin != '/')
        return id_of(image->engine.name, image->origin, &absent);
    bool is_loaded = record && strcmp(record[RECORD_ORIGIN], image->origin) == 0;
    return is_loaded ? id_of(image->engine.name, record[RECORD_ID], &absent) : NULL;
}

static bool is_ours(const struct image *image)
{
    return image->record.count && strcmp(image->record.items[RECORD_OWNER], "ours") == 0;
}

/*
 * Returns 1 if there was one to remove. Never by force, which would end the containers of whoever
 * has come to use it.
 */
static int remove_recorded(const struct image *image, struct error *error)
{
    char *const *record = image->record.items;
    AUTO_FREE char *id =
        is_ours(image) ? id_of(record[RECORD_ENGINE], record[RECORD_ID], error) : NULL;
    if (!id || image->call->dry_run)
        return id != NULL;
    AUTO_FREE char *answer = engine_run(record[RECORD_ENGINE], "rmi", id, error);
    return answer ? 1 : -1;
}

/* Both engines end with "Loaded image: NAME" or "Loaded image ID: ID". */
static char *fetch(const struct image *image, struct error *error)
{
    bool is_archive = *image->origin == '/';
    AUTO_FREE char *said =
        engine_run(image->engine.name, is_archive ? "load --quiet --input" : "pull --quiet",
                   image->origin, error);
    if (!said)
        return NULL;
    const char *last_space = strrchr(said, ' ');
    return id_of(image->engine.name, is_archive && last_space ? last_space + 1 : image->origin,
                 error);
}

static int write_record(const struct image *image, const char *id, bool ours, struct error *error)
{
    AUTO_FREE char *folder = path_parent(image->record_path);
    AUTO_FREE char *text = xformat("%s\n%s\n%s\n%s\n", image->engine.name, id,
                                   ours ? "ours" : "theirs", image->origin);
    if (folder_make(folder, 0700, error) < 0)
        return -1;
    return file_replace(image->record_path, text, strlen(text), 0600, error);
}

static char *install(struct image *image, struct error *error)
{
    /* Without --all, Docker 29 leaves out the images that have no name. */
    AUTO_FREE char *before =
        engine_run(image->engine.name, "images --all --quiet --no-trunc", NULL, error);
    AUTO_FREE char *id = before ? fetch(image, error) : NULL;
    if (!id)
        return NULL;
    struct error in_use;
    bool is_same = image->record.count && strcmp(image->record.items[RECORD_ID], id) == 0;
    if (!is_same && remove_recorded(image, &in_use) > 0)
        task_change(image->call, CHANGE_REMOVE, "container image");
    bool ours = !strstr(before, id) || (is_same && is_ours(image));
    return write_record(image, id, ours, error) < 0 ? NULL : TAKE(id);
}

static int provide(struct image *image, bool may_install, struct error *error)
{
    AUTO_FREE char *id = find(image);
    if (!id && may_install) {
        id = image->call->dry_run ? NULL : install(image, error);
        if (!id && !image->call->dry_run)
            return -1;
        task_change(image->call, CHANGE_ADD, "container image");
    }
    AUTO(buffer) changes = image->call->output;
    image->call->output = (struct buffer){0};
    image_reply_put(&image->call->output,
                    &(struct image_reply){image->engine.name, image->engine.is_rootless_docker,
                                          image->engine.lacks_host_network, id});
    buffer_append(&image->call->output, changes.data, changes.size);
    return 0;
}

int task_image(struct task_call *call, struct error *error)
{
    struct image_request request = image_request_get(&call->arguments);
    /* In the store, each version of an archive has a path of its own. */
    AUTO_FREE char *stored = *request.image == '/' ? realpath(request.image, NULL) : NULL;
    struct image image = {call, .origin = stored ? stored : request.image};
    read_record(&image);
    if (engine_find(request.engine, &image.engine, error) < 0)
        return -1;
    return provide(&image, request.may_install, error);
}

/* An image that cannot go, since it is in use, must not keep the prefix and the keys there. */
int task_remove_image(struct task_call *call, struct error *error)
{
    struct image image = {.call = call};
    read_record(&image);
    int removed = remove_recorded(&image, error);
    wire_put_text(&call->output, removed < 0 ? error->text : "");
    if (removed > 0)
        task_change(call, CHANGE_REMOVE, "container image");
    return 0;
}
