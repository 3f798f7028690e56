/* What the files of burn-in's check share. */
#pragma once

#include "analysis/burn.h"

/* "" and NAN for what was not told. */
NEVER_NULL const char *told_text(const struct burned_gpu *gpu, const char *key);
PRINTF_LIKE(2) double told_number(const struct burned_gpu *gpu, const char *key_format, ...);

/* `part` is "load", "peers" or "watch". */
bool has_done(const struct burned_gpu *gpu, const char *part);

double speed_of(const struct burned_gpu *gpu, enum burn_speed speed);

/* For its model and the same work; or NAN. */
double published_speed(const struct burned_gpu *gpu, enum burn_speed speed);

/* One GPU before the rules. */
struct trial {
    struct burned_gpu *gpu;
    struct findings *findings;
    double peers_celsius;
    bool peers_have_nvlink;
    bool has_odd_slot;  /* no other of its model has one of that PCIe generation and width */
    bool errs_like_all; /* of its model, bit for bit */
};

/* These make a finding that starts with the GPU's name. `advice` may be NULL, for the usual. */
PRINTF_LIKE(5)
void accuse(const struct trial *trial, enum finding_id id, enum gpu_action action,
            const char *advice, const char *format, ...);
PRINTF_LIKE(4)
void warn_of(const struct trial *trial, enum finding_id id, const char *fix, const char *format,
             ...);

/* This names no GPU, so that it folds over the hosts. */
PRINTF_LIKE(4)
void doubt(const struct trial *trial, enum finding_id id, const char *fix, const char *format, ...);

void check_speed_and_heat(const struct trial *trial);
void check_error_counters(const struct trial *trial);
void check_new_xids(const struct trial *trial);
