/* Finding Open MPI on this machine, and making one work away from where it was built. */
#pragma once

#include "common/environment.h"
#include "common/memo.h"

/* The names that we give mpirun for the hosts start with this. */
#define MPI_HOST_NAME_START "nccl-host"

struct mpi_install {
    char *mpirun;
    char *home;
    char *version;
};

/* Looks only in `home` unless that is "", and otherwise never under `prefix`, which may be NULL. */
bool mpi_find(const struct string_list *variables, const char *home, const char *prefix,
              struct memo *memo, struct mpi_install *mpi);
void mpi_install_release(struct mpi_install *mpi);

/*
 * What the programs in `home` need to start. Whatever mentions `prefix`, unless NULL, is dropped: a
 * login that has loaded our env.sh would make the machine's own mpirun use our copy's parts.
 */
struct string_list mpi_variables(const char *home, const struct string_list *variables,
                                 const char *prefix);

/* Whether this is where the system's own packages put it, so that no variable need lead there. */
bool mpi_home_is_system(const char *home);

/* Version 4 launches through ORTE, and later ones through PRRTE. */
bool mpi_is_version_4(const char *version);

/* By a program's file; see PROGRAM_WITHOUT_MPI. A script may start anything. */
NEVER_NULL const char *mpi_use_of(const char *program);

/* Which of the folders that Open MPI must be told about lie in `home`, as bits. */
unsigned mpi_layout(const char *home);
bool mpi_layout_has_prted(unsigned layout);

/* Adds the variables for a home with that layout. */
void mpi_relocate(const char *home, unsigned layout, struct environment *environment);
bool mpi_is_relocation_variable(const char *name);
