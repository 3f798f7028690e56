/* Whether a host's key is to be believed, by all the known_hosts files that apply to it. */
#pragma once

#include "../settings/settings.h"
#include "known_hosts.h"

struct trust_store;

enum key_trust {
    TRUST_KNOWN,
    TRUST_NEW,
    TRUST_CHANGED,
    TRUST_REVOKED,
};

/* What is known about one host. */
struct trust {
    struct trust_store *store;
    char *name;
    struct known_matches listed;
    /* On another port than 22, what is listed for the bare name vouches but does not contradict. */
    char *bare_name;
    struct known_matches bare;
};

/* `own_path` may be NULL. New keys are written there if `records`, and else only remembered. */
struct trust_store *trust_store_create(const char *own_path, bool records, struct error *error);
void trust_store_destroy(struct trust_store *store);

/* Each file is read once for all hosts. */
void trust_load(struct trust *trust, struct trust_store *store, const struct settings *settings);

enum key_trust trust_check(struct trust *trust, const struct public_key *key);

/* Believes a new key for as long as the store lasts. */
void trust_accept(struct trust *trust, const struct public_key *key);

/* "TYPE SHA256:...", once, for a key accepted that way; else NULL. */
char *trust_take_new_fingerprint(struct trust *trust);

/* Writes such a key to the store's file, if there is one still to write. */
int trust_record(struct trust *trust, struct error *error);

/* `type` may be NULL for any. */
bool trust_lists(const struct trust *trust, enum known_kind kind, const char *type);
const struct public_key *trust_find(const struct trust *trust, const char *fingerprint);

/* The command that makes the files forget the host's keys, or NULL if they list none. */
char *trust_forget_command(const struct trust *trust);

/* Appends what is known as a known_hosts file for a login to this host alone. */
void trust_export(const struct trust *trust, struct buffer *out);

void trust_release(struct trust *trust);
