/* Running nccl-verbs, which comes with the request, in the ranks' environment. */
#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/libraries.h"
#include "common/probe.h"
#include "common/text.h"
#include "facts.h"

#define NOWHERE_TO_RUN "no program may run from memory or /tmp"

/* NCCL tries the name without a number first. Returns NULL if there is no library. */
static char *find_library(const struct string_list *variables)
{
    AUTO(library_search) search = {0};
    search_path_split(variables_get(variables, "LD_LIBRARY_PATH"), NULL, &search.folders);
    char *path = library_find(&search, NULL, "libibverbs.so");
    return path ? path : library_find(&search, NULL, "libibverbs.so.1");
}

void put_verbs_library(struct fact_writer *writer)
{
    static const char call[] = "ibv_reg_dmabuf_mr";
    AUTO(buffer) contents = {0};
    struct error ignored;
    AUTO_FREE char *library = find_library(writer->variables);
    fact_put(writer, library ? library : "", "verbs/library");
    if (library && file_read(library, 16 << 20, &contents, &ignored) == 0)
        fact_put_number(writer,
                        memmem(buffer_text(&contents), contents.size, call, sizeof(call)) != NULL,
                        "verbs/dmabuf");
}

static void list_devices(struct fact_writer *writer, int program, const char *topic)
{
    AUTO(string_list) words = {0};
    text_split("nccl-verbs list", " ", &words);
    string_list_add(&words, topic);
    put_answers(writer, topic, program, &words);
}

/* Where a copy on LD_LIBRARY_PATH hides the system's library, that one is asked too. */
static void ask_hidden_library(struct fact_writer *writer, int program)
{
    AUTO(string_list) plain = {0};
    string_list_extend(&plain, writer->variables);
    variables_set(&plain, "LD_LIBRARY_PATH", "");
    AUTO_FREE char *in_use = find_library(writer->variables);
    AUTO_FREE char *of_system = find_library(&plain);
    if (in_use && of_system && strcmp(in_use, of_system) != 0)
        list_devices(&(struct fact_writer){writer->call, &plain}, program, "verbs/hidden");
}

static bool has_provider_list(void)
{
    glob_t found = {0};
    bool has_one = glob("/etc/libibverbs.d/*", 0, NULL, &found) == 0;
    globfree(&found);
    return has_one;
}

int task_ask_verbs(struct task_call *call, UNUSED struct error *error)
{
    AUTO(verbs_request) request = verbs_request_get(&call->arguments);
    AUTO(string_list) variables = login_variables(&request.environment);
    struct fact_writer writer = {call, &variables};
    int program = take_program(call, request.program);
    put_verbs_library(&writer);
    fact_put_number(&writer, has_provider_list(), "verbs/configured");
    if (program < 0) {
        fact_put(&writer, PROBE_UNABLE, "verbs/ask/outcome");
        fact_put(&writer, NOWHERE_TO_RUN, "verbs/ask/detail");
        return 0;
    }
    list_devices(&writer, program, "verbs/ask");
    ask_hidden_library(&writer, program);
    return 0;
}

int task_send_rdma(struct task_call *call, struct error *error)
{
    AUTO(verbs_request) request = verbs_request_get(&call->arguments);
    AUTO(string_list) variables = login_variables(&request.environment);
    int program = take_program(call, request.program);
    if (program < 0 || !request.words.count)
        return error_set(error, NOWHERE_TO_RUN);
    fexecve(program, request.words.items, variables.items);
    return error_errno(error, "cannot start nccl-verbs");
}
