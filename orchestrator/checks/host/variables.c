/* Variables that NCCL never reads, or that never reach it. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "config/suggest.h"
#include "rules.h"
#include "variable_names.h"

#define START "NCCL_"

/* The names that one build of NCCL reads. Hosts with the same build share the work. */
struct known_names {
    const char *source; /* the fact that it was made from, or "" */
    struct string_list names;
    bool is_from_library;
};

static void known_names_fit(struct known_names *known, const struct facts *facts)
{
    const char *source = fact_text_or(facts, "", "nccl/variables");
    if (known->source && strcmp(known->source, source) == 0)
        return;
    AUTO(string_list) found = {0};
    text_split(source, " ", &found);
    string_list_release(&known->names);
    for (size_t i = 0; i < found.count; i++)
        if (text_starts_with(found.items[i], START))
            string_list_add(&known->names, found.items[i] + strlen(START));
    known->source = source;
    known->is_from_library = string_list_contains(&found, START "DEBUG");
    if (!known->is_from_library)
        variables_add_built_in(&known->names);
}

static char *fix_for(const struct known_names *known, const char *name)
{
    if (variable_advice(name))
        return xstrdup(variable_advice(name));
    if (variable_is_built_in(name))
        return xstrdup("take it out, or use a version of NCCL that has it");
    return xformat("did you mean " START "%s?",
                   suggest_nearest(name, (const char *const *)known->names.items));
}

static void judge_name(const struct subject *subject, const struct known_names *known,
                       const struct rank_setting *setting)
{
    const char *name = setting->name + strlen(START);
    if (string_list_contains(&known->names, name)) {
        judge_value(subject, setting);
        return;
    }
    if (variable_is_foreign(name))
        return;
    const char *version = known->is_from_library ? fact_text(subject->facts, "nccl/version") : NULL;
    AUTO_FREE char *fix = fix_for(known, name);
    subject_report(subject, SEVERITY_WARNING, FINDING_ENV_UNKNOWN, fix,
                   "NCCL%s%.*s does not read %s%s", version ? " " : "",
                   version ? (int)strcspn(version, "+") : 0, version ? version : "", setting->name,
                   setting->origin);
}

/* nccl_debug, NCLL_DEBUG, NCC_DEBUG. */
static void judge_start(const struct subject *subject, const struct known_names *known,
                        const char *name, const char *origin)
{
    size_t size = strspn(name, "NCLncl");
    if (size < 3 || size > 5 || name[size] != '_' || text_starts_with(name, START))
        return;
    for (size_t i = 0; i < known->names.count; i++) {
        if (strcasecmp(known->names.items[i], name + size + 1) != 0)
            continue;
        AUTO_FREE char *fix = xformat("did you mean " START "%s?", known->names.items[i]);
        subject_report(subject, SEVERITY_WARNING, FINDING_ENV_UNKNOWN, fix,
                       "NCCL does not read %s%s", name, origin);
        return;
    }
}

static void judge_profiles(const struct subject *subject)
{
    AUTO(string_list) names = fact_names(subject->facts, "profile");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *file = fact_text(subject->facts, "profile/%s", name);
        if (file && !fact_text(subject->facts, "env/%s", name) && text_starts_with(name, START) &&
            variable_is_built_in(name + strlen(START)))
            subject_report(subject, SEVERITY_WARNING, FINDING_ENV_UNREACHED,
                           "move it to [env] in the cluster file",
                           "%s is set in %s, which does not reach ranks started over ssh", name,
                           file);
    }
}

static void judge_host(const struct subject *subject, const struct known_names *known)
{
    AUTO(rank_settings) settings = rank_settings_of(subject);
    for (size_t i = 0; i < settings.count; i++) {
        const struct rank_setting *setting = &settings.items[i];
        if (text_starts_with(setting->name, START))
            judge_name(subject, known, setting);
        else
            judge_start(subject, known, setting->name, setting->origin);
    }
    /* The host reports only the variables that start as they should. */
    size_t count;
    AUTO_FREE struct variable *variables =
        cluster_variables(subject->check->cluster, subject->host->host, NULL, &count);
    for (size_t i = 0; i < count; i++)
        judge_start(subject, known, variables[i].name, "");
    judge_profiles(subject);
}

void check_variables(const struct check *check)
{
    struct known_names known = {0};
    for (size_t i = 0; i < check->host_count; i++) {
        struct subject subject = subject_at(check, i);
        known_names_fit(&known, subject.facts);
        judge_host(&subject, &known);
    }
    string_list_release(&known.names);
}
