#include "common/secrets.h"
#include "common/text.h"
#include "groups.h"
#include "unit.h"

static void secrets_are_masked(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"HF_TOKEN=abc train", "HF_TOKEN=*** train"},
        {"env 'PGPASSWORD=a b'\\''c' X=1", "env 'PGPASSWORD=***' X=1"},
        {"AWS_SECRET_ACCESS_KEY=\"a \\\" b\" go", "AWS_SECRET_ACCESS_KEY=*** go"},
        {"sh -c 'export MY_KEY='\\''a'\\''\\'\\'''\\'' b'\\'' && exec x'",
         "sh -c 'export MY_KEY=*** && exec x'"},
        {"run --api-key 'a b' --password=c -n 2", "run --api-key *** --password=*** -n 2"},
        {"--mca my_token abc -x WANDB_API_KEY=def", "--mca my_token *** -x WANDB_API_KEY=***"},
        {"proxy http://me:p@ss@proxy:3128/a@b", "proxy http://me:***@proxy:3128/a@b"},
        {"https://x/y?a=1&token=abc", "https://x/y?a=1&token=***"},
        {"{\"db_password\": \"a b\", \"n\": 1}", "{\"db_password\": *** \"n\": 1}"},
        {"-H 'Authorization: Bearer a.b.c'", "-H 'Authorization: Bearer ***'"},
        {"X=hf_0000000000000000aaaa y", "X=*** y"},
        {"NCCL_NET_TOKEN set by environment to abc", "NCCL_NET_TOKEN set by environment to ***"},
        {"SECRET='never closed\nnext", "SECRET=***\nnext"},
        {"AccountName=a;AccountKey=b+c/d== go", "AccountName=a;AccountKey=*** go"},
        {"DOCKER_CREDS=me:abc DBPASS=d", "DOCKER_CREDS=*** DBPASS=***"},
        {"git clone https://abc@host/a.git", "git clone https://***@host/a.git"},
        {"https://0123456789abcdef01:x-oauth-basic@host", "https://***@host"},
        {"s3://id:ab/cd@bucket/e", "s3://id:***@bucket/e"},
        {"to https://hooks.slack.com/services/T0/B0/abc now", "to https://hooks.slack.com/*** now"},
        {"'https://a:b@chat/api/webhooks/1/c' d", "'https://a:***@chat/***' d"},
        {"https://ping/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278", "https://ping/***"},
        {"run '--env=MY_TOKEN=a b' c", "run '--env=MY_TOKEN=***' c"},
        {"-H 'Authorization: Basic YTpi' -H 'X-Api-Key: c'",
         "-H 'Authorization: Basic ***' -H 'X-Api-Key: ***'"},
        {"HF_TOKEN = abc", "HF_TOKEN = ***"},
        {"as eyJhbGciOiJIUzI1NiJ9.e30.c2ln, then", "as ***, then"},
        {"-----BEGIN EC PRIVATE KEY-----\nabc\n-----END",
         "-----BEGIN EC PRIVATE KEY-----***-----END"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_and_free(secret_mask_text(cases[i][0]), cases[i][1]);
        assert_and_free(secret_mask_text(cases[i][1]), cases[i][1]);
    }
    assert_and_free(secret_mask_value("api_key", "a b"), "***");
    assert_and_free(secret_mask_value("HTTPS_PROXY", "http://a:b@c"), "http://a:***@c");
}

static void other_text_is_left_alone(UNUSED void **state)
{
    static const char *const cases[] = {
        "NCCL_IB_PKEY=0x8001 TOKENIZERS_PARALLELISM=false PWD=/home max_tokens=5",
        "nccl-orchestrate c.ini --ask-pass deploy",
        "PasswordAuthentication=yes, or the password in password_env",
        "ssh://alice@bastion:22/x http://[fd00::7]:80",
        "sk-gpu-cluster-node-0001 TOKEN=",
        "cannot install a key: rkey=5 HostKey=/etc/key OLDPWD=/ NCCL_BYPASS=1 peer_keys = all",
        "https://docs.nvidia.com/deeplearning/nccl/user-guide/docs/troubleshooting.html",
        "http://proxy:3128/a@b file:///tmp/20260301-120000-all-reduce-8",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_and_free(secret_mask_text(cases[i]), cases[i]);
}

static void only_harmless_variables_keep_their_values(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"NCCL_IB_HCA", "=mlx5_0:1,mlx5_1", "=mlx5_0:1,mlx5_1"},
        {"OMPI_MCA_pml", "ob1", "ob1"},
        {"LD_LIBRARY_PATH", "/opt/lib:$LD_LIBRARY_PATH", "/opt/lib:$LD_LIBRARY_PATH"},
        {"DATA_DIR", "~/data", "~/data"},
        {"EMPTY", "", ""},
        {"STORAGE", "abc", "***"},
        {"BLOB", "/9j4AAQ", "***"},
        {"DATA_PATH", "s3://bucket?abc", "***"},
        {"NCCL_NET_TOKEN", "abc", "***"},
        {"NCCL_DEBUG", "INFO DB=a b", "INFO DB=***"},
        {"OMPI_MCA_mca_base_env_list", "UCX_TLS=rc;DB=abc", "UCX_TLS=rc;DB=***"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_and_free(secret_withhold_value(cases[i][0], cases[i][1]), cases[i][2]);
}

static void commands_keep_the_names_of_other_variables(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"mpirun -x 'DB=a b' -x 'UCX_TLS=rc' -xID=c --map-by=node:PE=4 ./a",
         "mpirun -x 'DB=***' -x 'UCX_TLS=rc' -xID=*** --map-by=node:PE=4 ./a"},
        {"docker run -e db=a '--env=ID=b c' image", "docker run -e db=*** '--env=ID=***' image"},
        {"sh -c '. env.sh && export A=\"${B}\"'\\'' a && b'\\'' && export NCCL_ALGO=Ring && exec "
         "x'",
         "sh -c '. env.sh && export A=*** && export NCCL_ALGO=Ring && exec x'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_and_free(secret_withhold_command(cases[i][0]), cases[i][1]);
        assert_and_free(secret_withhold_command(cases[i][1]), cases[i][1]);
    }
    assert_and_free(secret_withhold_options("-x DB=a b --mca pml ob1 -x ID=c 'd"),
                    "-x DB=*** --mca pml ob1 -x ID=***");
}

static void arguments_are_masked_word_by_word(UNUSED void **state)
{
    AUTO(string_list) words = {0};
    text_split("-x|DB=a -b|--env=MY_KEY=c d|--token|e f|--mca|my_token|g|--n=1|h", "|", &words);
    AUTO(string_list) shown = secret_mask_words(&words, secret_mask_value);
    AUTO(string_list) stored = secret_mask_words(&words, secret_withhold_value);
    assert_and_free(string_list_join(&shown, "|"),
                    "-x|DB=a -b|--env=MY_KEY=***|--token|***|--mca|my_token|***|--n=1|h");
    assert_string_equal(stored.items[1], "DB=***");
}

int test_secrets(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_masked),
        cmocka_unit_test(other_text_is_left_alone),
        cmocka_unit_test(only_harmless_variables_keep_their_values),
        cmocka_unit_test(commands_keep_the_names_of_other_variables),
        cmocka_unit_test(arguments_are_masked_word_by_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
