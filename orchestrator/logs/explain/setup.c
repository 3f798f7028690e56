/* What NCCL's INFO lines and nccl-tests' heading say of each host's set-up. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/secrets.h"
#include "common/text.h"
#include "common/untrusted.h"
#include "evidence.h"

enum {
    MAX_VALUES = 4,
    MAX_SETTINGS = 48,
    MAX_VALUE_SIZE = 400,
};

struct reading {
    struct log_source *source;
    int host;
    int task;
    uint32_t pid;
    const struct phrase_match *match;
};

static void add_value(struct string_list *values, const char *text, size_t size, size_t most)
{
    char value[MAX_VALUE_SIZE];
    size = size < sizeof(value) ? size : sizeof(value) - 1;
    while (size && text[size - 1] == ' ')
        size--;
    memcpy(value, text, size);
    value[size] = '\0';
    if (size && values->count < most && !string_list_contains(values, value))
        string_list_add(values, value);
}

static struct host_setup *setup_of(struct job_log *log, int host)
{
    while (log->setup_count <= (size_t)host)
        APPEND(log->setups, log->setup_count);
    return &log->setups[host];
}

static struct host_setup *host_of(const struct reading *reading)
{
    return setup_of(reading->source->log, reading->host);
}

static void add_trait(const struct reading *reading, enum trait trait, const char *text,
                      size_t size)
{
    add_value(&host_of(reading)->traits[trait], text, size,
              trait >= TRAIT_PATHS ? MAX_SETTINGS : MAX_VALUES);
}

static void add_text(const struct reading *reading, enum trait trait, const char *text)
{
    add_trait(reading, trait, text, strlen(text));
}

static const char *captured_value(const struct reading *reading)
{
    return reading->match->words[CAPTURE_VALUE];
}

/* Only "2.28.3" of "2.28.3+cuda13.0": builds for different CUDAs work together. */
static size_t version_size(const char *text)
{
    return strspn(text, "0123456789.");
}

static void read_version(const struct reading *reading)
{
    add_trait(reading, TRAIT_VERSION, reading->match->end, version_size(reading->match->end));
}

static void read_driver(const struct reading *reading)
{
    long code = strtol(captured_value(reading), NULL, 10);
    AUTO_FREE char *version = xformat("%ld.%ld", code / 1000, code % 1000 / 10);
    add_text(reading, TRAIT_DRIVER, version);
}

/* Before NCCL 2.18, no line marks the start of the set-up. */
static void read_network(const struct reading *reading)
{
    host_of(reading)->began_setup = true;
    add_trait(reading, TRAIT_NETWORK, reading->match->end, strcspn(reading->match->end, ":["));
}

static void read_plugin(const struct reading *reading)
{
    add_trait(reading, TRAIT_PLUGIN, reading->match->end, strcspn(reading->match->end, "("));
}

static void read_plugin_path(const struct reading *reading)
{
    if (!host_of(reading)->traits[TRAIT_PLUGIN].count)
        add_text(reading, TRAIT_PLUGIN, captured_value(reading));
}

static void read_direct(const struct reading *reading)
{
    add_text(reading, TRAIT_GPUDIRECT,
             strcmp(captured_value(reading), "Enabled") == 0 ? "on" : "off");
}

/* For lines that a wider phrase would misread. */
static void skip(UNUSED const struct reading *reading)
{
}

static void read_no_plugin(const struct reading *reading)
{
    add_text(reading, TRAIT_PLUGIN, "none");
}

/* Peers name a host by the address of "eth0:10.0.0.1<0>". */
static void add_address(const struct reading *reading, const char *text)
{
    struct phrase_match address = {0};
    if (text && phrase_find(":{value}<", text, &address))
        name_add_alias(reading->source->log->job, address.words[CAPTURE_VALUE], reading->host);
}

static void read_sockets(const struct reading *reading)
{
    add_address(reading, reading->match->end);
}

/* " [0]mlx5_0:1/IB [1]mlx5_1:1/RoCE [RO]; OOB ..." */
static void read_hcas(const struct reading *reading)
{
    AUTO(buffer) ports = {0};
    struct phrase_match port = {.end = reading->match->end};
    const char *end = strchr(port.end, ';');
    while (end && phrase_find("]{value}", port.end, &port) && port.start < end)
        if (strchr(port.words[CAPTURE_VALUE], '/'))
            buffer_printf(&ports, "%s%s", ports.size ? " " : "", port.words[CAPTURE_VALUE]);
    if (end)
        add_text(reading, TRAIT_HCAS, ports.size ? ports.data : "none");
    add_address(reading, end);
}

static void read_no_hcas(const struct reading *reading)
{
    add_text(reading, TRAIT_HCAS, "none");
}

