/* An acceptance beside the earlier ones: which machines have failed before, and what got worse. */
#include <string.h>

#include "analysis/acceptance.h"
#include "analysis/comparison.h"
#include "common/units.h"
#include "model/json.h"
#include "model/wording.h"

enum {
    MOST_LOSSES_TOLD = 4
};

static void add_mark(struct string_list *marks, const json_t *object, const char *key)
{
    if (*member_text(object, key))
        string_list_addf(marks, "%s %s", key, member_text(object, key));
}

/* What stays with a machine under another name. */
static struct string_list marks_of(const json_t *machine)
{
    static const char *const keys[] = {"instance_id", "serial", "board_serial", "uuid"};
    const json_t *identity = json_object_get(machine, "identity");
    const json_t *interfaces = json_object_get(identity, "interfaces");
    const json_t *gpus = json_object_get(machine, "gpus");
    struct string_list marks = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        add_mark(&marks, identity, keys[i]);
    for (size_t i = 0; i < json_array_size(interfaces); i++)
        if (strcmp(member_text(json_array_get(interfaces, i), "kind"), "physical") == 0)
            add_mark(&marks, json_array_get(interfaces, i), "mac");
    for (size_t i = 0; i < json_array_size(gpus); i++)
        add_mark(&marks, json_array_get(gpus, i), "uuid");
    return marks;
}

/* The machines of one acceptance. A mark that several have, as clones do, is null. */
struct roll {
    json_t *by_mark;
    json_t *by_name;
};

static struct roll roll_of(const json_t *machines)
{
    struct roll roll = {json_object(), json_object()};
    for (size_t i = 0; i < json_array_size(machines); i++) {
        json_t *machine = json_array_get(machines, i);
        AUTO(string_list) marks = marks_of(machine);
        json_object_set(roll.by_name, member_text(machine, "name"), machine);
        for (size_t j = 0; j < marks.count; j++) {
            const json_t *holder = json_object_get(roll.by_mark, marks.items[j]);
            json_object_set(roll.by_mark, marks.items[j],
                            holder && holder != machine ? json_null() : machine);
        }
    }
    return roll;
}

static void roll_release(struct roll *roll)
{
    json_decref(roll->by_mark);
    json_decref(roll->by_name);
}

static struct string_list own_marks(const struct roll *roll, const json_t *machine)
{
    AUTO(string_list) all = marks_of(machine);
    struct string_list own = {0};
    for (size_t i = 0; i < all.count; i++)
        if (json_object_get(roll->by_mark, all.items[i]) == machine)
            string_list_add(&own, all.items[i]);
    return own;
}

/* A name goes to the replacement of a machine, so it counts only where marks cannot tell. */
static const json_t *find_machine(const struct roll *then, const struct roll *now,
                                  const json_t *machine)
{
    AUTO(string_list) marks = own_marks(now, machine);
    for (size_t i = 0; i < marks.count; i++)
        if (json_is_object(json_object_get(then->by_mark, marks.items[i])))
            return json_object_get(then->by_mark, marks.items[i]);
    const json_t *namesake = json_object_get(then->by_name, member_text(machine, "name"));
    AUTO(string_list) its_marks = own_marks(then, namesake);
    return marks.count && its_marks.count ? NULL : namesake;
}

static void compare_figures(const json_t *before, const json_t *after,
                            const struct measure *measure, double noise, const char *subject,
                            struct string_list *losses)
{
    double was = member_figure(before, measure->key);
    double is = member_figure(after, measure->key);
    if (measure->unit == UNIT_CELSIUS ? is > was + measure->tolerance
                                      : is < was * (1 - fmax(measure->tolerance, noise))) {
        AUTO_FREE char *from = measure_text(measure, was);
        AUTO_FREE char *to = measure_text(measure, is);
        string_list_addf(losses, "%s%s went from %s to %s", subject, measure->label, from, to);
    }
}

static void compare_gpus(const json_t *before, const json_t *after, struct string_list *losses)
{
    const json_t *earlier = json_object_get(before, "gpus");
    const json_t *gpus = json_object_get(after, "gpus");
    double ratio = member_figure(before, "burn_seconds") / member_figure(after, "burn_seconds");
    if (json_array_size(gpus) < json_array_size(earlier))
        string_list_addf(losses, "it has %zu of its %zu GPUs", json_array_size(gpus),
                         json_array_size(earlier));
    for (size_t i = 0; i < json_array_size(gpus) * json_array_size(earlier); i++) {
        const json_t *gpu = json_array_get(gpus, i / json_array_size(earlier));
        const json_t *then = json_array_get(earlier, i % json_array_size(earlier));
        if (!json_equal(json_object_get(gpu, "uuid"), json_object_get(then, "uuid")))
            continue;
        AUTO_FREE char *subject = xformat("GPU %.0f's ", member_figure(gpu, "index"));
        for (const struct measure *measure = gpu_measures; measure->key; measure++)
            if (!measure->follows_duration || (ratio >= 0.5 && ratio <= 2))
                compare_figures(then, gpu, measure, 0, subject, losses);
    }
}

