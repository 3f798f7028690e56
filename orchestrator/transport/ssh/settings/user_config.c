#include "user_config.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "../remarks.h"
#include "base/child.h"
#include "base/memory_file.h"
#include "common/files.h"
#include "common/name_table.h"
#include "config_scan.h"
#include "transport/ssh.h"

static const char system_config[] = "/etc/ssh/ssh_config";

/* One run of `ssh -G`. */
struct query {
    struct capture *capture; /* while it runs */
    bool succeeded;
    char *text;
    struct waitlist waiting;
};

struct user_config {
    struct uv_loop_s *loop;
    struct children *children;
    const struct local_user *local;
    const char *ssh_program;
    double timeout_seconds;
    struct config_scan *scan;
    char *file; /* for -F, or NULL */
    int file_fd;
    struct name_table queries;
};

/* ssh would look in the passwd entry's home, and -F alone would drop the system's file. */
static void redirect_to_home(struct user_config *config)
{
    AUTO_FREE char *text = xformat("Include ~/.ssh/config\nInclude %s\n", system_config);
    config->file_fd = memory_file_create(text, strlen(text));
    config->file = descriptor_path(config->file_fd);
}

struct user_config *user_config_create(struct uv_loop_s *loop, struct children *children,
                                       const struct local_user *local, const char *ssh_program,
                                       double timeout_seconds)
{
    struct user_config *config = xcalloc(1, sizeof(*config));
    *config = (struct user_config){
        .loop = loop,
        .children = children,
        .local = local,
        .ssh_program = ssh_program,
        .timeout_seconds = timeout_seconds,
        .scan = config_scan_create(local->home),
        .file_fd = -1,
    };
    if (local->ignores_setup || !ssh_program) {
        config->file = xstrdup("/dev/null");
        return config;
    }
    AUTO_FREE char *path = xformat("%s/.ssh/config", local->home);
    config_scan_add(config->scan, path);
    config_scan_add(config->scan, system_config);
    if (strcmp(local->home, local->account_home) != 0)
        redirect_to_home(config);
    return config;
}

void user_config_begin_command(const struct user_config *config, const struct stream_target *target,
                               struct string_list *arguments)
{
    string_list_add(arguments, config->ssh_program);
    if (config->file)
        string_list_addf(arguments, "-F%s", config->file);
    if (target->user) {
        string_list_add(arguments, "-l");
        string_list_add(arguments, target->user);
    }
    if (target->port)
        string_list_addf(arguments, "-p%d", target->port);
}

static void on_query_finished(void *context, bool succeeded, const char *text)
{
    struct query *query = context;
    query->capture = NULL;
    query->succeeded = succeeded;
    query->text = succeeded ? xstrdup(text) : printable_copy(text, strcspn(text, "\n"));
    waitlist_wake(&query->waiting);
}

static struct query *start_query(struct user_config *config, const struct stream_target *target)
{
    struct query *query = xcalloc(1, sizeof(*query));
    AUTO(string_list) arguments = {0};
    user_config_begin_command(config, target, &arguments);
    string_list_add(&arguments, "-G");
    /* The target's jump wins, and the jump hosts of a file that it replaces are not checked. */
    if (target->jump)
        string_list_add(&arguments, "-oProxyCommand=none");
    string_list_add(&arguments, "--");
    string_list_add(&arguments, target->address);
    struct capture_options options = {
        .arguments = &arguments,
        .input = "",
        .timeout_seconds = config->timeout_seconds,
        .finished = on_query_finished,
        .context = query,
    };
    query->capture = capture_start(config->loop, config->children, &options);
    return query;
}

enum progress user_config_resolve(struct user_config *config, const struct stream_target *target,
                                  struct waiter *waiter, struct settings *settings,
                                  struct error *error)
{
    AUTO(buffer) signature = {0};
    enum config_reach reach = config_scan_match(config->scan, target->address, &signature);
    struct query *query = NULL;
    if (reach != CONFIG_NONE) {
        buffer_printf(&signature, " %d %d %s %s", target->port, target->jump != NULL,
                      target->user ? target->user : "", reach == CONFIG_OWN ? target->address : "");
        query = name_table_get(&config->queries, signature.data);
        if (!query) {
            query = start_query(config, target);
            name_table_put(&config->queries, signature.data, query);
        }
    }
    if (query && query->capture) {
        waiter_join(waiter, &query->waiting);
        return PROGRESS_WAITING;
    }
    const char *dump = query && query->succeeded ? query->text : "";
    settings_init(settings, target, config->local, dump, reach == CONFIG_SHARED);
    if (!query || query->succeeded)
        return PROGRESS_DONE;
    error_format(error, "ssh rejects its configuration: %s", query->text);
    return PROGRESS_FAILED;
}

static void destroy_query(void *value)
{
    struct query *query = value;
    capture_cancel(query->capture);
    free(query->text);
    free(query);
}

void user_config_destroy(struct user_config *config)
{
    if (!config)
        return;
    name_table_release(&config->queries, destroy_query);
    config_scan_destroy(config->scan);
    descriptor_close(&config->file_fd);
    free(config->file);
    free(config);
}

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
    AUTO(settings) settings = {0};
    if (target->user && target->port)
        settings_init(&settings, target, &describer->local, "", false);
    else
        resolve(describer, target, &settings);
    *user = xstrdup(settings.user);
    *port = settings.port;
}

void ssh_config_quote(struct buffer *out, const char *text, bool takes_tokens)
{
    buffer_append_char(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_append_char(out, '\\');
        else if (*text == '%' && takes_tokens)
            buffer_append_char(out, '%');
        buffer_append_char(out, *text);
    }
    buffer_append_char(out, '"');
}
