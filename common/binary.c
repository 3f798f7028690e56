#include "common/binary.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"

#define FATBIN_MAGIC 0xba55ed50U

enum {
    MAX_SECTION = 64 << 20,
    MAX_ITEMS = 1024,
    MAX_NAME = 4096,
    MAX_WORD = 64,
    MAX_FATBIN_STEPS = 1 << 18,
    ARCHITECTURE_LIMIT = 256,
    FATBIN_PTX = 1,
    FATBIN_MACHINE_CODE = 2,
};

/* Read in pieces, not mapped: a file that shrinks meanwhile must not end this process. */
struct elf_file {
    int fd;
    Elf64_Ehdr header;
    Elf64_Shdr *sections;
    size_t section_count;
    struct buffer names;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size;
};

struct fatbin_entry {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t size;
    uint32_t unused[3];
    uint32_t architecture;
};

static bool read_at(int fd, uint64_t offset, void *data, size_t size)
{
    return offset <= INT64_MAX && pread(fd, data, size, (off_t)offset) == (ssize_t)size;
}

/* NULL for anything but a 64-bit program or library for a processor that has NVIDIA's drivers. */
static const char *processor_of(const Elf64_Ehdr *header)
{
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        (header->e_type != ET_EXEC && header->e_type != ET_DYN))
        return NULL;
    return header->e_machine == EM_X86_64    ? "x86_64"
           : header->e_machine == EM_AARCH64 ? "aarch64"
           : header->e_machine == EM_PPC64   ? "ppc64le"
                                             : NULL;
}

static int open_binary(const char *path, Elf64_Ehdr *header)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read_at(fd, 0, header, sizeof(*header)) && processor_of(header))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

bool binary_is_for(const char *path, const char *processor)
{
    Elf64_Ehdr header;
    int fd = open_binary(path, &header);
    if (fd >= 0)
        close(fd);
    return fd >= 0 && strcmp(processor_of(&header), processor) == 0;
}

/* Empty where the section is absent, cut short or absurdly large. */
static struct buffer load_section(const struct elf_file *file, size_t index)
{
    if (index >= file->section_count || file->sections[index].sh_size > MAX_SECTION)
        return (struct buffer){0};
    size_t size = file->sections[index].sh_size;
    struct buffer contents = {xcalloc(size + 1, 1), size, size + 1};
    if (!read_at(file->fd, file->sections[index].sh_offset, contents.data, size))
        buffer_release(&contents);
    return contents;
}

static const char *text_at(const struct buffer *texts, uint64_t offset)
{
    bool is_valid = offset < texts->size && strnlen(texts->data + offset, MAX_NAME) < MAX_NAME;
    return is_valid ? texts->data + offset : "";
}

static bool copy_at(const struct buffer *section, uint64_t offset, void *item, size_t size)
{
    if (!section->data || offset > section->size || size > section->size - offset)
        return false;
    memcpy(item, section->data + offset, size);
    return true;
}

static bool elf_open(const char *path, struct elf_file *file)
{
    Elf64_Ehdr header;
    *file = (struct elf_file){.fd = open_binary(path, &header)};
    if (file->fd < 0)
        return false;
    file->header = header;
    file->sections = xcalloc(header.e_shnum + 1U, sizeof(Elf64_Shdr));
    if (read_at(file->fd, header.e_shoff, file->sections, header.e_shnum * sizeof(Elf64_Shdr)))
        file->section_count = header.e_shnum;
    file->names = load_section(file, header.e_shstrndx);
    return true;
}

static void elf_close(struct elf_file *file)
{
    close(file->fd);
    free(file->sections);
    buffer_release(&file->names);
}

/* Its index, or the count of sections. */
static size_t section_named(const struct elf_file *file, const char *name)
{
    size_t index = 0;
    while (index < file->section_count &&
           strcmp(text_at(&file->names, file->sections[index].sh_name), name) != 0)
        index++;
    return index;
}

/* mold gives string literals a section of their own. */
static struct buffer load_strings(const struct elf_file *file)
{
    struct buffer strings = load_section(file, section_named(file, ".rodata"));
    AUTO(buffer) literals = load_section(file, section_named(file, ".rodata.str"));
    buffer_append(&strings, buffer_text(&literals), literals.size);
    return strings;
}

