/*
 * Who is in the cluster. A host is an address and a port: a later list that names it again adds it
 * to a group, and one list that names it twice is wrong.
 */
#include "load.h"

#include <stdlib.h>
#include <string.h>

#include "directory.h"
#include "host_mistakes.h"
#include "host_settings.h"
#include "hostfile.h"
#include "message.h"
#include "paths.h"
#include "values.h"

enum {
    MAX_LAB_HOSTS = 250,
};

/* Where a host's settings came from. */
struct origin {
    int line;
    const struct section *last_listed_in;
    const struct section *port_from; /* a group, or NULL */
    bool has_own_user;
    bool has_own_port;
};

struct builder {
    struct cluster *cluster;
    struct host defaults;
    struct origin *origins; /* one for each host */

    /* The list being read. */
    const struct section *section;
    size_t hosts_before;
    struct host_indexes *members; /* NULL outside a group */
};

static size_t add_host(struct builder *builder, const char *address, int port, int line)
{
    struct cluster *cluster = builder->cluster;
    size_t index = cluster->host_count;
    builder->origins = xgrow(builder->origins, index, sizeof(*builder->origins));
    builder->origins[index] = (struct origin){.line = line, .has_own_port = port != 0};
    struct host *host = APPEND(cluster->hosts, cluster->host_count);
    *host = (struct host){.name = xstrdup(address), .address = xstrdup(address)};
    host->is_unallocated = cluster->is_allocation && builder->members;
    host->selected = !host->is_unallocated;
    host_settings_apply(host, &builder->defaults);
    if (port)
        host->port = port;
    directory_add(cluster->directory, address, port, &index);
    return index;
}

static int effective_port(const struct host *host)
{
    return host->port ? host->port : DEFAULT_SSH_PORT;
}

static bool find_listed(const struct builder *builder, const struct host_entry *entry,
                        size_t *index)
{
    const struct cluster *cluster = builder->cluster;
    /* "a" is an earlier list's "a:2222", but the two side by side are two hosts. */
    if (directory_find(cluster->directory, entry, index))
        return entry->port || *index < builder->hosts_before ||
               !builder->origins[*index].has_own_port;
    return entry->port && name_table_find(&cluster->directory->endpoints, entry->address, index) &&
           effective_port(&cluster->hosts[*index]) == entry->port;
}

static int add_entry(struct builder *builder, const char *text, int slots, int line,
                     struct error *error)
{
    struct cluster *cluster = builder->cluster;
    struct host_entry entry;
    size_t index = 0;
    if (host_entry_parse(text, &entry, error) < 0)
        return -1;
    if (cluster->is_lab && (*entry.user || entry.port))
        return error_set(error, "the lab chooses users and ports; write %s", entry.address);
    if (!cluster_has_logins(cluster) && (*entry.user || entry.port))
        return error_set(error, "with transport = slurm a host is a node's name; write %s",
                         entry.address);

    if (!find_listed(builder, &entry, &index)) {
        bool is_ambiguous = !entry.port && builder->members &&
                            directory_is_shared(cluster->directory, entry.address);
        if (cluster->is_lab || is_ambiguous)
            return directory_refuse(cluster, entry.address, error);
        if (cluster->host_count == HOSTLIST_MAX_HOSTS)
            return error_set(error, "too many hosts; the limit is %d", HOSTLIST_MAX_HOSTS);
        index = add_host(builder, entry.address, entry.port, line);
    }
    struct host *host = &cluster->hosts[index];
    struct origin *origin = &builder->origins[index];
    if (origin->last_listed_in == builder->section)
        return error_set(error, "%s is in this list twice; keep one, and set slots for more ranks",
                         QUOTED(text));
    if (*entry.user && origin->has_own_user && strcmp(host->user, entry.user) != 0)
        return error_set(error, "%s is listed with the user %s before; give it one user",
                         QUOTED(text), host->user);

