#pragma once

#include "sheet.h"

/* Writes "program/INDEX/{state,lacks,mpi}", looking for libraries as the writer's variables say. */
void put_program(struct fact_writer *writer, unsigned index, const char *path);
