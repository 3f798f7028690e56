#include "openssh_command.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../route/bastion.h"
#include "../settings/patterns.h"
#include "base/memory_file.h"
#include "common/text.h"
#include "transport/ssh.h"

enum {
    ALIVE_COUNT = 4
};

/* The command line outranks ssh_config, so these hold whatever the user's file says. */
static const char *const fixed_options[] = {
    "AddKeysToAgent=no",
    "BatchMode=no",
    "CheckHostIP=no",
    "ClearAllForwardings=yes",
    "Compression=no",
    "ConnectionAttempts=1",
    "ControlPersist=no",
    "EscapeChar=none",
    "FingerprintHash=sha256",
    "ForwardAgent=no",
    "ForwardX11=no",
    "GlobalKnownHostsFile=/dev/null",
    "HashKnownHosts=no",
    "KbdInteractiveAuthentication=yes",
    "NoHostAuthenticationForLocalhost=no",
    "PasswordAuthentication=yes",
    "PermitLocalCommand=no",
    "PubkeyAuthentication=yes",
    "RemoteCommand=none",
    "RequestTTY=no",
    "Tunnel=no",
    "UpdateHostKeys=no",
    "VisualHostKey=no",
};

static void add_path_option(struct openssh_command *command, const char *name, const char *path)
{
    struct buffer option = {0};
    buffer_printf(&option, "-o%s=", name);
    ssh_config_quote(&option, path, true);
    string_list_adopt(&command->arguments, buffer_take(&option));
}

/* Returns the file's descriptor, or -1 with errno. */
static int add_file_option(struct openssh_command *command, const char *name, const char *text)
{
    int fd = memory_file_create(text, strlen(text));
    if (fd >= 0) {
        *APPEND(command->files, command->file_count) = fd;
        AUTO_FREE char *path = descriptor_path(fd);
        add_path_option(command, name, path);
    }
    return fd;
}

/* A public key stands for the agent's private one. All runs share its file. */
static int add_agent_key(struct openssh_command *command, struct ssh_client *client,
                         const struct public_key *key)
{
    AUTO_FREE char *text = public_key_text(key);
    int *fd = name_table_get(&client->public_key_files, text);
    if (!fd) {
        int made = memory_file_create(text, strlen(text));
        if (made < 0)
            return -1;
        fd = xcalloc(1, sizeof(*fd));
        *fd = made;
        name_table_put(&client->public_key_files, text, fd);
    }
    AUTO_FREE char *path = descriptor_path(*fd);
    add_path_option(command, "IdentityFile", path);
    return 0;
}

static int add_key(struct openssh_command *command, struct ssh_client *client,
                   const struct credential *key)
{
    if (key->certificate_path)
        add_path_option(command, "CertificateFile", key->certificate_path);
    if (key->file && key->file->needs_copy)
        return add_file_option(command, "IdentityFile", key->file->text.data);
    if (key->file) {
        add_path_option(command, "IdentityFile", key->file->path);
        return 0;
    }
    return add_agent_key(command, client, key->public);
}

/* ssh offers a run's keys in an order of its own: the agent's first. */
static size_t key_limit(const struct ssh_stream *stream, const struct credential *first)
{
    const struct credentials *credentials = &stream->credentials;
    if (!first || credential_is_installed(stream, first) || credentials->has_low_attempt_limit)
        return 1;
    if (credentials_can_use_password(credentials) || stream->server == SERVER_LENIENT)
        return FEW_KEYS;
    /* Giving up costs as much as being cut off, so every attempt is used. */
    return first < credentials->keys + credentials->named_count ? DEFAULT_ATTEMPT_LIMIT : KEY_LIMIT;
}

static int add_keys(struct openssh_command *command, struct ssh_stream *stream)
{
    struct credentials *credentials = &stream->credentials;
    struct credential *key = credentials_next_key(credentials);
    size_t limit = key_limit(stream, key);
    for (; key && command->key_count < limit; key = credentials_next_key(credentials)) {
        if (add_key(command, stream->client, key) < 0)
            return -1;
        key->is_spent = true;
        command->keys[command->key_count++] = key;
    }
    /* Without any, ssh would fall back on its default files. */
    string_list_add(&command->arguments, "-oIdentityFile=none");
    const char *agent = stream->settings.agent_socket;
    size_t agent_key_count = 0;
    if (stream->key_agent)
        key_agent_keys(stream->key_agent, &agent_key_count);
    add_path_option(command, "IdentityAgent", agent && agent_key_count ? agent : "none");
    if (agent_key_count)
        string_list_add(&command->arguments, "-oIdentitiesOnly=yes");
    return 0;
}

