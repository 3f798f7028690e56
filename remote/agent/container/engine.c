#include "engine.h"

#include <string.h>
#include <unistd.h>

#include "../facts/watched.h"
#include "../processes.h"
#include "common/text.h"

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

int engine_find(const char *wanted, struct engine *engine, struct error *error)
{
    if (*wanted)
        return (strcmp(wanted, "docker") == 0 ? find_docker : find_podman)(engine, error);
    struct error of_docker;
    if (find_docker(engine, &of_docker) == 0 || find_podman(engine, error) == 0)
        return 0;
    return error_set(error, "%s, and %s", error->text, of_docker.text);
}
