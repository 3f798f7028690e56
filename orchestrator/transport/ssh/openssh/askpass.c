#include "askpass.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "../route/passing.h"
#include "base/memory_file.h"
#include "common/files.h"
#include "transport/ssh.h"

#define SOCKET_VARIABLE "NCCL_ORCHESTRATE_ASKPASS"

enum {
    TEXT_LIMIT = 4096
};

struct question {
    pid_t asker; /* the process that ran SSH_ASKPASS */
    char text[TEXT_LIMIT];
};

struct askpass {
    struct watch *socket;
    struct sockaddr_un address;
    bool is_open; /* a question is */
    struct question question;
    struct sockaddr_un sender;
    socklen_t sender_size;
};

/* The kernel picks its name, in the abstract namespace, so there is no file to remove. */
static int open_socket(void)
{
    int on = 1;
    struct sockaddr_un any = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) < 0 ||
                    bind(fd, (struct sockaddr *)&any, sizeof(any.sun_family)) < 0))
        descriptor_close(&fd);
    return fd;
}

struct askpass *askpass_create(struct uv_loop_s *loop, loop_callback_f asked, void *context,
                               struct error *error)
{
    int fd = open_socket();
    if (fd < 0) {
        error_format_errno(error, "cannot start ssh");
        return NULL;
    }
    struct askpass *askpass = xcalloc(1, sizeof(*askpass));
    getsockname(fd, (struct sockaddr *)&askpass->address, &(socklen_t){sizeof(askpass->address)});
    askpass->socket = watch_create(loop, fd, asked, context);
    return askpass;
}

void askpass_add_variables(const struct askpass *askpass, struct string_list *variables)
{
    AUTO_FREE char *program = link_read("/proc/self/exe");
    string_list_addf(variables, "SSH_ASKPASS=%s", program ? program : "false");
    string_list_addf(variables, SOCKET_VARIABLE "=%s", askpass->address.sun_path + 1);
    string_list_add(variables, "SSH_ASKPASS_REQUIRE=force");
    /* Before version 8.4, ssh uses SSH_ASKPASS only where there seems to be a display. */
    if (!getenv("DISPLAY"))
        string_list_add(variables, "DISPLAY=none");
}

/* Anyone can send to an abstract socket, so the kernel's word on the sender decides. */
static bool receive_question(struct askpass *askpass, int ssh_id)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred))];
    } control;
    memset(&control, 0, sizeof(control));
    memset(&askpass->question, 0, sizeof(askpass->question));
    struct msghdr message = {
        .msg_name = &askpass->sender,
        .msg_namelen = sizeof(askpass->sender),
        .msg_iov = &(struct iovec){&askpass->question, sizeof(askpass->question) - 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(sizeof(struct ucred)),
    };
    if (recvmsg(watch_fd(askpass->socket), &message, 0) < 0 ||
        control.header.cmsg_type != SCM_CREDENTIALS)
        return false;
    struct ucred sender;
    memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
    askpass->sender_size = message.msg_namelen;
    return sender.uid == getuid() && getsid(sender.pid) == ssh_id;
}

const char *askpass_receive(struct askpass *askpass, int ssh_id, bool *is_direct)
{
    askpass->is_open = askpass->is_open || receive_question(askpass, ssh_id);
    watch_set(askpass->socket, !askpass->is_open, false);
    *is_direct = askpass->question.asker == ssh_id;
    return askpass->is_open ? askpass->question.text : NULL;
}

void askpass_answer(struct askpass *askpass, const char *answer)
{
    sendto(watch_fd(askpass->socket), answer, strlen(answer), MSG_NOSIGNAL,
           (struct sockaddr *)&askpass->sender, askpass->sender_size);
    askpass->is_open = false;
    watch_set(askpass->socket, true, false);
}

void askpass_answer_with_connection(struct askpass *askpass, int fd)
{
    descriptor_send(watch_fd(askpass->socket), fd, &askpass->sender, askpass->sender_size);
    askpass->is_open = false;
    watch_set(askpass->socket, true, false);
}

void askpass_destroy(struct askpass *askpass)
{
    if (askpass)
        watch_destroy(askpass->socket);
    free(askpass);
}

/* Returns where to wait for the answer, or -1. If the controller dies, its guard ends that wait. */
static int ask(const char *socket_name, const char *text)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", socket_name);
    size_t address_size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    struct question question = {.asker = getppid()};
    snprintf(question.text, sizeof(question.text), "%s", text);
    int fd = open_socket();
    if (fd >= 0 && (connect(fd, (struct sockaddr *)&address, (socklen_t)address_size) < 0 ||
                    send(fd, &question, sizeof(question), MSG_NOSIGNAL) < 0))
        descriptor_close(&fd);
    return fd;
}

static void relay_connection(const char *socket_name)
{
    AUTO_CLOSE int fd = ask(socket_name, "");
    AUTO_CLOSE int connection = fd >= 0 ? descriptor_receive(fd) : -1;
    if (connection >= 0)
        descriptor_send(STDOUT_FILENO, connection, NULL, 0);
}

static void relay_question(const char *socket_name, const char *text)
{
    char answer[TEXT_LIMIT];
    AUTO_CLOSE int fd = ask(socket_name, text);
    ssize_t size = fd >= 0 ? recv(fd, answer, sizeof(answer), 0) : -1;
    if (size > 0)
        write_all(STDOUT_FILENO, answer, (size_t)size);
    write_all(STDOUT_FILENO, "\n", 1);
}

bool ssh_answer_askpass(int argc, char **argv)
{
    const char *socket_name = getenv(SOCKET_VARIABLE);
    if (!socket_name || argc > 2)
        return false;
    if (argc < 2)
        relay_connection(socket_name);
    /* This is set for notices, and for confirmations, to which silence would mean yes. */
    else if (getenv("SSH_ASKPASS_PROMPT"))
        write_all(STDOUT_FILENO, "no\n", 3);
    else
        relay_question(socket_name, argv[1]);
    return true;
}
