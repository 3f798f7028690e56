#include "load.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "directory.h"
#include "message.h"
#include "paths.h"
#include "values.h"

/* What `home` can say, besides a path or an artifact's name. */
static const char *const home_words[] = {"auto", "controller", NULL};

static const struct artifact *artifact_named(const struct cluster *cluster, const char *name)
{
    for (size_t i = 0; i < cluster->artifact_count; i++)
        if (strcasecmp(cluster->artifacts[i].name, name) == 0)
            return &cluster->artifacts[i];
    return NULL;
}

static void list_artifacts(const struct cluster *cluster, struct string_list *names)
{
    for (size_t i = 0; i < cluster->artifact_count; i++)
        string_list_add(names, cluster->artifacts[i].name);
}

const struct artifact *find_artifact(const struct cluster *cluster, const char *name,
                                     struct error *error)
{
    const struct artifact *artifact = artifact_named(cluster, name);
    if (artifact)
        return artifact;
    AUTO(string_list) names = {0};
    list_artifacts(cluster, &names);
    if (names.count)
        error_format(error, "no artifact is named %s; %s", QUOTED(name),
                     hint_for(name, (const char *const *)names.items).text);
    else
        error_format(error, "no artifact is named %s; add an [artifact] section for it",
                     QUOTED(name));
    return NULL;
}

static int read_build_host(const struct cluster *cluster, const struct section *section,
                           struct artifact *artifact, struct error *error)
{
    const struct setting *setting = section_find(section, "build_host");
    if (!setting)
        return 0;
    if (!artifact->build)
        return error_at(error, setting->line,
                        "\"build_host\" has no effect without \"build\"; add that, or remove this");
    struct host_selection selection;
    int result = directory_resolve(cluster, setting->value, &selection, error);
    if (result == 0 && selection.hosts.count != 1)
        result = error_set(error, "build_host names %zu hosts; name one", selection.hosts.count);
    if (result == 0)
        artifact->build_host = xstrdup(cluster->hosts[selection.hosts.items[0]].name);
    free(selection.hosts.items);
    return result < 0 ? error_locate(error, setting->line) : 0;
}

static int read_exclude(const struct section *section, struct artifact *artifact,
                        struct error *error)
{
    if (read_words(section, "exclude", &artifact->exclude, error) < 0)
        return -1;
    /* A pattern that can match nothing would send what the user meant to keep here. */
    for (size_t i = 0; i < artifact->exclude.count; i++) {
        const char *word = artifact->exclude.items[i];
        const char *pattern = word + (*word == '!');
        if (!pattern[strspn(pattern, "./")] || strstr(pattern, "../") || path_after_home(pattern) ||
            text_starts_with_folder(pattern, artifact->source) ||
            (strchr(pattern, ',') && !strchr(pattern, '[')))
            return error_at(error, section_find(section, "exclude")->line,
                            "exclude cannot hold %s; write names or paths within the source, with "
                            "spaces between, such as *.ckpt data/raw",
                            QUOTED(word));
    }
    return 0;
}

static int add_artifact(struct cluster *cluster, const struct section *section, struct error *error)
{
    const struct setting *source = section_find(section, "source");
    const struct setting *build = section_find(section, "build");
    if (name_index(home_words, section->label) >= 0)
        return error_at(error, section->line,
                        "\"%s\" has its own meaning in \"home\"; give the artifact another name",
                        section->label);
    if (!source)
        return error_at(error, section->line, "[artifact %s] has no source; add \"source = PATH\"",
                        section->label);
    struct artifact *artifact = APPEND(cluster->artifacts, cluster->artifact_count);
    *artifact = (struct artifact){
        .name = xstrdup(section->label),
        .source = path_on_controller(source, cluster->absolute_path, error),
        .build = build ? xstrdup(build->value) : NULL,
        .line = source->line,
    };
    if (!artifact->source || read_exclude(section, artifact, error) < 0)
        return -1;
    return read_build_host(cluster, section, artifact, error);
}

static int refuse_home(const struct cluster *cluster, const struct setting *setting,
                       struct error *error)
{
    AUTO(string_list) names = {0};
    for (size_t i = 0; home_words[i]; i++)
        string_list_add(&names, home_words[i]);
    list_artifacts(cluster, &names);
    return error_at(error, setting->line, "home cannot be %s; %s (a path starts with / or ~/)",
                    QUOTED(setting->value),
                    hint_for(setting->value, (const char *const *)names.items).text);
}

static int read_home(const struct cluster *cluster, const struct section *section, char **home,
                     int *line, struct error *error)
{
    const struct setting *setting = section_find(section, "home");
    if (!setting)
        return 0;
    *line = setting->line;
    if (strcasecmp(setting->value, "auto") == 0)
        return 0;
    const struct artifact *artifact = artifact_named(cluster, setting->value);
    if (artifact)
        *home = xstrdup(artifact->name);
    else if (strcasecmp(setting->value, "controller") == 0)
        *home = xstrdup("controller");
    else if (setting->value[0] == '/' || path_after_home(setting->value))
        *home = path_on_host(setting, error);
    else
        return refuse_home(cluster, setting, error);
    return *home ? 0 : -1;
}

int load_artifacts(struct cluster *cluster, const struct document *document, struct error *error)
{
    const struct section *sections = document->sections;
    for (size_t i = 0; i < document->section_count; i++)
        if (sections[i].kind == SECTION_ARTIFACT && add_artifact(cluster, &sections[i], error) < 0)
            return -1;
    if (read_home(cluster, &sections[SECTION_MPI], &cluster->mpi_home, &cluster->mpi_home_line,
                  error) < 0)
        return -1;
    return read_home(cluster, &sections[SECTION_NCCL], &cluster->nccl_home,
                     &cluster->nccl_home_line, error);
}

void release_artifacts(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->artifact_count; i++) {
        free(cluster->artifacts[i].name);
        free(cluster->artifacts[i].source);
        free(cluster->artifacts[i].build);
        free(cluster->artifacts[i].build_host);
        string_list_release(&cluster->artifacts[i].exclude);
    }
    free(cluster->artifacts);
    free(cluster->mpi_home);
    free(cluster->nccl_home);
}
