#include "config/hostlist.h"
#include "orchestrator/transport/command/srun.h"
#include "unit.h"

static void each_node_has_its_own_gpus(UNUSED void **state)
{
    struct name_table resources = {0};
    slurm_read_resources(
        &resources,
        "JobId=7 JobName=Nodes=x GRES=gpu:9\n"
        "   NumNodes=5 NumCPUs=10\n"
        "   JOB_GRES=gpu:19\n"
        "     Nodes=gpu[01-02] CPU_IDs=0-95 Mem=0 GRES=gpu:h100:8(IDX:0-7)\n"
        "     Nodes=odd CPU_IDs=0,2 Mem=0 GRES=gpu:a:2(IDX:0,3),nic:1(CNT:1),gpu:b:1\n"
        "     Nodes=plain CPU_IDs=0 Mem=0 GRES=\n"
        "     Nodes=bad[ CPU_IDs=0 Mem=0 GRES=gpu:1\n"
        "     Nodes=uncounted CPU_IDs=0 Mem=0 GRES=gpu(IDX:0\n",
        hostlist_expand);
    assert_string_equal(name_table_get(&resources, "gpu01"), "--gres=gpu:8");
    assert_string_equal(name_table_get(&resources, "gpu02"), "--gres=gpu:8");
    assert_string_equal(name_table_get(&resources, "odd"), "--gres=gpu:3,nic:1");
    assert_null(name_table_get(&resources, "plain"));
    assert_null(name_table_get(&resources, "uncounted"));
    assert_null(name_table_get(&resources, "x"));
    name_table_release(&resources, free);

    slurm_read_resources(&resources,
                         "     Nodes=a CPU_IDs=0 Mem=1 GRES=gpu:2(IDX:0-1),nic:1\n"
                         "     Nodes=b CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:0)\n"
                         "   TresPerJob=gres:gpu:3\n",
                         hostlist_expand);
    assert_string_equal(name_table_get(&resources, "a"), "--gpus=2 --gres=nic:1");
    assert_string_equal(name_table_get(&resources, "b"), "--gpus=1");
    name_table_release(&resources, free);
}

static void a_step_that_slurm_ended_is_recognised(UNUSED void **state)
{
    assert_true(srun_blames_slurm("slurmstepd: error: Detected 1 oom-kill event(s)\n"));
    assert_true(srun_blames_slurm("[2026-01-02T03:04:05.678] error: *** STEP 7.0 ON gpu01 "
                                  "CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***\n"));
    assert_false(srun_blames_slurm("srun: error: gpu01: task 0: Exited with exit code 1\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_node_has_its_own_gpus),
        cmocka_unit_test(a_step_that_slurm_ended_is_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
