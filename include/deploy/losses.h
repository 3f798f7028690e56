/* Whose fault it is when connections are lost under load: the hosts', or this machine's. */
#pragma once

#include "deploy/operation.h"

size_t losses_count(const struct fleet *fleet);

/*
 * Whether the hosts that were lost since that count was `before` may be innocent: there was a
 * signal, or several are gone and no other host answers a question that is put to it now.
 */
bool losses_may_be_ours(struct operation *operation, size_t before);
