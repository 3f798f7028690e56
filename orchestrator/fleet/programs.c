/* The programs that are sent to the hosts, for each platform that they are built for. */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "common/binary.h"
#include "common/files.h"
#include "private.h"

enum {
    MAX_AGENT_SIZE = 64 << 20,
    MAX_PROBE_SIZE = 1 << 20,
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
    programs->agent_checksum = checksum_of(programs->agent.data, programs->agent.size);
    programs->agent_name = xformat("nccl-agent-%s", programs->agent_checksum.hex);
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
        for (size_t k = 0; k < COUNT_OF(fleet->programs[i].uploads); k++)
            buffer_release(&fleet->programs[i].uploads[k]);
        buffer_release(&fleet->programs[i].probe);
    }
    free(fleet->programs);
}

static la_ssize_t keep_packed(UNUSED struct archive *archive, void *packed, const void *data,
                              size_t size)
{
    buffer_append(packed, data, size);
    return (la_ssize_t)size;
}

static void pack(const struct buffer *program, const char *packer, struct buffer *packed)
{
    struct archive *archive = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_write_set_format_raw(archive);
    archive_write_add_filter_by_name(archive, packer);
    /* Higher levels save little, and hold up the loop for longer. */
    archive_write_set_filter_option(archive, NULL, "compression-level", "2");
    archive_write_set_bytes_in_last_block(archive, 1);
    archive_write_open(archive, packed, NULL, keep_packed, NULL);
    archive_write_header(archive, entry);
    archive_write_data(archive, program->data, program->size);
    archive_write_free(archive);
    archive_entry_free(entry);
}

/* Most commands send no agent, so it is packed only when a host asks. */
const struct buffer *programs_agent_for(struct programs *programs, const char *unpacker)
{
    static const char *const packers[] = {"zstd", "gzip"};
    size_t form = 0;
    while (form < COUNT_OF(packers) && strcmp(unpacker, packers[form]) != 0)
        form++;
    struct buffer *upload = &programs->uploads[form];
    if (upload->size)
        return upload;
    AUTO(buffer) packed = {0};
    if (form < COUNT_OF(packers))
        pack(&programs->agent, packers[form], &packed);
    const struct buffer *body = form < COUNT_OF(packers) ? &packed : &programs->agent;
    buffer_printf(upload, "%zu\n", body->size);
    buffer_append(upload, body->data, body->size);
    return upload;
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
