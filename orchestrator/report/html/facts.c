/* The hosts' facts: a line for each value, with the hosts that have it. */
#include <string.h>

#include "common/secrets.h"
#include "parts.h"
#include "report/traits.h"

enum {
    MOST_VALUES = 6,
    MOST_FACTS = 4000,
};

static void flatten(json_t *tree, const char *path, json_t *texts)
{
    const char *name;
    json_t *value;
    json_object_foreach (tree, name, value) {
        AUTO_FREE char *below = xformat("%s%s%s", path, *path ? "/" : "", name);
        if (json_is_object(value))
            flatten(value, below, texts);
        else
            json_object_set(texts, below, value);
    }
}

static void put_value(struct buffer *out, const char *label, json_t *values, const char *value,
                      size_t host_count, bool is_odd)
{
    size_t count = json_array_size(json_object_get(values, value));
    AUTO_FREE char *hosts =
        count == host_count && count > 2 ? xformat("all %zu", count) : member_hosts(values, value);
    const char *leaf = strrchr(label, '/');
    AUTO_FREE char *masked = secret_mask_value(leaf ? leaf + 1 : label, value);
    markup(out, is_odd ? "<tr class=\"warning\"><td>{}<td>{}<td>{}\n" : "<tr><td>{}<td>{}<td>{}\n",
           label, masked, hosts);
}

/* With `marks_odd`, values that fewer hosts have than the commonest stand out. */
static void put_fact(struct buffer *out, const char *label, json_t *values, size_t host_count,
                     bool marks_odd)
{
    const char *commonest = NULL;
    size_t most = 0;
    const char *value;
    json_t *hosts;
    json_object_foreach (values, value, hosts) {
        if (json_array_size(hosts) > most) {
            most = json_array_size(hosts);
            commonest = value;
        }
    }
    if (!commonest)
        return;
    put_value(out, label, values, commonest, host_count, false);
    size_t shown = 1;
    size_t limit = most == 1 && json_object_size(values) > MOST_VALUES ? 1 : MOST_VALUES;
    json_object_foreach (values, value, hosts)
        if (value != commonest && shown++ < limit)
            put_value(out, label, values, value, host_count,
                      marks_odd && json_array_size(hosts) < most);
    if (shown > limit)
        buffer_printf(out, "<tr><td><td class=\"soft\" colspan=\"2\">and %zu other values\n",
                      shown - limit);
}

static void put_table(struct buffer *out, const char *heading, json_t *folded, size_t host_count,
                      bool marks_odd)
{
    if (!json_object_size(folded))
        return;
    markup(out, "<table class=\"text\"><thead><tr><th>{}<th>Value<th>Hosts<tbody>\n", heading);
    size_t shown = 0;
    const char *label;
    json_t *values;
    json_object_foreach (folded, label, values)
        if (shown++ < MOST_FACTS)
            put_fact(out, label, values, host_count, marks_odd);
    if (shown > MOST_FACTS)
        buffer_printf(out, "<tr><td colspan=\"3\">and %zu more, in facts.json\n",
                      shown - MOST_FACTS);
    markup(out, "</table>\n");
}

void html_facts(struct buffer *out, json_t *about)
{
    static const char *const sections[][2] = {
        {"system", "Hardware and software"}, {"environment", "Variable"}, {"artifact", "Artifact"}};
    json_t *hosts = json_object_get(about, "hosts");
    size_t count = json_object_size(hosts);
    if (!count)
        return;
    json_auto_t *folded = json_object();
    const char *name;
    json_t *host;
    json_object_foreach (hosts, name, host) {
        json_auto_t *traits = traits_of(host);
        /* Serials are for the vendor, so only an acceptance has them, in its own section. */
        json_auto_t *details = json_copy(json_object_get(host, "details"));
        json_object_del(details, "identity");
        flatten(details, "", member_ensure(traits, "details", json_object));
        const char *section;
        json_t *texts;
        json_object_foreach (traits, section, texts)
            traits_fold(member_ensure(folded, section, json_object), name, texts);
    }
    markup(out, "<section id=\"facts\"><h2>The hosts at that time</h2>\n");
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        put_table(out, sections[i][1], json_object_get(folded, sections[i][0]), count, true);
    if (*member_text(about, "mpi_args"))
        markup(out, "<p>Options for mpirun: <code>{}</code></p>\n", member_text(about, "mpi_args"));
    if (json_object_size(json_object_get(folded, "details"))) {
        markup(out, "<details><summary>Every fact that was gathered</summary>");
        put_table(out, "Fact", json_object_get(folded, "details"), count, false);
        markup(out, "</details>");
    }
    markup(out, "</section>\n");
}
