#include "transport/ssh.h"

#include <stdlib.h>
#include <uv.h>

#include "common/files.h"
#include "settings/user_config.h"

struct ssh_describer {
    uv_loop_t loop;
    struct local_user local;
    char *ssh_program;
    struct children *children;
    struct user_config *config;
};

struct ssh_describer *ssh_describer_create(bool ignore_user_setup, double timeout_seconds,
                                           struct error *error)
{
    struct ssh_describer *describer = xcalloc(1, sizeof(*describer));
    int failure = uv_loop_init(&describer->loop);
    if (failure) {
        error_format(error, "cannot start the event loop: %s", uv_strerror(failure));
        free(describer);
        return NULL;
    }
    local_user_init(&describer->local, ignore_user_setup);
    describer->ssh_program = program_find_on_path("ssh", "");
    describer->children = children_create(&describer->loop);
    describer->config = user_config_create(&describer->loop, describer->children, &describer->local,
                                           describer->ssh_program, timeout_seconds);
    return describer;
}

void ssh_describer_destroy(struct ssh_describer *describer)
{
    if (!describer)
        return;
    user_config_destroy(describer->config);
    children_destroy(describer->children);
    uv_run(&describer->loop, UV_RUN_DEFAULT);
    uv_loop_close(&describer->loop);
    local_user_release(&describer->local);
    free(describer->ssh_program);
    free(describer);
}

static void resolve(struct ssh_describer *describer, const struct stream_target *target,
                    struct settings *settings)
{
    struct alarm *hold = alarm_create_hold(&describer->loop);
    struct waiter waiter = {.alarm = alarm_create(&describer->loop, NULL, NULL)};
    struct error ignored; /* a login reports it */
    while (user_config_resolve(describer->config, target, &waiter, settings, &ignored) ==
           PROGRESS_WAITING)
        uv_run(&describer->loop, UV_RUN_ONCE);
    alarm_destroy(waiter.alarm);
    alarm_destroy(hold);
    uv_run(&describer->loop, UV_RUN_NOWAIT);
}

void ssh_describe(struct ssh_describer *describer, const struct stream_target *target, char **user,
                  int *port)
{
    struct settings settings;
    if (target->user && target->port)
        settings_init(&settings, target, &describer->local, "", false);
    else
        resolve(describer, target, &settings);
    *user = xstrdup(settings.user);
    *port = settings.port;
    settings_release(&settings);
}
