#include <stdint.h>
#include <string.h>

#include "plain_data.h"

/* What is inside another value may no longer change, which rules out cycles and fixes its depth. */
struct value {
    json_t *json;
    unsigned depth;
    bool is_inside;
};

struct machine {
    const unsigned char *next;
    size_t left;
    struct value *values;
    size_t value_count;
    uint32_t *stack; /* of values, as is the memo */
    size_t height;
    size_t stack_room;
    uint32_t *memo;
    size_t memo_count;
    size_t marks[MAX_DEPTH];
    size_t mark_count;
    size_t cost;
    const char *fault; /* the first */
};

static void machine_release(struct machine *machine)
{
    for (size_t i = 0; i < machine->value_count; i++)
        json_decref(machine->values[i].json);
    free(machine->values);
    free(machine->stack);
    free(machine->memo);
}

static bool require(struct machine *machine, bool holds, const char *fault)
{
    if (!holds && !machine->fault)
        machine->fault = fault;
    return holds && !machine->fault;
}

static bool spend(struct machine *machine, size_t cost)
{
    machine->cost += cost;
    return require(machine, machine->cost <= MAX_MEMORY, TOO_LARGE);
}

static const char *take_bytes(struct machine *machine, uint64_t size)
{
    if (!require(machine, size <= machine->left, CUT_SHORT))
        return NULL;
    machine->next += size;
    machine->left -= size;
    return (const char *)machine->next - size;
}

/* Little-endian. Of a longer number, the low 64 bits. */
static uint64_t take_number(struct machine *machine, uint64_t size, bool is_signed)
{
    const unsigned char *bytes = (const unsigned char *)take_bytes(machine, size);
    uint64_t number = bytes && size && is_signed && bytes[size - 1] >= 0x80 ? UINT64_MAX : 0;
    while (bytes && size--)
        number = number << 8 | bytes[size];
    return number;
}

static void push_index(struct machine *machine, size_t index)
{
    if (!spend(machine, COST_OF_LINK))
        return;
    if (machine->height == machine->stack_room)
        APPEND(machine->stack, machine->stack_room);
    machine->stack[machine->height++] = (uint32_t)index;
}

static void push(struct machine *machine, json_t *json)
{
    bool is_container = json_is_array(json) || json_is_object(json);
    APPEND(machine->values, machine->value_count)->json = json;
    require(machine, json, DAMAGED);
    spend(machine, is_container ? COST_OF_CONTAINER : COST_OF_VALUE + json_string_length(json));
    push_index(machine, machine->value_count - 1);
}

static void push_integer(struct machine *machine, uint64_t size, bool is_signed)
{
    push(machine, json_integer((json_int_t)take_number(machine, size, is_signed)));
}

static void push_text(struct machine *machine, size_t size_of_size)
{
    uint64_t size = take_number(machine, size_of_size, false);
    const char *text = take_bytes(machine, size);
    if (text)
        push(machine, json_stringn_nocheck(text, size));
}

static size_t floor_of(const struct machine *machine)
{
    return machine->mark_count ? machine->marks[machine->mark_count - 1] : 0;
}

/* How many values lie above the last mark, which it removes. */
static size_t pop_mark(struct machine *machine)
{
    return require(machine, machine->mark_count, DAMAGED)
               ? machine->height - machine->marks[--machine->mark_count]
               : 0;
}

static void put_inside(struct machine *machine, struct value *outer, const json_t *key,
                       struct value *inner)
{
    inner->is_inside = true;
    outer->depth = inner->depth >= outer->depth ? inner->depth + 1 : outer->depth;
    if (!require(machine, !outer->is_inside, "it refers to itself") ||
        !require(machine, outer->depth <= MAX_DEPTH, TOO_DEEP))
        return;
    if (!key)
        json_array_append(outer->json, inner->json);
    else if (json_is_string(key) && spend(machine, COST_OF_KEY + json_string_length(key)))
        json_object_set_nocheck(outer->json, json_string_value(key), inner->json);
}

/* Moves the top `count` values into the container below them. */
static void fill(struct machine *machine, size_t count, json_type type)
{
    bool has_keys = type == JSON_OBJECT;
    if (!require(machine, machine->height - floor_of(machine) > count, DAMAGED))
        return;
    machine->height -= count;
    const uint32_t *items = machine->stack + machine->height;
    struct value *outer = &machine->values[items[-1]];
    require(machine, json_typeof(outer->json) == type && !(has_keys && count % 2), DAMAGED);
    for (size_t i = has_keys; i < count && !machine->fault; i += 1 + has_keys)
        put_inside(machine, outer, has_keys ? machine->values[items[i - 1]].json : NULL,
                   &machine->values[items[i]]);
}

