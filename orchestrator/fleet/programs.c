/* The programs that are sent to the hosts, for each platform that they are built for. */
#define ZLIB_CONST

#include <unistd.h>
#include <zlib.h>

#include "base/child.h"
#include "common/binary.h"
#include "common/files.h"
#include "private.h"

enum {
    MAX_AGENT_SIZE = 64 << 20,
    MAX_PROBE_SIZE = 1 << 20,
    GZIP_LEVEL = 2,               /* higher ones save little, and hold up the loop for longer */
    GZIP_WINDOW = MAX_WBITS + 16, /* which asks zlib for gzip's header */
};

static int add_platform(struct fleet *fleet, const char *processor, const char *folder,
                        const char *agent_name, struct error *error)
{
    struct programs *programs = APPEND(fleet->programs, fleet->platform_count);
    programs->processor = processor;
    programs->folder = xstrdup(folder);
    AUTO_FREE char *path = xformat("%s/%s", folder, agent_name);
    if (file_read(path, MAX_AGENT_SIZE, &programs->agent, error) < 0)
        return error_set(error, "%s; install nccl-orchestrate again", error->text);
    struct digest digest = sha256_of(buffer_text(&programs->agent), programs->agent.size);
    programs->agent_digest = digest_to_text(&digest);
    programs->agent_name = xformat("nccl-agent-%.16s", programs->agent_digest.hex);
    return 0;
}

/* The controller's come first. Those for another processor are in a folder of its name. */
int programs_load(struct fleet *fleet, const char *agent_path, struct error *error)
{
    static const char *const others[] = {"x86_64", "aarch64"};
    AUTO_FREE char *root = path_parent(agent_path);
    int result = add_platform(fleet, NATIVE_PROCESSOR, root, path_name(agent_path), error);
    for (size_t i = 0; i < COUNT_OF(others) && result == 0; i++) {
        AUTO_FREE char *folder = xformat("%s/%s", root, others[i]);
        if (access(folder, F_OK) == 0)
            result = add_platform(fleet, others[i], folder, path_name(agent_path), error);
    }
    return result;
}

void programs_release(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->platform_count; i++) {
        free(fleet->programs[i].folder);
        free(fleet->programs[i].agent_name);
        buffer_release(&fleet->programs[i].agent);
        buffer_release(&fleet->programs[i].packed_agent);
        buffer_release(&fleet->programs[i].probe);
    }
    free(fleet->programs);
}

/* Most commands send no agent, so it is packed only when a host asks. */
const struct buffer *programs_packed_agent(struct programs *programs)
{
    if (programs->packed_agent.size)
        return &programs->packed_agent;
    z_stream stream = {.next_in = (const Bytef *)programs->agent.data,
                       .avail_in = (uInt)programs->agent.size};
    /* With room for the worst case, zlib can only run out of memory. */
    if (deflateInit2(&stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    AUTO_FREE Bytef *packed = xcalloc(stream.avail_out, 1);
    stream.next_out = packed;
    deflate(&stream, Z_FINISH);
    buffer_printf(&programs->packed_agent, "%lu\n", stream.total_out);
    buffer_append(&programs->packed_agent, packed, stream.total_out);
    deflateEnd(&stream);
    return &programs->packed_agent;
}

struct child *fleet_start_local_agent(struct fleet *fleet, const char *role, const char *argument,
                                      int input, int output)
{
    AUTO(string_list) words = {0};
    string_list_addf(&words, "%s/nccl-agent", fleet->programs[0].folder);
    string_list_add(&words, role);
    string_list_add(&words, argument);
    struct error ignored;
    return child_start(transport_children(fleet->transport),
                       &(struct child_options){&words, .stdio = {input, output, -1}}, &ignored);
}

const char *node_agent_name(const struct node *node)
{
    return node->link->programs->agent_name;
}

const char *node_programs_folder(const struct node *node)
{
    return node->link->programs->folder;
}

const struct buffer *node_probe(const struct node *node, struct error *error)
{
    struct programs *programs = node->link->programs;
    if (programs->probe.size)
        return &programs->probe;
    AUTO_FREE char *path = xformat("%s/nccl-probe", programs->folder);
    if (file_read(path, MAX_PROBE_SIZE, &programs->probe, error) == 0)
        return &programs->probe;
    buffer_release(&programs->probe);
    return NULL;
}
