#pragma once

#include "plan/plan.h"

struct choice package_choose(const struct cluster *cluster, const struct software_survey *software,
                             enum package package);
