#include "analysis/acceptance.h"
#include "checks/checks.h"
#include "model/json.h"
#include "report/export.h"
#include "unit.h"

/* JSON with ' for ". */
static json_t *parse(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    json_error_t error;
    json_t *value = json_loads(copy, 0, &error);
    if (!value)
        fail_msg("%s at %d", error.text, error.position);
    return value;
}

static enum advice advice_after(enum finding_id id, const char *gpus_text, bool others_passed)
{
    AUTO(findings) findings = {0};
    json_auto_t *gpus = parse(gpus_text);
    findings_add(&findings, SEVERITY_WARNING, FINDING_GPU_ERRORS, "a", "", "only a warning");
    findings_add(&findings, SEVERITY_ERROR, FINDING_GPU_ERRORS, "b", "", "another host's");
    if (id)
        findings_add(&findings, SEVERITY_ERROR, id, "a", "", "its own");
    return advice_for("a", &findings, gpus, others_passed);
}

static void only_a_fault_of_the_machine_is_a_reason_to_return_it(UNUSED void **state)
{
    assert_int_equal(advice_after(FINDING_NONE, "[]", true), ADVICE_KEEP);
    assert_int_equal(advice_after(FINDING_DISK_FULL, "[]", true), ADVICE_FIX);
    assert_int_equal(advice_after(FINDING_SSH_AUTH, "[]", true), ADVICE_UNDECIDED);
    assert_int_equal(advice_after(FINDING_GPU_ERRORS, "[]", false), ADVICE_RETURN);
    assert_int_equal(advice_after(FINDING_WRONG_RESULTS, "[]", true), ADVICE_RETURN);
    assert_int_equal(advice_after(FINDING_WRONG_RESULTS, "[]", false), ADVICE_FIX);
    assert_int_equal(advice_after(FINDING_RANK_DIED, "[]", true), ADVICE_FIX);
    assert_int_equal(advice_after(FINDING_PCIE_DEGRADED, "[]", true), ADVICE_RETURN);
    assert_int_equal(advice_after(FINDING_GPU_BUSY, "[]", true), ADVICE_UNDECIDED);
}

static void either_end_of_a_failed_path_may_be_healthy(UNUSED void **state)
{
    AUTO(findings) findings = {0};
    findings_add(&findings, SEVERITY_ERROR, FINDING_RDMA_TIMEOUT, "a", "", "no answer");
    assert_false(is_only_end_of_failed_path("a", &findings));
    findings_add(&findings, SEVERITY_ERROR, FINDING_RDMA_TIMEOUT, "b", "", "no answer");
    findings_add(&findings, SEVERITY_ERROR, FINDING_WRONG_RESULTS, "b", "", "its own");
    assert_true(is_only_end_of_failed_path("a", &findings));
    assert_false(is_only_end_of_failed_path("b", &findings));
    assert_false(is_only_end_of_failed_path("c", &findings));
}

/* After `check`'s own rules, on a host whose one GPU is healthy but for this fact. */
static enum advice advice_with_fact(bool is_container, const char *path, const char *value)
{
    static const char *const healthy[][2] = {
        {"driver/version", "550.54.15"}, {"driver/cuda", "12.4"},       {"driver/gpus", "1"},
        {"probe/ask/outcome", "done"},   {"gpu/0/pci", "0000:13:00.0"}, {"gpu/0/uuid", "GPU-1"}};
    AUTO(facts) facts = {.hostname = xstrdup("a"), .has_gpu = true, .usable_gpus = 1};
    for (size_t i = 0; i < COUNT_OF(healthy); i++)
        fact_set(&facts, healthy[i][0], healthy[i][1]);
    fact_set(&facts, path, value);
    fact_set(&facts, "system/container", is_container ? "1" : "0");
    struct run run = {.backend = BACKEND_AUTO, .gpus_per_rank = 1};
    struct host host = {0};
    struct cluster cluster = {.hosts = &host, .runs = &run, .run_count = 1};
    struct checked_host checked = {"a", &host, .facts = &facts};
    AUTO(findings) findings = {0};
    check_gpus(&(struct check){&cluster, &checked, 1, .findings = &findings});
    return advice_for("a", &findings, NULL, true);
}

