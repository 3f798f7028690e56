#include "report/live_job.h"

#include <string.h>

#include "common/buffer.h"
#include "text.h"

enum {
    LABEL_WIDTH = 9,
    MAX_SHOWN_GROUPS = 12,
    MAX_SHOWN_RANKS = 60, /* characters */
};

static json_int_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static char *describe_job(const json_t *job)
{
    AUTO_FREE char *hosts = member_hosts(job, "hosts");
    long long ranks = number_of(job, "ranks");
    long long seconds = number_of(job, "seconds");
    AUTO_FREE char *age = seconds < 120    ? xformat("%lld s", seconds)
                          : seconds < 7200 ? xformat("%lld min", seconds / 60)
                                           : xformat("%lld h", seconds / 3600);
    return xformat("%lld rank%s on %s, started %s ago by %s", ranks, plural((uint64_t)ranks), hosts,
                   age, member_text(job, "launcher"));
}

void terminal_live_jobs(const json_t *jobs)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        AUTO_FREE char *text = describe_job(job);
        print_line(STYLE_PLAIN, "%s: %s", member_text(job, "id"), text);
        print_line(STYLE_FAINT, "  %s", member_text(job, "command"));
    }
}

static char *fold_ranks(const json_t *ranks)
{
    struct buffer text = {0};
    size_t count = json_array_size(ranks);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        long long start = json_integer_value(json_array_get(ranks, first));
        while (last + 1 < count && json_integer_value(json_array_get(ranks, last + 1)) ==
                                       start + (long long)(last + 1 - first))
            last++;
        if (text.size > MAX_SHOWN_RANKS) {
            buffer_append_text(&text, ",...");
            break;
        }
        buffer_printf(&text, "%s%lld", first ? "," : "", start);
        if (last > first)
            buffer_printf(&text, "-%lld", start + (long long)(last - first));
    }
    return buffer_take(&text);
}

static void print_group(const json_t *group)
{
    const json_t *ranks = json_object_get(group, "ranks");
    bool is_suspect = json_is_true(json_object_get(group, "suspect"));
    AUTO_FREE char *numbers = fold_ranks(ranks);
    AUTO_FREE char *hosts = member_hosts(group, "hosts");
    AUTO_FREE char *label =
        xformat("%srank%s", is_suspect ? "! " : "", plural(json_array_size(ranks)));
    print_field(is_suspect ? STYLE_BAD : STYLE_PLAIN, LABEL_WIDTH, label, "%s%s%s: %s", numbers,
                *hosts ? " on " : "", hosts, member_text(group, "text"));
}

void terminal_live_job(const json_t *summary)
{
    const json_t *groups = json_object_get(summary, "groups");
    size_t count = json_array_size(groups);
    bool is_at_work = strcmp(member_text(summary, "state"), "at-work") == 0;
    AUTO_FREE char *job = describe_job(summary);
    print_field(STYLE_PLAIN, LABEL_WIDTH, "job", "%s: %s", member_text(summary, "id"), job);
    print_field(STYLE_PLAIN, LABEL_WIDTH, "command", "%s", member_text(summary, "command"));
    print_field(is_at_work ? STYLE_GOOD : STYLE_PLAIN, LABEL_WIDTH, "state", "%s",
                member_text(summary, "summary"));
    /* The odd ones are last. */
    for (size_t i = 0; i < count && (!is_at_work || count > 1); i++) {
        if (i < MAX_SHOWN_GROUPS / 2 || count - i <= MAX_SHOWN_GROUPS / 2)
            print_group(json_array_get(groups, i));
        else if (i == MAX_SHOWN_GROUPS / 2)
            print_field(STYLE_FAINT, LABEL_WIDTH, "", "and %zu more kinds; --json has them",
                        count - MAX_SHOWN_GROUPS);
    }
}
