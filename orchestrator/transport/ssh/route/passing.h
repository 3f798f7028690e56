/* Descriptors that are sent over a Unix socket, each with one byte, as OpenSSH sends them. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

/* `to` is NULL on a connected socket. Returns -1 with errno. */
int descriptor_send(int socket_fd, int fd, struct sockaddr_un *to, socklen_t to_size);

/* Waits for one. Returns -1 if something else came. */
int descriptor_receive(int socket_fd);
