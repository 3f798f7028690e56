#include <errno.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/sync.h"
#include "common/tasks.h"
#include "groups.h"
#include "unit.h"

static void values_are_big_endian_and_come_back(UNUSED void **state)
{
    static const char bytes[] = "\xff"
                                "\1\2\3\4"
                                "\x80\0\0\0\0\0\0\1"
                                "\0\0\0\2\0\0\0\2a\0\0\0\0\1";
    struct buffer message = {0};
    struct string_list list = {0};
    wire_put_u8(&message, 255);
    wire_put_u32(&message, 0x01020304);
    wire_put_u64(&message, 0x8000000000000001);
    wire_put_list(&message, &(struct string_list){(char *[]){(char[]){"a"}, (char[]){""}}, 2});
    assert_int_equal(message.size, sizeof(bytes));
    assert_memory_equal(message.data, bytes, sizeof(bytes));

    struct wire_reader reader = wire_read(&message);
    assert_int_equal(wire_get_u8(&reader), 255);
    assert_int_equal(wire_get_u32(&reader), 0x01020304);
    assert_int_equal(wire_get_u64(&reader), 0x8000000000000001);
    wire_get_list(&reader, &list);
    assert_true(list.count == 2 && string_list_contains(&list, "a") && !*list.items[1]);
    assert_false(reader.failed || wire_more(&reader));
    string_list_release(&list);
    buffer_release(&message);
}

static void a_bad_text_fails_the_rest_of_the_message(UNUSED void **state)
{
    /* Empty, without its NUL, with an early one, and longer than the message. */
    static const char messages[][8] = {"\0\0\0\0abcd", "\0\0\0\2abcd", "\0\0\0\3a\0\0d",
                                       "\377\377\377\377abcd"};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        struct wire_reader reader = {messages[i], sizeof(messages[i]), false};
        assert_string_equal(wire_get_text(&reader), "");
        assert_int_equal(wire_get_u8(&reader), 0);
        assert_true(reader.failed && !wire_more(&reader));
    }
}

static void a_message_arrives_with_every_kind_of_field(UNUSED void **state)
{
    AUTO(probe_request) probe = {.program = {"a\0b", 3}, .gpu_count = 200};
    environment_add(&probe.environment, ENV_UNSET, "NAME", "");
    string_list_add(&probe.busy, "0000:3b:00.0");
    struct sync_request sync = {NULL, "store", sha256_of("x", 1), .verify = true};
    AUTO(buffer) sent = {0};
    probe_request_put(&sent, &probe);
    sync_request_put(&sent, &sync);
    sync_want_put(&sent, &(struct sync_want){UINT32_MAX, UINT64_MAX - 1});

    struct wire_reader reader = wire_read(&sent);
    AUTO(probe_request) got = probe_request_get(&reader);
    assert_string_equal(got.environment.steps[0].name, "NAME");
    assert_int_equal(got.program.size, 3);
    assert_memory_equal(got.program.data, "a\0b", 3);
    assert_int_equal(got.gpu_count, 200);
    assert_string_equal(got.busy.items[0], "0000:3b:00.0");
    struct sync_request got_sync = sync_request_get(&reader);
    assert_string_equal(got_sync.description, "");
    assert_string_equal(got_sync.store_name, "store");
    assert_int_equal(digest_compare(&got_sync.digest, &sync.digest), 0);
    assert_true(got_sync.verify);
    struct sync_want want = sync_want_get(&reader);
    assert_true(want.entry == UINT32_MAX && want.offset == UINT64_MAX - 1);
    assert_false(reader.failed || reader.left);

    reader = (struct wire_reader){sent.data, 20, false};
    AUTO(probe_request) cut = probe_request_get(&reader);
    assert_true(reader.failed);
    assert_int_equal(cut.program.size, 0);
}

static void a_full_disk_is_told_by_errno_and_not_by_the_text(UNUSED void **state)
{
    struct error error;
    errno = ENOSPC;
    error_format_errno(&error, "cannot write %2000s", "a path that fills the text");
    assert_true(error_is_lack_of_room(&error));
    error_format(&error, "the command said: %s", strerror(ENOSPC));
    assert_false(error_is_lack_of_room(&error));
}

