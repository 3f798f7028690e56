#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/text.h"
#include "common/units.h"
#include "heat_map.h"
#include "model/members.h"
#include "model/wording.h"
#include "report/terminal.h"

static void print_suspect(const json_t *suspect)
{
    AUTO_FREE char *hosts = member_hosts(suspect, "hosts");
    AUTO_FREE char *parts = describe_suspect_parts(suspect);
    double busbw = member_figure(suspect, "busbw");
    double healthy = member_figure(suspect, "healthy_busbw");
    console_print(STDOUT_FILENO, STYLE_PLAIN, "suspect %s: %s, %s", member_text(suspect, "kind"),
                  hosts, member_text(suspect, "cause"));
    if (busbw > 0 && healthy > 0)
        console_print(STDOUT_FILENO, STYLE_PLAIN, ", at %.0f%% of the others",
                      100 * busbw / healthy);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s\n", parts);
}

static void print_verdict(const json_t *isolation)
{
    size_t suspects = json_array_size(json_object_get(isolation, "suspects"));
    bool is_conclusive = json_is_true(json_object_get(isolation, "conclusive"));
    long long rounds = json_integer_value(json_object_get(isolation, "rounds"));
    double healthy = member_figure(isolation, "healthy_busbw");
    double least_loss = member_figure(isolation, "least_loss");
    if (suspects)
        console_print(STDOUT_FILENO, STYLE_BAD, "\n%zu suspect%s%s", suspects, plural(suspects),
                      is_conclusive ? "" : ", and inconclusive on others,");
    else if (is_conclusive)
        console_print(STDOUT_FILENO, STYLE_GOOD, "\nno suspect");
    else
        console_print(STDOUT_FILENO, STYLE_WARNING, "\ninconclusive");
    console_print(STDOUT_FILENO, STYLE_PLAIN, " after %lld round%s", rounds,
                  plural((uint64_t)rounds));
    if (healthy > 0)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "; a healthy pair gets %.3g GB/s", healthy);
    if (!suspects && is_conclusive && least_loss > 0)
        console_print(STDOUT_FILENO, STYLE_PLAIN, ", and a loss of %.0f%% would show",
                      least_loss * 100);
    console_print(STDOUT_FILENO, STYLE_PLAIN, " (%s)\n",
                  strcmp(member_text(isolation, "backend"), "nccl") == 0 ? "NCCL" : "host backend");
}

void terminal_isolation(const json_t *isolation)
{
    AUTO(matrix) matrix = matrix_read(isolation);
    heat_map_print(&matrix);
    print_verdict(isolation);
    const json_t *suspects = json_object_get(isolation, "suspects");
    for (size_t i = 0; i < json_array_size(suspects); i++)
        print_suspect(json_array_get(suspects, i));

    AUTO_FREE char *healthy = member_hosts(isolation, "good_hosts");
    AUTO_FREE char *excluded = member_hosts(isolation, "exclude");
    AUTO(buffer) word = {0};
    shell_quote(&word, excluded);
    if (*healthy)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "healthy hosts: %s\n", healthy);
    if (*excluded)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "to go on without the fault: --exclude %s\n",
                      word.data);
    if (*member_text(isolation, "drain"))
        console_print(STDOUT_FILENO, STYLE_PLAIN, "to drain them: %s\n",
                      member_text(isolation, "drain"));
}
