/*
 * Runs a command on hosts through the ssh module alone:
 *
 *   ssh-run [OPTION...] COMMAND [USER@]HOST...
 *
 * When a host's stream ends it prints the output as "HOST: LINE" and "HOST (stderr): LINE", and a
 * failure as "HOST KIND: CAUSE => FIX". The password comes from SSH_RUN_PASSWORD. The exit
 * status is 3 if a host failed.
 */
#include <getopt.h>
#include <openssl/evp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <uv.h>

#include "common/files.h"
#include "common/text.h"
#include "transport/ssh.h"

enum {
    BACKLOG_LIMIT = 1 << 20,
    INPUT_LIMIT = 1 << 30
};

struct host {
    struct run *run;
    const char *name;
    struct stream *stream;
    struct buffer output;
    struct buffer diagnostics;
    EVP_MD_CTX *digest;
    size_t input_sent;
};

struct run {
    struct transport_options common;
    struct ssh_options options;
    struct stream_target target;
    struct buffer input; /* sent to every host */
    int prints_digest;   /* the SHA-256 of the output, in its place */
    int prints_host_key;
    int only_describes;
    int closes_when_open; /* all streams, once all are open */
    long turn_limit;      /* of the loop, after which all streams are closed; or 0 */
    struct host *hosts;
    size_t host_count;
    size_t open_count;
    int status;
};

static void print_lines(const char *host, const char *label, const struct buffer *text)
{
    struct string_list lines = {0};
    text_split(buffer_text(text), "\n", &lines);
    for (size_t i = 0; i < lines.count; i++)
        printf("%s%s: %s\n", host, label, lines.items[i]);
    string_list_release(&lines);
}

static void print_log(const char *host, const char *message)
{
    printf("%s (log): %s\n", host, message);
}

static void send_input(void *context)
{
    struct host *host = context;
    const struct buffer *input = &host->run->input;
    size_t size = input->size - host->input_sent;
    size = size < BACKLOG_LIMIT ? size : BACKLOG_LIMIT;
    stream_write(host->stream, buffer_text(input) + host->input_sent, size);
    host->input_sent += size;
}

static void close_all(struct run *run)
{
    for (size_t i = 0; i < run->host_count; i++)
        stream_close(run->hosts[i].stream);
}

static void on_opened(void *context, const struct stream_login *login)
{
    struct host *host = context;
    struct run *run = host->run;
    const char *key = login->host_key;
    if (run->prints_host_key)
        printf("%s (key): %s\n", host->name, key ? key : "none");
    if (login->cluster_key_was_refused)
        printf("%s refused the cluster's key\n", host->name);
    send_input(host);
    if (run->closes_when_open && ++run->open_count == run->host_count) {
        printf("%zu open\n", run->open_count);
        close_all(run);
    }
}

static void on_output(void *context, const char *data, size_t size)
{
    struct host *host = context;
    if (host->digest)
        EVP_DigestUpdate(host->digest, data, size);
    else
        buffer_append(&host->output, data, size);
}

static void on_diagnostics(void *context, const char *data, size_t size)
{
    struct host *host = context;
    buffer_append(&host->diagnostics, data, size);
}

static void on_ended(void *context, enum stream_ending ending, const char *cause, const char *fix)
{
    static const char *const kinds[] = {
        [STREAM_UNREACHABLE] = "unreachable",
        [STREAM_AUTH_FAILED] = "auth-failed",
        [STREAM_HOST_KEY_REFUSED] = "key-refused",
        [STREAM_LOST] = "lost",
    };
    struct host *host = context;
    host->stream = NULL;
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned digest_size = 0;
    if (host->digest)
        EVP_DigestFinal(host->digest, digest, &digest_size);
    for (unsigned i = 0; i < digest_size; i++)
        buffer_printf(&host->output, "%02x", digest[i]);
    print_lines(host->name, "", &host->output);
    print_lines(host->name, " (stderr)", &host->diagnostics);
    if (ending != STREAM_ENDED) {
        printf("%s %s: %s => %s\n", host->name, kinds[ending], cause, fix);
        host->run->status = 3;
    }
}

static void describe(const struct run *run, const struct stream_target *target)
{
    struct error error;
    struct ssh_describer *describer =
        ssh_describer_create(run->options.ignore_user_setup, run->common.timeout_seconds, &error);
    if (!describer)
        abort();
    char *user;
    int port;
    ssh_describe(describer, target, &user, &port);
    printf("%s: %s %d\n", target->name, user, port);
    free(user);
    ssh_describer_destroy(describer);
}