static void what_a_reset_or_a_setting_cures_is_not_returned(UNUSED void **state)
{
    assert_int_equal(advice_with_fact(false, "gpu/0/name", "H100"), ADVICE_KEEP);
    assert_int_equal(advice_with_fact(false, "gpu/0/repair_pending", "1"), ADVICE_FIX);
    assert_int_equal(advice_with_fact(false, "gpu/0/recovery", "reboot"), ADVICE_FIX);
    assert_int_equal(advice_with_fact(false, "env/CUDA_VISIBLE_DEVICES", "9"), ADVICE_FIX);
    assert_int_equal(advice_with_fact(false, "gpu/0/repair_failed", "1"), ADVICE_RETURN);
    assert_int_equal(advice_with_fact(false, "driver/gpus", "0"), ADVICE_RETURN);
    assert_int_equal(advice_with_fact(false, "probe/exercise/0/outcome", "failed"), ADVICE_RETURN);
    assert_int_equal(advice_with_fact(true, "probe/ask/outcome", "failed"), ADVICE_FIX);
    assert_int_equal(advice_with_fact(true, "probe/ask/outcome", "stuck"), ADVICE_FIX);
    assert_int_equal(advice_with_fact(true, "gpu/0/repair_pending", "1"), ADVICE_RETURN);
}

#define FAILED_GPU(action) "{'host': 'a', 'verdict': 'fail', 'action': '" action "'}"

static void a_gpu_that_needs_only_a_reset_is_not_returned(UNUSED void **state)
{
    const char *reset = "[" FAILED_GPU("reset") "]";
    const char *both = "[" FAILED_GPU("cool") "," FAILED_GPU("reset") "]";
    assert_int_equal(advice_after(FINDING_GPU_ERRORS, reset, true), ADVICE_FIX);
    assert_int_equal(advice_after(FINDING_GPU_ERRORS, both, true), ADVICE_RETURN);
    assert_int_equal(advice_after(FINDING_HOST_DIED, reset, true), ADVICE_RETURN);
}

/* The findings of the last of these acceptances, each an array of machines. */
static char *recall(const char *const *texts)
{
    static const char *const ids[] = {"first", "second", "third"};
    struct earlier_acceptance earlier[COUNT_OF(ids)];
    json_auto_t *all = json_array();
    size_t count = 0;
    for (; texts[count]; count++) {
        json_array_append_new(all, parse(texts[count]));
        earlier[count] = (struct earlier_acceptance){ids[count], "2026-03-01T12:00:00.000Z",
                                                     json_array_get(all, count)};
    }
    AUTO(findings) findings = {0};
    machines_recall(json_array_get(all, count - 1), earlier, count - 1, &findings);
    struct buffer lines = {0};
    for (size_t i = 0; i < findings.count; i++) {
        AUTO_FREE char *line = finding_line(&findings.items[i]);
        buffer_append_text(&lines, line);
    }
    return buffer_take(&lines);
}

#define RECALL(...) recall((const char *const[]){__VA_ARGS__, NULL})
#define KEPT "'verdict': 'pass', 'advice': 'keep'"
#define RETURNED "'verdict': 'fail', 'advice': 'return', 'faults': ['slow-host']"
#define MACHINE(name, identity, rest)                                                              \
    "{'name': '" name "', 'backend': 'nccl', 'ranks': 8, 'identity': {'hostname': 'h'" identity    \
    "}, " rest "}"
#define SERIAL(serial) ", 'serial': '" serial "'"

static void a_machine_that_failed_is_known_under_a_new_name(UNUSED void **state)
{
    assert_and_free(
        RECALL("[" MACHINE("a", SERIAL("1"), RETURNED) "]",
               "[" MACHINE("a", SERIAL("2"), KEPT) "," MACHINE("b", SERIAL("1"), KEPT) "]"),
        "warning: b: it has failed before, in 1 of 1 accept: on 2026-03-01 12:00:00 "
        "UTC as a, with slow-host; `report first` shows why [failed-before]\n");
}

