/* From facts and nccl-burn's lines to what is known of each GPU. */
#include <math.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "hardware/gpus.h"
#include "model/members.h"
#include "private.h"

enum {
    OLDEST_ARCHITECTURE = 75,
    MAX_KEYS = 128,
    MAX_TEXT = 300,
};

const char *told_text(const struct burned_gpu *gpu, const char *key)
{
    return member_text(gpu->told, key);
}

double told_number(const struct burned_gpu *gpu, const char *key_format, ...)
{
    va_list args;
    va_start(args, key_format);
    AUTO_FREE char *key = xvformat(key_format, args);
    va_end(args);
    char *end;
    double number = strtod(told_text(gpu, key), &end);
    return end != told_text(gpu, key) && isfinite(number) ? number : NAN;
}

bool has_done(const struct burned_gpu *gpu, const char *part)
{
    AUTO_FREE char *key = xformat("done/%s", part);
    return *told_text(gpu, key);
}

double speed_of(const struct burned_gpu *gpu, enum burn_speed speed)
{
    return told_number(gpu, "speed/%s", burn_speed_name(speed));
}

/* The first stays, since later failures follow from it. */
static void keep(struct burned_gpu *gpu, const char *key, const char *text)
{
    if (text && json_object_size(gpu->told) < MAX_KEYS && !json_object_get(gpu->told, key))
        json_object_set_new(gpu->told, key, json_string(text));
}

static const char *obstacle_of(const struct facts *facts, int index)
{
    const char *architecture = fact_text_or(facts, "", "gpu/%d/architecture", index);
    if (!fact_text(facts, "gpu/%d/uuid", index))
        return "NVML does not describe it";
    if (fact_number(facts, "gpu/%d/mig", index) == 1)
        return "MIG is on";
    if (fact_is(facts, "prohibited", "gpu/%d/compute_mode", index))
        return "its compute mode is Prohibited";
    if (text_starts_with(architecture, "sm_") &&
        strtod(architecture + strlen("sm_"), NULL) < OLDEST_ARCHITECTURE)
        return "it is older than sm_75";
    return NULL;
}

static struct burned_gpu *add_gpu(struct burn *burn, const struct facts *facts, int index)
{
    static const char *const copied[] = {"name",     "uuid",           "serial",   "pci",
                                         "recovery", "max_generation", "max_width"};
    struct burned_gpu *gpu = APPEND(burn->gpus, burn->count);
    gpu->index = index;
    gpu->place = -1;
    gpu->told = json_object();
    gpu->max_celsius = gpu->max_watts = NAN;
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        keep(gpu, copied[i], fact_text(facts, "gpu/%d/%s", index, copied[i]));
    keep(gpu, "card", gpu_is_card(facts, index) ? "1" : NULL);
    const char *fault = fact_text(facts, "gpu/%d/fault", index);
    AUTO_FREE char *lost = fault ? xformat("NVML says \"%s\"", fault) : NULL;
    keep(gpu, "lost", lost);
    keep(gpu, "obstacle", obstacle_of(facts, index));
    return gpu;
}

struct string_list burn_add_host(struct burn *burn, const char *host, const struct facts *facts)
{
    struct string_list uuids = {0};
    if (!burn->by_uuid)
        burn->by_uuid = json_object();
    for (int index = 0; index < gpu_count(facts); index++) {
        const char *uuid = fact_text(facts, "gpu/%d/uuid", index);
        if (!gpu_is_visible(facts, index))
            continue;
        const json_t *known = uuid ? json_object_get(burn->by_uuid, uuid) : NULL;
        struct burned_gpu *gpu =
            known ? &burn->gpus[json_integer_value(known)] : add_gpu(burn, facts, index);
        string_list_add(&gpu->hosts, host);
        if (known || !uuid)
            continue;
        json_object_set_new(burn->by_uuid, uuid, json_integer(gpu - burn->gpus));
        if (!*told_text(gpu, "obstacle") && !*told_text(gpu, "lost")) {
            gpu->place = (int)uuids.count;
            string_list_add(&uuids, uuid);
        }
    }
    return uuids;
}

static void keep_sample(struct burned_gpu *gpu, struct burn_sample sample)
{
    if (gpu->samples_heard++ % ((size_t)1 << gpu->thinned))
        return;
    if (gpu->sample_count == BURN_MAX_SAMPLES) {
        gpu->sample_count /= 2;
        gpu->thinned++;
        for (size_t i = 0; i < gpu->sample_count; i++)
            gpu->samples[i] = gpu->samples[2 * i];
    }
    gpu->samples[gpu->sample_count++] = sample;
}

