#include "hardware/machine.h"
#include "machine_rules.h"

const char *fix_as_root(const struct facts *facts, const char *fix)
{
    return machine_is_container(facts)
               ? "a container cannot change that: tell the host's provider, or rent another"
               : fix;
}

const char *fix_by_hand(const struct facts *facts, const char *fix)
{
    return fix_as_root(facts, fact_number(facts, "system/virtual") == 1
                                  ? "report the instance to the provider, or replace it"
                                  : fix);
}
