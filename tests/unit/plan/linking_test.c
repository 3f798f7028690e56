#include "unit.h"

#include <stdlib.h>

#include "plan/linking.h"

/* A program that needs libouter, and through it libinner; and glibc, CUDA and the driver. */
enum {
    PROGRAM,
    OUTER,
    INNER,
    RUNTIME,
    FILE_COUNT,
};

enum {
    HAS_OUTER,
    HAS_INNER,
    HAS_RUNTIME,
    HAS_DRIVER,
    HAS_GLIBC,
    HAS_NEWER_GLIBC,
    QUESTION_COUNT,
};

struct scene {
    struct link_graph graph;
    struct inventory host;
    uint8_t answers[QUESTION_COUNT];
    bool wanted[FILE_COUNT];
    struct findings findings;
};

static void add_need(struct link_graph *graph, size_t dependent, const char *library, size_t file)
{
    *APPEND(graph->files[dependent].needs, graph->files[dependent].need_count) =
        (struct link_need){xstrdup(library), graph->question_count, file, false};
    APPEND(graph->questions, graph->question_count)->library = xstrdup(library);
}

static void set_fact(struct scene *scene, enum software_fact fact, const char *value)
{
    free(scene->host.facts[fact]);
    scene->host.facts[fact] = xstrdup(value);
}

static int set_up(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof(*scene));
    struct link_graph *graph = &scene->graph;
    *APPEND(graph->files, graph->file_count) =
        (struct linked_file){xstrdup("bin/p"), .owner = "artifact x", .fix = "build it",
                             .is_root = true,  .is_vital = true,      .gpu_code = xstrdup("80 90")};
    while (graph->file_count < FILE_COUNT)
        APPEND(graph->files, graph->file_count)->name = xstrdup("library");
    add_need(graph, PROGRAM, "libouter.so.1", OUTER);
    add_need(graph, OUTER, "libinner.so.1", INNER);
    add_need(graph, PROGRAM, "libcudart.so.12", RUNTIME);
    add_need(graph, PROGRAM, "libcuda.so.1", LINK_NONE);
    add_need(graph, PROGRAM, "libc.so.6", LINK_NONE);
    string_list_add(&graph->questions[HAS_GLIBC].versions, "GLIBC_2.34");
    inventory_parse(&(struct buffer){0}, &scene->host);
    scene->host.host = "a";
    set_fact(scene, FACT_ARCHITECTURES, "90");
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    link_graph_release(&scene->graph);
    inventory_release(&scene->host);
    findings_release(&scene->findings);
    free(scene);
    return 0;
}

static bool check(struct scene *scene, bool force)
{
    memset(scene->wanted, 0, sizeof(scene->wanted));
    findings_release(&scene->findings);
    return linking_check(&scene->graph, scene->answers, &scene->host, force, scene->wanted,
                         &scene->findings);
}

static void assert_finding(const struct scene *scene, enum severity severity, enum finding_id id,
                           const char *text)
{
    assert_int_equal(scene->findings.count, 1);
    assert_int_equal(scene->findings.items[0].severity, severity);
    assert_int_equal(scene->findings.items[0].id, id);
    assert_contains(scene->findings.items[0].message, text);
}

static void only_a_library_that_is_sent_brings_its_own_needs(void **state)
{
    struct scene *scene = *state;
    scene->answers[HAS_INNER] = LIBRARY_ABSENT;
    assert_true(check(scene, false));
    assert_false(scene->wanted[OUTER] || scene->wanted[INNER]);
    scene->answers[HAS_OUTER] = LIBRARY_OUTDATED;
    assert_true(check(scene, false));
    assert_true(scene->wanted[OUTER] && scene->wanted[INNER]);
}

static void gpu_libraries_matter_only_with_a_gpu(void **state)
{
    struct scene *scene = *state;
    scene->answers[HAS_RUNTIME] = scene->answers[HAS_DRIVER] = LIBRARY_ABSENT;
    assert_true(check(scene, false));
    assert_false(scene->wanted[RUNTIME]);
    scene->host.has_gpu = true;
    assert_false(check(scene, false));
    assert_true(scene->wanted[RUNTIME]);
    assert_finding(scene, SEVERITY_ERROR, FINDING_DRIVER_TOO_OLD, "libcuda.so.1");
}

