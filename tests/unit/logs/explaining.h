/* Made-up logs in the software's own wordings, and what they should give. */
#pragma once

#include "common/buffer.h"
#include "common/text.h"
#include "expected_findings.h"
#include "logs/job_log.h"

#define INFO(host, text) #host ":7:7 [0] NCCL INFO " text "\n"
#define WARN(host, text) "\n" #host ":7:9 [0] misc/file.cc:71 NCCL WARN " text "\n"
#define BOOT(host, address) INFO(host, "Bootstrap : Using eth0:" address "<0>")
#define THREE BOOT(a, "10.0.0.1") BOOT(b, "10.0.0.2") BOOT(c, "10.0.0.3")
#define COMM(host, rank, what) INFO(host, "comm 0x1 rank " #rank " nranks 3 cudaDev 0 - " what)
#define STARTED COMM(a, 0, "Init START") COMM(b, 1, "Init START") COMM(c, 2, "Init START")
#define READY COMM(a, 0, "Init COMPLETE") COMM(b, 1, "Init COMPLETE") COMM(c, 2, "Init COMPLETE")
#define DONE COMM(a, 0, "Destroy COMPLETE")
#define ROOT_CAUSE(host, rank, code)                                                               \
    "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n"                         \
    "Root Cause (first observed failure):\n[0]:\n  time      : 2025-01-01_00:00:00\n  host      "  \
    ": " host "\n  rank      : " #rank " (local_rank: 0)\n  exitcode  : " #code                    \
    " (pid: 7)\n  error_file: <N/A>\n======\n"

#define OOM "CUDA out of memory. Tried to allocate 2 GiB\n"
#define RAISED(frame, error)                                                                       \
    "Traceback (most recent call last):\n  File \"t.py\", line 9, in " frame "\n" error
#define THIRTY "\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\nand more\n"
#define STEPS "step 1 loss 2.3\nstep 2 loss 2.2\nstep 3 loss 2.1\n"

struct example {
    const char *log;      /* form feeds part the files, which may start with a line "@PATH" */
    const char *expected; /* "ID[HOST,HOST]", with a mark for less than an error */
    const char *words;    /* of the first finding */
};

static inline struct job_log *read_logs(const char *text)
{
    struct job_log *log = job_log_create(false);
    struct string_list files = {0};
    text_split(text, "\f", &files);
    for (size_t i = 0; i < files.count; i++) {
        const char *part = files.items[i];
        size_t size = *part == '@' ? strcspn(part, "\n") : 0;
        AUTO_FREE char *path = size ? xstrndup(part + 1, size - 1) : xstrdup("log");
        struct log_source *source = job_log_add_file(log, path);
        part += size ? size + 1 : 0;
        struct log_lines *lines = log_lines_create(log_source_take, source);
        log_lines_feed(lines, part, strlen(part));
        log_lines_finish(lines);
        log_source_end(source);
    }
    string_list_release(&files);
    return log;
}

static inline bool is_explained(const struct example *example, const char *text)
{
    static const char *const marks[] = {"", "~", "?", "."};
    struct job_log *log = read_logs(text);
    struct findings findings = {0};
    struct buffer shown = {0};
    job_log_explain(log, &(struct log_tables){0}, &findings);
    for (size_t i = 0; i < findings.count; i++) {
        char *hosts = string_list_join(&findings.items[i].hosts, ",");
        buffer_printf(&shown, "%s%s%s[%s]", i ? " " : "", finding_name(&findings.items[i]),
                      marks[findings.items[i].severity], hosts);
        free(hosts);
        assert_pasteable(findings.items[i].fix);
    }
    const char *message = findings.count ? findings.items[0].message : "";
    bool is_right =
        strcmp(buffer_text(&shown), example->expected) == 0 && strstr(message, example->words);
    if (!is_right)
        print_error("%s\nshould give %s \"%s\", not %s \"%s\"\n\n", text, example->expected,
                    example->words, buffer_text(&shown), message);
    buffer_release(&shown);
    findings_release(&findings);
    job_log_destroy(log);
    return is_right;
}
