/* Values that NCCL rejects, ignores or misreads. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "config/suggest.h"
#include "hardware/settings.h"
#include "rules.h"
#include "variable_names.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define DISTANCES "LOC", "NVL", "NVB", "C2C", "PIX", "PXB", "P2C", "PXN", "PHB", "SYS"

enum form {
    FORM_WORD,
    FORM_EXACT_WORD,
    FORM_LEVEL,  /* an exact word, or a number */
    FORM_LIST,   /* words with commas, after an optional ^ */
    FORM_TUNING, /* such lists with semicolons, each for a collective */
};

static const struct vocabulary {
    const char *name;
    enum form form;
    const char *const *words;
} vocabularies[] = {
    {"NCCL_DEBUG", FORM_WORD, WORDS("VERSION", "WARN", "INFO", "ABORT", "TRACE", "NONE")},
    {"NCCL_DEBUG_SUBSYS", FORM_LIST,
     WORDS("INIT", "COLL", "P2P", "SHM", "NET", "GRAPH", "TUNING", "ENV", "ALLOC", "ALLOC_HOST",
           "CALL", "PROXY", "NVLS", "BOOTSTRAP", "REG", "PROFILE", "RAS", "DESTROY", "ALL")},
    {"NCCL_ALGO", FORM_TUNING,
     WORDS("Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT")},
    {"NCCL_PROTO", FORM_TUNING, WORDS("LL", "LL128", "Simple")},
    {"NCCL_P2P_LEVEL", FORM_LEVEL, WORDS(DISTANCES)},
    {"NCCL_NET_GDR_LEVEL", FORM_LEVEL, WORDS(DISTANCES)},
    {"NCCL_SOCKET_FAMILY", FORM_EXACT_WORD, WORDS("AF_INET", "AF_INET6")},
    {"NCCL_IB_ADDR_FAMILY", FORM_EXACT_WORD, WORDS("AF_INET", "AF_INET6")},
    {"NCCL_LAUNCH_MODE", FORM_WORD, WORDS("PARALLEL", "GROUP")},
};

struct reading {
    const struct host_check *host;
    const struct rank_setting *setting;
};

/* Takes over `problem` and `fix`. */
static void report(const struct reading *reading, bool is_fatal, char *problem, char *fix)
{
    const struct rank_setting *setting = reading->setting;
    host_report(reading->host, error_if(is_fatal && setting_reaches_nccl(reading->host, setting)),
                FINDING_ENV_INVALID, fix, "%s=%s%s: %s", setting->name, setting->value,
                setting->origin, problem);
    free(problem);
    free(fix);
}

static bool is_among(const char *word, const char *const *words, bool exactly)
{
    for (; *words; words++)
        if ((exactly ? strcmp : strcasecmp)(word, *words) == 0)
            return true;
    return false;
}

