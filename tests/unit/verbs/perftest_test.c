/* The layouts are those of perftest 4.5 in a pipe, on Soft-RoCE. */
#include "analysis/perftest.h"
#include "unit.h"

#define DASHES "---------------------------------------------------------------------------\n"
#define START DASHES "                    RDMA_Write BW Test\n Mtu             : 4096[B]\n" DASHES
#define HEADING " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
#define ROW(average) " 65536      699              0.00               " average " \t\t   0.000344\n"
#define TABLE(average) START HEADING ROW(average) DASHES
#define NOTHING                                                                                    \
    START HEADING " 65536      0           0.000000            0.000000     0.000000\n" DASHES
#define FAST TABLE("196.31")
#define NO_ROUTE                                                                                   \
    "Failed to modify QP 19 to RTR\n Unable to Connect the HCA's through the link\n" START

static void a_rail_is_checked_only_beside_a_healthy_pair(UNUSED void **state)
{
    static const struct {
        struct perftest_outputs outputs;
        const char *evidence;
    } cases[] = {
        {{HEADING "Conflicting CPU frequency values detected: 1200.0 != 3000.0.\n" ROW("196.31"),
          FAST, FAST},
         "sends 196.3 Gb/s and receives 196.3, where a healthy pair gets 196.3 Gb/s, so that rail "
         "is healthy"},
        {{FAST, TABLE("98.10"), FAST}, "so the NIC or the fabric is slow"},
        {{TABLE("0.00"), FAST, FAST}, "sends 0.01 Gb/s and receives 196.3"},
        {{TABLE("90.00"), TABLE("91.00"), TABLE("92.00")}, "which is too little to clear the rail"},
        {{TABLE("90.00"), TABLE("91.00"), NULL}, "receives 91, with no healthy pair to compare"},
        {{NOTHING, NOTHING, FAST},
         "gets nothing through mlx5_3, where a healthy pair gets 196.3 "
         "Gb/s, so the path is dead"},
        {{FAST, NOTHING, FAST}, "on mlx5_3 receives nothing"},
        {{NOTHING, NOTHING, NOTHING}, "so this proves nothing"},
        {{NO_ROUTE, NO_ROUTE, FAST}, "fails on mlx5_3 (Failed to modify QP 19 to RTR), where"},
        {{FAST,
          " Completion with error at client\n Failed status 12: wr_id 0 \033[2Jsyndrom 0x81\n" START
              HEADING,
          FAST},
         "(Failed status 12: wr_id 0 syndrom 0x81)"},
        {{START, FAST, FAST}, "(it gave no reason)"},
        {{"", FAST, FAST}, "(it hung)"},
    };
    struct rail rail = {.ports = {{.device = "mlx5_3"}}, .enough_gigabits = 170};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *evidence = perftest_evidence(&rail, &cases[i].outputs);
        assert_contains(evidence, cases[i].evidence);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rail_is_checked_only_beside_a_healthy_pair)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