    host_settings_apply(host,
                        &(struct host){.user = *entry.user ? entry.user : NULL, .slots = slots});
    origin->has_own_user |= *entry.user != '\0';
    origin->has_own_port |= entry.port != 0;
    origin->last_listed_in = builder->section;
    if (builder->members)
        *APPEND(builder->members->items, builder->members->count) = index;
    return 0;
}

/* Line by line, so that an error names the line that it is on. */
static int add_written(struct builder *builder, const char *list, int first_line, bool is_typed,
                       struct error *error)
{
    AUTO(string_list) entries = {0};
    AUTO_FREE char *lines = xstrdup(list);
    struct cluster *cluster = builder->cluster;
    int line = first_line;
    for (char *rest = lines; rest; line++) {
        size_t next = entries.count;
        const char *text = strsep(&rest, "\n");
        if (hostlist_expand(text, &entries, error) < 0)
            return error_locate(error, line);
        bool is_only_host = !rest && entries.count == 1 && !cluster->host_count;
        if ((is_typed && refuse_typed_list(text, is_only_host, error) < 0) ||
            directory_count_mentions(cluster->directory, entries.count - next, error) < 0)
            return error_locate(error, line);
        for (; next < entries.count; next++)
            if (add_entry(builder, entries.items[next], 0, line, error) < 0)
                return error_locate(error, line);
    }
    if (entries.count == 0)
        return error_at(error, first_line,
                        "the host list is empty; name a host, or a range such as gpu[01-04]");
    return 0;
}

static int add_from_file(struct builder *builder, const struct setting *setting,
                         struct error *error)
{
    AUTO(hostfile) hostfile = {0};
    struct setting named = {setting->key, setting->value + 1, setting->line};
    AUTO_FREE char *path = path_on_controller(&named, builder->cluster->absolute_path, error);
    if (!path)
        return -1;
    if (hostfile_read(path, &hostfile, error) < 0 ||
        directory_count_mentions(builder->cluster->directory, hostfile.count, error) < 0)
        return error_locate(error, setting->line);
    for (size_t i = 0; i < hostfile.count; i++) {
        const struct hostfile_entry *entry = &hostfile.entries[i];
        if (add_entry(builder, entry->text, entry->slots, setting->line, error) < 0)
            return error_at(error, setting->line, "%s:%d: %s", path, entry->line, error->text);
    }
    return 0;
}

/* Outside an allocation the file still loads, for the commands that contact no host. */
static int add_allocation(struct builder *builder, int line, struct error *error)
{
    const char *nodes = getenv("SLURM_JOB_NODELIST");
    builder->cluster->is_allocation = true;
    if (nodes && *nodes && add_written(builder, nodes, line, false, error) < 0)
        return error_set(error, "%s (in SLURM_JOB_NODELIST)", error->text);
    return 0;
}

static int add_list(struct builder *builder, const struct section *section,
                    struct host_indexes *members, struct error *error)
{
    const struct setting *setting = section_find(section, "hosts");
    builder->section = section;
    builder->hosts_before = builder->cluster->host_count;
    builder->members = members;
    if (*setting->value == '@')
        return add_from_file(builder, setting, error);
    if (!members && strcasecmp(setting->value, "slurm") == 0)
        return add_allocation(builder, setting->line, error);
    return add_written(builder, setting->value, setting->line, true, error);
}

static int apply_group(struct builder *builder, const struct host *settings, size_t index,
                       struct error *error)
{
    const struct section *section = builder->section;
    struct host *host = &builder->cluster->hosts[index];
    struct origin *origin = &builder->origins[index];
    struct host overrides = *settings;
    if (origin->has_own_user)
        overrides.user = NULL;
    if (origin->has_own_port)
        overrides.port = 0;
    if (overrides.port) {
        /* Two machines behind one address were meant; "the later wins" would lose one. */
        if (origin->port_from && host->port != overrides.port)
            return error_at(error, section_find(section, "port")->line,
                            "[group %s] gives %s another port; for two hosts at one address, write "
                            "each as ADDRESS:PORT",
                            origin->port_from->label, host->address);
        origin->port_from = section;
    }
    host_settings_apply(host, &overrides);
    string_list_add(&host->groups, section->label);
    return 0;
}