static struct string_list losses_since(const json_t *before, const json_t *after)
{
    struct string_list losses = {0};
    bool is_alike =
        json_equal(json_object_get(before, "backend"), json_object_get(after, "backend")) &&
        json_equal(json_object_get(before, "ranks"), json_object_get(after, "ranks"));
    double noise = fmax(member_figure(before, "noise"), member_figure(after, "noise"));
    if (machine_is_advised(before, ADVICE_KEEP) &&
        strcmp(member_text(after, "verdict"), "fail") == 0)
        string_list_add(&losses, "it passed then");
    for (const struct measure *measure = host_measures; measure->key && is_alike; measure++)
        compare_figures(before, after, measure, measure == host_measures ? noise : 0, "its ",
                        &losses);
    compare_gpus(before, after, &losses);
    AUTO(string_list) known = member_list(before, "warnings");
    AUTO(string_list) warnings = member_list(after, "warnings");
    for (size_t i = 0; i < warnings.count && machine_is_advised(before, ADVICE_KEEP); i++)
        if (!string_list_contains(&known, warnings.items[i]))
            string_list_addf(&losses, "the warning %s is new", warnings.items[i]);
    return losses;
}

/* The same machine in an earlier acceptance. */
struct sighting {
    const struct earlier_acceptance *acceptance;
    const json_t *machine;
};

static bool report_losses(struct sighting sighting, json_t *machine, struct findings *findings)
{
    AUTO(string_list) losses = losses_since(sighting.machine, machine);
    if (!losses.count)
        return false;
    json_object_set_new(machine, "worse", json_from_list(&losses));
    struct string_list told = {losses.items,
                               losses.count < MOST_LOSSES_TOLD ? losses.count : MOST_LOSSES_TOLD};
    AUTO_FREE char *text = string_list_join(&told, "; ");
    AUTO_FREE char *fix = xformat("`report %s` shows that one", sighting.acceptance->id);
    findings_add(findings, SEVERITY_WARNING, FINDING_GOT_WORSE, member_text(machine, "name"), fix,
                 "it is worse than in the accept of %s UTC: %s%s",
                 moment_text(sighting.acceptance->time).text, text,
                 told.count < losses.count ? "; and more" : "");
    return true;
}

static void report_failures(const struct sighting *sightings, size_t count, json_t *machine,
                            struct findings *findings)
{
    const struct sighting *gravest = NULL;
    for (const struct sighting *sighting = sightings; sighting < sightings + count; sighting++) {
        if (strcmp(member_text(sighting->machine, "verdict"), "fail") != 0)
            continue;
        json_array_append_new(member_ensure(machine, "failed_before", json_array),
                              json_from_text(sighting->acceptance->id));
        if (!gravest || machine_is_advised(sighting->machine, ADVICE_RETURN) ||
            !machine_is_advised(gravest->machine, ADVICE_RETURN))
            gravest = sighting;
    }
    if (!gravest)
        return;
    const char *name = member_text(machine, "name");
    const char *its_name = member_text(gravest->machine, "name");
    bool is_renamed = strcmp(name, its_name) != 0;
    AUTO(string_list) ids = member_list(gravest->machine, "faults");
    AUTO_FREE char *faults = string_list_join(&ids, ", ");
    AUTO_FREE char *fix = xformat("`report %s` shows why", gravest->acceptance->id);
    findings_add(findings,
                 machine_is_advised(gravest->machine, ADVICE_RETURN) ? SEVERITY_WARNING
                                                                     : SEVERITY_NOTE,
                 FINDING_FAILED_BEFORE, name, fix,
                 "it has failed before, in %zu of %zu accept%s: on %s UTC%s%s, with %s",
                 json_array_size(json_object_get(machine, "failed_before")), count, plural(count),
                 moment_text(gravest->acceptance->time).text, is_renamed ? " as " : "",
                 is_renamed ? its_name : "", faults);
}

