/* Reading ACS through sudo, for check --fix: only root sees that part of a bridge. */
#include <unistd.h>

#include "common/text.h"
#include "pci.h"
#include "watched.h"

enum {
    SUDO_TIMEOUT_SECONDS = 20
};

int task_read_acs(struct task_call *call, UNUSED struct error *error)
{
    struct string_list variables = variables_of_process();
    struct fact_writer writer = {call, &variables};
    struct string_list bridges = {0};
    wire_get_list(&call->arguments, &bridges);
    for (size_t i = 0; i < bridges.count; i++) {
        AUTO(string_list) words = {0};
        struct watched child;
        text_split("sudo -n cat", " ", &words);
        string_list_addf(&words, PCI_DEVICES "/%s/config", bridges.items[i]);
        watched_start(&child, -1, &words, &variables, STDOUT_FILENO);
        watched_await(&child, 1, SUDO_TIMEOUT_SECONDS);
        /* One refusal is enough for the host's log. */
        if (child.is_stuck || child.wait_status)
            break;
        put_acs(&writer, bridges.items[i], &child.output);
    }
    return 0;
}
