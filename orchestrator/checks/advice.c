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

void host_report_curable(const struct host_check *host, enum severity severity, enum finding_id id,
                         enum cure cure, const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    bool needs_root = cure == CURE_AS_ROOT;
    struct finding *finding =
        findings_add(host->check->findings, severity, id, host->name,
                     needs_root ? fix_as_root(host->facts, fix) : fix, "%s", message);
    finding->is_curable = needs_root ? !machine_is_container(host->facts) : cure == CURE_AS_USER;
}
