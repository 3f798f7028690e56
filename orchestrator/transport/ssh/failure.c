#include "failure.h"

#include <errno.h>
#include <string.h>

#include "remarks.h"

static const char check_reachable[] =
    "check that the host is up and that no firewall is in the way; a host behind a bastion needs "
    "[ssh] jump";
static const char check_port[] = "check that sshd is running there, and [ssh] port";

void fail_to_connect(struct ssh_stream *stream, int error_number)
{
    int port = stream->settings.port;
    if (error_number == ECONNREFUSED)
        stream_end(&stream->base, STREAM_UNREACHABLE, check_port, "port %d refused the connection",
                   port);
    else if (error_number == EMFILE || error_number == ENFILE)
        fail_on_controller(stream, "cannot connect: the controller has too many open files");
    else
        stream_end(&stream->base, STREAM_UNREACHABLE, check_reachable,
                   "cannot connect to port %d: %s", port, strerror(error_number));
}

void fail_to_resolve(struct ssh_stream *stream, const char *cause)
{
    stream_end(&stream->base, STREAM_UNREACHABLE,
               "check its spelling and the controller's DNS, or give the host's address", "%s",
               cause);
}

void fail_on_controller(struct ssh_stream *stream, const char *cause)
{
    stream_end(&stream->base, STREAM_UNREACHABLE,
               "raise the controller's hard limits on open files and processes (`ulimit -Ha`, "
               "limits.conf), or take fewer hosts at a time with --limit",
               "%s", cause);
}

void fail_timed_out(struct ssh_stream *stream)
{
    const char *fix = "check the host's load and its sshd's log, or raise [ssh] timeout";
    if (stream->stage == STAGE_LOOKUP)
        fix = "check the controller's DNS, or give the host's address";
    else if (!stream->host_key && !stream->credentials.methods)
        fix = check_reachable;
    stream_end(&stream->base, STREAM_UNREACHABLE, fix, "timed out after %g s waiting for %s",
               stream->client->base.timeout_seconds, stream->base.awaited);
}

void fail_not_ssh(struct ssh_stream *stream, const char *greeting)
{
    stream_end(&stream->base, STREAM_UNREACHABLE, check_port,
               "what answers on port %d is not an SSH server (it said \"%s\")",
               stream->settings.port, greeting);
}

void fail_hung_up(struct ssh_stream *stream)
{
    stream_end(&stream->base, STREAM_UNREACHABLE,
               "see sshd's log on the host; it may be overloaded, or blocking this address after "
               "failed logins (PerSourcePenalties), which a minute's pause usually ends",
               "the host closed the connection before the login was complete");
}

void fail_behind_jump_host(struct ssh_stream *stream)
{
    stream_end(&stream->base, STREAM_UNREACHABLE,
               "check the host's name and port as the jump host sees them, and that its sshd "
               "allows TCP forwarding; -v shows its reason",
               "the jump host %s cannot connect to port %d", stream->settings.jump,
               stream->settings.port);
}

void fail_host_key(struct ssh_stream *stream, enum key_trust standing)
{
    if (standing == TRUST_REVOKED) {
        stream_end(&stream->base, STREAM_HOST_KEY_REFUSED,
                   "give the host a new key, or remove the @revoked line if it is mistaken",
                   "the host's key is marked @revoked in a known_hosts file");
        return;
    }
    if (standing == TRUST_NEW) {
        stream_end(&stream->base, STREAM_HOST_KEY_REFUSED,
                   "log in once with ssh and compare the fingerprint, or set [ssh] host_keys = "
                   "accept-new (and no StrictHostKeyChecking in ssh_config)",
                   "the host's key is unknown, and checking is strict");
        return;
    }
    AUTO_FREE char *command = trust_forget_command(&stream->trust);
    AUTO_FREE char *fix = command
                              ? xformat("if the host was reinstalled, run: %s", command)
                              : xstrdup("log in with ssh to see which known key it contradicts");
    stream_end(&stream->base, STREAM_HOST_KEY_REFUSED, fix,
               "the host's key has changed: it was reinstalled, or another machine is answering");
}

