/*
 * A second agent, in a container on the host. Once it runs, the tasks that look at a rank's
 * surroundings or start ranks go to it. It lasts until the fleet disconnects.
 */
#pragma once

#include "common/wire.h"
#include "fleet/fleet.h"

/* Starts it, with TASK_CONTAINER's arguments. A failure, then or later, fails the node. */
void node_enter_container(struct node *node, const struct buffer *arguments);
void fleet_await_containers(struct fleet *fleet);

/* Ends them all, and waits for that. Tasks then go to the host's own agent again. */
void fleet_leave_containers(struct fleet *fleet);

/* The arguments with which the node last entered one. Empty if it never has. */
struct span node_container_arguments(const struct node *node);
