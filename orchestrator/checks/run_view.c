#include "run_view.h"

#include <stdlib.h>

#include "common/text.h"
#include "hardware/settings.h"
#include "rank_settings.h"

static void set_named(struct facts *facts, const char *branch, const char *name, const char *value)
{
    json_t *copy = json_copy(json_object_get(facts->details, branch));
    if (copy)
        json_object_set_new(facts->details, branch, copy);
    AUTO_FREE char *path = xformat("%s/%s", branch, name);
    fact_set(facts, path, value);
}

/* Returns whether any of them concerns RDMA. */
static bool apply_settings(const struct host_check *host, const struct run *run,
                           struct facts *facts)
{
    AUTO(rank_settings) own = run_settings_of(host, run);
    AUTO_FREE char *origin = xformat("[env run %s]", run->name);
    bool sets_network = false;
    for (size_t i = 0; i < own.count; i++) {
        const char *name = own.items[i].name;
        set_named(facts, "env", name, own.items[i].value);
        set_named(facts, "env_from", name, origin);
        sets_network |= text_starts_with(name, "NCCL_IB_") || text_starts_with(name, "NCCL_NET") ||
                        text_starts_with(name, "NCCL_DMABUF_");
    }
    return sets_network;
}

struct run_view run_view_make(const struct check *check, const struct run *run)
{
    struct run_view view = {.check = *check,
                            .hosts = xcalloc(check->host_count, sizeof(*view.hosts)),
                            .facts = xcalloc(check->host_count, sizeof(*view.facts))};
    view.check.hosts = view.hosts;
    view.check.host_count = 0;
    FOR_EACH_HOST (host, check) {
        const struct checked_host *checked = host->checked;
        if (run && !run_uses_host(run, checked->name))
            continue;
        size_t at = view.check.host_count++;
        view.facts[at] = *checked->facts;
        view.facts[at].details = json_copy(checked->facts->details);
        view.hosts[at] = *checked;
        view.hosts[at].facts = &view.facts[at];
        if (run)
            view.sets_network |= apply_settings(host, run, &view.facts[at]);
    }
    return view;
}

void run_view_release(struct run_view *view)
{
    for (size_t i = 0; i < view->check.host_count; i++)
        json_decref(view->facts[i].details);
    free(view->facts);
    free(view->hosts);
}
