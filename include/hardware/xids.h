/* The errors that NVIDIA's drivers have logged of GPUs (Xids) and of NVSwitches (SXids). */
#pragma once

#include "model/facts.h"

/* What NVIDIA's catalogue asks for, from the least to the most. */
enum xid_need {
    XID_NOTHING, /* it was corrected, or cost one program its life */
    XID_WATCH,   /* the hardware may be failing */
    XID_RESET,
    XID_REBOOT,
};

struct xid {
    char address[20]; /* a GPU that is lost has no number any more */
    int code;
    bool is_switch;
    double age; /* seconds since it was last logged */
    enum xid_need need;
    const char *meaning;
};

struct xids {
    struct xid *items;
    size_t count;
};

/* Each code once for a device. Those that a program causes, such as 13 and 31, are left out. */
struct xids xids_logged(const struct facts *facts, double within_seconds);
void xids_release(struct xids *xids);

/* Why the kernel's log could not be read, in which case no Xid says nothing; or NULL. */
const char *kernel_log_obstacle(const struct facts *facts);
