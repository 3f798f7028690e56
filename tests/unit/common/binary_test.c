#include "unit.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/files.h"
#include "common/libraries.h"

#define SELF "/proc/self/exe"

/* Two containers with padding between: machine code for 80 and 90, then PTX for 90. */
__attribute__((section(".nv_fatbin"), aligned(8), used)) const uint32_t gpu_code[] = {
    0xba55ed50, 0x100001, 64, 0,              /* the first container */
    0x1010002,  32,       0,  0, 0, 0, 0, 80, /* its entries */
    0x1010002,  32,       0,  0, 0, 0, 0, 90, 0, 0, 0xba55ed50, 0x100001, 32, 0, /* the second */
    0x1010001,  32,       0,  0, 0, 0, 0, 90,
};

__attribute__((section(".rodata.str"), used)) const char as_mold_has_it[] = "Linked by mold";

static void texts_are_found_where_mold_puts_them(UNUSED void **state)
{
    AUTO_FREE char *word = binary_text_after(SELF, "Linked by ");
    assert_non_null(word);
    assert_string_equal(word, "mold");
}

static void this_program_needs_a_glibc_that_the_system_has(UNUSED void **state)
{
    struct library_search search = {0};
    struct binary self;
    struct binary glibc;
    char *path = library_find(&search, NULL, "libc.so.6");
    assert_non_null(path);
    assert_true(binary_read(SELF, &self) && self.is_program);
    assert_true(binary_read(path, &glibc));
    assert_in_range(binary_glibc_needed(&self), 2, glibc_minor_in(&glibc.defined_versions));
    assert_null(library_find(&search, NULL, path));
    binary_release(&self);
    binary_release(&glibc);
    library_search_release(&search);
    free(path);
}

static void gpu_code_is_read_from_every_container(UNUSED void **state)
{
    char *code = binary_gpu_code(SELF);
    assert_int_equal(gpu_code[0], 0xba55ed50);
    assert_string_equal(code, "80 90 +90");
    free(code);
}

static void names_tell_which_libraries_are_never_sent(UNUSED void **state)
{
    static const char *const staying[] = {
        "libc.so.6",    "libm.so.6",         "ld-linux-x86-64.so.2",
        "libcuda.so.1", "libnvidia-ml.so.1", "libmpi.so.40"};
    static const char *const going[] = {"libcudart.so.12", "libcrypto.so.3", "libmunge.so.2", "x"};
    for (size_t i = 0; i < COUNT_OF(staying); i++)
        assert_false(library_is_sent_alone(library_kind_of(staying[i])));
    for (size_t i = 0; i < COUNT_OF(going); i++)
        assert_true(library_is_sent_alone(library_kind_of(going[i])));
}

/* The sanitizers are the stricter judge here. */
static void a_damaged_file_yields_only_bounded_texts(UNUSED void **state)
{
    struct buffer whole = {0};
    struct error error;
    Elf64_Ehdr header;
    assert_int_equal(file_read(SELF, 64 << 20, &whole, &error), 0);
    memcpy(&header, whole.data, sizeof(header));
    int fd = memfd_create("damaged", 0);
    char *path = xformat("/proc/self/fd/%d", fd);
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        assert_int_equal(pwrite(fd, whole.data, whole.size, 0), whole.size);
        for (int i = 0; i < 40; i++) {
            uint8_t byte = (uint8_t)random_below(&seed, 256);
            uint64_t at = i % 2 ? sizeof(header) + random_below(&seed, 16384)
                                : header.e_shoff + random_below(&seed, whole.size - header.e_shoff);
            assert_int_equal(pwrite(fd, &byte, 1, (off_t)at), 1);
        }
        struct binary binary;
        assert_true(binary_read(path, &binary));
        for (size_t i = 0; i < binary.need_count; i++)
            assert_in_range(strlen(binary.needs[i].library), 1, 4096);
        binary_release(&binary);
        free(binary_gpu_code(path));
        free(binary_text_after(path, "NCCL version "));
    }
    close(fd);
    free(path);
    buffer_release(&whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(this_program_needs_a_glibc_that_the_system_has),
        cmocka_unit_test(texts_are_found_where_mold_puts_them),
        cmocka_unit_test(gpu_code_is_read_from_every_container),
        cmocka_unit_test(names_tell_which_libraries_are_never_sent),
        cmocka_unit_test(a_damaged_file_yields_only_bounded_texts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
