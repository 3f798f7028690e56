#include "paths.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "message.h"

enum {
    MAX_PATH_SIZE = 1024
};

const char *path_after_home(const char *path)
{
    static const char *const spellings[] = {"~", "$HOME", "${HOME}"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t size = strlen(spellings[i]);
        if (text_starts_with(path, spellings[i]) && (path[size] == '/' || !path[size]))
            return path + size;
    }
    return NULL;
}

static int check_form(const struct setting *setting, struct error *error)
{
    if (strlen(setting->value) > MAX_PATH_SIZE)
        return error_at(error, setting->line, "%s is too long; the limit is %d bytes", setting->key,
                        MAX_PATH_SIZE);
    if (setting->value[0] == '~' && !path_after_home(setting->value))
        return error_at(error, setting->line,
                        "%s cannot be %s; write ~/ for the home, or an absolute path", setting->key,
                        QUOTED(setting->value));
    return 0;
}

/* Appends "/NAME" for each component of `path` but ".". */
static void append_components(struct buffer *out, const char *path)
{
    AUTO(string_list) components = {0};
    text_split(path, "/", &components);
    for (size_t i = 0; i < components.count; i++)
        if (strcmp(components.items[i], ".") != 0)
            buffer_printf(out, "/%s", components.items[i]);
}

static const char *controller_home(void)
{
    const char *home = getenv("HOME");
    if (home && *home == '/')
        return home;
    const struct passwd *account = getpwuid(getuid());
    return account ? account->pw_dir : NULL;
}

/* Leading ".." components can be cancelled, since the folder holds no links. Later ones cannot. */
static void append_relative(struct buffer *out, const char *file, const char *path)
{
    AUTO_FREE char *folder = path_parent(file);
    while (text_starts_with(path, "../") || strcmp(path, "..") == 0) {
        char *parent = path_parent(folder);
        free(folder);
        folder = parent;
        path += 2 + strspn(path + 2, "/");
    }
    append_components(out, folder);
    append_components(out, path);
}

char *path_on_controller(const struct setting *setting, const char *file, struct error *error)
{
    if (check_form(setting, error) < 0)
        return NULL;
    struct buffer path = {0};
    const char *under_home = path_after_home(setting->value);
    if (under_home) {
        const char *home = controller_home();
        if (!home) {
            (void)error_at(error, setting->line, "your home is unknown; set HOME");
            return NULL;
        }
        append_components(&path, home);
        append_components(&path, under_home);
    } else if (setting->value[0] == '/') {
        append_components(&path, setting->value);
    } else {
        append_relative(&path, file, setting->value);
    }
    if (!path.size)
        buffer_append_char(&path, '/');
    return buffer_take(&path);
}

static const char *fault_in_host_path(const char *path)
{
    if (!strchr(path, '/'))
        return "name a folder below the home or the root, such as ~/nccl or /opt/nccl";
    if (strstr(path, "/../") || text_ends_with(path, "/.."))
        return "write it without \"..\"";
    if (strpbrk(path, ":;"))
        return "a colon or a semicolon would split it in LD_LIBRARY_PATH";
    if (strchr(path, '\t'))
        return "write it without tabs";
    if (strchr(path, '$'))
        return "variables are not expanded here; ~/ is each host's home";
    return NULL;
}

char *path_on_host(const struct setting *setting, struct error *error)
{
    if (check_form(setting, error) < 0)
        return NULL;
    AUTO(buffer) path = {0};
    const char *under_home = path_after_home(setting->value);
    buffer_append_text(&path, setting->value[0] == '/' ? "" : "~");
    append_components(&path, under_home ? under_home : setting->value);
    const char *fault = fault_in_host_path(buffer_text(&path));
    if (!fault)
        return buffer_take(&path);
    (void)error_at(error, setting->line, "%s cannot be %s; %s", setting->key,
                   QUOTED(setting->value), fault);
    return NULL;
}