static void read_dynamic(const struct buffer *section, const struct buffer *texts,
                         struct binary *binary)
{
    Elf64_Dyn entry;
    for (size_t i = 0;
         i < MAX_ITEMS && copy_at(section, i * sizeof(entry), &entry, sizeof(entry)) &&
         entry.d_tag != DT_NULL;
         i++) {
        const char *text = text_at(texts, entry.d_un.d_val);
        if (entry.d_tag == DT_NEEDED && *text) {
            APPEND(binary->needs, binary->need_count)->library = xstrdup(text);
        } else if ((entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH) && !binary->has_runpath) {
            string_list_release(&binary->run_path);
            text_split(text, ":", &binary->run_path);
            binary->has_runpath = entry.d_tag == DT_RUNPATH;
        } else if (entry.d_tag == DT_FLAGS_1) {
            binary->is_program |=
                (entry.d_un.d_val & DF_1_PIE) != 0; /* a static one has no .interp */
        }
    }
}

static void read_needed_versions(const struct buffer *section, const struct buffer *texts,
                                 struct binary *binary)
{
    Elf64_Verneed group = {.vn_next = 1};
    size_t steps = 0;
    for (uint64_t at = 0;
         group.vn_next && steps++ < MAX_ITEMS && copy_at(section, at, &group, sizeof(group));
         at += group.vn_next) {
        struct binary_need *need = NULL;
        for (size_t i = 0; i < binary->need_count && !need; i++)
            if (strcmp(binary->needs[i].library, text_at(texts, group.vn_file)) == 0)
                need = &binary->needs[i];
        Elf64_Vernaux item = {.vna_next = 1};
        for (uint64_t next = at + group.vn_aux; need && item.vna_next && steps++ < MAX_ITEMS &&
                                                copy_at(section, next, &item, sizeof(item));
             next += item.vna_next)
            if (!(item.vna_flags & VER_FLG_WEAK))
                string_list_add(&need->versions, text_at(texts, item.vna_name));
    }
}

static void read_defined_versions(const struct buffer *section, const struct buffer *texts,
                                  struct binary *binary)
{
    Elf64_Verdef item = {.vd_next = 1};
    Elf64_Verdaux name;
    for (uint64_t at = 0; item.vd_next && binary->defined_versions.count < MAX_ITEMS &&
                          copy_at(section, at, &item, sizeof(item)) &&
                          copy_at(section, at + item.vd_aux, &name, sizeof(name));
         at += item.vd_next)
        string_list_add(&binary->defined_versions, text_at(texts, name.vda_name));
}

bool binary_read(const char *path, struct binary *binary)
{
    static const struct {
        const char *name;
        void (*read)(const struct buffer *, const struct buffer *, struct binary *);
    } readers[] = {
        {".dynamic", read_dynamic},
        {".gnu.version_r", read_needed_versions},
        {".gnu.version_d", read_defined_versions},
    };
    struct elf_file file;
    *binary = (struct binary){0};
    if (!elf_open(path, &file))
        return false;
    binary->processor = processor_of(&file.header);
    binary->is_program =
        file.header.e_type == ET_EXEC || section_named(&file, ".interp") < file.section_count;
    AUTO(buffer) texts = load_section(&file, section_named(&file, ".dynstr"));
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        AUTO(buffer) section = load_section(&file, section_named(&file, readers[i].name));
        readers[i].read(&section, &texts, binary);
    }
    elf_close(&file);
    return true;
}

void binary_release(struct binary *binary)
{
    for (size_t i = 0; i < binary->need_count; i++) {
        free(binary->needs[i].library);
        string_list_release(&binary->needs[i].versions);
    }
    free(binary->needs);
    string_list_release(&binary->run_path);
    string_list_release(&binary->defined_versions);
    *binary = (struct binary){0};
}

bool versions_suffice(const struct string_list *defined, const struct string_list *needed)
{
    /* The loader lets a library without any versions pass. */
    for (size_t i = 0; i < needed->count && defined->count; i++)
        if (!string_list_contains(defined, needed->items[i]))
            return false;
    return true;
}