static const char *find_locked_key_problem(const struct credentials *credentials)
{
    for (size_t i = 0; i < credentials->key_count; i++) {
        const struct credential *key = &credentials->keys[i];
        if (!key->agent_key && key->file->state == KEY_GIVEN_UP)
            return key->file->problem;
    }
    return NULL;
}

void fail_login(struct ssh_stream *stream)
{
    const struct credentials *credentials = &stream->credentials;
    const char *user = stream->settings.user;
    const char *locked = find_locked_key_problem(credentials);
    const char *identity = stream->base.target.identity;
    const struct key_file *file = identity ? keyring_load(stream->client->keyring, identity) : NULL;
    bool takes_passwords = credentials_host_takes(credentials, "password") ||
                           credentials_host_takes(credentials, "keyboard-interactive");
    if (credentials->password_is_spent)
        stream_end(&stream->base, STREAM_AUTH_FAILED,
                   "check the user, and the password in [ssh] password_env or from --ask-pass",
                   "the password for %s was refused", user);
    else if (file && file->state == KEY_MISSING)
        stream_end(&stream->base, STREAM_AUTH_FAILED, "set [ssh] identity to a private key's path",
                   "%s", file->problem);
    else if (locked)
        stream_end(&stream->base, STREAM_AUTH_FAILED, "load it into an agent with `ssh-add`", "%s",
                   locked);
    else if (credentials->cluster_key_was_refused)
        stream_end(&stream->base, STREAM_AUTH_FAILED,
                   "check the user, sshd's AuthorizedKeysFile and the modes of the home and "
                   "~/.ssh; or name a key in [ssh] identity, or give a password with [ssh] "
                   "password_env or --ask-pass",
                   "no key was accepted for %s, not even the one that a deploy installed", user);
    else if (stream->client->options.password_variable_is_unset && takes_passwords &&
             !stream->control_path)
        stream_end(
            &stream->base, STREAM_AUTH_FAILED, "export the password in it, or use --ask-pass",
            "no key was accepted for %s, and the variable that [ssh] password_env names is not set",
            user);
    else if (stream->control_path)
        stream_end(&stream->base, STREAM_AUTH_FAILED,
                   "check the user in [ssh] jump, and put its key in the agent or [ssh] identity",
                   "no key was accepted for %s", user);
    else if (!takes_passwords)
        stream_end(&stream->base, STREAM_AUTH_FAILED,
                   "check the user, and name its key in [ssh] identity",
                   "no key was accepted for %s, and the host takes no passwords", user);
    else
        stream_end(&stream->base, STREAM_AUTH_FAILED,
                   "check the user; name a key in [ssh] identity, or give a password with [ssh] "
                   "password_env or --ask-pass",
                   "no key was accepted for %s%s", user,
                   credentials->password ? "" : ", and no password was given");
}

void fail_question(struct ssh_stream *stream, const char *question)
{
    AUTO_FREE char *text = printable_copy(question, strlen(question));
    stream_end(&stream->base, STREAM_AUTH_FAILED,
               "run on a terminal with OpenSSH's ssh installed, or use a key",
               "the login asks \"%s\", and nobody can answer", text);
}

void fail_expired_password(struct ssh_stream *stream)
{
    stream_end(&stream->base, STREAM_AUTH_FAILED, "log in once with ssh to change it",
               "the password for %s has expired", stream->settings.user);
}

void fail_command_refused(struct ssh_stream *stream)
{
    stream_end(&stream->base, STREAM_UNREACHABLE, "see sshd's log on the host, and its MaxSessions",
               "the host accepted the login but would not start a command");
}

void fail_lost(struct ssh_stream *stream, const char *detail)
{
    stream_end(&stream->base, STREAM_LOST, "check that the host and the network to it are up",
               "the connection was lost: %s", detail);
}