static bool needed_reset(const json_t *machine, const char *uuid)
{
    const json_t *gpus = json_object_get(machine, "gpus");
    for (size_t i = 0; i < json_array_size(gpus) && *uuid; i++)
        if (strcmp(member_text(json_array_get(gpus, i), "uuid"), uuid) == 0)
            return strcmp(member_text(json_array_get(gpus, i), "action"), "reset") == 0;
    return false;
}

static void report_relapses(struct sighting last, json_t *machine, struct findings *findings)
{
    const json_t *gpus = json_object_get(machine, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        const char *uuid = member_text(gpu, "uuid");
        if (!needed_reset(machine, uuid) || !needed_reset(last.machine, uuid))
            continue;
        machine_advise(machine, ADVICE_RETURN);
        findings_add(findings, SEVERITY_WARNING, FINDING_FAILED_BEFORE,
                     member_text(machine, "name"), "return it, unless it has not been reset since",
                     "GPU %.0f has failed again: it needed a reset in the accept of %s UTC too",
                     member_figure(gpu, "index"), moment_text(last.acceptance->time).text);
    }
}

/* Small losses add up, so a machine that is as good as last time also meets its first pass. */
static void recall_machine(const struct sighting *sightings, size_t count, json_t *machine,
                           struct findings *findings)
{
    const struct sighting *first = NULL;
    const struct sighting *last = NULL;
    for (const struct sighting *sighting = sightings; sighting < sightings + count; sighting++) {
        if (!first && machine_is_advised(sighting->machine, ADVICE_KEEP))
            first = sighting;
        if (!machine_is_advised(sighting->machine, ADVICE_UNDECIDED))
            last = sighting;
    }
    bool has_answered = *member_text(json_object_get(machine, "identity"), "hostname");
    if (has_answered && last && !report_losses(*last, machine, findings) && first)
        report_losses(*first, machine, findings);
    if (last)
        report_relapses(*last, machine, findings);
    report_failures(sightings, count, machine, findings);
}

void machines_recall(json_t *machines, const struct earlier_acceptance *earlier, size_t count,
                     struct findings *findings)
{
    AUTO(roll) now = roll_of(machines);
    AUTO_FREE struct roll *rolls = xcalloc(count + 1, sizeof(*rolls));
    AUTO_FREE struct sighting *sightings = xcalloc(count + 1, sizeof(*sightings));
    for (size_t i = 0; i < count; i++)
        rolls[i] = roll_of(earlier[i].machines);
    for (size_t place = 0; place < json_array_size(machines); place++) {
        json_t *machine = json_array_get(machines, place);
        size_t seen = 0;
        for (size_t i = 0; i < count; i++) {
            sightings[seen] =
                (struct sighting){&earlier[i], find_machine(&rolls[i], &now, machine)};
            seen += sightings[seen].machine != NULL;
        }
        recall_machine(sightings, seen, machine, findings);
    }
    for (size_t i = 0; i < count; i++)
        roll_release(&rolls[i]);
}

static void recall_run(json_t *then, json_t *now, const char *time, struct findings *findings)
{
    struct error ignored;
    AUTO(result) before = {0};
    AUTO(result) after = {0};
    if (json_to_result(then, &before, &ignored) < 0 || json_to_result(now, &after, &ignored) < 0 ||
        !before.complete || !after.complete || comparison_obstacle(&before, &after))
        return;
    AUTO(comparison) comparison =
        comparison_make(&(struct side){.result = &before}, &(struct side){.result = &after});
    const struct size_change *worst = comparison.worst;
    if (worst)
        findings_add(findings, SEVERITY_WARNING, FINDING_GOT_WORSE, NULL, "",
                     "run %s is slower than in the accept of %s UTC: at %s it went from %s to %s",
                     after.name, moment_text(time).text, size_to_text(worst->after.bytes).text,
                     rate_text(worst->before.out_of_place.busbw).text,
                     rate_text(worst->after.out_of_place.busbw).text);
}

/* A host alone is compared as a machine. */
void runs_recall(const json_t *acceptance, const json_t *earlier, struct findings *findings)
{
    const json_t *runs = json_object_get(acceptance, "runs");
    const json_t *earlier_runs = json_object_get(earlier, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *now = json_array_get(runs, i);
        const json_t *hosts = json_object_get(now, "hosts");
        for (size_t j = 0; j < json_array_size(earlier_runs) && json_array_size(hosts) > 1; j++) {
            json_t *then = json_array_get(earlier_runs, j);
            if (json_equal(json_object_get(now, "name"), json_object_get(then, "name")) &&
                json_equal(hosts, json_object_get(then, "hosts")))
                recall_run(then, now, member_text(earlier, "time"), findings);
        }
    }
}