static int add_group(struct builder *builder, const struct section *section, struct error *error)
{
    struct host_directory *directory = builder->cluster->directory;
    if (!section_find(section, "hosts"))
        return error_at(error, section->line, "[group %s] has no hosts; add \"hosts = NAME...\"",
                        section->label);
    struct host_indexes members = {0};
    AUTO(host) settings = {0};
    int result = host_settings_read(builder->cluster, section, &settings, error);
    if (result == 0)
        result = add_list(builder, section, &members, error);
    for (size_t i = 0; i < members.count && result == 0; i++)
        result = apply_group(builder, &settings, members.items[i], error);

    size_t index = directory->group_count;
    name_table_add(&directory->group_names, section->label, &index);
    *APPEND(directory->groups, directory->group_count) =
        (struct group){xstrdup(section->label), members};
    return result;
}

static int add_lab_hosts(struct builder *builder, const struct document *document,
                         struct error *error)
{
    static const char *const replaced_keys[] = {"hosts", NULL};
    const struct section *lab = &document->sections[SECTION_LAB];
    int count = 0;
    if (refuse_keys(&document->sections[SECTION_CLUSTER], replaced_keys,
                    "in [cluster] cannot be combined with [lab]; remove one of them", error) < 0 ||
        read_integer(lab, "hosts", 1, MAX_LAB_HOSTS, &count, error) < 0)
        return -1;
    if (!count)
        return error_at(error, lab->line, "[lab] has no hosts; add a count, such as \"hosts = 4\"");
    for (int number = 1; number <= count; number++) {
        AUTO_FREE char *name = xformat("lab%d", number);
        add_host(builder, name, 0, lab->line);
    }
    return 0;
}

/* Only now is every port known, and with it which names need one. */
static int name_hosts(struct builder *builder, struct error *error)
{
    struct cluster *cluster = builder->cluster;
    for (size_t i = 0; i < cluster->host_count; i++) {
        struct host *host = &cluster->hosts[i];
        size_t index = i;
        if (!directory_add(cluster->directory, host->address, effective_port(host), &index) &&
            index != i)
            return error_at(error, builder->origins[index > i ? index : i].line,
                            "%s is listed twice with port %d; keep one", host->address,
                            effective_port(host));
        if (directory_is_shared(cluster->directory, host->address)) {
            free(host->name);
            host->name = host_entry_endpoint(host->address, host->port);
        }
    }
    return 0;
}

static int build(struct builder *builder, const struct document *document, struct error *error)
{
    struct cluster *cluster = builder->cluster;
    const struct section *main_section = &document->sections[SECTION_CLUSTER];
    for (size_t i = 0; i < SINGLE_SECTION_COUNT; i++)
        if (host_settings_read(cluster, &document->sections[i], &builder->defaults, error) < 0)
            return -1;
    if (cluster->is_lab && add_lab_hosts(builder, document, error) < 0)
        return -1;
    if (section_find(main_section, "hosts") && add_list(builder, main_section, NULL, error) < 0)
        return -1;
    for (size_t i = 0; i < document->section_count; i++)
        if (document->sections[i].kind == SECTION_GROUP &&
            add_group(builder, &document->sections[i], error) < 0)
            return -1;
    if (cluster->host_count == 0 && !cluster->is_allocation)
        return error_at(error, main_section->line ? main_section->line : 1,
                        "there are no hosts; add \"hosts = NAME...\" to [cluster]");
    return name_hosts(builder, error);
}

int load_hosts(struct cluster *cluster, const struct document *document, struct error *error)
{
    struct builder builder = {.cluster = cluster};
    cluster->directory = directory_create();
    int result = build(&builder, document, error);
    host_release(&builder.defaults);
    free(builder.origins);
    return result;
}
