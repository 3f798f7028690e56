/* What a host has, and whether a piece of code can run with that. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "common/wire.h"
#include "model/software.h"

enum {
    MAX_PATH = 1024,
    MAX_WORD = 100,
    ARCHITECTURE_LIMIT = 256,
};

static bool is_path(size_t fact)
{
    return fact == FACT_MPIRUN || fact == FACT_MPI_HOME || fact == FACT_MPI_BUILD_HOME ||
           fact == FACT_NCCL_FOLDER || fact == FACT_NCCL_BUILD_HOME || fact == FACT_CUDA_HOME;
}

void inventory_parse(const struct buffer *output, struct inventory *inventory)
{
    struct wire_reader reader = wire_read(output);
    inventory_release(inventory);
    for (size_t i = 0; i < FACT_COUNT; i++) {
        char *text = untrusted_to_line(wire_get_text(&reader), is_path(i) ? MAX_PATH : MAX_WORD);
        /* Paths join search paths, and share the state's keys with artifacts' names. */
        if (is_path(i) && (*text != '/' || strchr(text, ':')))
            *text = '\0';
        inventory->facts[i] = text;
    }
    inventory->is_known = true;
}

void inventory_release(struct inventory *inventory)
{
    for (size_t i = 0; i < FACT_COUNT; i++) {
        free(inventory->facts[i]);
        inventory->facts[i] = NULL;
    }
    inventory->is_known = false;
}

unsigned leading_number(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits && digits < 9 ? (unsigned)strtoul(text, NULL, 10) : 0;
}

/* Machine code runs on later GPUs of its generation, and PTX on all later ones. */
static bool has_code_for(const struct string_list *code, unsigned gpu)
{
    for (size_t i = 0; i < code->count; i++) {
        bool is_ptx = *code->items[i] == '+';
        unsigned target = leading_number(code->items[i] + is_ptx);
        if (target <= gpu && (is_ptx || target / 10 == gpu / 10))
            return true;
    }
    return false;
}

bool gpu_code_fits(const char *code, const char *architectures)
{
    AUTO(string_list) targets = {0};
    AUTO(string_list) gpus = {0};
    text_split(code, " ", &targets);
    text_split(architectures, " ", &gpus);
    bool fits = true;
    for (size_t i = 0; i < gpus.count && targets.count; i++)
        fits &= has_code_for(&targets, leading_number(gpus.items[i]));
    return fits;
}

bool driver_runs_cuda(const char *driver, unsigned cuda_major)
{
    /* Within one major release of CUDA, the first driver for it runs all later code. */
    static const unsigned first_driver[] = {[10] = 410, [11] = 450, [12] = 525, [13] = 580};
    size_t known = cuda_major < COUNT_OF(first_driver) ? cuda_major : COUNT_OF(first_driver) - 1;
    return !*driver || leading_number(driver) >= first_driver[known];
}

bool glibc_suffices(const struct inventory *host, unsigned minor)
{
    unsigned own = leading_number(host->facts[FACT_GLIBC_MINOR]);
    return !own || own >= minor;
}

unsigned nccl_cuda_major(const char *version)
{
    const char *cuda = strstr(version, "+cuda");
    return cuda ? leading_number(cuda + strlen("+cuda")) : 0;
}

char *nvcc_gencode(struct inventories hosts)
{
    bool is_found[ARCHITECTURE_LIMIT] = {0};
    for (size_t i = 0; i < hosts.count; i++) {
        AUTO(string_list) gpus = {0};
        if (hosts.items[i].is_known)
            text_split(hosts.items[i].facts[FACT_ARCHITECTURES], " ", &gpus);
        for (size_t gpu = 0; gpu < gpus.count; gpu++)
            is_found[leading_number(gpus.items[gpu]) % ARCHITECTURE_LIMIT] = true;
    }
    struct buffer options = {0};
    for (unsigned number = 1; number < ARCHITECTURE_LIMIT; number++)
        if (is_found[number])
            buffer_printf(&options, "%s-gencode=arch=compute_%u,code=sm_%u",
                          options.size ? " " : "", number, number);
    return buffer_take(&options);
}
