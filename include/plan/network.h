/* Choosing the network on which hosts talk to each other. */
#pragma once

#include "hardware/interfaces.h"

struct network_member {
    const struct facts *facts;
    const char *interface; /* the user's choice, a name or a subnet; or NULL */
};

/* One address for each member. */
struct network_plan {
    const struct address **addresses;
    bool is_one_subnet;
};

/* Whether the member has any address that the user's choice allows. */
bool network_member_has_address(const struct network_member *member);

/* The plans worth trying, best first. */
struct network_plan *network_plans(const struct network_member *members, size_t member_count,
                                   size_t *plan_count);

/* Whether NCCL should spread over both: they are equally fast, and nothing but TCP carries data. */
bool network_plans_are_twins(const struct network_member *members, size_t member_count,
                             const struct network_plan *one, const struct network_plan *other);

void network_plans_free(struct network_plan *plans, size_t plan_count);
