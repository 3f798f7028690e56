/* Looks at hosts that have no cluster file yet, and prints one. It leaves no file anywhere. */
#include <ctype.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "commands/pipeline.h"
#include "config/hostlist.h"
#include "model/json.h"
#include "report/starter.h"

#define PASSWORD_VARIABLE "CLUSTER_PASSWORD"

static bool has_password_variable(void)
{
    const char *password = getenv(PASSWORD_VARIABLE);
    return password && *password;
}

/* "@FILE" and "slurm" go into the file as they are, and stand for all its hosts. */
static bool is_source(const char *list)
{
    return *list == '@' || strcasecmp(list, "slurm") == 0;
}

static int keep_source(const struct invocation *invocation, const char *source,
                       struct string_list *entries, struct error *error)
{
    if (invocation->options.operands.count > 1 || option(invocation, OPTION_LIMIT) ||
        option(invocation, OPTION_EXCLUDE))
        return error_set(error, "@FILE and slurm take no other hosts, --limit or --exclude");
    if (strpbrk(source, "\r\n;#"))
        return error_set(error, "a cluster file cannot hold that path; rename the hostfile");
    string_list_add(entries, source);
    return 0;
}

static int read_hosts(struct invocation *invocation, struct string_list *entries,
                      struct error *error)
{
    AUTO_FREE char *list = string_list_join(&invocation->options.operands, ",");
    int result = is_source(list) ? keep_source(invocation, list, entries, error)
                                 : hostlist_expand(list, entries, error);
    if (result < 0)
        return -1;
    if (!entries->count)
        return error_set(error, "init needs hosts, as in \"init 'ubuntu@gpu[01-04]'\"");
    /* No stored cluster has this name, so none lends its keys or refuses the hosts. */
    AUTO_FREE char *path = xformat("init-%d.ini", (int)getpid());
    AUTO_FREE char *text = starter_hosts(entries);
    invocation->cluster = cluster_parse(path, text, strlen(text), error);
    const char *cause = invocation->cluster ? NULL : strstr(error->text, ": ");
    if (cause)
        error_format(error, "%s", cause + 2);
    if (!invocation->cluster)
        return -1;
    if (has_password_variable())
        invocation->cluster->password_env = xstrdup(PASSWORD_VARIABLE);
    return cluster_select(invocation->cluster, option(invocation, OPTION_LIMIT),
                          option(invocation, OPTION_EXCLUDE), error);
}

/* USER-FIRSTHOST, which differs between people on one cluster and between one person's clusters. */
static char *suggest_name(const struct host *first)
{
    const struct passwd *user = getpwuid(getuid());
    char *name = xformat("%.23s-%.40s", user ? user->pw_name : "my", first->name);
    for (char *next = name; *next; next++)
        if (!isalnum((unsigned char)*next))
            *next = next == name ? '_' : '-';
    return name;
}

static void print_file(struct invocation *invocation, const struct string_list *entries,
                       bool used_password)
{
    const struct operation *operation = &invocation->operation;
    AUTO_FREE struct checked_host *hosts = xcalloc(fleet_size(operation->fleet), sizeof(*hosts));
    AUTO(string_list) kept = {0};
    AUTO(string_list) silent = {0};
    bool has_source = is_source(entries->items[0]);
    AUTO_FREE char *name = suggest_name(fleet_node(operation->fleet, 0)->host);
    struct starter starter = {has_source ? entries : &kept,
                              hosts,
                              .silent = &silent,
                              .used_password = used_password,
                              .network_works = true,
                              .name = name};
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        const struct node *node = fleet_node(operation->fleet, i);
        if (!has_source)
            string_list_add(&kept, entries->items[node->host - operation->cluster->hosts]);
        starter.network_works &= !node->is_unfit;
        if (node_is_usable(node))
            hosts[starter.host_count++] = node_checked(node);
        else
            string_list_add(&silent, node->host->name);
    }
    if (starter.host_count) {
        AUTO_FREE char *file = starter_file(&starter);
        console_write(STDOUT_FILENO, STYLE_PLAIN, file, strlen(file));
        json_object_set_new(invocation->extra, "file", json_from_text(file));
    }
}

static int inspect(struct invocation *invocation, struct error *error)
{
    invocation->operation = (struct operation){
        .cluster = invocation->cluster,
        .state = state_open(option(invocation, OPTION_STATE_DIR), invocation->cluster, true, error),
        .findings = &invocation->findings,
        .dry_run = true,
    };
    return invocation->operation.state ? pipeline_run(invocation, PIPELINE_INFO, error) : -1;
}

int command_init(struct invocation *invocation, struct error *error)
{
    AUTO(string_list) entries = {0};
    bool has_password = has_password_variable() || option(invocation, OPTION_ASK_PASS);
    if (read_hosts(invocation, &entries, error) < 0 || inspect(invocation, error) < 0)
        return -1;
    print_file(invocation, &entries, has_password);
    return 0;
}
