/* What healthy measurements give, and how far below that is slow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A smaller loss is not pursued, however steady the measurements are. */
#define LEAST_LOSS 0.07

/* So many slow measurements confirm a fault. */
#define SLOW_ROUNDS 3

struct reference {
    double busbw; /* 0: unknown */
    double noise; /* a standard deviation, as a share */
    size_t count; /* of the entries behind it */
};

struct figure {
    double busbw;
    double spread;
};

struct reference_entry {
    struct figure figure;
    double proven_busbw; /* the best that its weakest member has ever done */
};

/* A figure near the top of `values`, which it sorts. Most may be slow, and a few may be lucky. */
double reference_anchor(double *values, size_t count);

/* Of the entries whose members have shown that they can come near `anchor`. */
struct reference reference_of(const struct reference_entry *entries, size_t count, double anchor);

/* The loss that noise explains, and the greater one that it does not. */
double reference_harmless_loss(struct reference reference);
double reference_sure_loss(struct reference reference);

/* The loss that the scatter of these figures does not explain, leaving none out. It sorts them. */
double sure_loss_among(double *figures, size_t count);

bool is_slower(double busbw, double than, double loss);

/* The most that the measurement could have been without a disturbance. */
double figure_ceiling(struct figure figure);
