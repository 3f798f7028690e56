/* Gathering what a host has, as pairs of a key and a value. What cannot be read is left out. */
#pragma once

#include "../support/task.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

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

void put_identity(struct fact_writer *writer);
void put_gpus(struct fact_writer *writer);
void put_machine(struct fact_writer *writer, bool has_gpus);
void put_kernel_log(struct fact_writer *writer);
void put_rdma(struct fact_writer *writer);

/* The value that NCCL would see: the variable's, else that of its files. The caller frees it. */
char *nccl_setting(const struct string_list *variables, const char *home, const char *name);

/* The libibverbs that a rank would load: "" where there is none. */
void put_verbs_library(struct fact_writer *writer);

/* A program that came with a request, as a file to run; or -1. */
int take_program(const struct task_call *call, struct span bytes);

/* Runs it, and writes what it tells as common/probe.h describes. */
void put_answers(struct fact_writer *writer, const char *topic, int program,
                 const struct string_list *words);

void put_nccl_settings(struct fact_writer *writer);

/* `library` may be NULL. The plug-in is sought beside it, in `folders`, and in the system's. */
void put_nccl_library(struct fact_writer *writer, const char *library,
                      const struct string_list *folders, bool with_variable_names);