static void start_host(struct run *run, struct transport *transport, const char *command,
                       struct host *host)
{
    static const struct stream_events events = {on_opened, on_output, on_diagnostics, send_input,
                                                on_ended};
    const char *at = strchr(host->name, '@');
    char *user = at ? xstrndup(host->name, (size_t)(at - host->name)) : NULL;
    struct stream_target target = run->target;
    target.name = host->name;
    target.address = at ? at + 1 : host->name;
    target.user = user ? user : target.user;
    if (run->prints_digest) {
        host->digest = EVP_MD_CTX_new();
        EVP_DigestInit(host->digest, EVP_sha256());
    }
    if (run->only_describes)
        describe(run, &target);
    else
        host->stream = stream_open(transport, &target, command, &events, host);
    free(user);
}

static int parse_options(struct run *run, int argc, char **argv, struct error *error)
{
    const struct option names[] = {
        {"close-after-turns", required_argument, NULL, 'T'},
        {"cluster-key", required_argument, NULL, 'c'},
        {"has-cluster-key", no_argument, NULL, 'C'},
        {"identity", required_argument, NULL, 'i'},
        {"ignore-user-setup", no_argument, NULL, 'U'},
        {"input", required_argument, NULL, 'I'},
        {"jump", required_argument, NULL, 'J'},
        {"known-hosts", required_argument, NULL, 'k'},
        {"no-record", no_argument, NULL, 'n'},
        {"port", required_argument, NULL, 'p'},
        {"strict", no_argument, NULL, 's'},
        {"timeout", required_argument, NULL, 't'},
        {"user", required_argument, NULL, 'l'},
        {"verbose", no_argument, NULL, 'v'},
        {"close-when-open", no_argument, &run->closes_when_open, 1},
        {"describe", no_argument, &run->only_describes, 1},
        {"digest", no_argument, &run->prints_digest, 1},
        {"host-key", no_argument, &run->prints_host_key, 1},
        {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "+v", names, NULL)) != -1;) {
        switch (letter) {
        case 'T':
            run->turn_limit = strtol(optarg, NULL, 10);
            break;
        case 'c':
            run->options.cluster_key = optarg;
            break;
        case 'C':
            run->target.has_cluster_key = true;
            break;
        case 'i':
            run->target.identity = optarg;
            break;
        case 'U':
            run->options.ignore_user_setup = true;
            break;
        case 'I':
            if (file_read(optarg, INPUT_LIMIT, &run->input, error) < 0)
                return -1;
            break;
        case 'J':
            run->target.jump = optarg;
            break;
        case 'k':
            run->options.known_hosts = optarg;
            break;
        case 'n':
            run->options.record_new_keys = false;
            break;
        case 'p':
            run->target.port = (int)strtol(optarg, NULL, 10);
            break;
        case 's':
            run->options.strict_host_keys = true;
            break;
        case 't':
            run->common.timeout_seconds = strtod(optarg, NULL);
            break;
        case 'l':
            run->target.user = optarg;
            break;
        case 'v':
            run->common.log = print_log;
            break;
        case '?':
            return error_set(error, "unknown option");
        default:
            break;
        }
    }
    return argc - optind < 2 ? error_set(error, "a command and a host are required") : 0;
}

static int run_on_hosts(struct run *run, char **words, size_t word_count, struct error *error)
{
    uv_loop_t *loop = run->common.loop = uv_default_loop();
    struct transport *transport = ssh_transport_create(&run->common, &run->options, error);
    if (!transport)
        return -1;
    run->host_count = word_count - 1;
    run->hosts = xcalloc(run->host_count, sizeof(*run->hosts));
    for (size_t i = 0; i < run->host_count; i++) {
        run->hosts[i] = (struct host){.run = run, .name = words[i + 1]};
        start_host(run, transport, words[0], &run->hosts[i]);
    }
    for (long turn = 0; turn < run->turn_limit; turn++)
        uv_run(loop, UV_RUN_ONCE);
    if (run->turn_limit)
        close_all(run);
    uv_run(loop, UV_RUN_DEFAULT);
    transport_destroy(transport);
    uv_run(loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < run->host_count; i++) {
        buffer_release(&run->hosts[i].output);
        buffer_release(&run->hosts[i].diagnostics);
        EVP_MD_CTX_free(run->hosts[i].digest);
    }
    free(run->hosts);
    return uv_loop_close(loop) < 0 ? error_set(error, "a handle was left open") : 0;
}

int main(int argc, char **argv)
{
    if (ssh_answer_askpass(argc, argv))
        return 0;
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    struct run run = {
        .common.timeout_seconds = 30,
        .options = {.record_new_keys = true, .password = getenv("SSH_RUN_PASSWORD")},
    };
    struct error error;
    if (parse_options(&run, argc, argv, &error) < 0 ||
        run_on_hosts(&run, argv + optind, (size_t)(argc - optind), &error) < 0) {
        fprintf(stderr, "ssh-run: %s\n", error.text);
        run.status = 2;
    }
    buffer_release(&run.input);
    return run.status;
}
