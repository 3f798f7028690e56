#include "settings.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/text.h"
#include "patterns.h"

/* The inputs, while settings are being made of them. */
struct source {
    const struct stream_target *target;
    const struct local_user *local;
    struct string_list lines;
    struct settings *settings;
};

void local_user_init(struct local_user *local, bool ignores_setup)
{
    const struct passwd *account = getpwuid(getuid());
    const char *name = account ? account->pw_name : getenv("USER");
    const char *home = getenv("HOME");
    local->name = xstrdup(name ? name : "root");
    local->account_home = xstrdup(account ? account->pw_dir : "/");
    local->home = xstrdup(home && *home ? home : local->account_home);
    local->ignores_setup = ignores_setup;
}

void local_user_release(struct local_user *local)
{
    free(local->name);
    free(local->home);
    free(local->account_home);
}

static const char *value_in(const char *line, const char *keyword)
{
    size_t size = strlen(keyword);
    return strncmp(line, keyword, size) == 0 && line[size] == ' ' ? line + size + 1 : NULL;
}

static const char *value_or(const struct source *source, const char *keyword, const char *fallback)
{
    for (size_t i = 0; i < source->lines.count; i++) {
        const char *value = value_in(source->lines.items[i], keyword);
        if (value)
            return value;
    }
    return fallback;
}

static bool is_on(const char *value)
{
    return value && !comma_list_contains("no,false,none", value);
}

static void append_token(struct buffer *out, const struct source *source, char letter)
{
    const struct settings *settings = source->settings;
    char machine[256] = "";
    switch (letter) {
    case 'd':
        buffer_append_text(out, source->local->home);
        break;
    case 'h':
        buffer_append_text(out, settings->host_name);
        break;
    case 'i':
        buffer_printf(out, "%u", getuid());
        break;
    case 'k':
        buffer_append_text(out, value_or(source, "hostkeyalias", source->target->address));
        break;
    case 'L':
    case 'l':
        gethostname(machine, sizeof(machine) - 1);
        buffer_append(out, machine, strcspn(machine, letter == 'L' ? "." : ""));
        break;
    case 'n':
        buffer_append_text(out, source->target->address);
        break;
    case 'p':
        buffer_printf(out, "%d", settings->port);
        break;
    case 'r':
        buffer_append_text(out, settings->user);
        break;
    case 'u':
        buffer_append_text(out, source->local->name);
        break;
    default:
        buffer_append_char(out, letter);
    }
}

/* Replaces a leading ~, ssh_config's % tokens and ${VARIABLE}. */
static char *expand(const struct source *source, const char *text)
{
    struct buffer out = {0};
    if (text_starts_with(text, "~/")) {
        buffer_append_text(&out, source->local->home);
        text++;
    }
    for (; *text; text++) {
        if (text[0] == '%' && text[1]) {
            append_token(&out, source, *++text);
        } else if (text_starts_with(text, "${") && strchr(text, '}')) {
            AUTO_FREE char *name = xstrndup(text + 2, strcspn(text + 2, "}"));
            const char *value = getenv(name);
            buffer_append_text(&out, value ? value : "");
            text += 2 + strlen(name);
        } else {
            buffer_append_char(&out, *text);
        }
    }
    return buffer_take(&out);
}

/* ssh -G prints some paths with ~ already replaced, by the home in passwd rather than $HOME. */
static char *expand_path(const struct source *source, const char *path)
{
    const struct local_user *local = source->local;
    const char *rest =
        text_starts_with(path, local->account_home) ? path + strlen(local->account_home) : "";
    return text_starts_with(rest, "/.ssh/") ? xformat("%s%s", local->home, rest)
                                            : expand(source, path);
}

static void add_each(const struct source *source, const char *keyword, struct string_list *paths)
{
    for (size_t i = 0; i < source->lines.count; i++) {
        const char *value = value_in(source->lines.items[i], keyword);
        if (is_on(value))
            string_list_adopt(paths, expand(source, value));
    }
}

/* The paths come unquoted, so a space parts two only where the second has a path's beginning. */
static void add_known_hosts_files(const struct source *source, const char *paths)
{
    while (is_on(paths) && *paths) {
        size_t size = 0;
        while (paths[size] && !(paths[size] == ' ' && strchr("/~%", paths[size + 1])))
            size++;
        AUTO_FREE char *path = xstrndup(paths, size);
        string_list_adopt(&source->settings->known_hosts_files, expand_path(source, path));
        paths += size + (paths[size] != '\0');
    }
}

