/*
 * From a login to a running agent. The ssh command is only `exec /bin/sh`, which every login shell
 * understands; the script comes on its input, and answers in lines that start with a marker.
 */
#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "private.h"

enum {
    MAX_CHATTER = 1 << 20,
    UPLOAD_PIECE = 128 << 10,
    MAX_UPLOADS = 6 * 3, /* the script's folders and tools */
};

/*
 * One compound command, so that the shell has read it all before we send more. A kept agent must
 * be ours and intact; that it runs shows the platform, without a process for uname. A new one goes
 * to the first place that has room and lets programs run, and deletes itself. An upload that fails
 * is read to its end, so that the next can follow.
 */
static const char script_body[] =
    "say() { printf '\\n%s %s\\n' \"$n_marker\" \"$1\"; }\n"
    "receive() {\n"
    "  command -v ${n_tool%% *} >/dev/null || return\n"
    "  say \"send ${n_tool%% *}\"\n"
    "  read -r n_length || exit\n"
    "  head -c \"$n_length\" |\n"
    "    { $n_tool >\"$n_agent\" || ! head -c \"$n_length\" >/dev/null; }\n"
    "}\n"
    "n_libc=glibc\n"
    "[ -e /etc/ld.so.cache ] || for n_file in /lib/ld-musl-*; do\n"
    "  [ -e \"$n_file\" ] && n_libc=musl || n_libc=unknown\n"
    "done\n"
    "for n_uname; do\n"
    "  if choose && [ -n \"$n_kept\" ] && [ -O \"$n_prefix\" ] &&\n"
    "     [ -O \"$n_prefix/bin/$n_kept\" ] &&\n"
    "     [ \"$(\"$n_prefix/bin/$n_kept\" checksum 2>/dev/null)\" = \"$n_sum\" ]; then\n"
    "    say \"platform $n_row $n_libc $n_uname\"\n"
    "    exec \"$n_prefix/bin/$n_kept\" serve \"$n_marker\" \"$n_prefix\" \"$n_name\" \"$n_ping\"\n"
    "  fi\n"
    "done\n"
    "n_uname=$(uname -sm 2>/dev/null)\n"
    "n_uname=${n_uname:-$1}\n"
    "choose || { say \"foreign $n_uname\"; exit; }\n"
    "say \"platform $n_row $n_libc $n_uname\"\n"
    "set -- \"$n_marker\" \"$n_prefix\" \"$n_name\" \"$n_ping\"\n"
    "for n_folder in \"${TMPDIR:-/tmp}\" /tmp /dev/shm /var/tmp \"$HOME\" \"${n_prefix%/*}\"; do\n"
    "  n_agent=$n_folder/.nccl-agent-$n_marker-$n_index\n"
    "  (umask 077; set -C; : >\"$n_agent\") 2>/dev/null || continue\n"
    "  trap 'rm -f \"$n_agent\"' EXIT; trap exit HUP TERM PIPE\n"
    "  chmod 700 \"$n_agent\" && [ -x \"$n_agent\" ] &&\n"
    "  for n_tool in 'zstd -dc' 'gzip -dc' \"head -c $n_size\"; do\n"
    "    receive || continue\n"
    "    [ \"$(\"$n_agent\" checksum)\" = \"$n_sum\" ] && exec \"$n_agent\" serve-once \"$@\"\n"
    "    exit\n"
    "  done\n"
    "  rm -f \"$n_agent\"\n"
    "done\n"
    "say nowhere; exit\n";

static void assign(struct buffer *script, const char *name, const char *lead, const char *value)
{
    buffer_printf(script, "n_%s=%s", name, lead);
    shell_quote(script, value);
    buffer_append_char(script, '\n');
}

/* The platforms become the shell's arguments, and `choose` finds the host's among them. */
static void list_platforms(struct buffer *script, const struct fleet *fleet)
{
    buffer_append_text(script, "set --");
    for (size_t i = 0; i < fleet->platform_count; i++)
        buffer_printf(script, " 'Linux %s'", fleet->programs[i].processor);
    buffer_append_text(script, "\nchoose() { case $n_uname in\n");
    for (size_t i = 0; i < fleet->platform_count; i++) {
        const struct programs *programs = &fleet->programs[i];
        buffer_printf(script, "'Linux %s') n_row=%zu n_kept=%s n_sum=%s n_size=%zu ;;\n",
                      programs->processor, i, fleet->always_send_agent ? "" : programs->agent_name,
                      programs->agent_checksum.hex, programs->agent.size);
    }
    buffer_append_text(script, "*) false ;;\nesac; }\n");
}

