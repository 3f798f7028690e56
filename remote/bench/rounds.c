#include "rounds.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "group.h"
#include "measure.h"
#include "orders.h"
#include "report.h"
#include "slices.h"

/* Enough for each backend to reach its links' rate. Faster links get more calls. */
#define HOST_CAPACITY ((size_t)16 << 20)
#define NCCL_CAPACITY ((size_t)1 << 30)
/* All ranks use one size, and at a smaller one latency would hide a slow link. */
#define MIN_NCCL_CAPACITY ((size_t)128 << 20)
#define IDLE_MICROSECONDS 5000
#define SEND_WAIT_MICROSECONDS 500
#define SEND_WAIT_TRIES 8000

enum {
    TAG_ORDER = 1, /* a group's members; none at the end */
    TAG_GROUP,
    TAG_DONE,
    TAG_NEVER,
};

#define SHORTEST_SLICE_SECONDS 0.15
#define LONGEST_SLICE_SECONDS 0.5
/* A slice lasts this many times as long as starting and stopping the clock does. */
#define OVERHEADS_IN_A_SLICE 20
#define OVERHEAD_SAMPLES 4
#define PRIMERS_IN_A_SLICE 5
#define MIN_CHECKED_BYTES ((size_t)64 << 10)

/* What is timed: one way between two processes, or the whole group's collective. */
struct course {
    struct shape shape;
    struct meter *meter;
    struct slices slices;
};

struct gauge {
    struct engine *engine;
    MPI_Comm group;
    struct course courses[READING_DIRECTIONS];
    int course_count;
};

/* Between fences every process's clock covers the whole transfer, so the shortest is the truest. */
static int time_slice(struct gauge *gauge, struct course *course, int calls, double *seconds,
                      struct error *error)
{
    /* This spends what a rate limiter saved up while the other direction was timed. */
    if (calls && gauge->engine->operations->prime &&
        meter_warm_up(course->meter, course->slices.bytes / PRIMERS_IN_A_SLICE, error) < 0)
        return -1;
    if (meter_time(course->meter, course->slices.bytes, calls, seconds, error) < 0)
        return -1;
    MPI_Allreduce(MPI_IN_PLACE, seconds, 1, MPI_DOUBLE,
                  gauge->engine->operations->fence ? MPI_MIN : MPI_MAX, gauge->group);
    return 0;
}

static int choose_slice_seconds(struct gauge *gauge, double *slice_seconds, struct error *error)
{
    double wanted = 0;
    for (int i = 0; i < OVERHEAD_SAMPLES; i++) {
        double seconds = 0;
        if (time_slice(gauge, gauge->courses, 0, &seconds, error) < 0)
            return -1;
        wanted += seconds * OVERHEADS_IN_A_SLICE / OVERHEAD_SAMPLES;
    }
    *slice_seconds = wanted < SHORTEST_SLICE_SECONDS  ? SHORTEST_SLICE_SECONDS
                     : wanted > LONGEST_SLICE_SECONDS ? LONGEST_SLICE_SECONDS
                                                      : wanted;
    return 0;
}

/* The directions take turns, so that a short disturbance spoils few slices of each. */
static int time_courses(struct gauge *gauge, struct error *error)
{
    double slice_seconds = 0;
    if (choose_slice_seconds(gauge, &slice_seconds, error) < 0)
        return -1;
    for (bool wants_more = true; wants_more;) {
        wants_more = false;
        for (int i = 0; i < gauge->course_count; i++) {
            struct course *course = &gauge->courses[i];
            double seconds = 0;
            if (slices_suffice(&course->slices))
                continue;
            if (time_slice(gauge, course, course->slices.calls, &seconds, error) < 0)
                return -1;
            slices_add(&course->slices, seconds, slice_seconds, gauge->engine->capacity);
            wants_more = true;
        }
    }
    return 0;
}

static int read_courses(struct gauge *gauge, struct reading *reading, struct error *error)
{
    *reading = (struct reading){.direction_count = gauge->course_count};
    for (int i = 0; i < gauge->course_count; i++) {
        struct course *course = &gauge->courses[i];
        size_t bytes = course->slices.bytes;
        size_t checked = bytes / 4 > MIN_CHECKED_BYTES ? bytes / 4 : MIN_CHECKED_BYTES;
        if (meter_check(course->meter, checked, &reading->wrong, error) < 0)
            return -1;
        reading->directions[i] =
            slices_rate(&course->slices) / 1e9 *
            collective_bus_factor(course->shape.collective, course->shape.ranks);
        if (i == 0 || reading->directions[i] < reading->busbw) {
            reading->busbw = reading->directions[i];
            reading->spread = slices_spread(&course->slices);
            reading->bytes = bytes;
        }
    }
    return 0;
}

