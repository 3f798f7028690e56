/* released/test/cluster.json is what version 0.1.0 wrote after a deploy to three hosts. */
#include "scratch.h"

#include "store/state.h"

#define FIXTURE SOURCE_DIR "/tests/unit/store/released/test/cluster.json"
#define CLUSTER_FILE "[cluster]\nhosts = node[1-3]\nuser = tester\n"

static struct cluster *cluster;

/* A copy in the scratch folder, with these hosts. */
static struct state *open_with(json_t *hosts)
{
    struct error error;
    json_auto_t *record = json_load_file(FIXTURE, 0, NULL);
    json_object_set(record, "hosts", hosts);
    assert_int_equal(folder_make("test", 0700, &error), 0);
    assert_int_equal(json_dump_file(record, "test/cluster.json", 0), 0);
    struct state *state = state_open(".", cluster, false, &error);
    if (!state)
        fail_msg("%s", error.text);
    return state;
}

static json_t *hosts_in(const char *path)
{
    json_auto_t *record = json_load_file(path, 0, NULL);
    return json_incref(json_object_get(record, "hosts"));
}

static void assert_saves(struct state *state, const json_t *hosts)
{
    struct error error;
    assert_int_equal(state_save(state, &error), 0);
    json_auto_t *saved = hosts_in("test/cluster.json");
    assert_true(json_equal(saved, hosts));
}

static void the_released_record_means_what_it_meant(UNUSED void **scratch)
{
    json_auto_t *hosts = hosts_in(FIXTURE);
    struct state *state = open_with(hosts);
    AUTO(host_plan) plan = state_plan(state, "node1");
    assert_string_equal(plan.subnet, "10.77.0.0/16");
    assert_string_equal(plan.hcas, "=mlx5_1:1");
    assert_string_equal(plan.gid_index, "3");
    assert_int_equal(plan.mpi.origin, ORIGIN_CONTROLLER);
    assert_int_equal(plan.mpi.layout, 1023);
    assert_int_equal(plan.nccl.origin, ORIGIN_ARTIFACT);
    assert_string_equal(plan.nccl.folder, "artifacts/pinned/build/lib");
    AUTO(host_plan) bare = state_plan(state, "node3");
    assert_string_equal(bare.libraries, "lib-0daaded0");
    assert_null(bare.nccl.folder);

    AUTO(inventory) inventory = state_inventory(state, "node1");
    assert_true(inventory.is_known && inventory.has_gpu);
    assert_string_equal(inventory.facts[FACT_MPI_VERSION], "4.1.4");
    assert_string_equal(inventory.facts[FACT_DRIVER], "535.104.05");
    assert_string_equal(inventory.facts[FACT_CUDA_HOME], "/usr/local/cuda");

    struct host_record record = state_host(state, "node2");
    assert_int_equal(record.key, KEY_INSTALLED);
    assert_string_equal(record.ssh_address, "10.77.0.2");
    assert_int_equal(record.ssh_port, 22);
    size_t former;
    state_former_visits(state, &former);
    assert_int_equal(former, 0);
    state_close(state);
}

/* Under another name, so that every key must pass through a typed value. */
static void the_released_record_is_read_whole(UNUSED void **scratch)
{
    json_auto_t *hosts = hosts_in(FIXTURE);
    struct state *state = open_with(hosts);
    for (size_t i = 0; i < cluster->host_count; i++) {
        const char *name = cluster->hosts[i].name;
        AUTO_FREE char *copy = xformat("copy of %s", name);
        AUTO(host_plan) plan = state_plan(state, name);
        AUTO(inventory) inventory = state_inventory(state, name);
        struct host_record record = state_host(state, name);
        inventory.host = copy;
        state_put_plan(state, copy, &plan);
        state_put_inventory(state, &inventory);
        state_put_host(state, copy, &record);
        state_put_artifact(state, copy, "pinned", state_artifact(state, name, "pinned"));
        state_put_artifact(state, copy, "made", state_artifact(state, name, "made"));
        json_object_set(hosts, copy, json_object_get(hosts, name));
    }
    assert_saves(state, hosts);
    state_close(state);
}

static void what_another_version_wrote_is_kept(UNUSED void **scratch)
{
    json_auto_t *hosts = json_pack("{s:{s:s, s:[i], s:s}}", "node1", "inventory", "=36\tgpu",
                                   "rails", 8, "hcas", "=mlx5_0:1");
    struct state *state = open_with(hosts);
    assert_false(state_inventory(state, "node1").is_known);
    state_put_plan(state, "node1", &(struct host_plan){0});
    state_put_host(state, "node1", &(struct host_record){0});
    json_object_del(json_object_get(hosts, "node1"), "hcas");
    assert_saves(state, hosts);
    state_close(state);
}

int main(void)
{
    struct error error;
    cluster = cluster_parse("test.ini", CLUSTER_FILE, strlen(CLUSTER_FILE), &error);
    const struct CMUnitTest tests[] = {
        scratch_test(the_released_record_means_what_it_meant),
        scratch_test(the_released_record_is_read_whole),
        scratch_test(what_another_version_wrote_is_kept),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cluster_destroy(cluster);
    return failures;
}
