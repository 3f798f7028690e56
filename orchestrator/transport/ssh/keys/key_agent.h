/* A client of ssh-agent. libssh2's own would block the loop, and list the keys for every host. */
#pragma once

#include "base/event_loop.h"
#include "field.h"
#include "public_key.h"

struct key_agent;
struct key_agent_request;

/* An agent that is absent, or does not list its keys in time, has none. */
NEVER_NULL struct key_agent *key_agent_create(struct uv_loop_s *loop, const char *path,
                                              double timeout_seconds);

/* If it returns false, `waiter` is woken when the keys are there. */
bool key_agent_is_ready(struct key_agent *agent, struct waiter *waiter);
const struct public_key *key_agent_keys(const struct key_agent *agent, size_t *count);
void key_agent_destroy(struct key_agent *agent);

/* Has `data`, a publickey login request, signed with the algorithm that it names. */
NEVER_NULL struct key_agent_request *key_agent_sign(struct key_agent *agent,
                                                    const struct public_key *key, struct field data,
                                                    struct alarm *answered);

/* False until the agent has answered. Appends the bare signature, or nothing if it refused. */
bool key_agent_signature(const struct key_agent_request *request, struct buffer *signature);
void key_agent_request_destroy(struct key_agent_request *request);