static float next_figure(char **text)
{
    char *start = *text;
    float figure = strtof(start, text);
    return *text != start && isfinite(figure) ? figure : NAN;
}

static void hear_sample(struct burned_gpu *gpu, char *text)
{
    /* NVML's bits. */
    static const unsigned reasons_of[THROTTLE_COUNT] = {[THROTTLE_POWER_CAP] = 0x4,
                                                        [THROTTLE_THERMAL] = 0x20 | 0x40,
                                                        [THROTTLE_HARDWARE] = 0x8 | 0x40 | 0x80,
                                                        [THROTTLE_POWER_BRAKE] = 0x80,
                                                        [THROTTLE_CLOCK_SETTING] = 0x2};
    struct burn_sample sample;
    sample.seconds = next_figure(&text);
    sample.megahertz = next_figure(&text);
    sample.celsius = next_figure(&text);
    sample.watts = next_figure(&text);
    char *end;
    unsigned long reasons = strtoul(text, &end, 10);
    gpu->has_throttle_reasons |= end != text;
    for (size_t i = 0; i < THROTTLE_COUNT; i++)
        gpu->throttled[i] += (reasons & reasons_of[i]) != 0;
    gpu->max_celsius = fmax(gpu->max_celsius, sample.celsius);
    gpu->max_watts = fmax(gpu->max_watts, sample.watts);
    keep_sample(gpu, sample);
}

static struct burned_gpu *gpu_placed(struct burned_gpu *gpus, size_t count, const char *text)
{
    uint64_t place;
    for (size_t i = 0; i < count && text_to_number(text, INT32_MAX, &place); i++)
        if (gpus[i].place == (int)place)
            return &gpus[i];
    return NULL;
}

/* Takes the count off the front. A line that tells of wrong values counts for one at least. */
static double take_count(char **text)
{
    double count = strtod(*text, text);
    *text += strspn(*text, " ");
    return count >= 1 ? fmin(count, 1e15) : 1;
}

static void hear_wrong_copy(struct burned_gpu *sender, struct burned_gpu *gpus, size_t count,
                            char *text)
{
    double wrong = take_count(&text);
    struct burned_gpu *ends[] = {sender, gpu_placed(gpus, count, text)};
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
        ends[i]->wrong_between_peers += wrong;
        ends[i]->bad_peer_copies++;
    }
}

void burn_hear(struct burned_gpu *gpus, size_t count, const char *line)
{
    AUTO(string_list) fields = {0};
    text_split(line, "\t", &fields);
    struct burned_gpu *gpu = fields.count == 3 ? gpu_placed(gpus, count, fields.items[0]) : NULL;
    if (!gpu)
        return;
    AUTO_FREE char *key = untrusted_to_line(fields.items[1], MAX_TEXT);
    AUTO_FREE char *text = untrusted_to_line(fields.items[2], MAX_TEXT);
    char *value = text;
    uint64_t xid;
    if (strcmp(key, "sample") == 0) {
        hear_sample(gpu, value);
    } else if (strcmp(key, "wrong") == 0) {
        gpu->wrong += take_count(&value);
        keep(gpu, key, value);
    } else if (strcmp(key, "wrong_peer") == 0) {
        hear_wrong_copy(gpu, gpus, count, value);
    } else if (strcmp(key, "xid") == 0) {
        if (gpu->xid_count < BURN_MAX_XIDS && text_to_number(value, INT32_MAX, &xid))
            gpu->xids[gpu->xid_count++] = (int)xid;
    } else if (strcmp(key, "done") == 0) {
        AUTO_FREE char *part = xformat("done/%s", value);
        keep(gpu, part, "1");
    } else {
        keep(gpu, key, value);
    }
}

void burn_excuse(struct burned_gpu *gpus, size_t count, const char *key, const char *cause)
{
    AUTO_FREE char *text = untrusted_to_line(cause, MAX_TEXT);
    for (struct burned_gpu *gpu = gpus; gpu < gpus + count; gpu++)
        if (gpu->place >= 0 && !has_done(gpu, "load") && !*told_text(gpu, "failed"))
            keep(gpu, key, text);
}

void burn_release(struct burn *burn)
{
    for (struct burned_gpu *gpu = burn->gpus; gpu < burn->gpus + burn->count; gpu++) {
        string_list_release(&gpu->hosts);
        string_list_release(&gpu->faults);
        json_decref(gpu->told);
    }
    free(burn->gpus);
    json_decref(burn->by_uuid);
    *burn = (struct burn){0};
}
