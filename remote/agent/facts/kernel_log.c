/*
 * What NVIDIA's drivers have logged. For an Xid of a GPU, and likewise "sxid" for an NVSwitch:
 *
 *   xid/ADDRESS/CODE         the seconds since it was last logged
 *   xid_fatal/ADDRESS/CODE   the same, of the lines that call it fatal
 *   xid_recovery/ADDRESS     what the last Xid 154 asks for
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "../support/processes.h"
#include "common/clock.h"
#include "common/text.h"
#include "facts.h"

#define XID_START "Xid (PCI:"
#define RECOVERY_START "recovery action changed"

enum {
    MAX_RECORDS = 200000,
    MAX_XIDS = 5000,
    JOURNAL_TIMEOUT_SECONDS = 10,
};

/* As pairs of a key and a value, so that a flood of one error costs one fact and hides no other. */
struct logged {
    struct string_list keys;
    struct string_list values;
};

static void logged_release(struct logged *logged)
{
    string_list_release(&logged->keys);
    string_list_release(&logged->values);
}

/* Takes over both texts. */
static void keep(struct logged *logged, char *key, char *value)
{
    size_t at = 0;
    while (at < logged->keys.count && strcmp(logged->keys.items[at], key) != 0)
        at++;
    if (at == logged->keys.count && at < MAX_XIDS) {
        string_list_adopt(&logged->keys, TAKE(key));
        string_list_adopt(&logged->values, TAKE(value));
    } else if (at < logged->keys.count) {
        free(logged->values.items[at]);
        logged->values.items[at] = TAKE(value);
    }
    free(key);
    free(value);
}

/*
 * "NVRM: Xid (PCI:0000:3b:00): 79, pid=..." or "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 20034,
 * Fatal, ...", logged this many seconds after boot.
 */
static void read_message(struct logged *logged, const char *message, double seconds)
{
    const char *start = strstr(message, XID_START);
    bool is_switch = text_starts_with(message, "nvidia-nvswitch");
    if (!start || (!is_switch && !text_starts_with(message, "NVRM: ")))
        return;
    AUTO(string_list) words = {0};
    uint64_t code = 0;
    text_split(start + strlen(XID_START), "), ", &words);
    if (words.count < 3 || !text_to_number(words.items[2], 99999, &code))
        return;
    const char *topic = is_switch ? "sxid" : "xid";
    AUTO_FREE char *address = xformat("%.12s.0", words.items[0]);
    if (strchr(words.items[0], '.'))
        address[strlen(address) - strlen(".0")] = '\0';
    double age = clock_seconds() > seconds ? clock_seconds() - seconds : 0;
    keep(logged, xformat("%s/%s/%u", topic, address, (unsigned)code), xformat("%.0f", age));
    if (string_list_contains(&words, "Fatal"))
        keep(logged, xformat("%s_fatal/%s/%u", topic, address, (unsigned)code),
             xformat("%.0f", age));
    /* "... from 0x0 (None) to 0x1 (GPU Reset Required)" */
    const char *action = strrchr(start, '(') + 1;
    if (strstr(start, RECOVERY_START))
        keep(logged, xformat("xid_recovery/%s", address), xstrndup(action, strcspn(action, ")")));
}

/* "4,812,5140900,-;MESSAGE", where the third number is microseconds. */
static void read_record(struct logged *logged, char *record)
{
    const char *head = strsep(&record, ";");
    if (!record || !strstr(record, XID_START))
        return;
    AUTO(string_list) fields = {0};
    uint64_t microseconds = 0;
    text_split(head, ",", &fields);
    if (fields.count > 2 && text_to_number(fields.items[2], UINT64_MAX, &microseconds))
        read_message(logged, record, (double)microseconds / 1e6);
}

/* Returns 0, or errno. Like dmesg, it starts where the log was last cleared. */
static int read_buffer(struct logged *logged)
{
    int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (log < 0)
        return errno;
    lseek(log, 0, SEEK_DATA);
    char text[8192];
    int failure = 0;
    for (int records = 0; records < MAX_RECORDS; records++) {
        ssize_t size = read(log, text, sizeof(text) - 1);
        /* EPIPE: the log has overtaken us, and goes on with its oldest record. */
        if (size == 0 || (size < 0 && errno != EPIPE)) {
            failure = size < 0 && errno != EAGAIN ? errno : 0;
            break;
        }
        text[size < 0 ? 0 : size] = '\0';
        for (char *rest = text; rest;)
            read_record(logged, strsep(&rest, "\n"));
    }
    close(log);
    return failure;
}

/* "[ 5140.900000] HOST kernel: MESSAGE" */
static bool read_entry(struct logged *logged, const char *entry)
{
    static const char mark[] = " kernel: ";
    const char *message = strstr(entry, mark);
    if (*entry == '[' && message)
        read_message(logged, message + strlen(mark), strtod(entry + 1, NULL));
    return *entry == '[' && message;
}

/*
 * Most systems keep the buffer from their users, and let a cloud's first one read the journal.
 * Whoever may not gets no entry and no error, so the last entry is asked for too.
 */
static bool read_journal(struct logged *logged, const struct string_list *variables)
{
    AUTO(string_list) words = {0};
    string_list_add(&words, "/bin/sh");
    string_list_add(&words, "-c");
    string_list_add(&words, "k='journalctl -k -q --no-pager -o short-monotonic'; $k -n 1 && "
                            "$k --since=-2d | grep -F 'Xid (PCI:' | tail -n 5000");
    struct watched child;
    watched_start(&child, -1, &words, variables, STDOUT_FILENO);
    watched_await(&child, 1, JOURNAL_TIMEOUT_SECONDS);
    bool has_entry = false;
    for (char *rest = child.output.data; rest;)
        has_entry |= read_entry(logged, strsep(&rest, "\n"));
    buffer_release(&child.output);
    buffer_release(&child.errors);
    return has_entry && !child.is_stuck && !child.wait_status;
}

void put_kernel_log(struct fact_writer *writer)
{
    AUTO(logged) logged = {0};
    int failure = read_buffer(&logged);
    if (failure && !read_journal(&logged, writer->variables))
        fact_put(writer, strerror(failure), "kernel_log/error");
    for (size_t i = 0; i < logged.keys.count; i++)
        fact_put(writer, logged.values.items[i], "%s", logged.keys.items[i]);
}
