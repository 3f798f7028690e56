/*
 * A skim of ssh_config files. `ssh -G` costs nearly as much as a login, so this says for which
 * hosts it is needed, and which hosts would get the same answer. It errs towards asking.
 */
#pragma once

#include "common/buffer.h"

struct config_scan;

enum config_reach {
    CONFIG_NONE,   /* nothing that matters to a login applies */
    CONFIG_SHARED, /* hosts with the same signature get the same settings */
    CONFIG_OWN,
};

NEVER_NULL struct config_scan *config_scan_create(const char *home);

/* A missing file adds nothing. Relative Include lines start from the file's folder. */
void config_scan_add(struct config_scan *scan, const char *path);

enum config_reach config_scan_match(const struct config_scan *scan, const char *address,
                                    struct buffer *signature);

void config_scan_destroy(struct config_scan *scan);
