/*
 * Questions from the system's ssh. It runs this program as SSH_ASKPASS, and that process passes the
 * question to the controller over a socket. No secret is ever in a file, an argument or a variable.
 * As a ProxyCommand, it fetches a connection that the controller has made in the same way.
 */
#pragma once

#include "base/event_loop.h"
#include "common/error.h"
#include "common/string_list.h"

struct askpass;

/* `asked` is called when askpass_receive may have a question. */
struct askpass *askpass_create(struct uv_loop_s *loop, loop_callback_f asked, void *context,
                               struct error *error);

/* Appends the variables that send ssh's questions here. */
void askpass_add_variables(const struct askpass *askpass, struct string_list *variables);

/*
 * The open question, or NULL. It is taken only from the session that `ssh_id` leads. `is_direct`
 * tells that process from one that it started, such as a ProxyCommand's ssh.
 */
const char *askpass_receive(struct askpass *askpass, int ssh_id, bool *is_direct);
void askpass_answer(struct askpass *askpass, const char *answer);
void askpass_answer_with_connection(struct askpass *askpass, int fd);
void askpass_destroy(struct askpass *askpass);
