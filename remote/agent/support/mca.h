/* Open MPI refuses an if_include beside an if_exclude, which many images put in its files. */
#pragma once

#include "common/environment.h"

/* By these variables, or the parameter files that they lead to. */
bool mca_excludes_interfaces(const struct string_list *variables);

/* Appends the steps that make the interfaces that `environment` includes hold on this host. */
void mca_settle_interfaces(struct environment *environment);