#define WITH_GPU(uuid, action)                                                                     \
    "[" MACHINE("a", SERIAL("1"),                                                                  \
                "'verdict': 'fail', 'advice': 'fix', 'gpus': [{'index': 2, 'uuid': '" uuid         \
                "', 'action': '" action "'}]") "]"

static bool is_returned_after(const char *before)
{
    json_auto_t *then = parse(before);
    json_auto_t *now = parse(WITH_GPU("GPU-1", "reset"));
    AUTO(findings) findings = {0};
    machines_recall(now, &(struct earlier_acceptance){"first", "2026-03-01T12:00:00.000Z", then}, 1,
                    &findings);
    return machine_is_advised(json_array_get(now, 0), ADVICE_RETURN);
}

static void a_gpu_that_needs_a_reset_again_is_returned(UNUSED void **state)
{
    assert_true(is_returned_after(WITH_GPU("GPU-1", "reset")));
    assert_false(is_returned_after(WITH_GPU("GPU-2", "reset")));
    assert_false(is_returned_after(WITH_GPU("GPU-1", "inspect")));
}

static void clones_are_told_apart_by_name(UNUSED void **state)
{
    AUTO_FREE char *lines =
        RECALL("[" MACHINE("a", SERIAL("1"), KEPT) "," MACHINE("b", SERIAL("1"), RETURNED) "]",
               "[" MACHINE("a", SERIAL("1"), KEPT) "," MACHINE("b", SERIAL("1"), KEPT) "]");
    assert_contains(lines, "warning: b: it has failed before");
    assert_null(strstr(lines, "warning: a"));
}

#define PAIRED(figures) "[" MACHINE("a", "", KEPT ", 'pair_busbw': " figures) "]"

static void small_losses_add_up_and_noise_is_no_loss(UNUSED void **state)
{
    assert_and_free(RECALL(PAIRED("100"), PAIRED("90")), "");
    assert_and_free(RECALL(PAIRED("100"), PAIRED("70, 'noise': 0.4")), "");
    assert_and_free(RECALL(PAIRED("100"), PAIRED("90"), PAIRED("80")),
                    "warning: a: it is worse than in the accept of 2026-03-01 12:00:00 UTC: its "
                    "best bandwidth with another host went from 100 GB/s to 80 GB/s; `report "
                    "first` shows that one [got-worse]\n");
}

#define BURNT(seconds, figures)                                                                    \
    "[" MACHINE("a", "",                                                                           \
                KEPT ", 'burn_seconds': " seconds ", 'gpus': [{'index': 3, 'uuid': 'u', " figures  \
                     "}]") "]"

static void heat_is_compared_only_after_like_loads(UNUSED void **state)
{
    const char *cool = BURNT("60", "'max_celsius': 70, 'memory_gbps': 3000");
    AUTO_FREE char *alike = RECALL(cool, BURNT("60", "'max_celsius': 85"));
    assert_contains(alike, "GPU 3's highest temperature went from 70 °C to 85 °C");
    AUTO_FREE char *longer = RECALL(cool, BURNT("600", "'max_celsius': 85, 'memory_gbps': 2000"));
    assert_contains(longer, "UTC: GPU 3's memory bandwidth went from 3000 GB/s to 2000 GB/s; `");
}

#define RUN(hosts, busbw)                                                                          \
    "{'runs': [{'name': 'big', 'backend': 'nccl', 'collective': 'all_reduce', 'datatype': "        \
    "'float', 'passed': true, 'complete': true, 'ranks': 2, 'hosts': " hosts ", 'rows': [{"        \
    "'bytes': 1073741824, 'out_of_place': {'time_us': 9000, 'algbw': 1, 'busbw': " busbw "}}]}]}"

