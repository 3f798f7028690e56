/* What the kernels and the code that launches them must agree on. Macros only: PTX includes it. */
#pragma once

#define PATTERN_THREADS 256
#define PATTERN_BLOCK_BYTES 16384
#define PATTERN_FACTOR_1 0x9e3779b97f4a7c15U
#define PATTERN_FACTOR_2 0xbf58476d1ce4e5b9U

/* A block of a portable kernel makes a square of this side. */
#define TILE 128
#define MMA_THREADS 128
#define FMA_THREADS 256

/* A pair of blocks of the Hopper kernel makes a square of this side. */
#define HOPPER_TILE 256
#define HOPPER_THREADS 384
#define HOPPER_BOX_ROWS 128
#define HOPPER_BOX_DEPTH 64
#define HOPPER_STAGES 4
#define HOPPER_STAGE_BYTES 49152
#define HOPPER_SHARED_BYTES (HOPPER_STAGES * HOPPER_STAGE_BYTES + 2048)