/* Over TCP a link that is slow one way shows fully only when that way is timed alone. */
static enum collective choose_collective(enum backend backend, int ranks)
{
    if (backend == BACKEND_NCCL)
        return COLLECTIVE_ALL_REDUCE;
    return ranks == 2 ? COLLECTIVE_BROADCAST : COLLECTIVE_SENDRECV;
}

/*
 * One figure for the bandwidth of a group, at a size that suits its links. All of the group call
 * it, with `engine` connected to them. `reading->wrong` is this process's own.
 */
static int gauge_group(struct engine *engine, MPI_Comm group, const struct options *options,
                       struct reading *reading, struct error *error)
{
    int ranks = group_size(group);
    bool is_corrupt = options->corrupt_rank == group_process(MPI_COMM_WORLD);
    const struct options own = {.warmups = 1,
                                .checks = 1,
                                .is_rough = true,
                                .corrupt_rank = is_corrupt ? group_process(group) : -1};
    enum collective collective = choose_collective(options->backend, ranks);
    struct gauge gauge = {engine, group, .course_count = collective_has_root(collective) ? 2 : 1};
    for (int i = 0; i < gauge.course_count; i++) {
        struct course *course = &gauge.courses[i];
        course->shape = (struct shape){collective, DATATYPE_FLOAT, .root = i, .ranks = ranks};
        course->meter = meter_create(engine, group, &own, &course->shape);
        course->slices = slices_begin();
    }
    /* NCCL makes its connections during a first call. */
    int status = meter_warm_up(gauge.courses->meter, gauge.courses->slices.bytes, error);
    if (status == 0)
        status = time_courses(&gauge, error);
    if (status == 0)
        status = read_courses(&gauge, reading, error);
    for (int i = 0; i < gauge.course_count; i++)
        meter_destroy(gauge.courses[i].meter);
    return status;
}

struct rounds {
    struct engine *engine;
    const struct options *options;
    int process;
};

static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;

static int write_record(int fd, const char *text)
{
    pthread_mutex_lock(&records_lock);
    int status = write_all(fd < 0 ? STDOUT_FILENO : fd, text, strlen(text));
    pthread_mutex_unlock(&records_lock);
    return status;
}

struct pulse {
    int fd;
    char record[64];
};

static void *beat(void *context)
{
    const struct pulse *pulse = context;
    while (write_record(pulse->fd, pulse->record) == 0)
        sleep(1);
    return NULL;
}

void rounds_start_pulse(int records_fd)
{
    static struct pulse pulse;
    const char *rank = getenv("OMPI_COMM_WORLD_RANK"); /* MPI has not started yet */
    pulse.fd = records_fd;
    snprintf(pulse.record, sizeof(pulse.record), "{\"record\":\"pulse\",\"process\":%ld}\n",
             rank ? strtol(rank, NULL, 10) : 0);
    pthread_t thread;
    if (pthread_create(&thread, NULL, beat, &pulse) == 0)
        pthread_detach(thread);
}

static int publish(const struct rounds *rounds, struct buffer *record, struct error *error)
{
    int status = write_record(rounds->options->records_fd, buffer_text(record));
    if (status < 0)
        error_format_errno(error, "cannot write a record");
    buffer_release(record);
    return status;
}

static MPI_Comm join(const struct order *order)
{
    MPI_Group all;
    MPI_Group members;
    MPI_Comm group;
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_incl(all, order->size, order->members, &members);
    MPI_Comm_create_group(MPI_COMM_WORLD, members, TAG_GROUP, &group);
    MPI_Group_free(&members);
    MPI_Group_free(&all);
    return group;
}

static int take_part(const struct rounds *rounds, const struct order *order, struct error *error)
{
    struct engine *engine = rounds->engine;
    bool leads = order->members[0] == rounds->process;
    for (int i = 1; leads && i < order->size; i++)
        if (order->members[i] != 0)
            MPI_Send(order->members, order->size, MPI_INT, order->members[i], TAG_ORDER,
                     MPI_COMM_WORLD);
    MPI_Comm group = join(order);
    struct reading reading;
    if (engine->operations->connect(engine, group, error) < 0 ||
        gauge_group(engine, group, rounds->options, &reading, error) < 0)
        return -1;
    engine->operations->disconnect(engine);
    AUTO_FREE uint64_t *wrong = group_gather(group, &reading.wrong, sizeof(reading.wrong));
    MPI_Comm_free(&group);
    struct buffer record = {0};
    if (leads)
        record_group(&record, order->members, order->size, &reading, wrong);
    return publish(rounds, &record, error);
}

/* It sleeps, since waiting inside MPI would take a core from those that are being timed. */
static MPI_Status await_message(int tag)
{
    MPI_Status status;
    for (int has_come = 0;; usleep(IDLE_MICROSECONDS)) {
        MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &has_come, &status);
        if (has_come)
            return status;
    }
}

