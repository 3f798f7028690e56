/* Which machine a host is, as far as it could tell. */
#include "parts.h"

static void put_text(struct buffer *out, const char *label, const char *text)
{
    if (*text)
        markup(out, "<tr><td>{}<td>{}\n", label, text);
}

/* A line for a device. `keys` has each member's name and label, and ends with a NULL name. */
static void put_device(struct buffer *out, const char *label, const json_t *device,
                       const char *const (*keys)[2])
{
    AUTO(string_list) parts = member_list(device, "addresses");
    for (; **keys; keys++)
        if (*member_text(device, (*keys)[0]))
            string_list_addf(&parts, "%s%s", (*keys)[1], member_text(device, (*keys)[0]));
    AUTO_FREE char *text = string_list_join(&parts, " · ");
    put_text(out, label, text);
}

static void put_devices(struct buffer *out, const json_t *machine)
{
    static const char *const of_interface[][2] = {{"mac", "MAC "}, {"pci", "PCI "}, {0}};
    static const char *const of_adapter[][2] = {
        {"model", ""}, {"guid", "GUID "}, {"pci", "PCI "}, {"firmware", "firmware "}, {0}};
    static const char *const of_gpu[][2] = {
        {"name", ""}, {"serial", "serial "}, {"pci", "PCI "}, {"uuid", ""}, {0}};
    const json_t *identity = json_object_get(machine, "identity");
    size_t i;
    json_t *device;
    json_array_foreach (json_object_get(identity, "interfaces"), i, device)
        put_device(out, member_text(device, "name"), device, of_interface);
    json_array_foreach (json_object_get(identity, "adapters"), i, device)
        put_device(out, member_text(device, "name"), device, of_adapter);
    json_array_foreach (json_object_get(machine, "gpus"), i, device) {
        AUTO_FREE char *label = xformat("GPU %.0f", member_figure(device, "index"));
        put_device(out, label, device, of_gpu);
    }
}

void html_identity(struct buffer *out, const json_t *machine)
{
    static const char *const texts[][2] = {{"ssh_address", "Reached at"},
                                           {"hostname", "Hostname"},
                                           {"cloud", "Cloud"},
                                           {"instance_id", "Instance id"},
                                           {"vendor", "Maker"},
                                           {"product", "Model"},
                                           {"serial", "System serial"},
                                           {"board_serial", "Board serial"},
                                           {"chassis_serial", "Chassis serial"},
                                           {"uuid", "System UUID"},
                                           {"asset_tag", "Asset tag"}};
    const json_t *identity = json_object_get(machine, "identity");
    markup(out, "<table class=\"identity\">\n");
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        put_text(out, texts[i][1], member_text(identity, texts[i][0]));
    put_devices(out, machine);
    markup(out, "</table>\n");
    if (*member_text(identity, "hostname") && !*member_text(identity, "serial"))
        markup(out, "<p class=\"soft\">The system's serial could not be read. Where there is one, "
                    "<code>sudo cat /sys/class/dmi/id/product_serial</code> shows it.</p>\n");
}
