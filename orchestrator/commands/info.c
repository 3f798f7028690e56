/* One page on the cluster: what equal hosts share is said once, and what differs is marked. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "commands/commands.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "common/units.h"
#include "model/host_groups.h"
#include "model/json.h"
#include "report/overview.h"

enum {
    LABEL_WIDTH = 11,
    MAX_VARIANTS = 5,
    MAX_TOPOLOGIES = 2,
};

struct shown_host {
    struct checked_host checked;
    const char *prefix;
    json_t *json;
};

struct page {
    struct shown_host *hosts;
    size_t count;
    bool shows_all;
    json_t *differences;
};

/* "(15 hosts)" for a majority, else their names. */
static char *owners_of(const struct host_groups *census, size_t index)
{
    const struct string_list *hosts = &census->groups[index].hosts;
    if (census->count == 1)
        return xstrdup("");
    if (index == 0 && !host_groups_is_tied(census))
        return xformat("(%zu hosts)", hosts->count);
    char *names = hostlist_fold(hosts);
    char *text = xformat("(%s)", names);
    free(names);
    return text;
}

static void print_variant(const char *label, const struct host_groups *census, size_t index)
{
    bool is_odd = index > 0 || host_groups_is_tied(census);
    char *owners = owners_of(census, index);
    struct string_list lines = {0};
    text_split(census->groups[index].value, "\n", &lines);
    for (size_t i = 0; i < lines.count; i++)
        console_print(STDOUT_FILENO, is_odd ? STYLE_WARNING : STYLE_PLAIN, "%-*s%c %s%s%s\n",
                      LABEL_WIDTH, index || i ? "" : label, is_odd && !i ? '!' : ' ',
                      lines.items[i], *owners && !i ? "  " : "", i ? "" : owners);
    string_list_release(&lines);
    free(owners);
}

/* Releases the census. */
static void print_topic(struct page *page, const char *key, const char *label,
                        struct host_groups *census, size_t most)
{
    size_t shown = page->shows_all || census->count < most ? census->count : most;
    for (size_t i = 0; i < shown; i++)
        print_variant(label, census, i);
    if (shown < census->count)
        console_print(STDOUT_FILENO, STYLE_WARNING, "%-*s! and %zu more, which -v shows\n",
                      LABEL_WIDTH, "", census->count - shown);
    if (census->count > 1)
        json_array_append_new(page->differences, json_string(key));
    host_groups_release(census);
}

static void show_topic(struct page *page, const struct overview_topic *topic)
{
    struct host_groups census = {0};
    for (size_t i = 0; i < page->count; i++) {
        const struct shown_host *host = &page->hosts[i];
        char *text = topic->describe(&host->checked, host->prefix);
        json_object_set_new(json_object_get(host->json, "summary"), topic->key,
                            text ? json_from_text(text) : json_null());
        host_groups_add(&census, text && *text ? text : "unknown", host->checked.name);
        free(text);
    }
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s", topic->starts_section ? "\n" : "");
    print_topic(page, topic->key, topic->label, &census, MAX_VARIANTS);
}

static void show_transport(struct page *page, const struct overview_transport *transport)
{
    static const char *const words[] = {"no", "yes", "unknown"};
    struct host_groups census = {0};
    for (size_t i = 0; i < page->count; i++) {
        const struct shown_host *host = &page->hosts[i];
        struct buffer detail = {0};
        enum availability answer = transport->judge(host->checked.facts, &detail);
        json_object_set_new(json_object_get(host->json, "available"), transport->key,
                            answer == AVAILABLE_UNKNOWN ? json_null() : json_boolean(answer));
        host_groups_adopt(
            &census,
            xformat("%s%s%s", words[answer], detail.size ? ": " : "", buffer_text(&detail)),
            host->checked.name);
        buffer_release(&detail);
    }
    print_topic(page, transport->key, transport->label, &census, MAX_VARIANTS);
}

static void show_topology(struct page *page)
{
    struct host_groups census = {0};
    for (size_t i = 0; i < page->count; i++) {
        char *matrix = overview_topology(page->hosts[i].checked.facts);
        if (matrix)
            json_object_set_new(json_object_get(page->hosts[i].json, "summary"), "topology",
                                json_from_text(matrix));
        host_groups_adopt(&census, matrix, page->hosts[i].checked.name);
    }
    if (!census.count)
        return;
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n");
    print_topic(page, "topology", "Topology", &census, MAX_TOPOLOGIES);
    console_print(STDOUT_FILENO, STYLE_FAINT,
                  "%*s  NV: NVLink. PIX: one PCIe switch. PXB: several. PHB: one root complex.\n"
                  "%*s  NODE: one NUMA node. SYS: across NUMA nodes.\n",
                  LABEL_WIDTH, "", LABEL_WIDTH, "");
}

static void print_page(struct page *page, const struct operation *operation)
{
    struct string_list names = {0};
    for (size_t i = 0; i < page->count; i++)
        string_list_add(&names, page->hosts[i].checked.name);
    char *folded = hostlist_fold(&names);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s: %zu host%s, %s\n", operation->cluster->name,
                  page->count, plural(page->count), folded);
    free(folded);
    string_list_release(&names);
    for (size_t i = 0; i < overview_topic_count; i++)
        show_topic(page, &overview_topics[i]);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n");
    for (size_t i = 0; i < overview_transport_count; i++)
        show_transport(page, &overview_transports[i]);
    show_topology(page);
    if (json_array_size(page->differences))
        console_print(STDOUT_FILENO, STYLE_FAINT,
                      "\n! marks hosts that differ; `check` says whether that matters.\n");
}

static void add_host(struct page *page, struct invocation *invocation, struct node *node)
{
    fact_forget(&node->facts, "nccl/variables");
    fact_forget(&node->facts, "env_inherited");

    json_t *json = invocation_host_json(invocation, node->index);
    json_object_set_new(json, "summary", json_object());
    json_object_set_new(json, "available", json_object());
    json_object_set_new(json, "facts", json_from_facts(&node->facts));
    page->hosts[page->count++] = (struct shown_host){
        operation_checked_host(&invocation->operation, node), node->prefix, json};
}

int command_info(struct invocation *invocation, struct error *error)
{
    if (invocation_open_state(invocation, error) < 0 || invocation_inspect(invocation, error) < 0)
        return -1;
    const struct fleet *fleet = invocation->operation.fleet;
    struct page page = {.hosts = xcalloc(fleet_size(fleet), sizeof(*page.hosts)),
                        .shows_all = option(invocation, OPTION_VERBOSE),
                        .differences = json_array()};
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (node_is_usable(fleet_node(fleet, i)))
            add_host(&page, invocation, fleet_node(fleet, i));
    if (page.count)
        print_page(&page, &invocation->operation);
    json_object_set_new(invocation->extra, "differences", page.differences);
    free(page.hosts);
    return 0;
}
