/*
 * Each stage in turn checks its own samples, and then either plans a round, which ends the call of
 * isolate_plan, or adds to the conclusion.
 */
#pragma once

#include "planner.h"

void plan_search(struct planner *planner);
void plan_uplinks(struct planner *planner);
void plan_paths(struct planner *planner);
void plan_ring(struct planner *planner);
void plan_gpus(struct planner *planner);
