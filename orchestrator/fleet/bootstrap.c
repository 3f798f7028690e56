/*
 * From a login to a running agent. The ssh command is only `exec /bin/sh`, which every login shell
 * understands; the script comes on its input, and answers in lines that start with a marker.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <zlib.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "private.h"

enum {
    MAX_CHATTER = 1 << 20,
    UPLOAD_PIECE = 128 << 10,
    GZIP_LEVEL = 4,               /* higher ones save little, and hold up the loop for longer */
    GZIP_WINDOW = MAX_WBITS + 16, /* which asks zlib for gzip's header */
};

/*
 * One compound command, so that the shell has read it all before we send more. A kept agent must
 * be ours and intact. A new one goes to the first place that lets programs run, and deletes itself.
 */
static const char script_body[] =
    "set -- \"$n_marker\" \"$n_prefix\" \"$n_name\" \"$n_ping\"\n"
    "if [ -n \"$n_kept\" ] && [ -O \"$n_prefix\" ] && [ -O \"$n_prefix/bin/$n_kept\" ] &&\n"
    "   [ \"$(\"$n_prefix/bin/$n_kept\" digest 2>/dev/null)\" = \"$n_digest\" ]; then\n"
    "  exec \"$n_prefix/bin/$n_kept\" serve \"$@\"\n"
    "fi\n"
    "say() { printf '\\n%s %s\\n' \"$n_marker\" \"$1\"; }\n"
    "n_found=$(uname -sm 2>/dev/null)\n"
    "[ \"${n_found:-$n_system}\" = \"$n_system\" ] || { say \"system $n_found\"; exit; }\n"
    "for n_folder in \"${TMPDIR:-/tmp}\" /tmp /dev/shm /var/tmp \"$HOME\" \"${n_prefix%/*}\"; do\n"
    "  n_agent=$n_folder/.nccl-agent-$n_marker-$n_index\n"
    "  (umask 077; set -C; : >\"$n_agent\") 2>/dev/null || continue\n"
    "  trap 'rm -f \"$n_agent\"' EXIT; trap exit HUP TERM PIPE\n"
    "  if chmod 700 \"$n_agent\" && [ -x \"$n_agent\" ] &&\n"
    "     head -c \"$n_size\" /dev/zero >\"$n_agent\"; then\n"
    "    if command -v gzip >/dev/null; then\n"
    "      say send-gzip\n"
    "      read -r n_size && head -c \"$n_size\" | gzip -dc >\"$n_agent\"\n"
    "    else\n"
    "      say send\n"
    "      head -c \"$n_size\" >\"$n_agent\"\n"
    "    fi && [ \"$(\"$n_agent\" digest)\" = \"$n_digest\" ] &&\n"
    "      exec \"$n_agent\" serve-once \"$@\"\n"
    "    exit\n"
    "  fi\n"
    "  rm -f \"$n_agent\"\n"
    "done\n"
    "say nowhere; exit\n";

static char *own_system(void)
{
    struct utsname system;
    return uname(&system) == 0 ? xformat("%s %s", system.sysname, system.machine) : xstrdup("");
}

static void assign(struct buffer *script, const char *name, const char *lead, const char *value)
{
    buffer_printf(script, "n_%s=%s", name, lead);
    shell_quote(script, value);
    buffer_append_char(script, '\n');
}

char *bootstrap_script(const struct node *node)
{
    const struct fleet *fleet = node->fleet;
    bool under_home = *node->prefix_setting == '~';
    char *system = own_system();
    struct buffer script = {0};
    buffer_append_text(&script, "{\n");
    assign(&script, "prefix", under_home ? "\"${HOME%/}\"" : "", node->prefix_setting + under_home);
    assign(&script, "kept", "", fleet->always_send_agent ? "" : fleet->agent_name);
    assign(&script, "digest", "", fleet->agent_digest.hex);
    assign(&script, "marker", "", fleet->marker);
    assign(&script, "name", "", node->host->name);
    assign(&script, "system", "", system);
    buffer_printf(&script, "n_index=%zu n_size=%zu n_ping=%d\n%s}\n", node->index,
                  fleet->agent.size, (int)(fleet->beat_seconds * 1e3), script_body);
    free(system);
    return buffer_take(&script);
}