static void read_user_files(const struct source *source)
{
    static const char *const default_keys[] = {
        "id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk",
    };
    struct settings *settings = source->settings;
    add_each(source, "identityfile", &settings->identity_files);
    /* `ssh -G` prints its defaults as if they had been named. */
    settings->names_identity_files =
        settings->identity_files.count &&
        !string_list_contains(&source->lines, "identityfile ~/.ssh/id_ecdsa_sk");
    add_each(source, "certificatefile", &settings->certificate_files);
    for (size_t i = 0; i < COUNT_OF(default_keys) && source->lines.count == 0; i++)
        string_list_addf(&settings->identity_files, "%s/.ssh/%s", source->local->home,
                         default_keys[i]);

    add_known_hosts_files(
        source, value_or(source, "userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2"));
    add_known_hosts_files(source, value_or(source, "globalknownhostsfile",
                                           "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"));

    const char *agent = value_or(source, "identityagent", "SSH_AUTH_SOCK");
    if (strcmp(agent, "SSH_AUTH_SOCK") == 0)
        settings->agent_socket = xstrdup_optional(getenv(agent));
    else if (agent[0] == '$' && agent[1] != '{')
        settings->agent_socket = xstrdup_optional(getenv(agent + 1));
    else if (is_on(agent))
        settings->agent_socket = expand_path(source, agent);
}

static const char *find_foreign_option(const struct source *source)
{
    static const char *const options[] = {
        "ProxyCommand", "PKCS11Provider", "KnownHostsCommand", "RevokedHostKeys",
        "BindAddress",  "BindInterface",  "VerifyHostKeyDNS",
    };
    /* A target's own jump replaces the first. */
    for (size_t i = source->target->jump ? 1 : 0; i < COUNT_OF(options); i++) {
        AUTO_FREE char *keyword = lower_case_copy(options[i]);
        if (is_on(value_or(source, keyword, NULL)))
            return options[i];
    }
    return NULL;
}

static void read_connection_options(const struct source *source)
{
    struct settings *settings = source->settings;
    const char *jump = source->target->jump;
    if (!jump)
        jump = value_or(source, "proxyjump", NULL);
    if (jump && strcmp(jump, "none") != 0)
        settings->jump = source->target->jump ? xstrdup(jump) : expand(source, jump);
    const char *family = value_or(source, "addressfamily", "any");
    if (strcmp(family, "any") != 0)
        settings->address_family = strcmp(family, "inet") == 0 ? AF_INET : AF_INET6;
    settings->host_key_alias = xstrdup_optional(value_or(source, "hostkeyalias", NULL));
    settings->identities_only = is_on(value_or(source, "identitiesonly", NULL));
    settings->strict_host_keys =
        comma_list_contains("true,yes", value_or(source, "stricthostkeychecking", "ask"));
    settings->key_exchanges = xstrdup_optional(value_or(source, "kexalgorithms", NULL));
    settings->ciphers = xstrdup_optional(value_or(source, "ciphers", NULL));
    settings->macs = xstrdup_optional(value_or(source, "macs", NULL));
    settings->host_key_algorithms = xstrdup_optional(value_or(source, "hostkeyalgorithms", NULL));
    settings->foreign_option = find_foreign_option(source);
    if (is_on(value_or(source, "forkafterauthentication", NULL)))
        string_list_add(&settings->overrides, "ForkAfterAuthentication=no");
    if (is_on(value_or(source, "stdinnull", NULL)))
        string_list_add(&settings->overrides, "StdinNull=no");
    if (strcmp(value_or(source, "sessiontype", "default"), "default") != 0)
        string_list_add(&settings->overrides, "SessionType=default");
}

void settings_init(struct settings *settings, const struct stream_target *target,
                   const struct local_user *local, const char *dump, bool is_shared)
{
    struct source source = {.target = target, .local = local, .settings = settings};
    text_split(dump, "\r\n", &source.lines);
    uint64_t port = SSH_DEFAULT_PORT;
    text_to_number(value_or(&source, "port", ""), UINT16_MAX, &port);
    const char *address = target->address;
    *settings = (struct settings){
        .host_name = xstrdup(is_shared ? address : value_or(&source, "hostname", address)),
        .user = xstrdup(target->user ? target->user : value_or(&source, "user", local->name)),
        .port = target->port ? target->port : (int)port,
    };
    read_connection_options(&source);
    if (!local->ignores_setup)
        read_user_files(&source);
    string_list_release(&source.lines);
}

void settings_release(struct settings *settings)
{
    free(settings->host_name);
    free(settings->user);
    free(settings->jump);
    free(settings->host_key_alias);
    free(settings->agent_socket);
    string_list_release(&settings->identity_files);
    string_list_release(&settings->certificate_files);
    string_list_release(&settings->known_hosts_files);
    free(settings->key_exchanges);
    free(settings->ciphers);
    free(settings->macs);
    free(settings->host_key_algorithms);
    string_list_release(&settings->overrides);
    *settings = (struct settings){0};
}