static int add_credentials(struct openssh_command *command, struct ssh_stream *stream)
{
    const struct credentials *credentials = &stream->credentials;
    /* A last run with the password alone serves a host that hangs up before it gets that far. */
    bool offers_keys = credentials_next_key(credentials) || !credentials->has_low_attempt_limit;
    if (add_keys(command, stream) < 0)
        return -1;
    bool has_person = stream->control_path && terminal_is_available();
    bool has_password = credentials->password && !credentials->password_is_spent;
    bool keys_are_left = credentials_next_key(credentials);
    /* A run that is given up is penalised, so a password does not wait for the other keys. */
    bool offers_password = has_password ? !keys_are_left || command->key_count == FEW_KEYS
                                        : !keys_are_left && has_person;
    /* Where there is no password, a person can still answer a second factor. */
    bool may_ask = (!keys_are_left || command->key_count > FEW_KEYS) && terminal_is_available();
    string_list_addf(&command->arguments,
                     "-oPreferredAuthentications=gssapi-with-mic,hostbased%s%s%s",
                     offers_keys ? ",publickey" : "", offers_password ? ",password" : "",
                     offers_password || may_ask ? ",keyboard-interactive" : "");
    string_list_addf(&command->arguments, "-oNumberOfPasswordPrompts=%d", has_person ? 3 : 1);
    return 0;
}

/* ssh sees only what our own reader found, so it cannot write to the user's files. */
static int add_known_hosts(struct openssh_command *command, const struct ssh_stream *stream)
{
    AUTO(buffer) known = {0};
    trust_export(&stream->trust, &known);
    command->known_hosts_size = known.size;
    command->known_hosts_fd = add_file_option(command, "UserKnownHostsFile", buffer_text(&known));
    string_list_addf(&command->arguments, "-oStrictHostKeyChecking=%s",
                     stream->settings.strict_host_keys ? "yes" : "accept-new");
    return command->known_hosts_fd;
}

static void add_route(struct openssh_command *command, const struct ssh_stream *stream)
{
    struct string_list *arguments = &command->arguments;
    if (stream->greeting) {
        AUTO_FREE char *folder = own_process_folder();
        string_list_addf(arguments, "-oProxyCommand=%s/exe", folder);
        string_list_add(arguments, "-oProxyUseFdpass=yes");
    } else if (stream->settings.jump) {
        /* "false" keeps it from connecting by itself when the master has gone. */
        AUTO(buffer) program = {0};
        shell_quote(&program, stream->client->ssh_program);
        string_list_addf(arguments,
                         "-oProxyCommand=%s -F /dev/null -oProxyCommand=false -S '%s' "
                         "-W '[%%h]:%%p' jump-host",
                         program.data, bastion_control_path(stream->bastion));
    } else if (stream->base.target.jump) {
        string_list_add(arguments, "-oProxyCommand=none");
    }
    string_list_addf(arguments, "-oControlMaster=%s", stream->control_path ? "yes" : "no");
    add_path_option(command, "ControlPath", stream->control_path ? stream->control_path : "none");
    if (stream->control_path)
        string_list_add(arguments, "-N");
}

static void add_tuning(struct string_list *arguments, const struct ssh_stream *stream)
{
    /* The default exchange costs three times the CPU, which adds up over many hosts. */
    const char *allowed = stream->settings.key_exchanges;
    if (!allowed)
        string_list_add(arguments, "-oKexAlgorithms=^curve25519-sha256");
    else if (comma_list_contains(allowed, "curve25519-sha256"))
        string_list_addf(arguments, "-oKexAlgorithms=curve25519-sha256,%s", allowed);
    string_list_addf(arguments, "-oServerAliveInterval=%.0f",
                     stream_ack_timeout_seconds(stream) / ALIVE_COUNT);
    string_list_addf(arguments, "-oServerAliveCountMax=%d", ALIVE_COUNT);
}

int openssh_command_build(struct openssh_command *command, struct ssh_stream *stream, int log_fd,
                          struct error *error)
{
    struct string_list *arguments = &command->arguments;
    user_config_begin_command(stream->client->config, &stream->base.target, arguments);
    string_list_add(arguments, "-E");
    string_list_adopt(arguments, descriptor_path(log_fd));
    for (size_t i = 0; i < COUNT_OF(fixed_options); i++)
        string_list_addf(arguments, "-o%s", fixed_options[i]);
    string_list_addf(arguments, "-oLogLevel=DEBUG%d", stream->is_first_login ? 2 : 1);
    add_tuning(arguments, stream);
    add_route(command, stream);
    /* After -N, which a second session type must not precede. */
    for (size_t i = 0; i < stream->settings.overrides.count; i++)
        string_list_addf(arguments, "-o%s", stream->settings.overrides.items[i]);
    if (add_known_hosts(command, stream) < 0 || add_credentials(command, stream) < 0)
        return error_errno(error, "cannot start ssh");
    string_list_add(arguments, "--");
    string_list_add(arguments, stream->base.target.address);
    if (stream->base.command)
        string_list_add(arguments, stream->base.command);
    return 0;
}

bool openssh_command_new_host_key(const struct openssh_command *command, struct public_key *key)
{
    AUTO(buffer) added = {0};
    memory_file_read(command->known_hosts_fd, command->known_hosts_size, &added);
    const char *after_name = strchr(buffer_text(&added), ' ');
    return after_name && public_key_from_text(key, after_name);
}

void openssh_command_release(struct openssh_command *command)
{
    for (size_t i = 0; i < command->file_count; i++)
        close(command->files[i]);
    free(command->files);
    string_list_release(&command->arguments);
    *command = (struct openssh_command){.known_hosts_fd = -1};
}