static void a_run_is_compared_on_the_same_hosts(UNUSED void **state)
{
    json_auto_t *before = parse(RUN("['a', 'b']", "100"));
    json_auto_t *elsewhere = parse(RUN("['a', 'c']", "50"));
    json_auto_t *after = parse(RUN("['a', 'b']", "50"));
    AUTO(findings) findings = {0};
    runs_recall(elsewhere, before, &findings);
    runs_recall(before, after, &findings);
    assert_int_equal(findings.count, 0);
    runs_recall(after, before, &findings);
    assert_int_equal(findings.count, 1);
    assert_contains(findings.items[0].message, "at 1 GiB it went from 100 GB/s to 50 GB/s");
}

static const char two_hosts[] =
    "{'keep': ['a'], 'return': ['b'], 'exclude': ['b'], 'machines': ["
    " {'name': 'a', " KEPT ", 'address': '10.0.0.1', 'ranks': 8},"
    " {'name': 'b', " RETURNED ", 'address': '10.0.0.2', 'ranks': 8, 'backend': 'nccl',"
    "  'hcas': ['mlx5_0', 'mlx5_1'], 'identity': {'serial': '<b>S1'},"
    "  'gpus': [{'index': 3, 'uuid': 'GPU-1;x', 'serial': 'G77', 'verdict': 'fail'}]}],"
    " 'isolate': {'suspects': [{'kind': 'nic', 'hosts': ['b'], 'cause': 'slow', 'nics': ['mlx5_1'],"
    "  'busbw': 20, 'healthy_busbw': 50}]},"
    " 'gpus': [{'host': 'a', 'index': 0, 'name': 'H100', 'verdict': 'pass', 'tflops': 680,"
    "  'counters': {'pcie_replays': [5, 7]},"
    "  'samples': {'seconds': [0, 60], 'mhz': [1700, 1650], 'celsius': [40, 70]}},"
    " {'host': 'b', 'index': 3, 'name': 'H100', 'verdict': 'fail', 'tflops': 340,"
    "  'counters': {'pcie_replays': [0, 3], 'ecc_uncorrected': [0, 1]},"
    "  'samples': {'seconds': [0, 60], 'mhz': [1700, 900], 'celsius': [40, null]}}]}";

static void a_fault_is_reproduced_on_its_own_devices(UNUSED void **state)
{
    json_auto_t *acceptance = parse(two_hosts);
    json_auto_t *commands = machine_reproduction(
        acceptance, json_array_get(json_object_get(acceptance, "machines"), 1));
    AUTO(buffer) lines = {0};
    for (size_t i = 0; i < json_array_size(commands); i++)
        buffer_printf(&lines, "%s: %s\n", member_text(json_array_get(commands, i), "on"),
                      member_text(json_array_get(commands, i), "command"));
    assert_contains(buffer_text(&lines), "b: CUDA_VISIBLE_DEVICES='GPU-1;x' gpu_burn");
    assert_contains(buffer_text(&lines), "a: ib_write_bw -d mlx5_1 -b -F --report_gbits\n"
                                         "b: ib_write_bw -d mlx5_1 -b -F --report_gbits 10.0.0.1\n"
                                         "b: mpirun -np 16 -H 10.0.0.2:8,10.0.0.1:8 ");
    assert_null(strstr(buffer_text(&lines), "mlx5_0"));
}

static char *page_of(json_t *acceptance)
{
    struct buffer page = {0};
    export_html.write(&(struct report_data){.about = acceptance}, &page);
    return buffer_take(&page);
}

static void the_page_sets_each_figure_beside_a_healthy_one(UNUSED void **state)
{
    json_auto_t *acceptance = parse(two_hosts);
    json_t *machine = json_array_get(json_object_get(acceptance, "machines"), 1);
    json_object_set_new(machine, "reproduce", machine_reproduction(acceptance, machine));
    AUTO_FREE char *page = page_of(acceptance);
    assert_contains(page, "<td>20 GB/s <span class=\"soft\">(160 Gbit/s)</span>"
                          "<td>50 GB/s <span class=\"soft\">(400 Gbit/s)</span><td>40%");
    assert_contains(page, "GPU 3: tensor cores<td>340 TFLOPS<td>680 TFLOPS<td>50%");
    assert_contains(page, "<tr class=\"\"><td>GPU 3: PCIe replays under load<td>3<td>2<td>");
    assert_contains(page, "\"fail\"><td>GPU 3: uncorrected ECC errors under load<td>1<td>-<td>");
    assert_contains(page, "System serial<td>&lt;b&gt;S1");
    assert_contains(page, "serial G77");
    assert_contains(page, "<figure class=\"mhz\">");
    assert_contains(page, "<figure class=\"celsius\">");
    assert_contains(page, "<title>b GPU 3</title>");
    assert_null(strstr(page, "nan"));
}

