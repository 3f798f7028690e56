#include "config_scan.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/text.h"
#include "patterns.h"

enum {
    CONFIG_SIZE_LIMIT = 64 << 20,
    INCLUDE_DEPTH_LIMIT = 16,
    INCLUDE_COUNT_LIMIT = 10000
};

/* These have no bearing on a login, or are overridden whenever the system's ssh is used. */
static const char ignored_keywords[] =
    "addkeystoagent,batchmode,checkhostip,compression,connectionattempts,connecttimeout,"
    "controlmaster,controlpath,controlpersist,dynamicforward,escapechar,exitonforwardfailure,"
    "forwardagent,forwardx11,forwardx11timeout,forwardx11trusted,gssapiauthentication,"
    "gssapidelegatecredentials,hashknownhosts,ignoreunknown,ipqos,localcommand,localforward,"
    "loglevel,permitlocalcommand,remotecommand,remoteforward,requesttty,sendenv,"
    "serveralivecountmax,serveraliveinterval,setenv,tcpkeepalive,updatehostkeys,usekeychain,"
    "visualhostkey";

/* A Host or Match block, or the top of a file. */
struct block {
    struct string_list patterns; /* none: it may apply to any host */
    bool is_relevant;
    bool varies; /* by more than its patterns */
};

struct config_scan {
    char *home;
    struct block *blocks;
    size_t block_count;
    size_t file_count;
};

struct position {
    const char *folder;
    size_t block;
    int depth;
};

static void scan_file(struct config_scan *scan, const char *path, struct position position);

struct config_scan *config_scan_create(const char *home)
{
    struct config_scan *scan = xcalloc(1, sizeof(*scan));
    scan->home = xstrdup(home);
    return scan;
}

static void split_arguments(const char *text, struct string_list *words)
{
    for (text += strspn(text, " \t="); *text && *text != '#'; text += strspn(text, " \t")) {
        struct buffer word = {0};
        char quote = '\0';
        for (; *text && (quote || !isblank((unsigned char)*text)); text++) {
            if (*text == '\\' && text[1] && strchr("'\"\\ ", text[1]))
                buffer_append_char(&word, *++text);
            else if (*text == quote)
                quote = '\0';
            else if (!quote && (*text == '"' || *text == '\''))
                quote = *text;
            else
                buffer_append_char(&word, *text);
        }
        string_list_adopt(words, buffer_take(&word));
    }
}

static void scan_include(struct config_scan *scan, const char *name, struct position position)
{
    bool is_in_home = text_starts_with(name, "~/");
    bool needs_expansion = strpbrk(name, "%$") || (*name == '~' && !is_in_home);
    if (needs_expansion || ++position.depth > INCLUDE_DEPTH_LIMIT ||
        scan->file_count > INCLUDE_COUNT_LIMIT) {
        scan->blocks[position.block].is_relevant = true;
        scan->blocks[position.block].varies = true;
        return;
    }
    AUTO_FREE char *pattern = is_in_home     ? xformat("%s%s", scan->home, name + 1)
                              : *name == '/' ? xstrdup(name)
                                             : xformat("%s/%s", position.folder, name);
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            scan_file(scan, found.gl_pathv[i], position);
    globfree(&found);
}

static bool has_criteria(const struct string_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (!comma_list_contains("all,final", words->items[i]))
            return true;
    return false;
}

static void scan_line(struct config_scan *scan, char *line, struct position *position)
{
    line = text_trim(line);
    if (!*line || *line == '#')
        return;
    AUTO_FREE char *keyword = lower_case_copy(line);
    keyword[strcspn(keyword, " \t=")] = '\0';
    AUTO(string_list) words = {0};
    split_arguments(line + strlen(keyword), &words);
    if (comma_list_contains("host,match", keyword)) {
        position->block = scan->block_count;
        struct block *block = APPEND(scan->blocks, scan->block_count);
        if (strcmp(keyword, "host") == 0)
            string_list_extend(&block->patterns, &words);
        else
            block->varies = has_criteria(&words);
    } else if (strcmp(keyword, "include") == 0) {
        for (size_t i = 0; i < words.count; i++)
            scan_include(scan, words.items[i], *position);
    } else if (!comma_list_contains(ignored_keywords, keyword)) {
        struct block *block = &scan->blocks[position->block];
        block->is_relevant = true;
        if (strchr(line, '%') || comma_list_contains("hostname,canonicalizehostname", keyword))
            block->varies = true;
    }
}

static void scan_file(struct config_scan *scan, const char *path, struct position position)
{
    AUTO(buffer) text = {0};
    AUTO(string_list) lines = {0};
    struct error ignored;
    scan->file_count++;
    file_read(path, CONFIG_SIZE_LIMIT, &text, &ignored);
    text_split(buffer_text(&text), "\n", &lines);
    for (size_t i = 0; i < lines.count; i++)
        scan_line(scan, lines.items[i], &position);
}

void config_scan_add(struct config_scan *scan, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    struct position position = {.folder = folder, .block = scan->block_count};
    *APPEND(scan->blocks, scan->block_count) = (struct block){0};
    scan_file(scan, path, position);
}

enum config_reach config_scan_match(const struct config_scan *scan, const char *address,
                                    struct buffer *signature)
{
    bool is_relevant = false;
    bool varies = false;
    /* Whether Host lines tell letter cases apart depends on ssh's version, so ssh decides. */
    bool has_capitals = strpbrk(address, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    for (size_t i = 0; i < scan->block_count; i++) {
        const struct block *block = &scan->blocks[i];
        if (block->patterns.count && !patterns_match(&block->patterns, address))
            continue;
        is_relevant |= block->is_relevant;
        varies |= block->varies;
        buffer_printf(signature, "%zu,", i);
    }
    if (!is_relevant)
        return CONFIG_NONE;
    return varies || has_capitals ? CONFIG_OWN : CONFIG_SHARED;
}

void config_scan_destroy(struct config_scan *scan)
{
    if (!scan)
        return;
    for (size_t i = 0; i < scan->block_count; i++)
        string_list_release(&scan->blocks[i].patterns);
    free(scan->blocks);
    free(scan->home);
    free(scan);
}
