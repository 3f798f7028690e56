#include "host_settings.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "message.h"
#include "names.h"
#include "paths.h"
#include "values.h"

enum {
    MAX_JUMPS = 8
};

static int append_jump(struct buffer *jumps, const char *text, struct error *error)
{
    struct host_entry entry;
    if (host_entry_parse(text, &entry, error) < 0)
        return -1;
    buffer_printf(jumps, "%s%s%s", jumps->size ? "," : "", entry.user, *entry.user ? "@" : "");
    /* ssh -J wants the brackets even without a port. */
    buffer_printf(jumps, strchr(entry.address, ':') ? "[%s]" : "%s", entry.address);
    if (entry.port)
        buffer_printf(jumps, ":%d", entry.port);
    return 0;
}

static int read_jump(const struct section *section, char **jump, struct error *error)
{
    const struct setting *setting = section_find(section, "jump");
    if (!setting)
        return 0;
    AUTO(string_list) hops = {0};
    AUTO(buffer) jumps = {0};
    text_split(setting->value, ",", &hops);
    if (hops.count == 0 || hops.count > MAX_JUMPS)
        return error_at(error, setting->line, "jump takes 1 to %d hosts, with commas between",
                        MAX_JUMPS);
    for (size_t i = 0; i < hops.count; i++)
        if (append_jump(&jumps, text_trim(hops.items[i]), error) < 0)
            return error_locate(error, setting->line);
    *jump = buffer_take(&jumps);
    return 0;
}

static int read_interface(const struct section *section, char **interface, struct error *error)
{
    const struct setting *setting = section_find(section, "interface");
    if (!setting)
        return 0;
    const char *slash = strchrnul(setting->value, '/');
    AUTO_FREE char *address = xstrndup(setting->value, (size_t)(slash - setting->value));
    struct in6_addr parsed;
    uint64_t bits = inet_pton(AF_INET, address, &parsed) == 1    ? 32
                    : inet_pton(AF_INET6, address, &parsed) == 1 ? 128
                                                                 : 0;
    if (!bits && !*slash)
        return read_name(section, "interface", NAME_INTERFACE, interface, error);
    uint64_t length;
    if (!bits || !*slash || !text_to_number(slash + 1, bits, &length) || strlen(slash + 1) > 3)
        return error_at(error, setting->line,
                        "interface cannot be %s; write a name such as bond0, or a subnet such as "
                        "10.0.0.0/24",
                        QUOTED(setting->value));
    *interface = xstrdup(setting->value);
    return 0;
}

static int refuse_misplaced_keys(const struct cluster *cluster, const struct section *section,
                                 struct error *error)
{
    static const char *const login_keys[] = {"user", "port",         "identity",
                                             "jump", "password_env", NULL};
    static const char *const key_keys[] = {"host_keys", "peer_keys", "install_keys", NULL};
    static const char *const transport_keys[] = {"transport", NULL};
    static const char *const lab_keys[] = {"rate", NULL};
    static const char without_ssh[] =
        "does not apply with transport = slurm, which uses no ssh; remove it";
    if (cluster->is_lab &&
        refuse_keys(section, transport_keys, "does not apply with [lab]; remove it", error) < 0)
        return -1;
    if (!cluster_has_logins(cluster) && (refuse_keys(section, login_keys, without_ssh, error) < 0 ||
                                         refuse_keys(section, key_keys, without_ssh, error) < 0))
        return -1;
    if (cluster->is_lab)
        return refuse_keys(section, login_keys,
                           "does not apply with [lab], which sets up its own logins; remove it",
                           error);
    return refuse_keys(section, lab_keys, "shapes only the hosts of a [lab]; remove it", error);
}

int host_settings_read(const struct cluster *cluster, const struct section *section,
                       struct host *settings, struct error *error)
{
    if (refuse_misplaced_keys(cluster, section, error) < 0 ||
        read_name(section, "user", NAME_USER, &settings->user, error) < 0 ||
        read_integer(section, "port", 1, UINT16_MAX, &settings->port, error) < 0 ||
        read_jump(section, &settings->jump, error) < 0 ||
        read_integer(section, "slots", 1, MAX_SLOTS, &settings->slots, error) < 0 ||
        read_interface(section, &settings->interface, error) < 0 ||
        read_name(section, "switch", NAME_SWITCH, &settings->switch_name, error) < 0 ||
        read_link_rate(section, "rate", &settings->lab_rate, error) < 0)
        return -1;
    const struct setting *identity = section_find(section, "identity");
    if (!identity)
        return 0;
    settings->identity = path_on_controller(identity, cluster->absolute_path, error);
    return settings->identity ? 0 : -1;
}

static void replace_text(char **text, const char *replacement)
{
    if (!replacement)
        return;
    free(*text);
    *text = xstrdup(replacement);
}

void host_settings_apply(struct host *host, const struct host *settings)
{
    replace_text(&host->user, settings->user);
    replace_text(&host->identity, settings->identity);
    replace_text(&host->jump, settings->jump);
    replace_text(&host->interface, settings->interface);
    replace_text(&host->switch_name, settings->switch_name);
    if (settings->port)
        host->port = settings->port;
    if (settings->slots)
        host->slots = settings->slots;
    if (settings->lab_rate)
        host->lab_rate = settings->lab_rate;
}

void host_release(struct host *host)
{
    free(host->name);
    free(host->address);
    free(host->user);
    free(host->identity);
    free(host->jump);
    free(host->interface);
    free(host->switch_name);
    string_list_release(&host->groups);
}
