/*
 * A job's share on one host: mpirun or one of its daemons, in a temporary folder that holds what
 * its rsh agent and its ranks need, and a FIFO on which they report to the controller.
 */
#pragma once

#include "../support/task.h"

int job_folders_make(struct job_folders *folders, struct error *error);
void job_folders_remove(const struct job_folders *folders);

/*
 * The ranks' variables may be secrets, so their file is in memory and the folder has only a link.
 * The supervisor, which outlives the ranks, calls this before it starts task_job.
 */
void job_rank_file_make(const struct job_folders *folders);

/* Returns -1 with errno. */
int job_reports_open(const char *folder, int flags);

/*
 * A FIFO that nobody reads. Once it holds a byte, each rank's wrapper gives its program SIGTERM,
 * and keeps its end from mpirun, which would kill the others before they have saved their work.
 */
int job_notice_open(const char *folder);

/* Sends the bytes in frames small enough that those of several writers never mix. */
int job_report(int fd, enum job_report type, uint32_t id, const void *data, size_t size);

/* mpirun's rsh agent: asks the controller to start a daemon on another host. */
int rsh_main(int argc, char **argv);

/* Runs one rank in its host's environment, and reports its output and its end. */
int rank_main(void);