static struct order await_order(void)
{
    MPI_Status status = await_message(TAG_ORDER);
    struct order order;
    MPI_Get_count(&status, MPI_INT, &order.size);
    order.members = xcalloc((size_t)order.size + 1, sizeof(*order.members));
    MPI_Recv(order.members, order.size, MPI_INT, status.MPI_SOURCE, TAG_ORDER, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    return order;
}

static enum rounds_outcome follow(const struct rounds *rounds, struct error *error)
{
    for (;;) {
        struct order order = await_order();
        int status = order.size ? take_part(rounds, &order, error) : 0;
        if (status == 0 && order.size && order.members[0] == rounds->process)
            MPI_Send(NULL, 0, MPI_INT, 0, TAG_DONE, MPI_COMM_WORLD);
        free(order.members);
        if (status < 0 || !order.size)
            return status < 0 ? ROUNDS_BROKEN : ROUNDS_DONE;
    }
}

/*
 * A first message to a process needs several calls into MPI, of which a rank that hangs inside NCCL
 * makes none, and other groups would never start. But a dead leader must not hold this one up.
 */
static void wait_for_sends(MPI_Request *requests, int count)
{
    int are_gone = 0;
    for (int tries = 0; !are_gone && tries < SEND_WAIT_TRIES; tries++) {
        if (tries)
            usleep(SEND_WAIT_MICROSECONDS);
        MPI_Testall(count, requests, &are_gone, MPI_STATUSES_IGNORE);
    }
}

static int direct_round(const struct rounds *rounds, const struct orders *orders,
                        struct error *error)
{
    const struct order *own = NULL;
    AUTO_FREE MPI_Request *requests = xcalloc(orders->count + 1, sizeof(MPI_Request));
    int sent = 0;
    for (size_t i = 0; i < orders->count; i++) {
        const struct order *order = &orders->items[i];
        for (int member = 0; member < order->size; member++)
            own = order->members[member] == 0 ? order : own;
        if (order->members[0] != 0)
            MPI_Isend(order->members, order->size, MPI_INT, order->members[0], TAG_ORDER,
                      MPI_COMM_WORLD, &requests[sent++]);
    }
    wait_for_sends(requests, sent);
    if (own && take_part(rounds, own, error) < 0)
        return -1;
    for (int i = 0; i < sent; i++)
        MPI_Recv(NULL, 0, MPI_INT, await_message(TAG_DONE).MPI_SOURCE, TAG_DONE, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Waitall(sent, requests, MPI_STATUSES_IGNORE);
    return 0;
}

static enum rounds_outcome direct(const struct rounds *rounds, struct error *error)
{
    enum rounds_outcome outcome = ROUNDS_DONE;
    int ranks = group_size(MPI_COMM_WORLD);
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    /* An empty line ends it too: mpirun's own input may never end. */
    while (outcome == ROUNDS_DONE && getline(&line, &room, stdin) > 1) {
        struct orders orders;
        if (orders_parse(line, ranks, &orders, error) < 0)
            outcome = ROUNDS_BAD_INPUT;
        else if (direct_round(rounds, &orders, error) < 0)
            outcome = ROUNDS_BROKEN;
        orders_release(&orders);
    }
    for (int process = 1; process < ranks && outcome != ROUNDS_BROKEN; process++)
        MPI_Send(NULL, 0, MPI_INT, process, TAG_ORDER, MPI_COMM_WORLD);
    return outcome;
}

static int prepare(const struct rounds *rounds, struct error *error)
{
    struct engine *engine = rounds->engine;
    size_t capacity = HOST_CAPACITY;
    if (rounds->options->backend == BACKEND_NCCL &&
        engine_memory_limit(engine, MPI_COMM_WORLD, MIN_NCCL_CAPACITY, &capacity, error) < 0)
        return -1;
    if (engine_allocate(engine, capacity < NCCL_CAPACITY ? capacity : NCCL_CAPACITY, error) < 0)
        return -1;
    struct buffer record = {0};
    record_ready(&record, rounds->process, engine->devices);
    return publish(rounds, &record, error);
}

enum rounds_outcome rounds_run(struct engine *engine, const struct options *options,
                               struct error *error)
{
    struct rounds rounds = {engine, options, group_process(MPI_COMM_WORLD)};
    if (prepare(&rounds, error) < 0)
        return ROUNDS_BROKEN;
    enum rounds_outcome outcome =
        rounds.process == 0 ? direct(&rounds, error) : follow(&rounds, error);
    if (outcome == ROUNDS_BROKEN) {
        struct buffer record = {0};
        struct error ignored;
        record_failure(&record, rounds.process, error->text);
        /* Aborting would make healthy groups fail too. Whoever reads the records ends the job. */
        if (publish(&rounds, &record, &ignored) == 0 && options->records_fd >= 0) {
            fprintf(stderr, "%s: %s\n", host_name(), error->text);
            await_message(TAG_NEVER);
        }
    }
    return outcome;
}
