/* What stored facts say of the hosts, in the few terms that explain a result. */
#pragma once

#include <jansson.h>

/*
 * From one host of facts.json: an object of sections, "system", "environment" and "artifact", each
 * with texts by label. What was not recorded, be it a section or a label, is left out.
 */
json_t *traits_of(json_t *host);

/* Counts the host in `folded`, which has for each label, and each of its values, an array of hosts.
 */
void traits_fold(json_t *folded, const char *host, json_t *texts);

/*
 * What differs between two facts.json: an array of {kind, name, before, after, hosts}. A null
 * `before` or `after` means not set. What either side did not record is no change.
 */
json_t *traits_changes(json_t *before, json_t *after);
