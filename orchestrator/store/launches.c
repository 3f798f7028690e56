#include "store/launches.h"

#include <string.h>

#include "common/files.h"
#include "common/text.h"
#include "model/json.h"
#include "store/json_file.h"

#define LAUNCHES_FOLDER "launches"

void launch_store(struct state *state, json_t *job, struct findings *findings)
{
    struct error error;
    json_auto_t *stored = json_pack("{s:i, s:O}", "format", JSON_FORMAT, "job", job);
    AUTO_FREE char *folder = state_writable_folder(state, LAUNCHES_FOLDER, &error);
    AUTO_FREE char *path = folder ? xformat("%s/%s.json", folder, member_text(job, "id")) : NULL;
    if (!path || json_store(path, stored, &error) < 0)
        state_report_unwritable(findings, SEVERITY_WARNING, error.text);
}

static json_t *read_file(const struct state *state, const char *name, struct error *error)
{
    AUTO_FREE char *folder = state_path(state, LAUNCHES_FOLDER);
    json_auto_t *stored = json_read_stored(folder, name, error);
    json_t *job = json_object_get(stored, "job");
    if (stored && !json_is_object(job))
        error_format(error, "%s is damaged: it has no job", name);
    return json_is_object(job) ? json_incref(job) : NULL;
}

json_t *launch_read(const struct state *state, const char *id)
{
    AUTO_FREE char *name = xformat("%s.json", id);
    return read_file(state, name, &(struct error){0});
}

json_t *launches_read(const struct state *state, struct findings *findings)
{
    struct error error;
    AUTO_FREE char *folder = state_path(state, LAUNCHES_FOLDER);
    AUTO(string_list) names = {0};
    json_t *jobs = json_array();
    folder_list(folder, &names, &error);
    for (size_t i = 0; i < names.count; i++) {
        if (!text_ends_with(names.items[i], ".json"))
            continue;
        json_t *job = read_file(state, names.items[i], &error);
        if (!job) {
            findings_add(findings, SEVERITY_WARNING, FINDING_RESULT_UNREADABLE, NULL, "", "%s: %s",
                         folder, error.text);
            continue;
        }
        /* The names are in order but for those of one second. */
        size_t place = json_array_size(jobs);
        while (place && strcmp(member_text(json_array_get(jobs, place - 1), "started"),
                               member_text(job, "started")) > 0)
            place--;
        json_array_insert_new(jobs, place, job);
    }
    return jobs;
}
