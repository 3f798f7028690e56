/*
 * What all product kernels share. Each makes C = A * transposed B, of square matrices stored by
 * rows. In turn 0 it stores C. In any other it compares its results with C, bit for bit, and adds
 * those that differ to the tally. The turn also shifts the tiles, so that each multiprocessor
 * repeats what others have computed.
 */
#include "shapes.h"

#define PARAMETERS \
    .param .u64 p_a, .param .u64 p_b, .param .u64 p_c, .param .u64 p_tally, \
    .param .u32 p_size, .param .u32 p_turn

/* Tiles go down bands of eight rows, so that those in flight share their inputs in the L2 cache. */
#define PLACE_TILE(tile, side_length) { \
    .reg .b32 across, band, within; \
    div.u32 across, size, side_length; \
    min.u32 band, across, 8; \
    rem.u32 within, tile, band; \
    div.u32 column, tile, band; \
    div.u32 row, column, across; \
    rem.u32 column, column, across; \
    mad.lo.u32 row, row, band, within; \
    mul.lo.u32 row, row, side_length; \
    mul.lo.u32 column, column, side_length; }

#define ELEMENT_ADDRESS(address, matrix, its_row, its_column, bytes) { \
    .reg .b32 index; \
    mad.lo.u32 index, its_row, size, its_column; \
    ld.param.u64 address, [matrix]; \
    mad.wide.u32 address, index, bytes, address; }

#define COUNT_IF_DIFFERENT(type, stored, value) { \
    .reg .pred differs; \
    setp.ne.type differs, stored, value; \
    @differs add.u32 wrong, wrong, 1; }

#define STORE_PAIR(address, x, y) st.global.v2.b32 [address], {x, y};
#define COMPARE_PAIR(address, x, y) { \
    .reg .b32 stored<2>; \
    ld.global.nc.v2.b32 {stored0, stored1}, [address]; \
    COUNT_IF_DIFFERENT(b32, stored0, x) \
    COUNT_IF_DIFFERENT(b32, stored1, y) }

#define ADD_TO_TALLY { \
    .reg .pred has_wrong; \
    .reg .b64 tally, count; \
    setp.ne.u32 has_wrong, wrong, 0; \
    ld.param.u64 tally, [p_tally]; \
    cvt.u64.u32 count, wrong; \
    @has_wrong red.global.add.u64 [tally], count; }

/* In the portable kernels' shared memory: 64 bytes, padded so that eight rows share no bank. */
#define ROW_BYTES 80
