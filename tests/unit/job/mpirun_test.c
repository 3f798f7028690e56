/* What mpirun is told follows from the cluster file and the nodes' plans alone. */
#include "job/job.h"
#include "unit.h"

static struct cluster *cluster;
static struct node first;
static struct node second;
static struct node *nodes[] = {&first, &second};

/* A job of `true` on hosts a and b, which have four GPUs each. */
static struct job job_for(const char *sections)
{
    static char prefix[] = "/opt/ours";
    static char mpirun[] = "/usr/bin/mpirun";
    static char subnets[][16] = {"10.0.0.0/24", "10.0.1.7/32"};
    static char interfaces[][8] = {"eth0", "ens5"};
    static char program[] = "true";
    static char *words[] = {program, NULL};
    static const struct facts facts = {.has_gpu = true, .usable_gpus = 4};
    static struct host_plan plans[COUNT_OF(nodes)];
    struct error error;
    AUTO_FREE char *text = xformat("[cluster]\nhosts = a, b\n%s", sections);
    cluster = cluster_parse("test.ini", text, strlen(text), &error);
    if (!cluster)
        fail_msg("%s", error.text);
    for (size_t i = 0; cluster && i < COUNT_OF(nodes); i++) {
        plans[i] = (struct host_plan){
            .interface = interfaces[i], .subnet = subnets[i], .mpi.mpirun = mpirun};
        *nodes[i] = (struct node){.host = &cluster->hosts[i],
                                  .index = i,
                                  .prefix_setting = prefix,
                                  .prefix = prefix,
                                  .facts = &facts,
                                  .plan = &plans[i]};
    }
    return (struct job){nodes, COUNT_OF(nodes), .words = {words, 1}};
}

static int destroy_cluster(UNUSED void **state)
{
    cluster_destroy(TAKE(cluster));
    return 0;
}

static void ranks_share_out_the_gpus(UNUSED void **state)
{
    struct job job = job_for("");
    assert_int_equal(job_process_count(&job), 8);
    job.run = &(struct run){.gpus_per_rank = 3};
    assert_int_equal(job_process_count(&job), 2);
    assert_int_equal(run_gpus(job.run, &first), 3);
}

static void the_file_places_the_ranks_and_not_its_mpi_args(UNUSED void **state)
{
    struct job job = job_for("[mpi]\nargs = -np 3 -map-by ppr:4:node\n");
    AUTO_FREE char *line = job_command_line(cluster, &job);
    assert_contains(line, " -n 8 --bind-to none --map-by ppr:4:node /bin/sh");
    AUTO(findings) findings = {0};
    job_check_user_args(cluster, &findings);
    assert_true(findings_include(&findings, FINDING_MPI_SLOTS, NULL));

    job.slots = (int[]){1, 2};
    AUTO_FREE char *with_own_slots = job_command_line(cluster, &job);
    assert_contains(with_own_slots, " -n 3 --bind-to none /bin/sh");
}

static void the_line_by_hand_has_subnets_where_names_differ(UNUSED void **state)
{
    struct job job = job_for("");
    AUTO_FREE char *line = job_by_hand(cluster, &job);
    assert_contains(line, "OMPI_MCA_btl_tcp_if_include=10.0.0.0/24,10.0.1.7/31");
    assert_contains(line, "-F /opt/ours/hosts/a/ssh_config");
    assert_contains(line, "/usr/bin/mpirun --host localhost:4,nccl-host2:4 ");
    assert_null(strstr(line, "OMPI_MCA_pml"));

    job.run = &(struct run){.gpus_per_rank = 1};
    AUTO_FREE char *of_a_run = job_by_hand(cluster, &job);
    assert_contains(of_a_run, "OMPI_MCA_pml=ob1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(ranks_share_out_the_gpus, destroy_cluster),
        cmocka_unit_test_teardown(the_file_places_the_ranks_and_not_its_mpi_args, destroy_cluster),
        cmocka_unit_test_teardown(the_line_by_hand_has_subnets_where_names_differ, destroy_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
