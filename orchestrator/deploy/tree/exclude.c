#include "exclude.h"

#include <fnmatch.h>
#include <string.h>

#include "common/files.h"
#include "common/text.h"

bool is_private_name(const char *name)
{
    static const char *const names[] = {".git", ".env",   ".envrc",          ".ssh",
                                        ".aws", ".netrc", ".git-credentials"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return text_starts_with(name, ".env.");
}

static bool matches(const char *pattern, const char *path, bool is_folder)
{
    bool wants_folder = text_ends_with(pattern, "/");
    AUTO_FREE char *glob = xstrndup(pattern, strlen(pattern) - wants_folder);
    if (wants_folder && !is_folder)
        return false;
    if (!strchr(glob, '/'))
        return fnmatch(glob, path_name(path), 0) == 0;

    /* Step by step, going back to the last `**` after a mismatch. */
    AUTO(string_list) steps = {0};
    AUTO(string_list) names = {0};
    text_split(text_starts_with(glob, "./") ? glob + 2 : glob, "/", &steps);
    text_split(path, "/", &names);
    size_t step = 0;
    size_t after_stars = 0;
    size_t covered = 0;
    for (size_t name = 0; name < names.count;) {
        if (step < steps.count && strcmp(steps.items[step], "**") == 0) {
            after_stars = ++step;
            covered = name;
        } else if (step < steps.count && fnmatch(steps.items[step], names.items[name], 0) == 0) {
            step++;
            name++;
        } else if (after_stars) {
            step = after_stars;
            name = ++covered;
        } else {
            return false;
        }
    }
    return step == steps.count;
}

bool is_excluded(const struct string_list *patterns, const char *path, bool is_folder,
                 bool by_default)
{
    for (size_t i = patterns->count; i-- > 0;) {
        bool asks = *patterns->items[i] == '!';
        if (matches(patterns->items[i] + asks, path, is_folder))
            return !asks;
    }
    return by_default;
}