void bootstrap_start(struct node *node)
{
    const struct fleet *fleet = node->fleet;
    bool under_home = *node->prefix_setting == '~';
    AUTO(buffer) script = {0};
    buffer_append_text(&script, "{\n");
    assign(&script, "prefix", under_home ? "\"${HOME%/}\"" : "", node->prefix_setting + under_home);
    assign(&script, "marker", "", fleet->marker);
    assign(&script, "name", "", node->host->name);
    list_platforms(&script, fleet);
    buffer_printf(&script, "n_index=%zu n_ping=%d\n%s}\n", node->index,
                  (int)(fleet->beat_seconds * 1e3), script_body);
    stream_write(node->link->stream, script.data, script.size);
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

static void start_upload(struct node *node, const char *unpacker)
{
    struct link *link = node->link;
    link->upload = programs_agent_for(link->programs, unpacker);
    link->uploaded = 0;
    link->upload_count++;
    node->fleet->agent_bytes_sent += link->programs->agent.size;
    bootstrap_send_more(node);
}

void bootstrap_blame(struct node *node, const char *what_happened)
{
    const struct link *link = node->link;
    AUTO_FREE char *said = untrusted_to_line(
        buffer_text(link->complaints.size ? &link->complaints : &link->greeting), 300);
    node_fail(node, FINDING_AGENT_FAILED,
              "check that `ssh HOST exec /bin/sh` gives a shell, and that the start-up files "
              "neither wait for input nor exit",
              "%s%s%s", what_happened, *said ? ": " : "", said);
}

/* "ROW LIBC SYSTEM ARCH" */
static void take_platform(struct node *node, const char *text)
{
    AUTO(string_list) words = {0};
    uint64_t row;
    text_split(text, " ", &words);
    if (words.count != 4 || !text_to_number(words.items[0], node->fleet->platform_count - 1, &row))
        return;
    struct platform *platform = &node->platform;
    node->link->programs = &node->fleet->programs[row];
    platform->is_foreign = row > 0;
    platform->libc = strcmp(words.items[1], "glibc") == 0  ? LIBC_GLIBC
                     : strcmp(words.items[1], "musl") == 0 ? LIBC_MUSL
                                                           : LIBC_UNKNOWN;
    snprintf(platform->system, sizeof(platform->system), "%s", words.items[2]);
    snprintf(platform->arch, sizeof(platform->arch), "%s", node->link->programs->processor);
}

static void refuse_platform(struct node *node, const char *uname)
{
    AUTO(string_list) built = {0};
    for (size_t i = 0; i < node->fleet->platform_count; i++)
        string_list_addf(&built, "Linux %s", node->fleet->programs[i].processor);
    AUTO_FREE char *list = string_list_join(&built, " and ");
    AUTO_FREE char *found = untrusted_to_line(uname, 100);
    bool can_be_built = strcmp(found, "Linux x86_64") == 0 || strcmp(found, "Linux aarch64") == 0;
    node_fail(node, FINDING_CPU_ARCHITECTURE,
              can_be_built
                  ? "use nccl-orchestrate's archive, which has both kinds; or run "
                    "`scripts/install-packages` and build again"
                  : "run nccl-orchestrate from a machine of the hosts' kind, such as one of them",
              "the host is %s, and our programs are built for %s", found, list);
}

static enum progress take_answer(struct node *node, const char *answer)
{
    const struct link *link = node->link;
    if (text_starts_with(answer, "foreign ")) {
        refuse_platform(node, answer + strlen("foreign "));
        return PROGRESS_FAILED;
    }
    if (strcmp(answer, "nowhere") == 0) {
        node_fail(node, FINDING_AGENT_FAILED,
                  "set [cluster] prefix to a folder on a writable filesystem without noexec",
                  "no program can be stored and run in /tmp, /dev/shm, /var/tmp, the home or "
                  "beside the prefix: each is full, read-only or noexec");
        return PROGRESS_FAILED;
    }
    if (!link->programs && text_starts_with(answer, "platform "))
        take_platform(node, answer + strlen("platform "));
    else if (link->programs && link->upload_count < MAX_UPLOADS &&
             text_starts_with(answer, "send "))
        start_upload(node, answer + strlen("send "));
    return link->programs && strcmp(answer, "ready") == 0 ? PROGRESS_DONE : PROGRESS_WAITING;
}

enum progress bootstrap_hear(struct node *node, const char *data, size_t size)
{
    struct buffer *heard = &node->link->greeting;
    const char *marker = node->fleet->marker;
    if (!buffer_append_capped(heard, data, size, MAX_CHATTER)) {
        bootstrap_blame(node, "the login prints without end");
        return PROGRESS_FAILED;
    }
    enum progress progress = PROGRESS_WAITING;
    while (progress == PROGRESS_WAITING) {
        char *line = memmem(heard->data, heard->size, marker, strlen(marker));
        char *end = line ? memchr(line, '\n', heard->size - (size_t)(line - heard->data)) : NULL;
        if (!end)
            break;
        *end = '\0';
        progress = take_answer(node, text_trim(line + strlen(marker)));
        buffer_consume(heard, (size_t)(end + 1 - heard->data));
    }
    return progress;
}