static void an_old_glibc_is_an_error_unless_forced_or_not_vital(void **state)
{
    struct scene *scene = *state;
    scene->answers[HAS_GLIBC] = LIBRARY_OUTDATED;
    set_fact(scene, FACT_GLIBC_MINOR, "31");
    assert_false(check(scene, false));
    assert_finding(scene, SEVERITY_ERROR, FINDING_LIBRARY_MISSING,
                   "glibc 2.34, and the host has 2.31");
    assert_true(check(scene, true));
    assert_finding(scene, SEVERITY_WARNING, FINDING_LIBRARY_MISSING, "glibc");
    scene->graph.files[PROGRAM].is_vital = false;
    assert_true(check(scene, false));
}

static void the_file_that_needs_the_newest_glibc_is_blamed(void **state)
{
    struct scene *scene = *state;
    struct link_graph *graph = &scene->graph;
    add_need(graph, INNER, "libc.so.6", LINK_NONE);
    string_list_add(&graph->questions[HAS_NEWER_GLIBC].versions, "GLIBC_2.36");
    free(graph->files[INNER].name);
    graph->files[INNER].name = xstrdup("libinner.so.1");
    scene->answers[HAS_GLIBC] = scene->answers[HAS_NEWER_GLIBC] = LIBRARY_OUTDATED;
    scene->answers[HAS_OUTER] = scene->answers[HAS_INNER] = LIBRARY_ABSENT;
    set_fact(scene, FACT_GLIBC_MINOR, "31");
    assert_false(check(scene, false));
    assert_finding(
        scene, SEVERITY_ERROR, FINDING_LIBRARY_MISSING,
        "bin/p of artifact x loads the controller's libinner.so.1, which needs glibc 2.36");
    scene->answers[HAS_INNER] = LIBRARY_PRESENT;
    assert_false(check(scene, false));
    assert_finding(scene, SEVERITY_ERROR, FINDING_LIBRARY_MISSING, "artifact x needs glibc 2.34");
}

static void nothing_is_sent_that_cannot_load_or_is_for_what_cannot(void **state)
{
    struct scene *scene = *state;
    scene->host.has_gpu = true;
    scene->answers[HAS_OUTER] = scene->answers[HAS_RUNTIME] = LIBRARY_OUTDATED;
    scene->answers[HAS_INNER] = scene->answers[HAS_GLIBC] = LIBRARY_OUTDATED;
    struct linked_file *inner = &scene->graph.files[INNER];
    *APPEND(inner->needs, inner->need_count) =
        (struct link_need){xstrdup("libc.so.6"), HAS_GLIBC, LINK_NONE, false};
    assert_true(check(scene, true));
    assert_false(scene->wanted[OUTER] || scene->wanted[INNER]);
    assert_true(scene->wanted[RUNTIME]);
    scene->graph.files[PROGRAM].is_vital = false;
    assert_true(check(scene, false));
    assert_false(scene->wanted[OUTER] || scene->wanted[INNER] || scene->wanted[RUNTIME]);
}

static void code_must_suit_the_gpus_and_the_driver(void **state)
{
    struct scene *scene = *state;
    scene->host.has_gpu = true;
    set_fact(scene, FACT_ARCHITECTURES, "100");
    assert_false(check(scene, false));
    assert_finding(scene, SEVERITY_ERROR, FINDING_GPU_ARCHITECTURE, "80 90, and the host's is 100");
    set_fact(scene, FACT_ARCHITECTURES, "");
    assert_true(check(scene, false));
    assert_finding(scene, SEVERITY_UNKNOWN, FINDING_GPU_ARCHITECTURE, "could not be checked");
    set_fact(scene, FACT_ARCHITECTURES, "86");
    set_fact(scene, FACT_DRIVER, "470.82.01");
    assert_false(check(scene, false));
    assert_finding(scene, SEVERITY_ERROR, FINDING_DRIVER_TOO_OLD, "CUDA 12");
}

int main(void)
{
#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        SCENE(only_a_library_that_is_sent_brings_its_own_needs),
        SCENE(gpu_libraries_matter_only_with_a_gpu),
        SCENE(an_old_glibc_is_an_error_unless_forced_or_not_vital),
        SCENE(the_file_that_needs_the_newest_glibc_is_blamed),
        SCENE(nothing_is_sent_that_cannot_load_or_is_for_what_cannot),
        SCENE(code_must_suit_the_gpus_and_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
