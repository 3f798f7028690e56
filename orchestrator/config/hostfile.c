#include "hostfile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/text.h"
#include "directory.h"
#include "encoding.h"
#include "host_mistakes.h"
#include "host_settings.h"
#include "message.h"
#include "names.h"

enum {
    MAX_HOSTFILE_SIZE = 16 << 20,
    MAX_HEADING_SIZE = 32,
    /* MPICH writes slots as HOST:N. A number this low is no port, unless it is ssh's own. */
    MAX_LIKELY_SLOTS = 256,
};

struct reading {
    struct hostfile *hostfile;
    struct name_table seen;
    size_t mentions;
    int line;
    bool is_table; /* several lines hold hosts */
};

/* "slots = 8" becomes one word, as it is for Open MPI. */
static void close_up_assignments(char *line)
{
    char *end = line;
    for (const char *next = line; *next; next++) {
        bool is_blank = *next == ' ' || *next == '\t';
        if (is_blank && end > line && end[-1] == '=')
            continue;
        while (*next == '=' && end > line && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        *end++ = *next;
    }
    *end = '\0';
}

static int read_assignment(char *word, int *slots, struct error *error)
{
    const char *key = strsep(&word, "=");
    uint64_t number;
    if (strcmp(key, "max_slots") == 0 || strcmp(key, "max-slots") == 0)
        return 0;
    if (strcmp(key, "slots") != 0 && strcmp(key, "count") != 0 && strcmp(key, "cpu") != 0)
        return error_set(error, "%s is not read here; write USER@HOST:PORT slots=N", QUOTED(key));
    if (!text_to_number(word, MAX_SLOTS, &number) || number == 0)
        return error_set(error, "slots cannot be %s; write 1 to %d", QUOTED(word), MAX_SLOTS);
    *slots = (int)number;
    return 0;
}

/* As in Open MPI, each repeat of a name is one more slot. */
static int add_host(struct reading *reading, const char *text, int slots, struct error *error)
{
    struct hostfile *hostfile = reading->hostfile;
    struct host_entry parsed;
    size_t index = hostfile->count;
    if (++reading->mentions > MAX_MENTIONS)
        return error_set(error, "too many hosts; the limit is %d", HOSTLIST_MAX_HOSTS);
    if (host_entry_parse(text, &parsed, error) < 0)
        return -1;
    if (!slots && parsed.port && parsed.port != DEFAULT_SSH_PORT && parsed.port <= MAX_LIKELY_SLOTS)
        return error_set(error,
                         "%s could give a port or slots; for slots write \"%s slots=%d\", and for "
                         "a port add slots=N to the line",
                         QUOTED(text), parsed.address, parsed.port);
    if (name_table_add(&reading->seen, text, &index)) {
        *APPEND(hostfile->entries, hostfile->count) =
            (struct hostfile_entry){xstrdup(text), slots, reading->line};
        return 0;
    }
    struct hostfile_entry *entry = &hostfile->entries[index];
    entry->slots = (entry->slots ? entry->slots : 1) + (slots ? slots : 1);
    return entry->slots > MAX_SLOTS
               ? error_set(error, "%s has over %d slots", QUOTED(text), MAX_SLOTS)
               : 0;
}

static bool is_made_of_heading_words(const char *text)
{
    static const char *const words[] = {
        "host",     "hosts",    "node",      "nodes",    "server",   "servers",  "machine",
        "machines", "instance", "instances", "computer", "name",     "names",    "list",
        "ip",       "ips",      "ipv4",      "ipv6",     "addr",     "address",  "addresses",
        "fqdn",     "dns",      "private",   "public",   "internal", "external",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t size = strlen(words[i]);
        if (strncasecmp(text, words[i], size) == 0 &&
            (!text[size] || is_made_of_heading_words(text + size + strspn(text + size, "_-"))))
            return true;
    }
    return false;
}

/* A column's heading, such as "hostname" or "PrivateIpAddress". */
static int refuse_heading(const char *entry, struct error *error)
{
    if (strlen(entry) > MAX_HEADING_SIZE || !is_made_of_heading_words(entry))
        return 0;
    return error_set(error,
                     "%s looks like a header row; put \"#\" before it, or add slots=N if it is a "
                     "host",
                     QUOTED(entry));
}

static bool is_address(const char *text)
{
    return host_is_ipv4(text) || strchr(text, ':');
}

/* Whether they belong to one series: names that differ in numbers, or addresses in the last. */
static bool are_alike(const char *left, const char *right)
{
    if (is_address(left)) {
        size_t size = (size_t)(strrchr(left, host_is_ipv4(left) ? '.' : ':') - left);
        return strncasecmp(left, right, size + 1) == 0;
    }
    for (;; left++, right++) {
        left += strspn(left, DIGITS);
        right += strspn(right, DIGITS);
        if (tolower((unsigned char)*left) != tolower((unsigned char)*right))
            return false;
        if (!*left)
            return true;
    }
}

/* As "gpu01.lan" and "gpu01-ib" do "gpu01". */
static bool extends(const char *name, const char *base)
{
    size_t size = strlen(base);
    return strncasecmp(name, base, size) == 0 && (name[size] == '.' || name[size] == '-');
}

/* Columns that describe one host, as in "gpu01 10.0.0.1". */
static int refuse_columns(const struct string_list *row, bool is_table, struct error *error)
{
    struct host_entry previous;
    struct host_entry entry = {0};
    for (size_t i = 0; i < row->count; i++) {
        previous = entry;
        if (strpbrk(row->items[i], "[]") ||
            host_entry_parse(row->items[i], &entry, &(struct error){0}) < 0 || !*previous.address)
            continue;
        const char *left = previous.address;
        const char *right = entry.address;
        if (is_address(left) != is_address(right) || extends(left, right) || extends(right, left) ||
            (is_table && !are_alike(left, right)))
            return error_set(error,
                             "%s and %s may be one host in two columns; give each host a line, "
                             "with only its name or its address",
                             QUOTED(left), QUOTED(right));
    }
    return 0;
}

static int read_line(struct reading *reading, char *line, struct error *error)
{
    AUTO(string_list) words = {0};
    AUTO(string_list) row = {0};
    AUTO(string_list) hosts = {0};
    int slots = 0;
    line[strcspn(line, "#")] = '\0';
    close_up_assignments(line);
    text_split(line, BLANKS, &words);
    for (size_t i = 0; i < words.count; i++) {
        char *word = words.items[i];
        if (strchr(word, '=')) {
            if (read_assignment(word, &slots, error) < 0)
                return -1;
        } else {
            text_split(word, strchr(word, '[') ? "" : ",", &row);
        }
    }
    for (size_t i = 0; i < row.count; i++)
        if ((!slots && refuse_heading(row.items[i], error) < 0) ||
            hostlist_expand(row.items[i], &hosts, error) < 0)
            return -1;
    if (slots && !hosts.count)
        return error_set(error, "the line names no host; write HOST slots=%d", slots);
    if (refuse_bare_ranges(line, !reading->is_table && hosts.count == 1, error) < 0 ||
        refuse_columns(&row, reading->is_table, error) < 0)
        return -1;
    for (size_t i = 0; i < hosts.count; i++)
        if (add_host(reading, hosts.items[i], slots, error) < 0)
            return -1;
    return 0;
}

static size_t count_rows(const char *text)
{
    size_t rows = 0;
    for (; *(text += strspn(text, BLANKS "\n")); text += strcspn(text, "\n"))
        rows += *text != '#';
    return rows;
}

static int read_text(char *text, struct hostfile *hostfile, struct error *error)
{
    struct reading reading = {
        .hostfile = hostfile, .seen.ignores_case = true, .is_table = count_rows(text) > 1};
    int result = 0;
    while (text && result == 0) {
        reading.line++;
        result = read_line(&reading, strsep(&text, "\n"), error);
    }
    name_table_release(&reading.seen, NULL);
    return result < 0 ? error_locate(error, reading.line) : 0;
}

int hostfile_read(const char *path, struct hostfile *hostfile, struct error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(error, "%s: cannot read the host list", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s: the host list must be a plain file", path);
    AUTO(buffer) contents = {0};
    if (file_read(path, MAX_HOSTFILE_SIZE, &contents, error) < 0)
        return -1;
    AUTO_FREE char *text = encoding_decode(buffer_text(&contents), contents.size, error);
    if (!text || read_text(text, hostfile, error) < 0)
        return error_set(error, "%s:%s", path, error->text);
    return hostfile->count ? 0 : error_set(error, "%s: the file names no host", path);
}

void hostfile_release(struct hostfile *hostfile)
{
    for (size_t i = 0; i < hostfile->count; i++)
        free(hostfile->entries[i].text);
    free(hostfile->entries);
    *hostfile = (struct hostfile){0};
}