static void an_environment_decodes_only_when_whole(UNUSED void **state)
{
    struct environment environment = {0};
    struct buffer message = {0};
    for (int action = 0; action < ENV_ACTION_COUNT; action++)
        environment_add(&environment, (enum env_action)action, "NAME", "value");
    environment_encode(&environment, &message);
    environment_release(&environment);
    for (size_t size = 0; size <= message.size; size++) {
        struct wire_reader reader = {message.data, size, false};
        struct buffer again = {0};
        environment_decode(&reader, &environment);
        environment_encode(&environment, &again);
        assert_int_equal(reader.failed, size < message.size);
        assert_true(reader.failed || buffer_equal(&again, &message));
        environment_release(&environment);
        buffer_release(&again);
    }
    message.data[sizeof(uint32_t)] = ENV_ACTION_COUNT;
    struct wire_reader reader = wire_read(&message);
    environment_decode(&reader, &environment);
    assert_true(reader.failed && environment.count == 0);
    buffer_release(&message);
}

static void frames_survive_any_splitting(UNUSED void **state)
{
    uint64_t seed = 3;
    char payload[300];
    struct buffer sent = {0};
    for (size_t i = 0; i < sizeof(payload); i++)
        payload[i] = (char)random_below(&seed, 256);
    for (uint32_t id = 0; id < 200; id++)
        frame_put(&sent, (uint8_t)id, ~id, payload, id % 3 ? random_below(&seed, 301) : 0);

    for (uint64_t longest = 1; longest < 4000; longest += 1 + longest / 4) {
        struct frame_splitter splitter = {0};
        struct buffer received = {0};
        struct frame frame;
        for (size_t at = 0; at < sent.size;) {
            size_t piece = random_below(&seed, longest + 1);
            piece = piece < sent.size - at ? piece : sent.size - at;
            frame_splitter_feed(&splitter, sent.data + at, piece);
            at += piece;
            while (frame_splitter_next(&splitter, sizeof(payload), &frame) > 0)
                frame_put(&received, frame.type, frame.id, frame.payload, frame.size);
        }
        assert_true(buffer_equal(&received, &sent));
        assert_null(splitter.pending.data);
        buffer_release(&received);
    }
    buffer_release(&sent);
}

static void an_oversized_frame_is_refused_at_its_header(UNUSED void **state)
{
    struct frame_splitter splitter = {0};
    struct frame frame;
    frame_splitter_feed(&splitter, "\0\0\0\5\1\0\0\0\1", FRAME_HEADER_SIZE);
    assert_int_equal(frame_splitter_next(&splitter, 5, &frame), 0);
    assert_int_equal(frame_splitter_next(&splitter, 4, &frame), -1);
    frame_splitter_release(&splitter);
}

static void a_frame_on_a_descriptor_is_read_whole_or_not_at_all(UNUSED void **state)
{
    int ends[2];
    uint8_t type;
    struct buffer payload = {0};
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(frame_write(ends[1], 1, 0, "first", 5), 0);
    assert_int_equal(frame_write(ends[1], 2, 0, "2nd", 3), 0);
    assert_int_equal(write_all(ends[1], "\0\0\0\5\1\0\0\0\1cut", FRAME_HEADER_SIZE + 3), 0);
    close(ends[1]);
    assert_int_equal(frame_read(ends[0], 5, &type, &payload), 0);
    assert_int_equal(frame_read(ends[0], 5, &type, &payload), 0);
    assert_int_equal(type, 2);
    assert_string_equal(payload.data, "2nd");
    assert_int_equal(frame_read(ends[0], 5, &type, &payload), -1);
    close(ends[0]);
    buffer_release(&payload);
}

int test_wire(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_big_endian_and_come_back),
        cmocka_unit_test(a_bad_text_fails_the_rest_of_the_message),
        cmocka_unit_test(a_message_arrives_with_every_kind_of_field),
        cmocka_unit_test(a_full_disk_is_told_by_errno_and_not_by_the_text),
        cmocka_unit_test(an_environment_decodes_only_when_whole),
        cmocka_unit_test(frames_survive_any_splitting),
        cmocka_unit_test(an_oversized_frame_is_refused_at_its_header),
        cmocka_unit_test(a_frame_on_a_descriptor_is_read_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
