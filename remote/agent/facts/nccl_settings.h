/* NCCL's variables and configuration files, and the library and plug-in that read them. */
#pragma once

#include "sheet.h"

/* The value that NCCL would see: the variable's, else that of its files. The caller frees it. */
char *nccl_setting(const struct string_list *variables, const char *home, const char *name);

void put_nccl_settings(struct fact_writer *writer);

/* `library` may be NULL. The plug-in is sought beside it, in `folders`, and in the system's. */
void put_nccl_library(struct fact_writer *writer, const char *library,
                      const struct string_list *folders, bool with_variable_names);
