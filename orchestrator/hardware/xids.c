#include "hardware/xids.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"

enum {
    FIRST_LINK_XID = 144, /* Blackwell's NVLink errors, whose lines say whether they are fatal */
    LAST_LINK_XID = 150,
    XID_OF_RECOVERY = 154,
};

static const struct {
    int code;
    enum xid_need need;
    const char *meaning;
} catalogue[] = {
    {46, XID_RESET, "it stopped processing"},
    {48, XID_RESET, "a double-bit ECC error"},
    {54, XID_REBOOT, "its auxiliary power is not connected"},
    {62, XID_RESET, "its microcontroller halted"},
    {63, XID_NOTHING, "a memory row will be remapped"},
    {64, XID_RESET, "a memory row could not be remapped"},
    {74, XID_WATCH, "an NVLink error"},
    {79, XID_REBOOT, "it fell off the bus"},
    {92, XID_NOTHING, "many single-bit ECC errors, all corrected"},
    {94, XID_NOTHING, "a contained ECC error, which ended only the program that met it"},
    {95, XID_RESET, "an uncontained ECC error"},
    {109, XID_RESET, "a context switch timed out"},
    {110, XID_RESET, "a security fault"},
    {119, XID_RESET, "its system processor timed out"},
    {120, XID_RESET, "an error of its system processor"},
    {136, XID_RESET, "a link failed to train"},
    {140, XID_RESET, "an unrecovered ECC error"},
    {143, XID_RESET, "it failed to initialise"},
    {151, XID_REBOOT, "a key rotation failed"},
    {155, XID_RESET, "an NVLink went down"},
    {156, XID_RESET, "a resource was retired"},
    {158, XID_RESET, "a fatal timeout"},
};

/* Goes by the line's own word, and returns true. A later mild one does not hide a fatal one. */
static bool grade(const struct facts *facts, struct xid *xid, double within_seconds)
{
    double age = fact_number(facts, "%s_fatal/%s/%d", xid->is_switch ? "sxid" : "xid", xid->address,
                             xid->code);
    bool is_fatal = age < within_seconds;
    xid->age = is_fatal ? age : xid->age;
    xid->need = !is_fatal ? XID_NOTHING : xid->is_switch ? XID_REBOOT : XID_RESET;
    xid->meaning =
        is_fatal ? "a fatal NVLink error" : "an NVLink error that is not marked as fatal";
    return true;
}

/* It follows another Xid, and again says "None" once the GPU has recovered. */
static bool read_recovery(const struct facts *facts, struct xid *xid)
{
    const char *action = fact_text_or(facts, "", "xid_recovery/%s", xid->address);
    bool is_reboot = strstr(action, "Reboot");
    xid->need = is_reboot ? XID_REBOOT : XID_RESET;
    xid->meaning = is_reboot ? "the driver asks for a reboot" : "the driver asks for a reset";
    return strcmp(action, "None") != 0;
}

/* Returns whether it concerns the hardware. */
static bool interpret(const struct facts *facts, struct xid *xid, double within_seconds)
{
    if (xid->is_switch || (xid->code >= FIRST_LINK_XID && xid->code <= LAST_LINK_XID))
        return grade(facts, xid, within_seconds);
    if (xid->code == XID_OF_RECOVERY)
        return read_recovery(facts, xid);
    for (size_t i = 0; i < COUNT_OF(catalogue); i++) {
        if (catalogue[i].code == xid->code) {
            xid->need = catalogue[i].need;
            xid->meaning = catalogue[i].meaning;
        }
    }
    return xid->meaning;
}

static void add_logged(const struct facts *facts, bool is_switch, double within_seconds,
                       struct xids *xids)
{
    const char *topic = is_switch ? "sxid" : "xid";
    AUTO(string_list) addresses = fact_names(facts, "%s", topic);
    for (size_t i = 0; i < addresses.count; i++) {
        AUTO(string_list) codes = fact_names(facts, "%s/%s", topic, addresses.items[i]);
        for (size_t j = 0; j < codes.count; j++) {
            uint64_t code = 0;
            text_to_number(codes.items[j], INT32_MAX, &code);
            struct xid xid = {.code = (int)code, .is_switch = is_switch};
            snprintf(xid.address, sizeof(xid.address), "%s", addresses.items[i]);
            xid.age = fact_number(facts, "%s/%s/%d", topic, xid.address, xid.code);
            if (xid.age < within_seconds && interpret(facts, &xid, within_seconds))
                *APPEND(xids->items, xids->count) = xid;
        }
    }
}

struct xids xids_logged(const struct facts *facts, double within_seconds)
{
    struct xids xids = {0};
    add_logged(facts, false, within_seconds, &xids);
    add_logged(facts, true, within_seconds, &xids);
    return xids;
}

void xids_release(struct xids *xids)
{
    free(xids->items);
}

const char *kernel_log_obstacle(const struct facts *facts)
{
    return fact_text(facts, "kernel_log/error");
}