/* "eth0:10.0.0.1<0>", with " [0]" before it in old versions. */
static void read_interface(const struct reading *reading)
{
    const char *text = reading->match->end + strspn(reading->match->end, " ");
    text += line_starts_with(text, "[0]") ? strlen("[0]") : 0;
    size_t size = strcspn(text, ":");
    if (!text[size] || !strchr(text, '<'))
        return;
    add_trait(reading, TRAIT_INTERFACE, text, size);
    char *address = xstrndup(text + size + 1, strcspn(text + size + 1, "<") % WORD_SIZE);
    name_add_alias(reading->source->log->job, address, reading->host);
    free(host_of(reading)->address);
    host_of(reading)->address = address;
    reading->source->log->job->names[reading->host].has_ranks = true;
    if (!reading->source->stage)
        reading->source->stage = "before NCCL's set-up";
}

/* "NET/IB/0/GDRDMA", "NET/AWS Libfabric/1", "P2P/CUMEM", "SHM/direct/direct" */
static void read_path(const struct reading *reading)
{
    const char *path = reading->match->end;
    if (!line_starts_with(path, "NET/")) {
        const char *known = line_starts_with(path, "P2P") ? "P2P"
                            : strstr(path, "SHM")         ? "SHM"
                                                          : "";
        add_text(reading, TRAIT_PATHS, strstr(path, "shared memory") ? "SHM" : known);
        return;
    }
    const char *network = path + strlen("NET/");
    size_t size = strcspn(network, "/");
    if (!network[size])
        return;
    reading->source->log->crosses_hosts = true;
    add_trait(reading, TRAIT_NETWORK, network, size);
    if (!line_starts_with(network, "Socket"))
        add_text(reading, TRAIT_GPUDIRECT, strstr(network, "/GDRDMA") ? "on" : "off");
}

static void read_nvls(const struct reading *reading)
{
    if (strcmp(captured_value(reading), "0") != 0)
        add_text(reading, TRAIT_PATHS, "NVLS");
}

static void read_node_count(const struct reading *reading)
{
    reading->source->log->counts_hosts = true;
    reading->source->log->crosses_hosts |= strtol(captured_value(reading), NULL, 10) > 1;
}

static void read_setting(const struct reading *reading)
{
    const char *name = reading->match->start;
    const char *value = reading->match->end;
    size_t size = strnlen(value, WORD_SIZE);
    AUTO_FREE char *setting = xformat("%.*s=%.*s", (int)strcspn(name, " "), name,
                                      (int)(size - (size && value[size - 1] == '.')), value);
    AUTO_FREE char *masked = secret_mask_text(setting);
    add_text(reading, TRAIT_SETTINGS, masked);
}

/* Returns the rank if the communicator is the largest so far, which is the job's own. */
static int place_in_communicator(const struct reading *reading)
{
    struct job_log *log = reading->source->log;
    uint64_t rank;
    uint64_t size;
    if (!text_to_number(reading->match->words[CAPTURE_RANK], INT32_MAX, &rank) ||
        !text_to_number(captured_value(reading), MAX_RANKS, &size) || rank >= size)
        return NOBODY;
    log->knows_size = true;
    job_model_set_size(log->job, size);
    rank_place(log->job, (long)rank, reading->host, (int)size);
    task_place(log, reading->task, reading->host);
    if (size < log->job->rank_count)
        return NOBODY;
    log->job->ranks[rank].pid = reading->pid;
    return (int)rank;
}

static void note_rank(const struct reading *reading, int rank, enum sign sign)
{
    if (rank != NOBODY)
        job_model_note(reading->source->log->job, (struct who){.rank = rank}, sign, 0, NULL);
}

static void read_setup_start(const struct reading *reading)
{
    note_rank(reading, place_in_communicator(reading), SIGN_STARTING);
    host_of(reading)->began_setup = true;
    reading->source->log->has_ended_well &= !reading->source->teardown_line;
    reading->source->stage = "in NCCL's set-up";
}

static void read_setup_end(const struct reading *reading)
{
    place_in_communicator(reading);
    host_of(reading)->ended_setup = true;
    reading->source->ready_line = reading->source->log->line_count;
    reading->source->stage = "after NCCL's set-up";
}

/* After a failure, a program may end NCCL in order on its way out. */
static void read_teardown(const struct reading *reading)
{
    if (!reading->source->has_failed)
        note_rank(reading, place_in_communicator(reading), SIGN_FINISHED);
    host_of(reading)->ended_setup = true;
    reading->source->log->has_ended_well = true;
    health_show(&reading->source->health);
    reading->source->teardown_line = reading->source->log->line_count;
    reading->source->stage = "after NCCL's end";
}

static void read_efa(const struct reading *reading)
{
    reading->source->log->contexts |= CONTEXT_EFA;
}

static void read_shm_failure(const struct reading *reading)
{
    reading->source->log->contexts |= CONTEXT_IN_SHM;
}

