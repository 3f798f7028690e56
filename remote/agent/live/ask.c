#include "ask.h"

#include <signal.h>
#include <unistd.h>

#include "../facts/facts.h"
#include "common/frame.h"

static struct asked_ranks read_ranks(struct wire_reader *arguments)
{
    struct asked_ranks ranks = {0};
    struct processes all = processes_list();
    while (wire_more(arguments)) {
        struct known_rank who = known_rank_get(arguments);
        AUTO_FREE char *pid = xformat("%u", who.pid);
        if (!processes_find(&all, pid))
            continue;
        if (!ranks.count)
            ranks.sockets = socket_table_read(pid);
        struct family family = family_of(pid, &all, &ranks.sockets);
        *APPEND(ranks.items, ranks.count) =
            (struct asked_rank){who, family, process_words(family.main->pid, "environ")};
    }
    return ranks;
}

static void ask_kernel_log(struct task_call *call)
{
    AUTO(string_list) variables = variables_of_process();
    put_kernel_log(&(struct fact_writer){call, &variables});
    AUTO(buffer) facts = TAKE(call->output);
    frame_write(STDOUT_FILENO, ASK_KERNEL_LOG, 0, buffer_text(&facts), facts.size);
}

int task_ask_ranks(struct task_call *call, UNUSED struct error *error)
{
    struct ask_request request = ask_request_get(&call->arguments);
    struct asked_ranks ranks = read_ranks(&call->arguments);
    signal(SIGPIPE, SIG_IGN);
    struct dump_request *dumps = request.max_dump_size ? dumps_request(&ranks) : NULL;
    if (request.for_stacks)
        ask_stacks(&ranks);
    if (dumps)
        dumps_collect(&ranks, dumps, request.max_dump_size);
    if (request.for_kernel_log)
        ask_kernel_log(call);
    if (request.for_nccl_status && ranks.count)
        ask_nccl_status(&ranks);
    return 0;
}
