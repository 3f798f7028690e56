/* The errors that the NVIDIA driver has written to the kernel's log, where that may be read. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "sheet.h"

#define XID_START "NVRM: Xid (PCI:"

enum {
    MAX_RECORDS = 200000,
    MAX_XIDS = 5000,
};

/* "4,812,5140900,-;NVRM: Xid (PCI:0000:3b:00): 79, ...", where the third number is microseconds. */
static bool put_xid(struct fact_writer *writer, const char *record)
{
    const char *start = strstr(record, ";" XID_START);
    if (!start)
        return false;
    AUTO(string_list) head = {0};
    AUTO(string_list) words = {0};
    uint64_t microseconds = 0;
    uint64_t code = 0;
    text_split(record, ",", &head);
    text_split(start + 1 + strlen(XID_START), "), ", &words);
    bool is_xid = head.count > 2 && text_to_number(head.items[2], UINT64_MAX, &microseconds) &&
                  words.count > 2 && text_to_number(words.items[2], 9999, &code);
    double age = clock_seconds() - (double)microseconds / 1e6;
    if (is_xid)
        fact_put_number(writer, age > 0 ? (uint64_t)age : 0, "xid/%.12s.0/%u", words.items[0],
                        (unsigned)code);
    return is_xid;
}

void put_xids(struct fact_writer *writer)
{
    int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char record[8192];
    for (int records = 0, xids = 0; log >= 0 && records < MAX_RECORDS && xids < MAX_XIDS;
         records++) {
        ssize_t size = read(log, record, sizeof(record) - 1);
        /* EPIPE: the log has overtaken us, and goes on with its oldest record. */
        if (size == 0 || (size < 0 && errno != EPIPE))
            break;
        record[size < 0 ? 0 : size] = '\0';
        xids += put_xid(writer, record);
    }
    close(log);
}
