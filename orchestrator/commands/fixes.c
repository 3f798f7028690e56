#include "fixes.h"

#include <poll.h>
#include <strings.h>
#include <unistd.h>

#include "base/console.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "common/units.h"
#include "deploy/as_root.h"
#include "model/json.h"

static struct fixes plan(const struct operation *operation)
{
    size_t count;
    AUTO_FREE struct checked_host *hosts = preflight_hosts(operation, &count);
    return fixes_plan(
        &(struct check){operation->cluster, hosts, count, .findings = operation->findings});
}

/* On stderr whatever the verbosity, since a question follows. */
static void show(const struct fixes *fixes)
{
    console_print(STDERR_FILENO, STYLE_PLAIN, "\nTo run as root:\n");
    for (const struct fix *one = fixes->items; one < fixes->items + fixes->count; one++) {
        AUTO_FREE char *hosts = hostlist_fold(&one->hosts);
        console_print(STDERR_FILENO, STYLE_PLAIN, "  %s: %s%s\n", hosts, one->purpose,
                      one->reboot_undoes ? ", until the next reboot" : "");
        console_print(STDERR_FILENO, STYLE_WARNING, "    %s\n", one->command);
    }
}

static bool is_answered(void *fleet)
{
    return fleet_signal(fleet) || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}

/* The loop runs on meanwhile, or the agents would take us for lost. */
static bool user_agrees(struct fleet *fleet)
{
    char line[64] = "";
    console_print(STDERR_FILENO, STYLE_PLAIN, "Run these? [y/N] ");
    fleet_wait(fleet, is_answered, fleet);
    if (fleet_signal(fleet) || read(STDIN_FILENO, line, sizeof(line) - 1) <= 0)
        return false;
    const char *answer = text_trim(line);
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

static bool is_allowed(struct invocation *invocation, size_t count, struct findings *outcome)
{
    /* A job in the background would be stopped by reading. */
    bool can_ask = isatty(STDERR_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
    if (option(invocation, OPTION_YES) || (can_ask && user_agrees(invocation->operation.fleet)))
        return true;
    findings_add(outcome, SEVERITY_NOTE, FINDING_FIX_SKIPPED, NULL, can_ask ? "" : "add --yes",
                 "nothing was changed: %zu command%s %s", count, plural(count),
                 can_ask ? "did not get a yes" : "would run, and there is no terminal to ask on");
    return false;
}

static void record(struct invocation *invocation, const struct fix *fix,
                   const struct string_list *fixed, struct findings *outcome)
{
    json_array_append_new(json_object_get(invocation->extra, "fixes"),
                          json_pack("{ss ss so so sb}", "id", catalogue[fix->id].id, "command",
                                    fix->command, "hosts", json_from_list(&fix->hosts), "applied",
                                    json_from_list(fixed), "survives_reboot", !fix->reboot_undoes));
    for (size_t i = 0; i < fixed->count && fix->reboot_undoes; i++)
        findings_add(outcome, SEVERITY_NOTE, FINDING_FIX_TEMPORARY, fixed->items[i], fix->to_keep,
                     "%s", fix->reboot_undoes);
}

static size_t apply(struct invocation *invocation, const struct fix *fix, bool may_run,
                    struct findings *outcome)
{
    AUTO(string_list) fixed = {0};
    if (may_run) {
        console_phase_begin("fix");
        fix_apply(&invocation->operation, fix, &fixed, outcome);
        console_phase_end("%s: done on %zu of %zu host%s", fix->purpose, fixed.count,
                          fix->hosts.count, plural(fix->hosts.count));
    }
    record(invocation, fix, &fixed, outcome);
    return fixed.count;
}

bool fixes_offer(struct invocation *invocation, struct findings *outcome)
{
    AUTO(fixes) fixes = plan(&invocation->operation);
    size_t fixed = 0;
    json_object_set_new(invocation->extra, "fixes", json_array());
    if (fixes.count)
        show(&fixes);
    else
        console_note(VERBOSITY_NORMAL, "nothing was found that --fix can fix");
    bool may_run = fixes.count && is_allowed(invocation, fixes.count, outcome);
    for (size_t i = 0; i < fixes.count; i++)
        fixed += apply(invocation, &fixes.items[i], may_run, outcome);
    return fixed;
}
