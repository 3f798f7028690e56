/* Variables that NCCL never reads or never gets, and values that it rejects or misreads. */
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

#define DISTANCES "LOC", "NVL", "NVB", "C2C", "PIX", "PXB", "P2C", "PXN", "PHB", "SYS"
#define START "NCCL_"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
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
    {"NCCL_DEBUG", FORM_WORD, WORDS("VERSION", "WARN", "ATTN", "INFO", "ABORT", "TRACE", "NONE")},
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

static void check_value(const struct host_check *host, const struct rank_setting *setting)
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

/* The names that one build of NCCL reads. Hosts with the same build share the work. */
struct known_names {
    const char *source; /* the fact that it was made from, or "" */
    struct string_list names;
    bool is_from_library;
};

static void known_names_fit(struct known_names *known, const struct facts *facts)
{
    const char *source = fact_text_or(facts, "", "nccl/variables");
    if (known->source && strcmp(known->source, source) == 0)
        return;
    AUTO(string_list) found = {0};
    text_split(source, " ", &found);
    string_list_release(&known->names);
    for (size_t i = 0; i < found.count; i++)
        if (text_starts_with(found.items[i], START))
            string_list_add(&known->names, found.items[i] + strlen(START));
    known->source = source;
    known->is_from_library = string_list_contains(&found, START "DEBUG");
    if (!known->is_from_library)
        variables_add_built_in(&known->names);
}

static char *fix_for(const struct known_names *known, const char *name)
{
    if (variable_advice(name))
        return xstrdup(variable_advice(name));
    if (variable_is_built_in(name))
        return xstrdup("take it out, or use a version of NCCL that has it");
    return xformat("did you mean " START "%s?",
                   suggest_nearest(name, (const char *const *)known->names.items));
}

static void check_name(const struct host_check *host, const struct known_names *known,
                       const struct rank_setting *setting)
{
    const char *name = setting->name + strlen(START);
    if (string_list_contains(&known->names, name)) {
        check_value(host, setting);
        return;
    }
    if (variable_is_foreign(name))
        return;
    const char *version = known->is_from_library ? fact_text(host->facts, "nccl/version") : NULL;
    AUTO_FREE char *fix = fix_for(known, name);
    host_report(host, SEVERITY_WARNING, FINDING_ENV_UNKNOWN, fix, "NCCL%s%.*s does not read %s%s",
                version ? " " : "", version ? (int)strcspn(version, "+") : 0,
                version ? version : "", setting->name, setting->origin);
}

/* nccl_debug, NCLL_DEBUG, NCC_DEBUG. */
static void check_start(const struct host_check *host, const struct known_names *known,
                        const char *name, const char *origin)
{
    size_t size = strspn(name, "NCLncl");
    if (size < 3 || size > 5 || name[size] != '_' || text_starts_with(name, START))
        return;
    for (size_t i = 0; i < known->names.count; i++) {
        if (strcasecmp(known->names.items[i], name + size + 1) != 0)
            continue;
        AUTO_FREE char *fix = xformat("did you mean " START "%s?", known->names.items[i]);
        host_report(host, SEVERITY_WARNING, FINDING_ENV_UNKNOWN, fix, "NCCL does not read %s%s",
                    name, origin);
        return;
    }
}

static void check_profiles(const struct host_check *host)
{
    AUTO(string_list) names = fact_names(host->facts, "profile");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *file = fact_text(host->facts, "profile/%s", name);
        if (file && !fact_text(host->facts, "env/%s", name) && text_starts_with(name, START) &&
            variable_is_built_in(name + strlen(START)))
            host_report(host, SEVERITY_WARNING, FINDING_ENV_UNREACHED,
                        "move it to [env] in the cluster file",
                        "%s is set in %s, which does not reach ranks started over ssh", name, file);
    }
}

static void check_host(const struct host_check *host, const struct known_names *known)
{
    AUTO(rank_settings) settings = rank_settings_of(host);
    for (size_t i = 0; i < settings.count; i++) {
        const struct rank_setting *setting = &settings.items[i];
        if (text_starts_with(setting->name, START))
            check_name(host, known, setting);
        else
            check_start(host, known, setting->name, setting->origin);
    }
    /* The host reports only the variables that start as they should. */
    size_t count;
    AUTO_FREE struct variable *variables =
        cluster_variables(host->check->cluster, host->config, NULL, &count);
    for (size_t i = 0; i < count; i++)
        check_start(host, known, variables[i].name, "");
    check_profiles(host);
}

void check_variables(const struct check *check)
{
    struct known_names known = {0};
    FOR_EACH_HOST (host, check) {
        known_names_fit(&known, host->facts);
        check_host(host, &known);
    }
    string_list_release(&known.names);
}
