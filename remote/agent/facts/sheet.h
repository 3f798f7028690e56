/* Gathering what a host has. What cannot be read is left out, and so is unknown. */
#pragma once

#include "../tasks.h"

struct fact_writer {
    struct task_call *call;
    const struct string_list *variables; /* the login's, with the cluster file's applied */
};

/* fact_put(writer, "1500", "net/%s/mtu", name). An empty value counts. */
PRINTF_LIKE(3)
void fact_put(struct fact_writer *writer, const char *value, const char *key_format, ...);
PRINTF_LIKE(3)
void fact_put_number(struct fact_writer *writer, uint64_t value, const char *key_format, ...);

/* Writes the first line of `folder`/`file`, if that can be read. */
PRINTF_LIKE(4)
void fact_put_file(struct fact_writer *writer, const char *folder, const char *file,
                   const char *key_format, ...);

/* Each of these is empty where nothing can be read, and is the caller's to free. */
NEVER_NULL char *file_start(const char *path, size_t limit);
NEVER_NULL PRINTF_LIKE(1) char *first_line(const char *path_format, ...);
PRINTF_LIKE(1) struct string_list names_in(const char *folder_format, ...);

/* The last part of a link's target, as sysfs names a device's driver. */
NEVER_NULL PRINTF_LIKE(1) char *link_name(const char *path_format, ...);

/* Each writes one topic. */
void put_system(struct fact_writer *writer);
int put_network(struct fact_writer *writer, struct error *error);
void put_gpus(struct fact_writer *writer);
void put_rdma(struct fact_writer *writer);
void put_verbs(struct fact_writer *writer);

/* Writes "xid/ADDRESS/CODE": the seconds since the driver last logged that error. */
void put_xids(struct fact_writer *writer);
