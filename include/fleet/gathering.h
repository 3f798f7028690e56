/* For the steps that take a host's reports. All others see its facts as constant. */
#pragma once

#include "fleet/fleet.h"

/* What `node->facts` points to. Only what the host has said belongs there, and no decision. */
struct facts *gathered_facts(struct node *node);
