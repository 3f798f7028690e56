#include "check.h"

#include "element.h"

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

static int result_blocks(const struct check *check)
{
    const struct shape *shape = check->shape;
    if (shape->count == 0 || (shape->collective == COLLECTIVE_REDUCE && check->rank != shape->root))
        return 0;
    return (int)(shape_receive_bytes(shape) / shape_block_bytes(shape));
}

/* Only one period crosses to the device. Copies there double it until the buffer is full. */
static int fill(const struct check *check, char *target, size_t bytes, const char *tile,
                size_t phase, struct error *error)
{
    struct engine *engine = check->engine;
    const struct engine_operations *operations = engine->operations;
    size_t size = element_size(check->shape->datatype);
    size_t filled = smaller(bytes, PATTERN_PERIOD * size);
    size_t head = smaller(bytes, (PATTERN_PERIOD - phase) * size);
    if (head &&
        operations->write(engine, check->slot, target, tile + phase * size, head, error) < 0)
        return -1;
    if (filled > head &&
        operations->write(engine, check->slot, target + head, tile, filled - head, error) < 0)
        return -1;
    for (; filled < bytes; filled *= 2)
        if (operations->copy(engine, check->slot, target + filled, target,
                             smaller(filled, bytes - filled), error) < 0)
            return -1;
    return 0;
}

int check_prepare(const struct check *check, struct error *error)
{
    const struct shape *shape = check->shape;
    size_t block_bytes = shape_block_bytes(shape);
    for (int block = 0; block < result_blocks(check); block++) {
        size_t phase = pattern_expected_phase(shape, check->rank, block, check->round);
        pattern_extend(check->pattern, shape, check->rank, phase + shape->count);
        if (fill(check, check->buffers.receive + (size_t)block * block_bytes, block_bytes,
                 check->pattern->poison, phase, error) < 0)
            return -1;
    }
    size_t phase = pattern_input_phase(shape, check->rank, check->round);
    size_t bytes = shape_send_bytes(shape);
    pattern_extend(check->pattern, shape, check->rank,
                   phase + bytes / element_size(shape->datatype));
    return fill(check, check->buffers.send, bytes, check->pattern->input, phase, error);
}

int check_corrupt(const struct check *check, struct error *error)
{
    if (result_blocks(check) == 0)
        return 0;
    struct engine *engine = check->engine;
    char *last = check->buffers.receive + shape_receive_bytes(check->shape) - 1;
    const char *byte = engine->operations->read(engine, check->slot, last, 1, error);
    if (!byte)
        return -1;
    char flipped = (char)(*byte ^ 1);
    return engine->operations->write(engine, check->slot, last, &flipped, 1, error);
}

static int verify_block(const struct check *check, int block, uint64_t *wrong, struct error *error)
{
    const struct shape *shape = check->shape;
    size_t size = element_size(shape->datatype);
    size_t phase = pattern_expected_phase(shape, check->rank, block, check->round);
    const char *start = check->buffers.receive + (size_t)block * shape_block_bytes(shape);
    for (size_t done = 0; done < shape->count;) {
        size_t count = smaller(shape->count - done, ENGINE_READ_LIMIT / size);
        const char *data = check->engine->operations->read(
            check->engine, check->slot, start + done * size, count * size, error);
        if (!data)
            return -1;
        *wrong += pattern_count_wrong(check->pattern->expected, shape->datatype, phase + done, data,
                                      count);
        done += count;
    }
    return 0;
}

int check_verify(const struct check *check, uint64_t *wrong, struct error *error)
{
    for (int block = 0; block < result_blocks(check); block++)
        if (verify_block(check, block, wrong, error) < 0)
            return -1;
    return 0;
}
