/* Endings that both backends share, so that they are worded alike. Each ends the stream. */
#pragma once

#include "client.h"

void fail_to_connect(struct ssh_stream *stream, int error_number);
void fail_to_resolve(struct ssh_stream *stream, const char *cause);
void fail_on_controller(struct ssh_stream *stream, const char *cause);
void fail_timed_out(struct ssh_stream *stream);
void fail_not_ssh(struct ssh_stream *stream, const char *greeting);
void fail_hung_up(struct ssh_stream *stream);
void fail_behind_jump_host(struct ssh_stream *stream);
void fail_host_key(struct ssh_stream *stream, enum key_trust standing);

/* Every credential is spent. */
void fail_login(struct ssh_stream *stream);

/* The host wants an answer that only a person has. */
void fail_question(struct ssh_stream *stream, const char *question);
void fail_expired_password(struct ssh_stream *stream);
void fail_command_refused(struct ssh_stream *stream);
void fail_lost(struct ssh_stream *stream, const char *detail);
