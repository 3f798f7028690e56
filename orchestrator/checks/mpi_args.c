/* Open MPI's options as guides give them, and what they would do here. */
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "model/software.h"
#include "rules.h"

#define OVERSUBSCRIBE_FIX "take it out: `slots` says how many ranks a host gets"

static bool oversubscribes(const char *word)
{
    return strcasestr(word, "oversubscribe") && !strcasestr(word, "nooversubscribe");
}

static bool skips_host_keys(const char *word)
{
    const char *found = strcasestr(word, "StrictHostKeyChecking");
    found = found ? found + strcspn(found, "= ") : "";
    found += strspn(found, "= ");
    return strncasecmp(found, "no", 2) == 0 || strncasecmp(found, "off", 3) == 0;
}

static void report_host_keys(const struct check *check, const char *host, const char *place)
{
    findings_add(check->findings, SEVERITY_WARNING, FINDING_SSH_HOST_KEY, host,
                 "take it out: launches need no ssh option, and `launch --print` knows the keys",
                 "StrictHostKeyChecking=no in %s lets any machine impersonate a host", place);
}

/* The count of ranks is fixed, so any other number for each host cannot be mapped. */
static void check_ranks_per_host(const struct check *check, const char *word)
{
    const char *pattern = strcasestr(word, "ppr:");
    const char *unit = pattern ? strchr(pattern + strlen("ppr:"), ':') : NULL;
    if (!unit || strncasecmp(unit, ":node", strlen(":node")) != 0)
        return;
    for (size_t i = 0; i < check->cluster->run_count; i++)
        if (check->cluster->runs[i].gpus_per_rank > 1)
            return;
    int asked = (int)leading_number(pattern + strlen("ppr:"));
    AUTO_FREE char *fix = xformat("take it out, and write slots = %d in [cluster]", asked);
    FOR_EACH_HOST (host, check) {
        int slots = host_slots(host);
        if (asked != slots)
            host_report(host, SEVERITY_ERROR, FINDING_MPI_SLOTS, fix,
                        "%s in [mpi] args asks for %d rank%s on a host that has %d slot%s", word,
                        asked, plural((uint64_t)asked), slots, plural((uint64_t)slots));
    }
}

static void check_mca_variables(const struct host_check *host)
{
    AUTO(rank_settings) settings = rank_settings_of(host);
    for (size_t i = 0; i < settings.count; i++) {
        const struct rank_setting *setting = &settings.items[i];
        if (!text_starts_with(setting->name, "OMPI_MCA_"))
            continue;
        if (skips_host_keys(setting->value))
            report_host_keys(host->check, host->name, setting->name);
        if (oversubscribes(setting->value) ||
            (oversubscribes(setting->name) && strspn(setting->value, "0fF") == 0))
            host_report(host, SEVERITY_WARNING, FINDING_MPI_SLOTS, OVERSUBSCRIBE_FIX,
                        "%s=%s%s would hide a wrong count of slots", setting->name, setting->value,
                        setting->origin);
    }
}

void check_mpi_args(const struct check *check)
{
    const struct string_list *args = &check->cluster->mpi_args;
    for (size_t i = 0; i < args->count; i++) {
        const char *word = args->items[i];
        if (oversubscribes(word))
            findings_add(check->findings, SEVERITY_WARNING, FINDING_MPI_SLOTS, NULL,
                         OVERSUBSCRIBE_FIX, "%s in [mpi] args would hide a wrong count of slots",
                         word);
        else
            check_ranks_per_host(check, word);
        if (strcmp(word, "plm_rsh_agent") == 0 || strcmp(word, "plm_ssh_agent") == 0)
            findings_add(check->findings, error_if(check->cluster->host_count > 1),
                         FINDING_ENV_INVALID, NULL,
                         "take it out: launches need no ssh between the hosts",
                         "%s in [mpi] args would replace the way that ranks are started", word);
        if (skips_host_keys(word))
            report_host_keys(check, NULL, "[mpi] args");
    }
    FOR_EACH_HOST (host, check)
        check_mca_variables(host);
}