static void make_tuple(struct machine *machine, size_t count)
{
    if (!require(machine, machine->height - floor_of(machine) >= count, DAMAGED))
        return;
    push(machine, json_array());
    if (machine->fault)
        return;
    uint32_t *items = machine->stack + machine->height - 1 - count;
    memmove(items + 1, items, count * sizeof(*items));
    *items = (uint32_t)machine->value_count - 1;
    fill(machine, count, JSON_ARRAY);
}

/* Picklers number their memo in order, from 0 or 1. */
static void memo_put(struct machine *machine, uint64_t index)
{
    if (!require(machine, machine->height && index <= machine->memo_count + 1, DAMAGED))
        return;
    while (index >= machine->memo_count && spend(machine, COST_OF_LINK))
        APPEND(machine->memo, machine->memo_count);
    if (!machine->fault)
        machine->memo[index] = machine->stack[machine->height - 1];
}

static void memo_get(struct machine *machine, uint64_t index)
{
    if (require(machine, index < machine->memo_count, DAMAGED))
        push_index(machine, machine->memo[index]);
}

/* Returns false if the instruction makes no simple value. */
static bool push_simple(struct machine *machine, unsigned char code)
{
    if (code == 'N' || code == 0x88 || code == 0x89) /* NONE, NEWTRUE, NEWFALSE */
        push(machine, code == 'N' ? json_null() : json_boolean(code == 0x88));
    else if (code == 'K' || code == 'M') /* BININT1, BININT2 */
        push_integer(machine, code == 'K' ? 1 : 2, false);
    else if (code == 'J' || code == 0x8a) /* BININT, LONG1 */
        push_integer(machine, code == 'J' ? 4 : take_number(machine, 1, false), true);
    else if (code == 'X' || code == 0x8c) /* BINUNICODE, SHORT_BINUNICODE */
        push_text(machine, code == 'X' ? 4 : 1);
    else if (code == 'G') /* BINFLOAT, of a duration that we do not use */
        push(machine, take_bytes(machine, 8) ? json_null() : NULL);
    else if (code == '}' || code == ']' || code == ')') /* EMPTY_DICT, _LIST, _TUPLE */
        push(machine, code == '}' ? json_object() : json_array());
    else
        return false;
    return true;
}

static void follow(struct machine *machine, unsigned char code)
{
    if (push_simple(machine, code))
        return;
    switch (code) {
    case 0x80: /* PROTO */
    case 0x95: /* FRAME */
        take_bytes(machine, code == 0x80 ? 1 : 8);
        break;
    case '(': /* MARK */
        if (require(machine, machine->mark_count < MAX_DEPTH, TOO_DEEP))
            machine->marks[machine->mark_count++] = machine->height;
        break;
    case 'a': /* APPEND */
    case 'e': /* APPENDS */
        fill(machine, code == 'a' ? 1 : pop_mark(machine), JSON_ARRAY);
        break;
    case 's': /* SETITEM */
    case 'u': /* SETITEMS */
        fill(machine, code == 's' ? 2 : pop_mark(machine), JSON_OBJECT);
        break;
    case 't':  /* TUPLE */
    case 0x85: /* TUPLE1 to 3 */
    case 0x86:
    case 0x87:
        make_tuple(machine, code == 't' ? pop_mark(machine) : code - 0x84U);
        break;
    case 'q': /* BINPUT */
    case 'r': /* LONG_BINPUT */
        memo_put(machine, take_number(machine, code == 'q' ? 1 : 4, false));
        break;
    case 0x94: /* MEMOIZE */
        memo_put(machine, machine->memo_count);
        break;
    case 'h': /* BINGET */
    case 'j': /* LONG_BINGET */
        memo_get(machine, take_number(machine, code == 'h' ? 1 : 4, false));
        break;
    default:
        require(machine, false, "it holds more than plain data, or is damaged");
    }
}

json_t *pickle_read(const char *data, size_t size, struct error *error)
{
    AUTO(machine) machine = {.next = (const unsigned char *)data, .left = size};
    for (const char *code; (code = take_bytes(&machine, 1)) && *code != '.';)
        follow(&machine, (unsigned char)*code);
    if (require(&machine, machine.height == 1 && !machine.mark_count, DAMAGED))
        return json_incref(machine.values[machine.stack[0]].json);
    error_format(error, "%s", machine.fault);
    return NULL;
}
