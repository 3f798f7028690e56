#include <math.h>
#include <string.h>

#include "common/text.h"
#include "model/json_values.h"
#include "private.h"

static json_t *text_or_null(const char *text)
{
    return *text ? json_string(text) : json_null();
}

static json_t *whole(double figure)
{
    return fabs(figure) < 1e18 ? json_integer(llround(figure)) : json_null();
}

static void add_speeds(json_t *object, const struct burned_gpu *gpu)
{
    json_t *peers = json_object();
    json_t *published = json_object();
    for (enum burn_speed speed = 0; speed < SPEED_COUNT; speed++) {
        const char *name = burn_speed_name(speed);
        json_object_set_new(object, name, json_from_figure(speed_of(gpu, speed)));
        if (!isnan(gpu->peers[speed]))
            json_object_set_new(peers, name, json_real(gpu->peers[speed]));
        if (!isnan(published_speed(gpu, speed)))
            json_object_set_new(published, name, json_real(published_speed(gpu, speed)));
    }
    json_object_set_new(object, "peers", peers);
    json_object_set_new(object, "published", published);
}

static json_t *throttled_to_json(const struct burned_gpu *gpu)
{
    static const char *const names[THROTTLE_COUNT] = {"power_cap", "thermal", "hardware",
                                                      "power_brake", "clock_setting"};
    json_t *shares = json_object();
    for (size_t i = 0; i < THROTTLE_COUNT; i++)
        if (gpu->throttled[i])
            json_object_set_new(
                shares, names[i],
                json_real(ceil(100.0 * (double)gpu->throttled[i] / (double)gpu->samples_heard) /
                          100));
    return shares;
}

static json_t *counters_to_json(const struct burned_gpu *gpu)
{
    json_t *counters = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (gpu->told, key, value) {
        if (!text_starts_with(key, "before/"))
            continue;
        const char *name = key + strlen("before/");
        json_object_set_new(counters, name,
                            json_pack("[o, o]", whole(told_number(gpu, "%s", key)),
                                      whole(told_number(gpu, "after/%s", name))));
    }
    return counters;
}

static json_t *samples_to_json(const struct burned_gpu *gpu)
{
    json_t *samples = json_pack("{s:[], s:[], s:[], s:[]}", "seconds", "mhz", "celsius", "watts");
    for (const struct burn_sample *at = gpu->samples; at < gpu->samples + gpu->sample_count; at++) {
        json_array_append_new(json_object_get(samples, "seconds"),
                              json_from_figure(round(10.0 * at->seconds) / 10));
        json_array_append_new(json_object_get(samples, "mhz"), whole(at->megahertz));
        json_array_append_new(json_object_get(samples, "celsius"), whole(at->celsius));
        json_array_append_new(json_object_get(samples, "watts"), whole(at->watts));
    }
    return samples;
}

static json_t *gpu_to_json(const struct burned_gpu *gpu)
{
    static const char *const texts[] = {"name", "uuid", "serial", "pci"};
    static const char *const actions[] = {"", "inspect", "cool", "reset", "return"};
    json_t *object =
        json_pack("{s:o, s:i}", "host", json_from_text(gpu->hosts.items[0]), "index", gpu->index);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_object_set_new(object, texts[i], text_or_null(told_text(gpu, texts[i])));
    struct string_list others = {gpu->hosts.items + 1, gpu->hosts.count - 1};
    json_object_update_new(
        object, json_pack("{s:o, s:s, s:o, s:o}", "shared_with", json_from_list(&others), "verdict",
                          outcome_name(gpu->outcome), "action", text_or_null(actions[gpu->action]),
                          "faults", json_from_list(&gpu->faults)));
    add_speeds(object, gpu);
    bool is_counted = gpu->wrong > 0 || has_done(gpu, "load");
    json_object_set_new(object, "wrong", whole(is_counted ? gpu->wrong : NAN));
    json_object_set_new(object, "memory_tested",
                        whole(has_done(gpu, "load") ? told_number(gpu, "tested") : NAN));
    json_object_set_new(object, "max_celsius", whole(gpu->max_celsius));
    json_object_set_new(object, "max_watts", whole(gpu->max_watts));
    json_object_set_new(object, "limit_watts", whole(told_number(gpu, "limit_watts")));
    json_object_set_new(object, "throttled", throttled_to_json(gpu));
    json_object_set_new(object, "counters", counters_to_json(gpu));
    json_t *xids = json_array();
    for (size_t i = 0; i < gpu->xid_count; i++)
        json_array_append_new(xids, json_integer(gpu->xids[i]));
    json_object_set_new(object, "xids", xids);
    json_object_set_new(object, "samples", samples_to_json(gpu));
    return object;
}

json_t *burn_to_json(const struct burn *burn)
{
    json_t *gpus = json_array();
    for (size_t i = 0; i < burn->count; i++)
        json_array_append_new(gpus, gpu_to_json(&burn->gpus[i]));
    return gpus;
}
