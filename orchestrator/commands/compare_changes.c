#include "compare_changes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/hostlist.h"
#include "model/json.h"
#include "model/wording.h"
#include "report/traits.h"

enum {
    DIGEST_SHOWN = 12
};

static void add_change(json_t *changes, const char *kind, const char *name, const char *before,
                       const char *after)
{
    if (before && after && strcmp(before, after) != 0)
        json_array_append_new(changes, json_pack("{s:s, s:s, s:o, s:o, s:[]}", "kind", kind, "name",
                                                 name, "before", json_from_text(before), "after",
                                                 json_from_text(after), "hosts"));
}

static json_t *changes_of_run(const struct result *before, const struct result *after)
{
    json_t *changes = json_array();
    char *hosts[] = {hostlist_fold_in_order(&before->hosts), hostlist_fold_in_order(&after->hosts)};
    add_change(changes, "hosts", "Hosts", hosts[0], hosts[1]);
    add_change(changes, "run", "Ranks", figure_text(before->ranks, 0).text,
               figure_text(after->ranks, 0).text);
    add_change(changes, "run", "Library in use", before->library, after->library);
    add_change(changes, "run", "Links", before->expected_from, after->expected_from);
    add_change(changes, "run", "Transport", before->transport, after->transport);
    add_change(changes, "run", "Operation", result_reduction(before), result_reduction(after));
    add_change(changes, "run", "Program", before->program ? before->program : "nccl-bench",
               after->program ? after->program : "nccl-bench");
    free(hosts[0]);
    free(hosts[1]);
    return changes;
}

static json_t *read_facts(const struct entry *entry, struct findings *findings)
{
    struct error error;
    json_t *facts = entry_read_facts(entry, &error);
    if (!facts)
        entry_warn(entry, error.text, findings);
    return facts;
}

struct changes changes_between(const struct entry *before, const struct entry *after,
                               struct findings *findings)
{
    json_t *old = read_facts(before, findings);
    json_t *new = read_facts(after, findings);
    json_t *of_hosts = traits_changes(old, new);
    struct changes changes = {changes_of_run(&before->result, &after->result),
                              .is_whole = json_object_get(old, "mpi_args") &&
                                          json_object_get(new, "mpi_args")};
    json_array_extend(changes.items, of_hosts);
    json_decref(of_hosts);
    json_decref(old);
    json_decref(new);
    return changes;
}

static char *value_text(const json_t *change, const char *key)
{
    const char *text = json_string_value(json_object_get(change, key));
    if (!text || !*text)
        return xstrdup(text ? "(empty)" : "(not set)");
    return strcmp(member_text(change, "kind"), "artifact") == 0 ? xstrndup(text, DIGEST_SHOWN)
                                                                : xstrdup(text);
}

void changes_print(const struct changes *changes)
{
    console_print(
        STDOUT_FILENO, STYLE_PLAIN, "%s%s\n",
        json_array_size(changes->items) ? "what changed:" : "nothing that is recorded changed",
        changes->is_whole ? "" : " (variables, drivers and artifacts are not on record for both)");
    for (size_t i = 0; i < json_array_size(changes->items); i++) {
        const json_t *change = json_array_get(changes->items, i);
        char *hosts = member_hosts(change, "hosts");
        char *before = value_text(change, "before");
        char *after = value_text(change, "after");
        console_print(STDOUT_FILENO, STYLE_PLAIN, "  %s%s%s%s: %s -> %s\n",
                      strcmp(member_text(change, "kind"), "artifact") == 0 ? "artifact " : "",
                      member_text(change, "name"), *hosts ? " on " : "", hosts, before, after);
        free(after);
        free(before);
        free(hosts);
    }
}
