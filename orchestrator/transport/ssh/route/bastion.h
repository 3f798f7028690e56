/*
 * Jump hosts. The system's ssh holds one connection to each, as a ControlMaster, and every host
 * behind it gets a tunnel through that. The connection is itself a stream, so its key is verified
 * like any other, and it can have a jump host of its own. One that has fallen silent is replaced
 * for hosts that log in again, and stays open for those that still use it.
 */
#pragma once

#include "../client.h"

/* True once the stream's jump host is up. Otherwise the stream will be woken, or has ended. */
bool bastion_await(struct ssh_stream *stream);

/* Both do nothing for a stream without a jump host. */
void bastion_note_heard(const struct ssh_stream *stream);
void bastion_leave(struct ssh_stream *stream);

const char *bastion_control_path(const struct bastion *bastion);

/* Returns a socket that leads to the stream's host, or ends the stream and returns -1. */
int bastion_open_tunnel(struct ssh_stream *stream);

/* After that socket has closed: whether the jump host had reached the host. */
bool bastion_tunnel_was_opened(const struct ssh_stream *stream);

void bastions_destroy(struct ssh_client *client);

/* The last in a list of jump hosts, as ssh -J takes it. One from ssh_config is unchecked. */
struct jump_hop {
    char *address;
    char *user;    /* or NULL */
    int port;      /* or 0 */
    char *earlier; /* the hops before it, or NULL */
};

/* Release `hop` whatever the result. */
bool jump_hop_parse(struct jump_hop *hop, const char *jump);
void jump_hop_release(struct jump_hop *hop);
