/* One page on the hosts: what equal hosts share is said once, and what differs is marked. */
#include "common/text.h"
#include "model/host_groups.h"
#include "model/json.h"
#include "report/describe.h"
#include "report/overview.h"
#include "text.h"

enum {
    LABEL_WIDTH = 11,
    MAX_VARIANTS = 5,
    MAX_TOPOLOGIES = 2,
};

struct page {
    const struct shown_host *hosts;
    size_t count;
    bool shows_all;
    json_t *differences;
};

/* "  (15 hosts)" for a majority, else their names. */
static char *hosts_with(const struct host_groups *variants, size_t index)
{
    const struct string_list *hosts = &variants->groups[index].hosts;
    if (variants->count == 1)
        return xstrdup("");
    if (index == 0 && !host_groups_is_tied(variants))
        return xformat("  (%zu hosts)", hosts->count);
    AUTO_FREE char *names = hostlist_fold(hosts);
    return xformat("  (%s)", names);
}

/* A matrix is not wrapped. */
static void print_variant(const char *label, const struct host_groups *variants, size_t index,
                          bool is_matrix)
{
    bool is_odd = index > 0 || host_groups_is_tied(variants);
    enum style style = is_odd ? STYLE_WARNING : STYLE_PLAIN;
    AUTO_FREE char *hosts = hosts_with(variants, index);
    AUTO(string_list) lines = {0};
    text_split(variants->groups[index].value, "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_FREE char *start =
            xformat("%-*s%c", LABEL_WIDTH, index || i ? "" : label, is_odd && !i ? '!' : ' ');
        if (is_matrix)
            console_print(STDOUT_FILENO, style, "%s %s%s\n", start, lines.items[i], i ? "" : hosts);
        else
            print_field(style, 0, start, "%s%s", lines.items[i], i ? "" : hosts);
    }
}

static void print_topic(struct page *page, const char *key, const char *label,
                        const struct host_groups *variants, bool is_matrix)
{
    size_t most = is_matrix ? MAX_TOPOLOGIES : MAX_VARIANTS;
    size_t shown = page->shows_all || variants->count < most ? variants->count : most;
    for (size_t i = 0; i < shown; i++)
        print_variant(label, variants, i, is_matrix);
    if (shown < variants->count)
        console_print(STDOUT_FILENO, STYLE_WARNING, "%-*s! and %zu more, which -v shows\n",
                      LABEL_WIDTH, "", variants->count - shown);
    if (variants->count > 1)
        json_array_append_new(page->differences, json_string(key));
}

static void show_topic(struct page *page, const struct overview_topic *topic)
{
    AUTO(host_groups) variants = {0};
    for (size_t i = 0; i < page->count; i++) {
        const struct shown_host *host = &page->hosts[i];
        AUTO_FREE char *text = topic->describe(&host->checked, host->prefix);
        json_object_set_new(member_ensure(host->json, "summary", json_object), topic->key,
                            text ? json_from_text(text) : json_null());
        host_groups_add(&variants, text && *text ? text : "unknown", host->checked.name);
    }
    SAY("%s", topic->starts_section ? "\n" : "");
    print_topic(page, topic->key, topic->label, &variants, false);
}

static void show_transport(struct page *page, const struct overview_transport *transport)
{
    static const char *const words[] = {"no", "yes", "unknown"};
    AUTO(host_groups) variants = {0};
    for (size_t i = 0; i < page->count; i++) {
        const struct shown_host *host = &page->hosts[i];
        AUTO(buffer) detail = {0};
        enum availability answer = transport->check(host->checked.facts, &detail);
        json_object_set_new(member_ensure(host->json, "available", json_object), transport->key,
                            answer == AVAILABLE_UNKNOWN ? json_null() : json_boolean(answer));
        host_groups_adopt(
            &variants,
            xformat("%s%s%s", words[answer], detail.size ? ": " : "", buffer_text(&detail)),
            host->checked.name);
    }
    print_topic(page, transport->key, transport->label, &variants, false);
}

static void show_topology(struct page *page)
{
    AUTO(host_groups) variants = {0};
    for (size_t i = 0; i < page->count; i++) {
        char *matrix = overview_topology(page->hosts[i].checked.facts);
        if (matrix)
            json_object_set_new(json_object_get(page->hosts[i].json, "summary"), "topology",
                                json_from_text(matrix));
        host_groups_adopt(&variants, matrix, page->hosts[i].checked.name);
    }
    if (!variants.count)
        return;
    SAY("\n");
    print_topic(page, "topology", "Topology", &variants, true);
    print_field(STYLE_FAINT, LABEL_WIDTH + 1, "",
                "NV: NVLink. PIX: one PCIe switch. PXB: several. PHB: one root complex. NODE: one "
                "NUMA node. SYS: across NUMA nodes.");
}

json_t *show_hosts(const char *cluster_name, const struct shown_host *hosts, size_t count,
                   bool shows_all)
{
    struct page page = {hosts, count, shows_all, json_array()};
    if (!count)
        return page.differences;
    AUTO(string_list) names = {0};
    for (size_t i = 0; i < count; i++)
        string_list_add(&names, hosts[i].checked.name);
    AUTO_FREE char *folded = hostlist_fold(&names);
    print_gap(STDOUT_FILENO);
    SAY("%s: %zu host%s, %s\n", cluster_name, count, plural(count), folded);
    for (size_t i = 0; i < overview_topic_count; i++)
        show_topic(&page, &overview_topics[i]);
    SAY("\n");
    for (size_t i = 0; i < overview_transport_count; i++)
        show_transport(&page, &overview_transports[i]);
    show_topology(&page);
    if (json_array_size(page.differences))
        console_print(STDOUT_FILENO, STYLE_FAINT,
                      "\n! marks hosts that differ; `check` says whether that matters.\n");
    return page.differences;
}
