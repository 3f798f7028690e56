#include <stdio.h>

#include "common/manifest.h"
#include "common/text.h"
#include "groups.h"
#include "scratch.h"

static struct manifest scan(const char *root, const struct manifest *known)
{
    struct manifest manifest = {0};
    struct error error;
    if (manifest_scan(root, &(struct scan_options){.known = known}, &manifest, &error) < 0)
        fail_msg("%s", error.text);
    return manifest;
}

/* "lib.a" sorts between "lib" and what that holds. */
static void make_tree(void **state)
{
    struct error error;
    assert_int_equal(folder_make("tree/lib", 0700, &error), 0);
    free(write_scratch(state, "tree/lib/one", "1"));
    free(write_scratch(state, "tree/lib.a", "archive"));
    assert_int_equal(symlink("lib", "tree/link") + mkfifo("tree/pipe", 0600), 0);
}

/* Releases the manifest. */
static void assert_entries(struct manifest manifest, const char *expected)
{
    struct buffer shown = {0};
    for (size_t i = 0; i < manifest.count; i++) {
        const struct manifest_entry *entry = &manifest.entries[i];
        buffer_printf(&shown, "%s %c%o %d%s, ", entry->path, "fdls"[entry->type], entry -> mode,
                      (int)entry -> size, entry -> target ? entry -> target : "");
    }
    assert_string_equal(buffer_text(&shown), expected);
    buffer_release(&shown);
    manifest_release(&manifest);
}

static void a_scan_is_sorted_and_follows_only_a_link_at_its_root(void **state)
{
    static const char all[] =
        "lib d700 0, lib.a f600 7, lib/one f600 1, link l777 0lib, pipe s600 0, ";
    make_tree(state);
    assert_entries(scan("tree", NULL), all);
    assert_entries(scan("tree/link", NULL), "one f600 1, ");
    assert_entries(scan("tree/lib.a", NULL), "lib.a f600 7, ");

    struct manifest manifest = scan("tree", NULL);
    struct buffer message = {0};
    manifest_encode(&manifest, false, &message);
    manifest_release(&manifest);
    struct wire_reader reader = wire_read(&message);
    assert_int_equal(manifest_decode(&reader, false, &manifest), 0);
    assert_entries(manifest, all);
    buffer_release(&message);
}

static bool digest_has_changed(struct digest *last)
{
    struct manifest manifest = scan("tree", NULL);
    struct digest before = *last;
    *last = manifest_digest(&manifest);
    manifest_release(&manifest);
    return digest_compare(&before, last) != 0;
}

static void the_digest_covers_all_but_times_and_inodes(void **state)
{
    struct digest last = {{0}};
    struct error error;
    make_tree(state);
    assert_true(digest_has_changed(&last));
    free(write_scratch(state, "tree/lib/one", "1"));
    assert_false(digest_has_changed(&last));
    free(write_scratch(state, "tree/lib/one", "2"));
    assert_true(digest_has_changed(&last));
    assert_true(chmod("tree/lib/one", 0700) == 0 && digest_has_changed(&last));
    assert_true(rename("tree/lib/one", "tree/lib/two") == 0 && digest_has_changed(&last));
    assert_true(link_replace("tree/link", "other", &error) == 0 && digest_has_changed(&last));
}

/* A made-up hash in the cache shows whether the file was read again. */
static bool is_hashed_again(const struct manifest_entry *cached)
{
    struct manifest_entry entry = *cached;
    struct manifest known = {0};
    entry.digest = sha256_of("made up", 7);
    manifest_cache_store("cache", &(struct manifest){&entry, 1});
    manifest_cache_load("cache", &known);
    struct manifest manifest = scan("file", &known);
    bool differs = digest_compare(&manifest.entries[0].digest, &entry.digest) != 0;
    manifest_release(&manifest);
    manifest_release(&known);
    return differs;
}

static void a_cached_hash_holds_until_size_inode_or_a_time_changes(void **state)
{
    free(write_scratch(state, "file", "contents"));
    struct manifest manifest = scan("file", NULL);
    struct manifest_entry *entry = manifest.entries;
    uint64_t *fields[] = {&entry->size, &entry->stamp.inode, &entry->stamp.modified_ns,
                          &entry->stamp.changed_ns};
    assert_false(is_hashed_again(entry));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        ++*fields[i];
        assert_true(is_hashed_again(entry));
        --*fields[i];
    }
    manifest_release(&manifest);
}

static void a_missing_or_damaged_cache_is_empty(void **state)
{
    struct stat status;
    free(write_scratch(state, "file", "contents"));
    struct manifest manifest = scan("file", NULL);
    manifest_cache_store("cache", &manifest);
    manifest_release(&manifest);
    assert_int_equal(stat("cache", &status), 0);
    for (off_t size = status.st_size; size-- > 0;) {
        assert_int_equal(truncate("cache", size), 0);
        manifest_cache_load("cache", &manifest);
        assert_int_equal(manifest.count, 0);
    }
    manifest_cache_load("missing", &manifest);
    assert_int_equal(manifest.count, 0);
}

/* Each word is "d:PATH" for a folder or "l:PATH" for a link. */
static bool is_accepted(const char *entries)
{
    struct string_list words = {0};
    struct buffer message = {0};
    struct manifest manifest = {0};
    text_split(entries, " ", &words);
    for (size_t i = 0; i < words.count; i++) {
        struct manifest_entry entry = {.path = words.items[i] + 2,
                                       .type = *words.items[i] == 'd' ? ENTRY_FOLDER : ENTRY_LINK,
                                       .mode = 07777,
                                       .target = (char[]){"elsewhere"}};
        manifest_encode(&(struct manifest){&entry, 1}, false, &message);
    }
    struct wire_reader reader = wire_read(&message);
    bool accepted = manifest_decode(&reader, false, &manifest) == 0;
    assert_int_equal(manifest.count, accepted ? words.count : 0);
    for (size_t i = 0; i < manifest.count; i++)
        assert_int_equal(manifest.entries[i].mode, 0777);
    manifest_release(&manifest);
    buffer_release(&message);
    string_list_release(&words);
    return accepted;
}

static void paths_that_could_lead_outside_are_refused(UNUSED void **state)
{
    static const char *const refused[] = {
        "d:",       "d:.",        "d:..",      "d:/",   "d:/etc",  "d:../a",  "d:a d:a/..",
        "d:a d:a/", "d:a d:a//b", "l:a d:a/b", "d:a/b", "d:a l:a", "d:b d:a", "d:a d:a/../b",
    };
    assert_true(is_accepted("d:... d:a l:a.b d:a/..b l:a/..b/c"));
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (is_accepted(refused[i]))
            fail_msg("accepted: %s", refused[i]);
}

int test_manifest(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_scan_is_sorted_and_follows_only_a_link_at_its_root),
        scratch_test(the_digest_covers_all_but_times_and_inodes),
        scratch_test(a_cached_hash_holds_until_size_inode_or_a_time_changes),
        scratch_test(a_missing_or_damaged_cache_is_empty),
        cmocka_unit_test(paths_that_could_lead_outside_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
