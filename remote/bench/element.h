/* The datatypes on a CPU: their encodings, and reductions that give NCCL's results. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/collectives.h"

size_t element_size(enum datatype datatype);
bool element_is_signed(enum datatype datatype);

/* The bits in a floating-point type's significand, or 0 for an integer type. */
int element_precision(enum datatype datatype);

/* The encoding of the nearest value of a floating-point type. */
uint64_t element_encode(enum datatype datatype, double value);

/* 1 / ranks in a floating-point type. NCCL averages by multiplying with it. */
double element_reciprocal(enum datatype datatype, int ranks);

/* Writes the low bits of `bits` as element `index`. */
void element_store(enum datatype datatype, void *elements, size_t index, uint64_t bits);

/* result = left op right, where `result` may be either of them. An average adds. */
void elements_combine(enum datatype datatype, enum reduction reduction, void *result,
                      const void *left, const void *right, size_t count);

/* Turns sums over `ranks` ranks into averages. */
void elements_average(enum datatype datatype, void *elements, size_t count, int ranks);
