/* The [env] sections: whom each is for, and in which order they apply. */
#include "load.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/template.h"
#include "common/text.h"
#include "directory.h"
#include "message.h"
#include "names.h"

/* In the order in which they apply. */
enum env_scope {
    SCOPE_CLUSTER,
    SCOPE_GROUPS,
    SCOPE_HOSTS,
    SCOPE_RUN,
};

struct env_section {
    enum env_scope scope;
    int line;
    struct host_indexes hosts; /* sorted */
    const char *run_name;
    struct variable *variables;
    size_t variable_count;
};

static int compare_indexes(const void *left, const void *right)
{
    size_t left_index = *(const size_t *)left;
    size_t right_index = *(const size_t *)right;
    return (left_index > right_index) - (left_index < right_index);
}

static int compare_sections(const void *left, const void *right)
{
    const struct env_section *first = left;
    const struct env_section *second = right;
    if (first->scope != second->scope)
        return first->scope < second->scope ? -1 : 1;
    return first->line - second->line;
}

static int target_run(const struct cluster *cluster, const char *name, struct env_section *section,
                      struct error *error)
{
    const struct run *run = cluster_find_run(cluster, name, error);
    if (!run)
        return -1;
    section->scope = SCOPE_RUN;
    section->run_name = run->name;
    return 0;
}

static int target_hosts(const struct cluster *cluster, const char *list,
                        struct env_section *section, struct error *error)
{
    struct host_selection selection;
    int result = directory_resolve(cluster, list, &selection, error);
    section->hosts = selection.hosts;
    section->scope = selection.only_groups ? SCOPE_GROUPS : SCOPE_HOSTS;
    if (result == 0)
        qsort(section->hosts.items, section->hosts.count, sizeof(size_t), compare_indexes);
    else if (cluster_find_run(cluster, list, &(struct error){0}))
        error_format(error, "%s is a run; write [env run %s]", QUOTED(list), list);
    else if (strcasecmp(list, "run") == 0)
        error_format(error, "the run's name is missing; write [env run %s]", cluster->runs[0].name);
    return result;
}

static int read_target(const struct cluster *cluster, const char *label,
                       struct env_section *section, struct error *error)
{
    size_t size = strlen("run");
    if (strncasecmp(label, "run", size) == 0 && isblank((unsigned char)label[size]))
        return target_run(cluster, label + size + strspn(label + size, BLANKS), section, error);
    return *label ? target_hosts(cluster, label, section, error) : 0;
}

/* The GPUs are counted before there are ranks, and with this value there would be none. */
static bool picks_gpu_by_rank(const struct setting *setting)
{
    const char *rest = setting->value;
    struct template_piece piece;
    if (!rest || strcmp(setting->key, "CUDA_VISIBLE_DEVICES") != 0)
        return false;
    while (template_next(&rest, &piece)) {
        AUTO_FREE char *name = xstrndup(piece.start, piece.size);
        if (piece.is_reference && text_ends_with(name, "RANK"))
            return true;
    }
    return false;
}

int load_environment(struct cluster *cluster, const struct document *document, struct error *error)
{
    for (size_t i = 0; i < document->section_count; i++) {
        const struct section *source = &document->sections[i];
        if (source->kind != SECTION_ENV)
            continue;
        struct env_section *section = APPEND(cluster->env_sections, cluster->env_section_count);
        section->line = source->line;
        if (read_target(cluster, source->label, section, error) < 0)
            return error_locate(error, source->line);
        for (size_t j = 0; j < source->setting_count; j++) {
            const struct setting *setting = &source->settings[j];
            if (picks_gpu_by_rank(setting)) {
                error_format(error, "CUDA_VISIBLE_DEVICES is for a whole host, and cannot depend "
                                    "on the rank; let the program choose its GPU by LOCAL_RANK");
                return error_locate(error, setting->line);
            }
            *APPEND(section->variables, section->variable_count) =
                (struct variable){xstrdup(setting->key),
                                  xstrdup(setting->value ? setting->value : ""), !setting->value};
        }
    }
    if (cluster->env_section_count)
        qsort(cluster->env_sections, cluster->env_section_count, sizeof(*cluster->env_sections),
              compare_sections);
    return 0;
}

static bool env_section_applies(const struct env_section *section, size_t host_index,
                                const struct run *run)
{
    if (section->scope == SCOPE_RUN)
        return run && strcmp(run->name, section->run_name) == 0;
    return section->scope == SCOPE_CLUSTER ||
           bsearch(&host_index, section->hosts.items, section->hosts.count, sizeof(size_t),
                   compare_indexes);
}

struct variable *cluster_variables(const struct cluster *cluster, const struct host *host,
                                   const struct run *run, size_t *count)
{
    struct variable *variables = NULL;
    *count = 0;
    for (size_t i = 0; i < cluster->env_section_count; i++) {
        const struct env_section *section = &cluster->env_sections[i];
        if ((host || section->scope == SCOPE_RUN) &&
            env_section_applies(section, host ? (size_t)(host - cluster->hosts) : 0, run))
            for (size_t j = 0; j < section->variable_count; j++)
                *APPEND(variables, *count) = section->variables[j];
    }
    return variables;
}

void release_environment(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->env_section_count; i++) {
        struct env_section *section = &cluster->env_sections[i];
        for (size_t j = 0; j < section->variable_count; j++) {
            free(section->variables[j].name);
            free(section->variables[j].value);
        }
        free(section->variables);
        free(section->hosts.items);
    }
    free(cluster->env_sections);
}