static char *number_meant(const char *value)
{
    static const char units[] = "KMG";
    if (is_among(value, WORDS("true", "yes", "on", "enable", "enabled"), false))
        return xstrdup("write 1");
    if (is_among(value, WORDS("false", "no", "off", "disable", "disabled"), false))
        return xstrdup("write 0");
    char *end;
    uint64_t number = strtoull(value, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (end == value || number > UINT32_MAX ||
        (*end && !(unit && is_among(end + 1, WORDS("", "B", "iB"), false))))
        return xstrdup("write a whole number");
    return xformat("write %" PRIu64, unit ? number << 10 * (unit - units + 1) : number);
}

static void check_number(const struct reading *reading)
{
    const char *value = reading->setting->value;
    char *end;
    errno = 0;
    long long read = strtoll(value, &end, 0);
    if (errno)
        report(reading, false, xstrdup("that is too large, and NCCL ignores it"),
               xstrdup("write a smaller number"));
    else if (*end || (!strpbrk(value, "xX") && read != strtoll(value, NULL, 10)))
        report(reading, false, xformat("NCCL reads that as %lld", read), number_meant(value));
}

static void report_word(const struct reading *reading, const char *word, const char *const *words,
                        bool is_fatal)
{
    struct buffer fix = {0};
    buffer_printf(&fix, "did you mean %s? It takes", suggest_nearest(word, words));
    for (size_t i = 0; words[i]; i++)
        buffer_printf(&fix, "%s %s", i ? "," : "", words[i]);
    report(reading, is_fatal, xformat("NCCL %s \"%s\"", is_fatal ? "rejects" : "ignores", word),
           buffer_take(&fix));
}

static void check_list(const struct reading *reading, const char *list, const char *const *words,
                       bool is_strict)
{
    AUTO(string_list) items = {0};
    text_split(list + (*list == '^'), ",", &items);
    for (size_t i = 0; i < items.count; i++) {
        bool is_old_name = !is_strict && strcasecmp(items.items[i], "CollNet") == 0;
        if (!is_among(items.items[i], words, false) && !is_old_name)
            report_word(reading, items.items[i], words, is_strict);
    }
}

/* NCCL 2.24 brought lists for single collectives, and began to reject what it does not know. */
static void check_tuning(const struct reading *reading, const char *const *words)
{
    const char *const *collectives =
        WORDS("Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce");
    const struct facts *facts = reading->host->facts;
    bool is_old = fact_text(facts, "nccl/version") && !nccl_is_at_least(facts, 2, 24, 0);
    if (is_old && strpbrk(reading->setting->value, ":;")) {
        report(reading, false, xstrdup("NCCL before 2.24 has no lists for single collectives"),
               xstrdup("write one list for all"));
        return;
    }
    AUTO(string_list) entries = {0};
    text_split(reading->setting->value, ";", &entries);
    for (size_t i = 0; i < entries.count; i++) {
        char *list = entries.items[i];
        const char *collective = strchr(list, ':') ? strsep(&list, ":") : NULL;
        if (collective && !is_among(collective, collectives, false))
            report_word(reading, collective, collectives, true);
        else if (!collective && i > 0)
            report(reading, true, xstrdup("NCCL rejects a later list that names no collective"),
                   xstrdup("put commas between the words of one list"));
        else
            check_list(reading, list, words, !is_old);
    }
}

static void check_words(const struct reading *reading, const struct vocabulary *vocabulary)
{
    const char *value = reading->setting->value;
    if (vocabulary->form == FORM_TUNING)
        check_tuning(reading, vocabulary->words);
    else if (vocabulary->form == FORM_LIST)
        check_list(reading, value, vocabulary->words, false);
    else if (vocabulary->form == FORM_LEVEL && isdigit((unsigned char)*value))
        check_number(reading);
    else if (!is_among(value, vocabulary->words, vocabulary->form != FORM_WORD))
        report_word(reading, value, vocabulary->words, false);
}

/* A plug-in brings names of its own. A run's own variables or an artifact may bring one yet. */
static void check_network_name(const struct reading *reading)
{
    const char *const *built_in = WORDS("IB", "Socket");
    if (fact_is(reading->host->facts, "none", "nccl/plugin") &&
        !is_among(reading->setting->value, built_in, false))
        report(reading, !reading->setting->run && !reading->host->check->cluster->artifact_count,
               xstrdup("NCCL has no such network, and no plug-in is there"),
               xstrdup("write IB or Socket, or install the plug-in"));
}

void check_value(const struct host_check *host, const struct rank_setting *setting)
{
    const struct reading reading = {host, setting};
    /* An empty value asks for the default, and a file's quotes and comments have their own rule. */
    if (!*setting->value || (setting->is_from_file && strpbrk(setting->value, "\"'#")))
        return;
    if (variable_is_number(setting->name + strlen("NCCL_")))
        check_number(&reading);
    if (strcmp(setting->name, "NCCL_NET") == 0)
        check_network_name(&reading);
    for (size_t i = 0; i < COUNT_OF(vocabularies); i++)
        if (strcmp(setting->name, vocabularies[i].name) == 0)
            check_words(&reading, &vocabularies[i]);
}