unsigned glibc_minor_in(const struct string_list *versions)
{
    static const char start[] = "GLIBC_2.";
    unsigned greatest = 0;
    for (size_t i = 0; i < versions->count; i++) {
        if (!text_starts_with(versions->items[i], start))
            continue;
        unsigned minor = (unsigned)strtoul(versions->items[i] + strlen(start), NULL, 10);
        greatest = minor > greatest ? minor : greatest;
    }
    return greatest;
}

unsigned binary_glibc_needed(const struct binary *binary)
{
    unsigned greatest = 0;
    for (size_t i = 0; i < binary->need_count; i++) {
        unsigned minor = glibc_minor_in(&binary->needs[i].versions);
        greatest = minor > greatest ? minor : greatest;
    }
    return greatest;
}

char *binary_text_after(const char *path, const char *start)
{
    struct elf_file file;
    if (!elf_open(path, &file))
        return NULL;
    AUTO(buffer) constants = load_strings(&file);
    const char *end = buffer_text(&constants) + constants.size;
    char *text = NULL;
    for (const char *at = buffer_text(&constants);
         (at = memmem(at, (size_t)(end - at), start, strlen(start)));) {
        at += strlen(start);
        size_t size = 0;
        while (size < MAX_WORD && at[size] && !strchr(" \n", at[size]))
            size++;
        /* With a percent sign it is only a format that prints such a word. */
        if (*at != '%' && (!text || size > strlen(text))) {
            free(text);
            text = xstrndup(at, size);
        }
    }
    elf_close(&file);
    return text;
}

char *binary_names_starting(const char *path, const char *start)
{
    struct buffer names = {0};
    struct elf_file file;
    if (!elf_open(path, &file))
        return buffer_take(&names);
    AUTO(buffer) constants = load_strings(&file);
    const char *end = buffer_text(&constants) + constants.size;
    size_t count = 0;
    /* The linker may store one as the tail of a longer text, so only its end is certain. */
    for (const char *at = buffer_text(&constants);
         count < MAX_ITEMS && (at = memmem(at, (size_t)(end - at), start, strlen(start)));) {
        size_t size = strlen(start);
        size += strspn(at + size, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (!at[size] && size > strlen(start) && size <= MAX_WORD)
            buffer_printf(&names, "%s%s", count++ ? " " : "", at);
        at += size;
    }
    elf_close(&file);
    return buffer_take(&names);
}

/* The section is a row of containers, each a row of entries, with zeros between containers. */
static void walk_fatbins(int fd, const Elf64_Shdr *section, bool *has_code, unsigned *oldest_ptx)
{
    uint64_t at = 0;
    uint64_t container_end = 0;
    for (size_t step = 0; step < MAX_FATBIN_STEPS && at < section->sh_size; step++) {
        struct fatbin_header header;
        struct fatbin_entry entry;
        if (at >= container_end) {
            if (!read_at(fd, section->sh_offset + at, &header, sizeof(header)))
                return;
            at += header.magic == FATBIN_MAGIC ? header.header_size : 8;
            container_end = header.magic == FATBIN_MAGIC ? at + header.size : at;
            continue;
        }
        if (!read_at(fd, section->sh_offset + at, &entry, sizeof(entry)))
            return;
        if (entry.kind == FATBIN_MACHINE_CODE && entry.architecture < ARCHITECTURE_LIMIT)
            has_code[entry.architecture] = true;
        if (entry.kind == FATBIN_PTX && entry.architecture < *oldest_ptx)
            *oldest_ptx = entry.architecture;
        at += entry.header_size + entry.size;
    }
}

char *binary_gpu_code(const char *path)
{
    bool has_code[ARCHITECTURE_LIMIT] = {0};
    unsigned oldest_ptx = ARCHITECTURE_LIMIT;
    struct elf_file file;
    if (elf_open(path, &file)) {
        size_t index = section_named(&file, ".nv_fatbin");
        if (index < file.section_count)
            walk_fatbins(file.fd, &file.sections[index], has_code, &oldest_ptx);
        elf_close(&file);
    }
    struct buffer code = {0};
    for (unsigned architecture = 1; architecture < ARCHITECTURE_LIMIT; architecture++)
        if (has_code[architecture])
            buffer_printf(&code, "%s%u", code.size ? " " : "", architecture);
    if (oldest_ptx < ARCHITECTURE_LIMIT)
        buffer_printf(&code, "%s+%u", code.size ? " " : "", oldest_ptx);
    return buffer_take(&code);
}