void bootstrap_send_more(struct node *node)
{
    struct link *link = node->link;
    const struct buffer *agent = link->upload;
    size_t left = agent ? agent->size - link->uploaded : 0;
    if (left == 0)
        return;
    size_t piece = left < UPLOAD_PIECE ? left : UPLOAD_PIECE;
    stream_write(link->stream, agent->data + link->uploaded, piece);
    link->uploaded += piece;
    link->silent_beats = 0;
}

/* A line with the size, then the agent as gzip. Most commands send no agent, and never need it. */
static const struct buffer *packed_agent(struct fleet *fleet)
{
    if (fleet->packed_agent.size)
        return &fleet->packed_agent;
    z_stream stream = {.next_in = (Bytef *)fleet->agent.data, .avail_in = (uInt)fleet->agent.size};
    /* With room for the worst case, zlib can only run out of memory. */
    if (deflateInit2(&stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    Bytef *packed = xcalloc(stream.avail_out, 1);
    stream.next_out = packed;
    deflate(&stream, Z_FINISH);
    buffer_printf(&fleet->packed_agent, "%lu\n", stream.total_out);
    buffer_append(&fleet->packed_agent, packed, stream.total_out);
    deflateEnd(&stream);
    free(packed);
    return &fleet->packed_agent;
}

static void start_upload(struct node *node, bool has_gzip)
{
    struct fleet *fleet = node->fleet;
    node->link->is_uploading = true;
    node->link->upload = has_gzip ? packed_agent(fleet) : &fleet->agent;
    fleet->agents_sent++;
    bootstrap_send_more(node);
}

void bootstrap_blame(struct node *node, const char *what_happened)
{
    const struct link *link = node->link;
    char *said = untrusted_to_line(
        buffer_text(link->complaints.size ? &link->complaints : &link->greeting), 300);
    node_fail(node, FINDING_AGENT_FAILED,
              "check that `ssh HOST exec /bin/sh` gives a shell, and that the start-up files "
              "neither wait for input nor exit",
              "%s%s%s", what_happened, *said ? ": " : "", said);
    free(said);
    node_disconnect(node);
}

static void refuse(struct node *node, const char *answer)
{
    char *system = own_system();
    if (text_starts_with(answer, "system "))
        node_fail(node, FINDING_CPU_ARCHITECTURE,
                  "run nccl-orchestrate from a machine of the hosts' kind, such as one of them",
                  "the host is %s, and our programs are built for %s", strchr(answer, ' ') + 1,
                  system);
    else
        node_fail(node, FINDING_AGENT_FAILED,
                  "set [cluster] prefix to a folder on a writable filesystem without noexec",
                  "no program can be stored and run in /tmp, /dev/shm, /var/tmp, the home or "
                  "beside the prefix: each is full, read-only or noexec");
    free(system);
    node_disconnect(node);
}

bool bootstrap_hear(struct node *node, const char *data, size_t size)
{
    struct link *link = node->link;
    struct buffer *heard = &link->greeting;
    const char *marker = node->fleet->marker;
    if (!buffer_append_capped(heard, data, size, MAX_CHATTER)) {
        bootstrap_blame(node, "the login prints without end");
        return false;
    }
    for (;;) {
        char *line = memmem(heard->data, heard->size, marker, strlen(marker));
        char *end = line ? memchr(line, '\n', heard->size - (size_t)(line - heard->data)) : NULL;
        if (!end)
            return false;
        *end = '\0';
        char *answer = xstrdup(text_trim(line + strlen(marker)));
        buffer_consume(heard, (size_t)(end + 1 - heard->data));
        bool is_ready = strcmp(answer, "ready") == 0;
        if (text_starts_with(answer, "send") && !link->is_uploading)
            start_upload(node, strcmp(answer, "send-gzip") == 0);
        else if (text_starts_with(answer, "system ") || strcmp(answer, "nowhere") == 0)
            refuse(node, answer);
        free(answer);
        if (is_ready || link->state == LINK_CLOSED)
            return is_ready;
    }
}