static const struct {
    const char *phrase;
    void (*read)(const struct reading *reading);
} readers[] = {
    {"NCCL version ", read_version},
    {"cudaDriverVersion {value}", read_driver},
    {"Using network ", read_network},
    {"Using internal Network ", read_network},
    {"Loaded net plugin ", read_plugin},
    {"Plugin Path : {value}", read_plugin_path},
    {"loaded external network plugin {value}", read_plugin_path},
    {"NET/Socket : GPU Direct RDMA", skip},
    {"GPU Direct RDMA {value} for ", read_direct},
    {"NET/Socket : Using", read_sockets},
    {"NET/Plugin*No plugin found", read_no_plugin},
    {"NET/Plugin: Could not find", read_no_plugin},
    {"Using internal network plugin", read_no_plugin},
    {"NET/IB : Using", read_hcas},
    {"NET/IB : No device found", read_no_hcas},
    {"Bootstrap : Using", read_interface},
    {"Bootstrap: Using", read_interface},
    {" via ", read_path},
    {"channels, {value} nvls channels", read_nvls},
    {" nNodes {value} localRanks", read_node_count},
    {"NCCL_HOSTID set by", skip},
    {"NCCL_{value} set by environment to ", read_setting},
    {" rank {rank} nranks {value}*Init START", read_setup_start},
    {" rank {rank} nranks {value}*Init COMPLETE", read_setup_end},
    {" rank {rank} nranks {value}*- Destroy COMPLETE", read_teardown},
    {"- Destroy COMPLETE", read_teardown},
    {"rovider is efa", read_efa},
    {"shm.cc:{value} -> 1", read_shm_failure},
};

struct phrases *setup_phrases_create(void)
{
    struct phrases *phrases = phrases_create();
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        phrases_add(phrases, readers[i].phrase, i);
    return phrases;
}

/* With -g or -t, one process has several ranks, and the launcher counts processes. */
static void place_device(struct log_source *source, int rank, const struct phrase_match *match)
{
    int host = name_add_spoken(source->log->job, match->words[CAPTURE_HOST]);
    long pid = strtol(match->words[CAPTURE_VALUE], NULL, 10);
    if (rank == 0 || !source->last_device.pid)
        source->last_device.task = rank;
    else if ((pid != source->last_device.pid || host != source->last_device.host) &&
             source->last_device.task < rank)
        source->last_device.task++;
    source->last_device.pid = pid;
    source->last_device.host = host;
    rank_place(source->log->job, rank, host, SURELY);
    task_place(source->log, source->last_device.task, host);
    source->has_many_speakers |= rank > 0;
}

/* untrusted_to_line would do, but it allocates, which shows in a long log of tables. */
static void squeeze_blanks(const char *text, char *out, size_t room)
{
    for (const char *end = out + room - 1; *text && out < end; text++)
        if (!isblank((unsigned char)*text) || !isblank((unsigned char)text[1]))
            *out++ = (char)(*text == '\t' ? ' ' : *text);
    *out = '\0';
}

/* "#  Rank  1 Group  0 Pid    952 on      node2 device  0 ..." */
static void read_device_line(struct log_source *source, const char *text)
{
    char line[MAX_VALUE_SIZE];
    squeeze_blanks(text, line, sizeof(line));
    struct phrase_match match = {0};
    uint64_t rank;
    if (phrase_find("# Rank {rank} *Pid {value} on {host} device", line, &match) &&
        text_to_number(match.words[CAPTURE_RANK], INT32_MAX, &rank)) {
        source->log->knows_a_line = source->log->knows_size = true;
        /* In a folder of ours, the files' names place the ranks. */
        if (source->host == NOBODY)
            place_device(source, (int)rank, &match);
    }
}

/* The few lines that NCCL's logger did not write. */
static void read_plain_line(struct log_source *source, const struct speech *speech)
{
    struct job_log *log = source->log;
    const char *text = speech->message + strspn(speech->message, " ");
    if (line_starts_with(text, "NCCL version ")) {
        int host = speech->host != NOBODY ? speech->host : rank_host(log->job, speech->rank);
        text += strlen("NCCL version ");
        add_value(host == NOBODY ? &log->unplaced_versions
                                 : &setup_of(log, host)->traits[TRAIT_VERSION],
                  text, version_size(text), MAX_VALUES);
        log->knows_a_line = true;
    } else if (*text == '#' && line_find(text, "Rank")) {
        read_device_line(source, text);
    } else if (line_starts_with(text, "nccl-orchestrate: ")) {
        struct phrase_match match = {0};
        if (phrase_find("mpirun calls {host} {value}", text, &match))
            job_log_add_alias(log, match.words[CAPTURE_VALUE], match.words[CAPTURE_HOST]);
    }
}

void setup_read(struct log_source *source, const struct speech *speech)
{
    struct phrase_match match;
    source->log->contexts |= speech->level == NCCL_INFO ? CONTEXT_HAS_INFO : 0;
    if (speech->level == NCCL_WARN && strstr(speech->origin, "shm.cc:") &&
        strstr(speech->message, "Cuda failure"))
        source->log->contexts |= CONTEXT_IN_SHM;
    if (speech->level == NCCL_NONE)
        read_plain_line(source, speech);
    else if (speech->level == NCCL_INFO && speech->host != NOBODY &&
             phrases_find(source->log->setup_phrases, speech->origin, &match))
        readers[match.tag].read(
            &(struct reading){source, speech->host, speech->task, speech->pid, &match});
}
