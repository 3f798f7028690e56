#include "env_script.h"

#include <stdlib.h>

#include "common/template.h"
#include "common/text.h"

#define HEADING "# Written by nccl-orchestrate; the next deploy undoes any edit.\n"

static char *quoted(const char *text)
{
    struct buffer word = {0};
    shell_quote(&word, text);
    return buffer_take(&word);
}

static void put_step(struct buffer *script, const struct env_step *step)
{
    const char *name = step->name;
    AUTO_FREE char *value = quoted(step->value);
    if (step->action == ENV_SET) {
        buffer_printf(script, "export %s=", name);
        template_to_shell(script, step->value);
    } else if (step->action == ENV_SET_TEXT) {
        buffer_printf(script, "export %s=%s", name, value);
    } else if (step->action == ENV_DEFAULT) {
        buffer_printf(script, "[ -n \"${%s+set}\" ] || export %s=%s", name, name, value);
    } else if (step->action == ENV_UNSET) {
        buffer_printf(script, "unset %s", name);
    } else if (step->action == ENV_PUT_FIRST) {
        buffer_printf(script, "[ ! -d %s ] || export %s=%s\"${%s:+:$%s}\"", value, name, value,
                      name, name);
    } else {
        buffer_printf(script,
                      "case \":${%s-}:\" in *:%s:*) ;; *) [ ! -d %s ] || "
                      "export %s=\"${%s:+${%s}:}\"%s ;; esac",
                      name, value, value, name, name, name, value);
    }
    buffer_append_char(script, '\n');
}

char *env_script_for_host(const struct environment *environment)
{
    struct buffer script = {0};
    buffer_append_text(&script, HEADING);
    for (size_t i = 0; i < environment->count; i++)
        put_step(&script, &environment->steps[i]);
    return buffer_take(&script);
}

char *env_script_chooser(const char *prefix)
{
    AUTO_FREE char *root = quoted(prefix);
    return xformat(HEADING
                   "read -r nccl_orchestrate_host </proc/sys/kernel/hostname\n"
                   "if [ -r %s/" ENV_SCRIPT_INDEX "/\"$nccl_orchestrate_host\"/env.sh ]; then\n"
                   "    . %s/" ENV_SCRIPT_INDEX "/\"$nccl_orchestrate_host\"/env.sh\n"
                   "    unset nccl_orchestrate_host\n"
                   "else\n"
                   "    printf 'nccl-orchestrate: no host named %%s has been deployed here; deploy "
                   "again\\n' \\\n"
                   "        \"$nccl_orchestrate_host\" >&2\n"
                   "    false\n"
                   "fi\n",
                   root, root);
}
