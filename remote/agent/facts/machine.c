/* What kind of machine this is, and the files that tell NCCL how it is built. */
#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "../support/files.h"
#include "common/files.h"
#include "common/text.h"
#include "facts.h"

#define USUAL_TOPOLOGY "/var/run/nvidia-topologyd/virtualTopology.xml"

enum {
    MAX_TOPOLOGY = 4 << 20
};

static void put_maker(struct fact_writer *writer)
{
    fact_put_file(writer, "/sys/class/dmi/id", "sys_vendor", "system/vendor");
    fact_put_file(writer, "/sys/class/dmi/id", "product_name", "system/product");
    /* In one that we started, the user has the host too. */
    struct statvfs sysfs;
    if (!writer->call->site->is_container && statvfs("/sys", &sysfs) == 0 &&
        sysfs.f_flag & ST_RDONLY)
        fact_put(writer, "1", "system/container");
}

/* The PCI addresses that the file places, or why it cannot be read. */
static void put_topology(struct fact_writer *writer)
{
    static const char label[] = "busid=\"";
    AUTO_FREE char *named =
        nccl_setting(writer->variables, writer->call->site->home, "NCCL_TOPO_FILE");
    const char *path = named ? named : USUAL_TOPOLOGY;
    struct stat status;
    AUTO(buffer) text = {0};
    struct error ignored;
    errno = EINVAL; /* for what is no plain file, and might block */
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        file_read(path, MAX_TOPOLOGY, &text, &ignored) < 0) {
        if (named && *named)
            fact_put(writer, strerror(errno), "topology/error");
        return;
    }
    AUTO(buffer) addresses = {0};
    for (const char *at = buffer_text(&text); (at = strstr(at, label));) {
        at += strlen(label);
        buffer_printf(&addresses, "%.*s ", (int)strspn(at, "0123456789abcdefABCDEF:."), at);
    }
    fact_put(writer, buffer_text(&addresses), "topology/devices");
}

/* Through them, GPUs of different hosts share memory over NVLink. */
static void put_imex_channels(struct fact_writer *writer)
{
    glob_t found = {0};
    size_t usable = 0;
    glob("/dev/nvidia-caps-imex-channels/channel*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        usable += access(found.gl_pathv[i], R_OK) == 0;
    globfree(&found);
    fact_put_number(writer, usable, "imex/channels");
}

/* Plug-ins that are installed where NCCL does not look, or under a name that it does not try. */
static void put_idle_plugin(struct fact_writer *writer)
{
    glob_t found = {0};
    if (glob("{/opt/amazon/ofi-nccl/lib*{,/*-linux-gnu},/opt/aws-ofi-nccl/lib,/var/lib/tcpx{o,}/"
             "lib64,"
             "/usr/local/lib,/usr/lib64,/usr/lib/*-linux-gnu}/libnccl-net{,-ofi}.so",
             GLOB_BRACE, NULL, &found) == 0)
        fact_put(writer, found.gl_pathv[0], "system/net_plugin");
    globfree(&found);
}

void put_machine(struct fact_writer *writer, bool has_gpus)
{
    put_maker(writer);
    put_topology(writer);
    if (has_gpus) {
        put_imex_channels(writer);
        put_idle_plugin(writer);
    }
}
