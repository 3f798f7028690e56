/*
 * The frame of the portable kernels. A block takes one tile of C. Each step passes 64 bytes of
 * every row of A and B through shared memory, while the next step's are on their way to registers.
 *
 * The including file defines THREADS, INPUT_BYTES, EACH_SHARE (of the rows, one a thread and pass),
 * and the stages BEGIN (which sets read_a and read_b), MULTIPLY, AIM and RESULTS.
 */
#define SHARE_ROWS (THREADS / 4)

#define DECLARE_SHARE(share) .reg .v4 .b32 next_a##share, next_b##share;
#define FETCH_SHARE(share) \
    mad.wide.u32 from, pitch, share * SHARE_ROWS, a; \
    @has_more ld.global.nc.v4.b32 next_a##share, [from]; \
    mad.wide.u32 from, pitch, share * SHARE_ROWS, b; \
    @has_more ld.global.nc.v4.b32 next_b##share, [from];
#define PUT_SHARE(share) \
    st.shared.v4.b32 [write + share * SHARE_ROWS * ROW_BYTES], next_a##share; \
    st.shared.v4.b32 [write + (TILE + share * SHARE_ROWS) * ROW_BYTES], next_b##share;

.address_size 64

.visible .entry product(PARAMETERS) .maxntid THREADS, 1, 1
{
    .shared .align 16 .b8 buffers[40960]; /* two, each of 2 * TILE rows */
    .reg .b32 size, turn, thread, tile, row, column, pitch, left, wrong, t<3>;
    .reg .b32 start, write, read_a, read_b, other;
    .reg .b64 a, b, c, from;
    .reg .pred has_more, compares;
    EACH_SHARE(DECLARE_SHARE)

    ld.param.u32 size, [p_size];
    ld.param.u32 turn, [p_turn];
    mov.u32 thread, %tid.x;
    mov.u32 tile, %ctaid.x;
    mov.u32 t0, %nctaid.x;
    add.u32 tile, tile, turn;
    rem.u32 tile, tile, t0;
    PLACE_TILE(tile, TILE)

    /* Eight threads write two rows that lie four apart, and so share no bank. */
    shr.u32 t0, thread, 5;
    bfe.u32 t1, thread, 2, 1;
    mad.lo.u32 t0, t0, 2, t1;
    bfe.u32 t1, thread, 3, 2;
    mad.lo.u32 t0, t0, 4, t1;
    and.b32 t1, thread, 3;
    mov.u32 start, buffers;
    mad.lo.u32 write, t0, ROW_BYTES, start;
    mad.lo.u32 write, t1, 16, write;
    mul.lo.u32 t1, t1, 16 / INPUT_BYTES;
    add.u32 t2, row, t0;
    ELEMENT_ADDRESS(a, p_a, t2, t1, INPUT_BYTES)
    add.u32 t2, column, t0;
    ELEMENT_ADDRESS(b, p_b, t2, t1, INPUT_BYTES)
    BEGIN

    mul.lo.u32 pitch, size, INPUT_BYTES;
    mov.u32 left, pitch;
    mov.u32 other, 2 * TILE * ROW_BYTES;
    setp.ne.u32 has_more, left, 0;
    EACH_SHARE(FETCH_SHARE)
step:
    EACH_SHARE(PUT_SHARE)
    add.u64 a, a, 64;
    add.u64 b, b, 64;
    sub.u32 left, left, 64;
    setp.ne.u32 has_more, left, 0;
    EACH_SHARE(FETCH_SHARE)
    bar.sync 0;
    MULTIPLY
    add.s32 write, write, other;
    add.s32 read_a, read_a, other;
    add.s32 read_b, read_b, other;
    neg.s32 other, other;
    @has_more bra.uni step;

    AIM
    setp.ne.u32 compares, turn, 0;
    @compares bra.uni compare;
    RESULTS(STORE)
    ret;
compare:
    mov.u32 wrong, 0;
    RESULTS(COMPARE)
    ADD_TO_TALLY
    ret;
}
