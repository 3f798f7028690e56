/* The steps that use the hosts' libibverbs, in the ranks' environment. Neither leaves a file. */
#pragma once

#include "deploy/operation.h"

/* Adds the facts "verbs/ask/..." on the hosts whose kernel has an RDMA device. */
void verbs_ask(struct operation *operation);

/*
 * After that, sends packets of every size both ways between each port and some of its namesakes.
 * It adds these facts below "rails/PORT", where PORT is like "mlx5_0:1":
 *
 *   mtu                       in bytes
 *   failure                   why the port makes no connection at all
 *   untested                  why nothing is known of it
 *   to/HOST/PORT/arrived      the largest packet that got there, or 0
 *   to/HOST/PORT/error        why no larger one did
 */
void rails_test(struct operation *operation);