static void the_page_sets_a_slow_run_beside_its_minimum(UNUSED void **state)
{
    json_auto_t *acceptance = parse("{'machines': [{'name': 'a', 'reproduce': []}]}");
    struct row row = {.out_of_place.busbw = 10};
    struct result run = {.name = (char[]){"big"}, .rows = &row, .row_count = 1, .min_busbw = 40};
    string_list_add(&run.hosts, "a");
    AUTO(buffer) page = {0};
    export_html.write(&(struct report_data){.about = acceptance, .results = &run, .count = 1},
                      &page);
    string_list_release(&run.hosts);
    assert_contains(page.data, "\"fail\"><td>Run big: peak, beside its min_busbw<td>10 GB/s");
}

static void the_page_has_the_last_readings_of_a_host_that_died(UNUSED void **state)
{
    json_auto_t *acceptance =
        parse("{'machines': [{'name': 'a', 'advice': 'return', 'faults': ['host-died'],"
              " 'reproduce': []}], 'gpus': [{'host': 'a', 'index': 1, 'verdict': 'unknown',"
              " 'max_celsius': 91, 'samples': {'seconds': [0, 9], 'celsius': [40, 91]}}]}");
    AUTO_FREE char *page = page_of(acceptance);
    assert_contains(page, "GPU 1: highest temperature<td>91");
    assert_contains(page, "<title>a GPU 1</title>");
}

static void a_damaged_acceptance_still_gives_a_page(UNUSED void **state)
{
    json_auto_t *acceptance =
        parse("{'machines': [1, {'reproduce': [2], 'identity': 3, 'gpus': [[]]}], 'steps': [4],"
              " 'gpus': [{'verdict': 'fail', 'samples': {'seconds': [1e300], 'mhz': [-1, 'x']}}],"
              " 'isolate': {'suspects': [{'hosts': ['']}], 'measurements': [5]}}");
    AUTO_FREE char *page = page_of(acceptance);
    assert_contains(page, "</html>");
    assert_and_free(RECALL("[1, {'gpus': [2]}]", "[{'identity': {'hostname': 'h'}, 'gpus': [3]}]"),
                    "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_fault_of_the_machine_is_a_reason_to_return_it),
        cmocka_unit_test(either_end_of_a_failed_path_may_be_healthy),
        cmocka_unit_test(what_a_reset_or_a_setting_cures_is_not_returned),
        cmocka_unit_test(a_gpu_that_needs_only_a_reset_is_not_returned),
        cmocka_unit_test(a_machine_that_failed_is_known_under_a_new_name),
        cmocka_unit_test(a_gpu_that_needs_a_reset_again_is_returned),
        cmocka_unit_test(clones_are_told_apart_by_name),
        cmocka_unit_test(small_losses_add_up_and_noise_is_no_loss),
        cmocka_unit_test(heat_is_compared_only_after_like_loads),
        cmocka_unit_test(a_run_is_compared_on_the_same_hosts),
        cmocka_unit_test(a_fault_is_reproduced_on_its_own_devices),
        cmocka_unit_test(the_page_sets_each_figure_beside_a_healthy_one),
        cmocka_unit_test(the_page_sets_a_slow_run_beside_its_minimum),
        cmocka_unit_test(the_page_has_the_last_readings_of_a_host_that_died),
        cmocka_unit_test(a_damaged_acceptance_still_gives_a_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
